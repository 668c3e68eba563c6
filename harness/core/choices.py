"""Multiple choice: the order in which options are shown, and which one a reply picks."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from harness.core.errors import InputError
from harness.core.hashing import derive_seed
from harness.core.records import Item
from harness.core.text import match_key

# A bare "A" or "I" opens many a sentence, so a letter counts only when punctuation or the end follows it.
_LETTER = re.compile(
    r"(?i:(?:the )?(?:correct |best )?(?:answer|option|choice)(?: is)?\W+|答案是?\W*)?\W*([A-Za-z])(?:[^\w\s']|\s*$)"
)


def shuffled(item: Item, choices: Sequence[str], seed: int) -> tuple[str, ...]:
    """The order depends on (seed, item, text) alone, so the file's order cannot give the answer away."""
    if len(choices) > len(ascii_uppercase):
        raise InputError(f"{item.input!r} has {len(choices)} options; the limit is {len(ascii_uppercase)}")
    return tuple(sorted(choices, key=lambda choice: derive_seed("choice", seed, item.input, choice)))


def lettered(choices: Sequence[str]) -> str:
    return "\n".join(f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False))


def chosen(answer: str, choices: Sequence[str]) -> str:
    """The option that an answer names by its text or its letter. Empty if it names none."""
    by_text = {match_key(choice): choice for choice in choices}
    if (key := match_key(answer).strip("\"'*.。")) in by_text:
        return by_text[key]
    found = _LETTER.match(answer)
    position = ascii_uppercase.index(found[1].upper()) if found else len(choices)
    return choices[position] if position < len(choices) else ""
