"""Comparing two systems, each a run or a group of seeds. The test is paired by item, unless their items differ."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from harness.analysis.groups import ScoredRun, SeedGroup, has_one_seed
from harness.analysis.scores import in_task_order, is_whole, item_values, leading_score, seed_count, seed_sd
from harness.analysis.twins import Twins, by_twin, note_on, twins_of
from harness.core.arguments import public
from harness.core.display import Shown
from harness.core.errors import InputError
from harness.core.records import CONTEXT, GROUPS, HUMAN, ISOMORPHIC, JUDGE, OUTDATED, Score
from harness.core.run_settings import settings_of, varying
from harness.core.runs import Run
from harness.core.stats import (
    Gap,
    difference,
    exact_mean,
    on_same_items,
    score_on,
)
from harness.core.text import counted, match_key
from harness.runs.result import answered_part
from harness.runs.stored import NamedRuns, RunName, as_list
from harness.store.workspace import Workspace

FEWEST_ITEMS = 5
"""A score is computed again on the items that static vectors cover only if there are this many."""
_IN_JSON = ("a", "b", "items", "signature", "digits", "items_b", "sd_a", "sd_b", "verdict")

_Pairs = Mapping[str, tuple[Score, Score]]
"""By name, A's score and B's."""


class Side(NamedTuple):
    """One score of one system, with its replies that were cut off at the token limit."""

    score: Score
    run: Run
    truncated: int


@dataclass(frozen=True)
class Difference(Gap):
    """One score of A minus that of B. The effect of a setting is the mean over several such pairs of systems."""

    a: float
    b: float
    items: int
    """The number of A's items that have the score."""
    items_b: int
    sd_a: float | None
    sd_b: float | None
    """The sample standard deviation over the seeds of the first pair."""
    signature: str
    digits: int
    """The decimal places with which the figures are shown."""
    pairs: int
    smallest: float
    largest: float
    """The range of the difference over the pairs. A wide one means that an effect depends on other settings."""
    truncated_from: int
    truncated_to: int
    """The replies of the Bs, and those of the As, that were cut off at the token limit."""
    one_seed: bool
    """Whether a system has only one seed, so that the difference holds for that seed."""

    @classmethod
    def of(cls, gap: Gap, pairs: Sequence[tuple[Side, Side]]) -> "Difference":
        a, b, each = pairs[0][0].score, pairs[0][1].score, [a.score.value - b.score.value for a, b in pairs]
        return cls(
            **vars(gap),
            a=exact_mean([side.score.value for side, _ in pairs]),
            b=exact_mean([side.score.value for _, side in pairs]),
            items=len(a.per_item),
            items_b=len(b.per_item),
            sd_a=seed_sd(a),
            sd_b=seed_sd(b),
            signature=a.signature,
            digits=a.digits,
            pairs=len(pairs),
            smallest=min(each),
            largest=max(each),
            truncated_from=sum(side.truncated for _, side in pairs),
            truncated_to=sum(side.truncated for side, _ in pairs),
            one_seed=any(has_one_seed(side.run, [side.score]) for pair in pairs for side in pair),
        )

    @property
    def verdict(self) -> str:
        winner = "A" if self.significantly_better else "B"
        return f"{winner} is better" if self.significant else "no significant difference"

    def to_json(self, keys: Sequence[str] = _IN_JSON) -> dict[str, Any]:
        """The result of the test, and these further figures."""
        return {key: getattr(self, key) for key in (*(each.name for each in fields(Gap)), *keys)}


