"""A data set's language. Nothing English is applied to another language, unless the user asks for it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from harness.core.errors import UnsupportedLanguageError
from harness.core.text import has_chinese

TRANSLATED = ("en", "zh")
"""The languages in which prompts, examples and the questions for judges and people ship with the harness."""
CODE = re.compile(r"([a-z]{2,3})(?:[-_]\w+)?", re.IGNORECASE)
_KANA = re.compile("[\u3041-\u30ff]")
_PLAINLY_ENGLISH = re.compile(r"\b(?:the|of|that|which|from|with|made)\b")
_CLEAR_LEAD = 12
"""In log-likelihood over English. One short English phrase can favour another language by 7."""


def by_script(inputs: Sequence[str]) -> str:
    """The code zh if most inputs hold Chinese characters, or else en."""
    return "zh" if 2 * sum(map(has_chinese, inputs)) > len(inputs) else "en"


@lru_cache(maxsize=16)
def detected(lines: tuple[str, ...], script: str) -> str:
    """Each line has the texts of one item. A few words tell that they are not English, but may mislead on the rest."""
    if script == "zh":
        return "ja" if 5 * sum(bool(_KANA.search(line)) for line in lines) > len(lines) else script
    if 2 * sum(bool(_PLAINLY_ENGLISH.search(line)) for line in lines) > len(lines):
        return "en"  # This spares most commands the second that the library takes to load.
    import py3langid

    ranked = py3langid.rank("\n".join(lines))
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
