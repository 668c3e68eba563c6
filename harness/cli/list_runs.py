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
    names = list(dict.fromkeys(name for run in runs for name in run["scores"] if not name.endswith("_coverage")))
    rows = [["run", "task", "data", "name", "samples", "state", *names]]
    for run in runs:
        scores = [f"{run['scores'][name]['value']:.2f}" if name in run["scores"] else "-" for name in names]
        data = f"{run['data']}/{run['split']}"
        rows.append([run["run"], run["task"], data, run["name"], run["counts"]["samples"], _state(run), *scores])
    return Output({"runs": [{field: run[field] for field in _FIELDS} for run in runs]}, table(rows))


def _state(run: dict[str, Any]) -> str:
    limit, take = run["settings"]["limit"], run["settings"]["take"]
    marks = [
        "complete" if run["complete"] else "INCOMPLETE",
        limit and f"limit {limit}",
        take and f"fresh {take}",
    ]
    return ", ".join(filter(None, marks))
