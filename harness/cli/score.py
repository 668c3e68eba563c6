from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.summary import summarise
from harness.core.options import parse_pairs


def command(
    task: common.TaskName,
    predictions: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="Your file, such as a CSV with the columns compound and paraphrase. A compound may have several rows.",
        ),
    ],
    name: common.Name = None,
    split: common.Split = "test",
    data: common.Data = None,
    metrics: common.Metrics = None,
    options: Annotated[list[str] | None, common.set_option("Change a setting of the task or of a metric.")] = None,
    verify: common.Verify = False,
    workspace: common.WorkspaceDir = None,
    read: common.Read = None,
) -> Output:
    """Score a file of predictions that you made elsewhere.

    The predictions are scored exactly as they are written, and are stored as a run that you can compare and report. If
    the file lacks some items, the run is marked as incomplete and is not ranked.

    Example:
      harness score --task nci --data starter --predictions mine.csv --name mine
    """
    from harness.api.runs import score

    result = score(
        task,
        predictions,
        name=name,
        split=split,
        data=data,
        metrics=metrics,
        options=parse_pairs(options or ()),
        verify=verify,
        workspace=workspace,
        read=common.parse_read(read),
    )
    return summarise(result)
