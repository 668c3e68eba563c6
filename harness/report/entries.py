"""A run with every score that bears on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.core.hashing import digest
from harness.core.records import Run, Score
from harness.judgement.tally import human_scores
from harness.runner.result import Result
from harness.store.workspace import Workspace

_LABELS = {
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "bertscore": "BERTScore",
    "human": "Human",
    "judge": "Judge (model-labelled)",
}
_WORDS = {"spearman": "Spearman", "f1": "F1", "cv": "(cross-validated)"}


@dataclass(frozen=True)
class Entry:
    result: Result
    scores: dict[str, dict[str, Score]]
    """By name, then by signature, oldest first."""

    @property
    def run(self) -> Run:
        return self.result.run

    @cached_property
    def sampling(self) -> str:
        """Equal for two runs that have the same number of samples for every item."""
        return digest(sorted((item.id, count) for item, count in self.result.wanted))

    @cached_property
    def settings(self) -> dict[str, str]:
        """The short values in the run's specification and in its parts, such as the model's."""
        parts = [self.run.spec, *(part for part in self.run.spec.values() if isinstance(part, dict))]
        values = {key: str(value) for part in parts for key, value in part.items()}
        return {key: value for key, value in values.items() if len(value) < 12}

    @cached_property
    def samples(self) -> str:
        counts = {count for _, count in self.result.wanted}
        return str(counts.pop()) if len(counts) == 1 else str(self.run.spec.get("samples", "varied"))


def load_entries(store: Workspace, runs: Sequence[Run]) -> list[Entry]:
    entries, judged = [], human_scores(store)
    for run in runs:
        scores: dict[str, dict[str, Score]] = {}
        for name, score in [*judged.get(run.id, ()), *store.scores(run.id)]:
            scores.setdefault(name, {})[score.signature] = score
        entries.append(Entry(Result.load(store, run), scores))
    return entries


def is_coverage(name: str) -> bool:
    return name.endswith("_coverage")


def label(name: str) -> str:
    stem = name.removesuffix("_coverage")
    words = " ".join(_WORDS.get(word, word) for word in stem.split("_"))
    text = _LABELS.get(stem, stem if ":" in stem else words[:1].upper() + words[1:])
    return f"{text} coverage" if is_coverage(name) else text


def direction(score: Score) -> int:
    return -1 if "|lower-is-better" in score.signature else 1


def digits(score: Score) -> int:
    """Means run from 0 to 100. Correlations and F1 keep their usual scale, and need a digit more."""
    return 2 if score.aggregator == "mean" else 3
