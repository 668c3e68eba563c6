"""A board as a section of the report: its table, its figures, and its rows for programs."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from typing import Any

from harness.analysis.groups import group_score_json, votes_in
from harness.analysis.names import SystemName, model_name
from harness.analysis.ranking import PUBLISHED_HUMAN, Board, BoardRow, label, p_text, peoples_line
from harness.analysis.scores import can_lead, merit, seed_sd, seeds_note
from harness.core.provenance import BY_OTHERS
from harness.core.records import HUMAN, JUDGE, PROBE_LEFT_OUT, Score
from harness.core.run_settings import Setting, settings_of
from harness.core.stats import ALPHA, Gap
from harness.core.text import joined
from harness.judges.local_judge import judge_note
from harness.report.parts import Bars, Cell, Figure, Material, ReportTable, Section, TableColumn
from harness.report.render.figures import BLUE, COLOURS, VERMILION, Mark, Plane, RowChart, row_chart
from harness.report.sections.findings import finding, one_seed_note, row_warnings, so_many, what_was_tested
from harness.runs.result import TOLERATED_SHARE, details_of

_TEST = f"a paired t-test at p < {ALPHA}, corrected for the number of rows"
_SUSPECT = (
    "A suspect answer is a reply in which it is not clear which part is the answer, such as one with an apology or a "
    "preamble. It is scored all the same."
)
_ID = "Commands such as `harness show` take this id."
_COUNTS = {
    "Answered": "How many of the items have an answer.",
    "Answers each": "How many answers the system gave for each item.",
    "Failed": "Requests that ended in an error. They are not scored.",
    "Empty": "Replies in which no answer was found. They are scored as wrong.",
    "Cut off": "Replies that stopped at the limit on tokens.",
    "Refused": "Replies in which the model declined to answer.",
    "Suspect": _SUSPECT,
    "Tokens": "The tokens of all prompts and replies, where the server reported them.",
}
_SCORE_COUNTS = {
    PROBE_LEFT_OUT: "A probe leaves an item out if it lacks a sentence, a vector or a synonym for it.",
    "only_listing_words": "A word list is an answer that only lists words or topics. Its Meaning is 0.",
    "too_long": "An overlong answer had to be cut short before its Meaning could be computed.",
    "unanswered": "An unanswered item has an output that the scorer could not read, which counts as the worst answer.",
    "unclear": "In an unclear verdict, the judge said neither yes nor no. It is left out, unless noted.",
    "split": "A split verdict is one on which the judges of a panel disagree.",
    "without_repeats": (
        "The data has no counts, so references are ranked by how often they are repeated. In an unranked reference "
        "list none is repeated, and all have the full weight."
    ),
}
_FORM = {
    "both_nouns": "The percentage of answers that name every word of the compound.",
    "echo": "The percentage of answers that only repeat the compound.",
    "distinct": "The percentage of a compound's answers that differ from each other.",
    "words": "The mean length of an answer in words.",
}
"""These describe the form of paraphrases, and say nothing of whether they are right."""
_BASELINES = {
    "baseline:template": (
        "The template baseline understands nothing. It puts the two nouns into one fixed phrase, as in “oil of olive”."
    ),
    "baseline:frequent": "The frequent baseline understands nothing. It uses the training data's commonest phrases.",
    "baseline:semeval": (
        "The SemEval baseline understands nothing. It puts the two nouns into fixed phrases, such as “oil of olive” "
        "and “oil in olive”."
    ),
}
_POINT, _BASELINE_LINE = Mark(BLUE, "o"), Mark(VERMILION, dash="--")
_GREY_LINE = Mark("#666666", dash="--")
"""The baseline in a scatter plot, where every colour stands for a system."""

_Papers = Sequence[Mapping[str, Any]]
_Columns = list[TableColumn]


def board_section(board: Board, paper_keys: Sequence[str]) -> Section:
    """`paper_keys` are the scores that the LaTeX tables show. The default is the main scores."""
    tables = [_leaderboard(board, rows, paper_keys) for rows in (board.rows, board.unranked) if rows]
    tables += breakdowns(board.slug, {str(row.system): details_of(row.results) for row in board.rows})
    data = {
        "task": board.run.task,
        "data": board.run.provenance.data.name,
        "split": board.run.item_set.split,
        "title": board.title,
        "finding": str(finding(board)),
        "signatures": board.signatures,
        "published": board.published,
        "people": peoples_line(board.rows) or peoples_line(board.unranked) or None,
        "rows": [_row_json(board, row) for row in board.rows],
        "unranked": [_row_json(board, row) for row in board.unranked],
    }
    section = Section(board.slug, board.title, (), tables, board_figures(board), data, board.data_notes)
    return replace(section, in_methods=_shared_notes(board, board.rows))


def _leaderboard(board: Board, rows: list[BoardRow], paper_keys: Sequence[str]) -> ReportTable:
    """Each column is built once. The page shows the main ones and folds the others away, and a paper takes a few."""
    is_ranked = rows is board.rows
    stem = board.slug if is_ranked else f"{board.slug}-unranked"
    lead, papers = board.lead if is_ranked else None, _lines_below(board, rows)
    own = [key for key in board.main_scores if any(key in row.scores or key in row.scored.scores for row in rows)]
    own.sort(key=lambda key: key != lead)
    keys = list(dict.fromkeys([*own, *(key for paper in papers for key in paper["scores"])]))

    rank = [TableColumn("Rank", [Cell.number(row.rank, 0) for row in rows])] if lead else []
    cited = [
        Cell(p["system"], note=joined("; ", _source(p, "published, not measured here"), p.get("note"))) for p in papers
    ]
    system = TableColumn("System", list(map(system_cell, rows)), cited=cited)
    scores = {key: _score_column(board, rows, key, papers) for key in (*board.columns, *keys)}
    tests, form = _test_columns(board, lead) if lead else [], _form_columns(rows)

    warnings = [row_warnings(board, row) for row in rows]
    shared = [each for each in warnings[0] if len(rows) > 1 and all(each in own for own in warnings)]
    warned = _changed(system, warning=[" ".join(each for each in own if each not in shared) for own in warnings])
    main = [*(scores[key] for key in keys), *([] if board.main_scores else form)]
    further = [scores[key] for key, column in board.columns.items() if not can_lead(column.score)]
    further = [_changed(each, best=[False] * len(rows)) for each in further] + (form if board.main_scores else [])
    has_coverage = any(column.score.coverage_of for column in board.columns.values())
    caption = "Coverage and other scores" if has_coverage else "Other scores"
    more = [ReportTable.of(f"{stem}-scores", caption, [system, *further])] if further else []
    in_paper = {key: scores[key] for key in [key for key in paper_keys if key in board.columns] or own}
    in_paper |= {key: scores[key] for key in keys if key == PUBLISHED_HUMAN and HUMAN in in_paper}
    settings, ids = _all_settings(rows), [Cell(row.id) for row in rows]
    listed = [system, TableColumn("Settings", list(map(Cell, settings))), TableColumn("Id", ids, _ID)]
    return ReportTable.of(
        stem,
        board.title if is_ranked else f"{board.title}: incomplete and limited runs, which are not ranked",
        [*rank, warned, *main[:1], *tests, *main[1:]],
        cited=len(papers),
        notes=[*_notes(board, rows, lead, papers), *_signature_notes(board, keys)],
        explained={column.heading: column.explanation for column in (*main, *tests)},
        warnings=[*shared, *_judge_warnings(board, keys)],
        records=[*(_row_record(board, row) for row in rows), *map(_paper_record, papers)],
        more=[*more, *_count_tables(stem, rows)],
        folded=[ReportTable.of(f"{stem}-settings", "All settings", listed)],
        for_paper=_for_paper(board, rows, [*rank, system], in_paper, form),
        bars=_bars(board, lead) if lead else None,
        keywords=[f"{row.name} {row.run.model} {row.id} {words}" for row, words in zip(rows, settings, strict=True)],
    )


def _lines_below(board: Board, rows: Sequence[BoardRow]) -> _Papers:
    """The rows that are no runs: people's line, which has no citation, and the figures that papers give."""
    line = {key: value for key, value in peoples_line(rows).items() if key in board.columns}
    apart = {HUMAN: PUBLISHED_HUMAN} if HUMAN in board.columns else {}
    papers = [{**each, "scores": {apart.get(k, k): v for k, v in each["scores"].items()}} for each in board.published]
    return [*([{"system": "People", "scores": line}] if line else []), *(papers if rows is board.rows else ())]


