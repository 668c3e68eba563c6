"""Which seed does a word get taken for, period by period? (Zhou et al. 2025)

Each period of a dated corpus gets its own classifier over the seeds. The target's occurrences in that period
give the probabilities. The corpus needs a year in each document: --set date_field=NAME.
"""

import math
from typing import Any

import numpy as np

from harness import About, Dataset, Embedder, Findings, InputError, Item, Options, Probe, WordConfusion

FEWEST = 3
"""A period is left out unless it has this many occurrences of every word."""
MOST_DRAWN = 40


def in_two_dimensions(clouds: dict[str, Any], seeds: list[str]) -> dict[str, Any]:
    """Each cloud of vectors on the first two principal components of them all, with the seeds' clouds first."""
    from sklearn.decomposition import PCA

    plane = PCA(2, random_state=0).fit(np.concatenate(list(clouds.values())))
    names = sorted(clouds, key=lambda name: name not in seeds)
    return {name: plane.transform(np.array(clouds[name])).T.round(4) for name in names}


class SemanticChange(Probe):
    name = "semantic-change"
    data = "words"
    needs_context = True
    about = About(
        title="Following a word's meaning over time",
        summary=(
            "For each period of a dated corpus, a classifier learns to tell a few seed words apart by the model's "
            "vectors. The probe shows which seed word it takes a target word for in each period, and gives no score."
        ),
        example="“Mouse” should be taken for “cat” in older texts, and for “keyboard” in newer ones.",
        citation=(
            "Zhou et al. 2025, Rethinking Word Similarity: Semantic Similarity through Classification Confusion (NAACL)"
        ),
        items="words",
    )

    def __init__(self, options: Options) -> None:
        self.target, self.seeds = options.get("target", str), options.get("seeds", str)
        self.settings = {
            "date_field": options.get("date_field", str, "year"),
            "years": options.get("years", int, 40, within=(1, math.inf)),
            "contexts": options.get("contexts", int, 200, within=(FEWEST, math.inf)),
            "layers": options.get("layers", str, "last4"),
        }

    def load(self, data: str, split: str) -> Dataset:
        if data not in ("words", "starter"):
            raise InputError("name the words with --set target=WORD --set seeds=A,B, and the text with --corpus")
        target, seeds = ("mouse", "cat,keyboard") if data == "starter" else ("revolution", "people,government")
        words = [word.strip().lower() for word in [self.target or target, *(self.seeds or seeds).split(",")]]
        if len(set(words)) < max(3, len(words)):
            raise InputError("give one target and two seeds or more, all different")
        return Dataset.of(
            data if data == "starter" else words[0],
            split,
            [Item(w, meta={"seed": at > 0}) for at, w in enumerate(words)],
        )

    def corpus(self, dataset: Dataset) -> list[str]:
        if dataset.name != "starter":
            raise InputError("semantic-change needs a dated --corpus; --data starter brings one")
        return ["starter"]

    def measure(self, dataset: Dataset, embedder: Embedder, findings: Findings) -> None:
        target, *seeds = words = [item.input for item in dataset.items]
        count, years = self.settings["contexts"], self.settings["years"]
        contexts = embedder.contexts(words, count, date_field=self.settings["date_field"], years=years)
        periods, left_out, clouds = list[dict[str, Any]](), [], dict[str, list[Any]]()
        for start in sorted({span.period or 0 for spans in contexts.values() for span in spans}):
            spans = {word: [span for span in contexts[word] if span.period == start] for word in words}
            name, sizes = f"{start}-{start + years - 1}", {word: len(found) for word, found in spans.items()}
            if min(sizes.values()) < FEWEST:
                left_out.append({"period": name, "contexts": sizes})
                continue
            equal = min(sizes[seed] for seed in seeds)  # Otherwise the commoner seed would win by its numbers.
            spans |= {seed: spans[seed][:equal] for seed in seeds}
            vectors = WordConfusion.features(embedder, spans, self.settings["layers"])
            chances = WordConfusion({seed: vectors[seed] for seed in seeds}).probabilities(vectors[target])
            figures = {
                seed: findings.estimate({str(at): chance for at, chance in enumerate(column)})
                for seed, column in zip(seeds, chances.T, strict=True)
            }
            periods.append(
                {
                    "period": name,
                    "start": start,
                    "occurrences": len(chances),
                    "each_seed": equal,
                    "probability": figures,
                }
            )
            for word in words:
                clouds.setdefault(f"{target}, {name}" if word == target else word, []).extend(
                    vectors[word][:MOST_DRAWN]
                )
        if not periods:
            raise InputError(f"no period has {FEWEST} sentences for each of {', '.join(words)}; raise --set years=N")
        if left_out:
            findings.warnings.append(f"too few sentences in {', '.join(str(period['period']) for period in left_out)}")
        findings.details = {"periods": periods, "left_out": left_out}
        findings.records = [
            {key: period[key] for key in ("period", "occurrences", "each_seed")}
            | {f"P({seed})": float(figures["value"]) for seed, figures in period["probability"].items()}
            for period in periods
        ]
        findings.figure("points", "", "", "", series=in_two_dimensions(clouds, seeds))

    def present_findings(self, dataset: Dataset, findings: Findings) -> Findings:
        target, *seeds = (item.input for item in dataset.items)
        shown, periods = Findings(), findings.details["periods"]
        shown.text.append(
            f"For each period, a classifier learnt to tell apart the seed words “{'” and “'.join(seeds)}”. "
            f"It then gave each occurrence of “{target}” in that period a probability of being each seed word."
        )
        columns = {
            "Period": f"A period is left out if it has fewer than {FEWEST} sentences for any of the words.",
            "Occurrences": f"This many sentences with “{target}” were classified.",
            "Sentences for each seed word": "The classifier was trained on this many sentences of each seed word.",
            **{f"Taken for “{s}”": f"This is the mean probability that “{target}” gets of being “{s}”." for s in seeds},
        }
        rows = [
            [p["period"], p["occurrences"], p["each_seed"], *(p["probability"][seed]["value"] for seed in seeds)]
            for p in periods
        ]
        shown.table(f"What “{target}” is taken for in each period", list(columns), rows, columns)
        lines = {
            seed: [
                [p["start"] for p in periods],
                *([p["probability"][seed][key] for p in periods] for key in ("value", "low", "high")),
            ]
            for seed in seeds
        }
        shown.figure(
            "lines",
            f"What “{target}” is taken for",
            "First year of the period",
            "Mean probability",
            series=lines,
            description=f"Each line is the mean probability that “{target}” is taken for one seed word. Its band is "
            "the 95% interval over the occurrences, and leaves out the uncertainty of the classifier itself.",
        )
        shown.figure(
            "points",
            "The words' occurrences in two dimensions",
            "First principal component",
            "Second principal component",
            series=findings.figures[-1]["series"],
            description="Each point is the vector of one occurrence, projected on the two directions in which the "
            f"vectors vary most. Each seed word has one mark, and “{target}” has a mark for each period. At most "
            f"{MOST_DRAWN} occurrences of a word are drawn from each period.",
        )
        shown.text.append(conclusion(target, periods))
        return shown


def conclusion(target: str, periods: list[dict[str, Any]]) -> str:
    """The first period against the last, for the seed word that gains most."""
    first, last = periods[0], periods[-1]
    if first is last:
        return f"Only one period has enough sentences, so the probe cannot tell whether “{target}” changed."
    seed = max(first["probability"], key=lambda s: last["probability"][s]["value"] - first["probability"][s]["value"])
    before, after = first["probability"][seed], last["probability"][seed]
    shift = f"{before['value']:.2f} in {first['period']} and {after['value']:.2f} in {last['period']}"
    if after["low"] > before["high"]:
        return f"The model's vectors suggest that “{target}” moved towards “{seed}”, whose probability is {shift}."
    return f"The probe finds no clear change in “{target}”. The probability of “{seed}”, which gains most, is {shift}."


TASK = SemanticChange
