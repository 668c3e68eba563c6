"""Entailment: given what people said the compound means, is the paraphrase true or false?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from scipy.special import expit

from harness.core.errors import InputError
from harness.models.measuring import MeasuringNetwork

_FRAME = "It is the {}."
_EVEN_ODDS = 2.5
"""The log-odds of entailment over contradiction at which a paraphrase is as likely right as wrong, on dev."""
_ENOUGH = 0.95
"""With this much support from its first reference, a reading is not tried against the second."""


@dataclass(frozen=True)
class Claim:
    reading: str
    references: tuple[str, ...]
    """One or two. Either is enough to support the reading."""


@dataclass(frozen=True)
class Support:
    value: float
    """From 0 to 1."""
    by: int
    """Which of the claim's references gives it."""
    was_cut: bool


def nli_network(name: str, device: str | None) -> MeasuringNetwork:
    return MeasuringNetwork(name, "AutoModelForSequenceClassification", "entailment", _log_odds, device)


def supports(network: MeasuringNetwork, claims: Sequence[Claim]) -> list[Support]:
    first = _by_reference(network, claims, 0)
    doubtful = [claim for claim in claims if len(claim.references) > 1 and first[claim].value < _ENOUGH]
    second = _by_reference(network, doubtful, 1)
    return [max(first[claim], second.get(claim, first[claim]), key=lambda each: each.value) for claim in claims]


def _by_reference(network: MeasuringNetwork, claims: Sequence[Claim], at: int) -> dict[Claim, Support]:
    """How far one of its references supports each claim.

    The label "neutral" is left out. A right paraphrase in free wording adds detail, which makes it neutral, and
    counting that against it would reward the references' style.
    """
    frame = _FRAME.format
    measured = network.measure([(frame(claim.references[at]), frame(claim.reading)) for claim in claims])
    return {
        claim: Support(float(expit(each.values[0] - _EVEN_ODDS)), at, each.was_cut)
        for claim, each in zip(claims, measured, strict=True)
    }


def _log_odds(network: Any, _tokenizer: Any, batch: dict[str, Any]) -> Any:
    position = {label.lower(): at for at, label in network.config.id2label.items()}
    if not {"entailment", "contradiction"} <= position.keys():
        raise InputError(f"meaning.nli must have the labels entailment and contradiction, not {', '.join(position)}")
    logits = network(**batch).logits
    return logits[:, position["entailment"]] - logits[:, position["contradiction"]]
