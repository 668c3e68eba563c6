"""A leaderboard's figures: the ranking, and each metric's best match beside its coverage."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from harness.core.records import Score
from harness.report.board_cells import count_notes
from harness.report.figures.canvas import BLUE, COLOURS, VERMILION
from harness.report.figures.key import Mark
from harness.report.figures.plane import Plane
from harness.report.figures.rows import RowChart, RowLayout
from harness.report.names import setting_words
from harness.report.parts import Figure
from harness.report.ranking import Board
from harness.report.row_warnings import has_many_unread
from harness.report.rows import BoardRow

_POINT, _BASELINE = Mark(BLUE, "o"), Mark(VERMILION, dash="--")
_GREY_LINE = Mark("#666666", dash="--")
"""The baseline in a scatter plot, where every colour stands for a system."""


def board_figures(board: Board) -> list[Figure]:
    figures = [
        _coverage_figure(board, rows, name, coverage)
        for coverage, name in board.coverage_of.items()
        if (rows := [row for row in board.rows if {name, coverage} <= row.scores.keys()])
    ]
    ranked = [row for row in board.rows if row.rank is not None and row.ranked_by == board.lead]
    stem = f"{board.slug}-ranking"
    if board.lead and ranked and all(figure.name != stem for figure in figures):
        figures.insert(0, _ranking_figure(stem, board, ranked, board.lead))
    return figures


def _ranking_figure(stem: str, board: Board, rows: Sequence[BoardRow], name: str) -> Figure:
    heading, baseline = board.heading(name), _baseline(board, name)
    direction = "lower" if rows[0].scores[name].lower_is_better else "higher"
    key = _baseline_key(board, name)
    caveats = [row.scores[name].caveat if has_many_unread(row, row.scores[name]) else "" for row in rows]
    names = [f"{row.system} [{note}]" if note else str(row.system) for row, note in zip(rows, caveats, strict=True)]
    layout = RowChart(names, [""], f"{heading} ({direction} is better)", key, ranks=_ranks(rows)).layout()
    sentences = [
        f"The systems in the order of their score “{heading}”, each with its rank before its name.",
        "A point is the score, and the line through it is the 95% interval.",
        "The dashed line is the score of the baseline." if baseline else "",
        "Square brackets count what the score could not take as it stood." if any(caveats) else "",
        *count_notes(row.scores[name] for row, caveat in zip(rows, caveats, strict=True) if caveat),
        layout.left_out,
    ]
    panels = [([row.scores[name] for row in rows], baseline)]
    return Figure(stem, " ".join(filter(None, sentences)), partial(_draw_rows, layout, panels), layout.size)


def _coverage_figure(board: Board, rows: Sequence[BoardRow], name: str, coverage: str) -> Figure:
    """A scatter plot while each system can have a colour of its own, and otherwise a row for each system."""
    stem, heading = f"{board.slug}-{''.join(filter(str.isalnum, name))[-40:]}", board.heading(name)
    baseline, key = _baseline(board, name), _baseline_key(board, name)
    counts_differ = len({row.scored.samples for row in rows}) > 1
    names = [_with_samples(row) if counts_differ else str(row.system) for row in rows]
    best, covered = ([row.scores[each] for row in rows] for each in (name, coverage))
    sentences = [
        f"Two views of {heading}. Best match scores each answer against its closest reference, and coverage scores "
        "each reference against its closest answer.",
        "Coverage grows with the number of answers, so compare it only where that is equal." if counts_differ else "",
        "A point is a system's score, and each line through it is a 95% interval.",
        "The dashed line is the baseline's best match." if baseline else "",
        "The number before a name is the system's rank in the table." if any(row.rank for row in rows) else "",
        "A system with a dash there has no rank." if any(row.rank is None for row in rows) else "",
    ]
    if len(rows) <= len(COLOURS):
        marks = [Mark.of_series(at) for at in range(len(rows))]
        ranked = [rank + each for rank, each in zip(_ranks(rows), names, strict=True)]
        key = [("The baseline's best match", _GREY_LINE)] if baseline else []
        plane = Plane(heading, "Coverage", "Best match", [*zip(ranked, marks, strict=True), *key])
        draw, size = partial(_draw_scatter, plane, list(zip(covered, best, marks, strict=True)), baseline), plane.size
    else:
        layout = RowChart(names, ["Best match", "Coverage"], heading, key, ranks=_ranks(rows)).layout()
        sentences.append(layout.left_out)
        draw, size = partial(_draw_rows, layout, [(best, baseline), (covered, None)]), layout.size
    return Figure(stem, " ".join(filter(None, sentences)), draw, size)


def _ranks(rows: Sequence[BoardRow]) -> list[str]:
    return ["– " if row.rank is None else f"{row.rank}. " for row in rows]


def _with_samples(row: BoardRow) -> str:
    samples = setting_words("samples", row.scored.samples)
    return str(row.system) if samples in row.system.settings else f"{row.system}, {samples}"


def _baseline(board: Board, name: str) -> Score | None:
    return board.baseline.scores.get(name) if board.baseline else None


def _baseline_key(board: Board, name: str) -> list[tuple[str, Mark]]:
    return [(str(board.baseline.system), _BASELINE)] if board.baseline and _baseline(board, name) else []


def _span(score: Score) -> tuple[float, float]:
    """One item alone gives no interval."""
    return (score.low, score.high) if len(score.per_item) > 1 else (score.value, score.value)


def _draw_rows(layout: RowLayout, panels: Sequence[tuple[Sequence[Score], Score | None]], figure: Any) -> None:
    for axes, (scores, baseline) in zip(layout.draw(figure), panels, strict=True):
        shown = scores[: layout.count]
        axes.hlines(layout.middles, *zip(*map(_span, shown), strict=True), color=BLUE)
        axes.plot([score.value for score in shown], layout.middles, **_POINT.style)
        if baseline:
            axes.plot([baseline.value] * 2, axes.get_ylim(), zorder=1.8, **_BASELINE.style)


def _draw_scatter(
    plane: Plane, points: Sequence[tuple[Score, Score, Mark]], baseline: Score | None, figure: Any
) -> None:
    axes = plane.axes(figure)
    for x, y, mark in points:
        cross = [*_span(x), float("nan"), x.value, x.value], [y.value, y.value, float("nan"), *_span(y)]
        axes.plot(*cross, color=mark.colour, linewidth=0.6, alpha=0.6)
        axes.plot(x.value, y.value, zorder=3, **mark.style | {"markersize": 5})
    if baseline:
        axes.axhline(baseline.value, linewidth=0.7, zorder=1, **_GREY_LINE.style)
    plane.finish(figure, axes)
