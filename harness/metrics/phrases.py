"""What can be told about an English paraphrase from its words alone, for `meaning` and the local judge."""

import re
from dataclasses import dataclass
from functools import cache, cached_property

from harness.core.records import Item
from harness.core.text import has_chinese, tidy
from harness.metrics.rouge_l import words
from harness.metrics.word_lists import is_word_list, word_set
from harness.reading.subject import subject_of

_EMPTY_IDIOM = re.compile(
    r"\b(?:(?:(?:has|have|having) )?(?:something )?to do with"
    r"|(?:relat|associat|connect|link|pertain|concern)(?:e|es|s|ed|ing)? (?:to|with))\b"
)
_EMPTY_WORDS = word_set(
    "a an the some it this that which is are means of s and or kind type sort form thing something related "
    "associated concerning concerns regarding involving involves"
)
"""Words that put two nouns side by side and name no relation between them."""
_NEGATION = re.compile(r"\b(?:not?|never|nor|neither|hardly|wrong|false|incorrect)\b|n['’]t\b", re.IGNORECASE)
_LABEL = re.compile(r"(?P<label>[^:：]{1,40})[:：]\s*(?P<rest>.+)")
_OPENING = re.compile(r"^(?:(?:it is|it['’]s|this is|they are) )?(?:(?:an?|the) )?", re.IGNORECASE)
_WRAPPING = " \"'“”‘’*`.。"
_ALTERNATIVE = (
    r"(?:[,;|/?.)]|\s-|\b(?:or|and|vs|as well as))\s+(?:(?:or|and|else|maybe|perhaps|\w+ly) )*(?:(?:an?|the) )?"
)
_MOST_READINGS = 8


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
        if _NEGATION.search(whole.removesuffix(text)):
            text = whole
        return _OPENING.sub("", text.strip(_WRAPPING)) or whole

    @cached_property
    def relation(self) -> str:
        """The words apart from the compound's own, in lower case."""
        own = _echo_of(self.item.input)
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
        """Whether it only repeats the nouns, as "HEAD of MODIFIER" and "HEAD related to MODIFIER" do."""
        return _EMPTY_WORDS.issuperset(words(_EMPTY_IDIOM.sub(" ", self.relation)))

    @property
    def is_word_list(self) -> bool:
        """Whether it strings words together and states nothing, as "dust, clean, air" and "of for in by" do."""
        modifier, head = (noun_forms(noun.lower()) for noun in nouns_of(self.item))
        whole = tidy(self.written).strip(_WRAPPING)
        has_article = _OPENING.sub("", whole) != whole
        return is_word_list(self.text, modifier, head, has_article=has_article)

    @cached_property
    def readings(self) -> list[str]:
        """The text, split wherever the head noun starts another phrase, as in "bed for a dog, or bed made of dogs"."""
        head = nouns_of(self.item)[1].lower()
        pattern = rf"{_ALTERNATIVE}(?=(?:{'|'.join(map(re.escape, sorted(noun_forms(head))))}) \w)"
        texts = re.split(pattern, self.text, maxsplit=_MOST_READINGS - 1, flags=re.IGNORECASE)
        parts = [Phrase(self.item, text.strip(" ,;")) for text in texts]
        stated = [part.text for part in parts if len(parts) > 1 and not part.is_empty]
        return list(dict.fromkeys(stated)) if len(stated) > 1 else [self.text]
