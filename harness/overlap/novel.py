"""Finding compounds that a corpus does not have."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError, InputError, listing
from harness.core.options import Options
from harness.core.paths import workspace_dir
from harness.data import wordnet
from harness.data.compounds import load_compounds
from harness.data.corpus import would_read
from harness.data.manifests import manifests
from harness.overlap import candidates as drawing
from harness.overlap import scan
from harness.overlap.candidates import (
    POOL,
    SUFFIXES,
    Candidate,
    Candidates,
    read_candidates,
    read_pool,
    write_candidates,
)
from harness.overlap.scan import ScanSettings, Scope
from harness.overlap.spellings import UNSPACED, CompoundCount, folded_spellings, readings
from harness.store.workspace import Workspace
from harness.tables.reader import FileOptions
from harness.tables.rows import counted
from harness.tables.writing import check_outputs


@dataclass(frozen=True)
class LeftOut:
    """The candidates that were not looked up, by cause."""

    duplicates: int
    unfit: int
    """These are no plain compounds, or fail the pool's filter."""
    in_ncc: int
    """Only the pool is checked for NCC's compounds."""
    not_needed: int = 0
    """A service is asked only until enough are absent."""


@dataclass(frozen=True)
class Novel:
    scope: Scope
    """The text that was searched, with the caveats that go with it."""
    candidates: str
    """The user's file, or novel-pool."""
    searched: int
    left_out: LeftOut
    hits: Sequence[CompoundCount]
    """The candidates that the corpus has, with the commonest first."""
    absent: Sequence[str]
    """It is empty if shards failed, since nothing is then known to be absent."""
    compounds: Sequence[str]
    """The absent ones that were chosen for the file."""
    output: Path | None
    """It is None if no file was written."""
    warnings: Sequence[str]

    @property
    def complete(self) -> bool:
        """False if some shards could not be read. Every count is then a lower bound."""
        return not self.scope.failures

    def to_json(self) -> dict[str, Any]:
        shown = {"scope": self.scope.to_json(), "output": self.output and str(self.output)}
        return {"complete": self.complete, **asdict(self), **shown}


def find_novel(
    candidates: str | Path | None = None,
    *,
    corpus: str | Path,
    output: str | Path | None = None,
    count: int | None = None,
    shards: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    options: Mapping[str, Any] | None = None,
    workspace: str | Path | None = None,
    read: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> Novel:
    """Keep the candidates that a corpus lacks in every spelling, as `harness novel` does. Repeating it resumes it."""
    given, target = (None if name is None else Path(name) for name in (candidates, output))
    _check_files(given, target, str(corpus))
    if target:
        check_outputs([target], overwrite)
    if count is not None and count < 1:
        raise InputError(f"--count {count}: must be at least 1")
    settings = ScanSettings(shards, seed, workers, cluster)
    how = FileOptions(read, {"candidates": given}).named("candidates")
    path = None if given and manifests()[POOL].has_file(given) else given
    found = read_candidates(path, how) if path else read_pool()
    listed, left_out = _distinct(found, is_pool=not path)
    order = drawing.drawn(listed, seed)

    with Workspace(workspace_dir(workspace), create=True) as store:

        def look_up(size: int) -> scan.Counted:
            items = [each.item for each in order[:size]]
            return scan.count(store, str(corpus), settings, Options(options), compounds=items)

        result = _until_enough(look_up, count, len(order)) if scan.is_service(str(corpus)) else look_up(len(order))
    scope, counts = result.scope, {each.compound: each.count for each in result.compounds}
    if scope.shards and not scope.bytes:
        raise HarnessError(f"{corpus}: holds no text, so it cannot show that a compound is absent")
    if scan.is_service(str(corpus)):
        scope = replace(scope, notes=[*scope.notes, scan.SERVICE_LIMITS])
    absent = [] if scope.failures else [each.item.input for each in order if counts.get(each.item.input) == 0]
    shown, all_absent, picked = listed if path else order, set(absent), set(absent[:count])
    chosen = [each for each in shown if each.item.input in picked]
    warnings = [*found.warnings, *scope.failures, *_doubts(chosen, count)]
    if target and chosen:
        warnings += write_candidates(target, chosen, overwrite)
    return Novel(
        scope=scope,
        candidates=str(path or POOL),
        searched=len(counts),
        left_out=replace(left_out, not_needed=len(order) - len(counts)),
        hits=sorted((c for c in result.compounds if c.count), key=lambda hit: (-(hit.count or 0), hit.compound)),
        absent=[each.item.input for each in shown if each.item.input in all_absent],
        compounds=[each.item.input for each in chosen],
        output=target if chosen else None,
        warnings=warnings,
    )


def _check_files(candidates: Path | None, output: Path | None, corpus: str) -> None:
    """These faults would otherwise show only after the scan, or never."""
    if candidates and not candidates.exists():
        raise InputError(f"--candidates {candidates}: no such file")
    if output and (output.suffix.lower() not in SUFFIXES or output.is_dir()):
        raise InputError(f"--output {output}: must be a file whose name ends in .csv, .xlsx or .txt")
    if output and output.exists() and (own := candidates or manifests()[POOL].find("all")) and output.samefile(own):
        raise InputError(f"--output {output}: this would overwrite the candidates. Choose another name")
    for flag, path in (("--candidates", candidates), ("--output", output)):
        if path and would_read(corpus, path):
            raise InputError(f"{flag} {path}: this file would be searched as part of the corpus. Keep it elsewhere")


def _distinct(found: Candidates, is_pool: bool) -> tuple[list[Candidate], LeftOut]:
    spellable = [each for each in found.kept if folded_spellings(each.item)]
    distinct = drawing.merged(spellable)
    fresh = drawing.without(distinct, load_compounds("ncc").items) if is_pool else distinct
    duplicates = found.duplicates + len(spellable) - len(distinct)
    return fresh, LeftOut(duplicates, found.unfit + len(found.kept) - len(spellable), len(distinct) - len(fresh))


def _until_enough(look_up: Callable[[int], scan.Counted], count: int | None, most: int) -> scan.Counted:
    """Each compound costs a service dozens of requests. Its answers are stored, so a longer list repeats none."""
    size = wanted = min(count or most, most)
    while True:
        result = look_up(size)
        lacking = wanted - sum(each.count == 0 for each in result.compounds)
        if not lacking or size == most:
            return result
        size = min(most, size + lacking)


def _doubts(chosen: Sequence[Candidate], count: int | None) -> list[str]:
    doubts = []
    if count and 0 < len(chosen) < count:
        doubts.append(f"--count asks for {count:,} compounds, and the corpus lacks only {len(chosen):,}")
    if strange := [each.item.input for each in chosen if not _has_known_words(each)]:
        doubts.append(
            f"WordNet lacks a word of {counted(len(strange), 'absent compound')} ({listing(strange, 5)}). "
            "Check the spelling, and note that only English plurals were looked up"
        )
    return doubts


def _has_known_words(candidate: Candidate) -> bool:
    """A slip of the keyboard makes any compound absent."""
    return any(
        all(UNSPACED.search(word) or any(wordnet.senses(word, pos) for pos in "nvar") for word in words)
        for words in readings(candidate.item)
    )
