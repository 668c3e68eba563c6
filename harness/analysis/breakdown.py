"""The scores of a run or a group of seeds, broken down by a column of the user's file, by study, or by item."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.analysis.groups import SeedGroup, pool
from harness.core.errors import InputError, listing
from harness.core.records import HUMAN, MEANING, PROBE_LEFT_OUT, Item, Sample, Score
from harness.core.stats import score_on
from harness.core.text import match_key
from harness.people.tally import Tally, tallies
from harness.runs.result import score_json
from harness.store.studies import Study
from harness.store.workspace import Workspace
from harness.tables.headers import column_name


@dataclass(frozen=True)
class Group:
    value: str
    """It is empty for the items that have no value in the column."""
    items: int
    scores: Mapping[str, Score]
    """A score is absent where it is undefined, as a correlation is for a single item."""
    answered: int
    """How many of the items have an answer. Only an incomplete run has fewer than `items`."""


def groups_by(seeds: SeedGroup, column: str) -> list[Group]:
    """One group for each value of the column, whatever its case. Numbers are sorted, and other values go by size.

    What the task knows of an item, such as its head, serves as a column too.
    """
    result = seeds.first.result
    facts = {item.id: _facts(item) for item, _ in result.wanted}
    known = list(dict.fromkeys(name for found in facts.values() for name in found))
    if (name := column_name(column)) not in known:
        raise InputError(f"--by {column}: run {result.id} has no such column. It has {listing(known, 30) or 'none'}")
    members, spellings = defaultdict(list), dict[str, str]()
    for item, found in facts.items():
        value = found.get(name, "")
        members[spellings.setdefault(match_key(value), value)].append(item)
    if all(re.fullmatch(r"(-?\d+(\.\d+)?)?", value) for value in members):
        order = sorted(members, key=lambda value: float(value or "inf"))
    else:
        order = sorted(members, key=lambda value: (-len(members[value]), value))
    unanswered = {item.id for item, wanted in result.wanted if wanted} - {item.id for item, _ in result.answered}
    return [
        Group(value, len(members[value]), _scores(seeds, members[value]), len(set(members[value]) - unanswered))
        for value in order
    ]


def _facts(item: Item) -> dict[str, str]:
    return {**{name: value for name, value in item.meta.items() if isinstance(value, str)}, **item.columns}


def _scores(seeds: SeedGroup, items: list[str]) -> dict[str, Score]:
    main = {name: score for name, score in seeds.newest_scores.items() if not (score.coverage_of or score.part_of)}
    return {name: part for name, score in main.items() if (part := _part(score, items))}


def _part(score: Score, items: list[str]) -> Score | None:
    """A group that is one whole class gets that class's F1, to which the wrong guesses in other groups belong too."""
    if not (part := score_on(score, items)):
        return None
    if score.aggregator.endswith("_f1"):
        pairs = {item: np.ravel(pair) for item, pair in score.per_item.items()}
        label = pairs[next(iter(part.per_item))][-1]
        is_whole = part.per_item.keys() == {item for item, pair in pairs.items() if pair[-1] == label}
        if is_whole and (own := score_on(score, [item for item, pair in pairs.items() if label in pair], label)):
            part = replace(part, value=own.value, low=own.low, high=own.high)
    lacking = len(items) - len(part.per_item) if PROBE_LEFT_OUT in score.counts else 0
    return replace(part, counts={PROBE_LEFT_OUT: lacking}) if lacking else part


@dataclass(frozen=True)
class JudgedSample:
    """An output that a study put to people. An empty output is unacceptable without any votes."""

    sample: Sample
    yes: int
    votes: int


