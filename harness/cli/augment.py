from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.core.options import parse_pairs


def command(
    task: common.TaskName,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="How to make the pairs. lexsym exchanges two words of one type, and spansub replaces a phrase. You "
            "may also give a plugin's .py file.",
        ),
    ],
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="The new .csv or .xlsx file, which gets the columns input and output.")
    ],
    data: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="The data set whose train split is used, or a file of training pairs. The default is the task's own "
            "data set.",
        ),
    ] = None,
    test: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="Further test items to look for among the new pairs. A named data set's own are always looked for.",
        ),
    ] = None,
    seed: common.Seed = 0,
    options: Annotated[
        list[str] | None,
        common.set_option(
            "Change a setting, such as per_example=4, the most new pairs that are made from one training pair."
        ),
    ] = None,
    read: common.Read = None,
    overwrite: common.Overwrite = False,
) -> Output:
    """Make new training pairs by recombining the parts of a task's training pairs.

    The method sees only the training data. The command then says how many test items are among the new pairs, because
    a model that is trained on them has seen those items.

    Example:
      harness augment --task scan --data jump --method lexsym --output jump.csv
    """
    from harness.api.augmenting import augment

    values, how = parse_pairs(options or ()), common.parse_read(read)
    made = augment(task, method, output, data=data, test=test, seed=seed, options=values, read=how, overwrite=overwrite)
    return Output(made.to_json(), "\n".join([*made.summary.sentences(), f"Wrote {output}."]))
