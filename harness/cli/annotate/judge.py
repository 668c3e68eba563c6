from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import common
from harness.cli.common import SPENT, Output, describe_forecast, interval, plain_table, price_lines, table
from harness.cli.summary import describe_panel

if TYPE_CHECKING:
    from harness.judges.interface import JudgeEstimate
    from harness.judges.preference_judge import PreferenceJudge
    from harness.store.studies import Study
    from harness.store.workspace import Workspace

_FLOOR = "The floor is the score that the same judge gives the baseline, which understands nothing."


def command(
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
    as people's judgement. The column floor shows what the same judge gives a baseline that understands nothing.

    Examples:
      harness annotate judge mine --model local
      harness annotate judge mine --model gpt-5.4-mini --dry-run
    """
    from harness.core.options import parse_pairs
    from harness.judges.choosing import load_judge
    from harness.judges.judging import estimate, judge
    from harness.judges.local_judge import judge_note
    from harness.judges.preference_judge import PreferenceJudge
    from harness.models.budget import Budget
    from harness.runs.result import Result
    from harness.runs.stored import NamedRuns
    from harness.store.workspace import Workspace

    values = parse_pairs(options or ())
    with Workspace(workspace) as store:
        if study := _named_study(store, runs):
            comparer = PreferenceJudge(study, model, values, base_url, prompt)
            comparer.meter.spend_from(Budget(max_cost))
            return _cost(comparer.estimate(store)) if dry_run else _preferences(store, comparer, concurrency)
        if dry_run:
            referee = load_judge(model, values, base_url, prompt)
            return _cost(
                estimate(referee, store, [Result.load(store, run) for run in NamedRuns.of(runs, workspace).find(store)])
            )
    judged = judge(
        runs,
        model,
        prompt=prompt,
        base_url=base_url,
        concurrency=concurrency,
        options=values,
        max_cost=max_cost,
        workspace=workspace,
    )
    rows = [["run", "name", "judge (model-labelled)", "floor", "unclear", "new requests", "cost"]]
    for each in judged:
        figure = interval(each.score.value, each.score.low, each.score.high, len(each.score.per_item))
        floor = f"{each.floor.score.value:.2f}" if each.floor else "-"
        rows.append([each.run, each.name, figure, floor, str(each.unclear), str(each.bought.requests), str(each.cost)])
    data = {"label": "model-labelled", "runs": [each.to_json() for each in judged]}
    panels = [f"{each.name}: {describe_panel(each)}" for each in judged if each.agreement]
    signatures = dict.fromkeys(each.score.signature for each in judged)
    prices = dict.fromkeys(line for each in judged for line in price_lines(each.cost))
    floors = [_FLOOR] if any(each.floor for each in judged) else []
    notes = [*floors, *panels, *prices, *dict.fromkeys(filter(None, map(judge_note, signatures))), *signatures]
    return Output(data, "\n".join([table(rows), "", *notes]))


def _named_study(store: "Workspace", words: list[str]) -> "Study | None":
    """The preference study that is named, unless a run has that name too."""
    from harness.store.votes import Ballots

    if len(words) > 1 or any(words[0] in (run.id, run.name) for run in store.runs()):
        return None
    return next((each for each in Ballots(store).studies() if each.matches and words[0] in (each.id, each.name)), None)


def _cost(cost: "JudgeEstimate") -> Output:
    text = f"{cost.to_buy:,} requests to buy, of about {cost.prompt_tokens:,} prompt tokens in all."
    return Output({"dry_run": True, **cost.to_json()}, f"{text}\n{describe_forecast(cost.cost)}")


def _preferences(store: "Workspace", judge: "PreferenceJudge", concurrency: int | None) -> Output:
    from harness.analysis.names import RunNames
    from harness.people.status import study_status
    from harness.report.sections.people import judge_tables

    signature, bought = judge.judge(store, concurrency)
    spent = judge.meter.budget.spent
    [figures] = [
        each for each in study_status(store, judge.study)["preference_judges"] if each["signature"] == signature
    ]
    parts = [
        *map(plain_table, judge_tables("", figures, RunNames.of(store, judge.study.runs))),
        "\n".join([f"New requests: {bought.requests:,}. {SPENT} {spent}.", *price_lines(spent)]),
    ]
    data = {"study": judge.study.id, **figures, "bought": asdict(bought), "spent": spent.to_json()}
    return Output(data, "\n\n".join(parts))
