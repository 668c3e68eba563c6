"""Reading one shard of a corpus as batches of documents, in constant memory. Shards can be pickled."""

import io
import json
import re
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError, MissingExtraError, brief
from harness.core.extras import require
from harness.core.progress import log
from harness.core.text import well_formed

BLOCK_BYTES = 2**18
"""Small enough that a block stays in the processor's cache through all the steps."""
MOST_LINE_BYTES = 16 * 2**20
_ROWS_A_BATCH = 256
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
ATTEMPTS = 6
FIRST_BACKOFF = 1.0
LONGEST_WAIT = 600
_WAIT_WORTH_TELLING = 10

DETOKENISER = "wikitext-1"
"""This is part of a shard's fingerprint. Change it with the rules below."""
_HEADING = re.compile(r"(?:= )+(.*?)(?: =)+")
_JOINED = re.compile(r" @([-.,])@ ")
_QUOTED = re.compile(r'" ([^"]*?) "')
_SPACE_BEFORE = re.compile(r" (?=[.,;:!?%)\]]+(?:[ \"]|$)|['’](?:s|t|re|ve|d|ll|m)\b|n['’]t\b)|(?<=s) (?=['’] )")
_SPACE_AFTER = re.compile(r"(?<=[(\[]) |(?<=[$£€]) (?=\d)")

Batch = Iterable[tuple[str, Any]]
"""Documents: each one's text, with its value in the one other field that was asked for, or None."""


class ShardError(HarnessError):
    """This shard cannot be read; the others may be fine."""


@dataclass(frozen=True)
class JsonLines:
    """A batch of whole JSON lines, which are decoded only when asked."""

    block: bytes
    name: str
    line: int
    field: str
    extra: str | None

    def forms(self) -> Iterator[bytes]:
        """The lines as they are, and then, unless one is bad, with nothing but the text's field, still escaped."""
        import msgspec

        yield self.block
        with suppress(ValueError, RecursionError):
            yield msgspec.json.Encoder().encode_lines(_decoder(self.field, None, raw=True).decode_lines(self.block))

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        try:
            rows = _decoder(self.field, self.extra, raw=False).decode_lines(self.block)
        except (ValueError, RecursionError):  # Going line by line names the bad one. json takes lone surrogates too.
            return (self._parse(line, at) for at, line in enumerate(self.block.split(b"\n"), self.line) if line.strip())
        return ((row.text, getattr(row, "extra", None)) for row in rows)

    def _parse(self, line: bytes, number: int) -> tuple[str, Any]:
        try:
            row = json.loads(line.decode())
        except (ValueError, RecursionError) as error:
            raise ShardError(f"{self.name}, line {number}: not valid JSON: {brief(error)}") from error
        return _document(row, self.field, self.extra, f"{self.name}, line {number}")


