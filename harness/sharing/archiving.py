"""Write runs as one file: a zip that holds a store."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.arguments import public
from harness.core.errors import DamagedError, InputError, listing
from harness.core.paths import STORE_FILE
from harness.core.records import Dataset, Item
from harness.core.runs import Run
from harness.people.studies import unit_of
from harness.runs.stored import NamedRuns, RunName
from harness.sharing.publishing import show_only_public
from harness.sharing.snapshots import require_sound, snapshot
from harness.store.answers import Answers
from harness.store.database import Database
from harness.store.migrations import schema
from harness.store.studies import Study, Unit
from harness.store.votes import MODEL_SOURCE, Ballots
from harness.store.workspace import Workspace
from harness.tables.writing import check_outputs, new_files

FOR_A_STUDY = 2
"""The value of `runs.hidden` for a run that is in an archive only because a study covers it."""
ID_COLUMNS = {
    "runs": {"runs": "id", **dict.fromkeys(("run_items", "samples", "scores", "records", "overlaps"), "run")},
    "studies": {"studies": "id", **dict.fromkeys(("votes", "excluded", "participants"), "study")},
}
"""For runs and for studies, each table that holds their rows, with the column that has their id."""
COUNTS_OF_SHARDS = ("ngram_lists", "shard_counts", "service_counts")


@dataclass(frozen=True)
class Archive:
    path: Path
    runs: Sequence[str]
    """The ids of its runs, as the archive has them."""
    holds: Mapping[str, int]
    anonymised: bool
    warnings: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        about = {"anonymised": self.anonymised, "warnings": list(self.warnings)}
        return {"output": str(self.path), "runs": list(self.runs), "holds": dict(self.holds), **about}


@public
def archive(
    output: str | Path,
    runs: RunName | Iterable[RunName] = (),
    *,
    anonymise: bool = True,
    overwrite: bool = False,
    workspace: str | Path | None = None,
) -> Archive:
    """Write runs with their answers, studies and votes as one file, as `harness archive` does. The default is all."""
    named, output = NamedRuns.of(runs, workspace), Path(output).expanduser()
    check_outputs([output], overwrite)
    no_runs = InputError(f"no runs in {named.folder}: `harness run` makes one")
    if not (named.folder / STORE_FILE).is_file():
        raise no_runs
    with snapshot(named.folder) as copy, Workspace(copy.db.folder / "archive", create=True) as new:
        try:
            chosen = named.find(copy)
        except InputError as error:
            raise InputError(str(error).replace(str(copy.db.folder), str(named.folder))) from error
        copy.db.query("PRAGMA foreign_keys = OFF")  # Without indexes for them, each deleted row would cost a scan.
        covered = _keep_only(copy, chosen) if chosen else []
        try:
            require_sound(copy)
        except DamagedError as error:
            raise InputError(f"{error}. Nobody could import such an archive, so name the other runs") from error
        copy.db.query("UPDATE participants SET secret_hash = NULL")  # It would let a participant be traced.
        if anonymise:
            show_only_public(copy)
        _fill(new, copy)
        ids, holds = [run.id for run in new.runs()], amounts(new)
        if not holds["runs"] and not holds["studies"]:
            raise no_runs
        with (
            new_files([output], overwrite, personal=not anonymise) as [staged],
            zipfile.ZipFile(staged, "w", zipfile.ZIP_DEFLATED) as zipped,
        ):
            zipped.write(new.db.path, STORE_FILE)
    extra = listing((f"{run.name} ({run.id})" for run in covered), len(covered))
    warning = f"a study of the chosen runs needs these too, so they are in the archive as hidden runs: {extra}"
    return Archive(output, ids, holds, anonymise, [warning] if covered else [])


def amounts(store: Workspace) -> dict[str, int]:
    """How much a store holds. Judges' replies count as answers, and votes count even if they were taken back later."""
    rows = {table: table for table in ("runs", "answers", "studies")}
    rows |= {"votes": "votes WHERE human AND action = 'vote'", "verdicts": "votes WHERE NOT human"}
    return {name: store.db.column(f"SELECT count(*) FROM {part}")[0] for name, part in rows.items()}


def _fill(new: Workspace, source: Workspace) -> None:
    """An archive starts as an empty file, so nothing that was deleted or withheld can linger in it."""
    source.db.query("ATTACH ? AS archive", (str(new.db.path),))
    source.db.query("PRAGMA archive.synchronous = OFF")
    with source.db.transaction() as db:
        for table, columns in schema().items():
            if table not in COUNTS_OF_SHARDS:
                db.execute(f"INSERT INTO archive.{table} SELECT {', '.join(columns)} FROM {table}")


