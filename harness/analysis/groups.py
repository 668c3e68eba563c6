"""Runs that differ only in their seed are one system, with one figure for each score. People's votes are a score.

A system's scores can also be broken down, by a column of the user's file or by item.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from harness.analysis.scores import in_task_order, is_whole, item_values, leading_score, seed_count, seed_sd
from harness.core.errors import InputError, listing
from harness.core.money import Cost
from harness.core.records import JUDGE, PROBE_LEFT_OUT, Item, Sample, Score, digest
from harness.core.runs import Run, seed_order
from harness.core.stats import mean_over_seeds, on_same_items, score_on
from harness.core.text import counted, match_key
from harness.people.tally import Tally, human_scores, tallies
from harness.runs.result import Depth, Result, Tokens, answered_part, score_json
from harness.store.studies import Study
from harness.store.workspace import Workspace
from harness.tables.headers import column_name

Part = TypeVar("Part")
Key = TypeVar("Key")


@dataclass(frozen=True)
class ScoredRun:
    """A run with every score that bears on it."""

    result: Result
    scores: dict[str, dict[str, Score]]
    """By name, then by signature, oldest first."""

    @property
    def run(self) -> Run:
        return self.result.run

    @cached_property
    def newest_scores(self) -> dict[str, Score]:
        return {name: list(by_signature.values())[-1] for name, by_signature in self.scores.items()}

    @cached_property
    def inputs(self) -> frozenset[str]:
        """The items as they are matched between sets, whatever their references."""
        return frozenset(match_key(item.input) for item, _ in self.result.wanted)

    @cached_property
    def sampling(self) -> str:
        """Equal for two runs that have the same number of samples for every item."""
        return digest(sorted((item.id, count) for item, count in self.result.wanted))

    @cached_property
    def samples(self) -> str:
        """The number of samples for each item, as a table shows it."""
        counts = {count for _, count in self.result.wanted}
        return str(counts.pop() if len(counts) == 1 or self.run.spec.is_probe else self.run.spec.samples)


def scored_run(result: Result, scores: Iterable[tuple[str, Score]]) -> ScoredRun:
    by_name: dict[str, dict[str, Score]] = {}
    for name, score in scores:
        by_name.setdefault(name, {})[score.signature] = score
    return ScoredRun(result, by_name)


def load_scored_runs(store: Workspace, runs: Sequence[Run], *, with_people: bool = True) -> list[ScoredRun]:
    """A run that cannot be read is left out, and the workspace notes it.

    Without people's scores, a run is just as it is stored, with the texts of its replies, which no analysis needs.
    """
    voted, found = human_scores(store) if with_people else {}, []
    for run in runs:
        with store.sparing("run", run.id):
            scored = _load(store, run, voted, "samples" if with_people else "replies")
            scored.result.to_json()  # This reads every part of the run.
            found.append(scored)
    return found


def _load(store: Workspace, run: Run, voted: Mapping[str, Sequence[tuple[str, Score]]], depth: Depth) -> ScoredRun:
    stored = store.scores(run.id)
    return scored_run(Result.load(store, run, stored, depth), [*voted.get(run.id, ()), *stored])


@dataclass(frozen=True)
class SeedGroup:
    members: Sequence[ScoredRun]
    other_seeds: int = 0
    """The number of complete runs that the group's id stands for in the workspace, and that are not among these."""
    tallies: Sequence[Tally] = ()
    """Those of the workspace, if `studies` is needed."""
    left_out: Sequence[Result] = ()
    """The runs that were named with these, but are incomplete."""

    @classmethod
    def load(cls, store: Workspace, named: Sequence[Sequence[Run]]) -> "SeedGroup":
        """`named` has the runs for each name. As in the report, a name stands for its complete runs, if it has any."""
        voted, members, left_out = human_scores(store), dict[str, ScoredRun](), []
        for runs in named:
            found = [_load(store, run, voted, "replies") for run in runs]
            members |= {each.run.id: each for each in [each for each in found if each.result.complete] or found}
            left_out += [each.result for each in found if each.run.id not in members]
        if not members:
            raise InputError("each side of a comparison needs a run")
        group = cls.among(store, list(members.values()), store.visible_runs())
        return replace(group, tallies=tallies(store), left_out=left_out)

    @classmethod
    def among(cls, store: Workspace, members: Sequence[ScoredRun], stored: Sequence[Run]) -> "SeedGroup":
        """`stored` are the workspace's visible runs."""
        ids, group = {each.run.id for each in members}, members[0].run.group
        others = [run for run in stored if run.group == group and run.id not in ids]
        return cls(members, sum(Result.load(store, run, (), "counts").complete for run in others))

    @property
    def first(self) -> ScoredRun:
        return self.members[0]

    @property
    def runs(self) -> list[Run]:
        return [each.run for each in self.members]

    @cached_property
    def scores(self) -> dict[str, dict[str, Score]]:
        """By name, then by signature. The last signature is the newest of those that most seeds have."""
        found: dict[str, dict[str, list[tuple[Score, Run]]]] = defaultdict(lambda: defaultdict(list))
        for member in self.members:
            for name, by_signature in member.scores.items():
                for signature, score in by_signature.items():
                    found[name][signature].append((score, member.run))
        ordered = {
            name: sorted(each.values(), key=lambda seeds: (not seeds[0][0].is_outdated, len(seeds)))
            for name, each in found.items()
        }
        return {name: {seeds[0][0].signature: pool(seeds) for seeds in each} for name, each in ordered.items()}

    @cached_property
    def newest_scores(self) -> Mapping[str, Score]:
        """In the task's order."""
        return in_task_order(self.first.run, {name: list(each.values())[-1] for name, each in self.scores.items()})

    @cached_property
    def studies(self) -> list["StudyScore"]:
        """One entry for each study that drew from these runs."""
        return [StudyScore.of(self, each) for each in self.tallies if any(run.id in each.runs for run in self.runs)]

    def study_behind(self, score: Score) -> "StudyScore | None":
        """The study whose votes gave this score. A metric's or a judge's score has none."""
        return next((each for each in self.studies if each.score and each.score.signature == score.signature), None)

    @property
    def judges(self) -> dict[str, Score]:
        """By name. A model that judged twice, with different settings, is told apart by the end of its signature."""
        signed = [(score.signed, score) for score in self.scores.get(JUDGE, {}).values()]
        uses = Counter(each.judge for each, _ in signed)
        return {s.judge if uses[s.judge] == 1 else f"{s.judge} with {s.judge_settings}": score for s, score in signed}

    def to_json(self) -> dict[str, Any]:
        run, totals = self.first.run, self.totals
        lacks = [f"run {r.id} is incomplete, and is left out. It has {answered_part(r)}" for r in self.left_out]
        return {
            "group": self.id,
            "name": self.name,
            "task": run.task,
            "model": run.model,
            "runs": [each.id for each in self.runs],
            "counts": totals.counts,
            "scores": {name: group_score_json(score) for name, score in self.newest_scores.items()},
            "cost": totals.cost and totals.cost.to_json(),
            **self.verdicts_json(),
            "warnings": [*totals.warnings, *self.notes, *lacks],
        }

    def verdicts_json(self) -> dict[str, Any]:
        judges = [{"judge": score.signed.judge, **score_json(score)} for score in self.judges.values()]
        return {"studies": [each.to_json() for each in self.studies], "judges": judges}

    @cached_property
    def totals(self) -> "Totals":
        return Totals.of([each.result for each in self.members])

    @property
    def truncated(self) -> int:
        return self.totals.counts["truncated"]

    @property
    def name(self) -> str:
        return group_name(self.runs)

    @property
    def id(self) -> str:
        return ",".join(run.id for run in self.runs) if self.other_seeds else group_id(self.runs)

    @property
    def notes(self) -> list[str]:
        if not self.other_seeds or len({run.group for run in self.runs}) > 1:
            return []
        seeds = len(self.members) + self.other_seeds
        return [f"{self.id} has {len(self.members)} of {seeds} seeds. Name {self.first.run.group} for them all"]


