"""Finding out what a file's columns are called: from its header, from a known layout, or from the user."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, listing
from harness.core.options import ReadOptions
from harness.core.text import match_key, tidy
from harness.tables.formats import Cells, Grid, is_filled

HEADER_WITHIN = 20
"""The header may follow this many rows of titles."""

Layout = Mapping[str, str]
"""The columns of a file without a header, in order, each with a regular expression that its cells match."""
NumberedRow = tuple[int, Cells]

_NUMBER = re.compile(r"\s*[+-]?[\d.,]+([eE][+-]?\d+)?\s*")


@dataclass(frozen=True)
class Header:
    grid: Grid
    names: Cells
    """The names as they were typed, by the position or key of their cells."""
    body: Iterator[NumberedRow]
    in_file: bool = True
    """False if the names come from a layout or from the user."""
    ragged: bool = False
    """Whether a row may have more cells than there are names, as in a layout."""


class _Start:
    """The first filled rows of a grid, among which its header is looked for."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self._rest = grid, _filled_rows(grid)
        self.rows: list[NumberedRow] = []
        self.fault: InputError | None = None
        try:
            for row in islice(self._rest, 1 if grid.has_keys else HEADER_WITHIN + 1):
                self.rows.append(row)
        except InputError as error:  # The fault counts only if this is the right delimiter or sheet.
            self.fault = error
        self.uncommented = list(dropwhile(lambda row: str(row[1].get(0)).startswith(("# ", "```")), self.rows))

    def followed(self, rows: list[NumberedRow]) -> Iterator[NumberedRow]:
        """These last rows of the start, and then the rest of the grid."""
        yield from rows
        if self.fault:
            raise self.fault
        yield from self._rest

    def named(self, names: Sequence[str], *, ragged: bool = False) -> Header:
        """Comments above the first row are skipped, and so is a first row that holds these very names."""
        rows = self.uncommented
        if rows and [column_name(cell) for cell in _filled(rows[0][1])] == [column_name(name) for name in names]:
            rows = rows[1:]
        return Header(self.grid, dict(enumerate(names)), self.followed(rows), in_file=False, ragged=ragged)


def find_header(
    path: Path, grids: Sequence[Grid], expect: Sequence[str], layouts: Sequence[Layout], options: ReadOptions
) -> Header:
    starts = [_Start(grid) for grid in grids]
    wanted = wanted_names(expect, options)
    found = [(start, at) for start in starts if (at := _header_position(start, wanted)) is not None]

    if options.header and not grids[0].has_keys and not (found and "header" in options.bare):
        return _named_by_user(path, starts, options.header.split(","), options)
    # A layout goes before a header further down, which may be a row about "compound interest".
    if not any(at == 0 for _, at in found):
        fitting = [(start, layout) for start in starts if (layout := _layout_of(start, layouts))]
        if fitting:
            _require_one_sheet(path, [start for start, _ in fitting], options)
            start, layout = fitting[0]
            last = max(at for _, cells in start.uncommented for at in cells if is_filled(cells[at]))
            return start.named([*layout, *(f"column {at + 1}" for at in range(len(layout), last + 1))], ragged=True)
    if not found:
        raise _no_header(path, starts, expect, options)
    _require_one_sheet(path, [start for start, _ in found], options)

    def merit(start: _Start, at: int) -> tuple[bool, int, int]:
        """A header with several names wins, then the highest in the file, then the widest."""
        return len(_filled(start.rows[at][1])) > 1, -at, len(start.rows[at][1])

    start, at = max(found, key=lambda each: merit(*each))
    return Header(start.grid, start.rows[at][1], start.followed(start.rows[at + 1 :]))


def wanted_names(expect: Sequence[str], options: ReadOptions) -> Callable[[Any], bool]:
    """What tells whether a name is one of those that mark a header."""
    chosen = [options.compound, *options.compound.split(",")] if options.compound else []
    pattern = re.compile("|".join(f"(?:{name})" for name in [*expect, *(re.escape(column_name(n)) for n in chosen)]))
    return lambda name: bool(pattern.fullmatch(column_name(name)))


def given_header(grid: Grid, names: Sequence[str]) -> Header:
    """For a kind of file that never has a header."""
    return Header(grid, dict(enumerate(names)), _filled_rows(grid), in_file=False)


