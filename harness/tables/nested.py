"""Nested records as rows: the paths that --read names, and the logs that corpora/tables/logs.toml declares."""

import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, listing
from harness.core.options import ReadOptions
from harness.core.paths import content
from harness.core.text import counted, short
from harness.tables.files import warn
from harness.tables.formats import Cells, Grid, Protected
from harness.tables.headers import column_name


def flattened(
    path: Path, grid: Grid, is_wanted: Callable[[Any], bool], options: ReadOptions, warnings: list[str]
) -> Grid:
    """The grid with a column for each path. A record without texts at their path is left out, with a warning."""
    _, names = next(body := iter(grid.rows))
    known, given = _known(), {key: _paths(getattr(options, key), names) for key in ("compound", "column")}
    given["where"] = [options.where.split("=")[0]] if options.where else []
    hints = [*known["holders"], *(log["marks"][0] for log in known["logs"])]
    if not (grid.is_one_object or any(given.values()) or any(hint in names for hint in hints)):
        return Grid(chain([(0, names)], body), grid.unit)
    prefix, rows = "", list(body)
    whole = rows[0][1] if grid.is_one_object and not _log_of(rows) else {}
    if whole and not any(is_wanted(key) and not isinstance(cell, dict | list) for key, cell in whole.items()):
        prefix, rows = _inner_records(path, whole, [each for paths in given.values() for each in paths])
        names = {key: key for _, record in rows for key in record}
    records, log = [record for _, record in rows], _log_of(rows)
    plain = set() if log else set(map(column_name, names))
    added: dict[str, list[Any]] = {}
    answers: dict[str, list[str]] = {}
    holders = ["", *known["holders"]] if log else [name for name in known["holders"] if name in names]
    for key, typed in ((k, each) for k, paths in given.items() for each in paths if column_name(each) not in plain):
        route = re.sub(rf"^{re.escape(prefix)}\.(\*\.)?", "", typed) if prefix else typed
        # An option that names no file may be meant for another one.
        is_optional = key in options.bare and (options.file != "predictions" or "." not in typed)
        is_flat = not any(isinstance(cell, dict | list) for record in records for cell in record.values())
        if (is_optional or is_flat) and not (_reached(records, route.split(".")[0]) or _reached(records, route)):
            continue
        _require(f"{path}: {options.flag(key)}={typed}", records, route)
        if key == "column":
            answers[typed] = [route]
        else:
            added[typed] = [_cell(_values(record, route)) for record in records]
            holders = [route.rpartition(".")[0], *holders] if key == "compound" else holders
    for holder in holders:
        for key in dict.fromkeys(key for each in _reached(records, holder) if isinstance(each, dict) for key in each):
            is_taken = column_name(key) in known["beside"] or is_wanted(key) if log else column_name(key) == "context"
            if is_taken and column_name(key) not in {*plain, *map(column_name, added)}:
                added[key] = [_follow(record, f"{holder}.{key}".lstrip("."))[0] for record in records]
    if log:
        _check_log(path, log, records, options, bool(answers))
        answers = answers or {"prediction": log["answers"]}
        more = {name: route for name, route in log.get("columns", {}).items() if name not in answers}
        added = {name: [_cell(_values(record, route)) for record in records] for name, route in more.items()} | added
        if not any(map(is_wanted, added)):
            _require(f"{path}: give {options.flag('compound')}=PATH", records, f"{holders[1]}.compound")
    if not (added or answers):
        return Grid([(0, names), *rows], grid.unit)

    names = ({} if log else names) | {name: name for name in (*added, *answers)}
    kept, gaps = [(0, names)], []
    for at, (number, record) in enumerate(rows):
        cells = ({} if log else record) | {name: column[at] for name, column in added.items()}
        found = {name: _answers(record, routes, log) for name, routes in answers.items()}
        is_gap = any if log and not options.column else all  # A * may pass over elements of another kind.
        if any(is_gap(text is None for text in texts) for texts in found.values()):
            inputs = [cells.get(name) for name in sorted(names, key=lambda name: name == "input") if is_wanted(name)]
            gaps.append(f"{short(str(next(iter(inputs), '')))!r} ({grid.unit} {number})")
        if not found or any(text is not None for texts in found.values() for text in texts):
            kept.append((number, cells | {name: _cell(texts) for name, texts in found.items()}))
    where = listing(routes[0] for routes in answers.values())
    if len(kept) == 1:
        raise InputError(f"{path}: no record has a text at {where}")
    if gaps:
        lack = f"a text at {where} is absent or null in {counted(len(gaps), 'record')}"
        warn(warnings, f"{path.name}: {lack}, and counts as missing: {listing(gaps, 20)}")
    return Grid(kept, grid.unit)


@cache
def _known() -> dict[str, Any]:
    return tomllib.loads((content("corpora") / "tables" / "logs.toml").read_text(encoding="utf-8"))


def _log_of(rows: Sequence[tuple[int, Cells]]) -> dict[str, Any]:
    """The layout that these records fit. It is empty if they are no known log."""
    records = [record for _, record in rows]
    logs = (log for log in _known()["logs"] if records and log["marks"][0] in records[0])
    return next((log for log in logs if all(_reached(records, mark) for mark in log["marks"])), {})


