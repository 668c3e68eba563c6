"""What probes stored, as tables and plots."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from harness.analysis.comparison import FEWEST_ITEMS, ItemGroups, is_static, meet_on_shared_items, on_items
from harness.analysis.ranking import Board, BoardRow
from harness.core.records import Score
from harness.core.runs import Run
from harness.report.parts import Cell, Figure, ReportTable, Section
from harness.report.render import figures
from harness.report.render.figures import COLUMN, LINE, MARGIN, PAGE, TALLEST, TICKS, Mark, Plane, plain
from harness.report.sections.cells import sentence, system_cell, unlike_score
from harness.runs.result import score_json

# A probe's table of values as a grid of colours, with its scale below.

_RIGHT, _BAR, _WIDEST_NAME, _USUAL_HEIGHT = 0.12, 0.08, 1.4, 1.8
_BLANK = "#d9d9d9"


class HeatMap:
    def __init__(self, plot: Mapping[str, Any]) -> None:
        self._plot = plot
        self._title, self._x, self._scale = figures.wrap_names([plot["title"], plot["x"], plot["scale"]], COLUMN - 0.2)
        self._rows = figures.wrap_names(plot["rows"], _WIDEST_NAME, 2)
        self._columns = figures.wrap_names(plot["columns"], _WIDEST_NAME, 2)
        self._y = figures.wrap_names([plot["y"]], _USUAL_HEIGHT)[0] if plot["y"] else []
        self._left = MARGIN + LINE * len(self._y) + _widest(self._rows) + 0.1
        numbered = all(isinstance(each, int) for each in plot["columns"])
        thickness = LINE * max(map(len, self._columns), default=1)
        fits = numbered or thickness * len(self._columns) <= COLUMN - self._left - _RIGHT
        across = COLUMN if fits else PAGE
        self._cell_width = (across - self._left - _RIGHT) / max(1, len(self._columns))
        self._upright = not numbered and _widest(self._columns) + 0.04 > self._cell_width
        """Whether the columns' names read upwards, because they are too wide to stand side by side."""
        self._column_step = math.ceil(
            (thickness if self._upright else _widest(self._columns) + 0.03) / self._cell_width
        )
        self._names_height = (_widest(self._columns) if self._upright else thickness) + 0.08

        self._top = MARGIN + LINE * len(self._title) + 0.05
        below = self._names_height + LINE * (len(self._x) + len(self._scale)) + 0.1 + _BAR + TICKS + MARGIN
        row_height = LINE * max(map(len, self._rows), default=1)
        wanted = row_height * len(self._rows)
        if all(isinstance(each, int) for each in plot["rows"]):
            wanted = min(wanted, COLUMN)
        self._height = min(max(wanted, _USUAL_HEIGHT), TALLEST - self._top - below)
        self._row_step = max(1, math.ceil(row_height * len(self._rows) / self._height - 1e-9))
        self.size = across, self._top + self._height + below

    @property
    def description(self) -> str:
        colours = (
            "Red is above zero and blue is below" if self._plot.get("signed") else "Yellow is high and purple is low"
        )
        blank = " A grey cell has no value." if any(None in row for row in self._plot["values"]) else ""
        return f"The colour of a cell shows its {self._plot['scale'] or 'value'}. {colours}.{blank}"

    @property
    def left_out(self) -> str:
        steps = {"row": self._row_step, "column": self._column_step}
        return " ".join(f"One {what} in {step} is named." for what, step in steps.items() if step > 1)

    def draw(self, figure: Any) -> None:
        import numpy as np
        from matplotlib import colormaps

        values = np.ma.masked_invalid(np.array(self._plot["values"], dtype=float, ndmin=2))
        low, high = (values.min(), values.max()) if values.count() else (0, 0)
        if signed := self._plot.get("signed"):
            low, high = min(low, -high), max(high, -low)
        if low == high:
            low, high = low - 1, high + 1
        colours = colormaps["RdBu_r" if signed else "viridis"].with_extremes(bad=_BLANK)
        style = {"cmap": colours, "vmin": low, "vmax": high, "aspect": "auto", "interpolation": "none"}
        across = self.size[0] - self._left - _RIGHT
        grid = figure.add_axes(figures.fractions(figure, self._left, self._top, across, self._height))
        grid.set_axis_off()
        if values.size:
            grid.imshow(values, **style)
        top = self._write_names(figure) + 0.1
        bar = figure.add_axes(figures.fractions(figure, self.size[0] / 2 - 1, top, 2, _BAR))
        bar.imshow([np.linspace(low, high, 128)], extent=(low, high, 0, 1), **style)
        bar.yaxis.set_visible(False)
        bar.spines["left"].set_visible(False)
        bar.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        figures.write(figure, self.size[0] / 2, top + _BAR + TICKS, self._scale, "center")

    def _write_names(self, figure: Any) -> float:
        """Returns where the texts under the grid end."""
        figures.write(figure, self.size[0] / 2, MARGIN, self._title, "center")
        figures.write_upwards(figure, MARGIN, self._top + self._height / 2, self._y)
        for at, lines in list(enumerate(self._rows))[:: self._row_step]:
            middle = self._top + (at + 0.5) * self._height / len(self._rows)
            figures.write(figure, self._left - 0.04, middle - LINE * len(lines) / 2, lines, "right")
        top = self._top + self._height + 0.04
        for at, lines in list(enumerate(self._columns))[:: self._column_step]:
            middle = self._left + (at + 0.5) * self._cell_width
            if self._upright:
                figures.write_upwards(figure, middle - LINE * len(lines) / 2, top + _widest([lines]) / 2, lines)
            else:
                figures.write(figure, middle, top, lines, "center")
        top += self._names_height - 0.04
        middle = min((self._left + self.size[0] - _RIGHT) / 2, self.size[0] - MARGIN - _widest([self._x]) / 2)
        figures.write(figure, middle, top, self._x, "center")
        return top + LINE * len(self._x)


