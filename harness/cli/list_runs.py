from typing import Any

from harness.cli import common
from harness.cli.common import Output
from harness.cli.terminal import table

_FIELDS = ("run", "name", "task", "model", "data", "split", "created", "complete", "counts", "scores")


def command(workspace: common.WorkspaceDir = None) -> Output:
    """List the stored runs, oldest first."""
    from harness.runner.result import Result
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        runs = [Result.load(store, run).to_json() for run in store.runs()]
        if not runs:
            return Output({"runs": []}, f"No runs in {store.db.folder}. `harness run` makes one.")
    rows = [["run", "task", "data", "name", "samples", "state", "scores"]]
    for run in runs:
        scores = [f"{name} {s['value']:.4g}" for name, s in run["scores"].items() if not name.endswith("_coverage")]
        data, samples = f"{run['data']}/{run['split']}", run["counts"]["samples"]
        rows.append([run["run"], run["task"], data, run["name"], samples, _state(run), ", ".join(scores[:4])])
    return Output({"runs": [{field: run[field] for field in _FIELDS} for run in runs]}, table(rows))


def _state(run: dict[str, Any]) -> str:
    limit, take = run["settings"]["limit"], run["settings"]["take"]
    marks = [
        "complete" if run["complete"] else "INCOMPLETE",
        limit and f"limit {limit}",
        take and f"fresh {take}",
    ]
    return ", ".join(filter(None, marks))
