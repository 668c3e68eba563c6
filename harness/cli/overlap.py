from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.terminal import plain_table, table
from harness.core.errors import InputError

if TYPE_CHECKING:
    from harness.overlap.scan import Scope

_SHOWN = 20


def command(
    corpus: Annotated[
        str,
        typer.Option(
            metavar="NAME|PATH",
            help="c4 (over 300 GB), c4:CONFIG:SPLIT, infini-gram, datasets:NAME, or a file, folder or glob.",
        ),
    ],
    runs: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", help="The runs to look up.")] = None,
    ngrams: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own list, one n-gram a line.")] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="A .csv of ngram,count for every query.")] = None,
    normalize: Annotated[bool, typer.Option("--normalize", help="Ignore case and punctuation.")] = False,
    shards: Annotated[int | None, typer.Option(metavar="N", min=1, help="Scan a seeded sample of shards.")] = None,
    seed: common.Seed = 0,
    workers: Annotated[int | None, typer.Option(metavar="N", min=1, help="[default: one a core]")] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    options: common.Set = None,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Count runs' n-grams in a corpus. Exact; repeat the command to resume."""
    from harness.core.options import Options, parse_pairs
    from harness.overlap import source
    from harness.overlap.queries import read_ngrams
    from harness.overlap.scan import ScanSettings
    from harness.overlap.shares import queries_for
    from harness.store.workspace import Workspace

    if not runs and not ngrams:
        raise InputError("give the runs to look up, or --ngrams FILE")
    if output and output.suffix.lower() != ".csv":
        raise InputError(f"--output {output}: the name must end in .csv")
    listed, results = read_ngrams(ngrams, normalize) if ngrams else [], _finished(runs or [], workspace)
    own = {result.id: queries_for(result.outputs, normalize, not source.is_service(corpus)) for result in results}
    from_runs = sorted(set().union(*own.values()))
    settings, chosen = ScanSettings(shards, seed, workers, cluster), Options(parse_pairs(options or ()))
    with Workspace(workspace, create=True) as store:
        counts, scope = source.count(
            store, corpus, {*from_runs, *(key for _, key in listed)}, normalize, settings, chosen
        )
        data, parts = _describe_runs(store, results, own, counts, scope) if results else ({}, [])
    rows = [(typed, counts[key]) for typed, key in listed]
    if output:
        typed = {text for text, _ in listed}
        _write(output, rows + [(ngram, counts[ngram]) for ngram in from_runs if ngram not in typed], scope)
    if rows:
        shown = [(text, "-" if n is None else f"at least {n}" if scope.failures else n) for text, n in rows[:_SHOWN]]
        more = [f"... and {len(rows) - _SHOWN:,} more: --output FILE has them all."] if len(rows) > _SHOWN else []
        parts.append("\n".join([table([("ngram", "count"), *shown]), *more, *scope.caveats]))
    size = (
        f": {scope.documents:,} documents, {scope.bytes / 1e6:,.1f} MB, {scope.counted} shards" if scope.shards else ""
    )
    data |= {"complete": not scope.failures, "scope": scope.to_json(), "counts": dict(rows), "warnings": scope.failures}
    return Output(data, "\n\n".join([f"{scope.corpus}{size}", *parts]), 1 if scope.failures else 0)


def _finished(runs: list[str], workspace: Path | None) -> list[Any]:
    if not runs:
        return []
    from harness.runner.api import load_run

    results = {result.id: result for result in (load_run(run, workspace) for run in runs)}
    for result in results.values():
        if not result.complete or not result.outputs:
            raise InputError(f"run {result.id} ({result.run.name}) is incomplete, or has no text to look up")
    return list(results.values())


def _describe_runs(
    store: Any, results: list[Any], own: dict[str, set[str]], counts: dict[str, int | None], scope: "Scope"
) -> tuple[dict[str, Any], list[str]]:
    from dataclasses import asdict

    from harness.judgement.tally import human_verdicts
    from harness.report.overlap import overlap_tables, run_overlap
    from harness.store.counts import Counts

    for run, queries in own.items():
        Counts(store).save_overlap(run, scope.key, asdict(scope), {ngram: counts[ngram] for ngram in queries})
    verdicts = human_verdicts(store)
    figures = [run_overlap(result, counts, scope, verdicts) for result in results]
    return {"runs": figures}, [plain_table(each) for each in overlap_tables(figures, scope)]


def _write(path: Path, rows: list[tuple[str, int | None]], scope: "Scope") -> None:
    """Where shards failed, `count` is empty, so that no program takes a lower bound for a count."""
    from harness.data.writing import csv_text, write_file

    note = " ".join(scope.caveats)
    if scope.failures:
        text = csv_text(("ngram", "count", "at_least", "note"), ((ngram, None, n, note) for ngram, n in rows))
    elif note:
        text = csv_text(("ngram", "count", "note"), ((*row, note) for row in rows))
    else:
        text = csv_text(("ngram", "count"), rows)
    write_file(path, text)
