"""Record what a release does, as the fixture that tests/released/ holds every later version to.

    git archive COMMIT --prefix=release/ harness tasks prompts corpora annotation | tar -x -C /tmp
    PYTHONPATH=/tmp/release:. python -P -m tests.released.record COMMIT

If the release's store format has no fixture yet, the store that the scenario leaves becomes that fixture.
"""

import gzip
import json
import os
import sys
import tempfile
from contextlib import chdir, contextmanager

from tests.helpers import ROOT, STORE, restore, sql
from tests.released import scenario, surface

FIXTURES = ROOT / "tests/fixtures"


@contextmanager
def new_folder():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def record(commit):
    os.environ.update(HARNESS_WORKSPACE="workspace", HARNESS_CACHE="cache")
    recorded = {"names": surface.public_names(), "flags": surface.flags()}
    with new_folder():
        with scenario.endpoint():
            recorded["commands"] = scenario.play()
        recorded["stored"], recorded["views"] = scenario.stored(), scenario.views()
        [(version,)] = sql("PRAGMA user_version")
        if not (fixture := FIXTURES / f"store-format-{version}-scenario.sqlite.gz").exists():
            fixture.write_bytes(gzip.compress(STORE.read_bytes(), mtime=0))
        recorded["local"] = scenario.play_local()
    for name in scenario.OLD_STORES:
        with new_folder():
            restore(name)
            recorded[name] = scenario.views()
    (FIXTURES / f"release-{commit}.json").write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    record(sys.argv[1])
