"""What every kind of model judge offers. Its verdicts are stored as a model's, and never count as Human."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from harness.core.money import Cost, Forecast
from harness.core.records import Item, Outputs
from harness.people.studies import unit_of
from harness.reading.verdicts import NO, YES
from harness.runs.result import Tokens
from harness.store.studies import Study, Unit, Vote
from harness.store.votes import Ballots
from harness.store.workspace import Workspace

TIE = "tie"
CREDIT = {YES: 1.0, TIE: 0.5, NO: 0.0}
"""What a verdict adds to a score. An unclear one has no part in it."""


@dataclass(frozen=True)
class Cases:
    """The distinct paraphrases to judge, each with its item. Blanks are not among them."""

    items: Mapping[Unit, Item]
    language: str
    growth: int = 0
    """In a dry run, the texts only stand in for unwritten ones, which may be longer by this many tokens."""

    @classmethod
    def of(cls, outputs: Outputs, language: str, growth: int = 0) -> "Cases":
        units = {unit_of(item, text): item for item, texts in outputs for text in texts if text.strip()}
        return cls(units, language, growth)


@dataclass(frozen=True)
class Verdicts:
    signature: str
    answers: Mapping[str, str]
    """By unit: yes, no or unclear, or from a panel tie."""
    strengths: Mapping[str, float]
    """By unit, from 0 to 1: how strongly the judge accepts it. An unclear verdict has none."""
    bought: Tokens = field(default_factory=Tokens)
    members: Mapping[str, "Verdicts"] = field(default_factory=dict)
    """For a panel, each judge's own verdicts by its name."""
    cost: Cost = field(default_factory=Cost)
    """Of all the verdicts, whichever command bought them."""


@dataclass(frozen=True)
class JudgeEstimate:
    """What judging would buy."""

    to_buy: int = 0
    stored: int = 0
    prompt_tokens: int = 0
    cost: Forecast = field(default_factory=Forecast)

    def __add__(self, other: "JudgeEstimate") -> "JudgeEstimate":
        return JudgeEstimate(
            self.to_buy + other.to_buy,
            self.stored + other.stored,
            self.prompt_tokens + other.prompt_tokens,
            Forecast.total([self.cost, other.cost]),
        )

    def to_json(self) -> dict[str, Any]:
        counts = {"to_buy": self.to_buy, "stored": self.stored, "prompt_tokens": self.prompt_tokens}
        return {**counts, "cost": self.cost.to_json()}


class Judge(ABC):
    name: str

    def check(self, store: Workspace) -> None:  # noqa: B027
        """Raise if the judge plainly cannot be asked, as when a key is missing."""

    @abstractmethod
    def signature(self, language: str) -> str:
        """Everything that decides a verdict. It refuses a language that the judge lacks."""

    @abstractmethod
    def verdicts(self, store: Workspace, cases: Cases, concurrency: int | None) -> Verdicts:
        """No verdict is bought or computed twice."""

    @abstractmethod
    def estimate(self, store: Workspace, cases: Cases) -> JudgeEstimate: ...


def record(store: Workspace, verdicts: Verdicts, cases: Cases, question: str, sources: Mapping[str, str]) -> None:
    """Store the verdicts that are new, as a model's votes. `sources` says by unit where each came from."""
    ballots, signature = Ballots(store), verdicts.signature
    with store.db.transaction():
        known = ballots.model_verdicts(signature)
        if new := [unit for unit in cases.items if known.get(unit.id) != verdicts.answers[unit.id]]:
            votes = [Vote(unit.id, signature, verdicts.answers[unit.id], sources[unit.id], human=False) for unit in new]
            ballots.add(Study("model", question, "", 1, 0, new), votes)
