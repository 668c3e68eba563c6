"""meaning = entailment x specificity, for each output. docs/scores.md explains and measures it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import cycle, islice
from math import comb
from typing import Any

import numpy as np

from harness.core.errors import InputError
from harness.core.extras import require
from harness.core.languages import require_english
from harness.core.options import Options
from harness.core.records import MEANING, AboutScore, Item, Match, Outputs, Score, digest
from harness.core.stats import Floats
from harness.core.text import match_key
from harness.data.compounds import load_compounds
from harness.local.measuring import MeasuringNetwork
from harness.metrics.phrases import HEAD, LINK_WORD, MODIFIER, Phrase, WordLists, nouns_of
from harness.metrics.scorer import Scorer, mean_score

_VERSION = 2
"""Raise it with any change here or in phrases.py that could alter a value."""
WEIGHTS: Mapping[str, Mapping[str, float]] = {
    "entailment": {"bias": -7.04, "log_odds": 0.67, "similarity": 8.37},
    "specificity": {
        "bias": 2.74,
        "foils_beaten": 7.63,
        "log_odds": 0.53,
        "stock": -1.32,
        "vague": -20.49,
        "held": 8.22,
        "turned_round": -12.16,
        "repeats": -6.11,
    },
}
"""Each part is a logistic function of these signs. scripts/fit_meaning.py fits the weights to labelled answers."""
_ITEMS_AT_ONCE = 500
NLI = "cross-encoder/nli-deberta-v3-base"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_DRAWN = 8
"""Closeness is the best cosine to be expected among this many references, so that having more is no advantage."""
_TIE = 1e-6
_GENERIC = (
    "of", "for", "used for", "in", "with", "that has", "meant for", "from", "related to", "that is used for",
    "that is about",
)  # fmt: skip
"""Relations that could be said of almost any compound."""
STOCK = (*_GENERIC, "made of", "by", "found in", "caused by")
"""Examples of the links that a system might try without knowing the compound."""
VAGUE = (
    "related to", "associated with", "connected to", "that has to do with", "that is related to", "linked with",
    "something", "a kind of thing", "that is called", "a common term", "a particular type of",
)  # fmt: skip
"""Examples of wording that names no relation at all."""


@dataclass(frozen=True)
class _Verdict:
    """The figures of one output. The defaults are those of a blank."""

    entailment: float = 0.0
    specificity: float = 0.0
    reference: Phrase | None = None
    """The reference that the output was compared with."""
    is_word_list: bool = False
    was_cut: bool = False
    signs: Mapping[str, float] = field(default_factory=dict)
    """What was measured, by the names in WEIGHTS."""

    @property
    def meaning(self) -> float:
        return self.entailment * self.specificity

    def match(self, name: str) -> Match:
        reference = self.reference if name == MEANING else None
        return 100 * getattr(self, name), reference.item.references.index(reference.written) if reference else None


class Meaning(Scorer):
    name = MEANING
    about = AboutScore(
        "Meaning",
        "The percentage of answers that are right, as small models estimate it from the references. A right answer "
        "is true and names its compound's relation, in plain or in rich words.",
        sentences={
            f"v{_VERSION}": "Meaning estimates the share of right paraphrases. It multiplies the chance that a "
            "paraphrase is true by the chance that it names its compound's relation. It takes entailment from {0}, and "
            "embeddings from {1}, and finds lists of words with {2}. Its weights were fitted to model-labelled "
            "paraphrases of NCI's dev compounds and of half of its test compounds."
        },
        parts={
            "entailment": "The first half of Meaning: how likely a paraphrase is to be true, from 0 to 100.",
            "specificity": "The second half of Meaning: how likely it is to name its own compound's relation, from 0 "
            "to 100.",
        },
    )

    def __init__(self, options: Options) -> None:
        require("local", MEANING)
        device = options.get("device", str)
        self._nli = nli_network(options.get("meaning.nli", str, NLI), device)
        self._embedder = embedding_network(options.get("meaning.embedder", str, EMBEDDER), device)
        self._lists = WordLists(device)

    def applies_to(self, item: Item) -> bool:
        return any(text.strip() for text in item.references)

    @property
    def signature(self) -> str:
        remedy = "A judge that knows the language can score the answers, through --judge MODEL"
        require_english(MEANING, self.dataset.language, remedy)
        models = f"nli:{self._nli.label}|embedder:{self._embedder.label}|order:{self._lists.network.label}"
        return f"v{_VERSION}|{models}|foils:{digest([item.id for item in foil_items()], length=8)}"

    def score(self, item: Item, outputs: Sequence[str]) -> Sequence[float]:
        return [verdict.meaning for verdict in self._verdicts([(item, outputs)])[item.id]]

    def signatures(self, outputs: Outputs) -> dict[str, str]:
        return {name: f"{name}|{self.signature}|agg:mean" for name in (MEANING, *WEIGHTS)}

    def score_run(self, outputs: Outputs) -> dict[str, Score]:
        signatures, verdicts, scores = self.signatures(outputs), {}, {}
        for start in range(0, len(outputs), _ITEMS_AT_ONCE):
            verdicts.update(self._verdicts(outputs[start : start + _ITEMS_AT_ONCE]))
        for name, signature in signatures.items():
            matches = {item: [each.match(name) for each in found] for item, found in verdicts.items()}
            score = mean_score(matches, signature)
            scores[name] = score if name == MEANING else replace(score, part_of=MEANING)
        every = [each for found in verdicts.values() for each in found]
        counts = {"only_listing_words": sum(v.is_word_list for v in every), "too_long": sum(v.was_cut for v in every)}
        return scores | {MEANING: replace(scores[MEANING], counts=counts)}

    def _verdicts(self, outputs: Outputs) -> dict[str, list[_Verdict]]:
        """What people wrote is right, and a list of words is wrong. Anything else is as good as its worst reading."""
        wordings = {item.id: Wording(item) for item, _ in outputs}
        found, new = dict[tuple[str, str], _Verdict](), []
        for phrase in (Phrase(item, t) for item, texts in outputs for t in dict.fromkeys(texts) if t.strip()):
            if reference := wordings[phrase.item.id].equal(phrase):
                found[phrase.item.id, phrase.written] = _Verdict(1.0, 1.0, reference)
            else:
                new.append(phrase)
        lists = self._lists.among(phrase for phrase in new if not phrase.is_empty)
        readings = [Phrase(p.item, text) for p in new if p.text not in lists for text in p.readings]
        evidence = iter(self.evidence(readings))
        for phrase in new:
            if phrase.text in lists:
                verdict = _Verdict(is_word_list=True)
            else:
                verdict = min([next(evidence) for _ in phrase.readings], key=lambda each: each.meaning)
            found[phrase.item.id, phrase.written] = replace(verdict, specificity=0.0) if phrase.is_empty else verdict
        return {item.id: [found.get((item.id, text), _Verdict()) for text in texts] for item, texts in outputs}

    def evidence(self, phrases: Sequence[Phrase]) -> list[_Verdict]:
        """What the models make of each phrase."""
        from scipy.special import expit

        if not phrases:
            return []
        items = list({phrase.item.id: phrase.item for phrase in phrases}.values())
        wordings = {item.id: Wording(item) for item in items}
        nearest = [wordings[phrase.item.id].nearest(phrase) for phrase in phrases]
        measured = self._nli.measure(
            [
                (premise, p.text)
                for p, near in zip(phrases, nearest, strict=True)
                for premise in (p.item.input, near.text)
            ]
        )
        ours, theirs = (self._embedder.embed([each.text for each in side]) for side in (phrases, nearest))
        relations = self._embedder.embed([phrase.relation for phrase in phrases])
        stock, vague = ((relations @ self._embedder.embed(examples).T).max(axis=1) for examples in (STOCK, VAGUE))
        beaten, found = self._foils_beaten(phrases, relations, self._relations_of(items)), []
        for at, phrase in enumerate(phrases):
            wording, by_compound, by_reference = wordings[phrase.item.id], measured[2 * at], measured[2 * at + 1]
            signs = {
                "bias": 1.0,
                "log_odds": (by_compound.values[0] + by_reference.values[0]) / 2,
                "similarity": ours[at] @ theirs[at],
                "foils_beaten": beaten[at] ** 2,
                "stock": stock[at],
                "vague": vague[at],
                "held": wording.share_holding(phrase) ** 0.5,
                "turned_round": wording.is_turned_round(phrase),
                "repeats": phrase.repeats_compound,
            }
            entailment, specificity = (
                float(expit(sum(weight * signs[name] for name, weight in part.items()))) for part in WEIGHTS.values()
            )
            found.append(_Verdict(entailment, specificity, nearest[at], was_cut=by_reference.was_cut, signs=signs))
        return found

    def _foils_beaten(self, phrases: Sequence[Phrase], vectors: Floats, own: Mapping[str, Floats]) -> list[float]:
        """For each phrase, the share of foils whose references are less close to its relation than its own are."""
        of_foils = [(match_key(foil.input), _closeness(vectors, self._foils[foil.id])) for foil in foil_items()]
        shares = []
        for at, phrase in enumerate(phrases):
            ours, own_key = _closeness(vectors[at : at + 1], own[phrase.item.id])[0], match_key(phrase.item.input)
            theirs = [closeness[at, : len(ours)] for key, closeness in of_foils if key != own_key]
            shares.append(float(np.mean([ours[len(each) - 1] - each[-1] > _TIE for each in theirs])))
        return shares

    @cached_property
    def _foils(self) -> dict[str, Floats]:
        return self._relations_of(foil_items())

    def _relations_of(self, items: Sequence[Item]) -> dict[str, Floats]:
        """By an item's id, the vectors of its references' distinct relations."""
        relations = {i.id: sorted({Phrase(i, text).relation for text in i.references if text.strip()}) for i in items}
        texts = sorted({text for each in relations.values() for text in each})
        vector_of = dict(zip(texts, self._embedder.embed(texts), strict=True))
        return {key: np.array([vector_of[text] for text in each]) for key, each in relations.items()}


# Entailment: given a compound, or what a person said it means, is a paraphrase true or false?


def nli_network(name: str, device: str | None) -> MeasuringNetwork:
    """It reads a premise and a hypothesis, and gives the log-odds of entailment over contradiction.

    The label "neutral" is left out. A right paraphrase in free wording adds detail, which makes it neutral, and
    counting that against it would reward the references' style.
    """
    return MeasuringNetwork(name, "AutoModelForSequenceClassification", "entailment", _log_odds, device)


def _log_odds(network: Any, _tokenizer: Any, batch: dict[str, Any]) -> Any:
    position = {label.lower(): at for at, label in network.config.id2label.items()}
    if not {"entailment", "contradiction"} <= position.keys():
        raise InputError(f"meaning.nli must have the labels entailment and contradiction, not {', '.join(position)}")
    if network.config.model_type == "deberta-v2" and network.config.relative_attention:
        _drop_unused_distances(network.deberta.encoder, batch["input_ids"].shape[1])
    logits = network(**batch).logits
    return logits[:, position["entailment"]] - logits[:, position["contradiction"]]


def _drop_unused_distances(encoder: Any, tokens: int) -> None:
    """DeBERTa attends to a table of 512 distances between tokens, of which a short input can use only a few.

    Handing it the middle of that table gives the same values in less than half the time.
    """
    table = type(encoder).get_rel_embedding(encoder)
    middle = len(table) // 2
    span = min(tokens, middle)
    encoder.get_rel_embedding = lambda: table[middle - span : middle + span]
    for layer in encoder.layer:
        layer.attention.self.pos_ebd_size = span


# Specificity: with the nouns taken out, is a paraphrase closer to its own compound's references than to others'?


def embedding_network(name: str, device: str | None) -> MeasuringNetwork:
    return MeasuringNetwork(name, "AutoModel", "specificity", _mean_vector, device)


def _mean_vector(network: Any, _tokenizer: Any, batch: dict[str, Any]) -> Any:
    total = network(**batch)[0].sum(dim=1)
    return total / total.norm(dim=1, keepdim=True)


@cache
def foil_items() -> list[Item]:
    """The compounds that every phrase is tried against, so that its value does not depend on the rest of its data.

    They are the starter set's. A crowd writes many generic references and that set has few, so each gets two more.
    """
    generic, foils = cycle(_GENERIC), []
    for item in (item for split in ("train", "dev", "test") for item in load_compounds("starter", split).items):
        modifier, head = nouns_of(item)
        more = [f"{head} {relation} {modifier}" for relation in islice(generic, 2)]
        foils.append(replace(item, references=(*item.references, *more)))
    return foils


def _closeness(vectors: Floats, references: Floats) -> Floats:
    """For each vector (rows), the best cosine to be expected among 1, 2, ... of the references (columns)."""
    best_first = -np.sort(-(vectors @ references.T), axis=1)
    return best_first @ _chances_of_being_best(len(references))


@cache
def _chances_of_being_best(count: int) -> Floats:
    """How likely the reference of each rank (rows) is to be the best of 1, 2, ... that are drawn (columns)."""
    draws = range(1, min(count, _DRAWN) + 1)
    return np.array([[comb(count - 1 - rank, k - 1) / comb(count, k) for k in draws] for rank in range(count)])


class Wording:
    """What the words alone tell about a paraphrase, beside its compound's references.

    Nothing here depends on the references' order, which has no part in a data set's hash.
    """

    def __init__(self, item: Item) -> None:
        written = sorted({text for text in item.references if text.strip()})
        self._references = [Phrase(item, text) for text in written]
        self._uses = Counter(word for each in self._references for word in set(each.skeleton))

    def equal(self, phrase: Phrase) -> Phrase | None:
        """A reference that differs from the phrase only in articles, number and "that is"."""
        return next((each for each in self._references if each.skeleton == phrase.skeleton), None)

    def nearest(self, phrase: Phrase) -> Phrase:
        """The reference that shares the most words with the phrase. Of several, the one in the commonest words."""
        own = set(phrase.skeleton)

        def nearness(reference: Phrase) -> tuple[float, float]:
            theirs = set(reference.skeleton)
            typical = sum(self._uses[word] for word in theirs) / (len(theirs) or 1)
            return len(own & theirs) / (len(own | theirs) or 1), typical

        return max(self._references, key=nearness)

    def share_holding(self, phrase: Phrase) -> float:
        """The share of references that have all its words in order, as "bed made for a dog" has "bed for a dog"."""
        holding = sum(_holds(each.skeleton, phrase.skeleton) for each in self._references)
        return holding / len(self._references) if len(phrase.skeleton) > 2 else 0.0

    def is_turned_round(self, phrase: Phrase) -> bool:
        """Whether it describes the modifier and not the head, as "olives kept in oil" does, and no reference does."""
        return _starts_from_modifier(phrase) and not any(map(_starts_from_modifier, self._references))


def _starts_from_modifier(phrase: Phrase) -> bool:
    """A headline such as "bread cutting knife" does not, since its last word is what it describes."""
    is_headline = phrase.skeleton[-1:] == (HEAD,) and not LINK_WORD.search(phrase.text)
    starts = phrase.skeleton[:1] == (MODIFIER,) and HEAD in phrase.skeleton[2:]
    return starts and not is_headline and not phrase.repeats_compound


def _holds(whole: Sequence[str], part: Sequence[str]) -> bool:
    remaining = iter(whole)
    return all(word in remaining for word in part)
