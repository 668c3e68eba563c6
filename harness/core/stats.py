"""Aggregation over items, with intervals that resample the items and aggregate again."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.records import Score

Floats = NDArray[np.float64]
RESAMPLES = 10_000

AGGREGATORS: dict[str, Callable[[Floats], Floats]] = {"mean": lambda values: values.mean(axis=1)}
"""Each maps an array of (resample, item, ...) to one figure a resample."""


def exact_mean(values: Any) -> float:
    """The same float in whatever order the values come."""
    return math.fsum(values) / len(values)


def aggregate(values: Floats, aggregator: str) -> float:
    return exact_mean(values) if aggregator == "mean" else float(AGGREGATORS[aggregator](values[None])[0])


def blocks(total: int, width: int) -> Iterator[int]:
    """Split `total` rows of `width` numbers into blocks that fit in memory."""
    step = max(1, 1_000_000 // width)
    return (min(step, total - start) for start in range(0, total, step))


def bootstrap(count: int, statistic: Callable[[NDArray[np.int64]], Floats]) -> tuple[float, float]:
    """The seeded 95% percentile interval. `statistic` maps rows of item positions to figures."""
    rng = np.random.default_rng(0)
    figures = [statistic(rng.integers(count, size=(rows, count))) for rows in blocks(RESAMPLES, count)]
    low, high = np.nanpercentile(np.concatenate(figures), [2.5, 97.5])
    return float(low), float(high)


def make_score(
    per_item: Mapping[str, Any],
    signature: str,
    aggregator: str = "mean",
    matches: Mapping[str, list[tuple[float, int]]] | None = None,
) -> Score:
    values = np.array([per_item[item] for item in sorted(per_item)], dtype=np.float64)
    value = aggregate(values, aggregator)
    low, high = bootstrap(len(values), lambda picks: AGGREGATORS[aggregator](values[picks]))
    if (values == values[0]).all():  # rounding must not put a constant outside its own interval
        low = high = value
    return Score(value, low, high, signature, per_item, aggregator, matches or {})
