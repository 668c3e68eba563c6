"""The main path, from settings to a stored and scored run. Start at `run` and `evaluate`.

settings -> requests -> model -> ANSWERS -> reader -> TEXTS -> scorers, judge -> SCORES
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

from harness.core.arguments import ModelChoice, TaskChoice, as_name, public
from harness.core.errors import HarnessError, InputError, listing
from harness.core.options import take_as
from harness.core.records import Item, Sample
from harness.core.runs import NUMBER_READER, Run
from harness.models.budget import MaxCost
from harness.runs.answers import answer_and_read, locate
from harness.runs.continuing import register
from harness.runs.estimate import DryRun, estimate
from harness.runs.probing import ProbePlan, is_probed, plan_probe, run_probe
from harness.runs.requests import Plan, plan_baseline, plan_requests
from harness.runs.result import Result, RunStoppedError, refreshed, warned, with_extras
from harness.runs.scoring import score_texts
from harness.runs.session import AnySetup, Session, Setup
from harness.runs.settings import RunKeywords, Settings
from harness.store.answers import Answers, Rescue


@public
def run(
    task: TaskChoice,
    model: ModelChoice,
    *,
    judge: ModelChoice | None = None,
    max_cost: MaxCost = None,
    **settings: Unpack[RunKeywords],
) -> Result:
    """Run a model on a task, store the answers and score them. Repeating the call resumes it.

    The keywords are the flags of `harness run`, with `options={...}` for --set and `read={...}` for --read.
    Raises HarnessError if the run had to stop; if only some requests failed, the result is not `complete`.
    """
    session = Session(max_cost)
    plan = plan_run(Settings.of(task, model, **settings), as_name(judge or ""), session)
    if isinstance(plan, Plan):
        session.budget.forecast = lambda: estimate(plan).cost
    try:
        return with_extras(evaluate(plan), spent=session.budget.spent)
    except RunStoppedError as stopped:
        stopped.result = stopped.result and with_extras(stopped.result, spent=session.budget.spent)
        raise


def evaluate(plan: Plan | ProbePlan) -> Result:
    """Carry out a plan. Each step stores its work, and skips what is stored already.

    Raises RunStoppedError if the model or the judge cannot go on, or if the cap is reached.
    """
    if isinstance(plan, ProbePlan):
        return run_probe(plan)  # corpus -> contexts -> encoder -> vectors -> SCORES
    with plan.setup.store(create=True) as store:
        with store.working_on(plan.run.family):
            Rescue(store).recover()  # Take in any paid answers that an earlier command could not store.
            continued, _ = locate(store, plan)  # This is the stored run that the plan goes on with, or a new one.
            scored_before = store.scorer_sources(continued.id)

            # requests -> model -> ANSWERS -> reader -> TEXTS
            result = answer_and_read(store, plan, continued)

            # TEXTS -> scorers -> SCORES
            result = score_texts(store, plan.setup, result, check=plan.settings.verify)
            result = _noting_lost_scores(result, list(scored_before) if result.id == continued.id else [])

        # The task's baselines take the same path, on the same items.
        if not plan.is_baseline:
            result = _with_baselines(plan.setup, result)

        # TEXTS -> judge -> SCORES
        if result.complete and plan.judge:
            try:
                result = plan.judge.add_verdicts(store, result, plan.settings.concurrency)
            except InputError:
                raise
            except HarnessError as error:
                raise RunStoppedError(str(error), refreshed(store, result)) from error

        if result.complete:  # Until here, a repeated --fresh resumes and does not ask again.
            Answers(store).close_take(result.run)
    return result


def plan_run(
    settings: Settings, judge: str | None, session: Session, *, check_model: bool = True, optional: Collection[str] = ()
) -> Plan | ProbePlan:
    """settings -> requests. It checks every setting, the judge's too, and buys nothing.

    `check_model` also makes sure that the models can be asked. The --set keys in `optional` may go unused.
    """
    first = AnySetup(settings, session, optional)
    if is_probed(first.task, first.options, settings):
        if judge:
            raise InputError(f"--judge does not apply to the probe {first.task.name}")
        return plan_probe(first.task, first)
    judging = None
    if judge and getattr(first.task, "reader", "") == NUMBER_READER:
        raise InputError(f"--judge does not apply to {first.task.name}, whose answers are numbers")
    if judge:
        from harness.judges.judging import beside_model  # Judges stand above runs, and are loaded only here.

        settings, judging = beside_model(settings, judge, session)
    setup = Setup(settings, session, optional)
    take_as(setup.options, first.options)  # --set method has been read already.
    plan = plan_requests(setup, check_model=check_model)
    if judging:
        with setup.store() as store:
            judging.check(store if check_model else None, setup.dataset)
    return replace(plan, judge=judging)


@public
def dry_run(
    task: TaskChoice,
    model: ModelChoice,
    *,
    judge: ModelChoice | None = None,
    max_cost: MaxCost = None,
    **settings: Unpack[RunKeywords],
) -> DryRun:
    """What `run` would buy with the same arguments, and what that would cost. Nothing is sent or stored."""
    session = Session(max_cost)
    plan = plan_run(Settings.of(task, model, **settings), as_name(judge or ""), session, check_model=False)
    if isinstance(plan, ProbePlan):
        raise InputError(f"{plan.probe.name} is a probe with this model, so it buys nothing. Leave out --dry-run")
    found = estimate(plan)
    return replace(found, warnings=[*found.warnings, *found.cost.warnings(session.budget.limit)])


def store_and_score(setup: Setup, run: Run, wanted: Sequence[tuple[Item, int]], samples: Sequence[Sample]) -> Result:
    """The path for texts that were written elsewhere. It starts at TEXTS."""
    with setup.store(create=True) as store:
        with store.db.transaction():
            run = register(store, run, wanted, setup.settings.name)
            store.save_samples(run.id, samples)
        result = score_texts(store, setup, Result.load(store, run), check=setup.settings.verify)
    return _with_baselines(setup, result)


def _with_baselines(setup: Setup, result: Result) -> Result:
    """Run and store the task's baselines on the same items, with the same number of samples."""
    if not result.outputs:
        return result
    spec, items = result.run.spec, [item for item, _ in result.wanted]
    samples = None if spec.samples == "varied" else spec.samples

    def run_baseline(name: str) -> Result:
        return evaluate(plan_baseline(setup, name, items, samples))

    key = ("baseline", setup.data, repr(spec.item_set), samples, *map(id, setup.scorers))
    names = [name for name in setup.baselines if name != result.run.model]
    baselines = {name: setup.session.once((*key, name), partial(run_baseline, name)) for name in names}
    if len(setup.baselines) < len(setup.task.baselines) and result.run.model not in setup.task.baselines:
        remedy = "For one in the data's language, write its answers to a file and give that to `harness score`"
        result = warned(result, f"the run has no baseline, because the template is English. {remedy}")
    return with_extras(result, baselines=baselines)


def _noting_lost_scores(result: Result, scored_before: Sequence[str]) -> Result:
    """New texts drop the scores that covered only the earlier ones."""
    if lost := [name for name in scored_before if name not in result.scores]:
        remedy = "`harness rescore` adds them again"
        return warned(result, f"the scores {listing(lost)} covered only the earlier answers. {remedy}")
    return result
