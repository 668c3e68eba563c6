from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.core.errors import InputError

if TYPE_CHECKING:
    from harness.store.votes import Ballots, Study
    from harness.store.workspace import Workspace

StudyName = Annotated[
    str | None, typer.Argument(metavar="[STUDY]", help="A study's id or name. [default: the only one]")
]


@contextmanager
def opened(workspace: Path | None, study: str | None) -> Iterator[tuple["Workspace", "Ballots", "Study"]]:
    from harness.store.votes import Ballots
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        ballots = Ballots(store)
        yield store, ballots, ballots.find_study(study)


def names(typed: str) -> list[str]:
    """--annotators: names between commas, or a number of guests."""
    from harness.judgement.sheets import annotator_name

    if typed.isdecimal():
        if not 1 <= int(typed) <= 1000:
            raise InputError(f"--annotators {typed}: give from 1 to 1000, or names")
        return [f"guest{number}" for number in range(1, int(typed) + 1)]
    return list(dict.fromkeys(annotator_name(name) for name in typed.split(",") if name.strip()))
