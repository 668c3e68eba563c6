"""What can be told about an English paraphrase from its words alone, for `meaning` and the local judge."""

import random
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby, pairwise
from typing import Any

from harness.core.records import Item
from harness.core.stats import exact_mean
from harness.core.text import has_chinese, tidy
from harness.local.measuring import MeasuringNetwork
from harness.metrics.rouge_l import words
from harness.reading.paraphrases import subject_of

_EMPTY_IDIOM = re.compile(
    r"\b(?:(?:(?:has|have|having) )?(?:something )?to do with"
    r"|(?:relat|associat|connect|link|pertain|concern)(?:e|es|s|ed|ing)? (?:to|with))\b"
)
_EMPTY_WORD = re.compile(
    "an?|the|some|it|this|that|which|is|are|means|of|s|and|or|kind|type|sort|form|thing|something|related"
    "|associated|concerning|concerns|regarding|involving|involves"
)
"""Words that put two nouns side by side and name no relation between them."""
_FILLER = re.compile(r"\b(?:an?|the|(?:that|which|who)(?: is| are)?)\b", re.IGNORECASE)
MODIFIER, HEAD = "<modifier>", "<head>"
_NEGATION = re.compile(r"\b(?:not?|never|nor|neither|hardly|wrong|false|incorrect)\b|n['’]t\b", re.IGNORECASE)
_LABEL = re.compile(r"(?P<label>[^:：]{1,40})[:：]\s*(?P<rest>.+)")
_OPENING = re.compile(r"^(?:(?:it is|it['’]s|this is|they are) )?(?:(?:an?|the) )?", re.IGNORECASE)
_WRAPPING = " \"'“”‘’*`.。"
_ALTERNATIVE = (
    r"(?:[,;|/?.)]|\s-|\b(?:or|and|vs|as well as))\s+(?:(?:or|and|else|maybe|perhaps|\w+ly) )*(?:(?:an?|the) )?"
)
LINK_WORD = re.compile(r"(?i)\b(?:of|for|in|on|at|by|to|with|from|about|during|like|an?|the|that|which|who|where)\b")
_MOST_READINGS = 8

_MODEL = "distilbert/distilgpt2"
_WORD = re.compile(r"\w+(?:[-'’]\w+)*")
_TOPICS = re.compile(
    r"(?:[\w-]+ ){0,2}?(?:(?:that|which|is|are|has|have|having|something) )*"
    r"(?:to do with|related to|associated with|(?P<may_be_a_relation>involving|about)):? (?P<topics>.+)"
)
_WORDS_READ, _SHUFFLES = 10, 5
_LEAST_GAIN, _CLEAR_GAIN = 1.5, 4.0
"""In log-likelihood for each word after the second. A list gains about 0 from its order, and a phrase about 5."""
_ALLOWANCE_FOR_THREE = 2.5
"""Three words often read well in several orders, as "thin, crisp cookie" does, so less is asked of them."""


@cache
def noun_forms(noun: str) -> frozenset[str]:
    """The noun, and what English spelling could make its plural or its singular."""
    forms = {noun}
    for one, many in (("", "s"), ("", "es"), ("y", "ies"), ("f", "ves"), ("fe", "ves"), ("man", "men")):
        for old, new in ((one, many), (many, one)):
            if noun.endswith(old):
                forms.add(noun.removesuffix(old) + new)
    return frozenset(forms)


@cache
def _echo_of(compound: str) -> re.Pattern[str]:
    """Matches a word that only repeats the nouns, as "filters", "airfilter" and "airlike" do."""
    forms = sorted(frozenset().union(*map(noun_forms, words(compound))) - {""})
    return re.compile(rf"(?:{'|'.join(map(re.escape, forms))}){{1,4}}(?:ness|ish|like)?")


def nouns_of(item: Item) -> tuple[str, str]:
    """The modifier and the head."""
    modifier, _, head = item.input.rpartition(" ")
    return str(item.meta.get("modifier") or modifier), str(item.meta.get("head") or head)


