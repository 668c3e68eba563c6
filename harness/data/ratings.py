"""Compounds with ratings of how literal they are: the built-in sets, and a user's file."""

import re
import unicodedata
from collections import Counter
from itertools import islice
from pathlib import Path

from harness.core.arguments import public
from harness.core.errors import InputError, listing
from harness.core.languages import TRANSLATED, by_script, detected
from harness.core.options import Read, ReadOptions
from harness.core.records import Dataset, Item
from harness.core.text import counted, has_chinese, tidy
from harness.data.manifests import data_file
from harness.tables.files import Text, decode, read_bytes, warn
from harness.tables.memory import Data, as_file
from harness.tables.pairs import column_names, short_text
from harness.tables.reader import options_for, read_table
from harness.tables.rows import Row, Table

_SETS = {
    "compositionality": ("compositionality", ("reddy", "cordeiro90", "cordeiro100")),
    "reddy": ("compositionality", ("reddy",)),
    "compositionality-zh": ("compositionality-zh", ("ratings",)),
    "starter": ("starter-probes", ("compounds",)),
    "starter-zh": ("starter-probes", ("compounds-zh",)),
}
"""Each set's manifest, and its files there."""
RATED_SETS = (*_SETS, "zh")
_COLUMNS = {
    "compound": "rating|compound_rating|compositionality",
    "head": "head_rating|avghead",
    "modifier": "modifier_rating|avgmodifier",
}
_OTHER_NAMES = {target: f"{target}_rating|{target}_(judge?ment|score|mean)" for target in _COLUMNS}
"""These count in a table that has none of the usual names."""
_REDDY = {"modifier": 0, "head": 2, "compound": 4}
"""Where each mean stands among the figures of a line in Reddy's file."""
_RECORD = 7
"""The lines of a record in the file of Qi et al.: two parts and the whole, each with its sememes, and the rating."""


@public
def load_ratings(data: Data, split: str = "test", *, read: Read = None, whole: bool = False) -> Dataset:
    """A built-in set or a file. An item's `meta` holds its ratings, under "compound", "head" and "modifier".

    With `whole`, only the rating of the whole compound is read from a table, which must have one.
    """
    name = "compositionality-zh" if (name := as_file(data, "data")) == "zh" else name
    paths = [data_file(_SETS[name][0], part) for part in _SETS[name][1]] if name in _SETS else [Path(name)]
    found = [_read(path, ReadOptions() if name in _SETS else options_for(path, read), whole) for path in paths]
    items, warnings = [item for items, _ in found for item in items], [each for _, own in found for each in own]
    if twice := [compound for compound, count in Counter(item.input for item in items).items() if count > 1]:
        warn(warnings, f"{paths[0].name}: each rating is kept for the compounds that have several: {listing(twice)}")
    guessed = [i.input for i in items if _is_closed(i.input) and len(i.input) > 2 and "parts" not in i.meta]
    if guessed:
        guess = f"took the last character as the head of {counted(len(guessed), 'compound')} ({listing(guessed, 3)})"
        warn(warnings, f"{paths[0].name}: {guess}. If that is wrong, add a column named head")
    return Dataset.of(name, split, items, *paths, warnings=warnings if name not in _SETS else ())


def compound_parts(item: Item, *, written: bool = False) -> tuple[str, str]:
    """A compound's modifier and head. Unless the data says otherwise, the head is the last word or character.

    With `written`, they are cut from the compound, so Hund and Kuchen become Hunde and kuchen. Both are then blank if
    the compound does not hold them.
    """
    modifier, head = item.meta.get("parts") or (item.meta.get("modifier"), item.meta.get("head"))
    if isinstance(modifier, str) and isinstance(head, str):  # A rated compound has numbers under these keys.
        return _written(item.input, modifier, head) if written else (modifier, head)
    found = re.fullmatch(r"(.*[^\s-])[\s-]+([^\s-]+)[\s-]*", item.input)
    return (found[1], found[2]) if found else (item.input[:-1], item.input[-1])


def _written(compound: str, modifier: str, head: str) -> tuple[str, str]:
    """One part must stand unchanged, and the other must keep its initial. A linking element goes with the first."""
    for order in (1, -1):  # The head comes first in "pomme de terre".
        first, last = (modifier, head)[::order]
        by_last = last and rf"(.*[^\s-])[\s-]*({re.escape(last)}{'.*' if first else ''})"
        by_first = first and rf"({re.escape(first)}(?:[^\s-]*(?=[\s-]))?)[\s-]*(.+)"
        for found in filter(None, (re.fullmatch(each, compound, re.IGNORECASE) for each in (by_last, by_first))):
            if _initial(found[1]).startswith(_initial(first)) and _initial(found[2]).startswith(_initial(last)):
                return (found[1], found[2]) if order == 1 else (found[2], found[1])
    return "", ""


def _initial(word: str) -> str:
    return unicodedata.normalize("NFD", word.lower())[:1]


def _is_closed(compound: str) -> bool:
    return not re.search(r"[^\s-][\s-]+[^\s-]", compound)


