"""Find the option that a reply to a multiple-choice question picks."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from harness.core.text import match_key

# A bare "A" or "I" opens many a sentence, so a letter counts only when punctuation or the end follows it.
_LETTER = re.compile(
    r"(?i:(?:the )?(?:correct |best )?(?:answer|option|choice)(?: is)?\W+|答案是?\W*)?\W*([A-Za-z])(?:[^\w\s']|\s*$)"
)


def chosen(answer: str, choices: Sequence[str]) -> str:
    """The option that an answer names by its text or its letter. Empty if it names none."""
    by_text = {match_key(choice): choice for choice in choices}
    if (key := match_key(answer).strip("\"'*.。")) in by_text:
        return by_text[key]
    found = _LETTER.match(answer)
    position = ascii_uppercase.index(found[1].upper()) if found else len(choices)
    return choices[position] if position < len(choices) else ""
