"""The way from settings to a stored and scored run, with the task's baselines beside it."""

from collections.abc import Callable, Sequence
from functools import partial

from harness.core.errors import InputError, listing
from harness.core.options import Options
from harness.core.records import Item, Sample
from harness.core.runs import DEFAULT_SELECTOR, FIRST_READER, ProbeSpec, Run
from harness.models.budget import own_price
from harness.reading.readers import READERS
from harness.runs.answers import Generation
from harness.runs.continuing import register
from harness.runs.examples import ExamplePicker
from harness.runs.requests import default_samples, make_plan, sample_counts
from harness.runs.result import Result, with_extras
from harness.runs.scoring import describe_run, score_run
from harness.runs.session import Session, Setup
from harness.runs.settings import MOST_REQUESTS, MOST_SAMPLES, Settings
from harness.store.answers import Answers
from harness.store.workspace import Workspace

OptionsCheck = Callable[[Options], None]
"""Called once every part has read its settings. It refuses those that none has taken."""


def plan_generation(
    settings: Settings, session: Session, *, check_model: bool, check_options: OptionsCheck = Options.refuse_unknown
) -> tuple[Setup, Generation]:
    """Check every setting and work out the requests. `check_model` also makes sure that the model can be asked."""
    if isinstance(settings.samples, int) and settings.samples > MOST_SAMPLES:
        raise InputError(f"--samples {settings.samples}: the limit is {MOST_SAMPLES:,} samples for each item")
    setup = Setup(settings, session)
    if settings.corpus:
        raise InputError(f"--corpus is for probes and `harness overlap`, not for {setup.task.name}")
    model = setup.model(settings.model, setup.options, settings.base_url)
    reader = setup.options.choice("reader", READERS, "") if setup.options.get("reader", str) else None
    picker = _picker(setup)
    price = own_price(setup.options)
    check_options(setup.options)
    with setup.session.store(settings.workspace) as store:
        # A run whose answers are all stored needs no key.
        if check_model and not Answers(store).has_any_from(model.identity):
            model.check()
        samples = settings.samples or default_samples(setup.task, model)
        total = sum(count for _, count in sample_counts(setup.items, samples))
        if total > MOST_REQUESTS:
            raise InputError(
                f"this run has {total:,} requests, and the limit is {MOST_REQUESTS:,}. Lower --samples, or use --limit"
            )
        generation = Generation(setup, model, make_plan(setup, model, setup.items, settings, picker), reader)
        generation.spend_from(session.budget, store, price)
    return setup, generation


def generate_with_baselines(setup: Setup, generation: Generation) -> Result:
    """Raises RunStoppedError if the model cannot go on."""
    return _with_baselines(setup, _generate_and_score(setup, generation, setup.settings))


def store_and_score(setup: Setup, run: Run, wanted: Sequence[tuple[Item, int]], samples: Sequence[Sample]) -> Result:
    """Store a run whose texts were written elsewhere."""
    with setup.session.store(setup.settings.workspace, create=True) as store:
        with store.db.transaction():
            run = register(store, run, wanted, setup.settings.name)
            store.save_samples(run.id, samples)
        result = _score(store, setup, Result.load(store, run), setup.settings)
    return _with_baselines(setup, result)


def _picker(setup: Setup) -> ExamplePicker:
    options = setup.options
    name = options.get("select", str, DEFAULT_SELECTOR)
    return setup.session.reuse(
        "selector", (name, setup.settings.task, setup.data), options, partial(ExamplePicker, name)
    )


def _generate_and_score(setup: Setup, generation: Generation, settings: Settings) -> Result:
    with setup.session.store(settings.workspace, create=True) as store, store.working_on(generation.run.family):
        scored_before = {run.id: store.scorer_sources(run.id) for run in store.runs(generation.run.family)}
        result = _score(store, setup, generation.carry_out(store, settings), settings)
    if dropped := [name for name in scored_before.get(result.id, ()) if name not in result.scores]:
        warning = f"the scores {listing(dropped)} covered only the earlier answers. `harness rescore` adds them again"
        return with_extras(result, warnings=[*result.extras.warnings, warning])
    return result


def _score(store: Workspace, setup: Setup, result: Result, settings: Settings) -> Result:
    if result.run.item_set.limit:
        store.save_dataset(setup.dataset)
    return score_run(store, describe_run(store, result, setup.task), setup.scorers, check=settings.verify)


def _with_baselines(setup: Setup, result: Result) -> Result:
    """Run and store the task's baselines on the same items, with the same number of samples."""
    if not result.outputs or isinstance(spec := result.run.spec, ProbeSpec):
        return result
    samples, items = None if spec.samples == "varied" else spec.samples, [item for item, _ in result.wanted]
    settings = Settings(task=setup.settings.task, samples=samples, workspace=setup.settings.workspace)

    def run_baseline(name: str, _: Options) -> Result:
        return _generate_and_score(setup, plan_baseline(setup, name, items, settings), settings)

    key = (repr(spec.item_set), samples, *(id(loaded.scorer) for loaded in setup.scorers))
    baselines = {
        name: setup.session.reuse("baseline", (name, setup.data, *key), Options(), partial(run_baseline, name))
        for name in setup.task.baselines
        if name != result.run.model
    }
    return with_extras(result, baselines=baselines)


def plan_baseline(setup: Setup, name: str, items: Sequence[Item], settings: Settings) -> Generation:
    """A task may name any model as its baseline, so its requests are charged like the others."""
    model = setup.model(name, Options())
    plan = make_plan(setup, model, items, settings, ExamplePicker(DEFAULT_SELECTOR, Options()))
    generation = Generation(setup, model, plan, FIRST_READER)
    with setup.session.store(settings.workspace) as store:
        generation.spend_from(setup.session.budget, store, None)
    return generation
