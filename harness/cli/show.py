"""`harness show`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.analysis.names import joined
from harness.analysis.scores import seeds_note, stand_in
from harness.cli import common
from harness.cli.common import Output, in_words, one_line, price_lines, score_title, table, with_judge
from harness.cli.summary import describe_verdicts, scope, summarise, with_interval
from harness.core.errors import InputError, listing
from harness.core.records import HUMAN, JUDGE
from harness.core.runs import DEFAULT_READER

if TYPE_CHECKING:
    from harness.analysis.groups import SeedGroup

_LONGEST_REPLY, _MOST_SHOWN = 1200, 3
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
    from harness.analysis.groups import SeedGroup
    from harness.store.workspace import Workspace

    if suspect and (by or worst):
        raise InputError(f"give --suspect or {'--by' if by else '--worst'}, but not both")
    if metric and not worst:
        raise InputError("--metric chooses the score for --worst, so it needs --worst N")
    with Workspace(workspace) as store:
        runs = [store.find_run(run)] if suspect else store.find_runs(run)
        group = SeedGroup.load(store, [runs])
    if len({each.group for each in runs}) > 1:
        raise InputError(f"{run}: these runs differ in more than their seed. Show one run or one group")
    if len(runs) > 1:
        output = _group_summary(group)
    else:
        output = summarise(group.first.result, 0 if suspect or by or worst else examples, group)
    parts = [_by_column(group, by)] if by else []
    parts += [_worst(group, worst, metric)] if worst else []
    parts += [_suspects(group)] if suspect else []
    if len(runs) == 1 and not parts:
        parts.append(Output({}, _recorded(output.data)))
    for part in parts:
        output = replace(output, data=output.data | part.data, text=joined("\n\n", output.text, part.text))
    return output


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


def _suspects(group: "SeedGroup") -> Output:
    result = group.first.result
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
    return Output({"suspect": rows}, "\n\n".join(blocks))


def _indented(reply: str) -> str:
    """A long reply is shown by its two ends. --json has all of it."""
    if (left_out := len(reply) - _LONGEST_REPLY) > 0:
        half = _LONGEST_REPLY // 2
        reply = f"{reply[:half]}\n[... {left_out:,} more characters ...]\n{reply[-half:]}"
    return "\n          ".join(reply.strip().splitlines())


def _group_summary(group: "SeedGroup") -> Output:
    run, totals = group.first.run, group.totals
    if not group.first.result.complete:
        ids = listing(each.id for each in group.runs)
        raise InputError(f"every run of this group is incomplete. Show one of them: {ids}")
    head = [
        one_line(f"Group {group.id} ({group.name}): {scope(run)}"),
        ", ".join(f"seed {each.seed} is run {each.id}" for each in group.runs),
        ", ".join(f"{count:,} {key}" for key, count in totals.counts.items() if count),
        run.provenance.data.note,
        f"Cost: {with_judge(totals.cost, totals.judge_cost)}." if totals.cost else "",
        *(price_lines(totals.cost) if totals.cost else ()),
    ]
    rows = [["score", "mean [95%]", "over seeds"]]
    for name, score in group.newest_scores.items():
        if name not in (HUMAN, JUDGE):
            remarks = joined(", ", seeds_note(score, len(group.runs)), score.caveat)
            rows.append([score_title(name), with_interval(score), remarks])
    text = joined("\n\n", joined("\n", *head), describe_verdicts(group), table(rows) if rows[1:] else "")
    return Output(group.to_json(), text, 1 if group.left_out else 0)


def _heading(group: "SeedGroup", name: str) -> str:
    """A score's name, with the study or the judge behind it."""
    score = group.newest_scores[name]
    if found := group.study_behind(score):
        return f"{name} (study {found.study.name})"
    judges = [judge for judge, each in group.judges.items() if each.signature == score.signature]
    return f"{name} ({judges[0]}, model-labelled)" if judges else score_title(name)


def _by_column(group: "SeedGroup", column: str) -> Output:
    from harness.analysis.breakdown import subsets_by
    from harness.runs.result import scores_json

    parts, digits = subsets_by(group, column), 3 if group.first.run.display else None
    names = [name for name in group.newest_scores if any(name in part.scores for part in parts)]
    rows = [[column, "items", *(f"{_heading(group, name)} [95%]" for name in names)]]
    for part in parts:
        scores = map(part.scores.get, names)
        cells = [joined(" ", with_interval(s, digits), s.caveat and f"({s.caveat})") if s else "-" for s in scores]
        size = f"{part.items:,}" if part.answered == part.items else f"{part.answered:,} of {part.items:,}"
        rows.append([part.value or "(no value)", size, *cells])
    listed = [{"value": part.value, "items": part.items, "scores": scores_json(part.scores)} for part in parts]
    return Output({"by": {"column": column, "groups": listed}}, table(rows))


def _worst(group: "SeedGroup", count: int, metric: str | None) -> Output:
    from harness.analysis.breakdown import worst_items

    name, items = worst_items(group, count, metric)
    which = ", with the outputs that people judged" if name == HUMAN else ""
    blocks = [stand_in(group.newest_scores[name]), f"The worst items by {_heading(group, name)}{which}:"]
    for each in items:
        lines = [f"  output:    {text or '(empty)'}" for text in list(dict.fromkeys(each["texts"]))[:_MOST_SHOWN]]
        lines += [f"  reference: {text}" for text in each["references"][:_MOST_SHOWN]]
        blocks.append("\n".join([f"{each['input']}: {each['score']:.2f}", *lines]))
    return Output({"worst": {"metric": name, "items": items}}, joined("\n\n", *blocks))
