"""Turn settings into the exact requests of a run. Nothing is bought or stored here."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from string import ascii_uppercase
from typing import Any

from harness.core import choices
from harness.core.errors import InputError, listing
from harness.core.hashing import derive_seed, digest
from harness.core.interfaces import AnyTask, Metric, Model, ModelSpec, Task
from harness.core.options import Options
from harness.core.plugins import load_task
from harness.core.prompts import Example, Template
from harness.core.records import Dataset, Item, Prompt, Request, Run
from harness.core.text import match_key, tidy
from harness.core.version import library_versions
from harness.metrics.registry import load_metrics
from harness.models.registry import load_model
from harness.runner.settings import Settings

_LIBRARIES = ("openai", "transformers", "tokenizers", "torch", "nltk", "numpy")


class Setup:
    """The task, its metrics and its data. Data is read on first use, after every name has been checked."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.options = Options(settings.options)
        self.chosen: Sequence[Item] = ()
        """Stands in for the data's items, where a run covers a part that --limit did not pick."""
        self.task: Task = load_task(settings.task, self.options)
        self.metrics: list[Metric] = load_metrics(settings.metric_names(self.task.metrics), self.options)
        data = str(settings.data or self.task.data)
        self.dataset: Callable[[], Dataset] = cache(lambda: self._load(data))
        self.training_data: Callable[[], Dataset] = cache(lambda: self.task.training_data(data))

    def _load(self, data: str) -> Dataset:
        dataset = checked(self.task.load(data, self.settings.split))
        for metric in self.metrics:
            metric.language = dataset.language
        return dataset

    def model(self, name: str, options: Options, base_url: str | None = None) -> Model:
        return load_model(
            ModelSpec(name, options, base_url, self.task.one_line, self.training_data, self.task.decoding)
        )

    def items(self) -> Sequence[Item]:
        return self.chosen or self.dataset().items[: self.settings.limit]

    def new_run(self, model: str, spec: dict[str, Any], info: dict[str, Any]) -> Run:
        """A run on this task and data, with what the model's side adds to its identity and its notes."""
        task = self.task
        notes = {
            "columns": task.columns,
            "metrics": list(task.metrics),
            "baselines": list(task.baselines),
            "beside": task.beside,
        }
        return base_run(task, self.dataset(), self.items(), model, spec, notes | info)


def checked(dataset: Dataset) -> Dataset:
    if not dataset.items:
        raise InputError(f"{dataset.name}: no items")
    counts = Counter(item.id for item in dataset.items)
    if twice := [item.input for item in dataset.items if counts[item.id] > 1]:
        raise InputError(f"{dataset.name}: {twice[0]!r} stands there twice; keep one")
    return dataset


def base_run(
    task: AnyTask, dataset: Dataset, items: Sequence[Item], model: str, spec: dict[str, Any], info: dict[str, Any]
) -> Run:
    shared = {
        "task": task.name,
        "task_version": task.version,
        "data_hash": dataset.hash,
        "split": dataset.split,
        "items": digest(sorted(item.id for item in items)),
        "limit": len(items) if len(items) < len(dataset.items) else None,
        **({"task_settings": dict(task.settings)} if task.settings else {}),
    }
    notes = {
        "data": dataset.name,
        "data_files": dict(dataset.files),
        "data_note": dataset.note,
        "language": dataset.language,
    }
    more = {"versions": library_versions(), "warnings": [*dataset.warnings, *info.get("warnings", ())]}
    return Run(model, task.name, model, shared | spec, notes | info | more)


@dataclass(frozen=True)
class Plan:
    run: Run
    wanted: list[tuple[Item, int]]
    requests: list[Request]


