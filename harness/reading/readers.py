"""A reader turns a reply into the text that is scored. A task names its reader, and --set reader=NAME overrides that.

A stored run names its reader, so another way of reading needs a new name. Where a correction changes a stored run's
texts, they make a run with the next reading number.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.core.errors import HarnessError, InputError
from harness.core.interfaces import Task
from harness.core.plugins import blamed_on
from harness.core.records import Item, Outcome, Reply, Request
from harness.core.runs import DEFAULT_READER, FIRST_READER, NUMBER_READER
from harness.reading import lines
from harness.reading.exact import find_exact
from harness.reading.letters import find_choice
from harness.reading.lists import entries_of
from harness.reading.numbers import find_number
from harness.reading.paraphrases import find_paraphrase, is_too_long, subject_of
from harness.reading.reasoning import REFUSED, FoundAnswer, Said, separate, without_thoughts
from harness.reading.verdicts import UNCLEAR, find_verdict

_WHOLE_READER = "whole"
READERS = (DEFAULT_READER, FIRST_READER, _WHOLE_READER, NUMBER_READER)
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
    answers: int = 0
    """The number of entries to take from a reply that is a list. It is 0 if a reply is one answer."""

    def __post_init__(self) -> None:
        if taken := sorted(self.task.readers.keys() & READERS):
            raise InputError(f"{self.task.name}: its reader needs another name, since {taken[0]!r} is taken")
        if self.name not in (known := [*READERS, *self.task.readers]):
            given = f"{self.task.name}: reader = " if self.name == self.task.reader else "--set reader="
            raise InputError(f"{given}{self.name}: choose from {', '.join(known)}")

    def read(self, reply: Reply, item: Item, choices: Sequence[str] = (), *, by_likelihood: bool = False) -> Reading:
        """In multiple choice, the text is the option that the reply picks. A reply that picks none is empty."""
        found = REFUSED if reply.finish == "refusal" else self._find(reply, item, choices, by_likelihood)
        if found.refused:
            return Reading("", "refused")
        if reply.finish == "length" and not found.ended:
            return Reading(found.text, "truncated", found.suspect or None)
        return Reading(found.text, "ok" if found.text.strip() else "empty", found.suspect or None)

    def samples(self, reply: Reply, item: Item, choices: Sequence[str], *, by_likelihood: bool) -> list[Reading]:
        """What the reply gives to its run. The entries that a list lacks are blank, and so count as wrong."""
        if not self.answers:
            return [self.read(reply, item, choices, by_likelihood=by_likelihood)]
        said = separate(reply.text, item.input)
        entries, doubt = entries_of(said.text, subject_of(item.input)) if reply.finish != "refusal" else ([], "")
        is_cut = reply.finish == "length" and not said.went_on
        found = [
            self.read(Reply(entry, "length" if is_cut and number == len(entries) else "stop"), item)
            for number, entry in enumerate(entries[: self.answers], 1)
        ]
        is_refused = not entries and self.read(reply, item).outcome == "refused"
        lacking = Reading("", "refused" if is_refused else "truncated" if is_cut else "empty")
        found = [replace(each, suspect=each.suspect or (doubt if self.answers > 1 else "") or None) for each in found]
        return found + [lacking] * (self.answers - len(found))

    def _find(self, reply: Reply, item: Item, choices: Sequence[str], by_likelihood: bool) -> FoundAnswer:
        task, raw = self.task, reply.text
        if by_likelihood and self.name != NUMBER_READER:  # The reply is the option itself.
            return FoundAnswer(lines.chosen(raw, choices))
        if self.name in (FIRST_READER, _WHOLE_READER):
            if self.name == FIRST_READER:  # `clean` takes the first answer line, unless the task overrides it.
                found = FoundAnswer(task.clean(raw), task.one_line and lines.first_line(raw).ended)
            else:
                found = lines.all_lines(raw)
            return replace(found, text=lines.chosen(found.text, choices)) if choices else found
        said, cut = separate(raw, item.input), reply.finish == "length"
        if self.name == NUMBER_READER:
            return find_number(said, item.input, task.scale, cut=cut)
        if self.name != DEFAULT_READER:
            return self._by_the_task(said, item)
        if choices:
            return find_choice(said, choices, cut=cut)
        if not task.one_line:
            return FoundAnswer(without_thoughts(raw).strip(), ended=False)
        return find_paraphrase(said, subject_of(item.input), cut=cut) if task.paraphrases else find_exact(said, cut=cut)

    def _by_the_task(self, said: Said, item: Item) -> FoundAnswer:
        with blamed_on(f"the reader {self.name}", item.input):
            text = self.task.readers[self.name](said.text.strip(), item)
        if not isinstance(text, str):
            raise HarnessError(f"the reader {self.name} must give a text, but gave {text!r:.80} for {item.input!r}")
        return FoundAnswer(text, said.went_on or bool(text and self.task.one_line and "\n" in said.text.lstrip()))


def default_reader(task: Task) -> str:
    """A task that names no reader and has its own `clean` is read by that."""
    has_own_cleaning = getattr(task.clean, "__func__", None) is not Task.clean
    return task.reader or (FIRST_READER if has_own_cleaning else DEFAULT_READER)


def lacks_its_answer(task: Task, answers: int, request: Request, reply: Reply) -> bool:
    """Whether more room could complete the answer of a reply that was cut off. --set reader does not change this.

    A text that is already too long for a paraphrase has rambled on.
    """
    read = Reader(default_reader(task), task, answers).samples(
        reply, request.item, request.choices, by_likelihood=False
    )
    cut = next((each for each in read if each.outcome == "truncated"), None)
    return cut is not None and not (task.paraphrases and is_too_long(cut.text))


def read_verdict(reply: Reply, reader: str = DEFAULT_READER) -> str:
    """A judge's yes or no, or else UNCLEAR."""
    if reply.finish == "refusal":
        return UNCLEAR
    if reader == FIRST_READER:
        return lines.opening_verdict(reply.text) or UNCLEAR
    return find_verdict(separate(reply.text), cut=reply.finish == "length")
