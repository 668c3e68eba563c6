"""Lists of n-grams, and the two ways of splitting their text into words. folding.py has the third, for compounds."""

import re
import string
import sys
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.options import ReadOptions
from harness.core.records import Item, Outputs
from harness.tables.files import read_text
from harness.tables.reader import report_list

MOST_QUERIES = 1_000_000
MOST_WORDS = 13
MOST_BYTES = 100 * 2**20
EXACT, NORMALIZED, FOLDED = "whitespace", "normalized", "folded"
"""The tokenisations. Counts are stored under these names, so one that changes needs a new name."""
_ASCII_PUNCTUATION = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))


@cache
def _wide_punctuation() -> re.Pattern[str]:
    marks = [
        chr(code) for code in range(128, min(sys.maxunicode, 0x1FFFF)) if unicodedata.category(chr(code))[0] == "P"
    ]
    return re.compile(f"[^\\x00-\\x7f](?<=[{''.join(marks)}])")


def normalized(text: str) -> bytes:
    """Case folded, with punctuation as white space, in UTF-8."""
    text = text.lower() if text.isascii() else _wide_punctuation().sub(" ", text.casefold())
    return text.encode().translate(_ASCII_PUNCTUATION)


def words(text: str, normalize: bool) -> list[str]:
    return (normalized(text).decode() if normalize else text).split()


@dataclass(frozen=True)
class Queries:
    """Distinct n-grams, sorted, one a line, compressed: small to store and to send to a worker."""

    packed: bytes
    tokens: str

    @classmethod
    def of(cls, ngrams: Iterable[str], normalize: bool) -> "Queries":
        return cls.split_as(NORMALIZED if normalize else EXACT, ngrams)

    @classmethod
    def split_as(cls, tokens: str, ngrams: Iterable[str]) -> "Queries":
        distinct = sorted(set(ngrams))
        text = "".join(f"{ngram}\n" for ngram in distinct).encode()
        if len(distinct) > MOST_QUERIES or len(text) > MOST_BYTES:
            raise InputError(f"too many n-grams: the limit is {MOST_QUERIES:,} and {MOST_BYTES >> 20} MB in one pass")
        return cls(zlib.compress(text, 1), tokens)

    @cached_property
    def id(self) -> str:
        return sha256(self.tokens.encode() + b"\n" + self.text()).hexdigest()[:32]

    def text(self) -> bytes:
        return zlib.decompress(self.packed)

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


# What counts say of paraphrases: the figure of Coil & Shwartz 2023, the longest spans, and the compounds.

SIZES = (3, 4, 5)
BUCKETS = ("0", "1-5", ">5")


def bucket_of(count: int) -> str:
    return BUCKETS[(count > 0) + (count > 5)]


def _ngrams(tokens: Sequence[str], size: int) -> Iterator[str]:
    return (" ".join(tokens[at : at + size]) for at in range(len(tokens) - size + 1))


def queries_for(outputs: Outputs, normalize: bool, references: bool) -> set[str]:
    """Every span of 2 to 13 words of every text, and each compound."""
    texts = {text for item, given in outputs for text in (*given, *(item.references if references else ()))}
    split = [words(text, normalize) for text in texts]
    spans = {span for tokens in split for size in range(2, MOST_WORDS + 1) for span in _ngrams(tokens, size)}
    return (spans | {" ".join(words(item.input, normalize)) for item, _ in outputs}) - {""}


def compound_key(item: Item) -> str:
    """Where a run's counts hold a compound's count in any spelling. No n-gram has a tab."""
    return f"compound\t{item.id}"


@dataclass(frozen=True)
class CorpusCounts:
    counts: Mapping[str, int | None]
    normalize: bool

    def longest_span(self, text: str) -> str:
        """Empty if no two neighbouring words occur together."""
        tokens = words(text, self.normalize)
        spans = (span for size in range(min(MOST_WORDS, len(tokens)), 1, -1) for span in _ngrams(tokens, size))
        return next((span for span in spans if self.counts.get(span)), "")

    def has_spellings(self, item: Item) -> bool:
        """An overlap that an earlier release stored has only the count of the compound as it is typed."""
        return compound_key(item) in self.counts

    def of_compound(self, item: Item) -> int | None:
        if self.has_spellings(item):
            return self.counts[compound_key(item)]
        return self.counts.get(" ".join(words(item.input, self.normalize)))

    def summary(self, texts: Sequence[str]) -> dict[str, Any]:
        """Shares run from 0 to 100 over all n-grams of all texts, repeats included."""
        split, shares = [words(text, self.normalize) for text in texts], {}
        for size in SIZES:
            counts = (self.counts.get(ngram) for tokens in split for ngram in _ngrams(tokens, size))
            buckets = Counter(bucket_of(count) for count in counts if count is not None)
            total = buckets.total()
            shares[str(size)] = {"ngrams": total, **{b: 100 * buckets[b] / total if total else None for b in BUCKETS}}
        spans = [len(self.longest_span(text).split()) for text in texts]
        whole = sum(0 < span == len(tokens) for span, tokens in zip(spans, split, strict=True))
        return {
            "texts": len(texts),
            "shares": shares,
            "mean_longest_span": sum(spans) / len(texts),
            "found_whole": 100 * whole / len(texts),
        }
