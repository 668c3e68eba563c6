"""Bytes by key, in the cache folder. Whatever is here can be computed again."""

import sqlite3
import tempfile
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Self

from harness.core.errors import HarnessError
from harness.core.hashing import digest
from harness.core.paths import cache_dir
from harness.core.progress import log
from harness.store.database import in_batches

_SCHEMA = "CREATE TABLE IF NOT EXISTS blobs (key TEXT PRIMARY KEY, value BLOB NOT NULL)"


@cache
def _stand_in() -> tempfile.TemporaryDirectory[str]:
    """Serves as the cache until the process ends."""
    return tempfile.TemporaryDirectory()


class BlobCache:
    """One file for each `signature`, which must cover all that decides a value apart from its key."""

    def __init__(self, kind: str, signature: str) -> None:
        self.path = cache_dir() / kind / f"{digest(signature)}.sqlite"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=120)
            self._db.execute("PRAGMA page_size = 8192")
            self._db.execute(_SCHEMA)
        except (OSError, sqlite3.DatabaseError) as error:
            log.warning("%s cannot be used (%s). Working without it; it is safe to delete.", self.path, error)
            self._db = sqlite3.connect(Path(_stand_in().name, self.path.name))
            self._db.execute(_SCHEMA)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise HarnessError(f"{self.path}: {error}. It is safe to delete; HARNESS_CACHE moves it") from error

    def present(self, keys: Iterable[str]) -> set[str]:
        by_digest = {digest(key, length=32): key for key in keys}
        return {
            by_digest[key]
            for slots, batch in in_batches(by_digest)
            for (key,) in self._db.execute(f"SELECT key FROM blobs WHERE key IN ({slots})", batch)
        }

    def get(self, keys: Sequence[str], first: int = -1) -> list[bytes]:
        """The values, or only their `first` bytes."""
        values = []
        for key in keys:
            [(row,)] = self._db.execute("SELECT rowid FROM blobs WHERE key = ?", (digest(key, length=32),))
            with self._db.blobopen("blobs", "value", row, readonly=True) as blob:
                values.append(blob.read(first))
        return values

    def put(self, entries: Iterable[tuple[str, bytes]]) -> None:
        rows = [(digest(key, length=32), value) for key, value in entries]
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO blobs VALUES (?, ?)", rows)
