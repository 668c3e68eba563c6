"""Tables of inputs with their texts: references, or predictions."""

import ast
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness.core.errors import InputError
from harness.core.text import match_key, tidy, well_formed
from harness.data.tables import Row, Table, column_name, read_table

_INPUTS = ("compounds?", "nc", "noun_compounds?", "input")
_PARTS = (("modifier", "head"), ("w1", "w2"))
_OUTPUTS = {
    "references": ("reference", "gold", "target"),
    "predictions": ("prediction", "output", "generation", "hypothesis"),
}


@dataclass
class Entry:
    """All the rows of one input. `parts` are its modifier and head, where the table gives them."""

    input: str
    where: str
    parts: tuple[str, str] | None = None
    texts: list[str] = field(default_factory=list)


def read_pairs(path: Path, columns: tuple[str, str], role: str) -> dict[str, Entry]:
    """Entries by `match_key` of their input. `role` is "references" (optional) or "predictions".

    Texts stay as they are, duplicates included. They may come one a row, one a column, or as a list.
    """
    inputs = list(dict.fromkeys([re.escape(column_name(columns[0])), *_INPUTS]))
    table = read_table(path, [*inputs, *(modifier for modifier, _ in _PARTS)])
    whole = next((found[0] for name in inputs if (found := table.matching(name))), None)
    parts = next((pair for pair in _PARTS if set(pair) <= set(table.columns)), None)
    if whole is None and parts is None:
        raise InputError(f"{path}: expected a {columns[0]!r} column, or both 'modifier' and 'head'")
    texts = _text_reader(table, column_name(columns[1]), role)
    entries: dict[str, Entry] = {}
    for row in table.rows:
        split = (tidy(row.text(parts[0])), tidy(row.text(parts[1]))) if parts else ("", "")
        name = tidy(row.text(whole)) if whole else " ".join(split) if all(split) else ""
        if not name:
            raise InputError(f"{row.where}: the {columns[0]} is missing")
        entry = entries.setdefault(match_key(name), Entry(name, row.where, split if all(split) else None))
        entry.texts += texts(row)
    return entries


def _text_reader(table: Table, usual: str, role: str) -> Callable[[Row], list[str]]:
    found = [m for name in dict.fromkeys((usual, *_OUTPUTS[role])) if (m := table.matching(rf"{name}s?_?\d*"))]
    if len(found) > 1:
        raise InputError(f"{table.path}: both {found[0][0]!r} and {found[1][0]!r} could hold the {role}; rename one")
    if not found:
        if role == "predictions":
            raise InputError(f"{table.path}: expected a {usual!r} column; found {', '.join(table.columns)}")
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
