"""`harness novel`: read candidate compounds, keep those that a corpus lacks, and write them as a data file."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import regex

from harness.core.arguments import public
from harness.core.errors import HarnessError, InputError, listing
from harness.core.languages import TRANSLATED, unsupported
from harness.core.options import Options, ReadOptions
from harness.core.paths import workspace_dir
from harness.core.records import CONTEXT, Dataset, Item, digest
from harness.core.text import counted
from harness.data import wordnet
from harness.data.compounds import COLUMNS, compound_item, load_compounds, read_compounds
from harness.data.corpus import would_read
from harness.data.manifests import data_file, manifests
from harness.overlap import scan
from harness.overlap.queries import UNSPACED, CompoundCount, folded_spellings, query_for, readings
from harness.overlap.scan import ScanSettings, Scope
from harness.runs.conditions import Conditions
from harness.store.workspace import Workspace
from harness.tables.files import warn
from harness.tables.memory import Data, as_file
from harness.tables.pairs import REFERENCES, column_names, short_text
from harness.tables.reader import FileOptions
from harness.tables.rows import Row
from harness.tables.writing import check_outputs, sheet, write_files

POOL = "novel-pool"
_SUFFIXES = (".csv", ".xlsx", ".txt")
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


@dataclass(frozen=True)
class LeftOut:
    """The candidates that were not looked up, by cause."""

    duplicates: int
    unfit: int
    """These are no plain compounds, or fail the pool's filter."""
    in_ncc: int = 0
    """Only the pool is checked for NCC's compounds."""
    not_needed: int = 0
    """A service is asked only until enough are absent."""


@dataclass(frozen=True)
class Novel:
    scope: Scope
    """The text that was searched, with the caveats that go with it."""
    candidates: str
    """The user's file, or novel-pool."""
    searched: int
    left_out: LeftOut
    hits: Sequence[CompoundCount]
    """The candidates that the corpus has, with the commonest first."""
    absent: Sequence[str]
    """It is empty if shards failed, since nothing is then known to be absent."""
    compounds: Sequence[str]
    """The absent ones that were chosen for the file."""
    output: Path | None
    """It is None if no file was written."""
    warnings: Sequence[str]

    @property
    def complete(self) -> bool:
        """False if some shards could not be read. Every count is then a lower bound."""
        return not self.scope.failures

    def to_json(self) -> dict[str, Any]:
        shown = {"scope": self.scope.to_json(), "output": self.output and str(self.output)}
        return {"complete": self.complete, **asdict(self), **shown}


@public
def find_novel(
    candidates: Data | None = None,
    *,
    corpus: str | Path,
    output: str | Path | None = None,
    count: int | None = None,
    shards: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    options: Mapping[str, Any] | None = None,
    workspace: str | Path | None = None,
    read: Mapping[str, str] | None = None,
    overwrite: bool = False,
) -> Novel:
    """Keep the candidates that a corpus lacks in every spelling, as `harness novel` does. Repeating it resumes it."""
    stated = Conditions.of(Options(options)).language
    of_corpus = {key: value for key, value in (options or {}).items() if key != "language"}
    settings = ScanSettings(str(corpus), shards, seed, workers, cluster, of_corpus)
    given = None if candidates is None else Path(as_file(candidates, "candidates"))
    target = None if output is None else Path(output)
    _check_files(given, target, settings.corpus, overwrite)
    if count is not None and count < 1:
        raise InputError(f"--count {count}: must be at least 1")
    how = FileOptions(read, {"candidates": given}).named("candidates")
    path = None if given and manifests()[POOL].has_file(given) else given
    if not path and stated not in ("", "en"):
        raise unsupported("the pool of candidates is English", stated, "Give your own with --candidates")
    listed, left_out, warnings, language = _read_candidates(path, how, stated) if path else (*_read_pool(), "en")
    # The order is random, and depends neither on the order in the file nor on how each compound is spelled.
    items = (each.item for each in listed)
    order = sorted(items, key=lambda item: (digest("novel", seed, min(folded_spellings(item, language))), item.id))
    with Workspace(workspace_dir(workspace), create=True) as store:
        result = _look_up(store, settings, [(item, language) for item in order], count)
    scope, counts = result.scope, {each.compound: each.count for each in result.compounds}
    if scope.shards and not scope.bytes:
        raise HarnessError(f"{corpus}: holds no text, so it cannot show that a compound is absent")
    if settings.is_service:
        scope = replace(scope, notes=[*scope.notes, scan.SERVICE_LIMITS])
    absent = [] if scope.failures else [item.input for item in order if counts.get(item.input) == 0]
    by_name = {each.item.input: each for each in listed}
    shown, all_absent, picked = list(by_name) if path else absent, set(absent), set(absent[:count])
    chosen = [by_name[name] for name in shown if name in picked]
    warnings += [*scope.failures, *_doubts(chosen, count, language)]
    if target and chosen:
        warnings += _write_candidates(target, chosen, overwrite)
    return Novel(
        scope=scope,
        candidates=POOL if not path else str(path) if isinstance(candidates, str | Path) else path.name,
        searched=len(counts),
        left_out=replace(left_out, not_needed=len(order) - len(counts)),
        hits=sorted((c for c in result.compounds if c.count), key=lambda hit: (-(hit.count or 0), hit.compound)),
        absent=[name for name in shown if name in all_absent],
        compounds=[each.item.input for each in chosen],
        output=target if chosen else None,
        warnings=warnings,
    )


