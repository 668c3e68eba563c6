"""A private copy of a store, in the present format. Sharing works on such a copy, and never changes the original."""

import lzma
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from sqlite3 import Connection

from harness.core.errors import HarnessError, InputError, brief, listing
from harness.core.paths import STORE_FILE, scratch
from harness.core.runs import Run
from harness.store.database import APPLICATION_ID, columns_of, migrate, schema
from harness.store.migrations import FORMAT
from harness.store.studies import Study
from harness.store.votes import Ballots
from harness.store.workspace import Workspace

MOST_UNPACKED_BYTES = 2 * 2**30
JOURNAL = "-journal"
"""SQLite keeps an unfinished change in a file that has the store's name and this ending."""
_SQLITE, _ZIP = b"SQLite format 3\0", b"PK"
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


@contextmanager
def snapshot(source: Path) -> Iterator[Workspace]:
    """`source` is a workspace's folder, its SQLite file, or a zip that holds that file."""
    with scratch() as folder:
        try:
            _copy(_store_file(source, folder), folder / STORE_FILE, source)
        except OSError as error:
            raise InputError(f"{source}: cannot be read into {folder.parent}: {error.strerror or error}") from error
        except sqlite3.DatabaseError as error:
            raise _explained(error, source, folder.parent) from error
        with Workspace(folder) as copy:
            copy.db.query("PRAGMA synchronous = OFF")
            yield copy


def damaged(source: Path, cause: str) -> InputError:
    return InputError(f"{source}: damaged or cut off ({cause}), so nothing was taken from it. Get another copy")


def _starts_with(path: Path, mark: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(mark)) == mark


def _foreign(source: Path) -> InputError:
    return InputError(
        f"{source}: not a workspace, a harness store or an archive. `harness score` stores a file of predictions"
    )


def _store_file(source: Path, folder: Path) -> Path:
    path = source / STORE_FILE if source.is_dir() else source
    if not path.exists():
        inner = sorted(str(each.parent) for each in source.glob(f"*/{STORE_FILE}"))
        hint = f". There is one in {listing(inner)}" if inner else ""
        raise InputError(f"{source}: not a workspace, since it has no {STORE_FILE}{hint}")
    if _starts_with(path, _SQLITE):
        return path
    if not _starts_with(path, _ZIP):
        raise _foreign(source)
    try:
        return _unpack(path, folder / "unpacked")
    except _ZIP_FAULTS as error:
        raise damaged(source, brief(error)) from error


def _unpack(source: Path, target: Path) -> Path:
    """The names in the zip only pick the member. Nothing is written under them."""
    with zipfile.ZipFile(source) as packed:
        names = packed.namelist()
        stores = [name for name in names if PurePosixPath(name.replace("\\", "/")).name == STORE_FILE]
        if not stores:
            raise InputError(f"{source}: this zip holds no {STORE_FILE}, so it is neither an archive nor a workspace")
        if len(stores) > 1:
            raise InputError(f"{source}: holds several stores ({listing(stores)}). Unzip it, and import each")
        members = {
            ending: packed.getinfo(stores[0] + ending) for ending in ("", JOURNAL) if stores[0] + ending in names
        }
        if (size := sum(member.file_size for member in members.values())) > MOST_UNPACKED_BYTES:
            raise InputError(
                f"{source}: it unpacks to {size / 2**30:,.1f} GB, and the limit is {MOST_UNPACKED_BYTES / 2**30:g} GB. "
                "If you trust it, unzip it yourself and import the folder"
            )
        if members[""].flag_bits & 1:
            raise InputError(f"{source}: this zip has a password. Unzip it, and import the folder")
        with packed.open(members[""]) as content:
            if content.read(len(_SQLITE)) != _SQLITE:
                raise _foreign(source)
        for ending, member in members.items():
            with packed.open(member) as content, Path(f"{target}{ending}").open("wb") as file:
                shutil.copyfileobj(content, file)
    with closing(sqlite3.connect(target)) as connection:  # The first read undoes a change that the journal has.
        connection.execute("SELECT count(*) FROM sqlite_master")
    return target


def _copy(path: Path, target: Path, source: Path) -> None:
    with (
        closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", timeout=60, uri=True)) as original,
        closing(sqlite3.connect(target, isolation_level=None)) as copy,
    ):
        original.execute("BEGIN")  # From the first read on, writers wait until the copy is made.
        sql = "SELECT * FROM pragma_user_version, pragma_application_id, pragma_page_size"
        [(found, owner, page_size)] = original.execute(sql).fetchall()
        if owner != APPLICATION_ID or found < 1:
            raise _foreign(source)
        if found > FORMAT:
            raise InputError(
                f"{source}: written by a newer nc-harness (format {found}; this one reads up to {FORMAT}). "
                "Upgrade nc-harness"
            )
        if path.stat().st_size % page_size:
            raise damaged(source, "its last page is not whole")
        copy.execute("PRAGMA synchronous = OFF")
        original.backup(copy)
        original.rollback()
        if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise damaged(source, " ".join(verdict.split()))
        _bring_into_form(copy, found, source)


