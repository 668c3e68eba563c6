"""Tables of inputs with their texts: references, or predictions."""

import re
import shlex
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from harness.core.errors import InputError, listing
from harness.core.options import ReadOptions
from harness.core.paths import content
from harness.core.records import CONTEXT
from harness.core.text import Joined, counted, has_chinese, match_key, tidy
from harness.tables.headers import Layout, column_name
from harness.tables.reader import read_table
from harness.tables.rows import Row, Table, cell_reader, is_no_input

REFERENCES, PREDICTIONS = "references", "predictions"
_COUNT = "count"
"""The column that says how many people wrote a reference."""
MOST_CHARACTERS = 20_000
_MOST_IN_PREDICTION = 8 * 2**20
"""As long as the longest reply that a run accepts, so that every export can be scored."""
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|VALUE!|REF!|N/A|DIV/0!|ERROR!)")


@dataclass(frozen=True)
class ColumnNames:
    """The names that corpora/tables/columns.toml declares. That file explains each field."""

    inputs: Sequence[str]
    parts: Sequence[Sequence[str]]
    words: Sequence[Sequence[str]]
    no_texts: Sequence[str]
    systems: Sequence[str]
    settings: Sequence[str]
    texts: Mapping[str, Sequence[str]]
    layouts: Sequence[Layout]


@dataclass(slots=True)
class InputTexts:
    """All the rows of one input."""

    input: str
    line: int
    parts: tuple[str, str] = ("", "")
    """The modifier and the head, as far as the table gives them."""
    context: str = ""
    texts: list[str] = field(default_factory=list)
    others: dict[str, dict[str, None]] = field(default_factory=dict)
    """The distinct values of each further column."""
    rows: tuple[tuple[Row, Sequence[str]], ...] = ()
    """Each row with its own texts, if the reader was asked to keep them."""
    frequencies: list[int | None] = field(default_factory=list)
    """The count of each reference that is not blank, if the table has counts."""

    @property
    def columns(self) -> dict[str, str]:
        return {name: (Joined if len(own) > 1 else str)(" | ".join(own)) for name, own in self.others.items()}


def open_pairs(path: Path, columns: tuple[str, str], options: ReadOptions, header: Sequence[str] = ()) -> Table:
    """`columns` are the task's names for an input and a text. `header` is for a built-in file that has none."""
    known = column_names()
    expect = header or [*_input_names(columns[0]), *(first for first, _ in (*known.parts, *known.words))]
    layouts = known.layouts if columns[0] == "compound" else ()
    return read_table(path, expect, headerless=bool(header), layouts=layouts, read=options)


def read_pairs(
    table: Table, columns: tuple[str, str], role: str, keep_rows: bool = False, *, of_numbers: bool = False
) -> dict[str, InputTexts]:
    """The texts of each input, by the input's `match_key`. References are optional, and predictions are not.

    Texts stay as they are, duplicates included. They may come one a row, one a column, or as a list. Among
    references, an input has an entry for each of its contexts.
    """
    whole, parts = _input_columns(table, columns[0])
    texts = _text_reader(table, column_name(columns[1]), role)
    longest = _MOST_IN_PREDICTION if role == PREDICTIONS else MOST_CHARACTERS
    entries: dict[str, InputTexts] = {}
    left_out, has_counts = [], role == REFERENCES and _COUNT in table.spare
    known, has_contexts = column_names(), role == REFERENCES and CONTEXT in table.spare
    if has_contexts:
        table.take(CONTEXT, [CONTEXT])
    compares_rows = role == PREDICTIONS and not table.spare.keys().isdisjoint([*known.systems, *known.settings])
    for row in table.rows:
        found = [_as_number(row, role, text) for text in texts(row)] if of_numbers else texts(row)
        modifier, head = (short_text(row, column) for column in parts)
        name = short_text(row, whole) if whole else _joined(modifier, head)
        label = name if whole else f"{modifier} {head}".strip()
        if is_no_input(label) and not any(char.isalpha() for text in found for char in text):
            left_out.append(row)
            continue
        if not name:
            advice = "" if table.grid.has_keys else ". Every row needs its own, also where cells were merged"
            raise InputError(f"{row.where}: the {columns[0]} is missing{advice}")
        if any(len(text) > longest for text in found):
            raise InputError(f"{row.where}: a text is longer than the limit of {longest:,} characters")
        context = short_text(row, CONTEXT) if has_contexts else ""
        if (entry := entries.get(key := match_key(name) + (context and f"\n{match_key(context)}"))) is None:
            entry = entries[key] = InputTexts(name, row.line, (modifier, head), context)
        entry.texts += found
        if has_counts:
            entry.frequencies += _frequencies(row, found)
        if keep_rows or compares_rows:
            entry.rows += ((row, found),)
        for column, value in row.others().items() if table.spare else ():
            entry.others.setdefault(column, {})[value] = None
    if not entries:
        raise InputError(f"{left_out[0].where}: the {columns[0]} is missing, and no other row has one")
    table.left_out(left_out, f"without a {columns[0]}, such as a total or a comment")
    if both := {each.input: 0 for each in entries.values() if each.context and match_key(each.input) in entries}:
        table.warn(
            f"took the rows without a context as an item of their own, beside those with one ({listing(both, 3)})"
        )
    written = [text.strip() for entry in entries.values() for text in entry.texts if text.strip()]
    _check_texts(table, role, written, of_numbers)
    if compares_rows:
        _check_one_system(table, known.systems, [row for entry in entries.values() for row, _ in entry.rows])
        for entry in entries.values():
            for context in {row.text(CONTEXT) for row, _ in entry.rows}:
                _check_one_system(table, known.settings, [row for row, _ in entry.rows if row.text(CONTEXT) == context])
    return entries


