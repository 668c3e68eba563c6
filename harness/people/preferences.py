"""From answers to "which is better?" to win rates and a ranking, for people and for model judges."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.core.errors import HarnessError
from harness.core.runs import Run
from harness.core.signatures import Signature
from harness.core.stats import exact_mean, make_score, student_limit
from harness.people.tally import FEWEST_LABELLED, Tally
from harness.reading.verdicts import UNCLEAR
from harness.store.studies import Match, Study
from harness.store.votes import UNCLEAR_LEFT_OUT, Ballots
from harness.store.workspace import Workspace

Answers = Mapping[str, Sequence[str]]
"""By unit. An answer other than a or b is a tie."""

INCONSISTENT = "inconsistent"
"""A judge's answers in the two orders differ. This counts as a tie, whereas an unclear answer is left out."""
_MOST_GROUPS = 200
"""With more compounds than this, the jackknife leaves out several at a time."""
_MOST_STEPS = 10_000
_SHARE_OF_A = {"a": 1.0, "b": 0.0}


@dataclass(frozen=True)
class _Game:
    """A match that has answers, seen from the side of the run `one`."""

    item: str
    compound: str
    """The same for the items that are one compound in several contexts."""
    one: str
    other: str
    points: Sequence[float]
    """For each answer 1, a half or 0."""


def preference_figures(store: Workspace, study: Study, answers: Answers, wanted: int) -> dict[str, Any]:
    """`wanted` is the number of answers that each unit should have."""
    runs = list(map(store.find_run, study.runs))
    clusters = {item: cluster for run in runs for item, cluster in store.clusters(run.id).items()}
    by_id, by_pair = {run.id: run for run in runs}, defaultdict(list)
    for match in study.matches:
        by_pair[min(match.a, match.b), max(match.a, match.b)].append(match)
    pairs, rankings = [], []
    for data in sorted({run.item_set.data_hash for run in runs}):
        group = {pair: found for pair, found in by_pair.items() if by_id[pair[0]].item_set.data_hash == data}
        games = {pair: _games(pair[0], found, answers, wanted, clusters) for pair, found in group.items()}
        rows = [_pair(by_id[a], by_id[b], group[a, b], games[a, b], answers, wanted) for a, b in group]
        pairs += sorted(rows, key=lambda row: (row["name"], row["other_name"]))
        if len(group) > 1 and all(games.values()):
            ranked = _ranking([game for each in games.values() for game in each], by_id)
            about = {key: rows[0][key] for key in ("task", "data")}
            rankings.append({**about, "settled": all(row["settled"] for row in rows), "runs": ranked})
    sided = [answer for unit in study.items for answer in answers.get(unit.id, ()) if answer in _SHARE_OF_A]
    return {"pairs": pairs, "rankings": rankings, "chose_a": 100 * sided.count("a") / len(sided) if sided else None}


def judges_preferences(store: Workspace, people: Tally) -> list[dict[str, Any]]:
    """The figures of each model that has answered the study."""
    study, judges = people.study, []
    stored = Ballots(store).model_votes(study.id).items()
    # The figures are worked out here, so each signature must name this rule, whichever it was stored with.
    for signature, said in {key.replace("unclear:tie", UNCLEAR_LEFT_OUT): votes for key, votes in stored}.items():
        given = Counter(said.values())
        answers = {unit: ["tie" if each == INCONSISTENT else each] for unit, each in said.items() if each != UNCLEAR}
        decided = replace(study, matches=[match for match in study.matches if not match.unit or match.unit in answers])
        same = [vote == answer for unit, [answer] in answers.items() for vote in people.labels[unit].values()]
        judges.append(
            {"label": "model-labelled", "judge": Signature.parse(signature).judge, "signature": signature}
            | {"units": len(said), INCONSISTENT: given[INCONSISTENT], UNCLEAR: given[UNCLEAR]}
            | {"compared": len(same), "agreement": exact_mean(same) if same else None}
            | preference_figures(store, decided, answers, 1)
        )
    return judges


def _games(
    one: str, matches: Sequence[Match], answers: Answers, wanted: int, clusters: Mapping[str, str]
) -> list[_Game]:
    """There are none before the first answer: the matches that need no vote would pass for the result."""
    asked = [match.unit for match in matches if match.unit]
    if asked and not any(map(answers.get, asked)):
        return []
    games = []
    for match in matches:
        given = answers.get(match.unit, ()) if match.unit else [match.answer] * wanted
        if shares := [_SHARE_OF_A.get(answer, 0.5) for answer in given]:
            other, points = (match.b, shares) if match.a == one else (match.a, [1 - share for share in shares])
            games.append(_Game(match.item, clusters.get(match.item, match.item), one, other, points))
    return games


