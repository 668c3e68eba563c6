"""A user's file as bytes, and as text.

The limits of a table are checked on its bytes, which costs far less than reading the rows.
"""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import InputError
from harness.core.options import ReadOptions
from harness.core.progress import FILE_LOG

MOST_BYTES = 256 * 2**20
MOST_ROWS = 2_000_000
MOST_ROW_BYTES = 32 * 2**20
"""This leaves room for the export of the longest reply that a run accepts."""
MOST_DEPTH = 50

_BLOCK = 4 * 2**20

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_MESS_OF_NO_TEXT = 3.0
"""The library's own threshold, 0.2, refuses short files that are rich in accents or symbols."""
_ACCENTED_WORD = re.compile(r'[A-Za-z]{0,20}+[^\0-\x7f][^\0- ,;"]{0,20}')
_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")

file_log = logging.getLogger(FILE_LOG)


@dataclass(frozen=True)
class Text:
    content: str
    warnings: tuple[str, ...] = ()
    """It is empty unless the encoding was a guess."""

    def lines(self) -> Iterator[str]:
        """With their ends. Only CR and LF end a line, which `str.splitlines` does not keep to."""
        return (line[0] for line in _LINE.finditer(self.content))

    def numbered_lines(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, without their ends."""
        return ((number, line.rstrip("\r\n")) for number, line in enumerate(self.lines(), 1) if line.strip())


def read_text(path: Path, options: ReadOptions) -> Text:
    """A file of plain lines, such as a list of words."""
    data = read_bytes(path)
    check_lines(path, data)
    text = decode(path, data, options.encoding)
    warn([], *text.warnings)
    if (at := text.content.find("\0")) >= 0:
        line = text.content.count("\n", 0, at) + 1
        raise InputError(f"{path}, line {line}: holds a NUL character, so it is not plain text")
    return text


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise too_large(path)
        with path.open("rb") as file:
            data = file.read(-1 if path.is_file() else MOST_BYTES + 1)  # A pipe states no size.
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    if len(data) > MOST_BYTES:
        raise too_large(path)
    return data


def decode(path: Path, data: bytes, encoding: str | None) -> Text:
    """The text in the encoding that the user named, or else in UTF-8, UTF-16 or Windows-1252."""
    try:
        content, warnings = (data.decode(encoding), ()) if encoding else _detected(path, data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: cannot be read as {encoding}: {error.reason}") from error
    # Files that were joined end to end keep their byte-order marks.
    return Text(content.removeprefix("\ufeff").replace("\n\ufeff", "\n"), warnings)


def _detected(path: Path, data: bytes) -> tuple[str, tuple[str, ...]]:
    """The library's reading. Where that is a guess, a warning quotes a word by which the user can check it."""
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=_MESS_OF_NO_TEXT, preemptive_behaviour=False)
    # UTF-8 goes first, since the library ranks Windows-1252 above it for some short Chinese files.
    match = min(matches, key=lambda each: each.encoding != "utf_8", default=None)
    content = "" if match is None else str(match)
    is_guess = match is not None and match.encoding != "utf_8" and not match.bom
    word = _ACCENTED_WORD.search(content) if is_guess and not content.isascii() else None
    # No Western word starts with four accented letters, and all UTF-16 with a line end holds a zero byte.
    if match is None or "\0" in content[:20] or (word and re.match(r"[^\0-\x7f]{4}", word[0]) and b"\0" not in data):
        raise InputError(
            f"{path}: is not xlsx, Parquet, or text in UTF-8, UTF-16 or Windows-1252. "
            "If it is text, give --read encoding=NAME, such as gbk. If it is compressed, unpack it. "
            "Otherwise save it as CSV or xlsx"
        )
    if not word:
        return content, ()
    name = "Windows-1252" if match.encoding == "cp1252" else "UTF-16"
    warning = (
        f"{path.name} was read as {name}, in which its first accented word is {word[0]!r}. "
        "If that is wrong, give --read encoding=NAME, such as mac_roman or gbk"
    )
    return content, (warning,)


