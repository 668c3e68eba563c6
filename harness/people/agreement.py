"""Agreement among annotators. Undefined figures, as when everyone gave one label throughout, are None."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from harness.core.stats import aggregate

Labels = Mapping[str, str]
"""One item's labels, by annotator. At the ordinal and interval levels, each is a number written as text."""
Level = Literal["nominal", "ordinal", "interval"]

_ENOUGH_ITEMS = 10


def krippendorff_alpha(items: Sequence[Labels], level: Level = "nominal") -> float | None:
    """Over the items that have two labels or more. An ordinal distance is one between mean ranks."""
    rows = [list(item.values()) for item in items if len(item) > 1]
    labels = sorted({label for row in rows for label in row}, key=str if level == "nominal" else float)
    if len(labels) < 2:
        return None
    pooled = [label for row in rows for label in row]
    counts = np.array(list(map(Counter(pooled).__getitem__, labels)))
    places = counts.cumsum() - counts / 2 if level == "ordinal" else labels
    place_of = {} if level == "nominal" else dict(zip(labels, map(float, places), strict=True))

    def disagreement(votes: Sequence[str]) -> float:
        """The distances between all ordered pairs of these votes, divided by the partners that each vote has."""
        if level == "nominal":
            total = float(len(votes) ** 2 - sum(count**2 for count in Counter(votes).values()))
        else:
            total = 2 * len(votes) ** 2 * float(np.var([place_of[vote] for vote in votes]))
        return total / (len(votes) - 1)

    return 1 - sum(map(disagreement, rows)) / disagreement(pooled)


def fleiss_kappa(items: Sequence[Labels], raters: int) -> float | None:
    """Fleiss (1971), over the items that have exactly `raters` labels. It is always nominal.

    It is None if those are too few to speak for the rest: one item, or fewer than ten that are also under half of all.
    """
    full = [item for item in items if len(item) == raters]
    if len(full) < max(2, min(_ENOUGH_ITEMS, sum(map(bool, items)) / 2)) or (alpha := krippendorff_alpha(full)) is None:
        return None
    votes = len(full) * raters
    return 1 - (1 - alpha) * votes / (votes - 1)  # With no label missing, kappa follows from alpha.


def agreement(items: Sequence[Labels], raters: int, level: Level = "nominal") -> dict[str, Any]:
    """An annotator's `agreement` is the share of the others' labels, on the same items, that equal theirs."""
    votes, same, others = Counter[str](), Counter[str](), Counter[str]()
    for item in items:
        votes.update(item.keys())
        given = Counter(item.values())
        for name, label in item.items():
            same[name] += given[label] - 1
            others[name] += len(item) - 1
    return {
        "items": sum(len(item) > 1 for item in items),
        "krippendorff_alpha": krippendorff_alpha(items, level),
        "fleiss_kappa": fleiss_kappa(items, raters),
        "fleiss_items": sum(len(item) == raters for item in items),
        "annotators": {
            name: {"votes": votes[name], "agreement": same[name] / others[name] if others[name] else None}
            for name in sorted(votes)
        },
    }


def auc(scores: Sequence[float], accepted: Sequence[bool]) -> float | None:
    """The chance that an accepted output outscores a rejected one, with ties as half."""
    return aggregate(np.column_stack([scores, accepted]), "auc") if len(set(accepted)) > 1 else None
