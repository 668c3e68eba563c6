"""How the probe introduces itself, and the sentences, tables and figures of its findings."""

from typing import Any

from harness import About, Dataset, Findings

RATED = {
    "compound": "the whole compound",
    "head": "the head (the last word)",
    "modifier": "the modifier (the first word)",
}
CHOICES = {
    "min_words": ("Shortest sentence", "Only sentences of at least this many words are used."),
    "sentences": ("Most sentences", "At most this many sentences are used for a compound."),
    "aggregation": (
        "Averaging",
        "“Token” averages the estimates from single sentences, and “type” makes one estimate from averaged vectors.",
    ),
    "pooling": ("Pooling", "A word's pieces and layers are joined by their mean or by their sum."),
    "estimate": (
        "Estimate",
        "“cos” is the cosine between two vectors. “Context” is the rest of the sentence, and “cls” is the token that "
        "sums up the sentence. ADD, MULT and COMB take a vector's cosines with the modifier and with the head, and "
        "give their sum, their product, and the sum plus the product.",
    ),
    "layers": ("Layers", "The vectors come from this span of layers, where 0 is the embedding layer."),
}
"""The heading and the meaning of each choice that a way of estimating makes."""
ABOUT = About(
    title="Telling literal compounds from idiomatic ones",
    summary=(
        "The data rates how literal each compound is, as a whole and in each of its two words. The probe estimates "
        "the same from the model's vectors in many ways, and measures how well the best way agrees with it."
    ),
    example="“Apple juice” should come out as literal, and “red herring” as idiomatic.",
    citation=(
        "Miletić & Schulte im Walde 2023, "
        "A Systematic Search for Compound Semantics in Pretrained BERT Architectures (EACL)"
    ),
    items="compounds",
    claims={
        "compound_spearman_cv": "tell literal compounds from idiomatic ones",
        "head_spearman_cv": "show how literal a compound's head is",
        "modifier_spearman_cv": "show how literal a compound's modifier is",
    },
    scores={
        **{
            f"{target}_spearman_cv": (
                f"{target.title()}, cross-validated",
                f"Spearman's correlation (-1 to 1) with the data's ratings of how literal {part} is. Each compound "
                "is estimated in the way that works best on the other compounds. Static vectors have only one way, "
                "which is the cosine between the vectors of the compound and of its words.",
            )
            for target, part in RATED.items()
        },
        **{
            f"{target}_spearman": (
                f"{target.title()}, maximum picked on the test data",
                f"The highest Spearman's correlation of any way of estimating how literal {part} is, as the paper "
                "reports it. The way was picked on these same compounds, so the score is too optimistic.",
            )
            for target, part in RATED.items()
        },
        "frequency_spearman": (
            "Frequency baseline",
            "Spearman's correlation between a compound's number of occurrences in the corpus and the rating of the "
            "whole compound. It uses no vectors.",
        ),
    },
)


def present(dataset: Dataset, findings: Findings) -> Findings:
    shown = Findings()
    if "best" in findings.details:
        show_grid(shown, dataset, findings.details)
    else:
        show_static(shown, dataset, findings)
    if "frequency_bands" in findings.details:
        show_bands(shown, findings.details["frequency_bands"])
    return shown


def show_grid(shown: Findings, dataset: Dataset, details: dict[str, Any]) -> None:
    targets = [target for target in RATED if target in details["best"]]
    neutral, total = len(details.get("in_neutral_sentences", ())), len(dataset.items)
    uncut = len(details.get("not_cut", ()))
    in_corpus = details["covered"] + uncut - neutral
    shown.text += [
        (f"The corpus has {in_corpus:,} of the {total:,} compounds. " if neutral < total else "")
        + (f"The model read {neutral:,} of the compounds in a neutral sentence. " if neutral else "")
        + (f"The scores leave out {uncut:,} whose modifier and head have no tokens of their own. " if uncut else "")
        + f"The probe tried {details['grid_points']:,} ways of estimating how literal they are.",
        "Quote the cross-validated scores, which pick the way on some compounds and test it on the others.",
        "Each other score is a maximum picked on the test data, as in the paper. It is too optimistic, and its "
        "interval ignores the picking. The same holds for the correlations in the tables and figures.",
    ]
    show_ends(shown, details, targets)
    show_choices(shown, details["effects"], targets)
    if details["head_properties"]:
        show_heads(shown, details["head_properties"], targets)