def _bring_into_form(copy: sqlite3.Connection, found: int, source: Path) -> None:
    """Upgrade the copy, drop whatever someone has added to its schema, and refuse it if something is lacking."""
    for kind, name in copy.execute("SELECT type, name FROM sqlite_master WHERE type IN ('trigger', 'view')").fetchall():
        copy.execute(f"DROP {kind} IF EXISTS {_quoted(name)}")
    migrate(copy, found)
    expected, present = schema(), columns_of(copy)
    if wrong := [table for table in expected if list(present.get(table, ())) != list(expected[table])]:
        raise damaged(source, f"its table {wrong[0]} is missing or has other columns")
    for table in present.keys() - expected.keys():
        copy.execute(f"DROP TABLE {_quoted(table)}")
    if broken := copy.execute("PRAGMA foreign_key_check").fetchone():
        raise damaged(source, f"a row of {broken[0]} refers to one of {broken[2]} that is missing")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _explained(error: sqlite3.DatabaseError, source: Path, folder: Path) -> HarnessError:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith("SQLITE_BUSY"):
        return HarnessError(f"{source}: another process has kept it locked for a minute. Repeat the command later")
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return HarnessError(f"{source}: cannot be copied into {folder}: {error}. TMPDIR chooses another folder")
    if code.startswith("SQLITE_READONLY"):
        return InputError(
            f"{source}: a command was killed while it wrote to this store. "
            "`harness list --workspace` on its folder, or on a writable copy of that, mends it"
        )
    return damaged(source, brief(error))


# Give runs other ids, in a private copy of a store. An id follows from a run's spec and its take.

RUN_TABLES = ("run_items", "samples", "scores", "records", "overlaps")
STUDY_TABLES = ("votes", "excluded", "participants")
"""The tables whose rows belong to the run in their column `run`, and to the study in their column `study`."""


def rekey(copy: Workspace, runs: Mapping[str, Run]) -> None:
    """`runs` has the new spec and take by the present id. A study of such a run gets a new id too. Answers stay."""
    if not (changed := {old: run for old, run in runs.items() if run.id != old}):
        return
    ids = {old: run.id for old, run in changed.items()}
    studies = {each.id: _with_runs(each, ids) for each in Ballots(copy).studies() if ids.keys() & each.runs}
    with copy.db.transaction() as db:
        db.execute("PRAGMA defer_foreign_keys = ON")
        for old, run in changed.items():
            if run.take >= 0:
                db.execute(
                    "INSERT OR IGNORE INTO open_takes SELECT ?, take FROM open_takes JOIN runs USING (family, take) "
                    "WHERE id = ? AND take = ?",
                    (run.family, old, run.take),
                )
            values = (run.family, run.take, run.to_stored()["spec"], old)
            db.execute("UPDATE runs SET family = ?, take = ?, spec = ? WHERE id = ?", values)
        db.execute("DELETE FROM open_takes WHERE (family, take) NOT IN (SELECT family, take FROM runs)")
        _rename(db, {"runs": "id", **dict.fromkeys(RUN_TABLES, "run")}, ids)
        for old, study in studies.items():
            name = study.id if study.name == old else study.name
            db.execute("UPDATE studies SET design = ?, name = ? WHERE id = ?", (study.design, name, old))
        _rename(db, {"studies": "id", **dict.fromkeys(STUDY_TABLES, "study")}, {k: v.id for k, v in studies.items()})


def _with_runs(study: Study, ids: Mapping[str, str]) -> Study:
    """The order of the design stays, so that giving the runs their ids back gives the study its id back."""
    drawn = [replace(each, run=ids.get(each.run, each.run)) for each in study.drawn]
    matches = [replace(each, a=ids.get(each.a, each.a), b=ids.get(each.b, each.b)) for each in study.matches]
    return replace(study, drawn=drawn, matches=matches, stored_id="")


def _rename(db: Connection, columns: Mapping[str, str], ids: Mapping[str, str]) -> None:
    """In two steps, since two records may swap their ids."""
    steps = [(f"+{old}", old) for old in ids] + [(new, f"+{old}") for old, new in ids.items()]
    for table, column in columns.items():
        db.executemany(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", steps)
