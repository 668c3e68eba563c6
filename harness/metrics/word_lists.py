"""Telling a string of words from a phrase. An NLI model cannot: it finds any list of words on the topic true.

Models often write headlines, such as "Small rural primary school". So a text counts as a list only on clear signs.
"""

import re
from collections.abc import Callable, Sequence
from itertools import groupby


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PREPOSITIONS = word_set(
    "about above across after against along among around as at before behind below beneath beside between beyond by "
    "concerning during for from in inside into like near of off on onto outside over per regarding through throughout "
    "to toward towards under underneath upon via with within without"
)
_ARTICLES = word_set("a an the")
_LINKS = (
    _PREPOSITIONS
    | _ARTICLES
    | word_set(
        "one its their his her your someone something that which who whom whose where when while how why what "
        "is are was were be been has have can out up"
    )
)
"""Words that tie other words into a phrase."""
_CONJUNCTIONS = word_set("and or")
_PARTICIPLE = re.compile(r"(?!using)\w{2,}(?:ing|ed)|made|built|held|worn|grown|sold|kept|found|run|done|paid")
_WORD = re.compile(r"\w+(?:[-'’]\w+)*(?:(?<=s)['’])?")
_TOPICS = re.compile(
    r"(?:[\w-]+ ){0,2}?(?:(?:that|which) )?(?:(?:is|are|has|have|having) )?"
    r"(?:(?P<admits_it>something to do with)|to do with|related to|associated with|involving|about):? (?P<topics>.+)"
)
"""A phrase that names topics and no relation to them."""
_POSSESSIVE = re.compile(r"['’]s?$")
_MOST_PREPOSITIONS_IN_A_ROW = 3
_LONGEST_HEADLINE = 4
_LONGEST_WITH_A_VERB = 7


def is_word_list(text: str, modifier: frozenset[str], head: frozenset[str], *, has_article: bool) -> bool:
    """`modifier` and `head` hold the forms of the two nouns. `has_article` says that one was taken off the text."""
    parts = [found for part in re.split("[,;|/]", text.lower()) if (found := _WORD.findall(part))]
    words = [word for part in parts for word in part]
    if _is_enumeration(parts) or _only_names_topics(text.lower()):
        return True
    if _longest_run(words, lambda word: word in _PREPOSITIONS) > _MOST_PREPOSITIONS_IN_A_ROW:
        return True
    if has_article or not _ARTICLES.isdisjoint(words):
        return False
    if not _LINKS.isdisjoint(words):
        unlinked = max(_longest_run(part, lambda word: word not in _LINKS | _CONJUNCTIONS) for part in parts)
        return unlinked >= _LONGEST_WITH_A_VERB
    return not _is_headline([word for word in words if word not in _CONJUNCTIONS], modifier, head)


def _is_enumeration(parts: Sequence[Sequence[str]]) -> bool:
    """Three single words between commas, or four short parts. "Small, rural, local school" is neither."""
    longest = max((len(set(part) - _CONJUNCTIONS) for part in parts), default=0)
    return len(parts) >= 2 + longest and longest in (1, 2)


def _only_names_topics(text: str) -> bool:
    """As "filter related to dust, engines and pollen" does. One or two topics may be the whole meaning."""
    if not (found := _TOPICS.fullmatch(text)):
        return False
    topics = [words for topic in re.split(r"[,;]|\b(?:and|or)\b", found["topics"]) if (words := _WORD.findall(topic))]
    return len(topics) >= (2 if found["admits_it"] else 3) and all(len(set(each) - _ARTICLES) <= 2 for each in topics)


def _longest_run(words: Sequence[str], belongs: Callable[[str], bool]) -> int:
    return max((len(list(run)) for inside, run in groupby(words, belongs) if inside), default=0)


def _is_headline(words: Sequence[str], modifier: frozenset[str], head: frozenset[str]) -> bool:
    """Whether words with no link between them still have the shape of a phrase."""
    if len(words) < 3:
        return True
    verbs = [at for at, word in enumerate(words) if _PARTICIPLE.fullmatch(word) and word not in head]
    has_verb = any(0 < at < len(words) - 1 for at in verbs)
    others = [at for at, word in enumerate(words) if word not in modifier | head]
    if set(others) <= set(verbs) and sum(not words[at].endswith("ing") for at in verbs) > 1:
        return False  # "filter designed intended air"
    if not (modifier.isdisjoint(words[:2]) or head.isdisjoint(words[:2])):
        # As in "air filter removing dust", a verb must follow the compound, and have an object.
        return any(at in (1, 2) for at in verbs) and len(words) - 1 not in verbs and len(words) <= _LONGEST_WITH_A_VERB
    if has_verb or any(map(_POSSESSIVE.search, words)):
        return len(words) <= _LONGEST_WITH_A_VERB
    return len(words) <= _LONGEST_HEADLINE
