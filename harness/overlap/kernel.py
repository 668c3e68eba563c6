"""The counting kernel. It equals counting the n-grams of `str.split()`, without making a single string.

Nearly every place in a corpus starts no query, so the work is arranged to say "no" cheaply:

1. `find_words` reads 64 bytes at a time into a bit mask of white space. The mask's edges are word edges.
2. `hash_words` turns each word into a number, from its length and its first and last 8 bytes.
3. `count_block` hashes the shortest n-gram at every word, and asks a bit filter that fits in the processor's
   cache whether any query starts like that. Only the survivors grow by a word and ask again.
4. A survivor whose hash is a whole query's is compared with it byte by byte. So hashes can cost time, but
   can never make a count wrong.

Text is UTF-8 with spaces around it, so that wide loads stay inside it. Words are `edges[2i]:edges[2i+1]`.
Loads from scattered places have loops of their own, so that the other loops become vector instructions.
"""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from harness.data.shards import Batch, JsonLines, Shard
from harness.overlap.queries import FOLDED, NORMALIZED, PHRASES, Queries, fold_character, normalized

PADDING = 128
_PAD = b" " * PADDING
_BETWEEN_DOCUMENTS = b" \xff "
"""A word that no query holds, since UTF-8 never uses that byte. So nothing matches across documents."""
_WORDS_A_ROUND = 2048
_ESCAPED = np.array([dict(zip(b'"\\/bfnrt', b'"\\/\b\f\n\r\t', strict=True)).get(byte, 0) for byte in range(256)])
_DIGITS = np.array([b"0123456789abcdef".find(bytes([byte]).lower()) for byte in range(256)])
_SET_BITS = np.array([sorted(range(8), key=lambda bit: ~byte >> bit & 1) for byte in range(256)], np.uint32)
"""For each value of a byte, eight numbers that begin with the places of its set bits."""
_BIT_COUNTS = np.array([byte.bit_count() for byte in range(256)], np.uint8)
_FOLDS, _FOLD_SIZES = np.zeros(64 * 0x110000, np.uint8), np.full(0x110000, -1, np.int8)
"""The UTF-8 that each character is folded to, from when it is first met. Only the written pages take up memory."""
_64_BYTES, _8_NUMBERS = ir.VectorType(ir.IntType(8), 64), ir.VectorType(ir.IntType(32), 8)
_ONE = np.uint64(1)
_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio


class ShardCounts(NamedTuple):
    counts: Any
    documents: int
    bytes: int


def scan_shard(shard: Shard, lists: Sequence[Queries]) -> list[ShardCounts]:
    """The counts of each list, from one reading of the shard. Every worker runs this, and nothing else."""
    counters = list(map(_counter, lists))
    counts, documents, sizes = [np.zeros(counter.size, np.int64) for counter in counters], 0, [0] * len(lists)
    for batch in shard.batches():
        joined = {normalize: _join(batch, normalize) for normalize in {each.tokens == NORMALIZED for each in lists}}
        split: dict[tuple[bool, bool], Any] = {}
        for at, (queries, counter) in enumerate(zip(lists, counters, strict=True)):
            text, its_documents, its_size = joined[queries.tokens == NORMALIZED]
            if (how := (queries.tokens == NORMALIZED, counter.is_folded)) not in split:
                split[how] = (text := _fold(text) if counter.is_folded else text), *_split(text, counter.is_folded)
            scratch = np.empty((3, _WORDS_A_ROUND + 8), np.uint32), np.empty(_WORDS_A_ROUND + 64, np.uint8)
            count_block(*split[how], counter.is_folded, counter.index, counts[at], *scratch)
            sizes[at] += its_size
        documents += its_documents
    return [ShardCounts(found, documents, size) for found, size in zip(counts, sizes, strict=True)]