@cache
def column_names() -> ColumnNames:
    return ColumnNames(**tomllib.loads((content("corpora") / "tables" / "columns.toml").read_text(encoding="utf-8")))


def text_columns(table: Table, usual: str, role: str) -> list[list[str]]:
    """For each name that such texts go by, the columns that have it. Only one group leaves no doubt."""
    names = dict.fromkeys((column_name(usual), *column_names().texts[role]))
    return [found for name in names if (found := table.matching(rf"{re.escape(name)}s?[_.#(]*(\d+\)?)?"))]


def _input_names(usual: str) -> list[str]:
    return list(dict.fromkeys([re.escape(column_name(usual)), *column_names().inputs]))


def _input_columns(table: Table, usual: str) -> tuple[str | None, Sequence[str | None]]:
    """The column of the whole input, and those of its modifier and its head. The table may lack some."""
    known, named = column_names(), table.named("compound")
    if len(named) > 2:
        raise InputError(f"{table.options.flag('compound')}: give one column, or two for the modifier and the head")
    whole = next((found[0] for name in _input_names(usual) if (found := table.matching(name))), None)
    if len(named) == 1 or whole in named:
        whole = named[0] if len(named) == 1 else None
    pairs = [named] if len(named) == 2 else [*known.parts, *(() if whole else known.words)]
    parts: Sequence[str | None] | None = next((pair for pair in pairs if set(pair) <= set(table.columns)), None)
    if whole is None and parts is None:
        raise InputError(
            f"{table.path}: expected a {usual!r} column, or both 'modifier' and 'head'; found "
            f"{table.shown(table.columns)}. Name others with {table.options.flag('compound')}=NAME or =FIRST,SECOND"
        )
    parts = parts or [name if name in table.columns else None for name in known.parts[0]]
    table.take(usual, [whole] if whole else [name for name in parts if name])
    for role, name in zip(("modifier", "head"), parts, strict=True):
        if whole and name:
            table.take(role, [name])
    return whole, parts


def _text_reader(table: Table, usual: str, role: str) -> Callable[[Row], list[str]]:
    flag = table.options.flag("column")
    groups = [named] if (named := table.named("column")) else text_columns(table, usual, role)
    if len(groups) > 1:
        both = " and ".join(table.shown(group[:1]) for group in groups[:2])
        raise InputError(f"{table.path}: both {both} could hold the {role}. Choose with {flag}=NAME")
    if not groups and role == PREDICTIONS:
        raise InputError(
            f"{table.path}: expected a {usual!r} column; found {table.shown(table.columns)}. {flag}=NAME names another"
        )
    table.take(role, found := groups[0] if groups else [])
    if not found:
        no_texts = re.compile("|".join([*column_names().no_texts, *column_names().inputs]))
        others = [name for name in table.spare if not no_texts.fullmatch(name) and _has_words(table.rows[:100], name)]
        if others:
            table.warn(
                f"no references were found. If they are in {table.shown(others)}, give {flag}=NAME, "
                "with commas between several names"
            )
        return lambda row: []
    readers = [cell_reader(table, column, usual) for column in found]
    if len(readers) == 1:
        return readers[0]
    return lambda row: [text for read in readers for text in read(row) if text.strip()]  # Blanks fill out short rows.


