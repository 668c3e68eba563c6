"""Carry out a plan: buy the answers that are missing, read every reply, and store the texts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from harness.core.errors import HarnessError, InputError, ModelChangedError, RequestError, listing
from harness.core.interfaces import Model
from harness.core.money import FREE, OWN, Price
from harness.core.provenance import Prompting
from harness.core.records import Reply, Request, Sample
from harness.core.runs import DEFAULT_READER, FIRST_READER, LIKELIHOOD_DECODING, GeneratedSpec, Run
from harness.core.secrets import masked
from harness.core.text import match_key, short
from harness.models.asking import Asker, Attempts
from harness.models.budget import Budget, Meter, listed_price, today
from harness.models.executor import Executor, Results
from harness.models.names import BASELINE
from harness.models.protocols import Capabilities, Trained, request_identity
from harness.reading.readers import Reader, has_own_cleaning, lacks_its_answer
from harness.runs.continuing import choose_reading, choose_take, fresh_take, reading_warnings, register
from harness.runs.examples import SELECTORS
from harness.runs.requests import Plan
from harness.runs.result import Result, RunStoppedError, Tokens, with_extras
from harness.runs.session import Setup
from harness.runs.settings import Settings
from harness.store.answers import Answers, Rescue
from harness.store.workspace import Workspace


class Generation:
    """One model on one plan. `run` is the record that it would make in an empty workspace."""

    def __init__(self, setup: Setup, model: Model, plan: Plan, reader_name: str | None = None) -> None:
        """Without `reader_name`, the default reader is taken."""
        self.model, self.plan, self.reader_was_named = model, plan, bool(reader_name)
        self.meter = Meter(model, None)
        self.reader = Reader(reader_name or _default_reader(setup, model, plan), setup.task)
        self.cacheable = Capabilities.of(model).cacheable
        self.run = _planned_run(setup, model, plan, self.reader.name)

    def spend_from(self, budget: Budget, store: Workspace, own: Price | None) -> None:
        """The price is the user's own, from this command or an earlier one for the same run, or else the listed one."""
        earlier = (run.provenance.price for run in store.runs(self.run.family))
        own = own or next((price for price in earlier if price and price.source == OWN), None)
        self.meter = Meter(self.model, own or listed_price(self.model.identity, today(), self.model.name), budget)
        if self.meter.price != FREE:
            self.run = replace(self.run, provenance=replace(self.run.provenance, price=self.meter.price))

    def locate(self, store: Workspace, fresh: bool) -> tuple[Run, list[Attempts]]:
        """The run that the command continues or starts, and how far its stored answers go. Nothing is written."""
        run, requests = choose_take(store, self.run, self.plan.requests, fresh), self.plan.requests
        if not self.cacheable:
            return choose_reading(store, run, [], more_to_come=False), [Attempts(each, each) for each in requests]
        attempts = self._asker(Executor(self.meter, store, run.take)).look_up(distinct(requests))
        samples = self._samples([each for each in attempts if not each.to_send])
        more_to_come = len(samples) < len(requests)
        return choose_reading(store, run, samples, more_to_come=more_to_come, cut=_cut_keys(attempts)), attempts

    def _asker(self, executor: Executor) -> Asker:
        """The answers that a stored run has stay its own, even if an import brings others that would serve."""
        store = executor.store
        runs = [run for run in store.runs(self.run.family) if run.take == executor.take]
        used = {sample.request for run in runs for sample in store.samples(run.id) if sample.request}
        return Asker(executor, lambda request, reply: lacks_its_answer(self.reader.task, request, reply), used)

    def carry_out(self, store: Workspace, settings: Settings) -> Result:
        """The stored run, not yet scored. Raises RunStoppedError if the model cannot go on."""
        Rescue(store).recover()
        run, _ = self.locate(store, settings.fresh)
        next_take = cache(lambda: max(run.take + 1, fresh_take(store, run.family, self.plan.requests, run.take)))
        executor = Executor(self.meter, store, run.take, settings.concurrency, lambda each: (each, next_take()))
        if self.cacheable:
            warnings = reading_warnings(store, self.run, run, reader_was_named=self.reader_was_named)
            run = self._register(store, run, settings)
            run, fault = self._ask(self._asker(executor), run, next_take)
        else:
            # These answers are not kept, so only the texts that come tell which run they belong to.
            results: Results = []
            fault = _fault_of(partial(executor.execute, self.plan.requests, results.extend))
            samples = [self.sample(request, reply) for request, reply in results]
            run = choose_reading(store, replace(self.run, take=run.take), samples, more_to_come=False)
            warnings = reading_warnings(store, self.run, run, reader_was_named=self.reader_was_named)
            with store.db.transaction():
                run = self._register(store, run, settings)
                store.save_samples(run.id, samples)
        result = with_extras(Result.load(store, run), bought=Tokens.of(executor.bought), warnings=warnings)
        if fault:
            raise RunStoppedError(str(fault), result) from fault
        return result

    def _register(self, store: Workspace, run: Run, settings: Settings) -> Run:
        with store.db.transaction():
            if settings.fresh:
                Answers(store).open_take(run)
            return register(store, run, self.plan.wanted, settings.name)

    def _ask(self, asker: Asker, run: Run, next_take: Callable[[], int]) -> tuple[Run, HarnessError | None]:
        """The run as it is stored afterwards, and what stopped it, if anything did."""
        store = asker.executor.store

        def save(ended: list[Attempts]) -> None:
            if ended:
                store.save_samples(run.id, self._samples(ended))

        fault = _fault_of(partial(asker.ask, distinct(self.plan.requests), save))
        if isinstance(fault, ModelChangedError):
            with store.db.transaction():
                Answers(store).close_take(run)
                Answers(store).open_take(replace(run, take=next_take()))
            fault = HarnessError(f"{fault}. Use --fresh with `harness run` only for a run of the present model")
        if not (cut := _cut_keys(asker.attempts)) <= {*run.provenance.cut_replies}:
            store.save_run(run := replace(run, provenance=replace(run.provenance, cut_replies=sorted(cut))))
        return run, fault

    @cached_property
    def _twins(self) -> dict[str, list[Request]]:
        """The requests by their key. Two items may have one prompt."""
        twins = defaultdict(list)
        for request in self.plan.requests:
            twins[request.key].append(request)
        return twins

    def _samples(self, ended: Sequence[Attempts]) -> list[Sample]:
        """Each reply as a sample of every item that asked for it."""
        pairs = ((twin, each) for each in ended for twin in self._twins[each.planned.key])
        return [self.sample(twin, each.error or each.reply, each.key) for twin, each in pairs]

    def sample(self, request: Request, reply: Reply | RequestError, key: str | None = None) -> Sample:
        """`key` is the one under which the reply is stored."""
        if isinstance(reply, RequestError):
            return Sample(request.item.id, request.index, "", "", "failed", error=str(reply))
        read = self.reader.read(reply, request.item, request.choices, by_likelihood=request.by_likelihood)
        return Sample(request.item.id, request.index, reply.text, read.text, read.outcome, key, suspect=read.suspect)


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


