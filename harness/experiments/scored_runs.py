"""A run with every score that bears on it, people's included."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.core.hashing import digest
from harness.core.records import Score
from harness.core.runs import Run
from harness.core.specs import ProbeSpec
from harness.core.text import match_key
from harness.judgement.tally import human_scores
from harness.runner.result import Result
from harness.store.workspace import Workspace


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
        return str(counts.pop() if len(counts) == 1 or isinstance(self.run.spec, ProbeSpec) else self.run.spec.samples)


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
