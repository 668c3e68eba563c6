"""JSON strings -> the UTF-8 that they stand for, without a Python string in between.

Decoding a document to `str` and encoding it again would take as long as counting in it.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from harness.overlap.simd import PADDING, bytes_within, compiled, copy_64

QUOTE_BYTES = 3
"""Each outer quotation mark becomes the word 0xFF between two spaces."""
_ESCAPED = np.frombuffer(bytes.maketrans(b"bfnrt", b"\b\f\n\r\t"), np.uint8)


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
    """`text` is well-formed JSON strings, end to end. Returns the length written, or -1 for broken Unicode."""
    at, to, end = np.intp(0), np.intp(0), len(text) - PADDING
    while at < end:
        copy_64(text, at, target, to)  # whatever follows the first special byte is overwritten later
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
