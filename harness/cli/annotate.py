"""The subcommands of `harness annotate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli import common
from harness.cli.common import SPENT, Output, describe_forecast, interval, plain_table, price_lines, register, table
from harness.cli.summary import describe_panel, summarise
from harness.core.errors import HarnessError, InputError, listing
from harness.core.options import parse_pairs

if TYPE_CHECKING:
    from harness.judges.interface import JudgeEstimate
    from harness.runs.result import Judged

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
    from harness.people.studies import Design, create_study
    from harness.runs.settings import Settings
    from harness.store.studies import Terms

    options = common.parse_read(read)
    design = Design(compounds, samples, votes, seed, checks, checks_file, question, name, options, prefer, new_panel)
    source = Settings(task=task, data=data, split=split) if write else None
    made = create_study(runs or (), source, design, Terms(quota, hourly_pay), workspace)
    origin = "".join(f" from {made[key]:,} {key}" for key in ("samples", "pairs") if made[key])
    text = (
        "Study {name}: {units:,} items{origin}, {checks} checks, {votes_wanted:,} answers wanted.\n"
        "A crowd would need {participants:,} participants with {quota:,} items each, for about {minutes} minutes at "
        "an assumed {seconds_per_answer} s an answer.\n"
        "At {hourly_pay:,.2f} an hour, that pays {reward:,.2f} each and {pay:,.2f} in all, before the platform's fee.\n"
        "Next: harness annotate serve {name}   (or `push` for Argilla, or `export` for a sheet)"
    )
    return Output(made, text.format(origin=origin, **made, **made["estimate"]))


def serve(
    study: StudyName = None,
    annotators: Annotated[
        str,
        typer.Option(
            metavar="A,B|N",
            help="The people who get a link. Give their names with commas between them, or a number of guests. By "
            "default, there are as many guests as an item needs votes.",
        ),
    ] = "",
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            help="The address to listen on. With the default, 127.0.0.1, only this computer can open the page. Give "
            "0.0.0.0 to open it to your network.",
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=65535, help="The port to listen on. The default is 8765, and 0 picks any free port."
        ),
    ] = 8765,
    public_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="The address at which people reach the page, if you have put an HTTPS proxy in front of it. The "
            "printed links use this address.",
        ),
    ] = None,
    crowd: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Serve the study to a paid crowd through one shared link. The only platform is prolific.",
        ),
    ] = None,
    completion_url: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="The address to which a participant from the crowd is sent after the last item."
        ),
    ] = None,
    quota: Quota = None,
    participants: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="The largest number of participants to let in from the crowd. The default is twice the number that "
            "the study needs.",
        ),
    ] = None,
    idle_minutes: Annotated[
        float | None,
        typer.Option(
            metavar="M",
            help="After this many minutes without an answer, a participant's open items are given to others. The "
            "default is 5.",
        ),
    ] = None,
    consent: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A text file with the consent form that the crowd must accept. The default is a built-in, "
            "model-written draft.",
        ),
    ] = None,
    practice: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|none",
            help="A table of your own practice items for the crowd, or none for no practice. By default, built-in "
            "items are used.",
        ),
    ] = None,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Serve a web page on which people answer a study.

    The command prints a private link for each annotator, or one link for a paid crowd. It runs until you press Ctrl-C.
    Each vote is stored as soon as it is given.

    Example:
      harness annotate serve pilot --annotators ann,bob,cy
    """
    from harness.people.prolific import Crowd
    from harness.people.server import open_page

    flags = Crowd(crowd, completion_url, quota, participants, idle_minutes, consent, practice)
    page, keep_serving = open_page(study, annotators, flags, host, port, public_url, workspace)
    parts = [table(list(page["links"].items())), "Give each person their own link."] if page["links"] else []
    if crowd:
        advice = (
            "Give this link to Prolific as the study's URL. Up to {0:,} participants get {quota:,} items each. "
            "That is about {minutes} minutes, which pays {reward:,.2f} at {hourly_pay:,.2f} an hour."
        )
        parts += [page["link"], advice.format(page["participants"], **page["estimate"])]
    return Output(page, "\n\n".join(parts) + " Ctrl-C stops; every vote is already stored.", then=keep_serving)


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
    from harness.people import argilla

    accounts: dict[str, str] = {}
    try:
        pushed = argilla.push(study, annotators, url, space, workspace, accounts.__setitem__)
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
    from harness.people import argilla

    pulled = argilla.pull(study, url, space, workspace)
    text = "Added {added:,} votes; {known:,} were known; {withdrawn:,} were withdrawn.".format(**pulled)
    return Output(pulled, text + _surplus_note(pulled))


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
            "votes so far.",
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

    found, written = sheets.export(output, study, form, annotators, everything, workspace, overwrite)
    text = f"Wrote {output}"
    if form == "sheet":
        text += f", with {written['items']:,} of {len(found.items):,} items, and {written['files'][1]}"
    return Output(written, text)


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

    if len(words) > 2:
        raise InputError("import takes one file at a time")
    study = words[0] if len(words) == 2 else None
    counts = import_votes(Path(words[-1]), study, annotator, replace, workspace, common.parse_read(read))
    text = "Added {added:,} votes. Not added: {known:,} already stored, {skipped:,} skipped, {rejected:,} rejected."
    text += " Earlier answers that a new answer or a skip replaced: {replaced:,}." if counts["replaced"] else ""
    return Output(counts, text.format(**counts) + _surplus_note(counts))


