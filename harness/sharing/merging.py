"""Bring in published runs, or merge a co-author's workspace or archive into this one, all or nothing."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.core.arguments import public
from harness.core.errors import InputError
from harness.core.options import Options
from harness.core.progress import log
from harness.core.records import JUDGE
from harness.core.runs import Run
from harness.core.signatures import Signature
from harness.metrics.registry import MetricChoice, listed
from harness.runs.predictions import import_published, published_sets
from harness.runs.rescoring import NOT_IMPORTED, Rescoring, is_code
from harness.runs.result import Result
from harness.sharing.archiving import ID_COLUMNS, amounts
from harness.sharing.merge_runs import Places, RunMerge
from harness.sharing.merge_studies import StudyMerge, restore_names
from harness.sharing.publishing import has_path, without_paths
from harness.sharing.snapshots import faults_of, require_sound, snapshot
from harness.store.studies import Study
from harness.store.votes import Ballots
from harness.store.workspace import Workspace

Metrics = Iterable[MetricChoice] | MetricChoice | None


@dataclass(frozen=True)
class Merged:
    results: Sequence[Result]
    """Each of their runs as this workspace now has it, whether it is new or not."""
    new_runs: set[str]
    hidden_runs: set[str]
    added: dict[str, int]
    known: dict[str, int]
    """What was there already."""
    conflicts: list[str]
    """Those that --keep-both settled."""
    warnings: list[str]

    def to_json(self) -> dict[str, Any]:
        account = {"added": self.added, "known": self.known, "conflicts": self.conflicts, "warnings": self.warnings}
        return {"runs": [result.to_json() for result in self.results], **account}


@public
def import_runs(
    source: str | Path,
    *,
    metrics: Metrics = None,
    options: Mapping[str, Any] | None = None,
    keep_both: bool = False,
    workspace: str | Path | None = None,
) -> list[Result]:
    """Bring in published outputs such as "nci-generations", or a workspace or an archive, as `harness import` does.

    Returns each of the source's runs as this workspace now has it.
    """
    if is_published(source):
        return import_published(str(source), None if metrics is None else listed(metrics), options or {}, workspace)
    merged = merge(source, metrics, options or {}, keep_both, workspace)
    for warning in merged.warnings:
        log.warning("%s", warning)
    return list(merged.results)


def is_published(source: str | Path) -> bool:
    """A published set's name means that set, even if a folder has the same name."""
    return isinstance(source, str) and source in published_sets()


def merge(
    source: str | Path, metrics: Metrics, options: Mapping[str, Any], keep_both: bool, workspace: str | Path | None
) -> Merged:
    """As `import_runs` for a workspace or an archive, with an account of what was added."""
    if not str(source) or not (path := Path(source).expanduser()).exists():
        names = ", ".join(published_sets())
        raise InputError(f"{source}: no such workspace or archive, and no published runs have this name: {names}")
    with snapshot(path) as theirs:
        with faults_of(path):
            require_sound(theirs)
        _drop_code(theirs)
        warnings, offered = _score(theirs, metrics, options), amounts(theirs)
        with Workspace(workspace, create=True) as ours:
            with ours.db.transaction():
                before, stored = amounts(ours), {run.id for run in ours.runs()}
                places = Places(ours, theirs)
                _give_ids(theirs, places.runs)
                _use_our_labels(ours, theirs)
                restore_names(ours, theirs)
                studies = StudyMerge(ours, theirs)
                conflicts = [*places.conflicts, *studies.conflicts]
                if conflicts and not keep_both:
                    lines = "".join(f"\n  {cause}" for cause, _ in conflicts)
                    raise InputError(
                        f"{path} conflicts with this workspace, so nothing was imported:{lines}\n"
                        "--keep-both imports it all the same, and stores their side of each conflict beside ours"
                    )
                warnings += [f"{cause}. Theirs is stored as {place}" for cause, place in conflicts]
                answers = places.add_answers()
                warnings += [*places.warnings, *RunMerge(ours, theirs).merge(), *studies.merge()]
                added = {name: max(0, now - before[name]) for name, now in amounts(ours).items()} | {"answers": answers}
            results, hidden = [Result.load(ours, ours.find_run(run.id)) for run in theirs.runs()], ours.hidden()
    new = {result.id for result in results} - stored
    known = {name: max(0, number - added[name]) for name, number in offered.items()}
    return Merged(results, new, hidden, added, known, [cause for cause, _ in conflicts], warnings)


# What is done to the copy of their store before it is merged


