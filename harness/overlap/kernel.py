"""The counting kernel. It equals counting the n-grams of `str.split()`, without making a single string.

Nearly every place in a corpus starts no query, so the work is arranged to say "no" cheaply:

1. `find_words` reads 64 bytes at a time into a bit mask of white space. The mask's edges are word edges.
2. `hash_words` turns each word into a number, from its length and its first and last 8 bytes.
3. `count_block` hashes the shortest n-gram at every word, and asks a bit filter that fits in the processor's
   cache whether any query starts like that. Only the survivors grow by a word and ask again.
4. A survivor whose hash is a whole query's is compared with it byte by byte. So hashes can cost time, but
   can never make a count wrong.

Text is UTF-8 that ends in PADDING spaces, so that wide loads stay inside it. Words are `edges[2i]:edges[2i+1]`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from harness.data.shards import Batch, JsonLines, Shard
from harness.overlap.queries import FOLDED, NORMALIZED, Queries, folded, normalized

PADDING = 128
QUOTE_BYTES = 3
"""Each outer quotation mark becomes the word 0xFF between two spaces."""
_ESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)
_BETWEEN_DOCUMENTS = b" \xff "
"""A word that no query holds, since UTF-8 never uses that byte. So nothing matches across documents."""
_PAD = b" " * PADDING
_QUERIES_A_BLOCK = 20_000
_ONE = np.uint64(1)
_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
_MIX_TAIL = np.uint64(0xD6E8FEB86659FD93)


@dataclass(frozen=True)
class ShardCounts:
    counts: Any
    documents: int
    bytes: int


def scan_shard(shard: Shard, lists: Sequence[Queries]) -> list[ShardCounts]:
    """The counts of each list, from one reading of the shard. Every worker runs this, and nothing else."""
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


class _QueryCounter:
    """A list of queries as the filter and the hash table that `count_block` reads."""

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
            add_queries(hashes, sizes[first:last], first, self.sizes[0], bits, keys, slots)
        self.index = (bits, keys, slots, np.frombuffer(text, np.uint8), starts)

    def add(self, text: Any, counts: Any) -> None:
        edges, hashes = _split(text)
        survivors = (np.arange(len(hashes), dtype=np.uint32), np.zeros(len(hashes), np.uint64))
        count_block(text, edges, hashes, self.sizes, self.index, counts, survivors)


_counter = lru_cache(maxsize=2)(_QueryCounter)  # A pass has a list of n-grams and a list of compounds.


def _padded(pieces: Sequence[Any], joint: bytes = b"") -> Any:
    return np.frombuffer(bytearray(joint).join([*pieces, _PAD]), np.uint8)


def _split(text: Any) -> tuple[Any, Any]:
    edges = np.empty(len(text), np.int32)
    hashes = np.empty(find_words(text, edges), np.uint64)
    hash_words(text, edges, hashes)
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


def compiled(function: Any) -> Any:
    """Without numba's runtime: nothing here allocates, and its reference counting would double the time."""
    try:
        return njit(cache=True, nogil=True, _nrt=False)(function)
    except RuntimeError:  # No folder for numba's cache is writable.
        return njit(nogil=True, _nrt=False)(function)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any, first: int = 0) -> Any:
    """Of the array and the position that are arguments `first` and the next."""
    array = context.make_array(signature.args[first])(context, builder, arguments[first])
    return builder.bitcast(builder.gep(array.data, [arguments[first + 1]]), kind.as_pointer())


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    return builder.load(_address(context, builder, signature, arguments, kind), align=1)


@intrinsic  # type: ignore[untyped-decorator]
def eight_bytes(_context: Any, text: Any, at: Any) -> Any:
    return types.uint64(text, types.intp), lambda *call: _load(*call, ir.IntType(64))  # type: ignore[call-arg]


@intrinsic  # type: ignore[untyped-decorator]
def bytes_within(_context: Any, text: Any, at: Any, low: Any, high: Any) -> Any:
    """Bit i says whether low <= text[at + i] <= high. LLVM picks the processor's vector instructions."""
    if not isinstance(low, types.IntegerLiteral) or not isinstance(high, types.IntegerLiteral):
        return None
    vector = ir.VectorType(ir.IntType(8), 64)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        shifted = builder.sub(_load(context, builder, signature, arguments, vector), vector([low.literal_value] * 64))
        within = builder.icmp_unsigned("<=", shifted, vector([high.literal_value - low.literal_value] * 64))
        return builder.bitcast(within, ir.IntType(64))

    return types.uint64(text, types.intp, low, high), build


