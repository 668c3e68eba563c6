"""A reply as it is written: its text so far, and whether it has come to its end."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from harness.models.chat import CHANNEL
from harness.reading.reasoning import MARKERS, THOUGHT_TAGS

_PAIRS = (*THOUGHT_TAGS, (f"{CHANNEL}analysis", f"{CHANNEL}final"))
_CLOSER_OF = dict(_PAIRS)
_TAG = re.compile("|".join(re.escape(tag) for pair in _PAIRS for tag in pair))
_TAIL_TOKENS = 24
"""Enough for the longest tag, even at a byte a token."""


class Transcriber:
    """Turns tokens into text without the special ones, apart from those that mark a thought."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        special = set(tokenizer.all_special_ids)
        with suppress(NotImplementedError):  # Mistral's own tokenizer has no added tokens.
            special |= {at for at, token in tokenizer.added_tokens_decoder.items() if token.special}
        names = dict(zip(special, tokenizer.convert_ids_to_tokens(list(special)), strict=True))
        # Where there are no channels, a token such as Phi-3's <|end|> has nothing to do with thoughts.
        markers = MARKERS if CHANNEL in names.values() else {tag for pair in THOUGHT_TAGS for tag in pair}
        self._dropped = {at for at, name in names.items() if name not in markers}
        self._keeps_some = len(self._dropped) < len(special)

    def __call__(self, tokens: list[int]) -> str:
        kept = [token for token in tokens if token not in self._dropped] if self._keeps_some else tokens
        skip = not self._keeps_some
        return str(self.tokenizer.decode(kept, skip_special_tokens=skip, clean_up_tokenization_spaces=False))


class Draft:
    """Watches one row. A step decodes only the last tokens, so that a long thought takes linear time.

    `opened` is the tag with which the prompt began a thought. The row may take `limit` tokens, or `thinking_limit`
    once it thinks. `is_complete` is asked outside of thoughts, where a line or a label has just ended.
    """

    def __init__(
        self,
        transcribe: Transcriber,
        opened: str,
        limit: int,
        thinking_limit: int,
        is_complete: Callable[[str], bool] | None,
    ) -> None:
        self._transcribe, self._opened, self._is_complete = transcribe, opened, is_complete
        self._limit, self._thinking_limit = limit, thinking_limit
        self._awaited = _CLOSER_OF.get(opened)
        self.thought = bool(opened)

    def text(self, tokens: list[int]) -> str:
        return self._opened + self._transcribe(tokens)

    def __call__(self, tokens: list[int]) -> Literal["stop", "length"] | None:
        tail = self._transcribe(tokens[-_TAIL_TOKENS:])
        for tag in _TAG.findall(tail):
            if tag == self._awaited:
                self._awaited = None
            elif tag in _CLOSER_OF and not self._awaited:
                self._awaited, self.thought = _CLOSER_OF[tag], True
        if self._is_complete and not self._awaited:
            newest = self._transcribe(tokens[-1:]) + tail[-1:]
            if any(mark in newest for mark in "\n:：") and self._is_complete(self.text(tokens)):
                return "stop"
        return "length" if len(tokens) >= (self._thinking_limit if self.thought else self._limit) else None
