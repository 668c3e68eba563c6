"""Twins are one compound in two conditions, such as two contexts or both orders. Tests are paired by them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from harness.analysis.groups import ScoredRun
from harness.core.records import REVERSES, Item, Score
from harness.core.stats import make_score, mean_over_seeds, measured
from harness.core.text import match_key

Twins = Sequence[tuple[Item, Item]]


def twins_of(a: ScoredRun, b: ScoredRun) -> Twins:
    """Each of A's items with B's, if the two sets differ only in their contexts or in the order of the nouns.

    A compound may stand in several contexts on one side, if it stands once on the other.
    """
    ours, theirs = sides = defaultdict[str, list[Item]](list), defaultdict[str, list[Item]](list)
    for side, scored in zip(sides, (a, b), strict=True):
        for item, _ in scored.result.wanted:
            side[match_key(item.original)].append(item)
    if ours.keys() != theirs.keys() or any(min(len(ours[key]), len(theirs[key])) > 1 for key in ours):
        return []
    twins = [pair for key in ours for pair in product(ours[key], theirs[key])]
    differ = any(x.context != y.context or (REVERSES in x.meta) != (REVERSES in y.meta) for x, y in twins)
    alike = all(sorted(x.references) == sorted(y.references) or REVERSES in {*x.meta, *y.meta} for x, y in twins)
    return twins if differ and alike else []


def by_twin(score: Score, twins: Twins, side: int) -> Score:
    """One side's score with a value for each pair of twins. The pairs of one compound count as one."""
    if score.seeds:
        seeds = [by_twin(seed, twins, side) for seed in score.seeds]
        return replace(mean_over_seeds(seeds, score.draws), counts=score.counts)
    own = {x.id + y.id: (x, y)[side] for x, y in twins}
    values = {key: score.per_item[item.id] for key, item in own.items() if item.id in score.per_item}
    clusters = {key: score.clusters.get(item.id, match_key(item.original)) for key, item in own.items()}
    part = make_score(values, score.signature, score.aggregator, clusters=clusters)
    return measured(replace(score, value=part.value, per_item=values), clusters)


def note_on(twins: Twins) -> list[str]:
    what = "the order of their nouns" if any(x.input != y.input and x.original == y.original for x, y in twins) else ""
    return [f"The items differ in {what or 'their contexts'}, and are paired by their compound."] if twins else []
