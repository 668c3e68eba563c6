"""The command `harness assess`."""

from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING

import harness
from harness.cli.command import NO_PAIRS, Output, Pairs, Positive
from harness.cli.run import describe_estimate
from harness.cli.terminal import SPENT, how_to_price, score_title, table, with_interval
from harness.core.text import joined

if TYPE_CHECKING:
    from harness.assessing import Assessment

_WIDTH = 118


def assess(
    model: str,
    judge: str | None = None,
    quick: bool = False,
    dry_run: bool = False,
    max_cost: str | None = None,
    output: Path | None = None,
    overwrite: bool = False,
    base_url: str | None = None,
    concurrency: Positive | None = None,
    options: Pairs = NO_PAIRS,
    workspace: Path | None = None,
) -> Output:
    """Find out whether a model understands noun compounds.

    The model takes five tests: it paraphrases familiar and novel compounds, picks the relations of both kinds, and
    rates how much sense phrases make. Each score is shown between a baseline that understands nothing and people, where
    they have taken the test. The command also writes the report. If it stops, repeat it to resume.

    Examples:
      harness assess --model gpt-5.4-mini --dry-run
      harness assess --model gpt-5.4-mini --quick --judge gpt-6-luna

    Flags:
      --model MODEL: The model to test, named as for `harness run`.
      --judge MODEL: Have a model judge the paraphrases, which adds the test of familiar against novel ones. Give local
        for the free judge that runs on this computer, or any model that `harness run` takes.
      --quick: Use a fixed, even sample of about 100 items for each test. A full assessment reuses these answers.
      --output DIR: The folder for the report. The default is the folder assessment in the workspace.
      --base-url URL: The address of a server with an OpenAI-compatible API, such as http://127.0.0.1:8080/v1.
      --concurrency N: How many requests go to an API at once. The default is 8.
      --set KEY=VALUE: Change a setting of the model, or of the judge as in judge.shots=4. You may repeat this option.
    """
    settings = dict(locals())
    from harness.sweeps.plan import SweepEstimate

    found = harness.assess(**settings)
    if isinstance(found, SweepEstimate):
        return Output(found.to_json(), describe_estimate(found))
    return Output(found.to_json(), _describe(found), 0 if found.complete else 1)


def _describe(found: "Assessment") -> str:
    from harness.analysis.profile import TESTS

    profile, rows = found.profile, [["test", "items", "score", "baseline", "model [95%]", "people", "published models"]]
    for row in profile.rows:
        if not (score := row.score):
            rows.append([TESTS[row.task].title, "-", "left out", "-", "-", "-", ""])
            continue
        baseline, people = (
            "-" if x is None else f"{x:.{score.digits}f}" for x in (row.baseline and row.baseline.value, row.people)
        )
        first, *others = [f"{name} {value:.{score.digits - 1}f}" for name, value in row.published.items()] or [""]
        figures = [f"{len(score.per_item):,}", score_title(row.name or ""), baseline, with_interval(score), people]
        rows += [[TESTS[row.task].title, *figures, first], *([""] * 6 + [other] for other in others)]
    sentences = [f"{TESTS[row.task].title} ({row.task}): {row.sentence}" for row in profile.rows] + [profile.on_novelty]
    cost = [f"Cost in all: {found.cost}. {SPENT} {found.spent}.", *how_to_price(found.cost)]
    parts = [sentences, [" ".join(profile.notes), *cost]]
    texts = [joined("\n", *(fill(each, _WIDTH, subsequent_indent="  ") for each in part)) for part in parts]
    return joined("\n\n", f"Profile of {profile.model}", table(rows), *texts) + f"\nReport: {found.report}"
