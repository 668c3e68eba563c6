"""Count n-grams and compounds in what --corpus names: the infini-gram service, or text that is scanned.

A scan stores each shard's counts as it finishes, so that repeating it resumes it.
"""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from itertools import starmap
from typing import Any

import numpy as np

from harness.core.errors import HarnessError, InputError
from harness.core.extras import require
from harness.core.options import Options
from harness.core.progress import log, progress
from harness.core.records import Item, derive_seed, digest
from harness.data.corpus import Corpus, open_corpus, spread
from harness.data.shards import Shard
from harness.overlap.queries import (
    EXACT,
    FOLDED,
    NORMALIZED,
    PHRASES,
    CompoundCount,
    Queries,
    folded_spellings,
    surface_spellings,
)
from harness.store.counts import NgramCounts
from harness.store.workspace import Workspace

FAILURES_IN_A_ROW = 10
SERVICE_LIMITS = (
    "infini-gram was asked for each compound in either number, spaced, hyphenated and solid, in lower case and with "
    "first capitals. It cannot see other capitals or hyphens, nor a compound straight after a quotation mark, a "
    "bracket or a line break. Where one spelling's tokens begin another's, an occurrence counts under both."
)


@dataclass(frozen=True)
class Scope:
    """What a set of counts covers. It goes wherever they go."""

    corpus: str
    tokens: str
    hash: str = ""
    shards: int = 0
    sampled: int = 0
    counted: int = 0
    documents: int = 0
    bytes: int = 0
    failures: Sequence[str] = field(default_factory=list)
    notes: Sequence[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        return digest(self.corpus, self.tokens, self.hash)

    @property
    def caveats(self) -> list[str]:
        caveats = list(self.notes)
        if self.sampled < self.shards:
            caveats.append(
                f"Only {self.sampled} of {self.shards} shards were sampled: a zero is only a zero in that part."
            )
        if self.failures:
            caveats.append(
                f"PARTIAL: {self.sampled - self.counted} of {self.sampled} shards were not counted. Every count is a "
                "lower bound, and a zero does not mean absent."
            )
        return caveats

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "partial": bool(self.failures), "caveats": self.caveats}


@dataclass(frozen=True)
class ScanSettings:
    """The options that `overlap` and `novel` share. Making them checks them, and the install."""

    corpus: str
    shards: int | None
    seed: int
    workers: int | None
    cluster: str | None
    options: Mapping[str, Any] | None

    def __post_init__(self) -> None:
        require("corpus", "searching a corpus")
        if self.cluster:
            require("dask", "--cluster")
        for name, value in (("shards", self.shards), ("workers", self.workers)):
            if value is not None and value < 1:
                raise InputError(f"--{name} {value}: must be at least 1")

    @property
    def is_service(self) -> bool:
        return self.corpus == "infini-gram"


@dataclass(frozen=True)
class Counted:
    scope: Scope
    ngrams: Mapping[str, int | None]
    compounds: Sequence[CompoundCount]
    """They are in the order of the items that were given."""
    loose: Mapping[str, int | None]


def count(
    store: Workspace,
    settings: ScanSettings,
    compounds: Sequence[tuple[Item, str]],
    ngrams: Collection[str] = (),
    normalize: bool = False,
    loose: Collection[str] = (),
) -> Counted:
    """N-grams are counted as they stand, and compounds in any spelling. Each compound comes with its language.

    The `loose` n-grams are folded ones, which only a scan can count, and only beside others.
    """
    spellings = list(starmap(surface_spellings if settings.is_service else folded_spellings, compounds))
    spelled, options = {query for own in spellings for query in own}, Options(settings.options)
    if settings.is_service:
        from harness.overlap.infinigram import count_remotely

        if normalize or settings.shards or settings.cluster:
            raise InputError("infini-gram takes none of --normalize, --shards and --cluster")
        counts, scope = count_remotely(store, {*ngrams, *spelled}, options)
        found = [counts]
    else:
        field = options.get("field", str, "text")
        options.refuse_unknown()
        lists = [Queries.of(ngrams, NORMALIZED if normalize else EXACT)] if ngrams else []
        lists += [Queries.of(own, tokens) for own, tokens in ((loose, PHRASES), (spelled, FOLDED)) if own]
        if not lists:
            raise InputError("there are no words to look up")
        found, scope = _scan_corpus(store, open_corpus(settings.corpus, field), lists, settings)
    totals = [CompoundCount.of(item.input, own, found[-1]) for (item, _), own in zip(compounds, spellings, strict=True)]
    return Counted(scope, found[0] if ngrams else {}, totals, found[1] if loose else {})