def _source(line: Mapping[str, Any], if_published: str) -> str:
    return if_published.format_map(line) if "citation" in line else "from the data"


def _line_notes(board: Board, lines: _Papers, published: Callable[[str], str]) -> list[str]:
    notes = (published(line["citation"]) if "citation" in line else board.about.people for line in lines)
    return [note for note in dict.fromkeys(notes) if note]


def _changed(column: TableColumn, **fields: Sequence[Any]) -> TableColumn:
    """The column with other values in these fields of its cells."""
    cells = [replace(cell, **{name: each[at] for name, each in fields.items()}) for at, cell in enumerate(column.cells)]
    return replace(column, cells=cells)


def system_cell(row: BoardRow) -> Cell:
    seeds, origin = f"{len(row.seeds)} seeds" if row.seeds else "", BY_OTHERS if row.run.provenance.citation else ""
    return Cell(row.system.name, note=joined("; ", _unsaid_model(row), row.system.settings, seeds, origin))


def _unsaid_model(row: BoardRow) -> str:
    """The model, if the user's name for the run does not say it."""
    model = model_name(row.run)
    return model if row.run.spec.identity and row.is_system and model not in str(row.system) else ""


def _score_column(board: Board, rows: Sequence[BoardRow], key: str, papers: _Papers) -> TableColumn:
    """Coverage has no best value, as it depends on the number of samples. Nor has a score that only one row has."""
    merits = [merit(score) for row in rows if (score := row.scores.get(key)) and not score.coverage_of]
    best, cells = max(merits) if len(merits) > 1 and rows is board.rows else None, []
    for row in rows:
        gap, score = row.against_baseline.get(key), row.scores.get(key)
        symbol = "†" if gap and not gap.significantly_better else ""
        cells.append(replace(_score_cell(board, row, key), symbol=symbol, best=bool(score and merit(score) == best)))
    cited = []
    for paper in papers:
        value, is_ours = paper["scores"].get(key), "citation" not in paper and key in board.columns
        places = board.columns[key].score.digits if is_ours else 0
        cited.append(Cell.number(value, places) if is_ours or value is None else Cell(f"{value:g}", value))
    only_cited = "Only the published rows have this score. It is as their authors measured it."
    explanation = board.columns[key].explanation if key in board.columns else only_cited
    return TableColumn(board.heading(key), cells, explanation, cited)


