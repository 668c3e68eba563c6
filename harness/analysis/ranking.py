"""Leaderboards: which runs stand in one table, its columns and rows, their order, and what the order is worth."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from harness.analysis.comparison import meet_on_shared_items, on_items
from harness.analysis.groups import ScoredRun, Totals, group_id, group_name, grouped, pool
from harness.analysis.names import SystemName, about_task, data_key, data_titles, system_names
from harness.analysis.scores import can_lead, in_task_order, leading_score, merit
from harness.core.interfaces import About
from harness.core.records import HUMAN, ISOMORPHIC, JUDGE, OUTDATED, Score
from harness.core.run_settings import differing_settings, is_baseline_model
from harness.core.runs import Run, seed_order
from harness.core.stats import ALPHA, Gap, corrected, on_same_items
from harness.data.manifests import manifests
from harness.judges.local_judge import judge_note
from harness.metrics.registry import about_score
from harness.people.tally import Tally
from harness.runs.result import Result

PUBLISHED_HUMAN = "human_published"
"""Beside a study of the user's own, a paper's votes have this column, since other people cast them."""
_VERDICTS = {HUMAN: "Human", JUDGE: "Judge (model-labelled)", PUBLISHED_HUMAN: "Human (published study)"}


@dataclass(frozen=True)
class ScoreColumn:
    name: str
    """The name under which the score is stored. Two studies, or two judges, have the same name."""
    score: Score
    """That of any row, for its signature and its kind."""
    heading: str
    explanation: str
    tally: Tally | None = None
    """For people's score, the votes of its study."""


@dataclass(eq=False)
class BoardRow:
    """One system: a run, or the complete runs that differ only in their seed."""

    scored: ScoredRun
    """The run, or the one with the lowest seed."""
    name: str
    """What programs see."""
    scores: dict[str, Score]
    """By the key of their column. A score that has another signature than its column is not among them."""
    position: int
    """The place of its oldest run among all the report's runs."""
    seeds: list["BoardRow"] = field(default_factory=list)
    """A row for each run, if there are several."""
    system: SystemName = field(default_factory=lambda: SystemName(""))
    """What a reader sees."""
    differences: list[str] = field(default_factory=list)
    """The settings that tell it from other runs of the same name."""
    rank: int | None = None
    against_best: Gap | None = None
    """The test of the leading score against the first row's, with Tukey's correction."""
    against_baseline: dict[str, Gap] = field(default_factory=dict)
    """The test of each main score against the baseline's, with Holm's correction."""
    uncut: dict[str, Score] = field(default_factory=dict)
    """Where `scores` has a probe's score on the items that all the rows cover, this has it on the row's own."""

    @property
    def run(self) -> Run:
        return self.scored.run

    @property
    def members(self) -> list["BoardRow"]:
        return self.seeds or [self]

    @property
    def results(self) -> list[Result]:
        return [member.scored.result for member in self.members]

    @property
    def id(self) -> str:
        return group_id([member.run for member in self.members])

    @property
    def is_system(self) -> bool:
        """Whether the row is something under test, which no baseline is."""
        return not self.run.is_baseline and not is_baseline_model(self.run)

    @property
    def why_unranked(self) -> str:
        """Why the row stands in the second table. It is empty for a complete run on the whole split."""
        return self.run.limit_label if self.scored.result.complete else "incomplete"

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self.results)

    def own_score(self, key: str) -> Score | None:
        """The score on the row's own items, whatever its signature."""
        return self.uncut.get(key) or self.scores.get(key) or self.unlike_score(key)

    def unlike_score(self, key: str) -> Score | None:
        """The row's score for a column whose signature it lacks. Studies and judges have a column for each."""
        if key in self.scores or key in (HUMAN, JUDGE):
            return None
        found = [(score, each.run) for each in self.members if (score := each.scored.newest_scores.get(key))]
        return pool([pair for pair in found if pair[0].signature == found[0][0].signature]) if found else None


