"""Score a stored run, reusing the scores that it already has."""

from dataclasses import replace
from typing import Any

from harness.core.records import Run
from harness.metrics.aggregation import score_outputs, signatures, verify
from harness.runner.plan import Setup
from harness.runner.result import Result
from harness.store.workspace import Workspace


def score_run(store: Workspace, setup: Setup, run: Run, *, check: bool = False) -> Result:
    result = Result.load(store, run)
    scorable = [(item, texts) for item, texts in result.outputs if item.references]
    info = {**run.info, "details": setup.task.describe(result.outputs) if result.outputs else {}}
    if setup.metrics and 0 < len(scorable) < len(result.outputs):
        unscored = f"{len(result.outputs) - len(scorable)} items have no references, and no part in the scores"
        info["warnings"] = [*info["warnings"], unscored]
    store.save_run(replace(run, info=info))

    stored = {(name, score.signature): score for name, score in store.scores(run.id)}
    verified: dict[str, Any] = {}
    for metric in setup.metrics if scorable else ():
        if check:
            verified[metric.name] = verify(metric, scorable)
        keys = signatures(metric).items()
        known = {name: stored[name, signature] for name, signature in keys if (name, signature) in stored}
        store.save_scores(run.id, known if len(known) == len(keys) else score_outputs(metric, scorable))
    return replace(
        result,
        run=store.find_run(run.id),
        scores=dict(store.scores(run.id)),
        extras={"verified": verified} if check else {},
    )
