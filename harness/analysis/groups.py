"""Runs that differ only in their seed are one system, with one figure for each score."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import stdev
from typing import Any

from harness.core.errors import listing
from harness.core.money import Cost
from harness.core.records import PROBE_LEFT_OUT, Score, digest
from harness.core.runs import Run, seed_order
from harness.core.stats import mean_over_seeds, on_same_items
from harness.core.text import match_key
from harness.people.tally import human_scores
from harness.runs.result import Result, Tokens, score_json
from harness.store.workspace import Workspace

# A run with every score that bears on it, people's included.


@dataclass(frozen=True)
class ScoredRun:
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
    """A run that cannot be read is left out, and the workspace notes it."""
    voted, found = human_scores(store) if with_people else {}, []
    for run in runs:
        with store.sparing("run", run.id):
            result = Result.load(store, run, stored := store.scores(run.id))
            result.to_json()  # This reads every part of the run.
            found.append(scored_run(result, [*voted.get(run.id, ()), *stored]))
    return found


# What the runs of a group add up to, apart from their scores.


@dataclass(frozen=True)
class Totals:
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
            costs.append(result.cost and Cost.of(new, result.price))
        warnings = list(dict.fromkeys(warning for result in results for warning in result.warnings))
        return cls(summed, tokens, _sum(costs), _sum(result.judge_cost for result in results), warnings)


def _sum(costs: Iterable[Cost | None]) -> Cost | None:
    known = [cost for cost in costs if cost]
    return sum(known, Cost()) if known else None


def seed_count(score: Score) -> int:
    return len(score.seeds) or 1


def seed_sd(score: Score) -> float | None:
    """The sample standard deviation over seeds. One seed has none."""
    return stdev(seed.value for seed in score.seeds) if score.seeds else None


def group_score_json(score: Score) -> dict[str, Any]:
    return {"mean": score.value, "sd": seed_sd(score), "seeds": seed_count(score), **score_json(score)}


def pool(scores: Sequence[tuple[Score, Run]]) -> Score:
    """The scores have one signature. Any that cover other items than most do, as votes may, have no part."""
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


def has_one_seed(run: Run, scores: Iterable[Score]) -> bool:
    """Whether another seed might give other scores, and their intervals cannot allow for that."""
    return run.depends_on_seed and not any(score.seeds for score in scores)


def cut_off(name: str, count: int) -> str:
    replies = "1 reply that was" if count == 1 else f"{count:,} replies that were"
    return f"{name} has {replies} cut off at the token limit, which may explain a difference."


def caveats(name: str, run: Run, scores: Iterable[Score], truncated: int) -> list[str]:
    """What must be said of a system beside any comparison of it."""
    notes = [cut_off(name, truncated)] if truncated else []
    if has_one_seed(run, scores):
        notes.append(f"{name} has one seed, so the result holds for that seed.")
    return notes


@dataclass(frozen=True)
class SeedGroup:
    members: Sequence[ScoredRun]
    other_seeds: int = 0
    """The number of complete runs that the group's id stands for in the workspace, and that are not among these."""

    @classmethod
    def among(cls, store: Workspace, members: Sequence[ScoredRun], stored: Sequence[Run]) -> "SeedGroup":
        """`stored` are the workspace's visible runs."""
        ids, group = {each.run.id for each in members}, members[0].run.group
        others = [run for run in stored if run.group == group and run.id not in ids]
        return cls(members, sum(Result.load(store, run).complete for run in others))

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
        return {name: list(by_signature.values())[-1] for name, by_signature in self.scores.items()}

    @property
    def truncated(self) -> int:
        return sum(each.result.counts["truncated"] for each in self.members)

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


def group_name(runs: Iterable[Run]) -> str:
    return listing(dict.fromkeys(run.name for run in runs), 3)


def group_id(runs: Sequence[Run]) -> str:
    """What a command takes to name these runs."""
    if len(runs) > 1 and len({run.group for run in runs}) == 1:
        return runs[0].group
    return ",".join(run.id for run in runs)