def _score_cell(board: Board, row: BoardRow, key: str) -> Cell:
    if unlike := row.unlike_score(key):
        why = "on other items or settings" if row.run.spec.is_static else "computed with other settings"
        return Cell.score(unlike, warning=joined("; ", f"{why}, so not compared", unlike.caveat), group="unlike")
    if not (score := row.scores.get(key)):
        return Cell("–")
    items, warning = "", score.caveat
    if (own := row.uncut.get(key)) and len(own.per_item) > len(score.per_item):
        items = f"{own.value:.{own.digits}f} on its own {so_many(board, len(own.per_item))}"
    if tally := board.columns[key].tally:
        votes, wanted = votes_in(tally, (member.run for member in row.members))
        items = so_many(board, len(score.per_item))
        warning = f"{wanted - votes:,} of {wanted:,} votes are missing" if votes < wanted else ""
    note = joined("; ", items, seeds_note(score, len(row.members)))
    return Cell.score(score, note=note, warning=warning, group=row.scored.sampling if score.coverage_of else "")


def _test_columns(board: Board, lead: str) -> list[TableColumn]:
    def verdict(row: BoardRow, gap: Gap | None) -> Cell:
        if gap is None:
            return Cell("–")
        text = "Not significant" if not gap.significant else "Better" if gap.significantly_better else "Worse"
        return Cell(text, gap.difference, note=f"{gap.difference:+.{row.scores[lead].digits}f}, {p_text(gap.p_value)}")

    score, rows, columns = board.in_a_sentence(lead), board.rows, []
    if any(row.against_best for row in rows):
        explanation = (
            f"The gap to the first row on {score}, and whether it is more than chance ({_TEST}). “Not significant” "
            "means that these items cannot tell the two apart, not that they are equally good."
        )
        cells = [Cell("Best", 0), *(verdict(row, row.against_best) for row in rows[1:])]
        columns.append(TableColumn("Against the best", cells, explanation))
    if any(lead in row.against_baseline for row in rows):
        cells = [Cell("Baseline", 0) if r is board.baseline else verdict(r, r.against_baseline.get(lead)) for r in rows]
        columns.append(TableColumn("Against the baseline", cells, f"The same test of {score}, against the baseline."))
    return columns


def _form_columns(rows: Sequence[BoardRow]) -> list[TableColumn]:
    """The figures that a task computes from its answers."""
    has_answers = any(row.scored.result.samples for row in rows)
    details = [details_of(row.results) for row in rows] if has_answers else []
    keys = dict.fromkeys(key for each in details for key, value in each.items() if isinstance(value, int | float))
    declared = {key: heading for row in rows for key, (heading, _) in row.run.provenance.task.detail_labels.items()}
    unknown = "A figure that the task computes from the answers."
    cells = {key: [Cell.number(each.get(key), 1) for each in details] for key in keys}
    return [TableColumn(declared.get(key) or label(key), cells[key], _FORM.get(key, unknown)) for key in keys]


