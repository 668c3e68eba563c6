"""Compounds that may be novel: a user's file of them, the published pool, and the file that the chosen ones make."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import regex

from harness.core.errors import InputError, listing
from harness.core.options import ReadOptions
from harness.core.records import Item, digest
from harness.data import wordnet
from harness.data.compounds import COLUMNS, compound_item, read_compounds
from harness.data.manifests import data_file
from harness.overlap.spellings import folded_spellings, query_for
from harness.tables.files import warn
from harness.tables.pairs import REFERENCES, column_names
from harness.tables.rows import Row, counted
from harness.tables.writing import sheet, write_files

POOL = "novel-pool"
SUFFIXES = (".csv", ".xlsx", ".txt")
MOST_WORDS = 6
_PARTS = ("modifier", "head")
_MORE_THAN_A_COMPOUND = regex.compile(
    r"""
    [,;:|/\\=\p{Open_Punctuation}\p{Close_Punctuation}<>\u2014\uff0c\uff1b\uff1a\u3001]  # a list or a gloss
    | \s[-\u2013]+\s | -- | \w["\u201d]+\s   # a gloss after a dash or a quotation
    | ^\W*\d+ (\.(?!\d) | \s+\S+\s)         # numbering
    | ^\s*[-*+\u2013\u2022\u00b7]\s         # a bullet
    | ^(?:an?|[Tt]he|An)\s+\S+\s+\S         # an article
    | _(?i:noun|nn)\s                       # a tagger's labels
    | (?!\p{ASCII})\p{Symbol}
    """,
    regex.VERBOSE,
)
"""Such a text, as in "1. moon soup" or "moon soup (food)", is absent from a corpus even if its compound is common."""


@dataclass(frozen=True)
class Candidate:
    item: Item
    rows: tuple[tuple[Row, Sequence[str]], ...] = ()
    """Its rows in the user's table, each with the references that it holds."""
    states_parts: bool = False

    def joined_by(self, duplicate: "Candidate") -> "Candidate":
        return replace(self, rows=self.rows + duplicate.rows)

    @property
    def repeats(self) -> int:
        """The number of its rows that neither bring a reference nor are its only row."""
        with_references = sum(any(map(str.strip, texts)) for _, texts in self.rows)
        return max(0, len(self.rows) - max(1, with_references))


@dataclass(frozen=True)
class Candidates:
    kept: Sequence[Candidate]
    duplicates: int
    """The rows that only repeat a compound."""
    unfit: int
    """The entries that are no plain compounds, or that the pool's filter refuses."""
    warnings: Sequence[str] = ()


def read_candidates(path: Path, options: ReadOptions) -> Candidates:
    file = read_compounds(path, options, keep_rows=True)
    kept, unfit = [], []
    for entry, item in zip(file.entries, file.items, strict=True):
        if _is_plain(item.input):
            kept.append(Candidate(item, entry.rows, any(entry.parts)))
        else:
            where = entry.rows[0][0].table.grid.unit if entry.rows else "line"
            unfit.append(f"{item.input[:60]!r} in {where} {entry.line}")
    if not file.entries:
        raise InputError(f"{path}: holds no compound")
    advice = f"Give each compound alone, in up to {MOST_WORDS} words, without a bullet, an article, brackets or a gloss"
    if not kept:
        raise InputError(f"{path}: holds no plain compound: {listing(unfit, 3)}. {advice}")
    if unfit:
        size = counted(len(unfit), "candidate")
        warn(file.warnings, f"{path.name}: left out {size} with no plain compound: {listing(unfit, 5)}. {advice}")
    return Candidates(kept, file.repeats + sum(each.repeats for each in kept), len(unfit), file.warnings)


def _is_plain(text: str) -> bool:
    is_short = len(re.findall(r"[^\s_-]+", text)) <= MOST_WORDS and len(text) <= 200
    return is_short and any(map(str.isalpha, text)) and not _MORE_THAN_A_COMPOUND.search(text)


def read_pool() -> Candidates:
    """The pool's pairs of two different words, each mainly a noun and no name, which WordNet lacks as a pair."""
    _, *lines = data_file(POOL, "all").read_text(encoding="utf-8").splitlines()
    pairs = [[word.removesuffix("_noun") for word in line.split("\t")] for line in lines]
    kept = [
        Candidate(compound_item(f"{modifier} {head}", parts=(modifier, head)), states_parts=True)
        for modifier, head in pairs
        if modifier != head and all(wordnet.is_mainly_noun(w) and wordnet.is_common_word(w) for w in (modifier, head))
        if not any(wordnet.senses(modifier + joint + head, "n") for joint in ("_", "-", ""))
    ]
    return Candidates(kept, 0, len(pairs) - len(kept))


def write_candidates(path: Path, chosen: Sequence[Candidate], overwrite: bool) -> list[str]:
    """Write a file that --data reads without options, with a row for each reference. Returns the warnings."""
    rows = [row for each in chosen for row, _ in each.rows]
    others = {name: rows[0].table.typed[name] for name in rows[0].table.spare} if rows else {}
    parts = _PARTS if any(each.states_parts for each in chosen) else ()
    has_references = any(text.strip() for each in chosen for _, texts in each.rows for text in texts)
    if path.suffix.lower() == ".txt":
        write_files({path: "".join(f"{each.item.input}\n" for each in chosen)}, overwrite)
        loses_parts = any(each.item.meta != compound_item(each.item.input).meta for each in chosen)
        lost = [*["the references"] * has_references, *["the modifiers and heads"] * loses_parts]
        lost += [f"the column {name!r}" for name in others.values()]
        return [f"{path} holds the compounds alone. A .csv or .xlsx file also keeps {listing(lost)}"] if lost else []
    lines = [
        (each.item.input, *(each.item.meta[part] for part in parts), *[text] * has_references, *cells)
        for each in chosen
        for text, cells in _lines(each, list(others))
    ]
    own = [f"original_{typed}" if _has_a_role(name) else typed for name, typed in others.items()]
    write_files({path: sheet(path, [COLUMNS[0], *parts, *[COLUMNS[1]] * has_references, *own], lines)}, overwrite)
    return []


def _lines(candidate: Candidate, columns: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each reference with its row's further cells. Without references it is one line, as --data would read them."""
    rows = [([_cell(row, column) for column in columns], texts) for row, texts in candidate.rows]
    if lines := [(text, cells) for cells, texts in rows for text in texts if text.strip()]:
        return lines
    values = (dict.fromkeys(cells[at] for cells, _ in rows if cells[at]) for at in range(len(columns)))
    return [("", list(map(" | ".join, values)))]


def _cell(row: Row, column: str) -> str:
    if isinstance(value := row.cells.get(column), list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return row.others().get(column, "")


def _has_a_role(column: str) -> bool:
    """Whether a further column would be taken for the compound, a part or the references of the new file."""
    texts = "|".join([COLUMNS[1], *column_names().texts[REFERENCES]])
    return column in (COLUMNS[0], *_PARTS) or bool(re.fullmatch(rf"({texts})s?[_.#(]*(\d+\)?)?", column))


# Which candidates are the same compound, and the order in which they are drawn.


class _Known:
    """Compounds by their place in a list. Two are the same if one, as typed, is a spelling of the other."""

    def __init__(self) -> None:
        self.typed: dict[str, int] = {}
        self.spelled: dict[str, int] = {}

    def place(self, item: Item, new: int | None) -> int | None:
        """The place of the same compound. If there is none, it is `new`, and the item takes it."""
        typed, spellings = query_for(item.input), folded_spellings(item)
        places = [self.spelled.get(typed), *map(self.typed.get, spellings)]
        if (known := min((at for at in places if at is not None), default=None)) is not None or new is None:
            return known
        self.typed[typed] = new
        for query in spellings:
            self.spelled.setdefault(query, new)
        return new


def merged(candidates: Iterable[Candidate]) -> list[Candidate]:
    """One for each compound. The first spelling stays, and takes over the rows of the others."""
    known, distinct = _Known(), dict[int | None, Candidate]()
    for at, candidate in enumerate(candidates):
        place = known.place(candidate.item, at)
        distinct[place] = candidate if place == at else distinct[place].joined_by(candidate)
    return list(distinct.values())


def without(candidates: Iterable[Candidate], items: Iterable[Item]) -> list[Candidate]:
    known = _Known()
    for at, item in enumerate(items):
        known.place(item, at)
    return [candidate for candidate in candidates if known.place(candidate.item, None) is None]


def drawn(candidates: Sequence[Candidate], seed: int) -> list[Candidate]:
    """In a random order, which depends neither on their order nor on how each is spelled."""
    return sorted(candidates, key=lambda each: (digest("novel", seed, min(folded_spellings(each.item))), each.item.id))
