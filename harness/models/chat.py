"""A tokenizer's chat template: rendering a prompt, telling whether the model thinks, and turning that off."""

from functools import cached_property
from typing import Any

from harness.core.errors import HarnessError
from harness.core.prompts import without_system_role
from harness.core.records import Prompt
from harness.reading.reasoning import THOUGHT_TAGS

CHANNEL = "<|channel|>"
"""gpt-oss thinks in a channel, and has no tags for it."""
_FINAL_CHANNEL = f"{CHANNEL}final<|message|>"
_QUESTION = [{"role": "user", "content": "What is olive oil?"}]


def open_thought(text: str) -> str:
    """The tag with which a prompt's end opens a thought. Empty if it opens none."""
    return next((opener for opener, _ in THOUGHT_TAGS if text.rstrip().endswith(opener)), "")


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
