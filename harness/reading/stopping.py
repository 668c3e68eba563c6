"""When a local model has written enough, so that the rest of its reply would not be read."""

import re
from functools import lru_cache

from harness.reading import remarks
from harness.reading.paraphrases import Standing, candidates
from harness.reading.reasoning import separate
from harness.reading.subject import subject_of

_ONE_WORD = re.compile(r"\W*(?:\w|yes|no)\W*", re.IGNORECASE)
_PLAIN_PHRASE = re.compile(r"[a-z].*|.*[^.。…*]")


def is_complete(text: str, *, may_explain: bool = False) -> bool:
    """Whether the text so far holds a whole answer. It never does before the reader first-line has its line.

    `may_explain` is for a letter or a verdict, which a chat model may give only after its reasons.
    """
    if ("Q:" in text or "Q：" in text) and separate(text).went_on:
        return True
    return _lines_hold_an_answer(text[: text.rfind("\n") + 1], may_explain)


@lru_cache(maxsize=1024)
def _lines_hold_an_answer(lines: str, may_explain: bool) -> bool:
    said = separate(lines)
    if may_explain or _ONE_WORD.fullmatch(said.text):
        return bool(_ONE_WORD.fullmatch(said.text))
    if not said.had_thought and remarks.opens_a_thought(said.text):
        return False
    for each in candidates(said.text, subject_of("")):
        if each.sentence.line.kind == "field":  # JSON and tables are read only when they are whole.
            return False
        # A line in bold may be a title, and a short sentence may be a lead-in, so neither ends the reply.
        is_plain = not each.set_off and _PLAIN_PHRASE.fullmatch(each.sentence.text)
        if each.standing > Standing.PHRASE or (each.standing is Standing.PHRASE and is_plain):
            return True
    return False
