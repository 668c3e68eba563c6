"""The one way to an interval and a test. It counts the chance in the choice of the items, and in that of the seeds.

The jackknife gives the variance that comes from the items, of which a cluster counts as one. Several seeds add the
variance of their scores, as far as the noise of the items does not explain it. The test is Student's t, and the
interval holds the values that the test does not reject, so the two always agree.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.errors import UndefinedScoreError
from harness.core.records import Match, Score
from harness.core.signatures import Signature

Floats = NDArray[np.float64]
Bounds = tuple[float, float]
Pairs = Sequence[tuple[Score, Score]]
ALPHA = 0.05
_MOST_GROUPS = 500
"""For anything but a mean, the jackknife leaves out several clusters at a time if there are more than this."""
_ROUNDING = 1e-18
"""A variance below this is only the noise of arithmetic."""
_STEPS = np.arange(-45, 45, 0.1)
_COSECANTS, _WEIGHTS = 1 + np.exp(2 * _STEPS), 1 / np.cosh(_STEPS)
"""The squared cosecants and the weights with which `student_p` sums over the angle whose cotangent is e ** step."""
_TOTAL_WEIGHT = float(_WEIGHTS.sum())


def exact_mean(values: Any) -> float:
    """The same float in whatever order the values come."""
    return math.fsum(values) / len(values)


# Aggregators. Each takes a tuple for every item and rows of weights for the items, and gives a figure for each row.


def _totals(labels: NDArray[np.intp], weights: Floats, count: int) -> Floats:
    return np.array([np.bincount(labels, row, count) for row in weights])


def _centred_ranks(values: Floats, weights: Floats) -> Floats:
    distinct, labels = np.unique(values, return_inverse=True)
    ties = _totals(labels, weights, len(distinct))
    return np.take(ties.cumsum(axis=1) - (ties + ties.sum(axis=1, keepdims=True)) / 2, labels, axis=1)


def _correlations(sides: Floats, weights: Floats) -> list[Any]:
    """Spearman's correlation of every two columns."""
    ranks = [_centred_ranks(side, weights) for side in sides.T]
    squares = [np.einsum("ij,ij,ij->i", weights, own, own) for own in ranks]
    pairs = combinations(zip(ranks, squares, strict=True), 2)
    return [np.einsum("ij,ij,ij->i", weights, x, y) / np.sqrt(of_x * of_y) for (x, of_x), (y, of_y) in pairs]


def _partial_spearman(triples: Floats, weights: Floats) -> Any:
    """Pearson's partial correlation of the first two ranks, given the third. It is 0 if that leaves nothing of one."""
    both, first, second = _correlations(triples, weights)
    first, second = np.nan_to_num(first), np.nan_to_num(second)  # A third that never varies explains nothing.
    unexplained = (1 - first**2) * (1 - second**2)
    return np.where(unexplained < 1e-12, 0 * both, (both - first * second) / np.sqrt(unexplained))


def centred_ranks(right: Floats) -> Floats:
    """For each row, how far its first number ranks above the middle, once any second number's share is taken out."""
    ranks, *given = (_centred_ranks(side, np.ones((1, len(right))))[0] for side in right.T)
    if given and given[0].any():
        ranks = ranks - given[0] * (ranks @ given[0]) / (given[0] @ given[0])
    return np.asarray(ranks)


def _auc(pairs: Floats, weights: Floats) -> Any:
    values, accepted = pairs.T
    ranks = weights * _centred_ranks(values, weights)
    return 0.5 + (ranks @ accepted) / ((weights @ accepted) * (weights @ (1 - accepted)))


