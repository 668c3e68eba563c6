"""Run a transformers encoder or decoder over sentences, and average the tokens of spans."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from harness.core.errors import InputError, brief
from harness.core.progress import progress
from harness.local.checkpoints import Batcher, Checkpoint, load_network, padded
from harness.probes.contexts import Span

_BATCH_TOKENS = 1024
_SENTENCES_AT_ONCE = 20_000
_OTHER_MODEL = "Probe another model, such as bert-base-uncased"


class _DeepEnoughError(Exception):
    """Ends a forward pass once the deepest layer that is wanted has been seen."""


@dataclass
class _Window:
    """One model input, with the token positions that each span averages."""

    ids: list[int]
    spans: list[tuple[Span, list[int]]]


class Network:
    def __init__(self, checkpoint: Checkpoint, special_tokens: bool, bos: bool, device: str | None) -> None:
        self.tokenizer = checkpoint.load("AutoTokenizer")
        network = load_network(checkpoint, "AutoModel", device, "float32")
        self.network = network = network.get_encoder() if network.config.is_encoder_decoder else network
        self.network.config.use_cache = False
        self.before, self.after = self._special_tokens() if special_tokens else ([], [])
        if bos and not self.before:
            if self.tokenizer.bos_token_id is None:
                raise InputError(f"{checkpoint.name} has no beginning-of-text token; try --set special_tokens=true")
            self.before = [self.tokenizer.bos_token_id]
        limits = (self.tokenizer.model_max_length, getattr(network.config, "max_position_embeddings", None) or 512)
        self.room = min(limits) - len(self.before) - len(self.after)
        self._stream = getattr(network.config.get_text_config(), "altup_active_idx", None)
        self._batcher = Batcher(_BATCH_TOKENS * (1 if network.device.type == "cpu" else 16))
        trial = [self.tokenizer("a small test")["input_ids"]]
        [(_, self.blocks)] = self._batcher.run(partial(self._trial, checkpoint.name), trial)

    def encode(self, spans: Sequence[Span], layers: Sequence[int]) -> Iterator[list[tuple[Span, int, Any]]]:
        """Batches of (span, its number of tokens, its mean vector at each layer)."""
        by_sentence = defaultdict(list)
        for span in spans:
            by_sentence[span.sentence].append(span)
        grouped = list(by_sentence.items())
        with progress("encoding", len(spans), "span") as bar:
            for start in range(0, len(grouped), _SENTENCES_AT_ONCE):
                windows = self._windows(grouped[start : start + _SENTENCES_AT_ONCE])
                for _, batch in self._batcher.run(partial(self._run, layers=layers), windows, lambda w: len(w.ids)):
                    yield batch
                    bar.update(len(batch))

    def _special_tokens(self) -> tuple[list[int], list[int]]:
        whole, bare = (self.tokenizer("a", add_special_tokens=add)["input_ids"] for add in (True, False))
        at = whole.index(bare[0])
        return whole[:at], whole[at + len(bare) :]

    def _trial(self, name: str, batch: list[list[int]]) -> Any:
        """Finds the layers with a short input, whose hidden states must hold one vector for each token."""
        ids = torch.tensor(batch, device=self.network.device)
        try:
            states = self._reported(ids, torch.ones_like(ids))
        except Exception as error:
            raise InputError(f"{name} gives no hidden states for text ({brief(error)}). {_OTHER_MODEL}") from error
        if any(state.shape[:-1] != ids.shape for state in states):
            raise InputError(f"{name} does not keep one vector for each token in every layer. {_OTHER_MODEL}")
        return self._find_blocks(ids, states)

    def _reported(self, ids: Any, mask: Any) -> list[Any]:
        """Gemma 3n carries several streams through its layers, and the layers work on one of them."""
        states = self.network(input_ids=ids, attention_mask=mask, output_hidden_states=True).hidden_states
        return [state[self._stream] if self._stream is not None and state.ndim == 4 else state for state in states]

    def _find_blocks(self, ids: Any, expected: list[Any]) -> Any:
        """The list of layers, if what goes into each is the hidden state that transformers reports."""
        for blocks in self.network.modules():
            if isinstance(blocks, torch.nn.ModuleList) and len(blocks) == len(expected) - 1:
                seen = self._tapped(blocks, ids, torch.ones_like(ids), len(blocks))
                if len(seen) == len(expected) and all(
                    a.shape == b.shape and torch.allclose(a.cpu(), b.cpu(), atol=1e-4)
                    for a, b in zip(seen, expected, strict=True)
                ):
                    return blocks
        return None

    def _tapped(self, blocks: Any, ids: Any, mask: Any, deepest: int) -> list[Any]:
        """Cutting layers off instead would be wrong: a decoder normalises whichever layer comes last."""
        states = []

        def tap(_module: Any, arguments: Any, named: Any) -> None:
            states.append(arguments[0] if arguments else named["hidden_states"])
            if len(states) > deepest:
                raise _DeepEnoughError

        hooks = [block.register_forward_pre_hook(tap, with_kwargs=True) for block in blocks]
        try:
            last = self.network(input_ids=ids, attention_mask=mask).last_hidden_state
            return [*states, last]
        except _DeepEnoughError:
            return states
        finally:
            for hook in hooks:
                hook.remove()

    def _windows(self, by_sentence: Sequence[tuple[str, list[Span]]]) -> Iterator[_Window]:
        """A sentence is one input however many spans it holds, unless it is too long for the model."""
        texts = [sentence for sentence, _ in by_sentence]
        encoded = self.tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        for (_, spans), ids, offsets in zip(by_sentence, encoded["input_ids"], encoded["offset_mapping"], strict=True):
            windows: dict[int, _Window] = {}
            for span in spans:
                inside = [at for at, (start, end) in enumerate(offsets) if max(start, span.start) < min(end, span.end)]
                if not inside:
                    raise InputError(f"no token overlaps characters {span.start}:{span.end} of {span.sentence!r}")
                first = max(0, min(len(ids) - self.room, (inside[0] + inside[-1] + 1 - self.room) // 2))
                kept = range(first, min(len(ids), first + self.room))
                window = windows.setdefault(first, _Window([*self.before, *ids[first : kept.stop], *self.after], []))
                chosen = [at - first + len(self.before) for at in kept if (at in inside) == (span.part == "inside")]
                if span.part == "summary":
                    chosen = [0 if self.tokenizer.cls_token_id == window.ids[0] else len(window.ids) - 1]
                if not chosen:
                    raise InputError(f"{span.sentence!r} has no token outside {span.text!r}")
                window.spans.append((span, chosen))
            yield from windows.values()

    def _run(self, windows: Sequence[_Window], layers: Sequence[int]) -> list[tuple[Span, int, Any]]:
        # Padding on the right leaves every position as it is alone.
        ids, mask = padded([window.ids for window in windows], self.tokenizer.pad_token_id or 0, self.network.device)
        states = self._reported(ids, mask) if self.blocks is None else self._tapped(self.blocks, ids, mask, max(layers))
        if len(widths := {states[layer].shape[-1] for layer in layers}) > 1:
            raise InputError(
                f"these layers have vectors of different sizes ({' and '.join(map(str, sorted(widths)))}), so they "
                "cannot be read together. Choose layers of one size, or probe another model"
            )
        stacked = torch.stack([states[layer].to(ids.device) for layer in layers], dim=2)
        wanted = [(row, span, chosen) for row, window in enumerate(windows) for span, chosen in window.spans]
        means = torch.stack([stacked[row, chosen].mean(dim=0) for row, _, chosen in wanted]).cpu().numpy()
        return [(span, len(chosen), np.asarray(mean)) for (_, span, chosen), mean in zip(wanted, means, strict=True)]
