"""Sentences with citations, which are written once and printed both as plain text and as LaTeX."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.experiments.scrubbing import Scrubber
from harness.report.formats import one_line
from harness.report.paper.bibliography import Work, works, works_in
from harness.report.paper.escaping import tex

_MARK = re.compile("\x00([0-9]+)\x00")
"""It stands for a citation in a sentence. `Draft.name` keeps a user's text from having one."""
_MODELS = {
    "FacebookAI/roberta-": "liu2019",
    "google-bert/bert-": "devlin2019",
    "cross-encoder/nli-deberta-v3": "he2021",
    "sentence-transformers/": "reimers2019",
    "google/flan-t5-": "chung2024",
    "google-t5/t5-": "raffel2020",
}
"""The work to cite for a model, by the start of its name on the Hugging Face hub."""


@dataclass(frozen=True)
class _Citation:
    works: Sequence[Work]
    in_text: bool
    """Whether the authors are a part of the sentence."""

    def plain(self) -> str:
        if self.in_text:
            return listed(f"{work.by} ({work.year})" for work in self.works)
        return f"({'; '.join(f'{work.by} {work.year}' for work in self.works)})"

    def tex(self) -> str:
        return rf"\cite{'t' if self.in_text else 'p'}{{{','.join(work.key for work in self.works)}}}"


class Draft:
    """What the paragraphs of one text share: its citations, and its names for the user's files."""

    def __init__(self) -> None:
        self._citations: list[_Citation] = []
        self._paths = Scrubber()
        self.comments: list[str] = []
        """Facts that would make the text too long. They stand in the LaTeX file as comments."""

    def name(self, text: object) -> str:
        """A user's text on one line, with each path cut down to its last part."""
        return one_line(self._paths.text(str(text)))

    def cite(self, *names: str) -> str:
        """A citation in parentheses, with the space before it. The names are those in works.toml."""
        return self._mark([works()[name] for name in names], in_text=False)

    def cite_source(self, citations: Iterable[str], *, in_text: bool = False) -> str:
        """The same for citations as tasks and manifests write them. It is empty if they are."""
        found = {work.key: work for citation in citations for work in works_in(self.name(citation))}
        return self._mark(list(found.values()), in_text=in_text)

    def cite_model(self, hub_name: str) -> str:
        return self.cite(*(work for start, work in _MODELS.items() if hub_name.startswith(start)))

    def _mark(self, cited: Sequence[Work], *, in_text: bool) -> str:
        if not cited:
            return ""
        if (citation := _Citation(cited, in_text)) not in self._citations:
            self._citations.append(citation)
        return f" \x00{self._citations.index(citation)}\x00"

    def plain(self, paragraph: str) -> str:
        return _MARK.sub(lambda found: self._citations[int(found[1])].plain(), paragraph)

    def tex(self, paragraph: str) -> str:
        parts = _MARK.split(paragraph)
        return "".join(self._citations[int(part)].tex() if at % 2 else _spaced(part) for at, part in enumerate(parts))

    def cited(self, paragraphs: Iterable[str]) -> list[Work]:
        """The works that these paragraphs cite, in the order of their first citations."""
        citations = [self._citations[int(at)] for paragraph in paragraphs for at in _MARK.findall(paragraph)]
        return list({work.key: work for citation in citations for work in citation.works}.values())


def _spaced(text: str) -> str:
    """The text as LaTeX, with the spaces at its ends."""
    return " " * text.startswith(" ") + tex(text) + " " * (text.endswith(" ") and not text.isspace())


def listed(parts: Iterable[str], last: str = "and") -> str:
    """The parts as "a, b and c", each of them once."""
    *most, final = list(dict.fromkeys(parts)) or [""]
    return f"{', '.join(most)} {last} {final}" if most else final


def some_of(parts: Iterable[str], most: int, last: str = "and") -> str:
    """Like `listed`, but a long list ends in "and 5 more"."""
    parts = list(dict.fromkeys(parts))
    return listed(parts if len(parts) <= most + 1 else [*parts[:most], f"{len(parts) - most:,} more"], last)


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"one {singular}" if number == 1 else f"{number:,} {plural or singular + 's'}"


def opening(text: str) -> str:
    """The text with a capital, to start a sentence."""
    return text[:1].upper() + text[1:]
