from typing import TYPE_CHECKING

from harness.cli import common
from harness.cli.common import Output
from harness.cli.terminal import table
from harness.core.provenance import BY_OTHERS

if TYPE_CHECKING:
    from harness.core.records import Score
    from harness.runner.result import Result

_FIELDS = ("run", "name", "task", "model", "data", "split", "created", "complete", "counts", "scores")


def command(workspace: common.WorkspaceDir = None) -> Output:
    """List the stored runs, oldest first."""
    from harness.runner.result import Result
    from harness.store.workspace import Workspace

    with Workspace(workspace) as store:
        results = [Result.load(store, run) for run in store.runs()]
        if not results:
            return Output({"runs": []}, f"No runs in {store.db.folder}. `harness run` makes one.")
    rows = [["run", "task", "data", "name", "samples", "suspect", "state", "scores"]]
    for result in results:
        run, samples = result.run, str(result.counts["samples"])
        suspect = str(result.counts["suspect"]) if result.counts_suspects else "-"
        scores = [_score(name, s) for name, s in result.scores.items() if not (s.coverage_of or s.part_of)]
        data = f"{run.provenance.data.name}/{run.exam.split}"
        rows.append([run.id, run.task, data, run.name, samples, suspect, _state(result), ", ".join(scores[:4])])
    whole = [result.to_json() for result in results]
    return Output({"runs": [{field: each[field] for field in _FIELDS} for each in whole]}, table(rows))


def _state(result: "Result") -> str:
    run, states = result.run, ["complete" if result.complete else "INCOMPLETE"]
    states += [f"limit {run.exam.limit}"] if run.exam.limit else []
    states += [f"limit seed {seed}"] if run.exam.limit and (seed := run.provenance.limit_seed) is not None else []
    states += [f"fresh {run.take}"] if run.take else []
    states += [BY_OTHERS] if run.provenance.citation else []
    return ", ".join([*states, *run.reading_labels])


def _score(name: str, score: "Score") -> str:
    from harness.core.records import JUDGE
    from harness.judgement.judges import judge_name

    notes = ", ".join(filter(None, [judge_name(score.signature) if name == JUDGE else "", score.caveat]))
    return f"{name} {score.value:.4g}" + (f" ({notes})" if notes else "")
