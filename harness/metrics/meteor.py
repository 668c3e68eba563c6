"""METEOR (Banerjee & Lavie 2005) exactly as nltk computes it, for all pairs of an item at once.

nltk aligns in three stages: equal words, equal stems, WordNet synonyms of the stem. In each, the output's
words go from last to first, and each takes the last free reference word that fits.

Here a set of positions in a reference is an integer, with the last word as bit 0. "The last free word that
fits" is then the lowest bit of `fits & free`, which numpy finds for every pair in one step.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

import numpy as np

from harness.core.interfaces import Group, Metric
from harness.core.languages import TRANSLATED
from harness.core.records import AboutScore
from harness.core.stats import Floats
from harness.core.text import HAN
from harness.data import wordnet
from harness.metrics import rouge_l

ALPHA, BETA, GAMMA = 0.9, 3.0, 0.5
EXACT = "wordnet:no|stem:no|tok:unicode"
"""The stemmer and the synonyms are English, so in other languages only equal words match."""

# The tokenizer leaves letters, digits, spaces and lone hyphens alone, except for these contractions.
_NEEDS_TOKENIZER = re.compile(r"[^a-zA-Z0-9 -]|--|(?i:cannot|gimme|gonna|gotta|lemme|wanna)")


_CITATION = """
@inproceedings{banerjee2005,
  author = {Banerjee, Satanjeev and Lavie, Alon},
  title = {METEOR: An Automatic Metric for MT Evaluation with Improved Correlation with Human Judgments},
  year = {2005},
  booktitle = {Proceedings of the ACL Workshop on Intrinsic and Extrinsic Evaluation Measures for Machine Translation
    and/or Summarization},
  url = {https://aclanthology.org/W05-0909},
}
"""


class Meteor(Metric):
    name = "meteor"
    about = AboutScore(
        "METEOR",
        "The words that an answer shares with its closest reference, with English stems and synonyms (0 to 100). It "
        "rewards the references' wording, so a right answer in other words scores low.",
        _CITATION,
        "METEOR[@banerjee2005]",
        {
            "wordnet:3.0": "METEOR took its synonyms from WordNet[@miller1995].",
            "wordnet:no": "On data that is not English, METEOR matched only equal words.",
        },
    )

    @cached_property
    def signature(self) -> str:
        tokens = {"en": "wordnet:3.0|tok:treebank", "zh": "wordnet:3.0|tok:char|lang:zh"}.get(self.language, EXACT)
        return f"meteor|nltk:{version('nltk')}|{tokens}|a:{ALPHA}|b:{BETA:g}|g:{GAMMA}"

    @property
    def verify_caveat(self) -> str:  # type: ignore[override]
        if _installed_wordnet() is not None:
            return ""
        return (
            "nltk's WordNet 3.0 is not installed, so both sides took their synonyms from the table that ships with the "
            "harness, and the check is circular for synonyms. Run `python -m nltk.downloader wordnet` to check them too"
        )

    def pair(self, output: str, reference: str) -> float:
        from nltk import word_tokenize
        from nltk.translate.meteor_score import single_meteor_score

        if self.language not in TRANSLATED:
            neither = SimpleNamespace(stem=str, synsets=lambda _: ())
            return float(
                single_meteor_score(*map(rouge_l.words, (reference, output)), stemmer=neither, wordnet=neither)
            )
        tokens = [word_tokenize(self._spaced(text), preserve_line=True) for text in (reference, output)]
        thesaurus = _installed_wordnet() or SimpleNamespace(synsets=_shipped_synsets)
        return float(single_meteor_score(*tokens, wordnet=thesaurus))

    def matrices(self, groups: Sequence[Group]) -> Iterator[Floats]:
        if self.language not in TRANSLATED:
            yield from super().matrices(groups)
            return
        for outputs, references in groups:
            indexed = _indexed(tuple(map(self._spaced, references)))
            yield _matrix([_words(self._spaced(text)) for text in outputs], indexed)

    def _spaced(self, text: str) -> str:
        """In Chinese, each character and each full-width mark is a token."""
        return re.sub(f"[{HAN}\u3000-\u303f\uff00-\uffef]", r" \g<0> ", text) if self.language == "zh" else text


@lru_cache(maxsize=100_000)
def _words(text: str) -> list[str]:
    if not _NEEDS_TOKENIZER.search(text):
        return text.lower().split()
    from nltk.tokenize import NLTKWordTokenizer

    return [token.lower() for token in NLTKWordTokenizer().tokenize(text)]


@cache
def _stem(word: str) -> str:
    from nltk.stem import PorterStemmer

    return str(PorterStemmer().stem(word))


@cache
def _synonyms(stem: str) -> frozenset[str]:
    return frozenset(wordnet.synonyms(stem) | {stem})


class _References:
    """Where each word and each stem stands in an item's references, as bits."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        references = list(map(_words, texts))
        self.lengths = np.array(list(map(len, references)))
        self.dtype: Any = np.int64 if self.lengths.max() < 63 else object  # Python's integers have no limit
        places: dict[str, list[int]] = defaultdict(lambda: [0] * len(references))
        for column, words in enumerate(references):
            for bit, word in enumerate(reversed(words)):
                places[word][column] |= 1 << bit
        self._of_word = dict(zip(places, np.array(list(places.values()), dtype=self.dtype), strict=True))
        self._of_stem: dict[str, Any] = {}
        for word, masks in self._of_word.items():
            self._of_stem[_stem(word)] = self._of_stem.get(_stem(word), 0) | masks

    def fitting(self, vocabulary: dict[str, int]) -> list[Any]:
        """For each stage, an array [output word, reference] of the positions that the word may take."""
        exact, stemmed, related = np.zeros((3, len(vocabulary) + 1, len(self.lengths)), dtype=self.dtype)
        for word, row in vocabulary.items():
            exact[row] = self._of_word.get(word, 0)
            stemmed[row] = self._of_stem.get(_stem(word), 0)
            for stem in _synonyms(_stem(word)) & self._of_stem.keys():
                related[row] |= self._of_stem[stem]
        return [exact, stemmed, related]


_indexed = lru_cache(maxsize=256)(_References)  # The runs of a sweep meet the same references again and again.


def _matrix(outputs: list[list[str]], references: _References) -> Floats:
    vocabulary = {word: at for at, word in enumerate({word for words in outputs for word in words}, 1)}
    ids = np.zeros((max(map(len, outputs)), len(outputs)), dtype=np.intp)  # 0 pads, and fits nothing
    for column, words in enumerate(outputs):
        ids[: len(words), column] = [vocabulary[word] for word in words]

    taken = np.zeros((len(ids), len(outputs), len(references.lengths)), dtype=references.dtype)
    free = np.full(taken.shape[1:], -1, dtype=taken.dtype)
    for fits in references.fitting(vocabulary):
        for position in reversed(np.flatnonzero(fits.any(axis=1)[ids].any(axis=1)).tolist()):  # Others match nothing.
            candidates = fits[ids[position]] & free
            candidates[taken[position] != 0] = 0
            last = candidates & -candidates
            taken[position] |= last
            free ^= last

    matched = taken != 0
    matches = matched.sum(axis=0)
    chunks = matches - (matched[1:] & (taken[:-1] >> 1 == taken[1:])).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        precision = matches / np.array([len(words) for words in outputs])[:, None]
        recall = matches / references.lengths
        mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
        return np.where(matches > 0, (1 - GAMMA * (chunks / matches) ** BETA) * mean, 0.0)


@cache
def _installed_wordnet() -> Any:
    """nltk's own WordNet 3.0, or None if it is not installed."""
    from nltk.corpus import wordnet as installed

    with suppress(LookupError, OSError, ValueError):
        if installed.synsets("oil")[0].lemmas() and installed.get_version() == "3.0":
            return installed
    return None


def _shipped_synsets(word: str) -> list[Any]:
    """The shipped table behind nltk's interface."""
    lemmas = [SimpleNamespace(name=lambda name=name: name) for name in wordnet.synonyms(word)]
    return [SimpleNamespace(lemmas=lambda: lemmas)]
