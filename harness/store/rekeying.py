"""Give runs other ids, in a private copy of a store. An id follows from a run's spec and its take."""

from collections.abc import Mapping
from dataclasses import replace
from sqlite3 import Connection

from harness.core.runs import Run
from harness.store.studies import Study
from harness.store.votes import Ballots
from harness.store.workspace import Workspace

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
