"""Finds the paraphrase in a reply: each sentence is ranked as an answer, and the best is taken.

The same ranking tells when a local model has written enough, so that the rest of its reply would not be read.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache

from harness.core.text import has_chinese, match_key
from harness.reading import remarks
from harness.reading.layout import Role, Sentence, bare, sentences_of
from harness.reading.reasoning import REFUSED, UNFINISHED, UNMARKED_THOUGHT, FoundAnswer, Said, separate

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

_MANY = r"(?:a few|a couple of|a number of|more than one|several|two|three|many|multiple|various|different|possible)"
_ABOUT_LANGUAGE = re.compile(
    r"\b(?:noun compounds?|compound (?:nouns?|words?)|head noun|paraphras\w+|ambiguous"
    r"|(?:this|that|the) (?:compound|phrase|term|expression)\b(?! of| in)"
    rf"|{_MANY} (?:\w+ )?(?:meanings?|interpretations|readings|senses|possibilities)"
    rf"|^{_MANY} (?:\w+ )?(?:things?|ways)(?:$|,| depending)"
    r"|^an? (?:\w+,? ){1,3}(?:one|compound|term|phrase|expression)(?:$| based on)|^an? (?:\w+ )?(?:idiom|metaphor)$)"
    r"|复合词|(?:几|多|两)种(?:\w{0,3})(?:意思|含义|解释|理解)",
    re.IGNORECASE,
)
_SUBORDINATES = r"\b(?:that|which|who|whom|whose|where|when|while|what|how|why|if|because|as|you|they|it|one|people)\b"
_VERBS = (
    r"\b(?:is|are|was|were|has|have|means|refers|describes|modifies|tells|comes|depends|could|would"
    r"|can (?:be|mean|have))\b"
)
_CLAUSE = re.compile(
    r"(?:this|that|these|those|it|there|here|they|you)\b"
    rf"|(?:(?!{_SUBORDINATES})[^,;(])*?{_VERBS}(?! of\b| by\b| for\b| to \w+ \w+$|$)",
    re.IGNORECASE,
)
"""A full sentence opens with a pronoun, or has a verb that stands in no subordinate clause."""
_IT_IS = re.compile(r"(?:it|this|that)(?: is|['’]s| would be) (?=an? |the )", re.IGNORECASE)
_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”|「([^」]+)」')
_ANNOUNCES = re.compile(r'\b(?:is|be|as|like|about|try|say) ["“]?$')
_OPENS_AS_A_PHRASE = re.compile(r"[a-z]|(?:An?|The) ")
_COMMENT = re.compile(r"[.,]?\s*(?:[—–(（]|--?\s)")
_TRAILER = re.compile(
    r" ?[(\[]\d+ words?[)\]]|(?: ?\[\d+\])+"
    r"| ?[(（](?:(?:note|relation(?:ship)?|type|confidence):[^()]*|\w{1,6}关系)[)）]"
    r"| ?[—–(-] ?(?:let me know|hope th|I hope|I |feel free).*",
    re.IGNORECASE,
)
"""What a model adds after its answer on the same line: a word count, a citation, a note or a pleasantry."""
_SPEAKS_OF_IT = re.compile(r"[\"“]|\b(?:means?|is|are|refers)\b")
_MOST_WORDS = 40
_LONG_THOUGHT = 150
"""The words beyond which a reply that was cut off, and opens with no plain answer, counts as a thought."""

_ONE_WORD = re.compile(r"\W*(?:\w|yes|no)\W*", re.IGNORECASE)
_PLAIN_PHRASE = re.compile(r"[a-z].*|.*[^.。…*]")


class Subject:
    """The compound that a reply is about, and the ways in which a sentence restates it before the answer."""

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


subject_of = lru_cache(maxsize=256)(Subject)


class Rank(IntEnum):
    """How much a sentence looks like the answer."""

    REMARK = 0
    """It speaks to the user, or about the question."""
    ECHO = 1
    CLAUSE = 2
    """A full sentence, as explanations are."""
    HEADING = 3
    PHRASE = 4
    """A phrase that stands alone, or that a sentence gives as the compound's meaning."""
    LABELLED = 5
    FINAL = 6


