from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output


def command(
    output: Annotated[Path, typer.Option(metavar="DIR", help="The folder for index.html and the tables.")],
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Only these runs. [default: all]")
    ] = None,
    rank_by: Annotated[
        str | None, typer.Option(metavar="METRIC", help="[default: human if judged, else the task's first metric]")
    ] = None,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Write the leaderboard page, tables and figures. Runs no model."""
    from harness.report.build import build_report
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        report = build_report(store, output, runs or (), rank_by)
    return Output(report, f"Wrote {len(report['files'])} files. Open:\n{report['index']}")
