"""Which runs stand in one table, in what order, and what the order is worth."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from harness.core.about import About
from harness.core.records import HUMAN
from harness.core.runs import Run
from harness.data.manifests import manifests
from harness.experiments.scored_runs import ScoredRun
from harness.judgement.tally import Tally
from harness.report.columns import Column, score_columns
from harness.report.names import about_task, data_key, data_titles
from harness.report.rows import BoardRow, make_rows, why_unranked
from harness.report.scored_runs import label, merit
from harness.report.significance import gaps


@dataclass
class Board:
    task: str
    data: str
    split: str
    columns: dict[str, Column]
    """The scores in the order in which they are shown, by the key that JSON and the flags use."""
    rows: list[BoardRow]
    unranked: list[BoardRow]
    """The runs that are incomplete, or cover only a part of the split."""
    baseline: BoardRow | None
    published: list[Mapping[str, Any]]
    slug: str = ""
    """The stem of its files."""
    title: str = ""
    """The task in plain words, with what tells its data from that of the other boards."""

    @property
    def signatures(self) -> dict[str, str]:
        return {key: column.signature for key, column in self.columns.items()}

    @property
    def coverage_of(self) -> dict[str, str]:
        """For each coverage score, the name of its metric."""
        return {key: column.coverage_of for key, column in self.columns.items() if column.coverage_of}

    @property
    def all_rows(self) -> list[BoardRow]:
        """A row for each run, with no seeds pooled."""
        return [member for row in self.rows + self.unranked for member in row.members]

    @cached_property
    def counted(self) -> dict[str, list[str]]:
        """For each score, the names of the counts that go with it in any row, such as a judge's unclear verdicts."""
        scores = {key: [row.scores[key] for row in self.all_rows if key in row.scores] for key in self.columns}
        return {key: list(dict.fromkeys(name for each in own for name in each.counts)) for key, own in scores.items()}

    @property
    def main_scores(self) -> list[str]:
        """The names of the scores apart from coverage and parts. These can rank the rows."""
        return [key for key, column in self.columns.items() if column.is_main]

    @property
    def about(self) -> About:
        return about_task(self.all_rows[-1].run)

    @property
    def lead(self) -> str | None:
        """The score that ranks the rows."""
        return self.rows[0].ranked_by if self.rows else None

    @property
    def data_notes(self) -> list[str]:
        """What every reader must be told of the data, such as that it is model-written."""
        return list(dict.fromkeys(filter(None, (row.run.provenance.data.note for row in self.all_rows))))

    @property
    def language(self) -> str:
        return self.all_rows[0].run.provenance.data.language

    def heading(self, key: str) -> str:
        return self.columns[key].heading if key in self.columns else label(key)

    def in_a_sentence(self, key: str) -> str:
        """A score's heading, in quotation marks if it could be misread as a part of the sentence."""
        heading = self.heading(key)
        return f"“{heading}”" if " " in heading else heading


def make_boards(
    runs: Sequence[ScoredRun], rank_by: str | None = None, tallies: Sequence[Tally] = (), stored: Sequence[Run] = ()
) -> list[Board]:
    """One board for each task, version, data and split. The data counts by content, not by name.

    `stored` are all the workspace's runs. A board's files keep their names, whichever of those are shown.
    """
    groups = defaultdict(list)
    for each in runs:
        groups[data_key(each.run)].append(each)
    titles, by_signature = data_titles([each.run for each in runs]), {tally.signature: tally for tally in tallies}
    slugs = _slugs([*stored, *(each.run for each in runs)])
    boards = [
        replace(_board(group, rank_by, by_signature), title=titles[key], slug=slugs[key])
        for key, group in groups.items()
    ]
    positions = {each.run.id: at for at, each in enumerate(runs)}
    for board in boards:
        for row in board.rows + board.unranked:
            row.position = min(positions[member.run.id] for member in row.members)
    return boards


def _slugs(runs: Sequence[Run]) -> dict[Hashable, str]:
    slugs, taken = {}, Counter[str]()
    for run in runs:
        if data_key(run) not in slugs:
            words = f"{run.task}-{run.provenance.data.name}-{run.exam.split}"
            taken[slug := "".join(c if c.isascii() and c.isalnum() else "-" for c in words).lower()[:80]] += 1
            slugs[data_key(run)] = slug if taken[slug] == 1 else f"{slug}-{taken[slug]}"
    return slugs


