"""Which score leads, in what order the others follow, and what a score says of a single item."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import fmean, stdev

from harness.analysis.names import about_task, task_if_shipped
from harness.core.records import HUMAN, JUDGE, Score
from harness.core.runs import Run
from harness.core.text import joined

_stdev = lru_cache(maxsize=4096)(stdev)
"""It works with exact fractions, which is slow, and a report asks for each figure several times."""


def leading_score(run: Run, systems: Sequence[Mapping[str, Score]]) -> str | None:
    """The name of the score that ranks these systems on the run's task, and by which their items are picked.

    It is the first in the task's order that at least half of the systems have, or else the one that most have. People's
    score leads only if no other covers more.
    """
    scores = in_task_order(run, {name: score for own in systems for name, score in own.items()})
    having = {name: sum(name in own for own in systems) for name, score in scores.items() if can_lead(score)}
    for name, count in having.items():
        if count >= (max(having.values()) if _kind(name) == HUMAN else len(systems) / 2):
            return name
    return max(having, key=having.__getitem__, default=None)


def in_task_order(run: Run, scores: Mapping[str, Score]) -> dict[str, Score]:
    """People's score, then those that the task declares in `About.scores` and `metrics`, and last a judge's.

    Others stand before the judge's, by name, so that the order of --metrics never matters. A probe's stand as it gave
    them. A shipped task decides by what it declares today, which may be more than it did when the run was stored.
    """
    today = getattr(task_if_shipped(run), "metrics", ())
    declared = [HUMAN, *about_task(run).scores, *today, *run.provenance.task.metrics]

    def place(name: str) -> tuple[bool, int, bool, str, bool]:
        whole = scores[name].coverage_of or scores[name].part_of or name
        at = declared.index(_kind(whole)) if _kind(whole) in declared else len(declared)
        return scores[name].is_outdated, at, _kind(name) == JUDGE, "" if run.spec.is_probe else whole, whole != name

    return {name: scores[name] for name in sorted(scores, key=place)}


def _kind(name: str) -> str:
    """A leaderboard names its further studies and judges as in judge:2."""
    return name.partition(":")[0] if name.startswith((f"{HUMAN}:", f"{JUDGE}:")) else name


def is_whole(score: Score) -> bool:
    """Whether it stands by itself, which a metric's coverage and its parts do not."""
    return not (score.coverage_of or score.part_of)


def can_lead(score: Score) -> bool:
    return is_whole(score) and not score.is_outdated


def merit(score: Score) -> float:
    """The score's value, with its sign turned where needed so that higher is better.

    It is rounded, so that two equal means still tie if they were added up from different parts, such as thirds.
    """
    return round(-score.value if score.lower_is_better else score.value, 9)


def item_values(run: Run, score: Score) -> Mapping[str, float]:
    """How well each item was answered. A correlation or an F1 has no value for one item, so `stand_in` is taken.

    It is empty for such a score of a probe, which has no answers to show.
    """
    if score.aggregator == "mean":
        return score.per_item
    if run.spec.is_probe:
        return {}
    values: dict[str, list[float]] = {item: [] for item in score.per_item}
    for seed in score.seeds or [score]:
        all_given, all_true = (sorted(pair[side] for pair in seed.per_item.values()) for side in (0, 1))
        for item, (given, true, *_) in seed.per_item.items():
            distance = abs(_percentile(given, all_given) - _percentile(true, all_true))
            values[item].append(float(given == true) if score.aggregator.endswith("_f1") else 1 - distance)
    return {item: 100 * fmean(own) for item, own in values.items()}


def stand_in(score: Score) -> str:
    """A sentence on what `item_values` gives in place of the score. It is empty for a mean."""
    if score.aggregator == "mean":
        return ""
    if score.aggregator.endswith("_f1"):
        return "An F1 has no value for one item, so an item has 100 if its answer is right, and 0 if not."
    return (
        "A correlation has no value for one item, so an item has 100 minus the distance between the percentile ranks "
        "of its answer and of its true value."
    )


def _percentile(value: float, ordered: Sequence[float]) -> float:
    """From 0 to 1. Equal values share the middle of their ranks."""
    return (bisect_left(ordered, value) + bisect_right(ordered, value)) / 2 / len(ordered)


def seed_count(score: Score) -> int:
    return len(score.seeds) or 1


def seed_sd(score: Score) -> float | None:
    """The sample standard deviation over seeds. One seed has none."""
    return _stdev(tuple(seed.value for seed in score.seeds)) if score.seeds else None


def seeds_note(score: Score, seeds: int) -> str:
    """The spread over a group's seeds, and how many of them have the score, if not all do."""
    spread = f"SD {seed_sd(score):.{score.digits}f}" if score.seeds else ""
    return joined(", ", spread, f"{seed_count(score)} of {seeds} seeds" if seed_count(score) < seeds else "")
