"""From pairs to scores: best match (Coil & Shwartz 2023), and its mirror image, coverage."""

import random
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np

from harness.core.errors import HarnessError
from harness.core.interfaces import Group, Metric
from harness.core.progress import progress
from harness.core.records import Match, Outputs, Score
from harness.core.stats import exact_mean, make_score

VERIFIED_PAIRS = 200


def signatures(metric: Metric) -> dict[str, str]:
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
    for name, signature in signatures(metric).items():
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
