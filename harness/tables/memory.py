"""Frames, lists and dicts as files, so that whatever reads a path can read them."""

import atexit
import hashlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import chain, count, islice, repeat
from pathlib import Path
from typing import Any, TypeAlias

from harness.core.errors import InputError, brief, hide_folder, listing
from harness.core.options import ReadOptions
from harness.core.text import counted
from harness.tables import files
from harness.tables.formats import Grid

Data: TypeAlias = str | Path | Iterable[Any]
"""A file's path, or a table in memory: a frame, a series, a list or a dict."""

MARKER = b"nc-harness table 1\n"
"""A file of `as_file` starts with this. JSON follows, with the table's form, names, columns and row numbers."""
_NAMED, _UNNAMED, _DICT = "named", "unnamed", "dict"
_Content = tuple[str, list[Any], list[Any], list[int] | None]


def as_file(value: Data, argument: str) -> str:
    """A path comes back as it is. A table becomes a file such as data.frame, which lasts until the process ends."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    table: Any = value.to_pandas() if hasattr(value, "to_pandas") else value
    is_other = isinstance(table, bytes | io.IOBase) or hasattr(table, "ngroups")
    if not isinstance(table, Iterable) or is_other or getattr(table, "ndim", None) == 0:
        raise InputError(f"{argument}: expected a path, a frame, a list or a dict, found {type(value).__name__}")
    kind = "frame" if hasattr(table, "iloc") else "dict" if isinstance(table, Mapping) else "list"
    name = Path(f"{argument}.{kind}")
    try:
        data = MARKER + json.dumps({"frame": _of_frame, "dict": _of_dict, "list": _of_list}[kind](table, name)).encode()
    except RecursionError as error:
        raise files.too_deep(name) from error
    path = _folder() / hashlib.sha256(data).hexdigest()[:16] / name
    hide_folder(path.parent)
    if not path.exists():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(data)
        Path(file.name).replace(path)
    return str(path)


@cache
def _folder() -> Path:
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="nc-harness-"), ignore_errors=True)
    return Path(folder).resolve()


def _of_frame(table: Any, name: Path) -> _Content:
    """A series has its inputs in its index, unless that only numbers the rows."""
    _check_size(table, name)
    index, is_series = table.index, table.ndim == 1
    is_numbered = index.dtype.kind in "iu" and not index.hasnans
    levels = [index.get_level_values(at) for at in range(index.nlevels)]
    if is_series:
        columns = [table] if is_numbered else [*levels, table]
    else:
        columns = [*(level for level in levels if level.name is not None), *(column for _, column in table.items())]
    # Dates and short floats are spelt as they are in a CSV file.
    spelt = (
        c.astype(str).where(c.notna()) if c.dtype.kind in "mM" or "float32" in str(c.dtype).lower() else c
        for c in columns
    )
    names, cells = [str(c.name) if c.name is not None else "" for c in columns], [_cell(c.tolist()) for c in spelt]
    return _UNNAMED if is_series else _NAMED, names, cells, index.tolist() if is_numbered else None


def _of_dict(table: Mapping[Any, Any], name: Path) -> _Content:
    _check_size(table, name)
    return _DICT, _cell(list(table)), _cell(list(table.values())), None


def _of_list(table: Iterable[Any], name: Path) -> _Content:
    given = sorted(table, key=str) if type(table) in (set, frozenset) else list(islice(table, files.MOST_ROWS + 1))
    _check_size(given, name)
    rows = _cell(given)
    shapes = [
        f"a row of {len(row)}" if type(row) is list else "a dict" if type(row) is dict else "a text" for row in rows
    ]
    for at, row in enumerate(rows):
        if shapes[at] != shapes[0] or not isinstance(row, str | list | dict) or row == []:
            expected = f"{shapes[0]}, as in row 0" if at else "a dict, a text or a pair"
            raise InputError(f"{name}, row {at}: expected {expected}, found {repr(given[at])[:60]}")
    if isinstance(rows[0], dict):
        names = list(dict.fromkeys(chain.from_iterable(rows)))
        return _NAMED, names, [[row.get(key) for row in rows] for key in names], None
    columns = [rows] if isinstance(rows[0], str) else list(zip(*rows, strict=True))
    return _UNNAMED, [""] * len(columns), columns, None


def _check_size(rows: Any, name: Path) -> None:
    if not 0 < len(rows) <= files.MOST_ROWS:
        raise files.too_many_rows(name) if len(rows) else InputError(f"{name}: has no rows")


def _cell(value: Any) -> Any:
    """The value in JSON's types. Every kind of missing value is None."""
    if value is None or isinstance(value, str | int | float):
        return value if value == value else None
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        return {
            str(key): _cell(each) for key, each in (value if isinstance(value, Mapping) else value._asdict()).items()
        }
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Iterable) and getattr(value, "ndim", None) != 0:
        ordered = sorted(value, key=str) if type(value) in (set, frozenset) else value
        return [each if type(each) is str else _cell(each) for each in ordered]
    return None if str(value) in ("<NA>", "NaT", "nan", "NaN") else str(value)


