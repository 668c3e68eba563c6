"""What the counts say of a run."""

from pathlib import Path

import pytest

from harness.data import shards
from tests.helpers import read_csv, restore, sql, write_csv


def test_a_runs_shares_spans_compounds_and_verdicts(cli):
    write_csv("data.csv", [("olive oil", "oil of olives"), ("moon soup", "soup of the moon")])
    write_csv("out.csv", [("olive oil", "oil made from ripe olives"), ("moon soup", "soup that moons like")])
    Path("c.txt").write_text("oil made from\n" * 6 + "made from ripe olives\nolive oil of olives\n")
    cli("score", "--task", "nci", "--data", "data.csv", "--predictions", "out.csv", "--metrics", "none", "--name", "m")
    [run] = cli("overlap", "m", "--corpus", "c.txt", "--json").json["runs"]
    assert run["groups"]["all"]["shares"]["3"] == {"ngrams": 5, "0": 40, "1-5": 40, ">5": 20}
    assert run["groups"]["references"]["found_whole"] == 50
    assert [row["longest_span"] for row in run["paraphrases"]] == ["made from ripe olives", ""]
    assert run["compounds"] == {"olive oil": 1, "moon soup": 0}

    cli("annotate", "create", "m", "--votes", 1)
    cli("annotate", "export", "--output", "sheet.csv")
    write_csv("v.csv", [(row["id"], "oil" in row["compound"]) for row in read_csv("sheet.csv")], ("id", "annotator"))
    cli("annotate", "import", "v.csv")
    sections = cli("report", "--output", "site", "--json").json["sections"]
    [run] = next(section for name, section in sections.items() if name.startswith("overlap"))["runs"]
    assert [run["groups"][group]["shares"]["3"]["0"] for group in ("correct", "incorrect")] == [0, 100]
    assert "m, judged incorrect" in Path("site/index.html").read_text()


@pytest.fixture
def run(cli):
    write_csv("data.csv", [("living condition", "condition of living"), ("moon soup", "soup of the moon")])
    cli("score", "--task", "nci", "--data", "data.csv", "--predictions", "data.csv", "--metrics", "none", "--name", "m")
    Path("c.txt").write_text("Living conditions, a living-condition, the moon. Soup of the moon\n")


@pytest.mark.parametrize("more", [(), ("--normalize",)])
def test_compounds_count_in_any_spelling_in_the_same_pass(cli, run, monkeypatch, more):
    readings, batches = [], shards.Shard.batches
    monkeypatch.setattr(shards.Shard, "batches", lambda shard: readings.append(shard.name) or batches(shard))
    Path("q.txt").write_text("living condition")
    for _ in range(2):
        found = cli("overlap", "m", "--corpus", "c.txt", "--ngrams", "q.txt", "--json", *more).json
        assert found["runs"][0]["compounds"] == {"living condition": 2, "moon soup": 0}
        assert found["counts"] == {"living condition": len(more)}
    assert readings == ["c.txt"]
    cli("report", "--output", "site")
    assert "living condition (2)" in Path("site/index.html").read_text()


def test_a_shard_that_fails_for_one_list_counts_for_neither(cli, run, monkeypatch):
    Path("d.txt").write_text("soup of the moon and living conditions\n")
    cli("overlap", "m", "--corpus", "[cd].txt", "--workers", 1)
    sql("DELETE FROM shard_counts WHERE bytes < 50 AND list IN (SELECT id FROM ngram_lists WHERE tokens = 'folded')")
    monkeypatch.setattr(shards.FileShard, "_batches", lambda *_: 1 / 0)
    found = cli("overlap", "m", "--corpus", "[cd].txt", "--workers", 1, "--json", code=1).json
    assert (found["scope"]["counted"], found["runs"][0]["compounds"]["living condition"]) == (1, 2)
    assert found["runs"][0]["groups"]["all"]["found_whole"] == 0


def test_an_earlier_releases_counts_are_marked_as_exact(cli):
    restore("store-format-1-scenario")
    sections = cli("report", "--output", "site", "--json").json["sections"]
    [run] = next(section for name, section in sections.items() if name.startswith("overlap"))["runs"]
    assert (run["any_spelling"], run["compounds"]["bee sting"]) == (False, 0)
    assert "only as they are typed" in Path("site/index.html").read_text()
    paper = next(Path("site").glob("overlap-*-compounds-1.tex")).read_text()
    assert "only as they are typed" in " ".join(paper.split()) and "Repeat" not in paper
