"""Find an answer in which every character may count, such as a logical form.

Such a text is not parsed as Markdown: COGS's forms begin with "* " and hold underscores.
"""

import re

from harness.reading import layout, remarks
from harness.reading.reasoning import REFUSED, UNFINISHED, UNMARKED_THOUGHT, FoundAnswer, Said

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
