"""The one corpus reader: from a name or a path to shards of documents, and through those shards in parallel.

Probes use it without the extra `corpus`, so only a source whose library is missing asks for that extra.
"""

import glob
import multiprocessing
import os
import re
import signal
import threading
import time
import tomllib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from harness.core.errors import HarnessError, InputError, brief
from harness.core.extras import require
from harness.core.paths import cache_dir, content
from harness.core.progress import log, progress, tracked
from harness.core.records import digest, file_sha256
from harness.data.shards import (
    DETOKENISER,
    DatasetShard,
    FileShard,
    HubShard,
    KeptShard,
    Shard,
    format_of,
    require_zstd,
)

A = TypeVar("A")
R = TypeVar("R")
_POOL_FROM = 4
"""Fewer shards than this are read without starting processes."""


@dataclass(frozen=True)
class Corpus:
    name: str
    shards: tuple[Shard, ...]
    download: str = ""
    """How much a whole pass fetches, in words. Empty for local files."""
    note: str = ""

    @property
    def hash(self) -> str:
        return digest(sorted(shard.fingerprint for shard in self.shards))


def open_corpus(name: str | Path, field: str = "text") -> Corpus:
    """A named corpus, `datasets:NAME[:CONFIG[:SPLIT]]`, or a file, folder or glob. `field` holds the text."""
    stem, *choices = (name := str(name)).split(":")
    known = named_corpora()
    if stem == "datasets":
        return _dataset(name, *choices[:3], field=field)
    if stem not in known:
        return _local(name, field)
    entry = known[stem]
    if "configs" in entry:
        return _hub_files(stem, entry, choices)
    if "files" in entry:
        return _kept_files(stem, entry)
    return Corpus(stem, _local(str(content("corpora") / entry["path"]), "text").shards, note=entry["note"])


def named_corpora() -> dict[str, dict[str, Any]]:
    return dict(tomllib.loads((content("corpora") / "text" / "corpora.toml").read_text(encoding="utf-8")))


def _hub_files(name: str, entry: Mapping[str, Any], choices: list[str]) -> Corpus:
    require("corpus", f"reading {name}", "huggingface_hub")
    config, split = next(iter(entry["configs"])), "train"
    for choice in choices:
        if choice in entry["configs"]:
            config = choice
        elif choice in entry["configs"][config]:
            split = choice
        else:
            options = ", ".join([*entry["configs"], *entry["configs"][config]])
            raise InputError(f"{name} has no config or split {choice!r}: choose from {options}")
    count, size = entry["configs"][config][split]
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    paths = [entry["path"].format(config=config, split=split, index=index, count=count) for index in range(count)]
    urls = [f"{hub}/datasets/{entry['repository']}/resolve/{entry['revision']}/{path}" for path in paths]
    shards = tuple(HubShard(path, digest(url, length=32), "text", url) for path, url in zip(paths, urls, strict=True))
    return Corpus(f"{name}:{config}:{split}", shards, size)


def _kept_files(name: str, entry: Mapping[str, Any]) -> Corpus:
    """The manifest lists the files, so the hub is asked for nothing until one of them has to be read."""
    require("corpus", f"reading {name}", "huggingface_hub", "pyarrow")
    shards, cleaning = [], DETOKENISER if entry.get("tokenised") else None
    for file in entry["files"]:
        source = (entry["repository"], entry["revision"], file)
        shards.append(KeptShard(file, digest(source, cleaning, length=32), "text", source, bool(cleaning)))
    return Corpus(name, tuple(shards), "" if all(shard.is_kept for shard in shards) else entry["download"])


def _local(name: str, field: str) -> Corpus:
    files = _files(name)
    if Path(name).expanduser().is_dir() and (other := [path for path in files if not _is_text(path)]):
        log.warning("%s: %d files are not corpus text and are left out, such as %s", name, len(other), other[0].name)
        files = sorted(set(files) - set(other))
    if not files:
        raise InputError(f"{name}: no corpus files there, and not one of {', '.join(named_corpora())}, datasets:NAME")
    for path in files:
        if path.suffix.lower() == ".parquet":
            require("corpus", f"reading {path}", "pyarrow")
        elif path.suffix.lower() in (".zst", ".zstd"):
            require_zstd(str(path))
    shards = []
    for path in tracked("checking files", files, "file"):
        kind = format_of(path.name) or "text"
        fingerprint = digest(fingerprint_file(path), kind, field, length=32)
        shards.append(FileShard(str(path), fingerprint, field, str(path.resolve()), path.stat().st_mtime_ns))
    return Corpus(Path(name).name or Path(name).resolve().name, tuple(shards))


def _dataset(name: str, path: str = "", config: str = "", split: str = "", *, field: str) -> Corpus:
    """A hub data set is pinned to its present commit; a local one is known by its files' content."""
    require("corpus", f"reading {name}", "datasets")
    revision = None
    if local := Path(path).is_dir():
        identity: Any = [(file.name, fingerprint_file(file)) for file in _files(path)]
        path = str(Path(path).resolve())
    try:
        if not local:
            from huggingface_hub import dataset_info

            identity = (path, revision := dataset_info(path).sha)
        source = (path, config or None, split or "train", revision)
        count = DatasetShard.load(source).num_shards
    except Exception as error:
        raise HarnessError(
            f"corpus {name} could not be opened: {brief(error)}. --corpus PATH reads local files"
        ) from error
    fingerprints = (digest(identity, source[1:3], field, at, count, length=32) for at in range(count))
    shards = (DatasetShard(f"{name} shard {at}", each, field, source, at) for at, each in enumerate(fingerprints))
    label = f"datasets:{Path(path).name}" if local else name
    return Corpus(label, tuple(shards), "" if local else "an unknown amount")


