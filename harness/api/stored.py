"""Naming stored runs."""

from collections.abc import Iterable
from pathlib import Path

from harness.core.runs import Run
from harness.runner.result import Result
from harness.store.workspace import Workspace

RunName = str | Result
"""A run's id, the start of its id, its name, or a result that another function returned."""


def load_run(run: str, workspace: str | Path | None = None) -> Result:
    """A stored run, by its id, the start of its id, or its name."""
    with Workspace(workspace) as store:
        return Result.load(store, find_run(store, run))


def find_run(store: Workspace, run: RunName) -> Run:
    return store.find_run(run.id if isinstance(run, Result) else run)


def find_runs(store: Workspace, runs: RunName | Iterable[RunName]) -> list[Run]:
    """One run or several, in the order in which they are named."""
    return [find_run(store, run) for run in ([runs] if isinstance(runs, str | Result) else runs)]
