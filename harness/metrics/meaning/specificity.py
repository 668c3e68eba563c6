"""Specificity: with the nouns taken out, is a paraphrase closer to its own compound's references than to others'?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import cycle, islice
from math import comb
from typing import Any

import numpy as np

from harness.core.hashing import derive_seed
from harness.core.records import Dataset, Item
from harness.core.stats import Floats
from harness.core.text import match_key
from harness.data.compounds import load_compounds
from harness.metrics.phrases import Phrase, nouns_of
from harness.models.measuring import MeasuringNetwork

CHANCE = 0.5
FEWEST_COMPOUNDS = 10
"""A data set with fewer compounds borrows foils from the starter set."""
_MOST_FOILS = 500
_ITEMS_AT_ONCE = 500
_DRAWN = 8
"""Closeness is the best cosine to be expected among this many references, so that having more is no advantage."""
_TIE = 1e-6
_GENERIC = (
    "of", "for", "used for", "in", "with", "that has", "meant for", "from", "related to", "that is used for",
    "that is about",
)  # fmt: skip

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Placement:
    """Where a phrase stands among the references."""

    specificity: float
    references: tuple[int, ...]
    """The positions of the compound's nearest reference and of its most typical one."""


def embedding_network(name: str, device: str | None) -> MeasuringNetwork:
    return MeasuringNetwork(name, "AutoModel", "specificity", _mean_vector, device)


def _mean_vector(network: Any, _tokenizer: Any, batch: dict[str, Any]) -> Any:
    total = (network(**batch)[0] * batch["attention_mask"][..., None]).sum(dim=1)
    return total / total.norm(dim=1, keepdim=True)


class _References:
    """One compound's distinct relations, as vectors."""

    def __init__(self, item: Item, positions: Sequence[int], vectors: Floats) -> None:
        self.key, self.positions, self.vectors = match_key(item.input), positions, vectors
        self.typical = positions[int(np.argmax((vectors @ vectors.mean(axis=0)).round(5)))]

    def closeness(self, vectors: Floats) -> Floats:
        """For each vector (rows), the best cosine to be expected among 1, 2, ... references (columns)."""
        best_first = -np.sort(-(vectors @ self.vectors.T), axis=1)
        return best_first @ _chances_of_being_best(len(self.positions))


@cache
def _chances_of_being_best(count: int) -> Floats:
    """How likely the reference of each rank (rows) is to be the best of 1, 2, ... that are drawn (columns)."""
    draws = range(1, min(count, _DRAWN) + 1)
    return np.array([[comb(count - 1 - rank, k - 1) / comb(count, k) for k in draws] for rank in range(count)])


class Foils:
    """The compounds that a phrase is tried against. They depend on the whole split, and on nothing else."""

    def __init__(self, network: MeasuringNetwork, dataset: Dataset) -> None:
        self._network = network
        own = sorted(filter(has_references, dataset.items), key=lambda item: derive_seed("foil", item.input))
        borrowed = _borrowed_foils(own) if len(own) < FEWEST_COMPOUNDS else []
        self._foils = self._embed_references([*own[:_MOST_FOILS], *borrowed])

    def place(self, groups: Sequence[tuple[Item, Sequence[Phrase]]]) -> list[list[Placement]]:
        placed = []
        for part in (groups[start : start + _ITEMS_AT_ONCE] for start in range(0, len(groups), _ITEMS_AT_ONCE)):
            vectors = iter(self._embed([phrase.relation for _, phrases in part for phrase in phrases]))
            for own, (_, phrases) in zip(self._embed_references([item for item, _ in part]), part, strict=True):
                placed.append(self._place(own, phrases, np.array([next(vectors) for _ in phrases])) if phrases else [])
        return placed

    def _place(self, own: _References, phrases: Sequence[Phrase], vectors: Floats) -> list[Placement]:
        leads = _leads(own, [foil for foil in self._foils if foil.key != own.key], vectors)
        wins = np.where(np.abs(leads) < _TIE, CHANCE, leads > 0).mean(axis=0)
        nearest = np.argmax((vectors @ own.vectors.T).round(5), axis=1)
        return [
            Placement(
                CHANCE if phrase.is_empty else float(share), tuple(dict.fromkeys((own.positions[at], own.typical)))
            )
            for phrase, share, at in zip(phrases, wins, nearest, strict=True)
        ]

    def _embed_references(self, items: Sequence[Item]) -> list[_References]:
        relations = [_relations(item) for item in items]
        texts = sorted({text for each in relations for text in each})
        vector_of = dict(zip(texts, self._embed(texts), strict=True))
        return [
            _References(item, list(each.values()), np.array([vector_of[text] for text in each]))
            for item, each in zip(items, relations, strict=True)
        ]

    def _embed(self, texts: Sequence[str]) -> Floats:
        return np.array([each.values for each in self._network.measure([(text,) for text in texts])])


def has_references(item: Item) -> bool:
    return any(text.strip() for text in item.references)


def _borrowed_foils(own: Sequence[Item]) -> list[Item]:
    """The starter set's compounds, each with two further references that could be said of any compound.

    A crowd writes many such references, and the starter set has few. Without them, a constant would beat the foils.
    """
    starter = [item for split in ("train", "dev", "test") for item in load_compounds("starter", split).items]
    taken, generic, foils = {match_key(item.input) for item in own}, cycle(_GENERIC), []
    for item in starter:
        modifier, head = nouns_of(item)
        more = [f"{head} {relation} {modifier}" for relation in islice(generic, 2)]
        foils.append(replace(item, references=(*item.references, *more)))
    return [item for item in foils if match_key(item.input) not in taken]


def _relations(item: Item) -> dict[str, int]:
    """Each distinct relation among the references, with the position of a reference that has it.

    Neither depends on the order of the references, since that order has no part in a data set's hash.
    """
    found: dict[str, int] = {}
    for at, text in sorted(enumerate(item.references), key=lambda entry: entry[1]):
        if text.strip():
            found.setdefault(Phrase(item, text).relation, at)
    return found


def _leads(own: _References, foils: Sequence[_References], vectors: Floats) -> Floats:
    """For each foil (rows), how much closer each vector is to its own compound, at equal numbers of references."""
    ours, leads = own.closeness(vectors), np.zeros((len(foils), len(vectors)))
    for row, foil in enumerate(foils):
        theirs = foil.closeness(vectors)
        column = min(ours.shape[1], theirs.shape[1]) - 1
        leads[row] = ours[:, column] - theirs[:, column]
    return leads
