from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.costs import price_lines, with_judge
from harness.cli.terminal import part_in_words, score_title, table
from harness.cli.verdicts import Verdicts
from harness.core.provenance import BY_OTHERS

if TYPE_CHECKING:
    from harness.core.runs import Run
    from harness.runner.result import Result

_FIELDS = {"run", "name", "task", "model", "data", "split", "created", "complete", "counts", "scores"}
_FIELDS |= {"settings", "cost", "judge_cost"}
_MOST_METRICS = 4


def command(
    workspace: common.WorkspaceDir = None,
    task: Annotated[str | None, typer.Option("--task", metavar="TASK", help="List only the runs on this task.")] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="TEXT", help="List only the runs whose model has this text in its name."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="List only the runs with this setting, as in shots=0. Put commas between values to accept any of "
            "them. You may repeat this option.",
        ),
    ] = None,
    with_hidden: Annotated[
        bool, typer.Option("--all", help="Also list the runs that `harness hide` has hidden.")
    ] = False,
) -> Output:
    """List the stored runs, with their scores and their cost.

    The oldest run comes first. Each row also names the settings in which its run differs from the others. Runs that
    differ only in their seed share a group, and most commands accept a group's id in place of a run's.

    Examples:
      harness list
      harness list --task nci --where shots=0,10
    """
    from harness.core.options import parse_pairs
    from harness.experiments.groups import SeedGroup
    from harness.experiments.listing import differing_settings, filtered
    from harness.experiments.scored_runs import load_scored_runs
    from harness.judgement.tally import tallies
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        stored, hidden = store.runs(), store.hidden()
        fitting = filtered(stored, task, model, parse_pairs(where or (), "--where"))
        shown = [run for run in fitting if with_hidden or run.id not in hidden]
        loaded, counted = load_scored_runs(store, shown, with_people=False), tallies(store)
        results, judged = [each.result for each in loaded], [Verdicts.of(SeedGroup([each]), counted) for each in loaded]
    left_out, damage = len(fitting) - len(shown), {"warnings": list(store.damage.values())} if store.damage else {}
    notes = [f"Hidden runs: {left_out:,}. Add --all to list them."] if left_out else []
    if not results:
        nothing = (
            f"No runs in {store.db.folder}. `harness run` makes one."
            if not stored
            else "No stored run fits these filters."
        )
        return Output({"runs": [], "hidden": left_out, **damage}, "\n".join(notes) or nothing)
    seeds = Counter(run.group for run in stored if with_hidden or run.id not in hidden)
    differing = differing_settings([result.run for result in results])
    rows = [["run", "group", "task", "data", "name", "settings", "samples", "suspect", "state", "cost", "scores"]]
    listed = []
    for result, settings, verdicts in zip(results, differing, judged, strict=True):
        run = result.run
        rows.append(_row(result, run.group if seeds[run.group] > 1 else "", settings, verdicts, run.id in hidden))
        own = {field: value for field, value in result.to_json().items() if field in _FIELDS} | verdicts.to_json()
        listed.append({**own, "group": run.group, "hidden": run.id in hidden, "differences": settings})
    used = [at for at in range(len(rows[0])) if rows[0][at] == "scores" or any(row[at] for row in rows[1:])]
    costs = [cost for result in results for cost in (result.cost, result.judge_cost) if cost]
    notes += dict.fromkeys(line for cost in costs for line in price_lines(cost))
    text = table([[row[at] for at in used] for row in rows])
    return Output({"runs": listed, "hidden": left_out, **damage}, "\n\n".join(filter(None, [text, "\n".join(notes)])))


def _row(result: "Result", group: str, settings: dict[str, str], verdicts: Verdicts, is_hidden: bool) -> list[str]:
    run = result.run
    return [
        run.id,
        group,
        run.task,
        f"{run.provenance.data.name}/{run.exam.split}",
        run.name,
        _in_words(run, settings),
        str(result.counts["samples"]),
        str(result.counts["suspect"]) if result.counts_suspects else "-",
        _state(result) + (", hidden" if is_hidden else ""),
        with_judge(result.cost, result.judge_cost),
        ", ".join([*verdicts.in_brief(), *_metrics(result)]),
    ]


def _in_words(run: "Run", settings: dict[str, str]) -> str:
    from harness.core.runs import settings_of
    from harness.experiments.listing import as_typed
    from harness.report.names import setting_name, setting_words

    with_parts = {key: value for key, value in as_typed(settings_of(run)).items() if isinstance(value, dict | list)}
    return ", ".join(
        f"{setting_name(key)} {part_in_words(with_parts[key])}" if key in with_parts else setting_words(key, value)
        for key, value in as_typed(settings).items()
    )


def _state(result: "Result") -> str:
    from harness.runner.cautions import answered_part

    run, states = result.run, ["complete" if result.complete else f"INCOMPLETE ({answered_part(result)})"]
    states += ["DAMAGED"] if result.extras.warnings else []
    states += [f"limit {run.exam.limit}"] if run.exam.limit else []
    states += [f"limit seed {seed}"] if run.exam.limit and (seed := run.provenance.limit_seed) is not None else []
    states += [f"fresh {run.take}" if run.take > 0 else f"imported {-run.take}"] if run.take else []
    states += [BY_OTHERS] if run.provenance.citation else []
    return ", ".join([*states, *run.reading_labels])


def _metrics(result: "Result") -> list[str]:
    from harness.core.records import JUDGE

    return [
        f"{score_title(name)}{' (version 1)' if score.is_outdated else ''} {score.value:.4g}"
        + (f" ({score.caveat})" if score.caveat else "")
        for name, score in result.scores.items()
        if not (name == JUDGE or score.coverage_of or score.part_of)
    ][:_MOST_METRICS]
