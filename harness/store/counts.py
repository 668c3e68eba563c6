"""N-gram counts in the workspace. A scan is dear, so they are kept here and not in the cache."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from harness.store.workspace import Workspace


class NgramCounts:
    def __init__(self, store: Workspace) -> None:
        self.store, self.db = store, store.db

    def add_shard(self, shard: str, ngrams: tuple[str, str, bytes], counts: Any, documents: int, size: int) -> None:
        """`ngrams` is a list's id, tokenisation and packed text; `counts` is in that list's order."""
        packed = zlib.compress(counts.astype("<i8").tobytes(), 1)
        with self.db.transaction() as db:
            if not db.execute("SELECT 1 FROM ngram_lists WHERE id = ?", ngrams[:1]).fetchall():
                db.execute("INSERT INTO ngram_lists VALUES (?, ?, ?)", ngrams)
            row = (shard, ngrams[0], documents, size, packed)
            db.execute("INSERT OR IGNORE INTO shard_counts VALUES (?, ?, ?, ?, ?)", row)

    def lists(self, tokens: str, shards: Iterable[str]) -> Iterator[tuple[str, bytes, set[str]]]:
        """Each list that was counted in any of these shards: its id, its packed text, and those shards."""
        counted_in = defaultdict(set)
        sql = "SELECT list, shard FROM shard_counts JOIN ngram_lists ON list = id WHERE shard IN ({}) AND tokens = ?"
        for name, shard in self.db.by_keys(sql, shards, tokens):
            counted_in[name].add(shard)
        for name in sorted(counted_in, key=lambda name: -len(counted_in[name])):
            [packed] = self.db.column("SELECT ngrams FROM ngram_lists WHERE id = ?", (name,))
            yield name, packed, counted_in[name]

    def shard(self, shard: str, ngrams: str) -> tuple[Any, int, int]:
        sql = "SELECT counts, documents, bytes FROM shard_counts WHERE shard = ? AND list = ?"
        [(packed, documents, size)] = self.db.query(sql, (shard, ngrams))
        return np.frombuffer(zlib.decompress(packed), "<i8"), documents, size

    def from_service(self, service: str) -> dict[str, tuple[int, bool]]:
        rows = self.db.query("SELECT ngram, count, approximate FROM service_counts WHERE service = ?", (service,))
        return {ngram: (count, bool(approximate)) for ngram, count, approximate in rows}

    def add_from_service(self, service: str, ngram: str, count: int, approximate: bool) -> None:
        self.db.write("INSERT OR REPLACE INTO service_counts VALUES (?, ?, ?, ?)", (service, ngram, count, approximate))

    def save_overlap(self, run: str, key: str, scope: Mapping[str, Any], counts: Mapping[str, int | None]) -> None:
        row = (run, key, json.dumps(scope), zlib.compress(json.dumps(counts).encode()))
        self.db.write("INSERT OR REPLACE INTO overlaps VALUES (?, ?, ?, ?)", row)

    def overlaps(self) -> Iterator[tuple[str, str, dict[str, Any], dict[str, int | None]]]:
        for run, key, scope, counts in self.db.query("SELECT run, corpus, scope, counts FROM overlaps ORDER BY rowid"):
            with self.store.sparing("overlap count of run", run):
                yield run, key, json.loads(scope), json.loads(zlib.decompress(counts))
