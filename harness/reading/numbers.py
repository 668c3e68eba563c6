"""Finds the number that a reply gives as its answer, among those with which it counts, compares or states the scale."""

import re
import unicodedata
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from harness.reading import layout, remarks
from harness.reading.reasoning import REFUSED, UNMARKED_THOUGHT, FoundAnswer, Said

Scale = tuple[float, float] | None

_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_WORD = "|".join(_WORDS)
_N = r"-?(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d+(?:[.,]\d+)?|\.\d+)"
_TO = r"(?: ?\([^()\n]{0,60}\))? ?(?:[-–—~到至]|to|and|or) ?"
_LONGEST = 4000


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.MULTILINE)


_NUMBER_WORD = _pattern(
    rf"(^\W*|[:*>] *|[.!] |\b(?:an?|it|is|be|say|of|from|to|or) )({_WORD})"
    rf"(?=\** *(?:$|[.,/(!<–—]|- |out of|and a half|(?:to|or) (?:{_WORD})\b))"
)
_HALF = _pattern(r"(?<=\d)(?: ?½| 1/2\b| and a half)")
_SPAN = _pattern(rf"(?<![\d.])({_N}){_TO}({_N})")
_LEGEND = _pattern(rf"(?:\b(?:where|with|and) |, |scale: ){_N} ?(?:=|(?:is|being|means|meaning|indicates)\b)|step \d")
_OUT_OF = _pattern(rf"(?:/|\(?\bout of\b|满分) ?({_N})(?!\d)\)?")
_CLAUSE_END = _pattern(r"(?<=[.!?;])\s+|。|(?=\()|,? (?=but |(?:al)?though |so |whereas |while )")
_NUMBER = _pattern(rf"(?<![a-z\d.])(?<![a-z\d]-)({_N})(?:{_TO}({_N}))?(?![a-z\d%]|[.,]\d|-[a-z])")
_COUNTS_SOMETHING = _pattern(
    r"/? (?!(?:and|as|at|because|but|due|for|from|given|here|if|in|is|it|of|on|or|over\w*|points?|rather|seems|feels|"
    r"since|stars?|tha[nt]|then|to|too|when|wh\w+|with|would|rating|score|I|the|this)\b)(?-i:[a-z])| points? off\b"
)
_DENIED = _pattern(r"(?:\bnot|n['’]t|\bnever|than|instead of)(?: (?:a|an|to|quite|be|give|rate|it|as))*[\s*]*\Z")
_NO_RATING = _pattern(r"\b(?:confiden|certain|probability)\w*[^,\d]*\Z|\b(?:I['’]m|I am|as) (?-i:[A-Z])\w+ \Z")
_SECOND_THOUGHT = _pattern(r"\b(?:wait|on second thoughts?|scratch that|correction)\b")
_SUPPOSES = _pattern(
    r"\b(?:if|unless|though|although|might|could|would (?:need|have|require)|at first|compar\w+|unlike)\b"
)
_NAME = r"(?:rating|score|answer|result|verdict|choice|评分|答案)"
_NAMED = _pattern(rf"(?:{_NAME}[^:.,\n]{{0,30}}[:=>]|\AA:)\W*\Z")
_ANNOUNCED = _pattern(
    rf"(?:\b(?:rate[sd]?|give|say|guess|choose|pick|go with|assign|gets|deserves)\b[^.\d]{{0,40}}|\b{_NAME} (?:is|of)"
    rf"|\b(?:is|be|it['’]s|like|so)|:|\*\*)(?: an?)?(?: solid)?\W*\Z"
)
_SETTLED = _pattern(r"\b(?:final|overall|revised|on reflection|closer to)|\Abut I\b")


class _Force(IntEnum):
    """How plainly a number stands as the answer."""

    ASIDE = 0
    """It is about another case, or another phrase."""
    IN_PASSING = 1
    CLAIMED = 2
    NAMED = 3
    """It has a label such as "Rating:", or a line to itself."""
    SETTLED = 4
    """It is called the final one."""


class _Candidate(NamedTuple):
    force: _Force
    value: float
    is_mean_of_two: bool
    is_on_another_scale: bool


