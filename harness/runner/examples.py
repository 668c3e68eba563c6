"""What a selector is. It picks the examples for an item's prompt, and --set select=NAME chooses it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from harness.core.hashing import seed_series
from harness.core.interfaces import Task
from harness.core.options import Options
from harness.core.prompts import Example
from harness.core.records import Dataset
from harness.core.text import match_key, tidy


class Selector(ABC):
    """It sees an item's input and nothing else of it, so the right answer cannot steer the choice."""

    best_last: bool = True
    """Whether the prompt shows the examples in reverse, so that the best one stands next to the question."""
    pool: Dataset
    """The items that may serve as examples. They all have references, and are sorted by their input."""

    def __init__(self, options: Options) -> None:  # noqa: B027
        """Read the selector's --set options here."""

    def prepare(self, task: Task) -> None:  # noqa: B027
        """Called once, after `pool` has been set."""

    @abstractmethod
    def select(self, text: str, count: int, seed: int) -> Sequence[Example]:
        """Up to `count` items of the pool, the best first, each with the reference that the prompt is to show."""


class RandomSelector(Selector):
    """Draws by hashing, so that the examples depend on the seed and the input alone, and not on any order."""

    best_last = False

    def prepare(self, task: Task) -> None:
        self._candidates = [(match_key(item.input), item, sorted(item.references)) for item in self.pool.items]

    def select(self, text: str, count: int, seed: int) -> list[Example]:
        """The first steps of a Fisher-Yates shuffle."""
        own, size = match_key(text), len(self._candidates)
        example_seed, reference_seed = (seed_series(kind, seed, text) for kind in ("example", "reference"))
        moved: dict[int, int] = {}
        examples: list[Example] = []
        for step in range(size):
            pick = step + example_seed(step) % (size - step)
            key, example, references = self._candidates[moved.get(pick, pick)]
            moved[pick] = moved.get(step, step)
            if key != own:
                chosen = references[reference_seed(step) % len(references)]
                examples.append((example, tidy(chosen)))
            if len(examples) == count:
                break
        return examples
