"""The one interface through which texts are scored, and the adapter that makes a Metric a Scorer."""

import math
import random
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from numbers import Real
from typing import Any

import numpy as np

from harness.core.errors import HarnessError, InputError, UndefinedScoreError
from harness.core.interfaces import Group, Metric
from harness.core.options import Options
from harness.core.plugins import blamed_on
from harness.core.progress import tracked
from harness.core.records import AboutScore, Dataset, Item, Match, Outputs, Score
from harness.core.signatures import Signature
from harness.core.stats import centred_ranks, exact_mean, make_score

_CORRELATIONS = ("spearman", "partial_spearman")
_AGGREGATORS = ("mean", *_CORRELATIONS, "macro_f1", "weighted_f1")
VERIFIED_PAIRS = 200
_ROUNDING = 1e-6
"""How far outside the range from 0 to 1 a value may lie, as a cosine does in single precision."""


class Scorer(ABC):
    """Gives each output a value. It sees the item and the whole data set, and needs no references.

    A plugin defines `name`, `signature` and `score`. Any `aggregator` but the mean needs `expected` too.
    """

    name: str
    about: AboutScore | None = None
    aggregator: str = "mean"
    """How the items' values become the score: mean, spearman, partial_spearman, macro_f1 or weighted_f1."""
    lower_is_better: bool = False
    dataset: Dataset
    """All the items of the split, even under --limit. It is set before `prepare` is called."""

    def __init__(self, options: Options) -> None:  # noqa: B027
        """Read the scorer's --set options here. Keep it cheap."""

    @property
    @abstractmethod
    def signature(self) -> str:
        """Everything that decides a value, apart from the data. Only scores with equal signatures are compared."""

    def prepare(self, dataset: Dataset) -> None:  # noqa: B027
        """Called once for a data set, before the signature is read and before anything is scored."""

    def applies_to(self, item: Item) -> bool:
        """Whether the item can be scored. Those that cannot are left out, and the run says how many."""
        return True

    @abstractmethod
    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[Any]:
        """A value for each output: from 0 to 1 for a mean, any number for a correlation, and a label for F1.

        Blank outputs are never passed in, and count as the worst answer. Except in a mean, None stands for such a one.
        """

    def expected(self, item: Item) -> Any:
        """What the values are compared with: the right number or label.

        For partial_spearman, it is a pair of the right number and the number whose influence is taken out.
        """
        raise InputError(f"{self.name} has the aggregator {self.aggregator}, so it must define `expected(item)`")

    def signatures(self, outputs: Outputs) -> dict[str, str]:
        """The name and the signature of each score that `score_run` gives. A stored score that has them is reused."""
        signed = Signature.parse(self.signature)
        if self.lower_is_better:
            signed = signed.plus("lower-is-better")
        if self.aggregator in _CORRELATIONS:
            signed = signed.plus("samples:mean", "unread:worst")
        return {self.name: str(signed.plus(f"agg:{self.aggregator}"))}

    def score_run(self, outputs: Outputs) -> dict[str, Score]:
        """The scores of a whole run by name. Override it to score in batches, or to give several scores."""
        values = {item.id: _values_of(self, item, texts) for item, texts in tracked(self.name, outputs, "item")}
        signature = self.signatures(outputs)[self.name]
        if self.aggregator == "mean":
            worst = float(self.lower_is_better)
            points: dict[str, list[Match]] = {
                item: [(100 * (worst if v is None else v), None) for v in own] for item, own in values.items()
            }
            score = mean_score(points, signature)
        else:
            expected = {item.id: self.expected(item) for item, _ in outputs}
            score = (_correlation if self.aggregator in _CORRELATIONS else _f1)(self, values, expected, signature)
        return {self.name: replace(score, lower_is_better=self.lower_is_better)}


def prepare(scorer: Scorer, dataset: Dataset) -> None:
    """A scorer that does not fit the data fails here, before anything is bought."""
    scorer.dataset = dataset
    scorer.prepare(dataset)
    if scorer.aggregator not in _AGGREGATORS:
        raise InputError(
            f"{scorer.name} has the aggregator {scorer.aggregator!r}: choose from {', '.join(_AGGREGATORS)}"
        )
    if scorer.aggregator != "mean":
        for item in filter(scorer.applies_to, dataset.items):
            _check_expected(scorer, item)


