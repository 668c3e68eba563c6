import csv
import gzip
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import harness
from harness import ModelSpec, Options

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
FILES = ROOT / "tests/fixtures/files"
"""Model-written files, each in a form that once was misread."""
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STORE = Path("workspace/harness.sqlite")


def spawn(*arguments, **options):
    command = [sys.executable, "-m", "harness", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def write_csv(name, rows, header=("compound", "paraphrase")):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return Path(name)


def read_csv(name):
    with Path(name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def perfect(item, index):
    return item.references[index]


def poor(item, index):
    return f"{item.meta['head']} number {index}"


def sql(statement):
    with closing(sqlite3.connect(STORE, timeout=30)) as connection, connection:
        return connection.execute(statement).fetchall()


def restore(fixture, store=STORE):
    store.parent.mkdir(exist_ok=True)
    store.write_bytes(gzip.decompress((ROOT / f"tests/fixtures/{fixture}.sqlite.gz").read_bytes()))


def texts(run):
    return {item.input: outputs for item, outputs in harness.load_run(run.json["run"]).outputs}


def resign(run, name):
    sql(f"UPDATE scores SET signature = 'other' WHERE run = '{run['run']}' AND name = '{name}'")


def loaded(name, **options):
    from harness.models.registry import load_model  # A release that is being recorded may have it elsewhere.

    model = load_model(ModelSpec(name, Options({"max_tokens": 8, **options}), one_line=False))
    model.load()
    return model
