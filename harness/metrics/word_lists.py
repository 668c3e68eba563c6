"""Telling a string of words from a phrase. An NLI model cannot: it finds any list of words on the topic true."""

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
_WORD = re.compile(r"\w+(?:[-'’]\w+)*")
_MOST_PREPOSITIONS_IN_A_ROW, _MOST_WITHOUT_LINK = 3, 5


def is_word_list(text: str, modifier: frozenset[str], head: frozenset[str], *, has_article: bool) -> bool:
    """`modifier` and `head` hold the forms of the two nouns. `has_article` says that one was taken off the text."""
    parts = [found for part in re.split("[,;|/]", text.lower()) if (found := _WORD.findall(part))]
    words = [word for part in parts for word in part]
    if len(parts) > 2 and all(len(set(part) - _CONJUNCTIONS) <= 2 for part in parts):
        return True
    if _longest_run(words, lambda word: word in _PREPOSITIONS) > _MOST_PREPOSITIONS_IN_A_ROW:
        return True
    if len(words) < 3 or not _ARTICLES.isdisjoint(words):
        return False
    unlinked = max(_longest_run(part, lambda word: word not in _LINKS | _CONJUNCTIONS) for part in parts)
    if unlinked > _MOST_WITHOUT_LINK + 2 * has_article:
        return True
    if has_article or not _LINKS.isdisjoint(words):
        return False
    return not _is_clipped_phrase(words, modifier, head)


def _longest_run(words: Sequence[str], belongs: Callable[[str], bool]) -> int:
    return max((len(list(run)) for inside, run in groupby(words, belongs) if inside), default=0)


def _is_clipped_phrase(words: Sequence[str], modifier: frozenset[str], head: frozenset[str]) -> bool:
    """Whether words with no link between them still have the shape of a phrase."""
    if words[-1] in head and (len(words) == 3 or _PARTICIPLE.fullmatch(words[-2])):
        return True  # "air purification filter"
    if words[0] in head and words[-1] in modifier and len(words) <= 4:
        return True  # "filter cleans air"
    verbs = [at for at, word in enumerate(words) if _PARTICIPLE.fullmatch(word) and word not in head]
    if len(verbs) != 1 or verbs[0] == len(words) - 1:
        return False
    starts_with_both = not (modifier.isdisjoint(words[:2]) or head.isdisjoint(words[:2]))
    return verbs[0] == 1 or (verbs[0] == 2 and not starts_with_both)  # "small device removing dust"
