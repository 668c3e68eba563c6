"""Count n-grams in a whole corpus, shard by shard. Each shard's counts are stored as it finishes."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from harness.core.errors import HarnessError
from harness.core.hashing import derive_seed, digest
from harness.core.pool import spread
from harness.core.progress import log, progress
from harness.data.corpus import Corpus
from harness.data.shards import Shard
from harness.overlap.queries import Queries
from harness.store.counts import Counts
from harness.store.workspace import Workspace

FAILURES_IN_A_ROW = 10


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
    shards: int | None = None
    seed: int = 0
    workers: int | None = None
    cluster: str | None = None


def _scan(shard: Shard, queries: Queries) -> Any:
    from harness.overlap.counter import scan_shard  # numba loads only where the counting happens

    return scan_shard(shard, queries)


def count_ngrams(
    store: Workspace, corpus: Corpus, queries: Queries, settings: ScanSettings
) -> tuple[dict[str, int | None], Scope]:
    order = sorted(range(len(corpus.shards)), key=lambda at: derive_seed("shard", settings.seed, at))
    chosen = [corpus.shards[at] for at in sorted(order[: settings.shards])]
    copies = Counter(shard.fingerprint for shard in chosen)  # equal files are read once, and count each time
    missing = {shard.fingerprint: shard for shard in chosen}
    ngrams, saved = queries.ngrams(), Counts(store)
    totals, sums = np.zeros(len(ngrams), np.int64), np.zeros(3, np.int64)

    def add(fingerprint: str, counts: Any, documents: int, size: int) -> None:
        totals[:] += copies[fingerprint] * counts
        sums[:] += copies[fingerprint] * np.array([1, documents, size])
        del missing[fingerprint]

    with store.working_on(queries.id):
        for name, packed, shards in saved.lists(queries.tokens, copies):
            places = slice(None) if name == queries.id else _places(ngrams, Queries(packed, queries.normalize))
            for fingerprint in shards & missing.keys() if places is not None else ():
                counts, documents, size = saved.shard(fingerprint, name)
                add(fingerprint, counts[places], documents, size)
        if missing and corpus.download:
            log.info(
                "%s is a download of %s in %d shards, streamed and not kept; %d are still to be read. "
                "--shards N takes a sample. Ctrl-C stops, and repeating the command resumes.",
                *(corpus.name, corpus.download, len(corpus.shards), len(missing)),
            )
        failures, in_a_row, read, start = [], 0, 0, time.monotonic()
        results = spread(_scan, list(missing.values()), queries, settings.workers, settings.cluster)
        with progress(corpus.name, len(copies), "shard", len(copies) - len(missing)) as bar, closing(results):  # type: ignore[type-var]
            for shard, result in results:
                if isinstance(result, HarnessError):
                    failures.append(str(result) if shard.name in str(result) else f"{shard.name}: {result}")
                    if (in_a_row := in_a_row + 1) == FAILURES_IN_A_ROW:
                        break
                    continue
                found = (result.counts, result.documents, result.bytes)
                saved.add_shard(shard.fingerprint, (queries.id, queries.tokens, queries.packed), *found)
                add(shard.fingerprint, *found)
                in_a_row, read = 0, read + result.bytes
                bar.set_postfix_str(f"{read / 1e6 / (time.monotonic() - start):.0f} MB/s", refresh=False)
                bar.update()
    if not sums[0]:
        raise HarnessError("no shard could be counted:\n  " + "\n  ".join(sorted(failures)))
    sample = digest(sorted(copies.elements()))
    counted, documents, size = sums.tolist()
    scope = Scope(
        *(corpus.name, queries.tokens, sample, len(corpus.shards), len(chosen), counted, documents, size),
        *(sorted(failures), [corpus.note] if corpus.note else []),
    )
    return dict(zip(ngrams, totals.tolist(), strict=True)), scope


def _places(ngrams: list[str], earlier: Queries) -> Any:
    """Where each n-gram stands in an earlier list, if that list has them all."""
    known = {ngram: at for at, ngram in enumerate(earlier.ngrams())}
    return np.array([known[ngram] for ngram in ngrams]) if all(ngram in known for ngram in ngrams) else None
