"""A stored run's texts never change. Reading its answers differently makes a new run that shares them."""

import json
from pathlib import Path

import pytest

import harness
from tests.helpers import sql, texts, write_csv
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import error, question, reply
from tests.voting import vote

TASK = """
from harness import Task, load_compounds


class Mine(Task):
    name = "mine"
    metrics = ("rouge_l",)
    samples, shots = 1, 0

    def load(self, data, split):
        return load_compounds("pairs.csv", split)

    def clean(self, raw):
        return CLEAN


TASK = Mine
"""


def write_task(clean):
    Path("mine.py").write_text(TASK.replace("CLEAN", clean))


@pytest.fixture
def mine(cli, server):
    """Run a task of two compounds, for which the model writes the right paraphrase in asterisks."""
    write_csv("pairs.csv", [("olive oil", "oil from olives"), ("dog bed", "bed for dogs")])
    write_task("raw")
    server.script = lambda body: reply("*oil from olives*" if "olive" in question(body) else "*bed for dogs*")
    command = ("run", "--task", "mine.py", "--model", "openai:m", "--base-url", server.url, "--json")
    return lambda *more, code=0: cli(*command, "--metrics", "exact_match", *more, code=code)


def board(cli):
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    return {row["run"]: row for row in table["rows"] if not row["model"].startswith("baseline")}


def test_an_edited_clean_makes_a_new_run_for_no_request_and_leaves_the_old_one(mine, cli, server):
    old = mine("--metrics", "exact_match,rouge_l")
    cli("annotate", "create", old.json["run"], "--checks", 0)
    vote(cli, lambda row: ["no"] * 3)
    before = cli("show", old.json["run"], "--json").json

    write_task("raw.strip('*')")
    assert mine("--dry-run").json["requests"]["to_buy"] == 0
    planned, new = mine("--dry-run"), mine()
    assert len(server.requests) == 2
    assert planned.json["run"] == new.json["run"] != old.json["run"]
    assert f"the texts differ from those of run {old.json['run']}" in new.err
    assert [run.json["scores"]["exact_match"]["value"] for run in (old, new)] == [0, 100]
    assert cli("show", old.json["run"], "--json").json == before
    assert texts(old)["dog bed"] == ["*bed for dogs*"]
    rows = board(cli)
    assert ["human" in rows[run.json["run"]]["scores"] for run in (old, new)] == [True, False]

    assert mine().json["run"] == new.json["run"]
    write_task("raw")
    assert mine().json["run"] == old.json["run"]
    assert sql("SELECT count(*) FROM runs") == [(2,)]


def test_an_edit_that_changes_no_text_stays_the_same_run(mine):
    old = mine()
    write_task("raw.strip()")
    assert mine().json["run"] == old.json["run"]


def test_an_edit_before_a_run_is_finished_never_mixes_two_readings(mine, server):
    answer = server.script
    server.script = lambda body: answer(body) if "olive" in question(body) else error(400)
    old = mine(code=1)
    write_task("raw.strip('*')")
    server.script = answer
    new = mine()
    assert new.json["bought"]["requests"] == 1
    assert texts(old) == {"olive oil": ["*oil from olives*"]}
    assert texts(new) == {"olive oil": ["oil from olives"], "dog bed": ["bed for dogs"]}


def test_rescore_applies_an_edited_clean_without_the_model(mine, cli, server):
    old = mine().json["run"]
    write_task("raw.strip('*')")
    assert cli("rescore", old, "--json").json["runs"][0]["run"] == old
    [new] = cli("rescore", old, "--set", "reader=first-line", "--json").json["runs"]
    assert new["scores"]["exact_match"]["value"] == 100
    assert mine().json["run"] == new["run"] != old

    Path("mine.py").rename("moved.py")
    assert "name it with --task" in cli("rescore", old, "--set", "reader=first-line", code=2).err
    moved = cli("rescore", old, "--set", "reader=first-line", "--task", "moved.py", "--json")
    assert moved.json["runs"][0]["run"] == new["run"]
    assert len(server.requests) == 2


def test_a_reading_by_a_later_version_of_the_task_says_so_for_good(mine, cli):
    old = mine("--name", "T").json["run"]
    write_task("raw.strip('*')\n\n    version = 2")
    [new] = cli("rescore", old, "--set", "reader=first-line", "--json").json["runs"]
    assert "from version 1 of the task, and version 2 read them" in cli("show", new["run"]).err
    assert cli("show", old).err == ""


