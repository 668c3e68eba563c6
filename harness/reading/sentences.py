"""Step 3: split the lines into sentences, and take off their labels, such as "Answer:"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from harness.reading.layout import Line


class Role(Enum):
    """What a label says of the text that follows it."""

    FINAL = auto()
    ANSWER = auto()
    GLOSS = auto()
    """A word such as "Meaning", which may head the answer or a comment on it."""
    ASIDE = auto()
    QUESTION = auto()
    OTHER = auto()


_ROLES = {
    Role.ASIDE: r"\b(?:alternativ\w+|other|another|also|wrong|incorrect|draft)\b|其他|另一"
    r"|(?:^|[ (])(?:explanations?|reasoning|reasons?|rationale|justification|analysis|thoughts?|thinking|process"
    r"|notes?|examples?|usage|context|breakdown|head(?: noun)?|modifier|relation(?:ship)?(?: type)?|confidence|why"
    r"|step \d+|word count|language|id)\)?$|^(?:分析|理由|原因|说明|注意?|备注|例如|例句|思考)$",
    Role.FINAL: r"\bfinal\b|\b(?:conclusion|overall)$|最终|结论",
    Role.ANSWER: r"\b(?:answers?|paraphrase[sd]?|verdict|judge?ment|decision|choice)\b"
    r"|^(?:a|assistant|答)$|答案|回答|改写",
    Role.GLOSS: r"\b(?:meanings?|means|interpretations?|definition|output|response|result|rephras\w+|reading|gloss"
    r"|solution|summary|tl;dr|short|simply|words|terms|plain\w*|literal\w*|likely)\b|释义|意思|含义|解释",
    Role.QUESTION: r"^(?:the )?(?:noun compound|compound(?: noun)?|input|question|term|word|user|human)$"
    r"|^(?:名词)?复合词$",
}
_ROLE_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLES.items()}
_COLON = re.compile(r"(?::(?=\s|$)|(?<=[^\d\s]):(?=[^\d/])|：)(?![^(（]{2,300}[)）])")
"""A colon that is not part of a time, a ratio or a link, and does not stand inside brackets."""
_BOUNDARY = re.compile(r"(?<![.!?])[.!?]++[\"”’')]*\s+|[。！？]+[”」]?\s*")
_ABBREVIATION = re.compile(
    r"(?:\b(?:etc|vs|e\.g|i\.e|approx|esp|Mrs?|Ms|Dr|St|Mt|Jr|Inc|Ltd|Co)|\b[A-Za-z]\.[A-Za-z]|\.)\.$"
)
_INITIAL = re.compile(r"(?:^|\b[A-Z][a-z]+ )[A-Za-z]\.$")
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "«": "»", "「": "」", "『": "』", "„": "“", "`": "`", "*": "*"}
_EMOJI = re.compile(
    r"^[\s\u2600-\u27bf\U0001f300-\U0001faff\ufe0f]+|(?<!\s)[\s\u2600-\u27bf\U0001f300-\U0001faff\ufe0f]+$"
)
_SHORT_LABEL = 4
"""The most words in a heading that serves as a label."""


@dataclass(frozen=True)
class Sentence:
    text: str
    line: Line
    label: str
    """What stood before a colon, in this sentence or alone on the line above. It is empty if nothing did."""
    closed: bool

    @property
    def role(self) -> Role | None:
        return role_of(self.label) if self.label else None

    @property
    def whole(self) -> str:
        return f"{self.label}: {self.text}" if self.label else self.text


def role_of(label: str) -> Role:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", bare(label)).lower()
    role = next((role for role, pattern in _ROLE_PATTERNS.items() if pattern.search(words)), Role.OTHER)
    # "Here is the meaning, with a note:" introduces the answer, although it ends as an aside's label does.
    return Role.GLOSS if role is Role.ASIDE and words.startswith("here") else role


def split(lines: Sequence[Line]) -> list[Sentence]:
    """A label with nothing after it passes to the next line. An aside's label covers its whole line."""
    sentences, pending = [], ""
    for line in lines:
        label, pending = _weightiest([pending, line.label]), ""
        if _is_title(line):
            pending = line.text.rstrip(":： ")
            continue
        parts = list(_parts(line.text))
        for at, part in enumerate(parts, 1):
            *labels, text = [part] if line.kind == "field" else _COLON.split(part)
            if labels and bare(part) != without_full_stop(part) and not label:  # The whole sentence is in quotes.
                *labels, text = _COLON.split(bare(part))
            label = _weightiest([label, *labels])
            if text.strip():
                sentences.append(Sentence(text.strip(), line, label, line.closed or at < len(parts)))
                label = label if label and role_of(label) is Role.ASIDE else ""
            else:
                pending = label
    return sentences


def _weightiest(labels: list[str]) -> str:
    """Of several labels in a row, the last that says what follows."""
    labels = [label.strip() for label in labels if label.strip()]
    telling = [label for label in labels if role_of(label) not in (Role.OTHER, Role.QUESTION)]
    final = [label for label in telling if role_of(label) is Role.FINAL]
    return (final or telling or labels or [""])[-1]


def _is_title(line: Line) -> bool:
    """Whether the line is a label without a colon, such as the heading "Paraphrase"."""
    set_off = line.kind == "heading" or line.text in line.stressed or line.text.istitle()
    words = line.text.rstrip(":： ").split()
    if not (set_off and words and len(words) <= _SHORT_LABEL) or _COLON.search(" ".join(words)):
        return False
    if line.label and role_of(line.label) is not Role.OTHER:  # Only a table's row heading is a label in a field.
        return False
    return len(words[-1]) > 1 and line.closed and role_of(words[-1]) is not Role.OTHER


def _parts(text: str) -> Iterator[str]:
    start = 0
    for boundary in _BOUNDARY.finditer(text):
        part = text[start : boundary.end()].strip()
        inside_marks = part.count("(") > part.count(")") or part.count('"') % 2 or part.count("“") > part.count("”")
        if not (inside_marks or _ABBREVIATION.search(part[-12:]) or _INITIAL.search(part[-30:])):
            yield part
            start = boundary.end()
    if start < len(text):
        yield text[start:]


def without_full_stop(text: str) -> str:
    return text[:-1].rstrip() if text.endswith((".", "。")) and not _ABBREVIATION.search(text[-12:]) else text


def bare(text: str) -> str:
    """The text without quotation marks or emoji around it, and without a last full stop."""
    while True:
        inner = without_full_stop(text.strip() if text.isascii() else _EMOJI.sub("", text) or text)
        if len(inner) > 2 and _QUOTES.get(inner[0]) == inner[-1] and not _closes_early(inner):
            inner = inner[1:-1]
        if inner == text:
            return text
        text = inner


def _closes_early(quoted: str) -> bool:
    """True of `"a" or "b"`, whose outer marks are no pair. An apostrophe closes nothing."""
    if quoted[0] != quoted[-1]:
        return 0 <= quoted.find(quoted[-1], 1, -1) < quoted.find(quoted[0], 1, -1)
    inner_mark = re.search(rf"(?<!\w){re.escape(quoted[0])}|(?<![\w]s){re.escape(quoted[0])}(?!\w)", quoted[1:-1])
    return bool(inner_mark and quoted[inner_mark.start()] not in f" {quoted[0]}")
