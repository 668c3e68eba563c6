"""Batched sampling in which every row has its own seed.

`generate()` draws a whole batch from one random stream, so its answers change with the batch, and it
encodes a prompt once for each sample. Here a prompt is encoded once, its cache is copied to its samples,
and a finished row leaves the batch. The tests hold greedy text equal to `generate()`'s.
"""

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from harness.core.errors import HarnessError

_LIKELY_NUCLEUS = 256
_NOT_A_NUMBER = "the model's output is not a number; try --set dtype=float32"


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
            raise HarnessError(_NOT_A_NUMBER)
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
class _State:
    """What the network knows of each live row. `encoded` is the encoder's output, for seq2seq."""

    logits: Any
    cache: Any
    mask: Any
    encoded: Any

    def keep(self, rows: list[int]) -> "_State":
        index = torch.tensor(rows, device=self.mask.device)
        self.cache.reorder_cache(index)
        encoded = None if self.encoded is None else self.encoded[index]
        return _State(self.logits[index], self.cache, self.mask[index], encoded)


class Decoder:
    def __init__(self, network: Any, tokenizer: Any, sampling: Sampling, answered: Callable[[list[int]], bool]) -> None:
        """`answered` says whether a row's tokens so far hold all that is wanted."""
        self.network, self.sampling, self.answered = network, sampling, answered
        self.seq2seq = network.config.is_encoder_decoder
        ends = network.generation_config.eos_token_id
        self.ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id}
        self.pad = tokenizer.pad_token_id or 0
        self.accepts = set(inspect.signature(network.forward).parameters)

    def decode(
        self, prompts: list[list[int]], rows: Sequence[tuple[int, int]], batch_size: int
    ) -> list[tuple[list[int], bool]]:
        """For each (prompt position, seed): the new tokens, and whether they ended before the limit."""
        outputs = []
        with torch.inference_mode():
            start = self._read(prompts)
            for first in range(0, len(rows), batch_size):
                chunk = rows[first : first + batch_size]
                state = start if first + batch_size >= len(rows) else copy.deepcopy(start)
                outputs += self._write(state.keep([at for at, _ in chunk]), [seed for _, seed in chunk])
        return outputs

    def log_likelihoods(self, prompt: list[int], endings: list[list[int]]) -> list[float]:
        """Of each ending after the prompt, which is encoded once."""
        width = max(map(len, endings))
        with torch.inference_mode():
            state = self._read([prompt]).keep([0] * len(endings))
            tokens = torch.tensor([ending + [self.pad] * (width - len(ending)) for ending in endings]).to(
                state.mask.device
            )
            mask = state.mask if self.seq2seq else torch.cat([state.mask, torch.ones_like(tokens)], dim=1)
            later = self._call(tokens, state.cache, mask, state.encoded, keep=width).logits
            logits = torch.cat([state.logits[:, None], later[:, :-1]], dim=1).float()
            chances = logits.log_softmax(dim=-1).gather(2, tokens[..., None])[..., 0].tolist()
        totals = [sum(row[: len(ending)]) for row, ending in zip(chances, endings, strict=True)]
        if not np.isfinite(totals).all():
            raise HarnessError(_NOT_A_NUMBER)
        return totals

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
        config = self.network.generation_config
        opening = [config.decoder_start_token_id, getattr(config, "forced_bos_token_id", None)]
        opening[0] = config.bos_token_id if opening[0] is None else opening[0]
        tokens = torch.tensor([[token for token in opening if token is not None]] * len(prompts)).to(ids.device)
        encoded = self.network.get_encoder()(input_ids=ids, attention_mask=mask)[0]
        return self._forward(tokens, None, mask, encoded)

    def _forward(self, tokens: Any, cache: Any, mask: Any, encoded: Any) -> _State:
        result = self._call(tokens, cache, mask, encoded, keep=1)
        return _State(result.logits[:, -1], result.cache, mask, encoded)

    def _call(self, tokens: Any, cache: Any, mask: Any, encoded: Any, keep: int) -> Any:
        if self.seq2seq:
            inputs = {"decoder_input_ids": tokens, "encoder_outputs": (encoded,)}
        else:
            positions = (mask.cumsum(dim=1) - 1).clamp_min(0)[:, -tokens.shape[1] :]
            optional = {"position_ids": positions, "logits_to_keep": keep}
            inputs = {"input_ids": tokens} | {k: v for k, v in optional.items() if k in self.accepts}
        result = self.network(**inputs, attention_mask=mask, cache=cache, use_cache=True)
        if getattr(result, "cache", None) is None:
            raise HarnessError(
                f"{type(self.network).__name__} keeps no key-value cache. "
                "Serve it behind an OpenAI-compatible server, and use --base-url"
            )
        return result

    def _write(self, state: _State, seeds: list[int]) -> list[tuple[list[int], bool]]:
        streams = [np.random.default_rng(seed) for seed in seeds]
        written: list[list[int]] = [[] for _ in seeds]
        live = list(range(len(seeds)))
        for step in range(1, self.sampling.max_tokens + 1):
            going = []
            for at, token in enumerate(self.sampling.choose(state.logits, [streams[row] for row in live])):
                if token not in self.ends:
                    written[live[at]].append(token)
                    if not self.answered(written[live[at]]):
                        going.append(at)
            shrunk, live = len(going) < len(live), [live[at] for at in going]
            if not live or step == self.sampling.max_tokens:
                break
            state = state.keep(going) if shrunk else state
            tokens = torch.tensor([written[row][-1:] for row in live], device=state.mask.device)
            mask = state.mask if self.seq2seq else torch.cat([state.mask, torch.ones_like(tokens)], dim=1)
            state = self._forward(tokens, state.cache, mask, state.encoded)
        return [(tokens, row not in live) for row, tokens in enumerate(written)]