def _f1_by_class(pairs: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each class's F1 and its number of true items. A class that is neither predicted nor true has no F1."""
    classes, labels = np.unique(pairs, return_inverse=True)
    predicted, true = labels.reshape(-1, 2).T
    hits = _totals(true, weights * (predicted == true), len(classes))
    guesses, support = (_totals(side, weights, len(classes)) for side in (predicted, true))
    return 2 * hits / (guesses + support), support


def _weighted_f1(pairs: Floats, weights: Floats) -> Any:
    f1, support = _f1_by_class(pairs, weights)
    return np.nansum(f1 * support, axis=1) / support.sum(axis=1)


AGGREGATORS: dict[str, tuple[Callable[[Floats, Floats], Any], Bounds]] = {
    "spearman": (lambda pairs, weights: _correlations(pairs, weights)[0], (-1.0, 1.0)),
    "partial_spearman": (_partial_spearman, (-1.0, 1.0)),
    "auc": (_auc, (0.0, 1.0)),
    "macro_f1": (lambda pairs, weights: np.nanmean(_f1_by_class(pairs, weights)[0], axis=1), (0.0, 1.0)),
    "weighted_f1": (_weighted_f1, (0.0, 1.0)),
    "class_f1": (lambda pairs, weights: 2 * (weights @ pairs.all(axis=1)) / (weights @ pairs.sum(axis=1)), (0.0, 1.0)),
}
"""With the range of each. The pairs of `class_f1` say whether an item is predicted to be in the class, and is."""


def aggregate(values: Sequence[Any] | Floats, aggregator: str) -> float:
    if aggregator == "mean":
        return exact_mean(values)
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(AGGREGATORS[aggregator][0](np.array(values, np.float64), np.ones((1, len(values))))[0])


def _bounds(values: Floats, score: Score) -> Bounds:
    """A mean runs from 0 to 100, or to 1 if it is a probe's fraction. Values outside that range widen it."""
    if score.aggregator != "mean":
        return AGGREGATORS[score.aggregator][1]
    is_of_texts = score.signed.get("agg") is not None
    top = 1.0 if not is_of_texts and 0 < np.abs(values).max() <= 1 else 100.0
    return min(0.0, float(values.min())), max(top, float(values.max()))


def _pulls(values: Floats, aggregator: str, labels: NDArray[np.intp]) -> Floats:
    """The jackknife: how far each cluster pulls the figure, on a scale at which the squares add up to its variance."""
    if (count := int(labels.max()) + 1) == 1:
        return np.zeros(1)
    if aggregator == "mean":
        without = (values.sum() - np.bincount(labels, values)) / (len(values) - np.bincount(labels))
    else:
        figures, bounds = AGGREGATORS[aggregator]
        kept = labels % _MOST_GROUPS != np.arange(min(count, _MOST_GROUPS))[:, None]
        with np.errstate(invalid="ignore", divide="ignore"):
            without = np.nan_to_num(figures(values, kept.astype(np.float64)), nan=sum(bounds) / 2)
    return (without.mean() - without) * math.sqrt(1 - 1 / len(without))  # type: ignore[no-any-return]


def _size(score: Score) -> float:
    """The number of clusters. Where they differ in size, it is that of equal ones which would tell as much."""
    if not score.clusters:
        return len(score.per_item)
    sizes = Counter(score.clusters.get(item, item) for item in score.per_item)
    return len(score.per_item) ** 2 / sum(size**2 for size in sizes.values())


# Intervals and tests


def student_p(t: float, freedom: float) -> float:
    """The chance that Student's t lies further from 0. Infinite `freedom` gives the normal distribution's.

    It is the mean of (1 + (t / sin a) ** 2 / freedom) ** (-freedom / 2) over the angles a up to a right one. This
    equals SciPy's figure to 12 digits, and keeps SciPy's 140 MB out of the base install.
    """
    squares = t * t * _COSECANTS
    exponents = -0.5 * squares if math.isinf(freedom) else -freedom / 2 * np.log1p(squares / freedom)
    return float((np.exp(exponents) * _WEIGHTS).sum()) / _TOTAL_WEIGHT


@lru_cache(maxsize=1024)
def student_limit(freedom: float, alpha: float = ALPHA) -> float:
    """The t whose `student_p` is `alpha`, by the secant method on the logarithms of both."""

    def miss(t: float) -> float:
        return math.log(student_p(t, freedom) / alpha)

    t = -NormalDist().inv_cdf(alpha / 2)
    last, last_miss = 1.1 * t, miss(1.1 * t)
    while abs(t - last) > 1e-12 * t and (now := miss(t)) != last_miss:
        t, last, last_miss = t * (last / t) ** (now / (now - last_miss)), t, now
    return t


def _spread(value: float, bounds: Bounds) -> float:
    """The greatest variance that items within these bounds can have, if this is their mean."""
    return max(0.0, (value - bounds[0]) * (bounds[1] - value))


def _dispersion(value: float, variance: float, size: float, bounds: Bounds) -> float:
    """How much the items vary, where 1 is as much as right and wrong answers do. If they never vary, it is 1 too.

    Where they pile up at one end, a small sample may lack the rare values, so up to one far item is allowed for.
    """
    if variance < _ROUNDING or not (spread := _spread(value, bounds)):
        return 1.0
    piled = min(1.0, variance * size / min(value - bounds[0], bounds[1] - value) ** 2)
    return variance * size / spread + piled / size


def _may_hide_failures(value: float, variance: float, size: float, bounds: Bounds) -> bool:
    """Whether a small sample lies near one end, with no item far from it. It says nothing of how often one is."""
    span = bounds[1] - bounds[0]
    return size < 20 and min(value - bounds[0], bounds[1] - value) < span / 5 and variance < (span / 2 / size) ** 2


def wilson(value: float, variance: float, freedom: float, bounds: Bounds, size: float, *, capped: bool) -> Bounds:
    """Wilson's interval, for as many right-or-wrong items as would give this variance, with Student's t.

    It is the plain one for the sample's `size` if there is no variance. If `capped`, it is never wider than that.
    """
    plain, spread = student_limit(math.inf) ** 2 / size, _spread(value, bounds)
    weight = student_limit(freedom) ** 2 * _dispersion(value, variance, size, bounds) / size
    if variance < _ROUNDING or (capped and weight > plain):
        weight = plain
    middle = (value + weight * sum(bounds) / 2) / (1 + weight)
    half = math.sqrt(weight * spread + (weight * (bounds[1] - bounds[0]) / 2) ** 2) / (1 + weight)
    return middle - half if value > bounds[0] else value, middle + half if value < bounds[1] else value


def _mean_pulls(scores: Sequence[Score]) -> Any:
    return scores[0].pulls if len(scores) == 1 else np.mean([score.pulls for score in scores], axis=0)


def _over_seeds(scores: Sequence[Score]) -> Floats:
    """The `seed_pulls` of the scores' mean. The squares in a column add up to a variance of the mean.

    The first seeds of all the scores count as one draw, as do the second, since they may have been lucky together.
    """
    if len(scores) == 1 and scores[0].seeds:
        return scores[0].seed_pulls  # type: ignore[no-any-return]
    rows = np.zeros((max(len(score.seeds) for score in scores), 1 + len(scores[0].pulls)))
    for score in scores:
        if score.seeds:
            rows[: len(score.seeds)] += score.seed_pulls
    return rows / len(scores)


def _with_seeds(variance: float, freedom: float, draws: Sequence[Floats], tests: int = 1) -> tuple[float, float]:
    """What independent draws of seeds add to the items' variance, and Satterthwaite's degrees of freedom for the sum.

    A few seeds often agree by luck, and would then seem to cost no degrees of freedom. So their share of the variance
    is overstated here: the more so, the fewer they are, and the more `tests` give that luck a chance. The constants
    were chosen by simulation, and benchmarks/simulate_tests.py checks them.
    """
    parts = [(float(rows[:, 0] @ rows[:, 0]), len(rows) - 1) for rows in draws if len(rows)]
    if (between := sum(part for part, _ in parts)) < _ROUNDING:
        return 0.0, freedom
    explained = sum(float(np.square(rows[:, 1:]).sum()) for rows in draws)
    spare = sum(own for _, own in parts)
    generous = max(0.0, between * (1 + 4 / spare**3) * tests ** (0.8 / spare) - explained)
    share = (generous / (generous + variance)) ** (1 / 3) if generous else 0.0
    of_seeds = sum((part / between) ** 2 / own for part, own in parts)
    return max(0.0, between - explained), 1 / (share**2 * of_seeds + (1 - share) ** 2 / freedom)


def _item_freedom(score: Score) -> float:
    return max(1.0, min(_size(score), len(score.pulls)) - 1)


def _with_interval(score: Score) -> Score:
    variance = float(score.pulls @ score.pulls)
    added, freedom = _with_seeds(variance, _item_freedom(score), [_over_seeds([score])])
    capped = score.aggregator == "mean" and not added
    low, high = wilson(score.value, variance + added, freedom, score.bounds, _size(score), capped=capped)
    return replace(score, low=low, high=high)


def _unpaired_variance(sides: Sequence[Sequence[Score]], pulls: Sequence[Floats]) -> Callable[[float], float]:
    """As in Miettinen and Nurminen's test, each side's variance is taken where the true gap would put its score.

    No side is believed to vary less than both do together.
    """
    bounds, most = _widest([*sides[0], *sides[1]]), 1 if sides[0][0].aggregator == "mean" else math.inf
    values = [exact_mean([score.value for score in side]) for side in sides]
    variances, sizes = np.array([own @ own for own in pulls]), np.array([_size(side[0]) for side in sides])
    pooled = variances * (sizes - 1) @ sizes / max(sizes @ [_spread(value, bounds) for value in values], _ROUNDING)
    dispersions = [
        1.0 if most == 1 and _may_hide_failures(*side, bounds) else _dispersion(*side, bounds)
        for side in zip(values, variances, sizes, strict=True)
    ]
    first, second = (np.clip(dispersions, pooled, most) / sizes * sizes.sum() / (sizes.sum() - 1)).tolist()
    middle, share = float(np.average(values, weights=sizes)), float(sizes[0] / sizes.sum())

    def variance(gap: float) -> float:
        other = min(max(middle - share * gap, bounds[0], bounds[0] - gap), bounds[1], bounds[1] - gap)
        return first * _spread(other + gap, bounds) + second * _spread(other, bounds)  # type: ignore[no-any-return]

    return variance


def _gap_variance(pairs: Pairs, paired: bool, tests: int) -> tuple[Callable[[float], float], float]:
    """The variance of the gap as a function of the true one, and its degrees of freedom."""
    ours, theirs = zip(*pairs, strict=True)
    both = _clustered_alike(ours + theirs) if paired else _clustered_alike(ours) + _clustered_alike(theirs)
    sides = [both[: len(pairs)], both[len(pairs) :]]
    pulls = list(map(_mean_pulls, sides))
    if min(map(len, pulls)) == 1:
        return lambda _: math.inf, 1

    draws = [_over_seeds(side) for side in sides]
    if all(a.draws == b.draws for a, b in pairs):
        of_a, of_b = draws
        draws = [of_a - of_b if paired else np.hstack([of_a[:, :1] - of_b[:, :1], of_a[:, 1:], of_b[:, 1:]])]
    if paired:
        variance = float(np.square(pulls[0] - pulls[1]).sum())
        added, freedom = _with_seeds(variance, _item_freedom(sides[0][0]), draws, tests)
        if (total := variance + added) < _ROUNDING:
            # A gap that never varies is tested by its sign. If it is 0, one more item might still have differed.
            (gap, span), size = _gap_and_span(pairs), _size(sides[0][0])
            total = gap**2 / size if gap**2 > _ROUNDING else (span / size) ** 2
        return lambda _: total, freedom
    of_items, freedom = _unpaired_variance(sides, pulls), sum(_item_freedom(side[0]) for side in sides)
    added, freedom = _with_seeds(sum(own @ own for own in pulls), freedom, draws, tests)
    return lambda true: of_items(true) + added, freedom


def _gap_and_span(pairs: Pairs) -> tuple[float, float]:
    least, most = _widest([score for pair in pairs for score in pair])
    return exact_mean([a.value - b.value for a, b in pairs]), most - least


@dataclass(frozen=True)
class Gap:
    """A minus B."""

    difference: float
    low: float
    high: float
    """The 95% interval. It has any correction that p has, and so leaves out 0 exactly if the gap is significant."""
    p_value: float
    significant: bool
    significantly_better: bool


def difference(pairs: Pairs, *, paired: bool = True, tests: int = 1, corrected_p: float | None = None) -> Gap:
    """The mean gap over the pairs. All the As cover the same items, and if `paired`, so do the Bs."""
    (gap, span), (variance, freedom) = _gap_and_span(pairs), _gap_variance(pairs, paired, tests)
    single = student_p(gap / math.sqrt(max(at_zero := variance(0), _ROUNDING)), freedom)
    p_value = single if corrected_p is None else corrected_p
    limit = student_limit(freedom, ALPHA * (single / p_value if single else 1 / tests)) ** 2

    def last_accepted(inside: float, outside: float) -> float:
        trial = outside
        for _ in range(50):
            if (gap - trial) ** 2 <= limit * (at_zero if paired else variance(trial)):
                inside = trial
            else:
                outside = trial
            trial = (inside + outside) / 2
        return inside

    significant, better = p_value < ALPHA, (gap > 0) != pairs[0][0].lower_is_better
    return Gap(gap, last_accepted(gap, -span), last_accepted(gap, span), p_value, significant, significant and better)


def corrected(family: Sequence[Pairs], *, paired: bool = True, ranked: int = 0) -> list[Gap]:
    """A family of gaps with Holm's correction, or with Tukey's if they were picked among so many `ranked` systems."""
    tests = math.comb(ranked, 2) or len(family)
    single = [difference(pairs, paired=paired, tests=tests).p_value for pairs in family]
    p_values = [tukey(p_value, ranked) for p_value in single] if ranked else holm(single)
    return [difference(own, paired=paired, tests=tests, corrected_p=p) for own, p in zip(family, p_values, strict=True)]


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) step-down adjustment, in the order given."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for step, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[at] = highest = min(1.0, max(highest, (len(p_values) - step) * p_values[at]))
    return adjusted


