"""Writing and scoring for any architecture: nothing is batched, and only transformers touches the cache."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from harness.core.errors import HarnessError, brief
from harness.models.architectures import SERVE_IT
from harness.models.checkpoints import quiet_transformers
from harness.models.sampling import NOT_A_NUMBER, Row, Sampling


class PlainDecoder:
    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        sampling: Sampling,
        batch_size: int = 1,
        after_step: Callable[[Sequence[Row]], None] | None = None,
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

    def decode(self, prompts: list[list[int]], rows: Sequence[Row]) -> None:
        """Write each row to its end, alone. Some networks, such as RWKV, mix up even the rows of one prompt."""
        for row in rows:
            self._generate(prompts[row.prompt], row)

    def log_likelihoods(self, prompt: list[int], endings: list[list[int]]) -> list[float]:
        """Of each ending after the prompt."""
        with torch.inference_mode():
            totals = self._score(prompt, endings)
        if not np.isfinite(totals).all():
            raise HarnessError(NOT_A_NUMBER)
        return totals

    def _score(self, prompt: list[int], endings: list[list[int]]) -> list[float]:
        totals = []
        for ending in endings:
            if self.seq2seq:
                inputs = {"input_ids": prompt, "decoder_input_ids": self.opening + ending[:-1]}
            else:
                inputs = {"input_ids": prompt + ending[:-1]}
            with self._explained():
                logits = self.network(**self._tensors(inputs), use_cache=False).logits[0, -len(ending) :]
            totals.append(float(logits.float().log_softmax(dim=-1)[range(len(ending)), ending].sum()))
        return totals

    def _advance(self, rows: Sequence[Row], logits: Any) -> None:
        """Give each row its next token, or end it."""
        for row, token in zip(rows, self.sampling.choose(logits, [row.stream for row in rows]), strict=True):
            if token in self.ends:
                row.finish = "stop"
            else:
                row.tokens.append(token)
                row.finish = row.watch(row.tokens) or (None if len(row.tokens) < self.sampling.max_tokens else "length")
        if self._after_step:
            self._after_step(rows)

    def _generate(self, prompt: list[int], row: Row) -> None:
        """`generate()` runs greedily on scores that leave it only the token that the row has drawn."""
        from transformers import GenerationConfig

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
        except (HarnessError, torch.OutOfMemoryError):
            raise
        except Exception as error:
            raise HarnessError(
                f"transformers could not run {type(self.network).__name__} on text ({brief(error)}). {SERVE_IT}"
            ) from error
