"""The grid of compositionality estimates of Miletić & Schulte im Walde 2023, from one encoding.

A cosine between means over a span of layers needs only the dot products between single layers. So each
occurrence gives one small matrix of those, and every span of layers is a sum over it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np

from harness.core.progress import tracked
from harness.core.records import derive_seed
from harness.data import wordnet
from harness.probes.contexts import Span, neighbours
from harness.probes.embedder import Embedder

PARTS = ("modifier", "head", "compound", "context", "cls")
_PAIRS = list(combinations(range(len(PARTS)), 2))
ESTIMATES = [f"cos({PARTS[a]}, {PARTS[b]})" for a, b in _PAIRS]
ESTIMATES += [f"{function}({part})" for part in PARTS[2:] for function in ("ADD", "MULT", "COMB")]
FOLDS = 10


class CompositionGrid:
    """`values` is [grid point, compound]; `axes` names the grid's dimensions, the last of which runs fastest.

    A compound with no sentence of 20 words uses all that it has, so that every point covers every compound.
    Those compounds are in `no_long_sentence`. `parts` has each occurrence's modifier and head, from `Embedder.parts`.
    Without it, the head is the last word, or else as long as in `heads`, or else the last character. With
    `one_sentence`, the grid leaves out the choices that need several sentences.
    """

    def __init__(
        self,
        embedder: Embedder,
        contexts: Sequence[Sequence[Span]],
        *,
        heads: Sequence[str] = (),
        one_sentence: bool = False,
        parts: Sequence[Mapping[Span, tuple[Span, Span]]] = (),
    ) -> None:
        self._embedder, self._one_sentence = embedder, one_sentence
        self._parts = parts or [
            {s: _cut(s, len(heads[at]) if heads else 1) for s in c} for at, c in enumerate(contexts)
        ]
        self.layer_spans = [(first, last) for first in embedder.layers for last in embedder.layers[first:]]
        self.axes: dict[str, Sequence[Any]] = {
            "min_words": (3, 20),
            "sentences": (10, 100, 1000),
            "aggregation": ("token", "type"),
            "pooling": ("mean", "sum"),
            "estimate": ESTIMATES,
            "layers": [f"{first}-{last}" for first, last in self.layer_spans],
        }
        if one_sentence:
            self.axes = {name: self.axes[name] for name in ("estimate", "layers")}
        self.shape = tuple(map(len, self.axes.values()))
        self.no_long_sentence: list[int] = []
        self._within = np.array([[a <= n <= b for n in embedder.layers] for a, b in self.layer_spans], np.float64)
        embedder.prepare(part for at, spans in enumerate(contexts) for part in self._all_parts(at, spans))
        self.values = np.empty((int(np.prod(self.shape)), len(contexts)))
        for at, spans in enumerate(tracked("grid", contexts, "compound")):
            self.values[:, at] = np.ravel(list(self._of_compound(at, spans)))

    def _all_parts(self, position: int, spans: Sequence[Span]) -> list[Span]:
        """For each occurrence: the modifier, the head, the context and [CLS]."""
        cuts = self._parts[position]
        return [each for s in spans for each in (*cuts[s], replace(s, part="outside"), replace(s, part="summary"))]

    def _of_compound(self, position: int, spans: Sequence[Span]) -> Iterator[Any]:
        flat, sizes = self._embedder.sized_vectors(self._all_parts(position, spans))
        four, sizes = flat.reshape(len(spans), 4, *flat.shape[1:]), sizes.reshape(len(spans), 4)
        whole = sizes[:, 0] + sizes[:, 1]
        share = (sizes[:, 0] / whole).astype(np.float32)[:, None, None]
        vectors = np.insert(four, 2, share * four[:, 0] + (1 - share) * four[:, 1], axis=1)
        sizes = np.insert(sizes, 2, whole, axis=1).astype(np.float32)
        of_tokens = self._estimates(vectors)
        if self._one_sentence:
            yield of_tokens[0]
            return
        for least in self.axes["min_words"]:
            rows = [at for at, span in enumerate(spans) if len(span.sentence.split()) >= least]
            if not rows and least > 3:
                self.no_long_sentence.append(position)
            for count in self.axes["sentences"]:
                chosen = (rows or list(range(len(spans))))[:count]
                weights = np.zeros((2, *sizes.shape), np.float32)
                weights[0, chosen], weights[1, chosen] = 1, sizes[chosen]
                yield from [of_tokens[chosen].mean(axis=0)] * 2  # a sum points where the mean does
                yield from self._estimates(np.einsum("knp,npld->kpld", weights, vectors, optimize=True))

    def _estimates(self, vectors: Any) -> Any:
        """[occurrence, part, layer, dimension] -> [occurrence, estimate, span of layers]"""
        count, parts, layers, _ = vectors.shape
        flat = vectors.reshape(count, parts * layers, -1)
        products = (flat @ flat.transpose(0, 2, 1)).reshape(count, parts, layers, parts, layers).astype(np.float64)
        both = np.einsum("sl,sm->lms", self._within, self._within).reshape(layers * layers, -1)
        dots = (products.transpose(0, 1, 3, 2, 4).reshape(-1, layers * layers) @ both).reshape(count, parts, parts, -1)
        lengths = np.sqrt(np.einsum("npps->nps", dots))
        cosines = dots / (lengths[:, :, None] * lengths[:, None])
        estimates = [cosines[:, a, b] for a, b in _PAIRS]
        for part in range(2, parts):
            a, b = cosines[:, part, 0], cosines[:, part, 1]
            estimates += [a + b, a * b, a + b + a * b]
        return np.stack(estimates, axis=1)

    def points(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.axes, point, strict=True)) for point in product(*self.axes.values()))

    def point(self, index: int) -> dict[str, Any]:
        places = np.unravel_index(index, self.shape)
        return {name: values[int(at)] for (name, values), at in zip(self.axes.items(), places, strict=True)}

    def correlations(self, ratings: Any, among: Any = slice(None), point: Any = slice(None)) -> Any:
        """Spearman's rho as [grid point, target], for `ratings` of [target, compound]."""
        return _ranks(self.values[point][..., among]) @ _ranks(ratings[:, among]).T

    def cross_validated(self, ratings: Any, names: Sequence[str], seed: int) -> Any:
        """[target, compound]: each compound's estimate at the point that is best on the other folds.

        Points have different scales, so an estimate is given as its rank among those other compounds.
        """
        order = sorted(range(len(names)), key=lambda at: derive_seed("fold", seed, names[at]))
        predicted = np.zeros(ratings.shape)
        for fold in range(min(FOLDS, len(names))):
            held = order[fold::FOLDS]
            rest = np.setdiff1d(order, held)
            for target, best in enumerate(self.correlations(ratings, rest).argmax(axis=0)):
                predicted[target, held] = (self.values[best, held][:, None] > self.values[best, rest]).mean(axis=1)
        return predicted

    def head_properties(self, heads: Sequence[str]) -> dict[str, list[int]]:
        """Corpus frequency; productivity, as the distinct nouns found before it; WordNet's noun senses."""
        found = neighbours(self._embedder.corpora, sorted(set(heads)))
        return {
            "frequency": [found[head][0] for head in heads],
            "productivity": [sum(map(wordnet.is_mainly_noun, found[head][1])) for head in heads],
            "ambiguity": [wordnet.senses(head, "n") for head in heads],
        }


def _cut(span: Span, head_length: int) -> tuple[Span, Span]:
    gaps = [gap.span() for gap in re.finditer(r"[\s-]+", span.text)] or [(len(span.text) - head_length,) * 2]
    return replace(span, end=span.start + gaps[-1][0]), replace(span, start=span.start + gaps[-1][1])


def _ranks(values: Any) -> Any:
    """Along the last axis, centred and at unit length: the dot product of two is Spearman's rho."""
    from scipy.stats import rankdata

    ranks = rankdata(values, axis=-1)
    ranks -= ranks.mean(axis=-1, keepdims=True)
    return ranks / np.maximum(np.linalg.norm(ranks, axis=-1, keepdims=True), 1e-12)
