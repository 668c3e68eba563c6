from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.annotate.shared import StudyName, names, opened, surplus_note
from harness.cli.common import Output, table
from harness.core.errors import HarnessError, InputError, listing


def export(
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="The file to write. Its name must end in .csv or .xlsx.")
    ],
    study: StudyName = None,
    form: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="NAME",
            help="What to write. The default, sheet, is a table for people to fill in. The format votes lists the "
            "votes so far, and mturk is a batch for Mechanical Turk.",
        ),
    ] = "sheet",
    annotators: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="The people who get a column in the sheet, with commas between their names. By default, the columns "
            "are numbered.",
        ),
    ] = "",
    everything: Annotated[
        bool, typer.Option("--all", help="Also list the items that already have all their votes.")
    ] = False,
    workspace: common.WorkspaceDir = None,
    overwrite: common.Overwrite = False,
) -> Output:
    """Write a study as a sheet to fill in, or write out its votes.

    A sheet lets people answer in a spreadsheet program. When they have filled it in, add their answers with `harness
    annotate import`.

    Examples:
      harness annotate export pilot --output sheet.xlsx --annotators ann,bob,cy
      harness annotate export pilot --format votes --output votes.csv
    """
    from harness.people import sheets

    if form not in ("sheet", "mturk", "votes"):
        raise InputError(f"--format {form}: choose from sheet, mturk, votes")
    with opened(workspace, study) as (_, ballots, found):
        if form == "votes":
            sheets.export_votes(ballots, found, output, overwrite)
            return Output({"study": found.id, "files": [str(output)]}, f"Wrote {output}")
        if form == "sheet":
            units = sheets.export_sheet(ballots, found, output, names(annotators), everything, overwrite)
            files, warnings = [output, sheets.guidelines_file(output)], []
        else:
            units = list(found.units) if everything else sheets.open_units(ballots, found)
            files, warnings = sheets.export_batch(found, units, output, overwrite), [sheets.CLOSED]
    items = sum(not unit.expected for unit in units)
    if not items:
        warnings.append("no item is open to these annotators. --annotators names others, and --all lists every item")
    data = {"study": found.id, "files": list(map(str, files)), "items": items, "warnings": warnings}
    return Output(data, f"Wrote {files[0]}, with {items:,} of {len(found.items):,} items, and {files[1]}")


def import_(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[STUDY] FILE",
            help="The study, followed by a filled sheet or a results file from Mechanical Turk. You can leave the "
            "study out if the workspace has only one.",
        ),
    ],
    annotator: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The name of the person who filled in the file, if it holds only one person's answers."
        ),
    ] = None,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="Let the file's answers replace different ones that the same people gave earlier."
        ),
    ] = False,
    workspace: common.WorkspaceDir = None,
    read: common.Read = None,
) -> Output:
    """Add the votes from a sheet that people have filled in.

    If any row is wrong, nothing is added, and the error names that row. Importing the same file again adds nothing.

    Example:
      harness annotate import pilot sheet.xlsx
    """
    from harness.people.sheets import import_votes
    from harness.tables.reader import FileOptions

    if len(words) > 2:
        raise InputError("import takes one file at a time")
    options = FileOptions(common.parse_read(read), {"votes": words[-1]}).named("votes")
    with opened(workspace, words[0] if len(words) == 2 else None) as (_, ballots, found):
        counts = import_votes(ballots, found, Path(words[-1]), annotator, replace, options)
    text = "Added {added:,} votes. Not added: {known:,} already stored, {skipped:,} skipped, {rejected:,} rejected."
    text += " Earlier answers that a new answer or a skip replaced: {replaced:,}." if counts["replaced"] else ""
    return Output(counts, text.format(**counts) + surplus_note(counts))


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
    from harness.people.argilla import Remote
    from harness.store.studies import author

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
    from harness.people.argilla import Remote

    with opened(workspace, study) as (_, ballots, found):
        pulled = Remote(found, url, space).pull(ballots)
    text = "Added {added:,} votes; {known:,} were known; {withdrawn:,} were withdrawn.".format(**pulled)
    return Output(pulled, text + surplus_note(pulled))
