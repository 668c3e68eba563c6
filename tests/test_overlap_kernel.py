"""The kernel's own folding and its own reading of JSON equal those of Python, on random and on damaged input."""

import json
import random
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness.data.corpus import open_corpus
from harness.data.shards import ShardError
from harness.overlap.kernel import scan_shard
from harness.overlap.queries import EXACT, FOLDED, Queries, fold_character, query_for
from tests.shards import lines

PIECES = [*["a", "B", "ab", " ", "-"] * 8, "--", " - ", "..", "x" * 70, *map(chr, range(128))]
PIECES += (
    "é É e\u0301 \u0323\u0301 ß ﬁ \ufdfa 布 か \u3099 \u1100 \u1161 한 🫒 ™ \xad \u200b \u2010 \u2013 — “".split() * 2
)
PIECES += ["\xa0", "\x85", "\u2028", "\u3000"]
DAMAGE = [*(bytes([byte]) for byte in b'"\\{}[],: \n\r\t\0u/g\x80\xc0\xe9\xed\xf4\xff'), b"", b"", b"\\u", b"\\ud83d"]
DAMAGE += [b"\\udc00", b"\xed\xa0\x80", b'"text": "a",', b'"n": 1,', b'"te\\u0078t": "b",', b'"m": {"text": "a"},']


def ngrams(texts, longest=5):
    split = [text.split() for text in texts]
    spans = (w[at : at + n] for w in split for n in range(1, longest + 1) for at in range(len(w) - n + 1))
    return Counter(map(" ".join, spans))


def scanned(data, *lists, field="text"):
    Path("c.jsonl").write_bytes(data)
    results = scan_shard(open_corpus("c.jsonl", field).shards[0], lists)
    return [
        +Counter(dict(zip(q.ngrams(), r.counts.tolist(), strict=True))) for q, r in zip(lists, results, strict=True)
    ]


def check_folding(documents, others=(), **options):
    """The n-grams of the other texts are asked for too, as near misses."""
    found, near = (ngrams(map(query_for, texts)) for texts in (documents, others))
    asked = {ngram for ngram in found + near if ngram == ngram.strip(" .")}
    exact = ngrams(documents, 2)
    lists = Queries.of(exact, EXACT), Queries.of(asked, FOLDED)
    assert scanned(lines(documents, **options), *lists) == [exact, Counter({n: found[n] for n in asked})]


@pytest.mark.parametrize("seed", range(20))
def test_folded_counts_equal_a_naive_counters(seed):
    rng = random.Random(seed)
    pieces = [*rng.sample(PIECES, rng.choice([15, 60, len(PIECES)])), "a", " ", "-", "."]
    documents = ["".join(rng.choices(pieces, k=rng.choice([0, 3, 40, 5000]))) for _ in range(8)] + ["a"]
    check_folding(documents, [" ".join(documents).replace("-", "."), "".join(documents)], ensure_ascii=seed % 2)


@pytest.mark.slow
def test_every_character_is_folded_alike():
    characters = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF]
    assert max(len(fold_character(char).encode()) for char in characters) <= 64
    check_folding([f"a{char}b" for char in characters if char.isprintable() or char < "\uffff"], ensure_ascii=False)


@pytest.mark.parametrize(
    "line",
    [
        '{"text":"a b"}',
        '{"kind": "text", "text": "a b", "texts": "a b", "tex": "a b"}\n',
        '{ "text" : "a b" }\r\n',
        '{"text": "a b a b", "text": "a b"}\n',
        '{"meta": {"text": "a b"}, "te\\u0078t": "\\u0061\\tb", "n": [1.5, null]}\n',
    ],
)
def test_only_the_field_is_counted(line):
    assert scanned(line.encode(), Queries.of(["a b"], EXACT)) == [{"a b": 1}]
    assert scanned(line.replace("te", "é").encode(), Queries.of(["a b"], EXACT), field="éxt") == [{"a b": 1}]


def test_damaged_lines_give_the_counts_or_the_error_of_the_plain_reader():
    rng, outcomes = random.Random(0), Counter()
    for _ in range(1500):
        documents = ["".join(rng.choices(PIECES, k=rng.choice([1, 8, 30]))) for _ in range(2)]
        rows = [json.dumps({"u": "/", "text": text}, ensure_ascii=rng.random() < 0.5) for text in documents]
        data = "".join(f"{row}\n" for row in rows).encode()
        at = rng.choice([1, rng.randrange(len(data)), rng.randrange(len(data))])
        Path("c.jsonl").write_bytes(data := data[:at] + rng.choice(DAMAGE) + data[at + rng.randrange(2) :])
        try:
            expected = ngrams(text for text, _ in open_corpus("c.jsonl").shards[0].documents())
        except ShardError as error:
            with pytest.raises(ShardError) as caught:
                scanned(data, Queries.of(["a"], EXACT))
            assert str(caught.value) == str(error)
            outcomes["error"] += 1
        else:
            assert scanned(data, Queries.of([*expected, *ngrams(documents), "a"], EXACT)) == [expected]
            outcomes["counts"] += 1
    assert min(outcomes["error"], outcomes["counts"]) > 200
