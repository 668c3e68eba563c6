"""The commands that look after a workspace: `list`, `rename`, `hide`, `export`, `archive` and `import`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

import harness
from harness.analysis.scores import is_whole, merit
from harness.cli.command import NO_PAIRS, Output, Pairs
from harness.cli.terminal import part_in_words, price_lines, score_title, table, with_judge
from harness.core.errors import listing
from harness.core.provenance import BY_OTHERS
from harness.core.records import HUMAN, JUDGE
from harness.core.run_settings import Setting, differing_settings, filtered, is_baseline_model, setting_heading
from harness.core.text import counted, joined

if TYPE_CHECKING:
    from harness.analysis.groups import SeedGroup
    from harness.runs.result import Result
    from harness.sharing.merging import Merged

_FIELDS = {"run", "name", "task", "model", "data", "split", "created", "complete", "counts", "scores"}
_FIELDS |= {"settings", "cost", "judge_cost"}
_MOST_METRICS = 4
_SHOWN_ELSEWHERE = ("model", "fresh", "imported", "reader", "reading")
_ANONYMOUS = (
    "It has pseudonyms for people, and none of your paths, addresses or own columns. --no-anonymise keeps them."
)
_AS_IT_IS = "It holds annotators' names, participants' ids, and your paths and addresses, so do not publish it."


def list_(
    workspace: Path | None = None,
    task: str | None = None,
    model: str | None = None,
    where: Pairs = NO_PAIRS,
    everything: bool = False,
) -> Output:
    """List the stored runs, with their scores and their cost.

    The oldest run comes first. Each row also names the settings in which its run differs from the others. Runs that
    differ only in their seed share a group, and most commands accept a group's id in place of a run's.

    Examples:
      harness list
      harness list --task nci --where shots=0,10

    Flags:
      --task TASK: List only the runs on this task.
      --model TEXT: List only the runs whose model has this text in its name.
      --where KEY=VALUE: List only the runs with this setting, as in shots=0. Put commas between values to accept any of
        them. You may repeat this option.
      --all: Also list the runs that `harness hide` has hidden.
    """
    from harness.analysis.groups import SeedGroup, scored_run
    from harness.people.tally import tallies
    from harness.runs.result import Result
    from harness.store.answers import Answers
    from harness.store.workspace import Workspace

    rows, listed, costs = [], [], []
    with Workspace(workspace) as store:
        stored, hidden, votes = store.runs(), store.hidden(), tallies(store)
        fitting, in_studies = filtered(stored, task, model, where), {run for tally in votes for run in tally.runs}
        shown = [run for run in fitting if everything or run.id not in hidden]
        seeds = Counter(run.group for run in stored if everything or run.id not in hidden)
        for run, differing in zip(shown, differing_settings(shown, ["seed"]), strict=True):
            with store.sparing("run", run.id):  # One run at a time, so that a large workspace takes little memory.
                scores = store.scores(run.id, intervals=click.get_current_context().params["as_json"])
                result = Result.load(store, run, scores, "samples" if run.id in in_studies else "counts")
                cost = result.cost if result.samples else result.cost and Answers(store).cost(run, result.price)
                group = SeedGroup([scored_run(result, scores)], tallies=votes)
                data = {field: value for field, value in result.to_json().items() if field in _FIELDS}
                data |= {"cost": cost and cost.to_json(), **group.verdicts_json(), "group": run.group}
                own = [] if is_baseline_model(run) else differing.values()
                settings = [each for each in own if each.name not in _SHOWN_ELSEWHERE and each.label is not None]
                row = {"run": run.id, "group": run.group if seeds[run.group] > 1 else "", "task": run.task}
                row |= {"data": f"{run.provenance.data.name}/{run.item_set.split}", "name": run.name}
                row |= {"settings": ", ".join(map(_in_words, settings)), "samples": str(result.counts["samples"])}
                row |= {"suspect": _suspects(result), "state": _state(result) + ", hidden" * (run.id in hidden)}
                rows.append(row | {"cost": with_judge(cost, result.judge_cost), "scores": _scores(group)})
                listed.append(data | {"hidden": run.id in hidden, "differences": {s.name: s.label for s in settings}})
                costs += [cost, result.judge_cost]
    left_out, damage = len(fitting) - len(shown), {"warnings": list(store.damage.values())} if store.damage else {}
    notes = [f"Hidden runs: {left_out:,}. Add --all to list them."] if left_out else []
    if not rows:
        empty = f"No runs in {store.db.folder}. `harness run` makes one."
        notes = notes or ["No stored run fits these filters." if stored else empty]
    header = [name for name in rows[0] if name == "scores" or any(row[name] for row in rows)] if rows else []
    lines = [header, *([row[name] for name in header] for row in rows)]
    text = joined("\n\n", table(lines), "\n".join([*notes, *price_lines(*costs)]))
    return Output({"runs": listed, "hidden": left_out, **damage}, text)


def _suspects(result: "Result") -> str:
    return str(result.counts["suspect"]) if result.counts_suspects else "-"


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
            given.append(
                (HUMAN, score, joined(", ", f"study {each.study.name}", counted(len(score.per_item), "item"), progress))
            )
    given += [(JUDGE, s, joined(", ", judge, "model-labelled", s.caveat)) for judge, s in group.judges.items()]
    metrics = [(name, score) for name, score in group.newest_scores.items() if name != JUDGE and is_whole(score)]
    for name, score in metrics[:_MOST_METRICS]:
        given.append((score_title(name) + (" (version 1)" if score.is_outdated else ""), score, score.caveat))
    return ", ".join(joined(" ", name, f"{score.value:.4g}", note and f"({note})") for name, score, note in given)


def rename(run: str, name: str, workspace: Path | None = None) -> Output:
    """Give a run a new name.

    The run's id and its answers stay as they are.

    Example:
      harness rename mine "GPT, ten examples"

    Flags:
      run RUN: The run to rename, or a group of runs that differ only in their seed. Give its name or its id.
      name NAME: The new name, which lists and reports will show.
    """
    ids = harness.rename(**locals())
    return Output({"runs": ids, "name": name.strip()}, f"Renamed {listing(ids)} to {name.strip()}.")


def hide(runs: list[str], undo: bool = False, workspace: Path | None = None) -> Output:
    """Leave runs out of lists and reports, without deleting them.

    Every answer is kept, and `harness list --all` still shows the hidden runs.

    Examples:
      harness hide trial
      harness hide trial --undo

    Flags:
      runs RUN...: The runs to hide, or groups of runs that differ only in their seed. Give each by its name or its id.
      --undo: Bring hidden runs back into lists and reports.
    """
    ids = harness.hide(**locals())
    hidden = f"Hid {listing(ids)}. Every answer is kept, and `harness list --all` shows hidden runs too."
    return Output({"runs": ids, "hidden": not undo}, f"Shown again: {listing(ids)}." if undo else hidden)


def export(
    run: str, output: Path, workspace: Path | None = None, more: Sequence[str] = (), overwrite: bool = False
) -> Output:
    """Write the outputs of runs to a CSV or JSON Lines file.

    The CSV of a single run holds the scored texts, in the form that `harness score` reads. The CSV of several runs also
    holds their settings and scores. A JSON Lines file holds every output with its prompt and the raw reply.

    Example:
      harness export mine --output outputs.csv

    Flags:
      --output FILE: The file to write. Its name must end in .csv or .jsonl.
      more [RUN]...: Further runs, or groups of seeds, to write to the same file.
    """
    from harness.runs.result import Result, answered_part
    from harness.runs.stored import NamedRuns
    from harness.store.workspace import Workspace

    named = NamedRuns.of([run, *more], workspace)
    with Workspace(workspace) as store:
        results = {each.id: Result.load(store, each) for each in named.find(store)}
    rows = harness.export(list(results), output, overwrite=overwrite, workspace=workspace)
    warnings = [
        f"{'the run' if len(results) == 1 else f'run {each.id}'} is incomplete, "
        f"so the file lacks some of its samples. It has {answered_part(each)}"
        for each in results.values()
        if not each.complete
    ]
    data = {"run": next(iter(results)), "runs": list(results), "output": str(output), "rows": rows}
    return Output({**data, "complete": not warnings, "warnings": warnings}, f"Wrote {rows:,} rows to {output}")


def archive(
    output: Path,
    runs: Sequence[str] = (),
    anonymise: bool = True,
    workspace: Path | None = None,
    overwrite: bool = False,
) -> Output:
    """Pack runs into one file, for a co-author or for publication.

    The file holds the runs with their answers, studies and votes. Whoever reads it with `harness import` gets the same
    results, and needs neither a model nor a key.

    Examples:
      harness archive --output supplement.zip
      harness archive --no-anonymise --output for-ann.zip

    Flags:
      --output FILE: The file to write, such as runs.zip.
      runs [RUN]...: The runs to pack, together with their baselines. By default, all runs are packed.
    """
    written = harness.archive(**locals())
    holds = ", ".join(f"{name} {number:,}" for name, number in written.holds.items())
    names = _ANONYMOUS if anonymise else _AS_IT_IS
    return Output(written.to_json(), f"Wrote {written.path}: {holds}.\n{names}")


def import_(
    source: str,
    metrics: str | None = None,
    options: Pairs = NO_PAIRS,
    keep_both: bool = False,
    workspace: Path | None = None,
) -> Output:
    """Add published runs, or a co-author's work, to your workspace.

    Published runs give your own models something to be ranked against. A co-author's workspace or archive brings their
    runs, answers, studies and votes. Importing the same work again adds nothing.

    Examples:
      harness import nci-generations
      harness import runs.zip

    Flags:
      source NAME|WORKSPACE|ARCHIVE: What to import. Give nci-generations or two-word-test for published runs,
        the folder of a workspace, or a file that `harness archive` wrote.
      --metrics A,B: The metrics to compute for the imported runs, with commas between them. By default, published runs
        get the task's metrics, and a co-author's runs keep the scores that they have.
      --set KEY=VALUE: Change a setting of a metric. You may repeat this option.
      --keep-both: Store both versions where the imported answers or votes contradict yours. Without this option, a
        contradiction stops the import.
    """
    from harness.sharing.merging import is_published, merge

    if not is_published(source):
        merged = merge(source, metrics, options, keep_both, workspace)
        return Output(merged.to_json(), _merged_text(merged))
    results = harness.import_runs(source, metrics=metrics, options=options, workspace=workspace)
    # A metric that could not be loaded is named once, and not for every run.
    own = [f"{r.run.name}: {warning}" for r in results for warning in r.warnings if warning not in r.extras.warnings]
    data = {"runs": [result.to_json() for result in results], "warnings": [*own, *results[0].extras.warnings]}
    return Output(data, _published_text(results), 0 if all(result.complete for result in results) else 1)


def _merged_text(merged: "Merged") -> str:
    from harness.runs.result import answered_part

    runs = [["run", "name", "task", "state"]]
    for result in merged.results:
        states = ["new" if result.id in merged.new_runs else "known"]
        states += [] if result.complete else [f"incomplete ({answered_part(result)})"]
        states += ["hidden"] if result.id in merged.hidden_runs else []
        runs.append([result.id, result.run.name, result.run.task, ", ".join(states)])
    amounts = [[name, f"{number:,}", f"{merged.known[name]:,}"] for name, number in merged.added.items()]
    return f"{table(runs)}\n\n{table([['', 'added', 'there already'], *amounts])}"


def _published_text(results: list["Result"]) -> str:
    names = [name for name, score in results[0].scores.items() if not score.coverage_of]
    runs = [*results, *(results[0].extras.baselines or {}).values()]
    runs.sort(key=lambda result: [-merit(result.scores[name]) for name in names if name in result.scores])
    rows = [["run", "name", *map(score_title, names), "suspect"]]
    for result in runs:
        values = [f"{result.scores[name].value:.2f}" if name in result.scores else "-" for name in names]
        rows.append([result.id, result.run.name, *values, _suspects(result)])
    return (
        f"{table(rows)}\n\nThese {len(results)} runs were generated by others. Cite: "
        f"{results[0].run.provenance.citation}.\n`harness report` ranks them with your own runs, and gives intervals."
    )
