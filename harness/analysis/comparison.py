"""Comparing two systems, each a run or a group of seeds. The test is paired by item, unless their items differ."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from harness.analysis.breakdown import JudgedSample, StudyScore, study_behind, study_scores
from harness.analysis.groups import SeedGroup, Totals, caveats, seed_count, seed_sd
from harness.analysis.names import about_task
from harness.core.errors import InputError
from harness.core.records import GROUPS, HUMAN, ISOMORPHIC, JUDGE, MEANING, OUTDATED, Score
from harness.core.run_settings import differences
from harness.core.runs import ProbeSpec, Run
from harness.core.stats import Gap, difference, on_same_items, score_on
from harness.core.text import match_key
from harness.runs.result import Result, answered_part

# What a comparison of two systems gives back.


@dataclass(frozen=True)
class Difference(Gap):
    """One score of both runs. Its test is not corrected for the number of scores."""

    a: float
    b: float
    items: int
    """The number of A's items that have the score."""
    signature: str
    digits: int
    """The decimal places with which the figures are shown."""
    items_b: int
    sd_a: float | None
    sd_b: float | None
    """The sample standard deviation over the seeds of a group."""
    verdict: str
    """One of "A is better", "B is better" and "no significant difference"."""


@dataclass(frozen=True)
class GroupedDifference:
    """One score's difference in each of a probe's groups of items, such as bands of frequency."""

    metric: str
    title: str
    explanation: str
    groups: Mapping[str, Difference]
    """A group with too few shared items is absent."""


@dataclass(frozen=True)
class Votes:
    """How people voted on one text."""

    yes: int
    votes: int


@dataclass(frozen=True)
class ItemDifference:
    input: str
    difference: float
    a: Sequence[str]
    """A's texts for the item. For a Human score, these are only the texts that people judged."""
    b: Sequence[str]
    votes_a: Sequence[Votes] = ()
    """For a Human score, the votes on each of A's texts."""
    votes_b: Sequence[Votes] = ()


@dataclass(frozen=True)
class Comparison:
    a: Result
    """The run, or the group's run with the lowest seed."""
    b: Result
    metrics: Mapping[str, Difference]
    skipped: Mapping[str, str]
    """Why each of the other scores was not compared."""
    leading_metric: str | None
    """The score by which `differ_most` was chosen."""
    differ_most: Sequence[ItemDifference]
    warnings: Sequence[str]
    groups: tuple[SeedGroup, SeedGroup]
    paired: bool
    notes: Sequence[str] = ()
    """Sentences on cut-off replies, lone seeds, who gave any votes and verdicts, and which items were compared."""
    by_group: GroupedDifference | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "a": _side_json(self.groups[0]),
            "b": _side_json(self.groups[1]),
            "task": self.a.run.task,
            "items": len(self.a.wanted),
            "paired": self.paired,
            "metrics": {name: asdict(difference) for name, difference in self.metrics.items()},
            "skipped": dict(self.skipped),
            "differ_most": {"metric": self.leading_metric, "items": [_item_json(item) for item in self.differ_most]},
            "notes": list(self.notes),
            "warnings": list(self.warnings),
            **({"by_group": asdict(self.by_group)} if self.by_group else {}),
        }


def _item_json(item: ItemDifference) -> dict[str, Any]:
    return {key: value for key, value in asdict(item).items() if value != ()}


def _side_json(group: SeedGroup) -> dict[str, Any]:
    ids, counts = [run.id for run in group.runs], Totals.of([each.result for each in group.members]).counts
    return {"run": ids[0], "runs": ids, "name": group.name, "task": group.first.run.task, "counts": counts}


# Static vectors lack some words and read no sentences, so they are compared on the items that both sides cover.

FEWEST_ITEMS = 5


@dataclass(frozen=True)
class ItemGroups:
    """What a probe gave `Findings.group`."""

    title: str
    explanation: str
    members: Mapping[str, Sequence[str]]
    baseline: str | None
    """The name of a score that uses no vectors, and that belongs beside the others in each group."""

    @classmethod
    def of(cls, runs: Iterable[Run]) -> "tuple[Run, ItemGroups] | None":
        """The groups of the first run that has some, with that run."""
        found = ((run, (run.details or {}).get(GROUPS)) for run in runs)
        return next(((run, cls(**groups)) for run, groups in found if groups), None)


def is_static(run: Run) -> bool:
    return run.spec.is_static


