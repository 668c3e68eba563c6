"""Writing and scoring with a local network. Every row has its own seed, and greedy text equals `generate()`'s.

This is the one file of the package that imports torch at its top, so model.py imports it only to use it.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal

import numpy as np
import torch
from transformers import GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from harness.core.errors import HarnessError, brief
from harness.local.chat import Draft
from harness.local.checkpoints import MASKS_PROMPT_ONLY, SERVE_IT, padded, quiet_transformers

_LIKELY_NUCLEUS = 256
_NOT_A_NUMBER = "the model's output is not a number; try --set dtype=float32"

Continuation = tuple[list[int], list[int]]
"""The tokens that are given, and those that are scored after them."""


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
class Generating:
    """One sample as it is being written."""

    request: int
    prompt: int
    """The positions of its request and of its prompt in the batch."""
    stream: np.random.Generator
    draft: Draft
    tokens: list[int] = field(default_factory=list)
    finish: Literal["stop", "length"] | None = None


class PlainDecoder:
    """For any architecture: nothing is batched, and only transformers touches the cache."""

    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        sampling: Sampling,
        batch_size: int = 1,
        after_step: Callable[[Sequence[Generating]], None] = lambda rows: None,
    ) -> None:
        """`after_step` gets the rows that have just been given a token, or have ended."""
        self._after_step = after_step
        self.network, self.sampling, self.batch_size = network, sampling, batch_size
        self.seq2seq = network.config.is_encoder_decoder
        config = network.generation_config
        ends = config.eos_token_id
        self.ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id}
        self.pad = tokenizer.pad_token_id or 0
        start = config.bos_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id
        self.opening = [token for token in (start, config.forced_bos_token_id) if token is not None]
        """The tokens with which a seq2seq decoder begins."""

    def decode(self, prompts: list[list[int]], rows: Sequence[Generating]) -> None:
        """Write each row to its end, alone. Some networks, such as RWKV, mix up even the rows of one prompt."""
        for row in rows:
            self._generate(prompts[row.prompt], row)

    def log_likelihoods(self, pairs: Sequence[Continuation]) -> list[float]:
        """Of each ending after its prompt."""
        with torch.inference_mode():
            totals = self._score(pairs)
        if not np.isfinite(totals).all():
            raise HarnessError(_NOT_A_NUMBER)
        return totals

    def _score(self, pairs: Sequence[Continuation]) -> list[float]:
        totals = []
        for prompt, ending in pairs:
            if self.seq2seq:
                inputs = {"input_ids": prompt, "decoder_input_ids": self.opening + ending[:-1]}
            else:
                inputs = {"input_ids": prompt + ending[:-1]}
            with self._explained():
                logits = self.network(**self._tensors(inputs), use_cache=False).logits[0, -len(ending) :]
            totals.append(float(logits.float().log_softmax(dim=-1)[range(len(ending)), ending].sum()))
        return totals

    def _advance(self, rows: Sequence[Generating], logits: Any) -> None:
        """Give each row its next token, or end it."""
        for row, token in zip(rows, self.sampling.choose(logits, [row.stream for row in rows]), strict=True):
            if token in self.ends:
                row.finish = "stop"
            else:
                row.tokens.append(token)
                row.finish = row.draft(row.tokens) or (None if len(row.tokens) < self.sampling.max_tokens else "length")
        self._after_step(rows)

    def _generate(self, prompt: list[int], row: Generating) -> None:
        """`generate()` runs greedily on scores that leave it only the token that the row has drawn."""

        def draw(_tokens: Any, logits: Any) -> Any:
            if not row.finish:
                self._advance([row], logits)
            scores = torch.full_like(logits, -torch.inf)
            scores[0, row.tokens[-1] if row.tokens else self.pad] = 0
            return scores

        def finished(tokens: Any, _scores: Any, **_: Any) -> Any:
            return torch.tensor([bool(row.finish)], device=tokens.device)

        inputs = {"input_ids": prompt, "attention_mask": [1] * len(prompt)}
        inputs |= {"decoder_input_ids": self.opening} if self.seq2seq else {}
        # `generate()` fills in from the checkpoint's settings, whose penalties and beams no run records.
        own, start = self.network.generation_config, self.opening[0] if self.opening else None
        self.network.generation_config = GenerationConfig(decoder_start_token_id=start, pad_token_id=self.pad)
        try:
            with quiet_transformers(), self._explained():
                self.network.generate(
                    **self._tensors(inputs),
                    max_new_tokens=self.sampling.max_tokens,
                    logits_processor=[draw],
                    stopping_criteria=[finished],
                )
        finally:
            self.network.generation_config = own

    def _tensors(self, inputs: dict[str, list[int]]) -> dict[str, Any]:
        return {name: torch.tensor([ids], device=self.network.device) for name, ids in inputs.items()}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except HarnessError:
            raise
        except Exception as error:
            raise HarnessError(
                f"transformers could not run {type(self.network).__name__} on text ({brief(error)}). {SERVE_IT}"
            ) from error


@dataclass
class _State:
    """What the network knows of each live row. `encoded` is the encoder's output, for seq2seq."""

    logits: Any
    cache: Any
    mask: Any
    encoded: Any

    def keep(self, rows: list[int]) -> "_State":
        if rows == list(range(len(self.mask))):
            return self
        index = torch.tensor(rows, device=self.mask.device)
        self.cache.reorder_cache(index)
        encoded = None if self.encoded is None else self.encoded[rows]
        return _State(self.logits[rows], self.cache, self.mask[index], encoded)