def _widest(names: list[list[str]]) -> float:
    return max((figures.width(line) for lines in names for line in lines), default=0)


# The plots that probes store: lines, clouds of points and heat maps.

_MOST_SERIES, _MOST_POINTS, _MOST_MARKS = 40, 2000, 25


def probe_figure(name: str, plot: Mapping[str, Any]) -> Figure:
    """`plot` is what `Findings.figure` stored. Without a description of its own, it gets one for its kind."""
    draw: Callable[[Any], None]
    if plot["kind"] == "heatmap":
        heat_map = HeatMap(plot)
        usual, left_out = heat_map.description, heat_map.left_out
        draw, size = heat_map.draw, heat_map.size
    else:
        joined, series = plot["kind"] != "points", list(plot["series"].values())
        marks = [Mark.of_series(at, joined=joined) for at in range(min(len(series), _MOST_SERIES))]
        key = list(zip(plot["series"], marks, strict=False)) if len(series) > 1 else []
        plane = Plane(plot["title"], plot["x"], plot["y"], key)
        marks = marks[: plane.count or 1]
        usual = "Each line is one series of values." if joined else "Each shape is one series of points."
        usual += " A shaded band is the interval around its line." if any(len(each) > 2 for each in series) else ""
        left_out = f"Only the first {len(marks)} of {len(series)} series are shown." if len(marks) < len(series) else ""
        if not joined and any(len(xs) > _MOST_POINTS for xs, *_ in series):
            left_out += f" A series of over {_MOST_POINTS:,} points is thinned evenly."
        draw, size = partial(_draw_series, plane, list(zip(series, marks, strict=False)), joined), plane.size
    sentences = [f"{plot['title'].rstrip('.')}.", plot.get("description") or usual, left_out.strip()]
    return Figure(name, " ".join(filter(None, sentences)), draw, size)


def _draw_series(plane: Plane, series: list[tuple[Any, Mark]], joined: bool, figure: Any) -> None:
    axes = plane.axes(figure)
    for (xs, ys, *band), mark in series:
        xs, ys = ([plain(value) if isinstance(value, str) else value for value in each] for each in (xs, ys))
        if joined:
            axes.plot(xs, ys, markevery=math.ceil(len(xs) / _MOST_MARKS) or 1, **mark.style)
            if band:
                axes.fill_between(xs, *band, color=mark.colour, alpha=0.15, linewidth=0)
        else:
            step = math.ceil(len(xs) / _MOST_POINTS) or 1
            axes.plot(xs[::step], ys[::step], alpha=0.8, markeredgewidth=0.6, **mark.style)
    if all(isinstance(x, int) for (xs, *_), _ in series for x in xs):
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    plane.finish(figure, axes)


def probe_tables(run: Run) -> list[ReportTable]:
    return [
        ReportTable(
            f"probe-{run.id}-{at}",
            table["caption"],
            table["header"],
            [list(map(_cell, row)) for row in table["rows"]],
            explained=table.get("explained", {}),
        )
        for at, table in enumerate(run.display.tables if run.display else (), 1)
    ]


def _cell(value: Any) -> Cell:
    if isinstance(value, bool):
        return Cell("yes" if value else "no")
    if isinstance(value, float) and 0 < abs(value) < 0.0005:  # A small p-value must not read as zero.
        return Cell(f"{value:.1e}", value)
    return Cell(value) if isinstance(value, str) else Cell.number(value, 0 if isinstance(value, int) else 3)


def probe_sections(boards: Sequence[Board]) -> list[Section]:
    sections = []
    for board in boards:
        for row in board.all_rows:
            if display := (run := row.run).display:
                text = [_source_of_sentences(run), *display.text]
                figures = [
                    probe_figure(f"probe-{run.id}-figure-{at}", plot) for at, plot in enumerate(display.figures, 1)
                ]
                data = {"run": run.id, "details": run.details}
                warnings = list(map(sentence, run.warnings))
                tables = [replace(each, caption=f"{each.caption}: {row.system}") for each in probe_tables(run)]
                title = f"{board.about.title}: {row.system}"
                sections.append(Section(f"probe-{run.id}", title, text, tables, figures, data, warnings))
    return sections


