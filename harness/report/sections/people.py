"""Studies as tables, for the report and for `annotate status`. They are made from a study's status in JSON."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.analysis.groups import grouped
from harness.analysis.names import RunNames, run_name, system_names
from harness.analysis.novelty import GO_WITH_THE_DATA
from harness.analysis.ranking import label
from harness.core.records import JUDGE, LEFT_OUT, digest
from harness.core.run_settings import settings_of
from harness.core.runs import Run
from harness.core.signatures import Signature
from harness.core.text import counted, figure_text, joined, with_full_stop
from harness.people.annotators import CROWD, PAGE
from harness.people.status import study_status
from harness.report.parts import Cell, Material, ReportTable, Section
from harness.store.studies import Study
from harness.store.votes import Ballots, Participants
from harness.store.workspace import Workspace

_PROVISIONAL = "Provisional: some items have no more than half of their votes, so the figures may still change."
_SOURCES = {PAGE: "the built-in page", "argilla": "Argilla", "file": "a sheet", "mturk": "MTurk", CROWD: "Prolific"}
_WORK = ["Answers", "Skipped", "Agreement with the rest", "Checks passed", "Median seconds"]


def study_sections(material: Material) -> list[Section]:
    """Annotators' names are left out, since reports get published."""
    store, shown, sections = material.store, material.names.runs.keys(), []
    judges = {row.run.id: board.signatures.get(JUDGE, "") for board in material.boards for row in board.all_rows}
    for study in Ballots(store).studies():
        status = {}
        if not shown.isdisjoint(study.runs):
            with store.sparing("study", study.id):
                status = study_status(store, study, judges)
        if not (status and (status["votes"]["cast"] or status.get("preference_judges"))):
            continue
        status["runs"] = [run for run in status.get("runs", ()) if run["run"] in shown]
        for figures in [status["preferences"], *status.get("preference_judges", ())] if study.matches else []:
            figures["pairs"] = [pair for pair in figures["pairs"] if shown >= {pair["run"], pair["other"]}]
            figures["rankings"] = [each for each in figures["rankings"] if shown >= {r["run"] for r in each["runs"]}]
        status["annotators"] = _numbered(store, study, status["annotators"])
        del status["participants"]
        tables = study_tables(status, material.names, Ballots(store).first_judge(study))
        tables = [replace(table, caption=f"{table.caption}, in the study “{study.name}”") for table in tables]
        text, kind = describe(status), "Human judgement" if status["votes"]["cast"] else "Model-labelled preferences"
        if absent := len(set(study.runs) - shown):
            text.append(f"This report leaves out {absent} of the study's runs. The counts above cover all of them.")
        sections.append(Section(f"human-{study.id}", f"{kind}: {study.name}", text, tables, data=status))
    return sections


