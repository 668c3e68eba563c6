"""How much of a run's wording a corpus has, given the counts of its n-grams."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import product
from typing import Any, NamedTuple

from harness.analysis.groups import ScoredRun
from harness.core.records import JUDGE, Item, Outputs
from harness.core.text import capitalised, match_key
from harness.data import wordnet
from harness.judges.interface import CREDIT
from harness.overlap.queries import BUCKETS, MOST_WORDS, NORMALIZED, SIZES, bucket_of, readings, words
from harness.overlap.scan import Scope
from harness.people.studies import unit_of
from harness.people.tally import tallies
from harness.store.votes import Ballots
from harness.store.workspace import Workspace

PEOPLE = "people"
VERBATIM_WORDS = 6
"""A longer answer counts as found word for word if the corpus has so many of its words in a row."""
_VERDICTS = {1.0: "correct", 0.0: "incorrect", 0.5: "tied"}

Counts = Mapping[str, int | None]


class Ngram(NamedTuple):
    size: int
    occurrences: int
    """Of the words exactly as they stand, as the paper counts them."""
    is_found: bool
    """Whether the corpus has it in any of its text's `_forms`."""
    is_about: bool
    """Whether it holds one of the compound's nouns. Otherwise it is generic."""


@dataclass(frozen=True)
class Wording:
    """One text on one compound."""

    compound: str
    ngrams: Sequence[Ngram]
    longest_span: str
    """Its longest stretch that the corpus has. It is empty if no two neighbouring words occur together."""
    is_whole: bool
    is_verbatim: bool

    @property
    def is_testable(self) -> bool:
        """Whether it has three words or more, with a noun of the compound among them."""
        return any(each.is_about for each in self.ngrams)

    def found(self, about: bool, size: int | None = None) -> list[bool]:
        return [each.is_found for each in self.ngrams if each.is_about == about and size in (None, each.size)]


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
    distinct: Mapping[str, Sequence[Wording]] = field(repr=False)
    """The texts of each of the `groups`, without repeats."""
    scored: ScoredRun = field(repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        own = {key: value for key, value in vars(self).items() if key not in ("distinct", "scored")}
        return own | {"paraphrases": list(map(asdict, self.paraphrases))}


def spans(outputs: Outputs, normalize: bool, is_scan: bool) -> set[str]:
    """What must be counted for a run. A service is asked for one at a time, so it gets only the answers as they are."""
    texts = {text for item, given in outputs for text in (*given, *(item.references if is_scan else ()))}
    found = {" ".join(words(item.input, normalize)) for item, _ in outputs}
    for tokens in (words(text, normalize) for text in texts):
        found.update(span for size in range(2, MOST_WORDS + 1) for span in _ngrams(tokens, size))
        forms = _forms(tokens) if is_scan and not normalize else []
        found.update(span for form in forms for size in (*SIZES, VERBATIM_WORDS) for span in _ngrams(form, size))
    return found - {""}


def _forms(tokens: Sequence[str]) -> list[Sequence[str]]:
    """A text as it is, and as running text would have it: with or without a first capital and a full stop."""
    if len(tokens) < SIZES[0] or not (last := tokens[-1].rstrip(".")):
        return [tokens]
    ends = product((tokens[0].lower(), capitalised(tokens[0])), (last, f"{last}."))
    return [tokens, *([first, *tokens[1:-1], end] for first, end in ends)]


def compound_key(item: Item) -> str:
    """Where a run's counts hold a compound's count in any spelling. No n-gram has a tab."""
    return f"compound\t{item.id}"


class Shares:
    """What the counts in one corpus say of runs."""

    def __init__(self, store: Workspace, scope: Scope, counts: Counts) -> None:
        self._store, self._scope, self._counts = store, scope, counts
        self._wordings: dict[tuple[str, str], Wording] = {}
        self._tallies = tallies(store)
        self._votes: dict[str, tuple[str, bool]] = {}
        """By unit, people's verdict and whether it is provisional. The latest study with enough votes decides."""
        for tally in self._tallies:
            for unit in tally.labels:
                is_early, majority = not tally.has_enough_votes(unit), tally.majority(unit)
                if majority is not None and (not is_early or self._votes.get(unit, ("", True))[1]):
                    self._votes[unit] = _VERDICTS[majority], is_early

    def of(self, scored: ScoredRun) -> RunOverlap:
        run, outputs, counts = scored.run, scored.result.outputs, self._counts
        rows, every, distinct, references, compounds = [], [], {}, list[tuple[Wording, str]](), {}
        judged_by, verdicts = self._verdicts(scored)
        for item, texts in outputs:
            as_typed = counts.get(" ".join(words(item.input, self._scope.tokens == NORMALIZED)))
            compounds[item.input] = counts.get(compound_key(item), as_typed)  # An earlier release stored only that.
            nouns = _nouns(item, scored.result.language == "en")
            for text in texts:
                verdict, is_early = verdicts.get(unit := unit_of(item, text).id, ("unjudged", False))
                every.append(wording := self._wording(item, text, nouns))
                distinct[unit] = wording, verdict, is_early
                correct = {"correct": True, "incorrect": False}.get(verdict)
                rows.append(Paraphrase(item.input, text, wording.longest_span, correct, is_early))
            references += [(self._wording(item, text, nouns), text) for text in item.references if self._scope.shards]
        once = {"all": [wording for wording, _, _ in distinct.values()]}
        groups = {"all": _summary(every)}
        for kind in ("correct", "incorrect"):
            if own := [(wording, is_early) for wording, verdict, is_early in distinct.values() if verdict == kind]:
                once[kind] = [wording for wording, _ in own]
                groups[kind] = _summary(once[kind]) | {"provisional": sum(is_early for _, is_early in own)}
        if references:
            once["references"] = list({(each.compound, text): each for each, text in references}.values())
            groups["references"] = _summary([each for each, _ in references])
        said = Counter(verdict for _, verdict, _ in distinct.values())
        return RunOverlap(
            run=run.id,
            name=run.name,
            task=run.task,
            data=run.provenance.data.name,
            items=run.item_set.items_hash,
            groups=groups,
            compounds=compounds,
            paraphrases=rows,
            any_spelling=all(compound_key(item) in counts for item, _ in outputs),
            judged_by=judged_by,
            verdicts={kind: said[kind] for kind in ("correct", "incorrect", "tied", "unjudged")},
            distinct=once,
            scored=scored,
        )

    def _verdicts(self, scored: ScoredRun) -> tuple[str | None, Mapping[str, tuple[str, bool]]]:
        """People's, or else the judge's. Votes on texts that the run only shares with others do not replace a judge."""
        units = (unit_of(item, text).id for item, texts in scored.result.outputs for text in texts)
        judge, is_in_a_study = (
            scored.newest_scores.get(JUDGE),
            any(scored.run.id in each.runs for each in self._tallies),
        )
        if (is_in_a_study or not judge) and not self._votes.keys().isdisjoint(units):
            return PEOPLE, self._votes
        if not judge:
            return None, {}
        answers = Ballots(self._store).model_verdicts(judge.signature)
        clear = {unit: (_VERDICTS[CREDIT[said]], False) for unit, said in answers.items() if said in CREDIT}
        return judge.signed.judge, clear

    def _wording(self, item: Item, text: str, nouns: set[str]) -> Wording:
        """Runs on the same data share their references, so each text is looked at once."""
        if known := self._wordings.get((item.id, text)):
            return known
        tokens = words(text, self._scope.tokens == NORMALIZED)
        is_noun = [not nouns.isdisjoint(re.findall(r"\w+", match_key(token))) for token in tokens]

        def counted(size: int) -> Iterator[Ngram]:
            in_each_form = zip(*(map(self._counts.get, _ngrams(form, size)) for form in _forms(tokens)), strict=True)
            for at, counts in enumerate(in_each_form):
                if counts[0] is not None:
                    yield Ngram(size, counts[0], any(counts), any(is_noun[at : at + size]))

        stretches = (span for size in range(min(MOST_WORDS, len(tokens)), 1, -1) for span in _ngrams(tokens, size))
        longest = next(filter(self._counts.get, stretches), "")
        verbatim = counted(max(SIZES[0], min(VERBATIM_WORDS, len(tokens))))
        wording = self._wordings[item.id, text] = Wording(
            compound=match_key(item.input),
            ngrams=[ngram for size in SIZES for ngram in counted(size)],
            longest_span=longest,
            is_whole=0 < len(longest.split()) == len(tokens),
            is_verbatim=any(each.is_found and each.is_about for each in verbatim),
        )
        return wording


def _nouns(item: Item, is_english: bool) -> set[str]:
    """The compound's words in either number. A short one in the middle is no noun, as in "pomme de terre"."""
    found = readings(item, is_english)
    found = found if found and len(found[0]) == 1 else found[:1]
    parts = {part for each in found for at, part in enumerate(each) if len(part) > 2 or at in (0, len(each) - 1)}
    nouns = {max(re.findall(r"\w+", match_key(part)), key=len, default="") for part in parts}
    return {form for noun in nouns for form in wordnet.number_forms(noun)} if is_english else nouns


def _summary(texts: Sequence[Wording]) -> dict[str, Any]:
    """Shares run from 0 to 100, over all the n-grams of all the texts."""
    buckets = Counter((each.size, bucket_of(each.occurrences)) for text in texts for each in text.ngrams)
    shares, testable = {}, sum(text.is_testable for text in texts)
    for size in SIZES:
        total = sum(buckets[size, bucket] for bucket in BUCKETS)
        shares[str(size)] = {"ngrams": total, **{each: _percent(buckets[size, each], total) for each in BUCKETS}}
    about, generic = ([each for text in texts for each in text.found(is_about)] for is_about in (True, False))
    return {
        "texts": len(texts),
        "shares": shares,
        "about": {"ngrams": len(about), "found": _percent(sum(about), len(about))},
        "generic": {"ngrams": len(generic), "found": _percent(sum(generic), len(generic))},
        "testable": testable,
        "found_verbatim": _percent(sum(text.is_verbatim for text in texts), testable),
        "mean_longest_span": sum(len(text.longest_span.split()) for text in texts) / len(texts),
        "found_whole": _percent(sum(text.is_whole for text in texts), len(texts)),
    }


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None


def _ngrams(tokens: Sequence[str], size: int) -> Iterator[str]:
    return (" ".join(tokens[at : at + size]) for at in range(len(tokens) - size + 1))
