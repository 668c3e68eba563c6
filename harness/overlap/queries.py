"""What is looked up: lists of n-grams, and the spellings of compounds, with the ways of splitting a text into words.

A scan for compounds folds its text first: case and hyphens make no difference, and nothing matches across punctuation.
"""

import re
import string
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from itertools import islice, product
from pathlib import Path

import regex

from harness.core.errors import InputError
from harness.core.options import ReadOptions
from harness.core.records import Item
from harness.data import wordnet
from harness.data.ratings import compound_parts
from harness.tables.files import read_text
from harness.tables.reader import read_table, report_list

MOST_QUERIES = 1_000_000
MOST_WORDS = 13
MOST_BYTES = 100 * 2**20
EXACT, NORMALIZED, FOLDED, PHRASES = "whitespace", "normalized", "folded", "folded phrases"
"""The tokenisations. Counts are stored under these names, so one that changes needs a new name.

Phrases are folded as compounds are. They have a list of their own, since longer queries are quicker to rule out.
"""
SIZES = (3, 4, 5)
BUCKETS = ("0", "1-5", ">5")
"""Coil & Shwartz 2023 give the share of the n-grams of each size whose count is in each bucket."""
_ASCII_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))

BARRIER = "."
"""The word that each punctuation mark becomes."""
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=SA}\u30fc]")
"""The scripts in which spaces do not mark a noun's edges. Each character of theirs is a word."""
MOST_VARIED = 4
"""In a longer compound, only this many words at the end vary in number and spacing."""
_SHORTEST_PART = 3
_HYPHENS = "-\u058a\u2010\u2011\u2012\u2013\u2043\u2212\ufe63\uff0d"
_SPACE = regex.compile(r"[\s\x1c-\x1f\u200b\p{Connector_Punctuation}]")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_PUNCTUATION = regex.compile(r"[\p{P}\p{Cc}\u02bc\u00b4]|(?=\p{ASCII})\p{S}")
_LETTER = regex.compile(r"[\p{L}\p{M}\p{Nd}]")
_WIDE = re.compile(r"[^\x00-\x7f]+")
_DASH = re.compile(r"-(?:-+|(?<= -)(?= ))")
_TAKES_A_PLURAL = regex.compile(r"[\p{Latin}\d]*\p{Latin}")
_POSSESSIVE = regex.compile(r"(\p{Latin}+)['\u2019]s|(\p{Latin}+s)['\u2019]")
_OFTEN_LEFT_OUT = regex.compile(r"['\u2019\u02bc]|\.(?!\d)")

Spellings = Mapping[str, str]
"""Each query, with the spelling that it stands for. No two queries match the same occurrence."""


@dataclass(frozen=True)
class Queries:
    """Distinct n-grams, sorted, one a line, compressed: small to store and to send to a worker."""

    compressed: bytes
    tokens: str

    @classmethod
    def of(cls, ngrams: Iterable[str], tokens: str) -> "Queries":
        distinct = sorted(set(ngrams))
        text = "".join(f"{ngram}\n" for ngram in distinct).encode()
        if len(distinct) > MOST_QUERIES or len(text) > MOST_BYTES:
            raise InputError(f"too many n-grams: the limit is {MOST_QUERIES:,} and {MOST_BYTES >> 20} MB in one pass")
        return cls(zlib.compress(text, 1), tokens)

    @cached_property
    def id(self) -> str:
        return sha256(self.tokens.encode() + b"\n" + self.text()).hexdigest()[:32]

    def text(self) -> bytes:
        return zlib.decompress(self.compressed)

    def ngrams(self) -> list[str]:
        return self.text().decode().split("\n")[:-1]


def read_ngrams(path: Path, normalize: bool, options: ReadOptions) -> list[tuple[str, str]]:
    """Each line as typed, with the n-gram that it is counted as. A table in memory has them in the column ngram."""
    if path.suffix in (".frame", ".list", ".dict"):
        table = read_table(path, ["ngram", "ngrams"], read=options)
        column = table.column("ngram|ngrams")
        lines = [(row.line, row.text(column)) for row in table.rows]
    else:
        lines = list(islice(read_text(path, options).numbered_lines(), MOST_QUERIES + 1))
    if not 0 < len(lines) <= MOST_QUERIES:
        raise InputError(f"{path}: give from 1 n-gram up to the limit of {MOST_QUERIES:,}, one on each line")
    found = []
    for number, line in lines:
        typed = line.split()
        counted = words(line, True) if normalize else typed
        if not 2 <= len(typed) <= MOST_WORDS or not counted:
            size = len(typed) if counted else 0
            raise InputError(f"{path}, line {number}: has {size} words; an n-gram has from 2 to {MOST_WORDS}")
        found.append((" ".join(typed), " ".join(counted)))
    report_list(path, options, len(lines), len({ngram for _, ngram in found}), "n-gram")
    return found


def normalized(text: str) -> bytes:
    """Case folded, with punctuation as white space, in UTF-8."""
    text = text.lower() if text.isascii() else _wide_punctuation().sub(" ", text.casefold())
    return text.encode().translate(_ASCII_PUNCTUATION)


def words(text: str, normalize: bool) -> list[str]:
    return (normalized(text).decode() if normalize else text).split()


@cache
def _wide_punctuation() -> re.Pattern[str]:
    marks = [chr(code) for code in range(128, 0x1FFFF) if unicodedata.category(chr(code))[0] == "P"]
    return re.compile(f"[^\\x00-\\x7f](?<=[{''.join(marks)}])")


def bucket_of(count: int) -> str:
    return BUCKETS[0 if count == 0 else 1 if count <= 5 else 2]


# The ways in which a compound may be written, and how often a corpus has it in any of them.


