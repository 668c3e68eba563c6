"""Stores of every format open whole. A fixture of a released format is never written again."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness.core.runs import Run
from harness.store import migrations
from harness.store.migrations import FORMAT, MIGRATIONS
from harness.store.workspace import Workspace
from tests.helpers import ROOT, STORE, restore, spawn, sql
from tests.released import scenario
from tests.released.promises import RELEASED, assert_as_released
from tests.scripted import question
from tests.sharing import NOTHING, skip_images, stored_bytes


def contents(columns=None):
    """The rows of every table. `columns` narrows them to what an earlier format had."""
    tables = [name for (name,) in sql("SELECT name FROM sqlite_master WHERE type = 'table'")]
    columns = columns or {table: [row[1] for row in sql(f"PRAGMA table_info({table})")] for table in tables}
    return columns, {table: sql(f"SELECT {', '.join(names)} FROM {table}") for table, names in columns.items()}


def test_a_store_of_format_1_opens_whole(cli, server):
    restore("store-format-1")
    runs = {run["name"]: run for run in cli("list", "--json").json["runs"]}
    assert runs["api"]["scores"]["rouge_l"]["value"] == pytest.approx(200 / 3)
    assert cli("export", "api", "--output", "out.jsonl", "--json").json["rows"] == 4
    assert "acorn flour" in json.loads(Path("out.jsonl").read_text().splitlines()[0])["prompt"][-1]["content"]
    assert cli("export", "probe", "--output", "out.csv", "--json").json["rows"] == 10
    status = cli("annotate", "status", "--json").json
    [judged] = status["runs"]
    assert (status["votes"]["cast"], judged["human"]["value"], judged["judge"]["value"]) == (2, 50, 100)
    sections = cli("report", "--output", "site", "--json").json["sections"]
    assert sorted(name.partition("-")[0] for name in sections) == ["human", "overlap", "probe"]
    plan = cli(*server.command(), "--base-url", scenario.URL, "--limit", 2, "--samples", 2, "--dry-run").json
    assert (plan["run"], plan["requests"]["to_buy"]) == (runs["api"]["run"], 0)


@pytest.mark.parametrize("fixture", scenario.OLD_STORES)
def test_every_row_stays_and_every_view_is_the_releases(fixture):
    restore(fixture)
    columns, before = contents()
    assert_as_released(scenario.views(), RELEASED[fixture])
    assert contents(columns)[1] == before
    assert sql("PRAGMA user_version") == [(FORMAT,)]


@pytest.mark.parametrize("fixture", scenario.OLD_STORES)
def test_repeating_every_command_buys_nothing_twice_and_makes_no_run(fixture, monkeypatch):
    skip_images(monkeypatch)
    restore(fixture)
    columns, before = contents()
    with scenario.endpoint() as server:
        scenario.play(*scenario.FIRST_LINE)
    _, after = contents(columns)
    judged = [question(body).partition("Paraphrase: ")[2] for body in server.requests]
    assert all(re.match(r"\S+ of \S+\n", text) for text in judged)  # Format 1 had no verdicts on the template.
    assert bool(judged) == (fixture == scenario.OLD_STORES[0])
    assert (after["answers"][: len(before["answers"])], after["samples"]) == (before["answers"], before["samples"])
    assert len(after["runs"]) == len(before["runs"])


def test_all_four_kinds_of_run_are_written_back_as_the_release_wrote_them():
    restore("store-format-1-scenario")
    with Workspace() as store:
        rows = store.db.rows("SELECT * FROM runs")
    for row in rows:
        written = Run.from_stored(row).to_stored()
        assert (written["id"], written["family"]) == (row["id"], row["family"])
        assert [json.loads(written[key]) for key in ("spec", "info")] == [json.loads(row[k]) for k in ("spec", "info")]
    kinds = {type(Run.from_stored(row).spec).__name__ for row in rows}
    assert kinds == {"GeneratedSpec", "GivenSpec", "ProbeSpec"}


def test_a_released_run_can_be_scored_and_read_again(cli):
    restore("store-format-1-scenario")
    scores = harness.load_run("api").scores
    assert [(scores[name].lower_is_better, scores[name].coverage_of) for name in ("gap", "rouge_l_coverage")] == [
        (True, None),
        (False, "rouge_l"),
    ]
    assert {"gap", "meteor"} <= harness.rescore("limited", metrics="meteor")[0].scores.keys()
    again = cli("rescore", "api", "--set", "reader=whole", "--json")
    assert "gap was not computed again; give it in --metrics" in again.err
    assert list(again.json["runs"][0]["scores"]) == ["rouge_l", "rouge_l_coverage"]
    assert "probe, and has no texts" in cli("rescore", "probe", code=2).err


def test_an_upgrade_that_fails_midway_changes_nothing(monkeypatch):
    restore("store-format-1-scenario")
    before = STORE.read_bytes()
    monkeypatch.setattr(migrations, "MIGRATIONS", [*MIGRATIONS[:-1], f"{MIGRATIONS[-1]}; SELECT broken"])
    with pytest.raises(sqlite3.OperationalError, match="broken"):
        Workspace()
    assert STORE.read_bytes() == before


def test_the_upgrade_removes_a_stored_token_and_keeps_the_run(cli):
    """Commit 2514850 wrote this store. The server of its run `failing` repeated the token in an error."""
    restore("store-format-1-token")
    assert STORE.read_bytes().count(b"made-up-token") > 10
    shutil.copytree("workspace", "theirs")
    assert [run["run"] for run in cli("list", "--json").json["runs"]] == [
        "805ce25e9602",
        "5fb08c370efd",
        "712964b78be1",
    ]
    assert b"made-up-token" not in STORE.read_bytes()
    options = {"extra.access_token": "made-up-token-123456", "reader": "first-line"}
    settings = {"data": "starter", "metrics": "rouge_l", "limit": 3, "samples": 2, "base_url": scenario.URL}
    with scenario.endpoint() as server:
        assert (harness.run("nci", "openai:m", options=options, **settings).id, server.requests) == ("805ce25e9602", [])
    cli("archive", "--no-anonymise", "--output", "out.zip", "--workspace", "theirs")
    assert b"made-up-token" not in stored_bytes("out.zip")
    assert cli("import", "out.zip", "--json").json["added"] == NOTHING


UPGRADE = """
import os, resource, signal, sqlite3, sys
from harness.store.workspace import Workspace

