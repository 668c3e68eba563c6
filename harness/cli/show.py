import json
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.summary import summarise
from harness.cli.terminal import table


def command(
    run: common.RunName,
    examples: Annotated[int, typer.Option(metavar="N", min=0, help="Items to show with their outputs.")] = 5,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Show a run's scores, some outputs, and all that it recorded."""
    from harness.api.stored import load_run

    summary = summarise(load_run(run, workspace), examples)
    recorded = {**summary.data["settings"], "served": summary.data["served"], **summary.data["provenance"]}
    rows = [(key, json.dumps(value, ensure_ascii=False)) for key, value in recorded.items() if value or value == 0]
    return Output(summary.data, f"{summary.text}\n\n{table(rows)}", summary.exit_code)
