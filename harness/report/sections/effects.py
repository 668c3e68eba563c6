"""The effects of settings, as tables and as points with their intervals."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from harness.analysis.comparison import Difference
from harness.analysis.effects import DATA, MODEL, Effect, System, effects, systems_by_data
from harness.analysis.groups import grouped
from harness.analysis.names import data_key, model_name
from harness.analysis.ranking import Board, label, p_text
from harness.core.run_settings import Setting, setting_heading, setting_value
from harness.core.stats import ALPHA
from harness.core.text import capitalised, joined
from harness.report.parts import Cell, Figure, Material, ReportTable, Section
from harness.report.render.figures import BLUE, Mark, RowChart, row_chart

_MOST_PANELS = 4
_MARKS = {True: Mark(BLUE, "o"), False: Mark(BLUE, "o", fill="white")}
"""By whether the change is significant."""


def effect_sections(material: Material) -> list[Section]:
    """The files are named after their leaderboard, so that a paper finds the same table in every report."""
    systems, boards = _systems(material.boards), {data_key(board.run): board for board in material.boards}
    titles, stems = {}, {"": "effects-of-the-data"}
    on_data = systems_by_data(systems)
    for data, own in on_data.items():
        run = own[-1].run
        titles[data] = joined(", ", boards[data_key(run)].title, run.limit_label)
        part = f"-part-{run.item_set.items_hash[:6]}" if run.item_set.limit else ""
        stems[data] = f"effects-{boards[data_key(run)].slug}{part}"
    short = {system.run.model: model_name(system.run) for system in systems}
    uses = Counter(short.values())
    models = {model: name if uses[name] == 1 else model for model, name in short.items()}
    sections = []
    for own_effects in by_data(effects(systems)):
        plain = [in_plain_words(effect, titles, models) for effect in own_effects]
        alike = [*systems, *on_data.get(own_effects[0].data, ())]  # Another task may use a score's name differently.
        scores = {name: score for system in alike for name, score in system.scores.items()}
        headings = {name: label(name, scores[name]) for effect in plain for name in effect.scores}
        table = _table(stems[own_effects[0].data], plain, own_effects, headings)
        figure = effect_figure(table.name, table.caption, plain, headings)
        found = {"effects": [effect.to_json() for effect in own_effects]}
        sections.append(Section(table.name, table.caption, (), [table], [figure], found))
    return sections


def _systems(boards: Sequence[Board]) -> list[System]:
    """The complete rows, oldest first. Of several studies or judges, only the board's first has a part."""
    rows = [(board, row) for board in boards for row in board.rows + board.unranked if row.scored.result.complete]
    systems = []
    for board, row in sorted(rows, key=lambda pair: pair[1].position):
        scores = {key: row.scores[key] for key, each in board.columns.items() if each.name == key and key in row.scores}
        systems.append(System(row.scored, scores, row.totals.counts["truncated"]))
    return systems


def by_data(found: Sequence[Effect]) -> list[list[Effect]]:
    """The effects on each set of items, and then the differences between the sets."""
    return list(grouped(found, lambda effect: effect.data).values())


def in_plain_words(effect: Effect, titles: Mapping[str, str], models: Mapping[str, str]) -> Effect:
    known, names = {DATA: titles, MODEL: models}.get(effect.factor, {}), effect.factor.split(", ")

    def level(text: str) -> str:
        labels = text.split(", ")
        if len(names) == len(labels) and (len(names) > 1 or names == ["fresh"]):
            return ", ".join(setting.words for setting in map(Setting, names, labels))
        return known.get(text) or setting_value(text)

    factor, data = " and ".join(map(setting_heading, names)), titles.get(effect.data, "")
    return replace(effect, factor=factor, before=level(effect.before), after=level(effect.after), data=data)


def effects_caption(found: Sequence[Effect]) -> str:
    return f"What each setting does: {found[0].data}" if found[0].data else "What the data does"


def effect_warning(effect: Effect) -> str:
    names = ", ".join(dict.fromkeys(map(setting_heading, effect.also_differ)))
    unlike = f"The two models were run with different settings too: {names}." if names else ""
    return f"{unlike} {effect.cut_off}".strip()


def seed_notes(found: Sequence[Effect]) -> list[str]:
    has_one = any(change.one_seed for effect in found for change in effect.scores.values())
    return ["Where a system has one seed, the change holds for that seed."] if has_one else []


def change_figures(change: Difference) -> tuple[str, str, str]:
    """The change, its interval, and its range over the pairs if there are several."""
    places = change.digits
    span = f"{change.smallest:+.{places - 1}f} to {change.largest:+.{places - 1}f}" if change.pairs > 1 else ""
    return f"{change.difference:+.{places}f}", f"[{change.low:.{places}f}, {change.high:.{places}f}]", span


