"""How the probe introduces itself, and the sentences, tables and figures of its findings."""

import math
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from harness import About, Findings

from .claims import LEFT_OUT, LOW_PRONOUNS, NOUNS, PERSONS, SAME_PERSONS, enough_words, standardised

ABOUT = About(
    title="Ordering words from objects to animals",
    summary=(
        "The probe draws an axis through the model's vectors from the average object to the average animal, or "
        "between two other classes of words. It measures where each word falls on that axis, at every layer."
    ),
    example="The paper finds that animals such as “horse” lie above humans such as “doctor”, with objects lowest.",
    citation=(
        "Li 2025, Embedding derived animacy rankings offer insights into the sources of grammatical animacy (NAACL)"
    ),
    items="words",
    claims={
        "order_spearman": "put the classes of words in the expected order",
        "rating_spearman": "order words as the data's ratings do",
    },
    scores={
        "order_spearman": (
            "Agreement with the order of classes",
            "Spearman's correlation (-1 to 1) between a word's place on the axis, averaged over the layers, and "
            "the rank of its class (animals above humans above objects, or the two ends of another axis).",
        ),
        "rating_spearman": (
            "Agreement with the data's ratings",
            "Spearman's correlation (-1 to 1) between a word's place on the axis, averaged over the layers, and "
            "its rating in the file of ratings.",
        ),
    },
)
LAYER = "Layer 0 is the model's embedding layer."


def present(findings: Findings, high: str, low: str) -> Findings:
    shown, details = Findings(), findings.details
    layers = list(range(len(details["kruskal_h"])))
    words = [(record["word"], record["class"]) for record in findings.records[:: len(layers)]]
    sizes = ", ".join(f"“{name}” ({counted(count, 'word')})" for name, count in details["forms"].items())
    shown.text.append(f"The axis runs from “{low}” to “{high}”. The classes are {sizes}.")
    if rated := findings.scores.get("rating_spearman"):
        shown.text.append(f"{len(rated.per_item):,} of the {len(words):,} words have a rating.")
    show_means(shown, details, layers, (low, high))
    if details["claims"]:
        show_claims(shown, details, layers, [word.lower() for word, name in words if name == "pronoun"])
    left_out = np.reshape([record["left_out"] for record in findings.records], (len(words), len(layers)))
    show_words(shown, words, standardised(left_out), (low, high))
    return shown


def show_claims(shown: Findings, details: dict[str, Any], layers: list[int], pronouns: list[str]) -> None:
    shown.text.append(
        "Dunn's test decides each of the paper's claims, layer by layer. It compares the ranks of the words in two "
        "classes, and a difference counts if p < 0.05 after the Benjamini-Hochberg correction."
    )
    sizes = details["forms"]
    for claim in details["claims"]:
        count = f"{len(claim['layers'])} of {len(layers)} layers"
        if claim["claim"] == SAME_PERSONS:
            shown.text.append(f"{SAME_PERSONS}: {persons_verdict(claim, count, pronouns)}")
            continue
        order = ("human", "pronoun") if claim["claim"] == LOW_PRONOUNS else NOUNS
        means = details["mean_projection_left_out" if claim["claim"].endswith(LEFT_OUT) else "mean_projection"]
        in_order = sum(all(means[a][at] > means[b][at] for a, b in pairwise(order)) for at in layers)
        counts, n = [sizes[name] for name in order], ", ".join(counted(sizes[name], name) for name in order)
        if claim["layers"] or all(enough_words(a, b, sum(sizes.values())) for a, b in pairwise(counts)):
            word = claim["verdict"].removeprefix("is ")
            decision = f"{word}. The test finds this order in {count} ({n})."
        else:
            decision = f"too few words to decide ({n}). With so few, the test can miss even a perfect order."
        shown.text.append(
            f"{claim['claim']}: {decision} The class means are in this order in {in_order} of {len(layers)} layers."
        )
    pairs = [pair for pair in (*pairwise(NOUNS), ("human", "pronoun")) if pair[1] in sizes]
    columns = {"Layer": LAYER} | {
        f"p, {a}s against {b}s": f"This is the corrected p-value for {counted(sizes[a], a)} against "
        f"{counted(sizes[b], b)}. Below 0.05, the two classes differ in one direction or the other."
        for a, b in pairs
    }
    rows = [[at, *(details["dunn_p"][a][b][at] for a, b in pairs)] for at in layers]
    shown.table("Dunn's test, which decides the claims about the order of the classes", list(columns), rows, columns)


