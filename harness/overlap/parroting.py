"""Did a model parrot? Tests on the n-grams about the compound that a corpus has, and the conclusion from them."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from harness.analysis.groups import grouped
from harness.analysis.names import RunNames
from harness.analysis.novelty import counterparts
from harness.analysis.ranking import label
from harness.analysis.scores import leading_score
from harness.core.records import Score
from harness.core.run_settings import is_baseline_model
from harness.core.stats import Gap, difference, make_score, score_on
from harness.core.text import counted, series
from harness.overlap.queries import SIZES
from harness.overlap.scan import Scope
from harness.overlap.shares import PEOPLE, RunOverlap

LEAST_LEAD, LEAST_VERBATIM = 10, 20
"""Plain wording alone gives some overlap. So a run shows signs of parroting only if, with 95% confidence, it leads
by over the first number of points in one of `_LEADS`, or over the second percentage is found word for word."""
C4_BYTES = 829e9
_REFERENCES, _RIGHT = "model against references", "right against wrong answers"
_LEADS = {_REFERENCES: ("its", "people's"), _RIGHT: ("its right answers'", "the wrong ones'")}


@dataclass(frozen=True)
class OverlapTest:
    question: str
    run: str
    """For familiar against novel compounds, this is the run on the familiar ones."""
    scores: tuple[Score, Score]
    gap: Gap
    detail: str = ""
    """What was measured, with whose verdicts or against which other run."""

    def to_json(self) -> dict[str, Any]:
        a, b = self.scores
        sides = {"a": a.value, "b": b.value, "compounds_a": len(a.per_item), "compounds_b": len(b.per_item)}
        gap = {key: value for key, value in asdict(self.gap).items() if key != "significantly_better"}
        return {"question": self.question, "run": self.run, "detail": self.detail, **sides, **gap}


def overlap_tests(runs: Sequence[RunOverlap], names: RunNames) -> list[OverlapTest]:
    """A test needs two compounds on each side. All are single tests, with no correction for their number."""
    tests, by_id = [], {run.run: run for run in runs}
    pairs = [(by_id[a.id], by_id[b.id]) for a, b in counterparts([run.scored.run for run in runs])]
    for run in runs:
        for question, a, b, detail in _questions(run, [novel for own, novel in pairs if own is run], names):
            if a and b and min(len(a.per_item), len(b.per_item)) > 1:
                gap = difference([(a, b)], paired=question == _REFERENCES)
                tests.append(OverlapTest(question, run.run, (a, b), gap, detail))
    return tests


def _questions(
    run: RunOverlap, novel: Sequence[RunOverlap], names: RunNames
) -> Iterator[tuple[str, Score | None, Score | None, str]]:
    size = _size(run)
    own, people, right, wrong = (_found(run, kind, size) for kind in ("all", "references", "correct", "incorrect"))
    if own and people:
        yield _REFERENCES, score_on(own, people.per_item), score_on(people, own.per_item), f"{size}-grams"
    who = "people's verdicts" if run.judged_by == PEOPLE else f"model-labelled verdicts of {run.judged_by}"
    yield _RIGHT, right, wrong, f"{size}-grams; {who}"
    for other in novel:
        both = min(size, _size(other))
        detail = f"{both}-grams; against {names.system[other.run]} on {names.data[other.run]}"
        yield "familiar against novel compounds", _found(run, "all", both), _found(other, "all", both), detail
    scores = run.scored.newest_scores
    if lead := leading_score(run.scored.run, [scores]):
        items = [item for item, _ in run.scored.result.outputs if item.id in scores[lead].per_item]
        counts = {item.id: count for item in items if (count := run.compounds[item.input]) is not None}
        ordered = sorted(counts.values())
        middle = min(ordered, key=lambda count: abs(2 * bisect_right(ordered, count) - len(ordered)), default=0)
        common = {item for item, count in counts.items() if count > middle}
        halves = (score_on(scores[lead], half) for half in (common, counts.keys() - common))
        detail = f"{label(lead, scores[lead])}; a common one has a count above {middle:,}"
        yield "score on common against rare compounds", next(halves), next(halves), detail


def _size(run: RunOverlap) -> int:
    """The longest n-grams that three answers in four have. Both sides take one size, since short ones are commoner."""
    having = [sum(bool(text.found(True, size)) for text in run.testable["all"]) for size in SIZES]
    return max(size for size, count in zip(SIZES, having, strict=True) if count >= 0.75 * having[0])


def _found(run: RunOverlap, kind: str, size: int) -> Score | None:
    """The percentage of a text's n-grams about the compound that the corpus has."""
    texts = run.testable.get(kind, ())
    return _by_compound([(text.compound, fmean(found)) for text in texts if (found := text.found(True, size))])


