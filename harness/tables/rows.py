"""A table that has been read: its rows by column name, the role of each column, and cells that hold several texts."""

import ast
import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, listing
from harness.core.options import ReadOptions
from harness.core.text import counted, match_key, tidy, well_formed
from harness.tables import formats
from harness.tables.files import file_log, warn
from harness.tables.formats import Grid, Protected, is_filled
from harness.tables.headers import column_name

_FRACTION = re.compile(r"\s*[+-]?(\d+,(\d{1,2}|\d{4,})|0,\d+)\s*")
_WIDE_MARKS = str.maketrans("\u2212．，", "-.,")
_NO_INPUT = re.compile(
    r"```\w*|# .*|(Grand Total|(?i:(overall )?(totals?|sum|mean|average|median)|std?\.? ?dev)):?|合计|总计"
)
_NO_NUMBER = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_UNNAMED = re.compile(r"(_\d+)?|unnamed:_0(\.\d)?|_index_level_\d+_")
"""The names of columns that have none, and those that pandas makes up for an index."""

_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_ELEMENT = rf"(?:np\.str_\((?:{_STRING})\)|{_STRING}|None|nan)"
_ELEMENTS = rf"\s*+(?:{_ELEMENT}(?:\s*+,\s*+|\s++|(?=[\])}}])))*+"
# These are the ways in which Python, numpy and R print a list. numpy puts no commas between the texts.
_LIST = re.compile(
    rf"\[{_ELEMENTS}\]|array\(\[{_ELEMENTS}\](?:,\s*dtype=[^()]*)?\)|c\({_ELEMENTS}\)"
    rf"|\((?=\s*+{_ELEMENT}\s*,){_ELEMENTS}\)|\{{(?=\s*+'){_ELEMENTS}\}}"
)
_OPENS = re.compile(r"""\s*(?:array\(|<\w+Array>\s*)?\[\s*(?:["'\]]|np\.str_)""")
_PANDAS_ARRAY = re.compile(r"<\w+Array>\s*(\[.*\])\s*Length: (\d+), dtype: \S+", re.DOTALL)
_JOINING_MARKS = {";": ";", "；": "；", "|": "|", " / ": " / ", "newline": "\n"}


