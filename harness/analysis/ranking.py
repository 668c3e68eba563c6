"""Which runs stand in one table, in what order, and what the order is worth."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from harness.analysis.columns import ScoreColumn, label, merit, score_columns
from harness.analysis.groups import ScoredRun, Totals, group_id, group_name, pool
from harness.analysis.names import SystemName, about_task, data_key, data_titles, system_names
from harness.core.interfaces import About
from harness.core.records import HUMAN, ISOMORPHIC, Score
from harness.core.run_settings import differences
from harness.core.runs import Run, seed_order
from harness.core.stats import ALPHA, Gap, corrected, on_same_items
from harness.data.manifests import manifests
from harness.models.names import BASELINE
from harness.people.tally import Tally
from harness.runs.result import Result

# Whether the gaps on a leaderboard are more than chance.


def gaps(family: Mapping[int, tuple[Score, Score]], ranked: int = 0) -> dict[int, Gap]:
    """The corrected gap for each pair. One whose scores cover different items cannot be tested."""
    pairs = {key: [(both[0], both[1])] for key, pair in family.items() if (both := on_same_items(pair))}
    return dict(zip(pairs, corrected(list(pairs.values()), ranked=ranked), strict=True))


def p_text(p_value: float) -> str:
    """A value just below the threshold is not rounded up to it."""
    if p_value < 0.001:
        return "p < 0.001"
    return f"p = {min(p_value, ALPHA - 0.001) if p_value < ALPHA else p_value:.3f}"


# From runs to the rows of a leaderboard: seeds are pooled, copies are merged, and each row gets a name.


@dataclass(eq=False)
class BoardRow:
    """One system: a run, or the complete runs that differ only in their seed."""

    scored: ScoredRun
    """The run, or the one with the lowest seed."""
    name: str
    scores: dict[str, Score]
    """By the key of their column. A score that has another signature than its column is not among them."""
    why_unranked: str = ""
    """Why the row stands in the second table. It is empty for a complete run on the whole split."""
    differences: list[str] = field(default_factory=list)
    """The settings that tell it from other runs of the same name."""
    rank: int | None = None
    ranked_by: str | None = None
    p_next: float | None = None
    """The p-value of the gap to the row below, with Tukey's correction."""
    against_best: Gap | None = None
    """The test of the leading score against the first row's."""
    against_baseline: dict[str, Gap] = field(default_factory=dict)
    """The test of each main score against the baseline's."""
    not_above_baseline: list[str] = field(default_factory=list)
    """The scores whose value is no better than the baseline's. Only JSON and CSV have this, as it is no test."""
    coverage_ranks: dict[str, int] = field(default_factory=dict)
    """The rank of each coverage score among the rows that have the same number of samples."""
    seeds: list["BoardRow"] = field(default_factory=list)
    """A row for each run, if there are several."""
    position: int = 0
    """The place of its oldest run among all the report's runs."""
    system: SystemName = field(default_factory=lambda: SystemName(""))
    """What a reader sees. `name` is what programs see."""

    @property
    def members(self) -> list["BoardRow"]:
        return self.seeds or [self]

    @property
    def results(self) -> list[Result]:
        return [member.scored.result for member in self.members]

    @property
    def is_system(self) -> bool:
        """Whether the row is something under test, which no baseline is."""
        return not self.run.is_baseline and not self.run.model.startswith(f"{BASELINE}:")

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self.results)

    @property
    def id(self) -> str:
        return group_id([member.run for member in self.members])

    @property
    def run(self) -> Run:
        return self.scored.run


def make_rows(runs: Sequence[ScoredRun], columns: Mapping[str, ScoreColumn]) -> list[BoardRow]:
    rows = _pooled_over_seeds(_without_duplicates([_row(each, columns) for each in runs]))
    _label_namesakes(rows)
    for row, system in zip(rows, system_names([row.run for row in rows]), strict=True):
        row.system = system if not row.seeds else replace(system, name=_name_of_seeds(row, system))
        for member in row.seeds:
            member.system = replace(
                row.system, settings=", ".join(filter(None, [system.settings, f"seed {member.run.seed}"]))
            )
    return rows


def _name_of_seeds(row: BoardRow, system: SystemName) -> str:
    """The seeds of one system may have been given different names."""
    return system.name if len({member.run.name for member in row.seeds}) == 1 else group_name(m.run for m in row.seeds)


