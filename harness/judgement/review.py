"""Each annotator's work, and which of a crowd's participants can be approved without a closer look."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

from harness.data.writing import sheet, write_files
from harness.judgement.effort import idle_seconds
from harness.judgement.questions import WRITING, question_of, words_in
from harness.store.participants import Participant, Participants
from harness.store.standing import Standing, Vote
from harness.store.studies import Study
from harness.store.votes import Ballots, Count

_CHECKS_TO_PASS = 0.75


def annotators_work(
    ballots: Ballots, study: Study, standing: Standing, count: Count, agreed: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    """By name, for everyone who has answered or has joined from a crowd."""
    excluded = set(map(standing.name, ballots.excluded(study.id)))
    surplus = Counter(vote.annotator for votes in count.surplus.values() for vote in votes)
    joined = [each.annotator for each in Participants(ballots.db, study.id).all() if each.crowd]
    people = {}
    for name in sorted({*standing.names(), *joined}):
        rows = standing.of(name).values()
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
            "excluded": name in excluded,
        }
    return people


def crowd_review(
    ballots: Ballots, study: Study, work: Mapping[str, dict[str, Any]], least_seconds: float | None
) -> list[dict[str, Any]]:
    """Each participant's work and state, with the reasons to review them. Nobody is rejected automatically."""
    crowd = [each for each in Participants(ballots.db, study.id).all() if each.crowd]
    least_seconds = question_of(study).least_seconds if least_seconds is None else least_seconds
    browsers, standing = Counter(each.secret_hash for each in crowd if each.secret_hash), ballots.standing(study.id)
    sql = "SELECT annotator, max(created) FROM votes WHERE study = ? GROUP BY annotator"
    last_votes, reviews = dict(ballots.db.query(sql, (study.id,))), []
    for each in crowd:
        heard = datetime.fromisoformat(max(each.started, each.last_seen or "", last_votes.get(each.annotator, "")))
        is_gone = each.state == "working" and (datetime.now(UTC) - heard).total_seconds() >= idle_seconds(study)
        doubts = _doubts(each, work[each.annotator], least_seconds, browsers[each.secret_hash or ""] > 1)
        doubts += _doubts_on_writing(study, standing.of(each.annotator).values())
        visit = {"id": each.crowd_id, "submission": each.submission, "state": "abandoned" if is_gone else each.state}
        times = {"started": each.started, "finished": each.finished}
        reviews.append({**work[each.annotator], **visit, **times, "review": doubts})
    return reviews


def _doubts(participant: Participant, work: dict[str, Any], least_seconds: float, shares_browser: bool) -> list[str]:
    checks, seconds = work["checks"] + work["checks_skipped"], work["median_seconds"]
    is_finished, given = participant.state == "finished", participant.given or participant.quota
    is_short = work["votes"] + work["skipped"] - work["checks_skipped"] < given
    doubts = {
        "has not finished": not is_finished,
        f"answered {work['votes']} of {given} items": is_finished and work["votes"] and is_short,
        f"passed {work['checks_passed']} of {checks} checks": work["checks_passed"] < _CHECKS_TO_PASS * checks,
        f"median time under {least_seconds:g} s": seconds is not None and seconds < least_seconds,
        "skipped more than they answered": work["skipped"] > work["votes"],
        "gave no answers": is_finished and not work["votes"],
        "used the browser of another participant": shares_browser,
        "excluded": work["excluded"],
    }
    return [doubt for doubt, applies in doubts.items() if applies]


def _doubts_on_writing(study: Study, rows: Iterable[Vote]) -> list[str]:
    """A writing study has no checks, so the texts themselves must show careless work."""
    if question_of(study).options:
        return []
    written = [(vote.answer, study.by_id[vote.unit]) for vote in rows if vote.action == "vote"]
    words = [tuple(words_in(text)) for text, _ in written]
    doubts = {
        "wrote something that is no paraphrase": not all(WRITING.accepts(*each) for each in written),
        "wrote mostly one or two words": 2 * sum(len(each) < 3 for each in words) > len(words),
        "wrote the same text for many compounds": 2 * (len(words) - len(set(words))) >= max(1, len(words)),
    }
    return [doubt for doubt, applies in doubts.items() if applies]


def write_lists(participants: Sequence[dict[str, Any]], folder: Path, overwrite: bool) -> list[Path]:
    """The ids to approve, one a line, and a table of the other participants."""
    approve, review = folder / "approve.txt", folder / "review.csv"
    approved = "".join(f"{each['id']}\n" for each in participants if not each["review"])
    columns = ["submission", "state", "votes", "skipped", "checks", "checks_passed", "median_seconds"]
    rows = [
        [each["id"], "; ".join(each["review"]), *("" if each[key] is None else str(each[key]) for key in columns)]
        for each in participants
        if each["review"]
    ]
    table = sheet(review, ["participant", "reasons", *columns], rows)
    write_files({approve: approved, review: table}, overwrite, personal=True)
    return [approve, review]
