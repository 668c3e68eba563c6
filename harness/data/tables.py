"""The one table reader: any supported file -> rows by column name."""

import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, listing
from harness.core.read_options import Read, ReadOptions
from harness.core.text import match_key, tidy
from harness.data import grids, limits, packed
from harness.data.file_options import options_for
from harness.data.grids import Grid, is_filled
from harness.data.headers import HEADER_WITHIN, Header, Layout, column_name, find_header, given_header, unique_names
from harness.data.rows import Row, RowCells, Table, counted
from harness.data.text import Text, decode, file_log, read_bytes, read_text, warn

_ALWAYS_NAMED = (".xlsx", ".parquet", ".json", ".jsonl")


def read_table(
    path: str | Path,
    expect: Sequence[str],
    *,
    headerless: bool = False,
    layouts: Sequence[Layout] = (),
    read: Read = None,
    or_header: Sequence[str] = (),
) -> Table:
    """Read CSV, TSV, xlsx, JSON, JSONL or Parquet. `read` holds this file's options, such as {"encoding": "gbk"}.

    The header is the first row that names a column in `expect`, a list of names or regular expressions. A file
    without a header is read if its rows fit one of `layouts`, each of which maps the columns' names to regular
    expressions. With `headerless`, the file is tab-separated, has no header, and `expect` names its columns. It may
    instead be a table of any format whose header has every column in `or_header`.
    """
    path, options = Path(path), options_for(path, read)
    expect = [expect] if isinstance(expect, str) else expect
    if headerless and or_header and (path.suffix.lower() in _ALWAYS_NAMED or _names_all(path, options, or_header)):
        expect, headerless = or_header, False
    warnings: list[str] = []
    found, least_rows = _grids(path, options, warnings, headerless)
    header = given_header(found[0], expect) if headerless else find_header(path, found, expect, layouts, options)
    if least_rows - header.in_file > limits.MOST_ROWS:
        raise limits.too_many_rows(path)
    columns = unique_names(header.names)
    typed = {name: tidy(str(header.names[position]).replace("\ufeff", "")) for position, name in columns.items()}
    table = Table(path, header.grid, typed, options, header.in_file)
    table.warnings += warnings
    table.rows = _rows(table, header, columns)
    if not table.rows:
        raise InputError(f"{path}: has a header and no rows")
    if options.where:
        _keep_only(table, *options.where.split("=", 1))
    return table


def _names_all(path: Path, options: ReadOptions, columns: Sequence[str]) -> bool:
    """Whether the file has a header with all these columns. Faults in its rows are left for the reading itself."""
    try:
        names = unique_names(find_header(path, _grids(path, options, [], False)[0], columns, (), options).names)
    except InputError:
        return False
    return all(any(re.fullmatch(column, name) for name in names.values()) for column in columns)


def _keep_only(table: Table, column: str, value: str) -> None:
    option = f"{table.options.flag('where')}={table.options.where}"
    if (name := column_name(column)) not in table.columns:
        if "where" in table.options.bare:
            table.warn(f"has no column {column!r}, so all its rows are read")
            return
        raise InputError(f"{table.path}: has no column {column!r}, only {table.shown(table.columns)}. Check {option}")
    if not (kept := tuple(row for row in table.rows if match_key(row.text(name)) == match_key(value))):
        values = listing(dict.fromkeys(repr(tidy(row.text(name))) for row in table.rows))
        raise InputError(f"{table.path}: no row fits {option}. That column holds {values}")
    table.passed_over, table.rows = len(table.rows) - len(kept), kept


def _grids(path: Path, options: ReadOptions, warnings: list[str], tabs_only: bool) -> tuple[Sequence[Grid], int]:
    """Each way to see the file as rows, and the number of rows that a quick look has found."""
    data = read_bytes(path)
    if data.startswith(packed.XLSX_START) and not tabs_only:
        return packed.sheet_grids(path, data, options.sheet), 0
    if data.startswith(packed.PARQUET_START) and not tabs_only:
        return [packed.parquet_grid(path, data)], 0
    named_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    is_json = not tabs_only and (named_json or bool(re.match(rb'\W{0,9}\{[\s\0]*"', data[:200])))
    rows = 0
    if is_json:
        limits.check_json(path, data)
    else:
        rows = limits.check_lines(path, data, headers=1)
    text = decode(path, data, options.encoding)
    warn(warnings, *text.warnings)
    if not text.content or text.content.isspace():
        raise InputError(f"{path}: the file is empty")
    if is_json:
        return [grids.json_grid(path, text)], rows
    return [grids.delimited(path, text, "\t")] if tabs_only else grids.delimited_grids(path, text), rows


