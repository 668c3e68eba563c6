"""Tidying and matching of typed text."""

import re
import unicodedata

HAN = "\u3400-\u9fff"


def tidy(text: str) -> str:
    """NFC, with white space of any kind folded to single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def has_chinese(text: str) -> bool:
    return not text.isascii() and bool(re.search(f"[{HAN}]", text))


def match_key(text: str) -> str:
    """Equal for two spellings that differ only in case, spacing or Unicode form."""
    return tidy(text).casefold()


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
