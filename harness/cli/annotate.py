"""The subcommands of `harness annotate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import harness
from harness.analysis.names import RunNames
from harness.cli.command import NO_PAIRS, Amount, Count, Output, Pairs, Port, Positive, group, register
from harness.cli.show import describe_panel, summarise
from harness.cli.terminal import SPENT, describe_forecast, plain_table, price_lines, table, with_interval
from harness.core.errors import HarnessError, InputError, listing
from harness.core.text import counted, figure_text

if TYPE_CHECKING:
    from harness.judges.interface import JudgeEstimate
    from harness.runs.result import Judged


def create(
    runs: Sequence[str] = (),
    name: str = "",
    compounds: Positive | None = None,
    samples: Positive = 1,
    votes: Positive = 3,
    checks: Count = 0,
    checks_file: Path | None = None,
    question: Path | None = None,
    write: bool = False,
    prefer: bool = False,
    new_panel: bool = False,
    quota: Positive | None = None,
    hourly_pay: Amount | None = None,
    task: str = "ncc",
    data: str | None = None,
    split: str = "test",
    options: Pairs = NO_PAIRS,
    seed: int = 0,
    workspace: Path | None = None,
    read: Pairs = NO_PAIRS,
) -> Output:
    """Create a study in which people judge the outputs of runs.

    A study draws the same compounds from every run, shuffles the paraphrases, and hides which model wrote each. People
    then say whether each paraphrase is acceptable. With --prefer they compare two paraphrases instead, and with --write
    they write their own.

    Examples:
      harness annotate create mine theirs --name pilot --compounds 20 --checks 6
      harness annotate create --write --task ncc --name written

    Flags:
      runs [RUN]...: The runs whose outputs people will judge. Give none with --write.
      --name NAME: A name for the study, which other commands accept. Annotators never see it.
      --compounds N: How many compounds to draw from each data set. By default, all of them are used.
      --samples K: How many outputs to draw from each run for each compound. The default is 1.
      --votes N: How many people answer each item. The default is 3.
      --checks N: How many attention checks to mix in. A check is an item whose right answer is known. The default is 0.
      --checks-file FILE: A table of your own attention checks, with the columns compound, paraphrase and answer.
      --question FILE: A TOML file with your own question and guidelines for the annotators.
      --write: Ask people to write their own paraphrases of the compounds that --task, --data and --split select.
      --prefer: Ask people which of two runs' paraphrases is better.
      --new-panel: Put the items of an earlier study to new people, starting with no votes. This needs a new --name.
      --hourly-pay AMOUNT: The pay for an hour, in your currency, from which the cost of a crowd is estimated. The
        default is 9.
      --task TASK: With --write, the task whose compounds people paraphrase. The default is ncc.
      --set KEY=VALUE: With --write, state the data's language, as in language=de, or give order=reversed.
    """
    made = harness.annotate.create(**locals())
    crowd = made["estimate"]
    origin = "".join(f" from {counted(made[key], key[:-1])}" for key in ("samples", "pairs") if made[key])
    text = (
        f"Study {made['name']}: {counted(made['units'], 'item')}{origin}, {counted(made['checks'], 'check')}, "
        f"{counted(made['votes_wanted'], 'answer')} wanted.\n"
        f"A crowd would need {counted(crowd['participants'], 'participant')} with {counted(crowd['quota'], 'item')} "
        f"each, for about {crowd['minutes']} minutes at an assumed {crowd['seconds_per_answer']} s an answer.\n"
        f"At {crowd['hourly_pay']:,.2f} an hour, that pays {crowd['reward']:,.2f} each and {crowd['pay']:,.2f} in all, "
        "before the platform's fee.\n"
        f"Next: harness annotate serve {made['name']}   (or `push` for Argilla, or `export` for a sheet)"
    )
    return Output(made, text)


def serve(
    study: str | None = None,
    annotators: str = "",
    host: str = "127.0.0.1",
    port: Port = 8765,
    public_url: str | None = None,
    crowd: str | None = None,
    completion_url: str | None = None,
    quota: Positive | None = None,
    participants: Positive | None = None,
    idle_minutes: float | None = None,
    consent: Path | None = None,
    practice: str | None = None,
    workspace: Path | None = None,
) -> Output:
    """Serve a web page on which people answer a study.

    The command prints a private link for each annotator, or one link for a paid crowd. It runs until you press Ctrl-C.
    Each vote is stored as soon as it is given.

    Example:
      harness annotate serve pilot --annotators ann,bob,cy

    Flags:
      --annotators A,B|N: The people who get a link. Give their names with commas between them, or a number of guests.
        By default, there are as many guests as an item needs votes.
      --host ADDRESS: The address to listen on. With the default, 127.0.0.1, only this computer can open the page. Give
        0.0.0.0 to open it to your network.
      --port N: The port to listen on. The default is 8765, and 0 picks any free port.
      --public-url URL: The address at which people reach the page, if you have put an HTTPS proxy in front of it. The
        printed links use this address.
      --crowd NAME: Serve the study to a paid crowd through one shared link. The only platform is prolific.
      --completion-url URL: The address to which a participant from the crowd is sent after the last item.
      --participants N: The largest number of participants to let in from the crowd. The default is twice the number
        that the study needs.
      --idle-minutes M: After this many minutes without an answer, a participant's open items are given to others. The
        default is 5.
      --consent FILE: A text file with the consent form that the crowd must accept. The default is a built-in,
        model-written draft.
      --practice FILE|none: A table of your own practice items for the crowd, or none for no practice. By default,
        built-in items are used, unless the study has its own guidelines.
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
    study: str | None = None,
    annotators: str = "",
    url: str | None = None,
    argilla_workspace: str = "nc-harness",
    workspace: Path | None = None,
) -> Output:
    """Send a study to an Argilla server, for people to answer there.

    Argilla is an annotation tool that you host yourself. Put its key in $ARGILLA_API_KEY. It is safe to repeat this
    command, since it adds only what is missing.

    Example:
      harness annotate push pilot --annotators ann,bob,cy

    Flags:
      --annotators A,B|N: The people who may answer. Give their names with commas between them, or a number of guests.
        Missing accounts are created, and their passwords are shown once.
    """
    pushed: dict[str, Any]
    try:
        pushed, code = harness.annotate.push(**locals()), 0
    except HarnessError as error:  # The passwords of the accounts that were already made must still be shown.
        pushed, code = {"error": str(error), "accounts": getattr(error, "accounts", {})}, error.exit_code
    text = "" if code else "Records: {added:,} added, {known:,} already there.\n{link}".format(**pushed)
    if accounts := list(pushed["accounts"].items()):
        text += f"\n\nNew accounts. Their passwords are shown only now:\n{table(accounts)}"
    return Output(pushed, text, code)


