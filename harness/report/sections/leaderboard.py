"""A board as a section of the report."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from harness.analysis.columns import DETAILS_EXPLAINED, label
from harness.analysis.groups import Totals, group_score_json, seed_sd
from harness.analysis.listing import as_typed
from harness.analysis.names import model_name, setting_words, short_citation
from harness.analysis.ranking import Board, BoardRow, p_text
from harness.core.money import Cost
from harness.core.provenance import BY_OTHERS
from harness.core.records import HUMAN, JUDGE, Score
from harness.core.run_settings import shown_settings
from harness.core.signatures import Signature
from harness.core.stats import Gap
from harness.report.parts import Bars, Cell, Figure, ReportTable, Section
from harness.report.render.figures import BLUE, COLOURS, VERMILION, Mark, Plane, RowChart, RowLayout
from harness.report.sections.cells import (
    TEST,
    best_merits,
    cited_name,
    cited_scores,
    count_notes,
    has_many_unread,
    judge_warnings,
    main_keys,
    marked_score,
    model_of_named_run,
    one_seed_note,
    origins,
    paper_warnings,
    rank_cells,
    row_warnings,
    score_cell,
    score_warning,
    shared_by_all,
    signature_notes,
    system_cell,
    unlike_score,
)
from harness.report.sections.details import breakdowns
from harness.report.sections.findings import finding, what_was_tested
from harness.runs.result import details_of

# A leaderboard's figures: the ranking, and each metric's best match beside its coverage.

_POINT, _BASELINE_LINE = Mark(BLUE, "o"), Mark(VERMILION, dash="--")
_GREY_LINE = Mark("#666666", dash="--")
"""The baseline in a scatter plot, where every colour stands for a system."""


def board_figures(board: Board) -> list[Figure]:
    figures = [
        _coverage_figure(board, rows, name, coverage)
        for coverage, name in board.coverage_of.items()
        if (rows := [row for row in board.rows if {name, coverage} <= row.scores.keys()])
    ]
    ranked = [row for row in board.rows if row.rank is not None and row.ranked_by == board.lead]
    stem = f"{board.slug}-ranking"
    if board.lead and ranked and all(figure.name != stem for figure in figures):
        figures.insert(0, _ranking_figure(stem, board, ranked, board.lead))
    return figures


def _ranking_figure(stem: str, board: Board, rows: Sequence[BoardRow], name: str) -> Figure:
    heading, baseline = board.heading(name), _baseline(board, name)
    direction = "lower" if rows[0].scores[name].lower_is_better else "higher"
    key = _baseline_key(board, name)
    caveats = [row.scores[name].caveat if has_many_unread(row, row.scores[name]) else "" for row in rows]
    names = [f"{row.system} [{note}]" if note else str(row.system) for row, note in zip(rows, caveats, strict=True)]
    layout = RowChart(names, [""], f"{heading} ({direction} is better)", key, ranks=_ranks(rows)).layout()
    sentences = [
        f"The systems in the order of their score “{heading}”, each with its rank before its name.",
        "A point is the score, and the line through it is the 95% interval.",
        "The dashed line is the score of the baseline." if baseline else "",
        "Square brackets count what the score could not take as it stood." if any(caveats) else "",
        *count_notes(row.scores[name] for row, caveat in zip(rows, caveats, strict=True) if caveat),
        layout.left_out,
    ]
    panels = [([row.scores[name] for row in rows], baseline)]
    return Figure(stem, " ".join(filter(None, sentences)), partial(_draw_rows, layout, panels), layout.size)


def _coverage_figure(board: Board, rows: Sequence[BoardRow], name: str, coverage: str) -> Figure:
    """A scatter plot while each system can have a colour of its own, and otherwise a row for each system."""
    stem, heading = f"{board.slug}-{''.join(filter(str.isalnum, name))[-40:]}", board.heading(name)
    baseline, key = _baseline(board, name), _baseline_key(board, name)
    counts_differ = len({row.scored.samples for row in rows}) > 1
    names = [_with_samples(row) if counts_differ else str(row.system) for row in rows]
    best, covered = ([row.scores[each] for row in rows] for each in (name, coverage))
    sentences = [
        f"Two views of {heading}. Best match scores each answer against its closest reference, and coverage scores "
        "each reference against its closest answer.",
        "Coverage grows with the number of answers, so compare it only where that is equal." if counts_differ else "",
        "A point is a system's score, and each line through it is a 95% interval.",
        "The dashed line is the baseline's best match." if baseline else "",
        "The number before a name is the system's rank in the table." if any(row.rank for row in rows) else "",
        "A system with a dash there has no rank." if any(row.rank is None for row in rows) else "",
    ]
    if len(rows) <= len(COLOURS):
        marks = [Mark.of_series(at) for at in range(len(rows))]
        ranked = [rank + each for rank, each in zip(_ranks(rows), names, strict=True)]
        key = [("The baseline's best match", _GREY_LINE)] if baseline else []
        plane = Plane(heading, "Coverage", "Best match", [*zip(ranked, marks, strict=True), *key])
        draw, size = partial(_draw_scatter, plane, list(zip(covered, best, marks, strict=True)), baseline), plane.size
    else:
        layout = RowChart(names, ["Best match", "Coverage"], heading, key, ranks=_ranks(rows)).layout()
        sentences.append(layout.left_out)
        draw, size = partial(_draw_rows, layout, [(best, baseline), (covered, None)]), layout.size
    return Figure(stem, " ".join(filter(None, sentences)), draw, size)


def _ranks(rows: Sequence[BoardRow]) -> list[str]:
    return ["– " if row.rank is None else f"{row.rank}. " for row in rows]


def _with_samples(row: BoardRow) -> str:
    samples = setting_words("samples", row.scored.samples)
    return str(row.system) if samples in row.system.settings else f"{row.system}, {samples}"


def _baseline(board: Board, name: str) -> Score | None:
    return board.baseline.scores.get(name) if board.baseline else None


def _baseline_key(board: Board, name: str) -> list[tuple[str, Mark]]:
    return [(str(board.baseline.system), _BASELINE_LINE)] if board.baseline and _baseline(board, name) else []


def _span(score: Score) -> tuple[float, float]:
    """One item alone gives no interval."""
    return (score.low, score.high) if len(score.per_item) > 1 else (score.value, score.value)


def _draw_rows(layout: RowLayout, panels: Sequence[tuple[Sequence[Score], Score | None]], figure: Any) -> None:
    for axes, (scores, baseline) in zip(layout.draw(figure), panels, strict=True):
        shown = scores[: layout.count]
        axes.hlines(layout.middles, *zip(*map(_span, shown), strict=True), color=BLUE)
        axes.plot([score.value for score in shown], layout.middles, **_POINT.style)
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


# A row of a leaderboard, for leaderboard.json and for the CSV.

_NO_QUOTES = str.maketrans("", "", "“”")


def row_json(row: BoardRow) -> dict[str, Any]:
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
        "ranked_by": row.ranked_by,
        "unranked": row.why_unranked,
        "system": row.system.name,
        "settings": row.system.settings,
        "p_next": row.p_next,
        "against_best": row.against_best and asdict(row.against_best),
        "against_baseline": {name: asdict(gap) for name, gap in row.against_baseline.items()},
        "not_above_baseline": row.not_above_baseline,
        "samples": row.scored.samples,
        "coverage_ranks": row.coverage_ranks,
        "scores": {name: group_score_json(score) for name, score in row.scores.items()},
        "details": details_of(row.results),
        "counts": totals.counts,
        "tokens": asdict(totals.tokens),
        "cost": totals.cost and totals.cost.to_json(),
        **({"judge_cost": totals.judge_cost.to_json()} if totals.judge_cost else {}),
        "warnings": totals.warnings,
    }


def row_record(board: Board, row: BoardRow) -> dict[str, Any]:
    """The row as a line of the CSV. With several seeds, `run` is the first of `runs`."""
    totals = row.totals
    record: dict[str, Any] = {"rank": row.rank, "name": row.name, "run": row.run.id, "model": row.run.model}
    record |= {"samples": row.scored.samples, "source": _source(row)}
    for name in board.signatures:
        score = row.scores.get(name)
        values = (score.value, score.low, score.high, score.signature) if score else (None,) * 4
        record |= zip((name, f"{name}_low", f"{name}_high", f"{name}_signature"), values, strict=True)
        record |= {f"{name}_{key}": score.counts.get(key) if score else None for key in board.counted[name]}
    record |= {"ranked_by": row.ranked_by, "p_next": row.p_next, "unranked": row.why_unranked}
    record |= {"not_above_baseline": " ".join(row.not_above_baseline), "warnings": "; ".join(totals.warnings)}
    record |= {key: value for key, value in details_of(row.results).items() if isinstance(value, int | float)}
    record |= {f"n_{key}": value for key, value in totals.counts.items()}
    record |= {"tokens_prompt": totals.tokens.prompt, "tokens_completion": totals.tokens.completion}
    record |= {"group": row.run.group, "seeds": len(row.members), "runs": " ".join(each.id for each in row.results)}
    record["differences"] = ", ".join(row.differences)
    record |= {f"{name}_sd": seed_sd(row.scores[name]) if name in row.scores else None for name in board.signatures}
    record["cost_usd"] = totals.cost and totals.cost.usd
    record["judge_cost_usd"] = totals.judge_cost and totals.judge_cost.usd
    record |= {"settings": row.system.settings.translate(_NO_QUOTES), "n_answered": len(row.scored.result.outputs)}
    record["p_best"] = row.against_best and row.against_best.p_value
    for name in board.main_scores:
        record[f"{name}_p_baseline"] = gap.p_value if (gap := row.against_baseline.get(name)) else None
        if board.columns[name].tally:
            score = row.scores.get(name)
            record[f"{name}_items"] = score and len(score.per_item)
            record[f"{name}_warning"] = score and score_warning(board, row, name, score)
    return record


def _source(row: BoardRow) -> str:
    citation = row.run.provenance.citation
    return f"measured; {BY_OTHERS}: {citation}" if citation else "measured"


# The columns that a leaderboard folds away: further scores, counts, cost and settings.

SUSPECT = (
    "A suspect answer is a reply in which it is not clear which part is the answer, such as one with an apology or a "
    "preamble. It is scored all the same."
)
_COUNTS = {
    "Answered": "How many of the items have an answer.",
    "Answers each": "How many answers the system gave for each item.",
    "Failed": "Requests that ended in an error. They are not scored.",
    "Empty": "Answers without any text. They are scored as wrong.",
    "Cut off": "Replies that stopped at the limit on tokens.",
    "Refused": "Replies in which the model declined to answer.",
    "Suspect": SUSPECT,
    "Tokens": "The tokens of all prompts and replies, where the server reported them.",
}
_NOT_SETTINGS = ("model", "reading", "plugin")


def further_columns(stem: str, board: Board, rows: Sequence[BoardRow]) -> list[ReportTable]:
    return [table for table in (_further_scores(stem, board, rows), _counts(stem, rows)) if table]


def form_columns(rows: Sequence[BoardRow]) -> dict[str, tuple[str, str]]:
    """The heading and the explanation for each of the figures that a task computes from its answers."""
    if not any(row.scored.result.samples for row in rows):
        return {}
    details = (row.scored.result.details for row in rows)
    keys = dict.fromkeys(key for each in details for key, value in each.items() if isinstance(value, int | float))
    declared = {key: heading for row in rows for key, (heading, _) in row.run.provenance.task.detail_labels.items()}
    unknown = "A figure that the task computes from the answers."
    return {key: (declared.get(key) or label(key), DETAILS_EXPLAINED.get(key, unknown)) for key in keys}


def form_cells(row: BoardRow, keys: Sequence[str]) -> list[Cell]:
    details = details_of(row.results)
    return [Cell.number(details.get(key), 1) for key in keys]


def _further_scores(stem: str, board: Board, rows: Sequence[BoardRow]) -> ReportTable | None:
    columns = {key: column for key, column in board.columns.items() if not column.is_main}
    form = form_columns(rows) if board.main_scores else {}
    if not columns and not form:
        return None
    cells = [
        [system_cell(row), *(score_cell(board, row, key) for key in columns), *form_cells(row, [*form])] for row in rows
    ]
    explained = {column.heading: column.explanation for column in columns.values()} | dict(form.values())
    header = ["System", *(column.heading for column in columns.values()), *(heading for heading, _ in form.values())]
    caption = "Coverage and other scores" if board.coverage_of else "Other scores"
    return ReportTable(f"{stem}-scores", caption, header, cells, explained=explained)


def _counts(stem: str, rows: Sequence[BoardRow]) -> ReportTable | None:
    if not any(row.scored.result.samples for row in rows):
        return None
    costs = [cost for row in rows for cost in (row.totals.cost, row.totals.judge_cost) if cost and cost.usd != 0]
    explained = _COUNTS | (
        {"Cost": "What the answers cost, in US dollars, whichever command bought them."} if costs else {}
    )
    cells = [[system_cell(row), *_count_cells(row), *([_cost(row.totals)] if costs else [])] for row in rows]
    notes = ["The counts of several seeds are added up."] if any(row.seeds for row in rows) else []
    header = ["System", *explained]
    return ReportTable(
        f"{stem}-counts", "Counts and cost", header, cells, notes + _cost_notes(costs), explained=explained
    )


def _count_cells(row: BoardRow) -> list[Cell]:
    tokens, found, result = row.totals.tokens, row.totals.counts, row.scored.result
    numbers: list[int | None] = [found[key] for key in ("failed", "empty", "truncated", "refused")]
    numbers.append(found["suspect"] if result.counts_suspects else None)
    numbers.append(tokens.prompt + tokens.completion if tokens.requests > tokens.unreported else None)
    answered = Cell(f"{len(result.outputs):,} of {found['items']:,}", len(result.outputs))
    each = {"refs": "one for each reference"}.get(row.scored.samples, row.scored.samples)
    return [answered, Cell(each), *(Cell.number(number, 0) for number in numbers)]


def _cost(totals: Totals) -> Cell:
    note = f"and {totals.judge_cost} for the judge" if totals.judge_cost and totals.judge_cost.usd != 0 else ""
    return Cell(str(totals.cost or "–"), totals.cost.usd if totals.cost else None, note=note)


def _cost_notes(costs: Sequence[Cost]) -> list[str]:
    unknown = ["A cost is unknown where the model has no known price, or the server reported no tokens."]
    prices = dict.fromkeys(f"Prices: {label}." for cost in costs for label in cost.prices)
    return [*prices, *(unknown if any(cost.unpriced for cost in costs) else [])]


def settings_table(stem: str, rows: Sequence[BoardRow]) -> ReportTable:
    cells = []
    for row, stored in zip(rows, shown_settings([row.run for row in rows]), strict=True):
        own = {key: value for key, value in as_typed(stored).items() if key not in _NOT_SETTINGS and value != "None"}
        if own.get("fresh") == "0":
            del own["fresh"]
        if row.seeds:
            own["seed"] = " and ".join(str(member.run.seed) for member in row.seeds)
        if not row.is_system:
            own = {}
        words = ", ".join(setting_words(key, value) for key, value in own.items())
        cells.append([system_cell(row), Cell(words or "–"), Cell(row.id)])
    explained = {"Id": "Commands such as `harness show` take this id."}
    return ReportTable(f"{stem}-settings", "All settings", ["System", "Settings", "Id"], cells, explained=explained)


# A leaderboard as a paper needs it.


def paper_table(stem: str, board: Board, rows: list[BoardRow], chosen: Sequence[str], *, ranked: bool) -> ReportTable:
    """The table with marks in place of the tests' columns, and with an interval for its first score alone.

    Flawed answers are noted only where their share is large enough for a run to warn of them.
    """
    lead, published = (board.lead, board.published) if ranked else (None, [])
    keys = [key for key in chosen if key in board.columns] or main_keys(board, rows, (), lead)
    form = {} if keys else form_columns(rows)
    best = best_merits(rows if ranked else [], keys)
    all_by_others = len({row.run.provenance.citation for row in rows if row.is_system}) == 1
    cells, counted = [], []
    for row in rows:
        scores = [marked_score(board, row, key, best) for key in keys]
        for at, key in enumerate(keys):
            if (score := row.scores.get(key)) and score.caveat:
                if has_many_unread(row, score):
                    counted.append(score)
                else:
                    scores[at] = replace(scores[at], warning="")
        if lead in keys and row.against_best and not row.against_best.significant:
            at = keys.index(lead)
            scores[at] = replace(scores[at], symbol="≈" + scores[at].symbol)
        scores[1:] = [replace(cell, interval="") for cell in scores[1:]]
        mark = "‡" if row.run.provenance.citation and not all_by_others else ""
        system = Cell(
            row.system.name,
            note=", ".join(filter(None, [model_of_named_run(row), row.system.settings])),
            symbol=mark,
            warning=" ".join(paper_warnings(board, row)),
        )
        cells.append([*rank_cells(row, lead), system, *scores, *form_cells(row, [*form])])
    symbols = "".join(cell.symbol for row in cells for cell in row)
    columns = [board.columns[key] for key in keys]
    has_suspects = any("suspect" in cell.warning for row in cells for cell in row)
    seeds = sorted({len(row.seeds) for row in rows if row.seeds})
    notes = [
        *board.data_notes,
        f"Systems are ranked by {board.in_a_sentence(lead)}{'' if lead in keys else ', which is not shown'}."
        if lead
        else "",
        *(f"“{each.heading}” is {Signature.parse(each.signature).judge}." for each in columns if each.name == JUDGE),
        "Brackets hold 95% intervals." if any(cell.interval for row in cells for cell in row) else "",
        "The best value of each score is bold." if best else "",
        f"Scores with a standard deviation (SD) are means over {' or '.join(map(str, seeds))} seeds." if seeds else "",
        one_seed_note(rows),
        "≈ Not significantly different from the best." if "≈" in symbols else "",
        "† Not significantly better than the baseline." if "†" in symbols else "",
        f"Significance is by {TEST}." if {"≈", "†"} & set(symbols) else "",
        *(f"{'' if all_by_others else '‡ '}Answers generated by {short_citation(each)}." for each in origins(rows)),
        "In a suspect reply, it is unclear which part is the answer." if has_suspects else "",
        *count_notes(counted),
        *(f"Published rows: {short_citation(each)}." for each in dict.fromkeys(p["citation"] for p in published)),
        *signature_notes(board, keys),
    ]
    header = [*(["Rank"] if lead else []), "System", *map(board.heading, keys), *(each for each, _ in form.values())]
    cited = [[*cited_name(paper, lead), *cited_scores(paper, keys)] for paper in published]
    caption = (
        f"{board.about.title}, on {what_was_tested(board)}" if ranked else f"{board.title}: runs that are not ranked"
    )
    return ReportTable(
        stem, caption, header, cells, list(filter(None, notes)), cited, warnings=judge_warnings(board, keys)
    )


_BEST, _BASELINE = "Against the best", "Against the baseline"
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
_ONLY_CITED = "Only the published rows have this score. It is as their authors measured it."


def board_section(board: Board, paper_columns: Sequence[str] = ()) -> Section:
    """`paper_columns` are the keys of the scores that the LaTeX tables show. The default is the main scores."""
    tables = [
        _table(board, rows, paper_columns, ranked=rows is board.rows) for rows in (board.rows, board.unranked) if rows
    ]
    details = [(row.name, details_of(row.results)) for row in board.rows]
    tables += breakdowns(board.slug, details, [str(row.system) for row in board.rows])
    data = {
        "task": board.task,
        "data": board.data,
        "split": board.split,
        "title": board.title,
        "finding": str(finding(board)),
        "signatures": board.signatures,
        "published": board.published,
        "rows": [row_json(row) for row in board.rows],
        "unranked": [row_json(row) for row in board.unranked],
    }
    return Section(board.slug, board.title, (), tables, board_figures(board), data, board.data_notes)


def _table(board: Board, rows: list[BoardRow], paper_columns: Sequence[str], *, ranked: bool) -> ReportTable:
    stem = board.slug if ranked else f"{board.slug}-unranked"
    lead, published = (board.lead, board.published) if ranked else (None, [])
    keys = main_keys(board, rows, published, lead)
    tests = _test_columns(board) if lead else {}
    form = {} if board.main_scores else form_columns(rows)
    warnings = [row_warnings(board, row) for row in rows]
    shared, best = shared_by_all(rows, warnings), best_merits(rows if ranked else [], keys)

    cells = []
    for row, own in zip(rows, warnings, strict=True):
        scores = [marked_score(board, row, key, best) for key in keys]
        verdicts = [_against_best(board, row) if name == _BEST else _against_baseline(board, row) for name in tests]
        system = replace(system_cell(row), warning=" ".join(each for each in own if each not in shared))
        cells.append([*rank_cells(row, lead), system, *scores[:1], *verdicts, *scores[1:], *form_cells(row, [*form])])
    headings = [board.heading(key) for key in keys]
    front = ["Rank", "System"] if lead else ["System"]
    header = [*front, *headings[:1], *tests, *headings[1:], *(heading for heading, _ in form.values())]
    cited = [[*cited_name(paper, lead), *cited_scores(paper, keys, len(tests))] for paper in published]

    explained = {
        board.heading(key): board.columns[key].explanation if key in board.columns else _ONLY_CITED for key in keys
    }
    records = [row_record(board, row) for row in rows]
    records += [{"name": p["system"], "source": f"published: {p['citation']}", **p["scores"]} for p in published]
    return ReportTable(
        name=stem,
        caption=board.title if ranked else f"{board.title}: incomplete and limited runs, which are not ranked",
        header=header,
        rows=cells,
        notes=[*_notes(board, rows, lead, published), *signature_notes(board, keys)],
        cited=[row + [Cell("")] * (len(header) - len(row)) for row in cited],
        records=records,
        explained=explained | tests | dict(form.values()),
        more=further_columns(stem, board, rows),
        folded=[settings_table(stem, rows)],
        for_paper=paper_table(stem, board, rows, paper_columns, ranked=ranked),
        warnings=[*shared, *judge_warnings(board, keys)],
        bars=_bars(board, len(front)) if lead else None,
        models=[model_name(row.run) for row in rows],
    )


def _test_columns(board: Board) -> dict[str, str]:
    """The headings and explanations of the tests that the board has."""
    lead, columns = board.in_a_sentence(board.lead or ""), {}
    if any(row.against_best for row in board.rows):
        columns[_BEST] = (
            f"The gap to the first row on {lead}, and whether it is more than chance ({TEST}). “Not significant” "
            "means that these items cannot tell the two apart, not that they are equally good."
        )
    if any(board.lead in row.against_baseline for row in board.rows):
        columns[_BASELINE] = f"The same test of {lead}, against the baseline."
    return columns


def _against_best(board: Board, row: BoardRow) -> Cell:
    return Cell("Best") if row is board.rows[0] else _verdict(board, row, row.against_best)


def _against_baseline(board: Board, row: BoardRow) -> Cell:
    return (
        Cell("Baseline") if row is board.baseline else _verdict(board, row, row.against_baseline.get(board.lead or ""))
    )


def _verdict(board: Board, row: BoardRow, gap: Gap | None) -> Cell:
    if gap is None:
        return Cell("–")
    places = row.scores[board.lead or ""].digits
    text = "Not significant" if not gap.significant else "Better" if gap.significantly_better else "Worse"
    return Cell(text, note=f"{gap.difference:+.{places}f}, {p_text(gap.p_value)}")


def _bars(board: Board, column: int) -> Bars:
    """The scale starts at 0, or lower if an interval does, and ends at the score's usual maximum."""
    scores = [row.scores[board.lead] for row in board.rows if board.lead in row.scores]
    usual = 100 if scores[0].aggregator == "mean" and max(abs(score.value) for score in scores) > 1 else 1
    least, most = min(0, *(score.low for score in scores)), max(usual, *(score.high for score in scores))
    floor = board.baseline.scores.get(board.lead or "") if board.baseline else None
    return Bars(column, least, most, floor.value if floor else None)


