"""Word Confusion against cosine, on people's ratings of word pairs (Zhou et al. 2025).

One classifier learns to tell all the words apart from their contextual vectors. The similarity of a pair is
the mean probability of word 2 over the occurrences of word 1.
"""

import math
from collections import Counter
from pathlib import Path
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
    WordConfusion,
    data_file,
    read_table,
)

SETS = ("men", "wordsim353", "simlex999")
WORD, NUMBER = r".*[^\W\d].*", r"-?\d*[.,]?\d+([eE][+-]?\d+)?"
LAYOUTS = (
    {"word1": WORD, "word2": WORD, "score": NUMBER},  # RG-65, RW, MEN and most others
    {"word1": WORD, "word2": WORD, "pos": "[A-Za-z]", "score": NUMBER, "relation": "[A-Z/]+"},  # SimVerb-3500
    {"word1": WORD, "word2": WORD, "pos": "[A-Za-z]", "score": NUMBER},
)
"""The files without a header that are read as they come."""
METHODS = {
    "confusion": (
        "Word Confusion",
        "the probability that a classifier takes the first word for the second, in its training sentences",
    ),
    "cosine": ("Cosine", "the cosine between the two words' mean vectors"),
    "confusion_reversed": (
        "Word Confusion, reversed",
        "the probability that the classifier takes the second word for the first",
    ),
    "confusion_two_way": (
        "Word Confusion, both ways",
        "the product of the probabilities that the classifier takes each word for the other",
    ),
    "confusion_held_out": (
        "Word Confusion, held out",
        "the probability that a classifier takes the first word for the second, in sentences that are new to it",
    ),
    "confusion_two_way_held_out": (
        "Word Confusion, both ways, held out",
        "the product of the probabilities in both directions, in sentences that the classifier was not trained on",
    ),
}
"""Each way to estimate a pair's similarity: its heading, and what it is."""


def confusion(train: dict[str, Any], test: dict[str, Any]) -> Any:
    """[word, word]: the mean probability of the column's word over the row's test vectors."""
    classifier = WordConfusion(train)
    return np.array([classifier.probabilities(vectors).mean(axis=0) for vectors in test.values()])


def confusions(vectors: dict[str, Any]) -> dict[str, Any]:
    """The matrix [word, word] of each method that uses a classifier."""
    seen = confusion(vectors, vectors)  # The authors' code tests on the sentences that it trained on.
    even, odd = ({word: rows[half::2] for word, rows in vectors.items()} for half in (0, 1))
    held_out = (confusion(even, odd) + confusion(odd, even)) / 2
    return {
        "confusion": seen,
        "confusion_reversed": seen.T,
        "confusion_two_way": seen * seen.T,
        "confusion_held_out": held_out,
        "confusion_two_way_held_out": held_out * held_out.T,
    }