def _keep_only(copy: Workspace, chosen: Sequence[Run]) -> list[Run]:
    """Cut a copy down to the chosen runs and all that their report needs. Returns those that stay for a study."""
    stored, named = copy.runs(), {run.id for run in chosen}
    baselines = {(model, run.item_set.items_hash) for run in chosen for model in run.provenance.task.baselines}
    shown = {run.id for run in stored if run.id in named or (run.model, run.item_set.items_hash) in baselines}
    all_studies = Ballots(copy).studies()
    # The tables of overlap split a run's texts by people's verdicts, from whichever study those come.
    looked_up = _units(copy.db, shown.intersection(copy.db.column("SELECT run FROM overlaps")))
    studies = [each for each in all_studies if shown & {*each.runs} or (each.drawn and looked_up & each.by_id.keys())]
    covered = {run for study in studies for run in study.runs} - shown
    kept = [run for run in stored if run.id in shown | covered]
    kept_studies = {study.id for study in studies} | {run.spec.written_in for run in kept if run.spec.written_in}

    _keep_datasets(copy, kept)
    _keep_answers_and_verdicts(copy, kept, all_studies, kept_studies)
    for kind, ids in (("runs", shown | covered), ("studies", kept_studies)):
        dropped = [(each,) for each in copy.db.column(f"SELECT id FROM {kind}") if each not in ids]
        for table, column in ID_COLUMNS[kind].items():
            copy.db.write(f"DELETE FROM {table} WHERE {column} = ?", *dropped)
    copy.db.query("DELETE FROM open_takes WHERE (family, take) NOT IN (SELECT family, take FROM runs)")
    copy.db.query("DELETE FROM items WHERE id NOT IN (SELECT item FROM run_items)")
    copy.db.query("DELETE FROM prompts WHERE id NOT IN (SELECT prompt FROM answers)")
    flags = [(0, run) for run in named] + [(FOR_A_STUDY, run) for run in covered]
    copy.db.write("UPDATE runs SET hidden = ? WHERE id = ?", *flags)
    return [run for run in kept if run.id in covered]


def _units(db: Database, runs: Iterable[str]) -> set[str]:
    sql = "SELECT DISTINCT input, meta, text FROM samples JOIN items ON item = id WHERE run = ?"
    rows = (row for run in runs for row in db.query(sql, (run,)))
    return {unit_of(Item(compound, (), json.loads(meta)), text).id for compound, meta, text in rows}


def _keep_datasets(copy: Workspace, kept: Sequence[Run]) -> None:
    """A run on a part of a split may have relied on another run for the whole."""
    for run in {run.item_set.data_hash: run for run in kept if run.item_set.limit}.values():
        if items := copy.dataset_items(run.item_set.data_hash):
            copy.save_dataset(Dataset(run.provenance.data.name, run.item_set.split, tuple(items)))
    unused = set(copy.db.column("SELECT hash FROM datasets")) - {run.item_set.data_hash for run in kept}
    copy.db.write("DELETE FROM datasets WHERE hash = ?", *((data,) for data in unused))


def _keep_answers_and_verdicts(copy: Workspace, kept: Sequence[Run], studies: Sequence[Study], ids: set[str]) -> None:
    """`ids` are those of the studies that stay."""
    db = copy.db
    needed = {(request, run.take) for run in kept for request in Answers(copy).keys_of(run)}
    accounted = set(db.column("SELECT DISTINCT request FROM samples"))
    accounted |= {request for run in copy.runs() for request in run.provenance.cut_replies}
    units, by_id = _units(db, (run.id for run in kept)), {study.id: study for study in studies}
    dropped, unit_stays = [], defaultdict[Unit, bool](bool)
    sql = "SELECT rowid, study, unit, input, text, source FROM votes WHERE NOT human"
    for rowid, study, unit, compound, text, source in db.query(sql):
        stays = study in ids if study in by_id else unit in units
        if source.startswith(MODEL_SOURCE):
            accounted.add(request := source.removeprefix(MODEL_SOURCE))
            if stays:
                needed.add((request, 0))
        unit_stays[by_id[study].by_id[unit] if study in by_id else Unit(compound, text)] |= stays
        if not stays:
            dropped.append((rowid,))
    db.write("DELETE FROM votes WHERE rowid = ?", *dropped)
    needed |= {(request, 0) for request in _unnamed_replies(db, accounted, unit_stays)}
    answers = db.query("SELECT rowid, request, take FROM answers")
    unused = [(rowid,) for rowid, request, take in answers if (request, take) not in needed]
    db.write("DELETE FROM answers WHERE rowid = ?", *unused)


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
