"""The one table reader: any supported file -> rows by column name."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

from harness.core.errors import InputError
from harness.core.text import match_key, tidy, well_formed
from harness.data import grids
from harness.data.hints import hint

_FRACTION = re.compile(r"\s*[+-]?(\d+,(\d{1,2}|\d{4,})|0,\d+)\s*")
HEADER_WITHIN = 20
"""The header may follow this many rows of titles."""


@dataclass(frozen=True)
class Row:
    where: str
    """The file and line, for messages."""
    cells: dict[str, Any]
    decimal_commas: set[str] = field(default_factory=set, repr=False, compare=False)
    """The table's columns in which some comma can only be a decimal one."""

    def text(self, column: str) -> str:
        """A cell as it was typed. A missing or null cell is empty."""
        value = self.cells.get(column)
        if isinstance(value, list | dict):
            raise InputError(f"{self.where}: expected text in column {column!r}, found a list or an object")
        return "" if value is None else well_formed(str(value))

    def word(self, column: str) -> str:
        """A cell that may not be empty, in lower case and without stray spaces."""
        if not (word := tidy(self.text(column)).lower()):
            raise InputError(f"{self.where}: {column!r} is empty")
        return word

    def number(self, column: str) -> float:
        """A decimal comma is read as a point, unless it could as well mark thousands."""
        if isinstance(value := self.cells.get(column), float) and math.isfinite(value):
            return value  # xlsx, JSON and Parquet store numbers, which have no decimal mark
        typed = "".join(self.text(column).split()).replace("\u2212", "-")
        if decimal := hint("decimal"):
            thousands, point = (".", ",") if decimal == "comma" else (",", ".")
            if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{point}]\d*)?", typed):
                typed = typed.replace(thousands, "")
        elif re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", typed) and ("," in typed) != (column in self.decimal_commas):
            raise InputError(f"{self.where}: is {typed} a fraction or thousands? Give --read decimal=comma or point")
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", typed):
            raise InputError(f"{self.where}: expected a number in {column!r}, found {self.text(column)!r}")
        return float(typed.replace(",", "."))


@dataclass(frozen=True)
class Table:
    """Column names are lower case, with words joined by `_`. A repeated name gets `_2`, `_3`, ..."""

    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]

    def matching(self, pattern: str) -> list[str]:
        return [column for column in self.columns if re.fullmatch(pattern, column)]

    def column(self, names: str, option: str = "--read column=NAME") -> str:
        """The one column that has any of these names, which stand between `|`. `option` could name another."""
        found = [name for name in self.columns if name == column_name(names)] or self.matching(names)
        if len(found) != 1 and (named := column_name(hint("column"))) and named in self.columns:
            return named
        if len(found) != 1:
            problem = f"both {found[0]!r} and {found[1]!r} fit" if found else f"no column {names.split('|')[0]!r}"
            raise InputError(
                f"{self.path}: {problem} among {', '.join(filter(None, self.columns))}. Choose with {option}"
            )
        return found[0]


def column_name(cell: Any) -> str:
    return re.sub(r"[\s_-]+", "_", match_key("" if cell is None else str(cell)))


def read_table(path: str | Path, expect: Sequence[str], *, headerless: bool = False) -> Table:
    """Read CSV, TSV, xlsx, JSON, JSONL or Parquet.

    The header is the first row that names a column in `expect`, a list of names or regular expressions.
    With `headerless`, the file is tab-separated, has no header, and `expect` names its columns.
    """
    path = Path(path)
    wanted = re.compile("|".join(f"(?:{name})" for name in expect))
    if headerless:
        lines = grids.delimited(path, grids.decode(path, grids.read_bytes(path)), "\t")
        unit, readings = "line", cast("Sequence[grids.Grid]", [chain([(0, list(expect))], lines)])
    else:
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
        raise InputError(f"{path}: {len(found)} sheets have a {expect[0]!r} column: choose with --read sheet=NAME")
    _, header, rest = max(found, key=lambda candidate: candidate[0])
    columns = _unique(header)
    body, decimal_commas = list[Row](), set[str]()
    for number, cells in rest:
        where = f"{path}, {unit} {number}"
        if any(cell is not None and str(cell).strip() for cell in cells[len(columns) :]):
            raise InputError(
                f"{where}: {len(cells)} cells under a header of {len(columns)}. "
                "Put quotation marks around text that holds the separator"
            )
        if [column_name(cell) for cell in cells[:1]] == header[:1] and list(map(column_name, cells)) == header:
            continue  # files joined end to end repeat their header
        if len(body) == grids.MOST_ROWS:
            raise InputError(f"{path}: has more than the limit of {grids.MOST_ROWS:,} rows")
        body.append(Row(where, dict(zip(columns, cells, strict=False)), decimal_commas))
        decimal_commas.update(
            n for n, cell in body[-1].cells.items() if isinstance(cell, str) and _FRACTION.fullmatch(cell)
        )
    if not body:
        raise InputError(f"{path}: has a header and no rows")
    return Table(path, columns, tuple(body))


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    lines = re.split(r"\r\n?|\n", grids.decode(path, grids.read_bytes(path)))
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip()]


def read_words(path: str | Path) -> list[str]:
    """The distinct words of a table's `word` column, or of a .txt file of one a line, in lower case."""
    if Path(path).suffix.lower() == ".txt":
        lines = [tidy(line).lower() for _, line in read_lines(Path(path))]
        if lines and "word" not in re.split(r"[,;\s]", lines[0]):
            return list(dict.fromkeys(lines))
    return list(dict.fromkeys(row.word("word") for row in read_table(path, ["word"]).rows))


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
    spaced = path.suffix.lower() != ".csv" and not set(text) & set(grids.DELIMITERS)
    widths = {len(line.split(" ")) for line in text.splitlines()} if spaced else {0}
    delimiters = " " if len(widths) == 1 and min(widths) > 2 else grids.DELIMITERS
    return "line", [grids.delimited(path, text, delimiter) for delimiter in delimiters]


def _unique(header: list[str]) -> tuple[str, ...]:
    columns: dict[str, None] = {}
    for name in header:
        unique, count = name, 1
        while unique in columns:
            count += 1
            unique = f"{name}_{count}"
        columns[unique] = None
    return tuple(columns)
