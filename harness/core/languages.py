"""A data set's language. Nothing English is applied to another language, unless the user asks for it."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from harness.core.errors import UnsupportedLanguageError
from harness.core.text import has_chinese

TRANSLATED = ("en", "zh")
"""The languages in which prompts, examples and the questions for judges and people ship with the harness."""
_SPELLINGS = {"eng": "en", "english": "en", "zho": "zh", "cmn": "zh", "chinese": "zh", "mandarin": "zh", "中文": "zh"}
_KANA = re.compile("[\u3041-\u30ff]")
_WORD = re.compile(r"\b(?!(?:the|and|for|that|which|from|with)\b)[^\W\d_]{3,}")
"""WordNet lacks the words that this leaves out."""
_WORDS_READ = 2000
_CLEAR_LEAD = 12
"""In log-likelihood over English. One short English phrase can favour another language by 7."""


def code_of(typed: str) -> str:
    """The language without its region. The name of any but English and Chinese serves as well as its code."""
    name = re.split(r"[-_ (]", typed.strip().lower())[0]
    return _SPELLINGS.get(name, name)


def by_script(inputs: Sequence[str]) -> str:
    """The code zh if most inputs hold Chinese characters, or else en."""
    return "zh" if 2 * sum(map(has_chinese, inputs)) > len(inputs) else "en"


@lru_cache(maxsize=16)
def detected(lines: tuple[str, ...], script: str) -> str:
    """Each line has the texts of one item. A few words tell that they are not English, but may mislead on the rest."""
    if script == "zh":
        return "ja" if 5 * sum(bool(_KANA.search(line)) for line in lines) > len(lines) else script
    from harness.data.wordnet import synonyms

    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", " ".join(lines).lower()))
    words = set(_WORD.findall(unaccented)[:_WORDS_READ])
    if (unknown := sum(not synonyms(word) for word in words)) <= len(words) / 4 or unknown == 1 < len(words):
        return "en"  # The library can mistake a bare list of English nouns, and takes a second to load.
    import py3langid

    ranked = [each for each in py3langid.rank("\n".join(lines)) if each[0] != "pcm"]  # Pidgin has English words.
    language, likelihood = ranked[0]
    return str(language) if likelihood - dict(ranked)["en"] > _CLEAR_LEAD else "en"


def unsupported(problem: str, language: str, remedy: str) -> UnsupportedLanguageError:
    return UnsupportedLanguageError(
        f"{problem}, and this data seems to be in another language ({language}). {remedy}. "
        "If the data is English, give --set language=en where you name it"
    )


def require_english(reader: str, language: str, remedy: str) -> None:
    if language != "en":
        raise unsupported(f"{reader} reads only English", language, remedy)
