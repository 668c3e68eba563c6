"""A private copy of a store in the present format, and the check that all its records agree.

Sharing works on such a copy, and never changes the original.
"""

import json
import lzma
import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath
from typing import get_args

from harness.analysis.groups import load_scored_runs
from harness.core.errors import DamagedError, HarnessError, InputError, brief, listing
from harness.core.paths import STORE_FILE, scratch
from harness.core.records import Outcome
from harness.core.text import tidy
from harness.overlap.scan import Scope
from harness.people.status import study_status
from harness.runs.result import Result
from harness.store.counts import NgramCounts
from harness.store.migrations import APPLICATION_ID, FORMAT, columns_of, migrate, schema
from harness.store.studies import Study
from harness.store.votes import Ballots
from harness.store.workspace import Workspace, readable

MOST_UNPACKED_BYTES = 2 * 2**30
_JOURNAL = "-journal"
"""SQLite keeps an unfinished change in a file that has the store's name and this ending."""
_SQLITE, _ZIP = b"SQLite format 3\0", b"PK"
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
_FOREIGN = "not a workspace, a harness store or an archive. `harness score` stores a file of predictions"


@contextmanager
def snapshot(source: Path) -> Iterator[Workspace]:
    """`source` is a workspace's folder, its SQLite file, or a zip that holds that file."""
    with scratch() as folder:
        with faults_of(source):
            _copy(_store_file(source, folder), folder / STORE_FILE)
        with Workspace(folder) as copy:
            copy.db.query("PRAGMA synchronous = OFF")
            yield copy


