"""What a run would buy. Nothing is sent and nothing is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.core.money import Forecast
from harness.core.records import Outputs, Prompt
from harness.models.names import BASELINE
from harness.models.protocols import as_recorded, limits, token_limit
from harness.runs.answers import Generation
from harness.store.workspace import Workspace


@dataclass(frozen=True)
class DryRun:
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


def estimate(store: Workspace, generation: Generation, fresh: bool) -> DryRun:
    plan = generation.plan
    run, attempts = generation.locate(store, fresh)
    missing = [each.to_send for each in attempts if each.to_send]
    prompts = {request.item.id: request.prompt for request in missing}
    tokens = {item: generation.model.count_tokens(prompt) for item, prompt in prompts.items()}
    first = as_recorded(generation.model, (missing or plan.requests)[0])
    most = sum(sum(limits(generation.model, request)) for request in missing)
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
        cost=_under_take(generation.meter.forecast(store, missing), run.take),
    )


def _under_take(cost: Forecast, take: int) -> Forecast:
    """Two runs share a request only if they have the same take."""
    return Forecast({f"{take}:{key}": quote for key, quote in cost.quotes.items()})


def expected_outputs(store: Workspace, generation: Generation, fresh: bool) -> Outputs:
    """The texts that are known. In place of each unwritten one stands a short text that is unlike all others."""
    requests = generation.plan.requests
    known = {each.planned.key: each.reply for each in generation.locate(store, fresh)[1] if not each.to_send}
    replies = [known.get(request.key) for request in requests]
    if generation.model.identity.get("provider") == BASELINE:
        replies = [*generation.model.generate(requests)]
    return [
        (request.item, [generation.sample(request, reply).text if reply else f"{request.item.input} {request.key}"])
        for request, reply in zip(requests, replies, strict=True)
    ]
