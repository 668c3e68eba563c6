import gc
import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from harness import load_compounds
from harness.cli.main import app
from harness.core.records import digest
from harness.models import executor
from tests.helpers import SHARED, free_port, perfect, poor, spawn, write_csv
from tests.scripted import Scripted

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
USERS_VARIABLES = ("OPENAI_", "AZURE_", "HARNESS_", "ARGILLA_")
MEMORY = Path("/dev/shm")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """The quick tests keep their files in memory if there is room, so that no commit of SQLite waits for a disk."""
    is_free = not config.option.basetemp and config.option.markexpr == "not slow"
    if is_free and os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 4 * 2**30:
        folder = tempfile.TemporaryDirectory(prefix="pytest-", dir=MEMORY)
        config.option.basetemp = folder.name
        config.add_cleanup(folder.cleanup)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Libraries make millions of objects that never die, and searching them for garbage took an eighth of the time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own workspace, cache and folder, and none of the user's keys."""
    for name in [name for name in os.environ if name.startswith(USERS_VARIABLES) or "API_KEY" in name]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HARNESS_WORKSPACE", str(tmp_path / "workspace"))
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(executor, "FIRST_BACKOFF", 0.01)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shared(monkeypatch):
    if not (SHARED / "data" / "nci").is_dir():
        pytest.skip("needs the authors' data in ../shared")
    monkeypatch.setenv("HARNESS_DATA", str(SHARED / "data"))
    return SHARED


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli():
    def invoke(*arguments, code=0):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == code, result.stdout + result.stderr
        return Finished(result.exit_code, result.stdout, result.stderr)

    return invoke


@pytest.fixture
def server():
    with Scripted() as scripted:
        yield scripted


@pytest.fixture
def ask(cli, server):
    """Run the scripted endpoint on the starter set. Later arguments override these."""

    def run(*arguments, code=0):
        return cli(*server.command(), *arguments, code=code)

    return run


@pytest.fixture
def scored(cli):
    """Store a run on the starter set whose outputs are `write(item, index)`, and return its JSON."""

    def store(name, write, *more, samples=2, code=0, task="nci", metrics="meteor,rouge_l"):
        items = load_compounds("starter" if task == "nci" else "starter-novel").items
        rows = [(item.input, write(item, index)) for item in items for index in range(samples)]
        path = write_csv(f"{digest(name)}.csv", [row for row in rows if row[1] is not None])
        command = ("score", "--task", task, "--data", "starter", "--metrics", metrics, "--json")
        return cli(*command, "--predictions", path, "--name", name, *more, code=code).json

    return store


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"]))
        launched.close()


@pytest.fixture
def study(cli, scored):
    scored("good", perfect)
    scored("bad", poor)
    return cli("annotate", "create", "good", "bad", "--compounds", 12, "--name", "main", "--json").json


@pytest.fixture
def serve():
    """Start `annotate serve`, always on the same port. Returns the process, and its crowd's link or its links."""
    processes, port = [], free_port()

    def start(*arguments):
        processes.append(process := spawn("annotate", "serve", "--port", port, "--json", *arguments))
        text = ""
        while not text.endswith("\n}\n"):
            line = process.stdout.readline()
            assert line, process.stderr.read()
            text += line
        return process, json.loads(text).get("link") or json.loads(text)["links"]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def count(cli):
    def run(corpus, *ngrams, more=(), code=0):
        Path("q.txt").write_text("\n".join(ngrams), encoding="utf-8")
        return cli("overlap", "--ngrams", "q.txt", "--corpus", corpus, "--workers", 1, "--json", *more, code=code)

    return run
