"""The workspace's SQLite file: opening it, its format, and turning its faults into messages.

It keeps SQLite's rollback journal. WAL would be quicker, but fails on the network file systems of clusters
and leaves committed answers in a second file.
"""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError, InputError
from harness.core.paths import STORE_FILE, restrict
from harness.core.progress import log
from harness.store.migrations import APPLICATION_ID, FORMAT, TO_SWEEP, migrate

_MOST_VALUES = 900
"""Before version 3.32, SQLite takes no more than 999 values in one statement."""
SPARE_BYTES = 16 * 2**20
"""The room that must be left on the disk for more answers to be bought."""
_FAULTS = {
    "SQLITE_FULL": "the disk is full. Free some space and repeat the command; what was stored is kept",
    "SQLITE_IOERR": "the disk failed or is full. Repeat the command once it is mended; what was stored is kept",
    "SQLITE_READONLY": "the workspace is read-only. Make it writable, or choose another with --workspace",
    "SQLITE_CANTOPEN": "cannot be opened. Check its permissions, or choose another folder with --workspace",
    "SQLITE_BUSY": "another process has kept it locked for a minute. Repeat the command when that has ended",
    "SQLITE_CORRUPT": "the store is damaged, and was left as it is. Restore a copy, or try sqlite3's .recover",
    "SQLITE_NOTADB": "not a harness store, or damaged; it was left as it is. Choose another --workspace",
}


class Database:
    def __init__(self, folder: Path, *, create: bool) -> None:
        """Without `create`, a workspace that does not exist reads as empty and is not made."""
        self.folder, self.path = folder, folder / STORE_FILE
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: the workspace must be a folder")
        if create and not folder.exists():
            try:
                folder.mkdir(parents=True, exist_ok=True)
                restrict(folder, folder.resolve().parent)
            except OSError as error:
                raise InputError(f"{folder}: cannot make the workspace: {error.strerror}") from error
        with self._explained():
            target = self.path if create or self.path.exists() else ":memory:"
            self._connection = sqlite3.connect(target, timeout=60, isolation_level=None)
            self._connection.execute("PRAGMA foreign_keys = ON")
            self._connection.execute("PRAGMA cache_size = -32768")  # Up to 32 MB, for the index of all the answers.
        self._write_fault: HarnessError | None = None
        if (found := self._format()) < FORMAT:
            self._upgrade(found)
        if self.query("SELECT 1 FROM sqlite_master WHERE name = ?", (TO_SWEEP,)):
            with suppress(sqlite3.OperationalError):  # If the disk is too full for this, the next command tries again.
                self._connection.executescript(f"VACUUM; DROP TABLE IF EXISTS {TO_SWEEP}")

    def close(self) -> None:
        self._connection.close()

    def check_room(self) -> None:
        """Raise if the disk is nearly full. Some network file systems report no size, and none reports a quota."""
        try:
            usage = shutil.disk_usage(self.folder)
        except OSError:  # The next write will name the fault.
            return
        if usage.total and usage.free < SPARE_BYTES:
            raise HarnessError(
                f"{self.folder}: the disk is nearly full ({usage.free / 2**20:.1f} MB free), so nothing more is "
                "bought. Free some space or move the workspace, and repeat the command; what was stored is kept"
            )

    def define(self, name: str, function: Callable[..., Any]) -> None:
        """Let this connection's SQL call a function."""
        self._connection.create_function(name, -1, function)

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, values).fetchall()

    def column(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        """As `query`, for a single column."""
        return [value for (value,) in self.query(sql, values)]

    def by_keys(self, sql: str, keys: Iterable[str], *values: Any) -> list[Any]:
        """As `query`, for any number of keys in `IN ({})`. The other values follow them."""
        return [row for marks, batch in in_batches(keys) for row in self.query(sql.format(marks), (*batch, *values))]

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[dict[str, Any]]:
        """As `query`, with each row's values under the names of their columns."""
        with self._explained():
            cursor = self._connection.execute(sql, values)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]

    def pages(self, table: str) -> Iterator[list[dict[str, Any]]]:
        """A table's rows in their order, some at a time, for a table that may not fit in memory."""
        sql, last = f"SELECT rowid AS place, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 100", 0
        while page := self.rows(sql, (last,)):
            last = max([row.pop("place") for row in page])
            yield page

    def insert(self, table: str, rows: Sequence[Mapping[str, Any]], on_conflict: str = "") -> int:
        """Add rows that have the same columns, and return how many were written. `on_conflict` follows ON CONFLICT."""
        if not rows:
            return 0
        sql = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({', '.join(f':{name}' for name in rows[0])})"
        return self.write(f"{sql} ON CONFLICT {on_conflict}" if on_conflict else sql, *rows)

    def write(self, sql: str, *rows: Sequence[Any] | Mapping[str, Any]) -> int:
        """Run a statement once for each row of values, all or nothing. Returns how many stored rows it changed."""
        with self.transaction() as db:
            return db.executemany(sql, rows).rowcount

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when the block ends. Inside another, it is part of that one."""
        if self._write_fault:
            raise self._write_fault
        if self._connection.in_transaction:
            yield self._connection
            return
        with self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    def _format(self) -> int:
        [(version, owner, tables)] = self.query(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        )
        if tables and owner != APPLICATION_ID:
            raise InputError(f"{self.path}: {_FAULTS['SQLITE_NOTADB']}")
        if version > FORMAT:
            raise InputError(
                f"{self.path}: written by a newer nc-harness (format {version}; this one reads up to "
                f"{FORMAT}). Upgrade nc-harness; the store was left as it is"
            )
        return int(version)

    def _upgrade(self, found: int) -> None:
        """A store that cannot be written is left as it is, and is read through an upgraded temporary copy."""
        if os.access(self.path, os.W_OK):
            restrict(self.path, self.folder)  # It will hold participants' ids.
        try:
            self._migrate()
        except HarnessError as fault:
            if not found:
                raise
            with self._explained():
                copy = sqlite3.connect("", isolation_level=None)
                self._connection.backup(copy)
            self._connection.close()
            self._connection = copy
            self._migrate()
            self._write_fault = fault
        else:
            if found:
                log.info("Upgraded %s from format %d to %d. Earlier releases cannot open it.", self.path, found, FORMAT)

    def _migrate(self) -> None:
        with self.transaction() as connection:
            migrate(connection, self._format())  # Another process may have upgraded it meanwhile.

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            if code not in _FAULTS:
                raise
            raise HarnessError(f"{self.path}: {_FAULTS[code]}") from error


def updating(key: str, columns: Iterable[str]) -> str:
    """For `Database.insert`: a row whose key is there already gets the new values of these columns."""
    return f"({key}) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns)}"


def in_batches(keys: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Keys for `WHERE key IN (...)`, in batches that SQLite takes, each with its question marks."""
    keys = list(dict.fromkeys(keys))
    for start in range(0, len(keys), _MOST_VALUES):
        batch = keys[start : start + _MOST_VALUES]
        yield ", ".join("?" * len(batch)), batch