def _drop_code(theirs: Workspace) -> None:
    """Forget where the files of tasks and metrics were, so that no command loads them from there.

    A name stays, since its plugin may be installed later. Whoever loads it calls `refuse_folder` first.
    """
    for run in theirs.runs():
        notes = run.provenance.task
        if is_code(notes.source or run.task) or any(map(is_code, notes.metrics)):
            theirs.db.write("UPDATE runs SET task_source = ? WHERE id = ?", (NOT_IMPORTED, run.id))
    for source in theirs.db.column("SELECT DISTINCT scorer_source FROM scores"):
        if source and is_code(source):
            theirs.db.write("UPDATE scores SET scorer_source = ? WHERE scorer_source = ?", (NOT_IMPORTED, source))
    for study in Ballots(theirs).studies():
        if is_code(task := study.source.get("task", "")):
            design = replace(study, source=study.source | {"task": f"{task} (a co-author's file)"}).design
            theirs.db.write("UPDATE studies SET design = ? WHERE id = ?", (design, study.id))


def _score(theirs: Workspace, metrics: Metrics, options: Mapping[str, Any]) -> list[str]:
    """Returns the warnings."""
    if metrics is None:
        Options(options).refuse_unknown()
        return []
    runs = [run for run in theirs.runs() if not run.spec.is_probe]
    results = Rescoring(theirs, runs, metrics, options).results()
    return list(dict.fromkeys(warning for result in results for warning in result.extras.warnings))


def _give_ids(theirs: Workspace, runs: Mapping[str, Run]) -> None:
    """`runs` has the new spec and take by the present id. A study of such a run gets a new id too. Answers stay."""
    if not (ids := {old: run.id for old, run in runs.items() if run.id != old}):
        return
    studies = {each.id: _with_runs(each, ids) for each in Ballots(theirs).studies() if ids.keys() & each.runs}
    with theirs.db.transaction() as db:
        db.execute("PRAGMA defer_foreign_keys = ON")
        for old in ids:
            row = runs[old].to_stored() | {"old": old}
            db.execute(
                "INSERT OR IGNORE INTO open_takes SELECT :family, take FROM open_takes JOIN runs USING (family, take) "
                "WHERE id = :old AND take = :take AND take >= 0",
                row,
            )
            db.execute("UPDATE runs SET family = :family, take = :take, spec = :spec WHERE id = :old", row)
        db.execute("DELETE FROM open_takes WHERE (family, take) NOT IN (SELECT family, take FROM runs)")
        for old, study in studies.items():
            name = study.id if study.name == old else study.name
            db.execute("UPDATE studies SET design = ?, name = ? WHERE id = ?", (study.design, name, old))
        for kind, new_ids in (("runs", ids), ("studies", {old: study.id for old, study in studies.items()})):
            # There are two steps, since two records may swap their ids.
            steps = [(f"+{old}", old) for old in new_ids] + [(new, f"+{old}") for old, new in new_ids.items()]
            for table, column in ID_COLUMNS[kind].items():
                db.executemany(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", steps)


def _with_runs(study: Study, ids: Mapping[str, str]) -> Study:
    """The order of the design stays, so that giving the runs their ids back gives the study its id back."""
    drawn = [replace(each, run=ids.get(each.run, each.run)) for each in study.drawn]
    matches = [replace(each, a=ids.get(each.a, each.a), b=ids.get(each.b, each.b)) for each in study.matches]
    return replace(study, drawn=drawn, matches=matches, stored_id="")


def _use_our_labels(ours: Workspace, theirs: Workspace) -> None:
    """A judge or a metric whose path one side has scrubbed is the same judge or metric still."""
    signatures = _labels(ours, theirs, "SELECT signature FROM scores UNION SELECT annotator FROM votes WHERE NOT human")
    names = _labels(ours, theirs, "SELECT DISTINCT name FROM scores")
    with theirs.db.transaction() as db:
        db.executemany("UPDATE scores SET signature = ? WHERE signature = ?", signatures)
        db.executemany("UPDATE votes SET annotator = ? WHERE annotator = ? AND NOT human", signatures)
        quoted = [(json.dumps(old), json.dumps(new)) for new, old in signatures]
        db.executemany("UPDATE runs SET info = replace(info, ?, ?)", quoted)
        for column in ("name", "coverage_of", "part_of"):
            db.executemany(f"UPDATE scores SET {column} = ? WHERE {column} = ?", names)


def _labels(ours: Workspace, theirs: Workspace, sql: str) -> list[tuple[str, str]]:
    """Each of our labels with the one of theirs that differs from it only by a scrubbed path, where that is plain."""
    here, there = (set(store.db.column(sql)) for store in (ours, theirs))
    alike = defaultdict[str, tuple[list[str], list[str]]](lambda: ([], []))
    for side, labels in enumerate((here - there, there - here)):
        for label in labels:
            alike[_bare(label)][side].append(label)
    pairs = [(a[0], b[0]) for a, b in alike.values() if len(a) == len(b) == 1]
    return [(a, b) for a, b in pairs if _bare(a) != a or _bare(b) != b if not (has_path(a) and has_path(b))]


def _bare(label: str) -> str:
    """A judge's settings are a hash of its model's identity, so they tell it apart whatever its folder was called."""
    signature = Signature.parse(label)
    return signature.judge_settings if signature.kind == JUDGE and signature.get("settings") else without_paths(label)
