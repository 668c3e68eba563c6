"""Task + seq2seq checkpoint -> a fine-tuned folder. The test split decides nothing here.

Work in progress lives in OUTPUT/.training. The model's files move up when all is done, config.json last,
so a folder that loads is a finished one.
"""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, MissingSplitError, listing
from harness.core.hashing import derive_seed, digest
from harness.core.interfaces import ModelSpec, Task
from harness.core.options import Options
from harness.core.plugins import load_task
from harness.core.progress import log
from harness.core.prompts import Template
from harness.core.records import Dataset, Item
from harness.core.text import match_key, tidy
from harness.data.writing import write_file
from harness.models.checkpoints import CARD, Checkpoint, lossy, quiet_transformers
from harness.models.local import Local
from harness.models.recipes import Recipe, load_recipe
from harness.runner.model_card import model_card
from harness.runner.plan import library_versions
from harness.runner.settings import Settings
from harness.runner.tuning import choose_temperature

WORK = ".training"
HELD_OUT = 0.1
MOST_DEV_ITEMS = 500


@dataclass(frozen=True)
class Splits:
    data: Dataset
    train: Sequence[Item]
    dev: Sequence[Item]
    excluded: Sequence[str]


def split_data(task: Task, data: str, seed: int, limit: int | None = None) -> Splits:
    """Train without the inputs that dev or test hold. Where there is no dev split, a tenth is held out."""
    own_file = Path(data).is_file()
    source = task.load(data, "train") if own_file else task.training_data(data)
    others: dict[str, Sequence[Item]] = {"dev": (), "test": ()}
    for split in () if own_file else others:
        try:
            other = task.load(source.name, split)
        except MissingSplitError:
            continue
        others[split] = other.items if other.hash != source.hash else ()
    taken = {match_key(item.input) for items in others.values() for item in items}
    usable = [item for item in source.items if item.references and match_key(item.input) not in taken]
    if len(usable) < 2:
        raise InputError(f"{source.name}: training needs two items or more with references")

    def shuffled(items: Sequence[Item]) -> list[Item]:
        return sorted(items, key=lambda item: derive_seed("split", seed, item.input))

    usable, dev = shuffled(usable), shuffled([item for item in others["dev"] if item.references])
    if not dev:
        held = min(MOST_DEV_ITEMS, max(1, round(HELD_OUT * len(usable))))
        dev, usable = usable[:held], usable[held:]
    excluded = [item.input for item in source.items if match_key(item.input) in taken]
    return Splits(source, usable[:limit], dev[:MOST_DEV_ITEMS], excluded)


def train(settings: Settings, output: Path, recipe_name: str = "default") -> dict[str, Any]:
    """Returns what the folder's harness.json holds. Repeating the call resumes it."""
    options = Options(settings.options)
    task = load_task(settings.task, options)
    recipe = load_recipe(recipe_name, options, settings.seed, task.decoding.get("temperature"))
    base = Checkpoint.find(settings.model.removeprefix("hf:"), options.get("revision", str))
    options.refuse_unknown()
    if not base.load("AutoConfig").is_encoder_decoder:
        raise InputError(f"{base.name} is not a seq2seq model; try t5-base")
    template = Template.load(str(settings.prompt or task.prompts["seq2seq"]))
    splits = split_data(task, str(settings.data or task.data), settings.seed, settings.limit)
    job = {
        "task": task.name,
        "task_version": task.version,
        "base": {"name": Path(base.name).name if base.is_folder else base.name, "revision": base.revision},
        "data": splits.data.name,
        "data_hash": digest([item.id for item in splits.train], [item.id for item in splits.dev]),
        "prompt": template.text,
        "recipe": {"name": recipe_name, **asdict(recipe)},
    }
    return _claim(output, json.loads(json.dumps(job))) or _fit(task, base, template, splits, recipe, job, output)


