"""What a board found, in the sentences with which the report opens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis.comparison import is_static
from harness.analysis.names import data_name, model_name, split_name
from harness.analysis.ranking import Board, BoardRow, p_text
from harness.core.records import HUMAN, MEANING, OUTDATED
from harness.report.sections.cells import one_seed_note, row_warnings, unlike_score
from harness.report.sections.probes import shared_item_rows
from harness.runs.result import TOLERATED_SHARE

_MOST_NAMED = 4


@dataclass(frozen=True)
class Finding:
    slug: str
    """That of the board's section."""
    title: str
    question: str
    """What the systems were asked to do."""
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
    text = [
        _who_was_tested(board),
        _against_the_baseline(board),
        *_left_out(board),
        _cut_off(board),
        one_seed_note(board.rows),
    ]
    leaders = [row for row in board.rows if row.rank == 1]
    warnings = [*board.data_notes]
    newest = {row.run.id: row.scored.newest_scores.get(MEANING) for row in board.all_rows}
    if outdated := [run for run, score in newest.items() if score and score.is_outdated]:
        warnings.append(f"A stored Meaning score ranks nothing here, since it {OUTDATED.format(' '.join(outdated))}.")
    if any(row_warnings(board, row, least_share=TOLERATED_SHARE) for row in leaders):
        warnings.append("The leading row carries a warning. Read it in the table before quoting this result.")
    lead = board.columns[board.lead] if board.lead else None
    return Finding(
        slug=board.slug,
        title=board.title,
        question=board.about.summary,
        headline=_headline(board, leaders),
        text=" ".join(filter(None, text)),
        measure=f"{lead.heading}: {_first_sentence(lead.explanation)}" if lead else "",
        warnings=warnings,
    )


def _cut_off(board: Board) -> str:
    counts = [f"{count:,} from {row.system}" for row in board.rows if (count := row.totals.counts["truncated"])]
    cause = "Some replies were cut off at the token limit, which may explain a difference"
    return f"{cause}: {_names(counts)}." if counts else ""


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=[.?]) (?=[A-Z])", text)[0]


def what_was_tested(board: Board) -> str:
    """Such as: 110 compounds (the test split of the standard data)."""
    sizes = {len(row.scored.result.wanted) for row in board.rows or board.unranked}
    count, most, data = max(sizes), "up to " if len(sizes) > 1 else "", data_name(board.all_rows[0].run)
    part = "" if any(not row.run.item_set.limit for row in board.all_rows) else "a part of "
    return f"{most}{count:,} {board.about.items} ({part}the {split_name(board.split)} split of the {data})"


def _systems(rows: Sequence[BoardRow]) -> list[BoardRow]:
    return [row for row in rows if row.is_system]


def _names(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _who_was_tested(board: Board) -> str:
    rows = _systems(board.rows) or _systems(board.unranked) or board.rows or board.unranked
    # A file of predictions goes by its run's name. Two models may have the same short name, and still count as two.
    named = [
        (row.run.model, row.system.name if row.run.model.startswith("file:") else model_name(row.run)) for row in rows
    ]
    models = [name for _, name in dict.fromkeys(named)]
    if board.rows and rows[0].why_unranked:
        return " ".join([f"Only the baseline covers all {what_was_tested(board)}.", *_partial_score(board)])
    who = f"{len(models)} models ({_names(models)})" if len(models) > _MOST_NAMED else _names(models)
    settings = f", as {len(rows)} systems with different settings" if len(rows) > len(models) else ""
    return f"{who} {'was' if len(models) == 1 else 'were'} tested on {what_was_tested(board)}{settings}."


def _headline(board: Board, leaders: Sequence[BoardRow]) -> str:
    if not board.rows:
        return " ".join(["No run covers this data in full, so nothing is ranked.", *_partial_score(board)])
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


def _partial_score(board: Board) -> list[str]:
    """The score of a system that stands alone, as it does after a first trial with --limit."""
    rows = _systems(board.unranked)
    keys = [key for key in board.main_scores if len(rows) == 1 and key in rows[0].scores]
    if not keys:
        return []
    score = rows[0].scores[keys[0]]
    value, count = f"{score.value:.{score.digits}f}", len(score.per_item)
    return [
        f"On {count:,} of the {board.about.items}, {rows[0].system} scores {value} on {board.in_a_sentence(keys[0])}."
    ]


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
    return (
        f"{over}. {'The remaining row is' if rest == 1 else f'The remaining {rest} are'} significantly worse."
        if rest
        else f"{over}."
    )


def _against_the_baseline(board: Board) -> str:
    if not (board.baseline and (lead := board.lead)):
        return ""
    if lead not in board.baseline.scores:
        return f"The baseline has no {board.in_a_sentence(lead)} score to test against."
    gaps = [row.against_baseline[lead] for row in _systems(board.rows) if lead in row.against_baseline]
    if not gaps:
        return ""
    better, floor = sum(gap.significantly_better for gap in gaps), board.baseline.scores[lead]
    relation = "better"
    if not better and all(gap.significant for gap in gaps):
        who, relation = "The system is" if len(gaps) == 1 else f"All {len(gaps)} systems are", "worse"
    elif len(gaps) == 1:
        who = "The system is" if better else "The system is not"
    elif better in (0, len(gaps)):
        who = f"All {len(gaps)} systems are" if better else f"None of the {len(gaps)} systems is"
    else:
        who = f"{better} of the {len(gaps)} systems {'is' if better == 1 else 'are'}"
    value = f"{floor.value:.{floor.digits}f}"
    return f"{who} significantly {relation} than a baseline that understands nothing, which scores {value}."


def _left_out(board: Board) -> list[str]:
    """What the ranking does not cover."""
    if not board.lead:
        return []
    systems, found = _systems(board.rows), []
    unranked = [row for row in systems if row.rank is None]
    if any(is_static(row.run) for row in unranked) and shared_item_rows(board):
        found.append("Static vectors are compared with the others under the table, on the items that all cover.")
        unranked = [row for row in unranked if not is_static(row.run)]
    unlike = [bool(unlike_score(board, row, board.lead)) for row in unranked]
    heading = board.in_a_sentence(board.lead)
    for count, what in ((unlike.count(False), f"no {heading} score"), (sum(unlike), f"{heading} from other settings")):
        if count:
            found.append(f"{count} of the systems {'has' if count == 1 else 'have'} {what}, and so no rank.")
    studies = [key for key, column in board.columns.items() if column.name == HUMAN]
    if board.lead not in studies and (judged := sum(any(key in row.scores for key in studies) for row in systems)):
        found.append(f"People judged {judged} of the {len(systems)} systems, and the table has their score too.")
    if count := len(_systems(board.unranked)):
        runs = "One run is" if count == 1 else f"Another {count} runs are"
        found.append(f"{runs} incomplete or limited, and not ranked.")
    return found