def pull(
    study: str | None = None,
    url: str | None = None,
    argilla_workspace: str = "nc-harness",
    workspace: Path | None = None,
) -> Output:
    """Fetch the votes that people have submitted in Argilla.

    It is safe to repeat this command. A vote that was changed or discarded in Argilla changes here too.

    Example:
      harness annotate pull pilot
    """
    pulled = harness.annotate.pull(**locals())
    text = "Votes: {added:,} added, {known:,} already stored, {withdrawn:,} withdrawn.".format(**pulled)
    return Output(pulled, text + _surplus_note(pulled))


def export(
    output: Path,
    study: str | None = None,
    form: str = "sheet",
    annotators: str = "",
    everything: bool = False,
    workspace: Path | None = None,
    overwrite: bool = False,
) -> Output:
    """Write a study as a sheet to fill in, or write out its votes.

    A sheet lets people answer in a spreadsheet program. When they have filled it in, add their answers with `harness
    annotate import`.

    Examples:
      harness annotate export pilot --output sheet.xlsx --annotators ann,bob,cy
      harness annotate export pilot --format votes --output votes.csv

    Flags:
      --output FILE: The file to write. Its name must end in .csv or .xlsx.
      --format NAME: What to write. The default, sheet, is a table for people to fill in. The format votes lists the
        votes so far.
      --annotators A,B: The people who get a column in the sheet, with commas between their names. By default, the
        columns are numbered.
      --all: Also list the items that already have all their votes.
    """
    written = harness.annotate.export(
        output, study, format=form, annotators=annotators, all=everything, overwrite=overwrite, workspace=workspace
    )
    text = f"Wrote {output}"
    if form == "sheet":
        text += f", with {written['items']:,} of {counted(written['units'], 'item')}, and {written['files'][1]}"
    return Output(written, text)


