"""Bytes on disk -> numbered rows of cells, for each file format. tables.py gives the rows their meaning."""

import codecs
import csv
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, brief
from harness.data.hints import hint

Grid = Iterable[tuple[int, list[Any]]]
MAX_BYTES = 256 * 2**20
MOST_ROWS = 2_000_000
MOST_DEPTH = 50
DELIMITERS = (",", "\t", ";")

_BOMS = ((codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def protect(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula. Reading a CSV takes it off."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1) if not path.is_file() else b""
            if max(len(data), path.stat().st_size) > MAX_BYTES:
                raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB for a table")
            return data or file.read()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error


def decode(path: Path, data: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252. Anything else is refused, since a wrong guess would go unnoticed."""
    encoding = next((name for bom, name in _BOMS if data.startswith(bom)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if named := hint("encoding"):
            try:
                return data.decode(named)
            except (LookupError, ValueError) as second:
                raise InputError(f"{path}: cannot be read as {named}: {brief(second)}") from second
        # Western text has its accents one or two at a time, and none of them forms valid UTF-8.
        western = data.decode("utf-8", "ignore").isascii() and not re.search(rb"[\x80-\xff]{4}", data)
        text = data.decode("cp1252", "replace")
        if encoding != "utf-8-sig" or not western or "\ufffd" in text:
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}, line {line}: not UTF-8, UTF-16 or Windows-1252 text. Give --read encoding=NAME, such as gbk"
            ) from error
    if "\0" in text:
        raise InputError(f"{path}: not a text file, xlsx or Parquet")
    return text


def delimited(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[Any]]]:
    csv.field_size_limit(MAX_BYTES)
    # Few programs quote in tab-separated files, where a cell may well start with a quotation mark.
    literal = delimiter == "\t" and not _quotes_are_well_formed(text)
    quoting = csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, quoting=quoting, strict=True)  # type: ignore[arg-type, unused-ignore]
    line = 1
    try:
        for cells in reader:
            yield line, [_unprotect(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is not closed or not doubled") from error


def _quotes_are_well_formed(text: str) -> bool:
    try:
        for _ in csv.reader(io.StringIO(text, newline=""), delimiter="\t", strict=True):
            pass
    except csv.Error:
        return False
    return True


def json_records(path: Path, text: str) -> list[tuple[int, Any]]:
    """The records of a JSON array or of JSON lines, each with its number."""
    offset = 0
    try:
        if path.suffix.lower() == ".json" and not re.match(r"\s*\{.*\}[ \t\r]*\n\s*\{", text):
            whole = json.loads(text)
            return list(enumerate(whole if isinstance(whole, list) else [whole], 1))
        records = []
        for offset, line in enumerate(re.split(r"\r\n?|\n", text)):
            if line.strip():
                records.append((offset + 1, json.loads(line)))
        return records
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {offset + error.lineno}: not valid JSON: {error.msg}") from error
    except RecursionError as error:
        raise InputError(f"{path}, line {offset + 1}: nested too deeply; the limit is {MOST_DEPTH} levels") from error


def from_records(path: Path, records: list[tuple[int, Any]]) -> Grid:
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(f"{path}, record {number}: expected an object with named fields")
        if _too_deep(record):
            raise InputError(f"{path}, record {number}: nested too deeply; the limit is {MOST_DEPTH} levels")
    header = list(dict.fromkeys(key for _, record in records for key in record))
    return chain([(0, header)], ((number, [record.get(key) for key in header]) for number, record in records))


def _too_deep(record: Any) -> bool:
    level = [record]
    for _ in range(MOST_DEPTH):
        inner = (value for each in level for value in (each.values() if isinstance(each, dict) else each))
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            return False
    return True


def _check_unpacked(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: unpacks to more than the limit of {MAX_BYTES >> 20} MB for a table")


def sheets(path: Path, data: bytes) -> list[Grid]:
    import openpyxl

    try:
        _check_unpacked(path, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()))
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers state a wrong size
        chosen = [sheet for sheet in book.worksheets if hint("sheet") in (None, sheet.title)]
        if not chosen:
            raise InputError(f"{path}: no sheet {hint('sheet')!r}; it has {', '.join(book.sheetnames)}")
        return [list(enumerate(map(list, sheet.values), 1)) for sheet in chosen]
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path}: not a readable xlsx file: {brief(error)}") from error


def parquet(path: Path, data: bytes) -> Grid:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        if file.metadata.num_rows > MOST_ROWS:
            raise InputError(f"{path}: has more than the limit of {MOST_ROWS:,} rows")
        _check_unpacked(path, sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)))
        rows = file.read(use_threads=False).to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {brief(error)}") from error
    return from_records(path, list(enumerate(rows, 1)))
