"""Span vectors beside minicons: python -m benchmarks.embedding CORPUS [WORDS]. Needs `pip install minicons`.

Both sides get the same sentences, 30 for each of WS353's first words, and give layers 9-12 of BERT base.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import target, timed
from harness import Embedder, Span, data_file, read_table

MODEL, LAYERS = "google-bert/bert-base-uncased", [9, 10, 11, 12]


def ours(spans: list[Span]) -> object:
    return Embedder(MODEL).vectors(spans, LAYERS)


def minicons(spans: list[Span]) -> object:
    import torch
    from minicons.cwe import CWE

    model, batches = CWE(MODEL), []
    with torch.inference_mode():
        for start in range(0, len(spans), 32):
            batch = [(span.sentence, (span.start, span.end)) for span in spans[start : start + 32]]
            batches.append(torch.stack(model.extract_representation(batch, layer=LAYERS), dim=1))
    return torch.cat(batches).numpy()


def main(folder: Path, corpus: str, words: str = "60") -> None:
    table = read_table(data_file("wordsim353", "test"), ["word_1"])
    chosen = list(dict.fromkeys(row.word(column) for row in table.rows for column in ("word_1", "word_2")))[
        : int(words)
    ]
    # minicons finds a target by its tokens, so sentences that hold a word twice are left out.
    found = Embedder(MODEL, corpus).contexts(chosen)
    spans = [
        (s.sentence, s.start, s.end) for word in chosen for s in found[word] if s.sentence.lower().count(word) == 1
    ]
    (folder / "spans.json").write_text(json.dumps(spans))
    print(f"{len(spans):,} spans")
    command, env = (sys.executable, "-m", "benchmarks.embedding"), {"HARNESS_CACHE": str(folder / "cache")}
    cold, cached = (timed(f"harness, {state}", *command, "ours", folder, env=env) for state in ("cold", "cached"))
    peer = timed("minicons", *command, "minicons", folder)
    gap = np.abs(np.load(folder / "ours.npy") - np.load(folder / "minicons.npy")).max()
    target("largest difference between the vectors", float(gap), at_most=1e-4)
    target("speed-up, cold", peer.wall / cold.wall, at_least=2)
    target("speed-up, cached", peer.wall / cached.wall, at_least=20)


if __name__ == "__main__":
    if side := {"ours": ours, "minicons": minicons}.get(sys.argv[1]):
        where = Path(sys.argv[2])
        given = [Span(*row) for row in json.loads((where / "spans.json").read_text())]
        np.save(where / f"{sys.argv[1]}.npy", np.asarray(side(given)))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary), *sys.argv[1:])
