"""`harness sweep`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import harness
from harness.analysis.scores import in_task_order, is_whole, seeds_note
from harness.cli.command import Output
from harness.cli.show import scope
from harness.cli.terminal import SPENT, describe_forecast, price_lines, score_title, table, with_interval, with_judge
from harness.core.records import ISOMORPHIC
from harness.core.run_settings import setting_value
from harness.core.text import counted, joined

if TYPE_CHECKING:
    from harness.analysis.effects import Effect
    from harness.sweeps.plan import SweepEstimate
    from harness.sweeps.running import Group, Sweep


def sweep(file: Path, dry_run: bool = False, max_cost: str | None = None, workspace: Path | None = None) -> Output:
    """Run every combination of tasks, models and settings in a file.

    Runs that differ only in their seed form a group. The result has one row for each group, and a table of how each
    setting changes the scores. If the command stops, repeat it to resume.

    Examples:
      harness sweep grid.toml --dry-run
      harness sweep grid.toml --max-cost 5

    Flags:
      file FILE.toml: A TOML file whose keys are the options of `harness run`. Give a list, as in shots = [0, 10], to
        try each of its values.
      --dry-run: Check the file, and show the number of requests and their likely cost, without sending anything.
    """
    if dry_run:
        estimate = harness.sweep(file, dry_run=True, max_cost=max_cost, workspace=workspace)
        return Output(estimate.to_json(), _describe_estimate(estimate))
    result = harness.sweep(file, max_cost=max_cost, workspace=workspace)
    return Output(result.to_json(), _describe(result), 0 if result.complete else 1)


def _varying(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The settings that have more than one value."""
    names = dict.fromkeys(name for each in settings for name in each)
    return [name for name in names if len({repr(each[name]) for each in settings if name in each}) > 1]


def _describe_estimate(estimate: "SweepEstimate") -> str:
    groups = estimate.groups
    axes = _varying([group.settings for group in groups])
    rows: list[list[Any]] = [["task", "model", *axes, "runs", "to buy", "stored", "likely", "at most"]]
    for group in groups:
        counts = [f"{count:,}" for count in (len(group.runs), group.to_buy, group.stored)]
        settings = [group.settings.get(name, "-") for name in axes]
        rows.append([group.task, group.model, *settings, *counts, group.cost.likely, group.cost.ceiling])
    runs, requests = sum(len(group.runs) for group in groups), len(estimate.cost.quotes)
    total = (
        f"Dry run of {counted(runs, 'run')} in {counted(len(groups), 'group')}. It would ask for up to "
        f"{counted(requests, 'answer')}, any judge's included."
    )
    return f"{table(rows)}\n\n{total}\n{describe_forecast(estimate.cost)}"


def _describe(result: "Sweep") -> str:
    groups = result.groups
    axes = _varying([group.settings for group in groups])
    scores = {name: score for group in groups for name, score in group.scores.items() if is_whole(score)}
    names = list(in_task_order(result.results[0].run, scores)) if scores else []
    rows: list[list[Any]] = [["group", "task", "model", *axes, "seeds", *map(score_title, names), "cost", "to check"]]
    for group in groups:
        seeds = f"{len(group.results)}" + ("" if len(group.results) == group.wanted else f" of {group.wanted}")
        cost = with_judge(totals.cost, totals.judge_cost) if (totals := group.totals) else "-"
        settings = [group.settings.get(name, "-") for name in axes]
        own = map(group.scores.get, names)
        cells = [f"{with_interval(score)} {seeds_note(score, len(group.results))}" if score else "-" for score in own]
        rows.append([group.id or "-", group.task, group.model, *settings, seeds, *cells, cost, _faults(group)])
    if not any(row[-1] for row in rows[1:]):
        rows = [row[:-1] for row in rows]
    legend = "Each score is the mean over seeds, with its 95% interval over items and seeds, and its SD over seeds."
    if any(len(group.results) == 1 and group.results[0].run.depends_on_seed for group in groups):
        legend += "\nWhere a group has one seed, its scores hold for that seed."
    notes = dict.fromkeys(run.run.provenance.data.note for group in groups for run in group.results[:1])
    errors = dict.fromkeys(f"{group.model}: {group.error}" for group in groups if group.error)
    parts = [
        table(rows),
        joined("\n", legend if names else "", *_baselines(groups, names), *notes),
        *_effects(result.effects),
        "\n".join([f"Cost in all: {result.cost}. {SPENT} {result.spent}.", *price_lines(result.cost)]),
        "\n".join(error for error in errors if error.partition(": ")[2] not in (result.error or "")),
    ]
    return joined("\n\n", *parts)


def _effects(found: Sequence["Effect"]) -> list[str]:
    """A line for each score, since the report's table of them is too wide for a terminal."""
    from harness.analysis.ranking import p_text
    from harness.core.stats import ALPHA
    from harness.report.sections.effects import by_data, change_figures, effect_warning, effects_caption, seed_notes

    parts = []
    for own in by_data(found):
        rows = [["setting", "from", "to", "score", "change [95%]", "p", "significant", "pairs", "range over pairs"]]
        for effect in own:
            for at, (name, change) in enumerate(effect.scores.items()):
                place = ["", "", ""] if at else [effect.factor, *map(setting_value, (effect.before, effect.after))]
                figure, interval, span = change_figures(change)
                test = [p_text(change.p_value), "yes" if change.significant else "no"]
                rows.append([*place, score_title(name), f"{figure} {interval}", *test, str(change.pairs), span or "-"])
        warnings = [f"{each.before} to {each.after}: {text}" for each in own if (text := effect_warning(each))]
        parts.append("\n".join([effects_caption(own), table(rows), *warnings]))
    method = [
        "A change is the mean over the pairs of groups that differ in nothing else. It is tested over items and seeds.",
        f"The p-values and the intervals are Holm-corrected. A change is significant if p is below {ALPHA}.",
    ]
    return [*parts, "\n".join([*method, *seed_notes(found)])] if parts else []


def _baselines(groups: Sequence["Group"], names: Sequence[str]) -> list[str]:
    """One line for each baseline on each data set. It shows what a system scores that understands nothing.

    The isomorphic score depends on the number of samples, so with that score each number has its own line.
    """
    from harness.analysis.groups import scored_run

    lines = {}
    for baseline in (each for g in groups for run in g.results[:1] for each in (run.extras.baselines or {}).values()):
        run, scores = baseline.run, baseline.scores
        figures = [f"{score_title(n)} {scores[n].value:.{scores[n].digits}f}" for n in names if n in scores]
        samples = f"samples {scored_run(baseline, ()).samples}" if ISOMORPHIC in names else ""
        if figures:
            key = run.model, run.task, run.item_set.items_hash, samples
            lines[key] = f"{scope(run, samples)} has {', '.join(figures)}."
    return list(lines.values())


def _faults(group: "Group") -> str:
    from harness.runs.result import answered_part

    counts = totals.counts if (totals := group.totals) else {}
    kinds = ("failed", "empty", "truncated", "refused", "suspect")
    unfinished = "; ".join(f"seed {each.run.seed} has {answered_part(each)}" for each in group.unfinished)
    state = "" if group.complete else f"INCOMPLETE ({unfinished})" if unfinished else "INCOMPLETE"
    flaws = [f"{counts[key]:,} {key}" for key in kinds if counts.get(key)]
    return joined(", ", state, *flaws, *(score.caveat for score in group.scores.values()))
