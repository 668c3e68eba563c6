"""What probes stored, as tables and plots."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from harness.core.runs import Run
from harness.report.parts import Cell, Figure, ReportTable, Section
from harness.report.ranking import Board
from harness.store.workspace import Workspace

_LEGEND_CHARACTERS = 62


def probe_tables(run: Run) -> list[ReportTable]:
    return [
        ReportTable(
            f"probe-{run.id}-{at}", table["caption"], table["header"], [list(map(_cell, row)) for row in table["rows"]]
        )
        for at, table in enumerate(run.display.tables if run.display else (), 1)
    ]


def _cell(value: Any) -> Cell:
    if isinstance(value, float) and 0 < abs(value) < 0.0005:  # a p-value must not read as zero
        return Cell(f"{value:.1e}", value)
    return Cell(value) if isinstance(value, str) else Cell.number(value, 0 if isinstance(value, int) else 3)


def probe_sections(_store: Workspace, boards: Sequence[Board]) -> list[Section]:
    sections = []
    for board in boards:
        for row in board.all_rows:
            if display := (run := row.run).display:
                corpus = " and ".join(run.provenance.corpora or ()) or "the data's own sentences"
                text = [f"Contexts: {corpus}.", *display.text, *(f"Note: {note}." for note in run.warnings)]
                figures = [
                    Figure(f"probe-{run.id}-figure-{at}", plot["title"], partial(_draw, plot), (4.8, _height(plot)))
                    for at, plot in enumerate(display.figures, 1)
                ]
                data = {"run": run.id, "details": run.details}
                title = f"{board.title}: {row.name}"
                sections.append(Section(f"probe-{run.id}", title, text, probe_tables(run), figures, data))
    return sections


def _height(plot: Mapping[str, Any]) -> float:
    return max(3.9, 0.11 * len(plot.get("rows", ())))


def _draw(plot: Mapping[str, Any], figure: Any) -> None:
    import numpy as np

    axes = figure.subplots()
    axes.set(title=plot["title"], xlabel=plot["x"], ylabel=plot["y"])
    if plot["kind"] == "heatmap":
        values = np.array(plot["values"], dtype=float)
        signed = {"cmap": "RdBu_r", "vmin": -np.nanmax(abs(values)), "vmax": np.nanmax(abs(values))}
        image = axes.imshow(values, aspect="auto", interpolation="none", **(signed if plot.get("signed") else {}))
        axes.set_xticks(range(len(plot["columns"])), plot["columns"], fontsize=7)
        axes.set_yticks(range(len(plot["rows"])), plot["rows"], fontsize=7)
        figure.colorbar(image, label=plot["scale"])
        return
    handles = []
    for at, (x, y, *band) in enumerate(plot["series"].values()):
        colour, marker = f"C{at % 10}", "os^Dv<>"[at % 7]
        if plot["kind"] == "points":
            handles.append(axes.scatter(x, y, s=9, color=colour, marker=marker, alpha=0.55, linewidths=0))
            continue
        handles += axes.plot(x, y, color=colour, marker=marker, markersize=3.5)
        if band:
            axes.fill_between(x, *band, color=colour, alpha=0.15, linewidth=0)
    if len(handles) > 1:
        columns = max(1, _LEGEND_CHARACTERS // (max(map(len, plot["series"])) + 8))
        figure.legend(handles, list(plot["series"]), loc="outside lower center", ncols=columns, frameon=False)