def _surplus_note(counts: dict[str, Any]) -> str:
    late = counts["surplus"]
    return f"\nSurplus: {late:,}. Their items had all their votes, so they are kept but not counted." if late else ""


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
    from harness.people import argilla
    from harness.people.prolific import write_lists
    from harness.people.status import study_status
    from harness.report.sections.people import describe, participants_table, study_tables
    from harness.store.votes import Ballots
    from harness.store.workspace import Workspace

    if pull:
        argilla.pull(study, url, space, workspace)
    with Workspace(workspace) as store:
        if study is None and not lists and len(studies := Ballots(store).studies()) != 1:
            every = [study_status(store, each) for each in studies]
            lines = [f"{each['name']}: {describe(each)[0]}" for each in every]
            return Output({"studies": every}, "\n".join(lines) or "No studies. `harness annotate create` makes one.")
        found = Ballots(store).find_study(study)
        data, names = study_status(store, found, least_seconds=min_seconds), RunNames.of(store, found.runs)
    tables = study_tables(data, names)
    if data["participants"]:
        tables.append(participants_table(data["participants"]))
    parts = [f"Study {found.name}: " + "\n".join(describe(data)), *map(plain_table, tables)]
    if lists:
        data["files"] = write_lists(data, lists, overwrite)
        parts.append(f"Wrote {' and '.join(data['files'])}")
    return Output(data, "\n\n".join(parts))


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
    from harness.people.annotators import exclude

    found, excluded = exclude(annotator, study, undo, workspace)
    text = f"Excluded from {found.name}: {', '.join(excluded) or 'nobody'}"
    return Output({"study": found.id, "excluded": excluded}, text)


