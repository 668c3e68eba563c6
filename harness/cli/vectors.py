from pathlib import Path
from statistics import median
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.core.options import parse_pairs


def command(
    corpus: Annotated[
        list[str],
        typer.Option(
            metavar="NAME|PATH",
            help="The text to learn from, such as wikitext-103 or a folder of your own. You may repeat this option.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="The new file for the vectors. A name that ends in .bin gets word2vec's binary format, and one that "
            "ends in .txt or .vec gets its text format.",
        ),
    ],
    compounds: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="The compounds to join. Give a set of rated compounds, such as starter, or a list or table of your "
            "own. The default is the 280 compounds of the compositionality task.",
        ),
    ] = "compositionality",
    seed: common.Seed = 0,
    workers: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            help="How many threads train. The default is 1. More are faster, but then the same seed no longer gives "
            "the same vectors.",
        ),
    ] = 1,
    options: Annotated[
        list[str] | None,
        common.set_option(
            "Change dimensions (100), window (5), min_count (5), epochs (5), or the field that holds the corpus's text."
        ),
    ] = None,
    read: common.Read = None,
    overwrite: common.Overwrite = False,
) -> Output:
    """Train static word vectors in which each compound is one word.

    Ordinary word vectors have "olive" and "oil", but no vector for "olive oil". This command joins each compound in a
    corpus into one word, such as olive_oil, and trains word2vec on the result. Afterwards, give the file to a probe
    as --model static:FILE.

    Example:
      harness vectors --corpus starter-static --compounds starter --set min_count=1 --output starter.bin
    """
    from harness.api.vectors import train_vectors
    from harness.data.ratings import RATED_SETS

    values, how = parse_pairs(options or ()), common.parse_read(read)
    made = train_vectors(
        corpus, output, compounds=compounds, seed=seed, workers=workers, options=values, read=how, overwrite=overwrite
    )
    found = [count for count in made.compounds.values() if count]
    lines = [
        f"Wrote {made.vocabulary:,} vectors of {made.recipe.dimensions} dimensions to {output}. They were learnt "
        f"from {made.corpus_words:,} words of text.",
        f"The corpus has {len(found):,} of the {len(made.compounds):,} compounds."
        + (f" Their median number of occurrences is {median(found):,g}." if found else ""),
        f"Next: harness run --task compositionality --model static:{output} --data "
        + (compounds if compounds in RATED_SETS else "RATINGS, where RATINGS is a file of these compounds' ratings"),
    ]
    return Output(made.to_json(), "\n".join(lines))
