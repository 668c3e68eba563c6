from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import common
from harness.cli.annotate.shared import Quota, StudyName, opened
from harness.cli.common import Output
from harness.cli.summary import summarise
from harness.core.errors import InputError, listing
from harness.core.progress import log


def create(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="The runs whose outputs people will judge. Give none with --write."),
    ] = None,
    name: Annotated[
        str,
        typer.Option(
            "--name", metavar="NAME", help="A name for the study, which other commands accept. Annotators never see it."
        ),
    ] = "",
    compounds: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="How many compounds to draw from each data set. By default, all of them are used."
        ),
    ] = None,
    samples: Annotated[
        int,
        typer.Option(
            metavar="K", min=1, help="How many outputs to draw from each run for each compound. The default is 1."
        ),
    ] = 1,
    votes: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many people answer each item. The default is 3.")
    ] = 3,
    checks: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            help="How many attention checks to mix in. A check is an item whose right answer is known. The default "
            "is 0.",
        ),
    ] = 0,
    checks_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A table of your own attention checks, with the columns compound, paraphrase and answer.",
        ),
    ] = None,
    question: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A TOML file with your own question and guidelines for the annotators."),
    ] = None,
    write: Annotated[
        bool,
        typer.Option(
            "--write",
            help="Ask people to write their own paraphrases of the compounds that --task, --data and --split select.",
        ),
    ] = False,
    prefer: Annotated[
        bool, typer.Option("--prefer", help="Ask people which of two runs' paraphrases is better.")
    ] = False,
    new_panel: Annotated[
        bool,
        typer.Option(
            "--new-panel",
            help="Put the items of an earlier study to new people, starting with no votes. This needs a new --name.",
        ),
    ] = False,
    quota: Quota = None,
    hourly_pay: Annotated[
        float | None,
        typer.Option(
            metavar="AMOUNT",
            min=0,
            help="The pay for an hour, in your currency, from which the cost of a crowd is estimated. The default is "
            "9.",
        ),
    ] = None,
    task: Annotated[
        str,
        typer.Option(
            "--task",
            metavar="TASK",
            help="With --write, the task whose compounds people paraphrase. The default is ncc.",
        ),
    ] = "ncc",
    data: common.Data = None,
    split: common.Split = "test",
    seed: common.Seed = 0,
    workspace: common.WorkspaceDir = None,
    read: common.Read = None,
) -> Output:
    """Create a study in which people judge the outputs of runs.

    A study draws the same compounds from every run, shuffles the paraphrases, and hides which model wrote each. People
    then say whether each paraphrase is acceptable. With --prefer they compare two paraphrases instead, and with --write
    they write their own.

    Examples:
      harness annotate create mine theirs --name pilot --compounds 20 --checks 6
      harness annotate create --write --task ncc --name written
    """
    from harness.people.prolific import effort
    from harness.people.studies import Design, judging_study, preference_study, writing_study
    from harness.runs.result import Result
    from harness.runs.settings import Settings
    from harness.runs.stored import NamedRuns
    from harness.store.studies import Terms
    from harness.store.votes import Ballots
    from harness.store.workspace import Workspace

    if write == bool(runs) or (write and prefer):
        raise InputError("give the runs to judge, or --write to ask for paraphrases, but not both")
    if new_panel and not name:
        raise InputError("--new-panel needs a --name for the new study")
    design = Design(compounds, samples, votes, seed, checks, checks_file, question, name, common.parse_read(read))
    with Workspace(workspace) as store:
        results = [Result.load(store, run) for run in NamedRuns.of(runs or (), workspace).find(store)]
    if write:
        study = writing_study(Settings(task=task, data=data, split=split, read=design.read), design)
    else:
        study = (preference_study if prefer else judging_study)(results, design)
    with Workspace(workspace, create=True) as store:
        study = Ballots(store).add_study(replace(study, terms=Terms(quota, hourly_pay)), new_panel=new_panel)
    warnings = []
    if name not in ("", study.name):
        warnings.append(
            f"this study exists as {study.name!r}, and keeps that name and its votes. "
            f"To put the same items to new people as {name!r}, add --new-panel"
        )
    units, needs = len(study.items), effort(study)
    made = {"study": study.id, "name": study.name, "kind": study.kind, "units": units, "samples": len(study.drawn)}
    made |= {"pairs": len(study.matches), "checks": len(study.checks), "votes_wanted": units * votes}
    origin = "".join(f" from {made[key]:,} {key}" for key in ("samples", "pairs") if made[key])
    return Output(
        {**made, "estimate": asdict(needs), "warnings": warnings},
        f"Study {study.name}: {units:,} items{origin}, {made['checks']} checks, {units * votes:,} answers wanted.\n"
        f"A crowd would need {needs.participants:,} participants with {needs.quota:,} items each, for about "
        f"{needs.minutes} minutes at an assumed {needs.seconds_per_answer} s an answer.\n"
        f"At {needs.hourly_pay:,.2f} an hour, that pays {needs.reward:,.2f} each and {needs.pay:,.2f} in all, "
        "before the platform's fee.\n"
        f"Next: harness annotate serve {study.name}   (or `push` for Argilla, or `export` for a sheet)",
    )


def exclude(
    annotator: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="The annotator's name or the participant's id, as `harness annotate status` shows it."
        ),
    ],
    study: StudyName = None,
    undo: Annotated[bool, typer.Option("--undo", help="Count this person's votes again.")] = False,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Stop counting the votes of one annotator.

    The votes stay stored, and their items are opened again for other people.

    Example:
      harness annotate exclude pilot --annotator bob
    """
    from harness.people.names import stored_name
    from harness.store.votes import Participants

    with opened(workspace, study) as (store, ballots, found):
        standing, joined = ballots.standing(found.id), Participants(store.db, found.id).all()
        known = sorted({*standing.names(), *(each.annotator for each in joined if each.crowd)})
        if (name := stored_name(annotator, known)) is None:
            raise InputError(f"no annotator {annotator!r} in {found.name}; it has {listing(known) or 'none'}")
        for spelling in {name, *(each for each in ballots.excluded(found.id) if standing.name(each) == name)}:
            ballots.set_excluded(found.id, spelling, not undo)
        excluded = sorted(ballots.excluded(found.id))
    return Output(
        {"study": found.id, "excluded": excluded}, f"Excluded from {found.name}: {', '.join(excluded) or 'nobody'}"
    )


def collect(
    study: StudyName = None,
    name: common.Name = None,
    metrics: common.Metrics = None,
    workspace: common.WorkspaceDir = None,
    read: common.Read = None,
) -> Output:
    """Turn the paraphrases that people wrote in a study into a run.

    The study must have been created with --write. You can then score, judge and compare people's paraphrases like those
    of any model.

    Example:
      harness annotate collect written --name people
    """
    from harness.people import studies

    with opened(workspace, study) as (store, _, found):
        result = studies.collect(store, found, name, metrics, common.parse_read(read))
        if sum(run.name == result.run.name for run in store.runs()) > 1:
            log.warning("an earlier run is also called %r, so name this one by its id, %s", result.run.name, result.id)
        return summarise(result)