def _claim(output: Path, job: dict[str, Any]) -> dict[str, Any] | None:
    """Make sure that the folder is this job's. Returns its card if the job is finished."""
    finished = (output / "config.json").exists() and (output / CARD).exists()
    record = output / CARD if finished else output / WORK / "job.json"
    if not record.exists():
        if output.is_file() or (output.exists() and any(path.name != WORK for path in output.iterdir())):
            raise InputError(f"{output} is not empty; choose a new --output")
        write_file(record, json.dumps(job))
    found = dict(json.loads(record.read_text(encoding="utf-8")))
    if changed := [key for key in job if found.get(key) != job[key]]:
        raise InputError(f"{output} holds a training with another {', '.join(changed)}; choose a new --output")
    return found if finished else None


def _fit(
    task: Task,
    base: Checkpoint,
    template: Template,
    splits: Splits,
    recipe: Recipe,
    job: dict[str, Any],
    output: Path,
) -> dict[str, Any]:
    from harness.models import finetune

    tokenizer, work = base.load("AutoTokenizer"), output / WORK
    train, dev = (
        [(str(template.render(item, (), chat=False)), tidy(text)) for item in items for text in item.references]
        for items in (splits.train, splits.dev)
    )
    warnings = []
    if splits.excluded:
        warnings.append(f"left out of training, since dev or test has them: {listing(splits.excluded)}")
    if lost := lossy(tokenizer, [": ".join(pair) for pair in train + dev]):
        warnings.append(f"the tokenizer loses characters in {len(lost)} rows: {listing(lost, 3)}")
    examples = (finetune.tokenize(tokenizer, train), finetune.tokenize(tokenizer, dev))
    network = base.load("AutoModelForSeq2SeqLM", dtype="float32")
    with quiet_transformers():
        trainer = finetune.make_trainer(network, tokenizer, examples, recipe, work)
        if resumed := finetune.last_checkpoint(work):
            log.info("Resuming from %s", resumed)
        trainer.train(resume_from_checkpoint=resumed)
        trainer.save_model(str(work / "final"))
    if not trainer.is_world_process_zero():
        return {}
    tokenizer.save_pretrained(work / "final")

    longest = max(len(example["labels"]) for example in examples[0])
    decoding = {"top_p": recipe.top_p, "max_tokens": max(task.decoding.get("max_tokens", 64), 2 * longest)}
    model = Local(ModelSpec(str(work / "final"), Options(decoding), one_line=task.one_line))
    temperature, sweep = choose_temperature(task, model, template, splits.dev, recipe)
    checks = [entry for entry in trainer.state.log_history if "eval_loss" in entry]
    history = [{"epoch": entry["epoch"], "dev_loss": entry["eval_loss"]} for entry in checks]
    card = {
        **job,
        "decoding": {"temperature": temperature, **decoding},
        "examples": {"train": len(train), "dev": len(dev)},
        "history": history,
        "selected": min(history, key=lambda entry: entry["dev_loss"]),
        "temperatures": sweep,
        "warnings": warnings,
        "versions": library_versions(),
        "seen": sorted({*base.card().get("seen", ()), *(item.input for item in (*splits.train, *splits.dev))}),
    }
    _publish(network, card, output)
    return card


def _publish(network: Any, card: dict[str, Any], output: Path) -> None:
    final, decoding = output / WORK / "final", card["decoding"]
    config = network.generation_config
    config.update(max_new_tokens=decoding["max_tokens"], num_beams=1, do_sample=decoding["temperature"] > 0)
    if config.do_sample:
        config.update(temperature=decoding["temperature"], top_p=decoding["top_p"], top_k=0)
    config._from_model_config = False  # or transformers would rebuild it from config.json
    config.save_pretrained(final)
    write_file(final / CARD, json.dumps(card, indent=1, ensure_ascii=False))
    write_file(final / "README.md", model_card(card))
    for path in sorted(final.iterdir(), key=lambda path: path.name == "config.json"):
        path.replace(output / path.name)
    shutil.rmtree(output / WORK)
