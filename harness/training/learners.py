"""The kinds of model that `harness train` can start from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.core.errors import InputError, listing
from harness.core.interfaces import ModelSpec, Task
from harness.core.options import Options, is_taken
from harness.core.plugins import blamed_on, load_method, warnings_of
from harness.core.prompts import Template
from harness.core.records import MEANING, Dataset, Item, Request, derive_seed
from harness.core.runs import DEFAULT_READER
from harness.core.stats import exact_mean
from harness.local.checkpoints import Checkpoint, is_encoder, lossy, quiet_transformers
from harness.local.classifier import AUTO_CLASS, input_format
from harness.local.model import Local
from harness.metrics.registry import load_scorers
from harness.metrics.scorer import measure, prepare
from harness.models.names import UNTRAINED, checkpoint_name
from harness.models.protocols import Generates
from harness.reading.readers import Reader
from harness.training.examples import text_pairs, tokenize
from harness.training.new_pairs import NO_AUGMENTATION
from harness.training.objective import DEFAULT_OBJECTIVE, OBJECTIVES, Objective
from harness.training.plan import ENCODER_RECIPES, RECIPES, UNTRAINED_RECIPES, Fitted, Recipe, Splits, TrainingPlan
from harness.training.untrained import Untrained

# Teaching an encoder to choose among a task's options.


def shared_options(task: Task, splits: Splits, model: str) -> list[str]:
    """The labels of the classifier."""
    found = {tuple(sorted(task.choices(item))) for item in (*splits.train, *splits.dev)}
    if len(found) > 1 or not min(found):
        raise InputError(
            f"{model} is not a seq2seq model; try t5-base. An encoder can only learn a task whose items all have the "
            "same options, such as idioms"
        )
    return list(found.pop())


def fit_encoder(base: Checkpoint, objective: Objective, label: str, course: TrainingPlan) -> Fitted:
    """`label` names the objective, which has been prepared."""
    from transformers import set_seed

    from harness.training import encoder_fitting, fitting  # They import torch, which takes seconds.

    train, dev = course.splits.train, course.splits.dev
    labels = shared_options(course.task, course.splits, base.name)
    set_seed(course.recipe.seed)  # The classifier's weights are drawn while the network loads.
    names = {"id2label": dict(enumerate(labels)), "label2id": {name: at for at, name in enumerate(labels)}}
    network = base.load(AUTO_CLASS, dtype="float32", ignore_mismatched_sizes=True, **names)
    tokenizer = base.load("AutoTokenizer")
    with quiet_transformers():
        trainer = encoder_fitting.EncoderTrainer(network, tokenizer, course, objective, label)
        fitting.fit_and_save(trainer, tokenizer, course.final)
    warnings = [*warnings_of(objective), *trainer.marker.warnings([*train, *dev])]
    return Fitted(trainer.state, {"train": len(train), "dev": len(dev)}, warnings)


# Choose a fine-tuned model's sampling temperature on dev.

_SAMPLES = 560
"""Samples for each temperature: small dev sets are drawn several times, large ones in part."""


def choose_temperature(
    task: Task, model: Local, template: Template, dev: Sequence[Item], recipe: Recipe
) -> tuple[float, list[dict[str, float]]]:
    """The temperature with the highest mean of best match and coverage, and the figures of all of them.

    Best match alone would always pick the coldest. BERTScore is left out: it is slow, and barely moves.
    So is meaning, which is slow and has no coverage.
    """
    names = [name for name in task.metrics if name not in ("bertscore", MEANING)]
    scorers = [loaded.scorer for loaded in load_scorers(names, Options())]
    if len(recipe.temperatures) == 1 or not scorers:
        return recipe.temperatures[0], []
    for scorer in scorers:
        prepare(scorer, Dataset("dev", "dev", tuple(dev)))
    model.load()
    dev, k = dev[: _SAMPLES // task.samples], task.samples
    draws = min(4, _SAMPLES // (k * len(dev)))
    sweep = []
    for temperature in recipe.temperatures:
        texts = [_sample(task, model, template, item, k * draws, recipe.seed, temperature) for item in dev]
        figures: dict[str, list[float]] = {}
        for draw in range(draws):
            outputs = [(item, sampled[draw::draws]) for item, sampled in zip(dev, texts, strict=True)]
            for scorer in scorers:
                for name, score in measure(scorer, outputs).items():
                    figures.setdefault(name, []).append(score.value)
        means = {name: exact_mean(values) for name, values in figures.items()}
        sweep.append({"temperature": temperature, **means, "mean": exact_mean(means.values())})
    return max(sweep, key=lambda row: row["mean"])["temperature"], sweep


def _sample(
    task: Task, model: Generates, template: Template, item: Item, count: int, seed: int, temperature: float
) -> list[str]:
    prompt, requests = template.render(item, (), chat=False), []
    for index in range(count):
        params = model.request_params(derive_seed(seed, item.input, index)) | {"temperature": temperature}
        requests.append(Request({}, prompt, params, index, item))
    return [Reader(DEFAULT_READER, task).read(reply, item).text for reply in model.generate(requests)]


# Teaching a seq2seq model to write a task's outputs.


def fit_seq2seq(base: Checkpoint | Untrained, course: TrainingPlan) -> Fitted | None:
    """Of several processes, only the first gets a result."""
    from harness.training import fitting  # It imports torch, which takes seconds.

    task, recipe, splits = course.task, course.recipe, course.splits
    new_items = [Item(text, (output,)) for text, output in course.new_pairs]
    train, dev = text_pairs([*splits.train, *new_items], course.template), text_pairs(splits.dev, course.template)
    if isinstance(base, Untrained):
        network, tokenizer = base.build(train, recipe.seed)
        lost, what = lossy(tokenizer, [" ".join(pair) for pair in dev]), "words"
    else:
        network, tokenizer = base.load("AutoModelForSeq2SeqLM", dtype="float32"), base.load("AutoTokenizer")
        lost, what = lossy(tokenizer, [": ".join(pair) for pair in train + dev]), "characters"
    warnings = [f"the tokenizer loses {what} in {len(lost)} rows: {listing(lost, 3)}"] if lost else []
    examples = (tokenize(tokenizer, train), tokenize(tokenizer, dev))
    with quiet_transformers():
        trainer = fitting.WriterTrainer(network, tokenizer, examples, recipe, course.work, course.device)
        if not fitting.fit_and_save(trainer, tokenizer, course.final):
            return None

    longest = max(len(example["labels"]) for example in examples[0])
    decoding = {"top_p": recipe.top_p, "max_tokens": max(task.decoding.get("max_tokens", 64), 2 * longest)}
    model = Local(ModelSpec(str(course.final), Options({**decoding, "device": course.device}), one_line=task.one_line))
    temperature, sweep = choose_temperature(task, model, course.template, splits.dev, recipe)
    config = network.generation_config
    config.update(max_new_tokens=decoding["max_tokens"], num_beams=1, do_sample=temperature > 0)
    if config.do_sample:
        config.update(temperature=temperature, top_p=recipe.top_p, top_k=0)
    config._from_model_config = False  # or transformers would rebuild it from config.json
    config.save_pretrained(course.final)
    counts = {"train": len(train), "dev": len(dev)}
    return Fitted(trainer.state, counts, warnings, {"temperature": temperature, **decoding}, sweep)


class Learner(ABC):
    recipes: Mapping[str, Recipe]
    reads_splits_of_files = False
    """Whether a user's file may name its own dev and test rows. Otherwise all of it is training data."""

    def __init__(self, start: Checkpoint | Untrained) -> None:
        self.settings: dict[str, str] = {}
        """What decides the training beyond its recipe."""
        self.seen: Sequence[str] = ()
        """The inputs of the trainings that the model has had before."""
        if isinstance(start, Untrained):
            self.base = start.identity
        else:
            self.base = {"name": Path(start.name).name if start.is_folder else start.name, "revision": start.revision}
            self.seen = start.card().get("seen", ())

    @abstractmethod
    def template(self, task: Task, prompt: str | Path | None) -> Template:
        """What turns an item into the model's input. `prompt` is the user's choice."""

    def prepare(self, course: TrainingPlan) -> None:  # noqa: B027
        """Refuse data that cannot be learnt, before the output folder is made."""

    @abstractmethod
    def fit(self, course: TrainingPlan) -> Fitted | None:
        """Train, and save the model in `course.final`. Of several processes, only the first gets a result."""


