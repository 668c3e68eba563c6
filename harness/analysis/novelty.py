"""Is a system worse on novel compounds than on familiar ones? Its runs on the two tasks are paired and tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean

from harness.analysis.comparison import without_shared
from harness.analysis.names import model_name
from harness.analysis.ranking import Board, BoardRow
from harness.core.records import HUMAN, JUDGE, Score
from harness.core.run_settings import file_of, settings_of, varying
from harness.core.runs import Run
from harness.core.stats import Gap, corrected
from harness.judges.local_judge import judge_note

FAMILIAR, NOVEL = "nci", "ncc"
GO_WITH_THE_DATA = ("samples", "examples", "predictions")
"""Each task has its own defaults for these settings, so they make no other system."""


@dataclass(frozen=True)
class Novelty:
    """One system on both tasks."""

    rows: tuple[BoardRow, BoardRow]
    scores: tuple[Score, Score]
    name: str
    """That of the score."""
    gap: Gap
    """Familiar minus novel, with Holm's correction for the number of systems."""
    caveats: Sequence[str]


def counterparts(runs: Sequence[Run]) -> list[tuple[Run, Run]]:
    """Each run on familiar compounds with that on novel ones which is most like it, where the same holds in return.

    Both have the same model, or the same name if one is a file of predictions, and data in the same language.
    """
    pairs, nearest = [], dict[str, tuple[int, ...]]()
    for a, b in product(*([run for run in runs if run.task == task] for task in (FAMILIAR, NOVEL))):
        is_same = a.name == b.name if file_of(a) or file_of(b) else a.model == b.model
        if is_same and a.provenance.data.language == b.provenance.data.language:
            limits, differences = sum(bool(run.item_set.limit) for run in (a, b)), varying(settings_of([a, b]))
            distance = len(_unlike(a, b)), limits, len(differences)
            nearest |= {run.id: min(distance, nearest.get(run.id, distance)) for run in (a, b)}
            pairs.append((a, b, distance))
    return [(a, b) for a, b, distance in pairs if nearest[a.id] == distance == nearest[b.id]]


def _unlike(a: Run, b: Run) -> list[str]:
    """The settings in which two runs differ, apart from their data."""
    names = [] if file_of(a) or file_of(b) else varying(settings_of([a, b]))
    return [name for name in names if name not in GO_WITH_THE_DATA]


def novelties(boards: Sequence[Board]) -> list[Novelty]:
    """For each system whose complete runs on both tasks have a common score. Baselines are left out."""
    rows = {
        row.run.id: (board, row)
        for board in boards
        for row in (*board.rows, *board.unranked)
        if row.is_system and row.scores and row.scored.result.complete
    }
    found = []
    for a, b in counterparts([row.run for _, row in rows.values()]):
        (board, familiar), (other, novel) = rows[a.id], rows[b.id]
        if common := _common_score(_named(board, familiar), _named(other, novel)):
            name, ours, theirs = common
            if scores := without_shared((ours, theirs), (familiar.scored, novel.scored)):
                found.append(((familiar, novel), scores, name))
    gaps = corrected([[scores] for _, scores, _ in found], paired=False)
    return [Novelty(*each, gap, _caveats(*each)) for each, gap in zip(found, gaps, strict=True)]


def _named(board: Board, row: BoardRow) -> list[tuple[str, Score]]:
    return [(board.columns[key].name, row.scores[key]) for key in board.main_scores if key in row.scores]


def _common_score(
    ours: Sequence[tuple[str, Score]], theirs: Sequence[tuple[str, Score]]
) -> tuple[str, Score, Score] | None:
    """People's score comes first, even from two studies, and then a judge's. Neither depends on the references."""
    common = [
        (name, a, b)
        for (name, a), (other, b) in product(ours, theirs)
        if name == other and (name == HUMAN or a.signature == b.signature)
    ]
    return min(common, key=lambda c: (c[0] != HUMAN, c[0] != JUDGE, c[1].signature != c[2].signature), default=None)


def _caveats(rows: tuple[BoardRow, BoardRow], scores: tuple[Score, Score], name: str) -> list[str]:
    (a, b), found = rows, []
    if name == JUDGE:
        found.append(f"The judge is {scores[0].signed.judge}. {judge_note(scores[0].signature)}".strip())
    elif scores[0].signature != scores[1].signature:
        found.append("The two scores come from two studies, whose voters may differ in how strict they are.")
    elif name != HUMAN:
        ours, theirs = (fmean(len(item.references) for item, _ in row.scored.result.wanted) for row in rows)
        if max(ours, theirs) > 1.1 * min(ours, theirs):
            found.append(
                f"The score rises with the number of references, which is {ours:.1f} for a familiar compound and "
                f"{theirs:.1f} for a novel one."
            )
    if unlike := _unlike(a.run, b.run):
        both = settings_of([a.run, b.run])
        words = (", ".join(own[key].words for key in unlike if key in own) or "the defaults" for own in both)
        found.append("{} had {} on the familiar compounds, and {} on the novel ones.".format(model_name(a.run), *words))
    gaps = [gap for row in rows for key, gap in row.against_baseline.items() if key.partition(":")[0] == name]
    if len(gaps) > 1 and not any(gap.significantly_better for gap in gaps):
        found.append(f"{a.system.name} beats the baseline on neither task, so its difference says little.")
    if shared := a.scored.inputs & b.scored.inputs:
        found.append(f"Compounds that are in both sets are left out ({len(shared):,}).")
    return found
