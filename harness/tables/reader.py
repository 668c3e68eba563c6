"""The one reader of users' tables, word lists and splits, and the rule for which --read option goes to which file.

`read_table` takes a file from bytes (files.py) to rows of cells (formats.py, memory.py), follows paths into nested
records (nested.py), finds the names of the columns (headers.py), and gives a `Table` (rows.py).
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from types import NoneType
from typing import Any

from harness.core.errors import InputError, MissingSplitError, listing
from harness.core.options import Read, ReadOptions
from harness.core.progress import log
from harness.core.text import counted, match_key, tidy
from harness.tables import files, formats
from harness.tables.files import Text, decode, file_log, read_bytes, read_text, warn
from harness.tables.formats import Grid, is_filled
from harness.tables.headers import (
    HEADER_WITHIN,
    Header,
    Layout,
    column_name,
    find_header,
    given_header,
    unique_names,
    wanted_names,
)
from harness.tables.memory import MARKER, Data, as_file, memory_grid
from harness.tables.nested import flattened
from harness.tables.rows import Row, Table

_LOADING: ContextVar["FileOptions | None"] = ContextVar("loading", default=None)

_ALWAYS_NAMED = (".xlsx", ".parquet", ".json", ".jsonl")

_SPLITS = {
    "train": ("train", "training"),
    "dev": ("dev", "val", "valid", "validation", "development"),
    "test": ("test",),
}
_TEST = re.compile(r"(?<![a-z])test(?![a-z])", re.IGNORECASE)


def read_table(
    path: Data,
    expect: Sequence[str],
    *,
    headerless: bool = False,
    layouts: Sequence[Layout] = (),
    read: Read = None,
    or_header: Sequence[str] = (),
) -> Table:
    """Read CSV, TSV, xlsx, JSON, JSONL, Parquet or a table in memory. `read` holds options, such as {"sheet": "A"}.

    The header is the first row that names a column in `expect`, a list of names or regular expressions. A file
    without a header is read if its rows fit one of `layouts`, each of which maps the columns' names to regular
    expressions. With `headerless`, the file is tab-separated, has no header, and `expect` names its columns. It may
    instead be a table of any format whose header has every column in `or_header`.
    """
    path = Path(as_file(path, "data"))
    options, data, warnings = options_for(path, read), read_bytes(path), list[str]()
    expect = [expect] if isinstance(expect, str) else expect
    has_names = path.suffix.lower() in _ALWAYS_NAMED or data.startswith(MARKER)
    if headerless and or_header and (has_names or _names_all(path, data, options, or_header)):
        expect, headerless = or_header, False
    is_wanted = wanted_names(expect, options)
    if data.startswith(MARKER):
        first = re.split(r"[|?]", expect[0])[0].replace("\\", "")
        grid, options = memory_grid(path, data, first, is_wanted, options)
        found, headerless = [grid], False
    else:
        found = _grids(path, data, options, warnings, headerless)
    del data
    if found[0].has_keys:
        found = [flattened(path, found[0], is_wanted, options, warnings)]
    header = given_header(found[0], expect) if headerless else find_header(path, found, expect, layouts, options)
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


def _grids(path: Path, data: bytes, options: ReadOptions, warnings: list[str], tabs_only: bool) -> list[Grid]:
    """Each way to see the file as rows."""
    if data.startswith(formats.XLSX_START) and not tabs_only:
        return formats.sheet_grids(path, data, options.sheet)
    if data.startswith(formats.PARQUET_START) and not tabs_only:
        return [formats.parquet_grid(path, data)]
    named_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    is_json = not tabs_only and (named_json or bool(re.match(rb'\W{0,9}\{[\s\0]*"', data[:200])))
    if is_json:
        files.check_json(path, data)
    else:
        files.check_lines(path, data, headers=1)
    text = decode(path, data, options.encoding)
    warn(warnings, *text.warnings)
    if not text.content or text.content.isspace():
        raise InputError(f"{path}: the file is empty")
    return [formats.json_grid(path, text)] if is_json else formats.delimited_grids(path, text, tabs_only)


def _rows(table: Table, header: Header, columns: dict[Any, str]) -> tuple[Row, ...]:
    rows: list[Row] = []
    names = set(map(column_name, header.names.values())) - {""}
    longest = 20 + max(map(len, names), default=0)
    unnamed: list[int] = []
    may_repeat = not header.grid.has_keys or (header.grid.unit == "row" and len(names) > 1)
    for number, found in header.body:
        first = next(filter(is_filled, found.values()))
        could_be_name = may_repeat and isinstance(first, str) and len(first) < longest and column_name(first) in names
        if could_be_name and set(map(column_name, found.values())) - {""} == names:
            columns = unique_names(found)  # Files that were joined end to end repeat their header, in any order.
            continue
        cells: dict[str, Any] = defaultdict(NoneType)  # JSON and xlsx leave empty cells out.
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
        if len(rows) == files.MOST_ROWS:
            raise files.too_many_rows(table.path)
        rows.append(Row(cells, number, table))
    if unnamed:
        place = f"the first in {header.grid.unit} {unnamed[0]}"
        table.warn(f"left out {counted(len(unnamed), 'cell')} in columns without a name, {place}")
    return tuple(rows)


def _names_all(path: Path, data: bytes, options: ReadOptions, columns: Sequence[str]) -> bool:
    """Whether the file has a header with all these columns. Faults in its rows are left for the reading itself."""
    try:
        names = unique_names(find_header(path, _grids(path, data, options, [], False), columns, (), options).names)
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


def read_words(path: Data, *, read: Read = None) -> list[str]:
    """The distinct words of a table's `word` column, or of a .txt file of one a line, in lower case."""
    path = Path(as_file(path, "words"))
    options = options_for(path, read)
    if found := list_lines(path, options, "words?"):
        words = list(dict.fromkeys(tidy(line).lower() for _, line in found[0] if not line.startswith("# ")))
        report_list(path, options, len(found[0]), len(words), "word")
        return words
    table = read_table(path, ["word", "words"], read=options)
    column = table.column("word" if "word" in table.columns else "word|words")
    words = list(dict.fromkeys(row.word(column) for row in table.rows))
    table.report(len(words))
    return words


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


