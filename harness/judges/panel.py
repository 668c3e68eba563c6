"""Several judges as one. The majority decides, and a tie counts as half."""

from collections import Counter
from collections.abc import Sequence

from harness.core.errors import InputError
from harness.core.money import Cost
from harness.core.records import digest
from harness.core.signatures import Signature
from harness.core.stats import exact_mean
from harness.judges.interface import TIE, Cases, Judge, JudgeEstimate, Verdicts, record
from harness.people.agreement import agreement
from harness.reading.verdicts import NO, UNCLEAR, YES
from harness.runs.result import PanelAgreement, Tokens
from harness.store.votes import UNCLEAR_LEFT_OUT
from harness.store.workspace import Workspace


class Panel(Judge):
    def __init__(self, members: Sequence[Judge]) -> None:
        if len({member.signature("en") for member in members}) < len(members):
            raise InputError("the panel has the same judge twice, which would only double its vote")
        names = Counter(member.name for member in members)
        self.members = {
            member.name if names[member.name] == 1 else f"{member.name} ({number})": member
            for number, member in enumerate(members, 1)
        }
        self.name = f"panel of {' + '.join(sorted(member.name for member in members))}"

    def check(self, store: Workspace) -> None:
        for member in self.members.values():
            member.check(store)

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