def revoke(
    annotator: Annotated[
        str, typer.Option(metavar="NAME", help="The annotator's name, or the id of a participant from a crowd.")
    ],
    study: StudyName = None,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Make an annotator's private link stop working.

    For a participant from a crowd, this instead lets them go on in another browser. In both cases, the person's votes
    stay.

    Example:
      harness annotate revoke pilot --annotator bob
    """
    from harness.people.annotators import revoke

    found, holder = revoke(annotator, study, workspace)
    if holder.crowd:
        text = f"The next browser that opens the study as {holder.crowd_id} takes over their work."
    else:
        text = f"The link of {holder.annotator} no longer works. Naming them in `serve --annotators` makes a new one."
    return Output({"study": found.id, "revoked": holder.annotator}, text)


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
    from harness.people.studies import collect

    return summarise(collect(study, name, metrics, workspace, common.parse_read(read)))


def judge(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...",
            help="The runs to judge. You can instead name one study that was created with --prefer, and the judge "
            "then says which paraphrase of each pair is better.",
        ),
    ],
    model: Annotated[
        str,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="The judge. Give local for the free judge that runs on this computer, or any model that `harness "
            "run` takes. Several models with commas between them vote as a panel.",
        ),
    ],
    prompt: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="A file with your own prompt for the judge. By default, the built-in prompt is used."
        ),
    ] = None,
    base_url: common.JudgeUrl = None,
    concurrency: common.Concurrency = None,
    options: Annotated[list[str] | None, common.set_option("Change a setting of the judge, as in shots=4.")] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Show the number of requests and their likely cost, without sending anything."),
    ] = False,
    max_cost: common.MaxCost = None,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Have a model judge the paraphrases of stored runs.

    The score is the percentage of paraphrases that the judge accepts. It is marked as model-labelled, and never counts
    as people's judgement. The column baseline shows what the same judge gives a system that understands nothing.

    Examples:
      harness annotate judge mine --model local
      harness annotate judge mine --model gpt-5.4-mini --dry-run
    """
    from harness.analysis.names import RunNames
    from harness.judges import choosing, judging
    from harness.report.sections.people import judge_tables
    from harness.runs.result import Result
    from harness.runs.stored import NamedRuns
    from harness.store.workspace import Workspace

    values = parse_pairs(options or ())
    with Workspace(workspace) as store:
        if study := choosing.named_study(store, runs):
            comparer = choosing.load_preference_judge(study, model, values, base_url, prompt, max_cost)
            if dry_run:
                return _estimate(comparer.estimate(store))
            data, spent = comparer.judge(store, concurrency), comparer.meter.budget.spent
            tables = map(plain_table, judge_tables("", data, RunNames.of(store, study.runs)))
            notes = [f"New requests: {data['bought']['requests']:,}. {SPENT} {spent}.", *price_lines(spent)]
            return Output(data, "\n\n".join([*tables, "\n".join(notes)]))
        if dry_run:
            results = [Result.load(store, run) for run in NamedRuns.of(runs, workspace).find(store)]
            return _estimate(judging.estimate(choosing.load_judge(model, values, base_url, prompt), store, results))
    judged = judging.judge(
        runs,
        model,
        prompt=prompt,
        base_url=base_url,
        concurrency=concurrency,
        options=values,
        max_cost=max_cost,
        workspace=workspace,
    )
    return Output({"label": "model-labelled", "runs": [each.to_json() for each in judged]}, _judged_runs(judged))


def _judged_runs(judged: list["Judged"]) -> str:
    from harness.judges.local_judge import judge_note

    rows = [["run", "name", "judge (model-labelled)", "baseline", "unclear", "new requests", "cost"]]
    for each in judged:
        figure = interval(each.score.value, each.score.low, each.score.high, len(each.score.per_item))
        baseline = f"{each.floor.score.value:.2f}" if each.floor else "-"
        rows.append([each.run, each.name, figure, baseline, *map(str, (each.unclear, each.bought.requests, each.cost))])
    notes = []
    if any(each.floor for each in judged):
        notes.append("The column baseline is the score that the same judge gives a system that understands nothing.")
    notes += [f"{each.name}: {describe_panel(each)}" for each in judged if each.agreement]
    notes += dict.fromkeys(line for each in judged for line in price_lines(each.cost))
    signatures = dict.fromkeys(each.score.signature for each in judged)
    notes += dict.fromkeys(note for note in map(judge_note, signatures) if note)
    return "\n".join([table(rows), "", *notes, *signatures])


def _estimate(cost: "JudgeEstimate") -> Output:
    text = f"{cost.to_buy:,} requests to buy, of about {cost.prompt_tokens:,} prompt tokens in all."
    return Output({"dry_run": True, **cost.to_json()}, f"{text}\n{describe_forecast(cost.cost)}")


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

    options, marks = common.parse_read(read), None if missing is None else _listed(missing)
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


app = common.group(
    """Have people, or a model, judge the outputs of runs.

    A study is a sample of outputs that people vote on. Create one, collect the votes, and then read its status. People
    can vote on the built-in page (serve), in a spreadsheet (export and import), or in Argilla (push and pull).

    Example:
      harness annotate create mine theirs --name pilot
      harness annotate serve pilot --annotators ann,bob,cy
      harness annotate status pilot
    """
)
register(app, "create", create)
register(app, "serve", serve)
register(app, "push", push)
register(app, "pull", pull)
register(app, "export", export)
register(app, "import", import_)
register(app, "status", status)
register(app, "exclude", exclude)
register(app, "revoke", revoke)
register(app, "collect", collect)
register(app, "judge", judge)
register(app, "agreement", agreement)