steps, most_bytes = map(int, sys.argv[1:])
connect = sqlite3.connect

def counted(*arguments, **more):
    def step():
        global steps
        if not (steps := steps - 1):
            os.kill(os.getpid(), signal.SIGKILL)
    (connection := connect(*arguments, **more)).set_progress_handler(step, 10)
    return connection

sqlite3.connect = counted
resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
Workspace()
"""


@pytest.mark.slow
@pytest.mark.parametrize("fixture", ["store-format-1-token", "store-format-2-scenario"])
def test_an_upgrade_loses_nothing_to_a_kill_or_a_full_disk(fixture):
    def upgraded_after(steps, most_bytes):
        restore(fixture)
        ended = subprocess.run([sys.executable, "-c", UPGRADE, str(steps), str(most_bytes)], capture_output=True)
        Workspace().db.close()
        assert (contents(), b"made-up-token" in STORE.read_bytes()) == (whole, False)
        return ended.returncode

    restore(fixture)
    Workspace().db.close()
    whole, steps = contents(), 1
    while upgraded_after(steps, 2**30) == -9:
        steps = steps * 5 // 4 + 1
    assert steps > 20
    for most_bytes in (0, 10_000, 60_000, STORE.stat().st_size):
        upgraded_after(-1, most_bytes)


def test_two_processes_may_upgrade_at_once():
    restore("store-format-1-scenario")
    processes = [spawn("list", "--json") for _ in range(2)]
    for printed in [process.communicate(timeout=120)[0] for process in processes]:
        assert_as_released(
            scenario.steady(json.loads(printed))["runs"], RELEASED["store-format-1-scenario"]["list"]["runs"]
        )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="swaps the SQLite library through LD_PRELOAD")
def test_the_oldest_sqlite_gives_the_same_results():
    """The system's library comes second, for the functions that Python links to and never calls here."""
    usual = re.search(r"/\S*/libsqlite3\S*", Path("/proc/self/maps").read_text())[0]
    environment = {**os.environ, "LD_PRELOAD": f"{ROOT}/.servers/sqlite/lib/libsqlite3.so.0 {usual}"}

    def python(*arguments):
        return subprocess.run([sys.executable, *arguments], env=environment, cwd=ROOT, capture_output=True, text=True)

    assert python("-c", "import sqlite3; print(sqlite3.sqlite_version)").stdout == "3.26.0\n"
    chosen = ("test_migrations.py", "test_rereading.py", "test_resuming.py", "test_studies.py")
    tests = python("-m", "pytest", "-m", "not slow", "-p", "no:cacheprovider", *(f"tests/{name}" for name in chosen))
    assert tests.returncode == 0, tests.stdout


def test_fresh_finishes_a_run_that_format_1_left_incomplete():
    restore("store-format-1")
    [(run, request)] = sql("SELECT run, request FROM samples JOIN runs ON run = id WHERE name = 'api' LIMIT 1")
    sql(f"DELETE FROM samples WHERE run = '{run}' AND request = '{request}'")
    sql(f"DELETE FROM answers WHERE request = '{request}'")
    settings = {"data": "starter", "metrics": "none", "limit": 2, "samples": 2, "base_url": scenario.URL, "fresh": True}
    settings["options"] = {"reader": "first-line", "max_tokens": 2048}
    with scenario.endpoint() as server:
        assert (harness.run("nci", "openai:m", **settings).id, len(server.requests)) == (run, 1)
        assert harness.run("nci", "openai:m", **settings).id != run
    assert len(server.requests) == 1 + 4
