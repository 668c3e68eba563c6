import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, read_csv


@pytest.mark.slow
def test_the_guides_commands_lead_to_its_tables():
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / "docs/guide.md").read_text(), re.DOTALL)
    script = "".join(code if kind == "sh" else f"python - <<'PYTHON'\n{code}PYTHON\n" for kind, code in blocks)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stderr.count("Loaded HuggingFaceTB/SmolLM2-135M-Instruct") == 1
    assert "unpaired t-test" in done.stdout
    assert len(read_csv("fresh.csv")) == 8
    assert len(read_csv("novel-samples.csv")) == 8 * 6

    report = json.loads(Path("site/leaderboard.json").read_text())
    rows = {row["name"]: row["seeds"] for table in report["tables"] for row in table["rows"]}
    assert rows == {"baseline:template": [0]} | {
        name: [0, 1, 2] for name in ("nci-0", "three examples", "ncc-0", "ncc-3")
    }
    novelty, *effects = report["sections"].values()
    assert [test["score"] for test in novelty["tests"]] == ["meaning", "meaning"]
    assert [section["effects"][0]["factor"] for section in effects] == ["shots", "shots", "data"]
    assert report == json.loads(Path("site-again/leaderboard.json").read_text())
    assert Path("site/effects-nci-starter-test.pdf").stat().st_size
