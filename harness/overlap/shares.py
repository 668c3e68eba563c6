"""How much of a run's wording a corpus has, given the counts of its n-grams."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from harness.analysis.groups import ScoredRun
from harness.core.records import JUDGE, Item, Outputs
from harness.core.text import match_key, tidy
from harness.judges.interface import CREDIT
from harness.overlap.queries import BUCKETS, MOST_WORDS, NORMALIZED, SIZES, bucket_of, words
from harness.overlap.scan import Scope
from harness.overlap.wording import Counts, Wording, nouns_of
from harness.people.studies import unit_of
from harness.people.tally import tallies
from harness.store.votes import Ballots
from harness.store.workspace import Workspace

PEOPLE = "people"
_VERDICTS = {1.0: "correct", 0.0: "incorrect", 0.5: "tied"}


@dataclass(frozen=True)
class Paraphrase:
    compound: str
    paraphrase: str
    longest_span: str
    correct: bool | None
    """The verdict, unless there is none or it is tied."""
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
    """The shares of n-grams in `all` the texts, in the distinct `correct` and `incorrect` ones, and in `references`."""
    compounds: Counts
    """How often each compound occurs."""
    paraphrases: Sequence[Paraphrase]
    any_spelling: bool
    """Whether `compounds` covers every case, number and spelling. Counts that an earlier release stored do not."""
    judged_by: str | None
    """Whose verdicts these are: "people", or a model judge."""
    verdicts: Mapping[str, int]
    """How many of the distinct answers are `correct`, `incorrect`, `tied` and `unjudged`."""
    testable: Mapping[str, Sequence[Wording]] = field(repr=False)
    """The distinct texts of each of the `groups` that can show copying."""
    scored: ScoredRun = field(repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        own = {key: value for key, value in vars(self).items() if key not in ("testable", "scored")}
        return own | {"paraphrases": list(map(asdict, self.paraphrases))}


def texts_of(outputs: Outputs, references: bool) -> set[str]:
    return {text for item, given in outputs for text in (*given, *(item.references if references else ()))}


def spans(texts: Iterable[str], normalize: bool) -> set[str]:
    """Every span of 2 to 13 words."""
    split = [words(text, normalize) for text in texts]
    return {span for tokens in split for size in range(2, MOST_WORDS + 1) for span in _ngrams(tokens, size)}


def compound_key(item: Item) -> str:
    """Where a run's counts hold a compound's count in any spelling. No n-gram has a tab."""
    return f"compound\t{item.id}"


class Shares:
    """What the counts in one corpus say of runs."""

    def __init__(self, store: Workspace, scope: Scope, counts: Counts) -> None:
        self._store, self._scope, self._counts = store, scope, counts
        self._normalize, self._tallies = scope.tokens == NORMALIZED, tallies(store)
        self._references: dict[str, tuple[dict[str, Any], list[Wording]]] = {}
        self._votes: dict[str, tuple[str, bool]] = {}
        """By unit, people's verdict and whether it is provisional. The latest study with enough votes decides."""
        for tally in self._tallies:
            for unit in tally.labels:
                is_early, majority = not tally.has_enough_votes(unit), tally.majority(unit)
                if majority is not None and (not is_early or self._votes.get(unit, ("", True))[1]):
                    self._votes[unit] = _VERDICTS[majority], is_early

    def of(self, scored: ScoredRun) -> RunOverlap:
        run, outputs, counts = scored.run, scored.result.outputs, self._counts
        judged_by, verdicts = self._verdicts(scored)
        rows, distinct, compounds = [], {}, {}
        for item, texts in outputs:
            as_typed = counts.get(" ".join(words(item.input, self._normalize)))  # An earlier release stored only this.
            compounds[item.input] = counts.get(compound_key(item), as_typed)
            for text in texts:
                verdict, is_early = verdicts.get(unit := unit_of(item, text).id, ("unjudged", False))
                distinct[unit] = item, text, verdict, is_early
                correct = {"correct": True, "incorrect": False}.get(verdict)
                rows.append(Paraphrase(item.input, text, self._longest_span(text), correct, is_early))
        language = scored.result.language
        groups = {"all": self._group([(item, text) for item, texts in outputs for text in texts], language)}
        for kind in ("correct", "incorrect"):
            if own := [each for each in distinct.values() if each[2] == kind]:
                groups[kind] = self._group([each[:2] for each in own], language)
                groups[kind][0]["provisional"] = sum(is_early for *_, is_early in own)
        references = [(item, text) for item, _ in outputs for text in item.references if self._scope.shards]
        if references and (items := run.item_set.items_hash) not in self._references:
            self._references[items] = self._group(references, language)
        groups |= {"references": self._references[items]} if references else {}
        said = Counter(verdict for _, _, verdict, _ in distinct.values())
        return RunOverlap(
            run=run.id,
            name=run.name,
            task=run.task,
            data=run.provenance.data.name,
            items=run.item_set.items_hash,
            groups={kind: summary for kind, (summary, _) in groups.items()},
            compounds=compounds,
            paraphrases=rows,
            any_spelling=all(compound_key(item) in counts for item, _ in outputs),
            judged_by=judged_by,
            verdicts={kind: said[kind] for kind in ("correct", "incorrect", "tied", "unjudged")},
            testable={kind: wordings for kind, (_, wordings) in groups.items()},
            scored=scored,
        )

    def _verdicts(self, scored: ScoredRun) -> tuple[str | None, Mapping[str, tuple[str, bool]]]:
        """People's, or else the judge's. Votes on texts that the run only shares with others do not replace a judge."""
        units = (unit_of(item, text).id for item, texts in scored.result.outputs for text in texts)
        is_in_a_study = any(scored.run.id in each.runs for each in self._tallies)
        judge = scored.newest_scores.get(JUDGE)
        if (is_in_a_study or not judge) and not self._votes.keys().isdisjoint(units):
            return PEOPLE, self._votes
        if not judge:
            return None, {}
        answers = Ballots(self._store).model_verdicts(judge.signature)
        clear = {unit: (_VERDICTS[CREDIT[said]], False) for unit, said in answers.items() if said in CREDIT}
        return judge.signed.judge, clear

    def _group(self, texts: Sequence[tuple[Item, str]], language: str) -> tuple[dict[str, Any], list[Wording]]:
        """The figures for some texts, and the distinct ones among them that can be tested.

        Those have three words or more. One that has no noun and is given for several compounds is only a formula.
        """
        nouns = {item.id: nouns_of(item, language == "en") for item in {item.id: item for item, _ in texts}.values()}
        distinct = {(match_key(item.input), tidy(text)): item for item, text in texts}
        uses, testable = Counter(text for _, text in distinct), []
        for (_, text), item in distinct.items():
            wording = Wording.of(item, text, nouns[item.id], self._counts, self._normalize)
            testable += [wording] if wording.found(True) or (wording.ngrams and uses[text] == 1) else []
        summary = self._shares([text for _, text in texts]) | {"distinct": len(distinct), "testable": len(testable)}
        for name, is_about in (("about", True), ("generic", False)):
            found = [each for text in testable for each in text.found(is_about)]
            summary[name] = {"ngrams": len(found), "found": _percent(sum(found), len(found))}
        verbatim = _percent(sum(text.is_verbatim for text in testable), len(testable))
        return summary | {"found_verbatim": verbatim}, testable

    def _shares(self, texts: Sequence[str]) -> dict[str, Any]:
        """The paper's figure. Shares run from 0 to 100 over all n-grams of all texts, repeats included."""
        split, shares = [words(text, self._normalize) for text in texts], {}
        for size in SIZES:
            found = (self._counts.get(ngram) for tokens in split for ngram in _ngrams(tokens, size))
            buckets = Counter(bucket_of(count) for count in found if count is not None)
            shares[str(size)] = {
                "ngrams": buckets.total(),
                **{b: _percent(buckets[b], buckets.total()) for b in BUCKETS},
            }
        longest = [len(self._longest_span(text).split()) for text in texts]
        whole = _percent(sum(0 < span == len(tokens) for span, tokens in zip(longest, split, strict=True)), len(texts))
        return {"texts": len(texts), "shares": shares, "mean_longest_span": fmean(longest), "found_whole": whole}

    def _longest_span(self, text: str) -> str:
        """Empty if no two neighbouring words occur together."""
        tokens = words(text, self._normalize)
        stretches = (span for size in range(min(MOST_WORDS, len(tokens)), 1, -1) for span in _ngrams(tokens, size))
        return next(filter(self._counts.get, stretches), "")


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


def _ngrams(tokens: Sequence[str], size: int) -> Iterator[str]:
    return (" ".join(tokens[at : at + size]) for at in range(len(tokens) - size + 1))
