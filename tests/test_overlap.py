"""The counter equals a naive one, whatever the corpus, its form, or the interruptions."""

import gzip
import json
import os
import select
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.data import download, shards
from harness.data.corpus import open_corpus
from harness.overlap import infinigram, queries
from harness.overlap.counter import scan_shard
from harness.overlap.queries import Queries, words
from harness.store.workspace import Workspace
from tests.helpers import free_port, read_csv, spawn, wait_until, write_csv

SPACES = [chr(code) for code in range(0x3001) if chr(code).isspace()]
WORDS = [
    "a",
    "b",
    "A",
    "a,",
    "é",
    "布",
    "🫒",
    '"',
    "\\",
    "\\n",
    "/",
    "\0",
    "\b",
    "\u200b",
    "\u2019",
    "à",
    "ß",
    "\u0800",
]
WORDS += ["12345678", "123456789", "abcdefgh1abcdefgh", "abcdefgh2abcdefgh", "x" * 70]
DOCUMENT = st.lists(st.sampled_from(WORDS + SPACES + [" "] * 25 + ["a ", "b "] * 10), max_size=60).map("".join)


def lines(documents, **options):
    return "".join(json.dumps({"url": "a b", "text": text}, **options) + "\n" for text in documents).encode()


def naive(documents, normalize=False):
    split = [words(text, normalize) for text in documents]
    return Counter(" ".join(w[at : at + n]) for w in split for n in range(1, 14) for at in range(len(w) - n + 1))


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(DOCUMENT | st.text(), min_size=1, max_size=5), st.booleans(), st.booleans(), st.randoms())
def test_fast_path_equals_a_naive_counter(monkeypatch, documents, normalize, escape, rng):
    monkeypatch.setattr(shards, "BLOCK_BYTES", rng.choice([16, 200, 2**18]))
    Path("c.jsonl").write_bytes(lines(documents, ensure_ascii=escape))
    expected = naive(documents, normalize)
    near = naive([" ".join(documents), " ".join(documents).replace("1a", "2a"), "a b a"], normalize)
    shortest = rng.randint(1, 3)
    asked = Queries.of(["a b a", *(n for n in near if n.count(" ") + 1 >= shortest and rng.random() < 0.5)], normalize)
    result = scan_shard(open_corpus("c.jsonl").shards[0], asked)
    assert result.counts.tolist() == [expected[ngram] for ngram in asked.ngrams()]
    assert result.documents == len(documents)
    assert normalize or result.bytes == sum(len(text.encode()) for text in documents)


@pytest.fixture
def count(cli):
    def run(corpus, *ngrams, more=(), code=0):
        Path("q.txt").write_text("\n".join(ngrams), encoding="utf-8")
        return cli("overlap", "--ngrams", "q.txt", "--corpus", corpus, "--workers", 1, "--json", *more, code=code)

    return run


def test_the_known_traps(count):
    documents = ["x y z x y z", "a a a a", "end of", "the start", "snowball fights", "no\xa0break\nhere", "Big, DOG"]
    Path("c.jsonl").write_bytes(lines([*documents, "lone \ud83d half"]))
    asked = {"x y z": 2, "a a": 3, "of the": 0, "ball fight": 0, "no break here": 1, "big dog": 0, "half lone": 0}
    assert count("c.jsonl", *asked, more=["--output", "out.csv"]).json["counts"] == asked
    assert read_csv("out.csv") == [{"ngram": ngram, "count": str(n)} for ngram, n in asked.items()]
    assert count("c.jsonl", "big  dog!", more=["--normalize"]).json["counts"] == {"big dog!": 1}


