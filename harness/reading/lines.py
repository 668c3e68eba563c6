"""The readers `first-line` and `whole`, which interpret as little as possible.

Stored runs name these readers, so what they return must never change.
"""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from harness.core.text import match_key
from harness.reading.reasoning import FoundAnswer

_THOUGHT = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)
_ANSWER_LABEL = re.compile(r"\A\s*A[:：]")
_NEXT_QUESTION = re.compile(r"(?<!\S)Q[:：]")
# A bare "A" or "I" opens many a sentence, so a letter counts only when punctuation or the end follows it.
_LETTER = re.compile(
    r"(?i:(?:the )?(?:correct |best )?(?:answer|option|choice)(?: is)?\W+|答案是?\W*)?\W*([A-Za-z])(?:[^\w\s']|\s*$)"
)
_VERDICT = re.compile(r"\W*(?:answer\W+)?(yes|no)\b(?!\W*(?:or|/)\W*(?:yes|no)\b)", re.IGNORECASE)


def first_line(raw: str) -> FoundAnswer:
    """The first line that holds an answer. Lead-in lines, which end in a colon, are passed over."""
    body, next_question_began = _own_turn(raw)
    lead_in = ""
    for line in body.splitlines(keepends=True):
        text = _unlabelled(line)
        if text.endswith((":", "：")):
            lead_in = lead_in or text
        elif text:
            return FoundAnswer(text, next_question_began or line.splitlines()[0] != line)
    return FoundAnswer(lead_in, next_question_began)


def all_lines(raw: str) -> FoundAnswer:
    """Every line of the answer, joined by spaces."""
    body, next_question_began = _own_turn(raw)
    return FoundAnswer(_unlabelled(body), next_question_began)


def _own_turn(raw: str) -> tuple[str, bool]:
    """The reply after its reasoning and before a next "Q:", and whether there is such a question."""
    body, *next_question = _NEXT_QUESTION.split(_THOUGHT.sub("", raw), maxsplit=1)
    return body, bool(next_question)


def _unlabelled(text: str) -> str:
    return " ".join(_ANSWER_LABEL.sub("", text).split())


def chosen(answer: str, choices: Sequence[str]) -> str:
    """The option that an answer names by its text or its letter. Empty if it names none."""
    by_text = {match_key(choice): choice for choice in choices}
    if (key := match_key(answer).strip("\"'*.。")) in by_text:
        return by_text[key]
    found = _LETTER.match(answer)
    position = ascii_uppercase.index(found[1].upper()) if found else len(choices)
    return choices[position] if position < len(choices) else ""


def opening_verdict(raw: str) -> str:
    """The word yes or no if the first line opens with it, and otherwise nothing."""
    found = _VERDICT.match(first_line(raw).text)
    return found[1].lower() if found else ""
