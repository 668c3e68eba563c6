"""A file of static vectors as an encoder, and the reader of word2vec's text and binary formats and GloVe's text."""

import bz2
import gzip
import lzma
import re
import zlib
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from harness.core.errors import InputError, brief, listing
from harness.core.text import counted, tidy
from harness.data.corpus import fingerprint_file
from harness.models.names import STATIC
from harness.probes.contexts import Span, fold

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive. Unpack it",
    b"\xba\x16\x4f\x2f": "a whole fastText model. Give its .vec file",
    b"\x1f\x8b": "compressed with gzip, so its name must end in .gz",
    b"\x80": "a model that Python pickled. In gensim, write it with save_word2vec_format",
    b"\x93NUMPY": "an array without its words",
    b"\xff\xfe": "UTF-16 text. Save it as UTF-8",
    b"\xfe\xff": "UTF-16 text. Save it as UTF-8",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
}
_HEADER = re.compile(rb"\s*(\d+)\s+(\d+)\s*")
_BLOCK = 2**20


@dataclass(frozen=True)
class VectorFile:
    rows: dict[str, int]
    """Each word's row in `vectors`, in the file's order."""
    vectors: Any
    warnings: Sequence[str]


class StaticEncoder:
    """One layer, in which a word has the same vector in every sentence. Several words get their mean vector."""

    layers = range(1)

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"{STATIC}:{path}: no such file. Give a file of word2vec or GloVe vectors")
        self._path = path
        self.name = f"{STATIC}:{path}"
        self.identity = {"provider": STATIC, "model": "file", "revision": fingerprint_file(path)[:16]}
        self._respelt: dict[str, str] = {}
        """Each word that was found only in another case, with the file's spelling."""

    @cached_property
    def _file(self) -> VectorFile:
        return read_vectors(self._path)

    @cached_property
    def _by_fold(self) -> dict[str, str]:
        """Of several spellings this is the first, which in the usual files is the commonest."""
        return {fold(word): word for word in reversed(self._file.rows)}

    def entry(self, phrase: str) -> str | None:
        """The file's own word for a word or a phrase, such as olive_oil for "olive oil"."""
        words = re.split(r"[ _-]+", phrase := tidy(phrase))
        spellings = ["_".join(words), "-".join(words), " ".join(words)]
        spellings.insert(len(spellings) if " " in phrase else 0, phrase)
        if exact := next((each for each in spellings if each in self._file.rows), None):
            return exact
        if other := next((self._by_fold[fold(each)] for each in spellings if fold(each) in self._by_fold), None):
            self._respelt[phrase] = other
        return other

    def rows(self, text: str) -> list[int]:
        """The row of each word's vector. It is empty unless every word has one."""
        if text in self._file.rows:
            return [self._file.rows[text]]
        entries = [self.entry(word) for word in text.split()]
        return [self._file.rows[entry] for entry in entries if entry] if all(entries) else []

    def sized_vectors(self, spans: Sequence[Span], layers: Sequence[int]) -> tuple[Any, Any]:
        table = self._file.vectors
        vectors, sizes = np.empty((len(spans), len(layers), table.shape[1]), np.float32), np.zeros(len(spans))
        for at, span in enumerate(spans):
            if span.part != "inside":
                raise InputError(f"this probe reads the sentence around a word, which {self.name} has no vector for")
            if not (rows := self.rows(span.text)):
                raise InputError(f"{self._path}: has no vector for {span.text!r}")
            vectors[at], sizes[at] = table[rows].mean(axis=0), len(rows)
        return vectors, sizes

    def contents(self) -> str:
        """What the file holds. Its first words show a user why those of the data are not found."""
        first = [repr(word[:30]) for word in islice(self._file.rows, 5)]
        return (
            f"{self._path.name} has {counted(len(self._file.rows), 'word')}, starting with {listing(first) or 'none'}"
        )

    def warnings(self) -> list[str]:
        pairs = [f"{word} as {entry}" for word, entry in sorted(self._respelt.items())]
        respelt = f"took a vector in another case for {len(pairs):,} of the words: {listing(pairs, 5)}"
        return [*self._file.warnings, *([respelt] if pairs else [])]


def read_vectors(path: Path) -> VectorFile:
    """The file may be compressed, if its name ends in .gz, .bz2 or .xz."""
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            return _checked(path, *_read(path, file))
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {brief(error)}") from error