def _count_tables(stem: str, rows: Sequence[BoardRow]) -> list[ReportTable]:
    if not any(row.scored.result.samples for row in rows):
        return []
    costs = [cost for row in rows for cost in (row.totals.cost, row.totals.judge_cost) if cost and cost.usd != 0]
    cost = {"Cost": "What the answers cost, in US dollars, whichever command bought them."}
    explained = _COUNTS | cost if costs else _COUNTS
    notes = ["The counts of several seeds are added up."] if any(row.seeds for row in rows) else []
    notes += dict.fromkeys(f"Prices: {price}." for cost in costs for price in cost.prices)
    if any(cost.unpriced for cost in costs):
        notes.append("A cost is unknown where the model has no known price, or the server reported no tokens.")
    cells = [[system_cell(row), *_count_cells(row)[: len(explained)]] for row in rows]
    return [ReportTable(f"{stem}-counts", "Counts and cost", ["System", *explained], cells, notes, explained=explained)]


def _count_cells(row: BoardRow) -> list[Cell]:
    totals, tokens, result = row.totals, row.totals.tokens, row.scored.result
    judge = f"and {totals.judge_cost} for the judge" if totals.judge_cost and totals.judge_cost.usd != 0 else ""
    return [
        Cell(f"{len(result.outputs):,} of {totals.counts['items']:,}", len(result.outputs)),
        Cell("one for each reference" if row.scored.samples == "refs" else row.scored.samples),
        *(Cell.number(totals.counts[key], 0) for key in ("failed", "empty", "truncated", "refused")),
        Cell.number(totals.counts["suspect"] if result.counts_suspects else None, 0),
        Cell.number(tokens.prompt + tokens.completion if tokens.requests > tokens.unreported else None, 0),
        Cell(str(totals.cost or "–"), totals.cost.usd if totals.cost else None, note=judge),
    ]


def _all_settings(rows: Sequence[BoardRow]) -> list[str]:
    found = []
    for row, own in zip(rows, settings_of([row.run for row in rows]), strict=True):
        if row.seeds:
            own["seed"] = Setting("seed", " and ".join(str(member.run.seed) for member in row.seeds))
        unsaid = ("model", "reading", "plugin", *(["fresh"] if row.run.take <= 0 else []))
        words = ", ".join(each.words for name, each in own.items() if name not in unsaid and each.label != "None")
        found.append(words if words and row.is_system else "–")
    return found


def _bars(board: Board, lead: str) -> Bars:
    """The scale starts at 0, or lower if an interval does, and ends at the score's usual maximum."""
    scores, baseline = [row.scores[lead] for row in board.rows if lead in row.scores], _baseline(board, lead)
    usual = 100 if scores[0].aggregator == "mean" and max(abs(score.value) for score in scores) > 1 else 1
    least, most = min(0, *(score.low for score in scores)), max(usual, *(score.high for score in scores))
    return Bars(2, least, most, baseline.value if baseline else None)


def _notes(board: Board, rows: Sequence[BoardRow], lead: str | None, papers: _Papers) -> list[str]:
    notes, items = [], board.about.items
    if lead:
        notes.append(f"The rows are ranked by {board.in_a_sentence(lead)}. The best value of each score is bold.")
        unlike = [row.unlike_score(lead) for row in rows if row.rank is None]
        if not all(unlike):
            is_final = board.columns[lead].name == HUMAN or all(row.run.display for row in rows)
            remedy = "" if is_final else " `harness rescore` adds a score to a run."
            notes.append(f"A run without {board.in_a_sentence(lead)} has no rank.{remedy}")
        if any(unlike):
            notes.append(
                "A score that was computed with other settings or items than its column's is not ranked or tested."
            )
    notes += _shared_notes(board, rows)
    if any("set of answers" in row.system.settings for row in rows):
        notes.append("A further set of answers comes from asking the same model the same questions again.")
    if any(row.scores for row in rows):
        notes.append(f"Brackets hold the 95% interval: how far a score might move with another choice of {items}.")
    if any(not gap.significantly_better for row in rows for gap in row.against_baseline.values()):
        notes.append(f"† The score is not significantly better than the baseline's ({_TEST}).")
    baselines = {**_BASELINES, **board.about.baselines}
    notes += dict.fromkeys(baselines[row.run.model] for row in rows if row.run.model in baselines)
    if any(row.seeds for row in rows):
        notes.append(
            "Runs that differ only in their seed share a row. It has their mean score, with the sample standard "
            "deviation (SD) over the seeds. Its interval and its tests also allow for another choice of seeds."
        )
    notes += one_seed_note(rows)
    if any(row.totals.counts["suspect"] for row in rows):
        notes.append(_SUSPECT)
    notes += _count_notes(score for row in rows for score in row.scores.values())
    notes += [
        f"Generated by others: the answers are from {citation}. They are scored as published, so a suspect one "
        "keeps any label or lead-in that it has."
        for citation in _origins(rows)
    ]
    return notes + _line_notes(board, papers, "The published rows are from {}.".format)


