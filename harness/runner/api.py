"""The runner's entry points, shared by the command line and the Python API."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError, InputError
from harness.core.interfaces import Model, Task
from harness.core.options import Options
from harness.core.plugins import load_any_task
from harness.core.records import Item, Run, Sample
from harness.models.executor import Executor
from harness.runner.generation import choose_take, generate, register
from harness.runner.plan import Setup, make_plan
from harness.runner.predictions import read_predictions
from harness.runner.result import Result
from harness.runner.scoring import score_run
from harness.runner.settings import Settings
from harness.store.workspace import Workspace


def run(task: str, model: str, **settings: Any) -> Result:
    """Run a model on a task, store the answers and score them. Repeating the call resumes it.

    The keywords are the flags of `harness run`, with `options={...}` for --set. Raises HarnessError if the
    run had to stop; if only some requests failed, the result is not `complete`.
    """
    result = run_model(Settings(task=task, model=model, **settings))
    if "error" in result.extras:
        raise HarnessError(result.extras["error"])
    return result


def score(task: str, predictions: str | Path, **settings: Any) -> Result:
    """Store and score a file of predictions. The keywords are the flags of `harness score`."""
    chosen = Settings(task=task, **settings)
    setup = Setup(chosen)
    setup.options.refuse_unknown()
    return store_and_score(setup, *read_predictions(setup, Path(predictions)))


def store_and_score(setup: Setup, new: Run, wanted: Sequence[tuple[Item, int]], samples: Sequence[Sample]) -> Result:
    """A run whose outputs were made elsewhere."""
    with Workspace(setup.settings.workspace, create=True) as store:
        stored = register(store, new, wanted, setup.settings.name)
        store.save_samples(stored.id, samples)
        result = score_run(store, setup, stored, check=setup.settings.verify)
    return _with_baselines(setup, result)


def load_run(run: str, workspace: str | Path | None = None) -> Result:
    """A stored run, by its id, the start of its id, or its name."""
    with Workspace(workspace) as store:
        return Result.load(store, store.find_run(run))


def run_model(settings: Settings) -> Result:
    """As `run`, but a run that had to stop comes back too, with the cause in `extras["error"]`."""
    options = Options(settings.options)
    if not isinstance(task := load_any_task(settings.task, options), Task):
        from harness.runner.probing import run_probe

        return run_probe(task, options, settings)  # type: ignore[arg-type]
    setup, model = _set_up(settings)
    with Workspace(settings.workspace) as store:
        if not store.has_answers_from(model.identity):
            model.check()  # before any download; a run that is fully stored needs no key
    return _with_baselines(setup, _carry_out(setup, model, settings))


def dry_run(settings: Settings) -> dict[str, Any]:
    """What a run would buy. Sends nothing and stores nothing."""
    setup, model = _set_up(settings)
    plan = make_plan(setup, model, settings)
    with Workspace(settings.workspace) as store:
        chosen = choose_take(store, plan, settings.fresh)
        known = Executor(model, store, chosen.take).stored(plan.requests)
    missing = list({request.key: request for request in plan.requests if request.key not in known}.values())
    prompts = {request.item.id: request.prompt for request in missing}
    tokens = {item: model.count_tokens(prompt) for item, prompt in prompts.items()}
    first = (missing or plan.requests)[0]
    limit = first.params.get("max_completion_tokens") or first.params.get("max_tokens")
    return {
        "dry_run": True,
        "run": chosen.id,
        "task": chosen.task,
        "model": chosen.model,
        "items": len(plan.wanted),
        "requests": {"total": len(plan.requests), "stored": len(known), "to_buy": len(missing)},
        "estimated_tokens": {
            "prompt": sum(tokens[request.item.id] for request in missing),
            "completion_at_most": limit * len(missing) if limit else None,
        },
        "prompt": first.prompt,
        "params": dict(first.params),
        "warnings": chosen.info["warnings"],
    }


def _set_up(settings: Settings) -> tuple[Setup, Model]:
    setup = Setup(settings)
    if settings.corpus:
        raise InputError(f"--corpus is for probes and `harness overlap`, not for {setup.task.name}")
    model = setup.model(settings.model, setup.options, settings.base_url)
    setup.options.refuse_unknown()
    return setup, model


def _carry_out(setup: Setup, model: Model, settings: Settings) -> Result:
    plan = make_plan(setup, model, settings)
    with Workspace(settings.workspace, create=True) as store, store.working_on(plan.run.family):
        stored = register(store, choose_take(store, plan, settings.fresh), plan.wanted, settings.name)
        extras = generate(store, setup.task, model, plan, stored, settings)
        if "error" in extras:
            return replace(Result.load(store, stored), extras=extras)
        result = score_run(store, setup, stored, check=settings.verify)
        return replace(result, extras={**extras, **result.extras})


def _with_baselines(setup: Setup, result: Result) -> Result:
    """Run and store the task's baselines on the same items, and attach their scores."""
    if not result.outputs or "error" in result.extras:
        return result
    samples = result.run.spec["samples"]
    samples = None if samples == "varied" else samples
    settings = Settings(task=setup.settings.task, samples=samples, workspace=setup.settings.workspace)
    baselines = {}
    for name in setup.task.baselines:
        if name != result.run.model:
            baseline = _carry_out(setup, setup.model(name, Options()), settings)
            baselines[name] = {"run": baseline.id, "scores": baseline.to_json()["scores"]}
    return replace(result, extras={**result.extras, "baselines": baselines})
