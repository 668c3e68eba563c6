"""Nothing that was paid for is lost, or bought twice."""

import gzip
import json
import os
import signal
import sqlite3
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from harness import HarnessError
from harness.store.workspace import Workspace
from tests.helpers import ROOT, read_csv, spawn, wait_until
from tests.scripted import error, question, reply

STORE = Path("workspace/harness.sqlite")


def sql(statement):
    with closing(sqlite3.connect(STORE, timeout=30)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_kill_resume_fail_resume_buys_each_answer_once(ask, server):
    bought, release = Counter(), threading.Event()

    def sell(body):
        bought[body["seed"]] += 1
        return server.usual(body)

    def hang_after_40(body):
        if len(server.requests) > 40:
            release.wait(60)
            return error(500)
        return sell(body)

    server.script = hang_after_40
    process = spawn(*server.command(), "--concurrency", 4)
    wait_until(lambda: len(server.requests) == len(bought) + 4 > 40)
    process.kill()
    process.communicate()
    release.set()
    assert sql("SELECT count(*) FROM answers") == [(len(bought),)]

    server.script = lambda body: error(500) if "wolf" in question(body).split() else sell(body)
    assert ask(code=1).json["counts"]["failed"] == 5
    server.script = sell
    assert ask().json["counts"]["samples"] == 150
    assert list(bought.values()) == [1] * 150


def test_ctrl_c_keeps_the_answers_in_flight_and_says_how_to_go_on(server):
    server.script = lambda body: time.sleep(0.3) or server.usual(body)
    process = spawn(*server.command())
    wait_until(lambda: len(server.requests) >= 10)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate(timeout=60)
    assert process.returncode == 1
    assert "repeat the command" in err
    assert "Traceback" not in err
    assert sql("SELECT count(*) FROM answers") == sql("SELECT count(*) FROM samples") == [(len(server.requests),)]
    assert len(server.requests) < 150


def test_runs_share_a_workspace_and_equal_runs_buy_once(server):
    server.script = lambda body: time.sleep(0.02) or server.usual(body)
    processes = [spawn(*server.command(), "--seed", seed) for seed in (0, 0, 1)]
    results = [json.loads(process.communicate(timeout=120)[0]) for process in processes]
    assert [result["complete"] for result in results] == [True] * 3
    assert results[0]["scores"] == results[1]["scores"]
    assert len(server.requests) == 300


def test_a_run_records_what_it_takes_to_repeat_it(ask, cli):
    shown = cli("show", ask("--seed", 7, "--name", "mine").json["run"][:6], "--json").json
    assert shown["settings"]["seed"] == 7
    assert "{input}" in shown["settings"]["prompt"]
    assert len(shown["provenance"]["data_files"]["test.csv"]) == 64
    assert len(shown["provenance"]["example_files"]["train.csv"]) == 64
    assert {"openai", "nc-harness", "python"} <= shown["provenance"]["versions"].keys()
    assert [run["name"] for run in cli("list", "--json").json["runs"]] == ["mine", "baseline:template"]
    assert "model-written" in cli("show", "mine").out
    assert "no run 'theirs'" in cli("show", "theirs", code=2).err


def test_export_is_safe_in_a_spreadsheet_and_scores_the_same(ask, cli, server):
    odd = ['=1+1, "flour"', "- flour of acorns", "'=x", "", "None", "\x1b[2J 🌰"]
    server.script = lambda body: reply(odd[body["seed"] % len(odd)])
    run = ask()
    cli("export", run.json["run"], "--output", "out.csv")
    assert not any(row["paraphrase"].startswith(("=", "-")) for row in read_csv("out.csv"))
    again = cli(
        "score",
        "--task",
        "nci",
        "--data",
        "starter",
        "--predictions",
        "out.csv",
        "--metrics",
        "rouge_l",
        "--json",
    )
    assert (again.json["scores"], again.json["counts"]) == (run.json["scores"], run.json["counts"])
    cli("export", again.json["run"], "--output", "again.jsonl")
    assert {json.loads(line)["paraphrase"] for line in Path("again.jsonl").read_text().splitlines()} == set(odd)
    assert "\x1b" not in cli("show", run.json["run"], "--examples", 30).out


def test_reading_makes_no_workspace(cli):
    assert cli("list", "--json").json == {"runs": []}
    assert not STORE.parent.exists()


@pytest.mark.parametrize(
    ("spoil", "code", "message"),
    [
        (lambda: sql("PRAGMA user_version = 99"), 2, "newer nc-harness"),
        (lambda: sql("PRAGMA application_id = 5"), 2, "not a harness store"),
        (lambda: STORE.write_bytes(b"not a database" * 100), 1, "not a harness store"),
        (lambda: STORE.write_bytes(STORE.read_bytes()[:9000]), 1, "damaged"),
    ],
)
def test_a_store_that_cannot_be_read_is_left_alone(ask, spoil, code, message):
    ask("--limit", 1)
    spoil()
    before = STORE.read_bytes()
    assert message in ask(code=code).err
    assert STORE.read_bytes() == before


def test_a_full_disk_loses_no_answer_that_was_paid_for(ask, server, monkeypatch):
    ask("--limit", 1, "--samples", 1)
    connect, [(pages,)] = sqlite3.connect, sql("PRAGMA page_count")

    def on_a_small_disk(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute(f"PRAGMA max_page_count = {pages + 16}")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", on_a_small_disk)
        assert "the disk is full" in ask(code=1).err
    assert 1 < len(server.requests) < 150
    assert ask().json["complete"]
    assert len(server.requests) == 150


def test_a_read_only_workspace_can_be_read_and_buys_nothing(ask, cli, server, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        monkeypatch.setenv("HARNESS_WORKSPACE", name)
        for command in (("show", ask("--limit", 1).json["run"]), ("list",)):
            cli(*command)  # imports what the unprivileged user below could not reach
        for path in (Path(name), *Path(name).rglob("*")):
            path.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # root may write anywhere
        try:
            assert cli("list", "--json").json["runs"][0]["complete"]
            with Workspace(create=True) as store, pytest.raises(HarnessError, match="read-only"):
                store.save_run(store.runs()[0])
            with Workspace() as store, pytest.raises(HarnessError, match="cannot write"), store.working_on("x"):
                pass
        finally:
            os.seteuid(user)
    assert len(server.requests) == 5


def test_a_store_of_format_1_opens_whole(cli, server):
    """The fixture is never written again: every later version must read it."""
    STORE.parent.mkdir()
    STORE.write_bytes(gzip.decompress((ROOT / "tests/fixtures/store-format-1.sqlite.gz").read_bytes()))
    runs = {run["name"]: run for run in cli("list", "--json").json["runs"]}
    assert runs["api"]["scores"]["rouge_l"]["value"] == pytest.approx(200 / 3)
    assert cli("export", "api", "--output", "out.jsonl", "--json").json["rows"] == 4
    assert "acorn flour" in json.loads(Path("out.jsonl").read_text().splitlines()[0])["prompt"][-1]["content"]
    assert cli("export", "probe", "--output", "out.csv", "--json").json["rows"] == 10
    status = cli("annotate", "status", "--json").json
    assert (status["votes"]["cast"], status["runs"][0]["human"]["value"], status["runs"][0]["judge"]["value"]) == (
        2,
        50,
        100,
    )
    sections = cli("report", "--output", "site", "--json").json["sections"]
    assert sorted(name.partition("-")[0] for name in sections) == ["human", "overlap", "probe"]
    # The same command still finds every stored answer.
    plan = cli(
        *server.command(), "--base-url", "http://127.0.0.1:18999/v1", "--limit", 2, "--samples", 2, "--dry-run"
    ).json
    assert (plan["run"], plan["requests"]["to_buy"]) == (runs["api"]["run"], 0)
