"""What a model can offer: writing text, scoring given endings, and encoding spans of text as vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from harness.core.records import Prompt, Reply, Request

if TYPE_CHECKING:
    from harness.probes.contexts import Span


class Generates(Protocol):
    def request_params(self, seed: int) -> dict[str, Any]:
        """The parameters of a request with the model's own decoding."""

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """One reply for each request, decoded as that request's `params` say."""


@dataclass(frozen=True)
class Likelihoods:
    totals: Sequence[float]
    """The log-likelihood of each ending."""
    prompt_tokens: int
    ending_tokens: int
    """The tokens of all the endings together."""


class ScoresEndings(Protocol):
    def log_likelihoods(self, prompt: Prompt, endings: Sequence[str]) -> Likelihoods:
        """How likely each ending is after the prompt."""


class Encodes(Protocol):
    def encode(self, spans: Sequence["Span"], layers: Sequence[int]) -> Iterator[list[tuple["Span", int, Any]]]:
        """Batches that hold each span with its number of tokens and an array [layer, dimension]."""


def likeliest(model: ScoresEndings, request: Request) -> Reply:
    """The option with the highest log-likelihood for each of its characters, as lm-eval's acc_norm has it."""
    options = sorted(request.choices)  # A tie must not depend on the order in which the options were shuffled.
    found = model.log_likelihoods(request.prompt, options)
    _, best = max(zip(found.totals, options, strict=True), key=lambda scored: scored[0] / len(scored[1]))
    return Reply(best, "stop", found.prompt_tokens, found.ending_tokens)
