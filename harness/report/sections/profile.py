"""The profiles with which the report opens, as one figure and one table."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from harness.analysis.profile import TESTS, Profile, ProfileRow, profiles
from harness.analysis.ranking import label
from harness.core.text import counted, joined, without_advice
from harness.report.parts import Cell, Figure, Material, ReportTable, Section
from harness.report.render.figures import BLUE, LINE, MARGIN, PAGE, TICKS, VERMILION, Key, Mark, fractions, write

_BASELINE, _PEOPLE = Mark(VERMILION, "|", size=11), Mark("#009E73", "*", size=7)
_PUBLISHED = Mark("#777777", "d", fill="none", size=4)
_MODELS = [
    Mark(colour, shape, size=4.5) for colour, shape in zip((BLUE, "#000000", "#CC79A7", "#E69F00"), "os^v", strict=True)
]
_NAMES, _EACH_MODEL = 1.5, 0.11
"""In inches: the room for the tests' names, and the height of one model's line."""


def profile_sections(material: Material) -> list[Section]:
    if not (found := profiles(material.boards)):
        return []
    header = ["Model", "Test", "Score", "Baseline", "Result", "People", "Published models", "What follows"]
    rows = [[Cell(profile.model), *_cells(row)] for profile in found for row in profile.rows]
    notes = [
        "Each test has the id of its run. Brackets hold 95% intervals.",
        "The baseline understands nothing. Only two of the tests have a line for people.",
        "Each p-value is that of a single test, with no correction for the number of tests.",
        "There is no overall score, since the tests measure different things.",
        *dict.fromkeys(without_advice(note) for profile in found for note in profile.notes),
    ]
    table = ReportTable("profile", "Profile", header, rows, notes).with_constant_in_caption("Model")
    text = [f"{profile.model}: {profile.on_novelty}" for profile in found if profile.novelty]
    data = {"profiles": [profile.to_json() for profile in found]}
    figures = _figures(found[-len(_MODELS) :], len(found))
    return [Section("profile", table.caption, text, [table], figures, data, opens=True)]


def _cells(row: ProfileRow) -> list[Cell]:
    places = row.score.digits if row.score else 0
    published = joined("; ", *(f"{name} {value:.{places - 1}f}" for name, value in row.published.items()))
    items = counted(len(row.score.per_item), "item") if row.score else ""
    return [
        Cell(TESTS[row.task].title, note=joined("; ", items, row.row.id if row.row else "")),
        Cell(label(row.name, row.score) if row.name else "–"),
        Cell.number(row.baseline.value if row.baseline else None, places),
        Cell.score(row.score),
        Cell.number(row.people, places),
        Cell(published or "–"),
        Cell(without_advice(row.sentence)),
    ]


def _figures(shown: Sequence[Profile], total: int) -> list[Figure]:
    tests = [rows for rows in zip(*(profile.rows for profile in shown), strict=True) if any(row.score for row in rows)]
    sampled = [any(each.row and each.row.run.item_set.limit for each in profile.rows) for profile in shown]
    names = [each.model + (" (on samples)" if is_so else "") for each, is_so in zip(shown, sampled, strict=True)]
    key = [*zip(names, _MODELS, strict=False), ("Baseline", _BASELINE)]
    legend = Key([*key, ("People", _PEOPLE), ("Published models", _PUBLISHED)], PAGE)
    step = _EACH_MODEL * (len(shown) + 1) + TICKS + 0.08
    description = joined(
        " ",
        "Each test has its own scale, on which further right is better. The line through a model's point is its 95% "
        "interval. The table names the published models, and says why any test is missing.",
        f"Only the last {len(shown)} of the {total} models are drawn." if total > len(shown) else "",
    )
    size = PAGE, step * len(tests) + legend.height + 2 * MARGIN
    return [Figure("profile", description, partial(_draw, tests, step, legend), size)] if tests else []


def _draw(tests: Sequence[Sequence[ProfileRow]], step: float, legend: Key, figure: Any) -> None:
    for at, rows in enumerate(tests):
        top, first = MARGIN + at * step, next(row for row in rows if row.score)
        lines = [TESTS[first.task].title, label(first.name or "", first.score)]
        write(figure, MARGIN, top + (step - TICKS) / 2 - LINE, lines)
        axes = figure.add_axes(fractions(figure, _NAMES, top, PAGE - _NAMES - 0.15, step - TICKS - 0.08))
        for line, (row, mark) in enumerate(zip(rows, _MODELS, strict=False)):
            if row.score and row.name == first.name:
                others = [(_BASELINE, row.baseline.value if row.baseline else None), (_PEOPLE, row.people)]
                others += [(_PUBLISHED, value) for value in row.published.values()]
                axes.hlines(line, row.score.low, row.score.high, color=mark.colour)
                for own, value in [*others, (mark, row.score.value)]:
                    if value is not None:
                        axes.plot(value, line, clip_on=False, **own.style)
        least, most = axes.get_xlim()  # Without people's line, a scale runs to the best possible score.
        most = most if first.people or not first.score else first.score.bounds[1]
        axes.set(ylim=(len(rows), -1), xlim=(min(0, least), most), yticks=[])
        axes.spines["left"].set_visible(False)
    legend.draw(figure, MARGIN + step * len(tests))
