"""Task + model -> a trained folder. The test split decides nothing here.

Work in progress lives in OUTPUT/.training. The model's files move up when all is done, config.json last,
so a folder that loads is a finished one.
"""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from harness.core.errors import InputError, listing
from harness.core.options import is_taken
from harness.core.plugins import load_task
from harness.core.progress import log
from harness.core.records import digest
from harness.core.version import library_versions
from harness.local.checkpoints import CARD, choose_device
from harness.runs.settings import Settings
from harness.tables.writing import is_ours, new_files, write_files
from harness.training.card import Card, Check, Job
from harness.training.learners import choose_learner
from harness.training.new_pairs import NO_AUGMENTATION, NewPairs, PairMaker, test_sets
from harness.training.plan import Fitted, TrainingPlan, load_recipe, split_data

WORK = ".training"
_OF_A_MODEL = re.compile(
    r"(pytorch_)?model.*\.(safetensors|bin)(\.index\.json)?|(\w+_)?config\.json|tokenizer\.json|\w+(\.bpe)?\.model"
    r"|special_tokens_map\.json|added_tokens\.json|vocab\.(txt|json)|merges\.txt|chat_template\.jinja"
)
"""The files that transformers reads from a folder. An earlier model's must not stay beside a new one."""
_IN_WORDS = {"data_hash": "set of examples", "task_version": "version of the task", "base": "base model"}


def train(settings: Settings, output: Path, recipe_name: str = "default", overwrite: bool = False) -> Card | None:
    """Repeating the call resumes it. Of several processes, only the one that publishes the folder gets its card."""
    options = settings.fresh_options()
    with settings.files.loading():
        task = load_task(settings.task, options)
    data = str(settings.data or task.data)
    is_taken_by_task = is_taken(options, "augment")  # A plugin that has a setting of this name keeps it.
    learner = choose_learner(settings.model, options)
    recipe = load_recipe(recipe_name, options, settings.seed, task.decoding.get("temperature"), learner.recipes)
    method = NO_AUGMENTATION if is_taken_by_task else options.get("augment", str, NO_AUGMENTATION)
    maker = PairMaker(method, options) if method != NO_AUGMENTATION else None
    device = choose_device(options.get("device", str))
    options.refuse_unknown()
    template = learner.template(task, settings.prompt)
    with settings.files.loading():
        splits = split_data(task, data, settings.seed, settings.limit, within_file=learner.reads_splits_of_files)
        tests = test_sets(task, data) if maker else []
        new = (
            maker.make(task, splits.train if settings.limit else splits.whole_train, settings.seed, tests, splits.dev)
            if maker
            else None
        )
    if "examples" in settings.options and Path(data).is_file():
        log.warning("--set examples has no effect here: the model is trained on the file that --data names")
    course = TrainingPlan(task, template, splits, new.pairs if new else (), recipe, device, output / WORK)
    learner.prepare(course)
    items = [[item.id for item in splits.train], [item.id for item in splits.dev]]
    job = Job(
        task=task.name,
        task_version=task.version,
        base=learner.base,
        data=splits.data.name,
        data_hash=digest(*items, *([new.pairs] if new else [])),
        prompt=template.text,
        recipe={
            "name": recipe_name,
            **recipe.to_json(),
            **learner.settings,
            **({"augment": maker.label} if maker else {}),
        },
    )
    if finished := _claim(output, job, overwrite):
        return finished
    if not (fitted := learner.fit(course)):
        return None
    card = _card(job, course, fitted, new, learner.seen)
    _publish(card, course, output, overwrite)
    return card


def _claim(output: Path, job: Job, overwrite: bool) -> Card | None:
    """Make sure that the folder is this job's. Returns its card if the job is finished."""
    if output.is_file():
        raise InputError(f"--output {output}: this is a file, and a model needs a folder")
    begun, changed = output / WORK / "job.json", []
    for record in (*([output / CARD] if (output / "config.json").exists() else []), begun):
        if record.exists():
            found = dict(json.loads(record.read_text(encoding="utf-8")))
            if not (changed := [key for key, value in asdict(job).items() if found.get(key) != value]):
                return None if record == begun else Card.from_json(found)
    if not overwrite and output.exists() and (changed or any(path.name != WORK for path in output.iterdir())):
        what = ", ".join(_IN_WORDS.get(key, key) for key in changed)
        problem = f"holds a training with another {what}" if changed else "is not empty"
        raise InputError(f"{output} {problem}; choose a new --output, or add --overwrite")
    if begun.exists():
        shutil.rmtree(output / WORK, ignore_errors=True)
    write_files({begun: json.dumps(asdict(job))}, overwrite=True)
    return None


def _card(job: Job, course: TrainingPlan, fitted: Fitted, new: NewPairs | None, seen_before: Sequence[str]) -> Card:
    splits, checks = course.splits, [entry for entry in fitted.state.log_history if "eval_loss" in entry]
    history = [Check(entry["epoch"], entry["eval_loss"], entry.get("eval_accuracy")) for entry in checks]
    left_out = [f"left out of training, since dev or test has them: {listing(splits.excluded)}"]
    inputs = [*(item.input for item in (*splits.train, *splits.dev)), *(text for text, _ in course.new_pairs)]
    return Card(
        job=job,
        decoding=fitted.decoding,
        examples=fitted.examples,
        history=history,
        selected=min(history, key=lambda check: check.dev_loss if check.dev_accuracy is None else -check.dev_accuracy),
        temperatures=fitted.temperatures,
        warnings=[*(left_out if splits.excluded else ()), *fitted.warnings, *(new.warnings if new else ())],
        versions=library_versions(),
        seen=sorted({*seen_before, *inputs}),
        steps=fitted.state.global_step,
        augmentation=new.summary if new else None,
    )


def _publish(card: Card, course: TrainingPlan, output: Path, overwrite: bool) -> None:
    (course.final / CARD).write_text(json.dumps(card.to_json(), indent=1, ensure_ascii=False), encoding="utf-8")
    (course.final / "README.md").write_text(card.readme(), encoding="utf-8")
    names = sorted((path.name for path in course.final.iterdir()), key=lambda name: name == "config.json")
    with new_files([output / name for name in names], overwrite) as staged:
        for path in staged:
            shutil.copyfile(course.final / path.name, path)
        for path in output.iterdir():
            if _OF_A_MODEL.fullmatch(path.name) and (overwrite or is_ours(path)):
                path.unlink()
    shutil.rmtree(course.work)
