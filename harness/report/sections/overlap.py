"""Overlap with a corpus, as tables and plots."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from harness.analysis.names import RunNames
from harness.analysis.ranking import Board
from harness.overlap.queries import BUCKETS, EXACT, NORMALIZED, SIZES, bucket_of
from harness.overlap.runs import RunOverlap, run_overlap
from harness.overlap.scan import SERVICE_LIMITS, Scope
from harness.people.tally import human_verdicts
from harness.report.parts import Cell, Figure, ReportTable, Section
from harness.report.render.figures import Mark, RowChart, RowLayout
from harness.report.render.text import with_constant_in_caption
from harness.store.counts import NgramCounts
from harness.store.workspace import Workspace

# How often a corpus has the n-grams of some texts, as stacked bars.

Lines = Sequence[tuple[str, Mapping[str, Any]]]
"""For each bar, its label and the summary of its texts."""

_WORDS = ("Not found", "Found 1 to 5 times", "Found more often")
_SHADES = ("#ffffff", "#56B4E9", "#003f63")
"""From light to dark, so that they differ in grey too."""
_EDGE, _HALF_HEIGHT = "#444444", 0.045


def overlap_figure(name: str, lines: Lines, scope: Scope) -> Figure:
    key = [(words, Mark(_EDGE, "s", fill=shade, size=6)) for words, shade in zip(_WORDS, _SHADES, strict=True)]
    panels = [f"{size} words" for size in SIZES]
    layout = RowChart(
        [each for each, _ in lines], panels, "Share of the word sequences (%)", key, scope.caveats
    ).layout()
    is_short = any(not any(summary["shares"][str(size)].values()) for _, summary in lines for size in SIZES)
    sentences = [
        f"How often {scope.corpus} has the word sequences (n-grams) of each row's texts, with a panel for each length.",
        "The white part of a bar is the share that was not found, the light blue part was found 1 to 5 times, and the "
        "dark blue part was found more often.",
        "A bar is missing where no sequence of that length was counted." if is_short else "",
        layout.left_out,
        *scope.caveats,
    ]
    return Figure(name, " ".join(filter(None, sentences)), partial(_bars, layout, lines), layout.size)


def _bars(layout: RowLayout, lines: Lines, figure: Any) -> None:
    from matplotlib.collections import PolyCollection

    for axes, size in zip(layout.draw(figure), SIZES, strict=True):
        boxes, shades = [], []
        for middle, (_, summary) in zip(layout.middles, lines, strict=False):
            left, top, bottom = 0.0, middle - _HALF_HEIGHT, middle + _HALF_HEIGHT
            for bucket, shade in zip(BUCKETS, _SHADES, strict=True):
                if share := summary["shares"][str(size)][bucket]:
                    boxes.append([(left, top), (left + share, top), (left + share, bottom), (left, bottom)])
                    shades.append(shade)
                    left += share
        axes.add_collection(PolyCollection(boxes, fc=shades, ec=_EDGE, lw=0.3, clip_on=False), autolim=False)
        axes.set(xlim=(0, 100), xticks=(0, 50, 100))


_HOW_OFTEN = dict(zip(BUCKETS, ("never", "1–5 times", "more often"), strict=True))
_MATCHING = {NORMALIZED: "Case and punctuation are ignored.", EXACT: "Case and punctuation must match."}


@dataclass(frozen=True)
class _Line:
    """A row of the table, which is also a bar of the figure."""

    task: Cell
    texts: Cell
    summary: Mapping[str, Any]


def _lines(runs: Sequence[RunOverlap], names: RunNames) -> Iterator[_Line]:
    """The references come once, after the runs of their data."""
    by_items = defaultdict(list)
    for run in runs:
        by_items[run.items].append(run)
    for group in by_items.values():
        first = group[0]
        task = Cell(names.data(first.run), for_csv=Cell(first.task))
        for run in group:
            system = names.system(run.run)
            for kind, summary in run.groups.items():
                if kind != "references":
                    judged = "" if kind == "all" else f", judged {kind}"
                    stored, warning = Cell(run.name + judged), _provisional(summary)
                    yield _Line(
                        task, Cell(system.name + judged, note=system.settings, warning=warning, for_csv=stored), summary
                    )
        if references := first.groups.get("references"):
            yield _Line(task, Cell("References", for_csv=Cell(f"references ({first.data})")), references)


def _provisional(summary: Mapping[str, Any]) -> str:
    count = summary.get("provisional")
    return f"provisional: {count:,} of {summary['texts']:,} verdicts lack votes" if count else ""


def overlap_tables(runs: Sequence[RunOverlap], scope: Scope, names: RunNames) -> list[ReportTable]:
    tables = [_ngrams(runs, scope, names), _compounds(runs, scope, names)]
    return [with_constant_in_caption(table, "Task") for table in tables]


def _ngrams(runs: Sequence[RunOverlap], scope: Scope, names: RunNames) -> ReportTable:
    lines, shares = list(_lines(runs, names)), [(size, bucket) for size in SIZES for bucket in BUCKETS]
    rows = [
        [
            *(line.task, line.texts),
            *(Cell.number(line.summary["shares"][str(size)][bucket], 1) for size, bucket in shares),
            *(Cell.number(line.summary["mean_longest_span"]), Cell.number(line.summary["found_whole"], 1)),
            Cell.number(line.summary["texts"], 0),
        ]
        for line in lines
    ]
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
    return ReportTable(
        name=f"overlap-{scope.key[:8]}",
        caption=f"N-grams found in {scope.corpus} (%)",
        header=["Task", "System", *(f"{size}-grams: {_HOW_OFTEN[bucket]}" for size, bucket in shares), *explained],
        rows=rows,
        notes=[*notes, *names.abbreviations(run.run for run in runs)],
        explained=explained,
        csv_header=["Task", "Run", *(f"{size}: {bucket}" for size, bucket in shares), *explained],
        warnings=scope.caveats,
    )


def _compounds(runs: Sequence[RunOverlap], scope: Scope, names: RunNames) -> ReportTable:
    sets = ({run.items: run for run in runs} | {run.items: run for run in runs if run.any_spelling}).values()
    rows = []
    for run in sets:
        counts = {name: count for name, count in run.compounds.items() if count is not None}
        buckets = Counter(map(bucket_of, counts.values()))
        commonest = ", ".join(
            f"{name} ({counts[name]:,})" for name in sorted(counts, key=counts.__getitem__)[::-1][:3] if counts[name]
        )
        task = Cell(names.data(run.run), for_csv=Cell(run.task))
        rows.append([task, Cell(run.data), *(Cell.number(buckets[name], 0) for name in BUCKETS), Cell(commonest)])
    return ReportTable(
        name=f"overlap-{scope.key[:8]}-compounds",
        caption=f"Compounds by how often they occur in {scope.corpus}",
        header=["Task", "Data", *(words.capitalize() for words in _HOW_OFTEN.values()), "Commonest"],
        rows=rows,
        notes=["Each figure is a number of compounds.", *_compound_notes(sets, scope)],
        explained={"Commonest": "The compounds that occur most often, with their counts."},
        csv_header=["Task", "Data", *(f"{bucket} times" for bucket in BUCKETS), "Commonest"],
        warnings=[*scope.caveats, *_compound_warnings(sets)],
    )


def _compound_notes(sets: Collection[RunOverlap], scope: Scope) -> list[str]:
    scanned = "A compound counts in any case and number, whether it is spaced, hyphenated or solid."
    return [scanned if scope.shards else SERVICE_LIMITS] if any(run.any_spelling for run in sets) else []


def _compound_warnings(sets: Collection[RunOverlap]) -> list[str]:
    if not (exact := [f"“{run.data}”" for run in sets if not run.any_spelling]):
        return []
    return [
        f"An earlier release counted the compounds of {' and '.join(exact)} only as they are typed, so a 0 does not "
        "show that one is novel. Repeat `harness overlap` for every spelling."
    ]


def stored_overlaps(store: Workspace, boards: Sequence[Board]) -> list[tuple[Scope, list[RunOverlap]]]:
    """For each count of a corpus, the overlap of the boards' runs with it."""
    rows = {row.run.id: row for board in boards for row in board.all_rows}
    verdicts, groups = human_verdicts(store), defaultdict(list)
    for run, _, stored, counts in NgramCounts(store).overlaps():
        if run in rows:
            scope = Scope(**stored)
            figures = replace(run_overlap(rows[run].scored.result, counts, scope, verdicts), name=rows[run].name)
            groups[scope.key, scope.counted].append((scope, figures))
    return [(group[-1][0], [figures for _, figures in group]) for group in groups.values()]