class Decoder(PlainDecoder):
    """For the architectures that are known to allow batches.

    Unlike in `generate()`, a prompt is encoded once for all its samples, and a finished row leaves the batch.
    """

    def decode(self, prompts: list[list[int]], rows: Sequence[Generating]) -> None:
        with torch.inference_mode():
            start = self._read(prompts)
            for first in range(0, len(rows), self.batch_size):
                chunk = rows[first : first + self.batch_size]
                self._write(start if first + self.batch_size >= len(rows) else copy.deepcopy(start), chunk)

    def _score(self, pairs: Sequence[Continuation]) -> list[float]:
        """Texts that begin alike share one row until they part, so no word is read twice, and nothing is padded.

        All rows advance together, and stop wherever a token is scored. An encoder's prompt counts as one token.
        """
        texts: list[tuple[Any, ...]] = [(*([tuple(given)] if self.seq2seq else given), *end) for given, end in pairs]
        starts = [len(text) - len(ending) for text, (_, ending) in zip(texts, pairs, strict=True)]
        stops = {place for text, start in zip(texts, starts, strict=True) for place in range(start, len(text))}
        shared = len(list(takewhile(lambda tokens: len(set(tokens)) == 1, zip(*texts, strict=False))))
        stops.add(min(max(1, shared), *starts))
        totals, rows, done = np.zeros(len(texts)), dict[tuple[Any, ...], int](), 0
        for stop in sorted(stops):
            live = {at: text[:stop] for at, text in enumerate(texts) if len(text) > stop}
            earlier, rows = rows, {head: row for row, head in enumerate(dict.fromkeys(live.values()))}
            if not done:
                state = self._read([list(head[0] if self.seq2seq else head) for head in rows])
            else:
                state = self._extend(state.keep([earlier[head[:done]] for head in rows]), [h[done:] for h in rows])
            if scored := [at for at in live if starts[at] <= stop]:
                chances = state.logits.float().log_softmax(dim=-1)
                totals[scored] += chances[
                    [rows[live[at]] for at in scored], [texts[at][stop] for at in scored]
                ].tolist()
            done = stop
        return list(totals.tolist())

    def _read(self, prompts: list[list[int]]) -> _State:
        # A decoder writes on from its last position, so its padding goes on the left.
        ids, mask = padded(prompts, self.pad, self.network.device, "right" if self.seq2seq else "left")
        if not self.seq2seq:
            return self._forward(ids, None, mask, None)
        encoded = self.network.get_encoder()(input_ids=ids, attention_mask=mask)[0]
        return self._forward(torch.tensor([self.opening] * len(prompts), device=ids.device), None, mask, encoded)

    def _extend(self, state: _State, rows: Sequence[Sequence[int]]) -> _State:
        tokens = torch.tensor(rows, device=state.mask.device)
        mask = state.mask if self.seq2seq else torch.cat([state.mask, torch.ones_like(tokens)], dim=1)
        return self._forward(tokens, state.cache, mask, state.encoded)

    @cached_property
    def _accepted(self) -> set[str]:
        return set(inspect.signature(self.network.forward).parameters)

    def _forward(self, tokens: Any, cache: Any, mask: Any, encoded: Any) -> _State:
        if self.seq2seq:
            inputs = {"decoder_input_ids": tokens, "encoder_outputs": BaseModelOutput(last_hidden_state=encoded)}
        else:
            positions = (mask.cumsum(dim=1) - 1).clamp_min(0)[:, -tokens.shape[1] :]
            optional = {"position_ids": positions, "logits_to_keep": 1}
            inputs = {"input_ids": tokens} | {k: v for k, v in optional.items() if k in self._accepted}
        is_masked = cache is None or self.network.config.model_type not in MASKS_PROMPT_ONLY
        result = self.network(**inputs, attention_mask=mask if is_masked else None, cache=cache, use_cache=True)
        return _State(result.logits[:, -1], result.cache, mask, encoded)

    def _write(self, state: _State, rows: Sequence[Generating]) -> None:
        state = state.keep([row.prompt for row in rows])
        while True:
            self._advance(rows, state.logits)
            if not (going := [at for at, row in enumerate(rows) if not row.finish]):
                return
            if len(going) < len(rows):
                state, rows = state.keep(going), [rows[at] for at in going]
            state = self._extend(state, [row.tokens[-1:] for row in rows])
