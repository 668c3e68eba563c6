"""Merge a co-author's workspace or archive into this one, all or nothing."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from harness.core.errors import DamagedError, InputError
from harness.core.options import Options
from harness.core.progress import log
from harness.metrics.registry import MetricChoice, listed
from harness.runs.predictions import import_published, published_sets
from harness.runs.rescoring import NOT_IMPORTED, RescoreSettings, Rescoring, is_code
from harness.runs.result import Result
from harness.runs.stored import NamedRuns, RunName
from harness.sharing.archiving import Amounts, Archive, write_archive
from harness.sharing.merge_runs import Places, RunMerge
from harness.sharing.merge_studies import StudyMerge, describe_clash, restore_names
from harness.sharing.publishing import has_path, without_paths
from harness.sharing.soundness import require_sound
from harness.store.snapshots import damaged, rekey, snapshot
from harness.store.votes import Ballots
from harness.store.workspace import Workspace

_OTHER_ANSWERS = "of their judges' replies, or of other answers that no run uses, differ from ours, which are kept"


@dataclass(frozen=True)
class Merged:
    results: Sequence[Result]
    """Each of their runs as this workspace now has it, whether it is new or not."""
    new_runs: Sequence[str]
    hidden_runs: Sequence[str]
    added: Amounts
    known: Amounts
    """What was there already."""
    conflicts: Sequence[str]
    """Those that --keep-both settled."""
    warnings: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        return {
            "runs": [result.to_json() for result in self.results],
            "added": asdict(self.added),
            "known": asdict(self.known),
            "conflicts": list(self.conflicts),
            "warnings": list(self.warnings),
        }


def merge(
    source: Path, workspace: str | Path | None, keep_both: bool, score: Callable[[Workspace], Sequence[str]]
) -> Merged:
    """`score` may add scores to the copy of their runs before anything is merged. It returns its warnings."""
    with snapshot(source) as theirs:
        try:
            require_sound(theirs)
        except DamagedError as error:
            raise damaged(source, str(error)) from error
        _drop_code(theirs)
        warnings, offered = list(score(theirs)), Amounts.in_store(theirs.db)
        with Workspace(workspace, create=True) as ours:
            with ours.db.transaction():
                before, stored = Amounts.in_store(ours.db), {run.id for run in ours.runs()}
                places = Places(ours, theirs)
                rekey(theirs, places.runs)
                _use_our_labels(ours, theirs)
                restore_names(ours, theirs)
                studies = StudyMerge(ours, theirs)
                conflicts = _conflicts(places, studies)
                if conflicts and not keep_both:
                    raise _refusal(source, [cause for cause, _ in conflicts])
                warnings += [f"{cause}. Theirs is stored as {place}" for cause, place in conflicts]
                answers = _add_answers(ours, theirs, places)
                warnings += [f"{places.differing:,} {_OTHER_ANSWERS}"] if places.differing else []
                warnings += RunMerge(ours, theirs).merge()
                warnings += studies.merge()
                added = replace(Amounts.in_store(ours.db).less(before), answers=answers)
            ids, hidden = [run.id for run in theirs.runs()], ours.hidden()
            results = [Result.load(ours, ours.find_run(run)) for run in ids]
    new, unseen = [run for run in ids if run not in stored], [run for run in ids if run in hidden]
    return Merged(results, new, unseen, added, offered.less(added), [cause for cause, _ in conflicts], warnings)


def _drop_code(theirs: Workspace) -> None:
    """Forget where the files of tasks and metrics were, so that no command loads them from there."""
    with theirs.db.transaction() as db:
        for run in theirs.runs():
            notes = run.provenance.task
            if is_code(notes.source or run.task) or any(map(is_code, notes.metrics)):
                db.execute("UPDATE runs SET task_source = ? WHERE id = ?", (NOT_IMPORTED, run.id))
        for (source,) in theirs.db.query("SELECT DISTINCT scorer_source FROM scores"):
            if is_code(source or ""):
                db.execute("UPDATE scores SET scorer_source = ? WHERE scorer_source = ?", (NOT_IMPORTED, source))
        for study in Ballots(theirs).studies():
            if is_code(task := study.source.get("task", "")):
                design = replace(study, source=study.source | {"task": f"{task} (a co-author's file)"}).design
                db.execute("UPDATE studies SET design = ? WHERE id = ?", (design, study.id))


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
    here, there = ({label for (label,) in store.db.query(sql)} for store in (ours, theirs))
    alike = defaultdict[str, tuple[list[str], list[str]]](lambda: ([], []))
    for side, labels in enumerate((here - there, there - here)):
        for label in labels:
            alike[_bare(label)][side].append(label)
    pairs = [(a[0], b[0]) for a, b in alike.values() if len(a) == len(b) == 1]
    return [(a, b) for a, b in pairs if _bare(a) != a or _bare(b) != b if not (has_path(a) and has_path(b))]


def _bare(label: str) -> str:
    """A judge's settings are a hash of its model's identity, so they tell it apart whatever its folder was called."""
    return label.partition("|settings:")[2] if label.startswith("judge|") else without_paths(label)


def _conflicts(places: Places, studies: StudyMerge) -> list[tuple[str, str]]:
    """Each conflict in words, with where --keep-both puts their side of it."""
    runs = [
        (
            f"run {each.run.id} ({each.run.name}): {each.cause}",
            f"run {each.moved.id}, marked 'imported {-each.moved.take}'",
        )
        for each in places.conflicts
    ]
    return runs + [(describe_clash(study, clash), repr(clash.stored_as)) for study, clash in studies.clashes]


def _refusal(source: Path, conflicts: Sequence[str]) -> InputError:
    lines = "".join(f"\n  {conflict}" for conflict in conflicts)
    return InputError(
        f"{source} conflicts with this workspace, so nothing was imported:{lines}\n"
        "--keep-both imports it all the same, and stores their side of each conflict beside ours"
    )


def _add_answers(ours: Workspace, theirs: Workspace, places: Places) -> int:
    """Returns how many were new. One that is stored under two takes counts once."""
    for page in theirs.db.pages("prompts"):
        ours.db.insert("prompts", page, "DO NOTHING")
    added = 0
    for page in theirs.db.pages("answers"):
        new = [(row, takes) for row in page if (takes := places.new_takes.get((row["request"], row["take"])))]
        ours.db.insert("answers", [row | {"take": take} for row, takes in new for take in takes])
        added += len(new)
    return added


# Bringing runs into a workspace, and handing them on.


def import_runs(
    source: str | Path,
    *,
    metrics: Iterable[MetricChoice] | MetricChoice | None = None,
    options: Mapping[str, Any] | None = None,
    keep_both: bool = False,
    workspace: str | Path | None = None,
) -> list[Result]:
    """Bring in published outputs such as "nci-generations", or a workspace or an archive, as `harness import` does.

    Returns each of the source's runs as this workspace now has it.
    """
    if is_published(source):
        return import_published(str(source), None if metrics is None else listed(metrics), options or {}, workspace)
    merged = import_workspace(source, metrics=metrics, options=options, keep_both=keep_both, workspace=workspace)
    for warning in merged.warnings:
        log.warning("%s", warning)
    return list(merged.results)


def is_published(source: str | Path) -> bool:
    """A published set's name means that set, even if a folder has the same name."""
    return isinstance(source, str) and source in published_sets()


