"""Bringing runs into a workspace, and handing them on."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from harness.api.stored import NamedRuns, RunName
from harness.core.errors import InputError
from harness.core.options import Options
from harness.core.progress import log
from harness.core.specs import ProbeSpec
from harness.experiments.archiving import Archive, write_archive
from harness.experiments.merging import Merged, merge
from harness.metrics.registry import Wanted, listed
from harness.runner.importing import import_published, published_sets
from harness.runner.rescoring import RescoreSettings, Rescoring
from harness.runner.result import Result
from harness.store.workspace import Workspace


def import_runs(
    source: str | Path,
    *,
    metrics: Iterable[Wanted] | Wanted | None = None,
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
    metrics: Iterable[Wanted] | Wanted | None = None,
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
        runs = [run for run in theirs.runs() if not isinstance(run.spec, ProbeSpec)]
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