@dataclass(frozen=True)
class Candidate:
    text: str
    rank: Rank
    sentence: Sentence
    defines: bool = False
    """Whether it came from a sentence such as "X is P"."""

    @property
    def stands_alone(self) -> bool:
        """Whether it is a whole line of its own, and no item of a list."""
        return self.sentence.text == self.sentence.line.text and self.sentence.line.kind != "item"

    @property
    def set_off(self) -> bool:
        line = self.sentence.line
        return line.kind in ("code", "quote") or any(bare(part) == self.text for part in line.stressed)


def find_paraphrase(said: Said, subject: Subject, *, cut: bool) -> FoundAnswer:
    """`cut` says that the token limit ended the reply."""
    found = _candidates(said.text, subject)
    cut = cut and not said.went_on
    if not found:
        lead_in = "" if cut else " ".join(said.text.split())
        return FoundAnswer(lead_in, suspect="it holds no answer") if any(map(str.isalnum, lead_in)) else UNFINISHED
    best = _choose(found, subject)
    if cut and not said.had_thought and _is_thought(said.text, found[0], best):
        return UNMARKED_THOUGHT
    if (remarks.gives_up(found[0].sentence.whole) or remarks.refuses(said.text)) and not _answers(best, found, subject):
        return REFUSED
    is_passed_over = best.rank in (Rank.ECHO, Rank.HEADING) and best.sentence.closed and len(found) > 1
    if cut and (best.rank is Rank.REMARK or is_passed_over):
        return UNFINISHED
    return FoundAnswer(best.text, best.sentence.closed or said.went_on, _doubt(best, found, subject))


def is_complete(text: str, *, may_explain: bool = False) -> bool:
    """Whether the text so far holds a whole answer. It never does before the reader first-line has its line.

    `may_explain` is for a letter or a verdict, which a chat model may give only after its reasons.
    """
    if ("Q:" in text or "Q：" in text) and separate(text).went_on:
        return True
    return _lines_hold_an_answer(text[: text.rfind("\n") + 1], may_explain)


def holds_an_answer(text: str, subject: Subject) -> bool:
    return any(each.rank not in (Rank.REMARK, Rank.ECHO) for each in _candidates(text, subject))


def is_too_long(paraphrase: str) -> bool:
    return len(paraphrase.split()) > _MOST_WORDS


def _candidates(text: str, subject: Subject) -> list[Candidate]:
    found: list[Candidate] = []
    for sentence in sentences_of(text):
        answered = any(each.rank >= Rank.PHRASE for each in found)
        if answered and sentence.role is Role.QUESTION and not subject.is_named_in(sentence.text):
            break  # The model goes on with an example of its own.
        if any(map(str.isalnum, sentence.text)):
            found.append(_weigh(sentence, subject))
    return found


def _choose(found: Sequence[Candidate], subject: Subject) -> Candidate:
    """The first of the best rank, with the exceptions that are noted below."""
    for at, each in reversed(list(enumerate(found))):
        if at and remarks.corrects(each.sentence.whole) and any(c.rank >= Rank.PHRASE for c in found[at:]):
            found = found[at:]  # What came before has been taken back.
            break
    top = max(each.rank for each in found)
    tied = [each for each in found if each.rank == top]
    if top is Rank.FINAL:
        return tied[-1]
    opening, first, last = found[0], tied[0], found[-1]
    is_plain = opening.rank is Rank.PHRASE and not opening.defines and not _may_be_chatter(opening, subject)
    if top is Rank.LABELLED:
        # A base model answers first, and then writes labelled examples about other compounds.
        return opening if is_plain and not subject.shares_a_noun(first.text) else first
    if top is not Rank.PHRASE or is_plain:
        return first
    has_reasoned = opening.sentence.role is Role.ASIDE or remarks.opens_a_thought(opening.sentence.whole)
    if has_reasoned and last.rank is top and last.stands_alone and subject.shares_a_noun(last.text):
        return last
    if first.defines and not first.set_off:
        return next((each for each in tied if each.set_off and subject.shares_a_noun(each.text)), first)
    if _may_be_chatter(first, subject):
        on_subject = [each for each in tied if subject.shares_a_noun(each.text)]
        return (on_subject or [each for each in tied[1:] if each.set_off] or tied)[0]
    return first


