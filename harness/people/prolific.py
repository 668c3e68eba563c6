"""A paid crowd on Prolific: what a study asks and pays, one recruitment, and whose work needs a closer look."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.secrets import is_web_address
from harness.core.text import counted
from harness.people.annotators import CROWD, PREFIX, annotator_name
from harness.people.questions import question_of, read_known_answers, read_prose, shipped, words_in
from harness.store.studies import CurrentVotes, Study, Unit, Vote
from harness.store.votes import Ballots, Participant, Participants
from harness.tables.reader import FileOptions
from harness.tables.writing import sheet, write_files

QUERY = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
"""Prolific fills these in for each participant."""
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_HOURLY_PAY = 9.0
"""The rate in pounds that Prolific recommends."""
_IDLE_MINUTES = 5.0
_INTRODUCTION_MINUTES = 2
"""For the consent text, the guidelines and the practice."""
_CHECKS_TO_PASS = 0.75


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


def effort(study: Study, quota: int | None = None) -> Effort:
    question = question_of(study)
    hourly_pay = _HOURLY_PAY if study.terms.hourly_pay is None else study.terms.hourly_pay
    quota = min(quota or study.terms.quota or question.quota, len(study.items))
    participants = math.ceil(len(study.items) * study.votes / quota)
    minutes = _INTRODUCTION_MINUTES + math.ceil((quota + checks_for(study, quota)) * question.seconds / 60)
    reward = math.ceil(round(minutes * hourly_pay / 60 * 100, 6)) / 100
    return Effort(participants, quota, question.seconds, minutes, hourly_pay, reward, round(participants * reward, 2))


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
class Crowd:
    """The flags of `annotate serve` that are for a crowd. None stands for the default."""

    name: str | None = None
    completion_url: str | None = None
    quota: int | None = None
    participants: int | None = None
    idle_minutes: float | None = None
    consent: Path | None = None
    practice: str | None = None


class Recruitment:
    """From the study's terms and the flags, which are checked here. Nothing is stored."""

    def __init__(self, study: Study, crowd: Crowd) -> None:
        if (crowd.name or "").lower() != CROWD:
            raise InputError(f"these settings are for a crowd, and the only one is {CROWD}: add --crowd {CROWD}")
        if crowd.idle_minutes is not None and not crowd.idle_minutes > 0:
            raise InputError(f"--idle-minutes {crowd.idle_minutes:g}: give more than 0")
        if not crowd.completion_url:
            raise InputError("--crowd needs --completion-url: copy it from your study's completion codes on Prolific")
        require_web_address("--completion-url", crowd.completion_url)
        self.completion_url = crowd.completion_url
        self.consent = read_prose(crowd.consent or shipped("consent.md", study.language))
        if not self.consent:
            raise InputError(f"{crowd.consent}: the consent text is empty")
        self.practice = _practice(study, crowd.practice)
        self.effort = effort(study, crowd.quota)
        self.participants = crowd.participants or 2 * self.effort.participants
        """The most who may be working or have finished."""
        self.warnings = list(self._warnings(study, crowd))

    def _warnings(self, study: Study, crowd: Crowd) -> Iterator[str]:
        needs, priced = self.effort, effort(study)
        if not crowd.consent:
            yield "participants see the built-in consent text. Give your institution's own with --consent FILE"
        if question_of(study).options and not study.checks:
            yield "the study has no check items, so careless people are hard to find. `create --checks N` adds them"
        if not (self.practice or crowd.practice):
            yield "the study has its own guidelines, so participants get no practice. --practice FILE gives them some"
        if self.participants < needs.participants:
            yield f"--participants {self.participants} cannot give all the votes, which takes {needs.participants:,}"
        if needs.reward > priced.reward:
            yield (
                f"the study was priced at {priced.reward:,.2f} for {counted(priced.quota, 'item')}. "
                f"Raise the reward on Prolific to {needs.reward:,.2f} for the new quota"
            )


def _practice(study: Study, given: str | None) -> list[tuple[Unit, str]]:
    """The built-in practice teaches the built-in guidelines, so a study with its own does not get it."""
    question = question_of(study)
    is_usual = study.guidelines.startswith(read_prose(shipped(f"{question.stem}.md", study.language)))
    if given == "none" or not (given or is_usual):
        return []
    path = Path(given or shipped(f"{question.stem}-practice.csv", study.language))
    return read_known_answers(question, path, FileOptions(None, {"practice": given}).named("practice"))


def require_web_address(flag: str, url: str) -> None:
    if not is_web_address(url) or len(url.split()) > 1:
        raise InputError(f"{flag}: expected a whole address that starts with https://")


def crowd_review(
    ballots: Ballots, study: Study, current: CurrentVotes, work: Mapping[str, Any], least_seconds: float | None
) -> list[dict[str, Any]]:
    """Each participant's work and state, with the reasons to review them. Nobody is rejected automatically."""
    crowd = [each for each in Participants(ballots.db, study.id).all() if each.crowd]
    least_seconds = question_of(study).least_seconds if least_seconds is None else least_seconds
    browsers = Counter(each.secret_hash for each in crowd if each.secret_hash)
    last_votes, reviews = ballots.last_votes(study.id), []
    for each in crowd:
        heard = datetime.fromisoformat(max(each.started, each.last_seen or "", last_votes.get(each.annotator, "")))
        is_gone = each.state == "working" and (datetime.now(UTC) - heard).total_seconds() >= idle_seconds(study)
        doubts = _doubts(each, work[each.annotator], least_seconds, browsers[each.secret_hash or ""] > 1)
        doubts += _doubts_on_writing(study, current.of(each.annotator).values())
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
        "wrote something that is no paraphrase": not all(question_of(study).accepts(*each) for each in written),
        "wrote mostly one or two words": 2 * sum(len(each) < 3 for each in words) > len(words),
        "wrote the same text for many compounds": 2 * (len(words) - len(set(words))) >= max(1, len(words)),
    }
    return [doubt for doubt, applies in doubts.items() if applies]


def write_lists(status: Mapping[str, Any], folder: Path, overwrite: bool) -> list[str]:
    """From a study's status, write the ids to approve, one a line, and a table of the other participants."""
    if not (participants := status["participants"]):
        raise InputError(f"--lists: nobody from a crowd has joined {status['name']}")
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
    return [str(approve), str(review)]
