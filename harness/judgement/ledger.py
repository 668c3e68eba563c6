"""Which units still need votes, and who holds them. It lives in memory, and reads only the store's new rows."""

from collections.abc import Sequence

import numpy as np

from harness.store.standing import Standing, author, person
from harness.store.studies import Study
from harness.store.votes import Ballots


class Ledger:
    """Its arrays have a place for each of the study's units."""

    def __init__(self, ballots: Ballots, study: Study) -> None:
        self.ballots, self.study = ballots, study
        self.standing = Standing()
        self.place = {unit.id: at for at, unit in enumerate(study.units)}
        self.is_check = np.array([bool(unit.expected) for unit in study.units])
        self.needed = np.where(self.is_check, 0, study.votes)
        """The votes that each item lacks."""
        self.own_units = ballots.own_units(study)
        self._held = np.zeros(len(study.units), dtype=np.int64)
        self._holds: dict[str, list[int]] = {}
        self._answered: dict[str, np.ndarray] = {}
        self._excluded: set[str] = set()
        self.refresh()

    def refresh(self) -> None:
        """Take in what was stored since the last call, by this process or by another."""
        rows = self.ballots.catch_up(self.study.id, self.standing)
        changed = {vote.unit for vote in rows}
        excluded = set(map(self.standing.name, self.ballots.excluded(self.study.id)))
        for name in excluded ^ self._excluded:
            changed.update(self.standing.of(name))
        self._excluded = excluded
        for unit in changed:
            if not self.is_check[at := self.place[unit]]:
                self.needed[at] = max(0, self.study.votes - len(self.standing.votes_on(unit, excluded)))
        for vote in rows:
            if (answered := self._answered.get(person(vote.annotator))) is not None:
                answered[self.place[vote.unit]] = vote.action != "undo"

    def is_excluded(self, name: str) -> bool:
        return self.standing.name(name) in self._excluded

    def answered(self, name: str) -> np.ndarray:
        """The units that this person has voted on or skipped."""
        if (key := person(name)) not in self._answered:
            self._answered[key] = np.zeros(len(self.place), dtype=bool)
            done = [self.place[unit] for unit, vote in self.standing.of(name).items() if vote.action != "undo"]
            self._answered[key][done] = True
        return self._answered[key]

    def may_answer(self, name: str) -> np.ndarray:
        """The units that this person has not answered, and that hold no text of their own."""
        is_open = ~self.answered(name)
        is_open[self._own(name)] = False
        return is_open

    def _own(self, name: str) -> list[int]:
        return [self.place[unit] for unit in self.own_units.get(author(name), ())]

    def room(self, name: str) -> np.ndarray:
        """For each item, the votes that it lacks and that nobody else is about to give. An author has none."""
        room: np.ndarray = self.needed - self._held
        room[self._holds.get(person(name), [])] += 1
        room[self._own(name)] = 0
        return room

    def hold(self, name: str, units: Sequence[str]) -> None:
        """Keep a vote on each of these units for this person, in place of those that they held before."""
        self._held[self._holds.pop(person(name), [])] -= 1
        if units:
            self._holds[person(name)] = [self.place[unit] for unit in units]
            self._held[self._holds[person(name)]] += 1
