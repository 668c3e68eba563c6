"""The data behind the page's explorer: every item with its answers. page/explorer.js reads it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any

import numpy as np

from harness.analysis.groups import caveats
from harness.analysis.ranking import Board, BoardRow, p_text
from harness.core.records import JUDGE, Item, Match, Sample, Score
from harness.core.signatures import Signature
from harness.core.stats import difference, on_same_items
from harness.core.text import visible
from harness.overlap.runs import RunOverlap
from harness.overlap.scan import Scope
from harness.people.studies import unit_of
from harness.people.tally import Tally
from harness.store.studies import Unit
from harness.store.votes import Ballots
from harness.store.workspace import Workspace

# What people, judges and corpora say of single answers, in sentences for the explorer.


class Evidence:
    """Votes are only counted, so no annotator's name gets into a report."""

    def __init__(self, store: Workspace, board: Board, overlaps: Sequence[tuple[Scope, list[RunOverlap]]]) -> None:
        ballots, runs = Ballots(store), {row.run.id for row in board.all_rows}
        self._of_unit: dict[str, list[str]] = defaultdict(list)
        self._of_text: dict[str, list[str]] = defaultdict(list)
        self._of_input: dict[str, list[str]] = defaultdict(list)
        for study in ballots.studies():
            if not runs.isdisjoint(study.runs):
                self._add_votes(Tally(store, study), runs)
        for column in board.columns.values():
            if column.name == JUDGE:
                for unit, answer in ballots.model_verdicts(column.signature).items():
                    self._of_unit[unit].append(
                        f"Judge {Signature.parse(column.signature).judge} (model-labelled): {answer}."
                    )
        for scope, found in overlaps:
            self._add_overlap(scope, [each for each in found if each.run in runs])

    def of_answer(self, item: Item, text: str) -> list[str]:
        verdicts = self._of_unit.get(unit_of(item, text).id, []) if self._of_unit else []
        return [*verdicts, *self._of_text.get(text, [])]

    def of_item(self, item: Item) -> list[str]:
        return self._of_input.get(item.input, [])

    def _add_votes(self, tally: Tally, runs: set[str]) -> None:
        study = tally.study
        compared = {match.unit for match in study.matches if {match.a, match.b} <= runs}
        for unit in study.items:
            if not (votes := Counter(tally.labels[unit.id].values())):
                continue
            caution = (
                "" if tally.has_enough_votes(unit.id) else f" Provisional: {votes.total()} of {study.votes} votes."
            )
            if unit.id in compared:
                self._of_input[unit.input].append(f"People in “{study.name}”: {_preference(unit, votes)}.{caution}")
            elif not unit.other:
                counts = f"{votes['yes']} yes, {votes['no']} no"
                self._of_unit[unit.id].append(f"People in “{study.name}”: {counts}.{caution}")

    def _add_overlap(self, scope: Scope, runs: Sequence[RunOverlap]) -> None:
        corpus = f"the counted part of {scope.corpus}" if scope.counted < scope.shards else scope.corpus
        for text, span in {each.paraphrase: each.longest_span for run in runs for each in run.paraphrases}.items():
            found = f"Longest stretch in {corpus}: “{span}”." if span else f"No two words in a row occur in {corpus}."
            self._of_text[text].append(found)
        for compound, sentence in dict(_occurrences(corpus, runs)).items():
            self._of_input[compound].append(sentence)


def _preference(unit: Unit, votes: Counter[str]) -> str:
    ties = votes.total() - votes["a"] - votes["b"]
    return f"{votes['a']} preferred “{unit.text}”, {votes['b']} preferred “{unit.other}”, and {ties} neither"


def _occurrences(corpus: str, runs: Sequence[RunOverlap]) -> Iterator[tuple[str, str]]:
    """Counts of every spelling come last, so that they replace those of one spelling."""
    for run in sorted(runs, key=lambda run: run.any_spelling):
        how = "" if run.any_spelling else ", spelled like this"
        for compound, count in run.compounds.items():
            if count is not None:
                yield compound, f"The compound occurs {'once' if count == 1 else f'{count:,} times'} in {corpus}{how}."


