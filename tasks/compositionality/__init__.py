"""Does a model's geometry track how literal a compound is? (Miletić & Schulte im Walde 2023)

Every occurrence of a compound gives five vectors. Their cosines give 19 estimates, over a grid of layers and
sampling choices, and each grid point is correlated with people's ratings of the compound and of its parts.
Static vectors have one estimate for each rating (Cordeiro et al. 2019).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness import (
    CompositionGrid,
    Dataset,
    Embedder,
    Findings,
    InputError,
    Item,
    Options,
    Probe,
    Span,
    compound_parts,
    load_ratings,
)

from . import wording
from .wording import RATED

BANDS = {"0": 1, "1 to 9": 10, "10 to 99": 100, "100 to 999": 1000, "1,000 or more": np.inf}
"""Each frequency band, with the number of occurrences at which the next one starts."""


class Compositionality(Probe):
    name = "compositionality"
    data = "compositionality"
    about = wording.ABOUT

    def __init__(self, options: Options) -> None:
        self.settings = {"contexts": options.get("contexts", int, 1000, within=(1, 1000))}
        self.settings |= {"neutral": True} if options.get("neutral", bool, False) else {}
        self.read = options.read

    def load(self, data: str, split: str) -> Dataset:
        dataset = load_ratings(data, split, read=self.read(data))
        if dataset.language not in ("en", "zh"):  # It decides which forms of a compound are looked for.
            self.settings = {**self.settings, "language": dataset.language}
        return dataset

    def corpus(self, dataset: Dataset) -> Sequence[str]:
        return [] if dataset.language == "zh" else super().corpus(dataset)

    def measure(self, dataset: Dataset, embedder: Embedder, findings: Findings) -> None:
        if len(dataset.items) < 5:
            raise InputError(f"a correlation needs 5 compounds, and the data has {len(dataset.items)}")
        neutral = "neutral" in self.settings or not embedder.corpora
        compounds = [item.input for item in dataset.items]
        contexts = embedder.contexts(compounds, self.settings["contexts"], plural=True, min_words=3, neutral=neutral)
        items = [item for item in dataset.items if contexts[item.input]]
        if embedder.contextual:
            parts = {i.id: {s: cut for s in contexts[i.input] if (cut := embedder.parts(s, i))} for i in items}
            uncut = [item.input for item in items if not parts[item.id]]
            items = [item for item in items if parts[item.id]]
            if uncut:
                problem = (
                    f"{len(uncut):,} of the compounds, such as {uncut[0]!r}, are left out because the model's tokens "
                    "do not part the modifier from the head"
                )
                if len(items) < 5:
                    raise InputError(f"{problem}, and a correlation needs 5 others. The probe tre needs no such tokens")
                findings.warnings.append(problem)
            measure_grid(dataset, items, [parts[item.id] for item in items], embedder, findings)
            findings.details |= {"not_cut": uncut} if uncut else {}
        else:
            items = [item for item in items if all(map(embedder.knows, compound_parts(item)))]
            measure_static(dataset, items, [contexts[item.input][0] for item in items], embedder, findings)
        if embedder.corpora:
            measure_frequency(dataset, items, embedder, findings)

    def present_findings(self, dataset: Dataset, findings: Findings) -> Findings:
        return wording.present(dataset, findings)


def measure_grid(
    dataset: Dataset, items: list[Item], parts: list[dict[Span, Any]], embedder: Embedder, findings: Findings
) -> None:
    """`parts` has each compound's occurrences, each with its modifier and head."""
    if len(items) < 5:
        raise InputError(
            f"only {len(items)} of the compounds occur in the corpus; a correlation needs 5. "
            "--set neutral=true reads the others in a neutral sentence"
        )
    names, targets = [item.input for item in items], [target for target in RATED if target in items[0].meta]
    heads = [compound_parts(item)[1].lower() for item in items]
    grid = CompositionGrid(embedder, [list(own) for own in parts], parts=parts, one_sentence=not embedder.corpora)
    ratings = np.array([[item.meta[target] for item in items] for target in targets])
    rho, held_out = grid.correlations(ratings), grid.cross_validated(ratings, names, embedder.seed)
    best = rho.argmax(axis=0)

    for suffix, estimates in (("_cv", held_out), ("", grid.values[best])):
        score_ratings(dataset, items, dict(zip(targets, estimates, strict=True)), suffix, findings)
    has_head_counts = bool(embedder.corpora) and dataset.language == "en"
    ends = {
        end: {
            t: {"spearman": rho[at, k], **grid.point(at)} for k, (t, at) in enumerate(zip(targets, places, strict=True))
        }
        for end, places in (("best", best), ("worst", rho.argmin(axis=0)))
    }
    findings.details = {
        **ends,
        "grid_points": len(rho),
        "covered": len(items),
        "no_long_sentence": [names[at] for at in grid.no_long_sentence],
        "effects": effects(grid, rho, targets),
        "head_properties": by_head_property(grid, ratings, best, heads, targets) if has_head_counts else {},
    }
    findings.records = [
        {**point, **dict(zip(targets, row, strict=True))}
        for point, row in zip(grid.points(), rho.round(6).tolist(), strict=True)
    ]


