"""Finds a judge's yes or no, or which of two paraphrases it prefers."""

import re
import unicodedata
from dataclasses import replace

from harness.core.records import Reply
from harness.reading import remarks
from harness.reading.layout import Role, Sentence, bare, sentences_of
from harness.reading.letters import find_choice
from harness.reading.reasoning import Said, separate

YES, NO, UNCLEAR = "yes", "no", "unclear"

_YES_WORDS = "yes|yep|yeah|absolutely|true|acceptable|accept|accepted|correct|valid|是|是的|可以接受|可接受"
_NO_WORDS = (
    "no|nope|not really|not quite|false|unacceptable|not acceptable|reject|rejected|incorrect|invalid"
    "|否|不是|不|不可以接受|不可接受"
)
_MEANING_OF = dict.fromkeys(_YES_WORDS.split("|"), YES) | dict.fromkeys(_NO_WORDS.split("|"), NO)
_BOTH = re.compile(r"\W?\b(?:yes|no)\W* ?(?:or|and|nor|/) ?\W*(?:yes|no)\b")
# "No" also opens "no doubt" and "no sense", so it is a verdict only where its clause ends or a new one begins.
_ENDS = r"(?=[\"”']?(?:\s*(?:$|[,.;!(—–])|\s+-|\s+(?:it|this|that|the|because|since|as|but)\b))"
_OPENING = re.compile(rf"\W*(yes\b(?!\?)|no{_ENDS}|(?:是的?|否|不是?)(?=$|[,。]))")
_STATED = re.compile(
    r"\b(?:(?:answer|verdict|judge?ment|decision|conclusion)(?: here)? "
    r"(?:is|(?:would|must|has to|would have to) be|-|=)"
    rf"|(?:i|i['’]d|i['’]ll|would|must|to) (?:say|answer|go with|vote))"
    rf"(?: a(?: \w+)?| \w+ly)? [\"“']?(yes|no){_ENDS}"
)
_CLOSING = re.compile(
    r"(?:[,;—–…]|\.\.\.|\s-|\b(?:so|thus|therefore|hence|overall|(?:is|['’]s) a))\s*[\"“']?(yes|no)\W*$"
)
_DESCRIBED = re.compile(
    r"\b(?:paraphrase|it|this|that)(?: is|['’]s| seems|(?P<short> isn['’]t)) ?(?:\w+ly |therefore |thus )?"
    r"(?P<negated>not )?(?:an? )?(?P<prefix>un|in)?"
    r"(?:acceptable|valid|(?<=paraphrase is )correct|(?<=paraphrase is in)correct)\b"
)
_CORRECTED = re.compile(rf"(?:^|[,.] |actually )(yes|no){_ENDS}")
_WITHHELD = re.compile(r"\b(?:not|if|cannot|tempt\w+)\b|n['’]t")
_CONTRAST = re.compile(r"\b(?:but|however|although|though|yet)\b|但")
_NEXT_EXAMPLE = re.compile(r"(?<=\S)\s*\n\s*Compound:")

_OPTIONS = {"paraphrase A": "a", "paraphrase B": "b", "tie": "tie"}
_NAME = re.compile(r"(?:(?i:paraphrase|option)|释义|选项)\s*(?=[AB](?![A-Za-z]))")
_ABOUT_ONE = re.compile(
    r"(?:^|(?<=[.!?,;:。\n]))[ \t]*(?P<side>[AB])(?![A-Za-z])[ \t]*(?P<claim>[^\W\d_][^.!?,;。\n]*)", re.MULTILINE
)
"""A clause that opens with a side and says something of it, which may as well be blame as praise."""
_PRAISE = re.compile(
    r"(?:(?:is|seems|would be) )?(?:(?:\w+ly|much|far) )?(?:the )?"
    r"(?:better|best|preferable|superior|wins|more (?:accurate|precise|exact|natural|plausible|specific))\b"
    r"|because\b|since\b|(?:比 ?[AB] ?)?[更较]?加?(?:好|准确|合理|贴切|恰当)"
)
_BLAME = re.compile(
    r"(?:^|(?<=[.!?,;。\n]))[^.!?,;。\n]*(?:\b(?:worse|worst|weaker|poorer|inferior|less)\b|差|不如)[^.!?,;。\n]*"
)
_TIE = re.compile(
    r"(?i)\W*(?:(?:it is|it['’]s) )?(?:(?:a )?tie|(?:both|they|a and b) are equal(?:ly \w+)?|neither(?: is better)?"
    r"|(?:两者|两个)?(?:平局|一样好|不相上下))\s*(?:[.!,:。\n]|$)"
)