def _read(path: Path, file: IO[bytes]) -> tuple[list[str], Any]:
    start = file.read(_BLOCK)
    file.seek(0)
    lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
    number, first = next(lines, (0, b""))
    if not (first := first.removeprefix(b"\xef\xbb\xbf")):
        raise InputError(f"{path}: the file is empty")
    for mark, what in _OTHER_FORMATS.items():
        if start.startswith(mark):
            raise InputError(f"{path}: is not a word2vec or GloVe file, but {what}")
    if not (header := _HEADER.fullmatch(first)):
        return _read_text(path, chain([(number, first)], lines), _trailing_numbers(first.split()[1:]))
    count, width = map(int, header.groups())
    if not 1 < width < _BLOCK // 8:
        raise InputError(f"{path}, line {number}: the header's {width} cannot be a number of dimensions")
    if not (second := next(lines, None)):
        raise InputError(f"{path}: has a header and no vectors")
    if _trailing_numbers(second[1].split()[1:]) != width and _has_raw_floats(start, width):
        words, vectors = _read_binary(path, file, width)
    else:
        words, vectors = _read_text(path, chain([second], lines), width)
    if len(words) != count:
        raise InputError(
            f"{path}, line {number}: the header promises {count:,} vectors, but the file has {len(words):,}. "
            "If the file was cut on purpose, correct or remove that line"
        )
    return words, vectors


def _has_raw_floats(start: bytes, width: int) -> bool:
    """Whether what follows the first word is no text. A text file with a bad first row must not be read as floats."""
    numbers = start.partition(b"\n")[2].partition(b" ")[2][: max(4 * width, 32)]
    return bool(re.search("[\x00-\x08\x0e-\x1f\ufffd].", numbers.decode(errors="replace"), re.DOTALL))


def _trailing_numbers(fields: Sequence[bytes]) -> int:
    for count, field in enumerate(reversed(fields)):
        try:
            float(field)
        except ValueError:
            return count
    return len(fields)


def _read_text(path: Path, lines: Iterable[tuple[int, bytes]], width: int) -> tuple[list[str], Any]:
    """gensim's own reader names no line in its errors, and fails on GloVe's words that hold a space."""
    words, numbers = [], array("f")
    for number, line in lines:
        fields = line.split()
        word = fields[: len(fields) - width]
        try:
            if width < 2 or len(fields) <= width or _trailing_numbers(word[1:]):
                raise ValueError
            numbers.fromlist(list(map(float, fields[-width:])))
        except ValueError:
            raise InputError(f"{path}, line {number}: {_fault(line, width)}") from None
        words.append(b" ".join(word).decode(errors="replace"))
    return words, np.frombuffer(numbers, np.float32).reshape(len(words), width)


def _fault(line: bytes, width: int) -> str:
    found, start = _trailing_numbers(line.split()[1:]), line[:40].decode(errors="replace").strip()
    wanted = f"{width} numbers" if width > 1 else "its numbers"
    if re.search(rb"\d,-?\d", line):
        advice = ". Numbers need a decimal point, and no commas between them"
    elif re.search(rb"[\x00-\x08]", line):
        advice = ". A binary file needs a first line with its numbers of words and dimensions"
    else:
        advice = ". If a phrase ends in a number, join its words with _" if found > width else ""
    has = f"{counted(found, 'number')} in {start!r}"
    return f"expected a word and {wanted} with spaces between them, but found {has}{advice}"


def _read_binary(path: Path, file: IO[bytes], width: int) -> tuple[list[str], Any]:
    """gensim's own reader stops at the header's count without a word, however much of the file is left."""
    file.seek(0)
    if file.readline().endswith(b"\r\n"):
        raise InputError(
            f"{path}: is binary, but its line ends were converted, which spoils it. Copy it again as binary"
        )
    entry = re.compile(rb"\n?([^ ]*+) (.{%d})" % (4 * width), re.DOTALL)
    words, numbers, rest = [], bytearray(), b""
    while len(rest) < _BLOCK and (block := file.read(_BLOCK)):
        rest, at = rest + block, 0
        while found := entry.match(rest, at):
            words.append(found[1].decode(errors="replace"))
            numbers += found[2]
            at = found.end()
        rest = rest[at:]
    if rest.strip():
        raise InputError(f"{path}: is cut short or damaged after {counted(len(words), 'vector')}")
    return words, np.frombuffer(numbers, "<f4").reshape(len(words), width)


def _checked(path: Path, words: Sequence[str], vectors: Any) -> VectorFile:
    """A word that stands twice keeps its first vector. A vector of zeros has no direction, so it counts as absent."""
    squares = np.einsum("wd,wd->w", vectors, vectors)
    if len(bad := np.flatnonzero(~np.isfinite(squares))):
        raise InputError(f"{path}: the vector of {words[bad[0]]!r} holds NaN, or a number that is too large")
    rows, repeated = dict[str, int](), []
    for row in np.flatnonzero(squares).tolist():
        if rows.setdefault(words[row], row) != row:
            repeated.append(words[row])
    zeros = [words[row] for row in np.flatnonzero(squares == 0).tolist()]
    doubts = (
        ("left out {} for a word that already has one", "vector", repeated),
        ("left out {} of only zeros", "vector", zeros),
        ("cannot look up {} with bytes that are not UTF-8", "word", [word for word in rows if "\ufffd" in word]),
    )
    warnings = [
        f"{path.name}: {text.format(counted(len(own), noun))} ({listing(own, 3)})" for text, noun, own in doubts if own
    ]
    return VectorFile(rows, vectors, warnings)