# The results of `harness compare` for any two rows, which page/compare.js shows.

MOST_PAIRS = 5000
"""A board of over 100 rows has more. The best rows then come first, and for the rest the page names the command."""


def pairs_data(board: Board) -> dict[str, Any]:
    keys = sorted(board.main_scores, key=lambda key: key != board.lead)
    scores = [[row.scores.get(key) for key in keys] for row in board.rows]
    pairs = islice(combinations(enumerate(scores), 2), MOST_PAIRS)
    return {
        "headings": [visible(board.heading(key)) for key in keys],
        "rows": [_row(row, keys) for row in board.rows],
        "tests": {f"{i},{j}": list(map(_test, a, b)) for (i, a), (j, b) in pairs},
    }


def _row(row: BoardRow, keys: list[str]) -> dict[str, Any]:
    name, scores = visible(str(row.system)), map(row.scores.get, keys)
    return {
        "name": name,
        "id": row.id,
        "scores": [score and {"value": round(score.value, score.digits), "digits": score.digits} for score in scores],
        "notes": caveats(name, row.run, row.scores.values(), row.totals.counts["truncated"]),
    }


def _test(a: Score | None, b: Score | None) -> list[Any] | None:
    """The gap, the ends of its interval, p in words, and 1 or -1 if A is significantly better or worse."""
    if not (a and b and (both := on_same_items([a, b]))):
        return None
    gap = difference([(both[0], both[1])])
    winner = 1 if gap.significantly_better else -1 if gap.significant else 0
    return [*(round(figure, a.digits) for figure in (gap.difference, gap.low, gap.high)), p_text(gap.p_value), winner]


MOST_ANSWERS = 200_000
"""A page with more answers on one board would be slow, so it leaves the last items out and says so."""
RAW_CHARACTERS, LONGEST_RAW = 10_000_000, 20_000
"""The raw replies of one board share the first number of characters. A reply beyond its share is cut in the middle."""

_FLAWS = {"empty": "The answer is empty.", "truncated": "The reply was cut off.", "refused": "The model refused."}


@dataclass(frozen=True)
class ExplorerData:
    index: Mapping[str, Any]
    """The list of items with their difficulty, which the page reads when it opens."""
    answers: Mapping[str, Any]
    """All that is shown of one item, which the page reads only when an item is opened."""


@dataclass(frozen=True)
class _Run:
    """Each mapping is by item, and each list has an entry for each of the explorer's scores."""

    samples: Mapping[str, Sequence[Sample]]
    values: Sequence[Mapping[str, float]]
    matches: Sequence[Mapping[str, list[Match]]]

    @classmethod
    def of(cls, row: BoardRow, keys: Sequence[str]) -> "_Run":
        scores = [row.scores.get(key) for key in keys]
        samples = {item.id: own for item, own in row.scored.result.answered}
        return cls(samples, list(map(_by_item, scores)), [score.matches if score else {} for score in scores])


