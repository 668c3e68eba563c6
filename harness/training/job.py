"""`harness train`: from a task and a model to a trained folder with its card. The test split decides nothing here.

Work in progress lives in OUTPUT/.training. The model's files move up when all is done, config.json last,
so a folder that loads is a finished one.
"""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from jinja2 import Template

from harness.core.errors import InputError, listing
from harness.core.extras import require
from harness.core.options import is_taken
from harness.core.plugins import load_task
from harness.core.progress import log
from harness.core.records import digest
from harness.core.version import library_versions
from harness.local.checkpoints import CARD, Checkpoint, choose_device
from harness.models.names import UNTRAINED
from harness.runs.settings import Settings
from harness.tables.writing import is_ours, new_files, write_files
from harness.training.learners import Encoder, Untrained, choose_learner
from harness.training.new_pairs import NO_AUGMENTATION, Augmentation, PairMaker, test_sets
from harness.training.plan import TrainingPlan, load_recipe, split_data

Card = dict[str, Any]
"""What a trained folder says of itself in harness.json: its job, and what came of that.

`seen` has the inputs that the model was trained or selected on, with those of new pairs and earlier trainings.
"""
WORK = ".training"
_OF_A_MODEL = re.compile(
    r"(pytorch_)?model.*\.(safetensors|bin)(\.index\.json)?|(\w+_)?config\.json|tokenizer\.json|\w+(\.bpe)?\.model"
    r"|special_tokens_map\.json|added_tokens\.json|vocab\.(txt|json)|merges\.txt|chat_template\.jinja"
)
"""The files that transformers reads from a folder. An earlier model's must not stay beside a new one."""
_IN_WORDS = {"data_hash": "set of examples", "task_version": "version of the task", "base": "base model"}


def train(settings: Settings, output: Path, recipe_name: str, augment: str | None, overwrite: bool) -> Card | None:
    """Repeating the call resumes it. Of several processes, only the one that publishes the folder gets its card."""
    require("local", "training")
    if augment:  # As a setting, a file of pairs has a name under which --read can address it.
        settings = replace(settings, options={**settings.options, "augment": augment})
    options, seed = settings.fresh_options(), settings.seed
    with settings.files.loading():
        task = load_task(settings.task, options)
    data = str(settings.data or task.data)
    is_taken_by_task = is_taken(options, "augment")  # A plugin that has a setting of this name keeps it.
    learner = choose_learner(settings.model, task, settings.prompt, options)
    recipe = load_recipe(recipe_name, learner.recipes, options, seed, task.decoding.get("temperature"))
    method = NO_AUGMENTATION if is_taken_by_task else options.get("augment", str, NO_AUGMENTATION)
    maker, new = PairMaker(method, options) if method != NO_AUGMENTATION else None, None
    device = choose_device(options.get("device", str))
    options.refuse_unknown()
    with settings.files.loading():
        splits = split_data(task, data, seed, settings.limit, within_file=isinstance(learner, Encoder))
        if maker:
            # Dev items that were taken out of the published train split are a source of new pairs too.
            published = set() if settings.limit else {item.id for item in splits.data.items}
            source = [*splits.train, *(item for item in splits.dev if item.id in published)]
            new = maker.make(task, source, seed, test_sets(task, data), splits.dev)
    if "examples" in settings.options and Path(data).is_file():
        log.warning("--set examples has no effect here: the model is trained on the file that --data names")
    plan = TrainingPlan(task, learner.template, splits, new.pairs if new else (), recipe, device, output / WORK)
    learner.prepare(plan)
    start, items = learner.start, [[item.id for item in splits.train], [item.id for item in splits.dev]]
    is_folder = isinstance(start, Checkpoint) and start.is_folder
    job: dict[str, Any] = {  # This is all that decides a training. A folder belongs to one job.
        "task": task.name,
        "task_version": task.version,
        "base": {"name": Path(start.name).name if is_folder else start.name, "revision": start.revision},
        "data": splits.data.name,
        "data_hash": digest(*items, *([new.pairs] if new else [])),
        "prompt": plan.template.text,
        "recipe": {"name": recipe_name, **recipe.to_json(), **learner.settings},
    }
    if maker:
        job["recipe"]["augment"] = maker.label
    seen_before = [] if isinstance(start, Untrained) else start.card().get("seen", [])
    if finished := _claim(output, job, overwrite):
        return finished
    if not (fitted := learner.fit(plan)):
        return None
    inputs = [*(item.input for item in (*splits.train, *splits.dev)), *(text for text, _ in plan.new_pairs)]
    card = {**job, **fitted, "versions": library_versions(), "seen": sorted({*seen_before, *inputs})}
    if splits.excluded:
        card["warnings"].insert(0, f"left out of training, since dev or test has them: {listing(splits.excluded)}")
    if new:
        card |= {"warnings": [*card["warnings"], *new.warnings], "augmentation": asdict(new.summary)}
    _publish(card, plan, output, overwrite)
    return card


def _claim(output: Path, job: Mapping[str, Any], overwrite: bool) -> Card | None:
    """Make sure that the folder is this job's. Returns its card if the job is finished."""
    if output.is_file():
        raise InputError(f"--output {output}: this is a file, and a model needs a folder")
    begun, changed = output / WORK / "job.json", []
    for record in (*([output / CARD] if (output / "config.json").exists() else []), begun):
        if record.exists():
            found = dict(json.loads(record.read_text(encoding="utf-8")))
            if not (changed := [key for key, value in job.items() if found.get(key) != value]):
                return None if record == begun else found
    if not overwrite and output.exists() and (changed or any(path.name != WORK for path in output.iterdir())):
        what = ", ".join(_IN_WORDS.get(key, key) for key in changed)
        problem = f"holds a training with another {what}" if changed else "is not empty"
        raise InputError(f"{output} {problem}; choose a new --output, or add --overwrite")
    if begun.exists():
        shutil.rmtree(output / WORK, ignore_errors=True)
    write_files({begun: json.dumps(job)}, overwrite=True)
    return None


def _publish(card: Card, plan: TrainingPlan, output: Path, overwrite: bool) -> None:
    (plan.final / CARD).write_text(json.dumps(card, indent=1, ensure_ascii=False), encoding="utf-8")
    helpers = {"is_new": card["base"]["name"] == UNTRAINED, "quoted": json.dumps, "Augmentation": Augmentation}
    readme = Template(Path(__file__).with_name("readme.md.jinja").read_text(encoding="utf-8"), trim_blocks=True)
    (plan.final / "README.md").write_text(readme.render(card, **helpers), encoding="utf-8")
    names = sorted((path.name for path in plan.final.iterdir()), key=lambda name: name == "config.json")
    with new_files([output / name for name in names], overwrite) as staged:
        for path in staged:
            shutil.copyfile(plan.final / path.name, path)
        for path in output.iterdir():
            if _OF_A_MODEL.fullmatch(path.name) and (overwrite or is_ours(path)):
                path.unlink()
    shutil.rmtree(plan.work)