@dataclass(frozen=True)
class Comparison(Shown):
    _shown = ("paired", "metrics", "skipped", "notes", "warnings")

    groups: tuple[SeedGroup, SeedGroup]
    paired: bool
    metrics: Mapping[str, Difference]
    """In the task's order. The tests are not corrected for the number of scores."""
    skipped: Mapping[str, str]
    """Why each of the other scores was not compared."""
    leading_metric: str | None
    """The score by which `differ_most` was chosen."""
    differ_most: Sequence[Mapping[str, Any]]
    """Each item has its `input`, its `difference`, and the texts `a` and `b`.

    For a Human score, these are only the texts that people judged, and `votes_a` and `votes_b` have their votes.
    """
    notes: Sequence[str]
    """Sentences on cut-off replies, lone seeds, who gave any votes and verdicts, and which items were compared."""
    warnings: Sequence[str]
    by_group: Mapping[str, Any] | None
    """For static vectors, the leading score's difference in each of a probe's `groups` that has enough items."""

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for side, group in zip("ab", self.groups, strict=True):
            ids, task = [run.id for run in group.runs], group.first.run.task
            found[side] = {"run": ids[0], "runs": ids, "name": group.name, "task": task, "counts": group.totals.counts}
        found |= {
            "task": found["a"]["task"],
            "items": found["a"]["counts"]["items"],
            "paired": self.paired,
            "metrics": {name: each.to_json() for name, each in self.metrics.items()},
            "skipped": dict(self.skipped),
            "differ_most": {"metric": self.leading_metric, "items": list(self.differ_most)},
            "notes": list(self.notes),
            "warnings": list(self.warnings),
        }
        if self.by_group:
            groups = {label: each.to_json() for label, each in self.by_group["groups"].items()}
            found["by_group"] = {**self.by_group, "groups": groups}
        return found


@public
def compare(
    a: RunName | Iterable[RunName],
    b: RunName | Iterable[RunName],
    *,
    metrics: Iterable[str] | str = (),
    top: int = 5,
    unpaired: bool = False,
    workspace: str | Path | None = None,
) -> Comparison:
    """Test whether two runs, or two groups of seeds, differ, as `harness compare` does. Differences are A minus B."""
    names = metrics.replace(",", " ").split() if isinstance(metrics, str) else list(metrics or ())
    of_a = as_list(a)
    named = NamedRuns.of([*of_a, *as_list(b)], workspace)
    with Workspace(named.folder) as store:
        runs = named.find_each(store)
        groups = SeedGroup.load(store, runs[: len(of_a)]), SeedGroup.load(store, runs[len(of_a) :])
    twins = [] if unpaired else twins_of(*(group.first for group in groups))
    run, paired = groups[0].first.run, _is_paired(*groups, unpaired, bool(twins))
    on_shared = paired and meet_on_shared_items(run, groups[1].first.run)
    pairs, skipped = _comparable_scores(*groups, names, paired, twins)
    by_item = {name: score for name, (score, _) in pairs.items() if paired and item_values(run, score)}
    lead = leading_score(run, [by_item])
    return Comparison(
        groups=groups,
        paired=paired,
        metrics={name: _difference(groups, pair, paired) for name, pair in pairs.items()},
        skipped=skipped,
        leading_metric=lead,
        differ_most=_differ_most(groups, pairs[lead], twins, top) if lead else [],
        notes=_notes(groups, pairs, paired, on_shared) + note_on(twins),
        warnings=_warnings(*groups, pairs, paired, on_shared),
        by_group=_by_group(groups, pairs) if on_shared else None,
    )


def _difference(groups: Sequence[SeedGroup], scores: Sequence[Score], paired: bool) -> Difference:
    a, b = (Side(score, group.first.run, group.truncated) for score, group in zip(scores, groups, strict=True))
    return Difference.of(difference([(a.score, b.score)], paired=paired), [(a, b)])


def _is_paired(a: SeedGroup, b: SeedGroup, unpaired: bool, has_twins: bool) -> bool:
    """Sets that share some of their items are neither paired nor independent, so the user must choose."""
    for group in (a, b):
        for each in group.members:
            if not each.result.complete:
                part = answered_part(each.result)
                raise InputError(f"run {each.run.id} ({each.run.name}) is incomplete, with {part}. Finish it first")
            if each.sampling != group.first.sampling:
                raise InputError(f"the runs {group.id} are no group, since they differ in their items or samples")
    if has_twins or (a.first.run.item_set.items_hash == b.first.run.item_set.items_hash and not unpaired):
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


