"""Delimited text, JSON, xlsx and Parquet as numbered rows of cells. headers.py finds the names of the columns."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, brief
from harness.core.extras import require
from harness.core.text import match_key
from harness.tables import files
from harness.tables.files import Text

Cells = dict[Any, Any]
"""A row's values by their position, or in JSON and Parquet by their key. An empty cell may be absent."""
_WIDE = 1000
"""A row of this many cells leaves its empty ones out. A spreadsheet may save thousands of them."""

_NEEDS_PROTECTION = re.compile(r"""'*(?:[=+\-@\t\r]|\s*(?:[\[({]|(?:array|c)\(\[?)\s*(?:["'\]]|np\.str_)|<\w+Array>)""")

XLSX_START, PARQUET_START = b"PK\x03\x04", b"PAR1"
UNCOMPUTED = "#NO VALUE"
"""This stands for a formula that no spreadsheet has computed, as when a program wrote a text that starts with =."""
_SUMS_ROWS = re.compile(r"\b(?:COUNT|SUM|AVERAGE|MEDIAN)\w*\(+\$?[A-Z]+\$?(\d+):\$?[A-Z]+\$?(?!\1\b)\d")


@dataclass(frozen=True)
class Grid:
    """One way to see a file as rows. Text has one for each delimiter, and a workbook has one for each sheet."""

    rows: Iterable[tuple[int, Cells]]
    unit: str = "line"
    """What the numbers of the rows count, for messages."""
    delimiter: str | None = None
    sheet: str | None = None
    is_one_object: bool = False
    """Whether the file is one JSON object, which may hold the records in a list."""

    @property
    def has_keys(self) -> bool:
        """Whether each record names its own fields. The first row then lists all the keys."""
        return self.delimiter is None and self.sheet is None


class Protected(str):
    """A cell that is plain text, even if it looks like a list."""


class Total(float):
    """The value of a formula that counts, sums or averages several rows of its own sheet."""

    def __str__(self) -> str:
        return repr(self).removesuffix(".0")


def delimited_grids(path: Path, text: Text, tabs_only: bool) -> list[Grid]:
    """Spaces part the cells only in a file with no other delimiter, whose lines all have as many words, from three."""
    present = [delimiter for delimiter in ",\t;" if delimiter in text.content]
    if not (present or tabs_only) and path.suffix.lower() != ".csv":
        widths = {len(line.split()) for _, line in text.numbered_lines()}
        present = [" "] if len(widths) == 1 and min(widths) > 2 else []
    delimiters = ["\t"] if tabs_only else dict.fromkeys([",", *present])
    return [Grid(_delimited_rows(path, text, delimiter), delimiter=delimiter) for delimiter in delimiters]


