"""Judges that write their answer: yes or no, or which of two paraphrases is better. Any model can be one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from harness.core.errors import HarnessError, InputError, ModelChangedError
from harness.core.interfaces import ModelSpec
from harness.core.languages import TRANSLATED, unsupported
from harness.core.money import Cost
from harness.core.options import Options
from harness.core.prompts import PLACEHOLDER, Example, Template
from harness.core.records import CONTEXT, Dataset, Item, Prompt, Reply, Request, derive_seed, digest
from harness.core.runs import DEFAULT_READER
from harness.core.signatures import Signature
from harness.core.text import counted
from harness.judges.interface import Cases, Judge, JudgeEstimate, Verdicts, record
from harness.models.asking import Asker, Attempts
from harness.models.budget import Budget, Meter, own_price
from harness.models.executor import Executor
from harness.models.names import API, provider_at, provider_of
from harness.models.protocols import follows_prompts, limits
from harness.models.registry import load_model
from harness.people.preferences import INCONSISTENT, judges_preferences
from harness.people.questions import shipped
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
_MUST_FIT = {"en": "Context, which the meaning must fit: ", "zh": "语境（释义必须与之相符）："}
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
            texts = " and ".join(repr(text[:60]) for key, text in item.meta.items() if key.startswith("paraphrase"))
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
            times = counted(len(errors), "time")
            raise HarnessError(f"the judge failed {times} ({errors[-1]}). Repeat the command to go on")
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
        self._shots, self._prompt = options.get("shots", int, 0, within=(0, 10)), prompt
        self.reader = options.choice("reader", VERDICT_READERS, DEFAULT_READER)
        self._in = cache(self._template_and_examples)
        self._in("en")  # A fault in the prompt shows at once.

    def _template_and_examples(self, language: str) -> tuple[Template, list[Example]]:
        template = _template(self._prompt, "judge.txt", language, ["paraphrase"])
        if self._shots and language not in TRANSLATED:
            raise unsupported("the judge's examples are English", language, "Write some into its prompt, without shots")
        rows = read_table(shipped("checks.csv", language), ["compound"]).rows[: self._shots] if self._shots else ()
        word = _IN_CHINESE if language == "zh" and not self._prompt else {YES: YES, NO: NO}
        return template, [
            (_with_text(Item(row.text("compound")), row.text("paraphrase")), word[row.text("answer")])
            for row in sorted(rows, key=lambda row: derive_seed(row.text("paraphrase")))
        ]

    def check(self, store: Workspace | None, dataset: Dataset) -> None:
        template, _ = self._in(dataset.language)
        for item in dataset.items:  # The prompt may need a column that an item lacks.
            template.render(_with_text(item, ""), (), chat=False)
        if store and not Answers(store).has_any_from(self.model.identity):  # Stored verdicts need no key.
            self.model.check()

    def signature(self, language: str) -> str:
        template, examples = self._in(language)
        return self._signed(f"reader:{self.reader}", template.text, [(item.id, answer) for item, answer in examples])

    def estimate(self, store: Workspace, cases: Cases) -> JudgeEstimate:
        return self._estimate(store, self._requests(cases), cases.growth)

    def verdicts(self, store: Workspace, cases: Cases, concurrency: int | None) -> Verdicts:
        signature = self.signature(cases.language)
        ended, bought, cost = self._ask(store, self._requests(cases), signature, concurrency)
        answers = {unit: read_verdict(each.reply, self.reader) for unit, each in ended.items()}
        strengths = {unit: float(answer == YES) for unit, answer in answers.items() if answer != UNCLEAR}
        verdicts = Verdicts(signature, answers, strengths, bought, cost=cost)
        sources = {unit: f"{MODEL_SOURCE}{each.key}" for unit, each in ended.items()}
        record(store, verdicts, cases, self._in(cases.language)[0].text, sources)
        return verdicts

    def _requests(self, cases: Cases) -> dict[str, Request]:
        """By unit."""
        template, examples = self._in(cases.language)
        template = template if self._prompt else template.with_context(cases.language, _MUST_FIT)
        return {
            unit.id: self._question(template, _with_text(item, unit.text), examples, derive_seed(unit.id))
            for unit, item in cases.items.items()
        }


def _with_text(item: Item, paraphrase: str) -> Item:
    return replace(item, meta={**item.meta, "paraphrase": paraphrase})


class PreferenceJudge(_Questioner):
    """It answers a preference study. It is asked in both orders, since models favour a side."""

    def __init__(
        self, study: Study, name: str, options: Options, base_url: str | None, prompt: str | None, budget: Budget
    ) -> None:
        super().__init__(name, options, base_url, budget, read_preference)
        self.study = study
        language = study.data_language or study.language
        self._template = _template(prompt, "preference-judge.txt", language, ["paraphrase_a", "paraphrase_b"])
        self._asked = self._template if prompt else self._template.with_context(language, _MUST_FIT)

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
            context = {CONTEXT: unit.context} if unit.context else {}
            for swapped, (a, b) in ((False, (unit.text, unit.other)), (True, (unit.other, unit.text))):
                item = Item(unit.input, meta={"paraphrase_a": a, "paraphrase_b": b} | context)
                seed = derive_seed(unit.input, a, b)
                requests[unit.id, swapped] = self._question(self._asked, item, (), seed)
        return requests


def _combined(straight: str, swapped: str) -> str:
    if UNCLEAR in (straight, swapped):
        return UNCLEAR
    return straight if straight == _SWAPPED[swapped] else INCONSISTENT


def _template(prompt: str | None, default: str, language: str, fields: Sequence[str]) -> Template:
    if prompt and not (PLACEHOLDER.search(prompt) or Path(prompt).is_file()):
        raise InputError(f"prompt {prompt}: no such file. A judge's prompt is a file like annotation/{default}")
    if not prompt and language not in TRANSLATED:
        remedy = f"Give it --prompt FILE, with a translation of annotation/{default} that asks for the same answers"
        raise unsupported("the judge's prompt is English", language, remedy)
    template = Template.load(prompt or str(shipped(default, language)))
    for name in fields:
        if f"{{{name}}}" not in template.question:
            raise InputError(f"prompt {prompt}: a judge's question needs {{{name}}}")
    return template