def _comparable_scores(
    a: SeedGroup, b: SeedGroup, metrics: list[str], paired: bool, twins: Twins
) -> tuple[_Pairs, dict[str, str]]:
    """The scores that both sides got in the same way, and why the others are skipped.

    Naming a metric names its coverage and its parts too.
    """
    awaiting_votes = "; ".join(
        f"the score of {each.name} in the study {each.studies[-1].study.name} is {each.studies[-1].progress}"
        for each in (a, b)
        if each.studies and HUMAN not in each.scores
    )
    if awaiting_votes and HUMAN in metrics:
        raise InputError(f"--metrics {HUMAN}: {awaiting_votes}")
    if absent := [metric for metric in metrics if metric not in a.scores or metric not in b.scores]:
        raise InputError(f"--metrics {absent[0]}: not a score that both runs have")
    pairs, skipped = {}, {}
    for name, score in in_task_order(a.first.run, {**a.newest_scores, **b.newest_scores}).items():
        if not metrics or not {name, score.coverage_of, score.part_of}.isdisjoint(metrics):
            found = _comparable(name, a, b, paired, twins)
            if isinstance(found, str):
                skipped[name] = found
            else:
                pairs[name] = found[0], found[1]
    if awaiting_votes and not metrics:
        skipped[HUMAN] = awaiting_votes
    if not pairs:
        reasons = "".join(f"; {name}: {reason}" for name, reason in skipped.items())
        raise InputError(f"the two runs have no score in common{reasons}. `harness rescore` adds scores to a run")
    return pairs, skipped


def _comparable(name: str, a: SeedGroup, b: SeedGroup, paired: bool, twins: Twins) -> Sequence[Score] | str:
    """The two scores, or why they cannot be compared."""
    if name not in a.scores or name not in b.scores:
        return f"only {(a if name in a.scores else b).name} has it"
    newest = a.newest_scores[name], b.newest_scores[name]
    if outdated := [group.id for group, score in zip((a, b), newest, strict=True) if score.is_outdated]:
        return f"it {OUTDATED.format(' '.join(outdated))}"
    if (grouped := item_groups([a.first.run, b.first.run])) and name == grouped.baseline:
        return "it is a baseline that does not depend on the model"
    signatures = [signature for signature in a.scores[name] if signature in b.scores[name]]
    samples = (a.first.samples, b.first.samples)
    alike = (
        a.first.sampling == b.first.sampling
        if paired and not twins
        else samples[0] == samples[1] and samples[0].isdecimal()
    )
    if newest[0].coverage_of and not alike:
        return f"coverage grows with the samples an item, and these have {samples[0]} and {samples[1]}"
    if name == ISOMORPHIC and samples[0] != samples[1] and not signatures:
        return f"it depends on the number of answers an item, and these have {samples[0]} and {samples[1]}"
    if paired and meet_on_shared_items(a.first.run, b.first.run):
        return on_items(newest) or "the two scores have too few items in common"
    if not signatures:
        raise InputError(
            f"the runs' {name} scores have different signatures:\n  {newest[0].signature}\n  "
            f"{newest[1].signature}\nScore them alike, or leave {name} out with --metrics"
        )
    ours, theirs = a.scores[name][signatures[-1]], b.scores[name][signatures[-1]]
    if twins:
        ours, theirs = by_twin(ours, twins, 0), by_twin(theirs, twins, 1)
    if paired:
        return on_same_items([ours, theirs]) or "the two scores cover different items"
    return without_shared((ours, theirs), (a.first, b.first)) or "it covers too few items"


