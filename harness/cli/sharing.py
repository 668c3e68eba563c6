"""`harness archive` and `harness import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import common
from harness.cli.common import Output, score_title, table
from harness.core.options import parse_pairs

if TYPE_CHECKING:
    from harness.runs.result import Result
    from harness.sharing.merging import Merged

_ANONYMOUS = (
    "It has pseudonyms for people, and none of your paths, addresses or own columns. --no-anonymise keeps them."
)
_AS_IT_IS = "It holds annotators' names, participants' ids, and your paths and addresses, so do not publish it."


def archive(
    output: Annotated[Path, typer.Option(metavar="FILE", help="The file to write, such as runs.zip.")],
    runs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN]...", help="The runs to pack, together with their baselines. By default, all runs are packed."
        ),
    ] = None,
    anonymise: common.Anonymise = True,
    workspace: common.WorkspaceDir = None,
    overwrite: common.Overwrite = False,
) -> Output:
    """Pack runs into one file, for a co-author or for publication.

    The file holds the runs with their answers, studies and votes. Whoever reads it with `harness import` gets the same
    results, and needs neither a model nor a key.

    Examples:
      harness archive --output supplement.zip
      harness archive --no-anonymise --output for-ann.zip
    """
    from harness.sharing.archiving import archive

    written = archive(output, runs or (), anonymise=anonymise, overwrite=overwrite, workspace=workspace)
    holds = ", ".join(f"{name} {number:,}" for name, number in written.holds.items())
    names = _ANONYMOUS if anonymise else _AS_IT_IS
    return Output(written.to_json(), f"Wrote {written.path}: {holds}.\n{names}")


def import_runs(
    source: Annotated[
        str,
        typer.Argument(
            metavar="NAME|WORKSPACE|ARCHIVE",
            help="What to import. Give nci-generations for the published runs, the folder of a workspace, or a file "
            "that `harness archive` wrote.",
        ),
    ],
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="The metrics to compute for the imported runs, with commas between them. By default, published runs "
            "get the task's metrics, and a co-author's runs keep the scores that they have.",
        ),
    ] = None,
    options: Annotated[list[str] | None, common.set_option("Change a setting of a metric.")] = None,
    keep_both: Annotated[
        bool,
        typer.Option(
            "--keep-both",
            help="Store both versions where the imported answers or votes contradict yours. Without this option, a "
            "contradiction stops the import.",
        ),
    ] = False,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Add published runs, or a co-author's work, to your workspace.

    Published runs give your own models something to be ranked against. A co-author's workspace or archive brings their
    runs, answers, studies and votes. Importing the same work again adds nothing.

    Examples:
      harness import nci-generations
      harness import runs.zip
    """
    from harness.sharing.merging import import_runs, is_published, merge

    pairs = parse_pairs(options or ())
    if not is_published(source):
        merged = merge(source, metrics, pairs, keep_both, workspace)
        return Output(merged.to_json(), _merged_text(merged))
    results = import_runs(source, metrics=metrics, options=pairs, workspace=workspace)
    data = {"runs": [result.to_json() for result in results], "warnings": _warnings(results)}
    return Output(data, _text(results), 0 if all(result.complete for result in results) else 1)


def _merged_text(merged: "Merged") -> str:
    from harness.runs.result import answered_part

    runs = [["run", "name", "task", "state"]]
    for result in merged.results:
        states = ["new" if result.id in merged.new_runs else "known"]
        states += [] if result.complete else [f"incomplete ({answered_part(result)})"]
        states += ["hidden"] if result.id in merged.hidden_runs else []
        runs.append([result.id, result.run.name, result.run.task, ", ".join(states)])
    amounts = [[name, f"{number:,}", f"{merged.known[name]:,}"] for name, number in merged.added.items()]
    return f"{table(runs)}\n\n{table([['', 'added', 'there already'], *amounts])}"


def _warnings(results: list["Result"]) -> list[str]:
    """Each run's own warnings. A metric that could not be loaded is named once, and not for every run."""
    own = [f"{r.run.name}: {warning}" for r in results for warning in r.warnings if warning not in r.extras.warnings]
    return [*own, *results[0].extras.warnings]


def _text(results: list["Result"]) -> str:
    from harness.analysis.scores import merit

    names = [name for name, score in results[0].scores.items() if not score.coverage_of]
    runs = [*results, *(results[0].extras.baselines or {}).values()]
    runs.sort(key=lambda result: [-merit(result.scores[name]) for name in names if name in result.scores])
    rows = [["run", "name", *map(score_title, names), "suspect"]]
    for result in runs:
        values = [f"{result.scores[name].value:.2f}" if name in result.scores else "-" for name in names]
        suspect = str(result.counts["suspect"]) if result.counts_suspects else "-"
        rows.append([result.id, result.run.name, *values, suspect])
    return (
        f"{table(rows)}\n\nThese {len(results)} runs were generated by others. Cite: "
        f"{results[0].run.provenance.citation}.\n`harness report` ranks them with your own runs, and gives intervals."
    )
