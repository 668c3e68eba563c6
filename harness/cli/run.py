"""The commands that make and score runs: `run`, `score`, `rescore` and `sweep`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Any

import harness
from harness.analysis.scores import in_task_order, is_whole, seeds_note
from harness.cli.command import NO_PAIRS, Output, Pairs, Positive
from harness.cli.show import describe, scope, summarise
from harness.cli.terminal import (
    SPENT,
    describe_forecast,
    part_in_words,
    price_lines,
    score_title,
    table,
    with_interval,
    with_judge,
)
from harness.core.records import ISOMORPHIC
from harness.core.run_settings import setting_value
from harness.core.text import counted, joined

if TYPE_CHECKING:
    from harness.analysis.effects import Effect
    from harness.runs.estimate import DryRun
    from harness.sweeps.plan import SweepEstimate
    from harness.sweeps.running import Group, Sweep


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
      --set KEY=VALUE: Change a setting of the model, the task or a metric, as in temperature=0. For a study of your
        own, there are context=false, order=reversed, answers=N and language=CODE. You may repeat this option.
      --fresh: Ask the model again although its answers are stored. This makes a new run, and the old one is kept.
      --dry-run: Show one prompt, the number of requests and their likely cost, without sending anything.
    """
    settings = dict(locals())
    if settings.pop("dry_run"):
        estimate = harness.dry_run(**settings)
        return Output(estimate.to_json(), _describe_dry_run(estimate))
    from harness.runs.result import RunStoppedError

    try:
        output = summarise(harness.run(**settings))
    except RunStoppedError as stopped:
        if stopped.result is None:
            raise
        return Output({**stopped.result.to_json(), "error": str(stopped)}, describe(stopped.result), stopped.exit_code)
    if task != "ncc":
        return output
    command = f"harness assess --model {'MODEL' if base_url or model.startswith('baseline:') else quote(model)}"
    advice = f"To set a model against people on novel compounds, with no judge:\n  {command}"
    return replace(output, text=f"{output.text}\n\n{advice}")


def _describe_dry_run(estimate: "DryRun") -> str:
    from harness.core.prompts import as_text

    params = ", ".join(f"{key}={part_in_words(value)}" for key, value in estimate.params.items())
    most, verdicts = estimate.completion_tokens_at_most, estimate.judge_requests
    return joined(
        "\n",
        f"{as_text(estimate.prompt)}\n",
        f"Dry run of {estimate.model} on {counted(estimate.items, 'item')}; the prompt above goes with {params}.",
        f"Requests: {estimate.to_buy:,} to buy, {estimate.stored:,} already stored.",
        f"Tokens: about {estimate.prompt_tokens:,} prompt" + (f", at most {most:,} completion." if most else "."),
        f"Judge: at most {counted(verdicts, 'verdict')} on top, which the cost includes." if verdicts else "",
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
        return Output(estimate.to_json(), describe_estimate(estimate))
    result = harness.sweep(file, max_cost=max_cost, workspace=workspace)
    return Output(result.to_json(), _describe_sweep(result), 0 if result.complete else 1)


def _varying(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The settings that have more than one value."""
    names = dict.fromkeys(name for each in settings for name in each)
    return [name for name in names if len({repr(each[name]) for each in settings if name in each}) > 1]


def describe_estimate(estimate: "SweepEstimate") -> str:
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


def _describe_sweep(result: "Sweep") -> str:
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
