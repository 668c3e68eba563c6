"""What `harness train` can teach: a seq2seq model to write a task's outputs, or an encoder to choose among options.

Each learner has its `start`, its `recipes`, the `template` of its input, and the `settings` that decide a training
beyond its recipe. `prepare` refuses data that cannot be learnt, before the output folder is made. `fit` trains, saves
the model in `plan.final`, and gives its part of the card. Of several processes, only the first gets that part.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, listing
from harness.core.interfaces import ModelSpec, Pair, Task
from harness.core.options import Options, is_taken
from harness.core.plugins import blamed_on, load_method, warnings_of
from harness.core.prompts import Template
from harness.core.records import MEANING, Dataset, Item, Request, derive_seed
from harness.core.stats import exact_mean
from harness.core.text import counted, tidy
from harness.local.checkpoints import Checkpoint, is_encoder, lossy, quiet_transformers
from harness.local.classifier import AUTO_CLASS, input_format
from harness.local.model import Local
from harness.metrics.registry import load_scorers
from harness.models.names import UNTRAINED, checkpoint_name
from harness.reading.readers import Reader, default_reader
from harness.training.new_pairs import NO_AUGMENTATION
from harness.training.objective import DEFAULT_OBJECTIVE, OBJECTIVES, Objective
from harness.training.plan import ENCODER_RECIPES, RECIPES, UNTRAINED_RECIPES, Recipe, TrainingPlan

_SAMPLES = 560
"""Samples for each temperature: small dev sets are drawn several times, large ones in part."""
_SPECIAL = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
_HEAD_WIDTH = 32


def choose_learner(model: str, task: Task, prompt: str | Path | None, options: Options) -> "Writer | Encoder":
    if model == UNTRAINED and not Path(model, "config.json").is_file():
        return Writer(Untrained(options), task, prompt, options)
    name = checkpoint_name(model, "training needs a model's weights, such as those of t5-base")
    start = Checkpoint.find(name, options.get("revision", str))
    config = start.load("AutoConfig")
    if config.is_encoder_decoder:
        return Writer(start, task, prompt, options)
    if not is_encoder(config):
        raise InputError(f"{start.name} is not a seq2seq model or an encoder; try t5-base, or roberta-base for idioms")
    return Encoder(start, task, prompt, options)


class Writer:
    def __init__(
        self, start: "Checkpoint | Untrained", task: Task, prompt: str | Path | None, options: Options
    ) -> None:
        if not is_taken(options, "objective") and options.get("objective", str, DEFAULT_OBJECTIVE) != DEFAULT_OBJECTIVE:
            raise InputError("--set objective is for encoders, such as roberta-base. This model is a seq2seq model")
        self.start, self.recipes = start, UNTRAINED_RECIPES if isinstance(start, Untrained) else RECIPES
        self.template, self.settings = Template.load(str(prompt or task.prompts["seq2seq"])), dict[str, str]()

    def prepare(self, plan: TrainingPlan) -> None:
        if plan.task.choices(plan.splits.train[0]) and "{choices}" in self.template.text:
            raise InputError(
                f"{plan.task.name} is multiple choice, and its prompt lists the options by letter. Train an encoder "
                "such as roberta-base, or give a --prompt without {choices}"
            )

    def fit(self, plan: TrainingPlan) -> dict[str, Any]:
        from harness.training.fitting import WriterTrainer

        start, task, recipe = self.start, plan.task, plan.recipe
        new_items = [Item(text, (output,)) for text, output in plan.new_pairs]
        train, dev = self._pairs([*plan.splits.train, *new_items]), self._pairs(plan.splits.dev)
        if isinstance(start, Untrained):
            network, tokenizer = start.build(train, recipe.seed)
            lost, what = lossy(tokenizer, [" ".join(pair) for pair in dev]), "words"
        else:
            network, tokenizer = start.load("AutoModelForSeq2SeqLM", dtype="float32"), start.load("AutoTokenizer")
            lost, what = lossy(tokenizer, [": ".join(pair) for pair in train + dev]), "characters"
        warnings = [f"the tokenizer loses {what} in {counted(len(lost), 'row')}: {listing(lost, 3)}"] if lost else []
        with quiet_transformers():
            trainer = WriterTrainer(network, tokenizer, (train, dev), recipe, plan.work, plan.device)
            if not (figures := trainer.fit_and_save(tokenizer, plan.final)):
                return {}

        longest = max(len(example["labels"]) for example in trainer.train_dataset)
        decoding = {"top_p": recipe.top_p, "max_tokens": max(task.decoding.get("max_tokens", 64), 2 * longest)}
        model = Local(ModelSpec(str(plan.final), Options({**decoding, "device": plan.device}), one_line=task.one_line))
        temperature, sweep = choose_temperature(task, model, self.template, plan.splits.dev, recipe)
        config = network.generation_config
        config.update(max_new_tokens=decoding["max_tokens"], num_beams=1, do_sample=temperature > 0)
        if config.do_sample:
            config.update(temperature=temperature, top_p=recipe.top_p, top_k=0)
        config._from_model_config = False  # Otherwise transformers would rebuild it from config.json.
        config.save_pretrained(plan.final)
        decoding = {"temperature": temperature, **decoding}
        return {"decoding": decoding, **figures, "temperatures": sweep, "warnings": warnings}

    def _pairs(self, items: Sequence[Item]) -> list[Pair]:
        """An input and a target for each reference of each item."""
        return [(str(self.template.render(i, (), chat=False)), tidy(text)) for i in items for text in i.references]


class Encoder:
    def __init__(self, start: Checkpoint, task: Task, prompt: str | Path | None, options: Options) -> None:
        if options.get("augment", str, NO_AUGMENTATION) != NO_AUGMENTATION:
            raise InputError(f"--augment is for seq2seq models, and {start.name} is an encoder")
        if prompt:
            raise InputError(f"--prompt is for seq2seq models. The encoder {start.name} reads the input itself")
        name = options.get("objective", str, DEFAULT_OBJECTIVE)
        self._objective, self._label = load_method("objective", name, Objective, OBJECTIVES, options)
        self.start, self.recipes = start, ENCODER_RECIPES
        self.template = Template.parse("classifier", input_format(task.focus))
        self.settings = {"objective": self._label}

    def prepare(self, plan: TrainingPlan) -> None:
        found = {tuple(sorted(plan.task.choices(item))) for item in (*plan.splits.train, *plan.splits.dev)}
        if len(found) > 1 or not min(found):
            raise InputError(
                f"{self.start.name} is not a seq2seq model; try t5-base. An encoder can only learn a task whose items "
                "all have the same options, such as idioms"
            )
        self._classes = found.pop()
        with blamed_on(f"the objective {self._label}"):
            self._objective.prepare(plan.splits.train, plan.task, plan.recipe.seed)

    def fit(self, plan: TrainingPlan) -> dict[str, Any]:
        from transformers import set_seed

        from harness.training.fitting import EncoderTrainer

        train, dev, classes = plan.splits.train, plan.splits.dev, self._classes
        set_seed(plan.recipe.seed)  # The classifier's weights are drawn while the network loads.
        names = {"id2label": dict(enumerate(classes)), "label2id": {name: at for at, name in enumerate(classes)}}
        network = self.start.load(AUTO_CLASS, dtype="float32", ignore_mismatched_sizes=True, **names)
        tokenizer = self.start.load("AutoTokenizer")
        with quiet_transformers():
            trainer = EncoderTrainer(network, tokenizer, plan, self._objective, self._label)
            figures = trainer.fit_and_save(tokenizer, plan.final)
        warnings = [*warnings_of(self._objective), *trainer.marker.warnings([*train, *dev])]
        return {"decoding": {}, **figures, "temperatures": [], "warnings": warnings}


class Untrained:
    """A small transformer with random weights, whose vocabulary is the words of its training data.

    It has BART's architecture, which learns SCAN in far fewer steps than T5's does.
    """

    def __init__(self, options: Options) -> None:
        self.width = options.get("width", int, 128, within=(_HEAD_WIDTH, 1024))
        if self.width % _HEAD_WIDTH:
            raise InputError(f"--set width={self.width}: must be a multiple of {_HEAD_WIDTH}")
        self.layers = options.get("layers", int, 2, within=(1, 12))
        """The encoder has this many, and so has the decoder."""
        self.dropout = options.get("dropout", float, 0.1, within=(0, 0.9))
        self.name, self.revision = UNTRAINED, f"width={self.width} layers={self.layers} dropout={self.dropout:g}"

    def build(self, pairs: Sequence[Pair], seed: int) -> tuple[Any, Any]:
        """The network and its tokenizer."""
        from tokenizers import Tokenizer, models, pre_tokenizers, processors
        from transformers import BartConfig, BartForConditionalGeneration, PreTrainedTokenizerFast, set_seed

        words = sorted({word for pair in pairs for text in pair for word in text.split()})
        numbers = {word: at for at, word in enumerate(dict.fromkeys([*_SPECIAL.values(), *words]))}
        inner = Tokenizer(models.WordLevel(numbers, _SPECIAL["unk_token"]))
        inner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        inner.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", numbers["</s>"])])
        longest, heads = max(len(text.split()) for pair in pairs for text in pair), self.width // _HEAD_WIDTH
        config = BartConfig(
            vocab_size=len(numbers),
            d_model=self.width,
            encoder_layers=self.layers,
            decoder_layers=self.layers,
            encoder_attention_heads=heads,
            decoder_attention_heads=heads,
            encoder_ffn_dim=2 * self.width,
            decoder_ffn_dim=2 * self.width,
            dropout=self.dropout,
            init_std=0.05,
            max_position_embeddings=max(1024, 4 * longest),
            pad_token_id=numbers["<pad>"],
            eos_token_id=numbers["</s>"],
            decoder_start_token_id=numbers["</s>"],
            bos_token_id=None,
            forced_eos_token_id=None,
        )
        set_seed(seed)
        return BartForConditionalGeneration(config), PreTrainedTokenizerFast(tokenizer_object=inner, **_SPECIAL)


def choose_temperature(
    task: Task, model: Local, template: Template, dev: Sequence[Item], recipe: Recipe
) -> tuple[float, list[dict[str, float]]]:
    """The temperature with the highest mean of best match and coverage, and the figures of all of them.

    Best match alone would always pick the coldest. BERTScore is left out: it is slow, and barely moves.
    So is meaning, which is slow and has no coverage.
    """
    names = [name for name in task.metrics if name not in ("bertscore", MEANING)]
    loaded, data = load_scorers(names, Options()), Dataset("dev", "dev", tuple(dev))
    if len(recipe.temperatures) == 1 or not loaded:
        return recipe.temperatures[0], []
    scorers = [each.prepared_for(data) for each in loaded]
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
                for name, score in scorer.score_run(outputs).items():
                    figures.setdefault(name, []).append(score.value)
        means = {name: exact_mean(values) for name, values in figures.items()}
        sweep.append({"temperature": temperature, **means, "mean": exact_mean(means.values())})
    return max(sweep, key=lambda row: row["mean"])["temperature"], sweep


def _sample(
    task: Task, model: Local, template: Template, item: Item, count: int, seed: int, temperature: float
) -> list[str]:
    prompt, requests = template.render(item, (), chat=False), []
    for index in range(count):
        params = model.request_params(derive_seed(seed, item.input, index)) | {"temperature": temperature}
        requests.append(Request({}, prompt, params, index, item))
    return [Reader(default_reader(task), task).read(reply, item).text for reply in model.generate(requests)]
