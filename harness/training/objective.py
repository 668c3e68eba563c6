"""The loss that training lowers."""

from collections.abc import Sequence
from typing import Any

from harness.training.examples import Example

_PADDING = -100
"""The label that transformers leaves out of the loss."""


class TokenCrossEntropy:
    """Every token weighs the same. A plain mean over a batch of one length would favour short targets."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.mean_length = sum(len(example["labels"]) for example in examples) / len(examples)

    def loss(self, outputs: Any, labels: Any) -> Any:
        length = (labels != _PADDING).sum() / len(labels)
        return outputs.loss.mean() * length / self.mean_length
