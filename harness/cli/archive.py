from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output


def command(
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
    from dataclasses import asdict

    from harness.api.sharing import archive

    written = archive(output, runs or (), anonymise=anonymise, overwrite=overwrite, workspace=workspace)
    holds = ", ".join(f"{name} {number:,}" for name, number in asdict(written.holds).items())
    names = _ANONYMOUS if anonymise else _AS_IT_IS
    return Output(written.to_json(), f"Wrote {written.path}: {holds}.\n{names}")


_ANONYMOUS = (
    "It has pseudonyms for people, and none of your paths, addresses or own columns. --no-anonymise keeps them."
)
_AS_IT_IS = "It holds annotators' names, participants' ids, and your paths and addresses, so do not publish it."
