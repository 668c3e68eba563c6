"""Sentences with citations, which are written once and printed both as plain text and as LaTeX."""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path

from harness.core.errors import UNREADABLE
from harness.core.paths import content
from harness.core.records import digest, file_sha256
from harness.core.text import counted, one_line
from harness.data.manifests import Manifest, manifests
from harness.report.render.escaping import cleaned, opening, portable, tex
from harness.sharing.publishing import Scrubber

_CITATION = re.compile(r"(?P<authors>.{1,200}?),? \(?(?P<year>(?:1[89]|20)\d\d)[a-z]?\)?(?:[,.:] (?P<title>.+))?")
_VENUE = re.compile(r"(?P<title>.+) \((?P<venue>[^()]+)\)\.?")
_BIBTEX = re.compile(r"^\s*@\w+\s*[{(]", re.MULTILINE)
_OTHERS, _NO_DATE = "others", "n.d."
_KINDS = ("article", "book", "incollection", "inproceedings", "misc", "phdthesis", "techreport")
_DETAILS = ("booktitle", "journal", "volume", "number", "pages", "publisher", "school", "institution", "note")
_ADDRESS = re.compile(r"[\w:/.?=+-]+", re.ASCII)
_ROOM = 14.0
"""In ems, the widest word that an entry leaves unbroken."""


@dataclass(frozen=True)
class Work:
    name: str
    kind: str
    """The type of its entry, such as article."""
    authors: Sequence[str]
    """Each is "Family, Given", or a name that has no parts. The last may be "others"."""
    year: str
    title: str
    details: Mapping[str, str] = field(default_factory=dict)
    """Further fields of its entry."""
    cited_as: Sequence[str] = ()
    models: str = ""

    @property
    def key(self) -> str:
        """The prefix keeps it from clashing with a key in a paper's own bibliography."""
        return f"nch:{self.name}"

    @property
    def by(self) -> str:
        """The authors as a citation names them."""
        names = [author.partition(",")[0] for author in self.authors]
        return f"{names[0]} et al." if len(names) > 2 or _OTHERS in names else " and ".join(names)


@cache
def works() -> dict[str, Work]:
    entries = tomllib.loads(Path(__file__).with_name("works.toml").read_text(encoding="utf-8"))
    return {name: Work(name, **fields) for name, fields in entries.items()}


@cache
def works_of_bibtex(text: str) -> dict[str, Work]:
    """The entries by their keys, as plain text, so that no command of theirs reaches a paper. Broken text has none."""
    from pybtex.database import parse_string
    from pybtex.errors import capture
    from pybtex.exceptions import PybtexError
    from pybtex.richtext import Text

    def plain(latex: str) -> str:
        return cleaned(re.sub(r"\\[A-Za-z]+ ?|\$(?!\d)", "", Text.from_latex(latex).render_as("text")))

    found = {}
    with suppress(PybtexError, *UNREADABLE), capture():  # An abbreviation that is not defined loses only its field.
        for key, entry in parse_string(text, "bibtex").entries.items():
            if not (fields := entry.fields):
                continue
            links = {name: fields[name] for name in ("url", "doi") if _ADDRESS.fullmatch(fields.get(name, ""))}
            details = {name: plain(fields[name]) for name in _DETAILS if fields.get(name)} | links
            title, year = plain(fields.get("title", key)), re.sub(r"\D", "", fields.get("year", fields.get("date", "")))
            authors = [plain(str(person)) for person in entry.persons.get("author", ())] or [title]
            kind = entry.type if entry.type in _KINDS else "misc"
            name = key if re.fullmatch(r"[\w:.-]+", key, re.ASCII) else digest(key, length=8)
            found[key] = Work(name, kind, authors, year[:4] or _NO_DATE, title, details)
    return found


def works_in(citation: str) -> list[Work]:
    """The works that a task or a manifest cites. Semicolons stand between several, but a title may also have one."""
    if _BIBTEX.search(citation):
        return list(works_of_bibtex(citation).values())
    citation = cleaned(Scrubber().text(citation))
    parts = [part for part in map(str.strip, citation.split(";")) if part]
    known = list(map(_known, parts))
    if len(parts) > 1 and not any(known) and not all(map(_CITATION.fullmatch, parts)):
        return [_unknown(citation)]
    return [work or _unknown(part) for part, work in zip(parts, known, strict=True)]


def _known(citation: str) -> Work | None:
    cited = _unknown(citation)
    for work in works().values():
        is_alike = (work.authors[0].partition(",")[0], work.year) == (cited.authors[0], cited.year)
        if citation in work.cited_as or (is_alike and work.title.casefold().startswith(cited.title.casefold()[:40])):
            return work
    return None


def _unknown(citation: str) -> Work:
    """A work of which only this text is known."""
    name = digest(citation, length=8)
    if not (found := _CITATION.fullmatch(citation)):
        return Work(name, "misc", [citation if len(citation) <= 40 else f"{citation[:40]}…"], _NO_DATE, citation)
    names = re.split(r"\s*(?:,|&|\band\b)\s*", re.sub(r"\bet al\.?", f", {_OTHERS}", found["authors"]))
    authors, title = list(filter(None, names)) or [found["authors"]], found["title"] or citation
    if venue := _VENUE.fullmatch(title):
        return Work(name, "misc", authors, found["year"], venue["title"], {"note": venue["venue"]})
    return Work(name, "misc", authors, found["year"], title)


