"""From settings to the exact requests of a run. Nothing is bought or stored here."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from harness.core.errors import InputError, listing
from harness.core.interfaces import Model, Task
from harness.core.languages import unsupported
from harness.core.money import FREE, OWN, Price
from harness.core.options import Options, is_taken
from harness.core.plugins import shipped_tasks
from harness.core.prompts import WORDLESS, Example, Template
from harness.core.provenance import Prompting
from harness.core.records import CONTEXT, Dataset, Item, Prompt, Request, derive_seed, digest
from harness.core.runs import (
    DEFAULT_SELECTOR,
    FIRST_READER,
    LIKELIHOOD_DECODING,
    NUMBER_READER,
    GeneratedSpec,
    Run,
    Samples,
)
from harness.core.secrets import masked
from harness.core.text import counted, match_key, short, tidy
from harness.models.budget import Meter, own_price
from harness.models.names import BASELINE
from harness.models.protocols import follows_prompts, is_seeded, request_identity
from harness.models.registry import Baseline
from harness.reading.readers import Reader, default_reader
from harness.runs.examples import SELECTORS, ExamplePicker
from harness.runs.session import Setup
from harness.runs.settings import MOST_REQUESTS, MOST_SAMPLES, Settings
from harness.store.answers import Answers
from harness.tables.files import file_log

if TYPE_CHECKING:
    from harness.judges.judging import Judging

_MOST_POINTS, _MOST_ANSWERS = 101, 99


@dataclass
class Plan:
    """One run, with every setting checked and every request worked out."""

    setup: Setup
    settings: Settings
    """The setup's own, except in the plan of a baseline."""
    run: Run
    """The record that the plan would make in an empty workspace."""
    wanted: list[tuple[Item, int]]
    """Each item with its number of samples."""
    requests: list[Request]
    meter: Meter
    """The model with its price, and the budget that it is charged to."""
    reader: Reader
    reader_was_named: bool
    judge: "Judging | None" = None
    is_baseline: bool = False

    @property
    def model(self) -> Model:
        return self.meter.model


def plan_requests(setup: Setup, *, check_model: bool) -> Plan:
    settings = setup.settings
    if isinstance(settings.samples, int) and settings.samples > MOST_SAMPLES:
        raise InputError(f"--samples {settings.samples}: the limit is {MOST_SAMPLES:,} samples for each item")
    if settings.corpus:
        raise InputError(f"--corpus is for probes and `harness overlap`, not for {setup.task.name}")
    return _plan(setup, settings, setup.options, None, check_model=check_model)


def plan_baseline(setup: Setup, name: str, items: Sequence[Item], samples: Samples | None) -> Plan:
    """A task may name any model as its baseline, so its requests are charged like the others."""
    settings = Settings(task=setup.settings.task, model=name, samples=samples)
    options = Options({} if setup.has_baseline(name) else {"reader": setup.task.reader or FIRST_READER})
    return replace(_plan(setup, settings, options, items, check_model=False), is_baseline=True)


