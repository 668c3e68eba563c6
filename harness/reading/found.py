"""What a reader finds in a reply."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Found:
    text: str
    ended: bool = True
    """Whether the reply went on past the answer, so that a token limit cannot have cut the answer short."""
    suspect: str = ""
    """Why the reader is unsure that this is the answer. It is empty if the reader did not have to guess."""
    refused: bool = False


REFUSED = Found("", refused=True)
UNFINISHED = Found("", ended=False)
"""The reply holds no answer yet."""
UNMARKED_THOUGHT = Found("", ended=False, suspect="it was taken for a thought that the token limit cut off")