def short_text(row: Row, column: str | None) -> str:
    """A cell such as a compound, without stray spaces."""
    text = row.text(column) if column else ""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{row.where}: a text is longer than the limit of {MOST_CHARACTERS:,} characters")
    if "\0" in text:
        raise InputError(f"{row.where}: {column!r} holds a NUL character, so the file may be damaged")
    return tidy(text)


def _joined(modifier: str, head: str) -> str:
    if not (modifier and head):
        return ""
    return modifier + ("" if has_chinese(modifier) and has_chinese(head) else " ") + head


def _frequencies(row: Row, texts: Sequence[str]) -> list[int | None]:
    """A count is None unless it is a whole number for one text. Only the metrics that need counts refuse that."""
    written = sum(bool(text.strip()) for text in texts)
    number = re.fullmatch(r"([0-9]{1,15})(\.0)?", str(row.cells.get(_COUNT)).strip())
    return [int(number[1]) if number and written == 1 else None] * written


def _as_number(row: Row, role: str, text: str) -> str:
    """A cell that holds only a number is read by the table's rules, such as its decimal comma."""
    columns = [column for column in row.table.roles[role] if not isinstance(row.cells.get(column), list)]
    column = next((column for column in columns if row.text(column) == text), None)
    is_number = re.fullmatch(r"\s*[-+−]?[.,]?\d([\d.,]*\d)?([eE][-+]?\d\d?)?\s*", text)
    return f"{row.number(column):.15g}" if column and is_number else text


def _has_words(rows: Sequence[Row], column: str) -> bool:
    return any(char.isalpha() for row in rows for char in str(row.cells.get(column) or ""))


def _check_texts(table: Table, role: str, texts: Sequence[str], of_numbers: bool) -> None:
    """`texts` are all that the columns of this role hold, apart from blanks."""
    columns = table.roles[role]
    if errors := [text for text in texts if text[0] == "#" and _SPREADSHEET_ERROR.fullmatch(text)]:
        table.warn(f"among the {role}, a spreadsheet's error such as {errors[0]} fills {counted(len(errors), 'cell')}")
    wants_words = table.roles.get("compound") and not of_numbers
    if texts and wants_words and all(re.fullmatch(r"[-+\d.,]+", text) for text in texts):
        table.warn(f"the {role} in {table.shown(columns)} are all numbers. Is that the right column?")
    if len(columns) > 1 and (padding := sum(text in ("NA", "nan", "NaN") for text in texts)):
        table.warn(f"took NA or NaN as a text in {counted(padding, 'cell')}. If they only fill out rows, empty them")
    unnamed = [name for name in table.spare if name.startswith("unnamed:") and _has_words(table.rows, name)]
    if columns and unnamed:
        flag = table.options.flag("column")
        table.warn(f"took no {role} from {table.shown(unnamed)}. To include them, list every column in {flag}=A,B")
    if len({match_key(table.typed[name]) for name in columns}) < len(columns):
        _check_twins(table, role)


def _check_twins(table: Table, role: str) -> None:
    """Several columns of texts have the same name."""
    columns, [first, *_] = table.roles[role], next(iter(table.roles.values()))
    if f"{first}_2" in table.columns:
        for row in table.rows:
            if match_key(row.text(f"{first}_2")) not in ("", match_key(row.text(first))):
                raise InputError(f"{row.where}: two tables seem to stand side by side. Put one below the other")
    if role == PREDICTIONS and not table.named("column"):
        raise InputError(
            f"{table.path}: several columns of predictions have the same name, and may be those of several systems. "
            f"Give {table.options.flag('column')}={columns[0]} for one, or ={','.join(columns)} if all are one system's"
        )
    table.warn(
        f"pooled the {role} of {len(columns)} columns, some with the same name. "
        f"To take one alone, give {table.options.flag('column')}={columns[0]} or ={columns[1]}"
    )


def _check_one_system(table: Table, names: Sequence[str], rows: Sequence[Row]) -> None:
    """Refuse these rows if they differ in one of the named columns, which tell systems apart."""
    for name in (name for name in names if name in table.spare):
        lines = {row.others().get(name, ""): row for row in reversed(rows)}
        if len(values := sorted(lines, key=lambda value: lines[value].line)) > 1:
            raise InputError(
                f"{lines[values[1]].where}: the predictions are those of several systems, since {table.shown([name])} "
                f"holds {listing(map(repr, values), 4)}. Score each alone, as with {table.options.flag('where')}="
                f"{shlex.quote(f'{name}={values[0] or values[1]}')} and a --name. "
                "If they are one system's samples, rename that column"
            )
