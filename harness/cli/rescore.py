from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.summary import describe
from harness.core.options import parse_pairs


def command(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="The runs to score. Give each by its name or its id.")
    ],
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="The metrics to add, with commas between them. Without this option or --judge, the run's own "
            "metrics are used, or the task's if it has none.",
        ),
    ] = None,
    judge: common.JudgeName = None,
    options: Annotated[
        list[str] | None,
        common.set_option(
            "Change a setting of a metric or of the judge, or choose the reader. The reader finds the answer in a"
            " model's reply, and is chosen with reader=answer-1, reader=first-line or reader=whole."
        ),
    ] = None,
    base_url: common.JudgeUrl = None,
    concurrency: common.Concurrency = None,
    task: Annotated[
        str | None,
        typer.Option(
            "--task",
            metavar="FILE",
            help="The task's .py file. You need this only if the run can no longer find that file.",
        ),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The data set's file. You need this only if a metric needs the whole set or its counts, and the "
            "workspace lacks them.",
        ),
    ] = None,
    verify: common.Verify = False,
    max_cost: common.MaxCost = None,
    workspace: common.WorkspaceDir = None,
    read: common.Read = None,
) -> Output:
    """Add metrics or a model judge's score to stored runs.

    The stored answers are used, so the model that wrote them is not asked again. Only a judge sends requests. A run's
    texts never change: if another reader finds other texts in the replies, they become a new run.

    Examples:
      harness rescore mine --metrics exact_match
      harness rescore mine --judge local
    """
    from harness.api.runs import rescore

    results = rescore(
        runs,
        metrics=metrics,
        judge=judge,
        options=parse_pairs(options or ()),
        base_url=base_url,
        concurrency=concurrency,
        task=task,
        data=data,
        verify=verify,
        max_cost=max_cost,
        workspace=workspace,
        read=common.parse_read(read),
    )
    warnings = [f"{result.run.name}: {warning}" for result in results for warning in result.warnings]
    return Output(
        {"runs": [result.to_json() for result in results], "warnings": warnings},
        "\n\n\n".join(map(describe, results)),
        0 if all(result.complete for result in results) else 1,
    )
