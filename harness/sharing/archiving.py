"""Write runs as one file: a zip that holds a store."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import DamagedError, InputError, listing
from harness.core.paths import STORE_FILE
from harness.core.records import Dataset
from harness.core.runs import Run, WrittenSpec
from harness.core.text import tidy
from harness.sharing.publishing import show_only_public
from harness.sharing.soundness import require_sound
from harness.store.database import Database, schema
from harness.store.snapshots import RUN_TABLES, STUDY_TABLES, snapshot
from harness.store.studies import Study, Unit
from harness.store.votes import MODEL_SOURCE, Ballots
from harness.store.workspace import Workspace
from harness.tables.writing import check_outputs, new_files

# How much an archive holds, or an import has added.


@dataclass(frozen=True)
class Amounts:
    runs: int
    answers: int
    """Models' replies, those of judges included."""
    studies: int
    votes: int
    """People's votes, with those that were corrected or taken back later."""
    verdicts: int
    """Model judges' verdicts."""

    @classmethod
    def in_store(cls, db: Database) -> "Amounts":
        parts = ("runs", "answers", "studies", "votes WHERE human AND action = 'vote'", "votes WHERE NOT human")
        return cls(*(db.query(f"SELECT count(*) FROM {part}")[0][0] for part in parts))

    def less(self, other: "Amounts") -> "Amounts":
        """No figure falls below 0."""
        return Amounts(*(max(0, a - b) for a, b in zip(astuple(self), astuple(other), strict=True)))


_COUNTS_OF_SHARDS = ("shard_counts", "ngram_lists", "service_counts")
FOR_A_STUDY = 2
"""The value of `runs.hidden` for a run that is in an archive only because a study covers it."""


@dataclass(frozen=True)
class Archive:
    path: Path
    runs: Sequence[str]
    """The ids of its runs, as the archive has them."""
    holds: Amounts
    anonymised: bool
    warnings: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        about = {"anonymised": self.anonymised, "warnings": list(self.warnings)}
        return {"output": str(self.path), "runs": list(self.runs), "holds": asdict(self.holds), **about}


def write_archive(
    folder: Path, choose: Callable[[Workspace], Sequence[Run]], output: Path, anonymous: bool, overwrite: bool
) -> Archive:
    """If `choose` finds no runs in the store, the archive has every run, answer and study."""
    check_outputs([output], overwrite)
    no_runs = InputError(f"no runs in {folder}: `harness run` makes one")
    if not (folder / STORE_FILE).is_file():
        raise no_runs
    with snapshot(folder) as copy, Workspace(copy.db.folder / "archive", create=True) as new:
        try:
            chosen = choose(copy)
        except InputError as error:
            raise InputError(str(error).replace(str(copy.db.folder), str(folder))) from error
        copy.db.query("PRAGMA foreign_keys = OFF")  # Without indexes for them, each deleted row would cost a scan.
        covered = keep_only(copy, chosen) if chosen else []
        copy.damage.clear()
        try:
            require_sound(copy)
        except DamagedError as error:
            raise InputError(f"{error}. Nobody could import such an archive, so name the other runs") from error
        copy.db.query("UPDATE participants SET secret_hash = NULL")  # It would let a participant be traced.
        if anonymous:
            show_only_public(copy)
        _fill(new, copy)
        runs, holds = [run.id for run in new.runs()], Amounts.in_store(new.db)
        if not holds.runs and not holds.studies:
            raise no_runs
        with (
            new_files([output], overwrite, personal=not anonymous) as [staged],
            zipfile.ZipFile(staged, "w", zipfile.ZIP_DEFLATED) as packed,
        ):
            packed.write(new.db.path, STORE_FILE)
    extra = listing((f"{run.name} ({run.id})" for run in covered), len(covered))
    warning = f"a study of the chosen runs needs these too, so they are in the archive as hidden runs: {extra}"
    return Archive(output, runs, holds, anonymous, [warning] if covered else [])


def _fill(new: Workspace, source: Workspace) -> None:
    """An archive starts as an empty file, so nothing that was deleted or withheld can linger in it."""
    source.db.query("ATTACH ? AS archive", (str(new.db.path),))
    source.db.query("PRAGMA archive.synchronous = OFF")
    with source.db.transaction() as db:
        for table, columns in schema().items():
            if table not in _COUNTS_OF_SHARDS:
                db.execute(f"INSERT INTO archive.{table} SELECT {', '.join(columns)} FROM {table}")