def _board(runs: list[ScoredRun], rank_by: str | None, tallies: Mapping[str, Tally]) -> Board:
    first = runs[0].run
    columns = score_columns(runs, {each.run.id for each in runs if not why_unranked(each)}, tallies)
    rows = make_rows(runs, columns)

    whole = [row for row in rows if not row.why_unranked]
    baseline = next((row for row in whole if row.run.is_baseline), None)
    main = [key for key, column in columns.items() if column.is_main and any(key in row.scores for row in whole)]
    lead = rank_by if rank_by in main else _leading_score(whole, {key: columns[key] for key in main})
    ranked = _rank(whole, lead) if lead else []
    if baseline:
        for key in main:
            _test_against(baseline, whole, key)
    _rank_coverage(whole)
    return Board(
        task=first.task,
        data=first.provenance.data.name,
        split=first.exam.split,
        columns=columns,
        rows=ranked + _in_order_of_other_scores([row for row in whole if row.rank is None], main),
        unranked=[row for row in rows if row.why_unranked],
        baseline=baseline,
        published=_published([each.run for each in runs]),
    )


def _leading_score(rows: Sequence[BoardRow], columns: Mapping[str, Column]) -> str | None:
    """The first score that at least half of the systems have. People's score leads only if no other covers more.

    Baselines do not count, since a score that only they have would leave every system without a rank.
    """
    scored = [row for row in rows if row.scores]
    systems = [row for row in scored if row.is_system] or scored
    having = {key: sum(key in row.scores for row in systems) for key in columns}
    for key, column in columns.items():
        if having[key] >= (max(having.values()) if column.name == HUMAN else len(systems) / 2):
            return key
    return max(having, key=having.__getitem__, default=None)


def _rank(rows: Sequence[BoardRow], lead: str) -> list[BoardRow]:
    """The rows that have the leading score, best first. Rows with equal scores share a rank."""
    ranked = sorted((row for row in rows if lead in row.scores), key=lambda row: -merit(row.scores[lead]))
    scores = [row.scores[lead] for row in ranked]
    to_next = gaps(dict(enumerate(pairwise(scores))), len(scores))
    to_best = gaps({at: (score, scores[0]) for at, score in enumerate(scores) if at}, len(scores))
    for at, row in enumerate(ranked):
        row.rank = ranked[at - 1].rank if at and merit(scores[at]) == merit(scores[at - 1]) else at + 1
        row.ranked_by, row.against_best = lead, to_best.get(at)
        row.p_next = to_next[at].p_value if at in to_next else None
    return ranked


def _in_order_of_other_scores(rows: Sequence[BoardRow], keys: Sequence[str]) -> list[BoardRow]:
    return sorted(rows, key=lambda row: [-merit(row.scores[key]) if key in row.scores else math.inf for key in keys])


def _test_against(baseline: BoardRow, rows: Sequence[BoardRow], key: str) -> None:
    if (floor := baseline.scores.get(key)) is None:
        return
    others = [row for row in rows if row is not baseline and key in row.scores]
    found = gaps({at: (row.scores[key], floor) for at, row in enumerate(others)})
    if baseline.rank == 1 and baseline.ranked_by == key:  # The test against the best row is then the same question.
        found |= {at: row.against_best for at, row in enumerate(others) if row.against_best}
    for at, row in enumerate(others):
        if at in found:
            row.against_baseline[key] = found[at]
        if merit(row.scores[key]) <= merit(floor):
            row.not_above_baseline.append(key)


def _rank_coverage(rows: Sequence[BoardRow]) -> None:
    merits = defaultdict(list)
    for row in rows:
        for name, score in row.scores.items():
            merits[row.scored.sampling, name].append(merit(score))
    for row in rows:
        for name, score in row.scores.items():
            if score.coverage_of:
                own = merit(score)
                row.coverage_ranks[name] = 1 + sum(other > own for other in merits[row.scored.sampling, name])


def _published(runs: list[Run]) -> list[Mapping[str, Any]]:
    """A paper's figures, if these runs read the very files that it was measured on."""
    hashes = {value for run in runs for value in run.provenance.data.files.values()}
    return [
        {"citation": manifest.citation, **{key: value for key, value in figures.items() if key != "also"}}
        for manifest in manifests().values()
        for figures in manifest.published
        if figures["task"] == runs[0].task
        and all(manifest.files[part].sha256 in hashes for part in (figures["split"], *figures.get("also", ())))
    ]
