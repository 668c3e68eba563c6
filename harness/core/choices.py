"""Multiple choice: the order and the form in which options are shown."""

from collections.abc import Sequence
from string import ascii_uppercase

from harness.core.errors import InputError
from harness.core.hashing import derive_seed
from harness.core.records import Item


def shuffled(item: Item, choices: Sequence[str], seed: int) -> tuple[str, ...]:
    """The order depends on (seed, item, text) alone, so the file's order cannot give the answer away."""
    if len(choices) > len(ascii_uppercase):
        raise InputError(f"{item.input!r} has {len(choices)} options; the limit is {len(ascii_uppercase)}")
    return tuple(sorted(choices, key=lambda choice: derive_seed("choice", seed, item.input, choice)))


def lettered(choices: Sequence[str]) -> str:
    return "\n".join(f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False))