def _weigh(sentence: Sentence, subject: Subject) -> Candidate:
    role, text = sentence.role, _without_trailer(sentence.text)
    if role in (Role.OTHER, Role.ASIDE) and _colon_is_part_of_it(sentence, subject):
        role, text = None, bare(sentence.whole)
    if subject.is_all_of(text):
        return Candidate(text, Rank.ECHO, sentence)
    if role in (Role.ASIDE, Role.QUESTION) and not subject.is_named_in(sentence.label):
        return Candidate(text, Rank.REMARK, sentence)
    if subject.is_one_noun(sentence.label or re.split(r" [-–—=] ", text)[0]) and not subject.is_one_noun(text):
        return Candidate(text, Rank.REMARK, sentence)  # It explains one of the nouns.
    spoken = bare(remarks.without_interjection(text))
    definition = bare(subject.definition(spoken))
    span = _set_off_part(definition or spoken, sentence, subject)
    text = span or definition or spoken or text
    if not (span or definition) and remarks.is_remark(spoken):
        rank = Rank.REMARK
    elif role is Role.FINAL:
        rank = Rank.FINAL
    elif _is_about_language(text, subject):
        rank = Rank.REMARK
    elif role is Role.ANSWER:
        rank = Rank.LABELLED
    elif span or definition:
        rank = Rank.PHRASE
    elif sentence.line.kind == "heading":
        rank = Rank.REMARK if subject.is_named_in(text) else Rank.HEADING
    elif it_is := _IT_IS.match(text):
        text = definition = text[it_is.end() :]
        rank = Rank.PHRASE if subject.shares_a_noun(text) else Rank.CLAUSE
    elif (_CLAUSE.match(text) and role is not Role.GLOSS) or text.endswith(("!", "！")):
        rank = Rank.CLAUSE
    else:
        rank = Rank.PHRASE
    return Candidate(text, rank, sentence, bool(definition))


def _without_trailer(text: str) -> str:
    text = bare(text)
    found = _TRAILER.search(text, 1)
    return bare(text[: found.start()]) if found and found.end() == len(text) else text


def _colon_is_part_of_it(sentence: Sentence, subject: Subject) -> bool:
    """True of "oil from one fruit: the olive", where the words before the colon are no label."""
    label, line = sentence.label, sentence.line
    if sentence.whole not in line.text or any(label in part for part in line.stressed) or remarks.is_remark(label):
        return False
    if definition := subject.definition(label):
        return not _is_about_language(definition, subject) and subject.shares_a_noun(definition)
    is_a_phrase = len(label.split()) > 2 and not (_CLAUSE.match(label) or subject.is_named_in(label))
    return is_a_phrase and subject.shares_a_noun(label)


def _set_off_part(text: str, sentence: Sentence, subject: Subject) -> str:
    """The answer in `**P** - a comment`, or in a sentence that quotes or stresses one phrase."""
    quoted = ["".join(groups) for groups in _QUOTED.findall(text)]
    parts = [bare(part) for part in (*sentence.line.stressed, *quoted) if bare(part) in text]
    parts = [part for part in dict.fromkeys(parts) if " " in part or not part.isascii()]
    parts = [part for part in parts if not subject.is_all_of(part)]
    if not parts:
        return ""
    before, _, after = text.partition(parts[0])
    if not before.strip('"“「'):
        return parts[0] if _COMMENT.match(after.lstrip('."”」')) else ""
    announced = _ANNOUNCES.search(before) and not after.strip('."”」') and not subject.shares_a_noun(before)
    talks = announced or remarks.is_remark(text) or _CLAUSE.match(text) or _is_about_language(before, subject)
    return parts[0] if talks and len(parts) == 1 and subject.shares_a_noun(parts[0]) else ""


def _is_about_language(text: str, subject: Subject) -> bool:
    found = _ABOUT_LANGUAGE.search(text)
    return found is not None and not subject.shares_a_noun(found[0])


def _may_be_chatter(candidate: Candidate, subject: Subject) -> bool:
    """True of a title, or a few words such as "Easy enough.", that have nothing to do with the compound."""
    sentence = candidate.sentence
    if sentence.label or sentence.line.kind != "text" or subject.shares_a_noun(candidate.text):
        return False
    if _OPENS_AS_A_PHRASE.match(candidate.text) and " " in candidate.text:
        return False
    is_one_word = not re.search(r"[A-Za-z] [A-Za-z]", candidate.text) or not candidate.text[0].isalpha()
    return is_one_word or sentence.text.endswith((".", "。", "…")) or candidate.set_off