def tukey(p_value: float, systems: int) -> float:
    """Tukey's adjustment, for two of these systems that were picked by their scores.

    It is the chance that the best and the worst of so many equal systems lie as far apart.
    """
    if not p_value / 2:
        return 0.0
    above = np.vectorize(lambda z: math.erfc(z / math.sqrt(2)) / 2)  # the normal distribution's tail
    gap = -math.sqrt(2) * NormalDist().inv_cdf(p_value / 2)
    lowest, step = np.linspace(-9 - gap / 2, 9 - gap / 2, 361, retstep=True)
    density = systems * np.exp(-(lowest**2) / 2) / math.sqrt(2 * math.pi) * above(lowest) ** (systems - 1)
    with np.errstate(divide="ignore"):  # In this form, a tiny chance is not lost in a subtraction.
        any_far = -np.expm1((systems - 1) * np.log1p(-above(lowest + gap) / above(lowest)))
    beyond = float(density @ any_far * step)
    return min(1.0, p_value * math.comb(systems, 2), max(p_value, beyond))


# Scores


def measured(score: Score, clusters: Mapping[str, str]) -> Score:
    """The score with the interval that follows from its items' values. `clusters` has the cluster of an item."""
    if score.seeds:
        return mean_over_seeds([measured(seed, clusters) for seed in score.seeds], score.draws)
    if not (items := sorted(score.per_item)):
        return score
    values, numbers = np.array(list(map(score.per_item.__getitem__, items)), dtype=np.float64), dict[str, int]()
    labels = [numbers.setdefault(clusters.get(item, item), len(numbers)) for item in items] if clusters else None
    pulls = _pulls(values, score.aggregator, np.array(labels) if labels else np.arange(len(items)))
    return _with_interval(replace(score, clusters=clusters, pulls=pulls, bounds=_bounds(values, score)))