def without_shared(scores: Sequence[Score], runs: Sequence[ScoredRun]) -> tuple[Score, Score] | None:
    """Two runs' scores on the items that the other run lacks, which makes them independent. Each needs two items."""
    inputs = runs[0].inputs & runs[1].inputs
    shared = {item.id for run in runs for item, _ in run.result.wanted if match_key(item.input) in inputs}
    a, b = (score_on(score, score.per_item.keys() - shared) if shared else score for score in scores)
    return (a, b) if a and b and min(len(a.per_item), len(b.per_item)) > 1 else None


def _differ_most(groups: Sequence[SeedGroup], scores: Sequence[Score], twins: Twins, top: int) -> list[dict[str, Any]]:
    """Of texts that people judged, those that explain the gap come first: the winner's best and the loser's worst."""
    a, b = (item_values(group.first.run, score) for group, score in zip(groups, scores, strict=True))
    pairs = {x.id + y.id: (x, y) for x, y in twins} or {x.id: (x, x) for x, _ in groups[0].first.result.wanted}
    keys = sorted((key for key in pairs if key in a and a[key] != b[key]), key=lambda key: -abs(a[key] - b[key]))[:top]
    rows: list[dict[str, Any]] = [{"input": pairs[key][0].input, "difference": a[key] - b[key]} for key in keys]
    for at, (side, sign, group, score) in enumerate(zip("ab", (-1, 1), groups, scores, strict=True)):
        study, texts = group.study_behind(score), {item.id: own for item, own in group.first.result.outputs}
        for item, row in zip((pairs[key][at] for key in keys), rows, strict=True):
            row |= {CONTEXT: item.context} if item.context else {}
            row[side] = texts.get(item.id, [])
            if study:
                judged = [(sample.text, votes.count("yes"), len(votes)) for sample, votes in study.judged[item.id]]
                judged.sort(key=lambda each: sign * row["difference"] * each[1] / (each[2] or 1))
                row[side] = [text for text, _, _ in judged]
                row[f"votes_{side}"] = [{"yes": yes, "votes": votes} for _, yes, votes in judged]
    return rows


def cut_off(name: str, count: int) -> str:
    replies = counted(count, "reply that was", "replies that were")
    return f"{name} has {replies} cut off at the token limit, which may explain a difference."


def caveats(name: str, run: Run, scores: Iterable[Score], truncated: int) -> list[str]:
    """What must be said of a system beside any comparison of it."""
    notes = [cut_off(name, truncated)] if truncated else []
    if has_one_seed(run, scores):
        notes.append(f"{name} has one seed, so the result holds for that seed.")
    return notes


def _notes(groups: Sequence[SeedGroup], pairs: _Pairs, paired: bool, on_shared: bool) -> list[str]:
    notes, items = [], len(groups[0].first.result.wanted)
    for at, group in enumerate(groups):
        notes += caveats("AB"[at], group.first.run, [pair[at] for pair in pairs.values()], group.truncated)
    if HUMAN in pairs:
        (a, b), (ours, theirs) = pairs[HUMAN], map(SeedGroup.study_behind, groups, pairs[HUMAN])
        if ours and theirs:
            notes.append(
                f"The human scores come from the study {ours.study.name}. A's covers {len(a.per_item):,} items "
                f"({ours.progress}), and B's covers {len(b.per_item):,} items ({theirs.progress})."
            )
    if JUDGE in pairs:
        notes.append(f"The judge scores are model-labelled, by {pairs[JUDGE][0].signed.judge}.")
        if paired and (judged := len(pairs[JUDGE][0].per_item)) < items:
            notes.append(f"They are compared on the {judged:,} items for which both sides have a clear verdict.")
    if on_shared:
        sizes = " or ".join(f"{size:,}" for size in sorted({len(score.per_item) for score, _ in pairs.values()}))
        notes.append(f"Each score is computed on the {sizes} of the {items:,} items that both sides cover.")
    return notes


