"""python -m benchmarks.placeholders MODEL...: three ways to choose by likelihood, on every second item of `relations`.

One of them takes from each option's likelihood the one that it has for placeholder nouns. This script times nothing.
"""

import json
import sys
from collections import defaultdict
from statistics import fmean

import numpy as np

from harness import ModelSpec, data_file
from harness.local.model import Local

QUESTION = "Q: what is the meaning of {}?\nA:"
PLACEHOLDERS = {
    "COMP-R": "a Y that is composed of X",
    "PARTONOMY": "a Y that is part of X",
    "USG-R": "a Y that uses X",
    "PROD-R": "a Y that X produces",
    "PRODUCTION": "a Y that produces X",
    "CONT-R": "a Y that contains X",
    "TOPIC-R": "a Y that is about X",
    "LOCATION": "a Y that is located in X",
    "PURPOSE": "a Y intended for X",
}


def compare(name: str) -> None:
    (model := Local(ModelSpec(name))).load()

    def likelihoods(compound: str, options: list[str]) -> list[float]:
        return model.log_likelihoods(model.continuations(QUESTION.format(compound), options))

    usual = dict(zip(PLACEHOLDERS, likelihoods("X Y", [*PLACEHOLDERS.values()]), strict=True))
    hits: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for item in json.loads(data_file("relations-en", "test").read_text(encoding="utf-8"))[::2]:
        options = [item["correct"], *item["incorrect"]]
        texts = [" ".join(option["paraphrase"].split()) for option in options]
        totals = np.array(likelihoods(item["compound"], texts))
        ways = {
            "for each character": totals / [len(text) for text in texts],
            "in total": totals,
            "less the placeholders'": totals - [usual[option["label"]] for option in options],
        }
        for way, values in ways.items():
            hits[way][item["correct"]["label"]].append(values.argmax() == 0)
    for way, by_relation in hits.items():
        accuracy = fmean(hit for own in by_relation.values() for hit in own)
        print(f"{name}, {way}: {accuracy:.1%}, and {fmean(map(fmean, by_relation.values())):.1%} by relation")


if __name__ == "__main__":
    for each in sys.argv[1:]:
        compare(each)
