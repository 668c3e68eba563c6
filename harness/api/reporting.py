"""Comparing runs, and writing the report. Both work from stored scores alone."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from harness.api.stored import NamedRuns, RunName
from harness.report.comparison import Comparison, compare_runs
from harness.report.scored_runs import load_scored_runs
from harness.store.workspace import Workspace

if TYPE_CHECKING:
    from harness.report.build import Report


def compare(
    a: RunName, b: RunName, *, metrics: Iterable[str] | str = (), top: int = 5, workspace: str | Path | None = None
) -> Comparison:
    """Test whether two runs on the same items differ, as `harness compare` does. Differences are A minus B."""
    names = metrics.replace(",", " ").split() if isinstance(metrics, str) else list(metrics or ())
    named = NamedRuns.of([a, b], workspace)
    with Workspace(named.folder) as store:
        first, second = load_scored_runs(store, named.find(store))
    return compare_runs(first, second, names, top)


def write_report(
    output: str | Path,
    runs: RunName | Iterable[RunName] = (),
    *,
    rank_by: str | None = None,
    workspace: str | Path | None = None,
) -> "Report":
    """Write the page, the tables and the figures into a folder, as `harness report` does. The default is all runs."""
    from harness.report.build import build_report

    named = NamedRuns.of(runs, workspace)
    with Workspace(named.folder) as store:
        return build_report(store, Path(output), named.find(store), rank_by)
