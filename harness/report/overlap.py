"""Overlap with a corpus, as tables and plots."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.judgement.tally import human_verdicts
from harness.overlap.queries import EXACT, NORMALIZED
from harness.overlap.scan import Scope
from harness.overlap.shares import BUCKETS, SIZES, bucket_of
from harness.overlap.source import SERVICE_LIMITS
from harness.report.figures.overlap import overlap_figure
from harness.report.formats import with_constant_in_caption
from harness.report.names import RunNames
from harness.report.parts import Cell, ReportTable, Section
from harness.report.ranking import Board
from harness.report.run_overlap import RunOverlap, run_overlap
from harness.store.counts import Counts
from harness.store.workspace import Workspace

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
    for run, _, stored, counts in Counts(store).overlaps():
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