@dataclass(frozen=True)
class Shard(ABC):
    name: str
    fingerprint: str
    field: str
    """The field that holds a document's text."""

    def documents(self, extra: str | None = None) -> Iterator[tuple[str, Any]]:
        return chain.from_iterable(self.batches(extra))

    def batches(self, extra: str | None = None) -> Iterator[Batch]:
        try:
            yield from self._batches(extra)
        except MissingExtraError as error:
            raise ShardError(str(error)) from error
        except HarnessError:
            raise
        except EOFError as error:
            raise ShardError(f"{self.name}: truncated: it ends in the middle of its compressed data") from error
        except Exception as error:
            raise ShardError(f"{self.name}: cannot be read: {type(error).__name__}: {brief(error)}") from error

    @abstractmethod
    def _batches(self, extra: str | None) -> Iterator[Batch]: ...

    def _from_rows(self, rows: Iterable[Any], extra: str | None) -> Iterator[Batch]:
        numbered = enumerate(rows, 1)
        while batch := list(islice(numbered, _ROWS_A_BATCH)):
            yield [_document(row, self.field, extra, f"{self.name}, row {number}") for number, row in batch]

    def _from_parquet(self, path: str, extra: str | None) -> Iterator[Batch]:
        import pyarrow.parquet

        file = pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        columns = [name for name in (self.field, extra) if name in file.schema_arrow.names] or None
        batches = file.iter_batches(_ROWS_A_BATCH, columns=columns, use_threads=False)
        return self._from_rows(chain.from_iterable(batch.to_pylist() for batch in batches), extra)

    def _from_stream(self, raw: Any, extra: str | None) -> Iterator[Batch]:
        """JSON lines, or text with one document a line. The first bytes tell the compression."""
        magic = raw.peek(4)[:4]
        if magic.startswith(b"\x1f\x8b"):
            raw = import_module("isal.igzip" if find_spec("isal") else "gzip").open(raw, "rb")  # isal is only quicker.
        elif magic == b"\x28\xb5\x2f\xfd":
            require_zstd(self.name)
            raw = import_module(_ZSTD).open(raw, "rb")
        elif self.name.lower().endswith((".gz", ".zst", ".zstd")):
            raise ShardError(f"{self.name}: is empty, or not the gzip or zstd data that its name promises")
        with raw as stream:
            line, is_json = 1, format_of(self.name) == "json"
            while block := stream.read(BLOCK_BYTES):
                block += (rest := stream.readline(MOST_LINE_BYTES))
                if len(rest) == MOST_LINE_BYTES:
                    line += block.count(b"\n", 0, -1)
                    raise ShardError(f"{self.name}, line {line}: longer than the limit of {MOST_LINE_BYTES >> 20} MB")
                block = block.removeprefix(b"\xef\xbb\xbf") if line == 1 else block
                yield JsonLines(block, self.name, line, self.field, extra) if is_json else self._text(block, line)
                line += sum(1 for _ in io.BytesIO(block))  # This beats bytes.count.

    def _text(self, block: bytes, line: int) -> Batch:
        try:
            text = block.decode()
        except UnicodeDecodeError as error:
            line += block.count(b"\n", 0, error.start)
            raise ShardError(f"{self.name}, line {line}: not UTF-8 text") from error
        if "\0" in text[:2]:
            raise ShardError(f"{self.name}, line {line}: not UTF-8 text")
        return [(each, None) for each in text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")]


@dataclass(frozen=True)
class FileShard(Shard):
    path: str
    modified: int

    def _batches(self, extra: str | None) -> Iterator[Batch]:
        if format_of(self.name) == "parquet":
            yield from self._from_parquet(self.path, extra)
        else:
            with Path(self.path).open("rb") as file:
                yield from self._from_stream(file, extra)
        if Path(self.path).stat().st_mtime_ns != self.modified:
            raise ShardError(f"{self.name}: changed while it was being read")


@dataclass(frozen=True)
class HubShard(Shard):
    url: str

    def _batches(self, extra: str | None) -> Iterator[Batch]:
        with io.BufferedReader(Download(self.name, self.url), BLOCK_BYTES) as stream:
            yield from self._from_stream(stream, extra)


@dataclass(frozen=True)
class KeptShard(Shard):
    """A Parquet file of a hub data set. It stays in the hub's cache, so that later passes need no network."""

    source: tuple[str, str, str]
    """The repository, its commit, and the file."""
    tokenised: bool

    @property
    def is_kept(self) -> bool:
        from huggingface_hub import try_to_load_from_cache

        repository, commit, file = self.source
        return isinstance(try_to_load_from_cache(repository, file, revision=commit, repo_type="dataset"), str)

    def _batches(self, extra: str | None) -> Iterator[Batch]:
        from huggingface_hub import hf_hub_download

        repository, commit, file = self.source
        try:
            path = hf_hub_download(repository, file, revision=commit, repo_type="dataset")
        except Exception as error:
            raise ShardError(
                f"{self.name} could not be downloaded: {brief(error)}. --corpus PATH reads local files"
            ) from error
        try:
            for batch in self._from_parquet(path, extra):
                yield [(detokenise(text), value) for text, value in batch] if self.tokenised else batch
        except (OSError, ValueError) as error:
            Path(path).resolve().unlink(missing_ok=True)
            raise ShardError(
                f"{self.name}: the cached copy was damaged, and has been removed. Repeat the command to fetch it again"
            ) from error


@dataclass(frozen=True)
class DatasetShard(Shard):
    source: tuple[str, str | None, str, str | None]
    """Path, config, split and revision."""
    index: int

    @staticmethod
    def load(source: tuple[str, str | None, str, str | None]) -> Any:
        import datasets

        datasets.disable_progress_bars()
        return datasets.load_dataset(*source[:2], split=source[2], revision=source[3], streaming=True)

    def _batches(self, extra: str | None) -> Iterator[Batch]:
        whole = self.load(self.source)
        return self._from_rows(whole.shard(whole.num_shards, self.index), extra)


class Download(io.RawIOBase):
    """A URL as a stream that, after a dropped connection, goes on from the byte where it stopped."""

    def __init__(self, name: str, url: str) -> None:
        self.name, self.url, self.position = name, url, 0
        self.response: Any = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        import requests
        import urllib3

        for attempt in range(ATTEMPTS):
            try:
                self.response = self.response or self._open()
                data = self.response.raw.read1(len(buffer))
            except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
                self.response, cause = None, brief(error)
                asked = _wait_asked(getattr(getattr(error, "response", None), "headers", {}))
                if asked and asked >= _WAIT_WORTH_TELLING:
                    log.info("The hub asks for a pause of %d s before %s goes on.", asked, self.name)
                if attempt < ATTEMPTS - 1:
                    time.sleep(FIRST_BACKOFF * 2**attempt if asked is None else asked)
                continue
            buffer[: len(data)] = data
            self.position += len(data)
            return len(data)
        raise ShardError(f"{self.name}: download failed {ATTEMPTS} times at byte {self.position:,}: {cause}")

    def _open(self) -> Any:
        import requests
        from huggingface_hub import get_token

        headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={self.position}-"} if self.position else {})}
        if self.url.startswith("https://") and (token := get_token()):
            headers["Authorization"] = f"Bearer {token}"
        response = requests.get(self.url, headers=headers, stream=True, timeout=60)
        if response.status_code in (408, 429) or response.status_code >= 500:
            raise requests.HTTPError(f"HTTP {response.status_code}", response=response)
        if response.status_code not in (200, 206):
            raise ShardError(f"{self.name}: HTTP {response.status_code} {response.reason}")
        skip = self.position if response.status_code == 200 else 0  # The server ignored the range.
        while skip:
            if not (passed := len(response.raw.read(min(skip, 2**20)))):
                raise ShardError(f"{self.name}: is shorter than it was a moment ago")
            skip -= passed
        return response

    def close(self) -> None:
        if self.response is not None:
            self.response.close()
        super().close()


def _wait_asked(headers: Any) -> int | None:
    """The seconds that the server asks for. The hub says when its limit ends in RateLimit, and not in Retry-After."""
    from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

    if (limit := parse_ratelimit_headers(headers)) and not limit.remaining:
        return min(LONGEST_WAIT, limit.reset_in_seconds + 1)  # A second more allows for rounding.
    after = str(headers.get("Retry-After", ""))
    return min(LONGEST_WAIT, int(after)) if after.isdecimal() else None


def format_of(name: str) -> str | None:
    found = re.search(r"\.(jsonl?|ndjson|txt|text|parquet)(\.(gz|zstd?))?$", name.lower())
    return found and {"j": "json", "n": "json", "t": "text", "p": "parquet"}[found[1][0]]


def require_zstd(name: str) -> None:
    require("corpus", f"reading {name}", _ZSTD.partition(".")[0], _ZSTD)  # Finding a module imports its parent.


def detokenise(text: str) -> str:
    """Undo WikiText's tokens: `ice @-@ cream , a child 's treat` becomes `ice-cream, a child's treat`."""
    text = text.strip()
    if heading := _HEADING.fullmatch(text):
        text = heading[1]
    text = _QUOTED.sub(r'"\1"', _JOINED.sub(r"\1", text))
    return _SPACE_AFTER.sub("", _SPACE_BEFORE.sub("", text))


def _document(row: Any, field: str, extra: str | None, where: str) -> tuple[str, Any]:
    if not isinstance(row, dict) or not isinstance(row.get(field), str):
        raise ShardError(f"{where}: no text in {field!r} (see --set field=NAME)")
    return well_formed(row[field]), row.get(extra)


@cache
def _decoder(field: str, extra: str | None, raw: bool) -> Any:
    import msgspec

    fields: list[Any] = [("text", msgspec.Raw if raw else str), *([("extra", Any, None)] if extra else [])]
    return msgspec.json.Decoder(
        msgspec.defstruct("Document", fields, rename={"text": field, "extra": extra or "extra"}, gc=False)
    )
