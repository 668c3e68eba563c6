from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli import common
from harness.cli.common import Output, part_in_words, price_lines, score_title, table, with_judge
from harness.cli.summary import Verdicts
from harness.core.errors import listing
from harness.core.provenance import BY_OTHERS

if TYPE_CHECKING:
    from harness.core.runs import Run
    from harness.runs.result import Result


_FIELDS = {"run", "name", "task", "model", "data", "split", "created", "complete", "counts", "scores"}
_FIELDS |= {"settings", "cost", "judge_cost"}
_MOST_METRICS = 4


def list_runs(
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
    from harness.analysis.groups import SeedGroup, load_scored_runs
    from harness.analysis.listing import differing_settings, filtered
    from harness.core.options import parse_pairs
    from harness.people.tally import tallies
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
        f"{run.provenance.data.name}/{run.item_set.split}",
        run.name,
        _in_words(run, settings),
        str(result.counts["samples"]),
        str(result.counts["suspect"]) if result.counts_suspects else "-",
        _state(result) + (", hidden" if is_hidden else ""),
        with_judge(result.cost, result.judge_cost),
        ", ".join([*verdicts.in_brief(), *_metrics(result)]),
    ]


def _in_words(run: "Run", settings: dict[str, str]) -> str:
    from harness.analysis.listing import as_typed
    from harness.analysis.names import setting_name, setting_words
    from harness.core.run_settings import settings_of

    with_parts = {key: value for key, value in as_typed(settings_of(run)).items() if isinstance(value, dict | list)}
    return ", ".join(
        f"{setting_name(key)} {part_in_words(with_parts[key])}" if key in with_parts else setting_words(key, value)
        for key, value in as_typed(settings).items()
    )


def _state(result: "Result") -> str:
    from harness.runs.result import answered_part

    run, states = result.run, ["complete" if result.complete else f"INCOMPLETE ({answered_part(result)})"]
    states += ["DAMAGED"] if result.extras.warnings else []
    states += [f"limit {run.item_set.limit}"] if run.item_set.limit else []
    states += [f"limit seed {seed}"] if run.item_set.limit and (seed := run.provenance.limit_seed) is not None else []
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


def rename(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN",
            help="The run to rename, or a group of runs that differ only in their seed. Give its name or its id.",
        ),
    ],
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new name, which lists and reports will show.")],
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Give a run a new name.

    The run's id and its answers stay as they are.

    Example:
      harness rename mine "GPT, ten examples"
    """
    from harness.analysis import frames

    ids = frames.rename(run, name, workspace=workspace)
    return Output({"runs": ids, "name": name.strip()}, f"Renamed {listing(ids)} to {name.strip()}.")


def hide(
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN...",
            help="The runs to hide, or groups of runs that differ only in their seed. Give each by its name or its id.",
        ),
    ],
    undo: Annotated[bool, typer.Option("--undo", help="Bring hidden runs back into lists and reports.")] = False,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Leave runs out of lists and reports, without deleting them.

    Every answer is kept, and `harness list --all` still shows the hidden runs.

    Examples:
      harness hide trial
      harness hide trial --undo
    """
    from harness.analysis import frames

    ids = frames.hide(runs, undo=undo, workspace=workspace)
    hidden = f"Hid {listing(ids)}. Every answer is kept, and `harness list --all` shows hidden runs too."
    return Output({"runs": ids, "hidden": not undo}, f"Shown again: {listing(ids)}." if undo else hidden)


def export(
    run: common.RunName,
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="The file to write. Its name must end in .csv or .jsonl.")
    ],
    workspace: common.WorkspaceDir = None,
    more: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="Further runs, or groups of seeds, to write to the same file."),
    ] = None,
    overwrite: common.Overwrite = False,
) -> Output:
    """Write the outputs of runs to a CSV or JSON Lines file.

    The CSV of a single run holds the scored texts, in the form that `harness score` reads. The CSV of several runs also
    holds their settings and scores. A JSON Lines file holds every output with its prompt and the raw reply.

    Example:
      harness export mine --output outputs.csv
    """
    from harness.analysis.frames import export
    from harness.runs.result import Result, answered_part
    from harness.runs.stored import NamedRuns
    from harness.store.workspace import Workspace

    named = NamedRuns.of([run, *(more or ())], workspace)
    with Workspace(workspace) as store:
        results = {each.id: Result.load(store, each) for each in named.find(store)}
    rows = export(list(results), output, overwrite=overwrite, workspace=workspace)
    warnings = [
        f"{'the run' if len(results) == 1 else f'run {each.id}'} is incomplete, "
        f"so the file lacks some of its samples. It has {answered_part(each)}"
        for each in results.values()
        if not each.complete
    ]
    data = {"run": next(iter(results)), "runs": list(results), "output": str(output), "rows": rows}
    return Output({**data, "complete": not warnings, "warnings": warnings}, f"Wrote {rows:,} rows to {output}")
