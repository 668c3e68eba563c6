"""Record what a release does, as the fixtures that tests/released/ holds every later version to.

    git archive COMMIT --prefix=release/ harness tasks prompts corpora annotation | tar -x -C /tmp
    PYTHONPATH=/tmp/release:. python -P -m tests.released.record COMMIT

It also writes the store that the scenario leaves, as a fixture of that release's store format.
"""

import gzip
import json
import os
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from tests.released import scenario, surface

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"


def record(commit):
    reader = () if commit == "2514850" else scenario.FIRST_LINE  # That release had no other reader.
    recorded = {"names": surface.public_names(), "flags": surface.flags()}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ.update(HARNESS_WORKSPACE="workspace", HARNESS_CACHE="cache")
        with scenario.endpoint():
            recorded["commands"] = scenario.play(*reader)
        with closing(sqlite3.connect("workspace/harness.sqlite")) as store:
            [(version,)] = store.execute("PRAGMA user_version")
        packed = gzip.compress(Path("workspace/harness.sqlite").read_bytes(), mtime=0)
        recorded["local"] = scenario.play_local(*reader)
    (FIXTURES / f"store-format-{version}-scenario.sqlite.gz").write_bytes(packed)
    if commit:
        (FIXTURES / f"release-{commit}.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    record(sys.argv[1] if sys.argv[1:] else None)
