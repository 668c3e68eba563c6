"""The loss that the training of an encoder lowers, and the order of its examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.core.interfaces import Task
from harness.core.options import Options
from harness.core.records import Item


@dataclass(frozen=True)
class Classified:
    """What the encoder makes of some items, as tensors that have a row for each."""

    vectors: Any
    """The mean of the last layer over the expression's tokens."""
    logits: Any
    labels: Any
    """The position of the right answer among the logits."""


Classify = Callable[[Sequence[Item]], Classified]


class Objective:
    """Plain cross-entropy, on examples in a random order. A plugin overrides what it wants to change."""

    warnings: Sequence[str] = ()
    """What it could not use. They are read after `prepare`."""

    def __init__(self, options: Options) -> None:
        """Read the objective's --set options here."""

    def prepare(self, items: Sequence[Item], task: Task, seed: int) -> None:
        """Called once, with all the training items."""

    def start_epoch(self, epoch: int, classify: Classify) -> Sequence[Item] | None:
        """May return all the items in the order for this epoch. Here `classify` has no dropout and no gradients."""
        return None

    def loss(self, batch: Sequence[Item], classify: Classify) -> Any:
        """The tensor to be lowered."""
        from torch.nn.functional import cross_entropy

        found = classify(batch)
        return cross_entropy(found.logits, found.labels)