def distinct(requests: Sequence[Request]) -> list[Request]:
    """The first request with each key."""
    first: dict[str, Request] = {}
    for request in requests:
        first.setdefault(request.key, request)
    return list(first.values())


def _default_reader(setup: Setup, model: Model, plan: Plan) -> str:
    """A baseline's text and a likeliest option need no reading, and a task's own `clean` has the last word."""
    is_baseline = model.identity.get("provider") == BASELINE
    return FIRST_READER if is_baseline or plan.by_likelihood or has_own_cleaning(setup.task) else DEFAULT_READER


def _planned_run(setup: Setup, model: Model, plan: Plan, reader: str) -> Run:
    items, seen = [item for item, _ in plan.wanted], set(map(match_key, model.seen))
    trained_on = [item.input for item in items if match_key(item.input) in seen]
    warnings = [*setup.dataset.warnings, *model.warnings(items)]
    if dropped := plan.examples_dropped:
        warnings.append(
            f"{len(dropped)} prompts hold fewer than {plan.shots} examples ({sum(dropped.values())} dropped): "
            "the model's context or the train split is too small"
            + (", or the selector gave too few" if plan.selector not in SELECTORS else "")
        )
    if trained_on:
        shown = listing(map(short, trained_on))
        warnings.append(f"the model was trained or selected on {len(trained_on)} of the items: {shown}")
    spec = GeneratedSpec(
        item_set=setup.item_set(items),
        model=request_identity(model, plan.by_likelihood),
        decoding=LIKELIHOOD_DECODING if plan.by_likelihood else masked(model.params),
        prompt=plan.template.text,
        shots=plan.shots,
        examples_hash=plan.pool.hash if plan.pool else None,
        seed=plan.seed,
        samples=plan.samples,
        reader=reader,
        selector=plan.selector,
    )
    prompting = Prompting(plan.template.name, dict(plan.pool.files) if plan.pool else {}, dropped, trained_on)
    training = model.training_record if isinstance(model, Trained) else None
    provenance = replace(setup.provenance(), prompting=prompting, training=training)
    return Run(model.name, model.name, spec, provenance, warnings)