def report_list(path: Path, options: ReadOptions, lines: int, items: int, noun: str) -> None:
    if options.file:
        sizes = f"{counted(lines, 'row')} without a header, {counted(items, 'item')}"
        file_log.info("Read %s: %s; one %s on each line.", path.name, sizes, noun)


@dataclass(frozen=True)
class SplitTable:
    table: Table | None
    """The split's rows. It is None if the data has no rows for that split."""
    is_stated: bool
    """False if the data is one file that names no splits. `table` then has all its rows."""


def read_split(
    data: Data, split: str, expect: Sequence[str], *, layouts: Sequence[Layout] = (), read: Read = None
) -> SplitTable:
    """`data` is a file with a column `split`, a test file with a train file beside it, or a folder with both."""
    data = as_file(data, "data")
    if split not in _SPLITS:
        raise MissingSplitError(f"{data} has no split {split!r}: choose from {', '.join(_SPLITS)}")
    path = Path(data)
    if path.is_dir():
        path, read = _test_file(path), None
    if path.is_file() and _beside(path, "train"):
        own = _beside(path, split)
        table = read_table(own, expect, layouts=layouts, read=read) if own else None
        if table and split != "test" and not Path(data).is_dir():
            table.warn(f"was taken as the {split} split, because it stands beside {path.name}")
        return SplitTable(table, True)
    table = read_table(path, expect, layouts=layouts, read=read)
    if "split" not in table.columns:
        return SplitTable(table, False)
    table.spare.pop("split")
    if odd := [row for row in table.rows if not any(row.word("split") in names for names in _SPLITS.values())]:
        raise InputError(f"{odd[0].where}: the split must be train, dev or test, not {odd[0].text('split')!r}")
    kept = tuple(row for row in table.rows if row.word("split") in _SPLITS[split])
    table.passed_over, table.rows = table.passed_over + len(table.rows) - len(kept), kept
    where = f"{table.options.where} and split={split}" if table.options.where else f"split={split}"
    table.options = replace(table.options, where=where)
    if not table.rows and split == "test":
        raise InputError(f"{path}: no row has the split test")
    return SplitTable(table if table.rows else None, True)


def _test_file(folder: Path) -> Path:
    found = [path for path in sorted(folder.iterdir()) if path.name[0] != "." and _beside(path, "train")]
    if len(found) != 1:
        names = f"several test files ({listing(path.name for path in found)}). Give one of them"
        raise InputError(f"{folder}: holds {names if found else 'no pair of files such as train.tsv and test.tsv'}")
    return found[0]


def _beside(test: Path, split: str) -> Path | None:
    """The file whose name is the test file's, with the split's name in the place of "test"."""
    if not (found := list(_TEST.finditer(test.name))):
        return None
    before, after = test.name[: found[-1].start()], test.name[found[-1].end() :]
    spellings = (each for name in _SPLITS[split] for each in (name, name.title(), name.upper()))
    return next(filter(Path.is_file, (test.with_name(before + each + after) for each in spellings)), None)


