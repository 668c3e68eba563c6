"""The cells that several of the report's tables have."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.analysis.columns import COUNTS_EXPLAINED, merit, seeds_note
from harness.analysis.comparison import is_static
from harness.analysis.groups import has_one_seed, pool
from harness.analysis.names import RunNames, model_name
from harness.analysis.ranking import Board, BoardRow
from harness.core.provenance import BY_OTHERS
from harness.core.records import HUMAN, JUDGE, Score
from harness.core.runs import GeneratedSpec, ProbeSpec
from harness.core.stats import ALPHA
from harness.judges.local_judge import judge_note
from harness.report.parts import Cell
from harness.runs.result import TOLERATED_SHARE

# What a reader must know before quoting a row of a leaderboard.

_POINTER_TO_JSON = " (details.short_of_contexts lists them)"
_LIST_OF_MISSING = ": no prediction for "
_SUSPECT = "%) are suspect: "
"""This marks the warning about many suspect answers, which runner/cautions.py writes."""


def row_warnings(board: Board, row: BoardRow, *, least_share: float = 0) -> list[str]:
    """Whole sentences. Answers that are empty, suspect and so on are counted if their share is above `least_share`."""
    has_the_count = not row.seeds and any(_SUSPECT in warning for warning in row.totals.warnings)
    flawed = _flawed_answers(row, least_share, with_suspects=not has_the_count)
    found = [_coverage(board, row), flawed, *map(sentence, row.totals.warnings)]
    return list(dict.fromkeys(filter(None, found)))


def paper_warnings(board: Board, row: BoardRow) -> list[str]:
    """The warnings without the advice to the user, which a paper's reader cannot follow."""
    own = [each for each in row.totals.warnings if _SUSPECT not in each and _LIST_OF_MISSING not in each]
    kept = [" ".join(_without_advice(sentence(warning))) for warning in own]
    flawed = _flawed_answers(row, TOLERATED_SHARE, with_suspects=True)
    return list(dict.fromkeys(filter(None, [_coverage(board, row), flawed, *kept])))


def _without_advice(warning: str) -> list[str]:
    """The first sentence says what is wrong. A later one is advice if it names a command or starts with a request."""
    first, *later = re.split(r"(?<=\.) (?=[A-Z`])", warning)
    return [first.replace("`", ""), *(each for each in later if not re.search(r"`|--|^(Check|Repeat|Add|If) ", each))]


def shared_by_all(rows: Sequence[BoardRow], warnings: Sequence[Sequence[str]]) -> list[str]:
    """The warnings that hold for every row, which are said once above the table."""
    return [each for each in warnings[0] if all(each in own for own in warnings)] if len(rows) > 1 else []


def score_warning(board: Board, row: BoardRow, key: str, score: Score) -> str:
    """What a score leaves out: verdicts that could not be read, or votes that are still to come."""
    if (tally := board.columns[key].tally) is None:
        return score.caveat
    units = [sample.unit for member in row.members for sample in tally.runs.get(member.run.id, ()) if sample.unit]
    missing = tally.missing(units)
    return f"{missing:,} of {tally.study.votes * len(set(units)):,} votes are missing" if missing else ""


def has_many_unread(row: BoardRow, score: Score) -> bool:
    """Whether the scorer's counts are large enough to be noted in a paper's table or figure."""
    return max(score.counts.values(), default=0) > TOLERATED_SHARE * row.totals.counts["samples"]


def sentence(text: str) -> str:
    """A message as a sentence. A first word that is not plain, such as a file's name, keeps its case."""
    if _POINTER_TO_JSON in text:  # A probe's warning about its sentences is stored for readers of the JSON.
        text = "the corpus has " + text.replace(_POINTER_TO_JSON, "").replace("; none for", ", and none for")
    first = text.partition(" ")[0]
    text = text[:1].upper() + text[1:] if first.isalpha() and first.islower() else text
    return text if text.endswith((".", "?")) else f"{text}."


def _coverage(board: Board, row: BoardRow) -> str:
    counts, result, items = row.totals.counts, row.scored.result, board.about.items
    parts = []
    if not result.complete:
        lacking = {"failed": "requests failed", "missing": "answers are missing"}
        causes = " and ".join(f"{counts[key]:,} {text}" for key, text in lacking.items() if counts[key])
        parts.append(f"Incomplete: {len(result.outputs):,} of {counts['items']:,} {items} have answers; {causes}.")
    if limit := row.run.item_set.limit:
        drawn = "" if (seed := row.run.provenance.limit_seed) is None else f", drawn with seed {seed}"
        parts.append(f"Tested on {limit:,} {items} only{drawn}.")
    return " ".join(parts).replace(" 1 requests", " 1 request").replace(" 1 answers are", " 1 answer is")


def _flawed_answers(row: BoardRow, least_share: float, *, with_suspects: bool) -> str:
    counts = row.totals.counts
    kinds = {"empty": "empty", "truncated": "cut off", "refused": "refused", "suspect": "suspect"}
    if not with_suspects:
        del kinds["suspect"]
    parts = [
        f"{counts[key]:,} {'is' if counts[key] == 1 else 'are'} {word}"
        for key, word in kinds.items()
        if counts[key] > least_share * counts["samples"]
    ]
    return f"Of {counts['samples']:,} answers, {' and '.join(parts)}." if parts else ""