def _shared_notes(board: Board, rows: Sequence[BoardRow]) -> list[str]:
    sizes = sorted({len(row.scores[key].per_item) for row in rows for key in row.uncut})
    shared = f"{' or '.join(f'{size:,}' for size in sizes)} {board.about.items}"
    return [f"Systems that cover different items are ranked on the {shared} that all of them cover."] * bool(sizes)


def _judge_warnings(board: Board, keys: Iterable[str]) -> list[str]:
    judges = [column.score for key, column in board.columns.items() if key in keys and column.name == JUDGE]
    return list(dict.fromkeys(note for score in judges if (note := judge_note(score.signature))))


def _signature_notes(board: Board, keys: Iterable[str]) -> list[str]:
    scores = (row.scores.get(key) or row.unlike_score(key) for key in keys for row in board.rows + board.unranked)
    return [f"Signature: {each}" for each in dict.fromkeys(score.signature for score in scores if score)]


def _origins(rows: Sequence[BoardRow]) -> list[str]:
    return list(dict.fromkeys(row.run.provenance.citation for row in rows if row.run.provenance.citation))


def _count_notes(scores: Iterable[Score]) -> list[str]:
    names = dict.fromkeys(name for score in scores for name, count in score.counts.items() if count)
    return [_SCORE_COUNTS[name] for name in names if name in _SCORE_COUNTS]


def _has_many_unread(row: BoardRow, score: Score) -> bool:
    """Whether the scorer's counts are large enough to be noted in a paper's table or figure."""
    return max(score.counts.values(), default=0) > TOLERATED_SHARE * row.totals.counts["samples"]


def _for_paper(
    board: Board, rows: list[BoardRow], front: _Columns, scores: Mapping[str, TableColumn], form: _Columns
) -> ReportTable:
    """The same columns with marks in place of the tests, and with an interval for the first score alone.

    Flawed answers are noted only where their share is large enough for a run to warn of them.
    """
    lead, papers = board.lead if rows is board.rows else None, _lines_below(board, rows)
    all_by_others = len({row.run.provenance.citation for row in rows if row.is_system}) == 1
    system = _changed(
        front[-1],
        note=[joined(", ", _unsaid_model(row), row.system.settings) for row in rows],
        symbol=["‡" if row.run.provenance.citation and not all_by_others else "" for row in rows],
        warning=[" ".join(row_warnings(board, row, for_paper=True)) for row in rows],
    )
    columns = [*front[:-1], system]
    for at, (key, column) in enumerate(scores.items()):
        cells = [_paper_cell(cell, row, key, key == lead) for cell, row in zip(column.cells, rows, strict=True)]
        columns.append(replace(column, cells=[replace(cell, interval="") for cell in cells] if at else cells))
    cells = [cell for column in columns for cell in column.cells]
    symbols, seeds = {sign for cell in cells for sign in cell.symbol}, sorted({len(r.seeds) for r in rows if r.seeds})
    judges = [column for key, column in board.columns.items() if key in scores and column.name == JUDGE]
    has_suspects = any("suspect" in cell.warning for cell in cells)
    unshown = "" if lead in scores else ", which is not shown"
    notes = [
        *board.data_notes,
        f"Systems are ranked by {board.in_a_sentence(lead)}{unshown}." if lead else "",
        *(f"“{column.heading}” is {column.score.signed.judge}." for column in judges),
        "Brackets hold 95% intervals." if any(cell.interval for cell in cells) else "",
        "The best value of each score is bold." if any(cell.best for cell in cells) else "",
        f"Scores with a standard deviation (SD) are means over {' or '.join(map(str, seeds))} seeds." if seeds else "",
        *_shared_notes(board, rows),
        *one_seed_note(rows),
        "≈ Not significantly different from the best." if "≈" in symbols else "",
        "† Not significantly better than the baseline." if "†" in symbols else "",
        f"Significance is by {_TEST}." if {"≈", "†"} & symbols else "",
        *(f"{'' if all_by_others else '‡ '}Answers generated by {_short(each)}." for each in _origins(rows)),
        "In a suspect reply, it is unclear which part is the answer." if has_suspects else "",
        *_count_notes(s for row in rows for key in scores if (s := row.scores.get(key)) and _has_many_unread(row, s)),
        *_line_notes(board, papers, lambda citation: f"Published rows: {_short(citation)}."),
        *_signature_notes(board, scores),
    ]
    ranked, unranked = f"{board.about.title}, on {what_was_tested(board)}", f"{board.title}: runs that are not ranked"
    caption, columns = ranked if rows is board.rows else unranked, columns if scores else columns + form
    warnings = _judge_warnings(board, scores)
    return ReportTable.of(board.slug, caption, columns, len(papers), notes=notes, explained={}, warnings=warnings)


