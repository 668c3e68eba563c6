"""Does `harness overlap` find planted answers, and nothing where none are? It times nothing.

    python -m benchmarks.parroting FOLDER_OF_SHARDS

Each of the 41 published runs is looked up in the corpus, and then again with its answers for every second and for every
fifth compound added as sentences.
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

import harness
from harness.core.text import capitalised, with_full_stop


def main(shards: Path, folder: Path) -> None:
    corpus, workspace = folder / "corpus", folder / "runs"
    corpus.mkdir()
    for shard in shards.iterdir():
        (corpus / shard.name).symlink_to(shard.resolve())
    imported = harness.import_runs("nci-generations", metrics="none", workspace=workspace)
    runs = [result for result in imported if not result.run.is_baseline]

    def look_up(*ids: str) -> list[tuple[bool, float, float]]:
        found = harness.count_overlap(ids, corpus=corpus, workers=1, workspace=workspace).to_json()
        leads = {test["run"]: test["difference"] for test in found["tests"]}
        return [(run["parrots"], run["groups"]["all"]["found_verbatim"], leads[run["run"]]) for run in found["runs"]]

    def show(title: str, found: list[tuple[bool, float, float]]) -> None:
        signs, verbatim, leads = zip(*found, strict=True)
        print(
            f"{title}: {sum(signs)} of {len(signs)} runs show signs of parroting. Word for word: {min(verbatim):.0f} "
            f"to {max(verbatim):.0f}%. Lead over the references: {min(leads):+.0f} to {max(leads):+.0f} points."
        )

    show("Nothing planted", look_up(*(run.id for run in runs)))
    for step in (2, 5):
        found = []
        for run in runs:
            lines = [json.dumps({"text": with_full_stop(capitalised(texts[0]))}) for _, texts in run.outputs[::step]]
            (corpus / "planted.json.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
            found += look_up(run.id)
        show(f"One answer in {step} planted", found)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