def make_plan(setup: Setup, model: Model, settings: Settings) -> Plan:
    task, items = setup.task, setup.items()
    weighs = model.by_likelihood and bool(task.choices(items[0]))
    template = _template(task, model, settings, "likelihood" if weighs else model.style, setup.dataset().language)
    shots = (task.shots if settings.shots is None else settings.shots) if template.takes_examples else 0
    warnings = list(model.warnings(items))
    if settings.shots and not shots and model.stored:
        raise InputError(f"--shots {settings.shots}: the prompt {template.name} has no {{output}} for examples")
    pool = _Pool(setup.training_data(), shots) if shots else None
    samples = settings.samples or task.samples
    wanted = [(item, _sample_count(item, samples)) for item in items]

    requests, shortfall = [], {}
    for item, count in wanted:
        examples = pool.draw(item, settings.seed) if pool else []
        shown, options = _present(task, item, settings.seed)
        if options and not weighs:
            examples = [_with_letter(task, example, settings.seed) for example in examples]
        prompt, used = _fitting_prompt(template, model, shown, examples, chat=model.style == "chat" and not weighs)
        if used < shots:
            shortfall[item.input] = shots - used
        for index in range(count):
            params = model.request_params(derive_seed(settings.seed, item.input, index) if model.stored else 0)
            params = {"choices": sorted(options)} if weighs else params
            requests.append(Request(model.identity, prompt, params, index, item, options, weighs))
    if shortfall:
        warnings.append(
            f"{len(shortfall)} prompts hold fewer than {shots} examples ({sum(shortfall.values())} dropped): "
            "the model's context or the train split is too small"
        )
    seen = set(map(match_key, model.seen))
    if overlap := [item.input for item in items if match_key(item.input) in seen]:
        warnings.append(f"the model was trained or selected on {len(overlap)} of the items: {listing(overlap)}")

    spec = {
        "model": model.identity,
        "decoding": {"choose": "likelihood"} if weighs else model.params,
        "prompt": template.text,
        "shots": shots,
        "examples_hash": pool.data.hash if pool else None,
        "seed": settings.seed if model.stored else 0,
        "samples": samples,
    }
    info = {
        "prompt_name": template.name,
        "example_files": dict(pool.data.files) if pool else {},
        "examples_dropped": shortfall,
        "seen_in_training": overlap,
        "warnings": warnings,
    }
    return Plan(setup.new_run(model.name, spec, info), wanted, requests)


def _template(task: Task, model: Model, settings: Settings, style: str, language: str) -> Template:
    if model.template and not (settings.prompt and model.stored):
        return Template.parse("model's own", model.template)
    return Template.load(str(settings.prompt or task.prompts.get(style) or task.prompts["text"]), language)


def _present(task: Task, item: Item, seed: int) -> tuple[Item, tuple[str, ...]]:
    """The item as a prompt sees it, with `{choices}` in multiple choice, and the options in that order."""
    options = choices.shuffled(item, task.choices(item), seed)
    return replace(item, meta={**item.meta, "choices": choices.lettered(options)}) if options else item, options


def _with_letter(task: Task, example: Example, seed: int) -> Example:
    shown, options = _present(task, example[0], seed)
    return shown, ascii_uppercase[[tidy(option) for option in options].index(example[1])]


def _sample_count(item: Item, samples: int | str) -> int:
    if isinstance(samples, int):
        return samples
    if not item.references:
        raise InputError(f"--samples refs: {item.input!r} has no references; give a number instead")
    return len(item.references)


class _Pool:
    """Draws examples by hashing, so they depend on (seed, item) alone: not on order or on Python's version."""

    def __init__(self, data: Dataset, shots: int) -> None:
        usable = sorted((item for item in data.items if item.references), key=lambda item: item.input)
        if not usable:
            raise InputError(f"{data.name}: has no references to show as examples")
        self.data, self.shots = data, shots
        self.candidates = [(match_key(item.input), item, sorted(item.references)) for item in usable]

    def draw(self, item: Item, seed: int) -> list[Example]:
        """The first steps of a Fisher-Yates shuffle. An item is never its own example."""
        own, size = match_key(item.input), len(self.candidates)
        moved: dict[int, int] = {}
        examples: list[Example] = []
        for step in range(size):
            pick = step + derive_seed("example", seed, item.input, step) % (size - step)
            key, example, references = self.candidates[moved.get(pick, pick)]
            moved[pick] = moved.get(step, step)
            if key != own:
                chosen = references[derive_seed("reference", seed, item.input, step) % len(references)]
                examples.append((example, tidy(chosen)))
            if len(examples) == self.shots:
                break
        return examples


def _fitting_prompt(
    template: Template, model: Model, item: Item, examples: list[Example], chat: bool
) -> tuple[Prompt, int]:
    """The prompt with as many whole examples as the model's context holds."""
    for used in range(len(examples), -1, -1):
        prompt = template.render(item, examples[:used], chat=chat)
        if model.fits(prompt):
            return prompt, used
    raise InputError(
        f"the prompt for {item.input[:60]!r} does not fit {model.name}'s context, even with no examples. "
        "Shorten it, or lower --set max_tokens=N"
    )
