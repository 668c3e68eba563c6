"""Whether an output is the reference, white space aside."""

from collections import Counter
from collections.abc import Sequence

from harness.core.errors import InputError
from harness.core.interfaces import Metric
from harness.core.records import AboutScore, Dataset, Item, Outputs, Score
from harness.core.stats import make_score
from harness.core.text import tidy
from harness.metrics.scorer import Scorer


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


# The mean of each answer's F1, for tasks in which one answer is much commoner than the others.

_MOST_CLASSES = 50


class MacroF1(Scorer):
    """An item's answer is its commonest output. An answer that is none of the classes counts as a wrong class."""

    name = "macro_f1"
    about = AboutScore(
        "Macro F1", "The mean of the labels' F1 scores (0 to 1). A rare label counts as much as a common one."
    )
    signature = "macro_f1|samples:commonest|unread:wrong"

    def prepare(self, dataset: Dataset) -> None:
        self._classes = sorted({tidy(item.references[0]) for item in dataset.items if item.references})
        if len(self._classes) > _MOST_CLASSES or any(len(item.references) > 1 for item in dataset.items):
            raise InputError(f"macro_f1 is for data in which each item has one of at most {_MOST_CLASSES} labels")

    def applies_to(self, item: Item) -> bool:
        return bool(item.references)

    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[float]:
        return [float(tidy(output) == tidy(item.references[0])) for output in outputs]

    def _signatures(self) -> dict[str, str]:
        return {self.name: self.signature}

    def _score_run(self, outputs: Outputs) -> dict[str, Score]:
        pairs = {}
        for item, texts in outputs:
            [(answer, _)] = Counter(map(tidy, texts)).most_common(1)
            right = self._classes.index(tidy(item.references[0]))
            given = self._classes.index(answer) if answer in self._classes else (right + 1) % max(2, len(self._classes))
            pairs[item.id] = [given, right]
        return {self.name: make_score(pairs, self.signature, "macro_f1")}
