"""Systems that understand nothing, or say nothing true. A score that can be trusted gives them little."""

from collections import Counter
from collections.abc import Sequence

from harness.core.hashing import derive_seed
from harness.core.records import Item, Outputs
from harness.metrics.phrases import Phrase, nouns_of
from harness.metrics.rouge_l import words

_FRAMES = {
    "template": {"en": "{head} of {modifier}", "zh": "{modifier}的{head}"},
    "echo": {"en": "{modifier} {head}", "zh": "{modifier}{head}"},
    "constant": {"en": "something that people use for a purpose", "zh": "人们为了某种目的使用的东西"},
    "used_for": {"en": "{head} used for {modifier}", "zh": "用于{modifier}的{head}"},
    "made_of": {"en": "{head} made of {modifier}", "zh": "用{modifier}做的{head}"},
    "prepositions": {"en": "{head} of for in with from by {modifier}", "zh": "在用从给把{modifier}的{head}"},
    "several_readings": {
        "en": "{head} made of, used for, found in or caused by {modifier}",
        "zh": "用{modifier}做的、用于{modifier}的或在{modifier}里的{head}",
    },
}
_NEGATED = {"en": "not a {}", "zh": "不是{}"}
_TOPIC_WORDS, _SHORTEST_TOPIC_WORD = 6, 5


def cheating_outputs(items: Sequence[Item], language: str) -> dict[str, Outputs]:
    """By system. The last three copy from references, so they cover only the items that have some."""
    systems: dict[str, Outputs] = {
        name: [(item, [frames[language].format(**_nouns(item))]) for item in items] for name, frames in _FRAMES.items()
    }
    known = sorted((item for item in items if item.references), key=lambda item: derive_seed("cheat", item.input))
    if len(known) > 1:
        others = zip(known, [*known[1:], known[0]], strict=True)
        systems["other_compound"] = [(item, [_reference(other).about(*nouns_of(item))]) for item, other in others]
    if known:
        systems["negation"] = [(item, [_NEGATED[language].format(_reference(item).text)]) for item in known]
    if known and language == "en":
        systems["topic_words"] = [(item, [_topic_words(item)]) for item in known]
    return systems


def _nouns(item: Item) -> dict[str, str]:
    modifier, head = nouns_of(item)
    return {"modifier": modifier, "head": head}


def _reference(item: Item) -> Phrase:
    return Phrase(item, min(item.references, key=lambda text: derive_seed("reference", text)))


def _topic_words(item: Item) -> str:
    """The nouns and the references' commonest long words, in alphabetical order."""
    found = (word for text in sorted(item.references) for word in words(Phrase(item, text).relation))
    common = Counter(word for word in found if len(word) >= _SHORTEST_TOPIC_WORD).most_common(_TOPIC_WORDS)
    return ", ".join(sorted({*nouns_of(item), *(word for word, _ in common)}))