def _table(stem: str, found: Sequence[Effect], as_stored: Sequence[Effect], headings: Mapping[str, str]) -> ReportTable:
    """`found` is in a reader's words. `as_stored` has the same effects under the names that the CSV keeps.

    A paper has room for the first score's interval alone. It must still say where a figure rests on fewer pairs.
    """
    data, rows, for_paper, records = found[0].data, [], [], []
    for effect in found:
        pairs = max(change.pairs for change in effect.scores.values())
        setting = Cell(effect.factor, warning=effect_warning(effect))
        front = [setting, Cell(effect.before), Cell(effect.after), Cell.number(pairs, 0)]
        full, brief = zip(*(_cells(effect.scores.get(name), pairs) for name in headings), strict=True)
        rows.append([*front, *full])
        for_paper.append([*front, brief[0], *(replace(cell, interval="") for cell in brief[1:])])
    for effect in as_stored:
        place = {"setting": effect.factor, "from": effect.before, "to": effect.after}
        for name, change in effect.to_json()["scores"].items():
            records.append({**place, "score": name, **change, "also_differ": " ".join(effect.also_differ)})
    unless = ", except where a warning says otherwise" if any(effect.also_differ for effect in found) else ""
    varied = "that setting" if data else "their data"
    notes = [
        "Each figure says how many points a score gains or loses when the setting changes from one value to the "
        f"other. It is the mean over the pairs of systems that differ only in {varied}{unless}.",
        f"* The change is significant ({'paired' if data else 'unpaired'} t-test over items and any seeds, with "
        f"Holm's correction within the column, p < {ALPHA}).",
        "Brackets hold 95% intervals with the same correction.",
        *seed_notes(found),
    ]
    if any(effect.factor == MODEL for effect in found):
        notes.append("Each model is set against the earliest one with which it can be paired.")
    if not data:
        notes.append("Two sets may differ in many ways, so check whether the baseline shows the same gap.")
    explained = {"Pairs": "How many pairs of systems the mean is taken over."}
    header = ["Setting", "From", "To", "Pairs", *headings.values()]
    table = ReportTable(stem, effects_caption(found), header, rows, notes, (), records, explained)
    return replace(table, for_paper=replace(table, rows=for_paper))


def _cells(change: Difference | None, pairs: int) -> tuple[Cell, Cell]:
    """The change for the page, and for a paper."""
    if change is None:
        return Cell("–"), Cell("–")
    figure, interval, span = change_figures(change)
    fewer, symbol = f"{change.pairs} of the pairs" if change.pairs < pairs else "", "*" if change.significant else ""
    cell = Cell(figure, change.difference, change.low, change.high, interval, symbol, note=fewer)
    return replace(cell, note=joined("; ", p_text(change.p_value), span and f"pairs run from {span}", fewer)), cell


def effect_figure(name: str, caption: str, found: Sequence[Effect], headings: Mapping[str, str]) -> Figure:
    """The effects are already in a reader's words. `headings` are by the name of their score."""
    shown = list(headings)[:_MOST_PANELS]
    key = [("Significant", _MARKS[True]), ("Not significant", _MARKS[False])]
    chart = row_chart(list(map(_line, found)), [headings[name] for name in shown], "Change in points", key)
    are_unlike = any(effect.also_differ for effect in found)
    description = joined(
        " ",
        f"{caption.rstrip('.')}.",
        "A point is the mean change in the score when only the named setting changes, and the line through it is the "
        "interval. The vertical line marks no change.",
        "Two models that are marked “other settings differ” were not run alike." if are_unlike else "",
        f"A filled point is significant (p < {ALPHA} after Holm's correction), and a hollow point is not.",
        "The 95% intervals have the same correction.",
        f"Only the first {len(shown)} of {len(headings)} scores are shown." if len(shown) < len(headings) else "",
        chart.left_out,
    )
    return Figure(name, description, partial(_forest, chart, found, shown), chart.size)


def _line(effect: Effect) -> str:
    mark = " (other settings differ)" if effect.also_differ else ""
    mark += " (some replies cut off)" if effect.cut_off else ""
    return f"{capitalised(effect.factor)}: from {effect.before} to {effect.after}{mark}"


def _forest(chart: RowChart, found: Sequence[Effect], names: Sequence[str], figure: Any) -> None:
    for axes, name in zip(chart.draw(figure), names, strict=True):
        rows = zip(chart.middles, found, strict=False)
        changes = {y: effect.scores[name] for y, effect in rows if name in effect.scores}
        axes.plot([0, 0], axes.get_ylim(), color="#444444", linewidth=0.7)
        axes.hlines(list(changes), [c.low for c in changes.values()], [c.high for c in changes.values()], color=BLUE)
        for significant, mark in _MARKS.items():
            own = {y: change.difference for y, change in changes.items() if change.significant == significant}
            axes.plot(list(own.values()), list(own), zorder=3, **mark.style)
