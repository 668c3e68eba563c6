"""The one interface through which runs are scored. A Metric and the model judge both adapt to it."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import numpy as np

from harness.core.errors import HarnessError, UnsupportedLanguageError, brief
from harness.core.interfaces import Group, Metric
from harness.core.options import Options
from harness.core.progress import progress
from harness.core.records import AboutScore, Dataset, Item, Match, Outputs, Score
from harness.core.stats import exact_mean, make_score

# Keeping a score that reads only English away from other languages.

_ITEMS_READ = 200
_CLEAR_LEAD = 12
"""In log-likelihood over English. One short English phrase can favour another language by 7."""


def require_english(reader: str, outputs: Iterable[tuple[Item, Sequence[str]]], remedy: str) -> None:
    """The language is that of the compounds and their references. Outputs stand in where an item has no references."""
    lines = [" ".join([item.input, *(item.references or texts)[:3]]) for item, texts in islice(outputs, _ITEMS_READ)]
    if (language := _language_of("\n".join(lines))) != "en":
        raise UnsupportedLanguageError(
            f"{reader} reads only English, and this data seems to be in another language ({language}). {remedy}"
        )


@lru_cache(maxsize=16)
def _language_of(text: str) -> str:
    import py3langid

    ranked = py3langid.rank(text)
    language, likelihood = ranked[0]
    return str(language) if likelihood - dict(ranked)["en"] > _CLEAR_LEAD else "en"


# From pairs to scores: best match (Coil & Shwartz 2023), and its mirror image, coverage.

VERIFIED_PAIRS = 200


def pair_signatures(metric: Metric) -> dict[str, str]:
    """The names and signatures of the two scores that a metric gives."""
    stem = f"{metric.signature}|lower-is-better" if metric.lower_is_better else metric.signature
    coverage = {f"{metric.name}_coverage": f"{stem}|agg:coverage"} if metric.coverage else {}
    return {metric.name: f"{stem}|agg:best", **coverage}


def score_outputs(metric: Metric, outputs: Outputs) -> dict[str, Score]:
    """Each output takes its best reference; mean within an item; mean over items. A blank scores worst."""
    sign, worst = (-1, 1.0) if metric.lower_is_better else (1, 0.0)
    groups = _distinct(outputs)
    matrices = iter(metric.matrices([group for group in groups if group[0]]))
    matrices = chain(list(islice(matrices, 1)), matrices)  # a metric's own preparation has its own bar
    best, coverage, matches = {}, {}, dict[str, list[Match]]()
    with progress(metric.name, len(groups), "item") as bar:
        for (item, texts), (rows, columns) in zip(outputs, groups, strict=True):
            grid = np.full((len(rows) + 1, len(columns)), worst)  # the last row serves every blank
            if rows:
                grid[:-1] = next(matrices)
            if not np.isfinite(grid).all():
                raise HarnessError(f"{metric.name} gave a value that is not a number for {item.input!r}")
            row_of, column_of = ({text: at for at, text in enumerate(side)} for side in (rows, columns))
            spread = np.ix_([row_of.get(text, -1) for text in texts], [column_of[r] for r in item.references])
            grid = grid[spread] * (100 * sign)
            of_outputs = (grid.max(axis=1) * sign).tolist()
            best[item.id] = exact_mean(of_outputs)
            coverage[item.id] = exact_mean((grid.max(axis=0) * sign).tolist())
            matches[item.id] = list(zip(of_outputs, grid.argmax(axis=1).tolist(), strict=True))
            bar.update()
    scores = {}
    for name, signature in pair_signatures(metric).items():
        if name == metric.name:
            score = make_score(best, signature, matches=matches)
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
        figures = {"pairs": self.pairs, "max_difference": self.max_difference, "tolerance": self.tolerance}
        return {**figures, "caveat": self.caveat} if self.caveat else figures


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


_ROUNDING = 1e-6
"""How far outside the range from 0 to 1 a value may lie, as a cosine does in single precision."""


class Scorer(ABC):
    """Scores an item's outputs from 0 to 1. It sees the item and the whole data set, and needs no references.

    A plugin defines `name`, `signature` and `score`, and may override `prepare` and `applies_to`.
    """

    name: str
    about: AboutScore | None = None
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
    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[float]:
        """A value from 0 to 1 for each output. Blank outputs are never passed in, and get the worst value."""

    # The methods below are the engine's. Only the adapters override them.

    def _signatures(self) -> dict[str, str]:
        """The name and the signature of each score that `_score_run` gives."""
        direction = "|lower-is-better" if self.lower_is_better else ""
        return {self.name: f"{self.signature}{direction}|agg:mean"}

    def _signatures_for(self, outputs: Outputs) -> dict[str, str]:
        """The same for given outputs. It differs only where a signature names the number of outputs."""
        return self._signatures()

    def _score_run(self, outputs: Outputs) -> dict[str, Score]:
        """The mean within an item, then over items, from 0 to 100."""
        matches: dict[str, list[Match]] = {}
        with progress(self.name, len(outputs), "item") as bar:
            for item, texts in outputs:
                matches[item.id] = [(100 * value, None) for value in _checked_values(self, item, texts)]
                bar.update()
        means = {item: exact_mean([value for value, _ in found]) for item, found in matches.items()}
        score = make_score(means, self._signatures()[self.name], matches=matches)
        return {self.name: replace(score, lower_is_better=self.lower_is_better)}


def _checked_values(scorer: Scorer, item: Item, texts: Sequence[str]) -> list[float]:
    written = [text for text in texts if text.strip()]
    try:
        returned = scorer.score(item, written) if written else []
    except HarnessError:
        raise
    except Exception as error:
        raise HarnessError(f"{scorer.name} failed on {item.input!r}: {type(error).__name__}: {brief(error)}") from error
    try:
        values = [float(value) for value in returned]
    except (TypeError, ValueError):
        values = []
    if len(values) != len(written):
        raise HarnessError(
            f"{scorer.name} must give one number for each of the {len(written)} outputs of {item.input!r}, "
            f"but gave {returned!r:.80}"
        )
    if outside := [value for value in values if not -_ROUNDING <= value <= 1 + _ROUNDING]:
        raise HarnessError(f"{scorer.name} gave {outside[0]} for {item.input!r}, but a value must be from 0 to 1")
    in_order, worst = iter(values), float(scorer.lower_is_better)
    return [next(in_order) if text.strip() else worst for text in texts]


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
        return [value / 100 for value, _ in self._score_run([(item, outputs)])[self.name].matches[item.id]]

    def _signatures(self) -> dict[str, str]:
        if remedy := self.metric._unless_english:
            require_english(self.name, ((item, ()) for item in self.dataset.items), remedy)
        return pair_signatures(self.metric)

    def _score_run(self, outputs: Outputs) -> dict[str, Score]:
        return score_outputs(self.metric, outputs)


def prepare(scorer: Scorer, dataset: Dataset) -> None:
    scorer.dataset = dataset
    scorer.prepare(dataset)


def signatures(scorer: Scorer, outputs: Outputs) -> dict[str, str]:
    """The name and the signature of each score that `measure` gives."""
    return scorer._signatures_for(outputs)


def measure(scorer: Scorer, outputs: Outputs) -> dict[str, Score]:
    """The scores of outputs to which the scorer applies, by name."""
    return scorer._score_run(outputs)
