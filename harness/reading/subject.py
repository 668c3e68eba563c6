"""The compound that a reply is about, and the ways in which a sentence restates it before the answer."""

import re
from functools import cached_property, lru_cache

from harness.core.text import has_chinese, match_key

_PLACE = "\ue000"
"""Stands for the compound in a sentence, so that the patterns below need not be compiled for each compound."""
_HEDGES = (
    r"(?:(?:would|could|can|may|might|will|should|most|more|just|also|often|best|here|then|perhaps|\w+ly"
    r"|(?:seems?|appears?) to) )*"
)
_TERM = r"(?:(?:noun[- ])*compound(?: noun| word)?|term|phrase|expression|word|name)"
_MEANS = (
    r"(?:means?|refers? to|describes?|denotes?|signif(?:y|ies)|indicates?|suggests?|impl(?:y|ies)|stands? for"
    rf"|(?:is|are|be) {_HEDGES}(?:paraphrased|rephrased|defined|described|interpreted|understood|read|glossed) as"
    rf"|(?:is|be) (?:an?|the) (?:\w+ )?{_TERM},? (?:(?:that|which) )?{_HEDGES}"
    r"(?:means|meaning|refers to|referring to|describes|describing|used (?:to describe|for)|for))"
)
_ADVERBS = r"(?:(?:simply|just|basically|essentially|literally|probably|(?:most )?likely|typically|usually) )?"
_LINK = rf"(?:,[^,]{{1,60}},| \([^()]{{1,60}}\))? {_HEDGES}(?:{_MEANS}|is|are|be),? {_ADVERBS}"
_ARROW = r"\s*(?:=>?|-+>|→|⇒|[—–]|\s--?\s)\s*"
_CHINESE_LINK = (
    r"(?:这个词语?|一词)?，?(?:通常|一般|可能)?"
    r"(?:的(?:意思|含义)(?:就?是|为)|(?:可以)?(?:理解|解释)为|意思是|指的是|就?是指?|意为|指|表示|即)，?"
)
_NAMED = re.compile(rf"(?P<before>[^{_PLACE}]*){_PLACE}(?:{_LINK}|{_ARROW}|{_CHINESE_LINK})(?P<rest>.+)", re.IGNORECASE)
_BEFORE_THE_NAME = re.compile(
    rf"(?:|.*, |.*\b(?:I|we|one|you)\b.*|.*\b(?:{_TERM}|meaning|interpretation|paraphrase|definition|answer)\b.*"
    r"|所谓|.*复合词)(?:(?:an?|the) )?",
    re.IGNORECASE,
)
_UNNAMED = re.compile(
    rf"(?:.{{0,60}}?(?:,|\bthat|\bthink|\bbut) )?"
    rf"(?:(?:it|this|that|they|people|(?:the|this) {_TERM}) {_HEDGES}{_MEANS},? {_ADVERBS}"
    rf"|(?:the|an?|one|my) (?:[\w-]+ ){{0,3}}(?:paraphrase|answer|meaning|interpretation|reading|definition|guess) "
    rf"{_HEDGES}(?:is|be),? (?:that it(?: is|'s| means| refers to) )?"
    rf"|(?:I|we|you|one)(?:['’]d| would| could| might| can|['’]ll)? (?:say|go with|suggest|(?:paraphrase|rephrase|read"
    rf"|interpret|describe|define|put) (?:it|this|that|(?:an? |the )?{_PLACE}) as),? (?:it(?: is|['’]s) )?"
    r"|(?:这个.{0,30}，|它)?(?:的?意思是|指的是|是指|表示))(?P<rest>.+)",
    re.IGNORECASE,
)
_PREDICATE = re.compile(
    r"(?:(?:\w+ly )?(?:\w+ed|made|done|built|held|worn|grown|known|found|meant|given|taken|kept|sold) "
    r"(?:of|from|by|for|to|in|on|at|with|as|out|up|like|when|during|through|using)"
    r"|for|from|of|by|in|on|at|with|not|when|where|about|like)\b",
    re.IGNORECASE,
)


class Subject:
    def __init__(self, compound: str) -> None:
        self.compound = match_key(compound)
        self.words = re.findall(r"\w+", self.compound)

    @cached_property
    def _name(self) -> re.Pattern[str]:
        spelled = r"[\s_-]?".join(map(re.escape, self.words))
        edged = spelled if has_chinese(self.compound) else rf"(?<!\w){spelled}(?:e?s)?(?!\w)"
        return re.compile(rf"[\"“‘'「«]?{edged}(?:,?[\"”’'」»])?", re.IGNORECASE)

    def _marked(self, text: str, count: int = 0) -> str:
        may_occur = self.words and self.words[-1] in text.casefold()
        return self._name.sub(_PLACE, text, count) if may_occur else text

    def is_named_in(self, text: str) -> bool:
        return _PLACE in self._marked(text)

    def is_all_of(self, text: str) -> bool:
        """Whether the text is the compound and nothing else."""
        return bool(re.fullmatch(rf"(?i:an? |the )?{_PLACE}\W*", self._marked(text)))

    def opens(self, text: str) -> bool:
        """Whether the text repeats the compound and then starts anew, as in "dog bed bed for a dog"."""
        marked = self._marked(text, 1)
        return marked.startswith(f"{_PLACE} ") and marked.split()[1].lower() in ("a", "an", "the", self.words[-1])

    def is_one_noun(self, text: str) -> bool:
        return len(self.words) > 1 and match_key(text).strip("\"'“”") in self.words

    def shares_a_noun(self, text: str) -> bool:
        """Whether the text uses one of the compound's nouns, other than by repeating the compound."""
        rest = self._marked(text).casefold()
        if has_chinese(self.compound):
            return any(character in rest for character in self.compound)
        return any(re.search(rf"\b{re.escape(word[: max(4, len(word) - 2)])}", rest) for word in self.words)

    def definition(self, sentence: str) -> str:
        """The P of a sentence such as 'An "X" is P' or "It means P", or nothing."""
        marked = self._marked(sentence, 1)
        named = _NAMED.fullmatch(marked)
        found = named if named and _BEFORE_THE_NAME.fullmatch(named["before"][-200:]) else _UNNAMED.fullmatch(marked)
        if not found or _PREDICATE.match(found["rest"]):  # "X is made of Y" would lose its head noun.
            return ""
        if _PLACE not in found["rest"]:
            return sentence[-len(found["rest"]) :]
        return sentence[found.start("rest") :]  # The compound stands in the rest, so all before it is unchanged.


@lru_cache(maxsize=256)
def subject_of(compound: str) -> Subject:
    return Subject(compound)
