"""The metric `meaning` beside a plain loop over transformers: python -m benchmarks.meaning

The work is 550 distinct outputs: five published ones for each of NCI's test compounds. The peer does what a first
attempt would do. It gives the same NLI model three references for each output, in both directions. It is timed on
every tenth output, and the time of its loop is multiplied by ten.
"""

import csv
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import HARNESS, target, timed
from harness import data_file, load_compounds, read_table
from harness.data.manifests import manifests
from harness.metrics.meaning import NLI

SAMPLES, PEER_SHARE = 5, 10


def outputs() -> list[tuple[str, str]]:
    published: dict[str, set[str]] = {}
    for part in manifests()["nci-generations"].files:
        for row in read_table(data_file("nci-generations", part), ["noun_compound"]).rows:
            published.setdefault(row.text("noun_compound"), set()).add(row.text("prediction"))
    rng = random.Random(0)
    return [(compound, text) for compound, texts in published.items() for text in rng.sample(sorted(texts), SAMPLES)]


def peer() -> None:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(NLI)
    network = AutoModelForSequenceClassification.from_pretrained(NLI, dtype="float32")
    references, rng = {item.input: item.references for item in load_compounds("nci").items}, random.Random(0)
    pairs = [
        (f"It is the {first}.", f"It is the {second}.")
        for compound, text in outputs()[::PEER_SHARE]
        for reference in rng.sample(references[compound], 3)
        for first, second in ((text, reference), (reference, text))
    ]
    start = time.perf_counter()
    with torch.inference_mode():
        for at in range(0, len(pairs), 32):
            network(**tokenizer(pairs[at : at + 32], padding=True, return_tensors="pt"))
    print(time.perf_counter() - start)


def main(folder: Path) -> None:
    with (folder / "outputs.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("compound", "paraphrase"), *outputs()])
    command = (HARNESS, "score", "--task", "nci", "--predictions", folder / "outputs.csv", "--metrics", "meaning")
    env = {"HARNESS_CACHE": str(folder / "cache")}
    cold = timed("harness, cold", *command, "--workspace", folder / "first", env=env)
    cached = timed("harness, in another workspace", *command, "--workspace", folder / "second", env=env)
    plain = timed("the plain loop, on a tenth", sys.executable, "-m", "benchmarks.meaning", "peer")
    whole = plain.wall + (PEER_SHARE - 1) * float(plain.stdout)
    target("speed-up over the plain loop", whole / cold.wall, at_least=2)
    target("speed-up from the cache", cold.wall / cached.wall, at_least=10)
    target("seconds, cold", cold.wall, at_most=90)
    target("peak memory in MB", cold.peak_mb, at_most=3000)


if __name__ == "__main__":
    if sys.argv[1:] == ["peer"]:
        peer()
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
