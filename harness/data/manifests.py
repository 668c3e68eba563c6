"""Data set manifests, and finding or fetching their files."""

import logging
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError, InputError, MissingSplitError, brief
from harness.core.paths import cache_dir, content
from harness.core.progress import log
from harness.core.records import file_sha256


@dataclass(frozen=True)
class Source:
    """One file. Without a URL it ships with the harness, and `name` is its path under corpora/."""

    name: str
    url: str = ""
    sha256: str = ""
    bytes: int = 0


@dataclass(frozen=True)
class Manifest:
    name: str
    description: str
    kind: str
    licence: str
    citation: str
    files: Mapping[str, Source]
    columns: Sequence[str] = ()
    """For files that have no header."""
    published: Sequence[Mapping[str, Any]] = ()
    """Figures from the paper: each has a `task`, a `split`, a `system`, its `scores` and maybe a `note`.

    `also` lists the further files that they were measured on.
    """
    runs: Sequence[Mapping[str, Any]] = ()
    """Published outputs: each has the `task`, the `model`, the key of its `file`, and maybe its `shots` and `read`.

    A profile quotes those that have `scores`, which are what the harness gives them once they are imported.
    """
    of_runs: Mapping[str, str] = field(default_factory=dict)
    """What may hold for all those runs: their own `citation`, a `warning`, and how a file has `written` an input {}."""
    note: str = ""
    """Shown with every result on this set."""
    stand_in: str = ""
    """A set that ships with the harness, to suggest when this one cannot be downloaded."""
    corpus: str = ""
    """The corpus that probes read for this set without --corpus."""

    def source(self, split: str) -> Source:
        if split not in self.files:
            raise MissingSplitError(f"{self.name} has no split {split!r}: choose from {', '.join(self.files)}")
        return self.files[split]

    def find(self, split: str) -> Path | None:
        """The file on this machine, with its sha256 checked, or None."""
        source = self.source(split)
        if not source.url:
            return content("corpora") / source.name
        if (root := os.environ.get("HARNESS_DATA")) and (own := Path(root, self.name, source.name)).exists():
            if (found := file_sha256(own)) != source.sha256:
                raise InputError(
                    f"{own} is not the published file: its sha256 is {found}, not {source.sha256}. "
                    f"Replace it with {source.url}, or pass it as --data FILE."
                )
            return own
        cached = self._cached(source)
        return cached if cached.exists() and file_sha256(cached) == source.sha256 else None

    def has_file(self, path: Path) -> bool:
        """Whether this is one of the published files, byte for byte, under whatever name."""
        sized = [source for source in self.files.values() if path.is_file() and source.bytes == path.stat().st_size]
        return any(source.sha256 == file_sha256(path) for source in sized)

    def fetch(self, split: str) -> Path:
        """The file on this machine, downloaded if need be."""
        if found := self.find(split):
            return found
        import pooch

        pooch.get_logger().setLevel(logging.ERROR)
        source = self.source(split)
        target = self._cached(source)
        log.info("Downloading %s", source.url)
        try:
            pooch.retrieve(source.url, f"sha256:{source.sha256}", target.name, target.parent)
        except (OSError, ValueError) as error:
            also = f" (nor does --set examples={self.stand_in}, beside your file)" if self.kind == "compounds" else ""
            way_round = f"\n  --data {self.stand_in} needs no data download{also}." if self.stand_in else ""
            raise HarnessError(
                f"could not download {source.url}\n"
                f"  Cause: {brief(error)}\n"
                f"  Fetch it another way and save it as {target}, "
                f"or as $HARNESS_DATA/{self.name}/{source.name}.{way_round}"
            ) from error
        return target

    def _cached(self, source: Source) -> Path:
        return cache_dir() / "data" / self.name / source.name


def manifests() -> dict[str, Manifest]:
    paths = sorted(content("corpora").glob("*.toml"), key=lambda path: path.stem)
    return {path.stem: _parse(path, path.stat().st_mtime_ns) for path in paths}


@cache
def _parse(path: Path, _modified: int) -> Manifest:
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8"))
        files = {split: Source(**source) for split, source in fields.pop("files").items()}
        return Manifest(name=path.stem, files=files, **fields)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{path}: not a valid manifest: {brief(error)}") from error


def data_file(name: str, part: str) -> Path:
    """One file of the manifest corpora/NAME.toml, downloaded if need be, with its sha256 checked."""
    known = manifests()
    if name not in known:
        raise InputError(f"unknown data set {name!r}: choose from {', '.join(known)}")
    return known[name].fetch(part)
