"""`harness list`, `rename`, `hide` and `export`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.analysis.names import joined
from harness.analysis.scores import is_whole
from harness.cli import common
from harness.cli.common import Output, part_in_words, price_lines, score_title, table, with_judge
from harness.cli.summary import items_of
from harness.core.errors import listing
from harness.core.options import parse_pairs
from harness.core.provenance import BY_OTHERS
from harness.core.records import HUMAN, JUDGE
from harness.core.run_settings import Setting, differing_settings, filtered, is_baseline_model, setting_heading

if TYPE_CHECKING:
    from harness.analysis.groups import SeedGroup
    from harness.runs.result import Result

_FIELDS = {"run", "name", "task", "model", "data", "split", "created", "complete", "counts", "scores"}
_FIELDS |= {"settings", "cost", "judge_cost"}
_MOST_METRICS = 4
_SHOWN_ELSEWHERE = ("model", "fresh", "imported", "reader", "reading")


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
    from harness.people.tally import tallies
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        stored, hidden = store.runs(), store.hidden()
        fitting = filtered(stored, task, model, parse_pairs(where or (), "--where"))
        shown = [run for run in fitting if with_hidden or run.id not in hidden]
        loaded, counted = load_scored_runs(store, shown, with_people=False), tallies(store)
    left_out, damage = len(fitting) - len(shown), {"warnings": list(store.damage.values())} if store.damage else {}
    notes = [f"Hidden runs: {left_out:,}. Add --all to list them."] if left_out else []
    if not loaded:
        empty = f"No runs in {store.db.folder}. `harness run` makes one."
        notes = notes or ["No stored run fits these filters." if stored else empty]
    seeds = Counter(run.group for run in stored if with_hidden or run.id not in hidden)
    rows, listed = [], []
    for each, differing in zip(loaded, differing_settings([each.run for each in loaded], ["seed"]), strict=True):
        run, result, group = each.run, each.result, SeedGroup([each], tallies=counted)
        own = [] if is_baseline_model(run) else [s for s in differing.values() if s.name not in _SHOWN_ELSEWHERE]
        settings = [setting for setting in own if setting.label is not None]
        row = {"run": run.id, "group": run.group if seeds[run.group] > 1 else "", "task": run.task}
        row |= {"data": f"{run.provenance.data.name}/{run.item_set.split}", "name": run.name}
        row |= {"settings": ", ".join(map(_in_words, settings)), "samples": str(result.counts["samples"])}
        row["suspect"] = str(result.counts["suspect"]) if result.counts_suspects else "-"
        row["state"] = _state(result) + (", hidden" if run.id in hidden else "")
        rows.append(row | {"cost": with_judge(result.cost, result.judge_cost), "scores": _scores(group)})
        data = {field: value for field, value in result.to_json().items() if field in _FIELDS} | group.verdicts_json()
        differences = {setting.name: setting.label for setting in settings}
        listed.append({**data, "group": run.group, "hidden": run.id in hidden, "differences": differences})
    costs = [cost for each in loaded for cost in (each.result.cost, each.result.judge_cost) if cost]
    notes += dict.fromkeys(line for cost in costs for line in price_lines(cost))
    header = [name for name in rows[0] if name == "scores" or any(row[name] for row in rows)] if rows else []
    text = joined("\n\n", table([header, *([row[name] for name in header] for row in rows)]), "\n".join(notes))
    return Output({"runs": listed, "hidden": left_out, **damage}, text)


def _in_words(setting: Setting) -> str:
    has_parts = isinstance(setting.value, dict | list)
    return f"{setting_heading(setting.name)} {part_in_words(setting.value)}" if has_parts else setting.words


def _state(result: "Result") -> str:
    from harness.runs.result import answered_part

    run, states = result.run, ["complete" if result.complete else f"INCOMPLETE ({answered_part(result)})"]
    states += ["DAMAGED"] if result.extras.warnings else []
    states += [f"limit {run.item_set.limit}"] if run.item_set.limit else []
    states += [f"limit seed {seed}"] if run.item_set.limit and (seed := run.provenance.limit_seed) is not None else []
    states += [f"fresh {run.take}" if run.take > 0 else f"imported {-run.take}"] if run.take else []
    states += [BY_OTHERS] if run.provenance.citation else []
    return ", ".join([*states, *run.reading_labels])


def _scores(group: "SeedGroup") -> str:
    """Each study and each judge, and the first few metrics."""
    given = []
    for each in group.studies:
        if score := each.score:
            progress = each.progress if each.votes < each.wanted else ""
            given.append((HUMAN, score, joined(", ", f"study {each.study.name}", items_of(score), progress)))
    given += [(JUDGE, s, joined(", ", judge, "model-labelled", s.caveat)) for judge, s in group.judges.items()]
    metrics = [(name, score) for name, score in group.newest_scores.items() if name != JUDGE and is_whole(score)]
    for name, score in metrics[:_MOST_METRICS]:
        given.append((score_title(name) + (" (version 1)" if score.is_outdated else ""), score, score.caveat))
    return ", ".join(joined(" ", name, f"{score.value:.4g}", note and f"({note})") for name, score, note in given)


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
