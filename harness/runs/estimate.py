"""What a run would buy. Nothing is sent and nothing is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.core.display import Shown
from harness.core.money import Forecast
from harness.core.records import Outputs, Prompt, Request
from harness.models.names import BASELINE
from harness.models.protocols import as_recorded, limits, token_limit
from harness.runs.answers import locate, read_samples
from harness.runs.requests import Plan, plan_baseline
from harness.runs.result import Result
from harness.runs.stored import outputs_with_baseline
from harness.store.workspace import Workspace


@dataclass(frozen=True)
class DryRun(Shown):
    id: str
    """The id that the run has or will have."""
    task: str
    model: str
    items: int
    requests: int
    stored: int
    """The answers that are in the workspace already."""
    to_buy: int
    prompt_tokens: int
    """An estimate for the requests to buy."""
    completion_tokens_at_most: int | None
    """With every reply that could be asked for again. None if the requests have no token limit."""
    prompt: Prompt
    """The prompt of the first request to buy."""
    params: Mapping[str, Any]
    """The parameters of that request."""
    warnings: Sequence[str]
    cost: Forecast
    """Of all that is still to be bought, a judge's requests included."""
    judge_requests: int | None = None
    """The most verdicts that a judge must be asked for. Texts that turn out the same share a verdict."""

    def to_json(self) -> dict[str, Any]:
        return {
            "dry_run": True,
            "run": self.id,
            "task": self.task,
            "model": self.model,
            "items": self.items,
            "requests": {"total": self.requests, "stored": self.stored, "to_buy": self.to_buy},
            "estimated_tokens": {"prompt": self.prompt_tokens, "completion_at_most": self.completion_tokens_at_most},
            "cost": self.cost.to_json(),
            **({} if self.judge_requests is None else {"judge": {"to_buy_at_most": self.judge_requests}}),
            "prompt": self.prompt,
            "params": dict(self.params),
            "warnings": list(self.warnings),
        }


def estimate(plan: Plan) -> DryRun:
    with plan.setup.store() as store:
        run, attempts = locate(store, plan)
        missing = [each.to_send for each in attempts if each.to_send]
        # Two runs share a request only if they have the same take.
        quotes = plan.meter.forecast(store, missing).quotes
        cost, verdicts = Forecast({f"{run.take}:{key}": quote for key, quote in quotes.items()}), None
        if plan.judge:
            outputs, growth = _to_be_judged(store, plan, run.id)
            verdicts, of_judge = plan.judge.estimate(store, outputs, plan.setup.dataset.language, growth)
            cost = Forecast.total([cost, of_judge])
    prompts = {request.item.id: request.prompt for request in missing}
    tokens = {item: plan.model.count_tokens(prompt) for item, prompt in prompts.items()}
    first = as_recorded(plan.model, (missing or plan.requests)[0])
    most = sum(sum(limits(plan.model, request)) for request in missing)
    return DryRun(
        id=run.id,
        task=run.task,
        model=run.model,
        items=len(plan.wanted),
        requests=len(plan.requests),
        stored=len(attempts) - len(missing),
        to_buy=len(missing),
        prompt_tokens=sum(tokens[request.item.id] for request in missing),
        completion_tokens_at_most=most if token_limit(first.params) else None,
        prompt=first.prompt,
        params=first.params,
        warnings=run.warnings,
        cost=cost,
        judge_requests=verdicts,
    )


def _to_be_judged(store: Workspace, plan: Plan, run_id: str) -> tuple[Outputs, int]:
    """The texts of the run and of its baseline, and the tokens by which an unwritten one may turn out longer."""
    if (run := store.run(run_id)) and (stored := Result.load(store, run)).complete and stored.scores:
        return outputs_with_baseline(store, stored), 0
    setup, outputs = plan.setup, [*_expected_outputs(store, plan)]
    for name in setup.baselines[:1]:
        outputs += _expected_outputs(store, plan_baseline(setup, name, setup.items, plan.run.spec.samples))
    return outputs, max(limits(plan.model, plan.requests[0]), default=0)


def _expected_outputs(store: Workspace, plan: Plan) -> Outputs:
    """The texts that are known. In place of each unwritten one stands a short text that is unlike all others."""

    def unwritten(request: Request) -> list[str]:
        return [f"{request.item.input} {request.key} {at}" for at in range(plan.reader.answers or 1)]

    known = {each.planned.key: each.reply for each in locate(store, plan)[1] if not each.to_send}
    replies = [known.get(request.key) for request in plan.requests]
    if plan.model.identity.get("provider") == BASELINE:
        replies = [*plan.model.generate(plan.requests)]
    return [
        (request.item, [each.text for each in read_samples(plan, request, reply)] if reply else unwritten(request))
        for request, reply in zip(plan.requests, replies, strict=True)
    ]
