"""What the cache and the hub's cache hold: WikiText, and values that may be damaged."""

import hashlib
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet
import pytest
from huggingface_hub import constants

from harness.core.records import file_sha256
from harness.data import shards
from harness.data.corpus import fingerprint_file, named_corpora, open_corpus
from harness.data.shards import detokenise
from harness.probes.contexts import Search, find_contexts
from harness.store.cache import BlobCache

TOKENISED = " The child 's ice @-@ cream cost $ 1 @,@ 200 @.@ 50 ( or so ) , they said . \n"
PLAIN = "The child's ice-cream cost $1,200.50 (or so), they said."


@pytest.mark.parametrize(
    ("tokenised", "plain"),
    [
        (TOKENISED, PLAIN),
        (" = = Early life = = \n", "Early life"),
        (
            "He didn 't say \" the dogs ' bed \" ; 5 % did . Then he left .",
            "He didn't say \"the dogs' bed\"; 5% did. Then he left.",
        ),
        ("a .45 pistol", "a .45 pistol"),
    ],
)
def test_detokenising(tokenised, plain):
    assert detokenise(tokenised) == plain


class _Hub(BaseHTTPRequestHandler):
    """Serves one file under every name, after as many rate limits as the server has left."""

    def do_HEAD(self):
        self.server.asked += 1
        limited, self.server.limits = self.server.limits > 0, self.server.limits - 1
        body = b"" if limited else Path("served").read_bytes()
        self.send_response(429 if limited else 200)
        self.send_header("RateLimit", '"resolvers";r=0;t=240' if limited else '"resolvers";r=9;t=240')
        self.send_header("X-Repo-Commit", named_corpora()["wikitext-103"]["revision"])
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.asked, server.limits, server.url = 0, 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        for name, value in (
            ("ENDPOINT", server.url),
            ("HUGGINGFACE_CO_URL_TEMPLATE", template),
            ("HF_HUB_CACHE", str(tmp_path / "hub")),
            ("HF_HUB_DISABLE_IMPLICIT_TOKEN", True),
        ):
            monkeypatch.setattr(constants, name, value)
        yield server
        server.shutdown()


def sentences(corpus, word):
    return [span.sentence for span in find_contexts([open_corpus(corpus)], Search(5, words=(word,)))[word]]


def test_wikitext_is_detokenised_and_then_needs_no_network(hub):
    pyarrow.parquet.write_table(pyarrow.table({"text": [TOKENISED]}), "served")
    assert open_corpus("wikitext-103").download and not hub.asked
    assert sentences("wikitext-103", "ice cream") == [PLAIN]
    hub.asked = 0
    assert sentences("wikitext-103", "ice cream") == sentences("wikitext-103", "child") == [PLAIN]
    assert (hub.asked, open_corpus("wikitext-103").download) == (0, "")


def test_a_stream_waits_until_the_hubs_rate_limit_ends(hub, monkeypatch):
    Path("served").write_bytes(b"text")
    hub.limits, waits = 2, []
    monkeypatch.setattr(shards, "time", SimpleNamespace(sleep=waits.append))
    with shards.Download("shard", f"{hub.url}/shard") as stream:
        assert (stream.read(), waits) == (b"text", [241, 241])


@pytest.mark.parametrize("damage", [b"\xff\xfe" * 32, b"0" * 64, b""])
def test_a_damaged_fingerprint_is_computed_again(monkeypatch, damage):
    (path := Path("corpus.txt")).write_text("word " * 300_000)
    monkeypatch.setattr("harness.data.corpus.time", SimpleNamespace(time=lambda: 2**40))
    fingerprint_file(path)
    [memo] = Path("cache/fingerprints").iterdir()
    memo.write_bytes(damage)
    assert fingerprint_file(path) == file_sha256(path)


def _overwrite_values(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE blobs SET value = x'fffe80'")


@pytest.mark.parametrize(
    "damage",
    [
        _overwrite_values,
        lambda path: path.write_bytes(b"\xff" * 9000),
        lambda path: path.write_bytes(path.read_bytes()[:8192].ljust(path.stat().st_size, b"\xff")),
        lambda path: path.write_bytes(path.read_bytes().replace(b"dog", b"cat")),
    ],
    ids=["values", "whole file", "pages", "letters"],
)
def test_damaged_values_are_computed_again(damage):
    first = sentences("starter", "dog")
    assert len(first) == 4 and sentences("starter", "dog") == first
    [path] = Path("cache/contexts").iterdir()
    damage(path)
    assert sentences("starter", "dog") == sentences("starter", "dog") == first


def test_a_value_without_a_checksum_is_computed_again():
    with BlobCache("kind", "signature") as cache:
        cache.put([("key", b"value")])
    with closing(sqlite3.connect(cache.path)) as db, db:
        db.execute("DROP TABLE checks")
    with BlobCache("kind", "signature") as cache:
        assert cache.present(["key"]) == set()
