"""The counter equals a naive one, whatever the corpus or its form."""

import gzip
import os
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from harness.data import shards
from harness.data.corpus import open_corpus
from harness.overlap import queries
from harness.overlap.kernel import scan_shard
from harness.overlap.queries import EXACT, NORMALIZED, Queries, words
from tests.helpers import read_csv
from tests.shards import lines, scanned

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
    ngrams = ["a b a", *(n for n in near if n.count(" ") + 1 >= shortest and rng.random() < 0.5)]
    asked = Queries.of(ngrams, NORMALIZED if normalize else EXACT)
    [result] = scan_shard(open_corpus("c.jsonl").shards[0], [asked])
    assert result.counts.tolist() == [expected[ngram] for ngram in asked.ngrams()]
    assert result.documents == len(documents)
    assert normalize or result.bytes == sum(len(text.encode()) for text in documents)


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
