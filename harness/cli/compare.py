from typing import Annotated, Any

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.terminal import interval, table


def command(
    a: common.RunName,
    b: common.RunName,
    metrics: Annotated[str, typer.Option(metavar="A,B", help="Only these. [default: all that both have]")] = "",
    top: Annotated[int, typer.Option(metavar="N", min=0, help="Show the N items that differ most.")] = 5,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Test whether two runs differ. Gives paired intervals and p-values over items."""
    from harness.report.comparison import compare
    from harness.report.entries import load_entries
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        first, second = load_entries(store, [store.find_run(a), store.find_run(b)])
    result = compare(first, second, metrics.replace(",", " ").split(), top)
    return Output(result, _text(result))


def _text(result: dict[str, Any]) -> str:
    rows = [["metric", "A", "B", "A - B [95%]", "p"]]
    for name, gap in result["metrics"].items():
        sides = [f"{gap[side]:.{gap['digits']}f}" for side in "ab"]
        rows.append(
            [name, *sides, interval({**gap, "value": gap["difference"]}, gap["digits"]), f"{gap['p_value']:.4f}"]
        )
    parts = [
        "\n".join(f"{side.upper()}: {result[side]['name']} ({result[side]['run']})" for side in "ab"),
        table(rows),
        "Paired bootstrap and permutation test over items; p is not corrected for the number of metrics.",
        "\n".join(f"Left out {name}: {reason}." for name, reason in result["skipped"].items()),
    ]
    if items := result["differ_most"]["items"]:
        rows = [[result["differ_most"]["metric"], "differs most on", "A's first", "B's first"]]
        rows += [[f"{i['difference']:+.1f}", i["input"], *("".join(i[side][:1])[:45] for side in "ab")] for i in items]
        parts.append(table(rows))
    return "\n\n".join(filter(None, parts))