def explorer_data(board: Board, evidence: Evidence) -> ExplorerData | None:
    """There is none for a board without texts, such as a probe's."""
    if not (rows := [row for row in board.all_rows if row.scored.result.answered]):
        return None
    known = list({item.id: item for row in rows for item, _ in row.scored.result.answered}.values())
    answers = sum(len(row.scored.result.samples) for row in rows)
    items = known[: max(1, len(known) * MOST_ANSWERS // answers)]
    keys = [key for key in _lead_first(board) if any(_by_item(row.scores.get(key)) for row in rows)]
    longest_raw = min(LONGEST_RAW, RAW_CHARACTERS // max(1, _count_raw(rows)))
    runs = [_Run.of(row, keys) for row in rows]
    systems = [run.samples for row, run in zip(rows, runs, strict=True) if row.is_system]
    index = {
        "title": visible(board.title),
        "noun": board.about.items,
        "inputs": [visible(item.input) for item in items],
        "left_out": len(known) - len(items),
        "distinct": [len({each.text for own in systems for each in own.get(item.id, ())}) for item in items],
        "scores": [_difficulty(board, key, items) for key in keys],
    }
    shown = {
        "systems": [visible(str(row.system)) for row in rows],
        "items": [_item(item, runs, evidence, longest_raw) for item in items],
    }
    return ExplorerData(index, shown)


def _lead_first(board: Board) -> list[str]:
    return sorted(board.main_scores, key=lambda key: key != board.lead)


def _by_item(score: Score | None) -> Mapping[str, float]:
    return score.per_item if score and score.aggregator == "mean" else {}


def _count_raw(rows: Sequence[BoardRow]) -> int:
    return sum(sample.raw != sample.text for row in rows for sample in row.scored.result.samples)


def _difficulty(board: Board, key: str, items: Sequence[Item]) -> dict[str, Any]:
    """Each item's mean score over the systems, and their standard deviation.

    Incomplete and limited runs count only if there is no other system, and baselines only if they are alone.
    """
    ranked, unranked = ([row for row in rows if _by_item(row.scores.get(key))] for rows in (board.rows, board.unranked))
    choices = ([row for row in rows if row.is_system] for rows in (ranked, unranked))
    scores = [row.scores[key] for row in next(filter(None, choices), ranked + unranked)]
    values = [[score.per_item[item.id] for score in scores if item.id in score.per_item] for item in items]
    return {
        "heading": visible(board.heading(key)),
        "lower_is_better": bool(scores) and scores[0].lower_is_better,
        "means": [round(float(np.mean(each)), 2) if each else None for each in values],
        "spreads": [round(float(np.std(each, ddof=1)), 2) if len(each) > 1 else None for each in values],
    }


def _item(item: Item, runs: Sequence[_Run], evidence: Evidence, longest_raw: int) -> dict[str, Any]:
    """A text is stored once, and answers hold its position. A run has its scores on the item, and then its answers.

    Scores are whole numbers of tenths, which are short and quick to compute.
    """
    texts: dict[str, int] = {}
    shown = []
    for run in runs:
        matches = [each.get(item.id) for each in run.matches]
        answers: dict[tuple[str, str, str], list[Any]] = {}
        for at, sample in enumerate(run.samples.get(item.id, ())):
            if same := answers.get(key := (sample.text, sample.raw, sample.outcome)):
                same[1] += 1
            else:
                best = [(round(10 * found[at][0]), found[at][1]) if found else None for found in matches]
                answers[key] = [texts.setdefault(sample.text, len(texts)), 1, best, *_reply(sample, longest_raw)]
        values = [round(10 * each[item.id]) if item.id in each else None for each in run.values]
        shown.append([values, list(answers.values())])
    return {
        "references": [visible(text) for text in item.references],
        "notes": [visible(note) for note in evidence.of_item(item)],
        "texts": [[visible(text), *map(visible, evidence.of_answer(item, text))] for text in texts],
        "runs": shown,
    }


def _reply(sample: Sample, longest: int) -> list[str]:
    """The warning and the raw reply. Most answers need neither, and then the list is empty."""
    if sample.raw == sample.text and sample.outcome == "ok" and not sample.suspect:
        return []
    warnings = [_FLAWS.get(sample.outcome), sample.suspect and f"Suspect: {sample.suspect}."]
    raw, half = "" if sample.raw == sample.text else sample.raw, longest // 2
    if len(raw) > longest:
        raw = f"{raw[:half]}\n[{len(raw) - 2 * half:,} characters left out; harness export has them]\n{raw[-half:]}"
    return [" ".join(filter(None, warnings)), visible(raw)]