def _scan_corpus(
    store: Workspace, corpus: Corpus, lists: Sequence[Queries], settings: ScanSettings
) -> tuple[list[dict[str, int | None]], Scope]:
    """The counts of each list, in one pass. All cover the same shards, and the scope names the first's tokens."""
    order = sorted(range(len(corpus.shards)), key=lambda at: derive_seed("shard", settings.seed, at))
    chosen = [corpus.shards[at] for at in sorted(order[: settings.shards])]
    copies = Counter(shard.fingerprint for shard in chosen)  # Equal files are read once, and count each time.
    with ExitStack() as locks:
        for name in sorted(queries.id for queries in lists):
            locks.enter_context(store.working_on(name))
        tallies = [_Tally(NgramCounts(store), queries, copies) for queries in lists]
        failures = _read_missing(corpus, {shard.fingerprint: shard for shard in chosen}.values(), tallies, settings)
    for fingerprint in set(copies).intersection(*(tally.stored for tally in tallies)):
        for tally in tallies:
            tally.add(fingerprint, copies[fingerprint])
    counted, documents, size = tallies[0].sums.tolist()
    if not counted:
        raise HarnessError("no shard could be counted:\n  " + "\n  ".join(failures))
    sample, notes = digest(sorted(copies.elements())), [corpus.note] if corpus.note else []
    sizes = (len(corpus.shards), len(chosen), counted, documents, size)
    scope = Scope(corpus.name, lists[0].tokens, sample, *sizes, failures, notes)
    return [dict(zip(tally.ngrams, tally.totals.tolist(), strict=True)) for tally in tallies], scope


class _Tally:
    """One list's counts, summed over the shards that have been added."""

    def __init__(self, saved: NgramCounts, queries: Queries, shards: Collection[str]) -> None:
        self.saved, self.queries, self.ngrams = saved, queries, queries.ngrams()
        self.totals, self.sums = np.zeros(len(self.ngrams), np.int64), np.zeros(3, np.int64)
        self.stored: dict[str, tuple[str, Any]] = {}
        """For each shard that need not be read: the stored list that has these n-grams, and their places in it."""
        for name, compressed, counted in saved.lists(queries.tokens, shards):
            places = slice(None) if name == queries.id else _places(self.ngrams, Queries(compressed, queries.tokens))
            if places is not None:
                self.stored = dict.fromkeys(counted, (name, places)) | self.stored

    def save(self, shard: str, result: Any) -> None:
        self.saved.add_shard(shard, (self.queries.id, self.queries.tokens, self.queries.compressed), *result)
        self.stored[shard] = (self.queries.id, slice(None))

    def add(self, shard: str, copies: int) -> None:
        name, places = self.stored[shard]
        counts, documents, size = self.saved.shard(shard, name)
        self.totals += copies * counts[places]
        self.sums += copies * np.array([1, documents, size])


def _read_missing(
    corpus: Corpus, shards: Collection[Shard], tallies: Sequence[_Tally], settings: ScanSettings
) -> list[str]:
    """Count and store whatever the workspace lacks. Returns the failures."""
    jobs = [
        (shard, wanted)
        for shard in shards
        if (wanted := [at for at, tally in enumerate(tallies) if shard.fingerprint not in tally.stored])
    ]
    if jobs and corpus.download:
        log.info(
            "%s is a download of %s in %d shards, streamed and not kept; %d are still to be read. "
            "--shards N takes a sample. Ctrl-C stops, and repeating the command resumes.",
            *(corpus.name, corpus.download, len(corpus.shards), len(jobs)),
        )
    failures, in_a_row, read, start = [], 0, 0, time.monotonic()
    results = spread(_scan, jobs, [tally.queries for tally in tallies], settings.workers, settings.cluster)
    with progress(corpus.name, len(shards), "shard", len(shards) - len(jobs)) as bar, closing(results):
        for (shard, wanted), result in results:
            if isinstance(result, HarnessError):
                failures.append(str(result) if shard.name in str(result) else f"{shard.name}: {result}")
                in_a_row += 1
                if in_a_row == FAILURES_IN_A_ROW:
                    break
                continue
            for at, counts in zip(wanted, result, strict=True):
                tallies[at].save(shard.fingerprint, counts)
            in_a_row, read = 0, read + result[0].bytes
            bar.set_postfix_str(f"{read / 1e6 / (time.monotonic() - start):.0f} MB/s", refresh=False)
            bar.update()
    return sorted(failures)


def _scan(job: tuple[Shard, Sequence[int]], lists: Sequence[Queries]) -> Any:
    from harness.overlap.kernel import scan_shard  # numba loads only where the counting happens.

    shard, wanted = job
    return scan_shard(shard, [lists[at] for at in wanted])


def _places(ngrams: list[str], earlier: Queries) -> Any:
    """Where each n-gram stands in an earlier list, if that list has them all."""
    known = {ngram: at for at, ngram in enumerate(earlier.ngrams())}
    return np.array([known[ngram] for ngram in ngrams]) if all(ngram in known for ngram in ngrams) else None