def find_number(said: Said, subject: str, scale: Scale, *, cut: bool) -> FoundAnswer:
    """The text is the number in digits. Of equally plain numbers, the first is taken, since explanations follow it.

    The text is empty if the reply has no number, or if its answer is not on the scale.
    """
    text = layout.marked_answer(said.text) or said.text
    if cut and remarks.opens_a_thought(text) and not (said.had_thought or said.went_on):
        return UNMARKED_THOUGHT
    text = _in_digits(text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}", subject)
    *earlier, last = (list(_candidates(part)) for part in _SECOND_THOUGHT.split(_without_the_scale(text, scale)))
    found = [each for part in (*earlier, last) for each in part]
    claims = [each for each in last if each.force >= _Force.CLAIMED]  # These replace what was said before.
    best = max(claims or found, key=lambda each: each.force, default=None)
    if (not best or best.force < _Force.CLAIMED) and remarks.refuses(text):
        return REFUSED
    if not best:
        return FoundAnswer("", said.went_on, "none of its numbers is an answer" if re.search(r"\d", text) else "")
    ended = said.went_on or (best.force >= _Force.CLAIMED and bool(re.search(r"\d.*[^\d.,]", text, re.DOTALL)))
    if scale and (best.is_on_another_scale or _states_another(scale, text) or not scale[0] <= best.value <= scale[1]):
        return FoundAnswer("", ended, "its number is not on the task's scale")
    doubt = ""
    if best.is_mean_of_two:
        doubt = "it gives two numbers, and their mean was taken"
    elif any(each.value != best.value and each.force >= min(best.force, _Force.CLAIMED) for each in found):
        doubt = "it holds several possible answers"
    elif best.force < _Force.CLAIMED:
        doubt = "its number is not plainly the answer"
    return FoundAnswer(f"{best.value:.15g}", ended, doubt)


def _in_digits(text: str, subject: str) -> str:
    """The item's own words become "it", since they may hold a number. A word such as "one" seldom is a number."""
    if subject.casefold() in text.casefold() and re.search(r"[^\W\d]", subject):
        text = re.sub(rf"[\"“]?(?<!\w){re.escape(subject)}(?!\w)[\"”]?", "it", text, flags=re.IGNORECASE)
    text = _NUMBER_WORD.sub(lambda found: f"{found[1]}{_WORDS.index(found[2].lower())}", text)
    return unicodedata.normalize("NFKC", _HALF.sub(".5", text)).replace("−", "-")


def _without_the_scale(text: str, scale: Scale) -> str:
    """Takes out "from 1 to 5", "where 5 is the best" and a list's numbers. "4 out of 5" becomes "4/".

    On another scale than the task's, it becomes "4/?".
    """

    def unless_an_answer(span: re.Match[str]) -> str:
        low, high = _value(span[1]), _value(span[2])
        is_range = high - low > 1 and not re.search(r" [-–—] ", span[0])  # A dash with spaces begins a comment.
        return " " if scale == (low, high) or is_range else span[0]

    def on_which_scale(top: re.Match[str]) -> str:
        return "/" if not scale or _value(top[1]) == scale[1] else "/?"

    if listed := re.search(r"(?ms)^\W*1[.)] .*^\W*2[.)] ", text):
        text = text[: listed.start()] + re.sub(r"(?m)^\W*\d[.)] ", "\n", text[listed.start() :])
    if len(re.findall(legend := rf"(?m)^\W*{_N}\** ?[=:] .*", text)) > 1:
        text = re.sub(legend, "", text)
    text = _OUT_OF.sub(on_which_scale, _LEGEND.sub(" ", _SPAN.sub(unless_an_answer, text)))
    return re.sub(r"(?<=\d)[*分 (,]*/", "/", text)


def _states_another(scale: tuple[float, float], text: str) -> bool:
    stated = re.search(rf"(?i)scale (?:of|from) {_N}{_TO}({_N})|{_N}{_TO}({_N}) scale", text)
    return bool(stated and _value(stated[1] or stated[2]) != scale[1])


def _candidates(text: str) -> Iterator[_Candidate]:
    for line in text.splitlines():
        for clause in _CLAUSE_END.split(line):
            for found in _NUMBER.finditer(clause):
                low, high = _value(found[1]), _value(found[2] or found[1])
                is_hedged = low < high <= low + 1
                before, after = clause[: found.start()], clause[found.end(0 if is_hedged else 1) :]
                is_asked = after.rstrip().endswith("?") and not after.startswith("/?")
                if is_asked or _COUNTS_SOMETHING.match(after) or _DENIED.search(before) or _NO_RATING.search(before):
                    continue
                force = _force(before, after, clause.strip() == line.strip())
                if is_hedged:
                    force, low = min(force, _Force.IN_PASSING), (low + high) / 2
                yield _Candidate(force, low, is_hedged, after.startswith("/?"))


def _force(before: str, after: str, is_whole_line: bool) -> _Force:
    """`before` and `after` are the rest of the number's clause."""
    opens, closes = not re.search(r"[\w(]", before), not re.search(r"\w", after)
    is_named = bool(_NAMED.search(before))
    quotes_another = re.search(r"[\"“][\w -]+[\"”] ", before)
    if not is_named and (quotes_another or _SUPPOSES.search(before if opens else before + after)):
        return _Force.ASIDE
    is_claimed = opens or after.startswith(("/", "分")) or bool(_ANNOUNCED.search(before))
    if _SETTLED.search(before) and (is_named or is_claimed or closes):
        return _Force.SETTLED
    if is_named or (opens and closes and is_whole_line):
        return _Force.NAMED
    return _Force.CLAIMED if is_claimed else _Force.IN_PASSING


def _value(number: str) -> float:
    return float(number.replace(",", "" if re.search(r"^-?[1-9].*,\d{3}", number) else "."))
