"""Lists of n-grams, and the two ways of splitting their text into words. spellings.py has a third, for compounds."""

import re
import string
import unicodedata
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path

from harness.core.errors import InputError
from harness.core.options import ReadOptions
from harness.tables.files import read_text
from harness.tables.reader import report_list

MOST_QUERIES = 1_000_000
MOST_WORDS = 13
MOST_BYTES = 100 * 2**20
EXACT, NORMALIZED, FOLDED = "whitespace", "normalized", "folded"
"""The tokenisations. Counts are stored under these names, so one that changes needs a new name."""
SIZES = (3, 4, 5)
BUCKETS = ("0", "1-5", ">5")
"""Coil & Shwartz 2023 give the share of the n-grams of each size whose count is in each bucket."""
_ASCII_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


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
    """Each line as typed, with the n-gram that it is counted as."""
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
