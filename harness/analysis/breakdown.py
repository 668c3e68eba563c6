"""The scores of a run or a group of seeds, broken down by a column of the user's file or by item."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.analysis.groups import SeedGroup
from harness.analysis.scores import is_whole, item_values, leading_score
from harness.core.errors import InputError, listing
from harness.core.records import PROBE_LEFT_OUT, Item, Sample, Score
from harness.core.stats import score_on
from harness.core.text import match_key
from harness.tables.headers import column_name


@dataclass(frozen=True)
class Subset:
    """The items that have one value in a column."""

    value: str
    """It is empty for the items that have no value in the column."""
    items: int
    scores: Mapping[str, Score]
    """A score is absent where it is undefined, as a correlation is for a single item."""
    answered: int
    """How many of the items have an answer. Only an incomplete run has fewer than `items`."""


def subsets_by(group: SeedGroup, column: str) -> list[Subset]:
    """One subset for each value of the column, whatever its case. Numbers are sorted, and other values go by size."""
    result = group.first.result
    columns = {item.id: columns_of(item) for item, _ in result.wanted}
    known = list(dict.fromkeys(name for found in columns.values() for name in found))
    if (name := column_name(column)) not in known:
        raise InputError(f"--by {column}: run {result.id} has no such column. It has {listing(known, 30) or 'none'}")
    members, spellings = defaultdict(list), dict[str, str]()
    for item, found in columns.items():
        value = found.get(name, "")
        members[spellings.setdefault(match_key(value), value)].append(item)
    if all(re.fullmatch(r"(-?\d+(\.\d+)?)?", value) for value in members):
        order = sorted(members.items(), key=lambda pair: float(pair[0] or "inf"))
    else:
        order = sorted(members.items(), key=lambda pair: (-len(pair[1]), pair[0]))
    unanswered = {item.id for item, wanted in result.wanted if wanted} - {item.id for item, _ in result.answered}
    subsets = []
    for value, items in order:
        parts = {name: _part(score, items) for name, score in group.newest_scores.items() if is_whole(score)}
        scores = {name: part for name, part in parts.items() if part}
        subsets.append(Subset(value, len(items), scores, len(set(items) - unanswered)))
    return subsets


def columns_of(item: Item) -> dict[str, str]:
    """What the task knows of an item, such as its head, serves as a column too."""
    return {**{name: value for name, value in item.meta.items() if isinstance(value, str)}, **item.columns}


def _part(score: Score, items: list[str]) -> Score | None:
    """A subset that is one whole class gets that class's F1, to which the wrong guesses in other subsets belong too."""
    if not (part := score_on(score, items)):
        return None
    if score.aggregator.endswith("_f1"):
        pairs = {item: np.ravel(pair) for item, pair in score.per_item.items()}
        label = pairs[next(iter(part.per_item))][-1]
        is_one_class = part.per_item.keys() == {item for item, pair in pairs.items() if pair[-1] == label}
        if is_one_class and (own := score_on(score, [item for item, pair in pairs.items() if label in pair], label)):
            part = replace(part, value=own.value, low=own.low, high=own.high)
    lacking = len(items) - len(part.per_item) if PROBE_LEFT_OUT in score.counts else 0
    return replace(part, counts={PROBE_LEFT_OUT: lacking}) if lacking else part


def worst_items(group: SeedGroup, count: int, metric: str | None) -> tuple[str, Sequence[Mapping[str, Any]]]:
    """The name of the score, which by default is the leading one, and the items on which it is worst.

    For a Human score, an item has only the outputs that people judged.
    """
    result = group.first.result
    scores = {name: score for name, score in group.newest_scores.items() if item_values(result.run, score)}
    if metric and metric not in scores:
        known = listing(scores, 30) or "none"
        raise InputError(f"--metric {metric}: run {result.id} has no such score for each item. It has {known}")
    if not scores:
        raise InputError(f"run {result.id} has no score for each item. `harness rescore` adds one to a run with texts")
    name = metric or leading_score(result.run, [scores]) or next(iter(scores))
    values, samples = item_values(result.run, scores[name]), defaultdict[str, list[Sample]](list)
    for member in group.members:
        for item, own in member.result.answered:
            samples[item.id] += own
    if study := group.study_behind(scores[name]):
        samples.update({item: [sample for sample, _ in judged] for item, judged in study.judged.items()})
    items = [item for item, _ in result.wanted if item.id in values]
    items.sort(key=lambda item: values[item.id], reverse=scores[name].lower_is_better)
    return name, [
        {
            "input": item.input,
            "score": values[item.id],
            "texts": [sample.text for sample in samples[item.id]],
            "raw": [sample.raw for sample in samples[item.id]],
            "references": list(item.references),
        }
        for item in items[:count]
    ]