@dataclass
class Board:
    slug: str
    """The stem of its files."""
    title: str
    """The task in plain words, with what tells its data from that of the other boards."""
    run: Run
    """The oldest, which names the task, the data and the split."""
    columns: dict[str, ScoreColumn]
    """The scores in the order in which they are shown, by the key that JSON and the flags use."""
    lead: str | None
    """The key of the score that ranks the rows."""
    rows: list[BoardRow]
    unranked: list[BoardRow]
    """The runs that are incomplete, or cover only a part of the split."""
    baseline: BoardRow | None
    published: list[Mapping[str, Any]]

    @property
    def signatures(self) -> dict[str, str]:
        return {key: column.score.signature for key, column in self.columns.items()}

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
        """The keys of the scores that can rank the rows."""
        return [key for key, column in self.columns.items() if can_lead(column.score)]

    @property
    def lead_first(self) -> list[str]:
        return sorted(self.main_scores, key=lambda key: key != self.lead)

    @cached_property
    def about(self) -> About:
        """A compound may stand in several contexts, so items that have one are not counted as compounds."""
        row, about = self.all_rows[-1], about_task(self.all_rows[-1].run)
        return replace(about, items="items") if any(item.context for item, _ in row.scored.result.wanted) else about

    @property
    def data_notes(self) -> list[str]:
        """What every reader must be told of the data, such as that it is model-written."""
        return [note for note in dict.fromkeys(row.run.provenance.data.note for row in self.all_rows) if note]

    def heading(self, key: str) -> str:
        return self.columns[key].heading if key in self.columns else label(key)

    def in_a_sentence(self, key: str) -> str:
        """A score's heading, in quotation marks if it could be misread as a part of the sentence."""
        return f"“{self.heading(key)}”" if " " in self.heading(key) else self.heading(key)


def make_boards(
    runs: Sequence[ScoredRun], rank_by: str | None = None, tallies: Sequence[Tally] = (), stored: Sequence[Run] = ()
) -> list[Board]:
    """One board for each task, version, data and split. The data counts by content, not by name.

    `stored` are all the workspace's runs. A board's files keep their names, whichever of those are shown.
    """
    every = [BoardRow(each, each.run.name, {}, position) for position, each in enumerate(runs)]
    titles, slugs = data_titles([each.run for each in runs]), _slugs([*stored, *(each.run for each in runs)])
    boards = []
    for key, of_runs in grouped(every, lambda row: data_key(row.run)).items():
        columns = _columns(of_runs, tallies)
        rows = _rows(of_runs, columns)
        whole, unranked = [row for row in rows if not row.why_unranked], [row for row in rows if row.why_unranked]
        _cut_to_shared_items(whole, columns)
        baseline = next((row for row in reversed(whole) if row.run.is_baseline), None)  # It may have been edited.
        main = [name for name in columns if can_lead(columns[name].score) and any(name in r.scores for r in whole)]
        # Baselines do not count, since a score that only they have would leave every system without a rank.
        systems = [row for row in whole if row.scores and row.is_system] or [row for row in whole if row.scores]
        scores = [row.scores for row in systems]
        if cut := [row.scores for row in systems if row.uncut]:  # Static vectors lack some of the others' scores.
            scores = [{name: score for name, score in cut[0].items() if all(name in own for own in cut)}]
        lead = rank_by if rank_by in main else leading_score(of_runs[-1].run, scores)
        ranked, published = _ranked(whole, lead, main, baseline), _published([row.run for row in of_runs])
        boards.append(
            Board(slugs[key], titles[key], of_runs[0].run, columns, lead, ranked, unranked, baseline, published)
        )
    return boards


def _cut_to_shared_items(rows: Sequence[BoardRow], columns: Mapping[str, ScoreColumn]) -> None:
    """Static vectors lack some words, so a probe's rows are ranked on the items that all of them cover.

    A row that would leave too few of those stays out.
    """
    for key in columns:
        members = {row: row.scores[key] for row in rows if key in row.scores and row.run.spec.is_probe}
        others = [(row, own) for row in rows if members and row.run.spec.is_static and (own := row.unlike_score(key))]
        for row, own in sorted(others, key=lambda each: -len(each[1].per_item)):
            if all(meet_on_shared_items(row.run, each.run) for each in members) and on_items([own, *members.values()]):
                members[row] = own
        is_needed = len({(score.signature, frozenset(score.per_item)) for score in members.values()}) > 1
        if is_needed and (shared := on_items(list(members.values()))):
            for (row, own), score in zip(members.items(), shared, strict=True):
                signature = str(score.signed.plus(f"shared:{len(score.per_item)}"))
                row.uncut[key], row.scores[key] = own, replace(score, signature=signature, counts={})


def _slugs(runs: Sequence[Run]) -> dict[Hashable, str]:
    slugs, taken = {}, Counter[str]()
    for run in runs:
        if data_key(run) not in slugs:
            words = f"{run.task}-{run.provenance.data.name}-{run.item_set.split}"
            taken[slug := "".join(c if c.isascii() and c.isalnum() else "-" for c in words).lower()[:80]] += 1
            slugs[data_key(run)] = slug if taken[slug] == 1 else f"{slug}-{taken[slug]}"
    return slugs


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


def peoples_line(rows: Sequence[BoardRow]) -> Mapping[str, float]:
    """By score, what the task says that people get on the items of these rows. It is empty if their items differ."""
    lines = {row.run.item_set.items_hash: line for row in rows if (line := row.scored.result.peoples_line)}
    return lines.popitem()[1] if len({row.run.item_set.items_hash for row in rows}) == len(lines) == 1 else {}


