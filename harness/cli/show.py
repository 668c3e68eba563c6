from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.summary import summarise
from harness.cli.terminal import in_words, table
from harness.cli.verdicts import Verdicts
from harness.core.errors import InputError
from harness.core.specs import DEFAULT_READER

if TYPE_CHECKING:
    from harness.runner.result import Result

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


def command(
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
    from harness.cli.breakdown import breakdown
    from harness.experiments.groups import SeedGroup
    from harness.experiments.scored_runs import scored_run
    from harness.judgement.tally import tallies
    from harness.runner.result import Result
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