def _answers(best: Candidate, found: Sequence[Candidate], subject: Subject) -> bool:
    """Whether a reply that apologises or declines gives an answer all the same."""
    if best.rank < Rank.PHRASE:
        return best.rank is Rank.CLAUSE and subject.shares_a_noun(best.text) and not remarks.gives_up(best.text)
    opens_the_reply = best is found[0] and bool(_OPENS_AS_A_PHRASE.match(best.text))
    return best.rank > Rank.PHRASE or best.defines or opens_the_reply or subject.shares_a_noun(best.text)


def _is_plain_phrase(candidate: Candidate, subject: Subject) -> bool:
    """Whether it starts with one of the compound's nouns, as no remark does."""
    starts_with_a_noun = subject.shares_a_noun(" ".join(candidate.text.split()[:1]))
    return starts_with_a_noun and not (candidate.sentence.label or subject.is_named_in(candidate.text))


def _is_thought(text: str, first: Candidate, best: Candidate) -> bool:
    """Whether a reply that was cut off is reasoning, whose opening tag stood in the prompt."""
    is_plain = first.rank >= Rank.PHRASE and not first.defines and first.sentence.text == first.sentence.line.text
    if is_plain and len(first.text.split()) <= _MOST_WORDS and not remarks.opens_a_thought(text):
        return False
    if remarks.has_second_thoughts(text) or len(text.split()) > _LONG_THOUGHT:
        return True
    muses = first.rank < Rank.PHRASE and first.sentence.closed and not (best.set_off or best.sentence.label)
    return best.rank < Rank.LABELLED and (remarks.opens_a_thought(text) or (muses and not best.sentence.closed))


def _doubt(best: Candidate, found: Sequence[Candidate], subject: Subject) -> str:
    """Why the choice is a guess, or nothing."""
    others = [each for each in found if each.text != best.text and each.rank >= Rank.CLAUSE]
    label = best.sentence.label
    if best.rank is Rank.REMARK and not (len(found) == 1 and _is_plain_phrase(best, subject)):
        return "no part of it looks like an answer"
    if best.rank < Rank.PHRASE and len(found) > 1:
        return "no part of it is marked as the answer"
    if best.rank != Rank.FINAL and any(each.rank >= min(best.rank, Rank.LABELLED) for each in others):
        return "it holds several possible answers"
    if best.rank is Rank.CLAUSE and not (best.defines or subject.shares_a_noun(best.text)):
        return "it is a sentence with none of the compound's nouns"
    if best.rank is Rank.PHRASE and others:
        goes_on = any(each.sentence.line is best.sentence.line for each in others)
        if goes_on or not (best.set_off or best.defines or subject.shares_a_noun(best.text)):
            return "other sentences were left out"
    is_explained = subject.is_named_in(label) or remarks.is_remark(label) or subject.shares_a_noun(best.text)
    if best.sentence.role is Role.OTHER and label not in best.text and not is_explained:
        return "the words before a colon were left out"
    is_framed = best.rank is Rank.CLAUSE or (best.rank > Rank.ECHO and _SPEAKS_OF_IT.search(best.text))
    if subject.opens(best.text) or (is_framed and not best.defines and subject.is_named_in(best.text)):
        return "it repeats the compound, and was kept whole"
    if is_too_long(best.text):
        return "it is too long for a paraphrase"
    if re.search(r"[{}`]|</\w+>|\\\w+|^[#|\[]", best.text):
        return "it still holds markup"
    return ""


@lru_cache(maxsize=1024)
def _lines_hold_an_answer(lines: str, may_explain: bool) -> bool:
    said = separate(lines)
    if may_explain or _ONE_WORD.fullmatch(said.text):
        return bool(_ONE_WORD.fullmatch(said.text))
    if not said.had_thought and remarks.opens_a_thought(said.text):
        return False
    for each in _candidates(said.text, subject_of("")):
        if each.sentence.line.kind == "field":  # JSON and tables are read only when they are whole.
            return False
        # A line in bold may be a title, and a short sentence may be a lead-in, so neither ends the reply.
        is_plain = not each.set_off and _PLAIN_PHRASE.fullmatch(each.sentence.text)
        if each.rank > Rank.PHRASE or (each.rank is Rank.PHRASE and is_plain):
            return True
    return False
