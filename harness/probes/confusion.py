"""Word Confusion (Zhou et al. 2025): similarity as the chance that a classifier takes one word for another."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from harness.core.errors import InputError
from harness.probes.contexts import Span
from harness.probes.embedder import Embedder


def unit(vectors: Any) -> Any:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class WordConfusion:
    """Standardised vectors, then multinomial logistic regression with scikit-learn's defaults."""

    def __init__(self, examples: Mapping[str, Any]) -> None:
        """`examples` has an array of vectors for each class."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        self.classes = list(examples)
        if len(self.classes) < 2:
            raise InputError("Word Confusion needs two classes or more whose words occur in the corpus")
        labels = np.repeat(np.arange(len(examples)), [len(vectors) for vectors in examples.values()])
        self._pipeline = make_pipeline(StandardScaler(), LogisticRegression())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The authors' code stops at 100 steps too.
            warnings.filterwarnings("ignore", "The number of unique classes")
            self._pipeline.fit(np.concatenate(list(examples.values())), labels)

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
        return {word: unit(embedder.vectors(spans, chosen).mean(axis=1)) for word, spans in contexts.items() if spans}


# Words projected on the axis between two classes (Li 2025), and tests of the classes' order.


class Axis:
    """`vectors` is [word, layer, dimension]. The axis is the unit vector from `low`'s mean to `high`'s.

    `scores` is [word, layer]. In `left_out`, a word of either pole is scored on an axis made without it.
    """

    def __init__(self, vectors: Any, classes: Sequence[str], high: str, low: str) -> None:
        vectors, self.classes = np.asarray(vectors, np.float64), np.array(classes)
        sizes = {pole: int((self.classes == pole).sum()) for pole in (high, low)}
        if high == low or min(sizes.values()) < 2:
            raise InputError(
                f"an axis needs two classes with two words or more that have contexts or vectors; found {sizes}"
            )
        means = {pole: vectors[self.classes == pole].mean(axis=0) for pole in (high, low)}
        self.scores = np.einsum("wld,ld->wl", vectors, unit(means[high] - means[low]))
        self.left_out = self.scores.copy()
        middle = (means[high] + means[low]) / 2
        for word, name in enumerate(classes):
            if name in means:
                rest = means | {name: (means[name] * sizes[name] - vectors[word]) / (sizes[name] - 1)}
                # Vectors share a large common part, so scores on two axes compare only from their middles.
                own = ((vectors[word] - (rest[high] + rest[low]) / 2) * unit(rest[high] - rest[low])).sum(axis=-1)
                self.left_out[word] = own + (middle * unit(means[high] - means[low])).sum(axis=-1)

    def means(self, scores: Any) -> dict[str, list[float]]:
        return {str(name): scores[self.classes == name].mean(axis=0).tolist() for name in dict.fromkeys(self.classes)}

    @staticmethod
    def tests(scores: Any, groups: dict[str, Any]) -> dict[str, Any]:
        """By layer: Kruskal-Wallis, and Dunn's test with Benjamini-Hochberg. `groups` are masks over words.

        `above[a][b]` says at each layer whether a ranks above b with p < 0.05.
        """
        from scikit_posthocs import posthoc_dunn
        from scipy.stats import kruskal, rankdata

        names, found = list(groups), {"h": [], "p": []}  # type: ignore[var-annotated]
        dunn: dict[str, dict[str, list[float]]] = {a: {b: [] for b in names if b != a} for a in names}
        above: dict[str, dict[str, list[bool]]] = {a: {b: [] for b in names if b != a} for a in names}
        for layer in scores.T:
            samples = [layer[mask] for mask in groups.values()]
            for key, value in zip("hp", kruskal(*samples), strict=True):
                found[key].append(float(value))
            p_values = posthoc_dunn([sample.tolist() for sample in samples], p_adjust="fdr_bh").to_numpy()
            ranks = np.split(rankdata(np.concatenate(samples)), np.cumsum([len(sample) for sample in samples])[:-1])
            for i, a in enumerate(names):
                for j, b in enumerate(names):
                    if a != b:
                        dunn[a][b].append(float(p_values[i, j]))
                        above[a][b].append(bool(p_values[i, j] < 0.05 and ranks[i].mean() > ranks[j].mean()))
        return {**found, "dunn_p": dunn, "above": above}
