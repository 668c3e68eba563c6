"""The score columns of a leaderboard: which there are, in what order, and what each means."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from harness.analysis.groups import ScoredRun, seed_count, seed_sd
from harness.analysis.names import about_task
from harness.core.interfaces import About
from harness.core.records import HUMAN, JUDGE, MEANING, OUTDATED, PROBE_LEFT_OUT, Score
from harness.judges.local_judge import judge_note
from harness.metrics.registry import about_score
from harness.people.tally import Tally

_VERDICTS = {HUMAN: "Human", JUDGE: "Judge (model-labelled)"}


def label(name: str, score: Score | None = None) -> str:
    """A score's name as a heading."""
    return _VERDICTS.get(name) or about_score(name, score).heading


def merit(score: Score) -> float:
    """The score's value, with its sign turned where needed so that higher is better.

    It is rounded, so that two equal means still tie if they were added up from different parts, such as thirds.
    """
    return round(-score.value if score.lower_is_better else score.value, 9)


def seeds_note(score: Score, seeds: int) -> str:
    """The spread over a group's seeds, and how many of them have the score, if not all do."""
    sd, having = seed_sd(score), seed_count(score)
    parts = ["" if sd is None else f"SD {sd:.{score.digits}f}", f"{having} of {seeds} seeds" if having < seeds else ""]
    return ", ".join(filter(None, parts))


COUNTS_EXPLAINED = {
    PROBE_LEFT_OUT: "A probe leaves an item out if it lacks a sentence, a vector or a synonym for it.",
    "only_listing_words": "A word list is an answer that only lists words or topics. Its Meaning is 0.",
    "too_long": "An overlong answer had to be cut short before its Meaning could be computed.",
    "unclear": "In an unclear verdict, the judge said neither yes nor no. It is left out, unless noted.",
    "split": "A split verdict is one on which the judges of a panel disagree.",
    "without_repeats": (
        "The data has no counts, so references are ranked by how often they are repeated. In an unranked reference "
        "list none is repeated, and all have the full weight."
    ),
}
"""The notes on what a score's `counts` hold, for a table in which any is not 0."""
DETAILS_EXPLAINED = {
    "both_nouns": "The percentage of answers that name every word of the compound.",
    "echo": "The percentage of answers that only repeat the compound.",
    "distinct": "The percentage of a compound's answers that differ from each other.",
    "words": "The mean length of an answer in words.",
}
"""These describe the form of paraphrases, and say nothing of whether they are right."""


@dataclass(frozen=True)
class ScoreColumn:
    name: str
    """The name under which the score is stored. Two studies, or two judges, have the same name."""
    signature: str
    heading: str
    explanation: str
    coverage_of: str | None = None
    part_of: str | None = None
    tally: Tally | None = None
    """For people's score, the votes of its study."""
    is_outdated: bool = False

    @property
    def is_main(self) -> bool:
        """Whether it can rank the rows, which a metric's coverage, its parts and an outdated score cannot."""
        return not (self.coverage_of or self.part_of or self.is_outdated)


def score_columns(runs: Sequence[ScoredRun], whole: set[str], tallies: Mapping[str, Tally]) -> dict[str, ScoreColumn]:
    """The columns in their order, by the key that JSON and the flags use. `whole` holds the ids of the ranked runs.

    A metric has one column, for the signature that most runs have. Every study and every judge has a column, and the
    one that covers the most runs has the plain key, `human` or `judge`. `tallies` are by their signature.
    """
    about, found = about_task(runs[-1].run), _by_name(runs, whole)
    usual = [*about.scores, *runs[0].run.provenance.task.metrics]
    order = [HUMAN, *usual] if MEANING in usual else [HUMAN, MEANING, *usual]

    def place(name: str) -> tuple[bool, bool, int]:
        score = found[name][0]
        metric = score.coverage_of or score.part_of or name
        return bool(score.coverage_of), score.is_outdated, order.index(metric) if metric in order else len(order)

    columns = {}
    for name in sorted(found, key=place):
        scores = found[name]
        for at, score in enumerate(scores if name in (HUMAN, JUDGE) else scores[:1], 1):
            if tally := tallies.get(score.signature):
                columns[name if at == 1 else f"{name}:{tally.study.id}"] = _of_people(tally, alone=len(scores) == 1)
            elif name == JUDGE:
                columns[name if at == 1 else f"{name}:{at}"] = _of_judge(score, at if len(scores) > 1 else None)
            else:
                columns[name] = _of_metric(name, score, about)
    return columns


def _by_name(runs: Sequence[ScoredRun], whole: set[str]) -> dict[str, list[Score]]:
    """One score for each signature, starting with the signature that most ranked runs have, baselines apart.

    Of two studies or probes with as many runs, the one with more items comes first. Otherwise the newer signature does.
    """
    scores: dict[str, dict[str, Score]] = defaultdict(dict)
    systems: Counter[tuple[str, str]] = Counter()
    baselines: Counter[tuple[str, str]] = Counter()
    for each in runs:
        for name, by_signature in each.scores.items():
            scores[name] |= by_signature
            ranked = baselines if each.run.is_baseline else systems
            ranked.update((name, signature) for signature in by_signature if each.run.id in whole)

    def weight(name: str, score: Score) -> tuple[bool, int, int, int]:
        items = len(score.per_item) if name == HUMAN or score.aggregator != "mean" else 0
        return not score.is_outdated, systems[name, score.signature], items, baselines[name, score.signature]

    return {name: sorted(alike.values(), key=partial(weight, name))[::-1] for name, alike in scores.items()}


def _of_people(tally: Tally, *, alone: bool) -> ScoreColumn:
    study = tally.study
    votes = "One person votes" if study.votes == 1 else f"The majority of {study.votes} votes decides"
    explanation = f"The percentage of answers that people accepted in the study “{study.name}”. {votes} on each answer."
    return ScoreColumn(HUMAN, tally.signature, "Human" if alone else f"Human ({study.name})", explanation, tally=tally)


def _of_judge(score: Score, number: int | None) -> ScoreColumn:
    heading = label(JUDGE) if number is None else f"Judge {number} (model-labelled)"
    explanation = (
        f"The percentage of answers that a model accepted. The judge is {score.signed.judge}, and no person "
        f"took part. {judge_note(score.signature)}"
    )
    return ScoreColumn(JUDGE, score.signature, heading, explanation.strip())


def _of_metric(name: str, score: Score, about: About) -> ScoreColumn:
    if score.is_outdated:
        explanation = f"This score {OUTDATED.format('RUN')}."
        return ScoreColumn(
            name, score.signature, f"{label(name)} (version 1)", explanation, None, score.part_of, None, True
        )
    if metric := score.coverage_of:
        heading = f"{label(metric)} coverage"
        explanation = (
            "How well the answers cover all the references: each reference takes its closest answer by "
            f"{label(metric)}. It grows with the number of answers, so compare only systems that gave equally many."
        )
    else:
        own = about_score(name, score)
        unknown = f"A part of {label(score.part_of)}." if score.part_of else "A score that was added to the harness."
        direction = "Lower is better." if score.lower_is_better else "Higher is better."
        heading, explanation = about.scores.get(name) or (own.heading, own.explanation or f"{unknown} {direction}")
    return ScoreColumn(name, score.signature, heading, explanation, score.coverage_of, score.part_of)
