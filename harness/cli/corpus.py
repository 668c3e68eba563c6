"""The commands `overlap` and `novel`."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING

import harness
from harness.cli.command import NO_PAIRS, Output, Pairs, Positive
from harness.cli.terminal import plain_table, table
from harness.core.text import counted

if TYPE_CHECKING:
    from harness.overlap.novel import Novel
    from harness.overlap.runs import Overlap

_MOST_ROWS, _WIDTH = 20, 110


def overlap(
    corpus: str,
    runs: Sequence[str] = (),
    ngrams: Path | None = None,
    output: Path | None = None,
    normalize: bool = False,
    shards: Positive | None = None,
    seed: int = 0,
    workers: Positive | None = None,
    cluster: str | None = None,
    options: Pairs = NO_PAIRS,
    workspace: Path | None = None,
    read: Pairs = NO_PAIRS,
    overwrite: bool = False,
) -> Output:
    """Count how often a run's phrases occur in a corpus.

    This tests whether a model may have read its answers rather than worked them out. The command counts n-grams, which
    are sequences of words, in one exact pass over the corpus. If it stops, repeat it to resume.

    Examples:
      harness overlap mine --corpus my-texts/
      harness overlap --ngrams list.txt --corpus c4 --shards 8 --output counts.csv

    Flags:
      runs [RUN]...: The runs whose answers and compounds you want to look up.
      --ngrams FILE: Look up the n-grams in this text file, which has one on each line.
      --output FILE: Write every n-gram with its count to this CSV file.
      --normalize: Ignore case and punctuation when matching.
      --set KEY=VALUE: Change a setting of the corpus, as in field=body if its text is in the field body. You may repeat
        this option.
    """
    overlap = harness.count_overlap(**locals())
    return Output(overlap.to_json(), _overlap_text(overlap), 0 if overlap.complete else 1)


def _overlap_text(overlap: "Overlap") -> str:
    from harness.overlap.parroting import size_of
    from harness.report.sections.overlap import overlap_tables

    scope, parts = overlap.scope, [f"{overlap.scope.corpus}: {size_of(overlap.scope)}"]
    if overlap.runs:  # The conclusion and its tests come last, where they stay on the screen.
        parts += [plain_table(each, _WIDTH) for each in reversed(overlap_tables(overlap, narrow=True))]
        parts.append(fill(overlap.conclusion, _WIDTH, break_long_words=False, break_on_hyphens=False))
    if overlap.counts:
        prefix = "" if overlap.complete else "at least "
        rows = [(text, "-" if count is None else f"{prefix}{count}") for text, count in overlap.counts[:_MOST_ROWS]]
        rest = len(overlap.counts) - _MOST_ROWS
        more = [f"... and {rest:,} more: --output FILE has them all."] if rest > 0 else []
        parts.append("\n".join([table([("ngram", "count"), *rows]), *more, *scope.caveats]))
    return "\n\n".join(parts)


def novel(
    corpus: str,
    output: Path,
    candidates: Path | None = None,
    count: Positive | None = None,
    shards: Positive | None = None,
    seed: int = 0,
    workers: Positive | None = None,
    cluster: str | None = None,
    options: Pairs = NO_PAIRS,
    workspace: Path | None = None,
    read: Pairs = NO_PAIRS,
    overwrite: bool = False,
) -> Output:
    """Find compounds that do not occur in a corpus.

    A model cannot have read about such compounds in that corpus. A candidate is kept only if the corpus lacks it in
    every case, number and spelling. You can give the resulting file to `harness run --task ncc --data`.

    Example:
      harness novel --candidates mine.csv --corpus my-texts/ --output fresh.csv

    Flags:
      --output FILE: The .csv, .xlsx or .txt file in which to write the compounds that the corpus lacks.
      --candidates FILE: A file of your own compounds to look up. The default is a published pool of 20,000 noun pairs,
        which is downloaded on first use.
      --count N: Keep only N of the compounds that the corpus lacks, drawn at random. By default, all of them are kept.
      --set KEY=VALUE: Change a setting of the corpus, as in field=body if its text is in the field body. You may repeat
        this option.
    """
    novel = harness.find_novel(**locals())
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
    from harness.overlap.parroting import size_of

    scope, left = novel.scope, novel.left_out
    causes = {
        "for repeating another": left.duplicates,
        "by the pool's filter" if novel.candidates == POOL else "with no plain compound": left.unfit,
        "for being in NCC": left.in_ncc,
        "as not needed for --count": left.not_needed,
    }
    dropped = ", ".join(f"{number:,} {cause}" for cause, number in causes.items() if number)
    searched = f"Searched {scope.corpus}: {size_of(scope)}."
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
