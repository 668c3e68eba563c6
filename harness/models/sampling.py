"""Choosing the next token of rows that each have their own seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import torch

from harness.core.errors import HarnessError

_LIKELY_NUCLEUS = 256
NOT_A_NUMBER = "the model's output is not a number; try --set dtype=float32"

Finish = Literal["stop", "length"]
Watch = Callable[[list[int]], Finish | None]
"""Sees a row's tokens after each new one, and says why the row ends there, if it does."""


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_p: float
    max_tokens: int

    def choose(self, logits: Any, streams: Sequence[np.random.Generator]) -> list[int]:
        """One token a row, by the exponential race: argmax of p / Exp(1) is a draw from p.

        Unlike a walk along the cumulative sum, the winner hardly ever moves with the rounding noise that
        another batch brings.
        """
        if not torch.isfinite(logits.max(dim=-1).values).all():
            raise HarnessError(NOT_A_NUMBER)
        if self.temperature == 0:
            return list(logits.argmax(dim=-1).tolist())
        weights = torch.softmax(logits.float() / self.temperature, dim=-1)
        if self.top_p < 1:
            weights = weights * (weights >= self._threshold(weights))
        noise = np.stack([stream.standard_exponential(weights.shape[1], np.float32) for stream in streams])
        race = weights / torch.from_numpy(noise).clamp_min(1e-20).to(weights.device)
        return list(race.argmax(dim=-1).tolist())

    def _threshold(self, weights: Any) -> Any:
        """The least probability inside each row's nucleus. Most nuclei are small, so a full sort is rare."""
        top = weights.topk(min(_LIKELY_NUCLEUS, weights.shape[1])).values
        least = self._last_inside(top)
        if (wide := top.sum(dim=-1) < self.top_p).any():
            least[wide] = self._last_inside(weights[wide].sort(descending=True).values)
        return least

    def _last_inside(self, ordered: Any) -> Any:
        last = (ordered.cumsum(dim=-1) < self.top_p).sum(dim=-1, keepdim=True)
        return ordered.gather(1, last.clamp_max(ordered.shape[1] - 1))


@dataclass
class Row:
    """One sample as it is being written."""

    prompt: int
    """The position of its prompt in the batch."""
    stream: np.random.Generator
    watch: Watch
    tokens: list[int] = field(default_factory=list)
    finish: Finish | None = None
