"""Answers are neither bought twice nor lost, and keys are never kept."""

import base64
import json
import shutil
import signal
import sqlite3
import threading
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from harness.core.errors import HarnessError
from harness.core.records import digest
from harness.runs import requests
from harness.store import database
from harness.store.answers import Answers
from tests.helpers import STORE, spawn, sql, wait_until
from tests.scripted import error, question, reply


@pytest.mark.slow
def test_overlapping_runs_buy_each_answer_once_and_others_do_not_wait(server):
    release = threading.Event()
    server.script = lambda body: release.wait(60) and server.usual(body)
    overlapping = [spawn(*server.command(), "--limit", limit) for limit in (30, 20)]
    other = spawn(*server.command(), "--limit", 1, "--model", "openai:other")
    wait_until(lambda: len(server.requests) == 8 + 5)
    time.sleep(1)
    release.set()
    outputs = [process.communicate(timeout=120) for process in (*overlapping, other)]
    assert [json.loads(out)["counts"]["samples"] for out, _ in outputs] == [150, 100, 5]
    assert len(server.requests) == 150 + 5
    assert not list(Path("workspace/locks").glob("*.claim"))


@pytest.mark.parametrize(("inherited", "stored"), [(signal.SIG_DFL, 8), (signal.SIG_IGN, 150)])
@pytest.mark.slow
def test_a_hang_up_keeps_the_answers_in_flight_and_nohup_goes_on(ask, server, inherited, stored):
    release = threading.Event()
    server.script = lambda body: release.wait(60) and server.usual(body)
    process = spawn(*server.command(), preexec_fn=lambda: signal.signal(signal.SIGHUP, inherited))
    wait_until(lambda: len(server.requests) == 8)
    process.stdout.close()
    process.stderr.close()
    for _ in range(2):
        process.send_signal(signal.SIGHUP)
        time.sleep(0.2)
    release.set()
    process.wait(60)
    assert sql("SELECT count(*) FROM answers") == [(stored,)]
    ask()
    assert len(server.requests) == 150


def test_answers_that_arrive_during_a_commit_share_the_next(ask, server, monkeypatch):
    groups, add = [], Answers.add

    def slowly(self, answers, take):
        groups.append(len(answers))
        assert len(server.requests) <= sum(groups[:-1]) + 32
        time.sleep(0.1)
        add(self, answers, take)

    monkeypatch.setattr(Answers, "add", slowly)
    ask("--concurrency", 32)
    assert sum(groups) == 150
    assert len(groups) < 50


@pytest.fixture
def rescued(ask, server, monkeypatch):
    def full(*_):
        raise HarnessError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Answers, "add", full)
        assert "disk is full" in ask("--limit", 2, code=1).err
    assert len(server.requests) == 8


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_rescued_answers_follow_their_workspace(ask, server, rescued, relocate):
    relocate("workspace", "elsewhere")
    assert ask("--limit", 2, "--workspace", "elsewhere").json["complete"]
    assert len(server.requests) == 10
    assert bool(list(Path("cache/unsaved").glob("*/*.json"))) == (relocate is shutil.copytree)


@pytest.mark.parametrize("content", [b"", b"[1", b"{}", b"\xff"])
def test_a_damaged_rescue_file_is_skipped(ask, server, rescued, content):
    [folder] = Path("cache/unsaved").iterdir()
    (folder / "0.json").write_bytes(content)
    assert "0.json holds no readable answers" in ask("--limit", 2).err
    assert len(server.requests) == 10


def test_a_rescue_file_of_format_1_is_taken_in(ask, server):
    ask("--limit", 1, "--samples", 1, "--workspace", "other")
    query = "SELECT model, prompts.prompt, params FROM answers JOIN prompts ON prompts.id = answers.prompt"
    row = map(json.loads, sqlite3.connect("other/harness.sqlite").execute(query).fetchone())
    (folder := Path("cache/unsaved") / digest(str(STORE.resolve()))).mkdir(parents=True)
    (folder / "a.json").write_text(json.dumps([0, [[*row, 0, {"text": "flour", "finish": "stop"}]]]))
    assert ask("--limit", 1, "--samples", 1).json["bought"]["requests"] == 0


def test_the_run_stops_before_the_disk_is_full(ask, server, monkeypatch):
    usage = shutil.disk_usage(".")
    free = lambda: database.SPARE_BYTES + 20 - len(server.requests)  # noqa: E731
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=free()))
    for _ in range(2):
        assert "nearly full" in ask(code=1).err
        assert 20 < len(server.requests) == sql("SELECT count(*) FROM answers")[0][0] <= 28


def test_no_spelling_of_a_key_is_stored_or_shown(ask, cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "hush/one+two=")
    login = base64.b64encode(b"ann:hush@word").decode()
    echo = (
        f"{quote(key, safe='')} {quote(key).lower()} {json.dumps(key).replace('/', chr(92) + '/')} {login} hush-three"
    )
    server.script = lambda body: error(400, echo) if "acorn" in question(body) else server.usual(body)
    extra = (
        "--set",
        "extra.access_token=hush-three",
        "--set",
        'extra.route={"keys": [{"apiKey": "hush-four"}], "n": 1}',
    )
    command = ("--limit", 2, "--base-url", server.url.replace("//", "//ann:hush%40word@"), *extra)
    run = ask(*command, code=1)
    assert (server.requests[0]["access_token"], server.requests[0]["route"]["keys"]) == (
        "hush-three",
        [{"apiKey": "hush-four"}],
    )
    assert run.json["settings"]["decoding"]["route"] == {"keys": [{"apiKey": "[key]"}], "n": 1}
    cli("report", "--output", "site")
    cli("export", run.json["run"], "--output", "site/out.jsonl")
    written = b"".join(
        path.read_bytes() for path in (STORE, *Path("site").iterdir()) if path.suffix not in (".png", ".pdf", ".html")
    )
    for text in (run.out, run.err, ask(*command, "--dry-run").out, written.decode(errors="replace")):
        assert "hush" not in text and login not in text


def test_a_key_in_broken_json_or_in_an_answer_is_not_stored(ask, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hush-0123456789")
    server.script = lambda body: reply("Error: invalid key hush-0123456789")
    ask("--limit", 1, "--set", "extra.route={'api_key': 'hush-two'")
    assert b"hush" not in STORE.read_bytes()


def test_a_run_that_format_1_stored_with_a_key_lends_its_answers_and_hides_it(ask, server, monkeypatch):
    command = ("--limit", 1, "--set", "extra.access_token=hush-three")
    with monkeypatch.context() as patch:
        patch.setattr(requests, "masked", dict)
        before = ask(*command).json["run"]
    after = ask(*command)
    assert after.json["run"] != before and len(server.requests) == 5
    assert "hush" not in after.out
