"""Agreement on a user's table. A wide table has a column for each annotator, and a long one a row for each vote."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast, get_args

from harness.core.arguments import public
from harness.core.errors import InputError, listing
from harness.core.text import counted, match_key
from harness.people.agreement import Level, agreement as agreement_among
from harness.people.annotators import ANNOTATOR_COLUMN, Outcome, annotator_columns, person_of
from harness.tables.formats import Total
from harness.tables.headers import column_name
from harness.tables.memory import Data, as_file
from harness.tables.reader import FileOptions, read_table
from harness.tables.rows import Row, Table

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)")
_COUNT = re.compile(rf"{_NUMBER.pattern} ?%?")
_TITLE = re.compile(r"((grand )?totals?|all|sum|mean|average|median|tally|counts?|summary|agreement|合计|总计):?")
_SHORT_TABLE = 20

_MISSING_MARKS = {"na", "n/a", "#n/a", "<na>", "nan", "null", "-", "--", "–", "—", ".", "skip", "skipped"}
_SPREADSHEET_ERRORS = {"#div/0!", "#null!", "#value!", "#ref!", "#num!", "#name?"}
_DOUBTFUL_MARKS = {"none", "?", "*"}
"""These are labels in some schemes. They mean a missing vote only beside numbers, or beside yes and no."""
_YES, _NO = ("yes", "y", "true", "1", "是"), ("no", "n", "false", "0", "否")
_YES_OR_NO = dict.fromkeys(_YES, "yes") | dict.fromkeys(_NO, "no")
_TRANSPOSE = ". If it has a row for each annotator, transpose it first"

_WHO = r"(annotator|rater|judge|worker|coder|participant|user)(_?(id|name))?|prolific_pid"
_LABEL = r"(answer\.)?(answer|label|judge?ment|vote|rating|score|verdict|response|value|choice|annotation|acceptable)"
_ITEM = r"(input\.)?(id|(item|unit|task|record|example|question|pair)(_?id)?|compound|paraphrase(_[ab])?|text)"


@dataclass(frozen=True)
class _Cell:
    item: object
    annotator: str
    row: Row
    column: str

    @property
    def typed(self) -> str:
        return _plain(self.row.text(self.column))


@public
def agreement(
    votes: Data,
    *,
    columns: Sequence[str] = (),
    long: Sequence[str] = (),
    level: str = "nominal",
    missing: Sequence[str] | None = None,
    read: Mapping[str, str] | None = None,
) -> Outcome:
    """How far annotators agree in any table of labels.

    `columns` names a wide table's annotators. `long` names a long table's item, annotator and label.
    """
    path, columns, long = Path(as_file(votes, "votes")), _listed(columns), _listed(long)
    if level not in get_args(Level):
        raise InputError(f"--level {level}: choose from {', '.join(get_args(Level))}")
    if long and (columns or len(long) < 3):
        raise InputError("--long takes the names ITEM,ANNOTATOR,LABEL, and goes without --columns")
    named = [column_name(name) for name in long or columns]
    table = _read(path, named, read)
    roles = named if long else None if columns else _long_columns(table)
    cells = _long_cells(table, roles) if roles else _wide_cells(table, named)

    marks = _missing_marks(cells) if missing is None else set(map(_plain, _listed(missing)))
    left_out = Counter(cell.typed for cell in cells if cell.typed in marks and cell.typed)
    if unused := sorted(marks - {"", *left_out} if missing else ()):
        table.warn(f"no cell holds {listing(map(repr, unused))}, which --missing names")
    cells = [cell for cell in cells if cell.typed and cell.typed not in marks]
    typed = {cell.typed for cell in cells}
    if typed <= {"0", "1"} or not typed <= _YES_OR_NO.keys():  # Beside yes and no, 1 and 0 are spellings.
        _refuse_counts(table, [(cell.row, cell.typed) for cell in cells])
    items = _items(table, cells, cast(Level, level))
    items = _one_spelling(table, items) if level == "nominal" else items
    _warn_of_strangers(table, items)
    sizes = Counter(len(item) for item in items if len(item) > 1)
    table.report(sizes.total())
    if not sizes:
        raise InputError(f"{path}: no item has two votes")
    everyone = len({name for item in items for name in item})
    raters = everyone if everyone in sizes else max(sizes, key=lambda size: (sizes[size], size))
    labels = Counter(label for item in items for label in item.values())
    if level == "nominal" and len(labels) > 2 and all(map(_NUMBER.fullmatch, labels)):
        table.warn(
            "the labels are numbers, and were compared only as equal or not. "
            "If they are ratings, give --level ordinal or --level interval"
        )
    return Outcome(
        agreement_among(items, raters, cast(Level, level)),
        fleiss_raters=raters,
        labels=dict(labels.most_common()),
        level=level,
        layout="long" if roles else "wide",
        columns={role: [table.typed[name] for name in names] for role, names in table.roles.items()},
        missing=dict(left_out),
        warnings=list(table.warnings),
    )


def _listed(names: str | Sequence[str]) -> list[str]:
    return [name for name in (names.split(",") if isinstance(names, str) else names) if name.strip()]


def _read(path: Path, named: Sequence[str], read: Mapping[str, str] | None) -> Table:
    expected = [re.escape(name) for name in named] or ["annotator", ANNOTATOR_COLUMN, _WHO]
    try:
        table = read_table(path, expected, read=FileOptions(read, {"votes": path}).named("votes"))
    except InputError as error:
        if "no header" not in str(error):
            raise
        advice = "--columns A,B or --long ITEM,ANNOTATOR,LABEL names other columns"
        raise InputError(f"{error}. {advice}{_TRANSPOSE}") from error
    if absent := [name for name in named if name not in table.columns]:
        raise InputError(f"{path}: no column {absent[0]!r}; it has {', '.join(table.columns)}")
    return table


def _long_columns(table: Table) -> list[str] | None:
    """The columns of the item, the annotator and the label, in that order, if the table is a long one."""
    who, labels = table.matching(_WHO), table.matching(_LABEL)
    if not (who and labels) or set(annotator_columns(table)) - {*who, *labels}:
        return None
    item = [name for name in table.matching(_ITEM) if len({row.text(name) for row in table.rows}) < len(table.rows)]
    if len(who) > 1 or len(labels) > 1 or not item:
        raise InputError(
            f"{table.path}: seems to have a row for each vote, but its columns {table.shown(table.columns)} do not "
            "say which is which. Name them with --long ITEM,ANNOTATOR,LABEL, or name the annotators with --columns A,B"
        )
    return [*item, *who, *labels]


def _long_cells(table: Table, roles: Sequence[str]) -> list[_Cell]:
    *item, who, label = roles
    table.take("item", item)
    table.take("annotator", [who])
    table.take("label", [label])
    rows = _vote_rows(table, [label], item)
    rejected = [row for row in rows if match_key(row.text("assignmentstatus")) == "rejected"]
    rows = _without(table, rows, rejected, "that MTurk marks as rejected")
    if {"surplus", "check"} <= set(table.columns):  # `annotate export --format votes` writes these two columns.
        marked = [row for row in rows if "yes" in (row.text("surplus"), row.text("check"))]
        rows = _without(table, rows, marked, "that are marked as surplus votes or checks")
    cells = []
    for row in rows:
        key, name = tuple(match_key(row.text(column)) for column in item), person_of(row.text(who))
        if row.text(label).strip():
            if not (any(key) and name):
                absent = "annotator" if any(key) else "item"
                raise InputError(f"{row.where}: the vote has no {absent}. If cells are merged, fill in each row")
            cells.append(_Cell(key, name, row, label))
    return cells


def _wide_cells(table: Table, named: Sequence[str]) -> list[_Cell]:
    names = list(dict.fromkeys(named)) or _without_headings(table, annotator_columns(table))
    if len(names) < 2:
        raise InputError(
            f"{table.path}: needs a column for each of two annotators or more; name them with --columns A,B. "
            f"If it has a row for each vote, give --long ITEM,ANNOTATOR,LABEL{_TRANSPOSE}"
        )
    table.take("votes", names)
    rows = _vote_rows(table, names, [name for name in table.columns if name not in names])
    return [_Cell(at, name, row, name) for at, row in enumerate(rows) for name in names]


def _without_headings(table: Table, names: list[str]) -> list[str]:
    """Beside two annotators, "judgement" is the final label, and "annotator" heads a pivot table's items."""

    def labels(name: str) -> set[str]:
        return {_plain(row.text(name)) for row in table.rows} - {""}

    people = [name for name in names if not re.fullmatch(f"{_WHO}|judge?ment", name)]
    if len(people) < 2 or people == names:
        return names
    used = set[str]().union(*map(labels, people))
    return [name for name in names if name in people or (re.fullmatch(_WHO, name) and labels(name) <= used)]


