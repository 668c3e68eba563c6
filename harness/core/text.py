"""Matching of typed text, and cutting a reply down to its answer."""

import re
import unicodedata

HAN = "\u3400-\u9fff"
_THOUGHT = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)
_ANSWER_MARK = re.compile(r"\A\s*A[:：]")
_NEXT_QUESTION = re.compile(r"(?<!\S)Q[:：]")


def tidy(text: str) -> str:
    """NFC, with white space of any kind folded to single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def has_chinese(text: str) -> bool:
    return not text.isascii() and bool(re.search(f"[{HAN}]", text))


def match_key(text: str) -> str:
    """Equal for two spellings that differ only in case, spacing or Unicode form."""
    return tidy(text).casefold()


def first_answer(raw: str) -> tuple[str, bool]:
    """The first answer line of a reply, and whether the reply went on past its end.

    Drops <think> blocks, a leading "A:", lead-in lines that end in a colon, and all from the next "Q:".
    """
    body, *next_question = _NEXT_QUESTION.split(_THOUGHT.sub("", raw), maxsplit=1)
    lead_in = ""
    for line in body.splitlines(keepends=True):
        answer = " ".join(_ANSWER_MARK.sub("", line).split())
        if answer.endswith((":", "：")):
            lead_in = lead_in or answer
        elif answer:
            return answer, bool(next_question) or line.splitlines()[0] != line
    return lead_in, bool(next_question)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
