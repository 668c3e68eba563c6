"""Print the README's table and its significance tests, from a workspace whose runs are all on NCI's test split.

python scripts/leaderboard_table.py WORKSPACE
"""

import sys

from harness.core.records import MEANING
from harness.core.stats import holm, paired_p_value
from harness.report.ranking import ALPHA
from harness.runner.result import Result
from harness.store.workspace import Workspace

COLUMNS = {
    "entailment": "Entailment",
    "specificity": "Specificity",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "bertscore": "BERTScore",
}


def differing_from(one: Result, results: list[Result]) -> set[str]:
    """The runs whose meaning differs significantly from this one's, after Holm's correction over all of them."""
    others = [each for each in results if each is not one]
    p_values = holm([paired_p_value(one.scores[MEANING], each.scores[MEANING]) for each in others])
    return {each.id for each, p_value in zip(others, p_values, strict=True) if p_value < ALPHA}


def main(workspace: str) -> None:
    with Workspace(workspace) as store:
        results = [Result.load(store, run) for run in store.runs()]
    results.sort(key=lambda result: -result.scores[MEANING].value)
    below_best = differing_from(results[0], results)
    print(f"| System | Meaning [95%] | {' | '.join(COLUMNS.values())} | Suspect |\n|---|{'--:|' * (len(COLUMNS) + 2)}")
    for result in results:
        name = result.run.name if result.run.provenance.citation else f"*{result.run.name}*"
        meaning = result.scores[MEANING]
        value = f"{meaning.value:.1f}" if result.id in below_best else f"**{meaning.value:.1f}**"
        cells = [name, f"{value} [{meaning.low:.0f}, {meaning.high:.0f}]"]
        cells += [f"{result.scores[metric].value:.1f}" for metric in COLUMNS]
        print(f"| {' | '.join(cells)} | {result.counts['suspect']} |")
    template = next(result for result in results if result.run.is_baseline)
    print(f"\n{len(differing_from(template, results))} of {len(results) - 1} runs differ from the template.")


if __name__ == "__main__":
    main(sys.argv[1])
