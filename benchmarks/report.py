"""Reports of 300 runs, from stored scores, and the time that their pages take to open: python -m benchmarks.report

Both are on NCI's 110 test compounds. "files" has 300 files of predictions with one answer for each compound, and so 300
rows. "sweep" has 25 models, 2 prompts, 2 numbers of examples and 3 seeds, with 3 answers for each compound, so its
report pools seeds and tests effects too. A folder that is given keeps the workspaces for the next time.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

import harness
from benchmarks.main_job import write_predictions
from benchmarks.timing import HARNESS, target, timed
from harness.store.workspace import Workspace

METRICS = "meteor,rouge_l"
MODEL = """
import random

from harness import Model, Reply, load_compounds
from harness.models.registry import HEAD, MODIFIER, common_frames


class Frames(Model):
    batch_size = 1000

    def __init__(self, spec):
        super().__init__(spec)
        self.frames = common_frames(load_compounds("nci", "train"))[:200]

    def generate(self, requests):
        texts = [random.Random(request.key).choice(self.frames) for request in requests]
        nouns = [request.item.meta for request in requests]
        return [Reply(t.replace(HEAD, n["head"]).replace(MODIFIER, n["modifier"])) for t, n in zip(texts, nouns)]


MODEL = Frames
"""


def fill_files(folder: Path) -> None:
    items = harness.load_compounds("nci").items
    for seed in range(300):
        path = write_predictions(folder / f"{seed}.csv", items, seed, 1)
        add_two_scores(harness.score("nci", path, metrics=METRICS, workspace=folder))


def fill_sweep(folder: Path) -> None:
    for model, prompt, shots, seed in product(range(25), ("chat", "paper"), (0, 5), range(3)):
        (path := folder / f"model{model}.py").write_text(f"{MODEL}# {model}\n")
        add_two_scores(
            harness.run(
                "nci", str(path), prompt=prompt, shots=shots, seed=seed, samples=3, metrics=METRICS, workspace=folder
            )
        )


def add_two_scores(result: harness.Result) -> None:
    """The report only reads numbers, so copies stand in for the two slow metrics."""
    with Workspace(result.workspace) as store:
        for old, new in (("meteor", "third"), ("rouge_l", "fourth")):
            copies = {
                name.replace(old, new): replace(score, signature=name, coverage_of=score.coverage_of and new)
                for name, score in result.scores.items()
                if old in name
            }
            store.save_scores(result.id, copies)


def seconds_to_open(index: Path) -> float:
    """From the request until the page has loaded, run its scripts and drawn a frame."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(index.as_uri())
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - start


def measure(folder: Path, fill: Callable[[Path], None]) -> None:
    if not folder.exists():
        folder.mkdir(parents=True)
        fill(folder)
    command = (HARNESS, "report", "--workspace", folder, "--output", folder / "site")
    target(f"{folder.name}: seconds to build", median(timed(folder.name, *command).wall for _ in range(5)), at_most=10)
    index = (folder / "site/index.html").resolve()
    print(f"index.html: {index.stat().st_size / 1e6:.1f} MB")
    target(f"{folder.name}: seconds to open", median(seconds_to_open(index) for _ in range(5)), at_most=2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(sys.argv[1] if sys.argv[1:] else temporary)
        measure(root / "files", fill_files)
        measure(root / "sweep", fill_sweep)
