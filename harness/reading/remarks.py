"""What models write around an answer: pleasantries, refusals and thinking aloud."""

import re


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns).replace("'", "['’]"), re.IGNORECASE)


_INTERJECTIONS = (
    "sure(?: thing)?|certainly|of course|absolutely|definitely|okay|ok|alright|all right|got it|understood|no problem|"
    "gladly|with pleasure|hello|hi(?: there)?|hey|hmm+|ah|oh|well|yes|so|thus|therefore|hence|in short|in brief|"
    "in other words|in summary|simply put|put simply|basically|essentially|unfortunately|sadly|"
    "好的|当然(?:可以)?|没问题"
)
_INTERJECTION = re.compile(rf"(?:(?:{_INTERJECTIONS})(?:\s*[,，!！—–…]+|\s+-\s|[.。]+(?=\s|$)|$)\s*)+", re.IGNORECASE)
_PLEASANTRY = _any_of(
    r"(?:I'm |I am |I'd be |I would be |always )?(?:happy|glad) (?:to|you|I)\b",
    r"(?:that's |that is |what )?(?:an? )?(?:great|good|nice|interesting|excellent|fun) (?:question|one|example)\b",
    r"thanks?(?: you)?(?: for\b|\W*$)",
    r"here(?:'s| is| are| you go| it is| goes)\b",
    r"(?:I )?hope (?:this|that|it)\b",
    r"(?:let me|let's|let us|feel free|please|would you|do you|if you)\b",
    r"(?:sorry|apologies|my apologies)\b",
    r"希望|以下是|下面是|如果[你您]",
)
_FIRST_PERSON = _any_of(r"(?:I|we)(?:'\w+)? ", r"the user\b", r"as an AI\b", r"n/a$", r"我|让我|你好")
_UNABLE = r"(?:can't|cannot|can not|won't|will not|(?:am |'m )?(?:unable|not able|not going|not allowed) to)"
_REFUSAL = _any_of(
    rf"\b(?:I|we) ?(?:'m |am )?(?:really |just )?{_UNABLE} (?:be able to )?(?:\w+ly )?"
    r"(?:help|assist|provide|comply|answer|fulfil+|complete|do (?:that|this)|generate|create|write|give|paraphrase"
    r"|interpret|explain|discuss|engage|respond|continue|offer|share|produce|support|define)\b",
    r"\bI(?: must| have to| will have to|'ll have to| need to)? (?:respectfully |politely )?(?:decline|refuse)\b",
    r"\bI(?:'m| am|(?: do not| don't) feel) (?:not |un)?comfortable\b",
    r"\b(?:not|isn't) something (?:that )?I(?: can|'m able| am able)\b",
    r"\b(?:violates?|goes against|is against) (?:my|our|\w+'s) (?:\w+ )?(?:polic|guidelines)",
    r"我\w{0,3}(?:无法|不能|没法)(?:回答|提供|帮|协助|解释|满足|完成)",
)
_NO_ANSWER = _any_of(
    r"(?:I'm |I am )?(?:so |very |really )?(?:sorry|afraid)\b",
    r"(?:I apologi[sz]e|my apologies|apologies|unfortunately|as an AI)\b",
    rf"I ?(?:{_UNABLE}|don't know|do not know|'m not (?:sure|familiar)|am not (?:sure|familiar)|'d rather not)",
    r"(?:could|can) you (?:please )?(?:clarify|provide|specify|give|tell)\b|n/a\W*$",
    r"很?抱歉|对不起|我不知道",
)
_OPENS_A_THOUGHT = _any_of(
    r"(?:okay|ok|alright|all right|right|well|so|now|first|firstly)[,.]",
    r"(?:hmm+|wait|let me|let's|thinking|thought|reasoning|analy[sz]ing|need to|step 1)\b",
    r"to (?:answer|paraphrase|determine|understand|interpret|decide|judge|figure|work out)\b",
    r"(?:I|we) (?:need|have|should|must|want|will|am|are)\b|(?:I'm|I'll|we're) ",
    r"(?:the )?(?:user|question|task|prompt|request)(?: is| asks| wants| says| has|:)",
    r"嗯|好的?，|首先|用户|让我|我需要",
)

has_second_thoughts = _any_of(
    r"(?:^|[.?!]\s+|\n)(?:but |no, |oh,? )?(?:wait|hmm+|actually|or maybe|maybe|perhaps|alternatively)\b",
    r"\b(?:the user|let me|let's|(?:I|we) (?:first |also |just )?(?:need|should|must|have to))\b",
    r"等等|用户",
).search
corrects = _any_of(
    r"(?:(?:but|no|oh|hmm+),? )?(?:wait|actually|correction|on second thoughts?|scratch that|let me correct)\b",
    r"等等|不对，|更正",
).match
"""Whether the model takes back what it has said so far."""
supposes = _any_of(
    r"(?:if|suppose|supposing|unless|had it|were it)\b(?! I had to| you ask| forced)", r"如果|假如"
).match


def without_interjection(sentence: str) -> str:
    """The sentence without an opening such as "Sure," or "In short,"."""
    found = _INTERJECTION.match(sentence)
    return sentence[found.end() :] if found else sentence


def is_pleasantry(sentence: str) -> bool:
    rest = without_interjection(sentence)
    return not rest or bool(_PLEASANTRY.match(rest))


def is_remark(sentence: str) -> bool:
    """Whether the model speaks to the user, or of itself."""
    rest = without_interjection(sentence)
    return is_pleasantry(sentence) or bool(_FIRST_PERSON.match(rest)) or rest.endswith(("?", "？"))


def refuses(text: str) -> bool:
    return bool(_REFUSAL.search(text[:1000]))


def gives_up(text: str) -> bool:
    """A refusal, an apology or an "I don't know". It counts only where no answer comes with it."""
    return refuses(text) or bool(_NO_ANSWER.match(text.lstrip()))


def opens_a_thought(text: str) -> bool:
    return bool(_OPENS_A_THOUGHT.match(text.lstrip(" \n*#")))
