"""What a study asks of a crowd: participants, minutes and pay."""

import math
from dataclasses import dataclass

from harness.judgement.questions import question_of
from harness.store.studies import Study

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
