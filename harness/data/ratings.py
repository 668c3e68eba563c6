"""Compounds with ratings of how literal they are: the built-in sets, and a user's file."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path

from harness.core.errors import InputError, listing
from harness.core.options import Read, ReadOptions
from harness.core.records import Dataset, Item
from harness.core.text import counted, has_chinese, tidy
from harness.data.manifests import data_file
from harness.tables.files import Text, decode, read_bytes, warn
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


def load_ratings(data: str | Path, split: str = "test", *, read: Read = None, whole: bool = False) -> Dataset:
    """A built-in set or a file. An item's `meta` holds its ratings, under "compound", "head" and "modifier".

    With `whole`, only the rating of the whole compound is read from a table, which must have one.
    """
    name = "compositionality-zh" if data == "zh" else str(data)
    paths = [data_file(_SETS[name][0], part) for part in _SETS[name][1]] if name in _SETS else [Path(name)]
    found = [_read(path, ReadOptions() if name in _SETS else options_for(path, read), whole) for path in paths]
    items, warnings = [item for items, _ in found for item in items], [each for _, own in found for each in own]
    if twice := [compound for compound, count in Counter(item.input for item in items).items() if count > 1]:
        warn(warnings, f"{paths[0].name}: each rating is kept for the compounds that have several: {listing(twice)}")
    guessed = [i.input for i in items if _is_unspaced(i.input) and len(i.input) > 2 and "parts" not in i.meta]
    if guessed:
        guess = f"took the last character as the head of {counted(len(guessed), 'compound')} ({listing(guessed, 3)})"
        warn(warnings, f"{paths[0].name}: {guess}. If that is wrong, add a column named head")
    return Dataset.of(name, split, items, *paths, warnings=warnings if name not in _SETS else ())


def compound_parts(item: Item) -> tuple[str, str]:
    """A rated compound's modifier and head. Unless the data says otherwise, the head is the last word or character."""
    if "parts" in item.meta:
        return item.meta["parts"][0], item.meta["parts"][1]
    found = re.fullmatch(r"(.*[^\s-])[\s-]+([^\s-]+)[\s-]*", item.input)
    return (found[1], found[2]) if found else (item.input[:-1], item.input[-1])


def _is_unspaced(compound: str) -> bool:
    return has_chinese(compound) and not re.search(r"[\s-]", compound)


def _read(path: Path, options: ReadOptions, whole: bool) -> tuple[list[Item], list[str]]:
    """The compounds of a file, and the reader's warnings."""
    if path.suffix.lower() == ".txt" and _has_sememes(text := decode(path, read_bytes(path), options.encoding)):
        return _sememe_items(path, text), list(text.warnings)
    table = read_table(path, ["compound", "compound_surface", "nc", "#word"], read=options)
    items = _reddy_items(table) if table.columns[0] == "#word" else _table_items(table, whole)
    return items, table.report(len(items))


def _table_items(table: Table, whole: bool) -> list[Item]:
    """Any one of the three ratings is enough."""
    names = table.named("compound") or [table.input_column("compound|compound_surface|nc")]
    table.take("compound", names)
    known = _COLUMNS if any(map(table.matching, _COLUMNS.values())) else _OTHER_NAMES
    present = [target for target in known if table.matching(known[target]) and not whole]
    if table.named("column") or not present:  # --read column names the rating of the whole compound.
        present = list(dict.fromkeys(["compound", *present]))
    columns = {target: table.column(known[target], chosen=target == "compound") for target in present}
    items = []
    for row in table.rated(*columns.values()):
        compound = " ".join(map(row.word, names)).replace("_", " ")
        if not re.search(r"\w[ -]\w|[\u3400-\u9fff]{2}", compound):
            raise InputError(f"{row.where}: {compound!r} has no modifier and head")
        ratings = {target: row.number(column) for target, column in columns.items()}
        items.append(Item(compound, meta=ratings | _stated_parts(row, compound), columns=row.others()))
    return items


def _stated_parts(row: Row, compound: str) -> dict[str, list[str]]:
    """Chinese has no space to cut at, so a column `head` or `modifier` may say where the parts meet."""
    modifier, head = (row.others().get(name, "").lower() for name in ("modifier", "head"))
    if not _is_unspaced(compound) or not (modifier or head):
        return {}
    parts = [modifier or compound.removesuffix(head), head or compound.removeprefix(modifier)]
    if "".join(parts) != compound or not all(parts):
        raise InputError(f"{row.where}: {compound!r} is not its modifier followed by its head")
    return {"parts": parts}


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
