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


@dataclass(frozen=True)
class Support:
    value: float
    """From 0 to 1."""
    was_cut: bool


def nli_network(name: str, device: str | None) -> MeasuringNetwork:
    return MeasuringNetwork(name, "AutoModelForSequenceClassification", "entailment", _log_odds, device)


def supports(network: MeasuringNetwork, pairs: Sequence[tuple[str, str]]) -> list[Support]:
    """How far each reference supports the reading that it is paired with.

    The label "neutral" is left out. A right paraphrase in free wording adds detail, which makes it neutral, and
    counting that against it would reward the references' style.
    """
    frame = _FRAME.format
    measured = network.measure([(frame(reference), frame(reading)) for reference, reading in pairs])
    return [Support(float(expit(each.values[0] - _EVEN_ODDS)), each.was_cut) for each in measured]


def _log_odds(network: Any, _tokenizer: Any, batch: dict[str, Any]) -> Any:
    position = {label.lower(): at for at, label in network.config.id2label.items()}
    if not {"entailment", "contradiction"} <= position.keys():
        raise InputError(f"meaning.nli must have the labels entailment and contradiction, not {', '.join(position)}")
    logits = network(**batch).logits
    return logits[:, position["entailment"]] - logits[:, position["contradiction"]]
