from pathlib import Path
from typing import Annotated, Any

import typer

from harness.cli import common
from harness.cli.annotate.files import Space, Url
from harness.cli.annotate.shared import opened
from harness.cli.common import Output, plain_table, table
from harness.core.errors import InputError, listing


def status(
    study: Annotated[
        str | None,
        typer.Argument(
            metavar="[STUDY]",
            help="The study's name or id. If you leave it out and there are several studies, they are all listed.",
        ),
    ] = None,
    pull: Annotated[bool, typer.Option("--pull", help="Fetch the newest votes from Argilla first.")] = False,
    url: Url = None,
    space: Space = "nc-harness",
    lists: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write two lists of a crowd's participants to this folder. The file approve.txt names those to pay, "
            "and review.csv names those whose work you should check.",
        ),
    ] = None,
    min_seconds: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            min=0,
            help="Mark a participant for review if their median time for an answer is below this many seconds. The "
            "default is 1, and 3 for writing.",
        ),
    ] = None,
    workspace: common.WorkspaceDir = None,
    overwrite: common.Overwrite = False,
) -> Output:
    """Show a study's progress and its results so far.

    The results include each run's share of acceptable paraphrases, how far the annotators agree, and how much each of
    them has done.

    Example:
      harness annotate status pilot
    """
    from harness.analysis.names import RunNames
    from harness.people.argilla import Remote
    from harness.people.prolific import write_lists
    from harness.people.status import study_status
    from harness.report.sections.people import describe, participants_table, study_tables
    from harness.store.votes import Ballots
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        if study is None and not (pull or lists) and len(studies := Ballots(store).studies()) != 1:
            every = [study_status(store, each) for each in studies]
            lines = [f"{each['name']}: {describe(each)[0]}" for each in every]
            return Output({"studies": every}, "\n".join(lines) or "No studies. `harness annotate create` makes one.")
    with opened(workspace, study) as (store, ballots, found):
        if pull:
            Remote(found, url, space).pull(ballots)
        data = study_status(store, found, least_seconds=min_seconds)
        names = RunNames.of(store, found.runs)
    crowd = data["participants"]
    tables = [*study_tables(data, names), *([participants_table(crowd)] if crowd else [])]
    parts = [f"Study {found.name}: " + "\n".join(describe(data)), *map(plain_table, tables)]
    if lists:
        if not crowd:
            raise InputError(f"--lists: nobody from a crowd has joined {found.name}")
        data["files"] = [str(path) for path in write_lists(crowd, lists, overwrite)]
        parts.append(f"Wrote {' and '.join(data['files'])}")
    return Output(data, "\n\n".join(parts))


def agreement(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A table that has a column for each annotator, or a row for each vote."),
    ],
    columns: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="The annotators' columns, with commas between them. The default is every column whose name starts "
            "with annotator, rater, judge or worker.",
        ),
    ] = "",
    long: Annotated[
        str,
        typer.Option(
            metavar="ITEM,ANNOTATOR,LABEL",
            help="For a table with a row for each vote, name the columns that hold the item, the annotator and the "
            "label.",
        ),
    ] = "",
    level: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="How the labels relate to each other. The default, nominal, treats them as unordered categories. "
            "Give ordinal for ranked labels such as ratings, or interval for measurements.",
        ),
    ] = "nominal",
    missing: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="The marks that stand for a missing vote, with commas between them. The default is the usual marks, "
            "such as NA and a dash.",
        ),
    ] = None,
    read: common.Read = None,
) -> Output:
    """Measure how far annotators agree in any table of labels.

    This gives Krippendorff's alpha, Fleiss' kappa, and each annotator's agreement with the others. It needs no study.

    Examples:
      harness annotate agreement labels.xlsx
      harness annotate agreement ratings.csv --level ordinal
    """
    from harness.people.label_tables import file_agreement
    from harness.tables.reader import FileOptions

    options = FileOptions(common.parse_read(read), {"votes": file}).named("votes")
    marks = None if missing is None else _listed(missing)
    data = file_agreement(file, _listed(columns), options, long=_listed(long), level=level, missing=marks)
    taken = "; ".join(f"{role} from {', '.join(map(repr, names))}" for role, names in data["columns"].items())
    left_out = ", ".join(f"{mark!r} ({count:,})" for mark, count in data["missing"].items())
    lines = [
        f"Krippendorff's alpha {_figure(data['krippendorff_alpha'], 6)} "
        f"({level} level; {data['items']:,} items with 2+ votes)",
        f"Fleiss' kappa {_figure(data['fleiss_kappa'], 6)} "
        f"(nominal level; {data['fleiss_items']:,} items with {data['fleiss_raters']} votes)",
        f"A {data['layout']} table: {taken}.",
        f"Labels: {listing((f'{label!r} ({count:,})' for label, count in data['labels'].items()), 20)}.",
        *([f"Taken for missing votes: {left_out}."] if left_out else []),
    ]
    rows = [[name, each["votes"], _figure(each["agreement"], 3)] for name, each in data["annotators"].items()]
    return Output(data, "\n".join([*lines, "", table([["annotator", "votes", "agreement with the rest"], *rows])]))


def _listed(typed: str) -> list[str]:
    return [name for name in typed.split(",") if name.strip()]


def _figure(value: Any, digits: int) -> str:
    return "undefined" if value is None else f"{value:.{digits}f}"
