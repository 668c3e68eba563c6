"""Tables from generation tasks' own figures, and from tasks that are meant to be read side by side."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.analysis.columns import label
from harness.analysis.names import RunNames, run_name, setting_words, system_names
from harness.analysis.ranking import Board, BoardRow
from harness.core.run_settings import shown_settings
from harness.core.runs import GeneratedSpec, PublishedSpec, Run
from harness.report.parts import Cell, ReportTable, Section
from harness.report.sections.cells import score_cell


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


# The table of Coil & Shwartz: a row for each system, with familiar compounds beside novel ones.

_GO_WITH_THE_DATA = ("samples", "examples", "predictions")
"""Each task has its own defaults for these settings, so they keep no runs apart unless they vary on one task."""


def by_task_table(name: str, scored: Sequence[tuple[Run, Cell]], names: RunNames) -> ReportTable:
    """Runs share a row if they have the same model and settings. It has no rows if there is only one task."""
    runs, cells = [run for run, _ in scored], {run.id: cell for run, cell in scored}
    columns = {
        names.data(run.id): run for run in sorted(runs, key=lambda r: (r.task, r.provenance.data.name), reverse=True)
    }
    settings = dict(zip(cells, shown_settings(runs), strict=True))
    lines = _paired(runs, settings, names) if len(columns) > 1 else []
    firsts = [line[0] for line in lines]
    were_parted = len({_system(run, settings) for run in firsts}) < len(lines)
    systems = system_names(firsts, seeds=True, without=() if were_parted else _GO_WITH_THE_DATA)
    rows = []
    for line, system in zip(lines, systems, strict=True):
        found = {names.data(run.id): _with_own_settings(cells[run.id], run, line, settings) for run in line}
        shown, stored = (" / ".join(dict.fromkeys(map(each, line))) for each in (run_name, lambda run: run.name))
        first = Cell(shown, note=system.settings, for_csv=Cell(stored, note=system.settings))
        rows.append([first, *(found.get(title, Cell("–")) for title in columns)])
    notes = [
        "Each figure is the percentage of answers that people accepted, with its 95% interval.",
        "Runs share a row if they have the same model and settings. Files of predictions are paired by their name.",
        *names.abbreviations(cells),
    ]
    return ReportTable(name, "Acceptability by task (%)", ["System", *columns], rows, notes, csv_header=_keys(columns))


def _system(run: Run, settings: Mapping[str, Mapping[str, str]]) -> Hashable:
    if not isinstance(run.spec, GeneratedSpec | PublishedSpec):
        return run.name
    return frozenset(pair for pair in settings[run.id].items() if pair[0] not in _GO_WITH_THE_DATA)


def _paired(runs: Sequence[Run], settings: Mapping[str, Mapping[str, str]], names: RunNames) -> list[list[Run]]:
    """The runs of each row. Where two runs on one task would claim a cell, further settings must agree too."""

    def all_settings(run: Run) -> Hashable:
        return frozenset(settings[run.id].items())

    lines = _grouped(runs, lambda run: _system(run, settings))
    keys: list[Callable[[Run], Hashable]] = [all_settings, lambda run: run.item_set.limit, lambda run: run.id]
    for key in keys:
        clashing = [len({names.data(run.id) for run in line}) < len(line) for line in lines]
        parts = (_grouped(line, key) if clash else [line] for line, clash in zip(lines, clashing, strict=True))
        lines = [line for each in parts for line in each]
    return lines


def _grouped(runs: Sequence[Run], key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())


def _with_own_settings(cell: Cell, run: Run, line: Sequence[Run], settings: Mapping[str, Mapping[str, str]]) -> Cell:
    """The cell with a note of its run's examples, if those are not the same in the whole row."""
    own = settings[run.id].get("examples")
    if own and any(settings[other.id].get("examples") != own for other in line):
        return replace(cell, note=f"{cell.note}; {setting_words('examples', own)}".lstrip("; "))
    return cell


def _keys(columns: Mapping[str, Run]) -> list[str]:
    """The CSV's headings. A column whose task and data have the names of another's goes by its title."""
    keys = ["Run"]
    for title, run in columns.items():
        data = run.provenance.data.name
        key = run.task.upper() + ("" if data == run.task else f" ({data})")
        keys.append(title if key in keys else key)
    return keys
