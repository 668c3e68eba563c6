"""Logistic regression on frozen vectors, with its layer and its regularisation chosen on the dev split."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.core.errors import InputError
from harness.core.extras import require
from harness.core.progress import progress
from harness.core.records import Item
from harness.core.stats import aggregate
from harness.probes.interface import Findings

STRENGTHS = (0.001, 0.01, 0.1)
"""The values that are tried for scikit-learn's C. A smaller one keeps the weights smaller."""
_MOST_LAYERS = 7
_MOST_STEPS = 200

Features = Callable[[Sequence[Item], Sequence[int]], Any]
"""Gives an array [item, layer, feature] for these items and layers."""


@dataclass(frozen=True)
class TunedClassifier:
    """An item's label is its first reference."""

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
        with progress("fitting", len(tried) * len(STRENGTHS), "classifier") as bar:
            for at, layer in enumerate(tried):
                for c in STRENGTHS:
                    pipeline = logistic_regression(inputs[:, at], labels, C=c, max_iter=_MOST_STEPS)
                    found.append((_score(pipeline.predict(dev_inputs[:, at]), dev_labels, measure), layer, c, pipeline))
                    bar.update()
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