@dataclass(frozen=True, slots=True)
class Row:
    cells: dict[str, Any]
    line: int
    table: "Table" = field(repr=False, compare=False)

    @property
    def where(self) -> str:
        """The file and line, for messages."""
        return f"{self.table.path}, {self.table.grid.unit} {self.line}"

    def text(self, column: str) -> str:
        """A cell as it was typed. A missing or null cell is empty, and so is the NaN that pandas writes for one."""
        value = self.cells.get(column)
        if isinstance(value, str):
            if value is formats.UNCOMPUTED:
                raise InputError(
                    f"{self.where}: {column!r} holds a formula that was never computed. Save the file from a "
                    "spreadsheet program, or as CSV if the cell is a text that starts with ="
                )
            return well_formed(str(value))
        if isinstance(value, list | dict | bytes):
            raise InputError(f"{self.where}: expected text in column {column!r}, found a list or an object")
        return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)

    def word(self, column: str) -> str:
        """A cell that may not be empty, in lower case and without stray spaces."""
        if not (word := tidy(self.text(column)).lower()):
            raise InputError(f"{self.where}: {column!r} is empty")
        return word

    def number(self, column: str) -> float:
        """A decimal comma is read as a point, unless it could as well mark thousands."""
        if isinstance(value := self.cells.get(column), float) and math.isfinite(value):
            return value  # xlsx, JSON and Parquet store numbers, which have no decimal mark
        typed, table = "".join(self.text(column).split()).translate(_WIDE_MARKS), self.table
        decimal, flag = table.options.decimal, table.options.flag("decimal")
        if decimal:
            thousands, point = (".", ",") if decimal == "comma" else (",", ".")
            if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{point}]\d*)?", typed):
                typed = typed.replace(thousands, "")
        elif re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", typed) and ("," in typed) != (column in table.with_commas):
            raise InputError(f"{self.where}: is {typed} a fraction or thousands? Give {flag}=comma or point")
        if not re.fullmatch(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?", typed) or len(typed) > 100:
            is_grouped = re.fullmatch(r"[+-]?\d[\d.,]+", typed) and not decimal
            advice = f". If it has marks for thousands, give {flag}=comma or point" if is_grouped else ""
            raise InputError(f"{self.where}: expected a number in {column!r}, found {self.text(column)[:60]!r}{advice}")
        return float(typed.replace(",", "."))

    def others(self) -> dict[str, str]:
        """The filled cells of the named columns that have no role, for an item's `columns`."""
        plain = (
            name
            for name, cell in self.cells.items()
            if name in self.table.spare and not isinstance(cell, list | dict | bytes) and cell is not formats.UNCOMPUTED
        )
        return {name: text for name in plain if (text := tidy(self.text(name)))}


class Table:
    """Column names are lower case, with words joined by `_`. A repeated name gets `_2`, `_3`, ..."""

    def __init__(self, path: Path, grid: Grid, typed: dict[str, str], options: ReadOptions, has_header: bool) -> None:
        self.path, self.grid, self.options, self.has_header = path, grid, options, has_header
        self.columns = tuple(typed)
        self.rows: tuple[Row, ...] = ()
        self.passed_over = 0
        """The number of rows that --read where left out."""
        self.typed = typed
        """Each column's name as the file spells it."""
        self.roles: dict[str, Sequence[str]] = {}
        """The columns that were taken for each role so far."""
        self.spare = dict.fromkeys(name for name in typed if not _UNNAMED.fullmatch(name))
        """The named columns that have no role so far."""
        self.warnings: list[str] = []

    def matching(self, pattern: str) -> list[str]:
        return [column for column in self.columns if re.fullmatch(pattern, column)]

    def column(self, names: str, option: str = "--read column=NAME", *, chosen: bool = False) -> str:
        """The one column that has any of these names, which stand between `|`. The first name is its role.

        The column that the user named stands in where none fits or several do, and with `chosen` it always wins.
        `option` says how to name another.
        """
        found = [name for name in self.columns if name == column_name(names)] or self.matching(names)
        role = names.split("|")[0]
        named = self.named("column") if chosen or len(found) != 1 else []
        if named and (named[0] in self.spare or named[0] in self.roles.get(role, ())):
            found = named
        if len(found) != 1:
            problem = f"both {found[0]!r} and {found[1]!r} fit" if found else f"no column {role!r}"
            option = option.replace("--read column", self.options.flag("column"))
            raise InputError(f"{self.path}: {problem} among {self.shown(self.columns)}. Choose with {option}")
        self.take(role, found)
        return found[0]

    def input_column(self, names: str, position: int = 0) -> str:
        """As `column`, for a word or a compound. --read compound names others, and `position` picks one of those."""
        if named := self.named("compound")[position : position + 1]:
            self.take(names.split("|")[0], named)
            return named[0]
        return self.column(names, f"{self.options.flag('compound')}=NAME")

    def named(self, key: str) -> list[str]:
        """The columns that --read column or --read compound names, if this file has them."""
        if (given := getattr(self.options, key)) is None:
            return []
        for names in ([column_name(given)], [column_name(name) for name in given.split(",")]):
            if all(name in self.typed for name in names):
                return names
        problem = f"has no column {given!r}, only {self.shown(self.columns)}"
        if key not in self.options.bare:
            raise InputError(f"{self.path}: {problem}. Check {self.options.flag(key)}")
        if not self.options.among_others:
            self.warn(f"{problem}, so --read {key} has no effect")
        return []

    def take(self, role: str, columns: Sequence[str]) -> None:
        self.roles[role] = columns
        for column in columns:
            self.spare.pop(column, None)

    def above_footer(self) -> Sequence[Row]:
        """The rows, without a total or a note at the end. Call it once every column has its role, the input first."""
        role, (first, *_) = next(iter(self.roles.items()))
        taken, end = [name for names in self.roles.values() for name in names], len(self.rows)
        while end > 1 and is_no_input(tidy((last := self.rows[end - 1]).text(first))):
            blanks = [not last.text(name).strip() for name in taken]
            is_a_word = role != "compound" and not any(blanks)  # The last word of a list may well be "mean".
            lacks_only_its_input = blanks[0] and any(any(map(str.isalpha, last.text(name))) for name in taken)
            if is_a_word or lacks_only_its_input:
                break
            end -= 1
        self.left_out(self.rows[end:], "below the table, such as a total")
        return self.rows[:end]

    def rated(self, *columns: str) -> list[Row]:
        """The rows that have a number in each of these columns. The others are left out, with a warning."""
        kept, gaps = list[Row](), list[Row]()
        for row in self.above_footer():
            (gaps if any(match_key(row.text(column)) in _NO_NUMBER for column in columns) else kept).append(row)
        if not kept:
            raise InputError(f"{self.path}: no row has a number in {self.shown(columns)}")
        self.left_out(gaps, f"without a number in {'one of ' if len(columns) > 1 else ''}{self.shown(columns)}")
        return kept

    def left_out(self, rows: Sequence[Row], cause: str) -> None:
        if rows:
            unit, lines = self.grid.unit + ("s" if len(rows) > 1 else ""), listing(str(row.line) for row in rows)
            self.warn(f"left out {counted(len(rows), 'row')} {cause} ({unit} {lines})")

    def warn(self, message: str) -> None:
        if (warning := f"{self.path.name}: {message}") not in self.warnings:
            warn(self.warnings, warning)

    def report(self, items: int) -> list[str]:
        """Say what was read, if this is a user's file. Returns the warnings, for `Dataset.of`."""
        if self.options.file:
            sheet = f" (sheet {self.grid.sheet!r})" if self.grid.sheet is not None else ""
            rows = counted(len(self.rows), "row") + ("" if self.has_header else " without a header")
            if self.passed_over:
                rows += f" of {len(self.rows) + self.passed_over:,} where {self.options.where}"
            roles = [
                f"{role} from {self.shown(names)}" if names else f"no {role}" for role, names in self.roles.items()
            ]
            others = [f"other columns {self.shown(list(self.spare))}"] if self.spare else []
            parts = "; ".join([f"{rows}, {counted(items, 'item')}", *roles, *others])
            file_log.info("Read %s%s: %s.", self.path.name, sheet, parts)
        return list(self.warnings)

    def shown(self, columns: Sequence[str]) -> str:
        return listing((repr(self.typed[name][:60]) for name in columns if self.typed[name]), 12)

    @cached_property
    def with_commas(self) -> set[str]:
        """The columns in which some comma can only be a decimal one."""
        cells = (pair for row in self.rows for pair in row.cells.items())
        return {column for column, cell in cells if isinstance(cell, str) and _FRACTION.fullmatch(cell)}


def is_no_input(name: str) -> bool:
    """Whether this stands where an input would, but is blank, a comment, a code fence or the label of a total."""
    return not name or bool(_NO_INPUT.fullmatch(name))


def cell_reader(table: Table, column: str, usual: str) -> Callable[[Row], list[str]]:
    """What gives a row's texts in this column. `usual` is the task's own name for one such text."""
    asked = table.options.lists
    if asked not in (None, "yes", "no"):
        mark = _JOINING_MARKS.get(asked, asked)
        return lambda row: _split(row, column, mark)
    if asked == "yes" or (asked is None and _holds_lists(table, column, usual)):
        return lambda row: _texts(row, column)
    return lambda row: [row.text(column)]


def _holds_lists(table: Table, column: str, usual: str) -> bool:
    """A model's output may look like a list. Where a column could be either, the user has to say."""
    if {"raw", "outcome", "run"} <= set(table.columns):  # This is the harness's own export.
        return False
    rows = [row for row in table.rows if is_filled(row.cells.get(column))]
    if any(isinstance(row.cells[column], list) for row in rows):
        return True
    is_plural = column.endswith("s") and not column.endswith(("is", "ss"))
    parsed = [(row, texts) for row in rows if (texts := _parse(row.cells[column])) is not None]
    opened = {id(row) for row in rows if _opens(row.cells[column])} | {id(row) for row, _ in parsed}
    if any(_PANDAS_ARRAY.fullmatch(row.cells[column].strip()) for row in rows if type(row.cells[column]) is str):
        return True
    if opened and (is_plural or (parsed and len(opened) == len(rows))):
        return True
    flag = table.options.flag("lists")
    several = [row for row, texts in parsed if len(texts) > 1]
    by_python = any(re.match(r"""[^"']*'""", row.cells[column]) for row in several)
    are_many = 2 * len(several) >= len(rows) if column == usual else 2 * len(several) > len(rows)
    if several and (by_python or are_many):
        raise InputError(
            f"{several[0].where}: {column!r} holds a list here, and plain text in other rows. "
            f"Give {flag}=yes to take the texts out of the lists, or {flag}=no to score each cell as it is"
        )
    if parsed:
        table.warn(
            f"took {counted(len(parsed), 'cell')} in the form of a list as plain text, the first in "
            f"{table.grid.unit} {parsed[0][0].line}. To take the texts out of the lists, give {flag}=yes"
        )
    elif 2 * sum(_is_bracketed(row.cells[column]) for row in rows) > len(rows):
        table.warn(f"took the cells of {column!r} as plain text, with their brackets. A list needs quoted texts alone")
    for name, mark in _JOINING_MARKS.items() if is_plural else ():
        if 2 * sum(mark in row.text(column).strip() for row in rows) >= len(rows) > 0:
            table.warn(f"took each cell of {column!r} as one text. To split the cells, give {flag}='{name}'")
    return False


def _texts(row: Row, column: str) -> list[str]:
    cell = row.cells.get(column)
    found = cell if isinstance(cell, list) else _parse(cell)
    if found is None and not _opens(cell) and not _is_bracketed(cell):
        return [text] if (text := row.text(column)).strip() else []
    if found is None or not all(map(_is_text, found)):
        advice = "" if found else f". To score each cell as it is, give {row.table.options.flag('lists')}=no"
        if str(cell).lstrip().startswith("<"):
            advice = ". pandas prints its arrays only roughly, so use .apply(list) on the column before you save it"
        raise InputError(f"{row.where}: {column!r} should hold a list of texts, and this is none{advice}")
    return [well_formed(text) if isinstance(text, str) else "" for text in found]


def _split(row: Row, column: str, mark: str) -> list[str]:
    if isinstance(row.cells.get(column), list):
        return _texts(row, column)
    return [text.strip() for text in row.text(column).split(mark) if text.strip()] or [""]


def _parse(cell: Any) -> list[Any] | None:
    """The texts of a cell that is a printed list from its start to its end."""
    if not isinstance(cell, str) or isinstance(cell, Protected):
        return None
    if array := _PANDAS_ARRAY.fullmatch(cell := cell.strip()):
        texts = _parse(array[1])
        return texts if texts is not None and len(texts) == int(array[2]) else None
    if not cell.endswith(("]", ")", "}")):
        return None
    try:
        if isinstance(found := json.loads(cell), list) and all(map(_is_text, found)):
            return found
    except (ValueError, RecursionError):
        pass
    if not _LIST.fullmatch(cell):
        return None
    try:
        elements = re.findall(rf"{_STRING}|None|nan|dtype=.*", cell)
        return [ast.literal_eval(each) if each[0] in "'\"" else None for each in elements if each[0] != "d"]
    except (ValueError, SyntaxError):
        return None


def _opens(cell: Any) -> bool:
    return type(cell) is str and bool(_OPENS.match(cell))


def _is_bracketed(cell: Any) -> bool:
    return type(cell) is str and cell.strip().startswith("[") and cell.strip().endswith("]")


def _is_text(value: Any) -> bool:
    return value is None or isinstance(value, str) or (isinstance(value, float) and math.isnan(value))
