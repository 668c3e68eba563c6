"""Judges that write their answer: yes or no, or which of two paraphrases is better. Any model can be one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from harness.core.errors import HarnessError, InputError, ModelChangedError
from harness.core.interfaces import ModelSpec
from harness.core.money import Cost
from harness.core.options import Options
from harness.core.paths import content
from harness.core.prompts import Template
from harness.core.records import Item, Prompt, Reply, Request, derive_seed, digest
from harness.core.runs import DEFAULT_READER
from harness.core.signatures import Signature
from harness.judges.interface import Cases, Judge, JudgeEstimate, Verdicts, record
from harness.models.asking import Asker, Attempts
from harness.models.budget import Budget, Meter, own_price
from harness.models.executor import Executor
from harness.models.names import API, provider_at, provider_of
from harness.models.protocols import follows_prompts, limits
from harness.models.registry import load_model
from harness.people.preferences import INCONSISTENT, judges_preferences
from harness.people.questions import LANGUAGES, shipped
from harness.people.tally import Tally
from harness.reading.readers import VERDICT_READERS, read_verdict
from harness.reading.verdicts import NO, UNCLEAR, YES, read_preference
from harness.runs.result import Tokens
from harness.store.answers import Answers
from harness.store.studies import Study, Vote
from harness.store.votes import MODEL_SOURCE, UNCLEAR_LEFT_OUT, Ballots
from harness.store.workspace import Workspace
from harness.tables.reader import read_table

_IN_CHINESE = {YES: "是", NO: "否"}
_SWAPPED = {"a": "b", "b": "a", "tie": "tie"}
Key = TypeVar("Key")


class _Questioner:
    """What both kinds of judge share: putting questions to their model. `read` gives what a reply says, or UNCLEAR."""

    def __init__(
        self, name: str, options: Options, base_url: str | None, budget: Budget, read: Callable[[Reply], str]
    ) -> None:
        self.model = load_model(ModelSpec(name, options, base_url, one_word=True))
        if not (follows_prompts(self.model) and self.model.stored):
            raise InputError(f"{name} cannot judge")
        identity, self.name = self.model.identity, self.model.name
        self.meter = Meter(self.model, own_price(options), budget, judges=True)
        if provider_of(identity, self.name):  # A judge has one signature, whether a prefix or a URL leads to it.
            self.name = f"{provider_at(identity['endpoint']) or API}:{identity['model']}"
        self._read, self._take = read, options.get("take", int, 0, within=(0, math.inf))

    def _signed(self, rule: str, *prompt: Any) -> str:
        """`rule` says how replies become a verdict, and `prompt` is all that goes into the questions."""
        _, *higher = limits(self.model, self._request("", Item(""), 0)) or [0]
        room = [f"room:{limit}" for limit in higher[-1:]]
        take = [f"take:{self._take}"] if self._take else []
        settings = digest(self.model.identity, self.model.params, *prompt, length=10)
        return str(Signature.of_judge(self.name, settings, rule, *room, *take, UNCLEAR_LEFT_OUT))

    def _question(self, template: Template, item: Item, examples: Sequence[tuple[Item, str]], seed: int) -> Request:
        prompt = template.render(item, examples, chat=self.model.style == "chat")
        if not self.model.fits(prompt):
            texts = " and ".join(repr(text[:60]) for text in item.meta.values())
            raise InputError(f"the judge's context is too small for {item.input!r}: {texts}")
        return self._request(prompt, item, seed)

    def _estimate(self, store: Workspace, requests: Mapping[Key, Request], growth: int = 0) -> JudgeEstimate:
        missing = [each.to_send for each in self._asker(store, None).look_up(list(requests.values())) if each.to_send]
        cost = self.meter.forecast(store, missing, growth)
        tokens = sum(self.model.count_tokens(request.prompt) for request in missing)
        return JudgeEstimate(len(missing), len(requests) - len(missing), tokens, cost)

    def _ask(
        self, store: Workspace, requests: Mapping[Key, Request], signature: str, concurrency: int | None
    ) -> tuple[dict[Key, Attempts], Tokens, Cost]:
        """A reply to every request, what was bought now, and what all the replies cost.

        All the verdicts under one signature are those of one model.
        """
        asker = self._asker(store, concurrency)
        asker.executor.served = dict.fromkeys(Ballots(store).served_models(signature))
        try:
            asker.ask(list(requests.values()), lambda _: None)
        except ModelChangedError as error:
            raise HarnessError(f"{error}. To have the present model judge, add --set take={self._take + 1}") from error
        if errors := [each.error for each in asker.attempts if each.error]:
            raise HarnessError(f"the judge failed {len(errors)} times ({errors[-1]}). Repeat the command to go on")
        by_key = {each.planned.key: each for each in asker.attempts}
        ended = {key: by_key[request.key] for key, request in requests.items()}
        return ended, Tokens.of(asker.executor.bought), Cost.of(asker.replies.values(), self.meter.price)

    def _request(self, prompt: Prompt, item: Item, seed: int) -> Request:
        return Request(self.model.identity, prompt, self.model.request_params(seed), self._take, item)

    def _asker(self, store: Workspace, concurrency: int | None) -> Asker:
        executor = Executor(self.meter, store, 0, concurrency, lambda each: (replace(each, index=each.index + 1), 0))
        return Asker(executor, lambda _, reply: self._read(reply) == UNCLEAR)


class ModelJudge(_Questioner, Judge):
    def __init__(self, name: str, options: Options, base_url: str | None, prompt: str | None, budget: Budget) -> None:
        super().__init__(name, options, base_url, budget, read_verdict)
        shots = options.get("shots", int, 0, within=(0, 10))
        self.reader = options.choice("reader", VERDICT_READERS, DEFAULT_READER)
        self._templates = {
            language: _template(prompt, shipped("judge.txt", language), ["paraphrase"]) for language in LANGUAGES
        }
        rows = read_table(content("annotation") / "checks.csv", ["compound"]).rows
        drawn = sorted(rows[:shots], key=lambda row: derive_seed(row.text("paraphrase")))
        examples = [(_item(row.text("compound"), row.text("paraphrase")), row.text("answer")) for row in drawn]
        translated = [(item, answer if prompt else _IN_CHINESE[answer]) for item, answer in examples]
        self._examples = {"en": examples, "zh": translated}

    def check(self, store: Workspace) -> None:
        if not Answers(store).has_any_from(self.model.identity):  # Stored verdicts need no key.
            self.model.check()

    def signature(self, language: str) -> str:
        examples = [(item.id, answer) for item, answer in self._examples[language]]
        return self._signed(f"reader:{self.reader}", self._templates[language].text, examples)

    def estimate(self, store: Workspace, cases: Cases) -> JudgeEstimate:
        return self._estimate(store, self._requests(cases), cases.growth)

    def verdicts(self, store: Workspace, cases: Cases, concurrency: int | None) -> Verdicts:
        signature = self.signature(cases.language)
        ended, bought, cost = self._ask(store, self._requests(cases), signature, concurrency)
        answers = {unit: read_verdict(each.reply, self.reader) for unit, each in ended.items()}
        strengths = {unit: float(answer == YES) for unit, answer in answers.items() if answer != UNCLEAR}
        verdicts = Verdicts(signature, answers, strengths, bought, cost=cost)
        sources = {unit: f"{MODEL_SOURCE}{each.key}" for unit, each in ended.items()}
        record(store, verdicts, cases, self._templates[cases.language].text, sources)
        return verdicts

    def _requests(self, cases: Cases) -> dict[str, Request]:
        """By unit."""
        template, examples = self._templates[cases.language], self._examples[cases.language]
        return {
            unit.id: self._question(template, _item(unit.input, unit.text), examples, derive_seed(unit.id))
            for unit in cases.items
        }


def _item(compound: str, paraphrase: str) -> Item:
    return Item(compound, meta={"paraphrase": paraphrase})


class PreferenceJudge(_Questioner):
    """It answers a preference study. It is asked in both orders, since models favour a side."""

    def __init__(
        self, study: Study, name: str, options: Options, base_url: str | None, prompt: str | None, budget: Budget
    ) -> None:
        super().__init__(name, options, base_url, budget, read_preference)
        self.study = study
        default = shipped("preference-judge.txt", study.language)
        self._template = _template(prompt, default, ["paraphrase_a", "paraphrase_b"])

    def estimate(self, store: Workspace) -> JudgeEstimate:
        return self._estimate(store, self._requests())

    def judge(self, store: Workspace, concurrency: int | None) -> dict[str, Any]:
        """Store the model's answers with the study, and return their figures."""
        study, ballots = self.study, Ballots(store)
        self.meter.budget.forecast = lambda: self.estimate(store).cost
        signature = self._signed("both-orders", self._template.text)
        ended, bought, _ = self._ask(store, self._requests(), signature, concurrency)
        said = {key: read_preference(each.reply) for key, each in ended.items()}
        answers = {unit.id: _combined(said[unit.id, False], said[unit.id, True]) for unit in study.items}
        if 2 * list(answers.values()).count(UNCLEAR) > len(answers):
            example = next(ended[key].reply.text for key, answer in said.items() if answer == UNCLEAR)
            raise HarnessError(
                f"{self.model.name} chose neither A, B nor a tie for most pairs, so there is no result. "
                f"One reply began {example[:80]!r}. Try a higher --set max_tokens=N, another prompt, or another model"
            )
        with store.db.transaction():
            known = ballots.model_votes(study.id).get(signature, {})
            votes = [
                Vote(unit, signature, answer, f"{MODEL_SOURCE}{ended[unit, False].key}", human=False)
                for unit, answer in answers.items()
                if known.get(unit) != answer
            ]
            ballots.add(study, votes)
        [figures] = [each for each in judges_preferences(store, Tally(store, study)) if each["signature"] == signature]
        return {"study": study.id, **figures, "bought": asdict(bought), "spent": self.meter.budget.spent.to_json()}

    def _requests(self) -> dict[tuple[str, bool], Request]:
        """By unit, and by whether the sides are swapped."""
        requests = {}
        for unit in self.study.items:
            for swapped, (a, b) in ((False, (unit.text, unit.other)), (True, (unit.other, unit.text))):
                item = Item(unit.input, meta={"paraphrase_a": a, "paraphrase_b": b})
                seed = derive_seed(unit.input, a, b)
                requests[unit.id, swapped] = self._question(self._template, item, (), seed)
        return requests


def _combined(straight: str, swapped: str) -> str:
    if UNCLEAR in (straight, swapped):
        return UNCLEAR
    return straight if straight == _SWAPPED[swapped] else INCONSISTENT


def _template(prompt: str | None, default: Path, fields: Sequence[str]) -> Template:
    if prompt and not Path(prompt).is_file():
        raise InputError(f"prompt {prompt}: no such file. A judge's prompt is a file like annotation/{default.name}")
    template = Template.load(prompt or str(default))
    for name in fields:
        if f"{{{name}}}" not in template.question:
            raise InputError(f"prompt {prompt}: a judge's question needs {{{name}}}")
    return template
