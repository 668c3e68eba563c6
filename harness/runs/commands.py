"""Making runs, and scoring them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.judges import judging
from harness.judges.judging import add_verdicts, optional_judge
from harness.metrics.registry import MetricChoice, listed
from harness.models.budget import MaxCost
from harness.people.studies import require_texts
from harness.runs.estimate import DryRun
from harness.runs.pipeline import store_and_score
from harness.runs.planned import PlannedRun, plan_run
from harness.runs.predictions import read_predictions
from harness.runs.rescoring import RescoreSettings, Rescoring
from harness.runs.result import Result, RunStoppedError, with_extras
from harness.runs.session import Session, Setup
from harness.runs.settings import Settings
from harness.runs.stored import NamedRuns, RunName
from harness.store.workspace import Workspace


def run(task: str, model: str, *, judge: str | None = None, max_cost: MaxCost = None, **settings: Any) -> Result:
    """Run a model on a task, store the answers and score them. Repeating the call resumes it.

    The keywords are the flags of `harness run`, with `options={...}` for --set and `read={...}` for --read.
    Raises HarnessError if the run had to stop; if only some requests failed, the result is not `complete`.
    """
    session = Session(max_cost)
    try:
        planned = plan_run(Settings(task=task, model=model, **settings), judge, session)
        if isinstance(planned, PlannedRun):
            session.budget.forecast = lambda: planned.estimate().cost
        result = planned.carry_out()
    except RunStoppedError as stopped:
        stopped.result = stopped.result and with_extras(stopped.result, spent=session.budget.spent)
        raise
    return with_extras(result, spent=session.budget.spent)


def dry_run(task: str, model: str, *, judge: str | None = None, max_cost: MaxCost = None, **settings: Any) -> DryRun:
    """What `run` would buy with the same arguments, and what that would cost. Nothing is sent or stored."""
    session = Session(max_cost)
    planned = plan_run(Settings(task=task, model=model, **settings), judge, session, check_model=False)
    if not isinstance(planned, PlannedRun):
        raise InputError(f"{planned.task} is a probe with this model, so it buys nothing. Leave out --dry-run")
    found = planned.estimate()
    return replace(found, warnings=[*found.warnings, *found.cost.warnings(session.budget.limit)])


def score(task: str, predictions: str | Path, **settings: Any) -> Result:
    """Store and score a file of predictions. The keywords are the flags of `harness score`."""
    setup = Setup(Settings(task=task, predictions=predictions, **settings))
    setup.options.refuse_unknown()
    return store_and_score(setup, *read_predictions(setup, Path(predictions)))


def rescore(
    runs: RunName | Iterable[RunName],
    *,
    metrics: Iterable[MetricChoice] | MetricChoice | None = None,
    judge: str | None = None,
    options: Mapping[str, Any] | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    task: str | Path | None = None,
    data: str | Path | None = None,
    verify: bool = False,
    max_cost: MaxCost = None,
    read: Mapping[str, str] | None = None,
    workspace: str | Path | None = None,
) -> list[Result]:
    """Score stored runs again from their stored answers, and return a result for each. Only a judge sends requests.

    `metrics` and `judge` add scores to a run. `options={"reader": NAME}` reads the answers again, which makes a new
    run if any text changes.
    """
    session = Session(max_cost)
    options, referee = optional_judge(judge, options or {}, base_url, session)
    settings = RescoreSettings(
        None if metrics is None else listed(metrics), options, str(task) if task else None, data, verify, read
    )
    if referee and metrics is None and "reader" not in options:
        settings = replace(settings, metrics=())  # The user asked for verdicts alone.
    named = NamedRuns.of(runs, workspace)
    with Workspace(named.folder) as store:
        found = named.find(store)
        rescoring = Rescoring(store, found, settings)
        if referee:
            stored = [Result.load(store, each) for each in found]
            for each in stored:
                require_texts(each, "judge")
            session.budget.forecast = lambda: judging.estimate(referee, store, stored).cost
        results = []
        for result in rescoring.results():
            before = session.budget.spent
            judged = add_verdicts(store, result, referee, concurrency) if referee else result
            results.append(with_extras(judged, spent=session.budget.spent.since(before)))
        return results
