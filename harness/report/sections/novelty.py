"""Familiar against novel compounds: the test of each system that has a common score on both tasks."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import fmean

from harness.analysis.novelty import FAMILIAR, NOVEL, Novelty, novelties, together
from harness.analysis.ranking import BoardRow, label, p_text
from harness.core.records import HUMAN, JUDGE
from harness.core.stats import Gap
from harness.core.text import joined, series
from harness.report.parts import Cell, Material, ReportTable, Section
from harness.report.sections.findings import one_seed_note

_NAME, _TITLE, _QUESTION = "familiar-against-novel", "Familiar against novel compounds", "Are novel compounds harder?"
_UNTESTED = (
    "This is not tested yet, since no system has complete runs with a common score on both tasks. People's votes give "
    "them one, and so does the same judge for both: `harness rescore RUN RUN --judge JUDGE`. Two files of predictions "
    "need the same name."
)


def novelty_sections(material: Material) -> list[Section]:
    tasks = {row.run.task for board in material.boards for row in board.all_rows if row.is_system}
    if not tasks >= {FAMILIAR, NOVEL}:
        return []
    if not (families := novelties(material.boards)):
        return [Section(_NAME, _TITLE, [_UNTESTED], data={"tests": []})]
    rows, tests, found = [], [], [each for family in families for each in family]
    for each in found:
        gap, (familiar, novel) = each.gap, each.scores
        counts = (f"{len(score.per_item):,} compounds" for score in each.scores)
        sides = [Cell.score(score, note=joined("; ", next(counts), score.caveat)) for score in each.scores]
        result = Cell.number(gap.difference, familiar.digits, (gap.low, gap.high), note=p_text(gap.p_value))
        rows.append([Cell(_system(each.rows, material)), Cell(label(each.name, familiar)), *sides, result])
        runs = {"familiar": each.rows[0].id, "novel": each.rows[1].id, "score": each.name}
        tests.append({**runs, "a": familiar.value, "b": novel.value, **asdict(gap), "caveats": each.caveats})
    holm = ", with Holm's correction over the systems" if len(found) > len(families) else ""
    method = f"Familiar and novel compounds were compared with an unpaired t-test{holm}."
    notes = ["The difference is familiar minus novel, with its 95% interval.", method]
    notes += one_seed_note([row for each in found for row in each.rows])
    caveats = list(dict.fromkeys(text for each in found for text in each.caveats))
    answer = " ".join(_answer(family, material) for family in families)
    table = ReportTable(_NAME, _TITLE, ["System", "Score", "Familiar", "Novel", "Difference"], rows, notes + caveats)
    section = Section(_NAME, _TITLE, (), [table], (), {"conclusion": answer, "tests": tests}, caveats)
    return [replace(section, question=_QUESTION, answer=answer, in_methods=[method])]


def _system(rows: Sequence[BoardRow], material: Material) -> str:
    """Its name, with its data where a task has several sets."""
    a, b = (row.system for row in rows)
    name = str(a if a.settings else b) if a.name == b.name else f"{a} / {b}"
    data = [material.names.data[row.run.id] for row in rows]
    return f"{name} on {' and '.join(data)}" if any("," in each for each in data) else name


def _answer(family: Sequence[Novelty], material: Material) -> str:
    name, (familiar, novel) = family[0].name, family[0].scores
    by = {HUMAN: "people's votes", JUDGE: f"the model judge {familiar.signed.judge}"}.get(name) or label(name, familiar)
    sizes = f"{len(novel.per_item):,} novel compounds than on {len(familiar.per_item):,} familiar ones"
    if len(family) == 1:
        who = _system(family[0].rows, material)
        return f"By {by}, {who} is {_verdict(family[0].gap, sizes, novel.value, familiar.value)}"
    parts = []
    for how, is_worse in (("worse", True), ("better", False)):
        if own := [each for each in family if each.gap.significant and each.gap.significantly_better == is_worse]:
            names = [f"{_system(e.rows, material)} ({p_text(e.gap.p_value)})" for e in own]
            parts.append(f"{series(names)} {'is' if len(own) == 1 else 'are'} significantly {how} on novel compounds")
    each_alone = f"one by one, {', and '.join(parts) or 'none differs significantly between the two tasks'}."
    if not (gap := together(family)):
        return f"By {by}, and taking the {len(family)} systems {each_alone}"
    means = (fmean(each.scores[side].value for each in family) for side in (1, 0))
    return f"By {by}, the {len(family)} systems together are {_verdict(gap, sizes, *means)} Taken {each_alone}"


def _verdict(gap: Gap, sizes: str, novel: float, familiar: float) -> str:
    how = "significantly worse" if gap.significantly_better else "significantly better"
    return (
        f"{how if gap.significant else 'not significantly better or worse'} on {sizes}, with {novel:.2f} against "
        f"{familiar:.2f}. Familiar minus novel is {gap.difference:+.2f} (95% interval {gap.low:.2f} to {gap.high:.2f}, "
        f"{p_text(gap.p_value)})."
    )
