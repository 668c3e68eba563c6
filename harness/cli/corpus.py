"""The commands `overlap` and `novel`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import common
from harness.cli.common import Output, plain_table, table
from harness.core.options import parse_pairs

if TYPE_CHECKING:
    from harness.overlap.novel import Novel
    from harness.overlap.runs import Overlap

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


def overlap(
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
    from harness.overlap.runs import count_overlap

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
    return Output(overlap.to_json(), _overlap_text(overlap), 0 if overlap.complete else 1)


def _overlap_text(overlap: "Overlap") -> str:
    from harness.report.sections.overlap import overlap_tables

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


def novel(
    corpus: CorpusName,
    output: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="The .csv, .xlsx or .txt file in which to write the compounds that the corpus lacks."
        ),
    ],
    candidates: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A file of your own compounds to look up. The default is a published pool of 20,000 noun pairs, "
            "which is downloaded on first use.",
        ),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="Keep only N of the compounds that the corpus lacks, drawn at random. By default, all of them are "
            "kept.",
        ),
    ] = None,
    shards: Shards = None,
    seed: common.Seed = 0,
    workers: Workers = None,
    cluster: Cluster = None,
    options: common.CorpusOptions = None,
    workspace: common.WorkspaceDir = None,
    read: common.Read = None,
    overwrite: common.Overwrite = False,
) -> Output:
    """Find compounds that do not occur in a corpus.

    A model cannot have read about such compounds in that corpus. A candidate is kept only if the corpus lacks it in
    every case, number and spelling. You can give the resulting file to `harness run --task ncc --data`.

    Example:
      harness novel --candidates mine.csv --corpus my-texts/ --output fresh.csv
    """
    from harness.overlap.novel import find_novel

    novel = find_novel(
        candidates,
        corpus=corpus,
        output=output,
        overwrite=overwrite,
        count=count,
        shards=shards,
        seed=seed,
        workers=workers,
        cluster=cluster,
        options=parse_pairs(options or ()),
        workspace=workspace,
        read=common.parse_read(read),
    )
    text = f"{_searched(novel)}\n\n{_hits(novel)}"
    if novel.output:
        text += (
            f"\n\nAbsent: {len(novel.absent):,}. Wrote {len(novel.compounds):,} to {output}, for --task ncc --data.\n"
            "Absent from this text does not yet mean novel: search a corpus as large as C4, and read the file."
        )
        return Output(novel.to_json(), text)
    cause = "the corpus has every candidate" if novel.complete else "some shards could not be read"
    older = ". The file of that name is an older one" if output.exists() else ""
    remedy = "" if novel.complete else ". Repeat the command to go on"
    return Output({**novel.to_json(), "error": f"{cause}, so {output} was not written{older}{remedy}"}, text, 1)


def _searched(novel: "Novel") -> str:
    from harness.overlap.novel import POOL
    from harness.tables.rows import counted

    scope, left = novel.scope, novel.left_out
    size = f"{scope.bytes / 1e6:,.1f} MB" if scope.bytes >= 100_000 else counted(scope.bytes, "byte")
    shards = f"{scope.counted:,} of {counted(scope.shards, 'shard')}"
    amount = f"{counted(scope.documents, 'document')}, {size} of text, in {shards}"
    causes = {
        "for repeating another": left.duplicates,
        "by the pool's filter" if novel.candidates == POOL else "with no plain compound": left.unfit,
        "for being in NCC": left.in_ncc,
        "as not needed for --count": left.not_needed,
    }
    dropped = ", ".join(f"{number:,} {cause}" for cause, number in causes.items() if number)
    amount = amount if scope.shards else "the service does not say how much text that is"
    searched = f"Searched {scope.corpus}: {amount}."
    looked_up = f"Looked up {counted(novel.searched, 'candidate')} from {novel.candidates}."
    return "\n".join([searched, f"{looked_up} Left out: {dropped}." if dropped else looked_up, *scope.caveats])


def _hits(novel: "Novel") -> str:
    from harness.overlap.novel import POOL

    if not novel.hits:
        return "The text that was searched has none of them."
    shown = novel.hits[: _MOST_ROWS if novel.candidates == POOL else None]
    prefix, rest = "" if novel.complete else "at least ", len(novel.hits) - len(shown)
    rows = [
        (hit.compound, f"{prefix}{hit.count:,}", ", ".join(f"{text} ({n:,})" for text, n in hit.spellings.items()))
        for hit in shown
    ]
    more = [f"... and {rest:,} more: --json has them all."] if rest else []
    title = f"Removed {len(novel.hits):,} that the corpus has:"
    return "\n".join([title, table([("compound", "count", "found as"), *rows]), *more])
