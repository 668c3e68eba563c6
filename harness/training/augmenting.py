"""Augmentation: new training pairs that are made from the given ones."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from harness.core.grammar import Pair
from harness.core.interfaces import Task
from harness.core.options import Options


class Augmenter(ABC):
    """Makes new pairs of an input and an output. It is shown only the train split."""

    details: Mapping[str, Any] = MappingProxyType({})
    """What it has learnt from the training pairs, as JSON values. They are reported with the new pairs."""
    warnings: Sequence[str] = ()
    """What it could not use."""

    def __init__(self, options: Options) -> None:  # noqa: B027
        """Read the augmenter's --set options here."""

    def prepare(self, pairs: Sequence[Pair], task: Task) -> None:  # noqa: B027
        """Called once, with all the distinct training pairs."""

    @abstractmethod
    def variants(self, pair: Pair, rng: random.Random) -> Iterable[Pair]:
        """Pairs made from this one. Only the first few are read, so there may be no end to them."""