def keep_only(copy: Workspace, chosen: Sequence[Run]) -> list[Run]:
    """Cut a copy down to the chosen runs and all that their report needs. Returns those that stay for a study."""
    stored, named = copy.runs(), {run.id for run in chosen}
    baselines = {(model, run.item_set.items_hash) for run in chosen for model in run.provenance.task.baselines}
    shown = {run.id for run in stored if run.id in named or (run.model, run.item_set.items_hash) in baselines}
    all_studies = Ballots(copy).studies()
    # The tables of overlap split a run's texts by people's verdicts, from whichever study those come.
    looked_up = _units(copy.db, shown & {run for (run,) in copy.db.query("SELECT run FROM overlaps")})
    studies = [each for each in all_studies if shown & {*each.runs} or (each.drawn and looked_up & each.by_id.keys())]
    covered = {run for study in studies for run in study.runs} - shown
    kept = [run for run in stored if run.id in shown | covered]
    kept_studies = {study.id for study in studies} | {r.spec.study for r in kept if isinstance(r.spec, WrittenSpec)}

    with copy.db.transaction() as db:
        _keep_datasets(copy, kept)
        _keep_answers_and_verdicts(copy, kept, all_studies, kept_studies)
        dropped = [(run,) for (run,) in copy.db.query("SELECT id FROM runs") if run not in shown | covered]
        for table in RUN_TABLES:
            db.executemany(f"DELETE FROM {table} WHERE run = ?", dropped)
        db.executemany("DELETE FROM runs WHERE id = ?", dropped)
        dropped = [(study,) for (study,) in copy.db.query("SELECT id FROM studies") if study not in kept_studies]
        for table in STUDY_TABLES:
            db.executemany(f"DELETE FROM {table} WHERE study = ?", dropped)
        db.executemany("DELETE FROM studies WHERE id = ?", dropped)
        db.execute("DELETE FROM open_takes WHERE (family, take) NOT IN (SELECT family, take FROM runs)")
        db.execute("DELETE FROM items WHERE id NOT IN (SELECT item FROM run_items)")
        db.execute("DELETE FROM prompts WHERE id NOT IN (SELECT prompt FROM answers)")
        flags = [(0, run) for run in named] + [(FOR_A_STUDY, run) for run in covered]
        db.executemany("UPDATE runs SET hidden = ? WHERE id = ?", flags)
    return [run for run in kept if run.id in covered]


def _units(db: Database, runs: Iterable[str]) -> set[str]:
    sql = "SELECT DISTINCT input, text FROM samples JOIN items ON item = id WHERE run = ?"
    return {Unit(compound, tidy(text)).id for run in runs for compound, text in db.query(sql, (run,))}


def _keep_datasets(copy: Workspace, kept: Sequence[Run]) -> None:
    """A run on a part of a split may have relied on another run for the whole."""
    for run in {run.item_set.data_hash: run for run in kept if run.item_set.limit}.values():
        if items := copy.dataset_items(run.item_set.data_hash):
            copy.save_dataset(Dataset(run.provenance.data.name, run.item_set.split, tuple(items)))
    unused = {data for (data,) in copy.db.query("SELECT hash FROM datasets")} - {run.item_set.data_hash for run in kept}
    with copy.db.transaction() as db:
        db.executemany("DELETE FROM datasets WHERE hash = ?", [(data,) for data in unused])


def _keep_answers_and_verdicts(copy: Workspace, kept: Sequence[Run], studies: Sequence[Study], ids: set[str]) -> None:
    """`ids` are those of the studies that stay."""
    db, sql = copy.db, "SELECT request FROM samples WHERE run = ? AND request IS NOT NULL"
    needed = {(request, run.take) for run in kept for (request,) in db.query(sql, (run.id,))}
    accounted = {request for (request,) in db.query("SELECT DISTINCT request FROM samples")}
    needed |= {(request, run.take) for run in kept for request in run.provenance.cut_replies}
    accounted |= {request for run in copy.runs() for request in run.provenance.cut_replies}
    units, by_id = _units(db, (run.id for run in kept)), {study.id: study for study in studies}
    dropped, unnamed = [], defaultdict[Unit, bool](bool)
    sql = "SELECT rowid, study, unit, input, text, source FROM votes WHERE NOT human"
    for rowid, study, unit, compound, text, source in db.query(sql):
        stays = study in ids if study in by_id else unit in units
        if source.startswith(MODEL_SOURCE):
            accounted.add(request := source.removeprefix(MODEL_SOURCE))
            needed |= {(request, 0)} if stays else set()
        unnamed[by_id[study].by_id[unit] if study in by_id else Unit(compound, text)] |= stays
        dropped += [] if stays else [(rowid,)]
    needed |= {(request, 0) for request in _unnamed_replies(db, accounted, unnamed)}
    answers = db.query("SELECT rowid, request, take FROM answers")
    with db.transaction() as connection:
        connection.executemany("DELETE FROM votes WHERE rowid = ?", dropped)
        unused = [(rowid,) for rowid, request, take in answers if (request, take) not in needed]
        connection.executemany("DELETE FROM answers WHERE rowid = ?", unused)


def _unnamed_replies(db: Database, accounted: set[str], stays: dict[Unit, bool]) -> list[str]:
    """The keys of judges' replies that no verdict names, where the unit that they are about stays.

    No verdict names a reply that was asked for again. A preference names only one of its two replies, and a verdict
    from store format 1 names none. Such a reply is about the longest unit whose texts its prompt holds.
    """
    if not any(stays.values()):
        return []
    by_input = defaultdict(list)
    for unit in stays:
        by_input[unit.input].append(unit)
    sql = "SELECT request, prompts.prompt FROM answers JOIN prompts ON answers.prompt = id WHERE take = 0"
    requests = []
    for request, stored in db.query(sql):
        if request not in accounted:
            prompt = json.loads(stored)
            asked = prompt if isinstance(prompt, str) else prompt[-1]["content"]
            likely = [unit for compound, units in by_input.items() if compound in asked for unit in units]
            found = _held_by(asked, likely) or _held_by(asked, stays)
            longest = max((len("".join(unit.texts)) for unit in found), default=0)
            if any(stays[unit] for unit in found if len("".join(unit.texts)) == longest):
                requests.append(request)
    return requests


def _held_by(prompt: str, units: Iterable[Unit]) -> list[Unit]:
    return [unit for unit in units if unit.text in prompt and unit.other in prompt]
