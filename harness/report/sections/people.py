"""Studies as tables, for the report and for `annotate status`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.analysis.columns import label
from harness.analysis.names import RunNames
from harness.analysis.ranking import Board
from harness.core.records import JUDGE, LEFT_OUT, digest
from harness.core.signatures import Signature
from harness.people.status import study_status
from harness.report.parts import Cell, ReportTable, Section
from harness.report.render.text import with_constant_in_caption
from harness.report.sections.cells import run_cell, task_cell
from harness.report.sections.details import by_task_table
from harness.store.studies import Study
from harness.store.votes import Ballots, Participants
from harness.store.workspace import Workspace

# Annotators' work as cells, and a crowd's participants as a table. That table has their ids, so no report shows it.

WORK_HEADER = ["Answers", "Skipped", "Agreement with the rest", "Checks passed", "Median seconds"]
WORK_EXPLAINED = {
    "Answers": "The votes or paraphrases that the annotator gave.",
    "Agreement with the rest": "The share of the others' votes on the same items that equal this annotator's.",
    "Checks passed": "Checks are items with an obvious answer, which show careless work.",
    "Median seconds": "The usual time for one answer, where it is known.",
}


def work_cells(work: dict[str, Any]) -> list[Cell]:
    return [
        Cell.number(work["votes"], 0, note=f"{work['surplus']:,} surplus" if work["surplus"] else ""),
        Cell.number(work["skipped"], 0),
        Cell.number(work["agreement"], 3),
        Cell(f"{work['checks_passed']} of {work['checks']}" if work["checks"] else "–"),
        Cell.number(work["median_seconds"], 1),
    ]


def participants_table(participants: list[dict[str, Any]]) -> ReportTable:
    rows = [
        [Cell(each["id"]), Cell(each["state"]), *work_cells(each), Cell("; ".join(each["review"]))]
        for each in participants
    ]
    states = ", ".join(f"{count:,} {state}" for state, count in Counter(each["state"] for each in participants).items())
    to_review = sum(bool(each["review"]) for each in participants)
    note = f"{states}. {len(rows) - to_review:,} to approve and {to_review:,} to review; --lists DIR writes both lists."
    header = ["Participant", "State", *WORK_HEADER, "Reasons to review"]
    return ReportTable("participants", "Participants from Prolific", header, rows, [note])


# A preference study's win rates and rankings as tables.

_PROVISIONAL_PREFERENCES = (
    "Provisional: some pairs have no more than half of their votes, so the figures will still change."
)


def preference_tables(stem: str, status: dict[str, Any], names: RunNames) -> list[ReportTable]:
    """People's figures, and then each model judge's."""
    judges, tables = status.get("preference_judges", []), []
    if "preferences" in status and (status["votes"]["cast"] or not judges):
        tables += _tables(stem, status["preferences"], "people", [], names)
    for number, judge in enumerate(judges, 1):
        tables += judge_tables(f"{stem}-judge-{number}", judge, names)
    return tables


def judge_tables(stem: str, judge: dict[str, Any], names: RunNames) -> list[ReportTable]:
    notes = [
        f"The judge saw each of {judge['units']:,} pairs in both orders. Its two answers differed for "
        f"{judge['inconsistent']:,}, which count as ties. One was unclear for {judge['unclear']:,}, which are left out."
    ]
    if judge["compared"]:
        notes.append(
            f"It gave the same answer as {100 * judge['agreement']:.1f}% of people's {judge['compared']:,} votes."
        )
    notes.append(f"Signature: {judge['signature']}")
    return _tables(stem, {**judge, "chose_a": None}, f"{judge['judge']} (model-labelled)", notes, names)


def _tables(stem: str, figures: dict[str, Any], who: str, notes: list[str], names: RunNames) -> list[ReportTable]:
    rankings = [_ranking(f"{stem}-ranking-{at}", each, who, names) for at, each in enumerate(figures["rankings"], 1)]
    return [_win_rates(stem, figures, who, notes, names), *rankings]


def _win_rates(stem: str, figures: dict[str, Any], who: str, more: list[str], names: RunNames) -> ReportTable:
    pairs = figures["pairs"]
    counts = {"Wins": "wins", "Ties": "ties", "Losses": "losses", "Compounds": "compounds", "Missing": "missing_votes"}
    rows = [
        [
            *(run_cell(names, pair["run"]), run_cell(names, pair["other"]), task_cell(names, pair["run"])),
            _win_rate(pair),
            *(Cell.number(pair[key], 0) for key in counts.values()),
        ]
        for pair in pairs
    ]
    explained = {
        "Win rate": (
            "The percentage of votes that favour the first system, with a tie as half and a 95% interval over the "
            "compounds. At 50, neither is preferred."
        ),
        "Wins": "The votes for the first system. Ties and Losses count the other votes.",
        "Missing": "Votes that were asked for and are not in yet.",
    }
    notes = names.abbreviations(pair["run"] for pair in pairs)
    same, empty, matches = (sum(pair[key] for pair in pairs) for key in ("same", "empty", "matches"))
    if same or empty:
        notes.append(
            f"Of {matches:,} pairs, {same:,} have the same text twice and count as ties, and in {empty:,} an empty "
            "output loses. Nobody was asked about those."
        )
    if figures["chose_a"] is not None:
        notes.append(f"Of the votes that chose a side, {figures['chose_a']:.1f}% chose A. The sides are shuffled.")
    columns = ["Against", "Task", "Win rate", *counts]
    table = ReportTable(
        name=f"{stem}-win-rates",
        caption=f"Win rates (%), by {who}",
        header=["System", *columns],
        rows=rows,
        notes=[*notes, *more],
        explained=explained,
        csv_header=["Run", *columns],
        warnings=[_PROVISIONAL_PREFERENCES] if any(pair["win_rate"] and not pair["settled"] for pair in pairs) else [],
    )
    return with_constant_in_caption(table, "Task")


def _win_rate(pair: dict[str, Any]) -> Cell:
    if (rate := pair["win_rate"]) is None:
        return Cell("–")
    return Cell.number(rate["value"], 2, (rate["low"], rate["high"]), warning="" if pair["settled"] else "provisional")


def _ranking(name: str, ranking: dict[str, Any], who: str, names: RunNames) -> ReportTable:
    runs, warning = ranking["runs"], "" if ranking["settled"] else "provisional"
    has_intervals = runs[0]["low"] is not None
    rows = [
        [
            *(Cell.number(run["rank"], 0), run_cell(names, run["run"])),
            Cell.number(run["strength"], 2, (run["low"], run["high"]) if has_intervals else (), warning=warning),
        ]
        for run in runs
    ]
    interval = (
        "The 95% interval comes from leaving out one compound at a time (a jackknife)."
        if has_intervals
        else "An interval needs 10 compounds whose results differ, and no run that always wins or always loses."
    )
    strength = f"The Bradley-Terry strength. A system that leads another by 1 wins 73% of the time. {interval}"
    return ReportTable(
        name=name,
        caption=f"Ranking by {who}: {names.data(runs[0]['run'])}",
        header=["Rank", "System", "Strength"],
        rows=rows,
        explained={"Strength": strength},
        csv_header=["Rank", "Run", "Strength"],
        warnings=[_PROVISIONAL_PREFERENCES] if warning else [],
    )


_PROVISIONAL = "Provisional: some answers have no more than half of their votes, so the figures will still change."
_CORRECTED = (
    "“Corrected” estimates what people would say of all the answers. It is the judge's score, corrected by its errors "
    "on the answers that people saw."
)
_SOURCES = {"page": "the built-in page", "argilla": "Argilla", "file": "a sheet", "mturk": "MTurk"}


def human_sections(store: Workspace, boards: Sequence[Board]) -> list[Section]:
    """Annotators' names are left out, since reports get published."""
    on_boards = {row.run.id: row.run for board in boards for row in board.all_rows}
    judges = {row.run.id: board.signatures.get(JUDGE, "") for board in boards for row in board.all_rows}
    names, sections = RunNames([*on_boards.values()]), []
    for study in Ballots(store).studies():
        if on_boards.keys().isdisjoint(study.runs):
            continue
        status = {}
        with store.sparing("study", study.id):
            status = study_status(store, study, judges)
        if not status:
            continue
        status["runs"] = [run for run in status.get("runs", ()) if run["run"] in on_boards]
        for figures in filter(None, [status.get("preferences"), *status.get("preference_judges", ())]):
            _keep_only(figures, on_boards.keys())
        status["annotators"] = _numbered(store, study, status["annotators"])
        del status["participants"]
        if status["votes"]["cast"] or status.get("preference_judges"):
            kind = "Human judgement" if status["votes"]["cast"] else "Model-labelled preferences"
            tables = [
                replace(table, caption=f"{table.caption}, in the study “{study.name}”")
                for table in study_tables(status, names, Ballots(store).first_judge(study))
            ]
            text = describe(status)
            if absent := len(set(study.runs) - on_boards.keys()):
                text.append(
                    f"This report leaves out {absent} of the study's runs. The counts above include their items."
                )
            sections.append(Section(f"human-{study.id}", f"{kind}: {study.name}", text, tables, data=status))
    return sections


