"""Print the table of docs/results.md and its significance tests, from a workspace whose runs are on NCI's test split.

python scripts/leaderboard_table.py WORKSPACE
"""

import sys

from harness.analysis.groups import load_scored_runs
from harness.analysis.ranking import make_boards
from harness.core.records import MEANING
from harness.store.workspace import Workspace

COLUMNS = ("entailment", "specificity", "meteor", "rouge_l", "bertscore")


def main(workspace: str) -> None:
    with Workspace(workspace) as store:
        [board] = make_boards(load_scored_runs(store, store.visible_runs()), MEANING)
    headings = " | ".join(map(board.heading, COLUMNS))
    print(f"| System | Meaning [95%] | {headings} | Suspect |\n|---|{'--:|' * (len(COLUMNS) + 2)}")
    for row in board.rows:
        name = row.name if row.run.provenance.citation else f"*{row.name}*"
        meaning, is_worse = row.scores[MEANING], row.against_best and row.against_best.significant
        value = f"{meaning.value:.1f}" if is_worse else f"**{meaning.value:.1f}**"
        cells = [name, f"{value} [{meaning.low:.0f}, {meaning.high:.0f}]"]
        cells += [f"{row.scores[metric].value:.1f}" for metric in COLUMNS]
        print(f"| {' | '.join(cells)} | {row.totals.counts['suspect']} |")
    gaps = [row.against_baseline[MEANING] for row in board.rows if row is not board.baseline]
    print(f"\n{sum(gap.significantly_better for gap in gaps)} of {len(gaps)} runs are better than the template.")


if __name__ == "__main__":
    main(sys.argv[1])
