"""The commands `run`, `score` and `rescore`."""

from pathlib import Path
from typing import TYPE_CHECKING

import harness
from harness.cli.command import NO_PAIRS, Output, Pairs, Positive
from harness.cli.show import describe, summarise
from harness.cli.terminal import describe_forecast, part_in_words
from harness.core.text import joined

if TYPE_CHECKING:
    from harness.runs.estimate import DryRun


def run(
    task: str,
    model: str,
    split: str = "test",
    data: str | None = None,
    limit: int | None = None,
    limit_seed: int | None = None,
    seed: int = 0,
    samples: str | None = None,
    shots: int | None = None,
    prompt: str | None = None,
    metrics: str | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    corpus: list[str] | None = None,
    options: Pairs = NO_PAIRS,
    judge: str | None = None,
    name: str | None = None,
    fresh: bool = False,
    dry_run: bool = False,
    max_cost: str | None = None,
    verify: bool = False,
    workspace: Path | None = None,
    read: Pairs = NO_PAIRS,
) -> Output:
    """Run a model on a task, and score its answers.

    The answers and their scores are stored in the workspace as a run. Each answer is saved as it arrives. If the
    command stops, repeat it, and it asks only for the answers that are missing.

    A metric that uses reference answers gives two figures. Best match scores each answer against its closest
    reference. Coverage scores each reference against its closest answer, so it rewards varied answers.

    Examples:
      harness run --task nci --data starter --model baseline:frequent --metrics rouge_l
      harness run --task ncc --model gpt-5.4-mini --dry-run

    Flags:
      --model MODEL: The model to test. Give an OpenAI model by its name, and another provider's as anthropic:NAME,
        azure:DEPLOYMENT, deepseek:NAME, gemini:NAME, mistral:NAME, ollama:NAME, openrouter:NAME, together:NAME or
        vllm:NAME. Give one on any compatible server as openai:NAME with --base-url, and a Hugging Face model as hf:NAME
        or as its folder. The models baseline:template, baseline:frequent and baseline:semeval fill in fixed phrases,
        and need no download. A probe also takes static:FILE, which is a file of word2vec or GloVe vectors.
      --limit N: Use only N items, as for a quick trial. They are the first ones, unless the task has kinds of item,
        such as relations, of which a fixed and even sample is drawn. By default, all items are used.
      --limit-seed N: Draw the items of --limit at random with this seed. Where the task has kinds of item, each kind
        gets the same share.
      --samples K|refs: How many answers to ask for on each item, up to 10,000. The word refs asks for as many as the
        item has reference answers. The default is the task's, which is 5 for paraphrases. For baseline:semeval it is
        10.
      --shots N: How many solved examples each prompt shows. The default is the task's, which is 10 for paraphrases.
      --prompt NAME|FILE: The prompt template. Give a built-in one, such as paper, chat or bare, or a file of your own.
        By default, the task picks the one that suits the kind of model.
      --base-url URL: The address of a server with an OpenAI-compatible API, such as http://127.0.0.1:8080/v1.
      --concurrency N: How many requests go to an API at once. The default is 8.
      --corpus NAME|PATH: The corpus from which a probe takes its sentences. A probe is a task that examines a model's
        vectors. The default is wikitext-103, and none means no corpus. You may repeat this option.
      --set KEY=VALUE: Change a setting of the model, the task or a metric, as in temperature=0. You may repeat this
        option.
      --fresh: Ask the model again although its answers are stored. This makes a new run, and the old one is kept.
      --dry-run: Show one prompt, the number of requests and their likely cost, without sending anything.
    """
    settings = dict(locals())
    if settings.pop("dry_run"):
        estimate = harness.dry_run(**settings)
        return Output(estimate.to_json(), _describe_dry_run(estimate))
    from harness.runs.result import RunStoppedError

    try:
        return summarise(harness.run(**settings))
    except RunStoppedError as stopped:
        if stopped.result is None:
            raise
        return Output({**stopped.result.to_json(), "error": str(stopped)}, describe(stopped.result), stopped.exit_code)


def _describe_dry_run(estimate: "DryRun") -> str:
    from harness.core.prompts import as_text

    params = ", ".join(f"{key}={part_in_words(value)}" for key, value in estimate.params.items())
    most, verdicts = estimate.completion_tokens_at_most, estimate.judge_requests
    return joined(
        "\n",
        f"{as_text(estimate.prompt)}\n",
        f"Dry run of {estimate.model} on {estimate.items:,} items; the prompt above goes with {params}.",
        f"Requests: {estimate.to_buy:,} to buy, {estimate.stored:,} already stored.",
        f"Tokens: about {estimate.prompt_tokens:,} prompt" + (f", at most {most:,} completion." if most else "."),
        f"Judge: at most {verdicts:,} verdicts on top, which the cost includes." if verdicts else "",
        describe_forecast(estimate.cost),
    )


def score(
    task: str,
    predictions: Path,
    name: str | None = None,
    split: str = "test",
    data: str | None = None,
    metrics: str | None = None,
    options: Pairs = NO_PAIRS,
    verify: bool = False,
    workspace: Path | None = None,
    read: Pairs = NO_PAIRS,
) -> Output:
    """Score a file of predictions that you made elsewhere.

    The predictions are scored exactly as they are written, and are stored as a run that you can compare and report. If
    the file lacks some items, the run is marked as incomplete and is not ranked.

    Example:
      harness score --task nci --data starter --predictions mine.csv --name mine

    Flags:
      --predictions FILE: Your file, such as a CSV with the columns compound and paraphrase. A compound may have several
        rows.
      --set KEY=VALUE: Change a setting of the task or of a metric. You may repeat this option.
    """
    return summarise(harness.score(**locals()))


def rescore(
    runs: list[str],
    metrics: str | None = None,
    judge: str | None = None,
    options: Pairs = NO_PAIRS,
    base_url: str | None = None,
    concurrency: Positive | None = None,
    task: str | None = None,
    data: str | None = None,
    verify: bool = False,
    max_cost: str | None = None,
    workspace: Path | None = None,
    read: Pairs = NO_PAIRS,
) -> Output:
    """Add metrics or a model judge's score to stored runs.

    The stored answers are used, so the model that wrote them is not asked again. Only a judge sends requests. A run's
    texts never change: if another reader finds other texts in the replies, they become a new run.

    Examples:
      harness rescore mine --metrics exact_match
      harness rescore mine --judge local

    Flags:
      runs RUN...: The runs to score. Give each by its name or its id.
      --metrics A,B: The metrics to add, with commas between them. Without this option or --judge, the run's own metrics
        are used, or the task's if it has none.
      --set KEY=VALUE: Change a setting of a metric or of the judge, or choose the reader. The reader finds the answer
        in a model's reply, and is chosen with reader=answer-1, first-line, whole or number. You may repeat this option.
      --task FILE: The task's .py file or folder. You need this only if the run can no longer find it.
      --data FILE: The data set's file. You need this only if a metric needs the whole set or its counts, and the
        workspace lacks them.
    """
    results = harness.rescore(**locals())
    warnings = [f"{result.run.name}: {warning}" for result in results for warning in result.warnings]
    return Output(
        {"runs": [result.to_json() for result in results], "warnings": warnings},
        "\n\n\n".join(map(describe, results)),
        0 if all(result.complete for result in results) else 1,
    )