class Writer(Learner):
    def __init__(self, start: Checkpoint | Untrained, options: Options) -> None:
        super().__init__(start)
        if not is_taken(options, "objective") and options.get("objective", str, DEFAULT_OBJECTIVE) != DEFAULT_OBJECTIVE:
            raise InputError("--set objective is for encoders, such as roberta-base. This model is a seq2seq model")
        self._start, self.recipes = start, UNTRAINED_RECIPES if isinstance(start, Untrained) else RECIPES

    def template(self, task: Task, prompt: str | Path | None) -> Template:
        return Template.load(str(prompt or task.prompts["seq2seq"]))

    def prepare(self, course: TrainingPlan) -> None:
        if course.task.choices(course.splits.train[0]) and "{choices}" in course.template.text:
            raise InputError(
                f"{course.task.name} is multiple choice, and its prompt lists the options by letter. Train an encoder "
                "such as roberta-base, or give a --prompt without {choices}"
            )

    def fit(self, course: TrainingPlan) -> Fitted | None:
        return fit_seq2seq(self._start, course)


class Encoder(Learner):
    recipes = ENCODER_RECIPES
    reads_splits_of_files = True

    def __init__(self, start: Checkpoint, options: Options) -> None:
        super().__init__(start)
        if options.get("augment", str, NO_AUGMENTATION) != NO_AUGMENTATION:
            raise InputError(f"--augment is for seq2seq models, and {start.name} is an encoder")
        name = options.get("objective", str, DEFAULT_OBJECTIVE)
        self._objective, self._label = load_method("objective", name, Objective, OBJECTIVES, options)
        self._start, self.settings = start, {"objective": self._label}

    def template(self, task: Task, prompt: str | Path | None) -> Template:
        if prompt:
            raise InputError(f"--prompt is for seq2seq models. The encoder {self._start.name} reads the input itself")
        return Template.parse("classifier", input_format(task.focus))

    def prepare(self, course: TrainingPlan) -> None:
        shared_options(course.task, course.splits, self._start.name)
        with blamed_on(f"the objective {self._label}"):
            self._objective.prepare(course.splits.train, course.task, course.recipe.seed)

    def fit(self, course: TrainingPlan) -> Fitted:
        return fit_encoder(self._start, self._objective, self._label, course)


def choose_learner(model: str, options: Options) -> Learner:
    if model == UNTRAINED and not Path(model, "config.json").is_file():
        return Writer(Untrained.of(options), options)
    name = checkpoint_name(model, "training needs a model's weights, such as those of t5-base")
    start = Checkpoint.find(name, options.get("revision", str))
    config = start.load("AutoConfig")
    if config.is_encoder_decoder:
        return Writer(start, options)
    if not is_encoder(config):
        raise InputError(f"{start.name} is not a seq2seq model or an encoder; try t5-base, or roberta-base for idioms")
    return Encoder(start, options)
