"""Overlap with a corpus, as tables and as stacked bars."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from harness.analysis.groups import grouped
from harness.analysis.names import RunNames
from harness.analysis.ranking import Board, p_text
from harness.core.text import capitalised, counted, joined
from harness.overlap.parroting import LEAST_LEAD, LEAST_VERBATIM
from harness.overlap.queries import BUCKETS, EXACT, NORMALIZED, SIZES, bucket_of
from harness.overlap.runs import Overlap
from harness.overlap.scan import SERVICE_LIMITS, Scope
from harness.overlap.shares import PEOPLE
from harness.overlap.wording import VERBATIM_WORDS
from harness.report.parts import Cell, Figure, Material, ReportTable, Section
from harness.report.render.figures import Mark, RowChart, row_chart
from harness.store.counts import NgramCounts
from harness.store.workspace import Workspace

_HOW_OFTEN = dict(zip(BUCKETS, ("never", "1–5 times", "more often"), strict=True))
_MATCHING = {NORMALIZED: "Case and punctuation are ignored.", EXACT: "Case and punctuation must match."}
_WORDS = ("Not found", "Found 1 to 5 times", "Found more often")
_SHADES = ("#ffffff", "#56B4E9", "#003f63")
"""From light to dark, so that they differ in grey too."""
_MOST_AT_THE_TOP = 3
_EDGE, _HALF_HEIGHT = "#444444", 0.045

_Summary = Mapping[str, Any]
"""How often the corpus has the n-grams of some texts."""


def overlap_sections(material: Material) -> list[Section]:
    sections, taken = [], Counter[str]()
    largest = sorted(material.overlaps, key=lambda each: (bool(each.scope.shards), -each.scope.bytes))
    opening = {each.conclusion for each in largest[:_MOST_AT_THE_TOP]}
    for overlap in material.overlaps:
        scope, lines, bars = overlap.scope, list(_lines(overlap)), []
        taken[scope.key] += 1
        name = f"overlap-{scope.key[:8]}-{taken[scope.key]}"
        tables = [replace(table, name=f"{table.name}-{taken[scope.key]}") for table in overlap_tables(overlap)]
        several_tasks = len({task for task, _, _ in lines}) > 1
        for task, texts, summary in lines:
            note = joined("; ", texts.note, task if several_tasks else "", "provisional" if texts.warning else "")
            bars.append((f"{texts.text} ({note})" if note else texts.text, summary))
        text = [
            "A model may have copied a paraphrase that its training text holds. This section counts how much of each "
            "system's wording the corpus has. Overlap is a hint of copying, and no proof."
        ]
        data = {
            key: value for key, value in overlap.to_json().items() if key in ("conclusion", "tests", "scope", "runs")
        }
        title, figures = f"Overlap with {scope.corpus}", [overlap_figure(name, bars, scope)]
        question = "Are the answers copied?" if overlap.conclusion in opening else ""
        opening.discard(overlap.conclusion)
        sections.append(Section(name, title, text, tables, figures, data, question=question, answer=overlap.conclusion))
    return sections


def stored_overlaps(store: Workspace, boards: Sequence[Board], names: RunNames) -> list[Overlap]:
    rows = {row.run.id: row for board in boards for row in board.all_rows}
    stored = [(rows[run], Scope(**own), counts) for run, _, own, counts in NgramCounts(store).overlaps() if run in rows]
    found = []
    for group in grouped(stored, lambda each: (each[1].key, each[1].counted)).values():
        counts = {key: count for _, _, own in group for key, count in own.items()}
        overlap = Overlap.of(store, group[-1][1], [row.scored for row, _, _ in group], counts, names)
        found.append(replace(overlap, runs=[replace(run, name=rows[run.run].name) for run in overlap.runs]))
    return found


def overlap_tables(overlap: Overlap, *, narrow: bool = False) -> list[ReportTable]:
    """With `narrow`, the shares of each size of n-gram stand in one column, so that they fit a terminal."""
    tables = [_tests(overlap), _about(overlap), _ngrams(overlap, narrow), _compounds(overlap)]
    stem, warnings = f"overlap-{overlap.scope.key[:8]}", overlap.scope.caveats
    tables = [replace(each, name=stem + each.name, warnings=[*warnings, *each.warnings]) for each in tables]
    return [table.with_constant_in_caption("Task") for table in tables if table.rows]


def _lines(overlap: Overlap) -> Iterator[tuple[str, Cell, _Summary]]:
    """The task and the texts of each row of a table. The references come once, after the runs of their data."""
    for group in grouped(overlap.runs, lambda run: run.items).values():
        task = overlap.names.data[group[0].run]
        for run in group:
            system, by = overlap.names.system[run.run], "" if run.judged_by == PEOPLE else " by a model"
            for kind, summary in run.groups.items():
                if kind != "references":
                    name = system.name if kind == "all" else f"{system.name}, judged {kind}{by}"
                    lacking = summary.get("provisional")
                    warning = f"provisional: {lacking:,} of {summary['texts']:,} verdicts lack votes" if lacking else ""
                    yield task, Cell(name, note=system.settings, warning=warning), summary
        if references := group[0].groups.get("references"):
            yield task, Cell("References"), references


def _tests(overlap: Overlap) -> ReportTable:
    rows, names = [], overlap.names
    for test in overlap.tests:
        system, gap = names.system[test.run], test.gap
        sides = [Cell.number(score.value, 1, note=f"n = {len(score.per_item):,}") for score in test.scores]
        result = Cell.number(gap.difference, 1, (gap.low, gap.high))
        question, p = Cell(capitalised(test.question), note=test.detail), Cell(p_text(gap.p_value), gap.p_value)
        rows.append([Cell(names.data[test.run]), Cell(system.name, note=system.settings), question, *sides, result, p])
    notes = [
        "Unless it is a score, a figure is the percentage of an answer's n-grams about the compound that the corpus "
        "has. Each distinct answer counts once, and each of the n compounds has the same weight.",
        "The difference is the first figure minus the second, with its 95% interval over the compounds. The t-tests "
        "are not corrected for their number.",
        f"A run shows signs of parroting if over {LEAST_VERBATIM}% of its testable answers are found word for word. It "
        f"also does if it leads the references, or its right answers lead the wrong ones, by over {LEAST_LEAD} points "
        "in 4- or 5-grams. Each must hold with 95% confidence.",
    ]
    header = ["Task", "System", "Question", "First", "Second", "Difference", "Test"]
    return ReportTable("-tests", f"Tests of parroting in {overlap.scope.corpus}", header, rows, notes)


def _about(overlap: Overlap) -> ReportTable:
    rows = []
    for task, texts, summary in _lines(overlap):
        found = [summary[kind]["found"] for kind in ("about", "generic")] + [summary["found_verbatim"]]
        testable = Cell(f"{summary['testable']:,} of {summary['distinct']:,}", summary["testable"])
        rows.append([Cell(task), texts, *(Cell.number(each, 1) for each in found), testable])
    explained = {
        "About the compound": "Of the 3-, 4- and 5-grams that hold one of its nouns, the percentage that is found.",
        "Generic": "The same for the other n-grams, such as “is made of”.",
        "Word for word": f"The percentage of testable texts found whole, or for {VERBATIM_WORDS} words with a noun.",
        "Testable": "The distinct texts of three words or more, apart from formulas given for several compounds.",
    }
    notes = ["In this table and in the tests, case and the punctuation around an n-gram make no difference."]
    if overlap.is_exact:
        notes = ["Only the exact words were counted, so an n-gram is missed in another case or beside punctuation."]
    for run in (run for run in overlap.runs if run.judged_by):
        said, by = run.verdicts, "people's majority" if run.judged_by == PEOPLE else f"the model {run.judged_by}"
        notes.append(
            f"By {by}, {overlap.names.system[run.run]} has {counted(said['correct'], 'distinct answer')} right and "
            f"{said['incorrect']:,} wrong on {overlap.names.data[run.run]}, with {said['tied']:,} tied and "
            f"{said['unjudged']:,} not judged."
        )
    caption = f"N-grams about the compound that {overlap.scope.corpus} has (%)"
    return ReportTable("-about", caption, ["Task", "System", *explained], rows, notes, explained=explained)


def _ngrams(overlap: Overlap, narrow: bool) -> ReportTable:
    rows, scope = [], overlap.scope
    for task, texts, summary in _lines(overlap):
        shares = [[Cell.number(summary["shares"][str(size)][each], 1) for each in BUCKETS] for size in SIZES]
        found = [Cell("/".join(cell.text for cell in own)) for own in shares] if narrow else [*chain(*shares)]
        whole = [Cell.number(summary["mean_longest_span"]), Cell.number(summary["found_whole"], 1)]
        rows.append([Cell(task), texts, *found, *whole, Cell.number(summary["texts"], 0)])
    explained = {
        "Longest span": "The mean length, in words, of each text's longest stretch that the corpus has.",
        "Whole": "The percentage of texts that the corpus has in full.",
        "Texts": "How many texts the row covers.",
    }
    notes = [
        "A 3-gram is three words in a row. Its three figures are the percentages of the texts' 3-grams that the corpus "
        f"has never, 1 to 5 times, and more often. {_MATCHING.get(scope.tokens, '')}".strip(),
        *overlap.names.abbreviations(run.run for run in overlap.runs),
    ]
    bands = [""] if narrow else [f": {words}" for words in _HOW_OFTEN.values()]
    header = ["Task", "System", *(f"{size}-grams{band}" for size in SIZES for band in bands), *explained]
    return ReportTable("", f"N-grams found in {scope.corpus} (%)", header, rows, notes, explained=explained)


def _compounds(overlap: Overlap) -> ReportTable:
    sets, scope = {run.items: run for run in overlap.runs}.values(), overlap.scope
    rows, notes, warnings = [], ["Each figure is a number of compounds."], []
    for run in sets:
        counts = {name: count for name, count in run.compounds.items() if count is not None}
        buckets, top = Counter(map(bucket_of, counts.values())), sorted(counts, key=counts.__getitem__)[::-1][:3]
        commonest = Cell(", ".join(f"{name} ({counts[name]:,})" for name in top if counts[name]))
        figures = [Cell.number(buckets[name], 0) for name in BUCKETS]
        rows.append([Cell(overlap.names.data[run.run]), Cell(run.data), *figures, commonest])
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
    caption = f"Compounds by how often they occur in {scope.corpus}"
    return ReportTable("-compounds", caption, header, rows, notes, explained=explained, warnings=warnings)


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
