"""Whether an output is the reference, white space aside."""

from harness.core.interfaces import Metric
from harness.core.text import tidy


class ExactMatch(Metric):
    name = "exact_match"
    signature = "exact_match|case:kept|space:folded"
    coverage = False

    def pair(self, output: str, reference: str) -> float:
        return float(tidy(output) == tidy(reference))


class Accuracy(ExactMatch):
    """The same, under the name that it has in multiple choice."""

    name = "accuracy"
    signature = "accuracy"
