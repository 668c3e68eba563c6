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
    from harness.api.reporting import write_report

    report = write_report(output, runs or (), rank_by=rank_by, workspace=workspace)
    return Output(report.to_json(), f"Wrote {len(report.files)} files. Open:\n{report.index}")