def _source_of_sentences(run: Run) -> str:
    if is_static(run):
        return "These are static vectors. A word has one vector whatever its sentence, so no sentences were read."
    if not (corpora := run.provenance.corpora):
        if (run.details or {}).get("in_neutral_sentences"):
            return "The model read the words in neutral sentences, since no corpus was used."
        return "No corpus was used. The model read the words in sentences that come with the data or with the task."
    names = " and ".join(f"“{name}”" for name in corpora)
    return f"The model read the words in sentences from the {'corpora' if len(corpora) > 1 else 'corpus'} {names}."


# The section that sets static vectors beside the other models of a board, on the items that all of them cover.

_ALL = "All"


def shared_item_rows(board: Board) -> list[BoardRow]:
    """The rows that can be set beside the board's first static vectors, if there are at least two."""
    static = next((row for row in board.rows if is_static(row.run)), None)
    rows = [row for row in board.rows if static and meet_on_shared_items(static.run, row.run)]
    return rows if len(rows) > 1 else []


def shared_item_sections(board: Board) -> list[Section]:
    """There is none if the leaderboard can rank the static vectors against all the others."""
    rows = shared_item_rows(board)
    key = next((key for key in board.main_scores if all(_score(board, row, key) for row in rows)), None)
    if not key or all(row.rank and row.ranked_by == key for row in rows):
        return []
    scores = [score for row in rows if (score := _score(board, row, key))]
    systems, names = [system_cell(row) for row in rows], [str(row.system) for row in rows]
    shared = set(scores[0].per_item).intersection(*(score.per_item for score in scores))
    members, text = {_ALL: shared}, [_introduction(board, key, len(shared))]
    if found := ItemGroups.of(row.run for row in sorted(rows, key=lambda row: not is_static(row.run))):
        owner, groups = next(row for row in rows if row.run is found[0]), found[1]
        members |= {label: own for label, ids in groups.members.items() if (own := shared.intersection(ids))}
        text.append(f"{groups.explanation} A group needs {FEWEST_ITEMS} {board.about.items} for a score.")
        if groups.baseline and (baseline := _score(board, owner, groups.baseline)):
            scores.append(baseline)
            systems.append(Cell(board.heading(groups.baseline)))
            names.append(board.heading(groups.baseline))
    grid = [
        {label: next(iter(on_items([score], ids) or ()), None) for label, ids in members.items()} for score in scores
    ]

    name, title = f"{board.slug}-shared", f"{board.title}: on the {board.about.items} that every system covers"
    headings = [f"{label} ({len(ids):,} {board.about.items})" for label, ids in members.items()]
    table = ReportTable(
        name,
        f"{title}, by {board.in_a_sentence(key)}",
        ["System", *headings],
        [[system, *map(Cell.score, own.values())] for system, own in zip(systems, grid, strict=True)],
        notes=["Brackets hold the 95% interval. `harness compare` tests the difference between two systems."],
    )
    data = {
        "score": key,
        "items": {label: len(ids) for label, ids in members.items()},
        "systems": [
            {"name": system, "scores": {label: score and score_json(score) for label, score in own.items()}}
            for system, own in zip(names, grid, strict=True)
        ],
    }
    figures = _figures(f"{name}-figure", found[1].title, board.heading(key), names, grid) if found else []
    return [Section(name, title, text, [table], figures, data)]


def _score(board: Board, row: BoardRow, key: str) -> Score | None:
    return row.scores.get(key) or unlike_score(board, row, key)


def _introduction(board: Board, key: str, shared: int) -> str:
    return (
        "Static vectors read no sentences and may lack some words, so the leaderboard cannot rank them against every "
        f"other system. Here, {board.in_a_sentence(key)} is computed again on the {shared:,} {board.about.items} that "
        "all these systems cover."
    )


def _figures(
    name: str, x: str, y: str, systems: Sequence[str], grid: Sequence[dict[str, Score | None]]
) -> list[Figure]:
    labels = [label for label, score in grid[0].items() if label != _ALL and score]
    series = {}
    for system, own in zip(systems, grid, strict=True):
        if scores := {label: score for label in labels if (score := own[label])}:
            ends = ([getattr(score, end) for score in scores.values()] for end in ("value", "low", "high"))
            series[system] = (list(scores), *ends)
    description = "Each line is one system on the same items, and its band is the 95% interval."
    plot = {"kind": "lines", "title": "The systems in each group", "x": x, "y": y, "series": series}
    return [probe_figure(name, plot | {"description": description})] if len(labels) > 1 else []
