from typing import Annotated, Any

import typer

from harness.cli import common
from harness.cli.common import Output
from harness.cli.summary import summarise


def command(
    task: common.TaskName,
    model: Annotated[
        str,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="gpt-*, openai:NAME, hf:NAME, a folder, baseline:template or baseline:frequent.",
        ),
    ],
    split: common.Split = "test",
    data: common.Data = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Only the first N items.")] = None,
    seed: common.Seed = 0,
    samples: Annotated[
        str | None,
        typer.Option(metavar="K|refs", help="Samples an item; refs is one a reference. [default: 5]"),
    ] = None,
    shots: Annotated[int | None, typer.Option(metavar="N", help="Examples a prompt. [default: 10]")] = None,
    prompt: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="paper, chat, bare or a file. [default: by kind of model]"),
    ] = None,
    metrics: common.Metrics = None,
    base_url: common.BaseUrl = None,
    concurrency: Annotated[int | None, typer.Option(metavar="N", help="API requests in flight. [default: 8]")] = None,
    corpus: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|PATH", help="Sentences for a probe. May be repeated. [default: wikitext-103]"),
    ] = None,
    options: common.Set = None,
    judge: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Have this model judge the outputs; --set judge.KEY=VALUE.")
    ] = None,
    name: common.Name = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ask again, and keep the old answers.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show a prompt and the cost in tokens; send nothing.")
    ] = False,
    verify: common.Verify = False,
    workspace: common.WorkspaceDir = None,
) -> Output:
    """Run a model on a task and score it. Repeat the command to resume."""
    given = dict(locals())
    from harness.core.options import parse_pairs
    from harness.runner import api
    from harness.runner.settings import Settings

    del given["dry_run"], given["judge"]
    given["options"] = parse_pairs(options or ())
    referee = None
    if judge:
        from harness.judgement.model_judge import Judge

        referee = Judge.beside_run(judge, given["options"], base_url)
        if not model.startswith(("openai:", "gpt-")) and referee.model.concurrency:
            given["base_url"] = None  # it was meant for the judge alone
    settings = Settings(**given)
    if dry_run:
        estimate = api.dry_run(settings)
        return Output(estimate, _describe(estimate))
    result = api.run_model(settings)
    return summarise(referee.add_to(result, settings) if referee and result.complete else result)


def _describe(estimate: dict[str, Any]) -> str:
    from harness.core.prompts import as_text

    requests, tokens = estimate["requests"], estimate["estimated_tokens"]
    params = ", ".join(f"{key}={value}" for key, value in estimate["params"].items())
    most = tokens["completion_at_most"]
    return (
        f"{as_text(estimate['prompt'])}\n\n"
        f"Dry run of {estimate['model']} on {estimate['items']:,} items; the prompt above goes with {params}.\n"
        f"Requests: {requests['to_buy']:,} to buy, {requests['stored']:,} already stored.\n"
        f"Tokens: about {tokens['prompt']:,} prompt" + (f", at most {most:,} completion." if most else ".")
    )
