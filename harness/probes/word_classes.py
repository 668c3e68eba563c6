"""Two ways to place words among classes of words: by a classifier's confusion, and on an axis between two classes."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from harness.core.errors import InputError
from harness.core.extras import require
from harness.probes.classifying import logistic_regression
from harness.probes.contexts import Span
from harness.probes.embedder import Embedder


class WordConfusion:
    """Similarity as the chance that a classifier takes one word for another (Zhou et al. 2025).

    The classifier has scikit-learn's defaults, so it stops at 100 steps, as in the authors' code.
    """

    def __init__(self, examples: Mapping[str, Any]) -> None:
        """`examples` has an array of vectors for each class."""
        self.classes = list(examples)
        if len(self.classes) < 2:
            raise InputError("Word Confusion needs two classes or more whose words occur in the corpus")
        labels = np.repeat(np.arange(len(examples)), [len(vectors) for vectors in examples.values()])
        self._pipeline = logistic_regression(np.concatenate(list(examples.values())), labels)

    def probabilities(self, vectors: Any) -> Any:
        """An array [vector, class], in the order of `classes`."""
        return self._pipeline.predict_proba(vectors).astype(np.float64)

    @staticmethod
    def features(embedder: Embedder, contexts: Mapping[Any, Sequence[Span]], layers: str = "last4") -> dict[Any, Any]:
        """The paper's vectors for each word that has contexts: the mean of the layers, at unit length.

        `layers` is "last4", one layer, or a range such as "9-12".
        """
        first, _, last = layers.partition("-")
        if layers != "last4" and not (first.isdecimal() and (last or first).isdecimal()):
            raise InputError(f"--set layers={layers}: expected last4, a layer, or a range such as 9-12")
        chosen = embedder.layers[-4:] if layers == "last4" else range(int(first), int(last or first) + 1)
        embedder.prepare((span for spans in contexts.values() for span in spans), chosen)
        return {word: _unit(embedder.vectors(spans, chosen).mean(axis=1)) for word, spans in contexts.items() if spans}


class Axis:
    """Words projected on the unit vector from the mean of the class `low` to that of `high` (Li 2025).

    `vectors` is [word, layer, dimension], and `scores` is [word, layer]. In `left_out`, a word of either pole is
    scored on an axis made without it.
    """

    def __init__(self, vectors: Any, classes: Sequence[str], high: str, low: str) -> None:
        vectors, self.classes = np.asarray(vectors, np.float64), np.array(classes)
        sizes = {pole: int((self.classes == pole).sum()) for pole in (high, low)}
        if high == low or min(sizes.values()) < 2:
            raise InputError(
                f"an axis needs two classes with two words or more that have contexts or vectors; found {sizes}"
            )
        means = {pole: vectors[self.classes == pole].mean(axis=0) for pole in (high, low)}
        self.scores = np.einsum("wld,ld->wl", vectors, _unit(means[high] - means[low]))
        self.left_out = self.scores.copy()
        middle = (means[high] + means[low]) / 2
        for word, name in enumerate(classes):
            if name in means:
                rest = means | {name: (means[name] * sizes[name] - vectors[word]) / (sizes[name] - 1)}
                # Vectors share a large common part, so scores on two axes compare only from their middles.
                own = ((vectors[word] - (rest[high] + rest[low]) / 2) * _unit(rest[high] - rest[low])).sum(axis=-1)
                self.left_out[word] = own + (middle * _unit(means[high] - means[low])).sum(axis=-1)

    def means(self, scores: Any) -> dict[str, list[float]]:
        return {str(name): scores[self.classes == name].mean(axis=0).tolist() for name in dict.fromkeys(self.classes)}

    @staticmethod
    def tests(scores: Any, groups: dict[str, Any]) -> dict[str, Any]:
        """By layer: Kruskal-Wallis, and Dunn's test with Benjamini-Hochberg. `groups` are masks over words.

        `above[a][b]` says at each layer whether a ranks above b with p < 0.05.
        """
        require("local", "testing the order of classes", "scipy")
        from scipy.stats import false_discovery_control, kruskal, norm, rankdata

        dunn: dict[str, dict[str, list[float]]] = {a: {b: [] for b in groups if b != a} for a in groups}
        above: dict[str, dict[str, list[bool]]] = {a: {b: [] for b in groups if b != a} for a in groups}
        pairs, sizes = list(combinations(groups, 2)), {name: np.sum(mask) for name, mask in groups.items()}
        for layer in scores.T:
            ranks = rankdata(np.concatenate([layer[mask] for mask in groups.values()]))
            means = dict(zip(groups, map(np.mean, np.split(ranks, np.cumsum([*sizes.values()])[:-1])), strict=True))
            variance = ranks.var(ddof=1)  # Taken from the ranks themselves, it allows for ties.
            z = [(means[a] - means[b]) / np.sqrt(variance * (1 / sizes[a] + 1 / sizes[b])) for a, b in pairs]
            p_values = false_discovery_control(np.nan_to_num(2 * norm.sf(np.abs(z)), nan=1))
            for pair, p in zip(pairs, p_values.tolist(), strict=True):
                for a, b in (pair, pair[::-1]):
                    dunn[a][b].append(p)
                    above[a][b].append(bool(p < 0.05 and means[a] > means[b]))
        overall = np.array([kruskal(*(layer[mask] for mask in groups.values())) for layer in scores.T])
        return {"h": overall[:, 0].tolist(), "p": overall[:, 1].tolist(), "dunn_p": dunn, "above": above}


def _unit(vectors: Any) -> Any:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