def column_name(cell: Any) -> str:
    return re.sub(r"[\s_-]+", "_", match_key("" if cell is None else str(cell).replace("\ufeff", "")))


def unique_names(typed: Cells) -> dict[Any, str]:
    """A repeated name gets _2, _3 and so on."""
    names: dict[Any, str] = {}
    taken, repeats = set[str](), Counter[str]()
    for position, cell in typed.items():
        name = base = column_name(cell)
        while name in taken:
            repeats[base] += 1
            name = f"{base}_{repeats[base] + 1}"
        taken.add(name)
        names[position] = name
    return names


def _filled_rows(grid: Grid) -> Iterator[NumberedRow]:
    return (row for row in grid.rows if any(map(is_filled, row[1].values())))


def _filled(cells: Cells) -> list[Any]:
    return [cell for cell in cells.values() if is_filled(cell)]


def _header_position(start: _Start, wanted: Callable[[Any], bool]) -> int | None:
    """The first row that names a wanted column, unless a later one names more columns, as under a title."""
    best = None
    for at, (_, cells) in enumerate(start.rows):
        filled = _filled(cells)
        if any(map(wanted, filled)):
            all_names = not any(_NUMBER.fullmatch(str(cell)) for cell in filled)
            if best is None or (all_names and len(filled) > len(_filled(start.rows[best][1]))):
                best = at
    return best


def _layout_of(start: _Start, layouts: Sequence[Layout]) -> Layout | None:
    """The first layout that the first row fits, and most of the rows after it. A row that does not is named later."""
    if start.grid.has_keys or not (rows := start.uncommented):
        return None
    if start.grid.delimiter != "\t" and not any(_NUMBER.fullmatch(str(cell)) for cell in rows[0][1].values()):
        return None  # Without a number in it, the first row may as well be a header or a phrase.
    for layout in layouts:
        fits = [
            all(re.fullmatch(pattern, tidy(str(cells.get(at, "")))) for at, pattern in enumerate(layout.values()))
            for _, cells in rows
        ]
        if fits[0] and 2 * sum(fits) > len(fits):
            return layout
    return None


def _named_by_user(path: Path, starts: Sequence[_Start], names: Sequence[str], options: ReadOptions) -> Header:
    """The delimiter is the one that gives the first row as many cells as there are names, or else the most."""
    if not (filled := [start for start in starts if start.uncommented]):
        raise InputError(f"{path}: has no rows")
    _require_one_sheet(path, filled, options)

    def fit(start: _Start) -> tuple[bool, int]:
        width = len(_filled(start.uncommented[0][1]))
        spaces_in_one_cell = start.grid.delimiter == " " and len(names) == 1
        return (width == len(names) > 1, 0 if spaces_in_one_cell else width)

    return max(filled, key=fit).named(names)


def _require_one_sheet(path: Path, starts: Sequence[_Start], options: ReadOptions) -> None:
    if len(sheets := [repr(start.grid.sheet) for start in starts if start.grid.sheet is not None]) > 1:
        raise InputError(f"{path}: several sheets fit ({listing(sheets)}). Choose with {options.flag('sheet')}=NAME")


def _no_header(path: Path, starts: Sequence[_Start], expect: Sequence[str], options: ReadOptions) -> InputError:
    filled = [start for start in starts if start.rows]
    if not filled:
        return next((start.fault for start in starts if start.fault), InputError(f"{path}: has no rows"))
    start = max(filled, key=lambda start: len(start.rows[0][1]) if start.grid.delimiter != " " else 0)
    cells = listing((repr(str(cell)[:40]) for cell in _filled(start.rows[0][1])), 6)
    message = f"{path}: found no header row with a column named {expect[0]!r}. "
    if start.grid.has_keys:
        message += f"Its fields are {cells}"
    else:
        message += (
            f"The first row holds {cells}. If that is no header, name all the columns in order, "
            f"as in {options.flag('header')}=FIRST,SECOND"
        )
    if {"compound", "compounds?", "word", "word1"} & set(expect):
        message += f". If the words stand under other names, give {options.flag('compound')}=NAME or =FIRST,SECOND"
    return InputError(message)
