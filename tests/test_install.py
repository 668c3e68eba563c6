"""The package, away from the checkout."""

import json
import os
import runpy
import site
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def test_help_imports_nothing_heavy():
    code = "import sys, harness.cli.main; print(*sys.modules)"
    heavy = {"torch", "transformers", "openai", "nltk", "numba", "numpy", "matplotlib"}
    assert not heavy & set(output(sys.executable, "-c", code).split())


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/command_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"](), "run scripts/command_reference.py"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs_when_installed(source, tmp_path, server):
    if source == "wheel":
        output(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", ROOT)  # sdist, then its wheel
        [requirement] = (tmp_path / "dist").glob("*.whl")
    else:
        requirement = f"git+{ROOT.as_uri()}"
    output(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", requirement)
    # -S skips the .pth file that points at the checkout; the dependencies come from this environment.
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *site.getsitepackages()]),
    }
    python = (sys.executable, "-S")
    where = output(*python, "-c", "import harness; print(harness.__file__)", env=environment)
    assert Path(where.strip()).is_relative_to(tmp_path)
    run = output(*python, tmp_path / "site/bin/harness", *server.command(), "--metrics", "meteor", env=environment)
    assert json.loads(run)["baselines"]["baseline:template"]["scores"]["meteor"]["value"] > 30
    command = (tmp_path / "site/bin/harness", "validate", "--data", "starter", "--metrics", "meteor", "--json")
    assert json.loads(output(*python, *command, env=environment))["scorers"]["meteor"]["paraphrases"] == 40
