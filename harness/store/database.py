"""The workspace's SQLite file: opening it, its format, and turning its faults into messages.

It keeps SQLite's rollback journal. WAL would be quicker, but fails on the network file systems of clusters
and leaves committed answers in a second file.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError, InputError

FILE_NAME = "harness.sqlite"
APPLICATION_ID = 0x4E434852  # "NCHR"

# MIGRATIONS[n] takes a store from format n to n + 1. A released entry never changes.
MIGRATIONS = [
    """
    CREATE TABLE items (id TEXT PRIMARY KEY, input TEXT NOT NULL, refs TEXT NOT NULL, meta TEXT NOT NULL);
    CREATE TABLE prompts (id TEXT PRIMARY KEY, prompt TEXT NOT NULL);
    CREATE TABLE answers (
        request TEXT NOT NULL, take INTEGER NOT NULL, model TEXT NOT NULL,
        prompt TEXT NOT NULL REFERENCES prompts, params TEXT NOT NULL, position INTEGER NOT NULL,
        text TEXT NOT NULL, finish TEXT NOT NULL, prompt_tokens INTEGER, completion_tokens INTEGER,
        served_model TEXT, fingerprint TEXT, created TEXT NOT NULL
    );
    CREATE INDEX answers_by_request ON answers (request, take);
    CREATE TABLE runs (
        id TEXT PRIMARY KEY, family TEXT NOT NULL, take INTEGER NOT NULL, name TEXT NOT NULL,
        task TEXT NOT NULL, model TEXT NOT NULL, spec TEXT NOT NULL, info TEXT NOT NULL, created TEXT NOT NULL
    );
    CREATE TABLE run_items (
        run TEXT NOT NULL REFERENCES runs, position INTEGER NOT NULL, item TEXT NOT NULL REFERENCES items,
        wanted INTEGER NOT NULL, PRIMARY KEY (run, position)
    ) WITHOUT ROWID;
    CREATE TABLE samples (
        run TEXT NOT NULL REFERENCES runs, item TEXT NOT NULL REFERENCES items, position INTEGER NOT NULL,
        raw TEXT NOT NULL, text TEXT NOT NULL, outcome TEXT NOT NULL, request TEXT, error TEXT,
        PRIMARY KEY (run, item, position)
    ) WITHOUT ROWID;
    CREATE TABLE scores (
        run TEXT NOT NULL REFERENCES runs, name TEXT NOT NULL, signature TEXT NOT NULL,
        value REAL NOT NULL, low REAL NOT NULL, high REAL NOT NULL,
        per_item TEXT NOT NULL, aggregator TEXT NOT NULL, matches TEXT NOT NULL,
        PRIMARY KEY (run, name, signature)
    );
    CREATE TABLE records (run TEXT PRIMARY KEY REFERENCES runs, rows BLOB NOT NULL);
    CREATE TABLE studies (id TEXT PRIMARY KEY, name TEXT NOT NULL, design TEXT NOT NULL, created TEXT NOT NULL);
    CREATE TABLE excluded (study TEXT NOT NULL, annotator TEXT NOT NULL, PRIMARY KEY (study, annotator));
    CREATE TABLE votes (
        study TEXT NOT NULL, question TEXT NOT NULL, unit TEXT NOT NULL, input TEXT NOT NULL, text TEXT NOT NULL,
        annotator TEXT NOT NULL, human INTEGER NOT NULL, action TEXT NOT NULL, answer TEXT NOT NULL,
        source TEXT NOT NULL, created TEXT NOT NULL
    );
    CREATE INDEX votes_by_study ON votes (study);
    CREATE TABLE ngram_lists (id TEXT PRIMARY KEY, tokens TEXT NOT NULL, ngrams BLOB NOT NULL);
    CREATE TABLE shard_counts (
        shard TEXT NOT NULL, list TEXT NOT NULL REFERENCES ngram_lists, documents INTEGER NOT NULL,
        bytes INTEGER NOT NULL, counts BLOB NOT NULL, PRIMARY KEY (shard, list)
    );
    CREATE TABLE service_counts (
        service TEXT NOT NULL, ngram TEXT NOT NULL, count INTEGER NOT NULL, approximate INTEGER NOT NULL,
        PRIMARY KEY (service, ngram)
    );
    CREATE TABLE overlaps (
        run TEXT NOT NULL REFERENCES runs, corpus TEXT NOT NULL, scope TEXT NOT NULL, counts BLOB NOT NULL,
        PRIMARY KEY (run, corpus)
    );
    """
]
FORMAT = len(MIGRATIONS)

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
        self.folder, self.path = folder, folder / FILE_NAME
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder}: the workspace must be a folder")
        if create:
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"{folder}: cannot make the workspace: {error.strerror}") from error
        with self._explained():
            target = self.path if create or self.path.exists() else ":memory:"
            self._connection = sqlite3.connect(target, timeout=60, isolation_level=None)
            self._connection.execute("PRAGMA foreign_keys = ON")
        if self._format() < FORMAT:
            self._migrate()

    def close(self) -> None:
        self._connection.close()

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when the block ends. Inside another, it is part of that one."""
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

    def _migrate(self) -> None:
        with self.transaction() as connection:
            for script in MIGRATIONS[self._format() :]:  # read again: another process may have come first
                for statement in script.split(";"):
                    connection.execute(statement)
            connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            if code not in _FAULTS:
                raise
            raise HarnessError(f"{self.path}: {_FAULTS[code]}") from error