def _paper_cell(cell: Cell, row: BoardRow, key: str, is_lead: bool) -> Cell:
    if (score := row.scores.get(key)) and score.caveat and not _has_many_unread(row, score):
        cell = replace(cell, warning="")
    is_close = is_lead and row.against_best and not row.against_best.significant
    return replace(cell, symbol=f"≈{cell.symbol}") if is_close else cell


def _short(citation: str) -> str:
    """The authors and the year of a citation, or all of it if it has no year."""
    found = re.match(r"(.+?),? \(?(\d{4}[a-z]?)\b", citation)
    return f"{found[1]} ({found[2]})" if found else citation


def _row_json(board: Board, row: BoardRow) -> dict[str, Any]:
    """With several seeds, scores and details are means, and counts, tokens and costs are sums."""
    run, totals = row.run, row.totals
    return {
        "run": run.id,
        "runs": [result.id for result in row.results],
        "group": run.group,
        "seeds": [member.run.seed for member in row.members],
        "name": row.name,
        "model": run.model,
        **({"citation": citation} if (citation := run.provenance.citation) else {}),
        "rank": row.rank,
        "ranked_by": board.lead if row.rank else None,
        "unranked": row.why_unranked,
        "system": row.system.name,
        "settings": row.system.settings,
        "against_best": row.against_best and asdict(row.against_best),
        "against_baseline": {name: asdict(gap) for name, gap in row.against_baseline.items()},
        "not_above_baseline": _not_above_baseline(board, row),
        "samples": row.scored.samples,
        "coverage_ranks": {} if row.why_unranked else _coverage_ranks(board, row),
        "scores": {name: group_score_json(score) for name, score in row.scores.items()},
        **({"uncut": {name: group_score_json(score) for name, score in row.uncut.items()}} if row.uncut else {}),
        "details": details_of(row.results),
        "counts": totals.counts,
        "tokens": asdict(totals.tokens),
        "cost": totals.cost and totals.cost.to_json(),
        **({"judge_cost": totals.judge_cost.to_json()} if totals.judge_cost else {}),
        "warnings": totals.warnings,
    }


def _not_above_baseline(board: Board, row: BoardRow) -> list[str]:
    """The scores whose value is no better than the baseline's. Only JSON and CSV have this, as it is no test."""
    theirs = board.baseline.scores if board.baseline and row is not board.baseline and not row.why_unranked else {}
    keys = [key for key in board.main_scores if key in row.scores and key in theirs]
    return [key for key in keys if merit(row.scores[key]) <= merit(theirs[key])]


def _coverage_ranks(board: Board, row: BoardRow) -> dict[str, int]:
    """The rank of each coverage score among the rows that have the same number of samples."""
    alike = [other.scores for other in board.rows if other.scored.sampling == row.scored.sampling]
    merits = {key: merit(score) for key, score in row.scores.items() if score.coverage_of}
    return {key: 1 + sum(merit(each[key]) > own for each in alike if key in each) for key, own in merits.items()}


def _row_record(board: Board, row: BoardRow) -> dict[str, Any]:
    """The row as a line of the CSV. With several seeds, `run` is the first of `runs`."""
    totals, citation = row.totals, row.run.provenance.citation
    record: dict[str, Any] = {"rank": row.rank, "name": row.name, "run": row.run.id, "model": row.run.model}
    record["samples"] = row.scored.samples
    record["source"] = f"measured; {BY_OTHERS}: {citation}" if citation else "measured"
    for key in board.columns:
        score = row.scores.get(key)
        values = (score.value, score.low, score.high, score.signature) if score else (None,) * 4
        record |= zip((key, f"{key}_low", f"{key}_high", f"{key}_signature"), values, strict=True)
        record |= {f"{key}_{name}": score.counts.get(name) if score else None for name in board.counted[key]}
    record |= {"ranked_by": board.lead if row.rank else None, "unranked": row.why_unranked}
    record |= {"not_above_baseline": " ".join(_not_above_baseline(board, row)), "warnings": "; ".join(totals.warnings)}
    record |= {key: value for key, value in details_of(row.results).items() if isinstance(value, int | float)}
    record |= {f"n_{key}": value for key, value in totals.counts.items()}
    record |= {"tokens_prompt": totals.tokens.prompt, "tokens_completion": totals.tokens.completion}
    record |= {"group": row.run.group, "seeds": len(row.members), "runs": " ".join(each.id for each in row.results)}
    record["differences"] = ", ".join(row.differences)
    record |= {f"{key}_sd": seed_sd(row.scores[key]) if key in row.scores else None for key in board.columns}
    record["cost_usd"] = totals.cost and totals.cost.usd
    record["judge_cost_usd"] = totals.judge_cost and totals.judge_cost.usd
    record |= {"settings": re.sub("[“”]", "", row.system.settings), "n_answered": len(row.scored.result.outputs)}
    record["p_best"] = row.against_best and row.against_best.p_value
    for key in board.main_scores:
        record[f"{key}_p_baseline"] = gap.p_value if (gap := row.against_baseline.get(key)) else None
        if board.columns[key].tally:
            score = row.scores.get(key)
            record[f"{key}_items"] = score and len(score.per_item)
            record[f"{key}_warning"] = score and _score_cell(board, row, key).warning
    return record