def overlap_sections(overlaps: Sequence[tuple[Scope, list[RunOverlap]]], boards: Sequence[Board]) -> list[Section]:
    sections, taken = [], Counter[str]()
    for scope, runs in overlaps:
        at = taken[scope.key] = taken[scope.key] + 1
        names = RunNames([row.run for board in boards for row in board.all_rows])
        tables = [replace(table, name=f"{table.name}-{at}") for table in overlap_tables(runs, scope, names)]
        lines = list(_lines(runs, names))
        several_tasks = len({line.task.text for line in lines}) > 1
        figure = overlap_figure(tables[0].name, [(_label(line, several_tasks), line.summary) for line in lines], scope)
        text = [
            "A model may have copied a paraphrase that its training text holds. This section counts how much of each "
            "system's wording the corpus has. Overlap is a hint of copying, and no proof."
        ]
        if scope.shards:
            text.append(f"The corpus has {scope.documents:,} documents, with {scope.bytes / 1e6:,.1f} MB of text.")
        data = {"scope": scope.to_json(), "runs": [run.to_json() for run in runs]}
        sections.append(Section(tables[0].name, f"Overlap with {scope.corpus}", text, tables, [figure], data))
    return sections


def _label(line: _Line, with_task: bool) -> str:
    notes = [line.texts.note, line.task.text if with_task else "", "provisional" if line.texts.warning else ""]
    return line.texts.text + (f" ({note})" if (note := "; ".join(filter(None, notes))) else "")