def _check_expected(scorer: Scorer, item: Item) -> None:
    with blamed_on(scorer.name, item.input):
        expected = scorer.expected(item)
    if scorer.aggregator == "partial_spearman":
        wanted = "a pair of numbers"
        fits = isinstance(expected, tuple | list) and len(expected) == 2 and all(map(_is_number, expected))
    elif scorer.aggregator == "spearman":
        wanted, fits = "a number", _is_number(expected)
    else:
        wanted, fits = "a label", isinstance(expected, str) or _is_number(expected)
    if not fits:
        raise InputError(f"{scorer.name} expects {expected!r:.80} for {item.input!r}, but that must be {wanted}")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _values_of(scorer: Scorer, item: Item, texts: Sequence[str]) -> list[Any]:
    """The scorer's value for each text, checked. A blank has None."""
    written = [text for text in texts if text.strip()]
    with blamed_on(scorer.name, item.input):
        returned = scorer.score(item, written) if written else []
    is_mean, wants_labels = scorer.aggregator == "mean", scorer.aggregator.endswith("_f1")
    try:
        values = [each if wants_labels or (each is None and not is_mean) else float(each) for each in returned]
    except (TypeError, ValueError):
        values = []
    if len(values) != len(written):
        kind = "label" if wants_labels else "number"
        which = f"each of the {len(written)} outputs" if len(written) > 1 else "the output"
        raise HarnessError(
            f"{scorer.name} must give one {kind} for {which} of {item.input!r}, but gave {returned!r:.80}"
        )
    if is_mean and (outside := [value for value in values if not -_ROUNDING <= value <= 1 + _ROUNDING]):
        raise HarnessError(
            f"{scorer.name} gave {outside[0]} for {item.input!r}, but a value must be from 0 to 1"
            ", unless the scorer names another `aggregator`"
        )
    in_order = iter(values)
    return [next(in_order) if text.strip() else None for text in texts]


def mean_score(matches: Mapping[str, list[Match]], signature: str) -> Score:
    """The mean within each item, and then over the items. `matches` is as in Score."""
    means = {item: exact_mean([value for value, _ in found]) for item, found in matches.items()}
    return make_score(means, signature, matches=matches)


def _correlation(scorer: Scorer, values: Mapping[str, list[Any]], expected: Mapping[str, Any], signature: str) -> Score:
    """An item's answer is the mean of its values.

    A value that is missing is put above or below all the others, whichever is worse. If it were left out, a model could
    raise its score by refusing whenever it is unsure.
    """
    if not (numbers := [each for own in values.values() for each in own if _is_number(each)]):
        raise UndefinedScoreError(f"{scorer.name} is undefined: no output could be read as a number")
    least, most = min(numbers), max(numbers)
    right = np.array(list(expected.values()), dtype=np.float64).reshape(len(expected), -1)
    per_item = {}
    for item, row, rank in zip(expected, right.tolist(), centred_ranks(right).tolist(), strict=True):
        wrong_way = rank if scorer.lower_is_better else -rank
        worst = wrong_way + (most + 1 if wrong_way > 0 else least - 1)
        per_item[item] = [exact_mean([each if _is_number(each) else worst for each in values[item]]), *row]
    score = make_score(per_item, signature, scorer.aggregator)
    return replace(score, counts={"unanswered": sum(not all(map(_is_number, own)) for own in values.values())})


def _f1(scorer: Scorer, values: Mapping[str, list[Any]], expected: Mapping[str, Any], signature: str) -> Score:
    """An item's answer is its commonest label.

    An answer that is none of the data's labels counts as the label after the right one, so refusing does not pay.
    """
    labels = sorted({scorer.expected(item) for item in scorer.dataset.items if scorer.applies_to(item)}, key=str)
    numbers = {label: at for at, label in enumerate(labels)}
    per_item, unanswered = {}, 0
    for item, own in values.items():
        [(answer, _)] = Counter(own).most_common(1)
        right = numbers[expected[item]]
        per_item[item] = [numbers.get(answer, (right + 1) % max(2, len(labels))), right]
        unanswered += answer not in numbers
    score = make_score(per_item, signature, scorer.aggregator)
    return replace(score, counts={"unanswered": unanswered}) if unanswered else score


