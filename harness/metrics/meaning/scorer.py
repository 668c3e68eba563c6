"""meaning = entailment x (2 x specificity - 1), for each output. docs/meaning.md explains and measures it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.core.errors import UnsupportedLanguageError
from harness.core.options import Options
from harness.core.records import MEANING, Dataset, Item, Match, Outputs, Score
from harness.core.stats import exact_mean, make_score
from harness.metrics.meaning.entailment import Claim, Support, nli_network, supports
from harness.metrics.meaning.specificity import CHANCE, EMBEDDER, Foils, Placement, embedding_network, has_references
from harness.metrics.phrases import Phrase
from harness.metrics.scorer import Scorer

PARTS = ("entailment", "specificity")
_VERSION = 1
"""Raise it with any change here, in phrases.py or in word_lists.py, that could alter a value."""
_NLI = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"


@dataclass(frozen=True)
class _Verdict:
    """The figures of one output. The defaults are those of a blank."""

    entailment: float = 0.0
    specificity: float = 0.0
    reference: int | None = None
    """The position of the reference that supports the output best."""
    is_word_list: bool = False
    was_cut: bool = False

    @property
    def meaning(self) -> float:
        return self.entailment * (self.specificity - CHANCE) / CHANCE + 0.0  # The sum turns -0.0 into 0.0.


class Meaning(Scorer):
    name = MEANING

    def __init__(self, options: Options) -> None:
        device = options.get("device", str)
        self._nli = nli_network(options.get("meaning.nli", str, _NLI), device)
        self._embedder = embedding_network(options.get("meaning.embedder", str, EMBEDDER), device)

    def prepare(self, dataset: Dataset) -> None:
        vars(self).pop("_foils", None)

    def applies_to(self, item: Item) -> bool:
        return has_references(item)

    @property
    def signature(self) -> str:
        if self.dataset.language != "en":
            raise UnsupportedLanguageError(
                "meaning reads only English: no model that was tried tells right Chinese paraphrases from wrong ones "
                "well enough. A judge that knows Chinese can score them, through --judge MODEL"
            )
        return f"v{_VERSION}|nli:{self._nli.label}|embedder:{self._embedder.label}"

    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[float]:
        """Unlike other scorers' values, these run from -1 to 1."""
        return [verdict.meaning for verdict in self._verdicts([(item, outputs)])[0]]

    @cached_property
    def _foils(self) -> Foils:
        return Foils(self._embedder, self.dataset)

    def _signatures(self) -> dict[str, str]:
        return {name: f"{name}|{self.signature}|agg:mean" for name in (MEANING, *PARTS)}

    def _score_run(self, outputs: Outputs) -> dict[str, Score]:
        signatures = self._signatures()
        verdicts = dict(zip((item.id for item, _ in outputs), self._verdicts(outputs), strict=True))
        scores = {}
        for name, signature in signatures.items():
            matches: dict[str, list[Match]] = {
                item: [(100 * getattr(each, name), each.reference if name == MEANING else None) for each in found]
                for item, found in verdicts.items()
            }
            means = {item: exact_mean([value for value, _ in found]) for item, found in matches.items()}
            score = make_score(means, signature, matches=matches)
            scores[name] = replace(score, part_of=MEANING) if name in PARTS else score
        every = [each for found in verdicts.values() for each in found]
        counts = {"only_listing_words": sum(v.is_word_list for v in every), "too_long": sum(v.was_cut for v in every)}
        return scores | {MEANING: replace(scores[MEANING], counts=counts)}

    def _verdicts(self, outputs: Outputs) -> list[list[_Verdict]]:
        groups = [(item, [Phrase(item, t) for t in dict.fromkeys(texts) if t.strip()]) for item, texts in outputs]
        placed = [
            pair
            for (_, phrases), placements in zip(groups, self._foils.place(groups), strict=True)
            for pair in zip(phrases, placements, strict=True)
        ]
        claims = [claim for phrase, place in placed for claim in _claims(phrase, place)]
        support = dict(zip(claims, supports(self._nli, claims), strict=True))
        found = {(phrase.item.id, phrase.written): _verdict(phrase, place, support) for phrase, place in placed}
        return [[found.get((item.id, text), _Verdict()) for text in texts] for item, texts in outputs]


def _verdict(phrase: Phrase, place: Placement, support: Mapping[Claim, Support]) -> _Verdict:
    """Every reading must be supported."""
    if not (found := [support[claim] for claim in _claims(phrase, place)]):
        return _Verdict(specificity=place.specificity, is_word_list=True)
    worst, was_cut = min(found, key=lambda each: each.value), any(each.was_cut for each in found)
    return _Verdict(worst.value, place.specificity, place.references[worst.by], was_cut=was_cut)


def _claims(phrase: Phrase, place: Placement) -> list[Claim]:
    """One for each reading. A list of words claims nothing, unless it is itself a reference."""
    references = tuple(Phrase(phrase.item, phrase.item.references[at]).text for at in place.references)
    if phrase.is_word_list and phrase.text not in references:
        return []
    return [Claim(reading, references) for reading in phrase.readings]