def import_workspace(
    source: str | Path,
    *,
    metrics: Iterable[MetricChoice] | MetricChoice | None = None,
    options: Mapping[str, Any] | None = None,
    keep_both: bool = False,
    workspace: str | Path | None = None,
) -> Merged:
    """As `import_runs` for a workspace or an archive, with an account of what was added."""
    if not str(source) or not (path := Path(source).expanduser()).exists():
        names = ", ".join(published_sets())
        raise InputError(f"{source}: no such workspace or archive, and no published runs have this name: {names}")

    def score(theirs: Workspace) -> list[str]:
        if metrics is None:
            Options(options).refuse_unknown()
            return []
        runs = [run for run in theirs.runs() if not run.spec.is_probe]
        results = Rescoring(theirs, runs, RescoreSettings(listed(metrics), options or {})).results()
        return list(dict.fromkeys(warning for result in results for warning in result.extras.warnings))

    return merge(path, workspace, keep_both, score)


def archive(
    output: str | Path,
    runs: RunName | Iterable[RunName] = (),
    *,
    anonymise: bool = True,
    overwrite: bool = False,
    workspace: str | Path | None = None,
) -> Archive:
    """Write runs with their answers, studies and votes as one file, as `harness archive` does. The default is all."""
    named = NamedRuns.of(runs, workspace)
    return write_archive(named.folder, named.find, Path(output).expanduser(), anonymise, overwrite)