def in_words(citation: str) -> str:
    """A citation as a page shows it, whether it was given in words or in BibTeX."""
    cited = (f"{work.by} {work.year}, {work.title}" for work in works_in(citation))
    return "; ".join(cited) if _BIBTEX.search(citation) else citation


def bibtex(cited: Iterable[Work]) -> str:
    # BibTeX counts a brace even after a backslash.
    entries = "\n".join(map(_entry, cited)).replace(r"\{", r"\textbraceleft{}").replace(r"\}", r"\textbraceright{}")
    commands = " ".join(line.strip().removesuffix("%") for line in opening(entries) if not line.startswith("%"))
    return f'@preamble{{"{commands}"}}\n\n{entries}' if commands else entries


def _entry(work: Work) -> str:
    title = f"{{{tex(work.title, _ROOM)}}}"  # The second pair of braces keeps its capitals.
    fields = {"author": " and ".join(map(_author, work.authors)), "title": title, "year": work.year}
    for name, value in work.details.items():
        is_harmless = name in ("url", "doi") or re.fullmatch(r"[0-9–]+", value)
        fields[name] = value.replace("–", "--") if is_harmless else tex(value, _ROOM)
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return f"@{work.kind}{{{work.key},\n{lines}}}\n"


def _author(name: str) -> str:
    """Braces keep BibTeX from looking for the parts of a name that has none."""
    is_plain = name == _OTHERS or (name.count(",") == 1 and " and " not in name)
    return portable(name) if is_plain else f"{{{portable(name)}}}"


_MARK = re.compile("\x00(cite[pt]) (.+?)\x00")
"""It holds a citation's command and keys in a sentence. `Draft.name` keeps a user's text from having one."""


class Draft:
    """What the paragraphs of one text share: its citations, the files that it can credit, and its names for others."""

    def __init__(self) -> None:
        self._works: dict[str, Work] = {}
        self._paths = Scrubber()
        self.comments: list[str] = []
        """Facts that would make the text too long. They stand in the LaTeX file as comments."""

    @cached_property
    def known_files(self) -> dict[str, tuple[Manifest, str]]:
        """Each file's manifest and split, by its checksum. A user's file is never credited to others for its name."""
        return {
            source.sha256 or file_sha256(content("corpora") / source.name): (manifest, split)
            for manifest in manifests().values()
            for split, source in manifest.files.items()
        }

    def name(self, text: object) -> str:
        """A user's text on one line, with each path cut down to its last part."""
        return one_line(self._paths.text(str(text)))

    def cite(self, *names: str) -> str:
        """A citation in parentheses, with the space before it. The names are those in works.toml."""
        return self.cite_works([works()[name] for name in names])

    def cite_source(self, citations: Iterable[str], *, in_text: bool = False) -> str:
        """The same for citations in words or in BibTeX, as plugins and manifests give them. It is empty if they are."""
        return self.cite_works([work for each in citations for work in works_in(each)], in_text=in_text)

    def cite_model(self, hub_name: str) -> str:
        return self.cite_works([work for work in works().values() if work.models and hub_name.startswith(work.models)])

    def cite_works(self, cited: Sequence[Work], *, in_text: bool = False) -> str:
        """With `in_text`, the authors are a part of the sentence."""
        keys = []
        for work in cited:
            while self._works.setdefault(work.key, work) != work:  # Two plugins may give one key to different works.
                work = replace(work, name=f"{work.name}-2")
            keys.append(work.key)
        return f" \x00{'citet' if in_text else 'citep'} {','.join(dict.fromkeys(keys))}\x00" if keys else ""

    def plain(self, paragraph: str) -> str:
        def citation(found: re.Match[str]) -> str:
            if found[1] == "citet":
                return listed(f"{work.by} ({work.year})" for work in self.cited([found[0]]))
            return f"({'; '.join(f'{work.by} {work.year}' for work in self.cited([found[0]]))})"

        return _MARK.sub(citation, paragraph)

    def tex(self, paragraph: str) -> str:
        """`tex` drops the spaces at the ends of a text, so those beside a citation are put back."""
        parts = re.split("( ?\x00.+?\x00 ?)", paragraph)
        return "".join(_MARK.sub(r"\\\1{\2}", part) if at % 2 else tex(part) for at, part in enumerate(parts))

    def cited(self, paragraphs: Iterable[str]) -> list[Work]:
        """The works that these paragraphs cite, in the order of their first citations."""
        keys = (key for paragraph in paragraphs for _, own in _MARK.findall(paragraph) for key in own.split(","))
        return [self._works[key] for key in dict.fromkeys(keys)]


def listed(parts: Iterable[object], last: str = "and") -> str:
    """The parts as "a, b and c", each of them once."""
    *most, final = list(dict.fromkeys(map(str, parts))) or [""]
    return f"{', '.join(most)} {last} {final}" if most else final


def some_of(parts: Iterable[object], most: int, last: str = "and") -> str:
    """Like `listed`, but a long list ends in "and 5 more"."""
    parts = list(dict.fromkeys(parts))
    return listed(parts if len(parts) <= most + 1 else [*parts[:most], f"{len(parts) - most:,} more"], last)


def so_many(number: int, singular: str, plural: str = "") -> str:
    """As `counted`, with the "one" that prose spells out."""
    return f"one {singular}" if number == 1 else counted(number, singular, plural)