def _pair(
    one: Run, other: Run, matches: Sequence[Match], games: Sequence[_Game], answers: Answers, wanted: int
) -> dict[str, Any]:
    """The run that is ahead comes first."""
    by_item = defaultdict(list)
    for game in games:
        by_item[game.item].append(exact_mean(game.points))
    means, points = list(map(exact_mean, by_item.values())), [point for game in games for point in game.points]
    if means and exact_mean(means) < 0.5:
        one, other, means, points = other, one, [1 - mean for mean in means], [1 - point for point in points]
    clusters = {game.item: game.compound for game in games}
    shares = {item: 100 * mean for item, mean in zip(by_item, means, strict=True)}
    share = make_score(shares, "", clusters=clusters) if means else None
    have = {match.unit: len(answers.get(match.unit, ())) for match in matches if match.unit}
    return {
        **{"run": one.id, "name": one.name, "other": other.id, "other_name": other.name},
        **{"task": one.task, "data": one.provenance.data.name},
        "win_rate": share and {key: getattr(share, key) for key in ("value", "low", "high")},
        **{"wins": points.count(1), "ties": points.count(0.5), "losses": points.count(0)},
        "compounds": len({*clusters.values()}),
        "matches": len(matches),
        "same": sum(match.answer == "tie" for match in matches),
        "empty": sum(match.answer in _SHARE_OF_A for match in matches),
        "missing_votes": sum(wanted - count for count in have.values()),
        "settled": all(2 * count > wanted for count in have.values()),
    }


def _ranking(games: Sequence[_Game], by_id: Mapping[str, Run]) -> list[dict[str, Any]]:
    runs = sorted({run for game in games for run in (game.one, game.other)})
    place = {run: at for at, run in enumerate(runs)}
    by_item: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(runs), len(runs))))
    for game in games:
        won = exact_mean(game.points)
        by_item[game.compound][place[game.one], place[game.other]] += won
        by_item[game.compound][place[game.other], place[game.one]] += 1 - won
    strengths, spans = bradley_terry(np.array([by_item[item] for item in sorted(by_item)]))
    rows = [
        {"run": run, "name": by_id[run].name, "strength": float(strength), "low": low, "high": high}
        | {"rank": 1 + int((strengths > strength + 1e-6).sum())}
        for run, strength, (low, high) in zip(runs, strengths, spans or [(None, None)] * len(runs), strict=True)
    ]
    return sorted(rows, key=lambda row: (row["rank"], row["name"]))


def bradley_terry(wins: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Strengths as natural logarithms with mean 0, and their 95% intervals from a jackknife by compound.

    `wins[compound, one, other]` is what one run won from another. There are no intervals if some runs never lose a
    point to the rest, since their lead has no upper limit, or if all the compounds give the same result.
    """
    total, groups = wins.sum(axis=0), min(len(wins), _MOST_GROUPS)
    strengths = _strengths(total)
    reaches = np.linalg.matrix_power((total > 0) | np.eye(len(total), dtype=bool), len(total))  # By a chain of wins.
    if groups < FEWEST_LABELLED or not reaches.all() or (wins == wins[0]).all():
        return strengths, []
    without_one = [_strengths(total - wins[group::groups].sum(axis=0)) for group in range(groups)]
    margins = student_limit(groups - 1) * np.sqrt((groups - 1) * np.var(without_one, axis=0))
    return strengths, np.stack([strengths - margins, strengths + margins], axis=1).tolist()


def _strengths(wins: np.ndarray) -> np.ndarray:
    """The maximum of the likelihood, by iterative Luce spectral ranking (Maystre & Grossglauser 2015).

    Every two runs get one tie more than they had, which keeps the strength of an unbeaten run finite.
    """
    wins, strengths = wins + 0.5 * (1 - np.eye(len(wins))), np.zeros(len(wins))
    for _ in range(_MOST_STEPS):
        # A Markov chain moves from losers to winners, and its stationary distribution gives the next strengths.
        flows = wins / np.add.outer(np.exp(strengths), np.exp(strengths))
        balance = flows - np.diag(flows.sum(axis=0))
        logs = np.log([*np.linalg.solve(balance[:-1, :-1], -balance[:-1, -1]), 1])
        before, strengths = strengths, logs - logs.mean()
        if np.abs(strengths - before).sum() < 1e-8:
            return np.asarray(strengths)
    raise HarnessError("the strengths of the ranking did not converge")
