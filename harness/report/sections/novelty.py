"""Familiar against novel compounds: the test of each system that has a common score on both tasks."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from harness.analysis.groups import has_one_seed
from harness.analysis.novelty import FAMILIAR, NOVEL, Novelty, novelties
from harness.analysis.ranking import BoardRow, label, p_text
from harness.core.records import HUMAN, JUDGE
from harness.core.text import counted, joined, series
from harness.report.parts import Cell, Material, ReportTable, Section

_NAME, _TITLE, _QUESTION = "familiar-against-novel", "Familiar against novel compounds", "Are novel compounds harder?"
_UNTESTED = (
    "This is not tested yet, since no system has complete runs with a common score on both tasks. People's votes give "
    "them one, and so does `harness rescore RUN RUN --judge JUDGE`. Two files of predictions need the same name."
)
_SOURCES = {HUMAN: "people's votes", JUDGE: "a model judge's verdicts"}


def novelty_sections(material: Material) -> list[Section]:
    tasks = {row.run.task for board in material.boards for row in board.all_rows if row.is_system}
    if not tasks >= {FAMILIAR, NOVEL}:
        return []
    if not (found := novelties(material.boards)):
        return [Section(_NAME, _TITLE, [_UNTESTED], data={"tests": []})]
    rows, tests = [], []
    for each in found:
        gap, (familiar, novel) = each.gap, each.scores
        counts = (f"{len(score.per_item):,} compounds" for score in each.scores)
        sides = [Cell.score(score, note=joined("; ", next(counts), score.caveat)) for score in each.scores]
        result = Cell.number(gap.difference, familiar.digits, (gap.low, gap.high), note=p_text(gap.p_value))
        rows.append([Cell(_system(each.rows, material)), Cell(label(each.name, familiar)), *sides, result])
        runs = {"familiar": each.rows[0].id, "novel": each.rows[1].id, "score": each.name}
        tests.append({**runs, "a": familiar.value, "b": novel.value, **asdict(gap), "caveats": each.caveats})
    holm = ", with Holm's correction over the systems" if len(found) > 1 else ""
    method = f"Familiar and novel compounds were compared with an unpaired t-test{holm}."
    notes = ["The difference is familiar minus novel, with its 95% interval.", method]
    if any(has_one_seed(row.run, [score]) for each in found for row, score in zip(each.rows, each.scores, strict=True)):
        notes.append("Where a model has one seed, its result holds for that seed.")
    caveats, answer = list(dict.fromkeys(text for each in found for text in each.caveats)), _answer(found, material)
    table = ReportTable(_NAME, _TITLE, ["System", "Score", "Familiar", "Novel", "Difference"], rows, notes + caveats)
    section = Section(_NAME, _TITLE, (), [table], (), {"conclusion": answer, "tests": tests}, caveats)
    return [replace(section, question=_QUESTION, answer=answer, in_methods=[method])]


def _system(rows: Sequence[BoardRow], material: Material) -> str:
    """Its name, with its data where a task has several sets."""
    a, b = (row.system for row in rows)
    name = str(a if a.settings else b) if a.name == b.name else f"{a} / {b}"
    data = [material.names.data[row.run.id] for row in rows]
    return f"{name} on {' and '.join(data)}" if any("," in each for each in data) else name


def _answer(found: Sequence[Novelty], material: Material) -> str:
    by = series(list(dict.fromkeys(_SOURCES.get(each.name) or label(each.name, each.scores[0]) for each in found)))
    if len(found) == 1:
        gap, (familiar, novel), system = found[0].gap, found[0].scores, _system(found[0].rows, material)
        how = "significantly worse" if gap.significantly_better else "significantly better"
        return (
            f"By {by}, {system} is {how if gap.significant else 'not significantly better or worse'} on novel "
            f"compounds than on familiar ones, with {novel.value:.2f} against {familiar.value:.2f}. Familiar minus "
            f"novel is {gap.difference:+.2f} (95% interval {gap.low:.2f} to {gap.high:.2f}, {p_text(gap.p_value)})."
        )
    parts = []
    for how, is_worse in (("worse", True), ("better", False)):
        if own := [each for each in found if each.gap.significant and each.gap.significantly_better == is_worse]:
            names = [f"{_system(e.rows, material)} ({p_text(e.gap.p_value)})" for e in own]
            parts.append(f"{counted(len(own), 'is', 'are')} significantly {how} on novel compounds: {series(names)}")
    none = "none is significantly better or worse on novel compounds than on familiar ones"
    return f"By {by}, of {len(found)} systems {'; and '.join(parts) or none}."
