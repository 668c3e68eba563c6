from typing import Annotated

import typer

from harness.cli import common
from harness.cli.annotate.shared import StudyName, names, opened, surplus_note
from harness.cli.common import Output
from harness.cli.terminal import table
from harness.core.errors import HarnessError, InputError, listing

Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="The address of your Argilla server. The default is $ARGILLA_API_URL."),
]
Space = Annotated[
    str,
    typer.Option(
        "--argilla-workspace",
        metavar="NAME",
        help="The workspace on the Argilla server that holds the study. `harness annotate push` creates it if it "
        "is missing. The default is nc-harness.",
    ),
]


def push(
    study: StudyName = None,
    annotators: Annotated[
        str,
        typer.Option(
            metavar="A,B|N",
            help="The people who may answer. Give their names with commas between them, or a number of guests. "
            "Missing accounts are created, and their passwords are shown once.",
        ),
    ] = "",
    url: Url = None,
    space: Space = "nc-harness",
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Send a study to an Argilla server, for people to answer there.

    Argilla is an annotation tool that you host yourself. Put its key in $ARGILLA_API_KEY. It is safe to repeat this
    command, since it adds only what is missing.

    Example:
      harness annotate push pilot --annotators ann,bob,cy
    """
    from harness.judgement.argilla_sync import Remote
    from harness.store.standing import author

    accounts: dict[str, str] = {}
    with opened(workspace, study) as (_, ballots, found):
        own = ballots.own_units(found)
        if authors := [name for name in names(annotators) if author(name) in own]:
            raise InputError(
                f"{listing(authors)} wrote texts of this study, and Argilla shows everyone every item. "
                "`harness annotate serve` keeps their own texts from them"
            )
        remote = Remote(found, url, space)
    try:
        pushed = remote.push(names(annotators), accounts.__setitem__)
        text, code = f"Added {pushed['added']:,} records; {pushed['known']:,} were there.\n{pushed['link']}", 0
    except HarnessError as error:  # The passwords of the accounts that were already made must still be shown.
        pushed, text, code = {"error": str(error)}, "", error.exit_code
    if accounts:
        text += f"\n\nNew accounts. Their passwords are shown only now:\n{table(list(accounts.items()))}"
    return Output({**pushed, "accounts": accounts}, text, code)


def pull(
    study: StudyName = None, url: Url = None, space: Space = "nc-harness", workspace: common.WorkspaceDir = None
) -> Output:
    """Fetch the votes that people have submitted in Argilla.

    It is safe to repeat this command. A vote that was changed or discarded in Argilla changes here too.

    Example:
      harness annotate pull pilot
    """
    from harness.judgement.argilla_sync import Remote

    with opened(workspace, study) as (_, ballots, found):
        pulled = Remote(found, url, space).pull(ballots)
    text = "Added {added:,} votes; {known:,} were known; {withdrawn:,} were withdrawn.".format(**pulled)
    return Output(pulled, text + surplus_note(pulled))
