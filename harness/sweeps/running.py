"""Carry out a sweep's runs, model by model, and gather them into groups over seeds."""

import gc
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar, Literal, overload

from harness.analysis.effects import Effect, System, effects
from harness.analysis.groups import SeedGroup, Totals, group_score_json, scored_run
from harness.core.arguments import public
from harness.core.display import Shown
from harness.core.errors import HarnessError, brief
from harness.core.money import Cost
from harness.core.progress import log, one_display
from harness.core.records import Score
from harness.core.text import counted
from harness.models.budget import Budget, MaxCost
from harness.people.tally import human_scores
from harness.runs.answers import locate
from harness.runs.pipeline import evaluate
from harness.runs.probing import ProbePlan
from harness.runs.requests import Plan
from harness.runs.result import Result, RunStoppedError
from harness.runs.session import Session
from harness.store.workspace import Workspace
from harness.sweeps.file import SweepFile
from harness.sweeps.plan import PlannedGroup, SweepEstimate, SweepPlan, estimate_sweep

_MOST_FAILURES = 3
"""A model that fails with this many groups in a row is asked no more."""

SweepSource = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Group:
    """One configuration of a sweep, over its seeds."""

    task: str
    model: str
    settings: Mapping[str, Any]
    wanted: int
    """The number of runs that the file asks for."""
    results: Sequence[Result] = field(default=(), repr=False)
    """The complete runs. Only these have a part in the scores."""
    unfinished: Sequence[Result] = field(default=(), repr=False)
    error: str | None = None
    scores: Mapping[str, Score] = field(default_factory=dict, repr=False)
    id: str | None = None
    """What `compare` and other commands take to name the complete runs."""

    @property
    def complete(self) -> bool:
        return len(self.results) == self.wanted and not self.error

    @property
    def totals(self) -> Totals | None:
        return Totals.of([*self.results, *self.unfinished]) if self.results or self.unfinished else None

    def to_json(self) -> dict[str, Any]:
        totals = self.totals
        return {
            "group": self.id,
            "task": self.task,
            "model": self.model,
            "settings": dict(self.settings),
            "runs": [result.id for result in self.results],
            "seeds": [result.run.seed for result in self.results],
            "complete": self.complete,
            "incomplete_runs": [result.id for result in self.unfinished],
            **({"error": self.error} if self.error else {}),
            "scores": {name: group_score_json(score) for name, score in self.scores.items()},
            "counts": totals and totals.counts,
            "cost": totals and totals.cost and totals.cost.to_json(),
        }


@dataclass(frozen=True)
class Sweep(Shown):
    _shown: ClassVar[tuple[str, ...]] = ("complete", "error", "groups", "effects", "warnings")

    groups: Sequence[Group]
    effects: Sequence[Effect]
    cost: Cost
    """Of all the answers and verdicts that the sweep used, whichever command bought them."""
    spent: Cost
    """What this command paid."""
    warnings: Sequence[str]
    error: str | None
    """Why the sweep is not complete."""

    @property
    def complete(self) -> bool:
        return not self.error

    @property
    def results(self) -> list[Result]:
        """Every complete run, once."""
        return list({result.id: result for group in self.groups for result in group.results}.values())

    def to_json(self) -> dict[str, Any]:
        return {
            "complete": self.complete,
            "groups": [group.to_json() for group in self.groups],
            "effects": [effect.to_json() for effect in self.effects],
            "cost": self.cost.to_json(),
            "spent": self.spent.to_json(),
            "warnings": list(self.warnings),
            **({"error": self.error} if self.error else {}),
        }


@overload
def sweep(
    file: SweepSource, *, dry_run: Literal[False] = ..., max_cost: MaxCost = ..., workspace: str | Path | None = ...
) -> Sweep: ...
@overload
def sweep(
    file: SweepSource, *, dry_run: Literal[True], max_cost: MaxCost = ..., workspace: str | Path | None = ...
) -> SweepEstimate: ...
@public
def sweep(
    file: SweepSource, *, dry_run: bool = False, max_cost: MaxCost = None, workspace: str | Path | None = None
) -> Sweep | SweepEstimate:
    """Make every run of a sweep file or a dict, as `harness sweep` does. Repeating the call resumes it.

    A mistake in the file raises InputError before anything is bought. A model that fails, or a cap that is reached,
    gives a result that is not `complete`.
    """
    return run_grid(SweepFile(file if isinstance(file, Mapping) else Path(file)), dry_run, max_cost, workspace)


def run_grid(grid: SweepFile, dry_run: bool, max_cost: MaxCost, workspace: str | Path | None) -> Sweep | SweepEstimate:
    session, workspace = Session(grid.max_cost if max_cost is None else max_cost), workspace or grid.workspace
    with session.keeping_open(workspace, create=False):
        plan = SweepPlan(grid, session, workspace, check_model=not dry_run)
        if dry_run:
            return estimate_sweep(plan, session.budget)
    with session.keeping_open(workspace, create=True) as store:
        session.budget.forecast = lambda: estimate_sweep(plan, session.budget).cost
        return _run_all(plan, session.budget, store)