def test_a_name_that_fits_two_readings_says_how_they_differ(mine, cli):
    old = mine("--name", "T").json["run"]
    write_task("raw.strip('*')")
    new = mine("--name", "T").json["run"]
    assert f"{old} (mine, reading 1), {new} (mine, reading 2)" in cli("show", "T", code=2).err


def test_another_reader_makes_a_comparable_run_that_shares_the_answers(ask, cli, server):
    server.script = lambda body: reply("<think>Hm.</think>flour\nmade from acorns")
    old = ask("--samples", 1, "--name", "mine")
    [new] = cli("rescore", "mine", "--set", "reader=whole", "--json").json["runs"]
    assert (new["name"], new["settings"]["reader"], new["tokens"]) == ("mine/whole", "whole", old.json["tokens"])
    assert new["scores"].keys() == old.json["scores"].keys()
    assert sql("SELECT count(*) FROM answers") == [(len(server.requests),)] == [(30,)]
    assert [harness.load_run(name).outputs[0][1] for name in ("mine", "mine/whole")] == [
        ["flour"],
        ["flour made from acorns"],
    ]
    difference = cli("compare", "mine/whole", "mine", "--json").json["metrics"]["rouge_l"]["difference"]
    assert difference == pytest.approx(new["scores"]["rouge_l"]["value"] - old.json["scores"]["rouge_l"]["value"])
    assert board(cli).keys() == {old.json["run"], new["run"]}

    asked = ask("--samples", 1, "--set", "reader=whole").json
    assert (asked["run"], asked["scores"], asked["bought"]["requests"]) == (new["run"], new["scores"], 0)
    assert cli("rescore", "mine/whole", "--set", "reader=first-line", "--json").json["runs"][0]["name"] == "mine"


def test_a_reader_that_changes_no_text_makes_no_second_row(ask, cli):
    old = ask("--samples", 1).json["run"]
    again = cli("rescore", old, "--set", "reader=whole", "--json")
    assert "no new run was made" in again.err
    assert again.json["runs"][0]["run"] == ask("--samples", 1, "--set", "reader=whole").json["run"] == old
    assert list(board(cli)) == [old]


def test_two_readings_that_were_finished_apart_and_agree_are_one_row(ask, cli, server):
    server.script = lambda body: error(400) if "acorn" in question(body).split() else reply("x")
    for reader in ("first-line", "whole"):
        ask("--samples", 1, "--set", f"reader={reader}", code=1)
    server.script = lambda body: reply("x")
    for reader in ("first-line", "whole"):
        ask("--samples", 1, "--set", f"reader={reader}")
    assert len(board(cli)) == 1


def test_refused_and_cut_replies_keep_their_outcomes(ask, cli, server):
    replies = [reply(None, refusal="No"), reply("a\nb", "length"), reply("")]
    server.script = lambda body: replies[len(server.requests) - 1]
    old = ask("--limit", 1, "--samples", 3, "--concurrency", 1).json
    [new] = cli("rescore", old["run"], "--set", "reader=whole", "--json").json["runs"]
    counts = [[run["counts"][key] for key in ("refused", "truncated", "empty")] for run in (old, new)]
    assert counts == [[1, 0, 1], [1, 1, 1]]


def test_letters_are_read_again_against_the_options_as_they_were_shuffled(ask, cli, server):
    def entry(noun):
        wrong = [{"label": "X", "paraphrase": f"box {word} {noun}"} for word in ("in", "at", "by")]
        return {
            "compound": f"{noun} box",
            "correct": {"label": "OF", "paraphrase": f"box of {noun}"},
            "incorrect": wrong,
        }

    Path("choices.json").write_text(json.dumps([entry(noun) for noun in ("tin", "oak", "wax", "clay", "ice")]))
    server.script = lambda body: reply(next(line[0] for line in question(body).splitlines() if ". box of" in line))
    old = ask("--task", "relations", "--data", "choices.json", "--metrics", "accuracy", "--seed", 3).json
    [new] = cli("rescore", old["run"], "--set", "reader=whole", "--json").json["runs"]
    assert (new["run"], new["scores"]["accuracy"]["value"]) == (old["run"], 100)
