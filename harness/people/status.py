"""All that a study's votes say: progress, acceptability, agreement, and how metrics and judges compare."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

from harness.core.arguments import public
from harness.core.records import JUDGE, Score
from harness.core.stats import exact_mean
from harness.people.agreement import agreement, auc, fleiss_kappa
from harness.people.annotators import Outcome
from harness.people.preferences import judges_preferences, preference_figures
from harness.people.prolific import crowd_review
from harness.people.questions import question_of
from harness.people.studies import unit_of
from harness.people.tally import FEWEST_LABELLED, Tally, prediction_powered
from harness.runs.result import Result, score_json
from harness.store.studies import Study
from harness.store.votes import Ballots, Count, Participants, open_study
from harness.store.workspace import Workspace

_AS_NUMBER = {"yes": 1.0, "no": 0.0}


@public
def status(
    study: str | None = None, *, min_seconds: float | None = None, workspace: str | Path | None = None
) -> Outcome:
    """A study's progress, and its results so far."""
    with open_study(workspace, study) as (ballots, found):
        return Outcome(study_status(ballots.store, found, least_seconds=min_seconds))


def study_status(
    store: Workspace, study: Study, judges: Mapping[str, str] | None = None, least_seconds: float | None = None
) -> dict[str, Any]:
    """`judges` gives, by run, the signature of the judge to show if the run has that one."""
    ballots = Ballots(store)
    count = ballots.count(study)
    tally, real = Tally(store, study, count), [unit.id for unit in study.items]
    agreed = agreement([tally.labels[unit] for unit in real], study.votes) if question_of(study).options else {}
    work = _annotators_work(ballots, study, count, agreed.pop("annotators", {}))
    surplus = sum(map(len, count.surplus.values()))
    status = {
        "study": study.id,
        "name": study.name,
        "kind": study.kind,
        "question": study.question,
        "units": len(real),
        "checks": len(study.checks),
        "votes": {
            "wanted": len(real) * study.votes,
            "cast": sum(len(tally.labels[unit]) for unit in real) + surplus,
            "missing": tally.missing(real),
            "surplus": surplus,
        },
        "annotators": list(work.values()),
        "participants": crowd_review(ballots, study, count.current, work, least_seconds),
    }
    if agreed:
        status["agreement"] = agreed
    if study.drawn:
        status |= _acceptability(store, tally, judges)
    if study.matches:
        answers = {unit: list(tally.labels[unit].values()) for unit in real}
        status["preferences"] = preference_figures(store, study, answers, study.votes)
        status["preference_judges"] = judges_preferences(store, tally)
    return status


def _annotators_work(ballots: Ballots, study: Study, count: Count, agreed: Mapping[str, Any]) -> dict[str, Any]:
    """By name, for everyone who has answered or has joined from a crowd."""
    surplus = Counter(vote.annotator for votes in count.surplus.values() for vote in votes)
    joined = [each.annotator for each in Participants(ballots.db, study.id).all() if each.crowd]
    people = {}
    for name in sorted({*count.current.names(), *joined}):
        rows = count.current.of(name).values()
        cast = [(vote.answer, study.by_id[vote.unit].expected) for vote in rows if vote.action == "vote"]
        times = [vote.seconds for vote in rows if vote.action == "vote" and vote.seconds is not None]
        people[name] = {
            "name": name,
            "votes": sum(not expected for _, expected in cast),
            "surplus": surplus[name],
            "skipped": sum(vote.action == "skip" for vote in rows),
            "checks": sum(bool(expected) for _, expected in cast),
            "checks_passed": sum(answer == expected for answer, expected in cast),
            "checks_skipped": sum(vote.action == "skip" and bool(study.by_id[vote.unit].expected) for vote in rows),
            "median_seconds": round(median(times), 3) if times else None,
            "agreement": agreed.get(name, {}).get("agreement"),
            "sources": sorted({vote.source for vote in rows}),
            "excluded": name in count.excluded,
        }
    return people


