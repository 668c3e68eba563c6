"""A judge that is asked for a written yes or no. Any model that `run` takes can be one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.core.errors import HarnessError, InputError, ModelChangedError
from harness.core.interfaces import ModelSpec
from harness.core.money import Cost
from harness.core.options import Options
from harness.core.paths import content
from harness.core.prompts import Template
from harness.core.records import Item, Prompt, Reply, Request, derive_seed, digest
from harness.core.runs import DEFAULT_READER
from harness.core.signatures import Signature
from harness.judges.interface import (
    NO,
    UNCLEAR_LEFT_OUT,
    YES,
    Cases,
    Judge,
    JudgeEstimate,
    Verdicts,
    record,
)
from harness.models.asking import Asker
from harness.models.budget import Budget, Meter, listed_price, own_price, today
from harness.models.executor import Executor
from harness.models.names import API, provider_at, provider_of
from harness.models.protocols import Capabilities, limits
from harness.models.registry import load_model
from harness.people.questions import shipped
from harness.people.studies import LANGUAGES
from harness.reading.readers import VERDICT_READERS, read_verdict
from harness.reading.verdicts import UNCLEAR
from harness.runs.answers import distinct
from harness.runs.result import Tokens
from harness.store.answers import Answers
from harness.store.votes import MODEL_SOURCE, Ballots
from harness.store.workspace import Workspace
from harness.tables.reader import read_table

_IN_CHINESE = {YES: "是", NO: "否"}


class Questioner:
    """Puts a judge's questions to its model. `read` gives what a reply says, or UNCLEAR."""

    def __init__(self, name: str, options: Options, base_url: str | None, read: Callable[[Reply], str]) -> None:
        self.model = load_model(ModelSpec(name, options, base_url, one_word=True))
        can = Capabilities.of(self.model)
        if not (can.follows_prompts and can.cacheable):
            raise InputError(f"{name} cannot judge")
        identity, self.name = self.model.identity, self.model.name
        self.meter = Meter(self.model, own_price(options) or listed_price(identity, today(), self.name), judges=True)
        if provider_of(identity, self.name):  # A judge has one signature, whether a prefix or a URL leads to it.
            self.name = f"{provider_at(identity['endpoint']) or API}:{identity['model']}"
        self._read, self._take = read, options.get("take", int, 0, within=(0, math.inf))

    @property
    def signature_parts(self) -> list[str]:
        """What decides a verdict, apart from the model's settings and the prompt."""
        _, *higher = limits(self.model, self.request("", 0, Item(""))) or [0]
        room, take = [f"room:{limit}" for limit in higher[-1:]], [f"take:{self._take}"] if self._take else []
        return [*room, *take, UNCLEAR_LEFT_OUT]

    def request(self, prompt: Prompt, seed: int, item: Item) -> Request:
        return Request(self.model.identity, prompt, self.model.request_params(seed), self._take, item)

    def estimate(self, store: Workspace, requests: Sequence[Request], growth: int = 0) -> JudgeEstimate:
        missing = [each.to_send for each in self._asker(store, None).look_up(requests) if each.to_send]
        cost = self.meter.forecast(store, missing, growth)
        tokens = sum(self.model.count_tokens(request.prompt) for request in missing)
        return JudgeEstimate(len(missing), len(requests) - len(missing), tokens, cost)

    def ask(self, store: Workspace, requests: Sequence[Request], signature: str, concurrency: int | None) -> Asker:
        """Every request gets its reply. All the verdicts under one signature are those of one model."""
        asker = self._asker(store, concurrency)
        asker.executor.served = dict.fromkeys(Ballots(store).served_models(signature))
        try:
            asker.ask(distinct(requests), lambda _: None)
        except ModelChangedError as error:
            raise HarnessError(f"{error}. To have the present model judge, add --set take={self._take + 1}") from error
        if errors := [each.error for each in asker.attempts if each.error]:
            raise HarnessError(f"the judge failed {len(errors)} times ({errors[-1]}). Repeat the command to go on")
        return asker

    def _asker(self, store: Workspace, concurrency: int | None) -> Asker:
        executor = Executor(self.meter, store, 0, concurrency, lambda each: (replace(each, index=each.index + 1), 0))
        return Asker(executor, lambda _, reply: self._read(reply) == UNCLEAR)