def _numbered(store: Workspace, study: Study, annotators: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A1 is the first who answered, and those who only joined come last. So the order tells nothing of the names."""
    joined = [each.annotator for each in Participants(store.db, study.id).all()]
    names = dict.fromkeys([*Ballots(store).current_votes(study.id).arrivals(), *joined])
    place = {name: at for at, name in enumerate(names)}
    in_order = sorted(annotators, key=lambda each: place[each["name"]])
    return [{**each, "name": f"A{at}"} for at, each in enumerate(in_order, 1)]


def describe(status: dict[str, Any]) -> list[str]:
    votes, noun = status["votes"], "paraphrase" if status["kind"] == "write" else "vote"
    lines = [
        with_full_stop(f"The question is “{status['question']}”")
        + f" The study has {counted(status['units'], 'item')} and asks for {counted(votes['wanted'], noun)}: "
        f"{counted(votes['cast'], 'is', 'are')} in, and {counted(votes['missing'], 'is', 'are')} missing."
    ]
    if votes["surplus"]:
        lines.append(f"Surplus: {counted(votes['surplus'], noun)} went beyond what an item needs, and did not count.")
    if (agreed := status.get("agreement")) and agreed["items"]:
        lines.append(
            "The annotators' agreement, where 1 is perfect and 0 is chance: "
            f"Krippendorff's alpha {figure_text(agreed['krippendorff_alpha'])} ({counted(agreed['items'], 'item')}); "
            f"Fleiss' kappa {figure_text(agreed['fleiss_kappa'])} ({counted(agreed['fleiss_items'], 'item')})."
        )
    return lines


def study_tables(status: dict[str, Any], names: RunNames, first_judge: str = "") -> list[ReportTable]:
    """A table's name must mean the same judge in every report, so only that of `first_judge` has no hash."""
    runs, stem = status.get("runs", []), f"human-{status['study']}"
    by_judge = grouped((run for run in runs if run["judge"]), lambda run: run["judge"]["signature"])
    tables = [_acceptability(stem, runs, names), _by_task(f"{stem}-by-task", runs, names)]
    for judge, judged in by_judge.items():
        name = f"{stem}-judge" if judge == first_judge else f"{stem}-judge-{digest(judge, length=6)}"
        tables.append(_judge(name, judge, judged, names))
    is_provisional = any(run["human"] and not run["settled"] for run in runs)
    tables.append(_metrics(stem, status.get("metrics", []), "provisional" if is_provisional else ""))
    judges = status.get("preference_judges", [])
    if "preferences" in status and (status["votes"]["cast"] or not judges):
        tables += _preferences(stem, status["preferences"], "people", [], names)
    for number, figures in enumerate(judges, 1):
        tables += judge_tables(f"{stem}-judge-{number}", figures, names)
    crowd = {each["name"] for each in status.get("participants", ())}
    tables.append(_annotators(stem, [each for each in status["annotators"] if each["name"] not in crowd]))
    unsettled = {table.name for table in tables for row in table.rows for cell in row if cell.warning}
    return [replace(each, warnings=[_PROVISIONAL]) if each.name in unsettled else each for each in tables if each.rows]


def _system(names: RunNames, run_id: str, more: str = "") -> Cell:
    return Cell(names.system[run_id].name, note=joined("; ", names.system[run_id].settings, more))


def _share(figure: Mapping[str, Any] | None, **more: Any) -> Cell:
    return Cell.number(figure["value"], 2, (figure["low"], figure["high"]), **more) if figure else Cell("–")


def _human(run: Mapping[str, Any]) -> Cell:
    return _share(run["human"], note=f"n = {counted(run['compounds'] or 0, 'compound')}", warning=_provisional(run))


def _provisional(run: Mapping[str, Any]) -> str:
    return "" if run["settled"] else f"provisional: {counted(run['missing_votes'], 'vote is', 'votes are')} missing"


def _acceptability(stem: str, runs: list[dict[str, Any]], names: RunNames) -> ReportTable:
    rows = []
    for run in runs:
        counts = [Cell.number(run[key], 0) for key in ("samples", "empty", "ties", "unjudged", "missing_votes")]
        rows.append([_system(names, run["run"]), Cell(names.data[run["run"]]), _human(run), *counts])
    explained = {
        "Human": "The percentage of answers that most voters accepted, with its 95% interval over the n compounds.",
        "Answers": "How many of the system's answers are in the study.",
        "Empty": "Answers without any text. They count as rejected, and nobody votes on them.",
        "Ties": "Answers with as many votes for as against. They count as half accepted.",
        "Unjudged": "Answers that have no vote yet. They have no part in the score.",
        "Missing votes": "Votes that were asked for and are not in yet.",
    }
    header, notes = ["System", "Task", *explained], names.abbreviations(run["run"] for run in runs)
    table = ReportTable(stem, "Acceptable paraphrases (%)", header, rows, notes, explained=explained)
    return table.with_constant_in_caption("Task")


def _by_task(name: str, judged: list[dict[str, Any]], names: RunNames) -> ReportTable:
    """The table of Coil & Shwartz, with familiar compounds beside novel ones. It has no rows if there is one task."""
    cells, runs = {run["run"]: _human(run) for run in judged}, [names.runs[run["run"]] for run in judged]
    by_task = sorted(runs, key=lambda run: (run.task, run.provenance.data.name), reverse=True)
    titles = list(dict.fromkeys(names.data[run.id] for run in by_task))
    settings = dict(zip(cells, settings_of(runs), strict=True))

    def system_of(run: Run) -> Hashable:
        own = frozenset(pair for pair in settings[run.id].items() if pair[0] not in GO_WITH_THE_DATA)
        return own if run.spec.generated or run.spec.is_published else run.name

    further = lambda run: frozenset(settings[run.id].items()), lambda run: run.item_set.limit, lambda run: run.id
    lines = _lines(runs, (system_of, *further), names) if len(titles) > 1 else []
    were_parted = len(lines) > len(set(map(system_of, runs)))
    systems = system_names([line[0] for line in lines], without=() if were_parted else GO_WITH_THE_DATA)
    rows = []
    for line, system in zip(lines, systems, strict=True):
        found, examples = {}, {run.id: settings[run.id].get("examples") for run in line}
        for run_id, own in examples.items():
            note = own.words if own and len(set(examples.values())) > 1 else ""
            found[names.data[run_id]] = replace(cells[run_id], note=joined("; ", cells[run_id].note, note))
        first = Cell(" / ".join(dict.fromkeys(map(run_name, line))), note=system.settings)
        rows.append([first, *(found.get(title, Cell("–")) for title in titles)])
    notes = [
        "Each figure is the percentage of answers that people accepted, with its 95% interval.",
        "The runs in a row differ at most in their examples and samples, or are predictions with the same name.",
        *names.abbreviations(cells),
    ]
    return ReportTable(name, "Acceptability by task (%)", ["System", *titles], rows, notes)


def _lines(runs: Sequence[Run], keys: Sequence[Callable[[Run], Hashable]], names: RunNames) -> list[list[Run]]:
    """The runs of each row. They share the first key, and further ones where two runs would claim one cell."""
    lines = []
    for line in grouped(runs, keys[0]).values():
        lines += _lines(line, keys[1:], names) if len({names.data[run.id] for run in line}) < len(line) else [line]
    return lines


def _judge(name: str, signature: str, runs: list[dict[str, Any]], names: RunNames) -> ReportTable:
    signed, several_tasks = Signature.parse(signature), len({names.data[run["run"]] for run in runs}) > 1
    rows = []
    for run in runs:
        judge, system = run["judge"], _system(names, run["run"], names.data[run["run"]] if several_tasks else "")
        counts = [Cell.number(judge.get("unclear", judge.get(LEFT_OUT)), 0), Cell.number(judge["compared"], 0)]
        agreement = [Cell.number(judge["agreement"], 3, warning=_provisional(run)), Cell.number(judge["kappa"], 3)]
        rows.append([system, _share(judge), *counts, *agreement, _share(judge["corrected"])])
    treatment = "count as no" if signed.counts_unclear_as_no else "have no part in its score"
    explained = {
        label(JUDGE): "The percentage of all the system's answers that the judge accepted, with its 95% interval.",
        "Unclear": f"Answers for which the judge said neither yes nor no. They {treatment}.",
        "Compared": "Answers that have a clear verdict from both the judge and people.",
        "Agreement": "The share of the compared answers on which the judge agrees with people, from 0 to 1.",
        "Kappa": "The agreement beyond chance, where 1 is perfect and 0 is chance.",
        "Corrected": "This estimate needs enough votes on 10 compounds or more.",
    }
    corrected = "“Corrected” estimates people's score on all the answers, from the judge's score and its known errors."
    notes = [corrected, f"Signature: {signature}"]
    caption = f"The model judge {signed.judge} beside people"
    return ReportTable(name, caption, ["System", *explained], rows, notes, explained=explained)


def _metrics(stem: str, metrics: list[dict[str, Any]], warning: str) -> ReportTable:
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


def judge_tables(stem: str, judge: dict[str, Any], names: RunNames) -> list[ReportTable]:
    notes = [
        f"The judge saw {counted(judge['units'], 'pair')} in both orders. Its two answers differed for "
        f"{judge['inconsistent']:,} (counted as ties), and one was unclear for {judge['unclear']:,} (left out)."
    ]
    if judge["compared"]:
        notes.append(f"It agreed with {judge['agreement']:.1%} of people's votes (n = {judge['compared']:,}).")
    notes.append(f"Signature: {judge['signature']}")
    return _preferences(stem, {**judge, "chose_a": None}, f"{judge['judge']} (model-labelled)", notes, names)


def _preferences(stem: str, figures: dict[str, Any], who: str, more: list[str], names: RunNames) -> list[ReportTable]:
    """The win rates, with the notes in `more`, and a ranking for each set of data."""
    pairs, rows = figures["pairs"], []
    counts = {"Wins": "wins", "Ties": "ties", "Losses": "losses", "Compounds": "compounds", "Missing": "missing_votes"}
    for pair in pairs:
        sides = [_system(names, pair["run"]), _system(names, pair["other"]), Cell(names.data[pair["run"]])]
        rate = _share(pair["win_rate"], warning="" if pair["settled"] else "provisional")
        rows.append([*sides, rate, *(Cell.number(pair[key], 0) for key in counts.values())])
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
            f"Of {counted(matches, 'pair')}, {same:,} had the same text twice (a tie), and {empty:,} had an empty "
            "output (a loss). Such a pair was not put to the vote, and counts as if all its votes had agreed."
        )
    if figures["chose_a"] is not None:
        notes.append(f"Of the votes that chose a side, {figures['chose_a']:.1f}% chose A. The sides are shuffled.")
    header, caption = ["System", "Against", "Task", "Win rate", *counts], f"Win rates (%), by {who}"
    table = ReportTable(f"{stem}-win-rates", caption, header, rows, notes + more, explained=explained)
    rankings = [_ranking(f"{stem}-ranking-{at}", each, who, names) for at, each in enumerate(figures["rankings"], 1)]
    return [table.with_constant_in_caption("Task"), *rankings]


