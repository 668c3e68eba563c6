from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.core.errors import InputError

if TYPE_CHECKING:
    from harness.store.studies import Study
    from harness.store.votes import Ballots
    from harness.store.workspace import Workspace

StudyName = Annotated[
    str | None,
    typer.Argument(
        metavar="[STUDY]", help="The study's name or id. You can leave it out if the workspace has only one study."
    ),
]
Quota = Annotated[
    int | None,
    typer.Option(
        metavar="N",
        min=1,
        help="How many items each participant from a crowd answers. The study remembers this. It starts as 60 for "
        "judging, 40 for comparing and 20 for writing.",
    ),
]


@contextmanager
def opened(workspace: Path | None, study: str | None) -> Iterator[tuple["Workspace", "Ballots", "Study"]]:
    from harness.store.votes import Ballots
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        ballots = Ballots(store)
        yield store, ballots, ballots.find_study(study)


def names(typed: str) -> list[str]:
    """The people whom --annotators means. It holds names between commas, or a number of guests."""
    from harness.people.names import MOST_GUESTS, annotator_name, guests

    if typed.isdecimal():
        if not 1 <= int(typed) <= MOST_GUESTS:
            raise InputError(f"--annotators {typed}: give from 1 to {MOST_GUESTS}, or names")
        return guests(int(typed))
    return list(dict.fromkeys(annotator_name(name) for name in typed.split(",") if name.strip()))


def surplus_note(counts: dict[str, Any]) -> str:
    late = counts["surplus"]
    return f"\nSurplus: {late:,}. Their items had all their votes, so they are kept but not counted." if late else ""