@contextmanager
def faults_of(source: Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading a source into a message that names it."""
    try:
        yield
    except (DamagedError, sqlite3.DatabaseError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")):
            cure = "Repeat the command later, or choose another folder with TMPDIR"
            raise HarnessError(f"{source}: cannot be copied into {tempfile.gettempdir()}: {error}. {cure}") from error
        if code.startswith("SQLITE_READONLY"):
            cure = "`harness list --workspace` on its folder, or on a writable copy of that, mends it"
            raise InputError(f"{source}: a command was killed while it wrote to this store. {cure}") from error
        cause = f"damaged or cut off ({brief(error)}), so nothing was taken from it. Get another copy"
        raise InputError(f"{source}: {cause}") from error
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except OSError as error:
        raise InputError(f"{source}: cannot be read into {tempfile.gettempdir()}: {error.strerror or error}") from error


def _store_file(source: Path, folder: Path) -> Path:
    path = source / STORE_FILE if source.is_dir() else source
    if not path.exists():
        inner = sorted(str(each.parent) for each in source.glob(f"*/{STORE_FILE}"))
        hint = f". There is one in {listing(inner)}" if inner else ""
        raise InputError(f"not a workspace, since it has no {STORE_FILE}{hint}")
    if not path.is_file():
        raise InputError(_FOREIGN)
    with path.open("rb") as file:
        start = file.read(len(_SQLITE))
    if not start.startswith((_SQLITE, _ZIP)):
        raise InputError(_FOREIGN)
    try:
        return path if start == _SQLITE else _unpack(path, folder / "unpacked")
    except _ZIP_FAULTS as error:
        raise DamagedError(brief(error)) from error


def _unpack(source: Path, target: Path) -> Path:
    """The names in the zip only pick the member. Nothing is written under them."""
    with zipfile.ZipFile(source) as zipped:
        names = zipped.namelist()
        stores = [name for name in names if PurePosixPath(name.replace("\\", "/")).name == STORE_FILE]
        if not stores:
            raise InputError(f"this zip holds no {STORE_FILE}, so it is neither an archive nor a workspace")
        if len(stores) > 1:
            raise InputError(f"holds several stores ({listing(stores)}). Unzip it, and import each")
        [store] = stores
        members = {ending: zipped.getinfo(store + ending) for ending in ("", _JOURNAL) if store + ending in names}
        if (size := sum(member.file_size for member in members.values())) > MOST_UNPACKED_BYTES:
            raise InputError(
                f"it unpacks to {size / 2**30:,.1f} GB, and the limit is {MOST_UNPACKED_BYTES / 2**30:g} GB. "
                "If you trust it, unzip it yourself and import the folder"
            )
        if members[""].flag_bits & 1:
            raise InputError("this zip has a password. Unzip it, and import the folder")
        with zipped.open(members[""]) as content:
            if content.read(len(_SQLITE)) != _SQLITE:
                raise InputError(_FOREIGN)
        for ending, member in members.items():
            with zipped.open(member) as content, Path(f"{target}{ending}").open("wb") as file:
                shutil.copyfileobj(content, file)
    with closing(sqlite3.connect(target)) as connection:  # The first read undoes a change that the journal has.
        connection.execute("SELECT count(*) FROM sqlite_master")
    return target


def _copy(path: Path, target: Path) -> None:
    with (
        closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", timeout=60, uri=True)) as original,
        closing(sqlite3.connect(target, isolation_level=None)) as copy,
    ):
        original.execute("BEGIN")  # From the first read on, writers wait until the copy is made.
        sql = "SELECT * FROM pragma_user_version, pragma_application_id, pragma_page_size"
        [(found, owner, page_size)] = original.execute(sql).fetchall()
        if owner != APPLICATION_ID or found < 1:
            raise InputError(_FOREIGN)
        if found > FORMAT:
            newer = f"written by a newer nc-harness (format {found}; this one reads up to {FORMAT})"
            raise InputError(f"{newer}. Upgrade nc-harness")
        if path.stat().st_size % page_size:
            raise DamagedError("its last page is not whole")
        copy.execute("PRAGMA synchronous = OFF")
        original.backup(copy)
        original.rollback()
        if (verdict := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise DamagedError(verdict)
        _bring_into_form(copy, found)


def _bring_into_form(copy: sqlite3.Connection, found: int) -> None:
    """Upgrade the copy, drop whatever someone has added to its schema, and refuse it if something is lacking."""
    for kind, name in copy.execute("SELECT type, name FROM sqlite_master WHERE type IN ('trigger', 'view')").fetchall():
        copy.execute(f"DROP {kind} IF EXISTS {_quoted(name)}")
    migrate(copy, found)
    expected, present = schema(), columns_of(copy)
    if wrong := [table for table in expected if list(present.get(table, ())) != list(expected[table])]:
        raise DamagedError(f"its table {wrong[0]} is missing or has other columns")
    for table in present.keys() - expected.keys():
        copy.execute(f"DROP TABLE {_quoted(table)}")
    if broken := copy.execute("PRAGMA foreign_key_check").fetchone():
        raise DamagedError(f"a row of {broken[0]} refers to one of {broken[2]} that is missing")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def require_sound(store: Workspace) -> None:
    """Read every record as later commands will, and raise DamagedError for the first that contradicts another."""
    store.damage.clear()
    _check_types(store)
    try:
        with readable("a record"):
            texts: dict[tuple[str, str, int], str] = {}
            for run in store.runs():
                for each in load_scored_runs(store, [run], with_people=False):
                    _check_run(store, each.result)
                    texts |= {(run.id, s.item, s.index): tidy(s.text) for s in each.result.samples}
            _refuse_damage(store)
            for study in Ballots(store).studies():
                _check_study(store, study, texts)
            for data in store.db.column("SELECT hash FROM datasets"):
                store.dataset_items(data)
            for _, _, scope, _ in NgramCounts(store).overlaps():
                Scope(**scope)
            sql = "SELECT params FROM answers UNION SELECT model FROM answers UNION SELECT prompt FROM prompts"
            for stored in store.db.column(sql):
                json.loads(stored)
        _refuse_damage(store)
    finally:
        store.damage.clear()


def _refuse_damage(store: Workspace) -> None:
    """A note's first sentence has the cause. The rest is advice for the workspace's owner."""
    for note in store.damage.values():
        raise DamagedError(note.partition(". ")[0])


def _check_types(store: Workspace) -> None:
    """SQLite lets any column hold a value of any type."""
    for table, columns in schema().items():
        tests = [f"WHEN typeof({name}) NOT IN ('null', lower('{columns[name]}')) THEN '{name}'" for name in columns]
        sql = f"SELECT CASE {' '.join(tests)} END AS wrong FROM {table} WHERE wrong IS NOT NULL LIMIT 1"
        for name in store.db.column(sql):
            raise DamagedError(f"a {name} in the table {table} is not of the type {columns[name].lower()}")


def _check_run(store: Workspace, result: Result) -> None:
    wanted = {item.id: count for item, count in result.wanted}
    for sample in result.samples:
        if sample.outcome not in get_args(Outcome) or not 0 <= sample.index < wanted.get(sample.item, 0):
            raise DamagedError(f"run {result.id} has a sample that it did not ask for")
        reply = result.replies.get(sample.request or "")
        if sample.request and not (reply and reply.text == sample.raw):
            raise DamagedError(f"run {result.id} lacks one of its answers")
    store.records(result.id)


def _check_study(store: Workspace, study: Study, texts: dict[tuple[str, str, int], str]) -> None:
    for each in study.drawn:
        if texts.get((each.run, each.item, each.index)) != (study.by_id[each.unit].text if each.unit else ""):
            raise DamagedError(f"the study {study.name} holds a text that run {each.run} lacks")
    if not all(map(store.run, study.runs)):
        raise DamagedError(f"the study {study.name} lacks one of its runs")
    study_status(store, study)
