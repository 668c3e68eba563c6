"""Two runs, item by item."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from harness.core.errors import InputError
from harness.core.records import HUMAN, MEANING, Score
from harness.core.stats import paired_interval, paired_p_value
from harness.report.scored_runs import ScoredRun, digits
from harness.runner.result import Result


@dataclass(frozen=True)
class Difference:
    """One score of both runs."""

    a: float
    b: float
    difference: float
    """A minus B. `low` and `high` bound its paired 95% interval."""
    low: float
    high: float
    p_value: float
    """From a paired permutation test. It is not corrected for the number of scores."""
    items: int
    signature: str
    digits: int
    """The decimal places with which the figures are shown."""


@dataclass(frozen=True)
class ItemDifference:
    input: str
    difference: float
    a: Sequence[str]
    """A's texts for the item."""
    b: Sequence[str]


@dataclass(frozen=True)
class Comparison:
    a: Result
    b: Result
    metrics: Mapping[str, Difference]
    skipped: Mapping[str, str]
    """Why each of the other scores was not compared."""
    leading_metric: str | None
    """The score by which `differ_most` was chosen."""
    differ_most: Sequence[ItemDifference]
    warnings: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        return {
            "a": {"run": self.a.id, "name": self.a.run.name, "counts": self.a.counts},
            "b": {"run": self.b.id, "name": self.b.run.name, "counts": self.b.counts},
            "task": self.a.run.task,
            "items": len(self.a.wanted),
            "metrics": {name: asdict(difference) for name, difference in self.metrics.items()},
            "skipped": dict(self.skipped),
            "differ_most": {"metric": self.leading_metric, "items": [asdict(item) for item in self.differ_most]},
            "warnings": list(self.warnings),
        }


def compare_runs(a: ScoredRun, b: ScoredRun, metrics: Sequence[str] = (), top: int = 5) -> Comparison:
    """Refuses what would not be like for like. Naming a metric compares its coverage and its parts too."""
    _check_items(a, b)
    if absent := [metric for metric in metrics if metric not in a.scores or metric not in b.scores]:
        raise InputError(f"--metrics {absent[0]}: not a score that both runs have")
    pairs, skipped = {}, {}
    for name, score in (a.newest_scores | b.newest_scores).items():
        if metrics and {name, score.coverage_of, score.part_of}.isdisjoint(metrics):
            continue
        if name not in a.scores or name not in b.scores:
            skipped[name] = f"only {(a if name in a.scores else b).run.name} has it"
        elif score.coverage_of and a.sampling != b.sampling:
            skipped[name] = f"coverage grows with the samples an item, and these have {a.samples} and {b.samples}"
        elif (pair := _like_for_like(name, a, b))[0].per_item.keys() != pair[1].per_item.keys():
            skipped[name] = "the two scores cover different items"
        else:
            pairs[name] = pair
    if not pairs:
        reasons = "".join(f"; {name}: {reason}" for name, reason in skipped.items())
        raise InputError(f"the two runs have no score in common{reasons}. `harness rescore` adds scores to a run")
    means = [name for name, (score, _) in pairs.items() if score.aggregator == "mean"]
    lead = next((name for name in (HUMAN, MEANING, *means) if name in means), None)
    return Comparison(
        a=a.result,
        b=b.result,
        metrics={name: _difference(*pair) for name, pair in pairs.items()},
        skipped=skipped,
        leading_metric=lead,
        differ_most=_differ_most(a, b, *pairs[lead])[:top] if lead else [],
        warnings=[
            *_task_notes(a, b),
            *_older_scores(pairs, a, b),
            *(f"{each.run.name}: {text}" for each in (a, b) for text in each.result.warnings),
            *_unread(pairs, a, b),
        ],
    )


def _check_items(a: ScoredRun, b: ScoredRun) -> None:
    for each in (a, b):
        if not each.result.complete:
            raise InputError(f"run {each.run.id} ({each.run.name}) is incomplete; finish it first")
    if a.run.exam.items_hash != b.run.exam.items_hash:
        one, other = (
            f"{each.run.task} on {len(each.result.wanted)} items of {each.run.provenance.data.name} "
            f"{each.run.exam.split} (hash {each.run.exam.items_hash[:8]})"
            for each in (a, b)
        )
        raise InputError(f"the runs are on different items: {one}, against {other}")


def _task_notes(a: ScoredRun, b: ScoredRun) -> list[str]:
    one, other = (f"{each.run.task} version {each.run.exam.task_version}" for each in (a, b))
    if one == other:
        return []
    return [f"the runs have the same items, but A is on {one} and B is on {other}, which may explain a difference"]


def _older_scores(pairs: Mapping[str, tuple[Score, Score]], a: ScoredRun, b: ScoredRun) -> list[str]:
    return [
        f"{name} is compared under the signature that both runs have, {score.signature}. "
        f"`harness show` gives a newer {name} score for {each.run.name}"
        for name, (score, _) in pairs.items()
        for each in (a, b)
        if not (score.coverage_of or score.part_of) and each.newest_scores[name].signature != score.signature
    ]


def _unread(pairs: Mapping[str, tuple[Score, Score]], a: ScoredRun, b: ScoredRun) -> list[str]:
    return [
        f"{each.run.name}: the {name} score has {score.caveat}"
        for name, pair in pairs.items()
        for each, score in zip((a, b), pair, strict=True)
        if score.caveat
    ]


def _like_for_like(name: str, a: ScoredRun, b: ScoredRun) -> tuple[Score, Score]:
    shared = [signature for signature in a.scores[name] if signature in b.scores[name]]
    if not shared:
        raise InputError(
            f"the runs' {name} scores have different signatures:\n  {a.newest_scores[name].signature}\n  "
            f"{b.newest_scores[name].signature}\nScore them alike, or leave {name} out with --metrics"
        )
    return a.scores[name][shared[-1]], b.scores[name][shared[-1]]


def _difference(a: Score, b: Score) -> Difference:
    low, high = paired_interval(a, b)
    p_value = paired_p_value(a, b)
    return Difference(a.value, b.value, a.value - b.value, low, high, p_value, len(a.per_item), a.signature, digits(a))


def _differ_most(a: ScoredRun, b: ScoredRun, first: Score, second: Score) -> list[ItemDifference]:
    of_a, of_b = ({item.id: texts for item, texts in each.result.outputs} for each in (a, b))
    rows = [
        ItemDifference(item.input, gap, of_a.get(item.id, []), of_b.get(item.id, []))
        for item, _ in a.result.wanted
        if item.id in first.per_item and (gap := first.per_item[item.id] - second.per_item[item.id])
    ]
    return sorted(rows, key=lambda row: -abs(row.difference))
