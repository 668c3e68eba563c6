"""The report of 50 runs of 550 samples, from stored scores: python -m benchmarks.report"""

import tempfile
from dataclasses import replace
from pathlib import Path

import harness
from benchmarks.main_job import write_predictions
from benchmarks.timing import HARNESS, target, timed
from harness.store.workspace import Workspace

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder, items = Path(name), harness.load_compounds("nci").items
        for seed in range(50):
            path = write_predictions(folder / f"{seed}.csv", items, seed, 5)
            result = harness.score("nci", path, metrics="meteor,rouge_l", workspace=folder)
            with Workspace(folder) as store:  # a copy stands in for BERTScore: the report only reads numbers
                copies = {
                    n.replace("meteor", "third"): replace(s, signature=n)
                    for n, s in result.scores.items()
                    if "meteor" in n
                }
                store.save_scores(result.id, copies)
        timing = timed("harness report", HARNESS, "report", "--workspace", folder, "--output", folder / "site")
        print(f"index.html: {(folder / 'site/index.html').stat().st_size / 1e6:.1f} MB")
        target("seconds", timing.wall, at_most=10)
