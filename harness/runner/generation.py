"""Carry out a plan: buy what is missing, and store every reply as a sample."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.core.errors import HarnessError, RequestError
from harness.core.interfaces import Model, Task
from harness.core.records import Item, Reply, Request, Run, Sample
from harness.models.executor import Executor, Results
from harness.reading.readers import DEFAULT_READER, Reader
from harness.runner.plan import Plan
from harness.runner.result import Result, count_tokens
from harness.runner.settings import Settings
from harness.store.workspace import Workspace


def choose_take(store: Workspace, plan: Plan, fresh: bool) -> Run:
    """The newest take of this run, or with `fresh` a new one. An unfinished fresh take is resumed."""
    latest = max(store.runs(plan.run.family), key=lambda run: run.take, default=None)
    take = latest.take if latest else 0
    if fresh and not (latest and take and not Result.load(store, latest).complete):
        take = max(take, store.unused_take(request.key for request in plan.requests))
    return replace(plan.run, take=take)


def register(store: Workspace, run: Run, wanted: Sequence[tuple[Item, int]], name: str | None) -> Run:
    """Store the run. A run that is there already keeps its name, unless given one, and its first versions."""
    before = next((old for old in store.runs(run.family) if old.take == run.take), None)
    if before:
        info = {**before.info, **run.info, "versions": before.info["versions"]}
        if run.info["versions"] != info["versions"]:
            info["later_versions"] = run.info["versions"]
        run = replace(before, info=info)
    run = replace(run, name=name or run.name)
    store.save_run(run, wanted)
    return run


def generate(store: Workspace, task: Task, model: Model, plan: Plan, run: Run, settings: Settings) -> dict[str, Any]:
    """Returns what this call bought and, if it had to stop, why."""
    sharing = defaultdict(list)  # a prompt that leaves the input's wording out can serve several items
    for request in plan.requests:
        sharing[request.key if model.stored else id(request)].append(request)

    def deliver(results: Results) -> None:
        samples = [
            _sample(task, twin, reply, model.stored)
            for request, reply in results
            for twin in sharing[request.key if model.stored else id(request)]
        ]
        if samples:
            store.save_samples(run.id, samples)

    executor = Executor(model, store, run.take, settings.concurrency)
    stopped = {}
    try:
        executor.execute([twins[0] for twins in sharing.values()], deliver)
    except HarnessError as error:
        if error.exit_code != 1:
            raise
        stopped = {"error": str(error)}
    return {"bought": count_tokens(executor.bought), **stopped}


def _sample(task: Task, request: Request, reply: Reply | RequestError, stored: bool) -> Sample:
    if isinstance(reply, RequestError):
        return Sample(request.item.id, request.index, "", "", "failed", error=str(reply))
    text, outcome = Reader(DEFAULT_READER, task).read(reply, request.choices, by_likelihood=request.by_likelihood)
    return Sample(request.item.id, request.index, reply.text, text, outcome, request.key if stored else None)
