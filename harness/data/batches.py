"""A handful of documents from a shard."""

import json
from functools import cache, cached_property
from typing import Any

from harness.core.errors import HarnessError, brief
from harness.core.text import well_formed


class ShardError(HarnessError):
    """This shard cannot be read; the others may be fine."""


def text_of(row: Any, field: str, where: str) -> str:
    if not isinstance(row, dict) or not isinstance(row.get(field), str):
        raise ShardError(f"{where}: no text in {field!r} (see --set field=NAME)")
    return well_formed(row[field])


class Batch:
    def __init__(self, texts: list[str], extras: list[Any]) -> None:
        self._documents = (texts, extras)

    @property
    def texts(self) -> list[str]:
        return self._documents[0]

    @property
    def extras(self) -> list[Any]:
        """Each document's value in the one other field that was asked for, or None."""
        return self._documents[1]

    def escaped(self) -> list[Any] | None:
        """The texts as the JSON strings that the file has, where that is quicker than `texts`."""
        return None


class JsonBatch(Batch):
    """Whole JSON lines, decoded only when asked."""

    def __init__(self, block: bytes, name: str, line: int, field: str, extra: str | None) -> None:
        self.block, self.name, self.line, self.field, self.extra = block, name, line, field, extra

    def escaped(self) -> list[Any] | None:
        try:
            strings = [memoryview(row.text) for row in _decoder(self.field, None, raw=True).decode_lines(self.block)]
        except (ValueError, RecursionError):
            return None
        return strings if all(string[0] == ord('"') for string in strings) else None

    @cached_property
    def _documents(self) -> tuple[list[str], list[Any]]:  # type: ignore[override]
        try:
            rows = _decoder(self.field, self.extra, raw=False).decode_lines(self.block)
            return [row.text for row in rows], [getattr(row, "extra", None) for row in rows]
        except (ValueError, RecursionError):  # go line by line to name the bad one; json takes lone surrogates too
            texts, extras = [], []
        for number, line in enumerate(self.block.split(b"\n"), self.line):
            if line.strip():
                try:
                    row = json.loads(line.decode())
                except (ValueError, RecursionError) as error:
                    raise ShardError(f"{self.name}, line {number}: not valid JSON: {brief(error)}") from error
                texts.append(text_of(row, self.field, f"{self.name}, line {number}"))
                extras.append(row.get(self.extra))
        return texts, extras


@cache
def _decoder(field: str, extra: str | None, raw: bool) -> Any:
    import msgspec

    fields: list[Any] = [("text", msgspec.Raw if raw else str), *([("extra", Any, None)] if extra else [])]
    return msgspec.json.Decoder(
        msgspec.defstruct("Document", fields, rename={"text": field, "extra": extra or "extra"}, gc=False)
    )