def _check_files(candidates: Path | None, output: Path | None, corpus: str, overwrite: bool) -> None:
    """These faults would otherwise show only after the scan, or never."""
    if candidates and not candidates.exists():
        raise InputError(f"--candidates {candidates}: no such file")
    if output and (output.suffix.lower() not in _SUFFIXES or output.is_dir()):
        raise InputError(f"--output {output}: must be a file whose name ends in .csv, .xlsx or .txt")
    if output and output.exists() and (own := candidates or manifests()[POOL].find("all")) and output.samefile(own):
        raise InputError(f"--output {output}: this would overwrite the candidates. Choose another name")
    for flag, path in (("--candidates", candidates), ("--output", output)):
        if path and would_read(corpus, path):
            raise InputError(f"{flag} {path}: this file would be searched as part of the corpus. Keep it elsewhere")
    if output:
        check_outputs([output], overwrite)


def _read_candidates(path: Path, options: ReadOptions, stated: str) -> tuple[list[Candidate], LeftOut, list[str], str]:
    file = read_compounds(path, options, keep_rows=True)
    language = stated or Dataset("", "", tuple(file.items)).language
    kept, unfit, repeats = [], [], file.repeats
    for entry, item in zip(file.entries, file.items, strict=True):
        if _is_plain(item.input):
            kept.append(Candidate(item, entry.rows, any(entry.parts)))
            with_references = sum(any(map(str.strip, texts)) for _, texts in entry.rows)
            repeats += max(0, len(entry.rows) - max(1, with_references))  # A row with a reference repeats nothing.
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
    return *_distinct(kept, repeats, len(unfit), language), file.warnings, language


def _is_plain(text: str) -> bool:
    is_short = len(re.findall(r"[^\s_-]+", text)) <= MOST_WORDS and len(text) <= 200
    return is_short and any(map(str.isalpha, text)) and not _MORE_THAN_A_COMPOUND.search(text)


def _read_pool() -> tuple[list[Candidate], LeftOut, list[str]]:
    """The pool's pairs of two different words, each mainly a noun and no name, which WordNet and NCC both lack."""
    _, *lines = data_file(POOL, "all").read_text(encoding="utf-8").splitlines()
    pairs = [[word.removesuffix("_noun") for word in line.split("\t")] for line in lines]
    kept = [
        Candidate(compound_item(f"{modifier} {head}", parts=(modifier, head)), states_parts=True)
        for modifier, head in pairs
        if modifier != head and all(wordnet.is_mainly_noun(w) and wordnet.is_common_word(w) for w in (modifier, head))
        if not any(wordnet.senses(modifier + joint + head, "n") for joint in ("_", "-", ""))
    ]
    distinct, left_out = _distinct(kept, 0, len(pairs) - len(kept), "en")
    ncc = load_compounds("ncc").items
    firsts = _firsts([*ncc, *(each.item for each in distinct)], "en")[len(ncc) :]
    fresh = [each for each, first in zip(distinct, firsts, strict=True) if first >= len(ncc)]
    return fresh, replace(left_out, in_ncc=len(distinct) - len(fresh)), []


def _distinct(listed: list[Candidate], duplicates: int, unfit: int, language: str) -> tuple[list[Candidate], LeftOut]:
    """One for each compound. The first spelling stays, and takes over the rows of the others."""
    fit, distinct = [each for each in listed if folded_spellings(each.item, language)], dict[int, Candidate]()
    for each, place in zip(fit, _firsts([each.item for each in fit], language), strict=True):
        if (first := distinct.setdefault(place, each)) is not each:
            distinct[place] = replace(first, rows=first.rows + each.rows)
            duplicates += each.item.context == first.item.context
    return list(distinct.values()), LeftOut(duplicates, unfit + len(listed) - len(fit))


def _firsts(items: Sequence[Item], language: str) -> list[int]:
    """Where each compound first stands in the list. Two are the same if one, as typed, is a spelling of the other."""
    typed, spelled, firsts = dict[str, int](), dict[str, int](), []
    for at, item in enumerate(items):
        own, spellings = query_for(item.input), folded_spellings(item, language)
        firsts.append(min([spelled.get(own, at), *(typed.get(query, at) for query in spellings)]))
        if firsts[-1] == at:
            typed[own] = at
            spelled |= {query: at for query in spellings if query not in spelled}
    return firsts


