"""How well a scorer's values separate accepted paraphrases from rejected ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.core.stats import Floats, blocks, exact_mean
from harness.core.text import match_key
from harness.judgement.agreement import auc
from harness.validation.labels import Labelled

_RESAMPLES = 2000


@dataclass(frozen=True)
class Separation:
    auc: float
    """The chance that an accepted paraphrase gets a better value than a rejected one. Ties count as half."""
    low: float
    high: float
    """`low` and `high` bound a 95% interval that resamples the compounds."""
    paraphrases: int
    compounds: int
    accepted: float
    """The mean score of the accepted paraphrases."""
    rejected: float
    by_style: Mapping[str, Mapping[str, float]]
    """The same two means for each style, if the labels name styles."""


def separation(rows: Sequence[Labelled], merits: Sequence[float], scores: Sequence[float]) -> Separation | None:
    """`merits` order the rows, with higher as better, and `scores` are averaged. None if all labels are the same."""
    labels = [row.acceptable for row in rows]
    if (value := auc(merits, labels)) is None:
        return None
    names, compounds = np.unique([match_key(row.compound) for row in rows], return_inverse=True)
    low, high = _interval(np.array(merits), np.array(labels), compounds)
    by_style = {style: _means(rows, scores, style) for style in sorted({row.style for row in rows} - {""})}
    means = _means(rows, scores, None)
    return Separation(value, low, high, len(rows), len(names), means["accepted"], means["rejected"], by_style)


def _means(rows: Sequence[Labelled], scores: Sequence[float], style: str | None) -> dict[str, float]:
    chosen = [(row.acceptable, score) for row, score in zip(rows, scores, strict=True) if style in (None, row.style)]
    sides = {"accepted": [s for yes, s in chosen if yes], "rejected": [s for yes, s in chosen if not yes]}
    return {side: exact_mean(values) for side, values in sides.items() if values}


def _interval(merits: Floats, accepted: Any, compounds: Any) -> tuple[float, float]:
    """Each resample weighs a paraphrase by how often its compound was drawn. One without both labels is left out."""
    order = np.argsort(merits)
    merits, accepted, compounds = merits[order], accepted[order], compounds[order]
    ties = np.unique(merits, return_index=True)[1]
    count, rng, figures = compounds.max() + 1, np.random.default_rng(0), []
    for rows in blocks(_RESAMPLES, len(merits)):
        weights = rng.multinomial(count, np.full(count, 1 / count), size=rows)[:, compounds]
        good, bad = (np.add.reduceat(weights * side, ties, axis=1) for side in (accepted, ~accepted))
        with np.errstate(invalid="ignore"):
            figures.append((good * (bad.cumsum(axis=1) - bad / 2)).sum(axis=1) / (good.sum(axis=1) * bad.sum(axis=1)))
    low, high = np.nanpercentile(np.concatenate(figures), [2.5, 97.5])
    return float(low), float(high)
