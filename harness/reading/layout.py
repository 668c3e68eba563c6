"""Splits a reply into plain sentences, each with its label, such as "Answer:".

Markdown, JSON and answer tags are parsed into lines first, and a line remembers how it was set off.
"""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from typing import Any, Literal

Kind = Literal["text", "heading", "item", "code", "quote", "field"]

_LONGEST = 20_000
"""Of a longer reply, only this many characters from its two ends are parsed."""
_MARKUP = re.compile(r"[*_`#>|\[\\&<~]|^\s*(?:[-+]|\d+[.)])\s", re.MULTILINE)
_ANSWER_TAG = re.compile(
    r"<(answer|final[_ ]?answer|final|paraphrase|verdict|response|output|result|solution)>(.*?)(?:</\1>|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_BOXED = re.compile(r"\\boxed\s*\{((?:[^{}]|\{[^{}]*\})*)\}")
_LATEX_TEXT = re.compile(r"\\(?:text|math)[a-z]*\s*\{([^{}]*)\}")
_JSON_START = re.compile(r"""\{\s*["'][^"'\n]{1,60}["']\s*:|\[\s*(?=["']|\{\s*["'])""")
_JSON_PAIR = re.compile(r'"([^"\n]{1,60})"\s*:\s*\[?\s*(?:"((?:[^"\\\n]|\\.)*)("?)|(true|false))')
_HTML = re.compile(r"</?(?:b|i|u|em|strong|p|code|span|div|mark|ul|ol|li|blockquote)>|<br ?/?>", re.IGNORECASE)
_BULLET = re.compile(r"(?:[•·▪◦‣→➡👉]\ufe0f?|[–—]\s|\(\d{1,2}\)|\d{1,2}[、）]|[①-⑩])\s*")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))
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


@dataclass(frozen=True)
class Line:
    text: str
    kind: Kind = "text"
    label: str = ""
    """The key of a JSON field, or the heading of a table's column."""
    stressed: tuple[str, ...] = ()
    """The parts in bold, in italics or in backticks."""
    closed: bool = True
    """False if the reply ends inside this line, so that a token limit may have cut it."""


@dataclass(frozen=True)
class Sentence:
    text: str
    line: Line
    label: str
    """What stood before a colon, in this sentence or alone on the line above. It is empty if nothing did."""
    closed: bool

    @property
    def role(self) -> Role | None:
        return _role_of(self.label) if self.label else None

    @property
    def whole(self) -> str:
        return f"{self.label}: {self.text}" if self.label else self.text


def sentences_of(reply: str) -> list[Sentence]:
    """A label with nothing after it passes to the next line. An aside's label covers its whole line."""
    sentences, pending = [], ""
    for line in _lines(reply):
        label, pending = _weightiest([pending, line.label]), ""
        if _is_title(line):
            pending = line.text.rstrip(":： ")
            continue
        parts = list(_parts(line.text))
        for at, part in enumerate(parts, 1):
            *labels, text = [part] if line.kind == "field" else _COLON.split(part)
            if labels and bare(part) != _without_full_stop(part) and not label:  # The whole sentence is in quotes.
                *labels, text = _COLON.split(bare(part))
            label = _weightiest([label, *labels])
            if text.strip():
                sentences.append(Sentence(text.strip(), line, label, line.closed or at < len(parts)))
                label = label if label and _role_of(label) is Role.ASIDE else ""
            else:
                pending = label
    return sentences


def _role_of(label: str) -> Role:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", bare(label)).lower()
    role = next((role for role, pattern in _ROLE_PATTERNS.items() if pattern.search(words)), Role.OTHER)
    # "Here is the meaning, with a note:" introduces the answer, although it ends as an aside's label does.
    return Role.GLOSS if role is Role.ASIDE and words.startswith("here") else role


def _weightiest(labels: list[str]) -> str:
    """Of several labels in a row, the last that says what follows."""
    labels = [label.strip() for label in labels if label.strip()]
    telling = [label for label in labels if _role_of(label) not in (Role.OTHER, Role.QUESTION)]
    final = [label for label in telling if _role_of(label) is Role.FINAL]
    return (final or telling or labels or [""])[-1]


def _is_title(line: Line) -> bool:
    """Whether the line is a label without a colon, such as the heading "Paraphrase"."""
    set_off = line.kind == "heading" or line.text in line.stressed or line.text.istitle()
    words = line.text.rstrip(":： ").split()
    if not (set_off and words and len(words) <= _SHORT_LABEL) or _COLON.search(" ".join(words)):
        return False
    if line.label and _role_of(line.label) is not Role.OTHER:  # Only a table's row heading is a label in a field.
        return False
    return len(words[-1]) > 1 and line.closed and _role_of(words[-1]) is not Role.OTHER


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


def bare(text: str) -> str:
    """The text without quotation marks or emoji around it, and without a last full stop."""
    while True:
        inner = _without_full_stop(text.strip() if text.isascii() else _EMOJI.sub("", text) or text)
        if len(inner) > 2 and _QUOTES.get(inner[0]) == inner[-1] and not _closes_early(inner):
            inner = inner[1:-1]
        if inner == text:
            return text
        text = inner


def _without_full_stop(text: str) -> str:
    return text[:-1].rstrip() if text.endswith((".", "。")) and not _ABBREVIATION.search(text[-12:]) else text