@intrinsic  # type: ignore[untyped-decorator]
def copy_64(_context: Any, text: Any, at: Any, target: Any, to: Any) -> Any:
    vector = ir.VectorType(ir.IntType(8), 64)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        call = (context, builder, signature, arguments, vector)
        builder.store(_load(*call), _address(*call, first=2), align=1)

    return types.void(text, types.intp, target, types.intp), build


@compiled
def _blank_wide_space(text: Any, at: int) -> None:
    """If one of the non-ASCII characters that `str.split` splits on starts here, overwrite it with spaces."""
    if text[at] == 0xC2:
        if text[at + 1] == 0x85 or text[at + 1] == 0xA0:
            text[at] = text[at + 1] = 32
        return
    code = (text[at] & 0x0F) << 12 | (text[at + 1] & 0x3F) << 6 | text[at + 2] & 0x3F
    if 0x2000 <= code <= 0x200A or code in (0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000):
        text[at] = text[at + 1] = text[at + 2] = 32


@compiled
def find_words(text: Any, edges: Any) -> int:
    found, space_before = 0, _ONE
    for base in range(0, len(text) - PADDING + 1, 64):
        suspects = bytes_within(text, base, 0xC2, 0xC2) | bytes_within(text, base, 0xE1, 0xE3)
        while suspects:
            _blank_wide_space(text, base + np.intp(trailing_zeros(suspects)))
            suspects &= suspects - _ONE
        spaces = bytes_within(text, base, 9, 13) | bytes_within(text, base, 28, 32)
        changes = spaces ^ (spaces << _ONE | space_before)
        space_before = spaces >> np.uint64(63)
        while changes:
            edges[np.uintp(found)] = base + np.intp(trailing_zeros(changes))
            found += 1
            changes &= changes - _ONE
    return found // 2


@compiled
def hash_words(text: Any, edges: Any, hashes: Any) -> None:
    for word in range(len(hashes)):
        start, end = edges[2 * word], edges[2 * word + 1]
        surplus = np.uint64(8 * max(0, 8 - (end - start)))  # bits that belong to the next word
        head, tail = eight_bytes(text, start) << surplus, eight_bytes(text, max(start, end - 8)) << surplus
        mixed = (head ^ head >> np.uint64(32)) * _MIX + (tail + np.uint64(end - start)) * _MIX_TAIL
        hashes[word] = mixed ^ mixed >> np.uint64(29)


@compiled
def _extend(prefix: Any, word: Any) -> Any:
    return (prefix + word) * _MIX


@compiled
def _place(value: Any, size: int) -> Any:
    """One of `size` places, from a hash's high bits."""
    return (value >> np.uint64(32)) * np.uint64(size) >> np.uint64(32)


@compiled
def _filter_bits(value: Any) -> Any:
    """Two bits of one 64-bit cell: a Bloom filter that needs a single load."""
    return _ONE << (value >> np.uint64(20) & np.uint64(63)) | _ONE << (value >> np.uint64(26) & np.uint64(63))


@compiled
def add_queries(hashes: Any, lengths: Any, first: int, shortest: int, bits: Any, keys: Any, slots: Any) -> None:
    """Enter every prefix of each query in the filter, and the whole query in the hash table."""
    word = 0
    for query, length in enumerate(lengths):
        value = np.uint64(0)
        for size in range(1, length + 1):
            value = _extend(value, hashes[word])
            word += 1
            if size >= shortest:
                bits[_place(value, len(bits))] |= _filter_bits(value)
        slot = np.intp(_place(value, len(slots)))
        while slots[slot] >= 0:
            slot = np.intp(slot + 1 if slot + 1 < len(slots) else 0)
        keys[slot], slots[slot] = np.uint32(value >> np.uint64(8)), first + query


@compiled
def _same_words(text: Any, edges: Any, word: int, size: int, queries: Any, at: int, stop: int) -> bool:
    """Whether these words, joined by single spaces, are `queries[at:stop]`, which ends in a newline."""
    for each in range(word, word + size):
        start, end = edges[2 * each], edges[2 * each + 1]
        if at + end - start >= stop or queries[at + end - start] not in (32, 10):
            return False
        for offset in range(0, end - start, 8):
            surplus = np.uint64(8 * max(0, 8 - (end - start - offset)))
            if (eight_bytes(text, start + offset) ^ eight_bytes(queries, at + offset)) << surplus:
                return False
        at += end - start + 1
    return at == stop


