"""Score a stored run's texts. Scores that the run already has are reused."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.core.errors import (
    HarnessError,
    ModelUnavailableError,
    UndefinedScoreError,
    UnsupportedLanguageError,
    listing,
)
from harness.core.interfaces import Task
from harness.core.records import JUDGE, Dataset, Outputs, Score
from harness.core.text import counted
from harness.metrics.registry import LoadedScorer
from harness.metrics.scorer import MetricScorer, Scorer, verify
from harness.runs.result import Result, warned, with_extras
from harness.runs.session import Setup
from harness.store.workspace import Workspace

_SAME_VALUE = 0.05
"""The points by which an item's value may differ when a scoring model runs on other hardware."""


def score_texts(store: Workspace, setup: Setup, result: Result, *, check: bool) -> Result:
    """Store the task's own figures for a run, and the score of each scorer. `check` is --verify."""
    if result.run.item_set.limit:
        store.save_dataset(setup.dataset)
    result = score_run(store, describe_run(store, result, setup.task), setup.scorers, setup.dataset, check=check)
    skipped = {name: error for name, error in setup.skipped.items() if name not in result.scores}
    if skipped and any(item.references for item, _ in result.outputs):
        remedy = " and ".join(dict.fromkeys(error.remedy for error in skipped.values()))
        return warned(
            result,
            f"skipped {listing(skipped)}, which this install lacks. After {remedy} in the harness's folder, "
            f"`harness rescore {result.id} --metrics {','.join(skipped)}` adds them without asking the model again",
        )
    return result


def describe_run(store: Workspace, result: Result, task: Task) -> Result:
    """Store the task's own figures for the run."""
    store.save_run(replace(result.run, details=task.describe(result.outputs) if result.outputs else {}))
    return replace(result, run=store.find_run(result.id))


def score_run(
    store: Workspace, result: Result, scorers: Sequence[LoadedScorer], dataset: Dataset, *, check: bool = False
) -> Result:
    """`dataset` has all the items of the run's split. `check` is --verify."""
    verified, absent, damage = {}, [], store.damage.get(result.id)
    if check and damage:
        raise HarnessError(f"--verify failed: {damage}")
    for loaded in scorers:
        scorer = loaded.prepared_for(dataset)
        if not (outputs := [(item, texts) for item, texts in result.outputs if scorer.applies_to(item)]):
            continue
        if check and isinstance(scorer, MetricScorer):
            verified[scorer.name] = verify(scorer.metric, outputs)
        try:
            found = _stored_or_measured(store, result, scorer, outputs, check) if loaded.source else None
            found = found or scorer.score_run(outputs)  # An object in Python may have been edited.
            store.save_scores(
                result.id, {name: loaded.described(name, score) for name, score in found.items()}, loaded.source
            )
        except UndefinedScoreError as error:
            absent.append(f"{error}. See the answers with `harness show {result.id}`")
        except UnsupportedLanguageError as error:
            if len(scorers) == 1:
                raise
            absent.append(str(error))
        except ModelUnavailableError as error:
            if len(scorers) == 1:
                raise
            earlier = " The score shown is an earlier one." if scorer.name in result.scores else ""
            absent.append(
                f"{scorer.name} was not computed, because its models are not available.{earlier} Once they are, "
                f"repeat the command, or use `harness rescore {result.id} --metrics {loaded.source}` with the same "
                f"settings. Cause: {error}"
            )
    scored = replace(result, scores=dict(store.scores(result.id)))
    notes = [each for each in result.extras.warnings if each != damage or result.id in store.damage]
    scored = with_extras(scored, verified=verified if check else None, warnings=[*notes, *absent])
    run = replace(
        result.run, warnings=list(dict.fromkeys([*result.run.warnings, *_left_out(scored), *_too_high(scored)]))
    )
    store.save_run(run)
    return replace(scored, run=run)


def _stored_or_measured(
    store: Workspace, result: Result, scorer: Scorer, outputs: Outputs, check: bool
) -> dict[str, Score]:
    """With `check`, a stored score is computed again from the texts, and must come out the same."""
    stored = {(name, score.signature): score for name, score in store.scores(result.id)}
    keys = scorer.signatures(outputs)
    known = {name: stored[name, signature] for name, signature in keys.items() if (name, signature) in stored}
    if len(known) == len(keys) and not check:
        return known
    scores = scorer.score_run(outputs)
    if check and (wrong := [name for name in known if not _agree(known[name], scores[name])]):
        store.save_scores(result.id, scores, store.scorer_sources(result.id).get(scorer.name))
        raise HarnessError(
            f"--verify failed: run {result.id} had {wrong[0]} stored as {known[wrong[0]].value:.6g}, which its texts "
            f"do not give. They give {scores[wrong[0]].value:.6g}, and that is stored now"
        )
    return scores | known


def _agree(stored: Score, again: Score) -> bool:
    return stored.per_item.keys() == again.per_item.keys() and np.allclose(
        [stored.per_item[item] for item in again.per_item], list(again.per_item.values()), rtol=0, atol=_SAME_VALUE
    )


def _left_out(result: Result) -> list[str]:
    """A warning for the items that have texts and no part in a score."""
    without_references = {item.id for item, _ in result.outputs if not item.references}
    warnings = []
    for name, score in result.scores.items():
        left_out = {item.id for item, _ in result.outputs} - score.per_item.keys()
        if not left_out or name == JUDGE or score.part_of:
            continue
        items, have = counted(len(left_out), "item"), "has" if len(left_out) == 1 else "have"
        if left_out == without_references:
            warnings.append(f"{items} {have} no references, and no part in the scores")
        else:
            warnings.append(f"{name} does not apply to {items}, which {have} no part in that score")
    return warnings


def _too_high(result: Result) -> list[str]:
    """A Scorer's value above 1 is refused. A Metric's is only flagged, since an error rate may rightly exceed 1."""
    return [
        f"{name} is {score.value:.4g}, on a scale that ends at 100. A metric's `pair` should return 0 to 1"
        for name, score in result.scores.items()
        if round(score.value, 2) > 100 and not score.lower_is_better and not score.coverage_of
    ]


def changed_signatures(before: Result, after: Result) -> list[str]:
    """A warning for each score whose signature has changed, and with it the runs that it can be compared with."""
    return [
        f"{name} now has the signature {new.signature}, where run {before.id} had {old.signature}. "
        "Only scores with equal signatures are compared"
        for name, old in before.scores.items()
        if (new := after.scores.get(name)) and new.signature != old.signature and not (old.coverage_of or old.part_of)
    ]
