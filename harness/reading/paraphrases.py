"""Find a written answer, such as a paraphrase, in a reply."""

import re
from typing import NamedTuple

from harness.reading.reasoning import without_reasoning

_ANSWER_LABEL = re.compile(r"\A\s*A[:：]")
_NEXT_QUESTION = re.compile(r"(?<!\S)Q[:：]")


class Answer(NamedTuple):
    text: str
    ended: bool
    """Whether the reply went on past the answer, so that a token limit cannot have cut the answer short."""


def first_line(raw: str) -> Answer:
    """The first line that holds an answer. Lead-in lines, which end in a colon, are passed over."""
    body, next_question_began = _own_turn(raw)
    lead_in = ""
    for line in body.splitlines(keepends=True):
        text = _unlabelled(line)
        if text.endswith((":", "：")):
            lead_in = lead_in or text
        elif text:
            return Answer(text, next_question_began or line.splitlines()[0] != line)
    return Answer(lead_in, next_question_began)


def all_lines(raw: str) -> Answer:
    """Every line of the answer, joined by spaces."""
    body, next_question_began = _own_turn(raw)
    return Answer(_unlabelled(body), next_question_began)


def _own_turn(raw: str) -> tuple[str, bool]:
    """The reply after its reasoning and before a next "Q:", and whether there is such a question."""
    body, *next_question = _NEXT_QUESTION.split(without_reasoning(raw), maxsplit=1)
    return body, bool(next_question)


def _unlabelled(text: str) -> str:
    return " ".join(_ANSWER_LABEL.sub("", text).split())
