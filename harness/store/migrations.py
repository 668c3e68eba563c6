"""The store's formats. formats/N.sql takes a store from format N - 1 to N, and a released script never changes.

The SQL must run on SQLite 3.26 without extensions. Statements are split at semicolons, so no comment may hold one.
"""

import json
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from sqlite3 import Connection, connect

from harness.core.errors import UNREADABLE
from harness.core.runs import Run
from harness.core.secrets import Redactor, masked, secrets_in

FORMAT = 4
_SCRIPTS = Path(__file__).with_name("formats")
MIGRATIONS = [(_SCRIPTS / f"{number}.sql").read_text(encoding="utf-8") for number in range(1, FORMAT + 1)]
APPLICATION_ID = 0x4E434852  # "NCHR"
TO_SWEEP = "to_sweep"
"""While a table of this name exists, the file's free space may still hold a key that was removed."""


def migrate(connection: Connection, found: int) -> None:
    """Take a store from the format `found` to the present one."""
    for script in MIGRATIONS[found:]:
        for statement in script.split(";"):
            connection.execute(statement)
    if 0 < found < 3:
        _remove_keys(connection)
    connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT}")


def schema() -> dict[str, dict[str, str]]:
    """The type of each column of the present format, by table."""
    with closing(connect(":memory:")) as empty:
        migrate(empty, 0)
        return columns_of(empty)


def columns_of(connection: Connection) -> dict[str, dict[str, str]]:
    tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
    sql = "SELECT name, type FROM pragma_table_info(?)"
    return {table: dict(connection.execute(sql, (table,)).fetchall()) for (table,) in tables.fetchall()}


def _remove_keys(db: Connection) -> None:
    """Format 1 stored a key that was given in --set extra. Its run keeps its id, and its answers still serve."""
    keys = set[str]()
    cursor = db.execute("SELECT * FROM runs")
    for values in cursor.fetchall():
        with suppress(*UNREADABLE):
            run = Run.from_stored(dict(zip((column[0] for column in cursor.description), values, strict=True)))
            if (spec := run.spec.generated) and masked(spec.decoding) != spec.decoding:
                keys.update(secrets_in(spec.decoding))
                new = run.disguised(replace(spec, decoding=masked(spec.decoding)), keeping=("id", "group"))
                db.execute("UPDATE OR REPLACE open_takes SET family = ? WHERE family = ?", (new.family, run.family))
                sql = "UPDATE runs SET family = :family, spec = :spec WHERE id = :id"
                db.execute(sql, new.to_stored())
    changed = {}
    for (stored,) in db.execute("SELECT DISTINCT params FROM answers"):
        with suppress(*UNREADABLE):
            if masked(params := json.loads(stored)) != params:
                keys.update(secrets_in(params))
                changed[stored] = json.dumps(masked(params), sort_keys=True)
    if keys:
        db.create_function("masked", 1, changed.get)
        db.create_function("redacted", 1, Redactor(keys))
        db.execute("UPDATE answers SET params = masked(params) WHERE masked(params) IS NOT NULL")
        db.execute("UPDATE samples SET error = redacted(error) WHERE error IS NOT NULL")
        db.execute(f"CREATE TABLE {TO_SWEEP} (nothing_else)")
