"""Prolific's conventions for a study that runs on another site, and the settings of one recruitment."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

from harness.core.errors import InputError
from harness.people.names import annotator_name
from harness.people.questions import (
    WRITING,
    KnownAnswer,
    question_of,
    read_known_answers,
    read_prose,
    shipped,
    words_in,
)
from harness.store.studies import CurrentVotes, Study, Vote
from harness.store.votes import Ballots, Count, Participant, Participants
from harness.tables.reader import FileOptions
from harness.tables.writing import sheet, write_files

# What a study asks of a crowd: participants, minutes and pay.

HOURLY_PAY = 9.0
"""The rate in pounds that Prolific recommends."""
_IDLE_MINUTES = 5.0
_INTRODUCTION_MINUTES = 2
"""For the consent text, the guidelines and the practice."""


@dataclass(frozen=True)
class Effort:
    participants: int
    quota: int
    seconds_per_answer: int
    minutes: int
    """For one participant."""
    hourly_pay: float
    reward: float
    """For one participant."""
    pay: float


def checks_for(study: Study, quota: int) -> int:
    """The checks that one participant gets on top of their quota."""
    return min(len(study.checks), max(2, quota // 2))


def idle_seconds(study: Study) -> float:
    """A participant who has been silent for this long has abandoned the study."""
    return 60 * (study.terms.idle_minutes or _IDLE_MINUTES)


def effort(study: Study) -> Effort:
    question, hourly_pay = question_of(study), HOURLY_PAY if study.terms.hourly_pay is None else study.terms.hourly_pay
    quota = min(study.terms.quota or question.quota, len(study.items))
    participants = math.ceil(len(study.items) * study.votes / quota)
    minutes = _INTRODUCTION_MINUTES + math.ceil((quota + checks_for(study, quota)) * question.seconds / 60)
    reward = math.ceil(round(minutes * hourly_pay / 60 * 100, 6)) / 100
    return Effort(participants, quota, question.seconds, minutes, hourly_pay, reward, round(participants * reward, 2))


CROWD = "prolific"
PREFIX = f"{CROWD}:"
"""A participant's name as an annotator is this, followed by their id."""
QUERY = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
"""Prolific fills these in for each participant."""
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True)
class Visitor:
    """Anyone can claim an id. Only the secret in their browser shows that it is theirs."""

    id: str
    secret: str
    submission: str

    @classmethod
    def from_query(cls, query: Mapping[str, str], secret: str) -> "Visitor | None":
        participant, submission = (query.get(key, "").strip() for key in ("PROLIFIC_PID", "SESSION_ID"))
        if not _ID.fullmatch(participant):
            return None
        return cls(participant, secret, submission if _ID.fullmatch(submission) else "")

    @property
    def annotator(self) -> str:
        return PREFIX + annotator_name(self.id)


@dataclass(frozen=True)
class Recruitment:
    completion_url: str
    quota: int
    participants: int
    """The most who may be working or have finished."""
    idle_seconds: float
    consent: str
    practice: Sequence[KnownAnswer]
    warnings: Sequence[str]


def recruitment(
    study: Study,
    completion_url: str | None,
    participants: int | None,
    consent: Path | None,
    practice: str | None,
) -> Recruitment:
    """From the study's terms and the flags of `serve`, with the defaults filled in."""
    if not completion_url:
        raise InputError("--crowd needs --completion-url: copy it from the completion codes of your study on Prolific")
    require_web_address("--completion-url", completion_url)
    if not (text := read_prose(consent or shipped("consent.md", study.language))):
        raise InputError(f"{consent}: the consent text is empty")
    question, needs = question_of(study), effort(study)
    items = []
    if practice != "none":
        path = Path(practice) if practice else shipped(f"{question.stem}-practice.csv", study.language)
        items = read_known_answers(question, path, FileOptions(None, {"practice": practice}).named("practice"))
    cap = participants or 2 * needs.participants
    is_own_question = study.guidelines != read_prose(shipped(f"{question.stem}.md", study.language))
    doubts = {
        "participants see the built-in consent text. Give the one that your institution approved with --consent FILE": (
            not consent
        ),
        "the study has no check items, so careless participants will be hard to find. `create --checks N` adds them": (
            question.options and not study.checks
        ),
        "the built-in practice may not fit this study's guidelines. Give --practice FILE, or --practice none": (
            is_own_question and not practice
        ),
        f"{cap:,} participants cannot give all the votes, which takes {needs.participants:,}": cap < needs.participants,
    }
    warnings = [doubt for doubt, applies in doubts.items() if applies]
    return Recruitment(completion_url, needs.quota, cap, idle_seconds(study), text, items, warnings)


def require_web_address(flag: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and len(url.split()) == 1
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(f"{flag}: expected a whole address that starts with https://")


# Each annotator's work, and which of a crowd's participants can be approved without a closer look.

_CHECKS_TO_PASS = 0.75


def annotators_work(
    ballots: Ballots, study: Study, standing: CurrentVotes, count: Count, agreed: Mapping[str, Any]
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
