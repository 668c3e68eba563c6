"""Prompt templates. docs/models.md describes the format."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.core.errors import InputError
from harness.core.paths import content
from harness.core.records import CONTEXT, Item, Prompt
from harness.core.text import Joined, joined, short

_SECTION = re.compile(r"^\[(system|user|assistant)\][ \t]*(?:\n|\Z)", re.MULTILINE)
_RULE = re.compile(r"^---[ \t]*\n", re.MULTILINE)
PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
WORDLESS = ("bare", "plain")
"""The shipped prompts that suit any language."""
_CONTEXT_LABELS = {"en": "Context: ", "zh": "语境："}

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
    language: str = ""
    """That of a prompt which ships with the harness and has words of its own."""

    @classmethod
    def load(cls, name: str, language: str = "en", *, as_list: bool = False, owner: str = "your own") -> "Template":
        """A name in prompts/, a file, or the text itself. NAME-list and NAME-zh are taken where they fit."""
        shipped = {path.stem: path for path in sorted(content("prompts").glob("*.txt"))}
        if as_list and name in shipped and "-list" not in name:
            name = f"{name}-list" if f"{name}-list" in shipped else "paper-list"
        name = f"{name}-{language}" if f"{name}-{language}" in shipped else name
        if not os.path.isfile(path := shipped.get(name, Path(name))):  # noqa: PTH113, as a text may be of any length
            if PLACEHOLDER.search(name):
                return cls.parse(owner, name)
            raise InputError(f"unknown prompt {name!r}: choose from {', '.join(shipped)}, or give a file")
        try:
            template = cls.parse(name, path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from error
        is_worded = name in shipped and name not in WORDLESS
        return replace(template, language="zh" if name.endswith("-zh") else "en") if is_worded else template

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

    def with_context(self, language: str, labels: Mapping[str, str] = _CONTEXT_LABELS) -> "Template":
        """The prompt with a line for the context above its question. An item without a context lacks that line."""
        above, question, below = self.text.rpartition(self.question)
        text = f"{above}{labels.get(language, '')}{{context}}\n{question}{below}"
        return self if "{context}" in self.text else self.parse(f"{self.name}+context", text)

    def without_context(self) -> "Template":
        lines = [line for line in self.text.split("\n") if "{context}" not in line or _is_needed(line)]
        if any("{context}" in line for line in lines):
            raise InputError(f"prompt {self.name}: --set context=false needs {{context}} on a line of its own")
        return self.parse(f"{self.name}-context", "\n".join(lines)) if "{context}" in self.text else self

    def columns_shown(self, item: Item) -> dict[str, str]:
        names = {name.lower() for name in PLACEHOLDER.findall(self.text) if name not in ("input", "output", *item.meta)}
        return {name: item.columns[name] for name in sorted(names & item.columns.keys())}

    def render(self, item: Item, examples: Sequence[Example], *, chat: bool) -> Prompt:
        instruction, question = self._fill(self.instruction, item), self._fill(self.question, item)
        solved = [(self._fill(self.question, ex, ""), self._fill(self.answer, ex, out)) for ex, out in examples]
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

    def _fill(self, text: str, item: Item, output: str | None = None) -> str:
        """Only an example has an `output`. The line of an absent context is left out, as is an example's column."""
        values = {"compound": item.input, **item.columns, **item.meta, "input": item.input, "output": output or ""}

        def value(found: re.Match[str]) -> str:
            own = values.get(found[1], item.columns.get(found[1].lower()))
            if isinstance(own, Joined):
                cause = (
                    f"the rows of {short(item.input)!r} differ in {found[0]}. A column `context` makes them two items"
                )
            elif own is not None or found[1] in values:
                return str(own)
            elif output is not None:
                cause = f"the examples have no {found[0]}. Give it a line of its own, --set examples=FILE or --shots 0"
            else:
                known = ", ".join(f"{{{key}}}" for key in values)
                cause = f"unknown {found[0]}, or an empty cell for {short(item.input)!r}; use {known}"
            line = self.text.count("\n", 0, self.text.find(found[0])) + 1
            raise InputError(f"prompt {self.name}, line {line}: {cause}")

        def is_shown(line: str) -> bool:
            absent = {name for name in PLACEHOLDER.findall(line) if not {name, name.lower()} & values.keys()}
            return not absent or _is_needed(line) or (output is None and absent != {CONTEXT})

        return PLACEHOLDER.sub(value, "".join(filter(is_shown, text.splitlines(keepends=True))))


def _is_needed(line: str) -> bool:
    return any(name in ("input", "compound", "output") or "paraphrase" in name for name in PLACEHOLDER.findall(line))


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
