"""Examples a second beside a plain padded loop: python -m benchmarks.training [MODEL] [STEPS]"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import Adafactor

from benchmarks.timing import target
from harness import load_compounds
from harness.local.checkpoints import Checkpoint, quiet_transformers
from harness.training import fitting
from harness.training.plan import RECIPES

Pairs = list[tuple[str, str]]
RECIPE = replace(RECIPES["default"], epochs=1)


def plain(network: Any, tokenizer: Any, pairs: Pairs, optimizer: Any) -> None:
    """Shuffled batches, each padded to its own longest example."""
    network.train()
    for start in range(0, len(pairs), RECIPE.batch_size):
        sources, targets = zip(*pairs[start : start + RECIPE.batch_size], strict=True)
        batch = tokenizer(list(sources), text_target=list(targets), padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        network(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def ours(network: Any, tokenizer: Any, pairs: Pairs) -> None:
    """Includes the trainer's start, one check on a single dev example, and one checkpoint."""
    with tempfile.TemporaryDirectory() as folder, quiet_transformers():
        recipe = replace(RECIPE, checks_an_epoch=1)
        fitting.WriterTrainer(network, tokenizer, (pairs, pairs[:1]), recipe, Path(folder), "cpu").train()


def main(name: str = "t5-small", steps: str = "30") -> None:
    checkpoint = Checkpoint.find(name)
    tokenizer = checkpoint.load("AutoTokenizer")
    pairs = [(item.input, text) for item in load_compounds("nci", "train").items for text in item.references]
    pairs = random.Random(0).sample(pairs, int(steps) * RECIPE.batch_size)

    def adafactor(network: Any) -> Any:
        return Adafactor(network.parameters(), lr=1e-3, scale_parameter=False, relative_step=False)

    loops: dict[str, Callable[[Any], None]] = {
        "harness": lambda n: ours(n, tokenizer, pairs),
        "plain, Adafactor": lambda n: plain(n, tokenizer, pairs, adafactor(n)),
        "plain, fused AdamW": lambda n: plain(n, tokenizer, pairs, torch.optim.AdamW(n.parameters(), fused=True)),
    }
    speed = {}
    for label, loop in loops.items():
        network = checkpoint.load("AutoModelForSeq2SeqLM")
        start = time.perf_counter()
        loop(network)
        speed[label] = len(pairs) / (time.perf_counter() - start)
        print(f"{label}: {speed[label]:.1f} examples/s", flush=True)
    for label in list(loops)[1:]:
        target(f"speed-up over {label}", speed["harness"] / speed[label], at_least=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