def would_read(name: str, path: Path) -> bool:
    """Whether the corpus of this name has this file among its shards, or will once the file is written."""
    if name.partition(":")[0] in ("datasets", *named_corpora()):
        return False
    if not (folder := Path(name).expanduser()).is_dir():
        return path.exists() and any(map(path.samefile, _files(name)))
    path, folder = path.resolve(), folder.resolve()
    return path.is_relative_to(folder) and _is_text(path) and not _is_hidden(path, folder)


def _files(name: str) -> list[Path]:
    path = Path(name).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [p for p in path.rglob("*") if not _is_hidden(p, path)]
    else:
        found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    return sorted({p.resolve(): p for p in sorted(found) if p.is_file()}.values())


def _is_hidden(path: Path, folder: Path) -> bool:
    return any(part.startswith(".") for part in path.relative_to(folder).parts)


def _is_text(path: Path) -> bool:
    return bool(format_of(path.name)) and not re.match(r"(?i)readme|licen[cs]e", path.name)


def fingerprint_file(path: Path) -> str:
    """The file's sha256. A large file's is remembered for as long as its inode shows no change of any kind."""
    try:
        stat = path.stat()
        if stat.st_size < 2**20 or time.time() - stat.st_ctime < 2:  # A change this recent may not show yet.
            return file_sha256(path)
        state = (str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        memo = cache_dir() / "fingerprints" / digest(state, length=32)
        with suppress(OSError):
            found, _, check = memo.read_text(encoding="latin-1").partition(" ")
            if check == digest(found):  # The memo is not damaged.
                return found
        found = file_sha256(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    with suppress(OSError):  # Without the memo, the next command is only slower.
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_text(f"{found} {digest(found)}")
    return found


# Working through shards: here, in a pool of processes, or on a Dask cluster.


def each_shard(corpus: Corpus, work: Callable[[Shard, Any], Any], shared: Any) -> Iterator[Any]:
    """What `work(shard, shared)` gives for each shard, as they finish. The first failure is raised."""
    if corpus.download:
        log.info("Reading %s, a download of %s.", corpus.name, corpus.download)
    results = spread(work, corpus.shards, shared, None if len(corpus.shards) >= _POOL_FROM else 1)
    with progress(f"reading {corpus.name}", len(corpus.shards), "shard") as bar, closing(results):
        for _, result in results:
            if isinstance(result, HarnessError):
                raise result
            yield result
            bar.update()


def spread(
    work: Callable[[A, Any], R],
    inputs: Sequence[A],
    shared: Any,
    workers: int | None = None,
    cluster: str | None = None,
) -> Generator[tuple[A, R | HarnessError], None, None]:
    """Each input with `work(input, shared)`, or the HarnessError that it raised, as they finish."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(workers or cores, len(inputs))
    if cluster and inputs:
        yield from _on_dask(work, inputs, shared, cluster)
    elif workers > 1:
        yield from _in_pool(work, inputs, shared, workers)
    else:
        yield from ((each, _attempt(work, each, shared)) for each in inputs)


def _attempt(work: Callable[[A, Any], R], each: A, shared: Any) -> R | HarnessError:
    try:
        return work(each, shared)
    except HarnessError as error:
        return error


def _follow_parent(lifeline: Any) -> None:
    """A worker leaves Ctrl-C to its parent, and ends when the parent does, even by kill -9."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _in_pool(work: Callable[[A, Any], R], inputs: Sequence[A], shared: Any, workers: int) -> Iterator[Any]:
    context = multiprocessing.get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    with futures.ProcessPoolExecutor(workers, context, _follow_parent, (theirs,)) as pool, closing(ours):
        pending = {pool.submit(_attempt, work, each, shared): each for each in inputs}
        for future in futures.as_completed(pending):
            try:
                yield pending.pop(future), future.result()
            except futures.BrokenExecutor as error:
                raise HarnessError("a worker died, perhaps for lack of memory. Repeat the command to go on") from error


def _on_dask(work: Callable[[A, Any], R], inputs: Sequence[A], shared: Any, address: str) -> Iterator[Any]:
    import distributed

    try:
        client = distributed.Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HarnessError(f"no Dask scheduler at {address}: {brief(error)}") from error
    with client:
        # As a task's result, unlike scattered data, this is made again when its worker dies.
        remote = client.submit(lambda value: value, shared, pure=False)
        pending = {client.submit(_attempt, work, each, remote, pure=False): each for each in inputs}
        for future in distributed.as_completed(list(pending), loop=client.loop):
            try:
                result = future.result()
            except Exception as error:
                result = HarnessError(f"the cluster failed: {type(error).__name__}: {brief(error)}")
            yield pending.pop(future), result
            future.release()
