from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.summary import summarise


def command(
    task: common.TaskName,
    predictions: Annotated[Path, typer.Option(metavar="FILE", help="A table of compound,paraphrase rows.")],
    name: common.Name = None,
    split: common.Split = "test",
    data: common.Data = None,
    metrics: common.Metrics = None,
    options: common.Set = None,
    verify: common.Verify = False,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Score a file of predictions, and store it as a run."""
    given = dict(locals())
    from harness.core.options import parse_pairs
    from harness.runner.api import score

    given["options"] = parse_pairs(options or ())
    return summarise(score(**given))
