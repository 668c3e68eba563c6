"""Comparing two runs."""

from pathlib import Path

import pytest

from tests.helpers import ROOT, perfect, poor, resign


def test_compare(cli, scored):
    good = scored("good", perfect)
    scored("flawed", lambda item, index: "x" if item.input == "bee sting" else perfect(item, index))
    scored("single", perfect, samples=1)
    result = cli("compare", "good", "flawed", "--json").json
    assert result["metrics"]["rouge_l"]["difference"] == pytest.approx(100 / 30)
    assert result["metrics"]["rouge_l"]["a"] == good["scores"]["rouge_l"]["value"]
    assert [item["input"] for item in result["differ_most"]["items"]] == ["bee sting"]
    assert "Left out meteor_coverage: coverage grows" in cli("compare", "good", "single").out


def test_compare_refuses_unlike_runs(cli, scored, ask):
    scored("good", perfect)
    ask("--limit", 3, "--name", "limited")
    scored("partial", lambda item, index: None if item.input == "bee sting" else "x", code=1)
    resign(scored("odd", poor), "meteor")
    assert "different items" in cli("compare", "good", "limited", code=2).err
    assert "incomplete" in cli("compare", "good", "partial", code=2).err
    assert "different signatures" in cli("compare", "good", "odd", code=2).err
    assert "rouge_l" in cli("compare", "good", "odd", "--metrics", "rouge_l").out


def test_runs_from_two_versions_of_a_task_are_compared_with_a_note(cli, scored):
    Path("nci.py").write_text((ROOT / "tasks/nci.py").read_text().replace("version = 1", "version = 2"))
    good, bad = scored("good", perfect), scored("bad", poor, "--task", "nci.py")
    compared = cli("compare", "good", "bad", "--json")
    expected = good["scores"]["rouge_l"]["value"] - bad["scores"]["rouge_l"]["value"]
    assert compared.json["metrics"]["rouge_l"]["difference"] == pytest.approx(expected)
    assert "A is on nci version 1 and B is on nci version 2" in compared.err
