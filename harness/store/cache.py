"""Bytes by key, in the cache folder. Whatever is here can be computed again."""

import sqlite3
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Self

from harness.core.errors import HarnessError
from harness.core.paths import cache_dir
from harness.core.progress import log
from harness.core.records import digest
from harness.store.database import in_batches

_SCHEMA = """
    PRAGMA page_size = 8192;
    CREATE TABLE IF NOT EXISTS blobs (key TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS checks (key TEXT PRIMARY KEY, crc INTEGER NOT NULL) WITHOUT ROWID;
"""


class BlobCache:
    """One file for each `signature`, which must cover all that decides a value apart from its key."""

    def __init__(self, kind: str, signature: str) -> None:
        self.path = cache_dir() / kind / f"{digest(signature)}.sqlite"
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._connect(self.path)
            except sqlite3.DatabaseError as error:
                self._start_again(error)
        except (OSError, sqlite3.DatabaseError) as error:
            log.warning("%s cannot be used (%s). Working without it; it is safe to delete.", self.path, error)
            self._connect(Path(_stand_in().name, self.path.name))

    def _connect(self, path: Path) -> None:
        self._file, self._db = path, sqlite3.connect(path, timeout=120)
        self._db.text_factory = lambda text: text.decode("latin-1")  # A damaged key is then merely unknown.
        self._db.executescript(_SCHEMA)
        self._checked = _checked(path, path.stat().st_mtime_ns)

    def _start_again(self, error: sqlite3.DatabaseError) -> None:
        """Replace a damaged file. Any other error, such as a full disk, is raised again."""
        if not _is_damage(error):
            raise error
        log.warning("%s was damaged (%s), so its values are computed again.", self.path, error)
        self._db.close()
        self._file.unlink(missing_ok=True)
        self._connect(self._file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.DatabaseError) and _is_damage(error):
            self._file.unlink(missing_ok=True)
            raise HarnessError(f"{self.path} was damaged, and has been removed. Repeat the command") from error
        if isinstance(error, sqlite3.DatabaseError):
            raise HarnessError(f"{self.path}: {error}. It is safe to delete; HARNESS_CACHE moves it") from error

    def present(self, keys: Iterable[str]) -> set[str]:
        """The keys whose values are there and undamaged."""
        by_digest = {digest(key, length=32): key for key in keys}
        sql = "SELECT key, blobs.rowid, crc FROM blobs JOIN checks USING (key) WHERE key IN ({})"
        try:
            return {
                by_digest[key]
                for slots, batch in in_batches(by_digest)
                for key, row, crc in self._db.execute(sql.format(slots), batch).fetchall()
                if key in by_digest and self._is_sound(key, row, crc)
            }
        except sqlite3.DatabaseError as error:
            self._start_again(error)
            return set()

    def _is_sound(self, key: str, row: int, crc: int) -> bool:
        if (key, crc) not in self._checked:
            found = self._db.execute("SELECT CAST(value AS BLOB) FROM blobs WHERE rowid = ?", (row,)).fetchone()
            if not found or zlib.crc32(found[0] or b"") != crc:
                return False
            self._checked.add((key, crc))
        return True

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
        checks = [(key, zlib.crc32(value)) for key, value in rows]
        with self._db:
            self._db.executemany("INSERT OR REPLACE INTO blobs VALUES (?, ?)", rows)
            self._db.executemany("INSERT OR REPLACE INTO checks VALUES (?, ?)", checks)


@cache
def _stand_in() -> tempfile.TemporaryDirectory[str]:
    """Serves as the cache until the process ends."""
    return tempfile.TemporaryDirectory()


@lru_cache(maxsize=8)
def _checked(path: Path, modified: int) -> set[tuple[str, int]]:
    """The keys and checksums that this process has checked in one state of a file."""
    return set()


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