class _QueryCounter:
    """A list of queries as the filters and the hash table that `count_block` reads."""

    def __init__(self, queries: Queries) -> None:
        text, self.is_folded = _padded([queries.text()]), queries.tokens in (FOLDED, PHRASES)
        line_ends = np.flatnonzero(text == 10).astype(np.uint32)
        edges, hashes = _split(text, self.is_folded)
        lengths = np.diff(np.searchsorted(edges, line_ends, "right"), prepend=0) // 2
        self.size, shortest = len(lengths), int(lengths.min())
        entries = ((lengths - shortest + 1).sum(), self.size)
        filters = (np.zeros(max(4096, each // 2), np.uint32) for each in entries)  # 16 bits each: 2% false survivors
        self.index = (shortest, int(lengths.max()), *filters, np.zeros((2 * self.size + 1, 4), np.uint32), text)
        add_queries(edges, hashes, lengths, self.index)


_counter = lru_cache(maxsize=3)(_QueryCounter)  # A pass has lists of n-grams, of phrases and of compounds.


def _padded(pieces: Sequence[Any], joint: bytes = b"") -> Any:
    return np.frombuffer(bytearray(joint).join([_PAD, *pieces, _PAD]), np.uint8)


def _split(text: Any, is_folded: bool) -> tuple[Any, Any]:
    edges = np.empty(len(text), np.uint32)
    hashes = np.empty(find_words(text, edges, is_folded), np.uint32)
    hash_words(text, edges, hashes, *np.empty((2, 512), np.uint64))
    return edges[: 2 * len(hashes)], hashes


def _join(batch: Batch, normalize: bool) -> tuple[Any, int, int]:
    """The batch as one padded text, with its number of documents and of bytes. Only Python names a bad line."""
    if isinstance(batch, JsonLines) and not normalize:
        for block in batch.forms():
            length, documents = read_lines(text := _padded([block]), batch.field.encode(errors="surrogatepass"))
            if documents:
                text[length : length + PADDING] = 32
                with suppress(UnicodeDecodeError):
                    _wide(text := text[: length + PADDING])
                    return text, documents, length - 8 - documents * len(_BETWEEN_DOCUMENTS)
    pieces = [normalized(text) if normalize else text.encode() for text, _ in batch]
    return _padded(pieces, _BETWEEN_DOCUMENTS), len(pieces), sum(map(len, pieces))


def _wide(text: Any) -> str:
    """The stretches outside ASCII, with a space after each. Decoding them checks that the whole is UTF-8."""
    wide = np.empty(2 * len(text), np.uint8)
    return str(wide[: cut_wide(text, wide)].data, "utf-8")


def _fold(text: Any) -> Any:
    """Fold each character, as `query_for` does."""
    codes = np.frombuffer(unicodedata.normalize("NFC", _wide(text)).encode("utf-32-le"), np.uint32)
    for code in set(codes[_FOLD_SIZES.take(codes) < 0].tolist()):
        folded = fold_character(chr(code)).encode()
        _FOLDS.data[64 * code : 64 * code + len(folded)], _FOLD_SIZES[code] = folded, len(folded)
    target = np.empty(len(text) + _FOLD_SIZES.take(codes).sum() + 64, np.uint8)
    return target[: fold_text(text, codes, _FOLDS, _FOLD_SIZES, target)]


def compiled(function: Any) -> Any:
    """Without numba's runtime: nothing here allocates, and its reference counting would double the time."""
    try:
        return njit(cache=True, nogil=True, _nrt=False)(function)
    except RuntimeError:  # No folder for numba's cache is writable.
        return njit(nogil=True, _nrt=False)(function)


def _address(call: Any, kind: Any, first: int = 0) -> Any:
    """Of the array and the position that are an intrinsic's arguments `first` and the next."""
    context, builder, signature, arguments = call
    array = context.make_array(signature.args[first])(context, builder, arguments[first])
    return builder.bitcast(builder.gep(array.data, [arguments[first + 1]]), kind.as_pointer())


def _load(call: Any, kind: Any, first: int = 0) -> Any:
    return call[1].load(_address(call, kind, first), align=1)


@intrinsic  # type: ignore[untyped-decorator]
def eight_bytes(_context: Any, text: Any, at: Any) -> Any:
    return types.uint64(text, types.intp), lambda *call: _load(call, ir.IntType(64))


@intrinsic  # type: ignore[untyped-decorator]
def bytes_within(_context: Any, text: Any, at: Any, low: Any, high: Any) -> Any:
    """Bit i says whether low <= text[at + i] <= high. LLVM picks the processor's vector instructions."""
    if not isinstance(low, types.IntegerLiteral) or not isinstance(high, types.IntegerLiteral):
        return None

    def build(*call: Any) -> Any:
        shifted = call[1].sub(_load(call, _64_BYTES), _64_BYTES(low.literal_value))
        within = call[1].icmp_unsigned("<=", shifted, _64_BYTES(high.literal_value - low.literal_value))
        return call[1].bitcast(within, ir.IntType(64))

    return types.uint64(text, types.intp, low, high), build


@intrinsic  # type: ignore[untyped-decorator]
def differences(_context: Any, text: Any, at: Any, other: Any, to: Any) -> Any:
    def build(*call: Any) -> Any:
        differs = call[1].icmp_unsigned("!=", _load(call, _64_BYTES), _load(call, _64_BYTES, 2))
        return call[1].bitcast(differs, ir.IntType(64))

    return types.uint64(text, types.intp, other, types.intp), build


@intrinsic  # type: ignore[untyped-decorator]
def copy_64(_context: Any, text: Any, at: Any, target: Any, to: Any) -> Any:
    def build(*call: Any) -> None:
        call[1].store(_load(call, _64_BYTES), _address(call, _64_BYTES, 2), align=1)

    return types.void(text, types.intp, target, types.intp), build


@intrinsic  # type: ignore[untyped-decorator]
def add_to_8(_context: Any, numbers: Any, at: Any, target: Any, to: Any, added: Any) -> Any:
    """`target[to : to + 8] = numbers.flat[at : at + 8] + added`, for numbers of 32 bits."""

    def build(*call: Any) -> None:
        builder, zeros = call[1], _8_NUMBERS(None)
        spread = builder.shuffle_vector(builder.insert_element(zeros, call[3][4], ir.IntType(32)(0)), zeros, zeros)
        builder.store(builder.add(_load(call, _8_NUMBERS), spread), _address(call, _8_NUMBERS, 2), align=1)

    return types.void(numbers, types.intp, target, types.intp, types.uint32), build


@compiled
def _list_bits(mask: Any, base: int, places: Any, found: int) -> int:
    """Append `base` plus the place of each set bit. A loop over the bits would often be mispredicted."""
    for shift in range(0, 64, 8):
        byte = mask >> np.uint64(shift) & np.uint64(255)
        add_to_8(_SET_BITS, 8 * np.intp(byte), places, found, np.uint32(base + shift))
        found += _BIT_COUNTS[byte]
    return found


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
def find_words(text: Any, edges: Any, is_folded: bool) -> int:
    """In folded text, hyphens and barriers count as spaces here. Only `_spells` tells them from spaces."""
    found, space_before = np.intp(0), _ONE
    for base in range(0, len(text) - PADDING + 1, 64):
        suspects = bytes_within(text, base, 0xC2, 0xC2) | bytes_within(text, base, 0xE1, 0xE3)
        while suspects and not is_folded:
            _blank_wide_space(text, base + np.intp(trailing_zeros(suspects)))
            suspects &= suspects - _ONE
        spaces = bytes_within(text, base, 9, 13) | bytes_within(text, base, 28, 32)
        if is_folded:
            spaces |= bytes_within(text, base, 45, 46)
        found = _list_bits(spaces ^ (spaces << _ONE | space_before), base, edges, found)
        space_before = spaces >> np.uint64(63)
    return int(found // 2)


@compiled
def hash_words(text: Any, all_edges: Any, all_hashes: Any, heads: Any, tails: Any) -> None:
    for first in range(0, len(all_hashes), len(heads)):
        hashes, edges = all_hashes[first : first + len(heads)], all_edges[2 * first :]
        for word in range(len(hashes)):
            heads[word], tails[word] = eight_bytes(text, edges[2 * word]), eight_bytes(text, edges[2 * word + 1] - 8)
        for word in range(len(hashes)):
            size = np.uint64(edges[2 * word + 1] - edges[2 * word])
            surplus = np.uint64(64) - np.uint64(8) * min(size, np.uint64(8))  # bits that are outside the word
            head, tail = heads[word] << surplus, tails[word] >> surplus
            hashes[word] = ((head ^ head >> np.uint64(31)) + tail + size) * _MIX >> np.uint64(32)


@compiled
def _extend(prefix: Any, word: Any) -> Any:
    return np.uint32((np.uint32(prefix ^ prefix >> np.uint32(15)) + word) * np.uint32(0x9E3779B1))


@compiled
def _place(value: Any, size: int) -> Any:
    """One of `size` places, from a hash's high bits."""
    return np.uint64(value) * np.uint64(size) >> np.uint64(32)


@compiled
def _filter_bits(value: Any) -> Any:
    """Two bits of one cell: a Bloom filter that needs a single load."""
    return np.uint32(np.uint32(1 << (value & 31)) | np.uint32(1 << (value >> 5 & 31)))


@compiled
def add_queries(edges: Any, hashes: Any, lengths: Any, index: Any) -> None:
    """Enter each query's prefixes in one filter, and the whole in the other. Its row has its hash, number and edges."""
    (shortest, _, prefixes, wholes, table, _), word = index, 0
    for query, length in enumerate(lengths):
        value = np.uint32(0)
        for size in range(1, length + 1):
            value = _extend(value, hashes[word + size - 1])
            if size >= shortest:
                prefixes[_place(value, len(prefixes))] |= _filter_bits(value)
        wholes[_place(value, len(wholes))] |= _filter_bits(value)
        row = np.intp(_place(value, len(table)))
        while table[row, 3]:
            row = np.intp(row + 1 if row + 1 < len(table) else 0)
        table[row, 0], table[row, 1] = value, query
        table[row, 2], table[row, 3] = edges[2 * word], edges[2 * (word + length) - 1]
        word += length


@compiled
def _spells(text: Any, start: int, end: int, is_folded: bool, queries: Any, at: int, stop: int) -> bool:
    """Whether the words and barriers in `text[start:end]`, joined by single spaces, are `queries[at:stop]`."""
    if end - start == stop - at <= np.intp(trailing_zeros(differences(text, start, queries, at))):
        return True
    after_gap = False
    for place in range(start, end):
        byte = text[place]
        if is_folded and byte == 45:  # The first hyphen of a dash is a barrier, and any other is a space.
            before, after = text[place - 1], text[place + 1]
            byte = 46 if (after == 45 and before != 45) or before == after == 32 else 32
        if 9 <= byte <= 13 or 28 <= byte <= 32:
            after_gap = True
            continue
        is_barrier = is_folded and byte == 46
        is_spaced = after_gap or is_barrier
        if (is_spaced and queries[at] != 32) or queries[at + is_spaced] != byte:
            return False
        at, after_gap = at + is_spaced + 1, is_barrier
    return at == stop


@compiled
def _sift(bits: Any, values: Any, size: int, passed: Any, kept: Any) -> int:
    """List in `kept` which of the first `size` values the filter lets through, and return how many."""
    for at in range(size):
        kept[at] = bits[_place(values[at], len(bits))]
    for at in range(size):
        passed[at] = (kept[at] & _filter_bits(values[at])) == _filter_bits(values[at])
    passed[size : size + 64] = 0
    found = np.intp(0)
    for base in range(0, size, 64):
        found = _list_bits(bytes_within(passed, base, 1, 1), base, kept, found)
    return int(found)


@compiled
def count_block(
    text: Any, edges: Any, hashes: Any, is_folded: bool, index: Any, counts: Any, scratch: Any, passed: Any
) -> None:
    shortest, longest, prefixes, wholes, table, queries = index
    places, values, kept = scratch[0], scratch[1], scratch[2]  # The first two are the survivors' positions and hashes.
    for first in range(0, len(hashes) - shortest + 1, _WORDS_A_ROUND):
        alive = min(_WORDS_A_ROUND, len(hashes) - shortest + 1 - first)
        for at in range(alive):
            places[at], values[at] = first + at, _extend(np.uint32(0), hashes[np.uintp(first + at)])
        for offset in range(first + 1, first + shortest):
            for at in range(alive):
                values[at] = _extend(values[at], hashes[np.uintp(offset + at)])
        for size in range(shortest, longest + 1):
            alive = _sift(prefixes, values, alive, passed, kept)
            for at in range(alive):
                places[at], values[at] = places[kept[at]], values[kept[at]]
            if not alive:
                break
            likely = _sift(wholes, values, alive, passed, kept)
            for at in range(likely):  # Without a branch, the processor fetches many queries into its cache at once.
                passed[at] = queries[table[_place(values[kept[at]], len(table)), 2]]
            for at in kept[:likely]:
                start, end = np.intp(edges[2 * places[at]]), np.intp(edges[2 * (places[at] + size) - 1])
                row = np.intp(_place(values[at], len(table)))
                while table[row, 3]:
                    spelling = np.intp(table[row, 2]), np.intp(table[row, 3])
                    if table[row, 0] == values[at] and _spells(text, start, end, is_folded, queries, *spelling):
                        counts[table[row, 1]] += 1
                        break
                    row = np.intp(row + 1 if row + 1 < len(table) else 0)
            alive -= places[alive - 1] + size == len(hashes)
            for at in range(alive):
                values[at] = _extend(values[at], hashes[np.uintp(places[at] + size)])


@compiled
def cut_wide(text: Any, wide: Any) -> int:
    length = 0
    for base in range(0, len(text) - PADDING, 64):
        mask = bytes_within(text, base, 0x80, 0xFE)
        while mask:
            at = base + np.intp(trailing_zeros(mask))
            wide[length], wide[length + 1] = text[at], 32
            length += 1 if 0x80 <= text[at + 1] <= 0xFE else 2
            mask &= mask - _ONE
    return length


@compiled
def fold_text(text: Any, codes: Any, folds: Any, sizes: Any, target: Any) -> int:
    """Copy the text with the folds of `codes` in place of what `cut_wide` cut, and fold ASCII. Returns the length."""
    at, to, code = np.intp(0), np.intp(0), np.intp(0)
    while at < len(text) - 64:
        copy_64(text, at, target, to)
        plain = np.intp(trailing_zeros(bytes_within(text, at, 0x80, 0xFE)))
        at, to = at + plain, to + plain
        if plain < 64:
            while 0x80 <= text[at] <= 0xFE:
                at += 1
            while codes[code] != 32:
                copy_64(folds, 64 * codes[code], target, to)
                code, to = code + 1, to + sizes[codes[code]]
            code += 1
    for place in range(to):  # This is `fold_character` without a table or a branch, for vector instructions.
        byte, lower = target[place], np.uint8(target[place] | 32)
        is_space = (np.uint8(byte - 9) < np.uint8(5)) | (np.uint8(byte - 28) < np.uint8(5)) | (byte == 95)
        stays = (np.uint8(byte - 48) < np.uint8(10)) | (byte == 45) | (byte > 127)
        other = byte if stays else np.uint8(32) if is_space else np.uint8(46)
        target[place] = lower if np.uint8(lower - 97) < np.uint8(26) else other
    target[to : to + 64] = 32
    return int(to + 64)


@compiled
def _escaped_unit(text: Any, at: int) -> int:
    """The number that a `\\uXXXX` here stands for. It is negative if anything else stands here."""
    value: Any = 0 if text[at] == 92 and text[at + 1] == 117 else -1
    for digit in range(at + 2, at + 6):
        value = value << 4 | _DIGITS[text[digit]]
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
def _read_string(text: Any, at: int, to: int) -> tuple[int, int]:
    """Write the UTF-8 of the JSON string that starts here. Returns where both end, or zeros for a bad string."""
    at += text[at] == 32
    if text[at] != 34:
        return 0, 0
    at += 1
    while at < len(text) - PADDING:
        copy_64(text, at, text, to)  # Whatever follows the first special byte is overwritten later.
        special = bytes_within(text, at, 34, 34) | bytes_within(text, at, 92, 92) | ~bytes_within(text, at, 32, 254)
        plain: Any = np.intp(trailing_zeros(special))
        at, to = at + plain, to + plain
        if not special:
            continue
        if text[at] == 34:
            return at + 1, to
        if text[at] == 92 and _ESCAPED[text[at + 1]]:
            text[to], at, to = _ESCAPED[text[at + 1]], at + 2, to + 1
            continue
        code, at = _escaped_unit(text, at), at + 6
        if 0xD800 <= code <= 0xDBFF and 0xDC00 <= _escaped_unit(text, at) <= 0xDFFF:
            code, at = 0x10000 + ((code - 0xD800) << 10) + _escaped_unit(text, at) - 0xDC00, at + 6
        if code < 0 or 0xD800 <= code <= 0xDFFF:
            break
        to += _put(text, to, code)
    return 0, 0


@compiled
def read_lines(text: Any, field: bytes) -> tuple[int, int]:
    """Overwrite JSON lines, from byte 8 on, with their texts. Returns the end and their number, or zeros on failure.

    It reads only the plainest JSON lines, which are objects of strings with at most a space after a colon or comma.
    Decoding a document to `str` and encoding it again would take as long as counting in it.
    """
    at, to, documents = np.intp(PADDING), np.intp(8), 0
    while at < len(text) - PADDING:
        found, opener = 0, 123  # {
        while text[at] == opener:
            at, end = _read_string(text, at + 1, to)
            if not at or text[at] != 58:  # :
                return 0, 0
            is_wanted = end - to == len(field)
            for place in range(len(field)):
                is_wanted = is_wanted and text[to + place] == field[place]
            at, end = _read_string(text, at + 1, to)
            if not at:
                return 0, 0
            if is_wanted:
                text[end], text[end + 1], text[end + 2] = 32, 0xFF, 32
                to, found = end + 3, found + 1
            opener = 44  # ,
        if found != 1 or text[at] != 125 or text[at + 1] != 10:  # }
            return 0, 0
        at, documents = at + 2, documents + 1
    return int(to), documents
