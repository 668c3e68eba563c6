"""What is settled before a training starts, which is its items and its recipe."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, MissingSplitError
from harness.core.interfaces import Pair, Task
from harness.core.options import Options, is_taken
from harness.core.prompts import Template
from harness.core.records import Dataset, Item, derive_seed
from harness.core.text import match_key

HELD_OUT = 0.1
MOST_DEV_ITEMS = 500


@dataclass(frozen=True)
class Splits:
    data: Dataset
    """Where the training items come from."""
    train: Sequence[Item]
    dev: Sequence[Item]
    excluded: Sequence[str]
    """The inputs that were left out of training because a dev or test split holds them."""


@dataclass(frozen=True)
class Recipe:
    """--set overrides any field."""

    optimizer: str
    learning_rate: float
    schedule: str
    batch_size: int
    epochs: float
    clip: float
    """The largest gradient norm; 0 for no clipping."""
    checks_an_epoch: int
    patience: int
    """Checks on dev without a lower loss, after which training stops; 0 never stops early."""
    temperatures: tuple[float, ...]
    """The one that does best on dev becomes the checkpoint's default."""
    top_p: float = 0.92
    seed: int = 0
    steps: int | None = None
    """If it is set, training takes this many batches, however many epochs that is."""

    def to_json(self) -> dict[str, Any]:
        """Without the fields that have no effect."""
        unused = ["epochs", "checks_an_epoch"] if self.steps else ["steps"]
        unused += [] if self.temperatures else ["temperatures", "top_p"]
        values = asdict(self) | {"temperatures": list(self.temperatures)}
        return {key: value for key, value in values.items() if key not in unused}


RECIPES = {
    "default": Recipe("adamw", 5e-4, "linear", 32, 2, 0, 2, 2, (1.0, 0.8, 0.6, 0.4)),
    # As in the code of Coil & Shwartz 2023.
    "paper": Recipe("adafactor", 1e-4, "constant", 64, 10, 0, 1, 0, (1.0,)),
}
UNTRAINED_RECIPES = {"default": Recipe("adamw", 1e-3, "linear", 32, 1, 1, 1, 0, (1.0, 0.8, 0.6, 0.4), steps=6000)}
# As in Zhou, Zeng & Bhat 2023.
ENCODER_RECIPES = dict.fromkeys(("default", "paper"), Recipe("adamw", 3e-5, "linear", 16, 3, 1, 1, 0, ()))


@dataclass(frozen=True)
class TrainingPlan:
    task: Task
    template: Template
    splits: Splits
    new_pairs: Sequence[Pair]
    recipe: Recipe
    device: str
    work: Path
    """The folder for checkpoints. The finished model goes into `final`."""

    @property
    def final(self) -> Path:
        return self.work / "final"


def split_data(task: Task, data: str, seed: int, limit: int | None = None, *, within_file: bool = False) -> Splits:
    """Train without the inputs that dev or test hold. Where there is no dev split, a tenth is held out.

    The examples may come from elsewhere than `data`, so the dev and test splits of both are kept out. With
    `within_file`, a user's file or folder is asked for its own dev and test splits.
    """
    of_source: Mapping[str, Sequence[Item]] = {}
    of_data: Mapping[str, Sequence[Item]] = {}
    if within_file and Path(data).exists():
        source = task.load(data, "train")
        of_source = _evaluation_splits(task, data, source)
    elif Path(data).is_file():
        source = task.load(data, "train")
    else:
        source = task.training_data(data)
        of_data = _evaluation_splits(task, data, source)
        of_source = _evaluation_splits(task, source.name, source) if _is_named_set(task, source) else {}
    taken = {match_key(item.input) for items in (*of_source.values(), *of_data.values()) for item in items}
    usable = [item for item in source.items if item.references and match_key(item.input) not in taken]
    excluded = [item.input for item in source.items if match_key(item.input) in taken]
    if len(usable) < 2:
        cause = f", and leaves out the {len(excluded):,} that dev or test has" if excluded else ""
        raise InputError(f"{source.name}: training needs two items or more with references{cause}")

    def shuffled(items: Sequence[Item]) -> list[Item]:
        return sorted(items, key=lambda item: derive_seed("split", seed, item.input))

    usable, dev = shuffled(usable), shuffled([item for item in of_source.get("dev", ()) if item.references])
    if not dev:
        held = min(MOST_DEV_ITEMS, max(1, round(HELD_OUT * len(usable))))
        dev, usable = usable[:held], usable[held:]
    return Splits(source, usable[:limit], dev[:MOST_DEV_ITEMS], excluded)


def _is_named_set(task: Task, source: Dataset) -> bool:
    """A data set that was read from a file bears the file's name without its folder, which loads nothing."""
    try:
        return task.load(source.name, "train").files == source.files
    except InputError:
        return False


def _evaluation_splits(task: Task, name: str, source: Dataset) -> dict[str, Sequence[Item]]:
    """The dev and test items of a set. A task that gives the training items for every split has none."""
    found = {}
    for split in ("dev", "test"):
        with suppress(MissingSplitError):
            found[split] = task.load(name, split)
    ignores_splits = len(found) == 2 and found["dev"].hash == found["test"].hash == source.hash
    return {} if ignores_splits else {split: dataset.items for split, dataset in found.items()}


def load_recipe(
    name: str, recipes: Mapping[str, Recipe], options: Options, seed: int, temperature: float | None
) -> Recipe:
    """A `temperature`, from the task or from --set, takes the place of the search on dev."""
    if name not in recipes:
        raise InputError(f"unknown recipe {name!r}: choose from {', '.join(recipes)}")
    usual, positive = recipes[name], (1, math.inf)
    if usual.temperatures:  # An encoder samples nothing.
        given = options.get("temperature", float, within=(0, math.inf))
        given = temperature if given is None else given
        top_p = options.get("top_p", float, usual.top_p, within=(0, 1))
        usual = replace(usual, temperatures=usual.temperatures if given is None else (given,), top_p=top_p)
    epochs = options.get("epochs", float, within=(0.001, math.inf))
    steps = None if is_taken(options, "steps") else options.get("steps", int, within=positive)  # A task may own it.
    if epochs and steps:
        raise InputError("--set steps and --set epochs both give the length of the training; keep one")
    checks = options.get("checks_an_epoch", int, within=positive)
    if checks and not epochs and (steps or usual.steps):
        raise InputError("--set checks_an_epoch needs --set epochs. A training of so many steps makes ten checks")
    return replace(
        usual,
        optimizer=options.choice("optimizer", ("adamw", "adafactor"), usual.optimizer),
        learning_rate=options.get("learning_rate", float, usual.learning_rate, within=(0, math.inf)),
        schedule=options.choice("schedule", ("linear", "constant"), usual.schedule),
        batch_size=options.get("batch_size", int, usual.batch_size, within=positive),
        epochs=epochs or usual.epochs,
        steps=None if epochs else steps or usual.steps,
        clip=options.get("clip", float, usual.clip, within=(0, math.inf)),
        checks_an_epoch=checks or usual.checks_an_epoch,
        patience=options.get("patience", int, 0 if steps else usual.patience, within=(0, math.inf)),
        seed=seed,
    )