class MetricScorer(Scorer):
    """A Metric as a Scorer: each output takes its best reference, and coverage comes as a second score."""

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self.name, self.about, self.lower_is_better = metric.name, metric.about, metric.lower_is_better

    @property
    def signature(self) -> str:
        return self.metric.signature

    def prepare(self, dataset: Dataset) -> None:
        self.metric.language = dataset.language

    def applies_to(self, item: Item) -> bool:
        return bool(item.references)

    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[float]:
        return [value / 100 for value, _ in self.score_run([(item, outputs)])[self.name].matches[item.id]]

    def signatures(self, outputs: Outputs) -> dict[str, str]:
        stem = Signature.parse(self.signature)
        if self.lower_is_better:
            stem = stem.plus("lower-is-better")
        coverage = {f"{self.name}_coverage": str(stem.plus("agg:coverage"))} if self.metric.coverage else {}
        return {self.name: str(stem.plus("agg:best")), **coverage}

    def score_run(self, outputs: Outputs) -> dict[str, Score]:
        """Best match (Coil & Shwartz 2023) and its mirror image, coverage. A blank scores worst."""
        metric = self.metric
        sign, worst = (-1, 1.0) if metric.lower_is_better else (1, 0.0)
        groups = _distinct(outputs)
        matrices = iter(metric.matrices([group for group in groups if group[0]]))
        matrices = chain(list(islice(matrices, 1)), matrices)  # a metric's own preparation has its own bar
        coverage, matches = {}, dict[str, list[Match]]()
        for (item, texts), (rows, columns) in zip(tracked(metric.name, outputs, "item"), groups, strict=True):
            grid = np.full((len(rows) + 1, len(columns)), worst)  # the last row serves every blank
            if rows:
                grid[:-1] = next(matrices)
            if not np.isfinite(grid).all():
                raise HarnessError(f"{metric.name} gave a value that is not a number for {item.input!r}")
            row_of, column_of = ({text: at for at, text in enumerate(side)} for side in (rows, columns))
            spread = np.ix_([row_of.get(text, -1) for text in texts], [column_of[r] for r in item.references])
            grid = grid[spread] * (100 * sign)
            of_outputs = (grid.max(axis=1) * sign).tolist()
            coverage[item.id] = exact_mean((grid.max(axis=0) * sign).tolist())
            matches[item.id] = list(zip(of_outputs, grid.argmax(axis=1).tolist(), strict=True))
        scores = {}
        for name, signature in self.signatures(outputs).items():
            if name == metric.name:
                score = mean_score(matches, signature)
            else:
                score = replace(make_score(coverage, signature), coverage_of=metric.name)
            scores[name] = replace(score, lower_is_better=metric.lower_is_better)
        return scores


@dataclass(frozen=True)
class Verification:
    """How a metric's fast path compared with the library that defines it."""

    pairs: int
    max_difference: float
    tolerance: float
    caveat: str = ""

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value != ""}


def verify(metric: Metric, outputs: Outputs) -> Verification:
    """Score a seeded sample of pairs both ways: by the fast path, and by the library that defines it."""
    rng = random.Random(0)
    groups = [group for group in _distinct(outputs) if group[0]]
    groups = rng.sample(groups, min(len(groups), VERIFIED_PAIRS // 4))
    groups = [(rng.sample(a, min(len(a), 2)), rng.sample(b, min(len(b), 2))) for a, b in groups]
    gaps = [
        (abs(float(matrix[i][j]) - metric.pair(output, reference)), output, reference)
        for (rows, columns), matrix in zip(groups, metric.matrices(groups), strict=True)
        for i, output in enumerate(rows)
        for j, reference in enumerate(columns)
    ]
    gap, output, reference = max(gaps, default=(0.0, "", ""))
    if not gap <= metric.tolerance:
        raise HarnessError(
            f"--verify failed: {metric.name} differs from its library by {gap:.3g} (allowed: "
            f"{metric.tolerance:g}) on {output!r} against {reference!r}. Do not use this score"
        )
    return Verification(len(gaps), gap, metric.tolerance, metric.verify_caveat)


def _distinct(outputs: Outputs) -> list[Group]:
    return [(sorted({text for text in texts if text.strip()}), sorted(set(item.references))) for item, texts in outputs]
