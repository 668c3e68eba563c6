"""Carry out a plan: buy the answers that are missing, read every reply, and store the texts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from harness.core.errors import HarnessError, InputError, RequestError, listing
from harness.core.interfaces import Model
from harness.core.money import FREE, OWN, Price
from harness.core.provenance import Prompting
from harness.core.records import Reply, Request, Sample
from harness.core.runs import Run
from harness.core.secrets import masked
from harness.core.specs import DEFAULT_READER, FIRST_READER, LIKELIHOOD_DECODING, GeneratedSpec
from harness.core.text import match_key, short
from harness.models.budget import Budget, Meter
from harness.models.capabilities import Capabilities
from harness.models.executor import Deliver, Executor, Results
from harness.models.names import BASELINE
from harness.models.prices import listed_price, today
from harness.models.protocols import Trained, request_identity
from harness.reading.readers import Reader, has_own_cleaning
from harness.runner.limiting import limit_warnings
from harness.runner.placing import choose_reading, choose_take, judged_before_upgrade, reading_warnings, register
from harness.runner.plan import Plan
from harness.runner.result import Result, RunStoppedError, Tokens, with_extras
from harness.runner.selecting import SELECTORS
from harness.runner.settings import Settings
from harness.runner.setup import Setup
from harness.store.answers import Answers
from harness.store.rescue import Rescue
from harness.store.workspace import Workspace


class Generation:
    """One model on one plan. `run` is the record that it would make in an empty workspace."""

    def __init__(self, setup: Setup, model: Model, plan: Plan, reader_name: str | None = None) -> None:
        """Without `reader_name`, the default reader is taken."""
        self.model, self.plan, self.reader_was_named = model, plan, bool(reader_name)
        self.meter = Meter(model, None)
        self.reader = Reader(reader_name or _default_reader(setup, model, plan), setup.task)
        self._notes: list[str] = []
        self.cacheable = Capabilities.of(model).cacheable
        self.run = _planned_run(setup, model, plan, self.reader.name)

    def spend_from(self, budget: Budget, store: Workspace, own: Price | None) -> None:
        """The price is the user's own, from this command or an earlier one for the same run, or else the listed one."""
        earlier = (run.provenance.price for run in store.runs(self.run.family))
        own = own or next((price for price in earlier if price and price.source == OWN), None)
        self.meter = Meter(self.model, own or listed_price(self.model.identity, today()), budget)
        if self.meter.price != FREE:
            self.run = replace(self.run, provenance=replace(self.run.provenance, price=self.meter.price))

    def locate(self, store: Workspace, fresh: bool) -> tuple[Run, dict[str, Reply]]:
        """The run that the command continues or starts, and its stored answers by key. Nothing is written."""
        self._continue_a_run_that_holds_a_key(store)
        run, requests = choose_take(store, self.run, self.plan.requests, fresh), self.plan.requests
        known = Executor(self.meter, store, run.take).stored(requests)
        samples = [self.sample(request, known[request.key]) for request in requests if known and request.key in known]
        more_to_come = self.cacheable and len(samples) < len(requests)
        chosen = choose_reading(store, run, samples, more_to_come=more_to_come)
        is_new_reading = self.reader.name == DEFAULT_READER and not self.reader_was_named and not store.run(chosen.id)
        if is_new_reading and (judged := judged_before_upgrade(store, run)):
            self._keep_first_reader(store, judged, samples)
            return self.locate(store, fresh)
        return chosen, known

    def _continue_a_run_that_holds_a_key(self, store: Workspace) -> None:
        """Store format 1 kept a key in `extra` as it was, and the key is part of such a run's id."""
        spec = self.run.spec
        assert isinstance(spec, GeneratedSpec)
        unmasked = replace(self.run, spec=replace(spec, decoding=self.model.params))
        if not spec.by_likelihood and unmasked.family != self.run.family and store.runs(unmasked.family):
            self.run = unmasked
            self._notes.append(
                "an earlier release stored a key from --set extra in this workspace. It is hidden in all output, but "
                "revoke it before you share the workspace's file"
            )

    def _keep_first_reader(self, store: Workspace, judged: Run, samples: Sequence[Sample]) -> None:
        """New texts would need new verdicts, and a command that is repeated after an upgrade must buy nothing."""
        stored = {(sample.item, sample.index): sample.text for sample in store.samples(judged.id)}
        changed = sum(stored.get((sample.item, sample.index)) != sample.text for sample in samples)
        self._notes.append(
            f"run {judged.id} keeps the reader {FIRST_READER}, because a model has judged its texts. The default "
            f"reader would change {changed:,} of them: add --set reader={DEFAULT_READER} for that run, whose new "
            "texts a judge must be asked about"
        )
        assert isinstance(self.run.spec, GeneratedSpec)
        self.reader = replace(self.reader, name=FIRST_READER)
        self.run = replace(self.run, spec=replace(self.run.spec, reader=FIRST_READER))

    def carry_out(self, store: Workspace, settings: Settings) -> Result:
        """The stored run, not yet scored. Raises RunStoppedError if the model cannot go on."""
        Rescue(store).recover()
        run, _ = self.locate(store, settings.fresh)
        executor = Executor(self.meter, store, run.take, settings.concurrency)
        if self.cacheable:
            warnings = self._warnings(store, run)
            run = self._register(store, run, settings)
            fault = self._execute(executor, self._saver(store, run))
        else:
            # These answers are not kept, so only the texts that come tell which run they belong to.
            results: Results = []
            fault = self._execute(executor, results.extend)
            samples = [self.sample(request, reply) for request, reply in results]
            run = choose_reading(store, replace(self.run, take=run.take), samples, more_to_come=False)
            warnings = self._warnings(store, run)
            with store.db.transaction():
                run = self._register(store, run, settings)
                store.save_samples(run.id, samples)
        result = with_extras(Result.load(store, run), bought=Tokens.of(executor.bought), warnings=warnings)
        if fault:
            raise RunStoppedError(str(fault), result) from fault
        return result

    def _warnings(self, store: Workspace, run: Run) -> list[str]:
        return [*self._notes, *reading_warnings(store, self.run, run, reader_was_named=self.reader_was_named)]

    def _register(self, store: Workspace, run: Run, settings: Settings) -> Run:
        with store.db.transaction():
            if settings.fresh:
                Answers(store).open_take(run)
            return register(store, run, self.plan.wanted, settings.name)

    def _saver(self, store: Workspace, run: Run) -> Deliver:
        """Stores each reply as a sample of every item that asked for it, since two items may have one prompt."""
        sharing = defaultdict(list)
        for request in self.plan.requests:
            sharing[request.key].append(request)

        def save(results: Results) -> None:
            if samples := [self.sample(twin, reply) for request, reply in results for twin in sharing[request.key]]:
                store.save_samples(run.id, samples)

        return save

    def _execute(self, executor: Executor, deliver: Deliver) -> HarnessError | None:
        """Returns what stopped the run, if anything did."""
        requests = distinct(self.plan.requests) if self.cacheable else self.plan.requests
        try:
            executor.execute(requests, deliver)
        except InputError:
            raise
        except HarnessError as error:
            return error
        return None

    def sample(self, request: Request, reply: Reply | RequestError) -> Sample:
        if isinstance(reply, RequestError):
            return Sample(request.item.id, request.index, "", "", "failed", error=str(reply))
        read = self.reader.read(reply, request.item, request.choices, by_likelihood=request.by_likelihood)
        key = request.key if self.cacheable else None
        return Sample(request.item.id, request.index, reply.text, read.text, read.outcome, key, suspect=read.suspect)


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
    warnings += limit_warnings(setup.dataset.items, setup.settings.limit, setup.settings.limit_seed, setup.strata)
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
        exam=setup.exam(items),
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