def _warnings(a: SeedGroup, b: SeedGroup, pairs: _Pairs, paired: bool, on_shared: bool) -> list[str]:
    found, of_scores = [], []
    one, other = (f"{each.first.run.task} version {each.first.run.item_set.task_version}" for each in (a, b))
    if paired and one != other:
        found.append(
            f"the runs have the same items, but A is on {one} and B is on {other}, which may explain a difference"
        )
    if not paired and (shared := a.first.inputs & b.first.inputs):
        found.append(f"the {len(shared):,} items that both sides have are left out of both")
    for name, (score, _) in pairs.items():
        for group in (a, b):
            newest = group.newest_scores[name]
            if is_whole(score) and not group.first.run.display and newest.signature != score.signature:
                found.append(
                    f"{name} is compared under the signature that both runs have, {score.signature}. "
                    f"`harness show` gives a newer {name} score for {group.name}"
                )
            own = group.scores[name].get(score.signature, newest)
            if own.caveat and not on_shared:
                of_scores.append(f"{group.name}: the {name} score has {own.caveat}")
            if is_whole(own) and (having := seed_count(own)) < len(group.members):
                of_scores.append(f"{group.name}: the {name} score is from {having} of its {len(group.members)} runs")
    for group in (a, b):
        found += dict.fromkeys(f"{each.run.name}: {text}" for each in group.members for text in each.result.warnings)
        if unlike := ", ".join(name for name in varying(settings_of(group.runs)) if name != "seed"):
            found.append(f"the runs {group.id} are averaged as one system, although they differ in {unlike}")
    found += of_scores
    for group in (a, b):
        found += [*(f"run {each.id} is incomplete, and is left out" for each in group.left_out), *group.notes]
    return found


# Static vectors lack some words and read no sentences, so they are compared on the items that both sides cover.


@dataclass(frozen=True)
class ItemGroups:
    """What a probe gave `Findings.group`, such as bands of frequency."""

    run: Run
    title: str
    explanation: str
    members: Mapping[str, Sequence[str]]
    baseline: str | None
    """The name of a score that uses no vectors, and that belongs beside the others in each group."""


def item_groups(runs: Iterable[Run]) -> ItemGroups | None:
    """The groups of the first run that has some. Those of static vectors go before the others'."""
    for run in sorted(runs, key=lambda run: not run.spec.is_static):
        if groups := (run.details or {}).get(GROUPS):
            return ItemGroups(run, **groups)
    return None


def meet_on_shared_items(a: Run, b: Run) -> bool:
    """Whether one run has static vectors, and the other differs at most in its model and in what concerns sentences."""
    static, other = (a, b) if a.spec.is_static else (b, a)
    in_common = {key: other.item_set.task_settings.get(key) for key in static.item_set.task_settings}
    is_alike = static.item_set == replace(other.item_set, task_settings=in_common)
    fitted_on = {run.spec.to_stored().get("fitted_on") for run in (a, b)}
    return static.spec.is_static and other.spec.is_probe and is_alike and len(fitted_on) == 1


def on_items(scores: Sequence[Score], among: Collection[str] | None = None) -> list[Score] | None:
    """Each score over the items that all of them cover. None if those are too few, or if a score is undefined there."""
    shared = set(scores[0].per_item if among is None else among).intersection(*(each.per_item for each in scores))
    if len(shared) < FEWEST_ITEMS:
        return None
    found = [score if len(shared) == len(score.per_item) else score_on(score, shared) for score in scores]
    return [part for part in found if part] if all(found) else None


def _by_group(groups: Sequence[SeedGroup], pairs: _Pairs) -> dict[str, Any] | None:
    found = item_groups(group.first.run for group in groups)
    lead = leading_score(groups[0].first.run, [{name: score for name, (score, _) in pairs.items()}])
    if not (found and lead):
        return None
    parts = {label: on_items(pairs[lead], ids) for label, ids in found.members.items()}
    gaps = {label: _difference(groups, both, paired=True) for label, both in parts.items() if both}
    return {"metric": lead, "title": found.title, "explanation": found.explanation, "groups": gaps} if gaps else None
