"""What a board found, in the sentences with which the report opens, and what to know before quoting a row."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import mul

from harness.analysis.comparison import on_items
from harness.analysis.groups import has_one_seed
from harness.analysis.names import data_name, model_name, split_name
from harness.analysis.ranking import Board, BoardRow, p_text
from harness.analysis.scores import leading_score
from harness.core.records import HUMAN, MEANING, OUTDATED, Score
from harness.core.run_settings import file_of
from harness.core.stats import difference
from harness.core.text import capitalised, counted, joined, series, with_full_stop, without_advice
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
    conclusion: str
    """For a probe, what the best row's result means."""

    def __str__(self) -> str:
        return joined(" ", self.headline, self.text, self.conclusion)


def finding(board: Board) -> Finding:
    leaders, warnings = [row for row in board.rows if row.rank == 1], board.data_notes
    newest = {row.run.id: row.scored.newest_scores.get(MEANING) for row in board.all_rows}
    if outdated := [run for run, score in newest.items() if score and score.is_outdated]:
        warnings.append(f"A stored Meaning score ranks nothing here, since it {OUTDATED.format(' '.join(outdated))}.")
    for row in leaders[:_MOST_NAMED]:
        if row.totals.warnings or row_warnings(board, row, for_paper=True):
            warnings.append(f"{row.system}: {' '.join(row_warnings(board, row))}")
    text, measure = [_who_was_tested(board)], ""
    if board.lead:
        text += [_against_the_baseline(board, board.lead), *_left_out(board, board.lead)]
        first_sentence = re.split(r"(?<=[.?]) (?=[A-Z])", board.columns[board.lead].explanation)[0]
        direction = "Lower is better." if board.columns[board.lead].score.lower_is_better else ""
        measure = joined(" ", f"{board.heading(board.lead)}: {first_sentence}", direction)
    if cut := [f"{count:,} from {row.system}" for row in board.rows if (count := row.totals.counts["truncated"])]:
        text.append(f"Some replies were cut off at the token limit, which may explain a difference: {series(cut)}.")
    text += one_seed_note(board.rows)
    probed = next((row for row in (*board.rows, *board.unranked) if row.run.display), None)
    headline, own = _headline(board, leaders), _own_runs(board)
    if own and all(row.run.provenance.citation or not row.is_system for row in leaders):
        headline, text = " ".join(own), [headline, *text]
    else:
        text = [*own, *text]
    in_words = conclusion(board, probed, probed.scores) if probed else ""
    return Finding(headline, joined(" ", *text), measure, warnings, in_words)


def _own_runs(board: Board) -> list[str]:
    """Among published runs, the user's own come first. The headline names those that lead."""
    rows, ranked = _systems([*board.rows, *board.unranked]), sum(row.rank is not None for row in board.rows)
    own = [row for row in rows if not row.run.provenance.citation]
    if not (lead := board.lead) or len(own) == len(rows):
        return []
    found, heading, own = [], board.in_a_sentence(lead), [row for row in own if row.rank != 1]
    for row in own[:_MOST_NAMED]:
        score = row.scores.get(lead)
        if score and row.rank:
            gap, figure = row.against_best, f"on {heading} with {_figure(score, True)}"
            how = gap and f", which is {'' if gap.significant else 'not '}significantly behind the best"
            found.append(f"{row.system} ranks {row.rank} of {ranked} {figure}{how or ''}.")
        elif score:
            part = f"On {len(score.per_item):,} of the {board.about.items}, it scores {_figure(score)} on {heading}."
            why = "limited" if row.scored.result.complete else "incomplete"
            found.append(f"{row.system} is {why}, so it has no rank. {part}")
        else:
            found.append(f"{row.system} has no rank, since it lacks the others' {heading} score.")
    return found + [f"The table has {counted(len(own) - _MOST_NAMED, 'more run')} of yours."] * (len(own) > _MOST_NAMED)


def _figure(score: Score, with_interval: bool = False) -> str:
    value, low, high = (f"{each:.{score.digits}f}" for each in (score.value, score.low, score.high))
    return f"{value} (95% interval {low} to {high})" if with_interval and len(score.per_item) > 1 else value


