import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output


def command(
    output: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder in which to write index.html, the tables and the figures.")
    ],
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="The runs to include. The default is all that are not hidden."),
    ] = None,
    rank_by: Annotated[
        str | None,
        typer.Option(
            metavar="METRIC",
            help="The score that ranks the rows. The default is people's score if no other covers more systems, "
            "and otherwise the first of the task's metrics that at least half of them have.",
        ),
    ] = None,
    columns: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="The scores that the leaderboards' LaTeX tables show, in their order. The default is the main scores.",
        ),
    ] = "",
    workspace: common.WorkspaceDir = None,
    anonymise: common.Anonymise = True,
    overwrite: common.Overwrite = False,
) -> Output:
    """Write a page with the findings and the leaderboards, and the tables, figures and methods for a paper.

    It reads stored scores, so it runs no model and costs nothing.

    Examples:
      harness report --output site
      harness report --output site --columns meaning,meteor
    """
    from harness.api.reporting import write_report

    # Reading 300 runs makes millions of small objects that all stay, and looking for garbage among them takes seconds.
    with _without_collections():
        report = write_report(
            output,
            runs or (),
            rank_by=rank_by,
            columns=columns,
            anonymise=anonymise,
            overwrite=overwrite,
            workspace=workspace,
        )
    return Output(report.to_json(), f"Wrote {len(report.files)} files. Open:\n{report.index}")


@contextmanager
def _without_collections() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