def meet_on_shared_items(a: Run, b: Run) -> bool:
    """Whether one run has static vectors, and the other differs at most in its model and in what concerns sentences."""
    if not (isinstance(a.spec, ProbeSpec) and isinstance(b.spec, ProbeSpec) and (is_static(a) or is_static(b))):
        return False
    static, other = (a.item_set, b.item_set) if is_static(a) else (b.item_set, a.item_set)
    in_common = {key: other.task_settings.get(key) for key in static.task_settings}
    return static == replace(other, task_settings=in_common) and a.spec.fitted_on == b.spec.fitted_on


def on_items(scores: Sequence[Score], among: Collection[str] | None = None) -> list[Score] | None:
    """Each score over the items that all of them cover. None if those are too few, or if a score is undefined there."""
    shared = set(scores[0].per_item if among is None else among).intersection(*(each.per_item for each in scores))
    if len(shared) < FEWEST_ITEMS:
        return None
    found = [score if len(shared) == len(score.per_item) else score_on(score, shared) for score in scores]
    return [part for part in found if part] if all(found) else None


def compare_groups(
    a: SeedGroup, b: SeedGroup, metrics: Sequence[str] = (), top: int = 5, *, unpaired: bool = False
) -> Comparison:
    """Compare the scores that both sides got in the same way. Naming a metric compares its coverage and parts too."""
    paired = _is_paired(a, b, unpaired)
    studies = (study_scores(a), study_scores(b))
    unsettled = _unsettled((a, b), studies)
    if unsettled and HUMAN in metrics:
        raise InputError(f"--metrics {HUMAN}: {unsettled}")
    if absent := [metric for metric in metrics if metric not in a.scores or metric not in b.scores]:
        raise InputError(f"--metrics {absent[0]}: not a score that both runs have")
    pairs, skipped = {}, {}
    for name, score in {**a.newest_scores, **b.newest_scores}.items():
        if not metrics or not {name, score.coverage_of, score.part_of}.isdisjoint(metrics):
            found = _comparable(name, a, b, paired)
            if isinstance(found, str):
                skipped[name] = found
            else:
                pairs[name] = found
    if unsettled and not metrics:
        skipped[HUMAN] = unsettled
    if not pairs:
        reasons = "".join(f"; {name}: {reason}" for name, reason in skipped.items())
        raise InputError(f"the two runs have no score in common{reasons}. `harness rescore` adds scores to a run")
    means = [name for name, (score, _) in pairs.items() if score.aggregator == "mean" and paired]
    lead = next((name for name in (HUMAN, MEANING, *means) if name in means), None)
    differing = _differ_most(a.first.result, b.first.result, *pairs[lead])[:top] if lead else []
    notes = [
        note
        for at, group in enumerate((a, b))
        for note in caveats("AB"[at], group.first.run, [pair[at] for pair in pairs.values()], group.truncated)
    ]
    if HUMAN in pairs:
        ours, theirs = map(study_behind, pairs[HUMAN], studies)
        if ours and theirs:
            notes.append(_study_note(ours, theirs, *pairs[HUMAN]))
            differing = [(item, _as_judged(row, ours.judged[item], theirs.judged[item])) for item, row in differing]
    if JUDGE in pairs:
        notes.append(f"The judge scores are model-labelled, by {pairs[JUDGE][0].signed.judge}.")
        if paired and (judged := len(pairs[JUDGE][0].per_item)) < len(a.first.result.wanted):
            notes.append(f"They are compared on the {judged:,} items for which both sides have a clear verdict.")
    on_shared = paired and meet_on_shared_items(a.first.run, b.first.run)
    if on_shared:
        sizes = " or ".join(f"{size:,}" for size in sorted({len(score.per_item) for score, _ in pairs.values()}))
        notes.append(
            f"Each score is computed on the {sizes} of the {len(a.first.result.wanted):,} items that both sides cover."
        )
    return Comparison(
        a=a.first.result,
        b=b.first.result,
        metrics={name: _difference(*pair, paired) for name, pair in pairs.items()},
        skipped=skipped,
        leading_metric=lead,
        differ_most=[row for _, row in differing],
        warnings=[
            *(_task_notes(a, b) if paired else _unpaired_notes(a, b)),
            *_older_scores(pairs, a, b),
            *_group_notes(a),
            *_group_notes(b),
            *_partial_scores(pairs, a, b, with_counts=not on_shared),
        ],
        groups=(a, b),
        paired=paired,
        notes=notes,
        by_group=_by_group(a, b, pairs) if on_shared else None,
    )


