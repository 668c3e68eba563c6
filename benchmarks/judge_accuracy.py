"""A judge's accuracy on labelled paraphrases: python -m benchmarks.judge_accuracy MODEL VAL.jsonl TEST.jsonl

The number of examples in the prompt is chosen on the first file, and the figure comes from the second.
"""

import sys
import tempfile
from statistics import fmean

from harness import read_table
from harness.judgement.estimates import clustered_share
from harness.judgement.model_judge import Judge
from harness.store.votes import Unit
from harness.store.workspace import Workspace


def accuracy(store: Workspace, model: str, shots: int, path: str) -> float:
    """An unclear verdict counts as wrong."""
    rows = read_table(path, ["span"]).rows
    truth = {Unit(row.text("span"), row.text("paraphrase")): row.text("label") == "True" for row in rows}
    answers, _ = Judge(model, {"shots": shots}).verdicts(store, list(truth))
    right = {unit: answers[unit.id] == ("yes" if label else "no") for unit, label in truth.items()}
    means = [fmean(ok for unit, ok in right.items() if unit.input == name) for name in {unit.input for unit in truth}]
    share, said = clustered_share(means, len(truth)), list(answers.values())
    print(
        f"{path}, {shots} examples: {share.value:.1%} [{share.low:.1%}, {share.high:.1%}] over {len(means)} compounds "
        f"and {len(truth)} paraphrases, of which {fmean(truth.values()):.0%} are true; "
        f"said yes {said.count('yes')}, no {said.count('no')}, neither {said.count('unclear')}",
        flush=True,
    )
    return share.value


if __name__ == "__main__":
    name, val, test = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder, Workspace(folder, create=True) as workspace:
        accuracy(workspace, name, max((0, 4), key=lambda shots: accuracy(workspace, name, shots, val)), test)