def _look_up(
    store: Workspace, settings: ScanSettings, items: list[tuple[Item, str]], count: int | None
) -> scan.Counted:
    """A compound costs a service dozens of requests, so it is asked only until `count` are absent.

    Its answers are stored, and a longer list repeats none of them.
    """
    size = wanted = min(count, len(items)) if count and settings.is_service else len(items)
    while True:
        result = scan.count(store, settings, items[:size])
        lacking = wanted - sum(each.count == 0 for each in result.compounds)
        if not lacking or size == len(items):
            return result
        size = min(len(items), size + lacking)


def _doubts(chosen: Sequence[Candidate], count: int | None, language: str) -> list[str]:
    doubts = []
    if count and 0 < len(chosen) < count:
        doubts.append(f"--count asks for {count:,} compounds, and the corpus lacks only {len(chosen):,}")
    if chosen and language not in TRANSLATED:
        doubts.append(
            f"only English plurals are known, and the candidates seem to be in another language ({language}). The "
            "corpus may have them in another form, so look those forms up too, or give --set language=en"
        )
    elif strange := [each.item.input for each in chosen if not _has_known_words(each)]:
        doubts.append(
            f"WordNet lacks a word of {counted(len(strange), 'absent compound')} ({listing(strange, 5)}). "
            "Check the spelling, and note that only English plurals were looked up"
        )
    return doubts


def _has_known_words(candidate: Candidate) -> bool:
    """A slip of the keyboard makes any compound absent."""
    return any(
        all(UNSPACED.search(word) or any(wordnet.senses(word, pos) for pos in "nvar") for word in words)
        for words in readings(candidate.item)
    )


def _write_candidates(path: Path, chosen: Sequence[Candidate], overwrite: bool) -> list[str]:
    """Write a file that --data reads without options, with a row for each reference. Returns the warnings."""
    rows = [row for each in chosen for row, _ in each.rows]
    others = {name: rows[0].table.typed[name] for name in rows[0].table.spare} if rows else {}
    others |= {CONTEXT: CONTEXT} if rows and CONTEXT in rows[0].table.roles else {}
    parts = _PARTS if any(each.states_parts for each in chosen) else ()
    has_references = any(text.strip() for each in chosen for _, texts in each.rows for text in texts)
    if path.suffix.lower() == ".txt":
        write_files({path: "".join(f"{each.item.input}\n" for each in chosen)}, overwrite)
        loses_parts = any(compound_item(each.item.input).meta.items() - each.item.meta.items() for each in chosen)
        lost = ["the references"] if has_references else []
        lost += ["the modifiers and heads"] if loses_parts else []
        lost += [f"the column {name!r}" for name in others.values()]
        return [f"{path} holds the compounds alone. A .csv or .xlsx file also keeps {listing(lost)}"] if lost else []
    lines = [
        (each.item.input, *(each.item.meta[part] for part in parts), *([text] if has_references else []), *cells)
        for each in chosen
        for context in dict.fromkeys(_cell(row, CONTEXT) for row, _ in each.rows) or [""]
        for text, cells in _lines(each, list(others), context)
    ]
    own = [f"original_{typed}" if _has_a_role(name) else typed for name, typed in others.items()]
    header = [COLUMNS[0], *parts, *(COLUMNS[1:] if has_references else ()), *own]
    write_files({path: sheet(path, header, lines)}, overwrite)
    return []


def _lines(candidate: Candidate, columns: Sequence[str], context: str) -> list[tuple[str, list[str]]]:
    """Each reference in this context, with its row's further cells. Without any it is one line, as --data reads it."""
    own = [(row, texts) for row, texts in candidate.rows if _cell(row, CONTEXT) == context]
    rows = [([_cell(row, column) for column in columns], texts) for row, texts in own]
    if lines := [(text, cells) for cells, texts in rows for text in texts if text.strip()]:
        return lines
    values = (dict.fromkeys(cells[at] for cells, _ in rows if cells[at]) for at in range(len(columns)))
    return [("", list(map(" | ".join, values)))]


def _cell(row: Row, column: str) -> str:
    if isinstance(value := row.cells.get(column), list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return short_text(row, column) if column == CONTEXT else row.others().get(column, "")


def _has_a_role(column: str) -> bool:
    """Whether a further column would be taken for the compound, a part or the references of the new file."""
    texts = "|".join([COLUMNS[1], *column_names().texts[REFERENCES]])
    return column in (COLUMNS[0], *_PARTS) or bool(re.fullmatch(rf"({texts})s?[_.#(]*(\d+\)?)?", column))
