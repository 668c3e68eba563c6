"""Loading the selector that --set select names, and holding its choices to the rules."""

from dataclasses import replace
from typing import Any

from harness.core.errors import HarnessError, InputError
from harness.core.interfaces import Task
from harness.core.options import Options
from harness.core.plugins import blamed_on, load_method
from harness.core.prompts import Example
from harness.core.records import Dataset, Item
from harness.core.specs import DEFAULT_SELECTOR
from harness.core.text import match_key, tidy
from harness.runner.examples import RandomSelector, Selector
from harness.runner.likeness import Diverse, Similar, Simple

SELECTORS: dict[str, type[Selector]] = {
    DEFAULT_SELECTOR: RandomSelector,
    "similar": Similar,
    "diverse": Diverse,
    "simple": Simple,
}


class ExamplePicker:
    def __init__(self, name: str, options: Options) -> None:
        self._selector, self.label = load_method("selector", name, Selector, SELECTORS, options)
        self._is_built_in, self.best_last = name in SELECTORS, self._selector.best_last
        self._pool: Dataset | None = None

    def prepare(self, pool: Dataset, task: Task) -> None:
        """The runs of a sweep share a picker, which indexes its pool once."""
        if pool is not self._pool:
            if not (usable := sorted((item for item in pool.items if item.references), key=lambda item: item.input)):
                raise InputError(f"{pool.name}: has no references to show as examples")
            self._selector.pool = replace(pool, items=tuple(usable))
            with blamed_on(f"the selector {self.label}"):
                self._selector.prepare(task)
            self._pool = pool

    def pick(self, item: Item, count: int, seed: int) -> list[Example]:
        """The best examples first. An item is never its own example."""
        if self._is_built_in:
            return [(example, tidy(text)) for example, text in self._selector.select(item.input, count, seed)]
        found = self._from_plugin(item.input, count, seed)
        if own := sum(match_key(example.input) == match_key(item.input) for example, _ in found):
            found = self._from_plugin(item.input, count + own, seed)
        return [each for each in found if match_key(each[0].input) != match_key(item.input)][:count]

    def _from_plugin(self, text: str, count: int, seed: int) -> list[Example]:
        with blamed_on(f"the selector {self.label}"):
            found: list[Any] = list(self._selector.select(text, count, seed))
        for each in found:
            is_pair = isinstance(each, tuple | list) and len(each) == 2
            if not (is_pair and isinstance(each[0], Item) and isinstance(each[1], str)):
                raise HarnessError(f"the selector {self.label} must give pairs of an Item and a text, not {each!r:.80}")
        return [(example, tidy(output)) for example, output in found]
