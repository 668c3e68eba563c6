"""Finds the option that a reply picks in multiple choice."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from string import ascii_uppercase

from harness.core.text import match_key
from harness.reading import remarks
from harness.reading.layout import Role, Sentence, bare, sentences_of
from harness.reading.reasoning import REFUSED, UNFINISHED, UNMARKED_THOUGHT, FoundAnswer, Said

# "A" and "I" are words too, and so is any small letter, so these need more evidence than the other capitals.
_LETTER = (
    r"(?i:(?:option|choice|letter|选项)\s*)?[\s(\[\"“'$]{0,6}"
    r"([B-HJ-Z](?![A-Za-z0-9]|['’-]\w)"
    r"|[AI](?=\s*$|[^\w\s'’]|['’](?!\w)|\s+[^\w\s]|\s*[^\x00-\x7f’]|\s+(?:because|since|as|is|fits|or|and|over|rather)\b)"
    r"|[a-z](?=\s*$|[).\]:](?:\s|$)))[)\]\"”'$]*"
)
_OPENING = re.compile(rf"{_LETTER}(?P<rest>.*)")
_INTRODUCED = re.compile(
    r"(?i:\b(?:answer|option|choice|one|phrase|paraphrase|meaning|match|fit|letter)\b[^.:]{0,50}?"
    r"\b(?:is|be)(?: \w+ly| therefore| thus)?"
    r"|\b(?:choose|chose|pick|select|go with|going with|say|opt for|prefer|leaves)"
    r"|\bit(?:['’]s| is| must be| should be)|\banswer\s*[-=—–]?|^(?:so|thus|therefore|hence),?"
    rf"|答案(?:应该?)?[是为]?|选项(?:应该?)?[是为]|(?<!不)选(?!项)择?)(?!(?<=[a-z])[A-Za-z])\s*:?\s*{_LETTER}(?P<rest>.*)"
)
_GIVEN_AS_TEXT = re.compile(
    r"(?i)(?:(?:the |my )?(?:final |correct |right |best )?(?:answer|option|choice) is|答案是) ?(.+)"
)
_PRAISED = re.compile(
    rf"(?<!\w){_LETTER}(?P<rest>(?: \([^()]*\)|,? \"[^\"]*\",?)?\s*(?:(?:is|seems|would be) (?:\w+ly )?(?:the )?"
    r"(?:correct|right|best|better|answer|one|closest|most)|fits|best|captures|is what|是?正确|最))"
)
_REJECTED = re.compile(r"\b(?:not|no|wrong|incorrect|unlikely|implausible)\b|n['’]t\b|[✗❌]|不|错", re.IGNORECASE)
_AGAINST = re.compile(
    r"(?:\b(?:not|never|wrong|incorrect|worst|tempting|second|next)|n['’]t|错误的?)[\s-]*(?:\w+ )?$", re.IGNORECASE
)
_SECOND_LETTER = re.compile(r"\s*(?:or|and|/|&|,|或者?|和|、)\s*\(?[A-Z]\)?(?![\w'’]| [a-z]+ [a-z]+| ?[不错])")
_CONCESSION = re.compile(
    r"(?:while|although|though|even though)\b[^,]*, "
    r"|[^,]*\b(?:many|some|might|could|may|initially|at first|tempt\w+|seems?|possible|plausible)\b.*?, (?:but|yet) ",
    re.IGNORECASE,
)
"""The start of a sentence that grants an option only to set it aside."""
_VENTURED = re.compile(
    r"(?i:\b(?:think|believe|guess|go for|probably|likely|maybe|perhaps|definitely|clearly"
    rf"|(?:best|closest|correct|that|it)(?: is|['’]s| would be))) {_LETTER}(?:[,!]| because| since| ?\(|$)"
)
_SET_OFF = re.compile(r"\s*(?:[^\w\s'’]|$|(?:because|since|as|over|rather)\b|因为)")
"""What follows a letter that stands for a pick. In "B would mean a purpose", the letter is only talked about."""
_COMMENT = re.compile(r"\s*\([^()]{4,}\)")
_DISMISSED = re.compile(
    r"(?:^\W*|\b(?:it|this|that|which|so)\b)(?: ?(?:is|['’]s|seems|does|would|can|makes|\w+ly)\b)* ?"
    r"(?:wrong|incorrect|unlikely|implausible|(?:not|no|\w*n['’]t|cannot)(?: (?:be|the|quite|very|\w+ly))*"
    r"(?:\W*$|[,.;]| (?:an? )?(?:right|correct|fit|make|sense|work|apply|plausible|likely|answer|best|accurate)))"
    r"|[✗❌]|错|不[对正合]"
)
"""A verdict against the option that a sentence opens with."""
_NEXT_QUESTION = re.compile(r"(?<=\S)\s*\n[^\n]*[?？]\s*\nA[.)] ")
_NO_CHOICE = FoundAnswer("", ended=False, suspect="it picks no single option")


class _Force(IntEnum):
    """How plainly a sentence picks an option."""

    GUESSED = 0
    QUALIFIED = 1
    """The sentence opens with the option, and denies something that may be the option or another."""
    OPENS = 2
    """The sentence opens with the letter, as each line of a repeated list of options does too."""
    ALONE = 3
    STATED = 4
    FINAL = 5


@dataclass(frozen=True)
class _Pick:
    position: int
    force: _Force
    suspect: str = ""


def find_choice(said: Said, options: Sequence[str], *, cut: bool) -> FoundAnswer:
    """The text of the option that the reply picks by its letter or by its text."""
    by_text = {_key(option): position for position, option in enumerate(options)}
    if _key(said.text) in by_text:
        return FoundAnswer(options[by_text[_key(said.text)]], said.went_on)
    text = unicodedata.normalize("NFKC", said.text)
    if not (parts := sentences_of(_NEXT_QUESTION.split(text)[0])):
        return UNFINISHED
    thinks = remarks.opens_a_thought(text) or remarks.has_second_thoughts(text)
    if cut and thinks and not (said.had_thought or said.went_on or len(bare(parts[0].text)) == 1):
        return UNMARKED_THOUGHT
    picks = [pick for part in parts for pick in _picks(part, by_text) if pick.position < len(options)]
    force = max((pick.force for pick in picks), default=_Force.GUESSED)
    best = [pick for pick in picks if pick.force == force]
    if force is _Force.GUESSED and remarks.gives_up(text):
        return REFUSED
    if len({pick.position for pick in best}) != 1 and (force <= _Force.OPENS or parts[-1].line.kind == "field"):
        return _NO_CHOICE
    if cut and force < _Force.STATED and (force is _Force.QUALIFIED or not _OPENING.match(parts[0].whole)):
        return _NO_CHOICE  # It may have been going through the options.
    differ = len({pick.position for pick in picks if pick.force >= _Force.ALONE}) > 1 and force is not _Force.FINAL
    suspect = "it picks several options, and the last was taken" if differ else best[-1].suspect
    return FoundAnswer(options[best[-1].position], len(parts) > 1 or parts[0].closed or said.went_on, suspect)


def _picks(sentence: Sentence, by_text: dict[str, int]) -> Iterator[_Pick]:
    role, text = sentence.role, bare(sentence.text)
    if remarks.supposes(text):
        return
    if (concession := _CONCESSION.match(text)) and concession[0].count("(") == concession[0].count(")"):
        text = text[concession.end() :]
    if len(sentence.label) == 1 and not (sentence.label == "A" and (_OPENING.match(text) or _key(text) in by_text)):
        role, text = None, sentence.whole  # In "B: the text", the label is the letter.
    is_keyed = sentence.line.kind == "field" and sentence.label.lower() in ("letter", "option", "label", "selected")
    is_keyed = is_keyed or bool(remarks.corrects(sentence.label) or re.search("[✅✓✔]", sentence.text))
    labelled = role in (Role.FINAL, Role.ANSWER, Role.GLOSS) or is_keyed or _INTRODUCED.search(f"{sentence.label} B")
    stated = _Force.FINAL if role is Role.FINAL or re.search(r"(?i)\bfinal\b|最终", text) else _Force.STATED
    spoken = remarks.without_interjection(text)
    opening, plain = _OPENING.match(spoken), _key(_COMMENT.sub("", spoken))
    opening = opening if opening and (labelled or _is_set_off(opening, by_text)) else None
    text = _COMMENT.sub("", text) if opening or plain in by_text else text  # A letter in a comment is no pick.
    if _key(spoken) in by_text:
        yield _Pick(by_text[_key(spoken)], stated if labelled else _Force.ALONE)
    elif (given := _GIVEN_AS_TEXT.match(spoken)) and _key(given[1]) in by_text:
        yield _Pick(by_text[_key(given[1])], stated)
    elif opening and (labelled or not opening["rest"].strip(" .!")):
        yield from _lettered(opening, stated if labelled else _Force.ALONE, by_text)
    elif found := _INTRODUCED.search(text) or _PRAISED.search(text):
        if not _AGAINST.search(text[: found.start()]) and not text.endswith("?"):
            yield from _lettered(found, _Force.OPENS if role is Role.ASIDE else stated, by_text)
    elif opening:
        if not _rejects(opening["rest"], by_text):
            yield from _lettered(opening, _Force.OPENS, by_text)
        elif not _DISMISSED.search(_remark(opening["rest"], by_text)):
            yield from _lettered(opening, _Force.QUALIFIED, by_text)
    elif not _rejects(text, by_text) and not _DISMISSED.search(_remark(spoken, by_text)):
        named = [key for key in by_text if len(key) > 1 and key in match_key(text)]
        longest = [key for key in named if not any(key != other and key in other for other in named)]
        positions = [*(by_text[key] for key in longest), *map(_position, _VENTURED.findall(text))]
        yield from (_Pick(position, _Force.GUESSED, "it only mentions an option") for position in positions)


def _is_set_off(opening: re.Match[str], by_text: dict[str, int]) -> bool:
    """Whether punctuation, a reason or an option's text follows the letter."""
    after = opening.string[opening.end(1) :]
    return bool(_SET_OFF.match(after)) or _key(after).startswith(tuple(by_text))


def _lettered(found: re.Match[str], force: _Force, by_text: dict[str, int]) -> Iterator[_Pick]:
    position, rest = _position(found[1]), found["rest"]
    if not _SECOND_LETTER.match(rest):
        mismatched = by_text.get(_key(rest.lstrip(" .):-—–")), position) != position
        yield _Pick(position, force, "its letter and its text name different options" if mismatched else "")


def _rejects(text: str, by_text: dict[str, int]) -> bool:
    """Whether the text may speak against an option."""
    return bool(_REJECTED.search(_remark(text, by_text)))


def _remark(text: str, by_text: dict[str, int]) -> str:
    """The text without the options' own words and without its reasons, in which a "not" rejects nothing."""
    text = re.split(r"\b(?:because|since)\b|因为", match_key(text))[0]
    for option in by_text:
        text = text.replace(option, "option") if len(option) > 1 else text
    return re.sub(r"^\W*option", "", text)


def _position(letter: str) -> int:
    return ascii_uppercase.index(letter.upper())


def _key(text: str) -> str:
    return match_key(bare(unicodedata.normalize("NFKC", text)))