@dataclass(frozen=True)
class CompoundCount:
    compound: str
    count: int | None
    """It is None for a compound that cannot be looked up, such as one of punctuation alone."""
    spellings: Mapping[str, int]
    """The spellings that occur, with the commonest first."""

    @classmethod
    def of(cls, compound: str, spellings: Spellings, counts: Mapping[str, int | None]) -> "CompoundCount":
        found = {spelling: count for query, spelling in spellings.items() if (count := counts[query])}
        is_known = spellings and all(counts[query] is not None for query in spellings)
        ranked = dict(sorted(found.items(), key=lambda pair: (-pair[1], pair[0])))
        return cls(compound, sum(found.values()) if is_known else None, ranked)


def folded_spellings(item: Item, language: str = "en") -> Spellings:
    """For a scan, in whose text case and hyphens are folded away."""
    spellings: dict[str, str] = {}
    for spelling in _written(item, (" ", ""), language):
        if query := query_for(spelling):
            spellings.setdefault(query, spelling)
    return spellings


def surface_spellings(item: Item, language: str = "en") -> Spellings:
    """For a service that matches text as it stands: in lower case, with a first capital, and with one on each word."""
    lower = list(_written(item, (" ", "-", ""), language))
    titles = (regex.sub(r"(?<![^ -])\w", lambda first: first[0].upper(), spelling) for spelling in lower)
    spellings = [*lower, *map(str.capitalize, lower), *titles]
    typed = [" ".join(item.input.split())] if " ".join(item.input.lower().split()) in lower else []
    return {spelling: spelling for spelling in (*spellings, *typed)}


def _written(item: Item, joints: Sequence[str], language: str) -> Iterator[str]:
    """Each word in each number, with each of `joints` in each gap. Only English words have another number."""
    for words in readings(item, is_english := language == "en"):
        start = "".join(f"{word} " for word in words[:-MOST_VARIED])
        first, *rest = (_forms(word, is_english) for word in words[-MOST_VARIED:])
        for pieces in product(first, *(choices for forms in rest for choices in (joints, forms))):
            yield start + "".join(pieces)


def readings(item: Item, is_english: bool = True) -> list[list[str]]:
    """The compound as words. One that is written solid, without its parts, may have several readings."""
    words = _written_words(item.input)
    if is_english and 1 < len(words) < MOST_VARIED:  # One of the words may itself be solid, as in "raincoat hook".
        return [words, *([*words[:at], *cut, *words[at + 1 :]] for at, w in enumerate(words) for cut in _two_nouns(w))]
    if len(words) != 1 or UNSPACED.search(word := words[0]):
        return [words] if words else []
    stated, written = (
        compound_parts(item, written=each) if item.meta.get("modifier") else () for each in (False, True)
    )
    for parts in (_written_words(" ".join(each)) for each in (stated, written, written[::-1])):
        if len(parts) > 1 and "".join(parts) == word:
            return [parts]
    cuts = [[word[:at], word[at:]] for at in range(1, len(word))] if word.isalpha() and len(word) < 60 else []
    nouns = [cut for cut in cuts if is_english and all(len(part) > 1 and wordnet.senses(part, "n") for part in cut)]
    long = [cut for cut in cuts if min(map(len, cut)) >= _SHORTEST_PART]
    return [words, *(nouns if any(cut in long for cut in nouns) else nouns + long)]


def _two_nouns(word: str) -> list[list[str]]:
    cuts = ([word[:at], word[at:]] for at in range(_SHORTEST_PART, min(len(word), 60) - _SHORTEST_PART + 1))
    return [cut for cut in cuts if word.isalpha() and all(wordnet.senses(part, "n") for part in cut)]


def _forms(word: str, is_english: bool) -> Sequence[str]:
    if is_english and _TAKES_A_PLURAL.fullmatch(word):
        return wordnet.number_forms(word)
    forms = [word, _OFTEN_LEFT_OUT.sub("", word) or word]
    if is_english and (owner := _POSSESSIVE.fullmatch(word)):
        forms += [
            f"{each}'" if each.endswith("s") else f"{each}'s" for each in wordnet.number_forms(owner[1] or owner[2])
        ]
    return list(dict.fromkeys(forms))


@cache
def fold_character(char: str) -> str:
    if char in _HYPHENS:
        return "-"
    if _SPACE.match(char):
        return " "
    if _INVISIBLE.match(char):
        return ""
    if _PUNCTUATION.match(char):
        return BARRIER
    if UNSPACED.match(char) or not _LETTER.match(char):
        return f" {unicodedata.normalize('NFKC', char) if char.isalpha() else char} "
    # Accents stay, as marks of their own, so that both ways of encoding them give the same word.
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())


def query_for(spelling: str) -> str:
    """The n-gram that a spelling is counted as. Punctuation around it, such as quotation marks, is no part of it.

    A hyphen that is doubled, or stands alone, is a dash and so a barrier. The kernel folds a corpus in the same way.
    """
    text = _WIDE.sub(lambda wide: "".join(map(fold_character, unicodedata.normalize("NFC", wide[0]))), spelling)
    text = _DASH.sub(BARRIER, "".join(fold_character(char) if char.isascii() else char for char in text))
    return " ".join(text.replace("-", " ").replace(BARRIER, f" {BARRIER} ").split()).strip(f" {BARRIER}")


def _written_words(text: str) -> list[str]:
    """What stands between spaces and hyphens, in lower case, and without the punctuation around the whole."""
    marks = {" ": " ", "-": " ", "": ""}
    plain = "".join(marks.get(fold_character(char), char) for char in text)
    plain = "".join(unicodedata.normalize("NFKC", char) if char.isalpha() else char for char in plain)
    edges = " " + "".join(char for char in plain if fold_character(char) == BARRIER)
    return unicodedata.normalize("NFC", plain.strip(edges).lower()).split()