def what_was_tested(board: Board) -> str:
    """Such as: 110 compounds (the test split of the standard data)."""
    rows, data = board.rows or board.unranked, data_name(board.all_rows[0].run)
    sizes = {len(row.scored.result.wanted) for row in rows}
    most, count = "up to " if len(sizes) > 1 else "", max(sizes)
    covered = {len(own.per_item) for row in rows if row.run.display and (own := row.own_score(board.lead or ""))}
    if covered - {count}:  # A probe leaves items out.
        most = "up to " * (len(covered) > 1) + f"{max(covered):,} of the " * (max(covered) < count)
    part = "" if any(not row.run.item_set.limit for row in board.all_rows) else "a part of "
    return f"{most}{so_many(board, count)} ({part}the {split_name(board.run.item_set.split)} split of the {data})"


def so_many(board: Board, count: int) -> str:
    return counted(count, board.about.items.removesuffix("s"), board.about.items)


def own_first(rows: Sequence[BoardRow]) -> list[BoardRow]:
    """The user's own runs, then published ones, and then the baselines."""
    return sorted(rows, key=lambda row: (not row.is_system, bool(row.run.provenance.citation)))


def _systems(rows: Sequence[BoardRow]) -> list[BoardRow]:
    return [row for row in rows if row.is_system]


def _who_was_tested(board: Board) -> str:
    rows = _systems(board.rows) or _systems(board.unranked) or board.rows or board.unranked
    rows = own_first(rows)
    # A file of predictions goes by its run's name. Two models may have the same short name, and still count as two.
    named = [(row.run.model, row.system.name if file_of(row.run) else model_name(row.run)) for row in rows]
    models = [name for _, name in dict.fromkeys(named)]
    if board.rows and rows[0].why_unranked:
        return joined(" ", f"Only the baseline covers all {what_was_tested(board)}.", _partial_score(board))
    who = f"{len(models)} models ({series(models)})" if len(models) > _MOST_NAMED else series(models)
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
    judged = f" on {len(score.per_item):,} judged {board.about.items}" if board.columns[lead].name == HUMAN else ""
    if lead in leaders[0].uncut:
        judged = f" on the {so_many(board, len(score.per_item))} that all the ranked rows cover"
    names, others = series([str(row.system) for row in leaders]), [row for row in board.rows if (row.rank or 0) > 1]
    if len(leaders) > 1:
        return f"{names} share the lead on {heading} with {_figure(score)}{judged}. {_lead_over(others)}".strip()
    if not others:
        return f"{names} scores {_figure(score, True)} on {heading}{judged}. No other row can be ranked against it."
    return f"{names} leads on {heading} with {_figure(score, True)}{judged}. {_lead_over(others)}".strip()


def _partial_score(board: Board) -> str:
    """The score of a system that stands alone, as it does after a first trial with --limit."""
    rows = _systems(board.unranked)
    if len(rows) != 1 or not (lead := leading_score(rows[0].run, [rows[0].scores])):
        return ""
    score, system = rows[0].scores[lead], rows[0].system
    part = f"{len(score.per_item):,} of the {board.about.items}"
    return f"On {part}, {system} scores {_figure(score)} on {board.in_a_sentence(lead)}."


def _lead_over(others: Sequence[BoardRow]) -> str:
    tested = [(row, row.against_best) for row in others if row.against_best]
    close = [(row, gap) for row, gap in tested if not gap.significant]
    if not tested:
        return ""
    if not close:
        if len(tested) == 1:
            return f"The lead over {tested[0][0].system} is significant ({p_text(tested[0][1].p_value)})."
        return f"The lead is significant against {_all(len(tested))} other rows."
    if len(close) == 1:
        over = f"The lead over {close[0][0].system} is not significant ({p_text(close[0][1].p_value)})"
    elif len(close) == len(tested):
        over = f"The lead is not significant against {'either' if len(close) == 2 else 'any'} of the other rows"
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
        who, relation = "The system is" if len(gaps) == 1 else f"{capitalised(_all(len(gaps)))} systems are", "worse"
    elif len(gaps) == 1:
        who = "The system is" if better else "The system is not"
    elif better in (0, len(gaps)):
        none = "Neither system is" if len(gaps) == 2 else f"None of the {len(gaps)} systems is"
        who = f"{capitalised(_all(len(gaps)))} systems are" if better else none
    else:
        who = f"{better} of the {len(gaps)} systems {'is' if better == 1 else 'are'}"
    return f"{who} significantly {relation} than a baseline that understands nothing, which scores {_figure(score)}."


