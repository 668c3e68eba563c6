"""The statistics behind the paper's three claims about the order of animals, humans, objects and pronouns."""

import math
from typing import Any

import numpy as np

from harness import Axis, Item

NOUNS = ("animal", "human", "object")
PERSONS = {
    "first": ("i", "me", "my", "mine", "myself", "we", "us", "our", "ours", "ourselves"),
    "second": ("you", "your", "yours", "yourself", "yourselves"),
}
LEFT_OUT = ", with each word left out of its axis"
LOW_PRONOUNS = "Pronouns below humans"
SAME_PERSONS = "No steady difference among first, second and third person"


def decide_claims(axis: Axis, items: list[Item], groups: dict[str, Any], by_pair: Any) -> list[dict[str, Any]]:
    """A difference counts where Dunn's adjusted p is below 0.05."""
    above, fair = by_pair["above"], Axis.tests(axis.left_out, groups)["above"]
    claims = [
        verdict(
            f"Animals above humans above objects{how}", np.logical_and(by["animal"]["human"], by["human"]["object"])
        )
        for how, by in (("", above), (LEFT_OUT, fair))
    ]
    if "pronoun" not in groups:
        return claims
    claims.append(verdict(LOW_PRONOUNS, above["human"]["pronoun"]))
    words = [item.input.lower() for item in items]
    persons = {name: groups["pronoun"] & np.isin(words, forms) for name, forms in PERSONS.items()}
    persons["third"] = groups["pronoun"] & ~persons["first"] & ~persons["second"]
    if all(mask.any() for mask in persons.values()):
        by_person = Axis.tests(axis.scores, persons)["above"]
        differing = np.array([layers for pairs in by_person.values() for layers in pairs.values()])
        claim = verdict(SAME_PERSONS, ~differing.any(axis=0))
        claims.append(claim | {"verdict": "does not hold" if differing.mean(axis=1).max() > 0.5 else "holds"})
    return claims


def verdict(claim: str, holds: Any) -> dict[str, Any]:
    layers = np.flatnonzero(holds).tolist()
    word = "holds" if len(layers) == len(holds) else "partly holds" if layers else "is not supported"
    return {"claim": claim, "verdict": word, "layers": layers}


def enough_words(first: int, second: int, total: int) -> bool:
    """Whether Dunn's test gives p < 0.05 when all words of one class rank just above all of another, among `total`."""
    error = math.sqrt(total * (total + 1) / 12 * (1 / first + 1 / second))
    return (first + second) / 2 > 1.96 * error


def standardised(scores: Any) -> Any:
    return (scores - scores.mean(axis=0)) / scores.std(axis=0)