def _delimited_rows(path: Path, text: Text, delimiter: str) -> Iterator[tuple[int, Cells]]:
    csv.field_size_limit(files.MOST_BYTES)
    # Few programs quote in tab-separated files, where a cell may well start with a quotation mark.
    literal = delimiter == "\t" and '"' in text.content and not _quotes_are_well_formed(text)
    reader = csv.reader(
        text.lines(),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        skipinitialspace=delimiter == " " or _is_spaced_out(text, delimiter),
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            if any(cells):
                kept = enumerate(cells) if len(cells) < _WIDE else ((at, c) for at, c in enumerate(cells) if c)
                yield line, {at: _unprotected(cell) if cell[:1] == "'" else cell for at, cell in kept}
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is not closed or not doubled") from error


def _is_spaced_out(text: Text, delimiter: str) -> bool:
    """Whether the file has a space after each delimiter, before a cell's opening quotation mark too."""
    first = next(text.lines(), "")
    return 0 < first.count(delimiter) == first.count(f"{delimiter} ") and f'{delimiter} "' in text.content


def _quotes_are_well_formed(text: Text) -> bool:
    try:
        for _ in csv.reader(text.lines(), delimiter="\t", strict=True):
            pass
    except csv.Error:
        return False
    return True


def _unprotected(cell: str) -> str:
    return Protected(cell[1:]) if _NEEDS_PROTECTION.match(cell) else cell


def protect(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula, or the reader would take for a list.

    Reading a CSV takes it off.
    """
    return f"'{cell}" if _NEEDS_PROTECTION.match(cell) else cell


def is_filled(cell: Any) -> bool:
    return cell is not None and (not isinstance(cell, str) or bool(cell.strip()))


def json_grid(path: Path, text: Text) -> Grid:
    """A JSON array of objects, one object, or JSON lines."""
    one_value = text.content.lstrip().startswith("[") or (
        path.suffix.lower() == ".json" and not re.match(r"\s*\{.*\}[ \t\r]*\n\s*\{", text.content)
    )
    if one_value:
        whole = _json(path, text.content, 1)
        grid = _record_grid(path, list(enumerate(whole if isinstance(whole, list) else [whole], 1)), "record")
        return replace(grid, is_one_object=isinstance(whole, dict))
    return _record_grid(path, [(number, _json(path, line, number)) for number, line in text.numbered_lines()], "line")


def _json(path: Path, content: str, first_line: int) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {first_line + error.lineno - 1}: not valid JSON: {error.msg}") from error
    except ValueError as error:
        raise InputError(f"{path}, line {first_line}: holds a number with too many digits") from error
    except RecursionError as error:
        raise files.too_deep(f"{path}, line {first_line}") from error


def _record_grid(path: Path, records: list[tuple[int, Any]], unit: str) -> Grid:
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}, {unit} {number}: expected an object with named fields")
        if _is_too_deep(record):
            raise files.too_deep(f"{path}, {unit} {number}")
    keys = {key: key for _, record in records for key in record}
    return Grid(chain([(0, keys)], records), unit)


def _is_too_deep(record: Any) -> bool:
    level = [record]
    for _ in range(files.MOST_DEPTH):
        inner = (value for each in level for value in (each.values() if isinstance(each, dict) else each))
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            return False
    return True


def sheet_grids(path: Path, data: bytes, named: str | None) -> list[Grid]:
    if b"_journal/" in data[:100] or path.suffix.lower() == ".eval":
        raise InputError(f"{path}: convert this log first, with: inspect log convert FILE --to json --output-dir logs")
    import openpyxl

    try:
        _check_workbook(path, zipfile.ZipFile(io.BytesIO(data)))
        with warnings.catch_warnings(action="ignore"):  # They concern styles.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except InputError:
        raise
    except Exception as error:
        raise _not_xlsx(path, error) from error
    if not (chosen := [sheet for sheet in book.worksheets if not named or match_key(sheet.title) == match_key(named)]):
        raise InputError(f"{path}: no sheet {named!r}; it has {', '.join(book.sheetnames)}")
    return [Grid(_sheet_rows(path, book, sheet), "row", sheet=sheet.title) for sheet in chosen]


def _check_workbook(path: Path, archive: zipfile.ZipFile) -> None:
    if sum(part.file_size for part in archive.infolist()) > files.MOST_BYTES:
        raise files.too_large(path, "unpacks to more than")
    for part in archive.infolist():
        if part.filename.endswith(".xml") and part.file_size > files.MOST_ROW_BYTES:
            rows = 0
            with archive.open(part) as stream:
                while block := stream.read(files.MOST_ROW_BYTES // 2):
                    if len(block) == files.MOST_ROW_BYTES // 2 and b"<" not in block:
                        raise files.too_long(path)
                    rows += block.count(b"</row>")
                    if rows > files.MOST_ROWS + 1:
                        raise files.too_many_rows(path)


def _sheet_rows(path: Path, book: Any, sheet: Any) -> Iterator[tuple[int, Cells]]:
    """Only the cells that hold something.

    openpyxl's public methods fill in every empty cell, and one formatted cell in a far corner makes billions of
    those. So this uses the parser beneath them.
    """
    from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

    class Parser(WorkSheetParser):  # type: ignore[misc]
        def parse_cell(self, element: Any) -> Any:
            cell = super().parse_cell(element)
            if cell["value"] is None and element.get("t") != "str" and element.find(FORMULA_TAG) is not None:
                cell["value"] = UNCOMPUTED
            elif type(cell["value"]) in (int, float) and _SUMS_ROWS.search(element.findtext(FORMULA_TAG, "")):
                cell["value"] = Total(cell["value"])
            return cell

    try:
        with sheet._get_source() as source:
            dates = {"date_formats": book._date_formats, "timedelta_formats": book._timedelta_formats}
            for number, cells in Parser(source, sheet._shared_strings, True, book.epoch, **dates).parse():
                yield number, {cell["column"] - 1: cell["value"] for cell in cells if cell["value"] is not None}
    except Exception as error:
        raise _not_xlsx(path, error) from error


def _not_xlsx(path: Path, error: Exception) -> InputError:
    return InputError(f"{path}: not a readable xlsx file ({brief(error)}). Save the table as xlsx or CSV")


def parquet_grid(path: Path, data: bytes) -> Grid:
    require("corpus", f"the Parquet file {path}", "pyarrow")
    import pyarrow.parquet

    try:
        metadata = pyarrow.parquet.read_metadata(pyarrow.BufferReader(data))
        _check_parquet(path, metadata)
        # Parquet stores a repeated text once, so the texts are measured before they are copied into their rows.
        texts = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
        table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), read_dictionary=texts).read(use_threads=False)
        if sum(_text_bytes(chunk) for column in table.columns for chunk in column.chunks) > files.MOST_BYTES:
            raise files.too_large(path, "unpacks to more than")
        rows = table.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {brief(error)}") from error
    return _record_grid(path, list(enumerate(rows, 1)), "record")


def _check_parquet(path: Path, metadata: Any) -> None:
    if metadata.num_rows > files.MOST_ROWS:
        raise files.too_many_rows(path)
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    # Each value counts as a byte at least, as it would in a CSV file.
    if sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks) > files.MOST_BYTES:
        raise files.too_large(path, "unpacks to more than")
    if any(chunk.total_uncompressed_size > files.MOST_ROW_BYTES * max(1, chunk.num_values) for chunk in chunks):
        raise files.too_long(path)


def _text_bytes(array: Any) -> int:
    from pyarrow import compute, types

    if types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    if hasattr(array, "values"):
        return _text_bytes(array.values)
    if types.is_dictionary(array.type) and not types.is_primitive(array.type.value_type):
        return int(compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    return 0
