"""Which items a model is trained on, which it is selected on, and which are kept from it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import InputError, MissingSplitError
from harness.core.hashing import derive_seed
from harness.core.interfaces import Task
from harness.core.records import Dataset, Item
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

    @property
    def whole_train(self) -> list[Item]:
        """`train`, with the dev items that were taken out of the published train split."""
        published = {item.id for item in self.data.items}
        return [*self.train, *(item for item in self.dev if item.id in published)]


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
        cause = f", and {len(excluded)} were left out because dev or test has them" if excluded else ""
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
