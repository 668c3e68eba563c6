"""Get a plan's answers, from the store or else from the model, and store the texts that the reader finds in them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

from harness.core.errors import HarnessError, InputError, ModelChangedError, RequestError
from harness.core.records import Reply, Request, Sample
from harness.core.runs import Run
from harness.models.asking import Asker, Attempts
from harness.models.executor import Executor, Results
from harness.reading.readers import lacks_its_answer
from harness.runs.continuing import choose_reading, choose_take, fresh_take, reading_warnings, register
from harness.runs.requests import Plan
from harness.runs.result import Result, RunStoppedError, Tokens, with_extras
from harness.store.answers import Answers
from harness.store.workspace import Workspace


def locate(store: Workspace, plan: Plan) -> tuple[Run, list[Attempts]]:
    """The run that the plan continues or starts, and how far its stored answers go. Nothing is written."""
    run = choose_take(store, plan.run, plan.requests, plan.settings.fresh)
    if not plan.model.stored:
        return choose_reading(store, run, [], more_to_come=False), [Attempts(each, each) for each in plan.requests]
    attempts = _asker(plan, Executor(plan.meter, store, run.take)).look_up(plan.requests)
    samples = _reading_of(plan)(each for each in attempts if not each.to_send)
    more_to_come = any(each.to_send for each in attempts)
    return choose_reading(store, run, samples, more_to_come=more_to_come, cut=_cut_keys(attempts)), attempts


def answer_and_read(store: Workspace, plan: Plan, run: Run) -> Result:
    """Buy the answers that `run` lacks, and read each one as it arrives. The result is stored, but not yet scored.

    Raises RunStoppedError if the model cannot go on.
    """
    take, settings = run.take, plan.settings
    next_take = cache(lambda: max(take + 1, fresh_take(store, plan.run.family, plan.requests, take)))
    executor = Executor(plan.meter, store, take, settings.concurrency, lambda each: (each, next_take()))
    samples, fault = [], None
    if not plan.model.stored:  # Then only the texts that come tell which run they belong to.
        results: Results = []
        fault = _fault_of(partial(executor.execute, plan.requests, results.extend))
        samples = [each for request, reply in results for each in read_samples(plan, request, reply)]
        run = choose_reading(store, replace(plan.run, take=take), samples, more_to_come=False)
    warnings = reading_warnings(store, plan.run, run, reader_was_named=plan.reader_was_named)
    with store.db.transaction():
        if settings.fresh:
            Answers(store).open_take(run)
        run = register(store, run, plan.wanted, settings.name)
        if not plan.model.stored:
            store.save_samples(run.id, samples)
    if plan.model.stored:
        run, fault = _buy(plan, _asker(plan, executor), run, next_take)
    result = with_extras(Result.load(store, run), bought=Tokens.of(executor.bought), warnings=warnings)
    if fault:
        raise RunStoppedError(str(fault), result) from fault
    return result


def _buy(plan: Plan, asker: Asker, run: Run, next_take: Callable[[], int]) -> tuple[Run, HarnessError | None]:
    """The run as it is stored afterwards, and what stopped it, if anything did."""
    store, read = asker.executor.store, _reading_of(plan)

    def save_texts(ended: list[Attempts]) -> None:
        if ended:
            store.save_samples(run.id, read(ended))

    fault = _fault_of(partial(asker.ask, plan.requests, save_texts))
    if isinstance(fault, ModelChangedError):
        with store.db.transaction():
            Answers(store).close_take(run)
            Answers(store).open_take(replace(run, take=next_take()))
        fault = HarnessError(f"{fault}. Use --fresh with `harness run` only for a run of the present model")
    if not (cut := _cut_keys(asker.attempts)) <= {*run.provenance.cut_replies}:
        store.save_run(run := replace(run, provenance=replace(run.provenance, cut_replies=sorted(cut))))
    return run, fault


def _asker(plan: Plan, executor: Executor) -> Asker:
    """The answers that a stored run has stay its own, even if an import brings others that would serve."""
    runs = [run for run in executor.store.runs(plan.run.family) if run.take == executor.take]
    used = {sample.request for run in runs for sample in executor.store.samples(run.id) if sample.request}
    return Asker(executor, partial(lacks_its_answer, plan.setup.task, plan.reader.answers), used)


def _reading_of(plan: Plan) -> Callable[[Iterable[Attempts]], list[Sample]]:
    """A function that reads each reply as a sample of every item that asked for it. Two items may have one prompt."""
    by_key = defaultdict(list)
    for request in plan.requests:
        by_key[request.key].append(request)
    return lambda ended: [
        sample
        for each in ended
        for request in by_key[each.planned.key]
        for sample in read_samples(plan, request, each.error or each.reply, each.key)
    ]


def read_samples(plan: Plan, request: Request, reply: Reply | RequestError, key: str | None = None) -> list[Sample]:
    """One sample, or one for each entry of a list. `key` is the one under which the reply is stored."""
    item, first = request.item, request.index
    if isinstance(reply, RequestError):
        return [
            Sample(item.id, first + at, "", "", "failed", error=str(reply)) for at in range(plan.reader.answers or 1)
        ]
    read = plan.reader.samples(reply, item, request.choices, by_likelihood=request.by_likelihood)
    return [
        Sample(item.id, index, reply.text, each.text, each.outcome, key, suspect=each.suspect)
        for index, each in enumerate(read, first)
    ]


def _fault_of(work: Callable[[], None]) -> HarnessError | None:
    """What stopped the work, if anything did."""
    try:
        work()
    except InputError:
        raise
    except HarnessError as error:
        return error
    return None


def _cut_keys(attempts: Sequence[Attempts]) -> set[str]:
    return {key for each in attempts for key in each.replies if each.to_send or key != each.key}
