"""Separate a model's reasoning from its answer."""

import re

_THOUGHT = re.compile(r"\A.*</think>|<think>.*\Z", re.DOTALL)


def without_reasoning(raw: str) -> str:
    """The reply without all that precedes the last </think>, and without a <think> that is never closed."""
    return _THOUGHT.sub("", raw)
