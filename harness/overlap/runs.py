"""Looking up runs' n-grams, or a list of them, in a corpus."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness.analysis.names import RunNames
from harness.core.errors import InputError
from harness.core.options import Options
from harness.overlap import scan
from harness.overlap.queries import CorpusCounts, compound_key, queries_for, read_ngrams
from harness.overlap.scan import ScanSettings, Scope
from harness.people.studies import require_texts, unit_of
from harness.people.tally import Verdict, human_verdicts
from harness.runs.result import Result
from harness.runs.stored import NamedRuns, RunName
from harness.store.counts import NgramCounts
from harness.store.workspace import Workspace
from harness.tables.reader import FileOptions
from harness.tables.writing import check_outputs, csv_text, write_files

# How much of a run's text a corpus has.


@dataclass(frozen=True)
class Paraphrase:
    compound: str
    paraphrase: str
    longest_span: str
    """Its longest stretch of words that the corpus has."""
    correct: bool | None
    """People's verdict, if there is one."""
    provisional: bool = False
    """No more than half of the votes for that verdict are in."""


@dataclass(frozen=True)
class RunOverlap:
    run: str
    name: str
    task: str
    data: str
    items: str
    """A hash of the run's items. Runs that share it have the same compounds and references."""
    groups: Mapping[str, Mapping[str, Any]]
    """The shares of n-grams in `all` the texts, in the `correct` and `incorrect` ones, and in the `references`."""
    compounds: Mapping[str, int | None]
    """How often each compound occurs."""
    paraphrases: Sequence[Paraphrase]
    any_spelling: bool
    """Whether `compounds` covers every case, number and spelling. Counts that an earlier release stored do not."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def run_overlap(
    result: Result, counts: Mapping[str, int | None], scope: Scope, verdicts: Mapping[str, Verdict]
) -> RunOverlap:
    """Only people's verdicts split the outputs into correct and incorrect."""
    found, run = CorpusCounts(counts, scope.tokens == "normalized"), result.run
    rows = []
    for item, texts in result.outputs:
        for text in texts:
            verdict = verdicts.get(unit_of(item, text).id) if verdicts else None
            judged = (verdict.correct, verdict.provisional) if verdict else (None, False)
            rows.append(Paraphrase(item.input, text, found.longest_span(text), *judged))
    groups = {
        "all": [row.paraphrase for row in rows],
        "correct": [row.paraphrase for row in rows if row.correct],
        "incorrect": [row.paraphrase for row in rows if row.correct is False],
        "references": [text for item, _ in result.outputs for text in item.references] if scope.shards else [],
    }
    summaries = {name: found.summary(texts) for name, texts in groups.items() if texts}
    for name, correct in (("correct", True), ("incorrect", False)):
        if name in summaries:
            summaries[name]["provisional"] = sum(row.provisional for row in rows if row.correct is correct)
    return RunOverlap(
        run=run.id,
        name=run.name,
        task=run.task,
        data=run.provenance.data.name,
        items=run.item_set.items_hash,
        groups=summaries,
        compounds={item.input: found.of_compound(item) for item, _ in result.outputs},
        paraphrases=rows,
        any_spelling=all(found.has_spellings(item) for item, _ in result.outputs),
    )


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
    with_references = not scan.is_service(str(corpus))
    queries = {run: queries_for(result.outputs, normalize, with_references) for run, result in results.items()}
    from_runs = sorted(set().union(*queries.values()))
    wanted = {*from_runs, *(ngram for _, ngram in listed)}
    items = {compound_key(item): item for result in results.values() for item, _ in result.outputs}

    with Workspace(named.folder, create=True) as store:
        found = scan.count(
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
            NgramCounts(store).save_overlap(run, scope.key, asdict(scope), {key: counts[key] for key in keys})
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
