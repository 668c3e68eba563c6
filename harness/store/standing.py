"""What a study's rows of votes add up to: each person's present answer to each unit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

Action = Literal["vote", "skip", "undo", "reject"]


@dataclass(frozen=True)
class Vote:
    unit: str
    annotator: str
    answer: str
    source: str
    action: Action = "vote"
    human: bool = True
    seconds: float | None = None
    """How long the unit was on the annotator's screen, where the page knows."""


def person(name: str) -> str:
    """Equal for the names of one person: a sheet's column calls 101 "annotator 101", and pandas writes "101.0".

    An import may store a namesake as "ann (2)", and a name that is typed has underscores for its spaces.
    """
    name = re.sub(r" (?=\(\d+\)$)", "_", name)
    return re.sub(r"^(\d+)\.0$", r"\1", re.sub(r"^annotator_?(?=\d)", "", name))


def author(name: str) -> str:
    """Equal for one person in different studies, whether they came through a crowd or were named by their id."""
    return person(name.rpartition(":")[2])


class Standing:
    """People's rows, added in the order in which they were stored. A person goes by the name that they had first."""

    def __init__(self) -> None:
        self.last_row = 0
        """The rowid up to which the store's rows are in here."""
        self._by_unit: dict[str, dict[str, Vote]] = {}
        self._by_name: dict[str, dict[str, Vote]] = {}
        self._names: dict[str, str] = {}
        self._first_name: dict[str, str] = {}
        self._withdrawn: dict[tuple[str, str], str] = {}

    def add(self, vote: Vote) -> None:
        if (name := self._names.get(vote.annotator)) is None:
            name = self._names[vote.annotator] = self._first_name.setdefault(person(vote.annotator), vote.annotator)
        if name != vote.annotator:
            vote = replace(vote, annotator=name)
        on_unit, own = self._by_unit.setdefault(vote.unit, {}), self._by_name.setdefault(name, {})
        if (old := own.pop(vote.unit, None)) and old.action == "vote":
            self._withdrawn[vote.unit, name] = old.answer
        if old and not old.action == vote.action == "vote":  # Only a correction keeps its place among the votes.
            del on_unit[name]
        on_unit[name] = own[vote.unit] = vote

    def name(self, typed: str) -> str:
        return self._first_name.get(person(typed), typed)

    def names(self) -> list[str]:
        return sorted(self._by_name)

    def arrivals(self) -> list[str]:
        """The names in the order of each person's first row."""
        return list(self._by_name)

    def of(self, name: str) -> dict[str, Vote]:
        """A person's latest row on each unit, the newest last."""
        return self._by_name.get(self.name(name), {})

    def votes_on(self, unit: str, without: set[str]) -> list[Vote]:
        """A unit's live votes, the earliest first."""
        rows = self._by_unit.get(unit, {}).values()
        return [vote for vote in rows if vote.action == "vote" and vote.annotator not in without]

    def earlier_answer(self, unit: str, name: str) -> str:
        """What the person had answered before they took it back."""
        return self._withdrawn.get((unit, self.name(name)), "")

    def __iter__(self) -> Iterator[Vote]:
        return (vote for rows in self._by_unit.values() for vote in rows.values())