def _by_group(a: SeedGroup, b: SeedGroup, pairs: Mapping[str, tuple[Score, Score]]) -> GroupedDifference | None:
    """For the task's first score. The groups of the static vectors' run go before the other's."""
    if not (found := ItemGroups.of(sorted((a.first.run, b.first.run), key=lambda run: not is_static(run)))):
        return None
    name, groups = next(name for name in (*about_task(a.first.run).scores, *pairs) if name in pairs), found[1]
    parts = {label: on_items(pairs[name], ids) for label, ids in groups.members.items()}
    gaps = {label: _difference(both[0], both[1], paired=True) for label, both in parts.items() if both}
    return GroupedDifference(name, groups.title, groups.explanation, gaps) if gaps else None


def _unsettled(groups: Sequence[SeedGroup], studies: Sequence[Sequence[StudyScore]]) -> str:
    """Why a side that is in a study has no Human score to compare yet. It is empty if no side is waiting for votes."""
    return "; ".join(
        f"the score of {group.name} in the study {own[-1].study.name} is {own[-1].progress}"
        for group, own in zip(groups, studies, strict=True)
        if own and HUMAN not in group.scores
    )


def _study_note(ours: StudyScore, theirs: StudyScore, a: Score, b: Score) -> str:
    one, other = (f"{len(score.per_item):,} items ({each.progress})" for score, each in ((a, ours), (b, theirs)))
    return f"The human scores come from the study {ours.study.name}. A's covers {one}, and B's covers {other}."


def _as_judged(row: ItemDifference, a: Sequence[JudgedSample], b: Sequence[JudgedSample]) -> ItemDifference:
    """The texts that explain the difference come first: the winner's most accepted, and the loser's least."""
    a = sorted(a, key=lambda each: -row.difference * each.yes / (each.votes or 1))
    b = sorted(b, key=lambda each: row.difference * each.yes / (each.votes or 1))
    return replace(
        row,
        a=[each.sample.text for each in a],
        b=[each.sample.text for each in b],
        votes_a=[Votes(each.yes, each.votes) for each in a],
        votes_b=[Votes(each.yes, each.votes) for each in b],
    )


def _is_paired(a: SeedGroup, b: SeedGroup, unpaired: bool) -> bool:
    """Sets that share some of their items are neither paired nor independent, so the user must choose."""
    for group in (a, b):
        for each in group.members:
            if not each.result.complete:
                part = answered_part(each.result)
                raise InputError(f"run {each.run.id} ({each.run.name}) is incomplete, with {part}. Finish it first")
            if (each.run.item_set.items_hash, each.sampling) != (
                group.first.run.item_set.items_hash,
                group.first.sampling,
            ):
                raise InputError(f"the runs {group.id} are no group, since they differ in their items or samples")
    if a.first.run.item_set.items_hash == b.first.run.item_set.items_hash and not unpaired:
        return True
    ours, theirs = a.first.inputs, b.first.inputs
    can_be_unpaired = len(ours - theirs) > 1 and len(theirs - ours) > 1
    if can_be_unpaired and (unpaired or ours.isdisjoint(theirs)):
        return False
    one, other = (
        f"{each.run.task} on {len(each.result.wanted)} items of {each.run.provenance.data.name} "
        f"{each.run.item_set.split} (hash {each.run.item_set.items_hash[:8]})"
        for each in (a.first, b.first)
    )
    if unpaired:
        raise InputError(f"--unpaired needs two items on each side that the other lacks: {one}, against {other}")
    remedy = f". They share {len(ours & theirs):,}: --unpaired compares the others" if can_be_unpaired else ""
    raise InputError(f"the runs are on different items: {one}, against {other}{remedy}")


def _comparable(name: str, a: SeedGroup, b: SeedGroup, paired: bool) -> tuple[Score, Score] | str:
    """The two scores, or why they cannot be compared."""
    if name not in a.scores or name not in b.scores:
        return f"only {(a if name in a.scores else b).name} has it"
    if outdated := [each.id for each in (a, b) if each.newest_scores[name].is_outdated]:
        return f"it {OUTDATED.format(' '.join(outdated))}"
    if (grouped := ItemGroups.of((a.first.run, b.first.run))) and name == grouped[1].baseline:
        return "it is a baseline that does not depend on the model"
    samples = (a.first.samples, b.first.samples)
    alike = a.first.sampling == b.first.sampling if paired else samples[0] == samples[1] and samples[0].isdecimal()
    if a.newest_scores[name].coverage_of and not alike:
        return f"coverage grows with the samples an item, and these have {samples[0]} and {samples[1]}"
    if name == ISOMORPHIC and samples[0] != samples[1] and not a.scores[name].keys() & b.scores[name].keys():
        return f"it depends on the number of answers an item, and these have {samples[0]} and {samples[1]}"
    if paired and meet_on_shared_items(a.first.run, b.first.run):
        both = on_items([a.newest_scores[name], b.newest_scores[name]])
        return (both[0], both[1]) if both else "the two scores have too few items in common"
    ours, theirs = _like_for_like(name, a, b)
    if paired:
        alike_items = on_same_items([ours, theirs])
        return (alike_items[0], alike_items[1]) if alike_items else "the two scores cover different items"
    first, second = _without_shared(ours, a, b), _without_shared(theirs, b, a)
    if first and second and min(len(first.per_item), len(second.per_item)) > 1:
        return first, second
    return "it covers too few items"