def import_(
    words: list[str],
    annotator: str | None = None,
    replace: bool = False,
    workspace: Path | None = None,
    read: Pairs = NO_PAIRS,
) -> Output:
    """Add the votes from a sheet that people have filled in.

    If any row is wrong, nothing is added, and the error names that row. Importing the same file again adds nothing.

    Example:
      harness annotate import pilot sheet.xlsx

    Flags:
      words [STUDY] FILE: The study, followed by a filled sheet or a results file from Mechanical Turk. You can leave
        the study out if the workspace has only one.
      --annotator NAME: The name of the person who filled in the file, if it holds only one person's answers.
      --replace: Let the file's answers replace different ones that the same people gave earlier.
    """
    if len(words) > 2:
        raise InputError("import takes one file at a time")
    study = words[0] if len(words) == 2 else None
    counts = harness.annotate.import_votes(
        words[-1], study, annotator=annotator, replace=replace, workspace=workspace, read=read
    )
    text = f"Added {counted(counts['added'], 'vote')}. "
    text += "Not added: {known:,} already stored, {skipped:,} skipped, {rejected:,} rejected."
    text += " Earlier answers that a new answer or a skip replaced: {replaced:,}." if counts["replaced"] else ""
    return Output(counts, text.format(**counts) + _surplus_note(counts))


def _surplus_note(counts: dict[str, Any]) -> str:
    late = counts["surplus"]
    return f"\nSurplus: {late:,}. Their items had all their votes, so they are kept but not counted." if late else ""


def status(
    study: str | None = None,
    pull: bool = False,
    url: str | None = None,
    argilla_workspace: str = "nc-harness",
    lists: Path | None = None,
    min_seconds: Amount | None = None,
    workspace: Path | None = None,
    overwrite: bool = False,
) -> Output:
    """Show a study's progress and its results so far.

    The results include each run's share of acceptable paraphrases, how far the annotators agree, and how much each of
    them has done.

    Example:
      harness annotate status pilot

    Flags:
      study [STUDY]: The study's name or id. If you leave it out and there are several studies, they are all listed.
      --pull: Fetch the newest votes from Argilla first.
      --lists DIR: Write two lists of a crowd's participants to this folder. The file approve.txt names those to pay,
        and review.csv names those whose work you should check.
      --min-seconds S: Mark a participant for review if their median time for an answer is below this many seconds. The
        default is 1, and 3 for writing.
    """
    from harness.people.prolific import write_lists
    from harness.people.status import study_status
    from harness.report.sections.people import describe, participants_table, study_tables
    from harness.store.votes import Ballots
    from harness.store.workspace import Workspace

    if pull:
        harness.annotate.pull(study, url=url, argilla_workspace=argilla_workspace, workspace=workspace)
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


def exclude(annotator: str, study: str | None = None, undo: bool = False, workspace: Path | None = None) -> Output:
    """Stop counting the votes of one annotator.

    The votes stay stored, and their items are opened again for other people.

    Example:
      harness annotate exclude pilot --annotator bob

    Flags:
      --annotator NAME: The annotator's name or the participant's id, as `harness annotate status` shows it.
      --undo: Count this person's votes again.
    """
    found = harness.annotate.exclude(**locals())
    return Output(found, f"Excluded from {study or 'the study'}: {', '.join(found['excluded']) or 'nobody'}")


