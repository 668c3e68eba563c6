"""The --set keys that every task has, and that change its items: `language` and `order`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.core.errors import InputError
from harness.core.interfaces import AnyTask, Task
from harness.core.languages import code_of
from harness.core.options import Options, is_taken
from harness.core.records import REVERSES, Dataset, Item
from harness.core.text import capitalised, short

KEYS = ("language", "order")
_REFUSED = "--set order=reversed does not apply"


@dataclass(frozen=True)
class Conditions:
    language: str = ""
    is_reversed: bool = False

    @classmethod
    def of(cls, options: Options, task: AnyTask | None = None) -> "Conditions":
        """A key that the task has read is the task's own."""
        language = "" if is_taken(options, "language") else options.get("language", str, "")
        if language and not code_of(language).isalpha():
            raise InputError(f"--set language={language}: expected a code such as en, de or zh")
        has_order = isinstance(task, Task) and not is_taken(options, "order")
        is_reversed = has_order and options.choice("order", ("original", "reversed"), "original") == "reversed"
        return cls(code_of(language), is_reversed)

    @property
    def settings(self) -> dict[str, str]:
        """They are stored among the task's settings."""
        return {
            key: value for key, value in zip(KEYS, (self.language, "reversed" * self.is_reversed), strict=True) if value
        }

    def applied_to(self, dataset: Dataset) -> Dataset:
        if self.language:
            dataset = replace(dataset, stated_language=self.language)
        if not self.is_reversed:
            return dataset
        items = tuple(map(_reversed, dataset.items))
        return replace(dataset, name=f"{dataset.name} (reversed)", items=items, stated_language=dataset.language)

    def check(self, task: Task, dataset: Dataset, scores: Sequence[str]) -> None:
        """`dataset` has the original order."""
        if self.is_reversed and task.choices(dataset.items[0]):
            raise InputError(f"{_REFUSED} to {task.name}, whose options are about the original order")
        if self.is_reversed and scores and any(item.references for item in dataset.items):
            raise InputError(
                f"{_REFUSED} here, because {scores[0]} compares with references for the original order. Use data "
                "without references, or give --metrics none, and have a judge or people score the answers"
            )


def _reversed(item: Item) -> Item:
    """The nouns are joined as they were before. A closed compound loses any sound that linked them."""
    modifier, head = item.meta.get("modifier"), item.meta.get("head")
    if others := sorted(item.meta.keys() - {"modifier", "head"}):
        raise InputError(f"{_REFUSED} to {short(item.input)!r}, whose `{others[0]}` is about the original order")
    if not (modifier and head):
        raise InputError(f"{_REFUSED} to {short(item.input)!r}, which has no modifier and head. Add these columns")
    gap = item.input[-len(head) - 1 : -len(head)]
    gap = gap if gap in ("-", "_") else " " * (" " in item.input)
    text = head + gap + modifier
    if not gap:
        text = capitalised(text.lower()) if item.input[0].isupper() else text.lower()
    return Item(text, (), {"modifier": head, "head": modifier, REVERSES: item.input}, item.columns)
