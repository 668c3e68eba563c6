"""Comparing runs, and writing the report. Both work from stored scores alone."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.api.stored import NamedRuns, RunName, as_list
from harness.core.errors import InputError
from harness.core.runs import Run
from harness.experiments.groups import SeedGroup
from harness.experiments.scored_runs import ScoredRun, load_scored_runs
from harness.report.comparison import compare_groups
from harness.report.comparison_records import Comparison
from harness.store.workspace import Workspace

if TYPE_CHECKING:
    from harness.report.build import Report


def compare(
    a: RunName | Iterable[RunName],
    b: RunName | Iterable[RunName],
    *,
    metrics: Iterable[str] | str = (),
    top: int = 5,
    unpaired: bool = False,
    workspace: str | Path | None = None,
) -> Comparison:
    """Test whether two runs, or two groups of seeds, differ, as `harness compare` does. Differences are A minus B."""
    names = metrics.replace(",", " ").split() if isinstance(metrics, str) else list(metrics or ())
    sides = [as_list(a), as_list(b)]
    named, notes = NamedRuns.of([*sides[0], *sides[1]], workspace), list[str]()
    with Workspace(named.folder) as store:
        each = named.find_each(store)
        first, second = _side(store, each[: len(sides[0])], notes), _side(store, each[len(sides[0]) :], notes)
    found = compare_groups(first, second, names, top, unpaired=unpaired)
    return replace(found, warnings=[*found.warnings, *notes])


def _side(store: Workspace, named: list[list[Run]], notes: list[str]) -> SeedGroup:
    """As in the report, a group is its complete runs. What the user should know of that is added to `notes`."""
    members: dict[str, ScoredRun] = {}
    for runs in named:
        found = load_scored_runs(store, runs)
        complete = [each for each in found if each.result.complete] or found
        members |= {each.run.id: each for each in complete}
        notes += [f"run {each.run.id} is incomplete, and is left out" for each in found if each.run.id not in members]
    if not members:
        raise InputError("each side of a comparison needs a run")
    group = SeedGroup.among(store, list(members.values()), store.visible_runs())
    notes += group.notes
    return group


def write_report(
    output: str | Path,
    runs: RunName | Iterable[RunName] = (),
    *,
    rank_by: str | None = None,
    columns: str | Iterable[str] = (),
    anonymise: bool = True,
    overwrite: bool = False,
    workspace: str | Path | None = None,
) -> "Report":
    """Write the page, the tables and the figures into a folder, as `harness report` does. The default is all runs.

    `columns` names the scores that the leaderboards' LaTeX tables show, in their order.
    """
    from harness.experiments.publishing import show_only_public
    from harness.report.build import build_report

    named = NamedRuns.of(runs, workspace)
    chosen = filter(None, map(str.strip, columns.split(",") if isinstance(columns, str) else columns))
    with Workspace(named.folder) as store:
        found = named.find(store)
        if anonymise:
            show_only_public(store)
        found = [store.find_run(run.id) for run in found]
        return build_report(store, Path(output), found, rank_by, list(dict.fromkeys(chosen)), overwrite)