def _paper_record(paper: Mapping[str, Any]) -> dict[str, Any]:
    return {"name": paper["system"], "source": _source(paper, "published: {citation}"), **paper["scores"]}


def breakdowns(stem: str, systems: Mapping[str, Mapping[str, Any]]) -> list[ReportTable]:
    """A system's detail of the form {group: {"items": n, "accuracy": x}} becomes its column in a table."""
    tables = []
    for key in dict.fromkeys(key for details in systems.values() for key in details if key.startswith("by_")):
        kind, found = key.removeprefix("by_").replace("_", " "), [each.get(key, {}) for each in systems.values()]
        sizes = {group: row["items"] for each in found for group, row in each.items()}
        rows = [
            [Cell(group.replace("_", " ")), Cell.number(size, 0), *(_accuracy(each.get(group, {})) for each in found)]
            for group, size in sizes.items()
        ]
        note = f"Each figure is the percentage of right answers among the items of one {kind}."
        if any("low" in row for each in found for row in each.values()):
            note += " Brackets hold 95% intervals."
        name, header = f"{stem}-{''.join(filter(str.isalnum, key))}", [kind.capitalize(), "Items", *systems]
        tables.append(ReportTable(name, f"Accuracy by {kind}", header, rows, [note]))
    return tables


def _accuracy(row: Mapping[str, float]) -> Cell:
    return Cell.number(row.get("accuracy"), 1, (row["low"], row["high"]) if "low" in row and row["items"] > 1 else ())


def side_by_side_sections(material: Material) -> list[Section]:
    """For a task that names another as `beside`: the models that have a whole run on both."""
    sections = []
    for first, second in product(material.boards, repeat=2):
        pairs = [(a, b) for a in first.rows if a.run.provenance.task.beside == second.run.task for b in second.rows]
        pairs = [(a, b) for a, b in pairs if a.run.model == b.run.model]
        if not pairs or first.run.provenance.data.language != second.run.provenance.data.language:
            continue
        columns = [TableColumn("System", [_both_names(a.system, b.system) for a, b in pairs])]
        for at, (board, which) in enumerate([(first, "first"), (second, "second")]):
            for key in board.main_scores:
                heading, cells = f"{board.heading(key)} ({which} task)", [_score_cell(board, p[at], key) for p in pairs]
                columns.append(TableColumn(heading, cells, board.columns[key].explanation))
        name, title = f"{first.slug}-beside-{second.slug}", f"Two tasks side by side: {first.title}, and {second.title}"
        note = "Each row is a model that has a complete run on both tasks. Brackets hold 95% intervals."
        sections.append(Section(name, title, tables=[ReportTable.of(name, title, columns, notes=[note])]))
    return sections


def _both_names(ours: SystemName, theirs: SystemName) -> Cell:
    return Cell(ours.name, note=joined("; ", ours.settings, f"on the second task: {theirs}" if theirs != ours else ""))


def board_figures(board: Board) -> list[Figure]:
    """The ranking, and each metric's best match beside its coverage."""
    figures = []
    for coverage, column in board.columns.items():
        name = column.score.coverage_of
        if name and (rows := [row for row in board.rows if {name, coverage} <= row.scores.keys()]):
            figures.append(_coverage_figure(board, rows, name, coverage))
    if board.lead and all(figure.name != f"{board.slug}-ranking" for figure in figures):
        figures.insert(0, _ranking_figure(board, [row for row in board.rows if row.rank], board.lead))
    return figures


