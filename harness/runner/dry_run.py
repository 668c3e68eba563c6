"""What a run would buy. Nothing is sent and nothing is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.core.records import Prompt
from harness.models.protocols import as_recorded
from harness.runner.generation import distinct
from harness.runner.running import plan_generation
from harness.runner.settings import Settings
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
    """None if the requests have no token limit."""
    prompt: Prompt
    """The prompt of the first request to buy."""
    params: Mapping[str, Any]
    """The parameters of that request."""
    warnings: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        return {
            "dry_run": True,
            "run": self.id,
            "task": self.task,
            "model": self.model,
            "items": self.items,
            "requests": {"total": self.requests, "stored": self.stored, "to_buy": self.to_buy},
            "estimated_tokens": {"prompt": self.prompt_tokens, "completion_at_most": self.completion_tokens_at_most},
            "prompt": self.prompt,
            "params": dict(self.params),
            "warnings": list(self.warnings),
        }


def estimate(settings: Settings) -> DryRun:
    _, generation = plan_generation(settings, check_model=False)
    plan = generation.plan
    with Workspace(settings.workspace) as store:
        run, known = generation.locate(store, settings.fresh)
    missing = [request for request in distinct(plan.requests) if request.key not in known]
    prompts = {request.item.id: request.prompt for request in missing}
    tokens = {item: generation.model.count_tokens(prompt) for item, prompt in prompts.items()}
    first = as_recorded(generation.model, (missing or plan.requests)[0])
    limit = first.params.get("max_completion_tokens") or first.params.get("max_tokens")
    return DryRun(
        id=run.id,
        task=run.task,
        model=run.model,
        items=len(plan.wanted),
        requests=len(plan.requests),
        stored=len(known),
        to_buy=len(missing),
        prompt_tokens=sum(tokens[request.item.id] for request in missing),
        completion_tokens_at_most=limit * len(missing) if limit else None,
        prompt=first.prompt,
        params=first.params,
        warnings=run.warnings,
    )
