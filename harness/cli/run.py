from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli import common
from harness.cli.common import Output, describe_forecast, part_in_words
from harness.cli.summary import describe, summarise
from harness.core.options import parse_pairs

if TYPE_CHECKING:
    from harness.runs.estimate import DryRun


def run(
    task: common.TaskName,
    model: Annotated[
        str,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="The model to test. Give an OpenAI model by its name, and another provider's as anthropic:NAME, "
            "azure:DEPLOYMENT, deepseek:NAME, gemini:NAME, mistral:NAME, ollama:NAME, openrouter:NAME, together:NAME "
            "or vllm:NAME. Give one on any compatible server as openai:NAME with --base-url, and a Hugging Face model "
            "as hf:NAME or as its folder. The models baseline:template, "
            "baseline:frequent and baseline:semeval fill in fixed phrases, and need no download. A probe also takes "
            "static:FILE, which is a file of word2vec or GloVe vectors.",
        ),
    ],
    split: common.Split = "test",
    data: common.Data = None,
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Use only N items, as for a quick trial. They are the first ones, unless the task has kinds of "
            "item, such as relations, of which a fixed and even sample is drawn. By default, all items are used.",
        ),
    ] = None,
    limit_seed: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Draw the items of --limit at random with this seed. Where the task has kinds of item, each kind "
            "gets the same share.",
        ),
    ] = None,
    seed: common.Seed = 0,
    samples: Annotated[
        str | None,
        typer.Option(
            metavar="K|refs",
            help="How many answers to ask for on each item, up to 10,000. The word refs asks for as many as the item "
            "has reference answers. The default is the task's, which is 5 for paraphrases. For baseline:semeval "
            "it is 10.",
        ),
    ] = None,
    shots: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="How many solved examples each prompt shows. The default is the task's, which is 10 for paraphrases.",
        ),
    ] = None,
    prompt: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="The prompt template. Give a built-in one, such as paper, chat or bare, or a file of your own. By "
            "default, the task picks the one that suits the kind of model.",
        ),
    ] = None,
    metrics: common.Metrics = None,
    base_url: common.BaseUrl = None,
    concurrency: Annotated[
        int | None, typer.Option(metavar="N", help="How many requests go to an API at once. The default is 8.")
    ] = None,
    corpus: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|PATH",
            help="The corpus from which a probe takes its sentences. A probe is a task that examines a model's "
            "vectors. The default is wikitext-103, and none means no corpus. You may repeat this option.",
        ),
    ] = None,
    options: common.Set = None,
    judge: common.JudgeName = None,
    name: common.Name = None,
    fresh: Annotated[
        bool,
        typer.Option(
            "--fresh",
            help="Ask the model again although its answers are stored. This makes a new run, and the old one is kept.",
        ),
    ] = False,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Show one prompt, the number of requests and their likely cost, without sending anything."
        ),
    ] = False,
    max_cost: common.MaxCost = None,
    verify: common.Verify = False,
    workspace: common.WorkspaceDir = None,
    read: common.Read = None,
) -> Output:
    """Run a model on a task, and score its answers.

    The answers and their scores are stored in the workspace as a run. Each answer is saved as it arrives. If the
    command stops, repeat it, and it asks only for the answers that are missing.

    A metric that uses reference answers gives two figures. Best match scores each answer against its closest
    reference. Coverage scores each reference against its closest answer, so it rewards varied answers.

    Examples:
      harness run --task nci --data starter --model baseline:frequent --metrics rouge_l
      harness run --task ncc --model gpt-5.4-mini --dry-run
    """
    from harness.runs import pipeline
    from harness.runs.result import RunStoppedError

    settings: dict[str, Any] = {
        "split": split,
        "data": data,
        "limit": limit,
        "limit_seed": limit_seed,
        "seed": seed,
        "samples": samples,
        "shots": shots,
        "prompt": prompt,
        "metrics": metrics,
        "base_url": base_url,
        "concurrency": concurrency,
        "corpus": corpus,
        "options": parse_pairs(options or ()),
        "read": common.parse_read(read),
        "judge": judge,
        "name": name,
        "fresh": fresh,
        "max_cost": max_cost,
        "verify": verify,
        "workspace": workspace,
    }
    if dry_run:
        estimate = pipeline.dry_run(task, model, **settings)
        return Output(estimate.to_json(), _describe(estimate))
    try:
        return summarise(pipeline.run(task, model, **settings))
    except RunStoppedError as stopped:
        if stopped.result is None:
            raise
        return Output({**stopped.result.to_json(), "error": str(stopped)}, describe(stopped.result), stopped.exit_code)


