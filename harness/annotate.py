"""The commands of `harness annotate` as functions. Each returns what its command prints with --json.

`harness.judge` is that of `annotate judge`. The commands `serve` and `revoke` have none.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.core.arguments import public
from harness.core.display import Shown
from harness.core.errors import InputError
from harness.metrics.registry import MetricChoice
from harness.people import annotators as people, argilla, label_tables, sheets, status as progress, studies
from harness.runs.result import Result
from harness.runs.settings import Settings
from harness.runs.stored import NamedRuns, RunName
from harness.store.studies import Terms
from harness.store.votes import open_study
from harness.tables.memory import Data, as_file

__all__ = ["agreement", "collect", "create", "exclude", "export", "import_votes", "pull", "push", "status"]

Folder = str | Path | None
Read = Mapping[str, str] | None


class Outcome(dict[str, Any], Shown):
    def to_json(self) -> dict[str, Any]:
        return dict(self)


@public
def create(
    runs: RunName | Iterable[RunName] = (),
    *,
    name: str = "",
    compounds: int | None = None,
    samples: int = 1,
    votes: int = 3,
    checks: int = 0,
    checks_file: Data | None = None,
    question: str | Path | None = None,
    write: bool = False,
    prefer: bool = False,
    new_panel: bool = False,
    quota: int | None = None,
    hourly_pay: float | None = None,
    task: str | Path = "ncc",
    data: Data | None = None,
    split: str = "test",
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    workspace: Folder = None,
    read: Read = None,
) -> Outcome:
    """Create a study in which people judge or compare the outputs of runs, or write their own paraphrases."""
    for key, value in {"compounds": compounds, "samples": samples, "votes": votes, "quota": quota}.items():
        if value is not None and value < 1:
            raise InputError(f"{key}={value}: must be at least 1")
    if min(checks, hourly_pay or 0) < 0:
        raise InputError("checks and hourly_pay must be at least 0")
    known = None if checks_file is None else Path(as_file(checks_file, "checks"))
    sizes = compounds and int(compounds), int(samples), int(votes), int(seed), int(checks)
    design = studies.Design(*sizes, known, Path(question) if question else None, name, read, prefer, new_panel)
    source = Settings.of(task, data=data, split=split, options=options or {}) if write else None
    named = NamedRuns.of(runs, workspace)
    return Outcome(studies.create_study(named.names, source, design, Terms(quota, hourly_pay), named.folder))


@public
def export(
    output: str | Path,
    study: str | None = None,
    *,
    format: str = "sheet",
    annotators: str | Sequence[str] = "",
    all: bool = False,
    overwrite: bool = False,
    workspace: Folder = None,
) -> Outcome:
    """Write a study as a sheet to fill in, or with format="votes", write out its votes."""
    return Outcome(sheets.export(Path(output), study, format, _typed(annotators), all, workspace, overwrite)[1])


@public
def import_votes(
    votes: Data,
    study: str | None = None,
    *,
    annotator: str | None = None,
    replace: bool = False,
    workspace: Folder = None,
    read: Read = None,
) -> Outcome:
    """Add the votes from a table that people have filled in. If any row is wrong, nothing is added."""
    return Outcome(sheets.import_votes(Path(as_file(votes, "votes")), study, annotator, replace, workspace, read))


@public
def status(study: str | None = None, *, min_seconds: float | None = None, workspace: Folder = None) -> Outcome:
    """A study's progress, and its results so far."""
    with open_study(workspace, study) as (ballots, found):
        return Outcome(progress.study_status(ballots.store, found, least_seconds=min_seconds))


@public
def push(
    study: str | None = None,
    *,
    annotators: str | Sequence[str] = "",
    url: str | None = None,
    argilla_workspace: str = "nc-harness",
    workspace: Folder = None,
) -> Outcome:
    """Send a study to an Argilla server. The new accounts' passwords are under `accounts`, and are stored nowhere."""
    accounts: dict[str, str] = {}
    try:
        pushed = argilla.push(study, _typed(annotators), url, argilla_workspace, workspace, accounts.__setitem__)
    except Exception as error:
        error.add_note(f"The accounts that were made, with their passwords: {accounts or 'none'}")
        raise
    return Outcome(pushed, accounts=accounts)


@public
def pull(
    study: str | None = None, *, url: str | None = None, argilla_workspace: str = "nc-harness", workspace: Folder = None
) -> Outcome:
    """Fetch the votes that people have submitted in Argilla."""
    return Outcome(argilla.pull(study, url, argilla_workspace, workspace))


@public
def exclude(annotator: str, study: str | None = None, *, undo: bool = False, workspace: Folder = None) -> Outcome:
    """Stop counting one person's votes, or count them again."""
    found, excluded = people.exclude(annotator, study, undo, workspace)
    return Outcome(study=found.id, excluded=excluded)


@public
def collect(
    study: str | None = None,
    *,
    name: str | None = None,
    metrics: Iterable[MetricChoice] | MetricChoice | None = None,
    workspace: Folder = None,
    read: Read = None,
) -> Result:
    """The paraphrases that people wrote in a study, as a run."""
    return studies.collect(study, name, metrics, workspace, read)


@public
def agreement(
    votes: Data,
    *,
    columns: Sequence[str] = (),
    long: Sequence[str] = (),
    level: str = "nominal",
    missing: Sequence[str] | None = None,
    read: Read = None,
) -> Outcome:
    """How far annotators agree in any table of labels."""
    path, marks = Path(as_file(votes, "votes")), None if missing is None else _listed(missing)
    found = label_tables.file_agreement(path, _listed(columns), read, long=_listed(long), level=level, missing=marks)
    return Outcome(found)


def _typed(names: str | Sequence[str]) -> str:
    return names if isinstance(names, str) else ",".join(names)


def _listed(names: str | Sequence[str]) -> list[str]:
    return [name for name in (names.split(",") if isinstance(names, str) else names) if name.strip()]
