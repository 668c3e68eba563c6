"""Prolific's conventions for a study that runs on another site, and the settings of one recruitment."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from harness.core.errors import InputError
from harness.data.file_options import FileOptions
from harness.judgement.effort import effort, idle_seconds
from harness.judgement.known_answers import KnownAnswer, read_known_answers
from harness.judgement.names import annotator_name
from harness.judgement.questions import question_of, read_prose, shipped
from harness.store.studies import Study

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
