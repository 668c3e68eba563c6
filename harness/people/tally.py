"""From votes to acceptability. Figures are worked out from the votes each time, so none can go stale."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from harness.core.records import HUMAN, Score
from harness.core.stats import exact_mean, make_score, wilson
from harness.store.studies import Drawn, Study
from harness.store.votes import Ballots, Count
from harness.store.workspace import Workspace

FEWEST_LABELLED = 10
"""An estimate from fewer compounds than this gets no interval."""


class Tally:
    """A study's counted votes, and what they say of each of its runs."""

    def __init__(self, store: Workspace, study: Study, count: Count | None = None) -> None:
        self.study = study
        counted = (count or Ballots(store).count(study)).counted
        self.labels = {unit: {vote.annotator: vote.answer for vote in votes} for unit, votes in counted.items()}
        self.runs: dict[str, list[Drawn]] = defaultdict(list)
        for sample in study.drawn:
            self.runs[sample.run].append(sample)
        self._clusters: dict[str, dict[str, str]] = defaultdict(dict)
        for run in self.runs:
            with store.sparing("run", run):
                self._clusters[run] = store.clusters(run)

    @property
    def signature(self) -> str:
        return f"human|study:{self.study.id}|question:{self.study.question_version}|majority|ties:half"

    def has_enough_votes(self, unit: str) -> bool:
        """Whether the unit has more than half of the votes that were asked for. Until then it is provisional."""
        return 2 * len(self.labels[unit]) > self.study.votes

    def majority(self, unit: str | None) -> float | None:
        """1, 0, a half for a tie, or None without votes. A blank output, which has no unit, is 0."""
        if unit is None:
            return 0.0
        answers = list(self.labels[unit].values())
        lead = answers.count("yes") - answers.count("no")
        return (0.5 if lead == 0 else float(lead > 0)) if answers else None

    def settled(self, run: str) -> bool:
        """Whether each of the run's samples has enough votes."""
        return all(self.has_enough_votes(sample.unit) for sample in self.runs[run] if sample.unit)

    def score(self, run: str) -> Score | None:
        samples, by_item = self.runs[run], defaultdict(list)
        if any(s.unit for s in samples) and not any(self.labels[s.unit] for s in samples if s.unit):
            return None  # Blanks alone would read as 0.
        for sample in samples:
            if (verdict := self.majority(sample.unit)) is not None:
                by_item[sample.item].append(verdict)
        return share_score(by_item, self.signature, self._clusters[run])

    def counts(self, run: str) -> dict[str, Any]:
        units = [sample.unit for sample in self.runs[run] if sample.unit]
        return {
            "samples": len(self.runs[run]),
            "empty": len(self.runs[run]) - len(units),
            "ties": sum(self.majority(unit) == 0.5 for unit in units),
            "unjudged": sum(not self.labels[unit] for unit in units),
            "missing_votes": self.missing(units),
            "settled": self.settled(run),
        }

    def missing(self, units: Sequence[str]) -> int:
        return sum(max(0, self.study.votes - len(self.labels[unit])) for unit in set(units))


def share_score(by_item: dict[str, list[float]], signature: str, clusters: Mapping[str, str] | None = None) -> Score:
    """Verdicts from 0 to 1 -> a score from 0 to 100: mean within a compound, then over compounds."""
    means = {item: 100 * exact_mean(verdicts) for item, verdicts in by_item.items()}
    return make_score(means, signature, clusters=clusters)


def tallies(store: Workspace) -> list[Tally]:
    return [Tally(store, study) for study in Ballots(store).studies() if study.drawn]


def human_scores(store: Workspace) -> dict[str, list[tuple[str, Score]]]:
    """By run, a `human` score from each study in which that run's votes are settled."""
    scores = defaultdict(list)
    for tally in tallies(store):
        for run in tally.runs:
            if tally.settled(run) and (score := tally.score(run)):
                scores[run].append((HUMAN, score))
    return scores


def prediction_powered(labelled: Sequence[tuple[float, float, float]], judged: Sequence[float]) -> dict[str, float]:
    """People's score, estimated with a judge's help by PPI++ (Angelopoulos, Duchi & Zrnic 2023), by compound.

    `judged` is the judge's mean for every compound. `labelled` has, for a random part of them, people's mean
    and the judge's on the samples that people saw, then the judge's on all of that compound's samples.
    The weight of the judge is the one that minimises the variance, so a useless judge costs almost nothing.
    A judge without weight leaves people's own interval.
    """
    people, same, whole = np.array(labelled, dtype=np.float64).T
    n, everything = len(people), len(judged)
    # The labelled compounds are a part of the judged ones, so the variance has two independent parts.
    parts = ((1 / n - 1 / everything, same), (1 / everything, same - whole))
    gain = sum(share * np.cov(people, side)[0, 1] for share, side in parts)
    cost = sum(share * side.var(ddof=1) for share, side in parts)
    weight = float(np.clip(gain / cost, 0, 1)) if cost > 1e-15 else 0.0
    fitted = 2 if weight else 1
    variance = sum(share * (people - weight * side).var(ddof=fitted) for share, side in parts)
    value = float(np.clip(people.mean() + weight * (exact_mean(judged) - same.mean()), 0, 1))
    low, high = wilson(value, float(variance), n - fitted, (0, 1), n, capped=True)
    return {"value": 100 * value, "low": 100 * low, "high": 100 * high}
