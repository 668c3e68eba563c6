"""Classify words by a few seed words, with Word Confusion and with cosine (Zhou et al. 2025).

A classifier learns the seeds' classes from their occurrences. Each occurrence of a target votes, and the
majority decides. A user's file has the columns word, label and role (seed or target).
"""

import json
import math
import re
import zipfile
from dataclasses import replace
from hashlib import sha256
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

RELEASED = ("fashion-gaming", "sea-land", "gender-fr", "gender-it")
LANGUAGES = {"french_gender_probing.json": "fr", "italian_gender_probing.json": "it"}
SENTIMENT_TARGETS = 150
Words = list[tuple[str, str, str]]


def released(path: Path, warnings: list[str]) -> Words:
    try:
        lists, words = json.loads(path.read_bytes()), []
        for role, key in (("seed", "seeds"), ("target", "instances")):
            names, labels = lists[key]["words"], lists[key]["concepts"]
            # One released list has 14 gaming words and 15 fashion words, but 15 labels of each class.
            if len(labels) == len(names) + 1:
                warnings.append(
                    f"the list has {len(names)} words and {len(labels)} labels; a surplus {labels.pop(0)!r} is dropped"
                )
            words += [(name.lower(), label, role) for name, label in zip(names, labels, strict=True)]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: expected `seeds` and `instances`, each with `words` and `concepts`: {error}"
        ) from error
    return words


def sentiment(path: Path) -> Words:
    """The seeds "positive" and "negative", and a fixed sample of the Opinion Lexicon."""
    with zipfile.ZipFile(path) as archive:
        lists = {
            label: {
                line
                for line in archive.read(f"opinion_lexicon/{label}-words.txt").decode("latin-1").splitlines()
                if line.isalpha()
            }
            for label in ("positive", "negative")
        }
    unclear = lists["positive"] & lists["negative"] | set(lists)
    words = [(label, label, "seed") for label in lists]
    for label, found in lists.items():
        sample = sorted(found - unclear, key=lambda word: sha256(word.encode()).digest())[:SENTIMENT_TARGETS]
        words += [(word, label, "target") for word in sample]
    return words


def is_released(path: Path) -> bool:
    """Whether the file starts as the authors' JSON does. A table has no such keys."""
    with path.open("rb") as file:
        return bool(re.match(rb'\s*\{\s*"(seeds|instances)"\s*:\s*\{', file.read(100)))