def _rows(table: Table, header: Header, columns: dict[Any, str]) -> tuple[Row, ...]:
    rows: list[Row] = []
    names = set(map(column_name, header.names.values())) - {""}
    longest = 20 + max(map(len, names), default=0)
    unnamed: list[int] = []
    for number, found in header.body:
        first = next(filter(is_filled, found.values()))
        could_be_name = isinstance(first, str) and len(first) < longest and column_name(first) in names
        if could_be_name and not header.grid.has_keys and set(map(column_name, found.values())) - {""} == names:
            columns = unique_names(found)  # Files that were joined end to end repeat their header, in any order.
            continue
        cells = RowCells()
        cells.columns = table.typed
        for position, cell in found.items():
            if (name := columns.get(position)) is not None:
                cells[name] = cell
            if table.typed.get(name or "") or not is_filled(cell):
                continue
            if header.grid.delimiter and not header.ragged and name is None and position > max(columns):
                raise InputError(
                    f"{table.path}, line {number}: {max(found) + 1} cells under a header of {max(columns) + 1}. "
                    "Put quotation marks around text that holds the separator"
                    + (", or if R added row names, write the file with row.names=FALSE" if not rows else "")
                )
            if position:  # The first column has no name where it numbers the rows.
                unnamed.append(number)
        if len(rows) == limits.MOST_ROWS:
            raise limits.too_many_rows(table.path)
        rows.append(Row(cells, number, table))
    if unnamed:
        place = f"the first in {header.grid.unit} {unnamed[0]}"
        table.warn(f"left out {counted(len(unnamed), 'cell')} in columns without a name, {place}")
    return tuple(rows)


def list_lines(path: Path, options: ReadOptions, headers: str) -> tuple[list[tuple[int, str]], Text] | None:
    """The lines of a .txt file that is a plain list and no table. `headers` matches the names of its one column."""
    if path.suffix.lower() != ".txt" or (options.header and "header" not in options.bare):
        return None
    text = read_text(path, options)
    start = [line.strip() for _, line in islice(text.numbered_lines(), HEADER_WITHIN) if not line.startswith("# ")]
    if not start or re.search(r"[,;\t]", start[0]) or re.fullmatch(headers, column_name(start[0])):
        return None
    # A table may follow a title.
    rows = [cells for line in start if len(cells := re.split(r"[,;\t]", line)) > 1]
    has_header = any(re.fullmatch(headers, column_name(cell)) for cells in rows for cell in cells)
    if has_header or 2 * sum("\t" in line for line in start) > len(start):
        return None
    return list(text.numbered_lines()), text


def read_words(path: str | Path, *, read: Read = None) -> list[str]:
    """The distinct words of a table's `word` column, or of a .txt file of one a line, in lower case."""
    path, options = Path(path), options_for(path, read)
    if found := list_lines(path, options, "words?"):
        words = list(dict.fromkeys(tidy(line).lower() for _, line in found[0] if not line.startswith("# ")))
        report_list(path, options, len(found[0]), len(words), "word")
        return words
    table = read_table(path, ["word", "words"], read=options)
    column = table.column("word" if "word" in table.columns else "word|words")
    words = list(dict.fromkeys(row.word(column) for row in table.rows))
    table.report(len(words))
    return words


def report_list(path: Path, options: ReadOptions, lines: int, items: int, noun: str) -> None:
    if options.file:
        sizes = f"{counted(lines, 'row')} without a header, {counted(items, 'item')}"
        file_log.info("Read %s: %s; one %s on each line.", path.name, sizes, noun)