def _missing_marks(cells: Sequence[_Cell]) -> set[str]:
    marks = _MISSING_MARKS | _SPREADSHEET_ERRORS
    labels = {cell.typed for cell in cells} - {"", *marks, *_DOUBTFUL_MARKS}
    is_closed_scale = len(labels) > 1 and (labels <= set(_YES_OR_NO) or all(map(_NUMBER.fullmatch, labels)))
    return marks | _DOUBTFUL_MARKS if is_closed_scale else marks


def _items(table: Table, cells: Sequence[_Cell], level: Level) -> list[dict[str, str]]:
    items: dict[object, dict[str, str]] = defaultdict(dict)
    repeats = 0
    for cell in cells:
        label, item = _label(cell, level), items[cell.item]
        repeats += cell.annotator in item
        if item.setdefault(cell.annotator, label) != label:
            raise InputError(
                f"{cell.row.where}: {cell.annotator} gave this item {item[cell.annotator]!r} further up. If these "
                f"are two items, name the columns that tell them apart, as in --long ITEM,MORE,ANNOTATOR,LABEL"
            )
    if repeats:
        table.warn(f"left out {counted(repeats, 'vote')} that the same annotator had given further up")
    return list(items.values())


def _label(cell: _Cell, level: Level) -> str:
    if level == "nominal":
        return cell.typed
    try:
        return f"{cell.row.number(cell.column) + 0.0:.15g}"
    except InputError as error:
        raise InputError(
            f"{error}. --level {level} needs numbers: put each rating's number in its place, "
            "or name the marks for a missing vote with --missing"
        ) from error


