"""ROUGE-L F (Lin 2004), unstemmed. Equal to rouge-score on ASCII; other letters count instead of vanishing."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from harness.core.interfaces import Group, Metric
from harness.core.records import AboutScore
from harness.core.stats import Floats

_ASCII_WORD = re.compile(r"[a-z0-9]+")


@cache
def _unicode_word() -> Any:
    """A run of letters, marks and digits, or one character of a script that is written without spaces."""
    import regex

    unspaced = r"\p{Han}\p{Hiragana}\p{Katakana}"
    return regex.compile(
        rf"[{unspaced}]|[[\p{{L}}\p{{N}}]--[{unspaced}]][[\p{{L}}\p{{M}}\p{{N}}]--[{unspaced}]]*", regex.V1
    )


def words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return list(_unicode_word().findall(unicodedata.normalize("NFC", text.lower())))


_CITATION = """
@inproceedings{lin2004,
  author = {Lin, Chin-Yew},
  title = {ROUGE: A Package for Automatic Evaluation of Summaries},
  year = {2004},
  booktitle = {Text Summarization Branches Out},
  pages = {74–81},
  url = {https://aclanthology.org/W04-1013},
}
"""


class RougeL(Metric):
    name = "rouge_l"
    about = AboutScore(
        "ROUGE-L",
        "The longest sequence of words that an answer shares with its closest reference (0 to 100).",
        _CITATION,
        "ROUGE-L F1[@lin2004]",
    )

    @property
    def signature(self) -> str:
        return f"rouge_l|f1|stem:no|tok:{'char|lang:zh' if self.language == 'zh' else 'unicode'}"

    def pair(self, output: str, reference: str) -> float:
        from rouge_score.rouge_scorer import RougeScorer
        from rouge_score.tokenizers import DefaultTokenizer

        tokenizer = DefaultTokenizer() if (output + reference).isascii() else SimpleNamespace(tokenize=words)
        return float(RougeScorer(["rougeL"], tokenizer=tokenizer).score(reference, output)["rougeL"].fmeasure)

    def matrices(self, groups: Sequence[Group]) -> Iterator[Floats]:
        from rapidfuzz.distance import LCSseq
        from rapidfuzz.process import cdist

        for texts, reference_texts in groups:
            ids, references = _numbered(tuple(reference_texts))
            outputs = [[ids.get(word, len(ids)) for word in words(text)] for text in texts]
            common = cdist(outputs, references, scorer=LCSseq.similarity, dtype=np.int32)
            lengths = np.add.outer([len(row) for row in outputs], [len(row) for row in references])
            yield 2 * common / np.maximum(lengths, 1)  # the harmonic mean of precision and recall


@lru_cache(maxsize=256)  # The runs of a sweep meet the same references again and again.
def _numbered(references: tuple[str, ...]) -> tuple[dict[str, int], list[list[int]]]:
    """A number for each word, and the references in those numbers."""
    ids: dict[str, int] = {}
    return ids, [[ids.setdefault(word, len(ids)) for word in words(text)] for text in references]
