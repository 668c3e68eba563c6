"""A store that is missing, damaged, full or read-only."""

import os
import sqlite3
import tempfile
from pathlib import Path

import pytest

from harness import HarnessError
from harness.store.workspace import Workspace
from tests.helpers import STORE, sql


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
