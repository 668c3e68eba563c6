from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output


def command(
    run: common.RunName,
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="The file to write. Its name must end in .csv or .jsonl.")
    ],
    workspace: common.WorkspaceDir = None,
    more: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="Further runs, or groups of seeds, to write to the same file."),
    ] = None,
    overwrite: common.Overwrite = False,
) -> Output:
    """Write the outputs of runs to a CSV or JSON Lines file.

    The CSV of a single run holds the scored texts, in the form that `harness score` reads. The CSV of several runs also
    holds their settings and scores. A JSON Lines file holds every output with its prompt and the raw reply.

    Example:
      harness export mine --output outputs.csv
    """
    from harness.api.analysis import export
    from harness.api.stored import NamedRuns
    from harness.runner.cautions import answered_part
    from harness.runner.result import Result
    from harness.store.workspace import Workspace

    named = NamedRuns.of([run, *(more or ())], workspace)
    with Workspace(workspace) as store:
        results = {each.id: Result.load(store, each) for each in named.find(store)}
    rows = export(list(results), output, overwrite=overwrite, workspace=workspace)
    warnings = [
        f"{'the run' if len(results) == 1 else f'run {each.id}'} is incomplete, "
        f"so the file lacks some of its samples. It has {answered_part(each)}"
        for each in results.values()
        if not each.complete
    ]
    data = {"run": next(iter(results)), "runs": list(results), "output": str(output), "rows": rows}
    return Output({**data, "complete": not warnings, "warnings": warnings}, f"Wrote {rows:,} rows to {output}")