def _clustered_alike(scores: Sequence[Score]) -> list[Score]:
    """A run may have been stored before its task named clusters."""
    clusters = max((score.clusters for score in scores), key=len)
    return [score if score.clusters == clusters else measured(score, clusters) for score in scores]


def _widest(scores: Sequence[Score]) -> Bounds:
    return min(score.bounds[0] for score in scores), max(score.bounds[1] for score in scores)


def make_score(
    per_item: Mapping[str, Any],
    signature: str,
    aggregator: str = "mean",
    matches: Mapping[str, list[Match]] | None = None,
    clusters: Mapping[str, str] | None = None,
) -> Score:
    values = [per_item[item] for item in sorted(per_item)]
    if not per_item or not math.isfinite(value := aggregate(values, aggregator)):
        name = Signature.parse(signature).kind
        raise UndefinedScoreError(f"{name} is undefined: one side has the same value for every item")
    return measured(Score(value, value, value, signature, per_item, aggregator, matches or {}), clusters or {})


def mean_over_seeds(seeds: Sequence[Score], draws: Sequence[str]) -> Score:
    """One system's score from those of two seeds or more, which cover the same items."""
    seeds = _clustered_alike(seeds)
    combine = exact_mean if seeds[0].aggregator == "mean" else list
    columns = (map(seed.per_item.__getitem__, seeds[0].per_item) for seed in seeds)
    per_item = dict(zip(seeds[0].per_item, map(combine, zip(*columns, strict=True)), strict=True))
    mean = replace(seeds[0], value=exact_mean([seed.value for seed in seeds]), per_item=per_item, matches={})
    own = np.array([np.append(seed.value, seed.pulls) for seed in seeds])
    apart = (own - own.mean(axis=0)) / math.sqrt(len(seeds) * (len(seeds) - 1))
    mean = replace(mean, pulls=_mean_pulls(seeds), seed_pulls=apart, bounds=_widest(seeds), seeds=seeds, draws=draws)
    return _with_interval(mean)