@compiled
def _find_query(text: Any, edges: Any, word: int, size: int, value: Any, index: Any) -> int:
    """The number of the query that these words spell, or -1."""
    _, keys, slots, queries, starts = index
    slot, key = np.intp(_place(value, len(slots))), np.uint32(value >> np.uint64(8))
    while slots[slot] >= 0:
        query = slots[slot]
        if keys[slot] == key and _same_words(text, edges, word, size, queries, starts[query], starts[query + 1]):
            return int(query)
        slot = np.intp(slot + 1 if slot + 1 < len(slots) else 0)
    return -1


@compiled
def count_block(
    text: Any, edges: Any, hashes: Any, sizes: tuple[int, int], index: Any, counts: Any, survivors: Any
) -> None:
    """`survivors` is scratch space, with an entry a word: the positions in order, and a zero for each."""
    bits, (shortest, longest), (places, values) = index[0], sizes, survivors
    alive = max(0, len(hashes) - shortest + 1)
    for offset in range(shortest - 1):
        for word in range(alive):
            values[word] = _extend(values[word], hashes[np.uintp(word + offset)])
    for size in range(shortest, longest + 1):
        while alive and places[alive - 1] + size > len(hashes):
            alive -= 1
        kept = 0
        for at in range(alive):  # No branch depends on the data: each is written, and few are kept.
            value = _extend(values[at], hashes[np.uintp(places[at] + size - 1)])
            places[np.uintp(kept)], values[np.uintp(kept)] = places[at], value
            kept += (bits[_place(value, len(bits))] & _filter_bits(value)) == _filter_bits(value)
        alive = kept
        for at in range(alive):
            query = _find_query(text, edges, np.intp(places[at]), size, values[at], index)
            if query >= 0:
                counts[query] += 1


@compiled
def _hex(text: Any, at: int) -> int:
    value: Any = 0
    for digit in range(at, at + 4):
        value = 16 * value + (np.intp(text[digit]) & 15) + 9 * (np.intp(text[digit]) >> 6)
    return int(value)


@compiled
def _put(target: Any, to: int, code: int) -> int:
    """Write a code point as UTF-8, and return its length."""
    size = 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    target[to] = code if size == 1 else (0xF00 >> size) & 0xFF | code >> 6 * (size - 1)
    for place in range(1, size):
        target[to + place] = 0x80 | code >> 6 * (size - 1 - place) & 0x3F
    return size


@compiled
def _character_length(text: Any, at: int) -> int:
    """Of the non-ASCII character here, or 0 if it is not valid UTF-8 (RFC 3629, section 4)."""
    first = text[at]
    size = 2 + (first >= 0xE0) + (first >= 0xF0)
    low = 0xA0 if first == 0xE0 else 0x90 if first == 0xF0 else 0x80
    high = 0x9F if first == 0xED else 0x8F if first == 0xF4 else 0xBF
    valid = 0xC2 <= first <= 0xF4 and low <= text[at + 1] <= high
    for place in range(2, size):
        valid = valid and 0x80 <= text[at + place] <= 0xBF
    return size if valid else 0


@compiled
def unescape(text: Any, target: Any) -> int:
    """Write the UTF-8 of well-formed JSON strings that stand end to end. Returns its length, or -1 for broken Unicode.

    Decoding a document to `str` and encoding it again would take as long as counting in it.
    """
    at, to, end = np.intp(0), np.intp(0), len(text) - PADDING
    while at < end:
        copy_64(text, at, target, to)  # Whatever follows the first special byte is overwritten later.
        special = bytes_within(text, at, 34, 34) | bytes_within(text, at, 92, 92) | bytes_within(text, at, 128, 255)
        plain = np.intp(trailing_zeros(special))
        at, to = at + plain, to + plain
        if not special:
            continue
        if text[at] == 34:
            target[to], target[to + 1], target[to + 2] = 32, 255, 32
            read, written = 1, QUOTE_BYTES
        elif text[at] != 92:
            read = written = _character_length(text, at)
            if not read:
                return -1
            copy_64(text, at, target, to)
        elif text[at + 1] != 117:  # not "u"
            target[to], read, written = _ESCAPED[text[at + 1]], 2, 1
        else:
            code, read = _hex(text, at + 2), 6
            if 0xD800 <= code <= 0xDFFF:
                low = _hex(text, at + 8) if text[at + 6] == 92 and text[at + 7] == 117 else 0
                if code > 0xDBFF or not 0xDC00 <= low <= 0xDFFF:
                    return -1
                code, read = 0x10000 + ((code - 0xD800) << 10) + low - 0xDC00, 12
            written = _put(target, to, code)
        at, to = at + read, to + written
    return int(to)
