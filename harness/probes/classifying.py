"""Classes in frozen vectors: a tuned classifier, a classifier's confusion, and an axis between two classes."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np

from harness.core.errors import InputError
from harness.core.extras import require
from harness.core.progress import tracked
from harness.core.records import Item
from harness.core.stats import aggregate
from harness.probes.contexts import Span
from harness.probes.embedder import Embedder
from harness.probes.interface import Findings

STRENGTHS = (0.001, 0.01, 0.1)
"""The values that are tried for scikit-learn's C. A smaller one keeps the weights smaller."""
_MOST_LAYERS = 7
_MOST_STEPS = 200

Features = Callable[[Sequence[Item], Sequence[int]], Any]
"""Gives an array [item, layer, feature] for these items and layers."""


@dataclass(frozen=True)
class TunedClassifier:
    """A logistic regression with its layer and C chosen on dev. An item's first reference is its label."""

    layer: int
    c: float
    on_dev: dict[int, float]
    """For each layer that was tried, its best score on the dev split."""
    sizes: tuple[int, int]
    """The numbers of train and dev items."""
    _features: Features
    _pipeline: Any

    @classmethod
    def fit(
        cls, features: Features, layers: Sequence[int], train: Sequence[Item], dev: Sequence[Item], measure: str
    ) -> "TunedClassifier":
        """`measure` is "accuracy" or "weighted_f1". Without `dev`, every fifth item of `train` takes its place.

        At most seven layers are tried, evenly spaced. Of equal settings, the lower layer and the smaller C win.
        """
        if not dev:
            train, dev = [item for at, item in enumerate(train, 1) if at % 5], train[4::5]
        labels, dev_labels = ([item.references[0] for item in items] for items in (train, dev))
        if not dev or len(set(labels)) < 2:
            raise InputError(
                f"a classifier needs training items with at least 2 labels, and items to tune on. The data gives "
                f"{len(train)} for training, with {len(set(labels))} of the labels, and {len(dev)} for tuning"
            )
        tried = sorted({layers[round(at)] for at in np.linspace(0, len(layers) - 1, _MOST_LAYERS)})
        inputs, dev_inputs = features(train, tried), features(dev, tried)
        found = []
        for (at, layer), c in tracked("fitting", list(product(enumerate(tried), STRENGTHS)), "classifier"):
            pipeline = logistic_regression(inputs[:, at], labels, C=c, max_iter=_MOST_STEPS)
            found.append((_score(pipeline.predict(dev_inputs[:, at]), dev_labels, measure), layer, c, pipeline))
        _, layer, c, pipeline = max(found, key=lambda each: round(each[0], 9))
        on_dev = {layer: max(each[0] for each in found if each[1] == layer) for layer in tried}
        return cls(layer, c, on_dev, (len(train), len(dev)), features, pipeline)

    def predict(self, items: Sequence[Item]) -> list[str]:
        return list(map(str, self._pipeline.predict(self._features(items, [self.layer])[:, 0])))

    def details(self) -> dict[str, Any]:
        """JSON values for `Findings.details`, which `show` takes."""
        on_dev = {"layers": list(self.on_dev), "scores": list(self.on_dev.values())}
        return {"layer": self.layer, "c": self.c, "train": self.sizes[0], "dev": self.sizes[1], "on_dev": on_dev}

    @staticmethod
    def show(shown: Findings, details: dict[str, Any], measure: str) -> None:
        """Say how the classifier was tuned. `measure` is the name of its score in words."""
        layers, scores = details["on_dev"]["layers"], details["on_dev"]["scores"]
        chosen = f"Layer {details['layer']} and the regularisation" if len(layers) > 1 else "The regularisation"
        shown.text.append(
            f"A logistic regression learnt from {details['train']:,} training items. {chosen} C = {details['c']:g} "
            f"did best on {details['dev']:,} development items. The test items had no part in any choice."
        )
        if len(layers) > 1:
            shown.figure(
                "lines",
                "How well each layer does on the development items",
                "Layer",
                measure,
                series={"Classifier": (layers, scores)},
                description="Each point is the best classifier on one layer, and the highest point was chosen for the "
                "test. Layer 0 is the embedding layer.",
            )


def logistic_regression(inputs: Any, labels: Any, **settings: Any) -> Any:
    """A fitted pipeline that standardises its inputs first. The `settings` are scikit-learn's."""
    require("local", "a classifier on vectors", "sklearn")
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The limit on steps is a part of the method.
        warnings.filterwarnings("ignore", "The number of unique classes")
        return make_pipeline(StandardScaler(), LogisticRegression(**settings)).fit(inputs, labels)


def _score(predicted: Any, labels: Sequence[str], measure: str) -> float:
    if measure == "accuracy":
        return 100 * float(np.mean(predicted == np.array(labels)))
    _, numbers = np.unique([list(predicted), labels], return_inverse=True)
    return aggregate(numbers.reshape(2, -1).T.astype(np.float64), measure)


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
