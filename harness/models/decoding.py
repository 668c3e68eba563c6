"""Batched sampling in which every row has its own seed, for the architectures that are known to allow it.

`generate()` encodes a prompt once for each sample, and carries a finished row to the end of its batch. Here a
prompt is encoded once, its cache is copied to its samples, and a finished row leaves the batch. The tests hold
greedy text equal to `generate()`'s.
"""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from harness.models.architectures import MASKS_PROMPT_ONLY
from harness.models.plain_decoding import PlainDecoder
from harness.models.sampling import Row, Sampling

__all__ = ["Decoder", "PlainDecoder", "Row", "Sampling"]


@dataclass
class _State:
    """What the network knows of each live row. `encoded` is the encoder's output, for seq2seq."""

    logits: Any
    cache: Any
    mask: Any
    encoded: Any

    def keep(self, rows: list[int]) -> "_State":
        index = torch.tensor(rows, device=self.mask.device)
        self.cache.reorder_cache(index)
        encoded = None if self.encoded is None else self.encoded[rows]
        return _State(self.logits[rows], self.cache, self.mask[index], encoded)


class Decoder(PlainDecoder):
    def decode(self, prompts: list[list[int]], rows: Sequence[Row]) -> None:
        with torch.inference_mode():
            start = self._read(prompts)
            for first in range(0, len(rows), self.batch_size):
                chunk = rows[first : first + self.batch_size]
                self._write(start if first + self.batch_size >= len(rows) else copy.deepcopy(start), chunk)

    def _score(self, prompt: list[int], endings: list[list[int]]) -> list[float]:
        """The prompt is encoded once."""
        width = max(map(len, endings))
        state = self._read([prompt]).keep([0] * len(endings))
        padded = [ending + [self.pad] * (width - len(ending)) for ending in endings]
        tokens = torch.tensor(padded, device=state.mask.device)
        mask = state.mask if self.seq2seq else torch.cat([state.mask, torch.ones_like(tokens)], dim=1)
        later = self._call(tokens, state.cache, mask, state.encoded, keep=width).logits
        logits = torch.cat([state.logits[:, None], later[:, :-1]], dim=1).float()
        chances = logits.log_softmax(dim=-1).gather(2, tokens[..., None].to(logits.device))[..., 0].tolist()
        return [sum(row[: len(ending)]) for row, ending in zip(chances, endings, strict=True)]

    def _read(self, prompts: list[list[int]]) -> _State:
        width = max(map(len, prompts))
        ids = torch.full((len(prompts), width), self.pad)
        mask = torch.zeros_like(ids)
        for row, prompt in enumerate(prompts):
            # A decoder writes on from its last position, so its padding goes on the left.
            span = slice(0, len(prompt)) if self.seq2seq else slice(width - len(prompt), width)
            ids[row, span], mask[row, span] = torch.tensor(prompt), 1
        ids, mask = ids.to(self.network.device), mask.to(self.network.device)
        if not self.seq2seq:
            return self._forward(ids, None, mask, None)
        encoded = self.network.get_encoder()(input_ids=ids, attention_mask=mask)[0]
        return self._forward(torch.tensor([self.opening] * len(prompts), device=ids.device), None, mask, encoded)

    def _forward(self, tokens: Any, cache: Any, mask: Any, encoded: Any) -> _State:
        result = self._call(tokens, cache, mask, encoded, keep=1)
        return _State(result.logits[:, -1], result.cache, mask, encoded)

    @cached_property
    def _accepted(self) -> set[str]:
        return set(inspect.signature(self.network.forward).parameters)

    def _call(self, tokens: Any, cache: Any, mask: Any, encoded: Any, keep: int) -> Any:
        from transformers.modeling_outputs import BaseModelOutput

        if self.seq2seq:
            inputs = {"decoder_input_ids": tokens, "encoder_outputs": BaseModelOutput(last_hidden_state=encoded)}
        else:
            positions = (mask.cumsum(dim=1) - 1).clamp_min(0)[:, -tokens.shape[1] :]
            optional = {"position_ids": positions, "logits_to_keep": keep}
            inputs = {"input_ids": tokens} | {k: v for k, v in optional.items() if k in self._accepted}
            if cache is not None and self.network.config.model_type in MASKS_PROMPT_ONLY:
                mask = None
        return self.network(**inputs, attention_mask=mask, cache=cache, use_cache=True)

    def _write(self, state: _State, rows: Sequence[Row]) -> None:
        state = state.keep([row.prompt for row in rows])
        while True:
            self._advance(rows, state.logits)
            if not (going := [at for at, row in enumerate(rows) if not row.finish]):
                return
            if len(going) < len(rows):
                state, rows = state.keep(going), [rows[at] for at in going]
            tokens = torch.tensor([row.tokens[-1:] for row in rows], device=state.mask.device)
            mask = state.mask if self.seq2seq else torch.cat([state.mask, torch.ones_like(tokens)], dim=1)
            state = self._forward(tokens, state.cache, mask, state.encoded)