def _describe(estimate: "DryRun") -> str:
    from harness.core.prompts import as_text

    params = ", ".join(f"{key}={part_in_words(value)}" for key, value in estimate.params.items())
    most, verdicts = estimate.completion_tokens_at_most, estimate.judge_requests
    lines = [
        f"{as_text(estimate.prompt)}\n",
        f"Dry run of {estimate.model} on {estimate.items:,} items; the prompt above goes with {params}.",
        f"Requests: {estimate.to_buy:,} to buy, {estimate.stored:,} already stored.",
        f"Tokens: about {estimate.prompt_tokens:,} prompt" + (f", at most {most:,} completion." if most else "."),
        f"Judge: at most {verdicts:,} verdicts on top, which the cost includes." if verdicts else "",
        describe_forecast(estimate.cost),
    ]
    return "\n".join(filter(None, lines))


def score(
    task: common.TaskName,
    predictions: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help="Your file, such as a CSV with the columns compound and paraphrase. A compound may have several rows.",
        ),
    ],
    name: common.Name = None,
    split: common.Split = "test",
    data: common.Data = None,
    metrics: common.Metrics = None,
    options: Annotated[list[str] | None, common.set_option("Change a setting of the task or of a metric.")] = None,
    verify: common.Verify = False,
    workspace: common.WorkspaceDir = None,
    read: common.Read = None,
) -> Output:
    """Score a file of predictions that you made elsewhere.

    The predictions are scored exactly as they are written, and are stored as a run that you can compare and report. If
    the file lacks some items, the run is marked as incomplete and is not ranked.

    Example:
      harness score --task nci --data starter --predictions mine.csv --name mine
    """
    from harness.runs.predictions import score

    result = score(
        task,
        predictions,
        name=name,
        split=split,
        data=data,
        metrics=metrics,
        options=parse_pairs(options or ()),
        verify=verify,
        workspace=workspace,
        read=common.parse_read(read),
    )
    return summarise(result)


def rescore(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="The runs to score. Give each by its name or its id.")
    ],
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="The metrics to add, with commas between them. Without this option or --judge, the run's own "
            "metrics are used, or the task's if it has none.",
        ),
    ] = None,
    judge: common.JudgeName = None,
    options: Annotated[
        list[str] | None,
        common.set_option(
            "Change a setting of a metric or of the judge, or choose the reader. The reader finds the answer in a"
            " model's reply, and is chosen with reader=answer-1, first-line, whole or number."
        ),
    ] = None,
    base_url: common.JudgeUrl = None,
    concurrency: common.Concurrency = None,
    task: Annotated[
        str | None,
        typer.Option(
            "--task",
            metavar="FILE",
            help="The task's .py file or folder. You need this only if the run can no longer find it.",
        ),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The data set's file. You need this only if a metric needs the whole set or its counts, and the "
            "workspace lacks them.",
        ),
    ] = None,
    verify: common.Verify = False,
    max_cost: common.MaxCost = None,
    workspace: common.WorkspaceDir = None,
    read: common.Read = None,
) -> Output:
    """Add metrics or a model judge's score to stored runs.

    The stored answers are used, so the model that wrote them is not asked again. Only a judge sends requests. A run's
    texts never change: if another reader finds other texts in the replies, they become a new run.

    Examples:
      harness rescore mine --metrics exact_match
      harness rescore mine --judge local
    """
    from harness.runs.rescoring import rescore

    results = rescore(
        runs,
        metrics=metrics,
        judge=judge,
        options=parse_pairs(options or ()),
        base_url=base_url,
        concurrency=concurrency,
        task=task,
        data=data,
        verify=verify,
        max_cost=max_cost,
        workspace=workspace,
        read=common.parse_read(read),
    )
    warnings = [f"{result.run.name}: {warning}" for result in results for warning in result.warnings]
    return Output(
        {"runs": [result.to_json() for result in results], "warnings": warnings},
        "\n\n\n".join(map(describe, results)),
        0 if all(result.complete for result in results) else 1,
    )
