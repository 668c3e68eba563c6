"""The effects of settings, as tables and plots."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from harness.analysis.columns import label
from harness.analysis.effects import DATA, MODEL, Change, Effect, System, effects, runs_by_data
from harness.analysis.names import data_key, model_name, setting_name, setting_words
from harness.analysis.ranking import Board, p_text
from harness.core.run_settings import setting_value
from harness.core.runs import Run
from harness.core.stats import ALPHA
from harness.report.parts import Cell, Figure, ReportTable, Section
from harness.report.render.figures import BLUE, Mark, RowChart, RowLayout

# The effects of settings, as points with their intervals.

_MOST_PANELS = 4
_MARKS = {True: Mark(BLUE, "o"), False: Mark(BLUE, "o", fill="white")}
"""By whether the change is significant."""


def effect_figures(name: str, caption: str, found: Sequence[Effect], scores: Sequence[str]) -> list[Figure]:
    """The effects are already in a reader's words."""
    if not (found and (shown := scores[:_MOST_PANELS])):
        return []
    key = [("Significant", _MARKS[True]), ("Not significant", _MARKS[False])]
    layout = RowChart(list(map(_line, found)), list(map(label, shown)), "Change in points", key).layout()
    sentences = [
        f"{caption.rstrip('.')}.",
        "A point is the mean change in the score when only the named setting changes, and the line through it is the "
        "interval. The vertical line marks no change.",
        "Two models that are marked “other settings differ” were not run alike." * any(e.also_differ for e in found),
        f"A filled point is significant (p < {ALPHA} after Holm's correction), and a hollow point is not.",
        "The 95% intervals have the same correction.",
        f"Only the first {len(shown)} of {len(scores)} scores are shown." if len(shown) < len(scores) else "",
        layout.left_out,
    ]
    return [Figure(name, " ".join(filter(None, sentences)), partial(_forest, layout, found, shown), layout.size)]


def _line(effect: Effect) -> str:
    mark = " (other settings differ)" if effect.also_differ else ""
    mark += " (some replies cut off)" if effect.cut_off else ""
    return f"{effect.factor[:1].upper()}{effect.factor[1:]}: from {effect.before} to {effect.after}{mark}"


def _forest(layout: RowLayout, found: Sequence[Effect], names: Sequence[str], figure: Any) -> None:
    for axes, name in zip(layout.draw(figure), names, strict=True):
        rows = zip(layout.middles, found, strict=False)
        changes = {y: effect.scores[name] for y, effect in rows if name in effect.scores}
        axes.plot([0, 0], axes.get_ylim(), color="#444444", linewidth=0.7)
        axes.hlines(list(changes), [c.low for c in changes.values()], [c.high for c in changes.values()], color=BLUE)
        for significant, mark in _MARKS.items():
            own = {y: change.difference for y, change in changes.items() if change.significant == significant}
            axes.plot(list(own.values()), list(own), zorder=3, **mark.style)


def effect_sections(boards: Sequence[Board]) -> list[Section]:
    systems = _systems(boards)
    titles = {data_key(board.all_rows[0].run): board.title for board in boards}
    data_names = {name: _data_title(run, titles[data_key(run)]) for name, run in runs_by_data(systems).items()}
    models = _model_names([each.run for each in systems])
    sections = []
    stems = _stems(runs_by_data(systems), boards)
    for own in by_data(effects(systems)):
        plain = [in_plain_words(effect, data_names, models) for effect in own]
        table = _table(stems.get(own[0].data, "effects-of-the-data"), plain, own)
        figures = effect_figures(table.name, table.caption, plain, _score_names(own))
        data = {"effects": [effect.to_json() for effect in own]}
        sections.append(Section(table.name, table.caption, (), [table], figures, data))
    return sections


def _systems(boards: Sequence[Board]) -> list[System]:
    """The complete rows, oldest first. Of several studies or judges, only the board's first has a part."""
    rows = [(board, row) for board in boards for row in board.rows + board.unranked if row.scored.result.complete]
    return [
        System(
            row.run,
            {key: score for key, score in row.scores.items() if board.columns[key].name == key},
            row.scored.inputs,
            row.totals.counts["truncated"],
        )
        for board, row in sorted(rows, key=lambda pair: pair[1].position)
    ]


def _stems(runs: Mapping[str, Run], boards: Sequence[Board]) -> dict[str, str]:
    """The files are named after their leaderboard, so that a paper finds the same table in every report."""
    slugs = {data_key(board.all_rows[0].run): board.slug for board in boards}
    return {
        name: f"effects-{slugs[data_key(run)]}" + (f"-part-{run.item_set.items_hash[:6]}" if run.item_set.limit else "")
        for name, run in runs.items()
    }