def _ranking(name: str, ranking: dict[str, Any], who: str, names: RunNames) -> ReportTable:
    runs, warning, rows = ranking["runs"], "" if ranking["settled"] else "provisional", []
    has_intervals = runs[0]["low"] is not None
    for run in runs:
        strength = Cell.number(run["strength"], 2, (run["low"], run["high"]) if has_intervals else (), warning=warning)
        rows.append([Cell.number(run["rank"], 0), _system(names, run["run"]), strength])
    meaning = "The Bradley-Terry strength, by which a lead of 1 predicts a win rate of 73%. " + (
        "The 95% interval comes from a jackknife over the compounds."
        if has_intervals
        else "An interval needs 10 compounds whose results differ, and no run that always wins or always loses."
    )
    caption, header = f"Ranking by {who}: {names.data[runs[0]['run']]}", ["Rank", "System", "Strength"]
    return ReportTable(name, caption, header, rows, explained={"Strength": meaning})


def _annotators(stem: str, people: list[dict[str, Any]]) -> ReportTable:
    rows = []
    for each in people:
        sources = Cell(", ".join(_SOURCES.get(source, source) for source in each["sources"]))
        rows.append([Cell(each["name"], note="excluded" if each["excluded"] else ""), *_work(each), sources])
    explained = {
        "Answers": "The votes or paraphrases that the annotator gave.",
        "Agreement with the rest": "The share of the others' votes on the same items that equal this annotator's.",
        "Checks passed": "Checks are items with a known answer, which are there to reveal careless work.",
        "Median seconds": "The usual time for one answer, where it is known.",
        "Through": "How the answers came in.",
    }
    return ReportTable(f"{stem}-annotators", "Annotators", ["Annotator", *_WORK, "Through"], rows, explained=explained)


def participants_table(crowd: list[dict[str, Any]]) -> ReportTable:
    """It has the participants' ids, so no report shows it."""
    rows = [[Cell(each["id"]), Cell(each["state"]), *_work(each), Cell("; ".join(each["review"]))] for each in crowd]
    states = ", ".join(f"{count:,} {state}" for state, count in Counter(each["state"] for each in crowd).items())
    to_review = sum(bool(each["review"]) for each in crowd)
    note = f"{states}. {len(rows) - to_review:,} to approve and {to_review:,} to review; --lists DIR writes both lists."
    header = ["Participant", "State", *_WORK, "Reasons to review"]
    return ReportTable("participants", "Participants from Prolific", header, rows, [note])


def _work(work: dict[str, Any]) -> list[Cell]:
    return [
        Cell.number(work["votes"], 0, note=f"{work['surplus']:,} surplus" if work["surplus"] else ""),
        Cell.number(work["skipped"], 0),
        Cell.number(work["agreement"], 3),
        Cell(f"{work['checks_passed']} of {work['checks']}" if work["checks"] else "–"),
        Cell.number(work["median_seconds"], 1),
    ]
