"""Counting over a network and in several processes, through faults and interruptions."""

import gzip
import json
import select
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import load_compounds
from harness.data import shards
from harness.overlap import infinigram
from tests.helpers import free_port, read_csv, spawn, wait_until
from tests.shards import lines, scanned, serving


def shard_of(handler):
    """The loopback hub's shard i holds "a b" 2**i times."""
    index = int(handler.path.rpartition(".0")[2][:4])
    return index, gzip.compress(lines([f"a b {n}" for n in range(2**index)]), mtime=0)


def test_streaming_survives_faults_and_names_a_refusal(count, monkeypatch):
    monkeypatch.setattr(shards, "FIRST_BACKOFF", 0.001)
    tries, forbidden = Counter(), {5}

    def respond(handler):
        assert "/datasets/allenai/c4/resolve/1588ec45" in handler.path
        index, body = shard_of(handler)
        tries[index] += 1
        if index in forbidden or tries[index] == 1:
            return (403 if index in forbidden else 503), b"", None
        if index % 2 and handler.headers["Range"]:  # the other shards' server ignores ranges
            return 206, body[int(handler.headers["Range"][6:-1]) :], None
        return 200, body, len(body) // 2 if tries[index] == 2 else None

    with serving(respond) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        run = count("c4:validation", "a b", code=1)
        assert "c4-validation.00005-of-00008.json.gz: HTTP 403" in run.err
        assert run.json["counts"] == {"a b": 255 - 32}
        forbidden.clear()
        assert count("c4:validation", "a b").json["counts"] == {"a b": 255}
        assert set(tries.values()) == {3}

        sample = count("c4:validation", "a b", more=["--shards", 3, "--output", "out.csv"]).json
        assert sample["counts"]["a b"].bit_count() == 3
        assert "only a zero in that part" in sample["scope"]["caveats"][0]
        assert "only a zero in that part" in read_csv("out.csv")[0]["note"]

    with serving(lambda handler: (403, b"", None)) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        assert "\nc4:en:train is a download of over 300 GB" in count("c4", "a b", code=1).err


@pytest.mark.slow
def test_killed_twice_gives_the_counts_of_one_pass(count, monkeypatch):
    served, gate = [], threading.Semaphore(0)

    def respond(handler):
        while not gate.acquire(timeout=0.05):
            if select.select([handler.connection], [], [], 0)[0]:  # the client has gone
                return 500, b"", None
        served.append(shard_of(handler)[0])
        return 200, shard_of(handler)[1], None

    Path("q.txt").write_text("a b")
    with serving(respond) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        for done in (2, 5):
            process = spawn("overlap", "--ngrams", "q.txt", "--corpus", "c4:validation", "--workers", 2)
            gate.release(done - len(served))
            wait_until(lambda: scanned() == done)  # noqa: B023
            process.kill()
            process.communicate(timeout=60)  # returns only when the workers, which share the pipes, are gone too
            time.sleep(0.3)
        gate.release(3)
        assert count("c4:validation", "a b").json["counts"] == {"a b": 255}
    assert sorted(served) == list(range(8))


@pytest.mark.slow
def test_dask_with_a_worker_killed_midway(count, monkeypatch):
    address, asked, killed = f"tcp://127.0.0.1:{free_port()}", [], threading.Event()

    def start(*arguments):
        return subprocess.Popen([sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"])

    def worker():
        return start("worker", address, "--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0")

    def respond(handler):
        asked.append(shard_of(handler)[0])
        if len(asked) == 3:
            processes[1].kill()
            processes.append(worker())
            killed.set()
        return 200, shard_of(handler)[1], None

    processes = [
        start("scheduler", "--port", address.rpartition(":")[2], "--dashboard-address", "127.0.0.1:0"),
        worker(),
    ]
    try:
        with serving(respond) as url:
            monkeypatch.setenv("HF_ENDPOINT", url)
            assert count("c4:validation", "a b", more=["--cluster", address]).json["counts"] == {"a b": 255}
        assert killed.is_set()
        assert asked.count(asked[2]) == 2
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_infini_gram_is_cached_labelled_and_honest(count, monkeypatch):
    monkeypatch.setattr(infinigram, "PAUSE", 0)
    asked = []

    def respond(handler):
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        asked.append(body)
        answer = {"error": "busy"} if body["query"] == "bad one" else {"count": 7 * ("z" not in body["query"])}
        return 200, json.dumps(answer).encode(), None

    with serving(respond) as url:
        for _ in range(2):
            run = count("infini-gram", "a b", "z z", "z z top", "this OR that", more=["--set", f"url={url}"]).json
        assert run["counts"] == {"a b": 7, "z z": 0, "z z top": 0, "this OR that": None}
        assert asked == [{"index": "v4_c4train_llama", "query_type": "count", "query": q} for q in ("a b", "z z")]
        assert "Token-based" in run["scope"]["caveats"][0]
        assert "busy" in count("infini-gram", "bad one", more=["--set", f"url={url}"], code=1).err


@pytest.fixture
def slept(monkeypatch):
    """The pauses before the requests to infini-gram, which take no time."""
    pauses = []
    monkeypatch.setattr(infinigram, "time", SimpleNamespace(sleep=pauses.append))
    return pauses


@pytest.mark.parametrize("status", [403, 429])
def test_a_throttled_infini_gram_is_waited_for_and_then_asked_more_slowly(count, slept, status):
    def respond(handler):
        handler.rfile.read(int(handler.headers["Content-Length"]))
        is_throttled = len(slept) > 1 and sum(slept) < 90
        return (status, b"", None) if is_throttled else (200, b'{"count": 7}', None)

    with serving(respond) as url:
        run = count("infini-gram", "a b", "c d", "e f", more=["--set", f"url={url}"])
    assert run.json["counts"] == {"a b": 7, "c d": 7, "e f": 7}
    assert slept == [0.2, 0.2, 60, 120, 0.8]
    assert f"HTTP {status}, which is how it refuses too many requests. Waiting 60 s" in run.err


def test_an_infini_gram_that_stays_shut_is_given_up_with_the_reason(count, slept):
    def respond(handler):
        handler.rfile.read(int(handler.headers["Content-Length"]))
        return 403, b"", None

    with serving(respond) as url:
        run = count("infini-gram", "a b", more=["--set", f"url={url}"], code=1)
    assert slept == [0.2, 60, 120, 180, 240]
    assert "too many requests. Its answers so far are stored" in run.err


@pytest.mark.parametrize("is_planted", [True, False])
def test_a_runs_parroting_is_tested_on_infini_grams_counts_of_the_exact_words(cli, scored, slept, is_planted):
    def answer(item, *_):
        return f"{item.meta['head']} got from {item.meta['modifier']}"

    def respond(handler):
        query = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))["query"]
        return 200, json.dumps({"count": text.count(query)}).encode(), None

    scored("m", answer, task="ncc", metrics="none")
    text = "\n".join(map(answer, load_compounds("starter-novel").items[::2] if is_planted else ()))
    with serving(respond) as url:
        command = ("overlap", "m", "--corpus", "infini-gram", "--set", f"url={url}")
        found, shown = cli(*command, "--json").json, cli(*command).out
    assert found["runs"][0]["parrots"] == is_planted and "Only the exact words were counted" in shown
    assert f"has {10 * is_planted} of its 20 testable answers word for word" in found["conclusion"]