def grouped(parts: Iterable[Part], key: Callable[[Part], Key]) -> dict[Key, list[Part]]:
    """The parts that have each key, in their order."""
    groups: dict[Key, list[Part]] = {}
    for part in parts:
        groups.setdefault(key(part), []).append(part)
    return groups


def group_name(runs: Iterable[Run]) -> str:
    return listing(dict.fromkeys(run.name for run in runs), 3)


def group_id(runs: Sequence[Run]) -> str:
    """What a command takes to name these runs."""
    if len(runs) > 1 and len({run.group for run in runs}) == 1:
        return runs[0].group
    return ",".join(run.id for run in runs)


def pool(scores: Sequence[tuple[Score, Run]]) -> Score:
    """The scores have one signature. Any that cover other items than most do, as votes may, have no part."""
    if len(scores) == 1:
        return scores[0][0]
    if alike_scores := on_same_items([score for score, _ in scores]):
        scores = [(score, run) for score, (_, run) in zip(alike_scores, scores, strict=True)]
    [(items, _)] = Counter(frozenset(score.per_item) for score, _ in scores).most_common(1)
    alike = [(score, run) for score, run in scores if score.per_item.keys() == items]
    alike.sort(key=lambda pair: seed_order(pair[1]))
    first = alike[0][0]
    if len(alike) == 1:
        return first
    counts = {key: sum(score.counts.get(key, 0) for score, _ in alike) for each, _ in alike for key in each.counts}
    if PROBE_LEFT_OUT in first.counts:  # Every seed leaves out the same items.
        counts[PROBE_LEFT_OUT] = first.counts[PROBE_LEFT_OUT]
    return replace(mean_over_seeds([score for score, _ in alike], [run.draw for _, run in alike]), counts=counts)


