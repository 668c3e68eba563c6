"""A board as a section of the report."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from harness.report.details import breakdowns
from harness.report.entries import is_coverage, label
from harness.report.parts import Cell, Figure, Section, Table
from harness.report.ranking import ALPHA, Board, Row
from harness.runner.result import count_tokens, score_json

_DETAILS = {"both_nouns": "Names both nouns", "echo": "Echo", "distinct": "Distinct", "words": "Words"}
_MOST_NAMED = 14


def board_section(board: Board) -> Section:
    tables = [_table(board, board.rows, ranked=True)] if board.rows else []
    tables += [_table(board, board.apart, ranked=False)] if board.apart else []
    tables += breakdowns(board.slug, [(row.name, row.entry.run) for row in board.rows])
    everyone = board.rows + board.apart
    text = [note] if (note := everyone[0].entry.run.info["data_note"]) else []
    if not board.rows:
        text.append("No run covers this data in full, so nothing is ranked.")
    figures = [
        Figure(
            f"{board.slug}-{''.join(filter(str.isalnum, name))[-40:]}",
            f"{label(name)}: best match against coverage, with 95% intervals.",
            partial(_scatter, rows, name),
            (4.2, 3.4 + (0.19 * len(rows) if len(rows) <= _MOST_NAMED else 0)),
        )
        for name in board.signatures
        if (rows := [row for row in board.rows if {name, f"{name}_coverage"} <= row.scores.keys()])
    ]
    data = {
        **{key: getattr(board, key) for key in ("task", "data", "split", "signatures", "published")},
        "rows": [_row_json(row) for row in board.rows],
        "unranked": [_row_json(row) for row in board.apart],
    }
    return Section(board.slug, board.title, text, tables, figures, data)


def _row_json(row: Row) -> dict[str, Any]:
    result = row.entry.result
    return {
        "run": result.id,
        "name": row.name,
        "model": result.run.model,
        "rank": row.rank,
        "ranked_by": row.ranked_by,
        "unranked": row.unranked,
        "p_next": row.p_next,
        "not_above_baseline": row.not_above_baseline,
        "samples": row.entry.samples,
        "coverage_ranks": row.coverage_ranks,
        "scores": {name: score_json(score) for name, score in row.scores.items()},
        "details": result.details,
        "counts": result.counts,
        "tokens": count_tokens(list(result.replies.values())),
        "warnings": result.run.info["warnings"],
    }


def _record(board: Board, row: Row) -> dict[str, Any]:
    data = _row_json(row)
    record = {key: data[key] for key in ("rank", "name", "run", "model", "samples")} | {"source": "measured"}
    for name in board.signatures:
        score = data["scores"].get(name, {})
        record |= {name: score.get("value")} | {f"{name}_{key}": score.get(key) for key in ("low", "high", "signature")}
    record |= {key: data[key] for key in ("ranked_by", "p_next", "unranked")}
    record |= {"not_above_baseline": " ".join(row.not_above_baseline), "warnings": "; ".join(data["warnings"])}
    record |= {key: value for key, value in data["details"].items() if isinstance(value, int | float)}
    record |= {f"n_{key}": value for key, value in data["counts"].items()}
    return record | {f"tokens_{key}": data["tokens"][key] for key in ("prompt", "completion")}


def _table(board: Board, rows: list[Row], ranked: bool) -> Table:
    published = board.published if ranked else []
    names = list(dict.fromkeys([*board.signatures, *(name for paper in published for name in paper["scores"])]))
    names.sort(key=is_coverage)
    generated = any(row.entry.result.samples for row in rows)
    numbers = (key for row in rows for key, value in row.entry.result.details.items() if isinstance(value, int | float))
    details = list(dict.fromkeys(numbers)) if generated and not any(map(is_coverage, names)) else []
    header = ["Rank", "Run", *map(label, names), *(_DETAILS.get(key) or label(key) for key in details)]
    header += ["Samples", "Failed", "Empty", "Cut", "Refused", "Tokens"] if generated else []
    cells = []
    for row in rows:
        result = row.entry.result
        cells.append([_rank(row), _name(board, row), *(_score(board, row, name) for name in names)])
        cells[-1] += [Cell.number(result.details.get(key), 1) for key in details]
        if generated:
            tokens = count_tokens(list(result.replies.values()))
            counts = [Cell.number(result.counts[key], 0) for key in ("failed", "empty", "truncated", "refused")]
            reported = tokens["requests"] > tokens["unreported"]
            total = Cell.number(tokens["prompt"] + tokens["completion"] if reported else None, 0)
            cells[-1] += [Cell(row.entry.samples), *counts, total]
    records = [_record(board, row) for row in rows]
    records += [{"name": p["system"], "source": f"published: {p['citation']}", **p["scores"]} for p in published]
    return Table(
        board.slug if ranked else f"{board.slug}-unranked",
        board.title if ranked else f"{board.title}: incomplete and limited runs, not ranked",
        header,
        cells,
        _notes(board, names) if ranked else [],
        [_cited(paper, names, len(header)) for paper in published],
        records,
    )


def _rank(row: Row) -> Cell:
    tied = row.p_next is not None and row.p_next >= ALPHA
    return Cell.number(row.rank, 0, mark="≈" if tied else "", group=row.ranked_by or "")


def _name(board: Board, row: Row) -> Cell:
    info = row.entry.run.info
    notes = [
        row.unranked,
        ", ".join(row.differs),
        "baseline" if row is board.baseline else "",
        f"ranked by {label(row.ranked_by)}" if row.ranked_by and row.ranked_by != board.rows[0].ranked_by else "",
        f"does not beat the baseline on {', '.join(map(label, row.not_above_baseline))}"
        if row.not_above_baseline
        else "",
        f"trained on {len(seen)} of these items" if (seen := info.get("seen_in_training")) else "",
        "examples dropped" if info.get("examples_dropped") else "",
    ]
    return Cell(row.name, note="; ".join(filter(None, notes)))


def _score(board: Board, row: Row, name: str) -> Cell:
    if name not in row.scores and name in row.entry.scores:
        return Cell("–", note="other signature")
    if is_coverage(name):
        return Cell.score(row.scores.get(name), group=row.entry.sampling)
    return Cell.score(row.scores.get(name), mark="†" if name in row.not_above_baseline else "")


def _cited(paper: Mapping[str, Any], names: list[str], width: int) -> list[Cell]:
    note = "; ".join(filter(None, ["published, not measured here", paper.get("note")]))
    values = [paper["scores"].get(name) for name in names]
    cells = [
        Cell(""),
        Cell(paper["system"], note=note),
        *(Cell("–") if v is None else Cell(f"{v:g}", v) for v in values),
    ]
    return cells + [Cell("")] * (width - len(cells))


def _notes(board: Board, names: list[str]) -> list[str]:
    keys = list(dict.fromkeys(label(row.ranked_by) for row in board.rows if row.ranked_by))
    notes = ["Not ranked: these runs have no score."]
    if keys:
        notes = [
            f"Ranked by {', then (for runs without it) by '.join(keys)}. Brackets hold 95% intervals over items.",
            f"≈ Not significantly different from the next rank (paired permutation test, Holm-corrected, p ≥ {ALPHA}).",
        ]
    if any(row.not_above_baseline for row in board.rows) and board.baseline:
        notes.append(f"† No better than {board.baseline.entry.run.model}, which understands nothing.")
    if any(map(is_coverage, names)):
        notes.append("Coverage grows with the samples an item: compare it only where Samples is equal.")
    notes += [f"Published rows: {citation}." for citation in dict.fromkeys(p["citation"] for p in board.published)]
    return notes + [f"Signature: {mark}" for name, mark in board.signatures.items() if not is_coverage(name)]


def _scatter(rows: list[Row], name: str, figure: Any) -> None:
    axes = figure.subplots()
    shapes = list(dict.fromkeys(row.entry.samples for row in rows))
    handles = []
    for at, row in enumerate(rows):
        x, y, colour = row.scores[f"{name}_coverage"], row.scores[name], f"C{at % 10}"
        axes.plot([x.low, x.high], [y.value] * 2, [x.value] * 2, [y.low, y.high], color=colour, lw=0.8, alpha=0.6)
        handles += axes.plot(x.value, y.value, "os^Dv"[shapes.index(row.entry.samples) % 5], color=colour)
        axes.annotate(str(at + 1), (x.value, y.value), xytext=(4, 4), textcoords="offset points", fontsize=8)
        if row.entry.run.model in row.entry.run.info["baselines"][:1]:
            axes.axhline(y.value, color=colour, lw=0.8, ls="--")
    axes.set(xlabel="Coverage", ylabel="Best match", title=label(name))
    if len(rows) <= _MOST_NAMED:
        names = [f"{at}  {row.name[-42:]} (samples: {row.entry.samples})" for at, row in enumerate(rows, 1)]
        figure.legend(handles, names, loc="outside lower left", frameon=False, fontsize=8)
    else:
        figure.supxlabel("Points are numbered in the table's order; shapes are sample counts.", fontsize=8)