def show_ends(shown: Findings, details: dict[str, Any], targets: list[str]) -> None:
    columns = {
        "Way": "This is the way with the highest or the lowest correlation on the test data.",
        "Rating": "The data rates the whole compound, its head (the last word) and its modifier (the first word).",
        "Correlation": "This is Spearman's correlation of the estimates with the data's ratings.",
        **dict(CHOICES[key] for key in details["effects"]),
    }
    rows = [
        [end.title(), target.title(), *(details[end][target][key] for key in ("spearman", *details["effects"]))]
        for end in ("best", "worst")
        for target in targets
    ]
    shown.table("The best and the worst way of estimating, picked on the test data", list(columns), rows, columns)


def show_choices(shown: Findings, effects: dict[str, Any], targets: list[str]) -> None:
    listed = {name: words for name, words in CHOICES.items() if name != "layers" and name in effects}
    columns = {
        "Choice": "Each row holds one choice fixed, and takes the best of all the other choices.",
        "Value": " ".join(f"{heading}: {meaning}" for heading, meaning in listed.values()),
        **{t.title(): f"This is the highest Spearman's correlation with the ratings of {RATED[t]}." for t in targets},
    }
    rows = [
        [heading, value, *(found["best"][target] for target in targets)]
        for name, (heading, _) in listed.items()
        for value, found in effects[name].items()
    ]
    shown.table("The best correlation for each choice, picked on the test data", list(columns), rows, columns)
    layers = list(range(1 + max(int(span.split("-")[1]) for span in effects["layers"])))
    for target in targets:
        best = {span: found["best"][target] for span, found in effects["layers"].items()}
        shown.figure(
            "heatmap",
            f"Which layers predict the {target} ratings",
            "Last layer",
            "First layer",
            values=[[best.get(f"{first}-{last}") for last in layers] for first in layers],
            rows=layers,
            columns=layers,
            scale="Highest Spearman's correlation",
            description="Each cell is a span of layers, and layer 0 is the embedding layer. Its colour is the highest "
            f"correlation with the ratings of {RATED[target]}, picked on the test data. Yellow is high and purple "
            "is low. A cell is grey where the first layer would come after the last.",
        )


def show_heads(shown: Findings, found: dict[str, Any], targets: list[str]) -> None:
    columns = {
        "Property of the head": "Frequency is the head's count in the corpus. Productivity is the number of different "
        "nouns found before it. Ambiguity is its number of noun senses in WordNet.",
        "Fifth": "The compounds are sorted by the property and cut into five equal groups, of which three are shown.",
        "Mean": "This is the mean of the property in the group.",
        **{t.title(): f"This is the best way's correlation with the group's ratings of {RATED[t]}." for t in targets},
    }
    rows = [
        [name.title(), fifth, *(levels[level][key] for key in ("mean", *targets))]
        for name, levels in found.items()
        for level, fifth in (("low", "Lowest"), ("middle", "Middle"), ("high", "Highest"))
    ]
    shown.table("How the correlation depends on the compound's head", list(columns), rows, columns)


def show_static(shown: Findings, dataset: Dataset, findings: Findings) -> None:
    shown.text += [
        f"The file has vectors for {findings.details['covered']:,} of the {len(dataset.items):,} compounds and for "
        "their words. A compound counts as literal if its own vector lies close to the sum of its words' unit vectors. "
        "For the head and the modifier, the estimate is the cosine between that word and the compound.",
        "No way of estimating is picked, so each cross-validated score equals the other score for the same rating.",
    ]
    target = next(target for target in RATED if f"{target}_rating" in findings.records[0])
    shown.figure(
        "points",
        f"The estimate for each compound against the {target} rating",
        "Rating in the data",
        "Cosine",
        series={"Compounds": [[row[f"{target}_{key}"] for row in findings.records] for key in ("rating", "cosine")]},
        description="Each point is a compound. If the vectors agree with the ratings, the points rise to the right.",
    )


def show_bands(shown: Findings, found: dict[str, Any]) -> None:
    columns = {
        "Occurrences": "The compounds are grouped by how often they occur in the corpus.",
        "Compounds": "This is the number of scored compounds in the group. A correlation needs 5.",
        "Correlation": f"This is the cross-validated score for the ratings of {RATED[found['rating']]}, in the group.",
        "Interval from": "This is the lower end of its 95% interval.",
        "Interval to": "This is the upper end of that interval.",
        "Frequency baseline": "This is the correlation of the number of occurrences itself with the same ratings.",
    }
    rows = [
        [
            band["band"],
            band["compounds"],
            *((band["model"] or {}).get(key) for key in ("value", "low", "high")),
            (band["frequency"] or {}).get("value"),
        ]
        for band in found["bands"]
    ]
    shown.table("How the correlation depends on the compound's frequency", list(columns), rows, columns)