def _pooled_over_seeds(rows: list[BoardRow]) -> list[BoardRow]:
    """An incomplete run keeps a row of its own."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.run.group if row.scored.result.complete else row.run.id].append(row)
    return [_pooled(seeds) if len(seeds) > 1 else seeds[0] for seeds in groups.values()]


def _pooled(seeds: list[BoardRow]) -> BoardRow:
    seeds = sorted(seeds, key=lambda row: seed_order(row.run))
    scores = {
        name: pool([(row.scores[name], row.run) for row in seeds if name in row.scores])
        for name in dict.fromkeys(name for row in seeds for name in row.scores)
    }
    return replace(seeds[0], name=group_name(row.run for row in seeds), scores=scores, seeds=seeds)


def _label_namesakes(rows: list[BoardRow]) -> None:
    """Rows of one name get their ids, and the settings in which they differ."""
    namesakes = defaultdict(list)
    for row in rows:
        namesakes[row.name].append(row)
    for alike in namesakes.values():
        for row in alike if len(alike) > 1 else ():
            row.name += f" ({row.id if row.seeds else row.id[:6]})"
            labels = differences(row.run, [other.run for other in alike if other is not row])
            row.differences = [each for each in labels if not (row.seeds and each.startswith("seed "))]
    for row in rows:
        for member in row.seeds:
            member.name = f"{row.name}, seed {member.run.seed}"


def why_unranked(scored: ScoredRun) -> str:
    if not scored.result.complete:
        return "incomplete"
    return scored.run.limit_label


def _row(scored: ScoredRun, columns: Mapping[str, ScoreColumn]) -> BoardRow:
    scores = {
        key: scored.scores[column.name][column.signature]
        for key, column in columns.items()
        if column.signature in scored.scores.get(column.name, ())
    }
    return BoardRow(scored, scored.run.name, scores, why_unranked(scored))


def _without_duplicates(rows: list[BoardRow]) -> list[BoardRow]:
    """One row, with the scores of all, for runs that say the same.

    It is the oldest, unless people judged another, or another has a score that depends on its number of answers.
    """
    kept: dict[Hashable, BoardRow] = {}
    for row in rows:
        first = kept.setdefault(key := _content(row), row)
        if (HUMAN in row.scores, ISOMORPHIC in row.scores) > (HUMAN in first.scores, ISOMORPHIC in first.scores):
            kept[key], row = row, first
        borrowed = {name: _for_row(score, row, kept[key]) for name, score in row.scores.items()}
        kept[key].scores = borrowed | kept[key].scores
    return list(kept.values())


def _for_row(score: Score, owner: BoardRow, row: BoardRow) -> Score:
    """The owner's score with a match for each of the row's samples, which have the same texts in another number."""
    if owner is row or not score.matches:
        return score
    match_of = {
        (item.id, text): match
        for item, texts in owner.scored.result.outputs
        for text, match in zip(texts, score.matches.get(item.id, ()), strict=False)
    }
    outputs = [(item.id, texts) for item, texts in row.scored.result.outputs if item.id in score.matches]
    return replace(score, matches={item: [match_of[item, text] for text in texts] for item, texts in outputs})


def _content(row: BoardRow) -> Hashable:
    """Equal for two readings of the same answers that have the same texts.

    Also equal for the copies of the baseline, which is stored once for each number of samples.
    """
    run, result = row.run, row.scored.result
    if run.is_baseline and result.complete:
        return run.model, frozenset((item.id, text) for item, texts in result.outputs for text in texts)
    return run.family, run.take, tuple((item.id, *texts) for item, texts in result.outputs)


@dataclass
class Board:
    task: str
    data: str
    split: str
    columns: dict[str, ScoreColumn]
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
            words = f"{run.task}-{run.provenance.data.name}-{run.item_set.split}"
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
        split=first.item_set.split,
        columns=columns,
        rows=ranked + _in_order_of_other_scores([row for row in whole if row.rank is None], main),
        unranked=[row for row in rows if row.why_unranked],
        baseline=baseline,
        published=_published([each.run for each in runs]),
    )


def _leading_score(rows: Sequence[BoardRow], columns: Mapping[str, ScoreColumn]) -> str | None:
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
