"""The counting kernel. It equals counting the n-grams of `str.split()`, without making a single string.

Nearly every place in a corpus starts no query, so the work is arranged to say "no" cheaply:

1. `find_words` reads 64 bytes at a time into a bit mask of white space. The mask's edges are word edges.
2. `hash_words` turns each word into a number, from its length and its first and last 8 bytes.
3. `count_block` hashes the shortest n-gram at every word, and asks a bit filter that fits in the processor's
   cache whether any query starts like that. Only the survivors grow by a word and ask again.
4. A survivor whose hash is a whole query's is compared with it byte by byte. So hashes can cost time, but
   can never make a count wrong.

Text is padded UTF-8. Words are `edges[2i]:edges[2i+1]`.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from harness.overlap.simd import PADDING, bytes_within, compiled, eight_bytes

_ONE = np.uint64(1)
_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio
_MIX_TAIL = np.uint64(0xD6E8FEB86659FD93)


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
        for at in range(alive):  # no branch depends on the data: each is written, and few are kept
            value = _extend(values[at], hashes[np.uintp(places[at] + size - 1)])
            places[np.uintp(kept)], values[np.uintp(kept)] = places[at], value
            kept += (bits[_place(value, len(bits))] & _filter_bits(value)) == _filter_bits(value)
        alive = kept
        for at in range(alive):
            query = _find_query(text, edges, np.intp(places[at]), size, values[at], index)
            if query >= 0:
                counts[query] += 1
