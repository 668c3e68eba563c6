"""Which runs stand in one table, in what order, and what the order is worth."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from harness.core.records import Score
from harness.core.stats import holm, paired_p_value
from harness.data.manifests import manifests
from harness.report.entries import Entry, direction, is_coverage

ALPHA = 0.05


@dataclass
class Row:
    entry: Entry
    name: str
    scores: dict[str, Score]
    """Those that have the board's signature."""
    unranked: str = ""
    """Why the row stands apart."""
    differs: list[str] = field(default_factory=list)
    """The settings that set it apart from runs of the same name."""
    rank: int | None = None
    ranked_by: str | None = None
    p_next: float | None = None
    """Holm-adjusted, against the row below."""
    not_above_baseline: list[str] = field(default_factory=list)
    coverage_ranks: dict[str, int] = field(default_factory=dict)
    """Among the rows that have the same number of samples."""


@dataclass
class Board:
    task: str
    data: str
    split: str
    signatures: dict[str, str]
    rows: list[Row]
    apart: list[Row]
    baseline: Row | None
    published: list[Mapping[str, Any]]
    slug: str = ""

    @property
    def title(self) -> str:
        return self.task + ("" if self.data == self.task else f" on {self.data}") + f" ({self.split})"

    @property
    def language(self) -> str:
        return str((self.rows + self.apart)[0].entry.run.info.get("language", "en"))


def make_boards(entries: Sequence[Entry], rank_by: str | None = None) -> list[Board]:
    """One board for each task, version, data and split. The data counts by content, not by name."""
    groups = defaultdict(list)
    for entry in entries:
        groups[tuple(entry.run.spec[key] for key in ("task", "task_version", "data_hash", "split"))].append(entry)
    boards = [_board(group, rank_by) for group in groups.values()]
    taken: Counter[str] = Counter()
    for board in boards:
        slug = "".join(c if c.isascii() and c.isalnum() else "-" for c in f"{board.task}-{board.data}-{board.split}")
        taken[slug := slug.lower()[:80]] += 1
        board.slug = slug if taken[slug] == 1 else f"{slug}-{taken[slug]}"
    return boards


def _board(entries: list[Entry], rank_by: str | None) -> Board:
    first = entries[0].run
    floor = next(iter(first.info.get("baselines", ())), None)
    signatures = _signatures(entries, first.info.get("metrics", ()))
    rows = _distinct_baselines([_row(entry, signatures) for entry in entries], floor)
    _tell_apart(rows)

    whole = [row for row in rows if not row.unranked]
    baseline = next((row for row in whole if row.entry.run.model == floor), None)
    names = [name for name in signatures if not is_coverage(name) and any(name in row.scores for row in whole)]
    automatic = [name for name in names if name != "human"]
    keys = [rank_by] if rank_by in names else [name for name in names if name == "human"] + automatic[:1]
    ranked = _rank(whole, keys)
    for row in whole:
        if baseline and row is not baseline:
            row.not_above_baseline = [
                name
                for name in names
                if name in row.scores and name in baseline.scores
                if direction(row.scores[name]) * (row.scores[name].value - baseline.scores[name].value) <= 0
            ]
        _rank_coverage(row, whole)
    rest = [row for row in whole if row.rank is None]
    apart = [row for row in rows if row.unranked]
    published = _published(entries)
    return Board(
        first.task, first.info["data"], first.spec["split"], signatures, ranked + rest, apart, baseline, published
    )


def _tell_apart(rows: list[Row]) -> None:
    """Runs of one name get the start of their ids, and the settings in which they differ."""
    for row in rows:
        others = [other.entry for other in rows if other is not row and other.entry.run.name == row.entry.run.name]
        row.name += f" ({row.entry.run.id[:6]})" if others else ""
        row.differs = [
            f"{key} {value}"
            for key, value in row.entry.settings.items()
            if any(other.settings.get(key) != value for other in others)
        ]


def _signatures(entries: list[Entry], usual: Sequence[str]) -> dict[str, str]:
    """For each score, the signature that most whole runs have; the newest of those that tie."""
    found = list(dict.fromkeys(name for entry in entries for name in entry.scores))
    order = ["human", *usual]
    found.sort(
        key=lambda name: (
            is_coverage(name),
            [*order, name.removesuffix("_coverage")].index(name.removesuffix("_coverage")),
        )
    )
    signatures = {}
    for name in found:
        weights: Counter[str] = Counter()
        for entry in entries:
            weights.update(dict.fromkeys(entry.scores.get(name, ()), 0 if _why_apart(entry) else 1))
        signatures[name] = max(reversed(weights), key=weights.__getitem__)
    return signatures


def _why_apart(entry: Entry) -> str:
    if not entry.result.complete:
        return "incomplete"
    return f"{limit} items only" if (limit := entry.run.spec["limit"]) else ""


def _row(entry: Entry, signatures: dict[str, str]) -> Row:
    scores = {name: entry.scores[name][mark] for name, mark in signatures.items() if mark in entry.scores.get(name, ())}
    return Row(entry, entry.run.name, scores, _why_apart(entry))


def _distinct_baselines(rows: list[Row], floor: str | None) -> list[Row]:
    """The baseline is stored once for each sample count, with the same answers. Show it once."""
    kept: dict[str, Row] = {}
    for row in rows:
        key = (
            row.entry.run.spec["items"]
            if row.entry.run.model == floor and row.entry.result.complete
            else row.entry.run.id
        )
        if key in kept:
            kept[key].scores = row.scores | kept[key].scores
        kept.setdefault(key, row)
    return list(kept.values())


def _rank(rows: list[Row], keys: Sequence[str]) -> list[Row]:
    """Rows that have the first key lead. Ranks start again for those that have only the next."""
    ranked: list[Row] = []
    for key in keys:
        tier = [row for row in rows if row.rank is None and key in row.scores]
        merit = {id(row): direction(row.scores[key]) * row.scores[key].value for row in tier}
        tier.sort(key=lambda row: -merit[id(row)])
        for row in tier:
            row.rank, row.ranked_by = 1 + sum(other > merit[id(row)] for other in merit.values()), key
        pairs = [(a, b) for a, b in pairwise(tier) if a.scores[key].per_item.keys() == b.scores[key].per_item.keys()]
        adjusted = holm([paired_p_value(a.scores[key], b.scores[key]) for a, b in pairs])
        for (row, _), p_value in zip(pairs, adjusted, strict=True):
            row.p_next = p_value
        ranked += tier
    return ranked


def _rank_coverage(row: Row, rows: list[Row]) -> None:
    for name, score in row.scores.items():
        if is_coverage(name):
            peers = [r.scores[name].value for r in rows if name in r.scores and r.entry.sampling == row.entry.sampling]
            row.coverage_ranks[name] = 1 + sum(direction(score) * (value - score.value) > 0 for value in peers)


def _published(entries: list[Entry]) -> list[Mapping[str, Any]]:
    """A paper's figures, if these runs read the very files that it was measured on."""
    run = entries[0].run
    hashes = {value for entry in entries for value in entry.run.info["data_files"].values()}
    return [
        {"citation": manifest.citation, **figures}
        for manifest in manifests().values()
        for figures in manifest.published
        if figures["task"] == run.task and manifest.files[figures["split"]].sha256 in hashes
    ]
