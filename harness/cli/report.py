"""`harness report` and `harness compare`."""

import gc
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import harness
from harness.analysis.scores import stand_in
from harness.cli.command import Count, Output
from harness.cli.terminal import interval, score_title, shortened, table
from harness.core.plugins import cluster_key
from harness.core.text import counted, joined, one_line

if TYPE_CHECKING:
    from harness.analysis.comparison import Comparison, Difference
    from harness.analysis.groups import SeedGroup

_MOST_JUDGED, _LONGEST = 3, 45


def report(
    output: Path,
    runs: Sequence[str] = (),
    rank_by: str | None = None,
    columns: str = "",
    workspace: Path | None = None,
    anonymise: bool = True,
    overwrite: bool = False,
) -> Output:
    """Write a page with the findings and the leaderboards, and the tables, figures and methods for a paper.

    It reads stored scores, so it runs no model and costs nothing.

    Examples:
      harness report --output site
      harness report --output site --columns meaning,meteor

    Flags:
      --output DIR: The folder in which to write index.html, the tables and the figures.
      runs [RUN]...: The runs to include. The default is all that are not hidden.
      --rank-by METRIC: The score that ranks the rows. The default is people's score if no other covers more systems,
        and otherwise the first of the task's metrics that at least half of them have.
      --columns A,B: The scores that the leaderboards' LaTeX tables show, in their order. The default is the main
        scores.
    """
    # Reading 300 runs makes millions of small objects that all stay, and looking for garbage among them takes seconds.
    gc.disable()
    try:
        report = harness.write_report(**locals())
    finally:
        gc.enable()
    return Output(report.to_json(), f"Wrote {len(report.files)} files. Open:\n{report.index}")


def compare(
    a: str, b: str, metrics: str = "", top: Count = 5, unpaired: bool = False, workspace: Path | None = None
) -> Output:
    """Test whether one run is significantly better than another.

    For each score that both sides have, this gives the difference, its 95% interval and a verdict in words. The
    test allows for the choice of items, and for that of seeds if a side has several. It is paired if the sides have the
    same items, and unpaired if they have different ones.

    Example:
      harness compare mine baseline:template

    Flags:
      a A: The first side. Give a run's name or id, a group of runs that differ only in their seed, or several runs with
        commas between them.
      b B: The second side, which you give in the same way.
      --metrics A,B: Compare only these scores, with commas between them. By default, every score that both sides have
        is compared.
      --top N: How many of the items with the largest differences to list. The default is 5.
      --unpaired: If the two sides share only some of their items, leave those out and compare the rest.
    """
    comparison = harness.compare(**locals())
    return Output(comparison.to_json(), _text(comparison))


def _text(comparison: "Comparison") -> str:
    a, b = comparison.groups
    parts = [
        f"A: {_named(a, comparison.paired)}\nB: {_named(b, comparison.paired)}",
        _differences("metric", {score_title(name): gap for name, gap in comparison.metrics.items()}),
        "\n".join([*comparison.notes, _method(comparison)]),
        "\n".join(f"Left out {name}: {reason}." for name, reason in comparison.skipped.items()),
    ]
    if found := comparison.by_group:
        groups = {f"{name} ({counted(gap.items, 'item')})": gap for name, gap in found["groups"].items()}
        gaps = _differences(found["title"], groups)
        parts.append(f"{found['explanation']} This is {found['metric']} in each group:\n{gaps}")
    if (lead := comparison.leading_metric) and comparison.differ_most:
        parts += [stand_in(a.newest_scores[lead]), _differ_most(comparison, lead)]
    return joined("\n\n", *parts)


def _named(group: "SeedGroup", paired: bool) -> str:
    first = group.first.result
    return joined(
        ", ",
        f"{one_line(group.name)} ({group.id})",
        f"the mean of {len(group.members)} runs" if len(group.members) > 1 else "",
        "" if paired else f"{counted(len(first.wanted), 'item')} of {first.run.provenance.data.name}",
        counted(group.totals.counts["suspect"], "suspect output") if first.counts_suspects else "",
        f"{group.truncated:,} cut off" if group.truncated else "",
    )


def _differences(heading: str, gaps: Mapping[str, "Difference"]) -> str:
    rows = [[heading, "A", "B", "A - B [95%]", "p", "verdict"]]
    for name, gap in gaps.items():
        sides = _with_sd(gap.a, gap.sd_a, gap.digits), _with_sd(gap.b, gap.sd_b, gap.digits)
        difference = interval(gap.difference, gap.low, gap.high, gap.items, gap.digits)
        rows.append([name, *sides, difference, f"{gap.p_value:.4f}".replace("0.0000", "<0.0001"), gap.verdict])
    return table(rows)


def _with_sd(mean: float, sd: float | None, digits: int) -> str:
    return f"{mean:.{digits}f}" + ("" if sd is None else f" (SD {sd:.{digits}f})")


def _method(comparison: "Comparison") -> str:
    from harness.core.stats import ALPHA

    by_compound = any(score.clusters for group in comparison.groups for score in group.newest_scores.values())
    cluster = cluster_key(comparison.groups[0].first.run) or ("compound" if by_compound else None)
    over = f"items, clustered by {cluster}" if cluster else "items"
    over += f"{',' if cluster else ''} and seeds" if any(len(group.members) > 1 for group in comparison.groups) else ""
    return (
        f"The interval and p come from {'a paired' if comparison.paired else 'an unpaired'} t-test over {over}, in "
        f"which p below {ALPHA} is significant.\nThey are not corrected for the number of metrics."
    )


def _differ_most(comparison: "Comparison", lead: str) -> str:
    which = "judged" if "votes_a" in comparison.differ_most[0] else "first"
    rows = [["A - B", "item", f"A's {which} output", f"B's {which} output"]]
    for item in comparison.differ_most:
        name = item["input"] + (f" ({shortened(item['context'], 30)})" if "context" in item else "")
        for at, pair in enumerate(zip_longest(_outputs(item, "a"), _outputs(item, "b"), fillvalue="")):
            rows.append([*(("", "") if at else (f"{item['difference']:+.1f}", name)), *pair])
    return f"The items on which {score_title(lead)} differs most:\n{table(rows)}"


def _outputs(item: Mapping[str, Any], side: str) -> list[str]:
    """The texts that people judged, with their votes. For any other score, it is the first text alone."""
    shown = [shortened(one_line(text), _LONGEST) or "(empty)" for text in item[side]]
    if f"votes_{side}" not in item:
        return shown[:1] or [""]
    votes = [" ({yes} of {votes} said yes)".format_map(each) if each["votes"] else "" for each in item[f"votes_{side}"]]
    return list(dict.fromkeys(text + own for text, own in zip(shown, votes, strict=True)))[:_MOST_JUDGED]
