from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.terminal import plain_table, table
from harness.core.options import parse_pairs

if TYPE_CHECKING:
    from harness.api.overlap import Overlap

_MOST_ROWS = 20

CorpusName = Annotated[
    str,
    typer.Option(
        "--corpus",
        metavar="NAME|PATH",
        help="The corpus to search. Give a file, a folder or a glob pattern of your own, or one of these names: "
        "c4 (which streams over 300 GB), c4:CONFIG:SPLIT for a part of it, wikitext-103, datasets:NAME for "
        "a Hugging Face data set, or infini-gram for that service's index of C4.",
    ),
]
Shards = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=1,
        help="Search only N of the corpus's shards, which are the pieces that it comes in. They are drawn at "
        "random with --seed. By default, the whole corpus is searched.",
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, help="How many processes search at once. The default is one for each processor core."
    ),
]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Search on a Dask cluster instead of this computer. Give the address of its scheduler."
    ),
]


def command(
    corpus: CorpusName,
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="The runs whose answers and compounds you want to look up."),
    ] = None,
    ngrams: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Look up the n-grams in this text file, which has one on each line."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every n-gram with its count to this CSV file.")
    ] = None,
    normalize: Annotated[bool, typer.Option("--normalize", help="Ignore case and punctuation when matching.")] = False,
    shards: Shards = None,
    seed: common.Seed = 0,
    workers: Workers = None,
    cluster: Cluster = None,
    options: common.CorpusOptions = None,
    workspace: common.WorkspaceDir = None,
    read: common.Read = None,
    overwrite: common.Overwrite = False,
) -> Output:
    """Count how often a run's phrases occur in a corpus.

    This shows whether a model may have read its answers rather than worked them out. The command counts n-grams, which
    are sequences of words, in one exact pass over the corpus. If it stops, repeat it to resume.

    Examples:
      harness overlap mine --corpus my-texts/
      harness overlap --ngrams list.txt --corpus c4 --shards 8 --output counts.csv
    """
    from harness.api.overlap import count_overlap

    overlap = count_overlap(
        runs or (),
        corpus=corpus,
        ngrams=ngrams,
        output=output,
        overwrite=overwrite,
        normalize=normalize,
        shards=shards,
        seed=seed,
        workers=workers,
        cluster=cluster,
        options=parse_pairs(options or ()),
        workspace=workspace,
        read=common.parse_read(read),
    )
    return Output(overlap.to_json(), _text(overlap), 0 if overlap.complete else 1)


def _text(overlap: "Overlap") -> str:
    from harness.report.overlap import overlap_tables

    scope, parts = overlap.scope, [overlap.scope.corpus]
    if scope.shards:
        shards = "1 shard" if scope.counted == 1 else f"{scope.counted} shards"
        parts[0] += f": {scope.documents:,} documents, {scope.bytes / 1e6:,.1f} MB, {shards}"
    if overlap.runs:
        parts += map(plain_table, overlap_tables(overlap.runs, scope, overlap.names))
    if overlap.counts:
        prefix = "" if overlap.complete else "at least "
        rows = [(text, "-" if count is None else f"{prefix}{count}") for text, count in overlap.counts[:_MOST_ROWS]]
        rest = len(overlap.counts) - _MOST_ROWS
        more = [f"... and {rest:,} more: --output FILE has them all."] if rest > 0 else []
        parts.append("\n".join([table([("ngram", "count"), *rows]), *more, *scope.caveats]))
    return "\n\n".join(parts)