def _all(count: int) -> str:
    return "both" if count == 2 else f"all {count:,}"


def _left_out(board: Board, lead: str) -> list[str]:
    """What the ranking does not cover."""
    systems, found = _systems(board.rows), []
    unlike = [bool(row.unlike_score(lead)) for row in systems if row.rank is None]
    heading, cause = board.in_a_sentence(lead), "items or settings" if board.run.spec.is_probe else "settings"
    for count, what in ((unlike.count(False), f"no {heading} score"), (sum(unlike), f"{heading} from other {cause}")):
        if count:
            found.append(f"{count} of the systems {'has' if count == 1 else 'have'} {what}, and so no rank.")
    studies = [key for key, column in board.columns.items() if column.name == HUMAN]
    if lead not in studies and (judged := sum(any(key in row.scores for key in studies) for row in systems)):
        who = "the system" if len(systems) == 1 else f"{judged} of the {len(systems)} systems"
        found.append(f"People judged {who}, and the table has their score too.")
    if count := len(_systems(board.unranked)):
        runs = "One run is" if count == 1 else f"Another {count} runs are"
        found.append(f"{runs} incomplete or limited, and not ranked.")
    return found


def conclusion(board: Board, row: BoardRow, scores: Mapping[str, Score]) -> str:
    """What a probe's result means, in words. A probe without a score ends its own text with that."""
    about = board.about
    keys = [key for key in board.lead_first if key in scores and (key in about.claims or not about.claims)]
    if not keys:
        return row.run.display.text[-1] if row.run.display and row.run.display.text and not scores else ""
    score, heading = scores[keys[0]], board.in_a_sentence(keys[0])
    claim = f"the vectors of {row.system} {about.claims.get(keys[0], 'hold what this probe looks for')}"
    control = about.control and board.in_a_sentence(about.control)
    if about.control in scores and (both := on_items([score, scores[about.control]])):
        gap, line = difference([(both[0], both[1])]), f"{control}, which is {_figure(both[1])}"
        is_better, is_worse = gap.significantly_better, gap.significant
    elif (chance := _chance(score)) is not None:
        line, sides = f"chance, which gives {chance:.{score.digits}f}", (score.low > chance, score.high < chance)
        is_better, is_worse = sides[::-1] if score.lower_is_better else sides
    else:
        return f"The probe has no line of chance for {heading}, so this score alone does not show whether {claim}."
    how = "significantly better" if is_better else "significantly worse" if is_worse else "not significantly better"
    return f"This is {'' if is_better else 'no '}evidence that {claim}, since {heading} is {how} than {line}."


def _chance(score: Score) -> float | None:
    """For an F1, it is the better of guessing each class as often as it occurs, and of always naming the commonest."""
    if not score.aggregator.endswith("_f1"):
        return {"spearman": 0.0, "partial_spearman": 0.0, "auc": 0.5}.get(score.aggregator)
    sizes = Counter(true for _, true in (score.seeds or [score])[0].per_item.values())
    shares = sorted(size / sizes.total() for size in sizes.values())
    weights = shares if score.aggregator == "weighted_f1" else [1 / len(shares)] * len(shares)
    return max(sum(map(mul, weights, shares)), weights[-1] * 2 * shares[-1] / (1 + shares[-1]))


def one_seed_note(rows: Sequence[BoardRow]) -> list[str]:
    has_one = any(row.scores and has_one_seed(row.run, row.scores.values()) for row in rows)
    notes = ["Where a model has one seed, its result holds for that seed."] if has_one else []
    two = "Two seeds say little of how much seeds vary, so a test on two can miss even a large gap."
    return [*notes, two] if any(len(row.seeds) == 2 for row in rows) else notes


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
    found += [without_advice(sentence(each)) if for_paper else sentence(each) for each in stored]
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
        parts.append(f"Tested on {so_many(board, limit)} only{drawn}.")
    return " ".join(parts)


def sentence(text: str) -> str:
    """A message as a sentence. A first word that is not plain, such as a file's name, keeps its case."""
    if _POINTER_TO_JSON in text:  # A probe's warning about its sentences is stored for readers of the JSON.
        text = "the corpus has " + text.replace(_POINTER_TO_JSON, "").replace("; none for", ", and none for")
    first = text.partition(" ")[0]
    return with_full_stop(capitalised(text) if first.isalpha() and first.islower() else text)
