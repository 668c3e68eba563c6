"""Count lists of n-grams in one shard. Every executor runs `scan_together`, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from harness.data.shards import Batch, JsonLines, Shard
from harness.overlap import kernel
from harness.overlap.kernel import PADDING, QUOTE_BYTES, unescape
from harness.overlap.queries import FOLDED, NORMALIZED, Queries, normalized
from harness.overlap.spellings import folded

_BETWEEN_DOCUMENTS = b" \xff "
"""A word that no query holds, since UTF-8 never uses that byte. So nothing matches across documents."""
_PAD = b" " * PADDING
_QUERIES_A_BLOCK = 20_000


@dataclass(frozen=True)
class ShardCounts:
    counts: Any
    documents: int
    bytes: int


def _padded(pieces: Sequence[Any], joint: bytes = b"") -> Any:
    return np.frombuffer(bytearray(joint).join([*pieces, _PAD]), np.uint8)


def _split(text: Any) -> tuple[Any, Any]:
    edges = np.empty(len(text), np.int32)
    hashes = np.empty(kernel.find_words(text, edges), np.uint64)
    kernel.hash_words(text, edges, hashes)
    return edges, hashes


def _join(batch: Batch | JsonLines, normalize: bool) -> tuple[Any, int, int]:
    """The batch as one padded text, with its number of documents and of bytes."""
    if isinstance(batch, JsonLines) and not normalize and (strings := batch.escaped()):
        source, marks = _padded(strings), 2 * QUOTE_BYTES * len(strings)
        text = np.empty(len(source) + marks, np.uint8)
        if (length := unescape(source, text)) >= 0:
            text[length : length + PADDING] = 32
            return text[: length + PADDING], len(strings), length - marks
    texts = batch.decoded().texts if isinstance(batch, JsonLines) else batch.texts
    pieces = list(map(normalized if normalize else str.encode, texts))
    return _padded(pieces, _BETWEEN_DOCUMENTS), len(pieces), sum(map(len, pieces))


class Counter:
    def __init__(self, queries: Queries) -> None:
        text = queries.text() + _PAD
        ends = [0]
        lengths = []
        while (end := text.find(b"\n", ends[-1]) + 1) > 0:
            lengths.append(text.count(b" ", ends[-1], end) + 1)
            ends.append(end)
        starts, sizes = np.array(ends, np.int32), np.array(lengths, np.int32)
        self.size, self.sizes = len(sizes), (int(sizes.min()), int(sizes.max()))
        prefixes = int((sizes - self.sizes[0] + 1).sum())
        bits = np.zeros(max(64, prefixes // 4), np.uint64)  # 16 bits a prefix: 2% false survivors
        keys, slots = np.zeros(2 * self.size + 1, np.uint32), np.full(2 * self.size + 1, -1, np.int32)
        for first in range(0, self.size, _QUERIES_A_BLOCK):
            last = min(self.size, first + _QUERIES_A_BLOCK)
            hashes = _split(_padded([text[starts[first] : starts[last]]]))[1]
            kernel.add_queries(hashes, sizes[first:last], first, self.sizes[0], bits, keys, slots)
        self.index = (bits, keys, slots, np.frombuffer(text, np.uint8), starts)

    def add(self, text: Any, counts: Any) -> None:
        edges, hashes = _split(text)
        survivors = (np.arange(len(hashes), dtype=np.uint32), np.zeros(len(hashes), np.uint64))
        kernel.count_block(text, edges, hashes, self.sizes, self.index, counts, survivors)


_counter = lru_cache(maxsize=2)(Counter)  # A pass has a list of n-grams and a list of compounds.


def scan_together(shard: Shard, lists: Sequence[Queries]) -> list[ShardCounts]:
    """The counts of each list, from one reading of the shard."""
    counters = list(map(_counter, lists))
    counts, documents, sizes = [np.zeros(counter.size, np.int64) for counter in counters], 0, [0] * len(lists)
    for batch in shard.batches():
        joined = {normalize: _join(batch, normalize) for normalize in {each.tokens == NORMALIZED for each in lists}}
        for at, queries in enumerate(lists):
            text, its_documents, its_size = joined[queries.tokens == NORMALIZED]
            counters[at].add(_padded([folded(text.tobytes())]) if queries.tokens == FOLDED else text, counts[at])
            sizes[at] += its_size
        documents += its_documents
    return [ShardCounts(found, documents, size) for found, size in zip(counts, sizes, strict=True)]


def scan_shard(shard: Shard, queries: Queries) -> ShardCounts:
    return scan_together(shard, [queries])[0]