def _notes(
    board: Board, rows: Sequence[BoardRow], lead: str | None, published: Sequence[Mapping[str, Any]]
) -> list[str]:
    notes, items = [], board.about.items
    if lead:
        notes.append(f"The rows are ranked by {board.in_a_sentence(lead)}. The best value of each score is bold.")
        unlike = [bool(unlike_score(board, row, lead)) for row in rows if row.rank is None]
        if not all(unlike):
            is_final = board.columns[lead].name == HUMAN or all(row.run.display for row in rows)
            remedy = "" if is_final else " `harness rescore` adds a score to a run."
            notes.append(f"A run without {board.in_a_sentence(lead)} has no rank.{remedy}")
        if any(unlike):
            notes.append("A score that was computed with other settings than its column's is not ranked or tested.")
    if any("set of answers" in row.system.settings for row in rows):
        notes.append("A further set of answers comes from asking the same model the same questions again.")
    if any(row.scores for row in rows):
        notes.append(f"Brackets hold the 95% interval: how far a score might move with another choice of {items}.")
    if any(not gap.significantly_better for row in rows for gap in row.against_baseline.values()):
        notes.append(f"† The score is not significantly better than the baseline's ({TEST}).")
    notes += dict.fromkeys(_BASELINES[row.run.model] for row in rows if row.run.model in _BASELINES)
    if any(row.seeds for row in rows):
        notes.append(
            "Runs that differ only in their seed share a row. It has their mean score, with the sample standard "
            "deviation (SD) over the seeds. Its interval and its tests also allow for another choice of seeds."
        )
    notes += filter(None, [one_seed_note(rows)])
    if any(row.totals.counts["suspect"] for row in rows):
        notes.append(SUSPECT)
    notes += count_notes(score for row in rows for score in row.scores.values())
    notes += [
        f"Generated by others: the answers are from {citation}. They are scored as published, so a suspect one "
        "keeps any label or lead-in that it has."
        for citation in origins(rows)
    ]
    return notes + [f"The published rows are from {each}." for each in dict.fromkeys(p["citation"] for p in published)]
