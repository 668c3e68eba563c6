"""Prompt templates. docs/models.md describes the format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import InputError
from harness.core.paths import content
from harness.core.records import Item, Prompt
from harness.core.text import joined

_SECTION = re.compile(r"^\[(system|user|assistant)\][ \t]*(?:\n|\Z)", re.MULTILINE)
_RULE = re.compile(r"^---[ \t]*\n", re.MULTILINE)
PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")

Example = tuple[Item, str]


@dataclass(frozen=True)
class Template:
    """An instruction, then `question` and `answer` for each example, then `question` for the item."""

    name: str
    text: str
    instruction: str
    question: str
    answer: str
    turns: bool
    """Whether a chat model gets each example as a turn of its own."""

    @classmethod
    def load(cls, name: str, language: str = "en") -> "Template":
        shipped = {path.stem: path for path in sorted(content("prompts").glob("*.txt"))}
        name = f"{name}-{language}" if f"{name}-{language}" in shipped else name
        path = shipped.get(name, Path(name))
        if not path.is_file():
            raise InputError(f"unknown prompt {name!r}: choose from {', '.join(shipped)}, or give a file")
        try:
            return cls.parse(name, path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from error

    @classmethod
    def parse(cls, name: str, text: str) -> "Template":
        text = text.strip()
        before, *parts = _SECTION.split(text)
        if parts:
            sections = dict(zip(parts[::2], (part.strip() for part in parts[1::2]), strict=True))
            if before.strip() or len(sections) * 2 != len(parts):
                raise InputError(f"prompt {name}: expected [system], [user] and [assistant], once each")
            instruction, question, answer = (sections.get(r, "") for r in ("system", "user", "assistant"))
        else:
            *above, block = _RULE.split(text, maxsplit=1)
            question, slot, after = block.strip().partition("{output}")
            instruction, answer = "".join(above).strip(), slot + after
        if not PLACEHOLDER.search(question):
            raise InputError(f"prompt {name}: the question has no {{input}}, so every item would be the same")
        return cls(name, text, instruction, question, answer, turns=bool(parts))

    @property
    def takes_examples(self) -> bool:
        return "{output}" in self.answer

    def render(self, item: Item, examples: Sequence[Example], *, chat: bool) -> Prompt:
        instruction, question = self._fill(self.instruction, item), self._fill(self.question, item)
        solved = [(self._fill(self.question, ex), self._fill(self.answer, ex, out)) for ex, out in examples]
        if chat and self.turns:
            messages = [{"role": "system", "content": instruction}] if instruction else []
            for asked, answered in solved:
                messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
            return [*messages, {"role": "user", "content": question}]
        joint = "\n" if self.turns else ""
        # No space may end a prompt: tokenizers attach it to the next word.
        last = question + joint if self.turns and solved else question.rstrip(" ")
        text = joined("\n\n", instruction, *(joint.join(pair) for pair in solved), last)
        return [{"role": "user", "content": text}] if chat else text

    def _fill(self, text: str, item: Item, output: str = "") -> str:
        values = {**item.meta, "input": item.input, "output": output}

        def value(found: re.Match[str]) -> str:
            if found[1] not in values:
                line = self.text.count("\n", 0, self.text.find(found[0])) + 1
                known = ", ".join(f"{{{key}}}" for key in values)
                raise InputError(f"prompt {self.name}, line {line}: unknown {found[0]}; use {known}")
            return str(values[found[1]])

        return PLACEHOLDER.sub(value, text)


def without_system_role(prompt: Prompt) -> Prompt:
    """The prompt with its instruction at the start of the first user message, for models that have no system role."""
    if isinstance(prompt, str) or prompt[0]["role"] != "system":
        return prompt
    return [{"role": "user", "content": f"{prompt[0]['content']}\n\n{prompt[1]['content']}"}, *prompt[2:]]


def as_text(prompt: Prompt) -> str:
    """A prompt as a person reads it."""
    if isinstance(prompt, str):
        return prompt
    return "\n".join(f"[{message['role']}] {message['content']}" for message in prompt)
