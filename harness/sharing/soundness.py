"""Check a whole store before it is imported or archived."""

import json
from typing import get_args

from harness.analysis.groups import load_scored_runs
from harness.core.errors import DamagedError
from harness.core.records import Outcome
from harness.core.text import tidy
from harness.overlap.scan import Scope
from harness.people.status import study_status
from harness.runs.result import Result
from harness.store.counts import NgramCounts
from harness.store.database import schema
from harness.store.studies import Study
from harness.store.votes import Ballots
from harness.store.workspace import Workspace, readable


def require_sound(store: Workspace) -> None:
    """Read every record as later commands will, and raise DamagedError for the first that contradicts another."""
    try:
        for table, columns in schema().items():
            _check_types(store, table, columns)
        with readable("a record"):
            texts: dict[tuple[str, str, int], str] = {}
            for run in store.runs():
                for each in load_scored_runs(store, [run], with_people=False):
                    _check_run(store, each.result)
                    texts |= {(run.id, s.item, s.index): tidy(s.text) for s in each.result.samples}
            _require(not store.damage, next(iter(store.damage.values()), ""))
            for study in Ballots(store).studies():
                _check_study(store, study, texts)
            for (data,) in store.db.query("SELECT hash FROM datasets"):
                store.dataset_items(data)
            for _, _, scope, _ in NgramCounts(store).overlaps():
                Scope(**scope)
            sql = "SELECT params FROM answers UNION SELECT model FROM answers UNION SELECT prompt FROM prompts"
            for (stored,) in store.db.query(sql):
                json.loads(stored)
        _require(not store.damage, next(iter(store.damage.values()), ""))
    finally:
        store.damage.clear()


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise DamagedError(cause.partition(". ")[0])


def _check_types(store: Workspace, table: str, columns: dict[str, str]) -> None:
    """SQLite lets any column hold a value of any type."""
    tests = (f"WHEN typeof({name}) NOT IN ('null', lower('{kind}')) THEN '{name}'" for name, kind in columns.items())
    sql = f"SELECT CASE {' '.join(tests)} END AS wrong FROM {table} WHERE wrong IS NOT NULL LIMIT 1"
    for (name,) in store.db.query(sql):
        raise DamagedError(f"a {name} in the table {table} is not of the type {columns[name].lower()}")


def _check_run(store: Workspace, result: Result) -> None:
    run, wanted = result.run, {item.id: count for item, count in result.wanted}
    for sample in result.samples:
        reply = result.replies.get(sample.request or "")
        is_wanted = sample.outcome in get_args(Outcome) and 0 <= sample.index < wanted.get(sample.item, 0)
        _require(is_wanted, f"run {run.id} has a sample that it did not ask for")
        _require(not sample.request or (reply and reply.text == sample.raw), f"run {run.id} lacks one of its answers")
    store.records(run.id)


def _check_study(store: Workspace, study: Study, texts: dict[tuple[str, str, int], str]) -> None:
    for each in study.drawn:
        shown = study.by_id[each.unit].text if each.unit else ""
        is_there = texts.get((each.run, each.item, each.index)) == shown
        _require(is_there, f"the study {study.name} holds a text that run {each.run} lacks")
    _require(all(map(store.run, study.runs)), f"the study {study.name} lacks one of its runs")
    study_status(store, study)
