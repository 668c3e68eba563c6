"""Whether a local model thinks: what its chat template shows, and what a reply shows as it is written.

`Chat` renders a prompt, and can turn thinking off. `Draft` follows one reply, and says when it has come to its end.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

from harness.core.errors import HarnessError
from harness.core.prompts import without_system_role
from harness.core.records import Prompt
from harness.reading.reasoning import MARKERS, THOUGHT_TAGS

CHANNEL = "<|channel|>"
"""gpt-oss thinks in a channel, and has no tags for it."""
_FINAL_CHANNEL = f"{CHANNEL}final<|message|>"
_QUESTION = [{"role": "user", "content": "What is olive oil?"}]

_PAIRS = (*THOUGHT_TAGS, (f"{CHANNEL}analysis", f"{CHANNEL}final"))
_CLOSER_OF = dict(_PAIRS)
_TAG = re.compile("|".join(re.escape(tag) for pair in _PAIRS for tag in pair))
_TAIL_TOKENS = 24
"""Enough for the longest tag, even at a byte a token."""


class Chat:
    """`thinking` is the user's setting, and None leaves the template to its own default."""

    def __init__(self, name: str, tokenizer: Any, thinking: bool | None) -> None:
        self.name, self.tokenizer, self.thinking = name, tokenizer, thinking
        self.source = str(tokenizer.chat_template)
        self.tags = [pair for pair in THOUGHT_TAGS if any(tag in self.source for tag in pair)]
        """The tags that the template names. A tokenizer may hold such tags for a model that never thinks."""

    def render(self, prompt: Prompt) -> str:
        text = self._render(prompt, self.thinking)
        return text + self._without_thought(text) if self.thinking is False else text

    @cached_property
    def thinks(self) -> bool:
        """Whether a reply is expected to begin with a thought."""
        if self.thinking is not None:
            return self.thinking
        if open_thought(usual := self._sample(None)):
            return True
        is_off = self._is_closed(usual) or (self._has_switch and usual == self._sample(False))
        return not is_off and bool(self.tags or CHANNEL in self.source)

    @property
    def thinks_in_plain_sight(self) -> bool:
        """Whether the reply itself holds the whole thought, between <think> tags that are no special tokens."""
        if open_thought(self._sample(self.thinking)) or CHANNEL in self.source:
            return False
        tags = "<think></think>"
        shown = self.tokenizer.decode(self.tokenizer.encode(tags, add_special_tokens=False), skip_special_tokens=True)
        return ("<think>", "</think>") in self.tags and tags in shown.replace(" ", "")

    @property
    def obeys_setting(self) -> bool:
        """Whether the user's setting can make any difference."""
        return bool(self.thinking or self._has_switch or self.render(_QUESTION) != self._sample(None))

    @cached_property
    def _has_switch(self) -> bool:
        return self._sample(True) != self._sample(False)

    def _without_thought(self, text: str) -> str:
        """What must follow a rendered prompt so that the model goes straight to its answer."""
        if opener := open_thought(text):
            return f"\n{dict(THOUGHT_TAGS)[opener]}\n\n"
        if self._has_switch or self._is_closed(text):
            return ""
        if CHANNEL in self.source:
            return _FINAL_CHANNEL
        return self._empty_thought

    @cached_property
    def _empty_thought(self) -> str:
        held = self.tokenizer.get_vocab()
        pairs = self.tags or [pair for pair in THOUGHT_TAGS if pair[0] in held]
        return "{}\n\n{}\n\n".format(*pairs[0]) if pairs else ""

    def _is_closed(self, text: str) -> bool:
        return text.rstrip().endswith((*(closer for _, closer in THOUGHT_TAGS), _FINAL_CHANNEL))

    def _sample(self, thinking: bool | None) -> str:
        try:
            return self._render(_QUESTION, thinking)
        except HarnessError:  # A template that insists on a system message may still take the run's prompts.
            return self._render([{"role": "system", "content": "Be brief."}, *_QUESTION], thinking)

    def _render(self, prompt: Any, thinking: bool | None) -> str:
        import jinja2

        switches = {} if thinking is None else {"enable_thinking": thinking, "thinking": thinking}
        try:
            return str(
                self.tokenizer.apply_chat_template(prompt, add_generation_prompt=True, tokenize=False, **switches)
            )
        except jinja2.TemplateError as error:
            if prompt[0]["role"] != "system":
                raise HarnessError(f"{self.name}: its chat template rejects the prompt: {error}") from error
            return self._render(without_system_role(prompt), thinking)  # Some templates have no system role.


def open_thought(text: str) -> str:
    """The tag with which a prompt's end opens a thought. Empty if it opens none."""
    return next((opener for opener, _ in THOUGHT_TAGS if text.rstrip().endswith(opener)), "")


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