def revoke(annotator: str, study: str | None = None, workspace: Path | None = None) -> Output:
    """Make an annotator's private link stop working.

    For a participant from a crowd, this instead lets them go on in another browser. In both cases, the person's votes
    stay.

    Example:
      harness annotate revoke pilot --annotator bob

    Flags:
      --annotator NAME: The annotator's name, or the id of a participant from a crowd.
    """
    from harness.people.annotators import revoke

    found, holder = revoke(annotator, study, workspace)
    if holder.crowd:
        text = f"The next browser that opens the study as {holder.crowd_id} takes over their work."
    else:
        text = f"The link of {holder.annotator} no longer works. Naming them in `serve --annotators` makes a new one."
    return Output({"study": found.id, "revoked": holder.annotator}, text)


def collect(
    study: str | None = None,
    name: str | None = None,
    metrics: str | None = None,
    workspace: Path | None = None,
    read: Pairs = NO_PAIRS,
) -> Output:
    """Turn the paraphrases that people wrote in a study into a run.

    The study must have been created with --write. You can then score, judge and compare people's paraphrases like those
    of any model.

    Example:
      harness annotate collect written --name people
    """
    return summarise(harness.annotate.collect(**locals()))


def judge(
    runs: list[str],
    model: str,
    prompt: str | None = None,
    base_url: str | None = None,
    concurrency: Positive | None = None,
    options: Pairs = NO_PAIRS,
    dry_run: bool = False,
    max_cost: str | None = None,
    workspace: Path | None = None,
) -> Output:
    """Have a model judge the paraphrases of stored runs.

    The score is the percentage of paraphrases that the judge accepts. It is marked as model-labelled, and never counts
    as people's judgement. The column baseline shows what the same judge gives a system that understands nothing.

    Examples:
      harness annotate judge mine --model local
      harness annotate judge mine --model gpt-5.4-mini --dry-run

    Flags:
      runs RUN...: The runs to judge. You can instead name one study that was created with --prefer, and the judge then
        says which paraphrase of each pair is better.
      --model MODEL: The judge. Give local for the free judge that runs on this computer, or any model that `harness
        run` takes. Several models with commas between them vote as a panel.
      --prompt FILE: A file with your own prompt for the judge. By default, the built-in prompt is used.
      --set KEY=VALUE: Change a setting of the judge, as in shots=4. You may repeat this option.
    """
    flags = {name: value for name, value in locals().items() if name != "dry_run"}
    from harness.judges import choosing, judging
    from harness.report.sections.people import judge_tables
    from harness.runs.result import Result
    from harness.runs.stored import NamedRuns
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        if study := choosing.named_study(store, runs):
            comparer = choosing.load_preference_judge(study, model, options, base_url, prompt, max_cost)
            if dry_run:
                return _estimate(comparer.estimate(store))
            data, spent = comparer.judge(store, concurrency), comparer.meter.budget.spent
            tables = map(plain_table, judge_tables("", data, RunNames.of(store, study.runs)))
            notes = [f"New requests: {data['bought']['requests']:,}. {SPENT} {spent}.", *price_lines(spent)]
            return Output(data, "\n\n".join([*tables, "\n".join(notes)]))
        if dry_run:
            results = [Result.load(store, run) for run in NamedRuns.of(runs, workspace).find(store)]
            return _estimate(judging.estimate(choosing.load_judge(model, options, base_url, prompt), store, results))
    judged = harness.judge(**flags)
    return Output({"label": "model-labelled", "runs": [each.to_json() for each in judged]}, _judged_runs(judged))


