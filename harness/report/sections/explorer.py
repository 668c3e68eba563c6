"""The data behind the page's scripts: every item with its answers for explorer.js, and all pairs for compare.js."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations, islice
from operator import attrgetter
from typing import Any, TypeGuard

import numpy as np

from harness.analysis.comparison import caveats, meet_on_shared_items, on_items
from harness.analysis.groups import grouped
from harness.analysis.ranking import Board, BoardRow, p_text
from harness.analysis.scores import item_values, stand_in
from harness.core.records import JUDGE, Item, Sample, Score
from harness.core.stats import difference, exact_mean, on_same_items
from harness.core.text import joined, visible
from harness.overlap.scan import Scope
from harness.overlap.shares import RunOverlap
from harness.people.studies import unit_of
from harness.people.tally import Tally
from harness.report.parts import Material
from harness.report.sections.findings import own_first
from harness.runs.result import Result
from harness.store.studies import Unit
from harness.store.votes import Ballots

MOST_ANSWERS = 200_000
"""A page with more answers on one board would be slow, so it leaves the last items out and says so."""
RAW_CHARACTERS, LONGEST_RAW = 10_000_000, 20_000
"""The raw replies of one board share the first number of characters. A reply beyond its share is cut in the middle."""
MOST_PAIRS = 5000
"""A board of over 100 rows has more. The best rows then come first, and for the rest the page names the command."""
_FLAWS = {"empty": "The answer is empty.", "truncated": "The reply was cut off.", "refused": "The model refused."}

_Values = Mapping[BoardRow, Mapping[str, float]]
"""One score, by row and by item."""


def explorer_data(material: Material, board: Board) -> dict[str, Any] | None:
    """The page reads the `index` of items when it opens, and the `answers` only when an item is opened.

    There is none for a board without texts, such as a probe's. A score that is no mean has a part only if it leads.
    """
    if not (rows := [row for row in board.all_rows if row.scored.result.counts["samples"]]):
        return None
    results = [row.scored.result for row in rows]
    known = list({item.id: item for result in results for item in _answered_items(result)}.values())
    items = known[: max(1, len(known) * MOST_ANSWERS // sum(len(result.samples) for result in results))]
    raw_replies = sum(sample.raw != sample.text for result in results for sample in result.samples)
    longest_raw = min(LONGEST_RAW, RAW_CHARACTERS // max(1, raw_replies))
    values = {}
    for key in board.lead_first:
        if key == board.lead or board.columns[key].score.aggregator == "mean":
            scored = [row for row in (*rows, *board.rows, *board.unranked) if key in row.scores]
            values[key] = {row: item_values(row.run, row.scores[key]) for row in scored}
    values = {key: own for key, own in values.items() if any(map(own.get, rows))}
    texts: dict[str, dict[str, int]] = {item.id: {} for item in items}
    runs, evidence = [_answers(row, values, texts, longest_raw) for row in rows], _Evidence(material, board)
    systems = [own for row, own in zip(rows, runs, strict=True) if row.is_system]
    index = {
        "title": visible(board.title),
        "noun": board.about.items,
        "inputs": [visible(item.label) for item in items],
        "left_out": len(known) - len(items),
        "distinct": [len({answer[0] for own in systems for answer in own[at][1]}) for at in range(len(items))],
        "systems": [(rows.index(row), visible(str(row.system))) for row in own_first(rows)],
        "scores": [_difficulty(board, key, own, items) for key, own in values.items()],
    }
    shown = [
        {
            "references": [visible(text) for text in item.references],
            "notes": [visible(note) for note in evidence.of_item(item)],
            "texts": [[visible(text), *map(visible, evidence.of_answer(item, text))] for text in texts[item.id]],
            "runs": own,
        }
        for item, *own in zip(items, *runs, strict=True)
    ]
    return {"index": index, "answers": {"systems": [visible(str(row.system)) for row in rows], "items": shown}}


def _answered_items(result: Result) -> list[Item]:
    answered = {sample.item for sample in result.samples if sample.outcome != "failed"}
    return [item for item, _ in result.wanted if item.id in answered]


def _difficulty(board: Board, key: str, values: _Values, items: Sequence[Item]) -> dict[str, Any]:
    """Each item's mean score over the systems, and their standard deviation.

    Incomplete and limited runs count only if there is no other system, and baselines only if they are alone.
    """
    rows = [row for row in board.rows + board.unranked if values.get(row)]
    systems = [row for row in rows if row.is_system]
    rows = [row for row in systems if not row.why_unranked] or systems or rows
    found = [[values[row][item.id] for row in rows if item.id in values[row]] for item in items]
    return {
        "heading": visible(board.heading(key)),
        "lower_is_better": board.columns[key].score.lower_is_better,
        "stand_in": stand_in(board.columns[key].score),
        "means": [round(exact_mean(each), 1) if each else None for each in found],
        "spreads": [round(float(np.std(each, ddof=1)), 1) if len(each) > 1 else None for each in found],
    }


def _answers(
    row: BoardRow, values: Mapping[str, _Values], texts: Mapping[str, dict[str, int]], longest_raw: int
) -> list[tuple[Any, Any]]:
    """For each item in `texts`, the run's scores on it, and then its answers.

    A text is stored once, so an answer holds its position among the item's `texts`, to which a new one is added.
    """
    asked = (each for each in row.scored.result.samples if each.item in texts and each.outcome != "failed")
    samples = grouped(asked, attrgetter("item"))
    matches = [row.scores[key].matches if key in row.scores else {} for key in values]
    of_items, shown = [each.get(row, {}) for each in values.values()], []
    for item, positions in texts.items():
        of_texts = [each.get(item) for each in matches]
        answers: dict[tuple[str, str, str], list[Any]] = {}
        for at, sample in enumerate(samples.get(item, ())):
            if same := answers.get(key := (sample.text, sample.raw, sample.outcome)):
                same[1] += 1
            else:
                best = tuple([_shown_match(*found[at]) if found else None for found in of_texts])
                position = positions.setdefault(sample.text, len(positions))
                answers[key] = [position, 1, best, *_reply(sample, longest_raw)]
        own = tuple([_tenths(each[item]) if item in each else None for each in of_items])
        shown.append((own, tuple(map(tuple, answers.values()))))
    return shown


@lru_cache(maxsize=10_000)
def _shown_match(value: float, reference: int | None) -> tuple[int, int | None]:
    return _tenths(value), reference


@lru_cache(maxsize=10_000)
def _tenths(value: float) -> int:
    """A whole number is short in JSON. It is rounded as a table rounds, which ten times the value would not be."""
    return round(10 * round(value, 1))


def _reply(sample: Sample, longest: int) -> list[str]:
    """The warning and the raw reply. Most answers need neither, and then the list is empty."""
    if sample.raw == sample.text and sample.outcome == "ok" and not sample.suspect:
        return []
    warning = joined(" ", _FLAWS.get(sample.outcome), sample.suspect and f"Suspect: {sample.suspect}.")
    raw, half = "" if sample.raw == sample.text else sample.raw, longest // 2
    if len(raw) > longest:
        raw = f"{raw[:half]}\n[{len(raw) - 2 * half:,} characters left out; harness export has them]\n{raw[-half:]}"
    return [warning, visible(raw)]


def _are_votes(fact: Any) -> TypeGuard[Mapping[str, float]]:
    return isinstance(fact, Mapping) and all(isinstance(count, int | float) for count in fact.values())


def _in_words(fact: Any) -> str:
    if _are_votes(fact):
        return ", ".join(f"{fact[text]:g} for “{text}”" for text in sorted(fact, key=lambda text: -fact[text]))
    return f"{fact:,.10g}" if type(fact) in (int, float) else str(fact)


class _Evidence:
    """What people, judges and corpora say of single items and answers. Votes are only counted, so nobody is named."""

    def __init__(self, material: Material, board: Board) -> None:
        ballots, runs = Ballots(material.store), {row.run.id for row in board.all_rows}
        self._facts = board.about.facts
        self.of_input: dict[str, list[str]] = defaultdict(list)
        self._of_unit: dict[str, list[str]] = defaultdict(list)
        self._of_text: dict[str, list[str]] = defaultdict(list)
        for study in ballots.studies():
            if not runs.isdisjoint(study.runs):
                self._add_votes(Tally(material.store, study), runs)
        for score in (column.score for column in board.columns.values() if column.name == JUDGE):
            judge = f"Judge {score.signed.judge} (model-labelled)"
            for unit, answer in ballots.model_verdicts(score.signature).items():
                self._of_unit[unit].append(f"{judge}: {answer}.")
        for overlap in material.overlaps:
            self._add_overlap(overlap.scope, [each for each in overlap.runs if each.run in runs])

    def of_item(self, item: Item) -> list[str]:
        facts = [f"{label}: {_in_words(item.meta[key])}." for key, label in self._facts.items() if key in item.meta]
        return [*facts, *self.of_input[unit_of(item).id], *self.of_input[item.input]]

    def of_answer(self, item: Item, text: str) -> list[str]:
        verdicts = self._of_unit.get(unit_of(item, text).id, []) if self._of_unit else []
        counts = {label: own for key, label in self._facts.items() if _are_votes(own := item.meta.get(key)) and text}
        votes = [f"{label}: {own.get(text, 0):g} of {sum(own.values()):g}." for label, own in counts.items()]
        return [*votes, *verdicts, *self._of_text.get(text, [])]

    def _add_votes(self, tally: Tally, runs: set[str]) -> None:
        study, people = tally.study, f"People in “{tally.study.name}”"
        compared = {match.unit for match in study.matches if {match.a, match.b} <= runs}
        for unit in study.items:
            votes = Counter(tally.labels[unit.id].values())
            early = "" if tally.has_enough_votes(unit.id) else f" Provisional: {votes.total()} of {study.votes} votes."
            if votes and unit.id in compared:
                sides = f"{votes['a']} preferred “{unit.text}”, {votes['b']} preferred “{unit.other}”"
                ties = votes.total() - votes["a"] - votes["b"]
                about = Unit(unit.input, context=unit.context).id
                self.of_input[about].append(f"{people}: {sides}, and {ties} neither.{early}")
            elif votes and not unit.other:
                self._of_unit[unit.id].append(f"{people}: {votes['yes']} yes, {votes['no']} no.{early}")

    def _add_overlap(self, scope: Scope, runs: Sequence[RunOverlap]) -> None:
        corpus = f"the counted part of {scope.corpus}" if scope.counted < scope.shards else scope.corpus
        for text, span in {each.paraphrase: each.longest_span for run in runs for each in run.paraphrases}.items():
            found = f"Longest stretch in {corpus}: “{span}”." if span else f"No two words in a row occur in {corpus}."
            self._of_text[text].append(found)
        # Counts of every spelling come last, so that they replace those of one spelling.
        runs = sorted(runs, key=lambda run: run.any_spelling)
        counts = {name: (n, run.any_spelling) for run in runs for name, n in run.compounds.items() if n is not None}
        for compound, (count, any_spelling) in counts.items():
            times, how = "once" if count == 1 else f"{count:,} times", "" if any_spelling else ", spelled like this"
            self.of_input[compound].append(f"The compound occurs {times} in {corpus}{how}.")


def pairs_data(board: Board) -> dict[str, Any]:
    """The results of `harness compare` for any two rows."""
    keys = board.lead_first
    scores = {row: list(map(row.own_score, keys)) for row in board.rows}
    rows, tests = [], {}
    for row, own in scores.items():
        name = visible(str(row.system))
        figures = [score and {"value": round(score.value, score.digits), "digits": score.digits} for score in own]
        notes = caveats(name, row.run, row.scores.values(), row.totals.counts["truncated"])
        rows.append({"name": name, "id": row.id, "scores": figures, "notes": notes})
    for (i, a), (j, b) in islice(combinations(enumerate(board.rows), 2), MOST_PAIRS):
        tests[f"{i},{j}"] = [_test(x, y, a, b) if x and y else None for x, y in zip(scores[a], scores[b], strict=True)]
    return {"headings": [visible(board.heading(key)) for key in keys], "rows": rows, "tests": tests}


def _test(a: Score, b: Score, first: BoardRow, second: BoardRow) -> list[Any] | None:
    """The gap, the ends of its interval, p in words, and 1 or -1 if A is significantly better or worse.

    If the two cover different items, their scores on the shared ones follow, with the number of those.
    """
    if first.run.spec.is_probe and meet_on_shared_items(first.run, second.run):
        both: Sequence[Score] | None = on_items([a, b])
    else:
        both = on_same_items([a, b]) if a.signature == b.signature else None
    if not both:
        return None
    gap = difference([(both[0], both[1])])
    winner = 1 if gap.significantly_better else -1 if gap.significant else 0
    figures = [round(figure, a.digits) for figure in (gap.difference, gap.low, gap.high, both[0].value, both[1].value)]
    shared = [] if a.per_item.keys() == b.per_item.keys() else [*figures[3:], len(both[0].per_item)]
    return [*figures[:3], p_text(gap.p_value), winner, *shared]