def _without_shared(score: Score, owner: SeedGroup, other: SeedGroup) -> Score | None:
    shared = {item.id for item, _ in owner.first.result.wanted if match_key(item.input) in other.first.inputs}
    return score_on(score, score.per_item.keys() - shared) if shared else score


def _task_notes(a: SeedGroup, b: SeedGroup) -> list[str]:
    one, other = (f"{each.first.run.task} version {each.first.run.item_set.task_version}" for each in (a, b))
    if one == other:
        return []
    return [f"the runs have the same items, but A is on {one} and B is on {other}, which may explain a difference"]


def _unpaired_notes(a: SeedGroup, b: SeedGroup) -> list[str]:
    shared = len(a.first.inputs & b.first.inputs)
    return [f"the {shared:,} items that both sides have are left out of both"] if shared else []


def _older_scores(pairs: Mapping[str, tuple[Score, Score]], a: SeedGroup, b: SeedGroup) -> list[str]:
    return [
        f"{name} is compared under the signature that both runs have, {score.signature}. "
        f"`harness show` gives a newer {name} score for {each.name}"
        for name, (score, _) in pairs.items()
        for each in (a, b)
        if not (score.coverage_of or score.part_of or each.first.run.display)
        and each.newest_scores[name].signature != score.signature
    ]


def _group_notes(group: SeedGroup) -> list[str]:
    notes = [f"{each.run.name}: {text}" for each in group.members for text in each.result.warnings]
    if unlike := [each for each in differences(group.runs[0], group.runs) if not each.startswith("seed ")]:
        settings = ", ".join(each.partition(" ")[0] for each in unlike)
        notes.append(f"the runs {group.id} are averaged as one system, although they differ in {settings}")
    return list(dict.fromkeys(notes))


def _partial_scores(
    pairs: Mapping[str, tuple[Score, Score]], a: SeedGroup, b: SeedGroup, *, with_counts: bool
) -> list[str]:
    notes = []
    for name, (score, _) in pairs.items():
        for each in (a, b):
            own = each.scores[name].get(score.signature, each.newest_scores[name])
            if own.caveat and with_counts:
                notes.append(f"{each.name}: the {name} score has {own.caveat}")
            if (having := seed_count(own)) < len(each.members) and not (own.coverage_of or own.part_of):
                notes.append(f"{each.name}: the {name} score is from {having} of its {len(each.members)} runs")
    return notes


def _like_for_like(name: str, a: SeedGroup, b: SeedGroup) -> tuple[Score, Score]:
    shared = [signature for signature in a.scores[name] if signature in b.scores[name]]
    if not shared:
        raise InputError(
            f"the runs' {name} scores have different signatures:\n  {a.newest_scores[name].signature}\n  "
            f"{b.newest_scores[name].signature}\nScore them alike, or leave {name} out with --metrics"
        )
    return a.scores[name][shared[-1]], b.scores[name][shared[-1]]


def _difference(a: Score, b: Score, paired: bool) -> Difference:
    gap = difference([(a, b)], paired=paired)
    winner = "A" if gap.significantly_better else "B"
    return Difference(
        **vars(gap),
        a=a.value,
        b=b.value,
        items=len(a.per_item),
        signature=a.signature,
        digits=a.digits,
        items_b=len(b.per_item),
        sd_a=seed_sd(a),
        sd_b=seed_sd(b),
        verdict=f"{winner} is better" if gap.significant else "no significant difference",
    )


def _differ_most(a: Result, b: Result, first: Score, second: Score) -> list[tuple[str, ItemDifference]]:
    """The items on which the scores differ, each after its id, with the largest difference first."""
    of_a, of_b = ({item.id: texts for item, texts in each.outputs} for each in (a, b))
    rows = [
        (item.id, ItemDifference(item.input, gap, of_a.get(item.id, []), of_b.get(item.id, [])))
        for item, _ in a.wanted
        if item.id in first.per_item and (gap := first.per_item[item.id] - second.per_item[item.id])
    ]
    return sorted(rows, key=lambda row: -abs(row[1].difference))
