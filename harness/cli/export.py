from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output


def command(
    run: common.RunName,
    output: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .jsonl file.")],
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Write a run's outputs to a file. CSV has the scored texts; JSONL adds prompts and raw text."""
    from harness.runner.export import export_run
    from harness.runner.result import Result
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        result = Result.load(store, store.find_run(run))
        rows = export_run(store, result, output)
    warnings = [] if result.complete else ["the run is incomplete, so the file lacks some of its samples"]
    data = {"run": result.id, "output": str(output), "rows": rows, "complete": result.complete}
    return Output({**data, "warnings": warnings}, f"Wrote {rows:,} rows to {output}")
