"""A run with every score that bears on it, people's included, and how scores are named and shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.core.hashing import digest
from harness.core.records import HUMAN, JUDGE, Score
from harness.core.runs import Run
from harness.core.specs import ProbeSpec
from harness.judgement.tally import human_scores
from harness.runner.result import Result
from harness.store.workspace import Workspace

_LABELS = {
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "bertscore": "BERTScore",
    HUMAN: "Human",
    JUDGE: "Judge (model-labelled)",
}
_WORDS = {"spearman": "Spearman", "f1": "F1", "cv": "(cross-validated)"}


@dataclass(frozen=True)
class ScoredRun:
    result: Result
    scores: dict[str, dict[str, Score]]
    """By name, then by signature, oldest first."""

    @property
    def run(self) -> Run:
        return self.result.run

    @cached_property
    def newest_scores(self) -> dict[str, Score]:
        return {name: list(by_signature.values())[-1] for name, by_signature in self.scores.items()}

    @cached_property
    def sampling(self) -> str:
        """Equal for two runs that have the same number of samples for every item."""
        return digest(sorted((item.id, count) for item, count in self.result.wanted))

    @cached_property
    def samples(self) -> str:
        """The number of samples for each item, as a table shows it."""
        counts = {count for _, count in self.result.wanted}
        return str(counts.pop() if len(counts) == 1 or isinstance(self.run.spec, ProbeSpec) else self.run.spec.samples)


def load_scored_runs(store: Workspace, runs: Sequence[Run]) -> list[ScoredRun]:
    loaded, judged = [], human_scores(store)
    for run in runs:
        scores: dict[str, dict[str, Score]] = {}
        for name, score in [*judged.get(run.id, ()), *store.scores(run.id)]:
            scores.setdefault(name, {})[score.signature] = score
        loaded.append(ScoredRun(Result.load(store, run), scores))
    return loaded


def label(name: str) -> str:
    """A metric's name as a heading."""
    words = " ".join(_WORDS.get(word, word) for word in name.split("_"))
    return _LABELS.get(name, name if ":" in name else words[:1].upper() + words[1:])


def merit(score: Score) -> float:
    """The score's value, with its sign turned where needed so that higher is better."""
    return -score.value if score.lower_is_better else score.value


def digits(score: Score) -> int:
    """Means run from 0 to 100. Correlations and F1 keep their usual scale, and need a digit more."""
    return 2 if score.aggregator == "mean" else 3