def _ranking_figure(board: Board, rows: Sequence[BoardRow], lead: str) -> Figure:
    heading, baseline, scores = board.heading(lead), _baseline(board, lead), [row.scores[lead] for row in rows]
    unread = {row: row.scores[lead] for row in rows if _has_many_unread(row, row.scores[lead])}
    names = [f"{row.system} [{unread[row].caveat}]" if row in unread else str(row.system) for row in rows]
    axis = f"{heading} ({'lower' if scores[0].lower_is_better else 'higher'} is better)"
    chart = row_chart(names, [""], axis, _baseline_key(board, lead), ranks=_ranks(rows))
    description = joined(
        " ",
        f"The systems in the order of their score “{heading}”, each with its rank before its name.",
        "A point is the score, and the line through it is the 95% interval.",
        "The dashed line is the score of the baseline." if baseline else "",
        "Square brackets count what the score could not take as it stood." if unread else "",
        *_count_notes(unread.values()),
        chart.left_out,
    )
    return Figure(f"{board.slug}-ranking", description, partial(_draw_rows, chart, [(scores, baseline)]), chart.size)


def _coverage_figure(board: Board, rows: Sequence[BoardRow], name: str, coverage: str) -> Figure:
    """A scatter plot while each system can have a colour of its own, and otherwise a row for each system."""
    stem, heading = f"{board.slug}-{''.join(filter(str.isalnum, name))[-40:]}", board.heading(name)
    baseline, counts_differ = _baseline(board, name), len({row.scored.samples for row in rows}) > 1
    names = [_with_samples(row) if counts_differ else str(row.system) for row in rows]
    best, covered = ([row.scores[each] for row in rows] for each in (name, coverage))
    description = joined(
        " ",
        f"Two views of {heading}. Best match scores each answer against its closest reference, and coverage scores "
        "each reference against its closest answer.",
        "Coverage grows with the number of answers, so compare it only where that is equal." if counts_differ else "",
        "A point is a system's score, and each line through it is a 95% interval.",
        "The dashed line is the baseline's best match." if baseline else "",
        "The number before a name is the system's rank in the table." if any(row.rank for row in rows) else "",
        "A system with a dash there has no rank." if any(row.rank is None for row in rows) else "",
    )
    if len(rows) > len(COLOURS):
        chart = row_chart(names, ["Best match", "Coverage"], heading, _baseline_key(board, name), ranks=_ranks(rows))
        draw = partial(_draw_rows, chart, [(best, baseline), (covered, None)])
        return Figure(stem, joined(" ", description, chart.left_out), draw, chart.size)
    marks = [Mark.of_series(at) for at in range(len(rows))]
    key = [(rank + each, mark) for rank, each, mark in zip(_ranks(rows), names, marks, strict=True)]
    key += [("The baseline's best match", _GREY_LINE)] if baseline else []
    plane, points = Plane(heading, "Coverage", "Best match", key), list(zip(covered, best, marks, strict=True))
    return Figure(stem, description, partial(_draw_scatter, plane, points, baseline), plane.size)


def _ranks(rows: Sequence[BoardRow]) -> list[str]:
    return ["– " if row.rank is None else f"{row.rank}. " for row in rows]


def _with_samples(row: BoardRow) -> str:
    samples = Setting("samples", row.scored.samples).words
    return str(row.system) if samples in row.system.settings else f"{row.system}, {samples}"


def _baseline(board: Board, name: str) -> Score | None:
    return board.baseline.scores.get(name) if board.baseline else None


def _baseline_key(board: Board, name: str) -> list[tuple[str, Mark]]:
    return [(str(board.baseline.system), _BASELINE_LINE)] if board.baseline and _baseline(board, name) else []


def _span(score: Score) -> tuple[float, float]:
    """One item alone gives no interval."""
    return (score.low, score.high) if len(score.per_item) > 1 else (score.value, score.value)


def _draw_rows(chart: RowChart, panels: Sequence[tuple[Sequence[Score], Score | None]], figure: Any) -> None:
    for axes, (scores, baseline) in zip(chart.draw(figure), panels, strict=True):
        shown = scores[: chart.count]
        axes.hlines(chart.middles, *zip(*map(_span, shown), strict=True), color=BLUE)
        axes.plot([score.value for score in shown], chart.middles, **_POINT.style)
        if baseline:
            axes.plot([baseline.value] * 2, axes.get_ylim(), zorder=1.8, **_BASELINE_LINE.style)


def _draw_scatter(
    plane: Plane, points: Sequence[tuple[Score, Score, Mark]], baseline: Score | None, figure: Any
) -> None:
    axes = plane.axes(figure)
    for x, y, mark in points:
        cross = [*_span(x), float("nan"), x.value, x.value], [y.value, y.value, float("nan"), *_span(y)]
        axes.plot(*cross, color=mark.colour, linewidth=0.6, alpha=0.6)
        axes.plot(x.value, y.value, zorder=3, **mark.style | {"markersize": 5})
    if baseline:
        axes.axhline(baseline.value, linewidth=0.7, zorder=1, **_GREY_LINE.style)
    plane.finish(figure, axes)
