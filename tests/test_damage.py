"""A workspace whose store was edited or damaged. No wrong score is shown, and no run hides another."""

import json
from pathlib import Path

import pytest

import harness
from tests.helpers import perfect, poor, sql
from tests.sharing import THEIRS, skip_images
from tests.voting import honest, status, vote

BAD = "run = (SELECT id FROM runs WHERE name = 'bad')"
TEXT = f"UPDATE samples SET text = 'oil of olives' WHERE {BAD}"
SCORES = [
    f"UPDATE scores SET value = 99.9 WHERE {BAD}",
    f"UPDATE scores SET value = 'high' WHERE {BAD}",
    f"UPDATE scores SET per_item = '{{' WHERE {BAD}",
    f"DELETE FROM samples WHERE {BAD} AND item = (SELECT min(item) FROM samples)",
    TEXT,
]
RUNS = [
    "UPDATE runs SET spec = '{' WHERE name = 'bad'",
    "UPDATE runs SET info = '{}' WHERE name = 'bad'",
    f"UPDATE run_items SET wanted = 'two' WHERE {BAD}",
    f"DELETE FROM run_items WHERE {BAD} AND position = 0",
]


@pytest.fixture
def bad(scored):
    scored("good", perfect, metrics="rouge_l")
    return scored("bad", poor, metrics="rouge_l")


@pytest.mark.parametrize("change", SCORES + RUNS)
@pytest.mark.slow
def test_the_others_are_listed_and_reported_and_that_one_is_named(cli, bad, change):
    cli("annotate", "create", "good", "bad", "--compounds", 2)
    vote(cli, honest)
    sql(change)
    listed = cli("list", "--json")
    scores = {run["name"]: run["scores"] for run in listed.json["runs"]}
    assert (scores["good"]["rouge_l"]["value"], scores.get("bad", {})) == (100, {})
    reported = cli("report", "--output", "site", "--json")
    assert "good" in [row["name"] for row in reported.json["tables"][0]["rows"]]
    assert all(f"run {bad['run']}" in each.err and "damaged" in each.err for each in (listed, reported))
    assert "good" in set(harness.runs_frame()["name"])
    assert "damaged" in cli("import", "workspace", *THEIRS, code=2).err
    assert "Nobody could import" in cli("archive", "--output", "out.zip", code=2).err


@pytest.mark.parametrize("change", [SCORES[1], RUNS[0]])
def test_the_other_runs_can_be_archived(cli, bad, change):
    sql(change)
    cli("archive", "good", "--output", "out.zip")
    assert len(cli("import", "out.zip", "--json", *THEIRS).json["runs"]) == 2


def test_a_damaged_score_fails_its_check_and_is_computed_again(cli, bad):
    sql(SCORES[0])
    assert "stored as 99.9, but its items give" in cli("rescore", "bad", "--verify", code=1).err
    mended = cli("rescore", "bad", "--json")
    assert (mended.json["runs"][0]["scores"], "damaged" in mended.err) == (bad["scores"], False)
    cli("rescore", "bad", "--verify")


def test_verify_finds_a_score_whose_parts_agree_but_whose_texts_do_not(cli, bad):
    [(stored,)] = sql(f"SELECT per_item FROM scores WHERE {BAD} AND name = 'rouge_l'")
    forged = json.dumps(dict.fromkeys(json.loads(stored), 99.9))
    sql(f"UPDATE scores SET value = 99.9, per_item = '{forged}', matches = '{{}}' WHERE {BAD}")
    assert "stored as 99.9, which its texts do not give" in cli("rescore", "bad", "--verify", code=1).err
    assert harness.load_run("bad").to_json()["scores"] == bad["scores"]
    sql("UPDATE scores SET texts = NULL")  # A score from store format 2 has no hash of its texts.
    sql(TEXT)
    assert "--verify failed" in cli("rescore", "bad", "--verify", code=1).err


def test_a_vote_that_is_no_answer_is_not_counted(cli, study):
    vote(cli, honest)
    sql("UPDATE votes SET answer = 'maybe' WHERE rowid = 1")
    assert status(cli)["votes"]["missing"] == 1
    assert "cannot hold the vote 'maybe'" in cli("list").err


def test_a_damaged_overlap_count_is_named_and_left_out(cli, bad, monkeypatch):
    skip_images(monkeypatch)
    Path("text.txt").write_text("oil of olives")
    cli("overlap", "good", "bad", "--corpus", "text.txt", "--workers", 1)
    sql(f"UPDATE overlaps SET counts = x'0011' WHERE {BAD}")
    reported = cli("report", "--output", "site", "--json")
    [section] = reported.json["sections"].values()
    assert (len(section["runs"]), f"overlap count of run {bad['run']} is damaged" in reported.err) == (1, True)