def is_lexicon(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {f"opinion_lexicon/{label}-words.txt" for label in ("positive", "negative")} <= set(archive.namelist())


def own(path: Path, read: Any, warnings: list[str]) -> dict[tuple[str, str, str], dict[str, str]]:
    """Each word with its label and role, and the further columns of its row."""
    table = read_table(path, ["word"], read=read)
    columns = table.input_column("word"), table.column("label|class|concept"), table.column("role")
    words = {}
    for row in table.above_footer():
        word, label, role = map(row.word, columns)
        if role not in ("seed", "target"):
            raise InputError(f"{row.where}: the role must be seed or target")
        words[word, label, role] = row.others()
    warnings += table.report(len(words))
    return words


def majority(scores: Any) -> int:
    """Each row votes for its highest column. The mean score settles a tie."""
    votes = np.bincount(scores.argmax(axis=1), minlength=scores.shape[1])
    return int(np.lexsort((scores.mean(axis=0), votes))[-1])


class WordFeatures(Probe):
    name = "word-features"
    data = "sea-land"
    needs_context = True
    about = About(
        title="Sorting words into classes from a few examples",
        summary=(
            "Each class is given by a few seed words, and the model's vectors are used to sort other words into the "
            "classes. The probe compares Word Confusion, which trains a classifier on the seed words, with three ways "
            "of using cosine similarity."
        ),
        example="With the seed words “dog” for living things and “stone” for lifeless ones, “horse” is living.",
        citation=(
            "Zhou et al. 2025, Rethinking Word Similarity: Semantic Similarity through Classification Confusion (NAACL)"
        ),
        items="words",
        claims=dict.fromkeys(
            ("confusion_f1", "cosine_centroids_f1", "cosine_to_centroid_f1", "cosine_each_f1"),
            "tell the classes of words apart",
        ),
        scores={
            "confusion_f1": (
                "Word Confusion",
                "Macro-F1 (0 to 1) when a classifier trained on the seed words labels each occurrence of a word, and "
                "the majority decides.",
            ),
            "cosine_centroids_f1": (
                "Cosine, mean to mean",
                "Macro-F1 (0 to 1) when a word gets the class whose mean vector is closest to its own mean vector.",
            ),
            "cosine_to_centroid_f1": (
                "Cosine, each to mean",
                "Macro-F1 (0 to 1) when each occurrence of a word votes for the class with the closest mean vector.",
            ),
            "cosine_each_f1": (
                "Cosine, each to each",
                "Macro-F1 (0 to 1) when each occurrence of a word votes for the class whose occurrences are closest "
                "to it on average.",
            ),
        },
    )

    def __init__(self, options: Options) -> None:
        self.settings = {
            "contexts": options.get("contexts", int, 30, within=(1, math.inf)),
            "seed_contexts": options.get("seed_contexts", int, 1000, within=(1, math.inf)),
            "layers": options.get("layers", str, "last4"),
        }
        self.read = options.read

    def path(self, data: str) -> Path:
        if data in RELEASED:
            return data_file("word-features", data)
        if data == "sentiment":
            return data_file("opinion-lexicon", "sentiment")
        return data_file("starter-probes", "features") if data == "starter" else Path(data)

    def load(self, data: str, split: str) -> Dataset:
        warnings: list[str] = []
        path, columns = self.path(data), {}
        if path.is_file() and is_released(path):
            words = released(path, warnings)
        elif path.is_file() and is_lexicon(path):
            words = sentiment(path)
        else:
            words = list(columns := own(path, self.read(path), warnings))
        seeds = {word for word, _, role in words if role == "seed"}
        if both := sorted({word for word, _, role in words if role == "target" and word in seeds}):
            warnings.append(f"{len(both)} words are both seed and target, and serve as seeds alone: {', '.join(both)}")
        kept = dict.fromkeys(entry for entry in words if entry[2] == "seed" or entry[0] not in seeds)
        items = [
            Item(word, meta={"label": label, "role": role}, columns=columns.get((word, label, role), {}))
            for word, label, role in kept
        ]
        dataset = Dataset.of(data, split, items, path, warnings=warnings)
        return replace(dataset, stated_language=LANGUAGES.get(path.name, dataset.stated_language))

    def vectors(self, dataset: Dataset, embedder: Embedder, role: str, count: int) -> list[tuple[Item, Any]]:
        items = [item for item in dataset.items if item.meta["role"] == role]
        found = WordConfusion.features(
            embedder, embedder.contexts([i.input for i in items], count), self.settings["layers"]
        )
        return [(item, found[item.input]) for item in items if item.input in found]

    def measure(self, dataset: Dataset, embedder: Embedder, findings: Findings) -> None:
        seeds = self.vectors(dataset, embedder, "seed", self.settings["seed_contexts"])
        targets = self.vectors(dataset, embedder, "target", self.settings["contexts"])
        labels = sorted({item.meta["label"] for item in dataset.items})
        if not targets or (lacking := set(labels) - {item.meta["label"] for item, _ in seeds}):
            raise InputError(f"the corpus has no {'seed for ' + ', '.join(sorted(lacking)) if targets else 'target'}")
        classes = {label: np.concatenate([v for item, v in seeds if item.meta["label"] == label]) for label in labels}
        classifier = WordConfusion(classes)
        means = np.array([vectors.mean(axis=0) for vectors in classes.values()])
        centroids = means / np.linalg.norm(means, axis=1, keepdims=True)
        methods = {
            "confusion": classifier.probabilities,
            "cosine_centroids": lambda vectors: vectors.mean(axis=0, keepdims=True) @ centroids.T,
            "cosine_to_centroid": lambda vectors: vectors @ centroids.T,
            # The vectors have unit length, so this is the mean cosine with all of a class's occurrences.
            "cosine_each": lambda vectors: vectors @ means.T,
        }
        predicted = {name: [majority(method(vectors)) for _, vectors in targets] for name, method in methods.items()}  # type: ignore[no-untyped-call]
        for name, guesses in predicted.items():
            pairs = {
                item.id: (guess, labels.index(item.meta["label"]))
                for (item, _), guess in zip(targets, guesses, strict=True)
            }
            findings.score(f"{name}_f1", pairs, "macro_f1")
        findings.records = [
            {
                "word": item.input,
                "label": item.meta["label"],
                "contexts": len(vectors),
                **{name: labels[guesses[at]] for name, guesses in predicted.items()},
            }
            for at, (item, vectors) in enumerate(targets)
        ]
        cosine = float(np.mean([score.value for name, score in findings.scores.items() if name.startswith("cosine")]))
        total = sum(item.meta["role"] == "target" for item in dataset.items)
        findings.details = {"covered": len(targets), "targets": total, "cosine_mean_f1": cosine}

    def present_findings(self, dataset: Dataset, findings: Findings) -> Findings:
        details = findings.details
        return Findings(
            text=[
                f"The corpus has {details['covered']:,} of the {details['targets']:,} words to be sorted, and the "
                "scores cover only those words.",
                f"The three ways of using cosine similarity have a mean macro-F1 of {details['cosine_mean_f1']:.3f}. "
                "The paper reports this mean as its score for cosine.",
            ]
        )


TASK = WordFeatures
