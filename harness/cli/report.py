import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import common
from harness.cli.common import Output, interval, one_line, score_title, shortened, table, with_sd

if TYPE_CHECKING:
    from harness.analysis.comparison import Comparison, Difference, Votes
    from harness.analysis.groups import SeedGroup


def report(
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
    from harness.report.build import write_report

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


_MOST_JUDGED, _LONGEST = 3, 45


def compare(
    a: Annotated[
        str,
        typer.Argument(
            metavar="A",
            help="The first side. Give a run's name or id, a group of runs that differ only in their seed, or "
            "several runs with commas between them.",
        ),
    ],
    b: Annotated[str, typer.Argument(metavar="B", help="The second side, which you give in the same way.")],
    metrics: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="Compare only these scores, with commas between them. By default, every score that both sides have "
            "is compared.",
        ),
    ] = "",
    top: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, help="How many of the items with the largest differences to list. The default is 5."
        ),
    ] = 5,
    unpaired: Annotated[
        bool,
        typer.Option(
            "--unpaired", help="If the two sides share only some of their items, leave those out and compare the rest."
        ),
    ] = False,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Test whether one run is significantly better than another.

    For each score that both sides have, this gives the difference, its 95% interval and a verdict in words. The
    test allows for the choice of items, and for that of seeds if a side has several. It is paired if the sides have the
    same items, and unpaired if they have different ones.

    Example:
      harness compare mine baseline:template
    """
    from harness.report.build import compare

    comparison = compare(a, b, metrics=metrics, top=top, unpaired=unpaired, workspace=workspace)
    return Output(comparison.to_json(), _text(comparison))


def _differences(heading: str, gaps: Mapping[str, "Difference"]) -> str:
    rows = [[heading, "A", "B", "A - B [95%]", "p", "verdict"]]
    for name, gap in gaps.items():
        sides = with_sd(gap.a, gap.sd_a, gap.digits), with_sd(gap.b, gap.sd_b, gap.digits)
        difference = interval(gap.difference, gap.low, gap.high, gap.items, gap.digits)
        rows.append([name, *sides, difference, f"{gap.p_value:.4f}".replace("0.0000", "<0.0001"), gap.verdict])
    return table(rows)


def _by_group(comparison: "Comparison") -> str:
    if not (found := comparison.by_group):
        return ""
    gaps = {f"{label} ({gap.items:,} items)": gap for label, gap in found.groups.items()}
    return f"{found.explanation} This is {found.metric} in each group:\n{_differences(found.title, gaps)}"


def _text(comparison: "Comparison") -> str:
    a, b = comparison.groups
    parts = [
        f"A: {_named(a, comparison.paired)}\nB: {_named(b, comparison.paired)}",
        _differences("metric", {score_title(name): gap for name, gap in comparison.metrics.items()}),
        "\n".join([*comparison.notes, _method(comparison)]),
        "\n".join(f"Left out {name}: {reason}." for name, reason in comparison.skipped.items()),
        _by_group(comparison),
        _differ_most(comparison),
    ]
    return "\n\n".join(filter(None, parts))


def _method(comparison: "Comparison") -> str:
    from harness.core.plugins import cluster_key
    from harness.core.stats import ALPHA

    cluster = cluster_key(comparison.a.run)
    over = f"items, clustered by {cluster}" if cluster else "items"
    over += f"{',' if cluster else ''} and seeds" if any(len(group.members) > 1 for group in comparison.groups) else ""
    return (
        f"The interval and p come from {'a paired' if comparison.paired else 'an unpaired'} t-test over {over}, in "
        f"which p below {ALPHA} is significant.\nThey are not corrected for the number of metrics."
    )


def _differ_most(comparison: "Comparison") -> str:
    if not comparison.differ_most:
        return ""
    which = "judged" if comparison.differ_most[0].votes_a else "first"
    rows = [["A - B", "item", f"A's {which} output", f"B's {which} output"]]
    for item in comparison.differ_most:
        pairs = zip_longest(_outputs(item.a, item.votes_a), _outputs(item.b, item.votes_b), fillvalue="")
        for at, pair in enumerate(pairs):
            rows.append([*(("", "") if at else (f"{item.difference:+.1f}", item.input)), *pair])
    return f"The items on which {score_title(comparison.leading_metric or '')} differs most:\n{table(rows)}"


def _outputs(texts: Sequence[str], votes: Sequence["Votes"]) -> list[str]:
    """The texts that people judged, with their votes. For any other score, it is the first text alone."""
    shown = [shortened(one_line(text), _LONGEST) or "(empty)" for text in texts]
    if not votes:
        return shown[:1]
    judged = (
        f"{text} ({each.yes} of {each.votes} said yes)" if each.votes else text
        for text, each in zip(shown, votes, strict=True)
    )
    return list(dict.fromkeys(judged))[:_MOST_JUDGED]


def _named(group: "SeedGroup", paired: bool) -> str:
    first, suspect = group.first.result, sum(each.result.counts["suspect"] for each in group.members)
    parts = [
        f"{one_line(group.name)} ({group.id})",
        f"the mean of {len(group.members)} runs" if len(group.members) > 1 else "",
        "" if paired else f"{len(first.wanted):,} items of {first.run.provenance.data.name}",
        f"{suspect:,} suspect outputs" if first.counts_suspects else "",
        f"{group.truncated:,} cut off" if group.truncated else "",
    ]
    return ", ".join(filter(None, parts))
