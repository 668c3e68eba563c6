"""`harness overlap`: look up runs' texts or a list of n-grams, and say how much of each text a corpus has."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness.analysis.names import RunNames
from harness.core.arguments import public
from harness.core.errors import InputError
from harness.core.records import Item, Outputs
from harness.overlap import scan
from harness.overlap.queries import BUCKETS, MOST_WORDS, NORMALIZED, SIZES, bucket_of, read_ngrams, words
from harness.overlap.scan import ScanSettings, Scope
from harness.people.studies import unit_of
from harness.people.tally import Verdict, human_verdicts
from harness.runs.result import Result, require_texts
from harness.runs.stored import NamedRuns, RunName
from harness.store.counts import NgramCounts
from harness.store.workspace import Workspace
from harness.tables.memory import Data, as_file
from harness.tables.reader import FileOptions
from harness.tables.writing import check_outputs, csv_text, write_files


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


@dataclass(frozen=True)
class Overlap:
    scope: Scope
    """What the counts cover, with the caveats that go with them."""
    runs: Sequence[RunOverlap]
    counts: Sequence[tuple[str, int | None]]
    """Each line of the `ngrams` file with its count, which is None if the service could not be asked for it."""
    names: RunNames = field(repr=False, compare=False)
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
    queries = {run: _queries(result.outputs, normalize, not settings.is_service) for run, result in results.items()}
    from_runs = sorted(set().union(*queries.values()))
    wanted = {*from_runs, *(ngram for _, ngram in listed)}
    languages = {run: result.language for run, result in results.items()}
    items = {(run, _compound_key(i)): (i, languages[run]) for run in results for i, _ in results[run].outputs}

    with Workspace(named.folder, create=True) as store:
        found = scan.count(store, settings, [*items.values()], wanted, normalize)
        scope, counts = found.scope, {run: {key: found.ngrams[key] for key in own} for run, own in queries.items()}
        for (run, key), total in zip(items, found.compounds, strict=True):
            counts[run][key] = total.count
        for run, own in counts.items():
            NgramCounts(store).save_overlap(run, scope.key, asdict(scope), own)
        verdicts = human_verdicts(store) if results else {}
    rows = [(typed, found.ngrams[ngram]) for typed, ngram in listed]
    if output:
        typed = {text for text, _ in listed}
        every = rows + [(ngram, found.ngrams[ngram]) for ngram in from_runs if ngram not in typed]
        write_files({Path(output): _as_csv(every, scope)}, overwrite)
    overlaps = [run_overlap(result, counts[run], scope, verdicts) for run, result in results.items()]
    return Overlap(scope, overlaps, rows, RunNames([result.run for result in results.values()]))


def run_overlap(
    result: Result, counts: Mapping[str, int | None], scope: Scope, verdicts: Mapping[str, Verdict]
) -> RunOverlap:
    """What a run's counts say of it. Only people's verdicts split the outputs into correct and incorrect."""
    run, normalize = result.run, scope.tokens == NORMALIZED
    rows, compounds = [], {}
    for item, texts in result.outputs:
        as_typed = counts.get(" ".join(words(item.input, normalize)))  # An earlier release stored only this count.
        compounds[item.input] = counts.get(_compound_key(item), as_typed)
        for text in texts:
            verdict = verdicts.get(unit_of(item, text).id) if verdicts else None
            judged = (verdict.correct, verdict.provisional) if verdict else (None, False)
            rows.append(Paraphrase(item.input, text, _longest_span(words(text, normalize), counts), *judged))
    groups = {
        "all": [row.paraphrase for row in rows],
        "correct": [row.paraphrase for row in rows if row.correct],
        "incorrect": [row.paraphrase for row in rows if row.correct is False],
        "references": [text for item, _ in result.outputs for text in item.references] if scope.shards else [],
    }
    summaries = {
        name: _summary([words(t, normalize) for t in texts], counts) for name, texts in groups.items() if texts
    }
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
        compounds=compounds,
        paraphrases=rows,
        any_spelling=all(_compound_key(item) in counts for item, _ in result.outputs),
    )


def _summary(texts: Sequence[Sequence[str]], counts: Mapping[str, int | None]) -> dict[str, Any]:
    """Each text is a list of words. Shares run from 0 to 100 over all n-grams of all texts, repeats included."""
    shares = {}
    for size in SIZES:
        found = (counts.get(ngram) for tokens in texts for ngram in _ngrams(tokens, size))
        buckets = Counter(bucket_of(count) for count in found if count is not None)
        total = buckets.total()
        shares[str(size)] = {"ngrams": total, **{b: 100 * buckets[b] / total if total else None for b in BUCKETS}}
    spans = [len(_longest_span(tokens, counts).split()) for tokens in texts]
    whole = sum(0 < span == len(tokens) for span, tokens in zip(spans, texts, strict=True))
    return {
        "texts": len(texts),
        "shares": shares,
        "mean_longest_span": sum(spans) / len(texts),
        "found_whole": 100 * whole / len(texts),
    }


def _longest_span(tokens: Sequence[str], counts: Mapping[str, int | None]) -> str:
    """Empty if no two neighbouring words occur together."""
    spans = (span for size in range(min(MOST_WORDS, len(tokens)), 1, -1) for span in _ngrams(tokens, size))
    return next((span for span in spans if counts.get(span)), "")


def _queries(outputs: Outputs, normalize: bool, references: bool) -> set[str]:
    """Every span of 2 to 13 words of every text, and each compound."""
    texts = {text for item, given in outputs for text in (*given, *(item.references if references else ()))}
    split = [words(text, normalize) for text in texts]
    spans = {span for tokens in split for size in range(2, MOST_WORDS + 1) for span in _ngrams(tokens, size)}
    return (spans | {" ".join(words(item.input, normalize)) for item, _ in outputs}) - {""}


def _ngrams(tokens: Sequence[str], size: int) -> Iterator[str]:
    return (" ".join(tokens[at : at + size]) for at in range(len(tokens) - size + 1))


def _compound_key(item: Item) -> str:
    """Where a run's counts hold a compound's count in any spelling. No n-gram has a tab."""
    return f"compound\t{item.id}"


def _as_csv(rows: list[tuple[str, int | None]], scope: Scope) -> str:
    """Where shards failed, `count` is empty, so that no program takes a lower bound for a count."""
    note = " ".join(scope.caveats)
    if scope.failures:
        return csv_text(("ngram", "count", "at_least", "note"), ((ngram, None, n, note) for ngram, n in rows))
    if note:
        return csv_text(("ngram", "count", "note"), ((*row, note) for row in rows))
    return csv_text(("ngram", "count"), rows)
