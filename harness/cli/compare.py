from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.terminal import interval, table

if TYPE_CHECKING:
    from harness.report.comparison import Comparison
    from harness.runner.result import Result


def command(
    a: common.RunName,
    b: common.RunName,
    metrics: Annotated[str, typer.Option(metavar="A,B", help="Only these. [default: all that both have]")] = "",
    top: Annotated[int, typer.Option(metavar="N", min=0, help="Show the N items that differ most.")] = 5,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Test whether two runs differ. Gives paired intervals and p-values over items."""
    from harness.api.reporting import compare

    comparison = compare(a, b, metrics=metrics, top=top, workspace=workspace)
    return Output(comparison.to_json(), _text(comparison))


def _text(comparison: "Comparison") -> str:
    rows = [["metric", "A", "B", "A - B [95%]", "p"]]
    for name, gap in comparison.metrics.items():
        difference = interval(gap.difference, gap.low, gap.high, gap.items, gap.digits)
        rows.append([name, f"{gap.a:.{gap.digits}f}", f"{gap.b:.{gap.digits}f}", difference, f"{gap.p_value:.4f}"])
    parts = [
        f"A: {_named(comparison.a)}\nB: {_named(comparison.b)}",
        table(rows),
        "Paired bootstrap and permutation test over items; p is not corrected for the number of metrics.",
        "\n".join(f"Left out {name}: {reason}." for name, reason in comparison.skipped.items()),
    ]
    if comparison.differ_most:
        rows = [[comparison.leading_metric or "", "differs most on", "A's first", "B's first"]]
        for item in comparison.differ_most:
            rows.append([f"{item.difference:+.1f}", item.input, "".join(item.a[:1])[:45], "".join(item.b[:1])[:45]])
        parts.append(table(rows))
    return "\n\n".join(filter(None, parts))


def _named(result: "Result") -> str:
    suspect = f", {result.counts['suspect']:,} suspect outputs" if result.counts_suspects else ""
    return f"{result.run.name} ({result.id}){suspect}"
