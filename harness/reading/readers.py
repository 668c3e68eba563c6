"""The readers that --set reader=NAME chooses from. A reader turns a reply into the text that is scored.

A stored run names its reader, so another way of reading needs a new name. Where a correction changes a stored run's
texts, they make a run with the next reading number.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.core.interfaces import Task
from harness.core.records import Item, Outcome, Reply, Request
from harness.core.runs import DEFAULT_READER, FIRST_READER
from harness.reading import layout, lines, remarks
from harness.reading.letters import find_choice
from harness.reading.paraphrases import find_paraphrase, is_too_long, subject_of
from harness.reading.reasoning import (
    REFUSED,
    UNFINISHED,
    UNMARKED_THOUGHT,
    FoundAnswer,
    Said,
    separate,
    without_thoughts,
)
from harness.reading.verdicts import UNCLEAR, find_verdict

# Step 4 for an answer in which every character may count, such as a logical form.
#
# Such a text is not parsed as Markdown: COGS's forms begin with "* " and hold underscores.

_NAMES = r"(?:final[ _])?(?:answer|output|result|response)"
_LABEL = re.compile(rf"(?:#+ )?\*{{0,3}}(?:A|OUT|(?i:{_NAMES}))\**[:：](?:\*\*)?\s*")
_FENCE = re.compile(r"(?:```|~~~)[\w+-]*")
_WRAPPED = re.compile(r"(\*\*|`+)(.+?)\1\.?")
_ANNOUNCED = re.compile(r"[A-Z][^`*]* (?:is|be|get|gives|becomes):? (\*\*|`+)([^`]+?)\1\.?")
_INTRODUCES = re.compile(r".*[:：]\**|#+ .*")


def find_exact(said: Said, *, cut: bool) -> FoundAnswer:
    text = layout.marked_answer(said.text) or said.text
    _, fields, _ = layout.json_fields(text) or (0, [], 0)
    answers = [field for field in fields if re.fullmatch(_NAMES, field.label, re.IGNORECASE)]
    if len(answers) == 1:
        return FoundAnswer(answers[0].text, answers[0].closed)
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    content = [at for at, line in enumerate(lines) if not _FENCE.fullmatch(line) and not _LABEL.fullmatch(line)]
    if not content:
        return UNFINISHED
    if remarks.refuses(lines[0]):
        return REFUSED
    thinks = remarks.opens_a_thought(text) and remarks.has_second_thoughts(text)
    if cut and thinks and not (said.had_thought or said.went_on):
        return UNMARKED_THOUGHT
    plain = [at for at in content if not (_INTRODUCES.fullmatch(lines[at]) or remarks.is_pleasantry(lines[at]))]
    marked = [at for at in plain if _is_marked(lines, at)]
    # A first line without a full stop is the answer itself: a base model goes on with labelled examples.
    opens_with_prose = bool(plain) and lines[plain[0]].endswith((".", "!", "。"))
    at = (marked if marked and opens_with_prose else plain or content)[0]
    if opens_with_prose and not (marked or cut or said.went_on) and not re.search(r"[.!。]$|: ", lines[plain[-1]]):
        at = plain[-1]  # Sentences of working lead up to it.
    label = _LABEL.match(lines[at])
    answer = lines[at][label.end() if label else 0 :].replace("\\_", "_")
    wrapped = _WRAPPED.fullmatch(answer) or _ANNOUNCED.fullmatch(answer)
    ended = said.went_on or at < len(lines) - 1 or "\n" in text[len(text.rstrip()) :]
    is_a_guess = len(marked) > 1 if at in marked else len(plain) != 1 and not said.went_on and len(lines) > 1
    return FoundAnswer(
        wrapped[2] if wrapped else answer, ended, "it holds several possible answers" if is_a_guess else ""
    )


def _is_marked(lines: list[str], at: int) -> bool:
    """Whether the line has a label, stands under one, or opens a code block."""
    opens_a_block = at > 0 and _FENCE.fullmatch(lines[at - 1]) and sum(map(bool, map(_FENCE.fullmatch, lines[:at]))) % 2
    return bool(_LABEL.match(lines[at]) or opens_a_block or (at > 0 and _LABEL.fullmatch(lines[at - 1])))


def _answer(task: Task, reply: Reply, item: Item, choices: Sequence[str]) -> FoundAnswer:
    said, cut = separate(reply.text, item.input), reply.finish == "length"
    if choices:
        return find_choice(said, choices, cut=cut)
    if not task.one_line:
        return FoundAnswer(without_thoughts(reply.text).strip(), ended=False)
    return find_paraphrase(said, subject_of(item.input), cut=cut) if task.paraphrases else find_exact(said, cut=cut)


def _first_line(task: Task, reply: Reply, _item: Item, choices: Sequence[str]) -> FoundAnswer:
    """The task's own `clean`, which takes the first answer line unless the task overrides it."""
    text = task.clean(reply.text)
    return FoundAnswer(
        lines.chosen(text, choices) if choices else text, task.one_line and lines.first_line(reply.text).ended
    )


def _whole(_task: Task, reply: Reply, _item: Item, choices: Sequence[str]) -> FoundAnswer:
    text, ended = lines.all_lines(reply.text)
    return FoundAnswer(lines.chosen(text, choices) if choices else text, ended)


READERS: dict[str, Callable[[Task, Reply, Item, Sequence[str]], FoundAnswer]] = {
    DEFAULT_READER: _answer,
    FIRST_READER: _first_line,
    "whole": _whole,
}
VERDICT_READERS = (DEFAULT_READER, FIRST_READER)


@dataclass(frozen=True)
class Reading:
    text: str
    outcome: Outcome
    suspect: str | None = None


@dataclass(frozen=True)
class Reader:
    name: str
    task: Task

    def read(self, reply: Reply, item: Item, choices: Sequence[str] = (), *, by_likelihood: bool = False) -> Reading:
        """In multiple choice, the text is the option that the reply picks. A reply that picks none is empty."""
        if reply.finish == "refusal":
            found = REFUSED
        elif by_likelihood:  # The reply is the option itself.
            found = FoundAnswer(lines.chosen(reply.text, choices))
        else:
            found = READERS[self.name](self.task, reply, item, choices)
        if found.refused:
            return Reading("", "refused")
        if reply.finish == "length" and not found.ended:
            return Reading(found.text, "truncated", found.suspect or None)
        return Reading(found.text, "ok" if found.text.strip() else "empty", found.suspect or None)


def has_own_cleaning(task: Task) -> bool:
    return getattr(task.clean, "__func__", None) is not Task.clean


def lacks_its_answer(task: Task, request: Request, reply: Reply) -> bool:
    """Whether more room could complete the answer of a reply that was cut off. No choice of reader changes this.

    A text that is already too long for a paraphrase has rambled on.
    """
    reader = Reader(FIRST_READER if has_own_cleaning(task) else DEFAULT_READER, task)
    read = reader.read(reply, request.item, request.choices)
    return read.outcome == "truncated" and not (task.paraphrases and is_too_long(read.text))


def read_verdict(reply: Reply, reader: str = DEFAULT_READER) -> str:
    """A judge's yes or no, or else UNCLEAR."""
    if reply.finish == "refusal":
        return UNCLEAR
    if reader == FIRST_READER:
        return lines.opening_verdict(reply.text) or UNCLEAR
    return find_verdict(separate(reply.text), cut=reply.finish == "length")