def _check_log(path: Path, log: dict[str, Any], records: list[Cells], options: ReadOptions, has_column: bool) -> None:
    route, pattern, reason = log.get("refused", ("", "", ""))
    if route and any(re.fullmatch(pattern, str(each)) for each in _reached(records, route)):
        raise InputError(f"{path}: {reason}")
    if not has_column and not any(_reached(records, each) for each in log["answers"]):
        _require(f"{path}: give {options.flag('column')}=PATH", records, log["answers"][0])
    values = list(dict.fromkeys(map(str, _reached(records, key)))) if (key := log.get("repeats")) else []
    if len(values) > 1 and column_name((options.where or "").split("=")[0]) != key:
        choice = f"{options.flag('where')}={shlex.quote(f'{key}={values[0]}')}"
        raise InputError(f"{path}: repeats its records for each {key} ({listing(values)}). Choose, as in {choice}")


def _paths(given: str | None, names: Iterable[Any]) -> list[str]:
    if not given or column_name(given) in map(column_name, names):
        return [given] if given else []
    return given.split(",")


def _inner_records(path: Path, whole: Cells, routes: Sequence[str]) -> tuple[str, list[tuple[int, Cells]]]:
    """The list of records in a file that is one object, and its path."""
    starts = [route[: dot.start()] for route in routes for dot in re.finditer(r"\.(?!-?\d+(\.|$))", route)]
    declared = [log["records"] for log in _known()["logs"] if "records" in log]
    lists = {key: found for key in (*starts, *declared, *whole) if _are_records(found := _follow(whole, key)[0])}
    if len(lists) > 1 and next(iter(lists)) not in (*starts, *declared):
        raise InputError(f"{path}: holds several lists ({listing(lists)}). Start a path of --read with one of them")
    if not lists and all(isinstance(value, dict | list) for value in whole.values()) and not starts:
        raise InputError(
            f"{path}: holds one object, and a table is a list with an object for each row. "
            "In pandas, save it with orient='records'"
        )
    key, records = next(iter(lists.items()), ("", [whole]))
    return key, list(enumerate(records, 1))


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(each, dict) for each in value)


def _follow(value: Any, route: str) -> list[Any]:
    """What the path leads to, with None where it breaks off. It leads to several values only through a *."""
    if not route:
        return [value]
    step, _, rest = route.partition(".")
    if isinstance(value, list) and step == "*":
        return [found for each in value for found in _follow(each, rest)] or [None]
    if isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", step) and -len(value) <= int(step) < len(value):
        return _follow(value[int(step)], rest)
    if isinstance(value, dict):
        ends = [len(route), *(at for at in range(len(route) - 1, 0, -1) if route[at] == ".")]
        for end in ends:  # The longest key wins, so a key may hold a dot.
            if route[:end] in value:
                return _follow(value[route[:end]], route[end + 1 :])
        for key in value:
            if column_name(key) == column_name(step):
                return _follow(value[key], rest)
    return [None]


def _reached(records: Sequence[Cells], route: str) -> list[Any]:
    return [found for record in records for found in _follow(record, route) if found is not None]


def _values(record: Cells, route: str) -> list[Any]:
    """As `_follow`, with the elements in the place of each list. An element is one text, however it looks."""
    found, are_elements = _follow(record, route), "*" in route
    while any(isinstance(each, list) for each in found):
        found = [inner for each in found for inner in ((each or [None]) if isinstance(each, list) else [each])]
        are_elements = True
    return [Protected(each) if are_elements and isinstance(each, str) else each for each in found]


def _answers(record: Cells, routes: Sequence[str], log: dict[str, Any]) -> list[Any]:
    """The texts at the first of these paths that has any."""
    none: list[Any] = [None, ""] if _follow(record, log.get("answered", "")) == [None] else [None]
    for route in routes:
        found = [None if isinstance(each, dict) or each in none else each for each in _values(record, route)]
        if any(each is not None for each in found):
            return found
    return [None]


def _cell(values: list[Any]) -> Any:
    found = [each for each in values if each is not None]
    return list(map(str, found)) if len(found) > 1 else next(iter(found), None)


def _require(what: str, records: Sequence[Cells], route: str) -> None:
    """Refuse a path that leads to no text or number in any record, and say how far it goes."""
    if any(each is not None and not isinstance(each, dict) for record in records for each in _values(record, route)):
        return
    reached = route
    while not (found := _reached(records, reached)):
        reached = reached.rpartition(".")[0]
    if keys := dict.fromkeys(key for each in found if isinstance(each, dict) for key in each):
        there = f"has the keys {listing(map(repr, keys), 30)}"
    else:
        there = f"is a list of {len(found[0])}, so go on with 0 or *" if type(found[0]) is list else "is a plain value"
    fault = "finds no text" if reached == route else f"fails at {route[len(reached) :].lstrip('.').split('.')[0]!r}"
    raise InputError(f"{what}: the path {fault}. {repr(reached) if reached else 'A record'} {there}")