def _run_all(plan: SweepPlan, budget: Budget, store: Workspace) -> Sweep:
    """It empties the plan as it goes, so that a model's weights are freed before the next model's are loaded."""
    groups: list[Group] = []
    with one_display("sweep", sum(len(group.runs) for group in plan.groups), "run") as bar:
        for _, of_model in groupby(plan.groups, key=lambda group: (group.model, group.settings.get("base_url"))):
            planned, failures = list(of_model), 0
            for each in planned:
                given_up = groups[-1].error if failures >= _MOST_FAILURES else None
                groups.append(_group(each, budget, given_up, bar))
                if not given_up:
                    failures = failures + 1 if groups[-1].error else 0
            for done in planned:
                done.runs.clear()
            if len(groups) < len(plan.groups):
                gc.collect()
    voted, stored = human_scores(store), store.visible_runs()
    systems = []
    for at, group in enumerate(groups):
        if members := [scored_run(each, [*voted.get(each.id, ()), *each.scores.items()]) for each in group.results]:
            seeds = SeedGroup.among(store, members, stored)
            groups[at] = replace(group, scores=seeds.newest_scores, id=seeds.id)
            systems.append(System(seeds.first, seeds.newest_scores, seeds.truncated))
    warnings = [*plan.warnings, *_once_for_each_kind(groups)]
    distinct = list({system.run.group: system for system in systems}.values())
    return Sweep(groups, effects(distinct), budget.used, budget.spent, warnings, _why_incomplete(groups, budget))


def _group(planned: PlannedGroup, budget: Budget, given_up: str | None, bar: Any) -> Group:
    """After a failure, or once the cap is reached, a run is still taken if it needs nothing from its model."""
    results, error = [], given_up
    is_whole = True
    for run in planned.runs:
        is_paid = isinstance(run, Plan) and not run.meter.is_free
        obstacle = error or (str(budget.reached) if budget.reached and is_paid else None)
        if obstacle and (isinstance(run, ProbePlan) or _lacks_answers(run)):
            error, is_whole = obstacle, False
        else:
            result, fault = _attempt(run)
            results += [result] if result else []
            if fault and not error and not budget.reached:
                log.warning("%s on %s: %s", planned.model, planned.task, fault)
            error, is_whole = fault or error, is_whole and not fault
        bar.update()
    complete, unfinished = ([each for each in results if each.complete == wanted] for wanted in (True, False))
    error = None if is_whole else error
    return Group(planned.task, planned.model, planned.settings, len(planned.runs), complete, unfinished, error)


def _lacks_answers(plan: Plan) -> bool:
    with plan.setup.store() as store:
        return any(each.to_send for each in locate(store, plan)[1])


def _attempt(run: Plan | ProbePlan) -> tuple[Result | None, str | None]:
    """What was stored, and what stopped the run."""
    try:
        result = evaluate(run)
    except RunStoppedError as stopped:
        return stopped.result, str(stopped)
    except HarnessError as error:
        return None, str(error)
    except Exception as error:  # A model's own code may raise anything, and the other models must still run.
        return None, f"{type(error).__name__}: {brief(error)} (`harness run --debug` shows where)"
    has_failed = result.errors and not result.counts["samples"]
    return result, f"every request failed: {result.errors.most_common(1)[0][0]}" if has_failed else None


def _once_for_each_kind(groups: Sequence[Group]) -> list[str]:
    """Warnings about one model and task that differ only in their figures and ids are given by their first."""
    kinds: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for group in groups:
        for warning in _warnings(group):
            kinds[f"{group.model} on {group.task}", re.sub(r"[\da-f,]*\d[\da-f,]*", "", warning)][warning] = None
    return [
        f"{place}: {first}" + (f" (and likewise for {counted(len(others), 'more run')})" if others else "")
        for (place, _), (first, *others) in kinds.items()
    ]


def _warnings(group: Group) -> list[str]:
    notes = [warning for result in (*group.results, *group.unfinished) for warning in result.warnings]
    failures = [(result.id, error) for result in group.unfinished for error, _ in result.errors.most_common(1)]
    return [*notes, *(f"run {run} has failed requests: {error}" for run, error in failures if not group.error)]


def _why_incomplete(groups: Sequence[Group], budget: Budget) -> str | None:
    if not (lacking := [group for group in groups if not group.complete]):
        return None
    count = f"{len(lacking):,} of the {len(groups):,} groups are incomplete"
    return f"{count}. {budget.reached or 'Every answer is kept. Repeat the command to buy only what is missing'}"
