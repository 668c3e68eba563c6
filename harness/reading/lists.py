"""Splits a reply that lists several paraphrases. Each entry is then read like a reply of its own."""

import re

from harness.reading.layout import Role, marked_answer, sentences_of
from harness.reading.paraphrases import Subject, holds_an_answer

_NUMBER = r"(?:#+ )?[*_(（]*(\d{1,2})(?:[.)、）:：](?!\d)|\*\*)[*_]*"
_IN_A_LINE = re.compile(rf"(?:^|(?<=[\s:：;；])){_NUMBER}")
_OWN_LABEL = re.compile(r"\A\s*A[:：]")


def entries_of(text: str, subject: Subject) -> tuple[list[str], str]:
    """The entries in order, and why the reader is unsure of them, if it is."""
    text = _OWN_LABEL.sub("", marked_answer(text) or text)
    first = re.search(rf"(?m)^([ \t]*){_NUMBER}", text)
    # A line that is indented further than the first entry belongs to the entry above it.
    parts = re.split(rf"(?m)^[ \t]{{0,{len(first[1]) + 1}}}{_NUMBER}", text) if first else []
    if len(parts) < 5 and (inline := _IN_A_LINE.split(text))[1:4:2] == ["1", "2"]:
        parts = inline
    if numbers := [int(number) for number in parts[1::2]]:
        is_plain = numbers in ([*range(1, len(numbers) + 1)], [1] * len(numbers))
        entries = [re.sub(r"[,;，；]\s*\Z", "", entry).lstrip() for entry in parts[2::2]]
        return entries, "" if is_plain else "its entries are not numbered in order"
    said = [each for each in sentences_of(text) if each.role not in (Role.ASIDE, Role.QUESTION)]
    listed = [each for each in said if each.line.kind in ("item", "field")] or said
    lines = [line.text for line in {id(each.line): each.line for each in listed}.values()]
    entries = [line for line in lines if holds_an_answer(line, subject)]
    if len(entries) == 1 and len(parts := re.split(r"[;；]\s*(?=\S)", entries[0])) > 1:
        return parts, "its one line was split at the semicolons"
    return entries, ""
