from typing import Annotated

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.terminal import interval, table


def command(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="The runs to judge.")],
    model: Annotated[str, typer.Option("--model", metavar="MODEL", help="Any model that `run` takes.")],
    prompt: Annotated[str | None, typer.Option(metavar="FILE", help="[default: annotation/judge.txt]")] = None,
    base_url: common.BaseUrl = None,
    concurrency: Annotated[int | None, typer.Option(metavar="N", min=1, help="API requests in flight.")] = None,
    options: common.Set = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the requests; send nothing.")] = False,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Have a model judge runs. The score is model-labelled, and never counts as Human."""
    from harness.core.options import parse_pairs
    from harness.judgement.model_judge import Judge, units_of
    from harness.runner.result import Result
    from harness.store.workspace import Workspace

    judge = Judge(model, parse_pairs(options or ()), base_url, prompt)
    with Workspace(workspace) as store:
        results = [Result.load(store, store.find_run(run)) for run in runs]
        units = list(dict.fromkeys(unit for result in results for unit in units_of(result)))
        if dry_run:
            requests = judge.requests(units)
            known = store.answers((request.key for request in requests), 0)
            tokens = [judge.model.count_tokens(request.prompt) for request in requests if request.key not in known]
            estimate = {"dry_run": True, "to_buy": len(tokens), "stored": len(known), "prompt_tokens": sum(tokens)}
            return Output(estimate, f"{len(tokens):,} requests to buy, of about {sum(tokens):,} prompt tokens in all.")
        judged = [judge.judge(store, result, concurrency) for result in results]
    rows = [["run", "name", "judge (model-labelled)", "unclear", "new requests"]]
    rows += [[j["run"], j["name"], interval(j["judge"]), j["unclear"], j["bought"]["requests"]] for j in judged]
    return Output({"label": "model-labelled", "runs": judged}, f"{table(rows)}\n\n{judge.signature}")