def warn(warnings: list[str], *more: str) -> None:
    """Tell the user now, before anything is bought, and keep the warnings for the run's record."""
    for warning in more:
        file_log.warning("%s", warning)
        warnings.append(warning)


def check_lines(path: Path, data: bytes, *, headers: int = 0) -> None:
    """Check text that has a row on each line, below so many lines of headers."""
    _refuse_long_stretch(path, data, b"\n\r")
    _refuse_long_stretch(path, data, b'"', after=(b',"', b';"'))  # A cell in quotation marks may span many lines.
    if max(data.count(b"\n"), data.count(b"\r")) >= MOST_ROWS:
        rows, inside_row = 0, False
        for block in _outside_quotes(data):
            if filled := block.translate(None, b" \t,;\0"):
                goes_on = inside_row and not filled[:1].isspace()
                rows += len(filled.split()) - (1 if goes_on else 0)
                inside_row = not filled[-1:].isspace()
            if rows > MOST_ROWS + headers:
                raise too_many_rows(path)


def check_json(path: Path, data: bytes) -> None:
    """A whole array may stand on one line, so its strings and objects are measured, and its lines are not."""
    _refuse_long_stretch(path, data, b'"')
    if not re.match(rb"[^{]*\[", data[:1000]):
        _refuse_long_stretch(path, data, b"\n\r")
    if data.count(b"{") > MOST_ROWS:
        rows, last = 1, b""
        for block in _outside_quotes(data, escapes=True):
            marks = last + block.translate(None, b" \t\r\n,\0")
            rows, last = rows + marks.count(b"}{"), marks[-1:]
            if rows > MOST_ROWS:
                raise too_many_rows(path)


def _refuse_long_stretch(path: Path, data: bytes, marks: bytes, after: tuple[bytes, ...] = (b"",)) -> None:
    """Refuse a stretch that is longer than a row may be, holds none of the `marks`, and follows one of `after`."""
    start = 0
    while len(data) - start > MOST_ROW_BYTES:
        end = start + MOST_ROW_BYTES + 1
        last = max(data.rfind(mark, start, end) for mark in marks)
        if last < 0 and data.endswith(after, 0, start):
            line_ends = data.count(b"\n", 0, start) or data.count(b"\r", 0, start)
            raise too_long(f"{path}, line {line_ends + 1}")
        start = end if last < 0 else last + 1


def _outside_quotes(data: bytes, *, escapes: bool = False) -> Iterator[bytes]:
    """The bytes in blocks, with an x for whatever stands in quotation marks."""
    quoted, start = False, 0
    while start < len(data):
        end = start + _BLOCK
        if escapes and (cut := re.compile(rb"[^\\]").search(data, end - 1)):
            end = cut.end()
        block = data[start:end]
        if escapes and b"\\" in block:
            block = block.replace(b"\\\\", b"").replace(b'\\"', b"")
        parts = block.split(b'"')
        ends_quoted = quoted == (len(parts) % 2 == 1)
        yield b"x" * quoted + b"x".join(parts[quoted::2]) + b"x" * ends_quoted
        quoted, start = ends_quoted, end


def too_large(path: Path, verb: str = "is larger than") -> InputError:
    return InputError(f"{path}: {verb} the limit of {MOST_BYTES >> 20} MB for a table")


def too_many_rows(path: Path) -> InputError:
    return InputError(f"{path}: has more than the limit of {MOST_ROWS:,} rows")


def too_long(where: str | Path) -> InputError:
    return InputError(f"{where}: a row is longer than the limit of {MOST_ROW_BYTES >> 20} MB")


def too_deep(where: str | Path) -> InputError:
    return InputError(f"{where}: nested too deeply; the limit is {MOST_DEPTH} levels")
