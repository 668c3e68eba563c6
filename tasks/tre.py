"""Tree reconstruction error: how far is a compound's vector from any sum of its words? (Andreas 2019)

A free vector is learnt for each word, so that it points like the word's real vector and the sum of two points like
their compound's. What remains of a compound's cosine distance is its TRE.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from harness import (
    About,
    Dataset,
    Embedder,
    Findings,
    InputError,
    Item,
    Options,
    Probe,
    compound_parts,
    load_ratings,
)

STEPS, RATE = 400, 0.01
MEASURES = {"tre": "TRE", "cosine": "Cosine distance"}


def reconstruction_error(compounds: Any, words: Any, parts: Any, seed: int = 0) -> Any:
    """[compound, layer], from `compounds` and `words` of [item, layer, dimension]. `parts` has rows of `words`.

    As in the author's code, a word counts once for each compound that it is in. No layer affects another.
    """
    import torch

    real_compounds, real_words = (torch.tensor(np.asarray(each), dtype=torch.float32) for each in (compounds, words))
    parts = torch.tensor(np.asarray(parts))
    uses = torch.bincount(parts.flatten(), minlength=len(words))[:, None]
    free = torch.randn(real_words.shape, generator=torch.Generator().manual_seed(seed), requires_grad=True)
    optimiser = torch.optim.RMSprop([free], lr=RATE)

    def errors() -> Any:
        return 1 - torch.cosine_similarity(free[parts[:, 0]] + free[parts[:, 1]], real_compounds, dim=-1)

    for _ in range(STEPS):
        optimiser.zero_grad()
        (errors().sum() + (uses * (1 - torch.cosine_similarity(free, real_words, dim=-1))).sum()).backward()
        optimiser.step()
    return errors().detach().numpy().astype(np.float64)


def cosine_distance(one: Any, other: Any) -> Any:
    return 1 - (one * other).sum(axis=-1) / np.linalg.norm(one, axis=-1) / np.linalg.norm(other, axis=-1)


class TreeReconstruction(Probe):
    name = "tre"
    data = "reddy"
    about = About(
        title="Rebuilding a compound's vector from its words",
        summary=(
            "The probe learns a vector for each word, so that the sum of two comes as close as possible to the model's "
            "vector of their compound. The error that remains, called TRE, should be larger for idiomatic compounds."
        ),
        example="“Apple juice” should be easy to rebuild from “apple” and “juice”, and “red herring” hard.",
        citation="Andreas 2019, Measuring Compositionality in Representation Learning (ICLR)",
        items="compounds",
        claims=dict.fromkeys(
            ("tre_spearman", "cosine_spearman"), "add up better for literal compounds than for idiomatic ones"
        ),
        scores={
            "tre_spearman": (
                "TRE against the ratings",
                "Spearman's correlation (-1 to 1) between a compound's TRE, averaged over the layers, and its rating "
                "of how literal it is. Lower is better, since a literal compound should have a small error.",
            ),
            "cosine_spearman": (
                "Cosine distance against the ratings",
                "The same correlation for 1 minus the cosine between the compound's vector and the sum of its words' "
                "real vectors, which needs no learning. Lower is better.",
            ),
        },
    )
    needs_extra = "local"

    def __init__(self, options: Options) -> None:
        self.settings = {"contexts": options.get("contexts", int, 30, within=(1, math.inf))}
        self.settings |= {"neutral": True} if options.get("neutral", bool, False) else {}
        self.read = options.read

    def load(self, data: str, split: str) -> Dataset:
        dataset = load_ratings(data, split, read=self.read(data), whole=True)
        if dataset.language not in ("en", "zh"):  # It decides which forms of a compound are looked for.
            self.settings = {**self.settings, "language": dataset.language}
        return dataset

    def corpus(self, dataset: Dataset) -> Sequence[str]:
        return [] if dataset.language == "zh" else super().corpus(dataset)

    def measure(self, dataset: Dataset, embedder: Embedder, findings: Findings) -> None:
        spans = self.spans(dataset.items, embedder, findings)
        items = [item for item in dataset.items if all(spans[each] for each in (item.input, *compound_parts(item)))]
        if len(items) < 5:
            need, remedy = (
                ("sentences", "--set neutral=true") if embedder.contextual else ("vectors", "`harness vectors`")
            )
            raise InputError(
                f"only {len(items)} of the compounds have {need} for the whole and for both words; a correlation "
                f"needs 5. {remedy} can make those that are lacking"
            )
        items.sort(key=lambda item: item.id)
        words = sorted({word for item in items for word in compound_parts(item)})
        names = [*(item.input for item in items), *words]
        embedder.prepare(span for name in names for span in spans[name])
        means = np.array([embedder.vectors(spans[name]).mean(axis=0, dtype=np.float64) for name in names])
        of_compounds, of_words = means[: len(items)], means[len(items) :]
        parts = np.array([[words.index(word) for word in compound_parts(item)] for item in items])
        errors = {
            "tre": reconstruction_error(of_compounds, of_words, parts, embedder.seed),
            "cosine": cosine_distance(of_compounds, of_words[parts].sum(axis=1)),
        }

        def against_ratings(values: Any) -> dict[str, Any]:
            return {item.id: (value, item.meta["compound"]) for item, value in zip(items, values, strict=True)}

        left_out, by_layer = len(dataset.items) - len(items), {}
        for name, values in errors.items():
            pairs = against_ratings(values.mean(axis=1))
            findings.score(f"{name}_spearman", pairs, "spearman", lower_is_better=True, left_out=left_out)
            correlations = [findings.estimate(against_ratings(layer), "spearman") for layer in values.T]
            by_layer[name] = {"mean": values.mean(axis=0), "spearman": correlations}
        findings.details = {"covered": len(items), "layers": by_layer}
        findings.records = [
            {"compound": item.input, "rating": item.meta["compound"], "layer": layer}
            | {name: float(values[at, layer]) for name, values in errors.items()}
            for at, item in enumerate(items)
            for layer in embedder.layers
        ]

    def spans(self, items: Sequence[Item], embedder: Embedder, findings: Findings) -> dict[str, Any]:
        """Each compound's and word's occurrences. A word that was read inside its compound would always add up."""
        count, neutral = self.settings["contexts"], "neutral" in self.settings or not embedder.corpora
        found = embedder.contexts([item.input for item in items], count, plural=True, min_words=3, neutral=neutral)
        compounds, bound = dict[str, list[str]](), list[str]()
        has_neutral = bool(embedder.sentence) or embedder.language in ("en", "zh")
        for item in items:
            spellings = (compound_parts(item), re.split(r"[\s-]+", item.input))
            for word in compound_parts(item):
                compounds.setdefault(word, []).extend(r"[\s-]*".join(map(re.escape, each)) for each in spellings)
        for word, spans in embedder.contexts(compounds, count, neutral=neutral).items():
            alone = [span for span in spans if not re.search("|".join(compounds[word]), span.sentence, re.IGNORECASE)]
            if spans and not alone:
                alone, bound = [embedder.neutral(word)] if has_neutral else [], [*bound, word]
            found.setdefault(word, alone)
        if bound:
            outcome = "read in a neutral sentence" if has_neutral else "left out for lack of --set sentence"
            findings.warnings.append(
                f"{len(bound):,} of the words, such as {bound[0]!r}, were found only inside their compounds, so they "
                f"were {outcome}"
            )
        return found

    def present_findings(self, dataset: Dataset, findings: Findings) -> Findings:
        shown, by_layer = Findings(), findings.details["layers"]
        gap = findings.details["tre_against_cosine"] = findings.difference("tre_spearman", "cosine_spearman")
        layers = list(range(len(by_layer["tre"]["mean"])))
        shown.text += [
            f"The scores cover {findings.details['covered']:,} of the {len(dataset.items):,} compounds. A negative "
            "correlation is the expected result: the more literal a compound, the smaller its error.",
            f"TRE's correlation minus that of the cosine distance is {gap['difference']:+.3f} (95% interval "
            f"{gap['low']:+.3f} to {gap['high']:+.3f}; p = {gap['p_value']:.4f} in a paired test).",
        ]
        columns = {
            "Layer": "Layer 0 is the embedding layer. Static vectors have no other.",
            "Mean TRE": "This is the compounds' mean error. It is near 0 if every compound is the sum of its words.",
            "TRE against the ratings": "This is Spearman's correlation at this layer. Lower is better.",
            "Mean cosine distance": "This is 1 minus the cosine with the sum of the words' real vectors, on average.",
            "Cosine distance against the ratings": "This is the same correlation for that distance.",
        }
        rows: list[list[Any]] = [[layer] for layer in layers]
        for own in by_layer.values():
            for row, mean, correlation in zip(rows, own["mean"], own["spearman"], strict=True):
                row += [mean, correlation and correlation["value"]]
        shown.table("TRE and the plain cosine distance, layer by layer", list(columns), rows, columns)
        if len(layers) > 1:
            shown.figure(
                "lines",
                "How the errors agree with the ratings at each layer",
                "Layer",
                "Spearman's correlation",
                series={MEASURES[name]: line(own["spearman"]) for name, own in by_layer.items()},
                description="Lower is better, and a band is the 95% interval. Layer 0 is the embedding layer.",
            )
        by_compound = np.reshape([(row["rating"], row["tre"]) for row in findings.records], (-1, len(layers), 2))
        shown.figure(
            "points",
            "The TRE of each compound against its rating",
            "Rating in the data",
            "TRE",
            series={"Compounds": by_compound.mean(axis=1).T},
            description="Each point is a compound, with its TRE averaged over the layers. If idiomatic compounds are "
            "harder to rebuild, the points fall to the right.",
        )
        return shown


def line(estimates: list[dict[str, float] | None]) -> list[list[float]]:
    """The layers that have an estimate, then its values, lows and highs."""
    known = {layer: each for layer, each in enumerate(estimates) if each}
    return [list(known), *([each[key] for each in known.values()] for key in ("value", "low", "high"))]


TASK = TreeReconstruction
