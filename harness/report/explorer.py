"""The data behind the page's search box: every output, with its score and best reference."""

from typing import Any

from harness.report.ranking import Board
from harness.report.scored_runs import label

MOST_ITEMS = 2000


def explorer_data(board: Board) -> dict[str, Any]:
    """A sample is [text, [score, reference position] for each metric]."""
    rows = [row for row in board.all_rows if row.scored.result.outputs]
    known = {item.id: item for row in rows for item, _ in row.scored.result.outputs}
    items = list(known.values())[:MOST_ITEMS]
    metrics = [n for n in board.main_scores if any(n in row.scores and row.scores[n].matches for row in rows)]
    runs = []
    for row in rows:
        texts = {item.id: outputs for item, outputs in row.scored.result.outputs}
        outputs = []
        for item in items:
            matches = [row.scores[name].matches.get(item.id) if name in row.scores else None for name in metrics]
            outputs.append(
                [
                    [text, *([round(found[at][0], 1), found[at][1]] if found else None for found in matches)]
                    for at, text in enumerate(texts.get(item.id, ()))
                ]
            )
        runs.append({"name": row.name, "outputs": outputs})
    return {
        "title": board.title,
        "metrics": [label(name) for name in metrics],
        "items": [[item.input, item.references] for item in items],
        "left_out": len(known) - len(items),
        "runs": runs,
    }