def _ranked(rows: list[BoardRow], lead: str | None, main: list[str], baseline: BoardRow | None) -> list[BoardRow]:
    """The rows with their ranks and tests, best first. Those without the leading score follow, by the other scores."""
    ranked = []
    if lead:
        ranked = sorted((row for row in rows if lead in row.scores), key=lambda row: -merit(row.scores[lead]))
        scores = [row.scores[lead] for row in ranked]
        to_best = gaps({at: (score, scores[0]) for at, score in enumerate(scores) if at}, len(scores))
        merits = list(map(merit, scores))
        for at, row in enumerate(ranked):
            row.rank, row.against_best = merits.index(merits[at]) + 1, to_best.get(at)
    for key in main:
        if baseline and key in baseline.scores:
            others = [row for row in rows if row is not baseline and key in row.scores]
            found = gaps({at: (row.scores[key], baseline.scores[key]) for at, row in enumerate(others)})
            if baseline.rank == 1 and key == lead:  # The test against the best row is then the same question.
                found |= {at: row.against_best for at, row in enumerate(others) if row.against_best}
            for at, gap in found.items():
                others[at].against_baseline[key] = gap
    rest = [row for row in rows if row.rank is None]
    return ranked + sorted(rest, key=lambda row: [-merit(row.scores[k]) if k in row.scores else math.inf for k in main])


def gaps(family: Mapping[int, tuple[Score, Score]], ranked: int = 0) -> dict[int, Gap]:
    """The corrected gap for each pair. One whose scores cover different items cannot be tested."""
    pairs = {key: [(both[0], both[1])] for key, pair in family.items() if (both := on_same_items(pair))}
    return dict(zip(pairs, corrected(list(pairs.values()), ranked=ranked), strict=True))


def p_text(p_value: float) -> str:
    """A value just below the threshold is not rounded up to it."""
    if p_value < 0.001:
        return "p < 0.001"
    return f"p = {min(p_value, ALPHA - 0.001) if p_value < ALPHA else p_value:.3f}"


def label(name: str, score: Score | None = None) -> str:
    """A score's name as a heading."""
    return _VERDICTS.get(name) or about_score(name, score).heading


def _columns(rows: Sequence[BoardRow], tallies: Sequence[Tally]) -> dict[str, ScoreColumn]:
    """A metric has one column, for the signature that most runs have. Coverage comes last.

    Every study and every judge has a column, and the one that covers the most runs has the plain key.
    """
    found, columns = _signatures(rows), {}
    about, studies = about_task(rows[-1].run), {tally.signature: tally for tally in tallies}
    commonest = in_task_order(rows[-1].run, {name: scores[0] for name, scores in found.items()})
    for name in sorted(commonest, key=lambda name: bool(commonest[name].coverage_of)):
        for at, score in enumerate(found[name], 1):
            is_alone = len(found[name]) == 1
            if tally := studies.get(score.signature):
                columns[name if at == 1 else f"{name}:{tally.study.id}"] = _of_people(score, tally, is_alone)
            elif name == JUDGE:
                columns[name if at == 1 else f"{name}:{at}"] = _of_judge(score, None if is_alone else at)
            elif at == 1:
                columns[name] = ScoreColumn(name, score, *_introduction(name, score, about))
    return columns


def _signatures(rows: Sequence[BoardRow]) -> dict[str, list[Score]]:
    """By name, one score for each signature, starting with the signature that most ranked runs have, baselines apart.

    Of two studies or probes with as many runs, the one with more items comes first. Otherwise the newer signature does.
    Static vectors count as baselines do, since they can be ranked in any other model's column.
    """
    scores: dict[str, dict[str, Score]] = defaultdict(dict)
    uses: Counter[tuple[str, str, bool]] = Counter()
    for row in rows:
        for name, by_signature in row.scored.scores.items():
            scores[name] |= by_signature
            is_minor = row.run.is_baseline or row.run.spec.is_static
            uses.update((name, signature, is_minor) for signature in by_signature if not row.why_unranked)

    def weight(name: str, score: Score) -> tuple[bool, int, int, int]:
        items = len(score.per_item) if name == HUMAN or score.aggregator != "mean" else 0
        return not score.is_outdated, uses[name, score.signature, False], items, uses[name, score.signature, True]

    return {name: sorted(alike.values(), key=partial(weight, name))[::-1] for name, alike in scores.items()}


def _of_people(score: Score, tally: Tally, is_alone: bool) -> ScoreColumn:
    study = tally.study
    votes = "One person votes" if study.votes == 1 else f"The majority of {study.votes} votes decides"
    explanation = f"The percentage of answers that people accepted in the study “{study.name}”. {votes} on each answer."
    return ScoreColumn(HUMAN, score, "Human" if is_alone else f"Human ({study.name})", explanation, tally)


