"""Aggregation over items, with intervals that resample the items and aggregate again."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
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


def in_order(per_item: Mapping[str, Any]) -> Floats:
    return np.array([per_item[item] for item in sorted(per_item)], dtype=np.float64)


def make_score(
    per_item: Mapping[str, Any],
    signature: str,
    aggregator: str = "mean",
    matches: Mapping[str, list[tuple[float, int]]] | None = None,
) -> Score:
    values = in_order(per_item)
    value = aggregate(values, aggregator)
    low, high = bootstrap(len(values), lambda picks: AGGREGATORS[aggregator](values[picks]))
    if (values == values[0]).all():  # rounding must not put a constant outside its own interval
        low = high = value
    return Score(value, low, high, signature, per_item, aggregator, matches or {})


def paired_interval(a: Score, b: Score) -> tuple[float, float]:
    """The 95% interval of a - b, with the same items resampled for both."""
    first, second, combine = in_order(a.per_item), in_order(b.per_item), AGGREGATORS[a.aggregator]
    return bootstrap(len(first), lambda picks: combine(first[picks]) - combine(second[picks]))


def paired_p_value(a: Score, b: Score) -> float:
    """Two-sided permutation test that swaps the two sides item by item.

    Exact for few items. Otherwise it counts the observed split among the draws (Phipson & Smyth 2010).
    """
    first, second, combine = in_order(a.per_item), in_order(b.per_item), AGGREGATORS[a.aggregator]
    count, rng = len(first), np.random.default_rng(0)

    def gaps(swaps: Any) -> Floats:
        if a.aggregator == "mean":
            return np.abs((1.0 - 2.0 * swaps) @ (first - second)) / count  # type: ignore[no-any-return]
        swaps = swaps.reshape(swaps.shape + (1,) * (first.ndim - 1))
        return np.abs(combine(np.where(swaps, second, first)) - combine(np.where(swaps, first, second)))

    observed = gaps(np.zeros((1, count), dtype=bool))[0] * (1 - 1e-9) - 1e-12  # ties survive rounding
    if 2**count <= RESAMPLES:
        return float((gaps(np.arange(2**count)[:, None] >> np.arange(count) & 1) >= observed).mean())
    draws = (rng.integers(2, size=(rows, count), dtype=bool) for rows in blocks(RESAMPLES, count))
    return (1 + sum(int((gaps(swaps) >= observed).sum()) for swaps in draws)) / (1 + RESAMPLES)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) step-down adjustment, in the order given."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for step, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[at] = highest = min(1.0, max(highest, (len(p_values) - step) * p_values[at]))
    return adjusted