def _data_title(run: Run, title: str) -> str:
    return f"{title}, {run.limit_label}" if run.limit_label else title


def _model_names(runs: Sequence[Run]) -> dict[str, str]:
    """Each model's short name, unless another model has the same."""
    short = {run.model: model_name(run) for run in runs}
    return {model: name if list(short.values()).count(name) == 1 else model for model, name in short.items()}


def in_plain_words(effect: Effect, data_names: Mapping[str, str], models: Mapping[str, str]) -> Effect:
    known = {DATA: data_names, MODEL: models}.get(effect.factor, {})

    def level(text: str) -> str:
        keys, values = effect.factor.split(", "), text.split(", ")
        if len(keys) == len(values) and (len(keys) > 1 or keys == ["fresh"]):
            return ", ".join(map(setting_words, keys, values))
        return known.get(text) or setting_value(text)

    factor = " and ".join(map(setting_name, effect.factor.split(", ")))
    return replace(
        effect,
        factor=factor,
        before=level(effect.before),
        after=level(effect.after),
        data=data_names.get(effect.data, ""),
    )


def effects_caption(found: Sequence[Effect]) -> str:
    return f"What each setting does: {found[0].data}" if found[0].data else "What the data does"


def effect_warning(effect: Effect) -> str:
    names = ", ".join(dict.fromkeys(map(setting_name, effect.also_differ)))
    unlike = f"The two models were run with different settings too: {names}." if names else ""
    return f"{unlike} {effect.cut_off}".strip()


def seed_notes(found: Sequence[Effect]) -> list[str]:
    has_one = any(change.one_seed for effect in found for change in effect.scores.values())
    return ["Where a system has one seed, the change holds for that seed."] if has_one else []


def change_figures(change: Change) -> tuple[str, str, str]:
    """The change, its interval, and its range over the pairs if there are several."""
    places = change.digits
    span = f"{change.smallest:+.{places - 1}f} to {change.largest:+.{places - 1}f}" if change.pairs > 1 else ""
    return f"{change.difference:+.{places}f}", f"[{change.low:.{places}f}, {change.high:.{places}f}]", span


def by_data(found: Sequence[Effect]) -> list[list[Effect]]:
    """The effects on each set of items, and then the differences between the sets."""
    lists = defaultdict(list)
    for effect in found:
        lists[effect.data].append(effect)
    return list(lists.values())


def _score_names(found: Sequence[Effect]) -> list[str]:
    return list(dict.fromkeys(name for effect in found for name in effect.scores))


def _table(stem: str, found: Sequence[Effect], as_stored: Sequence[Effect]) -> ReportTable:
    """`found` is in a reader's words. `as_stored` has the same effects under the names that the CSV keeps."""
    names, data = _score_names(found), found[0].data
    rows, records = [], []
    for effect, stored in zip(found, as_stored, strict=True):
        pairs = max(change.pairs for change in effect.scores.values())
        cells = [_cell(effect.scores.get(name), pairs) for name in names]
        setting = Cell(effect.factor, warning=effect_warning(effect))
        rows.append([setting, Cell(effect.before), Cell(effect.after), Cell.number(pairs, 0), *cells])
        place = {"setting": stored.factor, "from": stored.before, "to": stored.after}
        records += [
            {**place, "score": name, **vars(change), "also_differ": " ".join(stored.also_differ)}
            for name, change in effect.scores.items()
        ]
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
    header = ["Setting", "From", "To", "Pairs", *map(label, names)]
    table = ReportTable(stem, effects_caption(found), header, rows, notes, (), records, explained)
    return replace(table, for_paper=replace(table, rows=[_for_paper(row) for row in rows]))


def _for_paper(row: Sequence[Cell]) -> list[Cell]:
    """A paper has room for the first score's interval alone. It must still say where a figure rests on fewer pairs."""
    notes = (" ".join(part for part in cell.note.split("; ") if part.endswith("of the pairs")) for cell in row)
    cells = [replace(cell, note=note) for cell, note in zip(row, notes, strict=True)]
    return [*cells[:5], *(replace(cell, interval="") for cell in cells[5:])]


def _cell(change: Change | None, pairs: int) -> Cell:
    if change is None:
        return Cell("–")
    figure, interval, span = change_figures(change)
    notes = [
        p_text(change.p_value),
        f"pairs run from {span}" if span else "",
        f"{change.pairs} of the pairs" if change.pairs < pairs else "",
    ]
    return Cell(
        figure,
        change.difference,
        change.low,
        change.high,
        interval,
        symbol="*" if change.significant else "",
        note="; ".join(filter(None, notes)),
    )
