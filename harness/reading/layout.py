"""Step 2: parse Markdown, JSON and answer tags into plain lines."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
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


def parse(text: str) -> list[Line]:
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


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    # An answer may be indented, or stand above a rule, without being code or a heading.
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "lheading", "reference"])


def _markdown(text: str) -> list[Line]:
    if _MARKUP.search(text):
        lines = list(_blocks(_parser().parse(_HTML.sub("", text))))
    else:  # Most replies hold no markup, and the parser would take most of a run's time.
        lines = [Line(line) for line in text.splitlines()]
    lines = [line for line in map(_tidied, lines) if line.text]
    if lines and "\n" not in text[len(text.rstrip()) :] and not text.rstrip().endswith("```"):
        last = lines.pop()
        lines.append(Line(last.text, last.kind, last.label, last.stressed, closed=False))
    return lines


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