def _judged_runs(judged: list["Judged"]) -> str:
    from harness.judges.local_judge import judge_note

    rows: list[list[Any]] = [["run", "name", "judge (model-labelled)", "baseline", "unclear", "new requests", "cost"]]
    for each in judged:
        baseline = f"{each.floor.score.value:.2f}" if each.floor else "-"
        counts = [each.unclear, each.bought.requests, each.cost]
        rows.append([each.run, each.name, with_interval(each.score), baseline, *counts])
    notes = []
    if any(each.floor for each in judged):
        notes.append("The column baseline is the score that the same judge gives a system that understands nothing.")
    notes += [f"{each.name}: {describe_panel(each)}" for each in judged if each.agreement]
    notes += price_lines(*(each.cost for each in judged))
    signatures = dict.fromkeys(each.score.signature for each in judged)
    notes += dict.fromkeys(note for note in map(judge_note, signatures) if note)
    return "\n".join([table(rows), "", *notes, *signatures])


def _estimate(cost: "JudgeEstimate") -> Output:
    text = f"{counted(cost.to_buy, 'request')} to buy, of about {cost.prompt_tokens:,} prompt tokens in all."
    return Output({"dry_run": True, **cost.to_json()}, f"{text}\n{describe_forecast(cost.cost)}")


def agreement(
    file: Path,
    columns: str = "",
    long: str = "",
    level: str = "nominal",
    missing: str | None = None,
    read: Pairs = NO_PAIRS,
) -> Output:
    """Measure how far annotators agree in any table of labels.

    This gives Krippendorff's alpha, Fleiss' kappa, and each annotator's agreement with the others. It needs no study.

    Examples:
      harness annotate agreement labels.xlsx
      harness annotate agreement ratings.csv --level ordinal

    Flags:
      file FILE: A table that has a column for each annotator, or a row for each vote.
      --columns A,B: The annotators' columns, with commas between them. The default is every column whose name starts
        with annotator, rater, judge or worker.
      --long ITEM,ANNOTATOR,LABEL: For a table with a row for each vote, name the columns that hold the item, the
        annotator and the label.
      --level NAME: How the labels relate to each other. The default, nominal, treats them as unordered categories. Give
        ordinal for ranked labels such as ratings, or interval for measurements.
      --missing A,B: The marks that stand for a missing vote, with commas between them. The default is the usual marks,
        such as NA and a dash.
    """
    data = harness.annotate.agreement(file, columns=columns, long=long, level=level, missing=missing, read=read)
    taken = "; ".join(f"{role} from {', '.join(map(repr, names))}" for role, names in data["columns"].items())
    left_out = ", ".join(f"{mark!r} ({count:,})" for mark, count in data["missing"].items())
    lines = [
        f"Krippendorff's alpha {figure_text(data['krippendorff_alpha'], 6)} "
        f"({level} level; {counted(data['items'], 'item')} with 2+ votes)",
        f"Fleiss' kappa {figure_text(data['fleiss_kappa'], 6)} "
        f"(nominal level; {counted(data['fleiss_items'], 'item')} with {data['fleiss_raters']} votes)",
        f"A {data['layout']} table: {taken}.",
        f"Labels: {listing((f'{label!r} ({count:,})' for label, count in data['labels'].items()), 20)}.",
        *([f"Taken for missing votes: {left_out}."] if left_out else []),
    ]
    rows = [[name, each["votes"], figure_text(each["agreement"])] for name, each in data["annotators"].items()]
    return Output(data, "\n".join([*lines, "", table([["annotator", "votes", "agreement with the rest"], *rows])]))


app = group(
    """Have people, or a model, judge the outputs of runs.

    A study is a sample of outputs that people vote on. Create one, collect the votes, and then read its status. People
    can vote on the built-in page (serve), in a spreadsheet (export and import), or in Argilla (push and pull).

    Example:
      harness annotate create mine theirs --name pilot
      harness annotate serve pilot --annotators ann,bob,cy
      harness annotate status pilot
    """
)
register(app, create, serve, push, pull, export, import_, status, exclude, revoke, collect, judge, agreement)
