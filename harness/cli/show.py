from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli import common
from harness.cli.common import Output, in_words, interval, one_line, price_lines, score_title, table, with_judge
from harness.cli.summary import Verdicts, summarise
from harness.core.errors import InputError, listing
from harness.core.runs import DEFAULT_READER

if TYPE_CHECKING:
    from harness.analysis.groups import SeedGroup
    from harness.runs.result import Result


_LONGEST_REPLY = 1200
_LABELS = {
    "items": "items hash",
    "predictions": "predictions hash",
    "shots": "examples in the prompt",
    "select": "choice of the examples",
    "samples": "samples for each item",
    "take": "earlier sets of answers",
    "served": "served as",
    "metrics": "task's usual metrics",
    "baselines": "task's baselines",
    "beside": "task shown beside it",
    "unknown": "items not in the data",
    "missing": "items with no prediction",
}
"""The names of the recorded facts whose keys do not explain themselves."""
_ONLY_IN_JSON = ("about", "probe", "generated_by_others", "beside_ours")


def show(
    run: common.RunName,
    examples: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many items to show with their outputs. The default is 5.")
    ] = 5,
    suspect: Annotated[
        bool,
        typer.Option(
            "--suspect",
            help="List the suspect replies, in which the harness had to guess which part is the answer. Each is "
            "shown beside the text that was scored.",
        ),
    ] = False,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Give the scores separately for each value of this column of your file. For compounds, head and "
            "modifier work too.",
        ),
    ] = None,
    worst: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="List the N items with the worst scores, with their outputs and references."
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The score by which --worst picks its items. By default, it goes by people's votes if there are "
            "any, and otherwise by the task's leading metric.",
        ),
    ] = None,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Show a run's scores, some of its outputs, and its settings.

    The scores include those from every study in which people judged the run, and from every model judge. For a group of
    runs that differ only in their seed, this shows the means over the seeds.

    Examples:
      harness show mine
      harness show mine --by head --worst 10
    """
    from harness.analysis.groups import SeedGroup, scored_run
    from harness.people.tally import tallies
    from harness.runs.result import Result
    from harness.store.workspace import Workspace

    if suspect and (by or worst):
        raise InputError(f"give --suspect or {'--by' if by else '--worst'}, but not both")
    if metric and not worst:
        raise InputError("--metric chooses the score for --worst, so it needs --worst N")
    if not suspect and (output := breakdown(run, workspace, by, worst, metric)):
        return output
    with Workspace(workspace) as store:
        result = Result.load(store, store.find_run(run))
        verdicts = Verdicts.of(SeedGroup([scored_run(result, store.scores(result.id))]), tallies(store))
    if suspect:
        return _suspects(result, verdicts)
    summary = summarise(result, examples, verdicts)
    return Output(summary.data, f"{summary.text}\n\n{_recorded(summary.data)}", summary.exit_code)


def _recorded(data: dict[str, Any]) -> str:
    served = [{key: value for key, value in each.items() if value} for each in data["served"]]
    facts = {**data["settings"], "served": served, **data["provenance"]}
    if facts["take"] <= 0:
        facts["co-author's set of answers"] = -facts.pop("take") or None
    rows = [
        (_LABELS.get(key, key.replace("_", " ")), in_words(value))
        for key, value in facts.items()
        if (value or value == 0) and key not in _ONLY_IN_JSON
    ]
    return f"What the run recorded:\n{table(rows)}"


def _suspects(result: "Result", verdicts: Verdicts) -> Output:
    found = [(item, sample) for item, samples in result.answered for sample in samples if sample.suspect]
    blocks = [
        f"{item.input}, sample {sample.index + 1}: {sample.suspect}\n"
        f"  scored: {sample.text or '(empty)'}\n  reply:  {_indented(sample.raw)}"
        for item, sample in found
    ]
    if not found and not result.counts_suspects:
        blocks.append(
            "Only the default reader marks its guesses, and this run's texts did not come from it. "
            f"For a model's run, `harness rescore {result.id} --set reader={DEFAULT_READER}` reads the replies again."
        )
    rows = [
        {"input": item.input, "index": sample.index, "raw": sample.raw, "text": sample.text, "reason": sample.suspect}
        for item, sample in found
    ]
    summary = summarise(result, 0, verdicts)
    return Output({**summary.data, "suspect": rows}, "\n\n".join([summary.text, *blocks]), summary.exit_code)


def _indented(reply: str) -> str:
    """A long reply is shown by its two ends. --json has all of it."""
    if (left_out := len(reply) - _LONGEST_REPLY) > 0:
        half = _LONGEST_REPLY // 2
        reply = f"{reply[:half]}\n[... {left_out:,} more characters ...]\n{reply[-half:]}"
    return "\n          ".join(reply.strip().splitlines())


# What `show` prints for a group of seeds, and for --by and --worst.

_MOST_SHOWN = 3


def breakdown(
    name: str, workspace: Path | None, by: str | None, worst: int | None, metric: str | None
) -> Output | None:
    """Returns None for a single run without --by or --worst, which `show` prints itself."""
    from harness.analysis.groups import SeedGroup, load_scored_runs
    from harness.people.tally import tallies
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        if len(runs := store.find_runs(name)) == 1 and not (by or worst):
            return None
        found = load_scored_runs(store, runs)
        group = SeedGroup.among(
            store, [each for each in found if each.result.complete] or found[:1], store.visible_runs()
        )
        verdicts = Verdicts.of(group, tallies(store))
    if len({run.group for run in runs}) > 1:
        raise InputError(f"{name}: these runs differ in more than their seed. Show one run or one group")
    if len(found) == 1:
        output = summarise(found[0].result, 0, verdicts)
    else:
        output = _group_summary(group, verdicts, [each.result for each in found if not each.result.complete])
    output = _by_column(output, group, verdicts, by) if by else output
    return _worst(output, group, verdicts, worst, metric) if worst else output


def _group_summary(group: "SeedGroup", verdicts: Verdicts, incomplete: list["Result"]) -> Output:
    from harness.analysis.columns import seeds_note
    from harness.analysis.groups import Totals, group_score_json
    from harness.core.records import HUMAN, JUDGE
    from harness.runs.result import answered_part

    run, totals = group.first.run, Totals.of([each.result for each in group.members])
    if not group.first.result.complete:
        ids = listing(each.id for each in incomplete)
        raise InputError(f"every run of this group is incomplete. Show one of them: {ids}")
    scope = ", ".join(filter(None, [run.provenance.data.name, run.item_set.split, run.limit_label]))
    head = [
        one_line(f"Group {group.id} ({group.name}): {run.model} on {run.task} ({scope})"),
        ", ".join(f"seed {each.seed} is run {each.id}" for each in group.runs),
        ", ".join(f"{count:,} {key}" for key, count in totals.counts.items() if count),
        run.provenance.data.note,
        f"Cost: {with_judge(totals.cost, totals.judge_cost)}." if totals.cost else "",
        *(price_lines(totals.cost) if totals.cost else ()),
    ]
    rows = [["score", "mean [95%]", "over seeds"]]
    for name, score in group.newest_scores.items():
        if name in (HUMAN, JUDGE):
            continue
        figure = interval(score.value, score.low, score.high, len(score.per_item), score.digits)
        remarks = ", ".join(filter(None, [seeds_note(score, len(group.runs)), score.caveat]))
        rows.append([score_title(name), figure, remarks])
    data = {
        "group": group.id,
        "name": group.name,
        "task": run.task,
        "model": run.model,
        "runs": [each.id for each in group.runs],
        "counts": totals.counts,
        "scores": {name: group_score_json(score) for name, score in group.newest_scores.items()},
        "cost": totals.cost and totals.cost.to_json(),
        **verdicts.to_json(),
        "warnings": [
            *totals.warnings,
            *group.notes,
            *(f"run {each.id} is incomplete, and is left out. It has {answered_part(each)}" for each in incomplete),
        ],
    }
    parts = ["\n".join(filter(None, head)), verdicts.describe(), table(rows) if rows[1:] else ""]
    return Output(data, "\n\n".join(filter(None, parts)), 1 if incomplete else 0)


def _by_column(summary: Output, group: "SeedGroup", verdicts: Verdicts, column: str) -> Output:
    from harness.analysis.breakdown import groups_by
    from harness.runs.result import scores_json

    parts, digits = groups_by(group, column), 3 if group.first.run.display else 2
    names = [name for name in group.newest_scores if any(name in part.scores for part in parts)]
    rows = [[column, "items", *(f"{verdicts.heading(name, group.newest_scores[name])} [95%]" for name in names)]]
    for part in parts:
        scores = [part.scores.get(name) for name in names]
        cells = [interval(s.value, s.low, s.high, len(s.per_item), digits) if s else "-" for s in scores]
        cells = [f"{cell} ({s.caveat})" if s and s.caveat else cell for cell, s in zip(cells, scores, strict=True)]
        size = f"{part.items:,}" if part.answered == part.items else f"{part.answered:,} of {part.items:,}"
        rows.append([part.value or "(no value)", size, *cells])
    listed = [{"value": part.value, "items": part.items, "scores": scores_json(part.scores)} for part in parts]
    data = {**summary.data, "by": {"column": column, "groups": listed}}
    return Output(data, f"{summary.text}\n\n{table(rows)}", summary.exit_code)


def _worst(summary: Output, group: "SeedGroup", verdicts: Verdicts, count: int, metric: str | None) -> Output:
    from harness.analysis.breakdown import worst_items
    from harness.core.records import HUMAN

    name, failures = worst_items(group, count, metric)
    which = ", with the outputs that people judged" if name == HUMAN else ""
    blocks, listed = [f"The worst items by {verdicts.heading(name, group.newest_scores[name])}{which}:"], []
    for each in failures:
        texts, references = [sample.text for sample in each.samples], list(each.item.references)
        lines = [f"  output:    {text or '(empty)'}" for text in list(dict.fromkeys(texts))[:_MOST_SHOWN]]
        lines += [f"  reference: {text}" for text in references[:_MOST_SHOWN]]
        blocks.append("\n".join([f"{each.item.input}: {each.value:.2f}", *lines]))
        raw = [sample.raw for sample in each.samples]
        listed.append(
            {"input": each.item.input, "score": each.value, "texts": texts, "raw": raw, "references": references}
        )
    data = {**summary.data, "worst": {"metric": name, "items": listed}}
    return Output(data, "\n\n".join([summary.text, *blocks]), summary.exit_code)
