"""The scores of answers that are either right or wrong. White space makes no difference."""

from collections.abc import Sequence

from harness.core.errors import InputError
from harness.core.interfaces import Metric
from harness.core.records import AboutScore, Dataset, Item, Outputs
from harness.core.text import tidy
from harness.metrics.scorer import Scorer

_MOST_CLASSES = 50


class ExactMatch(Metric):
    name = "exact_match"
    about = AboutScore("Exact match", "The percentage of answers that equal a reference.")
    signature = "exact_match|case:kept|space:folded"
    coverage = False

    def pair(self, output: str, reference: str) -> float:
        return float(tidy(output) == tidy(reference))


class Accuracy(ExactMatch):
    """The same, under the name that it has in multiple choice."""

    name = "accuracy"
    about = AboutScore("Accuracy", "The percentage of answers that are right.")
    signature = "accuracy"


class MacroF1(Scorer):
    """The mean of the labels' F1, for tasks in which one answer is much commoner than the others."""

    name = "macro_f1"
    about = AboutScore(
        "Macro F1", "The mean of the labels' F1 scores (0 to 1). A rare label counts as much as a common one."
    )
    aggregator = "macro_f1"
    signature = "macro_f1|samples:commonest|unread:wrong"

    def prepare(self, dataset: Dataset) -> None:
        labels = {self.expected(item) for item in dataset.items if item.references}
        if len(labels) > _MOST_CLASSES or any(len(item.references) > 1 for item in dataset.items):
            raise InputError(f"macro_f1 is for data in which each item has one of at most {_MOST_CLASSES} labels")

    def applies_to(self, item: Item) -> bool:
        return bool(item.references)

    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[str]:
        return list(map(tidy, outputs))

    def expected(self, item: Item) -> str:
        return tidy(item.references[0])

    def signatures(self, outputs: Outputs) -> dict[str, str]:
        return {self.name: self.signature}
