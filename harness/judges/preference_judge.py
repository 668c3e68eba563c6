"""A model that answers a preference study. It is asked in both orders, since models favour a side."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness.core.errors import HarnessError, InputError
from harness.core.options import Options
from harness.core.records import Item, Request, derive_seed, digest
from harness.core.signatures import Signature
from harness.judges.choosing import is_local_judge, member_names
from harness.judges.interface import UNCLEAR_LEFT_OUT, JudgeEstimate
from harness.judges.model_judge import Questioner, judge_template
from harness.people.preferences import preference_figures
from harness.people.questions import shipped
from harness.reading.verdicts import UNCLEAR, read_preference
from harness.runs.result import Tokens
from harness.store.studies import Study, Vote
from harness.store.votes import MODEL_SOURCE, Ballots
from harness.store.workspace import Workspace

INCONSISTENT = "inconsistent"
"""The two orders gave different answers. This counts as a tie, whereas an unclear answer is left out."""
_SWAPPED = {"a": "b", "b": "a", "tie": "tie"}


class PreferenceJudge:
    def __init__(
        self, study: Study, name: str, settings: Mapping[str, Any], base_url: str | None, prompt: str | None
    ) -> None:
        if len(member_names(name)) > 1 or (is_local_judge(name) and not base_url):
            raise InputError("a preference study takes one model at a time, and not the local judge")
        self._questioner = Questioner(name, options := Options(settings), base_url, read_preference)
        self.study, self.model, self.meter = study, self._questioner.model, self._questioner.meter
        options.refuse_unknown()
        default = shipped("preference-judge.txt", study.language)
        self.template = judge_template(prompt, default, ["paraphrase_a", "paraphrase_b"])

    def estimate(self, store: Workspace) -> JudgeEstimate:
        return self._questioner.estimate(store, list(self._requests().values()))

    def judge(self, store: Workspace, concurrency: int | None) -> tuple[str, Tokens]:
        """Store the model's answers with the study. Returns the judge's signature and what was bought."""
        requests = self._requests()
        self.meter.budget.forecast = lambda: self.estimate(store).cost
        settings = digest(self.model.identity, self.model.params, self.template.text, length=10)
        signature = str(
            Signature.of_judge(self._questioner.name, settings, "both-orders", *self._questioner.signature_parts)
        )
        asked = self._questioner.ask(store, list(requests.values()), signature, concurrency)
        by_key = {each.planned.key: each for each in asked.attempts}
        ended = {key: by_key[request.key] for key, request in requests.items()}
        said = {key: read_preference(each.reply) for key, each in ended.items()}
        answers = {unit.id: _combined(said[unit.id, False], said[unit.id, True]) for unit in self.study.items}
        if 2 * list(answers.values()).count(UNCLEAR) > len(answers):
            example = next(ended[key].reply.text for key, answer in said.items() if answer == UNCLEAR)
            raise HarnessError(
                f"{self.model.name} chose neither A, B nor a tie for most pairs, so there is no result. "
                f"One reply began {example[:80]!r}. Try a higher --set max_tokens=N, another prompt, or another model"
            )
        ballots = Ballots(store)
        with store.db.transaction():
            known = ballots.model_votes(self.study.id).get(signature, {})
            votes = [
                Vote(unit, signature, answer, f"{MODEL_SOURCE}{ended[unit, False].key}", human=False)
                for unit, answer in answers.items()
                if known.get(unit) != answer
            ]
            ballots.add(self.study, votes)
        return signature, Tokens.of(asked.executor.bought)

    def _requests(self) -> dict[tuple[str, bool], Request]:
        """By unit, and by whether the sides are swapped."""
        requests = {}
        for unit in self.study.items:
            for swapped, (a, b) in ((False, (unit.text, unit.other)), (True, (unit.other, unit.text))):
                item = Item(unit.input, meta={"paraphrase_a": a, "paraphrase_b": b})
                prompt = self.template.render(item, (), chat=self.model.style == "chat")
                if not self.model.fits(prompt):
                    raise InputError(f"the judge's context is too small for the paraphrases of {unit.input!r}")
                requests[unit.id, swapped] = self._questioner.request(prompt, derive_seed(unit.input, a, b), item)
        return requests


def _combined(straight: str, swapped: str) -> str:
    if UNCLEAR in (straight, swapped):
        return UNCLEAR
    return straight if straight == _SWAPPED[swapped] else INCONSISTENT


def judges_preferences(store: Workspace, study: Study, people: Mapping[str, list[str]]) -> list[dict[str, Any]]:
    """The figures of each model that has answered the study. `people` has their counted answers by unit."""
    runs, judges = list(map(store.find_run, study.runs)), []
    stored = Ballots(store).model_votes(study.id).items()
    # The figures are worked out here, so each signature must name this rule, whichever it was stored with.
    for signature, said in {key.replace("unclear:tie", UNCLEAR_LEFT_OUT): votes for key, votes in stored}.items():
        given, answers = Counter(said.values()), {unit: each for unit, each in said.items() if each != UNCLEAR}
        decided = replace(study, matches=[match for match in study.matches if not match.unit or match.unit in answers])
        same = [
            vote == (answer if answer in _SWAPPED else "tie")
            for unit, answer in answers.items()
            for vote in people[unit]
        ]
        judges.append(
            {
                "label": "model-labelled",
                "judge": Signature.parse(signature).judge,
                "signature": signature,
                "units": len(said),
            }
            | {INCONSISTENT: given[INCONSISTENT], UNCLEAR: given[UNCLEAR]}
            | {"compared": len(same), "agreement": sum(same) / len(same) if same else None}
            | preference_figures(decided, runs, {unit: [answer] for unit, answer in answers.items()}, 1)
        )
    return judges