def _plan(
    setup: Setup, settings: Settings, options: Options, items: Sequence[Item] | None, *, check_model: bool
) -> Plan:
    """Settle the defaults, and make a request for each sample of each item. Without `items`, they are the setup's."""
    task, (with_context, answers) = setup.task, _form_of_prompt(setup.task, options, settings)
    model = setup.model(settings.model, options, settings.base_url, answers)
    named, select = options.get("reader", str), options.get("select", str, DEFAULT_SELECTOR)
    reader, price = Reader(named or default_reader(task), task), own_price(options)
    picker = setup.session.reuse(
        "selector", (select, settings.task, setup.data), options, partial(ExamplePicker, select)
    )
    options.refuse_unknown(setup.optional)
    with setup.store() as store:
        if check_model and not Answers(store).has_any_from(model.identity):  # A stored run needs no key.
            model.check()

    items = setup.items if items is None else items  # The data is read only once the names have been checked.
    samples = answers or settings.samples or (isinstance(model, Baseline) and model.samples) or task.samples
    answers = answers if follows_prompts(model) else 0  # A baseline has no prompt, and gives that many samples.
    wanted = _sample_counts(items, samples)
    has_choices = bool(task.choices(items[0]))
    by_likelihood = model.by_likelihood and (has_choices or bool(_points_of_scale(task)))
    template = _template(setup, model, settings, "likelihood" if by_likelihood else model.style, with_context, answers)
    shots = (task.shots if settings.shots is None else settings.shots) if template.takes_examples else 0
    if settings.shots and not shots and (follows_prompts(model) or model.stored):
        raise InputError(f"--shots {settings.shots}: the prompt {template.name} has no {{output}} for examples")
    # The seed picks the examples and orders the options, so it can matter to a model that takes no seed itself.
    seed = settings.seed if is_seeded(model) or shots or (has_choices and not model.template) else 0
    pool = _example_pool(setup, settings, picker) if shots else None
    if not pool and picker.label != DEFAULT_SELECTOR:
        file_log.warning("--set select has no effect where the prompts of %s have no examples", model.name)
    is_plain = not task.reader and (by_likelihood or model.identity.get("provider") == BASELINE)
    if not named and (is_plain or setup.has_baseline(model.name)):
        reader = Reader(FIRST_READER, task)  # A baseline's text and a likeliest option need no reading.
    shown = {item.id: own for item in (*items, *(pool.items if pool else ())) if (own := template.columns_shown(item))}
    spec = GeneratedSpec(
        item_set=setup.item_set(items),
        model=request_identity(model, by_likelihood),
        decoding=LIKELIHOOD_DECODING if by_likelihood else masked(model.params),
        prompt=template.text,
        shots=shots,
        examples_hash=pool.hash if pool else None,
        seed=seed,
        samples=samples,
        reader=reader.name,
        selector=picker.label if pool else DEFAULT_SELECTOR,
        answers=answers,
        columns_hash=digest(shown) if shown else "",
    )
    requests, dropped = _requests(task, model, spec, template, picker, wanted)
    seen = set(map(match_key, model.seen))
    trained_on = [item.input for item in items if match_key(item.input) in seen]
    prompting = Prompting(template.name, dict(pool.files) if pool else {}, dropped, trained_on)
    provenance = replace(setup.provenance(), prompting=prompting, training=getattr(model, "training_record", None))
    warnings = [*setup.dataset.warnings, *model.warnings(items), *_prompt_warnings(spec, prompting)]
    run = Run(model.name, model.name, spec, provenance, warnings)
    meter = Meter(model, price or _earlier_price(setup, run), setup.session.budget)
    if meter.price != FREE:
        run = replace(run, provenance=replace(provenance, price=meter.price))
    return Plan(setup, settings, run, wanted, requests, meter, replace(reader, answers=answers), bool(named))


def _form_of_prompt(task: Task, options: Options, settings: Settings) -> tuple[bool, int]:
    """Whether it shows the context, and how long a list it asks for. A key that the task has read is its own."""
    with_context = is_taken(options, "context") or options.get("context", bool, True)
    answers = 0 if is_taken(options, "answers") else options.get("answers", int, 0, within=(1, _MOST_ANSWERS))
    if answers and not task.paraphrases:
        raise InputError(f"--set answers asks for a list of paraphrases, and {task.name} has one answer for an item")
    if answers and settings.samples not in (None, 1, answers):
        raise InputError(f"--set answers={answers} gives each item that many samples, so leave out --samples")
    return with_context, answers


