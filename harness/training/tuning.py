"""Choose a fine-tuned model's sampling temperature on dev."""

from collections.abc import Sequence

from harness.core.hashing import derive_seed
from harness.core.interfaces import Task
from harness.core.options import Options
from harness.core.prompts import Template
from harness.core.records import MEANING, Dataset, Item, Request
from harness.core.specs import DEFAULT_READER
from harness.core.stats import exact_mean
from harness.metrics.registry import load_scorers
from harness.metrics.scorer import measure, prepare
from harness.models.local import Local
from harness.models.protocols import Generates
from harness.reading.readers import Reader
from harness.training.recipes import Recipe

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
