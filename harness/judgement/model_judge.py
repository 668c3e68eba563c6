"""A model as judge. Its verdicts are stored as a model's, under `judge`, and never count as Human."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.core.errors import HarnessError, InputError
from harness.core.hashing import derive_seed, digest
from harness.core.interfaces import ModelSpec
from harness.core.options import Options
from harness.core.paths import content
from harness.core.prompts import Template
from harness.core.records import JUDGE, Item, Outputs, Reply, Request, Score
from harness.core.specs import DEFAULT_READER
from harness.data.tables import read_table
from harness.judgement.studies import require_texts, unit_of
from harness.judgement.tally import share_score
from harness.metrics.scorer import Scorer, measure
from harness.models.capabilities import Capabilities
from harness.models.executor import Executor, Results
from harness.models.protocols import keep_stored_defaults
from harness.models.registry import load_model
from harness.reading.readers import VERDICT_READERS, read_verdict
from harness.reading.verdicts import UNCLEAR
from harness.runner.result import Judged, Result, Tokens
from harness.store.answers import Answers
from harness.store.votes import MODEL_SOURCE, Ballots, Study, Unit, Vote
from harness.store.workspace import Workspace


@dataclass(frozen=True)
class JudgeEstimate:
    """What judging would buy."""

    to_buy: int
    stored: int
    prompt_tokens: int


class Judge:
    def __init__(
        self, name: str, options: Mapping[str, Any], base_url: str | None = None, prompt: str | None = None
    ) -> None:
        chosen = Options(options)
        self.model = load_model(ModelSpec(name, chosen, base_url, one_word=True))
        can = Capabilities.of(self.model)
        if not (can.follows_prompts and can.cacheable):
            raise InputError(f"{name} cannot judge")
        shots = chosen.get("shots", int, 0, within=(0, 10))
        self.reader = chosen.choice("reader", VERDICT_READERS, DEFAULT_READER)
        chosen.refuse_unknown()
        self.template = Template.load(prompt or str(content("annotation") / "judge.txt"))
        if "{paraphrase}" not in self.template.question:
            raise InputError(f"prompt {self.template.name}: a judge's question needs {{paraphrase}}")
        rows = read_table(content("annotation") / "checks.csv", ["compound"]).rows
        rows = tuple(sorted(rows[:shots], key=lambda row: derive_seed(row.text("paraphrase"))))
        self.examples = [(_item(row.text("compound"), row.text("paraphrase")), row.text("answer")) for row in rows]

    @property
    def signature(self) -> str:
        examples = [(item.id, answer) for item, answer in self.examples]
        settings = digest(self.model.identity, self.model.params, self.template.text, examples, length=10)
        return f"judge|model-labelled|{self.model.name}|settings:{settings}|reader:{self.reader}|unclear:no"

    def judge(self, store: Workspace, results: Sequence[Result], concurrency: int | None = None) -> list[Judged]:
        """Store each run's `judge` score."""
        for result in results:
            require_texts(result, "judge")
        keep_stored_defaults(self.model, Answers(store).has_any_from)
        judged = []
        for result in results:
            scorer = _JudgeScorer(self, store, result.run.name, concurrency)
            scores = measure(scorer, result.outputs)
            store.save_scores(result.id, scores)
            judged.append(Judged(result.id, result.run.name, scores[JUDGE], scorer.unclear, scorer.bought))
        return judged

    def estimate(self, store: Workspace, results: Sequence[Result]) -> JudgeEstimate:
        for result in results:
            require_texts(result, "judge")
        keep_stored_defaults(self.model, Answers(store).has_any_from)
        requests = self.requests(_units([output for result in results for output in result.outputs]))
        known = Answers(store).replies((request.key for request in requests), 0)
        tokens = [self.model.count_tokens(request.prompt) for request in requests if request.key not in known]
        return JudgeEstimate(len(tokens), len(known), sum(tokens))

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
    ) -> tuple[dict[str, str], Tokens]:
        """Each unit's answer, bought once like any request, and the tokens that were new."""
        requests, answers = self.requests(units), {}
        unit_ids = {request.key: unit.id for request, unit in zip(requests, units, strict=True)}
        errors: list[str] = []

        def deliver(results: Results) -> None:
            for request, reply in results:
                if isinstance(reply, Reply):
                    answers[unit_ids[request.key]] = read_verdict(reply, self.reader)
                else:
                    errors.append(str(reply))

        executor = Executor(self.model, store, concurrency=concurrency)
        executor.execute(requests, deliver)
        if errors:
            raise HarnessError(f"the judge failed {len(errors)} times ({errors[-1]}). Repeat the command to go on")
        ballots, signature = Ballots(store), self.signature
        with store.db.transaction():
            known = ballots.model_verdicts(signature)
            if new := [unit for unit in units if unit.id not in known]:
                sources = {unit: f"{MODEL_SOURCE}{key}" for key, unit in unit_ids.items()}
                votes = [Vote(unit.id, signature, answers[unit.id], sources[unit.id], human=False) for unit in new]
                ballots.cast(Study("model", self.template.text, "", 1, 0, new), lambda _: votes)
        return answers, Tokens.of(executor.bought)


class _JudgeScorer(Scorer):
    """A judge at work on one run. A blank is unacceptable. So is an unclear verdict, which is also counted.

    Leaving those verdicts out would raise the score of a judge that explains only its rejections.
    """

    name = JUDGE

    def __init__(self, judge: Judge, store: Workspace, run_name: str, concurrency: int | None) -> None:
        self.judge, self.store, self.run_name, self.concurrency = judge, store, run_name, concurrency
        self.unclear, self.bought = 0, Tokens()

    @property
    def signature(self) -> str:
        return self.judge.signature

    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[float]:
        answers, _ = self.judge.verdicts(self.store, _units([(item, outputs)]), self.concurrency)
        return [float(answers[unit_of(item, text).id] == "yes") for text in outputs]

    def _signatures(self) -> dict[str, str]:
        return {self.name: self.signature}

    def _score_run(self, outputs: Outputs) -> dict[str, Score]:
        """The requests of all the items go out together."""
        answers, self.bought = self.judge.verdicts(self.store, _units(outputs), self.concurrency)
        if 2 * sum(answer == UNCLEAR for answer in answers.values()) > len(answers):
            raise HarnessError(
                f"{self.judge.model.name} said neither yes nor no for most of {self.run_name}'s outputs, so there is "
                "no score. Try a higher --set max_tokens=N, --set shots=4, another prompt, or another model"
            )
        by_item = defaultdict(list)
        for item, texts in outputs:
            for text in texts:
                answer = answers[unit_of(item, text).id] if text.strip() else "no"
                self.unclear += answer == UNCLEAR
                by_item[item.id].append(float(answer == "yes"))
        return {self.name: replace(share_score(by_item, self.signature), counts={UNCLEAR: self.unclear})}


def judge_name(signature: str) -> str:
    """The model behind a `judge` score."""
    return signature.removeprefix("judge|model-labelled|").partition("|settings:")[0]


def _units(outputs: Outputs) -> list[Unit]:
    return list(dict.fromkeys(unit_of(item, text) for item, texts in outputs for text in texts if text.strip()))


def _item(compound: str, paraphrase: str) -> Item:
    return Item(compound, meta={"paraphrase": paraphrase})
