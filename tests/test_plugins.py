"""The guide's examples, by path and from an installed package."""

import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from tests.helpers import ROOT
from tests.reports import unsaved_figures  # noqa: F401

GUIDE = (ROOT / "docs/extending.md").read_text()


@pytest.fixture(autouse=True)
def examples():
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", GUIDE, re.DOTALL):
        Path(name).write_text(code)


def values(run):
    return {name: run.json["scores"][name]["value"] for name in ("exact_match", "initial")}


def test_the_guides_command(cli):
    command = shlex.split(re.search(r"^harness (run .*)", GUIDE, re.MULTILINE)[1])
    run = cli(*command, "--json")
    assert (values(run), run.json["scores"]["known"]["value"]) == ({"exact_match": 50, "initial": 100}, 50)
    Path("lookup.py").write_text(Path("lookup.py").read_text().replace("damp", "dry"))
    assert values(cli(*command, "--json"))["exact_match"] == 100
    assert "opposites" in cli("report", "--output", "site", "--json").json["tables"][0]["task"]


def test_installed_plugins_work_beside_a_broken_one(cli, monkeypatch, tmp_path):
    points = tomllib.loads(re.search(r"```toml\n(.*?)```", GUIDE, re.DOTALL)[1])["project"]["entry-points"]
    points["harness.tasks"]["faulty"] = "faulty"
    Path("faulty.py").write_text("import not_installed_anywhere")
    (info := Path("theirs-1.0.dist-info")).mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1.0\n")
    groups = (f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in names.items()) for group, names in points.items())
    (info / "entry_points.txt").write_text("".join(groups))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    run = cli("run", "--task", "opposites", "--model", "lookup:v1", "--metrics", "exact_match,initial", "--json")
    assert (values(run), run.json["model"]) == ({"exact_match": 50, "initial": 100}, "lookup:v1")
    listed = cli("plugins", "--json")
    assert [plugin["name"] for plugin in listed.json["plugins"] if plugin["state"] == "broken"] == ["faulty"]
    assert "not_installed_anywhere" in listed.err
    assert "task plugin faulty is broken" in cli("run", "--task", "faulty", "--model", "lookup:v1", code=2).err
