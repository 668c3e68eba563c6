"""Compounds with their paraphrases, from a manifest or a user's file."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.records import Dataset, Item
from harness.core.text import has_chinese, match_key, tidy
from harness.data.manifests import Manifest, manifests
from harness.data.pairs import InputTexts, read_pairs
from harness.data.tables import read_lines


def load_compounds(data: str, split: str = "test") -> Dataset:
    """A named set's split, or all of a file. Each item's `meta` has its `modifier` and `head`."""
    known = {name: manifest for name, manifest in manifests().items() if manifest.kind == "compounds"}
    if data in known:
        path = known[data].fetch(split)
        return Dataset.of(data, split, _items(path, known[data].columns), path)
    path = Path(data)
    if not path.exists():
        raise InputError(f"{data}: no such file, and not a data set ({', '.join(known)})")
    return Dataset.of(data, split, _items(path), path)


def _items(path: Path, header: Sequence[str] = ()) -> tuple[Item, ...]:
    entries = _word_list(path) or read_pairs(path, ("compound", "paraphrase"), "references", header)
    return tuple(compound_item(entry.input, entry.texts, entry.parts) for entry in entries.values())


def compound_item(compound: str, references: Sequence[str] = (), parts: tuple[str, str] | None = None) -> Item:
    modifier, head = parts or compound.rpartition(" ")[::2]
    if not modifier and has_chinese(head):  # the head is most often the last character; columns can say otherwise
        modifier, head = head[:-1], head[-1]
    return Item(compound, tuple(text for text in references if text.strip()), {"modifier": modifier, "head": head})


def _word_list(path: Path) -> dict[str, InputTexts]:
    """A .txt file of one compound a line needs no header."""
    if path.suffix.lower() != ".txt":
        return {}
    lines = read_lines(path)
    if not lines or set(lines[0][1]) & set(",;\t") or match_key(lines[0][1]) in ("compound", "compounds", "nc"):
        return {}
    return {match_key(line): InputTexts(tidy(line), f"{path}, line {number}") for number, line in lines}


def audit(source: Manifest | str) -> dict[str, Any]:
    """Sizes, duplicate references, and compounds that stand in two splits."""
    if isinstance(source, Manifest):
        splits = {split: load_compounds(source.name, split).items for split in source.files}
    else:
        splits = {"file": load_compounds(source).items}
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
