"""Stored runs as pandas frames and as files, and tidying a workspace."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.api.stored import NamedRuns, RunName
from harness.core.errors import InputError, listing
from harness.core.hashing import file_sha256
from harness.core.progress import log
from harness.core.runs import Run
from harness.core.specs import ProbeSpec
from harness.data.writing import csv_text, write_files
from harness.experiments.records import SampleRecords, run_record
from harness.experiments.scored_runs import load_scored_runs
from harness.runner.export import export_records, export_text, jsonl_text
from harness.runner.result import Result
from harness.store.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

Runs = RunName | Iterable[RunName]


def runs_frame(runs: Runs | None = None, *, workspace: str | Path | None = None) -> "pd.DataFrame":
    """A row for each run, with its settings, scores, counts and cost. The default is all runs that are not hidden."""
    import pandas as pd

    named = NamedRuns.of(() if runs is None else runs, workspace)
    with Workspace(named.folder) as store:
        found = store.visible_runs() if runs is None else _once(named.find(store))
        records = [run_record(each) for each in load_scored_runs(store, found)]
    frame = pd.DataFrame(records, columns=None if records else ["run", "group", "name", "task", "model"])
    return frame.astype({name: float for name in ("cost_usd", "judge_cost_usd") if name in frame})


def samples_frame(runs: Runs | None = None, *, workspace: str | Path | None = None) -> "pd.DataFrame":
    """A row for each sample, with its run's settings, your own columns, its raw and scored text, scores and votes."""
    import pandas as pd

    named = NamedRuns.of(() if runs is None else runs, workspace)
    with Workspace(named.folder) as store:
        found = store.visible_runs() if runs is None else _once(named.find(store))
        records = SampleRecords(store, [each.result for each in load_scored_runs(store, found)]).all()
    frame = pd.DataFrame(records, columns=None if records else ["run", "input", "raw", "text"])
    return frame.astype({name: float for name in ("votes_yes", "votes_no", "human", "judge") if name in frame})


def export(runs: Runs, output: str | Path, *, overwrite: bool = False, workspace: str | Path | None = None) -> int:
    """Write the runs' samples to one .csv or .jsonl file, as `harness export` does. Returns the number of rows."""
    named, path = NamedRuns.of(runs, workspace), Path(output)
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"--output {path}: the name must end in .csv or .jsonl")
    with Workspace(named.folder) as store:
        results = [Result.load(store, run) for run in _once(named.find(store))]
        data = {checksum for run in store.runs() for checksum in run.provenance.data.files.values()}
        if not overwrite and path.is_file() and file_sha256(path) in data:  # The harness may have written it, too.
            raise InputError(f"{path} holds the data of a stored run. Choose another name, or add --overwrite")
        text, rows = _exported(store, results, path.suffix.lower() == ".csv")
    write_files({path: text}, overwrite)
    return rows


def _exported(store: Workspace, results: list[Result], as_csv: bool) -> tuple[str, int]:
    if len(results) == 1:
        return export_text(store, results[0], as_csv)
    if len({isinstance(result.run.spec, ProbeSpec) for result in results}) != 1:
        raise InputError(
            "give runs with texts, or probes, but not both: their rows differ" if results else "give a run"
        )
    if isinstance(results[0].run.spec, ProbeSpec):
        records = [{"run": each.id, **record} for each in results for record in store.records(each.id)]
    elif as_csv:
        records = SampleRecords(store, results).all()
    else:
        records = [record for result in results for record in export_records(store, result)]
    if not as_csv:
        return jsonl_text(records), len(records)
    header = [name for name in dict.fromkeys(name for record in records for name in record) if name != "references"]
    return csv_text(header, [[_plain(record.get(name)) for name in header] for record in records]), len(records)


def rename(run: RunName, name: str, *, workspace: str | Path | None = None) -> list[str]:
    """Give a run, or all the seeds of a group, a new name. Returns their ids, which stay as they are."""
    named, name = NamedRuns.of([run], workspace), name.strip()
    if not name or not name.isprintable():
        raise InputError("a name must be one line of text, and not blank")
    with Workspace(named.folder) as store:
        found, stored, hidden = named.find(store), store.runs(), store.hidden()
        if len(found) > 1 or named.names[0] == found[0].group:  # A hidden seed must fit in if it is shown again.
            found = _once([*found, *(each for each in stored if each.id in hidden and each.group == found[0].group)])
        if others := [each.id for each in stored if each.name == name and each.group != found[0].group]:
            log.warning("%s already names %s, so commands will need an id to tell them apart", name, listing(others))
        if any(name in (each.id, each.group) for each in stored):
            raise InputError(f"{name} is the id of a run or a group, so it cannot be a name")
        with store.db.transaction():
            for each in found:
                store.save_run(replace(store.find_run(each.id), name=name))
    return [each.id for each in found]


def hide(runs: Runs, *, undo: bool = False, workspace: str | Path | None = None) -> list[str]:
    """Leave runs out of lists, frames and reports, or bring them back. Nothing is deleted. Returns their ids."""
    named = NamedRuns.of(runs, workspace)
    with Workspace(named.folder) as store:
        ids = [run.id for run in _once([run for name in named.names for run in store.find_runs(name, hidden=undo)])]
        store.set_hidden(ids, not undo)
    return ids


def _once(runs: list[Run]) -> list[Run]:
    return list({run.id: run for run in runs}.values())


def _plain(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