def _requests(
    task: Task,
    model: Model,
    spec: GeneratedSpec,
    template: Template,
    picker: ExamplePicker,
    wanted: Sequence[tuple[Item, int]],
) -> tuple[list[Request], dict[str, int]]:
    """Also, for each input whose prompt is short of examples, the number that it lacks."""
    requests, dropped, seed, by_likelihood = [], {}, spec.seed, spec.by_likelihood
    points = _points_of_scale(task) if by_likelihood else ()
    as_chat = model.style == "chat" and not by_likelihood
    for item, count in wanted:
        examples = picker.pick(item, spec.shots, seed) if spec.shots else []
        presented, options = _present(task, item, seed)
        if options and not by_likelihood:
            examples = [_with_letter(task, example, seed) for example in examples]
        if spec.answers:
            examples = [_as_list(example, spec.answers, seed) for example in examples]
        prompt, used = _fitting_prompt(template, model, presented, examples, chat=as_chat, best_last=picker.best_last)
        if used < spec.shots:
            dropped[item.input] = spec.shots - used
        for index in range(1 if spec.answers else count):
            if by_likelihood and not options:
                params: dict[str, Any] = {"choices": sorted(points), "expected": True}
            elif by_likelihood:
                whole = {} if task.likelihood_per_character else {"per_character": False}
                params = {"choices": sorted(options), **whole}
            else:
                params = model.request_params(derive_seed(seed, item.input, index) if is_seeded(model) else 0)
            requests.append(Request(spec.model, prompt, params, index, item, options or points, by_likelihood))
    return requests, dropped


def _points_of_scale(task: Task) -> tuple[str, ...]:
    """The whole numbers over which a local model's rating is averaged. There are none if it must write its rating.

    If one number begins another, each gets a full stop. Otherwise the likelihood of 1 would include that of 10.
    """
    if not (task.scale and task.reader == NUMBER_READER and "likelihood" in task.prompts):
        return ()
    points = range(math.ceil(task.scale[0]), math.floor(task.scale[1]) + 1)
    if not 1 < len(points) <= _MOST_POINTS:
        return ()
    return tuple(f"{point}{'.' if max(map(abs, points)) > 9 else ''}" for point in points)


def _earlier_price(setup: Setup, run: Run) -> Price | None:
    """The price that the user gave in an earlier command for the same run."""
    with setup.store() as store:
        prices = [each.provenance.price for each in store.runs(run.family)]
    return next((price for price in prices if price and price.source == OWN), None)


def _sample_counts(items: Sequence[Item], samples: Samples) -> list[tuple[Item, int]]:
    if samples == "refs" and (lacking := [item.input for item in items if not item.references]):
        raise InputError(f"--samples refs: {lacking[0]!r} has no references; give a number instead")
    wanted = [(item, samples if isinstance(samples, int) else len(item.references)) for item in items]
    if (total := sum(count for _, count in wanted)) > MOST_REQUESTS:
        raise InputError(
            f"this run has {total:,} requests, and the limit is {MOST_REQUESTS:,}. Lower --samples, or use --limit"
        )
    return wanted


def _example_pool(setup: Setup, settings: Settings, picker: ExamplePicker) -> Dataset:
    try:
        pool = setup.training_data()
    except InputError as error:
        if not settings.shots:
            raise
        raise InputError(f"--shots {settings.shots} needs a train split for its examples. Cause: {error}") from error
    is_ours = "examples" not in settings.options and pool.stated_language and pool.name != setup.as_loaded.name
    if is_ours and pool.language != (language := setup.dataset.language):
        remedy = "Give examples in its language with --set examples=FILE, or none with --shots 0"
        raise unsupported(
            f"the examples from {pool.name} are {'Chinese' if pool.language == 'zh' else 'English'}", language, remedy
        )
    picker.prepare(pool, setup.task)
    if Path(setup.data).is_file() and "examples" not in settings.options and pool.name != setup.dataset.name:
        file_log.info("The examples in the prompts come from the data set %s.", pool.name)
    return pool


