"""Where do words fall between objects and animals? (Li 2025)

A word's vector is the mean over its contexts, and its score is its projection on the axis from the mean
object to the mean animal: higher is more animate. Any two classes, or two word lists, make another axis.
"""

import math
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness import (
    Axis,
    Dataset,
    Embedder,
    Findings,
    InputError,
    Item,
    Options,
    Probe,
    Span,
    data_file,
    read_table,
    read_words,
)

from . import wording
from .claims import NOUNS, decide_claims, standardised

FILES = {
    "wordnet_animal_fin_context": "animal",
    "wordnet_person_fin_context": "human",
    "wordnet_object_fin_context": "object",
    "pronouns_context": "pronoun",
}


class Animacy(Probe):
    name = "animacy"
    strata = "class"
    data = "animacy"
    about = wording.ABOUT
    special_tokens = False
    needs_extra = "local"

    def __init__(self, options: Options) -> None:
        self.lists = {pole: path for pole in ("high", "low") if (path := options.get(pole, str))}
        self.ratings, self.column = options.get("ratings", str), options.get("rating_column", str)
        axis = options.get("axis", str, "high,low" if self.lists else "animal,object")
        if axis.count(",") != 1 or len(self.lists) == 1:
            raise InputError("give two classes as --set axis=HIGH,LOW, or two lists as --set high=FILE --set low=FILE")
        self.settings = {"axis": axis.lower(), "contexts": options.get("contexts", int, 30, within=(1, math.inf))}
        self.high, self.low = (name.strip() for name in axis.lower().split(","))
        self.read = options.read

    def load(self, data: str, split: str) -> Dataset:
        warnings = []
        if files := self.authors_files(data):
            items, paths = authors_items(files), list(files.values())
        else:
            paths = [data_file("starter-probes", "classes") if data == "starter" else Path(data)]
            table = read_table(paths[0], ["word"], read=self.read(paths[0]))
            word, label = table.input_column("word"), table.column("class|label")
            rows = {(row.word(word), row.word(label)): row for row in table.above_footer()}
            items = [Item(text, meta={"class": name}, columns=row.others()) for (text, name), row in rows.items()]
            if Dataset.of(data, split, items, *paths).language not in ("en", "zh"):  # German has Fliege and fliege.
                typed = (" ".join(row.text(word).split()) for row in rows.values())
                items = [replace(item, input=text) for item, text in zip(items, typed, strict=True)]
            warnings += table.report(len(items))
        for pole, path in self.lists.items():
            items += [Item(word, meta={"class": pole}) for word in read_words(path, read=self.read(path))]
        if self.ratings:
            table = read_table(self.ratings, ["word"], read=self.read(self.ratings))
            word = table.input_column("word")
            column = table.column(self.column or "rating", option="--set rating_column=NAME", chosen=not self.column)
            rated = {row.word(word): row.number(column) for row in table.rated(column)}
            items = [replace(i, meta={**i.meta, "rating": rated.get(i.input.lower())}) for i in items]
            warnings += table.report(len(rated))
        paths += [Path(path) for path in (*self.lists.values(), self.ratings) if path]
        return Dataset.of(data, split, items, *paths, warnings=warnings)

    def authors_files(self, data: str) -> dict[str, Path]:
        """The authors' file for each class, if `data` is the built-in set, a folder of their files or one of them."""
        if data == self.data:
            return {name: data_file(data, name) for name in FILES.values()}
        path = Path(data)
        found = {authors_class(file): file for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file()}
        return {name: found[name] for name in FILES.values() if name in found}

    def corpus(self, dataset: Dataset) -> Any:
        return [] if all("contexts" in item.meta for item in dataset.items) else super().corpus(dataset)

    def measure(self, dataset: Dataset, embedder: Embedder, findings: Findings) -> None:
        if embedder.corpora or not embedder.contextual:
            found = embedder.contexts([item.input for item in dataset.items], self.settings["contexts"])
            contexts = [found[item.input] for item in dataset.items]
        else:
            contexts = [[Span(*context) for context in item.meta["contexts"]] for item in dataset.items]
        embedder.prepare(span for spans in contexts for span in spans)
        items = [item for item, spans in zip(dataset.items, contexts, strict=True) if spans]
        vectors = [embedder.vectors(spans).mean(axis=0, dtype=np.float64) for spans in contexts if spans]
        high, low = self.high, self.low
        axis = Axis(vectors, [item.meta["class"] for item in items], high, low)

        groups = {str(name): axis.classes == name for name in dict.fromkeys(axis.classes)}
        animate = (high, low) == ("animal", "object") and groups.keys() >= set(NOUNS)
        overall = Axis.tests(axis.scores, {name: groups[name] for name in NOUNS} if animate else groups)
        by_pair = Axis.tests(axis.scores, groups)
        findings.details = {
            "forms": {name: int(mask.sum()) for name, mask in groups.items()},
            "mean_projection": axis.means(axis.scores),
            "mean_projection_left_out": axis.means(axis.left_out),
            "kruskal_h": overall["h"],
            "kruskal_p": overall["p"],
            "dunn_p": by_pair["dunn_p"],
            "claims": decide_claims(axis, items, groups, by_pair) if animate else [],
        }
        findings.records = [
            {
                "word": item.input,
                "class": item.meta["class"],
                "layer": n,
                "score": axis.scores[at, n],
                "left_out": axis.left_out[at, n],
            }
            for at, item in enumerate(items)
            for n in embedder.layers
        ]

        standard = standardised(axis.left_out)
        across = dict(zip([item.id for item in items], standard.mean(axis=1), strict=True))
        order = NOUNS if animate else (high, low)
        ranked = {i.id: (across[i.id], -order.index(i.meta["class"])) for i in items if i.meta["class"] in order}
        lacking = [item for item, spans in zip(dataset.items, contexts, strict=True) if not spans]
        findings.score("order_spearman", ranked, "spearman", left_out=sum(i.meta["class"] in order for i in lacking))
        if self.ratings:
            rated = {i.id: (across[i.id], i.meta["rating"]) for i in items if i.meta["rating"] is not None}
            if len(rated) < 3:
                raise InputError(f"{self.ratings}: rates only {len(rated)} of the words; a correlation needs 3")
            unplaced = sum(item.meta["rating"] is not None for item in lacking)
            findings.score("rating_spearman", rated, "spearman", left_out=unplaced)

    def present_findings(self, dataset: Dataset, findings: Findings) -> Findings:
        return wording.present(findings, self.high, self.low)


def authors_class(path: Path) -> str | None:
    """The class of the words in one of the authors' files, which only the file's name tells."""
    return next((name for start, name in FILES.items() if path.name.startswith(start) and path.suffix == ".txt"), None)


def authors_items(paths: dict[str, Path]) -> list[Item]:
    """Each line holds a sentence, the position of a word in it, and the word's form."""
    contexts = defaultdict(list)
    for name, path in paths.items():
        for number, line in enumerate(path.read_text(encoding="utf-8", errors="replace").splitlines(), 1):
            if not (found := re.match(r"([^\t]+)\t(\d+)\t([^\t]+)", line)):
                raise InputError(f"{path}, line {number}: expected a sentence, a position and a word, between tabs")
            sentence, position, form = found.groups()
            start = sum(len(word) + 1 for word in sentence.split(" ")[: int(position)])
            contexts[form, name].append((sentence, start, start + len(form)))
    return [Item(form, meta={"class": name, "contexts": found}) for (form, name), found in contexts.items()]


TASK = Animacy
