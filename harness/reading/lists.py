"""Splits a reply that lists several paraphrases. Each entry is then read like a reply of its own."""

import re

from harness.reading.layout import Role, marked_answer, sentences_of
from harness.reading.paraphrases import Subject, holds_an_answer

_NUMBER = r"(?:#+ )?[*_(（]*(\d{1,2}|[a-z](?=[.)] ))(?:[.)、）:：](?!\d)|\*\*|\ufe0f?\u20e3)[*_]*"
_IN_A_LINE = re.compile(rf"(?:^|(?<=[\s:：;；])){_NUMBER}")
_OWN_LABEL = re.compile(r"\A\s*A[:：]")
_JOINT = re.compile(r"[,;，；](?: and| or)?\s*\Z")
_OPEN_ARRAY = re.compile(r'\[\s*((?:"(?:[^"\\]|\\.)*"\s*,\s*)+)(?:"[^"]*"?)?\s*\Z')


def entries_of(text: str, subject: Subject) -> tuple[list[str], str]:
    """The entries in order, and why the reader is unsure of them, if it is."""
    text = _OWN_LABEL.sub("", marked_answer(text) or text)
    first = re.search(rf"(?m)^([ \t]*){_NUMBER}", text)
    # A line that is indented further than the first entry belongs to the entry above it.
    parts = re.split(rf"(?m)^[ \t]{{0,{len(first[1]) + 1}}}{_NUMBER}", text) if first else []
    if len(parts) < 5 and (inline := _IN_A_LINE.split(text))[1:4:2] in (["1", "2"], ["a", "b"]):
        parts = inline
    if not parts:
        return _unnumbered(text, subject)
    numbers = [int(mark) if mark.isdecimal() else ord(mark) - ord("a") + 1 for mark in parts[1::2]]
    entries = [_JOINT.sub("", entry).lstrip() for entry in parts[2::2]]
    if numbers[0] == 2 and parts[0].strip():  # The prompt may have ended with the first number.
        numbers, entries = [1, *numbers], [parts[0], *entries]
    if numbers in ([*range(1, len(numbers) + 1)], [1] * len(numbers)):
        return entries, ""
    last_start = max((at for at, number in enumerate(numbers) if number == 1), default=0)
    return entries[last_start:], "it holds several lists, or its entries are not numbered in order"


def _unnumbered(text: str, subject: Subject) -> tuple[list[str], str]:
    if cut := _OPEN_ARRAY.search(text):  # The blank stands for the entry that was cut off.
        return [*_unnumbered(f"[{cut[1].rstrip().removesuffix(',')}]", subject)[0], ""], ""
    said = [each for each in sentences_of(text) if each.role not in (Role.ASIDE, Role.QUESTION)]
    listed = [each for each in said if each.line.kind in ("item", "field")] or said
    lines = [
        line for line in {id(each.line): each.line for each in listed}.values() if re.search(r"[^\W\d]", line.text)
    ]
    lines = [line for line in lines if holds_an_answer(line.text, subject)]
    # Of a table's columns or an object's keys, the one that most often speaks of the nouns has the paraphrases.
    labels = [line.label for line in lines if subject.shares_a_noun(line.text)]
    label = max(labels, key=labels.count, default="")
    entries = [line.text for line in lines if line.label == label or labels.count(label) < 2]
    if len(entries) != 1:
        return entries, ""
    parts = re.split(r"[;；]\s*(?=\S)", entries[0])
    return parts, "its one line was split at the semicolons" if len(parts) > 1 else "it holds no list"
