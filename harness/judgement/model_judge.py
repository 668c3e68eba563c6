"""A model as judge. Its verdicts are stored as a model's, under `judge`, and never count as Human."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.core.errors import HarnessError, InputError
from harness.core.hashing import derive_seed, digest
from harness.core.interfaces import ModelSpec
from harness.core.options import Options
from harness.core.paths import content
from harness.core.prompts import Template
from harness.core.records import Item, Reply, Request
from harness.data.tables import read_table
from harness.judgement.studies import unit_of
from harness.judgement.tally import share_score
from harness.models.executor import Executor, Results
from harness.models.registry import load_model
from harness.reading.verdicts import read_verdict
from harness.runner.result import Result, count_tokens, score_json
from harness.runner.settings import Settings
from harness.store.votes import Ballots, Study, Unit, Vote
from harness.store.workspace import Workspace


class Judge:
    def __init__(
        self, name: str, options: dict[str, Any], base_url: str | None = None, prompt: str | None = None
    ) -> None:
        chosen = Options(options)
        self.model = load_model(ModelSpec(name, chosen, base_url, one_word=True))
        if not self.model.stored:
            raise InputError(f"{name} cannot judge")
        shots = chosen.get("shots", int, 0, within=(0, 10))
        chosen.refuse_unknown()
        self.template = Template.load(prompt or str(content("annotation") / "judge.txt"))
        if "{paraphrase}" not in self.template.question:
            raise InputError(f"prompt {self.template.name}: a judge's question needs {{paraphrase}}")
        rows = read_table(content("annotation") / "checks.csv", ["compound"]).rows
        rows = tuple(sorted(rows[:shots], key=lambda row: derive_seed(row.text("paraphrase"))))
        self.examples = [(_item(row.text("compound"), row.text("paraphrase")), row.text("answer")) for row in rows]
        shown = [(item.id, answer) for item, answer in self.examples]
        settings = digest(self.model.identity, self.model.params, self.template.text, shown, length=10)
        self.signature = f"judge|model-labelled|{self.model.name}|settings:{settings}"

    @classmethod
    def beside_run(cls, name: str, options: dict[str, Any], base_url: str | None) -> "Judge":
        """For `run --judge`. Takes the `judge.*` keys out of `options`."""
        own = {key.removeprefix("judge."): options.pop(key) for key in list(options) if key.startswith("judge.")}
        url = own.pop("base_url", base_url if name.startswith(("openai:", "gpt-")) else None)
        prompt = own.pop("prompt", None)
        return cls(name, own, url, prompt)

    def requests(self, units: Sequence[Unit]) -> list[Request]:
        requests = []
        for unit in units:
            item = _item(unit.input, unit.text)
            prompt = self.template.render(item, self.examples, chat=self.model.style == "chat")
            if not self.model.fits(prompt):
                raise InputError(f"the judge's context is too small for {unit.input!r}: {unit.text[:60]!r}")
            requests.append(
                Request(self.model.identity, prompt, self.model.request_params(derive_seed(unit.id)), 0, item)
            )
        return requests

    def verdicts(
        self, store: Workspace, units: Sequence[Unit], concurrency: int | None = None
    ) -> tuple[dict[str, str], dict[str, int]]:
        """Each unit's answer, bought once like any request, and the tokens that were new."""
        requests, answers = self.requests(units), {}
        unit_ids = {request.key: unit.id for request, unit in zip(requests, units, strict=True)}
        errors: list[str] = []

        def deliver(results: Results) -> None:
            for request, reply in results:
                if isinstance(reply, Reply):
                    answers[unit_ids[request.key]] = read_verdict(reply)
                else:
                    errors.append(str(reply))

        executor = Executor(self.model, store, concurrency=concurrency)
        with store.working_on(digest(self.signature)):
            executor.execute(requests, deliver)
        if errors:
            raise HarnessError(f"the judge failed {len(errors)} times ({errors[0]}). Repeat the command to go on")
        ballots = Ballots(store)
        known = ballots.model_verdicts(self.signature)
        if new := [unit for unit in units if unit.id not in known]:
            votes = [Vote(unit.id, self.signature, answers[unit.id], "model", human=False) for unit in new]
            ballots.cast(Study("model", self.template.text, "", 1, 0, new), lambda _: votes)
        return answers, count_tokens(executor.bought)

    def judge(self, store: Workspace, result: Result, concurrency: int | None = None) -> dict[str, Any]:
        """Store the run's `judge` score. A blank is unacceptable; an unclear verdict is counted and left out."""
        units = units_of(result)
        answers, bought = self.verdicts(store, units, concurrency)
        by_item, unclear = defaultdict(list), 0
        for item, texts in result.outputs:
            for text in texts:
                answer = answers[unit_of(item, text).id] if text.strip() else "no"
                unclear += answer == "unclear"
                if answer != "unclear":
                    by_item[item.id].append(float(answer == "yes"))
        if units and 2 * sum(answer == "unclear" for answer in answers.values()) > len(units):
            raise HarnessError(
                f"{self.model.name} said neither yes nor no for most of {result.run.name}'s outputs, so there is "
                "no score. Try --set shots=4, another --prompt, or another model"
            )
        score = share_score(by_item, self.signature)
        store.save_scores(result.id, {"judge": score})
        return {
            "run": result.id,
            "name": result.run.name,
            "judge": score_json(score),
            "unclear": unclear,
            "bought": bought,
        }

    def add_to(self, result: Result, settings: Settings) -> Result:
        with Workspace(settings.workspace, create=True) as store:
            judged = self.judge(store, result, settings.concurrency)
            extras = {**result.extras, "judge": {key: judged[key] for key in ("unclear", "bought")}}
            return replace(result, scores=dict(store.scores(result.id)), extras=extras)


def units_of(result: Result) -> list[Unit]:
    if not result.complete or not result.outputs:
        raise InputError(f"run {result.id} ({result.run.name}) is incomplete, or has no text to judge")
    return list(dict.fromkeys(unit_of(item, text) for item, texts in result.outputs for text in texts if text.strip()))


def _item(compound: str, paraphrase: str) -> Item:
    return Item(compound, meta={"paraphrase": paraphrase})
