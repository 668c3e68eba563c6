"""The people of one study, each with their rows of votes and a pseudonym."""

import re
from dataclasses import dataclass, field
from itertools import count

from harness.core.records import digest
from harness.store.database import Database
from harness.store.studies import person
from harness.store.votes import Participants

_PSEUDONYM = re.compile(r"anon_[0-9a-f]{10}")


@dataclass(frozen=True)
class VoteRow:
    """A person's row of votes. Copies of it in other workspaces are equal to it."""

    unit: str
    action: str
    answer: str
    source: str
    created: str
    seconds: float | None
    rowid: int = field(compare=False)


@dataclass
class Person:
    name: str
    """The name that they had first."""
    rows: list[VoteRow] = field(default_factory=list)
    joined: str = ""
    """When they joined from a crowd, if they did."""
    pseudonym: str = ""

    @property
    def is_anonymous(self) -> bool:
        return bool(_PSEUDONYM.fullmatch(self.name))


def people_of(db: Database, study: str) -> dict[str, Person]:
    """Everyone who has answered or has joined from a crowd, by `person` of their name."""
    people: dict[str, Person] = {}
    for joined in Participants(db, study).all():
        if joined.crowd:
            people.setdefault(person(joined.annotator), Person(joined.annotator, joined=joined.started))
    columns = "annotator, unit, action, answer, source, created, seconds, rowid"
    for name, *row in db.query(f"SELECT {columns} FROM votes WHERE study = ? AND human ORDER BY rowid", (study,)):
        people.setdefault(person(name), Person(name)).rows.append(VoteRow(*row))
    taken = {each.name for each in people.values() if each.is_anonymous}
    for each in people.values():
        each.pseudonym = each.name if each.is_anonymous else _pseudonym(each, taken)
        taken.add(each.pseudonym)
    return people


def _pseudonym(someone: Person, taken: set[str]) -> str:
    """It follows from the first thing that the study stored of the person, so no guess at a name can confirm it.

    Later votes do not change it, and every workspace that has the person's rows can work it out.
    """
    first = [(row.unit, row.action, row.answer, row.source, row.created, row.seconds) for row in someone.rows[:1]]
    names = (f"anon_{digest(someone.joined or first, number, length=10)}" for number in count())
    return next(name for name in names if name not in taken)