def group_score_json(score: Score) -> dict[str, Any]:
    return {"mean": score.value, "sd": seed_sd(score), "seeds": seed_count(score), **score_json(score)}


def has_one_seed(run: Run, scores: Iterable[Score]) -> bool:
    """Whether another seed might give other scores, and their intervals cannot allow for that."""
    return run.depends_on_seed and not any(score.seeds for score in scores)


@dataclass(frozen=True)
class Totals:
    """What the runs of a group add up to, apart from their scores."""

    counts: Mapping[str, int]
    """The items count once, and all else is summed."""
    tokens: Tokens
    cost: Cost | None
    """An answer that several seeds share counts once, here and among the tokens."""
    judge_cost: Cost | None
    """A verdict on a text that several seeds wrote counts for each of them."""
    warnings: Sequence[str]

    @classmethod
    def of(cls, results: Sequence[Result]) -> "Totals":
        counts: list[Mapping[str, Any]] = [result.counts for result in results]
        summed = {key: sum(each[key] for each in counts) for key in counts[0]} | {"items": counts[0]["items"]}
        seen: set[str] = set()
        tokens, costs = Tokens(), []
        for result in results:
            new = [reply for key, reply in result.replies.items() if key not in seen]
            seen.update(result.replies)
            tokens += Tokens.of(new)
            costs.append(result.cost if len(new) == len(result.replies) else result.cost and Cost.of(new, result.price))
        warnings = list(dict.fromkeys(warning for result in results for warning in result.warnings))
        return cls(summed, tokens, _sum(costs), _sum(result.judge_cost for result in results), warnings)


def _sum(costs: Iterable[Cost | None]) -> Cost | None:
    known = [cost for cost in costs if cost]
    return sum(known, Cost()) if known else None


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
    judged: Mapping[str, Sequence[tuple[Sample, list[str]]]]
    """By item, the outputs that the study drew, with their votes. An empty output is unacceptable without any."""

    @classmethod
    def of(cls, group: SeedGroup, tally: Tally) -> "StudyScore":
        """As in a ranking, the seeds whose votes are settled make the score. If there are none, all the seeds do."""
        drawn = [each.result for each in group.members if each.run.id in tally.runs]
        settled = [result for result in drawn if tally.settled(result.id)]
        judged, scores = defaultdict(list), []
        for result in settled or drawn:
            samples = {(sample.item, sample.index): sample for sample in result.samples}
            for each in tally.runs[result.id]:
                answers = list(tally.labels[each.unit].values()) if each.unit else []
                judged[each.item].append((samples[each.item, each.index], answers))
            if score := tally.score(result.id):
                scores.append((score, result.run))
        votes = votes_in(tally, [result.run for result in settled or drawn])
        return cls(tally.study, pool(scores) if scores else None, not settled, *votes, judged)

    @property
    def progress(self) -> str:
        if self.votes == self.wanted:
            return counted(self.votes, "vote")
        state = "pending" if self.score is None else "provisional" if self.provisional else "may still change"
        return f"{state}: {self.votes:,} of {self.wanted:,} votes are in"

    def to_json(self) -> dict[str, Any]:
        score = {"study": self.study.id, "name": self.study.name, "human": self.score and score_json(self.score)}
        return {**score, "provisional": self.provisional, "votes": self.votes, "votes_wanted": self.wanted}


def votes_in(tally: Tally, runs: Iterable[Run]) -> tuple[int, int]:
    """How many votes on these runs' outputs are in, and how many the study asks for."""
    units = list({sample.unit for run in runs for sample in tally.runs.get(run.id, ()) if sample.unit})
    wanted = len(units) * tally.study.votes
    return wanted - tally.missing(units), wanted


# Breakdowns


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
    first_seed = (scores[name].seeds or [scores[name]])[0]
    items = [item for item, _ in result.wanted if item.id in values]
    items.sort(key=lambda item: values[item.id], reverse=scores[name].lower_is_better)
    return name, [
        {
            "input": item.input,
            **({"context": item.context} if item.context else {}),
            "score": values[item.id],
            "texts": [sample.text for sample in samples[item.id]],
            "raw": [sample.raw for sample in samples[item.id]],
            "references": list(item.references),
            **({"expected": first_seed.per_item[item.id][1]} if first_seed.aggregator.endswith("spearman") else {}),
        }
        for item in items[:count]
    ]