@dataclass(frozen=True)
class StudyScore:
    """What the people in one study made of a run or a group."""

    study: Study
    score: Score | None
    """There is no score before the first vote."""
    provisional: bool
    """Whether some output still has no more than half of its votes. Such a score is neither ranked nor compared."""
    votes: int
    wanted: int
    """The number of votes that the study asks for on these outputs."""
    judged: Mapping[str, Sequence[JudgedSample]]
    """By item, the outputs that the study drew."""

    @property
    def progress(self) -> str:
        if self.votes == self.wanted:
            return f"{self.votes:,} {'vote' if self.votes == 1 else 'votes'}"
        state = "pending" if self.score is None else "provisional" if self.provisional else "may still change"
        return f"{state}: {self.votes:,} of {self.wanted:,} votes are in"

    def to_json(self) -> dict[str, Any]:
        return {
            "study": self.study.id,
            "name": self.study.name,
            "human": self.score and score_json(self.score),
            "provisional": self.provisional,
            "votes": self.votes,
            "votes_wanted": self.wanted,
        }


def study_scores(seeds: SeedGroup, counted: Sequence[Tally] | None = None) -> list[StudyScore]:
    """One entry for each study that drew from these runs. A caller with many runs passes the tallies in `counted`."""
    if counted is None:
        with Workspace(seeds.first.result.workspace) as store:
            counted = tallies(store)
    return [_study_score(seeds, tally) for tally in counted if any(run.id in tally.runs for run in seeds.runs)]


def _study_score(seeds: SeedGroup, tally: Tally) -> StudyScore:
    """As in a ranking, the seeds whose votes are settled make the score. If there are none, all the seeds do."""
    drawn = [each.result for each in seeds.members if each.run.id in tally.runs]
    settled = [result for result in drawn if tally.settled(result.id)]
    judged, units, scores = defaultdict(list), set(), []
    for result in settled or drawn:
        samples = {(sample.item, sample.index): sample for sample in result.samples}
        for each in tally.runs[result.id]:
            answers = list(tally.labels[each.unit].values()) if each.unit else []
            judged[each.item].append(JudgedSample(samples[each.item, each.index], answers.count("yes"), len(answers)))
            units |= {each.unit} if each.unit else set()
        if score := tally.score(result.id):
            scores.append((score, result.run))
    wanted = len(units) * tally.study.votes
    pooled = pool(scores) if scores else None
    return StudyScore(tally.study, pooled, not settled, wanted - tally.missing(list(units)), wanted, judged)


def study_behind(score: Score, studies: Sequence[StudyScore]) -> StudyScore | None:
    """The study whose votes gave this score. A metric's or a judge's score has none."""
    return next((each for each in studies if each.score and each.score.signature == score.signature), None)


@dataclass(frozen=True)
class Failure:
    item: Item
    value: float
    samples: Sequence[Sample]
    """The outputs that the score is about. For a Human score, these are only the ones that people judged."""


def worst_items(seeds: SeedGroup, count: int, metric: str | None) -> tuple[str, list[Failure]]:
    """The name of the score, and the items on which it is worst. By default it is the one that ranks runs."""
    result, scores = seeds.first.result, seeds.newest_scores
    means = [name for name, score in scores.items() if score.aggregator == "mean"]
    if metric and metric not in means:
        raise InputError(
            f"--metric {metric}: run {result.id} has no such score for each item. It has {listing(means, 30) or 'none'}"
        )
    if not means:
        raise InputError(f"run {result.id} has no score for each item. `harness rescore` adds one to a run with texts")
    current = [name for name in means if not scores[name].is_outdated]
    name = metric or next(
        each for each in (HUMAN, MEANING, *result.run.provenance.task.metrics, *means) if each in (current or means)
    )
    score, samples = scores[name], defaultdict[str, list[Sample]](list)
    for item, own in (pair for member in seeds.members for pair in member.result.answered):
        samples[item.id] += own
    if name == HUMAN and (study := study_behind(score, study_scores(seeds))):
        samples.update({item: [each.sample for each in judged] for item, judged in study.judged.items()})
    scored = [
        Failure(item, score.per_item[item.id], samples[item.id])
        for item, _ in result.wanted
        if item.id in score.per_item
    ]
    return name, sorted(scored, key=lambda each: -each.value if score.lower_is_better else each.value)[:count]