def _keep_only(figures: dict[str, Any], runs: Collection[str]) -> None:
    """Drop the win rates and rankings that have a run which the report leaves out."""
    figures["pairs"] = [pair for pair in figures["pairs"] if pair["run"] in runs and pair["other"] in runs]
    figures["rankings"] = [each for each in figures["rankings"] if all(row["run"] in runs for row in each["runs"])]


def _numbered(store: Workspace, study: Study, annotators: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A1 is the first who answered, and those who only joined come last. So the order tells nothing of the names."""
    joined = [each.annotator for each in Participants(store.db, study.id).all()]
    names = dict.fromkeys([*Ballots(store).standing(study.id).arrivals(), *joined])
    place = {name: at for at, name in enumerate(names)}
    in_order = sorted(annotators, key=lambda each: place[each["name"]])
    return [{**each, "name": f"A{at}"} for at, each in enumerate(in_order, 1)]


def describe(status: dict[str, Any]) -> list[str]:
    votes, noun = status["votes"], "paraphrases" if status["kind"] == "write" else "votes"
    lines = [
        f"The question is “{status['question']}” The study has {status['units']:,} items and asks for "
        f"{votes['wanted']:,} {noun}: {votes['cast']:,} are in, and {votes['missing']:,} are missing."
    ]
    if votes["surplus"]:
        lines.append(f"Surplus: {votes['surplus']:,} of the {noun} came after their item had enough, and do not count.")
    if (agreed := status.get("agreement")) and agreed["items"]:
        alpha, kappa = (agreed[key] for key in ("krippendorff_alpha", "fleiss_kappa"))
        lines.append(
            "The annotators' agreement, where 1 is perfect and 0 is chance: "
            f"Krippendorff's alpha {'undefined' if alpha is None else f'{alpha:.3f}'} ({agreed['items']:,} items); "
            f"Fleiss' kappa {'undefined' if kappa is None else f'{kappa:.3f}'} ({agreed['fleiss_items']:,} items)."
        )
    return lines


def study_tables(status: dict[str, Any], names: RunNames, first_judge: str = "") -> list[ReportTable]:
    runs, stem = status.get("runs", []), f"human-{status['study']}"
    crowd = {each["name"] for each in status.get("participants", ())}
    provisional = [_PROVISIONAL] if any(run["human"] and not run["settled"] for run in runs) else []
    from_votes = [
        _acceptability(stem, runs, names),
        by_task_table(f"{stem}-by-task", [(names.runs[run["run"]], _human(run)) for run in runs], names),
        *_judges(stem, runs, names, first_judge),
        _metrics(stem, status.get("metrics", []), provisional=bool(provisional)),
    ]
    tables = [
        *(replace(table, warnings=provisional) for table in from_votes),
        *preference_tables(stem, status, names),
        _annotators(stem, [each for each in status["annotators"] if each["name"] not in crowd]),
    ]
    return [table for table in tables if table.rows]


def _share(figure: Mapping[str, Any] | None, **more: Any) -> Cell:
    return Cell.number(figure["value"], 2, (figure["low"], figure["high"]), **more) if figure else Cell("–")


def _human(run: Mapping[str, Any]) -> Cell:
    if not run["human"]:
        return Cell("–")
    return _share(run["human"], note=f"n = {run['human']['items']:,} compounds", warning=_provisional(run))


def _provisional(run: Mapping[str, Any]) -> str:
    missing = run["missing_votes"]
    return "" if run["settled"] else f"provisional: {missing:,} {'vote is' if missing == 1 else 'votes are'} missing"


def _acceptability(stem: str, runs: list[dict[str, Any]], names: RunNames) -> ReportTable:
    keys = ("samples", "empty", "ties", "unjudged", "missing_votes")
    rows = [
        [
            *(run_cell(names, run["run"]), task_cell(names, run["run"]), _human(run)),
            *(Cell.number(run[key], 0) for key in keys),
        ]
        for run in runs
    ]
    explained = {
        "Human": (
            "The percentage of answers that most voters accepted, with its 95% interval over the n compounds. A "
            "provisional score stays off the leaderboard."
        ),
        "Answers": "How many of the system's answers are in the study.",
        "Empty": "Answers without any text. They count as rejected, and nobody votes on them.",
        "Ties": "Answers with as many votes for as against. They count as half accepted.",
        "Unjudged": "Answers that have no vote yet. They have no part in the score.",
        "Missing votes": "Votes that were asked for and are not in yet.",
    }
    csv_header = ["Run", "Task", "Human", "Samples", "Empty", "Ties", "Unjudged", "Missing votes"]
    header, notes = ["System", "Task", *explained], names.abbreviations(run["run"] for run in runs)
    table = ReportTable(
        stem, "Acceptable paraphrases (%)", header, rows, notes, explained=explained, csv_header=csv_header
    )
    return with_constant_in_caption(table, "Task")


def _judges(stem: str, runs: list[dict[str, Any]], names: RunNames, first: str) -> list[ReportTable]:
    """One table for each judge. Its name must mean the same judge in every report, so only the first has no hash."""
    by_judge = defaultdict(list)
    for run in runs:
        if run["judge"]:
            by_judge[run["judge"]["signature"]].append(run)
    return [
        _judge(f"{stem}-judge" + (f"-{digest(judge, length=6)}" if judge != first else ""), judge, judged, names)
        for judge, judged in by_judge.items()
    ]


def _judge(name: str, signature: str, runs: list[dict[str, Any]], names: RunNames) -> ReportTable:
    several_tasks, rows = len({names.data(run["run"]) for run in runs}) > 1, []
    for run in runs:
        judge, system = run["judge"], names.system(run["run"])
        note = "; ".join(filter(None, [system.settings, names.data(run["run"]) if several_tasks else ""]))
        rows.append(
            [
                *(Cell(system.name, note=note, for_csv=Cell(run["name"], note=run["task"])), _share(judge)),
                *(Cell.number(judge.get("unclear", judge.get(LEFT_OUT)), 0), Cell.number(judge["compared"], 0)),
                Cell.number(judge["agreement"], 3, warning=_provisional(run)),
                *(Cell.number(judge["kappa"], 3), _share(judge["corrected"])),
            ]
        )
    treatment = "count as no" if Signature.parse(signature).counts_unclear_as_no else "have no part in its score"
    explained = {
        label(JUDGE): "The percentage of all the system's answers that the judge accepted, with its 95% interval.",
        "Unclear": f"Answers for which the judge said neither yes nor no. They {treatment}.",
        "Compared": "Answers that have a clear verdict from both the judge and people.",
        "Agreement": "The share of the compared answers on which the judge agrees with people, from 0 to 1.",
        "Kappa": "The agreement beyond chance, where 1 is perfect and 0 is chance.",
        "Corrected": "The corrected estimate, which needs enough votes on 10 compounds or more.",
    }
    caption, notes = (
        f"The model judge {Signature.parse(signature).judge} beside people",
        [_CORRECTED, f"Signature: {signature}"],
    )
    return ReportTable(
        name, caption, ["System", *explained], rows, notes, explained=explained, csv_header=["Run", *explained]
    )


def _metrics(stem: str, metrics: list[dict[str, Any]], *, provisional: bool) -> ReportTable:
    warning = "provisional" if provisional else ""
    rows = [
        [Cell(label(each["metric"])), Cell.number(each["auc"], 3, warning=warning), Cell.number(each["units"], 0)]
        for each in metrics
    ]
    explained = {
        "AUC": "The chance that the metric scores an accepted paraphrase above a rejected one. Guessing gives 0.5.",
        "Items": "The paraphrases that have both a score and a majority.",
    }
    caption = "How well the metrics predict the votes"
    return ReportTable(f"{stem}-metrics", caption, ["Metric", *explained], rows, explained=explained)


def _annotators(stem: str, people: list[dict[str, Any]]) -> ReportTable:
    rows = [
        [
            Cell(each["name"], note="excluded" if each["excluded"] else ""),
            *work_cells(each),
            Cell(", ".join(_SOURCES.get(s, s) for s in each["sources"]), for_csv=Cell(", ".join(each["sources"]))),
        ]
        for each in people
    ]
    header = ["Annotator", *WORK_HEADER, "Through"]
    explained = {**WORK_EXPLAINED, "Through": "How the answers came in."}
    return ReportTable(f"{stem}-annotators", "Annotators", header, rows, explained=explained)
