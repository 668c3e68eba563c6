"""Tables from generation tasks' own figures, and from tasks that are meant to be read side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.report.cells import score_cell
from harness.report.parts import Cell, ReportTable, Section
from harness.report.ranking import Board
from harness.report.rows import BoardRow
from harness.report.scored_runs import label


def breakdowns(
    stem: str, runs: Sequence[tuple[str, Mapping[str, Any]]], systems: Sequence[str] = ()
) -> list[ReportTable]:
    """A detail of the form {group: {"items": n, "accuracy": x}} becomes a table with a column for each run.

    `systems` are the runs' names for a reader, if those differ from the names in the CSV.
    """
    details, names = [each for _, each in runs], [name for name, _ in runs]
    tables = []
    for key in dict.fromkeys(key for each in details for key in each if key.startswith("by_")):
        groups = {group: row["items"] for each in details for group, row in each.get(key, {}).items()}
        rows = [
            [
                Cell(group.replace("_", " "), for_csv=Cell(group)),
                Cell.number(size, 0),
                *(_accuracy_cell(each.get(key, {}).get(group, {})) for each in details),
            ]
            for group, size in groups.items()
        ]
        kind = key.removeprefix("by_").replace("_", " ")
        has_intervals = any("low" in row for each in details for row in each.get(key, {}).values())
        brackets = " Brackets hold 95% intervals." if has_intervals else ""
        tables.append(
            ReportTable(
                name=f"{stem}-{''.join(filter(str.isalnum, key))}",
                caption=f"Accuracy by {kind}",
                header=[kind.capitalize(), "Items", *(systems or names)],
                rows=rows,
                notes=[f"Each figure is the percentage of right answers among the items of one {kind}." + brackets],
                csv_header=[key.removeprefix("by_").title(), "Items", *names],
            )
        )
    return tables


def _accuracy_cell(row: Mapping[str, float]) -> Cell:
    if "low" not in row:
        return Cell.number(row.get("accuracy"), 1)
    return Cell.number(row["accuracy"], 1, (row["low"], row["high"]) if row["items"] > 1 else ())


def companion_sections(boards: Sequence[Board]) -> list[Section]:
    """For a task that names another as `beside`: the models that have a whole run on both."""
    sections = []
    for board in boards:
        beside = board.rows[0].run.provenance.task.beside if board.rows else None
        for other in (other for other in boards if other.task == beside and other.language == board.language):
            if (table := _side_by_side(board, other)).rows:
                sections.append(Section(table.name, table.caption, tables=[table]))
    return sections


def _side_by_side(board: Board, other: Board) -> ReportTable:
    columns = [(each, key) for each in (board, other) for key in each.main_scores]
    rows = [
        [
            _both_names(ours, theirs),
            *(score_cell(each, ours if each is board else theirs, key) for each, key in columns),
        ]
        for ours in board.rows
        for theirs in other.rows
        if ours.run.model == theirs.run.model
    ]
    headings = [f"{each.heading(key)} ({'first' if each is board else 'second'} task)" for each, key in columns]
    return ReportTable(
        name=f"{board.slug}-beside-{other.slug}",
        caption=f"Two tasks side by side: {board.title}, and {other.title}",
        header=["System", *headings],
        rows=rows,
        notes=["Each row is a model that has a complete run on both tasks. Brackets hold 95% intervals."],
        explained={name: each.columns[key].explanation for name, (each, key) in zip(headings, columns, strict=True)},
        csv_header=["Run", *(f"{each.task}: {label(key)}" for each, key in columns)],
    )


def _both_names(ours: BoardRow, theirs: BoardRow) -> Cell:
    notes = [ours.system.settings, f"on the second task: {theirs.system}" if theirs.system != ours.system else ""]
    stored = Cell(ours.name, note=theirs.name if theirs.name != ours.name else "")
    return Cell(ours.system.name, note="; ".join(filter(None, notes)), for_csv=stored)
