"""Turn settings into the exact requests of a run. Nothing is bought or stored here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase

from harness.core import records
from harness.core.errors import InputError
from harness.core.interfaces import Model, Task
from harness.core.prompts import Example, Template
from harness.core.records import Dataset, Item, Prompt, Request, derive_seed
from harness.core.runs import DEFAULT_SELECTOR, Samples
from harness.core.text import tidy
from harness.models.protocols import Capabilities, request_identity
from harness.models.registry import Baseline
from harness.runs.examples import ExamplePicker
from harness.runs.session import Setup
from harness.runs.settings import Settings
from harness.tables.files import file_log


@dataclass(frozen=True)
class Plan:
    """A run's requests, with the defaults that were settled on the way."""

    requests: list[Request]
    wanted: list[tuple[Item, int]]
    """Each item with its number of samples."""
    template: Template
    samples: Samples
    shots: int
    seed: int
    by_likelihood: bool
    pool: Dataset | None
    """Where the examples were drawn from."""
    examples_dropped: dict[str, int]
    """For each input whose prompt is short of examples, the number that it lacks."""
    selector: str
    """What chose the examples."""


def make_plan(setup: Setup, model: Model, items: Sequence[Item], settings: Settings, picker: ExamplePicker) -> Plan:
    task, can = setup.task, Capabilities.of(model)
    has_choices = bool(task.choices(items[0]))
    by_likelihood = can.chooses_by_likelihood and has_choices
    template = _template(setup, model, settings, "likelihood" if by_likelihood else model.style)
    shots = (task.shots if settings.shots is None else settings.shots) if template.takes_examples else 0
    if settings.shots and not shots and (can.follows_prompts or can.cacheable):
        raise InputError(f"--shots {settings.shots}: the prompt {template.name} has no {{output}} for examples")
    # The seed picks the examples and orders the options, so it can matter to a model that takes no seed itself.
    seed = settings.seed if can.seeded or shots or (has_choices and not model.template) else 0
    pool = _examples(setup, settings) if shots else None
    if pool:
        picker.prepare(pool, task)
        if Path(setup.data).is_file() and "examples" not in settings.options and pool.name != setup.dataset.name:
            file_log.info("The examples in the prompts come from the data set %s.", pool.name)
    elif picker.label != DEFAULT_SELECTOR:
        file_log.warning("--set select has no effect where the prompts of %s have no examples", model.name)
    samples = settings.samples or default_samples(task, model)
    wanted = sample_counts(items, samples)

    identity, requests, dropped = request_identity(model, by_likelihood), [], {}
    for item, count in wanted:
        examples = picker.pick(item, shots, seed) if pool else []
        presented, options = _present(task, item, seed)
        if options and not by_likelihood:
            examples = [_with_letter(task, example, seed) for example in examples]
        as_chat = model.style == "chat" and not by_likelihood
        prompt, used = _fitting_prompt(template, model, presented, examples, chat=as_chat, best_last=picker.best_last)
        if used < shots:
            dropped[item.input] = shots - used
        for index in range(count):
            if by_likelihood:
                params = {"choices": sorted(options)} | (
                    {} if task.likelihood_per_character else {"per_character": False}
                )
            else:
                params = model.request_params(derive_seed(seed, item.input, index) if can.seeded else 0)
            requests.append(Request(identity, prompt, params, index, item, options, by_likelihood))
    selector = picker.label if pool else DEFAULT_SELECTOR
    return Plan(requests, wanted, template, samples, shots, seed, by_likelihood, pool, dropped, selector)


def _examples(setup: Setup, settings: Settings) -> Dataset:
    try:
        return setup.training_data
    except InputError as error:
        if not settings.shots:
            raise
        raise InputError(f"--shots {settings.shots} needs a train split for its examples. Cause: {error}") from error


def default_samples(task: Task, model: Model) -> int:
    """The task's number, unless the model is a baseline that is defined as a list of a certain length."""
    return model.samples if isinstance(model, Baseline) and model.samples else task.samples


def sample_counts(items: Sequence[Item], samples: Samples) -> list[tuple[Item, int]]:
    if isinstance(samples, int):
        return [(item, samples) for item in items]
    if lacking := [item.input for item in items if not item.references]:
        raise InputError(f"--samples refs: {lacking[0]!r} has no references; give a number instead")
    return [(item, len(item.references)) for item in items]


def _template(setup: Setup, model: Model, settings: Settings, style: str) -> Template:
    can = Capabilities.of(model)
    if settings.prompt and can.cacheable and not can.follows_prompts:
        raise InputError(f"--prompt has no effect on {model.name}, which reads its input in one fixed form")
    if model.template and not (settings.prompt and can.follows_prompts):
        return Template.parse("model's own", model.template)
    prompts = setup.task.prompts
    return Template.load(str(settings.prompt or prompts.get(style) or prompts["text"]), setup.dataset.language)


def _present(task: Task, item: Item, seed: int) -> tuple[Item, tuple[str, ...]]:
    """The item as a prompt sees it, with `{choices}` in multiple choice, and the options in that order."""
    options = records.shuffled(item, task.choices(item), seed)
    return replace(item, meta={**item.meta, "choices": records.lettered(options)}) if options else item, options


def _with_letter(task: Task, example: Example, seed: int) -> Example:
    presented, options = _present(task, example[0], seed)
    return presented, ascii_uppercase[[tidy(option) for option in options].index(example[1])]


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