def effects(grid: CompositionGrid, rho: Any, targets: list[str]) -> dict[str, Any]:
    """The best and the mean correlation with each parameter held at each of its values."""
    found: dict[str, Any] = {}
    for axis, (name, values) in enumerate(grid.axes.items()):
        held = np.moveaxis(rho.reshape(*grid.shape, -1), axis, 0).reshape(len(values), -1, len(targets))
        found[name] = {
            str(value): {
                "best": dict(zip(targets, block.max(0), strict=True)),
                "mean": dict(zip(targets, block.mean(0), strict=True)),
            }
            for value, block in zip(values, held, strict=True)
        }
    return found


def by_head_property(grid: CompositionGrid, ratings: Any, best: Any, heads: list[str], targets: list[str]) -> Any:
    """Each rating's correlation at its best point, in the first, third and fifth quintile of each property."""
    found: dict[str, Any] = {}
    if len(heads) < 25:
        return found
    for name, values in grid.head_properties(heads).items():
        quintiles = np.array_split(np.argsort(values, kind="stable"), 5)[::2]
        found[name] = {
            level: {
                "mean": np.mean(np.take(values, among)),
                **dict(zip(targets, grid.correlations(ratings, among, best).diagonal(), strict=True)),
            }
            for level, among in zip(("low", "middle", "high"), quintiles, strict=True)
        }
    return found


def measure_static(
    dataset: Dataset, items: list[Item], spans: list[Span], embedder: Embedder, findings: Findings
) -> None:
    """The cosine of the compound's own vector with each word's, and with the sum of the words' unit vectors."""
    if len(items) < 5:
        raise InputError(
            f"only {len(items)} of the compounds have a vector for the whole and for both words; a correlation needs "
            f"5. The file lacks, for example, {min(embedder.without_vectors)!r}. Ordinary word "
            "vectors have no compounds such as olive_oil, but `harness vectors` trains some"
        )
    words = ([Span(word, 0, len(word)) for word in side] for side in zip(*map(compound_parts, items), strict=True))
    whole, modifier, head = (unit(embedder.vectors(each)[:, 0].astype(np.float64)) for each in (spans, *words))
    others = {"compound": unit(modifier + head), "head": head, "modifier": modifier}
    cosines = {target: (whole * other).sum(axis=1) for target, other in others.items() if target in items[0].meta}
    for suffix in ("_cv", ""):
        score_ratings(dataset, items, cosines, suffix, findings)
    findings.details = {"covered": len(items)}
    findings.records = [
        {"compound": item.input}
        | {f"{target}_rating": item.meta[target] for target in cosines}
        | {f"{target}_cosine": float(values[at]) for target, values in cosines.items()}
        for at, item in enumerate(items)
    ]


def measure_frequency(dataset: Dataset, items: list[Item], embedder: Embedder, findings: Findings) -> None:
    """The leading score in each band of frequency, beside the score of frequency itself."""
    counts = embedder.frequencies(item.input for item in dataset.items)
    bands: dict[str, list[str]] = {label: [] for label in BANDS}
    for item in dataset.items:
        bands[next(label for label, end in BANDS.items() if counts[item.input] < end)].append(item.id)
    corpus = " and ".join(f"“{each.name}”" for each in embedder.corpora)
    explanation = f"The compounds are grouped by how often they occur in {corpus}."
    findings.group("Occurrences", explanation, bands, baseline="frequency_spearman")

    target = next(target for target in RATED if target in items[0].meta)
    by_model = findings.scores[f"{target}_spearman_cv"].per_item
    by_count = {item.id: (counts[item.input], item.meta[target]) for item in items}
    if target == "compound" and findings.estimate(by_count, "spearman"):
        findings.score("frequency_spearman", by_count, "spearman", left_out=len(dataset.items) - len(items))
    rows = []
    for label, ids in bands.items():
        if kept := [each for each in ids if each in by_model]:
            model, baseline = (
                findings.estimate({each: pairs[each] for each in kept}, "spearman") if len(kept) >= 5 else None
                for pairs in (by_model, by_count)
            )
            rows.append({"band": label, "compounds": len(kept), "model": model, "frequency": baseline})
    findings.details["frequency_bands"] = {"rating": target, "bands": rows}


def score_ratings(
    dataset: Dataset, items: list[Item], estimates: dict[str, Any], suffix: str, findings: Findings
) -> None:
    for target, values in estimates.items():
        pairs = {item.id: (value, item.meta[target]) for item, value in zip(items, values, strict=True)}
        findings.score(f"{target}_spearman{suffix}", pairs, "spearman", left_out=len(dataset.items) - len(items))


def unit(vectors: Any) -> Any:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


TASK = Compositionality