class FileOptions:
    """`read` holds KEY for every file and NAME.KEY for one. `files` holds the files by those names.

    A value in `files` that is no file, such as the name of a built-in set, gets no options.
    """

    def __init__(self, read: Mapping[str, str] | None, files: Mapping[str, Any]) -> None:
        self._paths = {name: Path(value) for name, value in files.items() if _is_file(value)}
        given: dict[str, dict[str, str]] = {"": {}}
        if not isinstance(read, Mapping | None):
            raise InputError(f"read={read!r}: expected a dict, such as {{'predictions.column': 'answer'}}")
        for option, value in (read or {}).items():
            name, _, key = option.rpartition(".")
            if name and name not in files:
                known = listing(name for name in files if name in self._paths or name == "data")
                raise InputError(f"--read {option}: this command has no file called {name}. It has {known or 'none'}")
            if name and name not in self._paths:
                log.warning("--read %s has no effect, since %s is not a file", option, files[name] or f"--{name}")
            given.setdefault(name, {})[key] = value
        for values in given.values():
            ReadOptions.of(values)
        self.bare = given.pop("")
        several = len(self._paths) > 1
        undecided = {name: path for name, path in self._paths.items() if "encoding" not in given.get(name, ())}
        foreign = [name for name in undecided if several and "encoding" in self.bare and _is_foreign(undecided[name])]
        self._options = {}
        for name in self._paths:
            bare = {key: value for key, value in self.bare.items() if key not in given.get(name, ())}
            if foreign and name not in foreign:  # The encoding is meant for the files that are not in Unicode.
                bare.pop("encoding", None)
            options = ReadOptions.of(bare | given.get(name, {}))
            may_not_fit = frozenset(bare) if several else frozenset(bare) & {"column"}
            self._options[name] = replace(options, file=name, among_others=several, bare=may_not_fit)
        filtered = {name: own for name, own in self._options.items() if "where" in own.bare}
        if filtered and not any(_has_rows(self._paths[name], own) for name, own in filtered.items()):
            self._options |= {name: replace(own, bare=own.bare - {"where"}) for name, own in filtered.items()}

    def named(self, name: str) -> ReadOptions:
        return self._options.get(name, ReadOptions())

    def path(self, name: str) -> Path | None:
        return self._paths.get(name)

    def for_path(self, path: str | Path) -> ReadOptions:
        """For a file that the command has under two names, these are the options of the first."""
        names = [name for name, own in self._paths.items() if own.resolve() == Path(path).resolve()]
        return self._options[names[0]] if names else ReadOptions()

    def withhold_column(self, name: str) -> None:
        """The bare `column` is meant for another file than this one."""
        self._options[name] = replace(self._options[name], column=None)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """While a plugin loads, a reader that it calls without `read` still gets the options of its file."""
        token = _LOADING.set(self)
        try:
            yield
        finally:
            _LOADING.reset(token)


def _has_rows(path: Path, options: ReadOptions) -> bool:
    """Whether `where` fits this file. A file may lack its column only if it fits another."""
    column = re.escape(column_name(str(options.where).partition("=")[0]))
    try:
        return bool(read_table(path, column, read=replace(options, bare=options.bare - {"where"})))
    except InputError:
        return False


def options_for(path: str | Path, read: Read) -> ReadOptions:
    """A plugin that is loading may read files that the command does not name, such as those in a folder."""
    if read is not None or not (loading := _LOADING.get()):
        return ReadOptions.of(read)
    if (own := loading.for_path(path)).file:
        return own
    bare = {key: value for key, value in loading.bare.items() if key != "encoding" or _is_foreign(Path(path))}
    return replace(ReadOptions.of(bare), bare=frozenset(bare))


def _is_file(value: Any) -> bool:
    """A pipe counts too. Unlike Path's methods, these take a text of any length."""
    return isinstance(value, str | Path) and os.path.exists(value) and not os.path.isdir(value)  # noqa: PTH110, PTH112


def _is_foreign(path: Path) -> bool:
    """Whether the file is text that needs its encoding named. A pipe can be read only once, so it counts as such."""
    if not path.is_file():
        return True
    data = read_bytes(path)
    if data.startswith((formats.XLSX_START, formats.PARQUET_START)):
        return False
    try:  # The limits have not been checked yet, so a large file is judged by its first lines.
        start = data[: data.rfind(b"\n", 0, files.MOST_ROW_BYTES)] if len(data) > files.MOST_ROW_BYTES else data
        return bool(decode(path, start, None).warnings)
    except InputError:
        return True
