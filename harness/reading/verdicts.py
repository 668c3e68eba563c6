"""Find a judge's verdict in its reply."""

import re

from harness.core.records import Reply
from harness.reading.paraphrases import first_line

UNCLEAR = "unclear"
_VERDICT = re.compile(r"\W*(?:answer\W+)?(yes|no)\b(?!\W*(?:or|/)\W*(?:yes|no)\b)", re.IGNORECASE)


def read_verdict(reply: Reply) -> str:
    """The word yes or no if the answer opens with it, and otherwise UNCLEAR."""
    found = _VERDICT.match(first_line(reply.text).text)
    return found[1].lower() if found and reply.finish != "refusal" else UNCLEAR
