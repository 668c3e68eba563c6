"""Finding stored runs: by the names that a user gives them, and as the baselines of another run."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.core.errors import InputError
from harness.core.paths import workspace_dir
from harness.core.records import Outputs
from harness.core.runs import Run
from harness.models.names import BASELINE
from harness.runs.result import Result
from harness.store.workspace import Workspace

RunName = str | Result
"""A run's id, the start of its id, its name, or a result that another function returned."""


def as_list(runs: RunName | Iterable[RunName]) -> list[RunName]:
    return list(runs) if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]


@dataclass(frozen=True)
class NamedRuns:
    """The runs that a call names, and the one workspace that holds them."""

    names: list[str]
    folder: Path

    @classmethod
    def of(cls, runs: RunName | Iterable[RunName], workspace: str | Path | None) -> "NamedRuns":
        """A Result brings its own workspace, since the same id may stand for other answers elsewhere."""
        given = as_list(runs)
        if wrong := [each for each in given if not isinstance(each, str | Result)]:
            raise InputError(f"a run is given by its id, its name or its Result, not by a {type(wrong[0]).__name__}")
        results = [each for each in given if isinstance(each, Result)]
        folder = results[0].workspace if results and not workspace else workspace_dir(workspace)
        for result in results:
            if result.workspace != folder.resolve():
                raise InputError(f"run {result.id} is in the workspace {result.workspace}, not in {folder}")
        return cls([each.id if isinstance(each, Result) else each for each in given], folder)

    def find(self, store: Workspace) -> list[Run]:
        """In the order in which they were named. A group stands for all its seeds."""
        return [run for found in self.find_each(store) for run in found]

    def find_each(self, store: Workspace) -> list[list[Run]]:
        """A baseline is stored once for each set of items. Its name means those that belong to the other runs."""
        found = {name: store.find_runs(name) for name in self.names if not name.startswith(f"{BASELINE}:")}
        others = [run for runs in found.values() for run in runs]
        for name in self.names:
            if name not in found:
                own = {each.id: each for run in others if (each := stored_baselines(store, run).get(name))}
                found[name] = list(own.values()) or store.find_runs(name)
        return [found[name] for name in self.names]


def load_run(run: str, workspace: str | Path | None = None) -> Result:
    """A stored run, by its id, the start of its id, or its name."""
    named = NamedRuns.of([run], workspace)
    with Workspace(named.folder) as store:
        return Result.load(store, store.find_run(named.names[0]))


def stored_baselines(store: Workspace, run: Run) -> dict[str, Run]:
    """The stored runs of the task's baselines on the same items, by model."""
    names = set(run.provenance.task.baselines) - {run.model}
    candidates = [each for each in store.runs() if each.model in names and each.item_set == run.item_set]
    # The newest wins, unless an older one has the run's own number of samples.
    return {each.model: each for each in sorted(candidates, key=lambda each: each.spec.samples == run.spec.samples)}


def first_baseline(store: Workspace, result: Result) -> Result | None:
    """The task's first baseline on the same items, if it is complete. A judge is asked about it too."""
    runs = [run for run in stored_baselines(store, result.run).values() if run.is_baseline]
    return found if runs and (found := Result.load(store, runs[0])).complete else None


def outputs_with_baseline(store: Workspace, result: Result) -> Outputs:
    baseline = first_baseline(store, result)
    return [*result.outputs, *(baseline.outputs if baseline else ())]
