from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.annotate.shared import StudyName, names, opened, surplus_note
from harness.cli.common import Output
from harness.core.errors import InputError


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
    from harness.judgement import mturk, sheets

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
            files, warnings = mturk.export_batch(found, units, output, overwrite), [mturk.CLOSED]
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
    from harness.data.file_options import FileOptions
    from harness.judgement.sheets import import_votes

    if len(words) > 2:
        raise InputError("import takes one file at a time")
    options = FileOptions(common.parse_read(read), {"votes": words[-1]}).named("votes")
    with opened(workspace, words[0] if len(words) == 2 else None) as (_, ballots, found):
        counts = import_votes(ballots, found, Path(words[-1]), annotator, replace, options)
    text = "Added {added:,} votes. Not added: {known:,} already stored, {skipped:,} skipped, {rejected:,} rejected."
    text += " Earlier answers that a new answer or a skip replaced: {replaced:,}." if counts["replaced"] else ""
    return Output(counts, text.format(**counts) + surplus_note(counts))
