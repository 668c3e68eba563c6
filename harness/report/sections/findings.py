"""What a board found, in the sentences with which the report opens, and what to know before quoting a row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis.comparison import meet_on_shared_items
from harness.analysis.groups import has_one_seed
from harness.analysis.names import data_name, model_name, split_name
from harness.analysis.ranking import Board, BoardRow, p_text
from harness.analysis.scores import leading_score
from harness.core.records import HUMAN, MEANING, OUTDATED
from harness.core.run_settings import file_of
from harness.core.text import capitalised, counted, joined, with_full_stop
from harness.runs.result import TOLERATED_SHARE

_MOST_NAMED = 4
_FLAWS = {"empty": "empty", "truncated": "cut off", "refused": "refused", "suspect": "suspect"}
_OF_SUSPECTS, _LIST_OF_MISSING = "%) are suspect: ", ": no prediction for "
_POINTER_TO_JSON = " (details.short_of_contexts lists them)"
"""These mark warnings that runs give, and that the report words in its own way."""


@dataclass(frozen=True)
class Finding:
    headline: str
    """Who leads, and whether the lead is significant."""
    text: str
    """Which models were tested on what, and how they stand against the baseline."""
    measure: str
    """What the leading score measures."""
    warnings: Sequence[str]

    def __str__(self) -> str:
        return f"{self.headline} {self.text}"


def finding(board: Board) -> Finding:
    leaders, warnings = [row for row in board.rows if row.rank == 1], board.data_notes
    newest = {row.run.id: row.scored.newest_scores.get(MEANING) for row in board.all_rows}
    if outdated := [run for run, score in newest.items() if score and score.is_outdated]:
        warnings.append(f"A stored Meaning score ranks nothing here, since it {OUTDATED.format(' '.join(outdated))}.")
    if any(row.totals.warnings or row_warnings(board, row, for_paper=True) for row in leaders):
        warnings.append("The leading row carries a warning. Read it in the table before quoting this result.")
    text, measure = [_who_was_tested(board)], ""
    if board.lead:
        text += [_against_the_baseline(board, board.lead), *_left_out(board, board.lead)]
        first_sentence = re.split(r"(?<=[.?]) (?=[A-Z])", board.columns[board.lead].explanation)[0]
        measure = f"{board.heading(board.lead)}: {first_sentence}"
    if cut := [f"{count:,} from {row.system}" for row in board.rows if (count := row.totals.counts["truncated"])]:
        text.append(f"Some replies were cut off at the token limit, which may explain a difference: {_names(cut)}.")
    text += one_seed_note(board.rows)
    return Finding(_headline(board, leaders), joined(" ", *text), measure, warnings)


def what_was_tested(board: Board) -> str:
    """Such as: 110 compounds (the test split of the standard data)."""
    sizes = {len(row.scored.result.wanted) for row in board.rows or board.unranked}
    count, most, data = max(sizes), "up to " if len(sizes) > 1 else "", data_name(board.all_rows[0].run)
    part = "" if any(not row.run.item_set.limit for row in board.all_rows) else "a part of "
    return f"{most}{count:,} {board.about.items} ({part}the {split_name(board.run.item_set.split)} split of the {data})"


def _systems(rows: Sequence[BoardRow]) -> list[BoardRow]:
    return [row for row in rows if row.is_system]


def _names(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return joined(" and ", ", ".join(names[:-1]), names[-1])


def _who_was_tested(board: Board) -> str:
    rows = _systems(board.rows) or _systems(board.unranked) or board.rows or board.unranked
    # A file of predictions goes by its run's name. Two models may have the same short name, and still count as two.
    named = [(row.run.model, row.system.name if file_of(row.run) else model_name(row.run)) for row in rows]
    models = [name for _, name in dict.fromkeys(named)]
    if board.rows and rows[0].why_unranked:
        return joined(" ", f"Only the baseline covers all {what_was_tested(board)}.", _partial_score(board))
    who = f"{len(models)} models ({_names(models)})" if len(models) > _MOST_NAMED else _names(models)
    settings = f", as {len(rows)} systems with different settings" if len(rows) > len(models) else ""
    return f"{who} {'was' if len(models) == 1 else 'were'} tested on {what_was_tested(board)}{settings}."


def _headline(board: Board, leaders: Sequence[BoardRow]) -> str:
    if not board.rows:
        return joined(" ", "No run covers this data in full, so nothing is ranked.", _partial_score(board))
    if not (lead := board.lead):
        is_judgeable = any(row.scored.result.how_to_get_a_score for row in board.rows)
        remedy = "The answers need people's votes or a model judge first." if is_judgeable else ""
        return f"These runs have no score, so nothing is ranked. {remedy}".strip()
    score, heading = leaders[0].scores[lead], board.in_a_sentence(lead)
    places = score.digits
    span = f" (95% interval {score.low:.{places}f} to {score.high:.{places}f})" if len(score.per_item) > 1 else ""
    judged = f" on {len(score.per_item):,} judged {board.about.items}" if board.columns[lead].name == HUMAN else ""
    names, others = _names([str(row.system) for row in leaders]), [row for row in board.rows if (row.rank or 0) > 1]
    value = f"{score.value:.{places}f}"
    if len(leaders) > 1:
        return f"{names} share the lead on {heading} with {value}{judged}. {_lead_over(others)}".strip()
    if not others:
        return f"{names} scores {value}{span} on {heading}{judged}. No other row can be ranked against it."
    return f"{names} leads on {heading} with {value}{span}{judged}. {_lead_over(others)}".strip()


def _partial_score(board: Board) -> str:
    """The score of a system that stands alone, as it does after a first trial with --limit."""
    rows = _systems(board.unranked)
    if len(rows) != 1 or not (lead := leading_score(rows[0].run, [rows[0].scores])):
        return ""
    score, system = rows[0].scores[lead], rows[0].system
    value, count = f"{score.value:.{score.digits}f}", len(score.per_item)
    return f"On {count:,} of the {board.about.items}, {system} scores {value} on {board.in_a_sentence(lead)}."


def _lead_over(others: Sequence[BoardRow]) -> str:
    tested = [(row, row.against_best) for row in others if row.against_best]
    close = [(row, gap) for row, gap in tested if not gap.significant]
    if not tested:
        return ""
    if not close:
        if len(tested) == 1:
            return f"The lead over {tested[0][0].system} is significant ({p_text(tested[0][1].p_value)})."
        return f"The lead is significant against all {len(tested)} other rows."
    if len(close) == 1:
        over = f"The lead over {close[0][0].system} is not significant ({p_text(close[0][1].p_value)})"
    elif len(close) == len(tested):
        over = f"The lead is not significant against any of the {len(tested)} other rows"
    else:
        over = f"The lead over {len(close)} of the {len(tested)} other rows is not significant"
    rest = len(tested) - len(close)
    remaining = "The remaining row is" if rest == 1 else f"The remaining {rest} are"
    return f"{over}. {remaining} significantly worse." if rest else f"{over}."


def _against_the_baseline(board: Board, lead: str) -> str:
    if not board.baseline:
        return ""
    if lead not in board.baseline.scores:
        return f"The baseline has no {board.in_a_sentence(lead)} score to test against."
    gaps = [row.against_baseline[lead] for row in _systems(board.rows) if lead in row.against_baseline]
    if not gaps:
        return ""
    better, score = sum(gap.significantly_better for gap in gaps), board.baseline.scores[lead]
    relation = "better"
    if not better and all(gap.significant for gap in gaps):
        who, relation = "The system is" if len(gaps) == 1 else f"All {len(gaps)} systems are", "worse"
    elif len(gaps) == 1:
        who = "The system is" if better else "The system is not"
    elif better in (0, len(gaps)):
        who = f"All {len(gaps)} systems are" if better else f"None of the {len(gaps)} systems is"
    else:
        who = f"{better} of the {len(gaps)} systems {'is' if better == 1 else 'are'}"
    value = f"{score.value:.{score.digits}f}"
    return f"{who} significantly {relation} than a baseline that understands nothing, which scores {value}."


def _left_out(board: Board, lead: str) -> list[str]:
    """What the ranking does not cover."""
    systems, found = _systems(board.rows), []
    unranked = [row for row in systems if row.rank is None]
    if any(row.run.spec.is_static for row in unranked) and shared_item_rows(board):
        found.append("Static vectors are compared with the others under the table, on the items that all cover.")
        unranked = [row for row in unranked if not row.run.spec.is_static]
    unlike = [bool(row.unlike_score(lead)) for row in unranked]
    heading = board.in_a_sentence(lead)
    for count, what in ((unlike.count(False), f"no {heading} score"), (sum(unlike), f"{heading} from other settings")):
        if count:
            found.append(f"{count} of the systems {'has' if count == 1 else 'have'} {what}, and so no rank.")
    studies = [key for key, column in board.columns.items() if column.name == HUMAN]
    if lead not in studies and (judged := sum(any(key in row.scores for key in studies) for row in systems)):
        found.append(f"People judged {judged} of the {len(systems)} systems, and the table has their score too.")
    if count := len(_systems(board.unranked)):
        runs = "One run is" if count == 1 else f"Another {count} runs are"
        found.append(f"{runs} incomplete or limited, and not ranked.")
    return found


def shared_item_rows(board: Board) -> list[BoardRow]:
    """The rows that can be set beside the board's first static vectors, if there are at least two."""
    static = next((row for row in board.rows if row.run.spec.is_static), None)
    rows = [row for row in board.rows if static and meet_on_shared_items(static.run, row.run)]
    return rows if len(rows) > 1 else []