def persons_verdict(claim: dict[str, Any], count: str, pronouns: list[str]) -> str:
    sizes = [sum(word in forms for word in pronouns) for forms in PERSONS.values()]
    sizes.append(len(pronouns) - sum(sizes))
    n = "{}, {} and {} pronouns".format(*sizes)
    if claim["verdict"] == "holds" and not any(enough_words(a, b, len(pronouns)) for a, b in combinations(sizes, 2)):
        return f"too few words to decide ({n}). With so few, the test can miss even a clear difference."
    return (
        f"{claim['verdict']}. The test finds no difference in {count} ({n}). A difference is steady if it shows in "
        "over half of the layers. Finding none does not prove that the persons are alike."
    )


def show_means(shown: Findings, details: dict[str, Any], layers: list[int], ends: tuple[str, str]) -> None:
    means, (low, high) = details["mean_projection"], ends
    tested = "animals, humans and objects" if details["claims"] else "the classes"
    header = ["Layer", *(f"Mean of “{name}”" for name in means), "Kruskal-Wallis H", "p"]
    sentences = [
        LAYER,
        *(f"This is the mean place of the words of the class “{name}” on the axis." for name in means),
        f"This test asks whether {tested} differ at all. It does not test their order.",
        "This is the p-value of the Kruskal-Wallis test.",
    ]
    rows = [[n, *(each[n] for each in (*means.values(), details["kruskal_h"], details["kruskal_p"]))] for n in layers]
    caption = f"Where each class lies on the axis from “{low}” to “{high}”"
    shown.table(caption, header, rows, dict(zip(header, sentences, strict=True)))
    shown.figure(
        "lines",
        "Where each class lies on the axis",
        "Layer",
        "Mean place on the axis",
        series={name: (layers, values) for name, values in means.items()},
        description=f"Each line is the mean of one class of words. Higher is closer to “{high}”, and lower to "
        f"“{low}”. These two classes define the axis, which exaggerates the gap between them. {LAYER}",
    )


def show_words(shown: Findings, words: list[tuple[str, str]], standard: Any, ends: tuple[str, str]) -> None:
    (low, high), classes = ends, np.array([name for _, name in words])
    layers = list(range(standard.shape[1]))
    method = (
        f"Each word of “{high}” or “{low}” is placed on an axis that was made without it, and the places are "
        f"standardised within each layer. {LAYER}"
    )
    shown.figure(
        "lines",
        "Where each class lies, with each word left out of its axis",
        "Layer",
        "Mean standardised place",
        series={name: (layers, standard[classes == name].mean(axis=0)) for name in dict.fromkeys(classes.tolist())},
        description=f"Each line is the mean of one class of words, and higher is closer to “{high}”. {method}",
    )
    order = np.argsort(-standard.mean(axis=1))[:: math.ceil(len(words) / 60)]
    some = f" The rows are {len(order)} of the {len(words):,} words, at even steps." if len(order) < len(words) else ""
    shown.figure(
        "heatmap",
        "Where each word lies on the axis",
        "Layer",
        "",
        values=standard[order].round(3),
        rows=[f"{words[at][0]} ({words[at][1]})" for at in order],
        columns=layers,
        scale="Standard deviations from the mean word",
        signed=True,
        description=f"Each row is a word with its class, sorted by its mean over the layers.{some} Red is closer to "
        f"“{high}”, and blue is closer to “{low}”. {method}",
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
