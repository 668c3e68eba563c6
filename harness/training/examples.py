"""Training examples: items as pairs of texts, the pairs as tokens, and the order of the batches."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

from harness.core.prompts import Template
from harness.core.records import Item
from harness.core.text import tidy

Example = dict[str, list[int]]
_BATCHES_A_POOL = 50


def text_pairs(items: Sequence[Item], template: Template) -> list[tuple[str, str]]:
    """An input and a target for each reference of each item."""
    return [(str(template.render(item, (), chat=False)), tidy(text)) for item in items for text in item.references]


def tokenize(tokenizer: Any, pairs: Sequence[tuple[str, str]]) -> list[Example]:
    encoded = tokenizer([text for text, _ in pairs], text_target=[text for _, text in pairs], verbose=False)
    rows = zip(encoded["input_ids"], encoded["labels"], strict=True)
    return [{"input_ids": source, "labels": target} for source, target in rows]


def lengths(example: Example) -> tuple[int, int]:
    return len(example["labels"]), len(example["input_ids"])


class LengthBatches:
    """An order in which each batch holds examples of nearly one length, and the batches are shuffled.

    transformers' own sampler runs from long to short, which leaves a model biased to its last lengths.
    """

    def __init__(self, examples: Sequence[Example], batch_size: int, seed: int) -> None:
        self.sizes, self.batch_size, self.seed, self.epoch = list(map(lengths, examples)), batch_size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[int]:
        rng, size = random.Random(f"{self.seed} {self.epoch}"), self.batch_size
        order = rng.sample(range(len(self)), len(self))
        whole, batches = len(order) - len(order) % size, []
        for start in range(0, whole, size * _BATCHES_A_POOL):
            pool = sorted(order[start : min(whole, start + size * _BATCHES_A_POOL)], key=self.sizes.__getitem__)
            batches += [pool[at : at + size] for at in range(0, len(pool), size)]
        rng.shuffle(batches)
        return iter([index for batch in batches for index in batch] + order[whole:])
