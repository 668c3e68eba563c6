"""A model's profile: where it stands on each test of `harness assess`, between the baseline and people."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from harness.analysis.names import model_name, task_if_shipped
from harness.analysis.novelty import FAMILIAR, NOVEL
from harness.analysis.ranking import Board, BoardRow, p_text
from harness.core.records import JUDGE, MEANING, Score
from harness.core.stats import Gap, difference, on_same_items
from harness.core.text import joined
from harness.data.manifests import manifests
from harness.judges.local_judge import judge_note
from harness.metrics.meaning import EMBEDDER, NLI
from harness.runs.predictions import published_name
from harness.runs.result import answered_part


class ProfileTest(NamedTuple):
    title: str
    skill: str
    """It completes "It is better than the baseline at"."""
    scores: Sequence[str]
    """The first that a run has is shown. A metric of wording is none of them, since a fixed phrase can win it."""


TESTS = {
    FAMILIAR: ProfileTest("Familiar paraphrases", "explaining familiar compounds", (MEANING, JUDGE)),
    NOVEL: ProfileTest("Novel paraphrases", "explaining novel compounds", (JUDGE,)),
    "relations": ProfileTest("Familiar relations", "picking the relations of familiar compounds", ("accuracy",)),
    "novel-relations": ProfileTest("Novel relations", "picking the relations of novel compounds", ("vote_share",)),
    "meaningfulness": ProfileTest("Sense ratings", "rating the sense of phrases", ("partial_spearman",)),
}


@dataclass(frozen=True)
class ProfileRow:
    """One test. Where it has no score, its sentence says why."""

    task: str
    sentence: str
    row: BoardRow | None = None
    name: str | None = None
    """That of the score."""
    score: Score | None = None
    baseline: Score | None = None
    gap: Gap | None = None
    """The test against the baseline."""
    people: float | None = None
    published: Mapping[str, float] = field(default_factory=dict)
    """The scores of published runs on all the items, by the runs' names."""

    def to_json(self) -> dict[str, Any]:
        score = self.score
        return {
            "run": self.row and self.row.id,
            "score": self.name,
            **{key: score and getattr(score, key) for key in ("value", "low", "high", "signature")},
            "items": score and len(score.per_item),
            "counts": self.row and self.row.totals.counts,
            "baseline": self.baseline and self.baseline.value,
            "against_baseline": self.gap and asdict(self.gap),
            "people": self.people,
            "published": dict(self.published),
            "sentence": self.sentence,
            "left_out": None if score else self.sentence,
        }


@dataclass(frozen=True)
class Profile:
    """It has no overall score, since the tests measure different things on different scales."""

    model: str
    rows: Sequence[ProfileRow]
    novelty: Gap | None
    """The judge's score on familiar paraphrases minus that on novel ones."""
    beats_baseline: bool
    """Whether that judge puts the model significantly above the baseline on either. If not, the gap says little."""
    notes: Sequence[str]
    """What a reader must know of the data, the samples and the judge."""

    @property
    def on_novelty(self) -> str:
        if not (gap := self.novelty):
            return ""
        found = "significantly " + ("worse" if gap.difference > 0 else "better")
        found = found if gap.significant else "not significantly better or worse"
        found = f"it is {found} at novel compounds than at familiar ones"
        if not self.beats_baseline:
            found = "it significantly beats the baseline on neither kind of compound, so their difference says little"
        return (
            f"By the judge's model-labelled verdicts, {found}. Familiar "
            f"minus novel is {gap.difference:+.2f} [{gap.low:.2f}, {gap.high:.2f}], {p_text(gap.p_value)}."
        )

    def to_json(self) -> dict[str, Any]:
        novelty = self.novelty and {**asdict(self.novelty), "sentence": self.on_novelty}
        tasks = {row.task: row.to_json() for row in self.rows}
        return {"model": self.model, "tasks": tasks, "familiar_against_novel": novelty, "notes": list(self.notes)}


def profiles(boards: Sequence[Board], least: int = len(TESTS)) -> list[Profile]:
    """For each model that the harness has asked on the usual data of at least so many of the tests.

    Of a model's runs on a test, the newest is taken of those that are complete and cover the most items.
    """
    chosen: dict[Hashable, dict[str, tuple[Board, BoardRow]]] = {}
    for board in filter(_is_a_test, boards):
        for row in sorted((*board.rows, *board.unranked), key=_preference):
            if row.is_system and row.run.spec.generated:
                model = row.run.model, *map(row.run.spec.identity.get, ("endpoint", "revision", "plugin"))
                chosen.setdefault(model, {})[row.run.task] = board, row
    return [_profile(own) for own in chosen.values() if len(own) >= least]


def _is_a_test(board: Board) -> bool:
    run = board.run
    return run.task in TESTS and (run.provenance.data.name, run.item_set.split) == (task_if_shipped(run).data, "test")


def _preference(row: BoardRow) -> tuple[bool, int, int]:
    return row.scored.result.complete, len(row.scored.result.wanted), row.position


