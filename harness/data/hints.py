"""The --read options, which settle what a file leaves ambiguous. They hold for one command."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from harness.core.errors import InputError

KEYS = ("encoding", "sheet", "column", "decimal")
_HINTS: ContextVar[Mapping[str, str]] = ContextVar("hints")


@contextmanager
def reading(hints: Mapping[str, str]) -> Iterator[None]:
    if unknown := sorted(hints.keys() - set(KEYS)):
        raise InputError(f"--read {unknown[0]}: choose from {', '.join(KEYS)}")
    if hints.get("decimal", "comma") not in ("comma", "point"):
        raise InputError("--read decimal: give comma or point")
    token = _HINTS.set(hints)
    try:
        yield
    finally:
        _HINTS.reset(token)


def hint(key: str) -> str | None:
    return _HINTS.get({}).get(key)
