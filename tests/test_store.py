"""A store that is missing, damaged, full or read-only."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

import harness
from harness.store.workspace import Workspace
from tests.helpers import STORE, restore, sql


def test_reading_makes_no_workspace(cli):
    assert cli("list", "--json").json == {"runs": [], "hidden": 0}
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


@pytest.fixture
def folder(monkeypatch):
    """A workspace that an unprivileged user can reach, which pytest's own folders are not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name, chdir(name):
        Path(name).chmod(0o777)
        monkeypatch.setenv("HARNESS_WORKSPACE", "workspace")
        monkeypatch.setenv("HARNESS_CACHE", "cache")
        yield STORE.parent


@contextmanager
def read_only(folder, locks=0o555):
    """Root may write anywhere, so root becomes another user. That user may be unable to import Python's modules."""
    for path in (folder, *folder.rglob("*")):
        path.chmod(locks if "locks" in path.parts else 0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize(("locks", "message"), [(0o555, "cannot write to the workspace"), (0o777, "is read-only")])
def test_a_read_only_workspace_can_be_read_and_buys_nothing(ask, cli, server, folder, locks, message):
    run = ask("--limit", 1).json["run"]
    shown = cli("show", run).out
    with read_only(folder, locks):
        assert cli("show", run).out == shown
        assert message in ask("--limit", 2, code=1).err
        assert message in cli("rescore", run, "--judge", "openai:j", "--base-url", server.url, code=1).err
    assert len(server.requests) == 5


def test_a_read_only_store_of_format_1_is_read_whole_and_left_as_it_is(ask, cli, server, folder):
    ask("--limit", 1, "--workspace", "other")
    views = [("list",), ("show", "api"), ("compare", "api", "frames"), ("annotate", "status", "judging")]
    restore("store-format-1-scenario")
    upgraded = [cli(*view, "--json").json for view in views]

    restore("store-format-1-scenario")
    before = STORE.read_bytes()
    (folder / "locks").mkdir()
    with read_only(folder, locks=0o777):
        assert [cli(*view, "--json").json for view in views] == upgraded
        assert "is read-only" in ask("--limit", 2, code=1).err
    assert (STORE.read_bytes(), len(server.requests)) == (before, 5)


def test_a_list_reads_no_reply_and_works_out_no_interval(ask, cli, monkeypatch):
    run = ask("--limit", 3, "--set", "price.input=1000", "--set", "price.output=2000").json
    monkeypatch.delattr(Workspace, "samples")
    monkeypatch.delattr("harness.core.stats._with_interval")
    listed = cli("list")
    assert f"rouge_l {run['scores']['rouge_l']['value']:.4g}" in listed.out and not listed.err
    assert f"${run['cost']['usd']:g}" in listed.out


def test_reading_runs_imports_no_library_for_scores():
    restore("store-format-2-scenario")
    script = "import sys; from harness.store.workspace import Workspace; print(len(Workspace().runs()), *sys.modules)"
    count, *modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert int(count) > 0 and not {"numpy", "msgspec", "filelock", "harness.core.plugins"} & set(modules)


def test_scores_without_intervals_need_neither_scipy_nor_a_task():
    restore("store-format-2-scenario")
    script = (
        "import sys; from harness.store.workspace import Workspace; store = Workspace(); "
        "print(sum(len(store.scores(run.id, intervals=False)) for run in store.runs()), *sys.modules)"
    )
    count, *modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [(int(count),)] == sql("SELECT count(*) FROM scores")
    assert not {"scipy", "harness.core.plugins"} & set(modules)


def test_the_name_of_several_readings_means_the_one_by_the_tasks_own_reader(ask):
    run = harness.load_run(ask("--limit", 1, "--name", "api").json["run"]).run
    notes = replace(run.provenance, task=replace(run.provenance.task, reader="number"))
    readings = [replace(run, provenance=notes, spec=replace(run.spec, reader=name)) for name in ("answer-1", "number")]
    with Workspace() as store:
        for reading in readings:
            store.save_run(reading)
        assert store.find_run("api").spec.reader == "number"