def _one_spelling(table: Table, items: list[dict[str, str]]) -> list[dict[str, str]]:
    """Where every label means yes or no, its spelling is no disagreement."""
    labels = {label for item in items for label in item.values()}
    if not labels <= _YES_OR_NO.keys() or len(labels) == len({_YES_OR_NO[label] for label in labels}):
        return items
    table.warn(f"took {listing(map(repr, sorted(labels)), 10)} for spellings of yes and no")
    return [{name: _YES_OR_NO[label] for name, label in item.items()} for item in items]


def _warn_of_strangers(table: Table, items: list[dict[str, str]]) -> None:
    """Someone who never uses another's label has probably spelled the labels otherwise, or is no annotator."""
    given = Counter((name, label) for item in items for name, label in item.items())
    users, votes = Counter(label for _, label in given), Counter(name for name, _ in given.elements())
    sharing = {name for name, label in given if users[label] > 1}
    if strangers := sorted(name for name in votes.keys() - sharing if votes[name] > 2):
        table.warn(f"{listing(strangers)} used no label that anyone else used. Check the columns and the spellings")


def _plain(typed: str) -> str:
    """1 and 1.0 are one label: a column with a gap is often saved as decimals."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", match_key(unicodedata.normalize("NFKC", typed)))


# Telling the votes in a table from a tally that someone typed under them.


def _vote_rows(table: Table, votes: Sequence[str], others: Sequence[str]) -> Sequence[Row]:
    """The rows without a repeated header or a tally, which is never more than a third of a long table.

    `votes` are the columns of labels, and `others` those that say what the item is.
    """
    headers = [row for row in table.rows if others and all(_names(row, name) for name in (others[0], *votes))]
    rows = _without(table, table.rows, headers, "that repeat the header")
    # Qualtrics puts two rows under its header: the questions, and their ids.
    about = table.rows[:2] if len(table.rows) > 1 and table.rows[1].text(votes[0]).startswith('{"ImportId"') else ()
    rows, seen = _without(table, rows, about, "that describe the columns"), set[str]()
    for at, row in enumerate(rows):
        is_near_the_end = len(rows) < _SHORT_TABLE or 3 * at >= 2 * len(rows)
        is_computed = any(isinstance(row.cells.get(name), Total) for name in votes)
        if seen and (is_computed or (is_near_the_end and _begins_tally(rows[at - 1 : at + 2], votes, others, seen))):
            return _without(table, rows, rows[at:], "below the table, such as a tally")
        seen.update(_cells(row, votes))
    return rows


def _refuse_counts(table: Table, votes: Sequence[tuple[Row, str]]) -> None:
    """Refuse last rows that hold numbers and may be a tally: the labels above are words, or they have no item."""
    rows = list({id(row): row for row, _ in votes}.values())
    numbers = list({id(row): row for row, label in votes if _COUNT.fullmatch(label)}.values())
    names = [name for name in table.columns if name not in table.roles.get("votes", ())][:1]
    nameless = [row for row in numbers if not _cells(row, names)]
    for odd in (numbers, nameless):
        if 0 < len(odd) < len(rows) and odd[0] is rows[-len(odd)]:
            raise InputError(
                f"{odd[0].where}: from here on, the rows seem to hold counts and not votes. If they are a tally, "
                "delete them. If not, give each its item and labels like those above, or name a mark with --missing"
            )


def _begins_tally(around: Sequence[Row], votes: Sequence[str], others: Sequence[str], seen: set[str]) -> bool:
    """Whether the second of these rows does. `seen` has the labels above it."""
    before, row, *_ = around
    cells, item = _cells(row, votes), _cells(row, others)
    after_gap = row.line > before.line + 1
    lacks_its_item = bool(_cells(before, others)) and not item
    if all(_names(row, name) for name in votes):
        return True
    if item and _TITLE.fullmatch(item[0]):
        # An item may well be the word "mean". Then ordinary votes follow it.
        has_no_labels = not any(seen.issuperset(_cells(each, votes) or [""]) for each in around[1:])
        return after_gap or not cells or has_no_labels or _has_counts(around[1:], votes, seen)
    if lacks_its_item and cells and (after_gap or (seen.isdisjoint(cells) and not all(map(_NUMBER.fullmatch, cells)))):
        return True
    lacks_a_part = len(_cells(row, others[:2])) < len(_cells(before, others[:2])) and not seen.issuperset(cells)
    return (after_gap or lacks_its_item or lacks_a_part) and _has_counts(around[1:], votes, seen)


def _has_counts(rows: Sequence[Row], votes: Sequence[str], seen: set[str]) -> bool:
    """Whether one of the rows has a number, where the labels so far were words."""
    counts = any(_COUNT.fullmatch(cell) for row in rows for cell in _cells(row, votes))
    return counts and not any(map(_NUMBER.fullmatch, seen))


def _without(table: Table, rows: Sequence[Row], dropped: Sequence[Row], cause: str) -> list[Row]:
    table.left_out(dropped, cause)
    gone = set(map(id, dropped))
    return [row for row in rows if id(row) not in gone]


def _names(row: Row, column: str) -> bool:
    return column_name(row.text(column)).replace("_", "") == column.replace("_", "")


def _cells(row: Row, columns: Sequence[str]) -> list[str]:
    return [text for name in columns if (text := match_key(row.text(name)))]