def system_cell(row: BoardRow) -> Cell:
    notes = [
        model_of_named_run(row),
        row.system.settings,
        f"{len(row.seeds)} seeds" if row.seeds else "",
        BY_OTHERS if row.run.provenance.citation else "",
    ]
    return Cell(row.system.name, note="; ".join(filter(None, notes)))


def unlike_score(board: Board, row: BoardRow, key: str) -> Score | None:
    """The row's score for a column whose signature it lacks. Studies and judges have a column for each signature."""
    if key in row.scores or key not in board.columns or board.columns[key].name in (HUMAN, JUDGE):
        return None
    found = [(score, each.run) for each in row.members if (score := each.scored.newest_scores.get(key))]
    return pool([pair for pair in found if pair[0].signature == found[0][0].signature]) if found else None


def model_of_named_run(row: BoardRow) -> str:
    """The model, if the user's name for the run does not say it."""
    model = model_name(row.run)
    return (
        model
        if isinstance(row.run.spec, GeneratedSpec | ProbeSpec) and model not in str(row.system) and row.is_system
        else ""
    )


def score_cell(board: Board, row: BoardRow, key: str) -> Cell:
    if (score := row.scores.get(key)) is None:
        other = unlike_score(board, row, key)
        why = "not ranked" if is_static(row.run) else "computed with other settings, so not compared"
        warning = "; ".join(filter(None, [why, other.caveat if other else ""]))
        return Cell.score(other, warning=warning, group="unlike") if other else Cell("–")
    column = board.columns[key]
    notes = [
        f"{len(score.per_item):,} {board.about.items}" if column.tally else "",
        seeds_note(score, len(row.members)),
    ]
    return Cell.score(
        score,
        note="; ".join(filter(None, notes)),
        warning=score_warning(board, row, key, score),
        group=row.scored.sampling if column.coverage_of else "",
    )


def run_cell(names: RunNames, run_id: str) -> Cell:
    """A run in a table that is no leaderboard. The CSV has its name and its id."""
    system = names.system(run_id)
    return Cell(system.name, note=system.settings, for_csv=Cell(names.runs[run_id].name, note=run_id))


def task_cell(names: RunNames, run_id: str) -> Cell:
    return Cell(names.data(run_id), for_csv=Cell(names.runs[run_id].task))


# What a leaderboard has both on the page and in a paper.

TEST = f"a paired t-test at p < {ALPHA}, corrected for the number of rows"


def main_keys(
    board: Board, rows: Sequence[BoardRow], published: Sequence[Mapping[str, Any]], lead: str | None
) -> list[str]:
    """The leading score, then the other main scores that these rows have, then those of the published rows."""
    own = [key for key in board.main_scores if any(key in row.scores or key in row.scored.scores for row in rows)]
    cited = [key for paper in published for key in paper["scores"]]
    return list(dict.fromkeys([*([lead] if lead else []), *own, *cited]))


def rank_cells(row: BoardRow, lead: str | None) -> list[Cell]:
    return [Cell.number(row.rank, 0)] if lead else []


def best_merits(rows: Sequence[BoardRow], keys: Sequence[str]) -> dict[str, float]:
    """The best value of each score that two rows have. Coverage has none, as it depends on the number of samples."""
    merits = {key: [merit(s) for row in rows if (s := row.scores.get(key)) and not s.coverage_of] for key in keys}
    return {key: max(found) for key, found in merits.items() if len(found) > 1}


def marked_score(board: Board, row: BoardRow, key: str, best: Mapping[str, float]) -> Cell:
    gap, score = row.against_baseline.get(key), row.scores.get(key)
    symbol = "†" if gap and not gap.significantly_better else ""
    return replace(score_cell(board, row, key), symbol=symbol, best=bool(score and merit(score) == best.get(key)))


def cited_name(paper: Mapping[str, Any], lead: str | None) -> list[Cell]:
    note = "; ".join(filter(None, ["published, not measured here", paper.get("note")]))
    return [*([Cell("")] if lead else []), Cell(paper["system"], note=note)]


def cited_scores(paper: Mapping[str, Any], keys: Sequence[str], tests: int = 0) -> list[Cell]:
    cells = [Cell("–") if (value := paper["scores"].get(key)) is None else Cell(f"{value:g}", value) for key in keys]
    return [*cells[:1], *[Cell("")] * tests, *cells[1:]]


def judge_warnings(board: Board, keys: Sequence[str]) -> list[str]:
    judges = [column for key, column in board.columns.items() if key in keys and column.name == JUDGE]
    return list(dict.fromkeys(note for column in judges if (note := judge_note(column.signature))))


def signature_notes(board: Board, keys: Sequence[str]) -> list[str]:
    own = [board.columns[key].signature for key in keys if key in board.columns]
    unlike = [score.signature for key in keys for row in board.all_rows if (score := unlike_score(board, row, key))]
    return [f"Signature: {signature}" for signature in dict.fromkeys([*own, *unlike])]


def one_seed_note(rows: Sequence[BoardRow]) -> str:
    has_one = any(row.scores and has_one_seed(row.run, row.scores.values()) for row in rows)
    return "Where a model has one seed, its result holds for that seed." if has_one else ""


def origins(rows: Sequence[BoardRow]) -> list[str]:
    return list(dict.fromkeys(row.run.provenance.citation for row in rows if row.run.provenance.citation))


def count_notes(scores: Iterable[Score]) -> list[str]:
    names = dict.fromkeys(name for score in scores for name, count in score.counts.items() if count)
    return [COUNTS_EXPLAINED[name] for name in names if name in COUNTS_EXPLAINED]
