"""A small network that turns a text, or a pair of texts, into a few numbers. Scorers are built from these."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness.core.errors import HarnessError, ModelUnavailableError
from harness.core.extras import require
from harness.core.progress import progress
from harness.core.records import digest
from harness.core.stats import Floats
from harness.local.checkpoints import Batcher, Checkpoint, choose_device, load_network
from harness.store.cache import BlobCache

MOST_TOKENS = 256
"""A longer input is cut to this length."""
_BATCH_TOKENS = 512

Texts = tuple[str] | tuple[str, str]
"""One input of a network."""


@dataclass(frozen=True)
class Measurement:
    values: Floats
    was_cut: bool


class MeasuringNetwork:
    """Each input is computed once and cached. A batch holds inputs of one length, so nothing is padded.

    `read(network, tokenizer, batch)` gives a row of numbers for each input. `kind` names it, and keys the cache.
    """

    def __init__(
        self, name: str, auto_class: str, kind: str, read: Callable[[Any, Any, dict[str, Any]], Any], device: str | None
    ) -> None:
        require("local", f"the local model {name}")
        self.name, self._auto_class, self._kind, self._read, self._device = name, auto_class, kind, read, device
        self._failure: str | None = None

    @cached_property
    def checkpoint(self) -> Checkpoint:
        with self._fetching():
            return Checkpoint.find(self.name)

    @property
    def label(self) -> str:
        return self.checkpoint.label

    def embed(self, texts: Sequence[str]) -> Floats:
        """A row of values for each text."""
        return np.array([each.values for each in self.measure([(text,) for text in texts])])

    def measure(self, inputs: Sequence[Texts]) -> list[Measurement]:
        keys = {texts: digest(texts, length=32) for texts in inputs}
        with BlobCache(self._kind, f"{self.label}|tokens:{MOST_TOKENS}") as cache:
            present = cache.present(keys.values())
            if missing := sorted(texts for texts, key in keys.items() if key not in present):
                for batch, rows in self._compute(missing):
                    cache.put((keys[texts], row.tobytes()) for texts, row in zip(batch, rows, strict=True))
            rows = [np.frombuffer(blob, dtype=np.float32) for blob in cache.get(list(keys.values()))]
        found = {
            texts: Measurement(row[1:].astype(np.float64), bool(row[0])) for texts, row in zip(keys, rows, strict=True)
        }
        return [found[texts] for texts in inputs]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        device, checkpoint = choose_device(self._device), self.checkpoint
        with self._fetching():
            return load_network(checkpoint, self._auto_class, device, "float32"), checkpoint.load("AutoTokenizer")

    @contextmanager
    def _fetching(self) -> Iterator[None]:
        """A failure is remembered, so that a command with many runs waits for an absent hub only once."""
        if self._failure:
            raise ModelUnavailableError(self._failure)
        try:
            yield
        except HarnessError as error:
            self._failure = str(error)
            raise ModelUnavailableError(self._failure) from error

    def _compute(self, inputs: Sequence[Texts]) -> Iterator[tuple[Sequence[Texts], Any]]:
        """Batches of inputs with their rows. A row starts with 1 if its input was cut, and else with 0."""
        import torch

        network, tokenizer = self._loaded
        encoded = {
            texts: tokenizer(*texts, split_special_tokens=True, truncation=True, max_length=MOST_TOKENS)
            for texts in inputs
        }

        def length(texts: Texts) -> int:
            return len(encoded[texts]["input_ids"])

        def read(batch: list[Texts]) -> Any:
            columns = {key: [encoded[texts][key] for texts in batch] for key in encoded[batch[0]]}
            tensors = {key: torch.tensor(rows, device=network.device) for key, rows in columns.items()}
            return self._read(network, tokenizer, tensors).cpu().numpy()

        with progress(self._kind, len(inputs), "text") as bar:
            for batch, values in Batcher(_BATCH_TOKENS, pads=False).run(read, inputs, length):
                if not np.isfinite(values).all():
                    raise HarnessError(f"{self.name} gave a value that is not a number")
                bar.update(len(batch))
                was_cut = [length(texts) == MOST_TOKENS for texts in batch]
                yield batch, np.column_stack([was_cut, values]).astype(np.float32)
