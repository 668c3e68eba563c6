"""Compounds with their parts and paraphrases, from a manifest or a user's file, and an audit of a set's splits."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from harness.core.errors import InputError, listing
from harness.core.options import Read, ReadOptions
from harness.core.records import CONTEXT, Dataset, Item
from harness.core.text import counted, has_chinese, match_key, tidy
from harness.data.manifests import manifests
from harness.tables.files import warn
from harness.tables.headers import column_name
from harness.tables.memory import Data, as_file
from harness.tables.pairs import MOST_CHARACTERS, REFERENCES, InputTexts, column_names, open_pairs, read_pairs
from harness.tables.reader import list_lines, options_for, report_list
from harness.tables.rows import is_no_input

COLUMNS = ("compound", "paraphrase")


@dataclass(frozen=True)
class CompoundFile:
    entries: Sequence[InputTexts]
    items: Sequence[Item]
    """There is one for each entry."""
    warnings: list[str]
    repeats: int
    """The lines of a plain list that repeat a compound. A table's entries hold all their rows instead."""


def load_compounds(data: Data, split: str = "test", *, read: Read = None) -> Dataset:
    """A named set's split, or all of a file. Each item's `meta` has its `modifier`, its `head` and any `context`.

    `read` holds the options for a file, such as {"column": "gloss"}.
    """
    data = as_file(data, "data")
    known = {name: manifest for name, manifest in manifests().items() if manifest.kind == "compounds"}
    if data in known:
        path = known[data].fetch(split)
        entries = read_pairs(open_pairs(path, COLUMNS, ReadOptions(), known[data].columns), COLUMNS, REFERENCES)
        return Dataset.of(data, split, map(_item, entries.values()), path)
    if not (path := Path(data)).exists():
        raise InputError(f"{data}: no such file, and not a data set ({', '.join(known)})")
    file = read_compounds(path, options_for(path, read))
    return Dataset.of(data, split, file.items, path, warnings=file.warnings)


def read_compounds(path: Path, options: ReadOptions, keep_rows: bool = False) -> CompoundFile:
    if listed := _from_list(path, options):
        found, warnings, repeats = listed
    else:
        table = open_pairs(path, COLUMNS, options)
        found = list(read_pairs(table, COLUMNS, REFERENCES, keep_rows).values())
        warnings, repeats = table.report(len(found)), 0
    items = [_item(entry, entry.columns) for entry in found]
    warn(warnings, *(f"{path.name}: {doubt}" for doubt in _doubts(found, items)))
    return CompoundFile(found, items, warnings, repeats)


def compound_item(
    compound: str,
    references: Iterable[str] = (),
    parts: tuple[str, str] = ("", ""),
    columns: Mapping[str, str] | None = None,
    context: str = "",
) -> Item:
    modifier, head = _stated_parts(compound, *parts) or _guessed_parts(compound)
    kept = tuple(text for text in references if text.strip())
    return Item(
        compound, kept, {"modifier": modifier, "head": head} | ({CONTEXT: context} if context else {}), columns or {}
    )


def _item(entry: InputTexts, columns: Mapping[str, str] | None = None) -> Item:
    item = compound_item(entry.input, entry.texts, entry.parts, columns, entry.context)
    return replace(item, frequencies=tuple(entry.frequencies)) if entry.frequencies else item


def _stated_parts(compound: str, modifier: str, head: str) -> tuple[str, str] | None:
    """One part is enough, if the compound starts or ends with it. The rest is then the other part."""
    if modifier and head:
        return modifier, head
    if not 0 < (size := len(modifier + head)) < len(compound):
        return None
    for at_start in (True, False) if modifier else (False, True):
        cut = size if at_start else len(compound) - size
        given, rest = (compound[:cut], compound[cut:]) if at_start else (compound[cut:], compound[:cut])
        splits_a_word = " " in compound and " " not in compound[cut - 1 : cut + 1]
        if match_key(given) == match_key(modifier + head) and not splits_a_word:
            return (given, rest.strip(" _-")) if modifier else (rest.strip(" _-"), given)
    return None


def _guessed_parts(compound: str) -> tuple[str, str]:
    """The head is the last word, or in Chinese the last character."""
    for mark in " _-":
        modifier, _, head = compound.rpartition(mark)
        if modifier and head:
            return modifier, head
    return (compound[:-1], compound[-1]) if has_chinese(compound) else ("", compound)


def _from_list(path: Path, options: ReadOptions) -> tuple[list[InputTexts], list[str], int] | None:
    """The entries, warnings and repeats of a .txt file of one compound a line. None for any other file."""
    named = [re.escape(column_name(options.compound))] if options.compound else []
    headers = "|".join([*column_names().inputs, *(first for first, _ in column_names().parts), *named])
    if not (found := list_lines(path, options, headers)):
        return None
    lines, text = found
    entries, left_out, warnings = dict[str, InputTexts](), [], list(text.warnings)
    for number, line in lines:
        if len(line) > MOST_CHARACTERS:
            raise InputError(f"{path}, line {number}: is longer than the limit of {MOST_CHARACTERS:,} characters")
        if is_no_input(tidy(line)) or re.fullmatch(headers, column_name(line)):
            left_out.append(str(number))
        else:
            entries[match_key(line)] = InputTexts(tidy(line), number)
    if left_out:
        what = f"{counted(len(left_out), 'row')} with a header, a total or a comment"
        warn(warnings, f"{path.name}: left out {what} (at line {listing(left_out)})")
    report_list(path, options, len(lines), len(entries), "compound")
    return list(entries.values()), warnings, len(lines) - len(left_out) - len(entries)


def _doubts(entries: Sequence[InputTexts], items: Sequence[Item]) -> list[str]:
    """What was guessed about the compounds, or looks like a slip."""
    doubts = []
    if single := [item.input for item in items if not item.meta["modifier"]]:
        doubts.append(
            f"found no modifier in {counted(len(single), 'compound')} ({listing(single, 5)}). "
            "Add the columns modifier and head, or put a space between the words"
        )
    chinese = [
        item
        for entry, item in zip(entries, items, strict=True)
        if has_chinese(item.input) and item.meta["modifier"] == item.input[:-1] and len(item.input) > 2
        if not _stated_parts(item.input, *entry.parts)
    ]
    if chinese:
        doubts.append(
            f"took the last character as the head of {counted(len(chinese), 'compound')}, such as "
            f"{chinese[0].meta['head']} in {chinese[0].input}. If that is wrong, add a column named head"
        )
    if unfit := [entry.input for entry in entries if any(entry.parts) and not _stated_parts(entry.input, *entry.parts)]:
        doubts.append(
            f"ignored the modifier or head of {counted(len(unfit), 'compound')}, which neither starts nor ends with it "
            f"({listing(unfit, 5)})"
        )
    return doubts


def audit(splits: Mapping[str, Sequence[Item]]) -> dict[str, Any]:
    """Sizes, duplicate references, and compounds that stand in two splits."""
    keys = {split: {match_key(item.input) for item in items} for split, items in splits.items()}
    return {
        "splits": {
            split: {
                "compounds": len(items),
                "references": sum(len(item.references) for item in items),
                "duplicates": sum(n - 1 for item in items for n in Counter(item.references).values()),
            }
            for split, items in splits.items()
        },
        "leaks": [
            {"splits": [one, other], "compounds": sorted(shared)}
            for one, other in combinations(keys, 2)
            if (shared := keys[one] & keys[other])
        ],
    }
