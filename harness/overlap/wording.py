"""A text's n-grams as the tests of parroting see them: about the compound or generic, and found or not.

They are matched as compounds are, so case makes no difference, and nor does any punctuation around them. A service, and
an earlier release, counted only the exact words, which then serve.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from harness.core.records import Item
from harness.core.text import match_key
from harness.data import wordnet
from harness.overlap.queries import MOST_WORDS, SIZES, UNSPACED, query_for, readings, words

LOOSE = "folded\t"
"""In a run's counts, this starts the key of an n-gram that was matched in this way. No n-gram has a tab."""
VERBATIM_WORDS = 6
"""A longer text counts as found word for word if the corpus has so many of its words in a row, with a noun."""

Counts = Mapping[str, int | None]


class Ngram(NamedTuple):
    size: int
    is_found: bool
    is_about: bool
    """Whether it holds one of the compound's nouns. Otherwise it is generic."""


@dataclass(frozen=True)
class Wording:
    compound: str
    ngrams: Sequence[Ngram]
    is_verbatim: bool
    is_exact: bool
    """Whether only the exact words were counted."""

    @classmethod
    def of(cls, item: Item, text: str, nouns: set[str], counts: Counts, normalize: bool) -> "Wording":
        tokens = _folded_words(text)
        is_exact = len(tokens) >= SIZES[0] and LOOSE + _phrase(tokens[: SIZES[0]]) not in counts
        tokens = words(text, normalize) if is_exact else tokens
        is_noun = [not nouns.isdisjoint(query_for(token).split() if is_exact else token.split()) for token in tokens]

        def ngram(at: int, size: int) -> Ngram:
            own = tokens[at : at + size]
            count = counts.get(" ".join(own) if is_exact else LOOSE + _phrase(own))
            return Ngram(size, bool(count), any(is_noun[at : at + size]))

        ngrams = [ngram(at, size) for size in SIZES for at in range(len(tokens) - size + 1)]
        stretches = (ngram(at, _stretch(text)) for at in range(len(tokens) - _stretch(text) + 1))
        is_verbatim = ngram(0, MOST_WORDS).is_found or any(each.is_found and each.is_about for each in stretches)
        return cls(match_key(item.input), ngrams, bool(ngrams) and is_verbatim, is_exact)

    def found(self, about: bool, size: int | None = None) -> list[bool]:
        return [each.is_found for each in self.ngrams if each.is_about == about and size in (None, each.size)]


def loose_ngrams(texts: Iterable[str]) -> set[str]:
    """What must be counted for these texts."""
    found = set()
    for text in texts:
        if len(tokens := _folded_words(text)) >= SIZES[0]:
            found.add(_phrase(tokens[:MOST_WORDS]))
            for size in (*SIZES, _stretch(text)):
                found.update(_phrase(tokens[at : at + size]) for at in range(len(tokens) - size + 1))
    return found


def nouns_of(item: Item, is_english: bool) -> set[str]:
    """The compound's words in either number. A short one in the middle is no noun, as in "pomme de terre"."""
    found = readings(item, is_english)
    found = found if found and len(found[0]) == 1 else found[:1]
    parts = {part for each in found for at, part in enumerate(each) if len(part) > 2 or at in (0, len(each) - 1)}
    forms = {form for part in parts for form in wordnet.number_forms(part)} if is_english else parts
    return {word for form in forms for word in query_for(form).split()} - {".", "s"}


@lru_cache(maxsize=2**15)
def _folded_words(text: str) -> list[str]:
    """Each word has the punctuation that stands before it. In Chinese and the like, each character is a word."""
    return re.findall(r"(?:\. )*[^ .]+", query_for(text))


def _phrase(folded_words: Sequence[str]) -> str:
    return " ".join(folded_words).lstrip(". ")


def _stretch(text: str) -> int:
    """Two characters of Chinese say about as much as one word."""
    return VERBATIM_WORDS * (2 if UNSPACED.search(text) else 1)
