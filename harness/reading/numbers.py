"""Find the number that a reply gives as its answer, among those with which it explains the scale."""

import re
import unicodedata

from harness.reading import layout, remarks
from harness.reading.reasoning import REFUSED, UNFINISHED, UNMARKED_THOUGHT, FoundAnswer, Said

_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DIGITS = r"-?(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:[.,]\d+)?|\.\d+)"
_ANY = rf"(?:{_DIGITS}|\b(?:{'|'.join(_WORDS)})\b)"
_NUMBER = re.compile(rf"(?<![A-Za-z\d.])(?<![A-Za-z\d]-){_ANY}(?![A-Za-z\d]|\.\d|-[A-Za-z])", re.IGNORECASE)
_GLOSS = r"(?: ?\([^()\n]{0,60}\))?"
_SPAN = re.compile(rf"({_ANY}){_GLOSS} ?(?:-|–|—|~|到|至|\bto\b|\band\b|\bor\b) ?({_ANY})(?![\d.]\d)", re.IGNORECASE)
_ANCHOR = re.compile(rf"(?:\b(?:where|with|and) |, ){_ANY} ?(?:=|\b(?:is|being|means|meaning|indicates)\b)", re.I)
_OUT_OF = re.compile(rf"\** ?(?:/|\bout of\b|分? ?[(,]?满分) ?({_ANY})", re.IGNORECASE)
_LABEL = r"(?:rating|score|answer|result|verdict|评分|答案)"
_LABELLED = re.compile(rf"(?:{_LABEL}[^:\n.]{{0,30}}|^A)(?::|=)[\s*_\"'\[(]*$", re.IGNORECASE | re.MULTILINE)
_ANNOUNCED = re.compile(
    rf"(?:\b(?:rate[sd]?|give|say|choose|pick|go with|assign|gets|deserves)\b[^.\n\d]{{0,40}}"
    rf"|\b{_LABEL} (?:is|of|would be)(?: an?)?|\b(?:it's|it is) an?)[\s*]*$",
    re.IGNORECASE,
)
_BEFORE_A_WORD = re.compile(r"(?:\b(?:an?|is|be|say)|[:*]|^) *$", re.IGNORECASE | re.MULTILINE)
_OTHER_SCALE = "/other"
_LONGEST = 4000
_IN_PASSING, _OPENING, _CLAIMED, _MARKED = range(4)
"""How plainly a number stands as the answer."""


def find_number(said: Said, subject: str, scale: tuple[float, float] | None, *, cut: bool) -> FoundAnswer:
    """The text is the number in digits. It is empty if the reply has none, or if its answer is not on the scale."""
    text = unicodedata.normalize("NFKC", layout.marked_answer(said.text) or said.text).replace("−", "-")
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}"
    if cut and remarks.opens_a_thought(text) and not (said.had_thought or said.went_on):
        return UNMARKED_THOUGHT
    if re.search(r"[^\W\d]", subject):
        text = re.sub(rf"(?<!\w){re.escape(subject)}(?!\w)", "it", text, flags=re.IGNORECASE)
    text = _without_the_scale(text, scale)
    found = [(_standing(text, each), each) for each in _NUMBER.finditer(text) if _is_a_number(text, each)]
    best = max((standing for standing, _ in found), default=_IN_PASSING)
    likeliest = [each for standing, each in found if standing == best]
    if best == _IN_PASSING and remarks.refuses(text):
        return REFUSED
    if not likeliest:
        return UNFINISHED
    chosen = likeliest[-1] if best >= _CLAIMED and not _stands_alone(text, likeliest[0]) else likeliest[0]
    value, doubt = _value(chosen[0]), ""
    if len({_value(each[0]) for each in likeliest}) > 1:
        doubt = "it holds several possible answers"
    if (span := _SPAN.match(text, chosen.start())) and _is_a_hedge(span):
        value, doubt = (_value(span[1]) + _value(span[2])) / 2, "it gives two numbers, and their mean was taken"
    ended = said.went_on or (best > _IN_PASSING and bool(re.search(r"[^\d.,]", text[chosen.end() :])))
    if scale and (not scale[0] <= value <= scale[1] or text.startswith(_OTHER_SCALE, chosen.end())):
        return FoundAnswer("", ended)
    return FoundAnswer(f"{value:.15g}", ended, doubt)


def _without_the_scale(text: str, scale: tuple[float, float] | None) -> str:
    """Takes out "from 1 to 5", "where 5 is the best" and the numbers of a list. "4 out of 5" becomes "4/"."""

    def unless_an_answer(span: re.Match[str]) -> str:
        is_the_scale = scale == (_value(span[1]), _value(span[2]))
        is_gloss = _value(span[2]) <= _value(span[1]) or _is_explained(span)
        return span[0] if not is_the_scale and (is_gloss or _is_a_hedge(span)) else " "

    def on_which_scale(top: re.Match[str]) -> str:
        return "/" if not scale or _value(top[1]) == scale[1] else _OTHER_SCALE

    if len(re.findall(listed := r"(?m)^\W*\d[.)] ", text)) > 1:
        text = re.sub(listed, "", text)
    if len(re.findall(legend := rf"(?m)^\W*{_DIGITS}\** ?[=:] .*", text)) > 1:
        text = re.sub(legend, "", text)
    return _OUT_OF.sub(on_which_scale, _ANCHOR.sub(" ", _SPAN.sub(unless_an_answer, text)))


def _is_a_hedge(span: re.Match[str]) -> bool:
    """Two neighbouring numbers, as in "3 or 4"."""
    return 0 < _value(span[2]) - _value(span[1]) <= 1 and not _is_explained(span)


def _is_explained(span: re.Match[str]) -> bool:
    """Whether the second number only begins a comment on the first, as in "1 - two unrelated nouns"."""
    return bool(re.fullmatch(r"[^a-z]*\d.*[-–—] ?[a-z]+", span[0], re.IGNORECASE))


def _is_a_number(text: str, found: re.Match[str]) -> bool:
    """A word such as "one" counts only where a number is expected, and nothing but a scale follows it."""
    if not found[0].isalpha():
        return True
    return bool(
        _BEFORE_A_WORD.search(text[: found.start()]) and re.match(r"\** *(?:[./(!–-]|$)", text[found.end() :], re.M)
    )


def _stands_alone(text: str, found: re.Match[str]) -> bool:
    """Whether the reply's first line is this number and nothing else."""
    return bool(re.fullmatch(r"\W*", text[: found.start()] + text[found.end() :].partition("\n")[0]))


def _standing(text: str, found: re.Match[str]) -> int:
    before, after = text[: found.start()], text[found.end() :]
    line_before, line_after = before.rpartition("\n")[2], after.partition("\n")[0]
    if _LABELLED.search(before[-80:]) or re.fullmatch(r"\W*", line_before + line_after):
        return _MARKED
    if after.startswith(("/", "分")) or before.endswith("**") or _ANNOUNCED.search(before[-80:]):
        return _CLAIMED
    return _OPENING if re.fullmatch(r"\W*", before) else _IN_PASSING


def _value(number: str) -> float:
    if number.isalpha():
        return _WORDS.index(number.lower())
    has_thousands = re.search(r"^-?[1-9].*,\d{3}(?!\d)", number)
    return float(number.replace(",", "" if has_thousands else "."))
