"""Looking up runs' n-grams, or a list of them, in a corpus."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness.api.stored import NamedRuns, RunName
from harness.core.errors import InputError
from harness.core.options import Options
from harness.data.file_options import FileOptions
from harness.data.writing import check_outputs, csv_text, write_files
from harness.judgement.studies import require_texts
from harness.judgement.tally import human_verdicts
from harness.overlap import source
from harness.overlap.queries import read_ngrams
from harness.overlap.scan import ScanSettings, Scope
from harness.overlap.shares import compound_key, queries_for
from harness.report.names import RunNames
from harness.report.run_overlap import RunOverlap, run_overlap
from harness.runner.result import Result
from harness.store.counts import Counts
from harness.store.workspace import Workspace

Count = tuple[str, int | None]


@dataclass(frozen=True)
class Overlap:
    scope: Scope
    """What the counts cover, with the caveats that go with them."""
    runs: Sequence[RunOverlap]
    counts: Sequence[Count]
    """Each line of the `ngrams` file with its count, which is None if the service could not be asked for it."""
    names: RunNames = field(default_factory=lambda: RunNames([]), repr=False, compare=False)
    """What the tables call the runs."""

    @property
    def complete(self) -> bool:
        """False if some shards could not be read. Every count is then a lower bound."""
        return not self.scope.failures

    def to_json(self) -> dict[str, Any]:
        return {
            **({"runs": [run.to_json() for run in self.runs]} if self.runs else {}),
            "complete": self.complete,
            "scope": self.scope.to_json(),
            "counts": dict(self.counts),
            "warnings": self.scope.failures,
        }


def count_overlap(
    runs: RunName | Iterable[RunName] = (),
    *,
    corpus: str | Path,
    ngrams: str | Path | None = None,
    output: str | Path | None = None,
    normalize: bool = False,
    shards: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    options: Mapping[str, Any] | None = None,
    workspace: str | Path | None = None,
    read: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> Overlap:
    """Count n-grams in a corpus, as `harness overlap` does. Repeating the call resumes it."""
    if output and Path(output).suffix.lower() != ".csv":
        raise InputError(f"--output {output}: the name must end in .csv")
    if output:
        check_outputs([Path(output)], overwrite)
    settings = ScanSettings(shards, seed, workers, cluster)
    named = NamedRuns.of(runs, workspace)
    with Workspace(named.folder) as store:
        results = {run.id: Result.load(store, run) for run in named.find(store)}
    if not results and not ngrams:
        raise InputError("give the runs to look up, or --ngrams FILE")
    for result in results.values():
        require_texts(result, "look up")
    how = FileOptions(read, {"ngrams": ngrams}).named("ngrams")
    listed = read_ngrams(Path(ngrams), normalize, how) if ngrams else []
    with_references = not source.is_service(str(corpus))
    queries = {run: queries_for(result.outputs, normalize, with_references) for run, result in results.items()}
    from_runs = sorted(set().union(*queries.values()))
    wanted = {*from_runs, *(ngram for _, ngram in listed)}
    items = {compound_key(item): item for result in results.values() for item, _ in result.outputs}

    with Workspace(named.folder, create=True) as store:
        found = source.count(
            store,
            str(corpus),
            settings,
            Options(options),
            ngrams=wanted,
            normalize=normalize,
            compounds=[*items.values()],
        )
        scope = found.scope
        counts = {**found.ngrams, **{key: total.count for key, total in zip(items, found.compounds, strict=True)}}
        for run, own in queries.items():
            keys = [*own, *(compound_key(item) for item, _ in results[run].outputs)]
            Counts(store).save_overlap(run, scope.key, asdict(scope), {key: counts[key] for key in keys})
        verdicts = human_verdicts(store) if results else {}
    rows = [(typed, counts[ngram]) for typed, ngram in listed]
    if output:
        typed = {text for text, _ in listed}
        every = rows + [(ngram, counts[ngram]) for ngram in from_runs if ngram not in typed]
        write_files({Path(output): _as_csv(every, scope)}, overwrite)
    overlaps = [run_overlap(result, counts, scope, verdicts) for result in results.values()]
    return Overlap(scope, overlaps, rows, RunNames([result.run for result in results.values()]))


def _as_csv(rows: list[Count], scope: Scope) -> str:
    """Where shards failed, `count` is empty, so that no program takes a lower bound for a count."""
    note = " ".join(scope.caveats)
    if scope.failures:
        return csv_text(("ngram", "count", "at_least", "note"), ((ngram, None, n, note) for ngram, n in rows))
    if note:
        return csv_text(("ngram", "count", "note"), ((*row, note) for row in rows))
    return csv_text(("ngram", "count"), rows)
