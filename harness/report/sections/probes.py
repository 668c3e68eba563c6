"""What probes stored, as tables and plots, and static vectors beside other models on the items that all cover."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from harness.analysis.comparison import FEWEST_ITEMS, item_groups, on_items
from harness.analysis.ranking import Board
from harness.core.records import Score
from harness.core.runs import Run
from harness.core.text import joined, one_line
from harness.report.parts import Cell, Figure, Material, ReportTable, Section
from harness.report.render.figures import HeatMap, Mark, Plane
from harness.report.sections.findings import conclusion, sentence
from harness.report.sections.leaderboard import system_cell
from harness.runs.result import score_json

_MOST_SERIES, _MOST_POINTS, _MOST_MARKS = 40, 2000, 25
_ALL = "All"


def probe_sections(material: Material) -> list[Section]:
    sections = []
    for board in material.boards:
        sections += _group_sections(board)
        for row in board.all_rows:
            if display := (run := row.run).display:
                name, title = f"probe-{run.id}", f"{board.about.title}: {row.system}"
                text, warnings = [_source_of_sentences(run), *display.text], list(map(sentence, run.warnings))
                tables = [replace(each, caption=f"{each.caption}: {row.system}") for each in probe_tables(run)]
                figures = [probe_figure(f"{name}-figure-{at}", plot) for at, plot in enumerate(display.figures, 1)]
                data = {"run": run.id, "details": run.details}
                answer = conclusion(board, row, row.scores | row.uncut) if row.scores else ""
                sections.append(Section(name, title, text, tables, figures, data, warnings, board.slug, answer=answer))
    return sections


def _source_of_sentences(run: Run) -> str:
    if run.spec.is_static:
        return "These are static vectors. A word has one vector whatever its sentence, so no sentences were read."
    if not (corpora := run.provenance.corpora):
        if (run.details or {}).get("in_neutral_sentences"):
            return "The model read the words in neutral sentences, since no corpus was used."
        return "No corpus was used. The model read the words in sentences that come with the data or with the task."
    names = " and ".join(f"“{name}”" for name in corpora)
    return f"The model read the words in sentences from the {'corpora' if len(corpora) > 1 else 'corpus'} {names}."


def probe_tables(run: Run) -> list[ReportTable]:
    tables = []
    for at, table in enumerate(run.display.tables if run.display else (), 1):
        rows, explained = [list(map(_cell, row)) for row in table["rows"]], table.get("explained", {})
        tables.append(ReportTable(f"probe-{run.id}-{at}", table["caption"], table["header"], rows, explained=explained))
    return tables


def _cell(value: Any) -> Cell:
    if isinstance(value, bool):
        return Cell("yes" if value else "no")
    if isinstance(value, float) and 0 < abs(value) < 0.0005:  # A small p-value must not read as zero.
        return Cell(f"{value:.1e}", value)
    return Cell(value) if isinstance(value, str) else Cell.number(value, 0 if isinstance(value, int) else 3)


def probe_figure(name: str, plot: Mapping[str, Any]) -> Figure:
    """`plot` is what `Findings.figure` stored. Without a description of its own, it gets one for its kind."""
    title, own = f"{plot['title'].rstrip('.')}.", plot.get("description")
    if plot["kind"] == "heatmap":
        grid = HeatMap(plot)
        colours = "Red is above zero and blue is below" if plot.get("signed") else "Yellow is high and purple is low"
        usual = f"The colour of a cell shows its {plot['scale'] or 'value'}. {colours}."
        usual += " A grey cell has no value." if any(None in row for row in plot["values"]) else ""
        return Figure(name, joined(" ", title, own or usual, grid.left_out), grid.draw, grid.size)
    as_lines, series = plot["kind"] != "points", list(plot["series"].values())
    marks = [Mark.of_series(at, as_line=as_lines) for at in range(min(len(series), _MOST_SERIES))]
    key = list(zip(plot["series"], marks, strict=False)) if len(series) > 1 else []
    plane = Plane(plot["title"], plot["x"], plot["y"], key)
    shown = list(zip(series, marks[: plane.count or 1], strict=False))
    usual = "Each line is one series of values." if as_lines else "Each shape is one series of points."
    usual += " A shaded band is the interval around its line." if any(len(each) > 2 for each in series) else ""
    sentences = [title, own or usual]
    if len(shown) < len(series):
        sentences.append(f"Only the first {len(shown)} of {len(series)} series are shown.")
    if not as_lines and any(len(xs) > _MOST_POINTS for xs, *_ in series):
        sentences.append(f"A series of over {_MOST_POINTS:,} points is thinned evenly.")
    return Figure(name, " ".join(sentences), partial(_draw_series, plane, shown, as_lines), plane.size)


def _draw_series(plane: Plane, series: list[tuple[Any, Mark]], as_lines: bool, figure: Any) -> None:
    axes = plane.axes(figure)
    for (xs, ys, *band), mark in series:
        xs, ys = ([one_line(value) if isinstance(value, str) else value for value in each] for each in (xs, ys))
        if as_lines:
            axes.plot(xs, ys, markevery=math.ceil(len(xs) / _MOST_MARKS) or 1, **mark.style)
            if band:
                axes.fill_between(xs, *band, color=mark.colour, alpha=0.15, linewidth=0)
        else:
            step = math.ceil(len(xs) / _MOST_POINTS) or 1
            axes.plot(xs[::step], ys[::step], alpha=0.8, markeredgewidth=0.6, **mark.style)
    if all(isinstance(x, int) for (xs, *_), _ in series for x in xs):
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    plane.finish(figure, axes)


def _group_sections(board: Board) -> list[Section]:
    """Static vectors beside the other ranked rows, in each of the probe's groups of items."""
    key, noun, rows = board.lead or "", board.about.items, [row for row in board.rows if board.lead in row.uncut]
    if not (groups := item_groups(row.run for row in rows)):
        return []
    lines = [(str(row.system), system_cell(row), row.scores[key]) for row in rows]
    shared = set(lines[0][2].per_item)
    members = {_ALL: shared} | {name: own for name, ids in groups.members.items() if (own := shared.intersection(ids))}
    text = [f"{groups.explanation} A group needs {FEWEST_ITEMS} {noun} for a score."]
    owner = next(row for row in rows if row.run is groups.run)
    if groups.baseline and (baseline := owner.scored.newest_scores.get(groups.baseline)):
        lines.append((board.heading(groups.baseline), Cell(board.heading(groups.baseline)), baseline))
    grid = {
        system: {label: part[0] if (part := on_items([score], ids)) else None for label, ids in members.items()}
        for system, _, score in lines
    }
    name, title = f"{board.slug}-shared", f"{board.title}: on the {noun} that every system covers"
    header = ["System", *(f"{label} ({len(ids):,} {noun})" for label, ids in members.items())]
    cells = [[cell, *map(Cell.score, grid[system].values())] for system, cell, _ in lines]
    note = "Brackets hold the 95% interval. `harness compare` tests the difference between two systems."
    table = ReportTable(name, f"{title}, by {board.in_a_sentence(key)}", header, cells, [note])
    systems = [
        {"name": system, "scores": {label: score and score_json(score) for label, score in own.items()}}
        for system, own in grid.items()
    ]
    data = {"score": key, "items": {label: len(ids) for label, ids in members.items()}, "systems": systems}
    figures = _group_figures(f"{name}-figure", groups.title, board.heading(key), grid)
    return [Section(name, title, text, [table], figures, data, under=board.slug)]


def _group_figures(name: str, x: str, y: str, grid: Mapping[str, Mapping[str, Score | None]]) -> list[Figure]:
    labels = [label for label, score in next(iter(grid.values())).items() if label != _ALL and score]
    series = {}
    for system, own in grid.items():
        if scores := {label: score for label in labels if (score := own[label])}:
            ends = ([getattr(score, end) for score in scores.values()] for end in ("value", "low", "high"))
            series[system] = (list(scores), *ends)
    description = "Each line is one system on the same items, and its band is the 95% interval."
    plot = {"kind": "lines", "title": "The systems in each group", "x": x, "y": y, "series": series}
    return [probe_figure(name, plot | {"description": description})] if len(labels) > 1 else []
