"""The loss that the training of an encoder lowers, and the order of its examples.

`Contrastive` and `Curriculum` are the two parts of CLCL (Zhou, Zeng & Bhat 2023).
"""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.core.errors import InputError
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


class Contrastive(Objective):
    """Draws a sentence towards one that uses its expression in the same way, and away from one that does not."""

    def __init__(self, options: Options) -> None:
        self._weight = options.get("contrastive_weight", float, 1.0, within=(0, math.inf))

    def prepare(self, items: Sequence[Item], task: Task, seed: int) -> None:
        self._items, self._seed = items, seed
        uses = defaultdict(list)
        for item in items:
            uses[item.meta[task.focus] if task.focus else ""].append(item)
        self._candidates: dict[str, tuple[list[Item], list[Item]]] = {}
        """By an item's id: the items of its expression that have its label, and those that have another."""
        for group in uses.values():
            for label in {item.references[0] for item in group}:
                alike = [item for item in group if item.references[0] == label]
                unlike = [item for item in group if item.references[0] != label]
                if len(alike) > 1 and unlike:
                    self._candidates |= dict.fromkeys((item.id for item in alike), (alike, unlike))
        cause = "a second example of their expression with the same label, or one with another label"
        if not self._candidates:
            raise InputError(f"the contrastive loss has nothing to compare: all the training examples lack {cause}")
        if lacking := len(items) - len(self._candidates):
            self.warnings = [
                f"{lacking:,} of the {len(items):,} training examples take no part in the contrastive loss, since they "
                f"lack {cause}"
            ]

    def start_epoch(self, epoch: int, classify: Classify) -> Sequence[Item] | None:
        rng = random.Random(f"partners {self._seed} {epoch}")
        self._partners: dict[str, tuple[Item, Item]] = {}
        """This epoch's positive and negative of each item that has them."""
        for item in self._items:
            if item.id in self._candidates:
                alike, unlike = self._candidates[item.id]
                positive = next(each for each in rng.sample(alike, 2) if each is not item)
                self._partners[item.id] = (positive, rng.choice(unlike))
        return None

    def loss(self, batch: Sequence[Item], classify: Classify) -> Any:
        from torch.nn.functional import cross_entropy

        anchors = [item for item in batch if item.id in self._partners]
        items = [*batch, *(partner for item in anchors for partner in self._partners[item.id])]
        found = classify(items)
        plain = cross_entropy(found.logits[: len(batch)], found.labels[: len(batch)])
        if not anchors:
            return plain
        return plain - self._weight * self._log_shares(anchors, items, found.vectors).sum() / len(batch)

    def _log_shares(self, anchors: Sequence[Item], items: Sequence[Item], vectors: Any) -> Any:
        """For each anchor, the log of the positive's share in a softmax over its two cosines."""
        from torch.nn.functional import cosine_similarity

        row = {item.id: at for at, item in reversed(list(enumerate(items)))}
        own = vectors[[row[item.id] for item in anchors]]
        partners = vectors[[row[partner.id] for item in anchors for partner in self._partners[item.id]]]
        return cosine_similarity(own[:, None], partners.reshape(len(own), 2, -1), dim=-1).log_softmax(dim=-1)[:, 0]


class Curriculum(Contrastive):
    """Before each epoch, it puts first the examples whose positive has the largest share."""

    def start_epoch(self, epoch: int, classify: Classify) -> Sequence[Item]:
        super().start_epoch(epoch, classify)
        anchors = [item for item in self._items if item.id in self._partners]
        items = list({each.id: each for item in anchors for each in (item, *self._partners[item.id])}.values())
        shares = self._log_shares(anchors, items, classify(items).vectors).tolist()
        easy_first = sorted(range(len(anchors)), key=lambda at: -shares[at])
        place = {anchors[at].id: rank / len(anchors) for rank, at in enumerate(easy_first)}
        # An example without partners has no difficulty, so it takes a random place.
        rng = random.Random(f"order {self._seed} {epoch}")
        return sorted(self._items, key=lambda item: place.get(item.id, rng.random()))


OBJECTIVES: dict[str, type[Objective]] = {"cross-entropy": Objective, "contrastive": Contrastive, "clcl": Curriculum}
DEFAULT_OBJECTIVE = "cross-entropy"
