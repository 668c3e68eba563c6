"""Separates what a model says to the user from its reasoning, and from the turns that it made up.

Every way of finding an answer starts from that `Said`, and ends in a `FoundAnswer`.
"""

import re
from dataclasses import dataclass

from harness.core.text import joined

_TAG_NAMES = ("think", "thinking", "thought", "thoughts", "reasoning", "reflection", "analysis", "scratchpad")
THOUGHT_TAGS: tuple[tuple[str, str], ...] = (
    *((f"<{name}>", f"</{name}>") for name in (*_TAG_NAMES, "seed:think")),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>", "<channel|>"),
)
MARKERS = frozenset(
    {*(tag for pair in THOUGHT_TAGS for tag in pair), "<|channel|>", "<|message|>", "<|start|>", "<|end|>"}
)
"""What a local model's text must keep, even where its tokenizer counts it as a special token."""

_CLOSER_OF = {opener.lower(): closer.lower() for opener, closer in THOUGHT_TAGS}
_TAG = re.compile("|".join(re.escape(tag) for pair in THOUGHT_TAGS for tag in pair), re.IGNORECASE)
# gpt-oss writes in channels. A server that drops special tokens leaves only their names: analysis...assistantfinal...
_FINAL_CHANNEL = re.compile(
    r"<\|channel\|>\s*final\s*(?:<\|constrain\|>\s*\w+\s*)?(?:<\|message\|>)?|assistantfinal|\Afinal(?=[A-Z])"
)
_OTHER_CHANNEL = re.compile(
    r"(?:<\|start\|>)?(?:assistant)?(?:<\|channel\|>\s*(?:analysis|commentary)"
    r"|analysis(?=[A-Z\"“\n]| (?:We|I|The user|User|Need|Let)\b))"
)
_SPACED_FINAL_CHANNEL = re.compile(r"\Aanalysis.*assistant\s+final\b", re.DOTALL)
# Granite, Apriel and Ollama's terminal mark a thought in words, and some gateways fold it away in HTML.
_SPOKEN_THOUGHT = re.compile(
    r"\AHere(?:'s| is) my thought process:.*?(?:Here(?:'s| is) my response:|\Z)"
    r"|\A.*\[BEGIN FINAL RESPONSE\]|\[END FINAL RESPONSE\]"
    r"|\AThinking\.\.\..*?\.\.\.done thinking\."
    r"|\A<details\b.*?(?:</details>|\Z)",
    re.DOTALL,
)
_OWN_ROLE = re.compile(r"\A\s*(?:assistant|model)\n(?=\s*\S)")
_END_OF_TURN = re.compile(r"<\|(?:im_end|eot_id|end|endoftext|end_of_text|return)\|>|</s>|<end_of_turn>|<eos>|<turn\|>")
_OTHER_TOKEN = re.compile(r"<\|\w{1,30}\|>")
_NEXT_QUESTION = re.compile(r"(?<!\S)Q[:：]")


@dataclass(frozen=True)
class Said:
    text: str
    had_thought: bool
    """Whether marked reasoning was taken out. If so, the rest is no thought."""
    went_on: bool
    """Whether the model went on to another turn, so that a token limit cannot have cut this one short."""


@dataclass(frozen=True)
class FoundAnswer:
    text: str
    ended: bool = True
    """Whether the reply went on past the answer, so that a token limit cannot have cut the answer short."""
    suspect: str = ""
    """Why the reader is unsure that this is the answer. It is empty if the reader did not have to guess."""
    refused: bool = False


REFUSED = FoundAnswer("", refused=True)
UNFINISHED = FoundAnswer("", ended=False)
"""The reply holds no answer yet."""
UNMARKED_THOUGHT = FoundAnswer("", ended=False, suspect="it was taken for a thought that the token limit cut off")


def separate(raw: str, subject: str = "") -> Said:
    """`subject` is the item's input, by which an echo of the question is told from a next question."""
    text = without_thoughts(raw)
    had_thought = text != raw.lstrip()
    first, _, rest = text.lstrip().partition("\n")
    if subject and _NEXT_QUESTION.match(first) and subject.lower() in first.lower():
        text = rest
    text, *later_turns = _END_OF_TURN.split(text, maxsplit=1)
    text, *next_question = _NEXT_QUESTION.split(text, maxsplit=1)
    return Said(_OWN_ROLE.sub("", _OTHER_TOKEN.sub("", text)), had_thought, bool(later_turns or next_question))


def without_thoughts(raw: str) -> str:
    return _without_tagged_thoughts(_final_channel(_SPOKEN_THOUGHT.sub("", raw.lstrip())))


def _final_channel(text: str) -> str:
    *earlier, final = _FINAL_CHANNEL.split(text)
    if earlier:
        return final
    if spaced := _SPACED_FINAL_CHANNEL.match(text):
        return text[spaced.end() :]
    return "" if _OTHER_CHANNEL.match(text) else text


def _without_tagged_thoughts(text: str) -> str:
    """A thought that is never closed runs to the end. One that is never opened began with the reply."""
    kept: list[str] = []
    position, awaited = 0, ""
    for tag in _TAG.finditer(text):
        name = tag[0].lower()
        if awaited and name != awaited:
            continue
        if awaited:
            awaited = ""
        elif name in _CLOSER_OF:
            kept.append(text[position : tag.start()])
            awaited = _CLOSER_OF[name]
        else:
            kept.clear()
        position = tag.end()
    return joined("\n", *kept, "" if awaited else text[position:])