def _template(setup: Setup, model: Model, settings: Settings, style: str, with_context: bool, answers: int) -> Template:
    if settings.prompt and model.stored and not follows_prompts(model):
        raise InputError(f"--prompt has no effect on {model.name}, which reads its input in one fixed form")
    if model.template and not (settings.prompt and follows_prompts(model)):
        if answers:
            raise InputError(f"--set answers: {model.name} was trained to write one answer. Use --samples instead")
        return Template.parse("model's own", model.template)
    prompts, dataset, language = setup.task.prompts, setup.dataset, setup.dataset.language
    style = style if style in prompts else "text"
    fitting = settings.prompt or prompts.get(f"{style}-{language}")
    name, owner = str(fitting or prompts[style]), "your own" if settings.prompt else "task's own"
    template = Template.load(name, language, as_list=bool(answers), owner=owner)
    is_in_our_task = template.name == "task's own" and settings.task in shipped_tasks()
    if (template.language == "en" or is_in_our_task) and language != "en" and not fitting and follows_prompts(model):
        remedy = 'Give a prompt in its language with --prompt, as a file or as a text such as "Was ist {input}?"'
        raise unsupported("the task's prompt is English", language, remedy)
    is_ours = template.language or template.name in WORDLESS or is_in_our_task
    if not with_context:
        template = template.without_context()
    elif is_ours and any(item.context for item in dataset.items):
        template = template.with_context(template.language or language)
    elif "{context}" in template.text and not any(item.context or CONTEXT in item.columns for item in dataset.items):
        raise InputError(f"prompt {template.name}: has {{context}}, but {dataset.name} has no column `context`")
    if answers and not re.search(rf"{{answers}}|\b{answers}\b", template.text):
        raise InputError(f"prompt {template.name}: with --set answers, it must ask for a list of {{answers}} entries")
    return Template.parse(template.name, template.text.replace("{answers}", str(answers))) if answers else template


def shuffled(item: Item, choices: Sequence[str], seed: int) -> tuple[str, ...]:
    """The order depends on (seed, item, text) alone, so the file's order cannot give the answer away."""
    if len(choices) > len(ascii_uppercase):
        raise InputError(f"{item.input!r} has {len(choices)} options; the limit is {len(ascii_uppercase)}")
    return tuple(sorted(choices, key=lambda choice: derive_seed("choice", seed, item.input, choice)))


def _present(task: Task, item: Item, seed: int) -> tuple[Item, tuple[str, ...]]:
    """The item as a prompt sees it, with `{choices}` in multiple choice, and the options in that order."""
    options = shuffled(item, task.choices(item), seed)
    lettered = "\n".join(f"{letter}. {option}" for letter, option in zip(ascii_uppercase, options, strict=False))
    return replace(item, meta={**item.meta, "choices": lettered}) if options else item, options


def _with_letter(task: Task, example: Example, seed: int) -> Example:
    presented, options = _present(task, example[0], seed)
    return presented, ascii_uppercase[[tidy(option) for option in options].index(example[1])]


def _as_list(example: Example, length: int, seed: int) -> Example:
    """The chosen reference, and then as many others as there are."""
    item, first = example
    others = sorted({*map(tidy, item.references)} - {first}, key=lambda text: derive_seed("entry", seed, text))
    return item, "\n".join(f"{number}. {text}" for number, text in enumerate([first, *others][:length], 1))


def _fitting_prompt(
    template: Template, model: Model, item: Item, examples: list[Example], *, chat: bool, best_last: bool
) -> tuple[Prompt, int]:
    """The prompt with as many of the best examples as the model's context holds."""
    for used in range(len(examples), -1, -1):
        prompt = template.render(item, examples[:used][:: -1 if best_last else 1], chat=chat)
        if model.fits(prompt):
            return prompt, used
    raise InputError(
        f"the prompt for {item.input[:60]!r} does not fit {model.name}'s context, even with no examples. "
        "Shorten it, or lower --set max_tokens=N"
    )


def _prompt_warnings(spec: GeneratedSpec, prompting: Prompting) -> list[str]:
    warnings = []
    if dropped := prompting.examples_dropped:
        warnings.append(
            f"{counted(len(dropped), 'prompt holds', 'prompts hold')} fewer than {counted(spec.shots, 'example')} "
            f"({sum(dropped.values())} dropped): the model's context or the train split is too small"
            + (", or the selector gave too few" if spec.selector not in SELECTORS else "")
        )
    if seen := prompting.seen_in_training:
        warnings.append(f"the model was trained or selected on {len(seen)} of the items: {listing(map(short, seen))}")
    return warnings