def _verbatim(run: RunOverlap) -> Score | None:
    """The percentage of the testable answers that the corpus has word for word."""
    return _by_compound([(text.compound, text.is_verbatim) for text in run.testable["all"]])


def _by_compound(shares: Sequence[tuple[str, float]]) -> Score | None:
    own = grouped(shares, lambda each: each[0])
    means = {compound: 100 * fmean(share for _, share in pairs) for compound, pairs in own.items()}
    return make_score(means, "overlap|agg:mean") if means else None


def parroting(runs: Sequence[RunOverlap], tests: Sequence[OverlapTest]) -> dict[str, str]:
    """For each run that shows a sign of parroting, what the corpus has of it.

    A lead in 3-grams is no such sign, since fluent or right answers have more of those without any copying.
    """
    signs, by_run = {}, grouped(tests, lambda test: test.run)
    for run in runs:
        leads = [test for test in by_run.get(run.run, ()) if test.question in _LEADS and test.gap.low > LEAST_LEAD]
        if (share := _verbatim(run)) and len(share.per_item) > 1 and share.low > LEAST_VERBATIM:
            signs[run.run] = _word_for_word(run)
        elif leads and (size := _size(run)) > SIZES[0]:
            (whose, other), (a, b) = _LEADS[leads[0].question], leads[0].scores
            signs[run.run] = (
                f"{a.value:.0f}% of {whose} {size}-grams about the compound, against {b.value:.0f}% of {other}"
            )
    return signs


def _word_for_word(run: RunOverlap) -> str:
    texts = run.testable["all"]
    return f"{sum(text.is_verbatim for text in texts):,} of its {counted(len(texts), 'testable answer')} word for word"


def conclusion(scope: Scope, runs: Sequence[RunOverlap], tests: Sequence[OverlapTest], names: RunNames) -> str:
    """One sentence. It speaks of a baseline, which has read nothing, only if there is no other run."""
    runs = [run for run in runs if not is_baseline_model(run.scored.run)] or runs
    several_tasks = len({names.data[run.run] for run in runs}) > 1
    called = {each.run: f"{names.system[each.run]}" + several_tasks * f" on {names.data[each.run]}" for each in runs}
    corpus = f"{scope.corpus} ({size_of(scope, briefly=True)})"
    if signs := parroting(runs, tests):
        first, *others = signs
        also = f"; there are signs in {series([called[run] for run in others])} too" if others else ""
        return f"{called[first]} shows signs of parroting, since {corpus} has {signs[first]}{also}."
    if not (shares := [(share.value, run) for run in runs if (share := _verbatim(run))]):
        return f"No answer has three words or more that could be traced, so {corpus} cannot show parroting."
    most, run = max(shares, key=lambda each: each[0])
    who = called[run.run] if len(runs) == 1 else f"the {len(runs):,} runs, of which {called[run.run]} comes closest"
    is_small = scope.shards and scope.bytes < C4_BYTES / 10
    doubt = "this is far less text than a model reads" if is_small else "a model has read other text too"
    return (
        f"There is no clear sign of copying in {who}: {corpus} has {_word_for_word(run)}, and the question stays "
        f"open because {'there are too few compounds to be sure' if most > LEAST_VERBATIM else doubt}."
    )


def size_of(scope: Scope, *, briefly: bool = False) -> str:
    """How much text was searched. The brief form counts the shards only if some were not read."""
    if not scope.shards:
        return "the service does not say how much text that is"
    size = f"{scope.bytes / 1e6:,.1f} MB" if scope.bytes >= 100_000 else counted(scope.bytes, "byte")
    is_plain = briefly and scope.counted == scope.shards
    part = "" if is_plain else f", in {scope.counted:,} of {counted(scope.shards, 'shard')}"
    part += ", as others could not be read" if scope.failures else ""
    return f"{counted(scope.documents, 'document')}, {size} of text{part}"