def _scores(row: BoardRow) -> Mapping[str, Score]:
    return row.scores if row.seeds else row.scored.newest_scores


def _profile(runs: Mapping[str, tuple[Board, BoardRow]]) -> Profile:
    rows = [_test(task, *runs[task]) if task in runs else ProfileRow(task, "It was not run.") for task in TESTS]
    whole = {each.task: each.row for each in rows if each.row and each.row.scored.result.complete}
    familiar, novel = (_scores(whole[task]).get(JUDGE) if task in whole else None for task in (FAMILIAR, NOVEL))
    novelty, beats_baseline = None, False
    if familiar and novel and familiar.signature == novel.signature:
        novelty = difference([(familiar, novel)], paired=False)
        gaps = [_against_the_baseline(*runs[task], JUDGE)[1] for task in (FAMILIAR, NOVEL)]
        beats_baseline = any(gap and gap.significantly_better for gap in gaps)
    notes = [note for board, _ in runs.values() for note in board.data_notes]
    notes += [
        f"The judge is {each.signed.judge}. {judge_note(each.signature)}".strip() for each in (familiar, novel) if each
    ]
    if any(each.published for each in rows):
        notes.append("The published models had other prompts, so their scores are not strictly comparable.")
    if any(row.run.item_set.limit for row in whole.values()):
        notes.append("A sample has its own baseline and people's line, and its accuracy is not that of the full test.")
    model = model_name(next(each.row.run for each in rows if each.row))
    return Profile(model, rows, novelty, beats_baseline, list(dict.fromkeys(notes)))


def _test(task: str, board: Board, row: BoardRow) -> ProfileRow:
    test, result, scores = TESTS[task], row.scored.result, _scores(row)
    if not result.complete:
        return ProfileRow(task, f"The run is incomplete, with {answered_part(result)}.", row)
    if not (name := next((name for name in test.scores if name in scores and not scores[name].is_outdated), None)):
        extra = "the extra `local`, or from " if MEANING in test.scores else ""
        why = f"The answers have no score yet. One comes from {extra}a judge (--judge)."
        if JUDGE not in test.scores:
            why = "The answers give no score, since none could be read or all are the same."
        return ProfileRow(task, joined(" ", _flaws(row, None), why), row)
    score = scores[name]
    baseline, gap = _against_the_baseline(board, row, name)
    people = result.peoples_line.get(name)
    sentence = joined(" ", _what_follows(test, score, gap, people), _flaws(row, score))
    return ProfileRow(task, sentence, row, name, score, baseline, gap, people, _published(task, name, score))


def _against_the_baseline(board: Board, row: BoardRow, name: str) -> tuple[Score | None, Gap | None]:
    """The newest baseline's score on the same items, and a single test, which no other row of the board affects."""
    score, items = _scores(row)[name], row.run.item_set.items_hash
    beside = [each for each in board.all_rows if each.run.is_baseline and each.run.item_set.items_hash == items]
    beside.sort(key=lambda each: -each.position)
    baseline = next((own for each in beside if (own := each.scored.scores.get(name, {}).get(score.signature))), None)
    both = on_same_items([score, baseline]) if baseline else None
    return baseline, difference([(both[0], both[1])]) if both else None


def _published(task: str, name: str, score: Score) -> dict[str, float]:
    """Best first. Meaning from other models than the usual ones has no published figures."""
    if name == MEANING and not {NLI, EMBEDDER} <= {*score.signed.models}:
        return {}
    entries = [entry for manifest in manifests().values() for entry in manifest.runs if entry["task"] == task]
    found = {published_name(entry): entry["scores"][name] for entry in entries if name in entry.get("scores", ())}
    return dict(sorted(found.items(), key=lambda each: -each[1]))


def _what_follows(test: ProfileTest, score: Score, gap: Gap | None, people: float | None) -> str:
    if not gap:
        return "The baseline has no score to test against."
    direction = "better" if gap.difference > 0 else "worse"
    how = f"significantly {direction}" if gap.significant else "not significantly better"
    found = f"It is {how} than the baseline at {test.skill} ({p_text(gap.p_value)})."
    if not gap.significantly_better:
        return f"{found} So this test gives no evidence of understanding."
    if people is None:
        return found
    if score.value >= people:
        return f"{found} It reaches people's line."
    doubt = ", and its interval reaches them" if score.high >= people else ""
    way = gap.difference / (gap.difference + people - score.value)
    return f"{found} It gets {way:.0%} of the way to people{doubt}."


def _flaws(row: BoardRow, score: Score | None) -> str:
    counts = row.totals.counts
    flaws = [f"{counts[key]:,} {key}" for key in ("empty", "truncated", "refused", "suspect") if counts[key]]
    worst = " A reply without a rating counts as the worst." if score and score.counts.get("unanswered") else ""
    found = joined(", ", *flaws, score.caveat if score else "")
    return found and f"Flagged: {found}.{worst}"