def _acceptability(store: Workspace, tally: Tally, judges: Mapping[str, str] | None) -> dict[str, Any]:
    results = [Result.load(store, store.find_run(run)) for run in tally.runs]
    judged = _judge_scores(store, results, judges or {})
    runs = [
        {
            **{"run": result.id, "name": result.run.name, "task": result.run.task, "model": result.run.model},
            "data": result.run.provenance.data.name,
            "human": score_json(score) if (score := tally.score(result.id)) else None,
            "compounds": score and len({score.clusters.get(item, item) for item in score.per_item}),
            **tally.counts(result.id),
            "judge": _judge(store, tally, result, judged[result.id]) if result.id in judged else None,
        }
        for result in results
    ]
    runs.sort(key=lambda run: (run["task"], -(run["human"] or {"value": -1})["value"], run["name"]))
    return {"runs": runs, "metrics": _metric_power(tally, results)}


def _metric_power(tally: Tally, results: list[Result]) -> list[dict[str, Any]]:
    """How well each metric tells accepted outputs from rejected ones. A shared output counts once."""
    points: dict[tuple[str, str], dict[str, tuple[float, bool]]] = defaultdict(dict)
    for result in results:
        for sample in tally.runs[result.id]:
            if sample.unit and (verdict := tally.majority(sample.unit)) in (0, 1):
                for name, score in result.scores.items():
                    if sample.item in score.matches:
                        sign = -1 if score.lower_is_better else 1
                        value = sign * score.matches[sample.item][sample.index][0]
                        points[name, score.signature][sample.unit] = (value, verdict == 1)
    return [
        {"metric": name, "signature": signature, "units": len(found), "auc": auc(*zip(*found.values(), strict=True))}
        for (name, signature), found in points.items()
    ]


def _judge_scores(store: Workspace, results: list[Result], preferred: Mapping[str, str]) -> dict[str, Score]:
    """For each run that was judged, the score of the judge that most runs share, or of the newest of those."""
    stored = {each.id: [score for name, score in store.scores(each.id) if name == JUDGE] for each in results}
    runs_of = Counter(score.signature for scores in stored.values() for score in scores)
    return {
        run: max(reversed(scores), key=lambda score: (score.signature == preferred.get(run), runs_of[score.signature]))
        for run, scores in stored.items()
        if scores
    }


def _judge(store: Workspace, tally: Tally, result: Result, score: Score) -> dict[str, Any]:
    """The run's model judge beside people, and the estimate that corrects its bias."""
    answers = Ballots(store).model_verdicts(score.signature)

    def guess(unit: str | None) -> float:
        return _AS_NUMBER.get(answers.get(unit, ""), 0.5) if unit else 0.0

    whole = {
        item.id: exact_mean([guess(unit_of(item, text).id if text.strip() else None) for text in texts])
        for item, texts in result.outputs
    }
    pairs, by_item = {}, defaultdict(list)
    for sample in tally.runs[result.id]:
        if (verdict := tally.majority(sample.unit)) is not None:
            by_item[sample.item].append((verdict, guess(sample.unit)))
            if sample.unit and 0.5 not in (verdict, guess(sample.unit)):
                pairs[sample.unit] = {"people": str(verdict), "judge": str(guess(sample.unit))}
    figures = {
        "label": "model-labelled",
        **score_json(score),
        "compared": len(pairs),
        "agreement": exact_mean([p["people"] == p["judge"] for p in pairs.values()]) if pairs else None,
        "kappa": fleiss_kappa(list(pairs.values()), 2),
        "corrected": None,
    }
    # Only the whole sample is a random one: the part that people happened to finish first is not.
    people, same = (
        _by_compound({item: exact_mean([row[side] for row in rows]) for item, rows in by_item.items()}, score)
        for side in (0, 1)
    )
    if tally.settled(result.id) and len(people) >= FEWEST_LABELLED:
        judged = _by_compound(whole, score)
        labelled = [(people[key], same[key], judged[key]) for key in people]
        figures["corrected"] = prediction_powered(labelled, list(judged.values()))
    return figures


def _by_compound(values: Mapping[str, float], score: Score) -> dict[str, float]:
    """A value for each cluster of items. It is weighted by the cluster's size, so the mean stays that of the items."""
    if not (score.clusters and values):
        return dict(values)
    mean, gaps = exact_mean(list(values.values())), defaultdict[str, float](float)
    for item, value in values.items():
        gaps[score.clusters.get(item, item)] += value - mean
    return {cluster: mean + gap * len(gaps) / len(values) for cluster, gap in gaps.items()}