class WordSimilarity(Probe):
    name = "word-similarity"
    data = "wordsim353"
    about = About(
        title="Judging how similar two words are",
        summary=(
            "Pairs of words are rated for similarity, and the probe measures how well the model's vectors agree "
            "with them. It compares cosine similarity with Word Confusion, which is the probability that a classifier "
            "takes one word for the other."
        ),
        example="“River” and “lake” should come out as more similar than “teacher” and “stone”.",
        citation=(
            "Zhou et al. 2025, Rethinking Word Similarity: Semantic Similarity through Classification Confusion (NAACL)"
        ),
        items="word pairs",
        claims=dict.fromkeys(("confusion_spearman", "cosine_spearman"), "show which words are similar"),
        scores={
            f"{name}_spearman": (heading, f"Spearman's correlation (-1 to 1) of the data's ratings with {estimate}.")
            for name, (heading, estimate) in METHODS.items()
        },
    )

    def __init__(self, options: Options) -> None:
        contexts = options.get("contexts", int, 30, within=(1, math.inf))
        self.settings = {"contexts": contexts, "layers": options.get("layers", str, "last4")}
        self.read = options.read

    def load(self, data: str, split: str) -> Dataset:
        path: str | Path = data
        if data in SETS:
            path = data_file(data, split)
        elif data == "starter":
            path = data_file("starter-probes", "pairs")
        table = read_table(path, ["word1", "word_1", "w1"], layouts=LAYOUTS, read=self.read(path))
        first, second = table.input_column("word1|word_1|w1"), table.input_column("word2|word_2|w2", 1)
        rating = table.column(r"score|rating|similarity|simlex999|human_\(mean\)", chosen=True)
        items, seen = [], Counter[tuple[str, str]]()
        rows = table.rated(rating)
        pairs = [(row.word(first), row.word(second)) for row in rows]
        lower = (Item(" / ".join(pair), columns=row.others()) for pair, row in zip(pairs, rows, strict=True))
        if Dataset.of(data, split, lower, path).language not in ("en", "zh"):  # German has both Essen and essen.
            pairs = [(" ".join(row.text(first).split()), " ".join(row.text(second).split())) for row in rows]
        for pair, row in zip(pairs, rows, strict=True):
            seen[pair] += 1
            meta = {"words": pair, "rating": row.number(rating), "copy": seen[pair]}
            items.append(Item(" / ".join(pair), meta=meta, columns=row.others()))
        twice = [
            f"{' / '.join(pair)} is rated {count} times; each rating is kept"
            for pair, count in seen.items()
            if count > 1
        ]
        return Dataset.of(data, split, items, path, warnings=[*table.report(len(items)), *twice])

    def measure(self, dataset: Dataset, embedder: Embedder, findings: Findings) -> None:
        words = sorted({word for item in dataset.items for word in item.meta["words"]})
        contexts = embedder.contexts(words, self.settings["contexts"])
        # A classifier needs one sentence of a word to train on, and another to hold out.
        with_classifier = embedder.contextual and self.settings["contexts"] > 1
        usable = {word: spans for word, spans in contexts.items() if len(spans) >= (2 if with_classifier else 1)}
        items = [item for item in dataset.items if usable.keys() >= set(item.meta["words"])]
        if len(items) < 3:
            need = "two sentences" if with_classifier else "a sentence" if embedder.contextual else "a vector"
            raise InputError(f"only {len(items)} pairs have {need} for both words; a correlation needs 3")
        vectors = WordConfusion.features(embedder, usable, self.settings["layers"] if embedder.contextual else "0")
        centroids = np.array([rows.mean(axis=0, dtype=np.float64) for rows in vectors.values()])
        centroids /= np.linalg.norm(centroids, axis=1, keepdims=True)
        # Rounding lets equal cosines tie, whatever the noise of arithmetic.
        found = {"cosine": (centroids @ centroids.T).round(12), **(confusions(vectors) if with_classifier else {})}
        methods = {name: found[name] for name in METHODS if name in found}
        place = {word: at for at, word in enumerate(vectors)}
        for item in items:
            one, other = item.meta["words"]
            estimates = {name: float(matrix[place[one], place[other]]) for name, matrix in methods.items()}
            findings.records.append({"word1": one, "word2": other, "rating": item.meta["rating"], **estimates})
        for name in methods:
            pairs = {item.id: (row[name], row["rating"]) for item, row in zip(items, findings.records, strict=True)}
            findings.score(f"{name}_spearman", pairs, "spearman", left_out=len(dataset.items) - len(items))

        left_out = [item.input for item in dataset.items if not usable.keys() >= set(item.meta["words"])]
        findings.details = {"covered": len(items), "left_out": left_out}
        findings.details |= {} if embedder.contextual else {"static": True}

    def present_findings(self, dataset: Dataset, findings: Findings) -> Findings:
        shown, others = Findings(), [name for name in METHODS if f"{name}_spearman" in findings.scores]
        tests = findings.details["against_cosine"] = {
            name: findings.difference(f"{name}_spearman", "cosine_spearman") for name in others if name != "cosine"
        }
        sentences = "at least two sentences" if tests else "a sentence"
        need = "the file has a vector" if findings.details.get("static") else f"the corpus has {sentences}"
        shown.text.append(
            f"The scores cover {findings.details['covered']:,} of the {len(dataset.items):,} word pairs. A pair counts "
            f"only if {need} for each of its words."
        )
        shown.figure(
            "points",
            "The cosine of each pair against its rating",
            "Rating in the data",
            "Cosine",
            series={"Pairs": [[row[key] for row in findings.records] for key in ("rating", "cosine")]},
            description="Each point is a pair. If the vectors agree with the ratings, the points rise to the right.",
        )
        if not tests:
            shown.text.append("Only the cosine is measured, since Word Confusion needs several vectors for each word.")
            return shown
        columns = {
            "Method": "Each row is one way to turn the classifier's probabilities into the similarity of a pair.",
            "Difference": "This is the method's Spearman correlation minus that of cosine. Above 0, the method wins.",
            "Interval from": "This is the lower end of the difference's 95% interval over the word pairs.",
            "Interval to": "This is the upper end of that interval.",
            "p": "This comes from a paired test, with no correction for making five comparisons.",
        }
        rows = [
            [heading, *(tests[name][key] for key in ("difference", "low", "high", "p_value"))]
            for name, (heading, _) in METHODS.items()
            if name in tests
        ]
        shown.table("Word Confusion compared with cosine similarity", list(columns), rows, columns)
        return shown


TASK = WordSimilarity