def _closes_early(quoted: str) -> bool:
    """True of `"a" or "b"`, whose outer marks are no pair. An apostrophe closes nothing."""
    if quoted[0] != quoted[-1]:
        return 0 <= quoted.find(quoted[-1], 1, -1) < quoted.find(quoted[0], 1, -1)
    inner_mark = re.search(rf"(?<!\w){re.escape(quoted[0])}|(?<![\w]s){re.escape(quoted[0])}(?!\w)", quoted[1:-1])
    return bool(inner_mark and quoted[inner_mark.start()] not in f" {quoted[0]}")


def _lines(text: str) -> list[Line]:
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]}\n{text[-_LONGEST // 2 :]}"
    text = text.translate(_INVISIBLE)
    text = marked_answer(text) or text
    text = marked_answer(text) or text  # A box may stand inside a tag.
    if found := json_fields(text):
        start, fields, end = found
        return [*_markdown(text[:start] + "\n"), *fields, *_markdown(text[end:].replace("```", ""))]
    return _markdown(text)


def marked_answer(text: str) -> str | None:
    """What stands in the last <answer> tag or \\boxed{}. A line break ends it if it was closed."""
    if tags := [tag for tag in _ANSWER_TAG.finditer(text) if tag[2].strip()]:
        return tags[-1][2] + ("\n" if tags[-1].end(2) < tags[-1].end() else "")
    if boxes := _BOXED.findall(text):
        return _LATEX_TEXT.sub(r"\1", boxes[-1]).replace("\\ ", " ") + "\n"
    return None


def json_fields(text: str) -> tuple[int, list[Line], int] | None:
    """The values of the first JSON object or list, between the positions at which it starts and ends."""
    if not (opening := _JSON_START.search(text)):
        return None
    start = opening.start()
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
        return start, list(_fields(value, "")), end
    except (ValueError, RecursionError):
        end = max(text.rfind("}"), text.rfind("]")) + 1
    try:  # Models also write Python's single quotes, and trailing commas.
        return start, list(_fields(ast.literal_eval(text[start:end]), "")), end
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        pairs = _JSON_PAIR.findall(text, start)  # The JSON is broken or was cut off.
    fields = [
        Line(words.replace('\\"', '"') or truth, "field", key, closed=bool(quote or truth))
        for key, words, quote, truth in pairs
    ]
    return (start, fields, len(text)) if fields else None


def _fields(value: Any, key: str) -> Iterator[Line]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _fields(inner, key if key and name in ("text", "value", "content") else str(name))
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(inner, key)
    elif value is not None:
        yield Line(" ".join(str(value).split()), "field", key)


def _markdown(text: str) -> list[Line]:
    if _MARKUP.search(text):
        lines = list(_blocks(_parser().parse(_HTML.sub("", text))))
    else:  # Most replies hold no markup, and the parser would take most of a run's time.
        lines = [Line(line) for line in text.splitlines()]
    lines = [line for line in map(_tidied, lines) if line.text]
    if lines and "\n" not in text[len(text.rstrip()) :] and not text.rstrip().endswith("```"):
        lines[-1] = replace(lines[-1], closed=False)
    return lines


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    # An answer may be indented, or stand above a rule, without being code or a heading.
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "lheading", "reference"])


def _tidied(line: Line) -> Line:
    """CommonMark leaves ** in place where it touches Chinese punctuation, or is never closed."""
    text = " ".join(line.text.replace("**", "").split())
    if bullet := _BULLET.match(text):
        return Line(text[bullet.end() :], "item", line.label, line.stressed)
    return Line(text, line.kind, line.label, line.stressed)


def _blocks(tokens: list[Any]) -> Iterator[Line]:
    inside: list[str] = []
    columns: list[str] = []
    column = 0
    for token in tokens:
        if token.nesting:
            inside = [*inside, token.tag] if token.nesting > 0 else inside[:-1]
            columns = [] if token.type == "table_open" else columns
            column = 0 if token.type == "tr_open" else column
        elif token.type == "fence":
            # Words after the backticks are a language's name, unless the answer was put on that line.
            content = f"{token.info}\n{token.content}" if " " in token.info.strip() else token.content
            yield from (Line(line.text, "code", line.label, line.stressed) for line in _markdown(content))
        elif token.type == "inline" and "th" in inside:
            columns.append(token.content.strip("*"))
        elif token.type == "inline" and "td" in inside:
            yield from _inline(token.children, "field", columns[column])
            column += 1
        elif token.type == "inline":
            yield from _inline(token.children, _kind(inside), "")


def _kind(inside: list[str]) -> Kind:
    if inside[-1].startswith("h"):
        return "heading"
    return "item" if "li" in inside else "quote" if "blockquote" in inside else "text"


def _inline(tokens: list[Any], kind: Kind, label: str) -> Iterator[Line]:
    text = ""
    stressed: list[str] = []
    starts: list[int | None] = []
    for token in tokens:
        if token.type in ("softbreak", "hardbreak"):
            yield Line(text, kind, label, tuple(stressed))
            text, stressed, starts = "", [], [0] * len(starts)
        elif token.type in ("strong_open", "em_open"):
            inside_a_word = text[-1:].isascii() and text[-1:].isalnum()  # as in 2*3*4
            starts.append(None if inside_a_word else len(text))
            text += token.markup if inside_a_word else ""
        elif token.type in ("strong_close", "em_close"):
            if (start := starts.pop()) is None:
                text += token.markup
            else:
                stressed.append(text[start:].strip())
        else:
            text += token.content
            stressed += [token.content] if token.type == "code_inline" else []
    yield Line(text, kind, label, tuple(stressed))