def test_every_format_gives_the_same_counts(count):
    import pyarrow.parquet
    from backports import zstd

    documents = ["olive oil and olive oil", "olive", "oil olive oil"]
    text = "\r\n".join(documents).encode("utf-8-sig")
    Path("all/sub").mkdir(parents=True)
    forms = {"a.jsonl": lines(documents), "b.json.gz": gzip.compress(lines(documents)), "c.txt": text}
    forms |= {"d.jsonl.zst": zstd.compress(lines(documents)), "sub/e.txt.gz": gzip.compress(text), "README.txt": text}
    for name, data in forms.items():
        Path("all", name).write_bytes(data)
    pyarrow.parquet.write_table(pyarrow.table({"text": documents}), "all/f.parquet")
    Path("set").mkdir()
    for name in ("train-0.jsonl", "train-1.jsonl"):
        Path("set", name).write_bytes(lines(documents))
    found = [
        count(corpus, "olive oil").json["counts"]["olive oil"] for corpus in ("all", "all/*.json*", "datasets:set")
    ]
    assert found == [18, 9, 6]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (gzip.compress(lines(["a b"] * 500))[:-12], "truncated"),
        (gzip.compress(lines(["a b"] * 2) + b"\n{oops\n"), "line 4: not valid JSON"),
        (gzip.compress(lines(["a b"]) + b'{"text": null}\n'), "line 2: no text"),
        (gzip.compress(lines(["a b"]) + b'{"text": "\xe9t\xe9"}\n'), "line 2: not valid JSON"),
        (gzip.compress(lines(["a b", "x" * 18 * 2**20]), 1), "line 2: longer than the limit of 16 MB"),
        (b"<html>", "not the gzip"),
    ],
    ids=range(6),
)
def test_a_bad_shard_is_named_and_the_totals_are_partial(count, data, cause):
    Path("good.json.gz").write_bytes(gzip.compress(lines(["a b"])))
    Path("bad.json.gz").write_bytes(data)
    run = count("*.json.gz", "a b", "c d", more=["--output", "out.csv"], code=1)
    assert "bad.json.gz" in run.err
    assert cause in run.err
    assert (run.json["complete"], run.json["scope"]["partial"]) == (False, True)
    assert [(row["count"], row["at_least"]) for row in read_csv("out.csv")] == [("", "1"), ("", "0")]
    assert "no shard could be counted" in count("bad.json.gz", "a b", code=1).err


def scanned():
    with Workspace() as store:
        return store.db.query("SELECT count(*) FROM shard_counts")[0][0]


def test_old_counts_answer_only_the_same_shard_and_query(count):
    Path("c.jsonl").write_bytes(lines(["a b c"]))
    count("c.jsonl", "a b", "b c")
    assert (count("c.jsonl", "b c").json["counts"], scanned()) == ({"b c": 1}, 1)
    assert (count("c.jsonl", "a b c").json["counts"], scanned()) == ({"a b c": 1}, 2)
    before = Path("c.jsonl").stat()
    Path("c.jsonl").write_bytes(lines(["a x c"]))
    os.utime("c.jsonl", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert count("c.jsonl", "a b", "b c").json["counts"] == {"a b": 0, "b c": 0}


def test_oversized_queries_are_refused(count, monkeypatch):
    assert "line 2: has 14 words" in count("c4", "a b", "w " * 14, code=2).err
    monkeypatch.setattr(queries, "MOST_QUERIES", 2)
    assert "limit of 2" in count("c4", "a b", "b c", "c d", code=2).err


@contextmanager
def serving(respond):
    """`respond(handler)` gives a status, a body, and how many of its bytes are really sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, sent = respond(self)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:sent])

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def shard_of(handler):
    """The loopback hub's shard i holds "a b" 2**i times."""
    index = int(handler.path.rpartition(".0")[2][:4])
    return index, gzip.compress(lines([f"a b {n}" for n in range(2**index)]), mtime=0)


def test_streaming_survives_faults_and_names_a_refusal(count, monkeypatch):
    monkeypatch.setattr(download, "FIRST_BACKOFF", 0.001)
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
        assert count("c4", "a b", code=1).err.startswith("c4:en:train is a download of over 300 GB")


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


def test_a_runs_shares_spans_compounds_and_verdicts(cli):
    write_csv("data.csv", [("olive oil", "oil of olives"), ("moon soup", "soup of the moon")])
    write_csv("out.csv", [("olive oil", "oil made from ripe olives"), ("moon soup", "soup that moons like")])
    Path("c.txt").write_text("oil made from\n" * 6 + "made from ripe olives\nolive oil of olives\n")
    cli("score", "--task", "nci", "--data", "data.csv", "--predictions", "out.csv", "--metrics", "none", "--name", "m")
    [run] = cli("overlap", "m", "--corpus", "c.txt", "--json").json["runs"]
    assert run["groups"]["all"]["shares"]["3"] == {"ngrams": 5, "0": 40, "1-5": 40, ">5": 20}
    assert run["groups"]["references"]["found_whole"] == 50
    assert [row["longest_span"] for row in run["paraphrases"]] == ["made from ripe olives", ""]
    assert run["compounds"] == {"olive oil": 1, "moon soup": 0}

    cli("annotate", "create", "m", "--votes", 1)
    cli("annotate", "export", "--output", "sheet.csv")
    write_csv("v.csv", [(row["id"], "oil" in row["compound"]) for row in read_csv("sheet.csv")], ("id", "annotator"))
    cli("annotate", "import", "v.csv")
    sections = cli("report", "--output", "site", "--json").json["sections"]
    [run] = next(section for name, section in sections.items() if name.startswith("overlap"))["runs"]
    assert [run["groups"][group]["shares"]["3"]["0"] for group in ("correct", "incorrect")] == [0, 100]
    assert "m, judged incorrect" in Path("site/index.html").read_text()
