"""Tables of inputs with their texts: references, or predictions."""

import ast
import json
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from harness.core.errors import InputError
from harness.core.paths import content
from harness.core.progress import log
from harness.core.text import has_chinese, match_key, tidy, well_formed
from harness.data.hints import hint
from harness.data.tables import Row, Table, column_name, read_table

MOST_CHARACTERS = 20_000


@dataclass(frozen=True)
class ColumnNames:
    """The names that corpora/tables/columns.toml declares. That file explains each field."""

    inputs: Sequence[str]
    parts: Sequence[Sequence[str]]
    numbering: Sequence[str]
    texts: Mapping[str, Sequence[str]]


@cache
def column_names() -> ColumnNames:
    return ColumnNames(**tomllib.loads((content("corpora") / "tables" / "columns.toml").read_text(encoding="utf-8")))


@dataclass
class InputTexts:
    """All the rows of one input. `parts` are its modifier and head, where the table gives them."""

    input: str
    where: str
    parts: tuple[str, str] | None = None
    texts: list[str] = field(default_factory=list)


def read_pairs(path: Path, columns: tuple[str, str], role: str, header: Sequence[str] = ()) -> dict[str, InputTexts]:
    """The texts of each input, by the input's `match_key`. `role` is "references" (optional) or "predictions".

    Texts stay as they are, duplicates included. They may come one a row, one a column, or as a list.
    """
    known = column_names()
    inputs = list(dict.fromkeys([re.escape(column_name(columns[0])), *known.inputs]))
    table = read_table(path, header or [*inputs, *(modifier for modifier, _ in known.parts)], headerless=bool(header))
    whole = next((found[0] for name in inputs if (found := table.matching(name))), None)
    parts = next((pair for pair in known.parts if set(pair) <= set(table.columns)), None)
    if whole is None and parts is None:
        modifier, head = known.parts[0]
        raise InputError(f"{path}: expected a {columns[0]!r} column, or both {modifier!r} and {head!r}")
    texts = _text_reader(table, column_name(columns[1]), role)
    entries: dict[str, InputTexts] = {}
    for row in table.rows:
        split = (tidy(row.text(parts[0])), tidy(row.text(parts[1]))) if parts else ("", "")
        name = tidy(row.text(whole)) if whole else _joined(*split) if all(split) else ""
        if not name:
            raise InputError(f"{row.where}: the {columns[0]} is missing")
        entry = entries.setdefault(match_key(name), InputTexts(name, row.where, split if all(split) else None))
        entry.texts += (found := texts(row))
        if any(len(text) > MOST_CHARACTERS for text in (name, *found)):
            raise InputError(f"{row.where}: a text is longer than the limit of {MOST_CHARACTERS:,} characters")
    return entries


def _joined(modifier: str, head: str) -> str:
    return modifier + ("" if has_chinese(modifier) and has_chinese(head) else " ") + head


def _text_reader(table: Table, usual: str, role: str) -> Callable[[Row], list[str]]:
    known = column_names()
    found = [m for name in dict.fromkeys((usual, *known.texts[role])) if (m := table.matching(rf"{name}s?_?\d*"))]
    if (named := column_name(hint("column"))) and named in table.columns:
        found = [[named]]
    if len(found) > 1:
        raise InputError(
            f"{table.path}: both {found[0][0]!r} and {found[1][0]!r} could hold the {role}: "
            "choose with --read column=NAME"
        )
    if not found:
        if role == "predictions":
            raise InputError(
                f"{table.path}: expected a {usual!r} column; found {', '.join(table.columns)}. "
                "--read column=NAME names another"
            )
        understood = "|".join([*known.inputs, *(name for pair in known.parts for name in pair), *known.numbering])
        if others := [column for column in table.columns if column and not re.fullmatch(understood, column)]:
            log.warning("%s: no references. If %r holds them, give --read column=NAME", table.path, others[-1])
        return lambda row: []
    if len(found[0]) > 1:  # one a column: a blank cell only fills out a short row
        return lambda row: [text for column in found[0] if (text := row.text(column)).strip()]
    column = found[0][0]
    cells = [cell for row in table.rows if (cell := row.cells.get(column)) not in (None, "")]
    opened = [isinstance(cell, list) or bool(re.match(r"""\s*\[\s*["'\]]""", str(cell))) for cell in cells]
    if any(isinstance(cell, list) for cell in cells) or (any(opened) if column[-1] == "s" else all(opened)):
        return lambda row: _as_list(row, column) if cells else [""]
    return lambda row: [row.text(column)]


def _as_list(row: Row, column: str) -> list[str]:
    value = row.cells.get(column)
    if value is None or (isinstance(value, str) and not value.strip()):
        return []
    if isinstance(value, str):
        for parse in (json.loads, ast.literal_eval):
            try:
                value = parse(value.strip())
                break
            except (ValueError, SyntaxError, RecursionError, MemoryError, TypeError):
                continue
    if not isinstance(value, list) or not all(text is None or isinstance(text, str) for text in value):
        raise InputError(f"{row.where}: {column!r} should hold a list of texts, as the other rows do")
    return [well_formed(text or "") for text in value]