def _of_judge(score: Score, number: int | None) -> ScoreColumn:
    explanation = (
        f"The percentage of answers that a model accepted. The judge is {score.signed.judge}, and no person "
        f"took part. {judge_note(score.signature)}"
    )
    return ScoreColumn(
        JUDGE, score, f"Judge {number} (model-labelled)" if number else label(JUDGE), explanation.strip()
    )


def _introduction(name: str, score: Score, about: About) -> tuple[str, str]:
    """A metric's heading and explanation."""
    if score.is_outdated:
        return f"{label(name)} (version 1)", f"This score {OUTDATED.format('RUN')}."
    if score.coverage_of:
        metric = label(score.coverage_of, score)
        return f"{metric} coverage", (
            f"How well the answers cover all the references: each reference takes its closest answer by {metric}. "
            "It grows with the number of answers, so compare only systems that gave equally many."
        )
    own = about_score(name, score)
    unknown = f"A part of {label(score.part_of)}." if score.part_of else "A score that was added to the harness."
    direction = "Lower is better." if score.lower_is_better else "Higher is better."
    return about.scores.get(name) or (own.heading, own.explanation or f"{unknown} {direction}")


def _rows(of_runs: Sequence[BoardRow], columns: Mapping[str, ScoreColumn]) -> list[BoardRow]:
    """From a row for each run to one for each system: copies are merged, seeds are pooled, and each gets a name."""
    for row in of_runs:
        found = {key: row.scored.scores.get(each.name, {}).get(each.score.signature) for key, each in columns.items()}
        row.scores = {key: score for key, score in found.items() if score}
    distinct = _without_copies(of_runs)
    groups = grouped(distinct, lambda row: row.run.group if row.scored.result.complete else row.run.id)
    rows = [_pooled(seeds) if len(seeds) > 1 else seeds[0] for seeds in groups.values()]
    for row, system in zip(rows, system_names([row.run for row in rows], without=["seed"]), strict=True):
        has_several_names = len({member.run.name for member in row.members}) > 1
        row.system = replace(system, name=row.name) if has_several_names else system
    namesakes = grouped(rows, lambda row: row.name)
    for alike in (each for each in namesakes.values() if len(each) > 1):
        for row, own in zip(alike, differing_settings([row.run for row in alike]), strict=True):
            row.name += f" ({row.id if row.seeds else row.id[:6]})"
            row.differences = [str(setting) for name, setting in own.items() if not (row.seeds and name == "seed")]
    for row in rows:
        for member in row.seeds:
            member.name = f"{row.name}, seed {member.run.seed}"
            member.system = row.system.plus(f"seed {member.run.seed}")
    return rows


def _pooled(seeds: list[BoardRow]) -> BoardRow:
    seeds = sorted(seeds, key=lambda row: seed_order(row.run))
    keys = dict.fromkeys(key for row in seeds for key in row.scores)
    scores = {key: pool([(row.scores[key], row.run) for row in seeds if key in row.scores]) for key in keys}
    name, position = group_name(row.run for row in seeds), min(row.position for row in seeds)
    return BoardRow(seeds[0].scored, name, scores, position, seeds)


def _without_copies(rows: Sequence[BoardRow]) -> list[BoardRow]:
    """One row, with the scores of all, for runs that say the same.

    It is the oldest, unless people judged another, or another has a score that depends on its number of answers.
    """
    kept: dict[Hashable, BoardRow] = {}
    for row in rows:
        first = kept.setdefault(key := _content(row.scored.result), row)
        if (HUMAN in row.scores, ISOMORPHIC in row.scores) > (HUMAN in first.scores, ISOMORPHIC in first.scores):
            kept[key], row = row, first
        if row is not kept[key]:
            borrowed = {name: _for_row(score, row, kept[key]) for name, score in row.scores.items()}
            kept[key].scores = borrowed | kept[key].scores
    return list(kept.values())


def _content(result: Result) -> Hashable:
    """Equal for two readings of the same answers that have the same texts.

    Also equal for the copies of the baseline, which is stored once for each number of samples.
    """
    if result.run.is_baseline and result.complete:
        return result.run.model, frozenset((item.id, text) for item, texts in result.outputs for text in texts)
    replies = [sample for sample in result.samples if sample.outcome != "failed"]
    return result.run.family, result.run.take, *(each.item for each in replies), *(each.text for each in replies)


def _for_row(score: Score, owner: BoardRow, row: BoardRow) -> Score:
    """The owner's score with a match for each of the row's samples, which have the same texts in another number."""
    match_of = {
        (item.id, text): match
        for item, texts in owner.scored.result.outputs
        for text, match in zip(texts, score.matches.get(item.id, ()), strict=False)
    }
    outputs = [(item.id, texts) for item, texts in row.scored.result.outputs if item.id in score.matches]
    return replace(score, matches={item: [match_of[item, text] for text in texts] for item, texts in outputs})
