"""Fit the weights of `meaning` to labelled paraphrases of NCI's compounds, and print them.

python scripts/fit_meaning.py LABELS.csv

The table has the columns compound, paraphrase and acceptable, which holds yes, no or unsure. An optional column
`references` holds a JSON list that replaces the compound's own, and an optional column `weight` counts a row more or
less than once. Rows that `meaning` decides without the weights have no part.
"""

import csv
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from harness import Options, load_compounds
from harness.core.stats import Floats
from harness.metrics.meaning import WEIGHTS, Meaning, Wording
from harness.metrics.phrases import Phrase

RIGHT = {"yes": 1.0, "unsure": 0.5, "no": 0.0}
SHARPENING = 1.7
"""Fitted chances lean to the middle, which lowers a good system's mean and raises a poor one's. This offsets that."""


def main(path: Path) -> None:
    items = {item.input: item for split in ("train", "dev", "test") for item in load_compounds("nci", split).items}
    phrases, labels = [], []
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            item = items[row["compound"]]
            if row.get("references"):
                item = replace(item, references=tuple(json.loads(row["references"])))
            phrase = Phrase(item, row["paraphrase"])
            if not phrase.is_empty and not Wording(item).equal(phrase):
                phrases.append(phrase)
                labels.append((RIGHT[row["acceptable"]], float(row.get("weight") or 1)))
    evidence, (right, weight) = Meaning(Options()).evidence(phrases), np.array(labels).T
    signs = [np.array([[each.signs[name] for name in part] for each in evidence]) for part in WEIGHTS.values()]
    border = [signs[0].shape[1]]

    def loss(flat: Floats) -> float:
        parts = [expit(own @ weights) for own, weights in zip(signs, np.split(flat, border), strict=True)]
        chance = np.prod(parts, axis=0).clip(1e-6, 1 - 1e-6)
        return float(0.01 * flat @ flat - weight @ (right * np.log(chance) + (1 - right) * np.log(1 - chance)))

    fitted = SHARPENING * minimize(loss, np.zeros(sum(own.shape[1] for own in signs))).x
    print(f"Fitted to {len(phrases):,} paraphrases.")
    for (part, names), weights in zip(WEIGHTS.items(), np.split(fitted, border), strict=True):
        print(part, dict(zip(names, weights.round(2).tolist(), strict=True)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
