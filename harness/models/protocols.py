"""What the harness asks of any model, beyond `generate`: its seeds, its identity, and its token limits.

A built-in model may have more methods than the interface `Model` lists. The functions here call such a method, and say
what holds for a model that lacks it.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from harness.core.interfaces import Model
from harness.core.records import LIMIT_FIELDS, Reply, Request
from harness.core.secrets import masked

MOST_TOKENS = 32_768
"""The highest limit that the harness chooses by itself."""
_GROWTH, _LEAST_TOKENS = 4, 64

OnStep = Callable[[Mapping[int, Reply], int], None]
"""Gets the replies that have just ended, by their request's position, and the number of tokens just written.

A model whose batch can take minutes calls this from `write_in_steps(requests, on_step)`, until it raises an error.
"""


def is_seeded(model: Model) -> bool:
    """Whether each sample gets a seed of its own, so that --seed makes another run."""
    return model.stored if model.seeded is None else model.seeded


def follows_prompts(model: Model) -> bool:
    """Whether the model reads what it is asked, so that --prompt and --shots apply and it can judge."""
    return model.stored if model.follows_prompts is None else model.follows_prompts


def request_identity(model: Model, by_likelihood: bool) -> dict[str, Any]:
    """The identity under which answers and runs are stored. Choices by likelihood may have one of their own."""
    return model.likelihood_identity() if by_likelihood and hasattr(model, "likelihood_identity") else model.identity


def as_recorded(model: Model, request: Request) -> Request:
    """The request in its server's terms, with any key among its parameters hidden. It is stored, but is not the key."""
    sent = model.as_sent(request) if hasattr(model, "as_sent") else request
    return replace(sent, params=masked(sent.params))


def token_limit(params: Mapping[str, Any]) -> int | None:
    """The most tokens that a reply may have, reasoning included."""
    limits = [params.get(name) for name in LIMIT_FIELDS]
    return max((limit for limit in limits if isinstance(limit, int) and limit > 0), default=None)


def with_limit(request: Request, limit: int) -> Request:
    """The request as it would be planned under another limit, and so with that one's key."""
    own = token_limit(request.params)
    changed = {name: limit for name in LIMIT_FIELDS if own and request.params.get(name) == own}
    return replace(request, params={**request.params, **changed})


def limits(model: Model, request: Request, *, thinks: bool = True) -> list[int]:
    """Every limit under which the request may be sent, from its own upward. It is empty if there is no limit.

    A cut-off reply is asked for again up to the model's `highest_limit`, which is 0 if the user chose the limit.
    """
    if not (own := token_limit(request.params) or token_limit(model.params)):
        return []
    steps, highest = [own], model.highest_limit(request.prompt, thinks) if hasattr(model, "highest_limit") else 0
    while steps[-1] < highest:
        steps.append(min(highest, max(steps[-1], _LEAST_TOKENS) * _GROWTH))
    return steps


def usual_ceiling(limit: int, thinks: bool) -> int:
    """A reply that is not thinking gets two steps, so that one which never ends costs little."""
    return MOST_TOKENS if thinks else min(MOST_TOKENS, max(limit, _LEAST_TOKENS) * _GROWTH**2)