def memory_grid(
    path: Path, data: bytes, first: str, is_wanted: Callable[[Any], bool], options: ReadOptions
) -> tuple[Grid, ReadOptions]:
    """In a table without names, the input's column is called `first`, and the options come to name the values'."""
    try:
        form, names, columns, numbers = json.loads(data[len(MARKER) :])
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: the file is damaged: {brief(error)}") from error
    if form == _DICT and not _holds_columns(path, names, columns, is_wanted, options):
        form, names, columns = _UNNAMED, ["", ""], [names, columns]
    names = list(map(str, names))
    if form == _UNNAMED and options.header and ("header" not in options.bare or len(names) > 2):
        if len(names := options.header.split(",")) != len(columns):
            size = counted(len(columns), "column")
            raise InputError(f"{path}: has {size}, and {options.flag('header')} names {len(names)}")
    elif form == _UNNAMED:
        if not any(map(is_wanted, names)):
            if len(names) > 2:
                raise InputError(f"{path}: its {len(names)} columns have no names. Give a dict for each row")
            names[0] = first
        if len(names) > 1 and not is_wanted(names[-1]) and (not options.column or "column" in options.bare):
            names[-1] = names[-1] or "value"
            options = replace(options, column=names[-1], bare=options.bare - {"column"})
    keys = names if len(set(names)) == len(names) else range(len(names))
    rows = map(dict, map(zip, repeat(keys), chain([names], zip(*columns, strict=True))))
    return Grid(zip(chain([0], numbers or count()), rows, strict=False), "row"), options


def _holds_columns(
    path: Path, keys: list[Any], values: list[Any], is_wanted: Callable[[Any], bool], options: ReadOptions
) -> bool:
    """Whether a dict's keys are the names of columns, and not inputs. A key such as "compound" decides it."""
    sizes = [len(value) if isinstance(value, list) else None for value in values]
    advice = "If the keys are the inputs, give list(table.items())"
    if not any(isinstance(each, str | list | dict) and is_wanted(key) for key, each in zip(keys, values, strict=True)):
        # Predictions are matched to the data, which shows whether their keys are inputs.
        look_like_names = all(str(key).isascii() and str(key).isidentifier() for key in keys)
        if options.file != "predictions" and sizes[0] and len(set(sizes)) == 1 and look_like_names:
            raise InputError(
                f"{path}: none of its columns holds the inputs. Name one with {options.flag('compound')}=NAME. {advice}"
            )
        return False
    if None in sizes:
        raise InputError(f"{path}: the column {keys[sizes.index(None)]!r} is no list of values. {advice}")
    if len(set(sizes)) > 1:
        lengths = listing(f"{key!r} has {size}" for key, size in zip(keys, sizes, strict=True))
        raise InputError(f"{path}, row {min(map(len, values))}: the columns differ in length ({lengths})")
    return True
