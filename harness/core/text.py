"""Tidying and matching of typed text, and the pieces from which messages are put together."""

import re
import unicodedata
from collections.abc import Sequence

HAN = "\u3400-\u9fff"
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


class Joined(str):
    """The different values that the rows of one item have in a column."""


def visible(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal or reverse a line."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: object) -> str:
    """A user's text on one line, with its control characters spelled out."""
    return " ".join(visible(well_formed(str(text))).split())


def tidy(text: str) -> str:
    """NFC, with white space of any kind folded to single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def short(text: str) -> str:
    """The start of a text that may be long, for a message."""
    return text if len(text) <= 60 else f"{text[:59]}…"


def has_chinese(text: str) -> bool:
    return not text.isascii() and bool(re.search(f"[{HAN}]", text))


def match_key(text: str) -> str:
    """Equal for two spellings that differ only in case, spacing or Unicode form."""
    return tidy(text).casefold()


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def joined(separator: str, *parts: str | None) -> str:
    """Those of the parts that are not empty."""
    return separator.join(part for part in parts if part)


def counted(count: int, singular: str, plural: str = "") -> str:
    """Such as "1 run" or "1,200 runs". `plural` is needed where it does not just add an s."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def series(names: Sequence[str], most: int = 4) -> str:
    """Such as "a, b and c", or "a, b, c and 7 more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return joined(" and ", ", ".join(names[:-1]), names[-1])


def figure_text(value: float | None, places: int = 3) -> str:
    return "undefined" if value is None else f"{value:.{places}f}"


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it keeps the capitals further on."""
    return text[:1].upper() + text[1:]


def without_advice(text: str) -> str:
    """For a paper's reader, who can follow none. Advice is a later sentence with a command, a flag or a request."""
    first, *later = re.split(r"(?<=\.) (?=[A-Z`])", text)
    facts = [each for each in later if not re.search(r"`|--|^(Check|Repeat|Add|If) ", each)]
    return " ".join([first.replace("`", ""), *facts])


def with_full_stop(text: str) -> str:
    text = text.strip()
    return text if not text or text.rstrip('”’")').endswith((".", "?", "!", "。")) else f"{text}."
