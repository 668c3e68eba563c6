"""What every kind of model judge offers, and the panel, which makes several judges one.

Their verdicts are stored as a model's, and never count as Human.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.core.errors import InputError
from harness.core.money import Cost, Forecast
from harness.core.records import Dataset, Item, Outputs, digest
from harness.core.signatures import Signature
from harness.core.stats import exact_mean
from harness.people.agreement import agreement
from harness.people.studies import unit_of
from harness.reading.verdicts import NO, UNCLEAR, YES
from harness.runs.result import PanelAgreement, Tokens
from harness.store.studies import Study, Unit, Vote
from harness.store.votes import UNCLEAR_LEFT_OUT, Ballots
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

    def check(self, store: Workspace | None, dataset: Dataset) -> None:
        """Raise if the judge cannot read the data. With a store, also raise if it plainly cannot be asked."""
        self.signature(dataset.language)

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


class Panel(Judge):
    """The majority decides, and a tie counts as half."""

    def __init__(self, members: Sequence[Judge]) -> None:
        if len({member.signature("en") for member in members}) < len(members):
            raise InputError("the panel has the same judge twice, which would only double its vote")
        names = Counter(member.name for member in members)
        self.members = {
            member.name if names[member.name] == 1 else f"{member.name} ({number})": member
            for number, member in enumerate(members, 1)
        }
        self.name = f"panel of {' + '.join(sorted(member.name for member in members))}"

    def check(self, store: Workspace | None, dataset: Dataset) -> None:
        for member in self.members.values():
            member.check(store, dataset)

    def signature(self, language: str) -> str:
        signatures = sorted(member.signature(language) for member in self.members.values())
        settings = digest(signatures, length=10)
        return str(Signature.of_judge(self.name, settings, "majority", "ties:half", UNCLEAR_LEFT_OUT))

    def estimate(self, store: Workspace, cases: Cases) -> JudgeEstimate:
        return sum((member.estimate(store, cases) for member in self.members.values()), JudgeEstimate())

    def verdicts(self, store: Workspace, cases: Cases, concurrency: int | None) -> Verdicts:
        signature = self.signature(cases.language)
        own = {name: member.verdicts(store, cases, concurrency) for name, member in self.members.items()}
        units = [unit.id for unit in cases.items]
        answers = {unit: _majority([each.answers[unit] for each in own.values()]) for unit in units}
        given = {unit: [each.strengths[unit] for each in own.values() if unit in each.strengths] for unit in units}
        strengths = {unit: exact_mean(each) for unit, each in given.items() if each}
        bought = sum((each.bought for each in own.values()), Tokens())
        cost = sum((each.cost for each in own.values()), Cost())
        verdicts = Verdicts(signature, answers, strengths, bought, own, cost)
        record(store, verdicts, cases, signature, dict.fromkeys(units, "panel"))
        return verdicts


def _majority(answers: Sequence[str]) -> str:
    """Among the judges that gave a verdict."""
    if set(answers) == {UNCLEAR}:
        return UNCLEAR
    lead = answers.count(YES) - answers.count(NO)
    return YES if lead > 0 else TIE if lead == 0 else NO


def panel_agreement(verdicts: Verdicts) -> PanelAgreement:
    """Over the distinct paraphrases. Unclear verdicts have no part in it."""
    labels = [
        {name: each.answers[unit] for name, each in verdicts.members.items() if each.answers[unit] != UNCLEAR}
        for unit in verdicts.answers
    ]
    compared = [len(set(each.values())) == 1 for each in labels if len(each) > 1]
    figures = agreement(labels, len(verdicts.members))
    unanimous = exact_mean(compared) if compared else None
    return PanelAgreement(len(compared), unanimous, figures["krippendorff_alpha"], figures["fleiss_kappa"])