def score_on(score: Score, items: Collection[str], label: float | None = None) -> Score | None:
    """The score on some of its items, or None where it is undefined. With a `label`, it is that class's F1."""
    parts = []
    for seed in score.seeds or [score]:
        per_item = {item: seed.per_item[item] for item in items if item in seed.per_item}
        if label is not None:
            per_item = {item: [side == label for side in pair] for item, pair in per_item.items()}
        try:
            aggregator = score.aggregator if label is None else "class_f1"
            part = make_score(per_item, score.signature, aggregator, clusters=score.clusters)
        except UndefinedScoreError:
            return None
        parts.append(replace(part, lower_is_better=score.lower_is_better))
    return mean_over_seeds(parts, score.draws) if score.seeds else parts[0]


def on_same_items(scores: Sequence[Score]) -> Sequence[Score] | None:
    """Scores that can be paired, or None. A judge's are cut down to the items on which all have a clear verdict."""
    if all(score.per_item.keys() == scores[0].per_item.keys() for score in scores[1:]):
        return scores
    if not all("unclear" in score.counts for score in scores):
        return None
    shared = set(scores[0].per_item).intersection(*(score.per_item for score in scores))
    parts = [replace(part, counts=score.counts) for score in scores if (part := score_on(score, shared))]
    return parts if len(parts) == len(scores) else None