def find_verdict(said: Said, *, cut: bool) -> str:
    """YES, NO, or UNCLEAR where the reply gives neither or contradicts itself."""
    text = unicodedata.normalize("NFKC", said.text)
    own_turn, *next_example = _NEXT_EXAMPLE.split(text, maxsplit=1)
    is_answered = next_example and _OPENING.match(own_turn.lower().strip())
    parts = sentences_of(own_turn if is_answered else text)
    cut = cut and not (said.went_on or is_answered)
    parts = [part for at, part in enumerate(parts) if not (remarks.supposes(part.text) and at)]
    corrections = [at for at, part in enumerate(parts) if at and remarks.corrects(part.whole)]
    revision = parts[corrections[-1] :] if corrections and not cut else []
    if not any(map(_stated, revision)) and (revised := _CORRECTED.findall(". ".join(map(_words, revision)))):
        return str(revised[-1])
    if not parts or (cut and not said.had_thought and remarks.opens_a_thought(text)):
        return UNCLEAR
    if stated := [(part.role is Role.FINAL, verdict) for part in parts if (verdict := _stated(part))]:
        return ([verdict for is_final, verdict in stated if is_final] or [stated[-1][1]])[-1]
    opening = _opening(parts[0])
    if cut:  # The verdict might have come later, so only one that opens the reply and is not taken back counts.
        is_qualified = opening == YES and _CONTRAST.search(text.lower())
        is_a_checklist = parts[0].role is Role.OTHER and parts[0].label.lower() != opening
        return opening if opening and not (is_qualified or is_a_checklist) else UNCLEAR
    closing = _closing(parts[-1])
    if closing and (not opening or _CONTRAST.search(text.lower()) or remarks.has_second_thoughts(text)):
        return closing
    described = {verdict for part in parts if (verdict := _described(part))}
    if (opening == NO and closing != YES) or (described == {NO} and not closing and _CONTRAST.search(text.lower())):
        return NO
    found = {opening, closing, *described} - {""} or {_opening(part) for part in parts if not part.label} - {""}
    return found.pop() if len(found) == 1 else UNCLEAR


def read_preference(reply: Reply) -> str:
    """a, b or tie, or else UNCLEAR. A reply that only finds fault with one side is unclear."""
    if reply.finish == "refusal":
        return UNCLEAR
    said = separate(reply.text)
    text = _NAME.sub("", unicodedata.normalize("NFKC", said.text).replace("*", ""))
    if _TIE.match(text):
        return "tie"
    text = _ABOUT_ONE.sub(lambda found: f" {found['side']} is better" if _PRAISE.match(found["claim"]) else "", text)
    text = _BLAME.sub("", text).lstrip(" .,;。\n")
    found = find_choice(replace(said, text=text), list(_OPTIONS), cut=reply.finish == "length")
    return UNCLEAR if found.suspect else _OPTIONS.get(found.text, UNCLEAR)


def _words(sentence: Sentence) -> str:
    return _BOTH.sub(" both ", bare(sentence.text).lower())


def _stated(sentence: Sentence) -> str:
    """A verdict that the judge calls its answer."""
    names_the_question = re.fullmatch(r"(?i)(?:is[ _]?)?(?:acceptable|valid)\??|label|acceptability", sentence.label)
    if (sentence.role in (Role.FINAL, Role.ANSWER) or names_the_question) and (verdict := _opening(sentence)):
        return verdict
    words = _words(sentence)
    found = _STATED.search(words)
    return found[1] if found and not _WITHHELD.search(words[: found.start()].rpartition(",")[2]) else ""


def _opening(sentence: Sentence) -> str:
    words = _words(sentence)
    if sentence.label.lower() in (YES, NO):  # as in "No: the nouns are swapped"
        return sentence.label.lower()
    if found := _OPENING.match(words) or _OPENING.match(remarks.without_interjection(words)):
        return _MEANING_OF[found[1]]
    return _MEANING_OF.get(re.split(r"[,;!(—–]| - ", words)[0].strip(), "")


def _closing(sentence: Sentence) -> str:
    """A verdict that ends the reply."""
    words = _words(sentence)
    if found := _CLOSING.search(words):
        return found[1]
    return _MEANING_OF.get(words.strip("! "), "")


def _described(sentence: Sentence) -> str:
    """The verdict of a sentence such as "The paraphrase is not acceptable"."""
    words = _words(sentence)
    found = _DESCRIBED.search(words)
    if not found or words.endswith("?") or re.search(r"\b(?:if|whether|unless)\b", words):
        return ""
    doubted = re.search(r"\b(?:not|doubt)\b|n['’]t", words[: found.start()].rpartition(",")[2])
    return NO if found["short"] or found["negated"] or found["prefix"] or doubted else YES
