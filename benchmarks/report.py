"""Reports and lists of many stored runs: python -m benchmarks.report [FOLDER [WORKSPACE...]]

"files" has 300 files of predictions with one answer for each of NCI's 110 test compounds, and so 300 rows. "sweep" has
25 models, 2 prompts, 2 numbers of examples and 3 seeds, with 3 answers for each of those compounds, so its report pools
seeds and tests effects too. "large" is such a sweep with 5 seeds, and so 500 runs, with one answer for each of 1,100
compounds. A folder that is given keeps the workspaces for the next time.
"""

import random
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from playwright.sync_api import sync_playwright

import harness
from benchmarks.main_job import write_predictions
from benchmarks.timing import HARNESS, target, timed
from harness.core.records import Reply
from harness.core.stats import make_score
from harness.models.registry import HEAD, MODIFIER, common_frames
from harness.store.answers import Answer, Answers
from harness.store.workspace import Workspace
from harness.tables.writing import csv_text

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


def fill_large(folder: Path) -> None:
    train = harness.load_compounds("nci", "train")
    frames, rng = common_frames(train)[:200], random.Random(0)
    modifiers, heads = (sorted({item.meta[part] for item in train.items}) for part in ("modifier", "head"))
    rows = [
        (f"{modifier} {head}", frame.replace(HEAD, head).replace(MODIFIER, modifier))
        for modifier, head in rng.sample(list(product(modifiers, heads)), 1100)
        for frame in rng.sample(frames, 3)
    ]
    (data := folder / "compounds.csv").write_text(csv_text(("compound", "paraphrase"), rows), encoding="utf-8")
    (path := folder / "model.py").write_text(MODEL)
    settings: dict[str, Any] = {"data": data, "metrics": METRICS}
    harness.run("nci", "baseline:template", samples=1, workspace=folder, **settings)
    settings["options"] = {"price.input": 1, "price.output": 4}
    with tempfile.TemporaryDirectory() as pools, Workspace(folder) as store:
        for prompt, shots in product(("chat", "paper"), (0, 5)):
            pool = harness.run("nci", str(path), prompt=prompt, shots=shots, samples=8, workspace=pools, **settings)
            with Workspace(pools) as source:
                sent = Answers(source).sent(pool.replies, pool.run.take)
            for model, seed in product(range(25), range(5)):
                with store.db.transaction():
                    add_drawn_run(store, pool, sent, f"model{model}", seed)


def add_drawn_run(store: Workspace, pool: harness.Result, sent: Mapping[str, Any], model: str, seed: int) -> None:
    """A run takes one of the pool's scored answers for each item, since 500 whole runs would take half an hour.

    Its replies are stored as an API's would be: each with its prompt and its tokens, and with more words than its text.
    """
    assert pool.run.spec.generated
    spec = replace(pool.run.spec.generated, model={**pool.run.spec.identity, "model": model}, seed=seed, samples=1)
    run = replace(pool.run, name=model, model=model, spec=spec)
    rng, answers, samples, drawn = random.Random(run.id), [], [], {}
    for item, own in pool.answered:
        sample = rng.choice(own)
        prompt, key, raw = sent[str(sample.request)]["prompt"], f"{rng.getrandbits(128):032x}", f"Sure! {sample.text}."
        reply = Reply(raw, "stop", len(str(prompt)) // 4, len(raw) // 4, model, "fp_0123456789")
        answers.append(Answer(key, spec.identity, prompt, {"seed": rng.getrandbits(31)}, 0, reply))
        samples.append(replace(sample, index=0, raw=raw, request=key))
        drawn[item.id] = sample.index
    store.save_run(run, [(item, 1) for item, _ in pool.wanted])
    Answers(store).add(answers, run.take)
    store.save_samples(run.id, samples)
    scores = {}
    for name, score in pool.scores.items():
        best = pool.scores[score.coverage_of or name].matches
        matches = {item: [best[item][at]] for item, at in drawn.items()}
        values = {item: value * (0.7 if score.coverage_of else 1) for item, [(value, _)] in matches.items()}
        made = make_score(values, score.signature, matches={} if score.coverage_of else matches)
        scores[name] = replace(made, coverage_of=score.coverage_of)
    store.save_scores(run.id, scores)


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


def measure(folder: Path) -> None:
    fill, seconds = WORKSPACES[folder.name]
    if not folder.exists():  # In a process of its own, since a child's peak memory starts at its parent's.
        folder.mkdir(parents=True)
        with ProcessPoolExecutor(1) as builder:
            builder.submit(fill, folder).result()
    if folder.name == "large":
        lists = [timed("large, list", HARNESS, "list", "--workspace", folder) for _ in range(5)]
        target("large: seconds to list", median(each.wall for each in lists), at_most=2)
        target("large: MB to list", max(each.peak_mb for each in lists), at_most=150)
    command = (HARNESS, "report", "--workspace", folder, "--output", folder / "site")
    builds = [timed(folder.name, *command) for _ in range(5)]
    target(f"{folder.name}: seconds to build", median(each.wall for each in builds), at_most=seconds)
    if folder.name == "large":
        target("large: MB to build", max(each.peak_mb for each in builds), at_most=800)
    index = (folder / "site/index.html").resolve()
    print(f"index.html: {index.stat().st_size / 1e6:.1f} MB")
    target(f"{folder.name}: seconds to open", median(seconds_to_open(index) for _ in range(5)), at_most=2)


WORKSPACES = {"files": (fill_files, 10), "sweep": (fill_sweep, 8), "large": (fill_large, 30)}
"""What fills each, and the seconds that its report may take."""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for name in sys.argv[2:] or WORKSPACES:
            measure(Path(sys.argv[1] if sys.argv[1:] else temporary, name))