@dataclass(frozen=True)
class Phrase:
    """An output or a reference, as something that is said about one compound."""

    item: Item
    written: str

    @cached_property
    def text(self) -> str:
        """The phrase without a label, a restated compound, an article or a full stop. A negation is never dropped."""
        subject, whole = subject_of(self.item.input), tidy(self.written).strip(_WRAPPING)
        text = whole
        if (found := _LABEL.fullmatch(text)) and not subject.shares_a_noun(found["label"]):
            text = found["rest"]
        text = subject.definition(text) or text
        name = re.escape(self.item.input)
        text = re.sub(rf"(?i)^(?:the )?(?:noun compound )?{name} (?:as |(?=\b{name.split()[-1]} ))", "", text)
        if _NEGATION.search(whole.removesuffix(text)):
            text = whole
        return _OPENING.sub("", text.strip(_WRAPPING)) or whole

    @cached_property
    def relation(self) -> str:
        """The words apart from the compound's own, in lower case."""
        is_closed = len(words(self.item.input)) == 1
        own = _echo_of(" ".join((self.item.input, *nouns_of(self.item))) if is_closed else self.item.input)
        return " ".join(word for word in words(self.text) if not own.fullmatch(word))

    def about(self, modifier: str, head: str) -> str:
        """The text with another compound's nouns in the place of its own. This also works on Chinese."""
        swaps = {
            form: new
            for old, new in zip(nouns_of(self.item), (modifier, head), strict=True)
            for form in ([old] if has_chinese(old) else noun_forms(old.lower()))
            if old
        }
        nouns = "|".join(map(re.escape, sorted(swaps, key=lambda form: (-len(form), form))))
        pattern = nouns if has_chinese(self.item.input) else rf"\b(?:{nouns})\b"
        return re.sub(pattern, lambda found: swaps.get(found[0].lower(), found[0]), self.text, flags=re.IGNORECASE)

    @property
    def is_empty(self) -> bool:
        """Whether it only repeats the nouns, as "HEAD related to MODIFIER" and "typical MODIFIER HEAD" do."""
        is_echo = self.repeats_compound and len(self.skeleton) <= 3
        return is_echo or all(map(_EMPTY_WORD.fullmatch, words(_EMPTY_IDIOM.sub(" ", self.relation))))

    @property
    def repeats_compound(self) -> bool:
        return (MODIFIER, HEAD) in pairwise(self.skeleton)

    @cached_property
    def skeleton(self) -> tuple[str, ...]:
        """The words without articles, plural endings and "that is". The nouns become MODIFIER and HEAD."""
        slots = {
            form: slot
            for slot, noun in zip((MODIFIER, HEAD), nouns_of(self.item), strict=True)
            for word in words(noun)
            for form in noun_forms(word)
        }
        found = [slots.get(word) or word[:3] + word[3:].removesuffix("s") for word in words(_FILLER.sub("", self.text))]
        return tuple(word for word, _ in groupby(found))

    @property
    def is_plain(self) -> bool:
        """Whether it only links the head to the modifier with a word or two, as "filter used for air" does."""
        return self.is_framed and len(self.skeleton) <= 4

    @property
    def is_framed(self) -> bool:
        """Whether it starts with the head and ends with the modifier."""
        return self.skeleton[:1] + self.skeleton[-1:] == (HEAD, MODIFIER)

    @cached_property
    def readings(self) -> list[str]:
        """Each meaning on offer, as in "bed for a dog, or bed made of dogs" and "bed for, of or made by a dog"."""
        modifier, head = (noun.lower() for noun in nouns_of(self.item))
        links = re.split(r",? or |,? and |, |/", self.text)
        if (
            len(links) > 2
            and self.is_framed
            and all(LINK_WORD.fullmatch(link.rpartition(" ")[2]) for link in links[:-1])
        ):
            return [
                f"{links[0]} {modifier}",
                *(f"{head} {link} {modifier}" for link in links[1:-1]),
                f"{head} {links[-1]}",
            ]
        pattern = rf"{_ALTERNATIVE}(?=(?:{'|'.join(map(re.escape, sorted(noun_forms(head))))}) \w)"
        texts = re.split(pattern, self.text, maxsplit=_MOST_READINGS - 1, flags=re.IGNORECASE)
        parts = [Phrase(self.item, text.strip(" ,;")) for text in texts]
        stated = [part.text for part in parts if len(parts) > 1 and not part.is_empty]
        return list(dict.fromkeys(stated)) if len(stated) > 1 else [self.text]


class WordLists:
    """Tells a string of words from a phrase. An NLI model cannot: it finds any list of words on the topic true.

    A phrase needs its order, and a list does not. So a language model compares a text with shuffles of its words.
    """

    def __init__(self, device: str | None) -> None:
        self.network = MeasuringNetwork(_MODEL, "AutoModelForCausalLM", "word order", _log_likelihood, device)

    def among(self, phrases: Iterable[Phrase]) -> set[str]:
        """The texts that only list words. Most phrases are cleared by one cheap comparison with their reverse."""
        words = {each.text: _WORD.findall(each.text.lower())[:_WORDS_READ] for each in phrases if not each.is_plain}
        lists = set(filter(is_enumeration, words))
        reverses = {text: [own, own[::-1]] for text, own in words.items() if len(own) > 2 and text not in lists}
        doubtful = self._gaining_less(_CLEAR_GAIN, reverses)
        return lists | self._gaining_less(_LEAST_GAIN, {text: _with_shuffles(words[text]) for text in doubtful})

    def _gaining_less(self, gain: float, orders: Mapping[str, Sequence[Sequence[str]]]) -> set[str]:
        """Each text comes with its own order first, and then with others."""
        framed = {text: [(f"It is the {' '.join(order)}.",) for order in own] for text, own in orders.items()}
        inputs = [each for own in framed.values() for each in own]
        likelihood = {each: found.values[0] for each, found in zip(inputs, self.network.measure(inputs), strict=True)}
        found = set()
        for text, (own, *others) in framed.items():
            words, gained = len(orders[text][0]), likelihood[own] - exact_mean([likelihood[each] for each in others])
            if gained < gain * (words - 2) - (_ALLOWANCE_FOR_THREE if words == 3 else 0):
                found.add(text)
        return found


def is_enumeration(text: str) -> bool:
    """Whether it only names topics, as "dust, air, filter" and "filter related to dust" do."""
    if found := _TOPICS.fullmatch(text.lower()):
        text = re.sub(r",? (?:and|or) ", ",", found["topics"])
    sizes = [len(words) for part in re.split("[,;|/]", text) if (words := _WORD.findall(part))]
    longest = max(sizes, default=0)
    fewest = (3 if found["may_be_a_relation"] else 1) if found else 2 + longest
    return longest <= 2 and len(sizes) >= fewest


def _with_shuffles(words: list[str]) -> list[list[str]]:
    rng = random.Random(" ".join(words))
    shuffles = [order for _ in range(4 * _SHUFFLES) if (order := rng.sample(words, len(words))) != words]
    return [words, *(shuffles[:_SHUFFLES] or [words])]


def _log_likelihood(network: Any, _tokenizer: Any, batch: dict[str, Any]) -> Any:
    logits = network(**batch, use_cache=False).logits[:, :-1]
    return (logits.gather(2, batch["input_ids"][:, 1:, None])[..., 0] - logits.logsumexp(dim=2)).sum(dim=1)