def judge_template(prompt: str | None, default: Path, fields: Sequence[str]) -> Template:
    if prompt and not Path(prompt).is_file():
        raise InputError(f"prompt {prompt}: no such file. A judge's prompt is a file like annotation/{default.name}")
    template = Template.load(prompt or str(default))
    for name in fields:
        if f"{{{name}}}" not in template.question:
            raise InputError(f"prompt {prompt}: a judge's question needs {{{name}}}")
    return template


class ModelJudge(Judge):
    def __init__(self, name: str, options: Options, base_url: str | None, prompt: str | None) -> None:
        self._questioner = Questioner(name, options, base_url, read_verdict)
        self.model, self.meter = self._questioner.model, self._questioner.meter
        self.name = self._questioner.name
        shots = options.get("shots", int, 0, within=(0, 10))
        self.reader = options.choice("reader", VERDICT_READERS, DEFAULT_READER)
        self._templates = {
            language: judge_template(prompt, shipped("judge.txt", language), ["paraphrase"]) for language in LANGUAGES
        }
        rows = read_table(content("annotation") / "checks.csv", ["compound"]).rows
        rows = tuple(sorted(rows[:shots], key=lambda row: derive_seed(row.text("paraphrase"))))
        examples = [(_item(row.text("compound"), row.text("paraphrase")), row.text("answer")) for row in rows]
        translated = [(item, answer if prompt else _IN_CHINESE[answer]) for item, answer in examples]
        self._examples = {"en": examples, "zh": translated}

    def check(self, store: Workspace) -> None:
        if not Answers(store).has_any_from(self.model.identity):  # Stored verdicts need no key.
            self.model.check()

    def spend_from(self, budget: Budget) -> None:
        self.meter.spend_from(budget)

    def signature(self, language: str) -> str:
        signature = Signature.of_judge(
            self.name, self._settings(language), f"reader:{self.reader}", *self._questioner.signature_parts
        )
        return str(signature)

    def _settings(self, language: str) -> str:
        examples = [(item.id, answer) for item, answer in self._examples[language]]
        return digest(self.model.identity, self.model.params, self._templates[language].text, examples, length=10)

    def estimate(self, store: Workspace, cases: Cases) -> JudgeEstimate:
        return self._questioner.estimate(store, list(self._requests(cases).values()), cases.growth)

    def verdicts(self, store: Workspace, cases: Cases, concurrency: int | None) -> Verdicts:
        requests, signature = self._requests(cases), self.signature(cases.language)
        asked = self._questioner.ask(store, list(requests.values()), signature, concurrency)
        ended = {each.planned.key: each for each in asked.attempts}
        answers = {unit: read_verdict(ended[request.key].reply, self.reader) for unit, request in requests.items()}
        strengths = {unit: float(answer == YES) for unit, answer in answers.items() if answer != UNCLEAR}
        cost = Cost.of(asked.replies.values(), self.meter.price)
        verdicts = Verdicts(signature, answers, strengths, Tokens.of(asked.executor.bought), cost=cost)
        sources = {unit: f"{MODEL_SOURCE}{ended[request.key].key}" for unit, request in requests.items()}
        record(store, verdicts, cases, self._templates[cases.language].text, sources)
        return verdicts

    def _requests(self, cases: Cases) -> dict[str, Request]:
        """By unit."""
        template, examples, requests = self._templates[cases.language], self._examples[cases.language], {}
        for unit in cases.items:
            item = _item(unit.input, unit.text)
            prompt = template.render(item, examples, chat=self.model.style == "chat")
            if not self.model.fits(prompt):
                raise InputError(f"the judge's context is too small for {unit.input!r}: {unit.text[:60]!r}")
            requests[unit.id] = self._questioner.request(prompt, derive_seed(unit.id), item)
        return requests


def _item(compound: str, paraphrase: str) -> Item:
    return Item(compound, meta={"paraphrase": paraphrase})
