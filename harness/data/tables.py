"""The one table reader: any supported file -> rows by column name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.text import match_key, well_formed
from harness.data import grids

HEADER_WITHIN = 20
"""The header may follow this many rows of titles."""


@dataclass(frozen=True)
class Row:
    where: str
    """The file and line, for messages."""
    cells: dict[str, Any]

    def text(self, column: str) -> str:
        """A cell as it was typed. A missing or null cell is empty."""
        value = self.cells.get(column)
        if isinstance(value, list | dict):
            raise InputError(f"{self.where}: expected text in column {column!r}, found a list or an object")
        return "" if value is None else well_formed(str(value))


@dataclass(frozen=True)
class Table:
    """Column names are lower case, with words joined by `_`. A repeated name gets `_2`, `_3`, ..."""

    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]

    def matching(self, pattern: str) -> list[str]:
        return [column for column in self.columns if re.fullmatch(pattern, column)]


def column_name(cell: Any) -> str:
    return re.sub(r"[\s_-]+", "_", match_key("" if cell is None else str(cell)))


def read_table(path: str | Path, expect: Sequence[str]) -> Table:
    """Read CSV, TSV, xlsx, JSON, JSONL or Parquet.

    The header is the first row that names a column in `expect`, a list of names or regular expressions.
    """
    path = Path(path)
    wanted = re.compile("|".join(f"(?:{name})" for name in expect))
    unit, readings = _readings(path)
    found: list[tuple[tuple[int, int], list[str], Iterator[tuple[int, list[Any]]]]] = []
    for reading in readings:
        rows = (row for row in reading if any(cell is not None and str(cell).strip() for cell in row[1]))
        try:
            for position, (_, cells) in enumerate(islice(rows, HEADER_WITHIN + 1)):
                header = [column_name(cell) for cell in cells]
                if any(wanted.fullmatch(name) for name in header):
                    found.append(((-position, len(header)), header, rows))
                    break
        except InputError:  # this delimiter does not fit the file's quoting
            continue
    if not found:
        raise InputError(f"{path}: found no header row. Expected a column named {expect[0]!r}")
    if unit == "row" and len(found) > 1:
        raise InputError(f"{path}: {len(found)} sheets have a {expect[0]!r} column; keep just one")
    _, header, rest = max(found, key=lambda candidate: candidate[0])
    columns = _unique(header)
    body = []
    for number, cells in rest:
        where = f"{path}, {unit} {number}"
        if any(cell is not None and str(cell).strip() for cell in cells[len(columns) :]):
            raise InputError(
                f"{where}: {len(cells)} cells under a header of {len(columns)}. "
                "Put quotation marks around text that holds the separator"
            )
        if [column_name(cell) for cell in cells[:1]] == header[:1] and list(map(column_name, cells)) == header:
            continue  # files joined end to end repeat their header
        body.append(Row(where, dict(zip(columns, cells, strict=False))))
    if not body:
        raise InputError(f"{path}: has a header and no rows")
    return Table(path, columns, tuple(body))


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    lines = re.split(r"\r\n?|\n", grids.decode(path, grids.read_bytes(path)))
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]


def _readings(path: Path) -> tuple[str, Sequence[grids.Grid]]:
    """What this format calls a row, and each way to read the file: one a delimiter, or one a sheet."""
    data = grids.read_bytes(path)
    if data.startswith(b"PK\x03\x04"):
        return "row", grids.sheets(path, data)
    if data.startswith(b"PAR1"):
        return "record", [grids.parquet(path, data)]
    text = grids.decode(path, data)
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith('{"'):
        unit = "record" if path.suffix.lower() == ".json" else "line"
        return unit, [grids.from_records(path, grids.json_records(path, text))]
    return "line", [grids.delimited(path, text, delimiter) for delimiter in grids.DELIMITERS]


def _unique(header: list[str]) -> tuple[str, ...]:
    columns: dict[str, None] = {}
    for name in header:
        unique, count = name, 1
        while unique in columns:
            count += 1
            unique = f"{name}_{count}"
        columns[unique] = None
    return tuple(columns)
