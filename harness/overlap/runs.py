"""`harness overlap`: look up runs' texts or a list of n-grams in a corpus, and store the counts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.analysis.groups import ScoredRun, load_scored_runs
from harness.analysis.names import RunNames
from harness.core.arguments import public
from harness.core.errors import InputError
from harness.overlap import scan
from harness.overlap.parroting import OverlapTest, conclusion, overlap_tests, parroting
from harness.overlap.queries import read_ngrams, words
from harness.overlap.scan import ScanSettings, Scope
from harness.overlap.shares import RunOverlap, Shares, compound_key, spans, texts_of
from harness.overlap.wording import LOOSE, Counts, loose_ngrams
from harness.runs.result import Result, require_texts
from harness.runs.stored import NamedRuns, RunName
from harness.store.counts import NgramCounts
from harness.store.workspace import Workspace
from harness.tables.memory import Data, as_file
from harness.tables.reader import FileOptions
from harness.tables.writing import check_outputs, csv_text, write_files


@dataclass(frozen=True)
class Overlap:
    scope: Scope
    """What the counts cover, with the caveats that go with them."""
    runs: Sequence[RunOverlap]
    tests: Sequence[OverlapTest]
    conclusion: str
    """One sentence on whether the runs parrot the corpus. It is empty if there are no runs."""
    names: RunNames = field(repr=False, compare=False)
    """What the tables call the runs."""
    counts: Sequence[tuple[str, int | None]] = ()
    """Each line of the `ngrams` file with its count, which is None if the service could not be asked for it."""

    @classmethod
    def of(
        cls, store: Workspace, scope: Scope, runs: Sequence[ScoredRun], counts: Counts, names: RunNames
    ) -> "Overlap":
        found = list(map(Shares(store, scope, counts).of, runs))
        tests = overlap_tests(found, names)
        return cls(scope, found, tests, conclusion(scope, found, tests, names) if runs else "", names)

    @property
    def complete(self) -> bool:
        """False if some shards could not be read. Every count is then a lower bound."""
        return not self.scope.failures

    @property
    def is_exact(self) -> bool:
        """Whether the tests had to make do with counts of the exact words."""
        return any(text.is_exact for run in self.runs for text in run.testable["all"])

    def to_json(self) -> dict[str, Any]:
        signs = parroting(self.runs, self.tests)
        runs = [run.to_json() | {"parrots": run.run in signs} for run in self.runs]
        tests = [test.to_json() for test in self.tests]
        return {
            **({"conclusion": self.conclusion, "tests": tests, "runs": runs} if runs else {}),
            "complete": self.complete,
            "scope": self.scope.to_json(),
            "counts": dict(self.counts),
            "warnings": self.scope.failures,
        }


@public
def count_overlap(
    runs: RunName | Iterable[RunName] = (),
    *,
    corpus: str | Path,
    ngrams: Data | None = None,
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
    settings = ScanSettings(str(corpus), shards, seed, workers, cluster, options)
    if output and Path(output).suffix.lower() != ".csv":
        raise InputError(f"--output {output}: the name must end in .csv")
    if output:
        check_outputs([Path(output)], overwrite)
    ngrams = None if ngrams is None else as_file(ngrams, "ngrams")
    named = NamedRuns.of(runs, workspace)
    with Workspace(named.folder) as store:
        results = {run.id: Result.load(store, run) for run in named.find(store)}
    if not results and not ngrams:
        raise InputError("give the runs to look up, or --ngrams FILE")
    for result in results.values():
        require_texts(result, "look up")
    how = FileOptions(read, {"ngrams": ngrams}).named("ngrams")
    listed = read_ngrams(Path(ngrams), normalize, how) if ngrams else []
    queries, loose = {}, {}
    for run, result in results.items():  # A service is asked for one n-gram at a time, so it is spared the references.
        texts = texts_of(result.outputs, references=not settings.is_service)
        as_typed = {" ".join(words(item.input, normalize)) for item, _ in result.outputs} - {""}
        queries[run], loose[run] = (
            spans(texts, normalize) | as_typed,
            loose_ngrams(() if settings.is_service else texts),
        )
    from_runs = sorted(set().union(*queries.values()))
    wanted = {*from_runs, *(ngram for _, ngram in listed)}
    languages = {run: result.language for run, result in results.items()}
    items = {(run, compound_key(i)): (i, languages[run]) for run in results for i, _ in results[run].outputs}

    with Workspace(named.folder, create=True) as store:
        found = scan.count(store, settings, [*items.values()], wanted, normalize, set().union(*loose.values()))
        scope, counts = found.scope, {run: {key: found.ngrams[key] for key in own} for run, own in queries.items()}
        for (run, key), total in zip(items, found.compounds, strict=True):
            counts[run][key] = total.count
        for run, own in counts.items():
            own |= {LOOSE + ngram: found.loose[ngram] for ngram in loose[run]}
            NgramCounts(store).save_overlap(run, scope.key, asdict(scope), own)
        shown = [result.run for result in results.values()]
        every = {key: count for own in counts.values() for key, count in own.items()}
        overlap = Overlap.of(store, scope, load_scored_runs(store, shown), every, RunNames(shown))
    rows = [(typed, found.ngrams[ngram]) for typed, ngram in listed]
    if output:
        typed = {text for text, _ in listed}
        rest = [(ngram, found.ngrams[ngram]) for ngram in from_runs if ngram not in typed]
        write_files({Path(output): _as_csv(rows + rest, scope)}, overwrite)
    return replace(overlap, counts=rows)


def _as_csv(rows: list[tuple[str, int | None]], scope: Scope) -> str:
    """Where shards failed, `count` is empty, so that no program takes a lower bound for a count."""
    note = " ".join(scope.caveats)
    if scope.failures:
        return csv_text(("ngram", "count", "at_least", "note"), ((ngram, None, n, note) for ngram, n in rows))
    if note:
        return csv_text(("ngram", "count", "note"), ((*row, note) for row in rows))
    return csv_text(("ngram", "count"), rows)
