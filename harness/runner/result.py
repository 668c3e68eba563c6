"""A stored run, read back whole."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness.core.records import Item, Reply, Run, Sample, Score
from harness.store.workspace import Workspace


@dataclass(frozen=True)
class Result:
    """Public: `id`, `complete`, `counts`, `scores`, `outputs`, `details` and `to_json`."""

    run: Run
    wanted: Sequence[tuple[Item, int]] = field(repr=False)
    samples: Sequence[Sample] = field(repr=False)
    scores: Mapping[str, Score]
    replies: Mapping[str, Reply] = field(repr=False)
    extras: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """What concerns one invocation and is not stored: what it bought, what it verified."""

    @classmethod
    def load(cls, store: Workspace, run: Run) -> "Result":
        samples = store.samples(run.id)
        keys = {sample.request for sample in samples if sample.request}
        scores = dict(store.scores(run.id))  # under each name, the one saved last
        return cls(run, store.items(run.id), samples, scores, store.answers(keys, run.take))

    @property
    def id(self) -> str:
        return self.run.id

    @cached_property
    def answered(self) -> list[tuple[Item, list[Sample]]]:
        """The items that have replies, in the data's order."""
        by_item = defaultdict(list)
        for sample in self.samples:
            if sample.outcome != "failed":
                by_item[sample.item].append(sample)
        return [(item, by_item[item.id]) for item, _ in self.wanted if item.id in by_item]

    @cached_property
    def outputs(self) -> list[tuple[Item, list[str]]]:
        """Each item that has replies, with the texts that are scored."""
        return [(item, [sample.text for sample in samples]) for item, samples in self.answered]

    @cached_property
    def counts(self) -> dict[str, int]:
        """`samples` are the replies. `failed` got an error, and `missing` were not asked for or supplied."""
        outcomes = Counter(sample.outcome for sample in self.samples)
        cut_to_nothing = sum(sample.outcome == "truncated" and not sample.text for sample in self.samples)
        return {
            "items": len(self.wanted),
            "samples": len(self.samples) - outcomes["failed"],
            "empty": outcomes["empty"] + cut_to_nothing,
            "truncated": outcomes["truncated"],
            "refused": outcomes["refused"],
            "failed": outcomes["failed"],
            "missing": sum(count for _, count in self.wanted) - len(self.samples),
        }

    @property
    def complete(self) -> bool:
        return not self.counts["failed"] and not self.counts["missing"]

    @property
    def details(self) -> dict[str, Any]:
        return dict(self.run.info.get("details", {}))

    def to_json(self) -> dict[str, Any]:
        info = dict(self.run.info)
        info.pop("details", None)
        info.pop("shown", None)
        served = {(r.served_model, r.fingerprint) for r in self.replies.values() if r.served_model}
        return {
            "run": self.id,
            "name": self.run.name,
            "task": self.run.task,
            "model": self.run.model,
            "data": info.pop("data"),
            "split": self.run.spec["split"],
            "created": self.run.created,
            "complete": self.complete,
            "counts": self.counts,
            "scores": {name: score_json(score) for name, score in self.scores.items()},
            "details": self.details,
            "tokens": count_tokens(list(self.replies.values())),
            "served": [{"model": name, "fingerprint": mark} for name, mark in sorted(served, key=str)],
            "errors": dict(Counter(sample.error for sample in self.samples if sample.error)),
            "warnings": info.pop("warnings"),
            "settings": {**self.run.spec, "take": self.run.take},
            "provenance": info,
            **self.extras,
        }


def score_json(score: Score) -> dict[str, Any]:
    figures = {"value": score.value, "low": score.low, "high": score.high}
    return {**figures, "signature": score.signature, "items": len(score.per_item)}


def count_tokens(replies: Sequence[Reply]) -> dict[str, int]:
    """`unreported` replies came without counts, and add nothing to the sums."""
    return {
        "requests": len(replies),
        "prompt": sum(reply.prompt_tokens or 0 for reply in replies),
        "completion": sum(reply.completion_tokens or 0 for reply in replies),
        "unreported": sum(None in (reply.prompt_tokens, reply.completion_tokens) for reply in replies),
    }
