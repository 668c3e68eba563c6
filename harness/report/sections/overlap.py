"""Overlap with a corpus, as tables and as stacked bars."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from harness.analysis.groups import grouped
from harness.analysis.names import RunNames
from harness.analysis.ranking import Board
from harness.core.text import joined
from harness.overlap.queries import BUCKETS, EXACT, NORMALIZED, SIZES, bucket_of
from harness.overlap.runs import RunOverlap, run_overlap
from harness.overlap.scan import SERVICE_LIMITS, Scope
from harness.people.tally import human_verdicts
from harness.report.parts import Cell, Figure, Material, ReportTable, Section
from harness.report.render.figures import Mark, RowChart, row_chart
from harness.store.counts import NgramCounts
from harness.store.workspace import Workspace

_HOW_OFTEN = dict(zip(BUCKETS, ("never", "1–5 times", "more often"), strict=True))
_MATCHING = {NORMALIZED: "Case and punctuation are ignored.", EXACT: "Case and punctuation must match."}
_WORDS = ("Not found", "Found 1 to 5 times", "Found more often")
_SHADES = ("#ffffff", "#56B4E9", "#003f63")
"""From light to dark, so that they differ in grey too."""
_EDGE, _HALF_HEIGHT = "#444444", 0.045

_Summary = Mapping[str, Any]
"""How often the corpus has the n-grams of some texts."""


def overlap_sections(material: Material) -> list[Section]:
    sections, taken = [], Counter[str]()
    for scope, runs in material.overlaps:
        taken[scope.key] += 1
        tables = overlap_tables(runs, scope, material.names)
        tables = [replace(table, name=f"{table.name}-{taken[scope.key]}") for table in tables]
        lines, bars = list(_lines(runs, material.names)), []
        several_tasks = len({task for task, _, _ in lines}) > 1
        for task, texts, summary in lines:
            note = joined("; ", texts.note, task if several_tasks else "", "provisional" if texts.warning else "")
            bars.append((f"{texts.text} ({note})" if note else texts.text, summary))
        text = [
            "A model may have copied a paraphrase that its training text holds. This section counts how much of each "
            "system's wording the corpus has. Overlap is a hint of copying, and no proof."
        ]
        if scope.shards:
            text.append(f"The corpus has {scope.documents:,} documents, with {scope.bytes / 1e6:,.1f} MB of text.")
        data = {"scope": scope.to_json(), "runs": [run.to_json() for run in runs]}
        figure = overlap_figure(tables[0].name, bars, scope)
        sections.append(Section(tables[0].name, f"Overlap with {scope.corpus}", text, tables, [figure], data))
    return sections


def stored_overlaps(store: Workspace, boards: Sequence[Board]) -> list[tuple[Scope, list[RunOverlap]]]:
    rows = {row.run.id: row for board in boards for row in board.all_rows}
    verdicts, groups = human_verdicts(store), defaultdict(list)
    for run, _, stored, counts in NgramCounts(store).overlaps():
        if run in rows:
            scope = Scope(**stored)
            figures = replace(run_overlap(rows[run].scored.result, counts, scope, verdicts), name=rows[run].name)
            groups[scope.key, scope.counted].append((scope, figures))
    return [(group[-1][0], [figures for _, figures in group]) for group in groups.values()]


def overlap_tables(runs: Sequence[RunOverlap], scope: Scope, names: RunNames) -> list[ReportTable]:
    return [make(runs, scope, names).with_constant_in_caption("Task") for make in (_ngrams, _compounds)]


def _lines(runs: Sequence[RunOverlap], names: RunNames) -> Iterator[tuple[str, Cell, _Summary]]:
    """The task and the texts of each row of the table. The references come once, after the runs of their data."""
    for group in grouped(runs, lambda run: run.items).values():
        task = names.data[group[0].run]
        for run in group:
            system = names.system[run.run]
            for kind, summary in run.groups.items():
                if kind != "references":
                    name = system.name if kind == "all" else f"{system.name}, judged {kind}"
                    lacking = summary.get("provisional")
                    warning = f"provisional: {lacking:,} of {summary['texts']:,} verdicts lack votes" if lacking else ""
                    yield task, Cell(name, note=system.settings, warning=warning), summary
        if references := group[0].groups.get("references"):
            yield task, Cell("References"), references


def _ngrams(runs: Sequence[RunOverlap], scope: Scope, names: RunNames) -> ReportTable:
    shares, rows = [(size, bucket) for size in SIZES for bucket in BUCKETS], []
    for task, texts, summary in _lines(runs, names):
        found = [Cell.number(summary["shares"][str(size)][bucket], 1) for size, bucket in shares]
        whole = [Cell.number(summary["mean_longest_span"]), Cell.number(summary["found_whole"], 1)]
        rows.append([Cell(task), texts, *found, *whole, Cell.number(summary["texts"], 0)])
    explained = {
        "Longest span": "The mean length, in words, of each text's longest stretch that the corpus has.",
        "Whole": "The percentage of texts that the corpus has in full.",
        "Texts": "How many texts the row covers.",
    }
    notes = [
        "A 3-gram is three words in a row. “3-grams: never” is the percentage of the texts' 3-grams that the corpus "
        f"does not have, and the other columns read alike. {_MATCHING.get(scope.tokens, '')}".strip()
    ]
    if any("correct" in run.groups or "incorrect" in run.groups for run in runs):
        notes.append(
            "“Judged correct” and “judged incorrect” are the answers that most voters accepted or rejected. Where "
            "several studies asked about an answer, the latest one with enough votes counts."
        )
    notes += names.abbreviations(run.run for run in runs)
    header = ["Task", "System", *(f"{size}-grams: {_HOW_OFTEN[bucket]}" for size, bucket in shares), *explained]
    name, caption = f"overlap-{scope.key[:8]}", f"N-grams found in {scope.corpus} (%)"
    return ReportTable(name, caption, header, rows, notes, explained=explained, warnings=scope.caveats)


def _compounds(runs: Sequence[RunOverlap], scope: Scope, names: RunNames) -> ReportTable:
    sets = ({run.items: run for run in runs} | {run.items: run for run in runs if run.any_spelling}).values()
    rows, notes, warnings = [], ["Each figure is a number of compounds."], [*scope.caveats]
    for run in sets:
        counts = {name: count for name, count in run.compounds.items() if count is not None}
        buckets, top = Counter(map(bucket_of, counts.values())), sorted(counts, key=counts.__getitem__)[::-1][:3]
        commonest = Cell(", ".join(f"{name} ({counts[name]:,})" for name in top if counts[name]))
        figures = [Cell.number(buckets[name], 0) for name in BUCKETS]
        rows.append([Cell(names.data[run.run]), Cell(run.data), *figures, commonest])
    if any(run.any_spelling for run in sets):
        scanned = (
            "A compound counts in any case, whether it is spaced, hyphenated or solid, and in English in any number."
        )
        notes.append(scanned if scope.shards else SERVICE_LIMITS)
    if exact := " and ".join(f"“{run.data}”" for run in sets if not run.any_spelling):
        warnings.append(
            f"An earlier release counted the compounds of {exact} only as they are typed, so a 0 does not show that "
            "one is novel. Repeat `harness overlap` for every spelling."
        )
    header = ["Task", "Data", *(words.capitalize() for words in _HOW_OFTEN.values()), "Commonest"]
    explained = {"Commonest": "The compounds that occur most often, with their counts."}
    name, caption = f"overlap-{scope.key[:8]}-compounds", f"Compounds by how often they occur in {scope.corpus}"
    return ReportTable(name, caption, header, rows, notes, explained=explained, warnings=warnings)


def overlap_figure(name: str, lines: Sequence[tuple[str, _Summary]], scope: Scope) -> Figure:
    key = [(words, Mark(_EDGE, "s", fill=shade, size=6)) for words, shade in zip(_WORDS, _SHADES, strict=True)]
    panels = [f"{size} words" for size in SIZES]
    chart = row_chart([each for each, _ in lines], panels, "Share of the word sequences (%)", key, scope.caveats)
    is_short = any(not any(summary["shares"][str(size)].values()) for _, summary in lines for size in SIZES)
    sentences = [
        f"How often {scope.corpus} has the word sequences (n-grams) of each row's texts, with a panel for each length.",
        "The white part of a bar is the share that was not found, the light blue part was found 1 to 5 times, and the "
        "dark blue part was found more often.",
        "A bar is missing where no sequence of that length was counted." if is_short else "",
        chart.left_out,
        *scope.caveats,
    ]
    return Figure(name, joined(" ", *sentences), partial(_bars, chart, lines), chart.size)


def _bars(chart: RowChart, lines: Sequence[tuple[str, _Summary]], figure: Any) -> None:
    from matplotlib.collections import PolyCollection

    for axes, size in zip(chart.draw(figure), SIZES, strict=True):
        boxes, shades = [], []
        for middle, (_, summary) in zip(chart.middles, lines, strict=False):
            left, top, bottom = 0.0, middle - _HALF_HEIGHT, middle + _HALF_HEIGHT
            for bucket, shade in zip(BUCKETS, _SHADES, strict=True):
                if share := summary["shares"][str(size)][bucket]:
                    boxes.append([(left, top), (left + share, top), (left + share, bottom), (left, bottom)])
                    shades.append(shade)
                    left += share
        axes.add_collection(PolyCollection(boxes, fc=shades, ec=_EDGE, lw=0.3, clip_on=False), autolim=False)
        axes.set(xlim=(0, 100), xticks=(0, 50, 100))
