"""Is a system worse on novel compounds than on familiar ones? Its runs on the two tasks are paired and tested."""

from collections import defaultdict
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
from harness.core.stats import Gap, corrected, difference
from harness.judges.local_judge import judge_note

FAMILIAR, NOVEL = "nci", "ncc"
GO_WITH_THE_DATA = ("samples", "examples", "predictions")
"""Each task has its own defaults for these settings, so they make no other system."""

_Named = Sequence[tuple[str, Score]]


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


def novelties(boards: Sequence[Board]) -> list[list[Novelty]]:
    """For each kind of score, the systems whose complete runs on both tasks have it. Baselines are left out."""
    rows = {
        row.run.id: (board, row)
        for board in boards
        for row in (*board.rows, *board.unranked)
        if row.is_system and row.scores and row.scored.result.complete
    }
    found = defaultdict(list)
    for a, b in counterparts([row.run for _, row in rows.values()]):
        (board, familiar), (other, novel) = rows[a.id], rows[b.id]
        for name, both in _common_scores(_named(board, familiar), _named(other, novel)).items():
            if scores := without_shared(both, (familiar.scored, novel.scored)):
                found[name, name == JUDGE and scores[0].signature].append(((familiar, novel), scores, name))
    families = []
    for own in sorted(found.values(), key=lambda own: (own[0][2] != HUMAN, own[0][2] != JUDGE)):
        gaps = corrected([[scores] for _, scores, _ in own], paired=False)
        families.append([Novelty(*each, gap, _caveats(*each)) for each, gap in zip(own, gaps, strict=True)])
    return families


def together(family: Sequence[Novelty]) -> Gap | None:
    """The mean gap of several systems, if all were scored on the same compounds."""
    items = {tuple(frozenset(score.per_item) for score in each.scores) for each in family}
    return difference([each.scores for each in family], paired=False) if len(items) == 1 else None


def _named(board: Board, row: BoardRow) -> _Named:
    return [(board.columns[key].name, row.scores[key]) for key in board.main_scores if key in row.scores]


def _common_scores(ours: _Named, theirs: _Named) -> dict[str, tuple[Score, Score]]:
    """People's score, even from two studies, and a judge's. A metric serves only if there is neither."""
    common: dict[str, tuple[Score, Score]] = {}
    for (name, a), (other, b) in sorted(product(ours, theirs), key=lambda p: p[0][1].signature != p[1][1].signature):
        if name == other and (name == HUMAN or a.signature == b.signature):
            common.setdefault(name, (a, b))
    return {name: common[name] for name in [name for name in (HUMAN, JUDGE) if name in common] or list(common)[:1]}


def _caveats(rows: tuple[BoardRow, BoardRow], scores: tuple[Score, Score], name: str) -> list[str]:
    (a, b), found = rows, []
    if name == JUDGE:
        found += [note] if (note := judge_note(scores[0].signature)) else []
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
