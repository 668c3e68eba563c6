"""The readers that --set reader=NAME chooses from. A reader turns a reply into the text that is scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.core.interfaces import Task
from harness.core.records import Outcome, Reply
from harness.core.specs import FIRST_READER
from harness.reading.letters import chosen
from harness.reading.paraphrases import Answer, all_lines, first_line


def _first_line(task: Task, raw: str) -> Answer:
    """The task's own `clean`, which takes the first answer line unless the task overrides it."""
    return Answer(task.clean(raw), task.one_line and first_line(raw).ended)


def _whole(_task: Task, raw: str) -> Answer:
    return all_lines(raw)


READERS: dict[str, Callable[[Task, str], Answer]] = {FIRST_READER: _first_line, "whole": _whole}
DEFAULT_READER = FIRST_READER


@dataclass(frozen=True)
class Reader:
    name: str
    task: Task

    def read(self, reply: Reply, choices: Sequence[str] = (), *, by_likelihood: bool = False) -> tuple[str, Outcome]:
        """The text to score, and how the reply ended.

        In multiple choice, the text is the option that the reply picks. A reply that picks none is empty.
        """
        if reply.finish == "refusal":
            return "", "refused"
        text, ended = READERS[self.name](self.task, reply.text)
        if choices:  # An option that was chosen by likelihood is the whole reply, and needs no cleaning.
            text = chosen(reply.text if by_likelihood else text, choices)
        if reply.finish == "length" and not ended:
            return text, "truncated"
        return text, "ok" if text.strip() else "empty"