def _read(path: Path, options: ReadOptions, whole: bool) -> tuple[list[Item], list[str]]:
    """The compounds of a file, and the reader's warnings."""
    if path.suffix.lower() == ".txt" and _has_sememes(text := decode(path, read_bytes(path), options.encoding)):
        return _sememe_items(path, text), list(text.warnings)
    table = read_table(path, ["compound", "compound_surface", "nc", "#word", "modifier"], read=options)
    items = _reddy_items(table) if table.columns[0] == "#word" else _table_items(table, whole)
    return items, table.report(len(items))


def _table_items(table: Table, whole: bool) -> list[Item]:
    """Any one of the three ratings is enough."""
    named, wholes = table.named("compound"), "compound|compound_surface|nc"
    pairs = [pair for pair in (named, *column_names().parts) if len(pair) == 2 and set(pair) <= set(table.columns)]
    parts = pairs[0] if pairs else column_names().parts[0]
    if pairs and len(named) != 1 and not set(table.matching(wholes)) - set(parts):
        named = list(parts)
    elif len(named) in (0, 2):
        named = [table.column(wholes, f"{table.options.flag('compound')}=NAME")]
    table.take("compound", named)
    known = _COLUMNS if any(map(table.matching, _COLUMNS.values())) else _OTHER_NAMES
    present = [target for target in known if table.matching(known[target]) and not whole]
    if table.named("column") or not present:  # --read column names the rating of the whole compound.
        present = list(dict.fromkeys(["compound", *present]))
    columns = {target: table.column(known[target], chosen=target == "compound") for target in present}
    for role, name in zip(("modifier", "head"), parts, strict=True):
        if name in table.spare:
            table.take(role, [name])
    rows, items = table.rated(*columns.values()), []
    typed = [" ".join(row.word(name) and short_text(row, name) for name in named).replace("_", " ") for row in rows]
    cased = [compound for compound in typed if compound != compound.lower()]
    is_foreign = cased and detected(tuple(map(str.lower, typed[:200])), by_script(typed)) not in TRANSLATED
    case = str if is_foreign or any(_is_closed(each) and not has_chinese(each) for each in cased) else str.lower
    for row, compound in zip(rows, map(case, typed), strict=True):
        stated = _stated_parts(row, compound, *(case(short_text(row, name)) for name in parts))
        ratings = {target: row.number(column) for target, column in columns.items()}
        items.append(Item(compound, meta=ratings | stated, columns=row.others()))
    return items


def _stated_parts(row: Row, compound: str, modifier: str, head: str) -> dict[str, list[str]]:
    """Parts that the spaces already show are not kept, so that stating them does not change an item's id."""
    written, is_closed = _written(compound, modifier, head), _is_closed(compound)
    if all(written):
        parts = [modifier or written[0], head or written[1]]
        return {"parts": parts} if is_closed or tuple(parts) != compound_parts(Item(compound)) else {}
    if is_closed and (modifier or head):
        raise InputError(f"{row.where}: {compound!r} is not its modifier followed by its head, nor the reverse")
    if is_closed and not re.search(r"[\u3400-\u9fff]{2}", compound):
        raise InputError(f"{row.where}: {compound!r} has no modifier and head. Add the columns modifier and head")
    if modifier or head:
        row.table.warn("cut a compound before its last word wherever its stated modifier and head do not fit it")
    return {}


def _reddy_items(table: Table) -> list[Item]:
    """A line holds two words such as end-n user-n, a tab, and seven figures between spaces."""
    table.take("compound", table.columns[:1])
    table.take("ratings", table.columns[1:])
    items = []
    for row in table.rows:
        try:
            modifier, head, *figures = " ".join(map(row.text, table.columns)).split()
            ratings = {target: float(figures[at]) for target, at in _REDDY.items()}
        except (ValueError, IndexError) as error:
            raise InputError(f"{row.where}: expected two words and their figures, as in Reddy's file") from error
        items.append(Item(f"{modifier.removesuffix('-n').removesuffix('-j')} {head.removesuffix('-n')}", meta=ratings))
    return items


def _has_sememes(text: Text) -> bool:
    """Whether the first record's fifth line is its first followed by its third."""
    start = [tidy(line) for _, line in islice(text.numbered_lines(), 5)]
    return len(start) == 5 and start[4] == start[0] + start[2]


def _sememe_items(path: Path, text: Text) -> list[Item]:
    lines, items = list(text.numbered_lines()), []
    for start in range(0, len(lines), _RECORD):
        record = [tidy(line) for _, line in lines[start : start + _RECORD]]
        if len(record) < _RECORD or record[4] != record[0] + record[2] or not re.fullmatch(r"\d+(\.\d*)?", record[6]):
            raise InputError(
                f"{path}, line {lines[start][0]}: expected a record of seven lines: a part, its sememes, a second "
                "part, its sememes, the two parts together, their sememes, and the rating"
            )
        items.append(Item(record[4], meta={"compound": float(record[6]), "parts": [record[0], record[2]]}))
    return items