def one_seed_note(rows: Sequence[BoardRow]) -> list[str]:
    has_one = any(row.scores and has_one_seed(row.run, row.scores.values()) for row in rows)
    return ["Where a model has one seed, its result holds for that seed."] if has_one else []


def row_warnings(board: Board, row: BoardRow, *, for_paper: bool = False) -> list[str]:
    """Whole sentences. A paper counts flawed answers only if they are many, and its reader can follow no advice."""
    counts, stored = row.totals.counts, row.totals.warnings
    least = TOLERATED_SHARE * counts["samples"] if for_paper else 0
    flaws = [key for key in _FLAWS if counts[key] > least]
    if for_paper:
        stored = [each for each in stored if _OF_SUSPECTS not in each and _LIST_OF_MISSING not in each]
    elif not row.seeds and any(_OF_SUSPECTS in warning for warning in stored):
        flaws.remove("suspect")
    flawed = " and ".join(f"{counted(counts[key], 'is', 'are')} {_FLAWS[key]}" for key in flaws)
    found = [_part_covered(board, row), flawed and f"Of {counts['samples']:,} answers, {flawed}."]
    found += [_without_advice(sentence(each)) if for_paper else sentence(each) for each in stored]
    return [each for each in dict.fromkeys(found) if each]


def _part_covered(board: Board, row: BoardRow) -> str:
    counts, result, items = row.totals.counts, row.scored.result, board.about.items
    parts = []
    if not result.complete:
        failed = counted(counts["failed"], "request") + " failed" if counts["failed"] else ""
        missing = counted(counts["missing"], "answer is", "answers are") + " missing" if counts["missing"] else ""
        causes = joined(" and ", failed, missing)
        parts.append(f"Incomplete: {len(result.outputs):,} of {counts['items']:,} {items} have answers; {causes}.")
    if limit := row.run.item_set.limit:
        drawn = "" if (seed := row.run.provenance.limit_seed) is None else f", drawn with seed {seed}"
        parts.append(f"Tested on {limit:,} {items} only{drawn}.")
    return " ".join(parts)


def _without_advice(warning: str) -> str:
    """The first sentence says what is wrong. A later one is advice if it names a command or starts with a request."""
    first, *later = re.split(r"(?<=\.) (?=[A-Z`])", warning)
    facts = [each for each in later if not re.search(r"`|--|^(Check|Repeat|Add|If) ", each)]
    return " ".join([first.replace("`", ""), *facts])


def sentence(text: str) -> str:
    """A message as a sentence. A first word that is not plain, such as a file's name, keeps its case."""
    if _POINTER_TO_JSON in text:  # A probe's warning about its sentences is stored for readers of the JSON.
        text = "the corpus has " + text.replace(_POINTER_TO_JSON, "").replace("; none for", ", and none for")
    first = text.partition(" ")[0]
    return with_full_stop(capitalised(text) if first.isalpha() and first.islower() else text)
