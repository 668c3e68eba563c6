"""Hands out a study's units to the annotators of the built-in page, and takes their votes."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from harness.core.errors import InputError
from harness.core.records import derive_seed
from harness.core.text import tidy, well_formed
from harness.people.annotators import PAGE
from harness.people.questions import is_skip, question_of
from harness.store.studies import CurrentVotes, Study, Unit, Vote, author, person
from harness.store.votes import Ballots

PAGE_FILES = Path(__file__).with_name("page")
HOLD_SECONDS = 180
"""A unit on a named annotator's screen counts as taken for this long, so that nobody is paid for a surplus vote."""

Notice = Literal["", "changed", "kept", "gone", "closed", "replaced"]
"""What became of an act, if not the usual. The page has a sentence for each."""


@dataclass(frozen=True)
class Act:
    """What a browser posts. Only a crowd has the steps `agree` and `practised`."""

    action: Literal["vote", "skip", "undo", "agree", "practised"]
    unit: str = ""
    answer: Annotated[str, Field(max_length=1000)] = ""
    tab: Annotated[str, Field(max_length=100)] = ""
    turn: int = 0
    """Each tab numbers its acts, so that a request which hung cannot overrule a later one."""


class UnitPool:
    """Which units still need votes, and who holds them. It lives in memory, and reads only the store's new rows.

    Its arrays have a place for each of the study's units.
    """

    def __init__(self, ballots: Ballots, study: Study) -> None:
        self.ballots, self.study = ballots, study
        self.current = CurrentVotes()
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
        rows = self.ballots.catch_up(self.study.id, self.current)
        changed = {vote.unit for vote in rows}
        excluded = set(map(self.current.name, self.ballots.excluded(self.study.id)))
        for name in excluded ^ self._excluded:
            changed.update(self.current.of(name))
        self._excluded = excluded
        for unit in changed:
            if not self.is_check[at := self.place[unit]]:
                self.needed[at] = max(0, self.study.votes - len(self.current.votes_on(unit, excluded)))
        for vote in rows:
            if (answered := self._answered.get(person(vote.annotator))) is not None:
                answered[self.place[vote.unit]] = vote.action != "undo"

    def is_excluded(self, name: str) -> bool:
        return self.current.name(name) in self._excluded

    def answered(self, name: str) -> np.ndarray:
        """The units that this person has voted on or skipped."""
        if (key := person(name)) not in self._answered:
            self._answered[key] = np.zeros(len(self.place), dtype=bool)
            done = [self.place[unit] for unit, vote in self.current.of(name).items() if vote.action != "undo"]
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


class Assigner:
    """What is the same for named annotators and for a crowd."""

    source: str

    def __init__(self, pool: UnitPool) -> None:
        self.pool, self.study, self.question = pool, pool.study, question_of(pool.study)
        self.words = json.loads((PAGE_FILES / "words.json").read_text(encoding="utf-8"))[self.study.language]
        self._shown: dict[str, tuple[str, float]] = {}
        self._turns: dict[str, tuple[str, int]] = {}

    def screen(self, name: str, unit: Unit | None, left: int, notice: Notice) -> dict[str, Any]:
        """What the annotator sees next. It says nothing of models, checks or other people's answers."""
        current = self.pool.current
        if unit and self._shown.get(name, ("",))[0] != unit.id:
            self._shown[name] = (unit.id, time.monotonic())
        own = (vote for vote in reversed(current.of(name).values()) if vote.action != "undo")
        return {
            "kind": self.study.kind,
            "language": self.study.language,
            "question": self.study.question,
            "guidelines": self.study.guidelines,
            "options": self.question.labels(self.study.language),
            "annotator": name,
            "unit": unit and shown(unit),
            "draft": current.earlier_answer(unit.id, name) if unit and not self.question.options else "",
            "done": int(np.count_nonzero(self.pool.answered(name))),
            "left": left,
            "last": next((vote.unit for vote in own if vote.source == self.source), None),
            "notice": notice,
        }

    def checked(self, act: Act) -> Act:
        """The act as it is meant. To write "skip" is to skip, as it is in a sheet."""
        if act.action in ("agree", "practised"):
            raise InputError("This link has no such step.")
        if act.unit not in self.study.by_id:
            raise InputError("That item is not in this study.")
        if act.action == "vote" and is_skip(act.answer):
            return replace(act, action="skip")
        act = replace(act, answer=tidy(well_formed(act.answer)))
        if act.action == "vote" and not self.question.accepts(act.answer, self.study.by_id[act.unit]):
            raise InputError(self.words["noOption" if self.question.options else "noParaphrase"])
        return act

    def record(self, name: str, act: Act) -> Notice:
        """Returns once the act is on disk. The last answer counts, and doing the same thing twice changes nothing."""
        tab, turn = self._turns.get(name, ("", 0))
        if act.tab and act.tab == tab and act.turn < turn:
            return ""
        self._turns[name] = (act.tab, act.turn)
        with self.pool.ballots.db.transaction():
            self.pool.refresh()
            vote, notice = self._decide(name, act)
            self.pool.ballots.add(self.study, [vote] if vote else [])
        self.pool.refresh()
        return notice

    def _decide(self, name: str, act: Act) -> tuple[Vote | None, Notice]:
        old = self.pool.current.of(name).get(act.unit)
        old = None if old and old.action == "undo" else old
        if act.action == "undo":
            return (Vote(act.unit, name, "", self.source, "undo") if old and old.source == self.source else None), ""
        if act.action == "skip":
            kept = old is not None and old.action == "vote"
            return (None if old else Vote(act.unit, name, "", self.source, "skip")), "kept" if kept else ""
        if old and old.action == "vote":
            if old.answer == act.answer:
                return None, ""
            return Vote(act.unit, name, act.answer, self.source, seconds=old.seconds), "changed"
        unit, since = self._shown.get(name, ("", 0))
        seconds = round(time.monotonic() - since, 3) if unit == act.unit else None
        return Vote(act.unit, name, act.answer, self.source, seconds=seconds), ""


def shown(unit: Unit) -> dict[str, str]:
    return {"id": unit.id, "compound": unit.input, "context": unit.context, "text": unit.text, "other": unit.other}


class NamedAssigner(Assigner):
    """For annotators with a link of their own. Each goes on for as long as any item needs their vote."""

    source = PAGE

    def __init__(self, pool: UnitPool) -> None:
        super().__init__(pool)
        self._holds: dict[str, tuple[str, float]] = {}
        self._order = cache(self._shuffled)

    def state(self, name: str) -> dict[str, Any]:
        self.pool.refresh()
        return self._next(name, self._holds.get(name, ("",))[0], "")

    def act(self, name: str, act: Act) -> dict[str, Any]:
        act = self.checked(act)
        notice = self.record(name, act)
        if act.action != "undo":
            return self._next(name, self._holds.get(name, ("",))[0], notice)
        state = self._next(name, act.unit, notice)
        is_back = state["unit"] and state["unit"]["id"] == act.unit
        is_undone = not self.pool.answered(name)[self.pool.place[act.unit]]
        return state | {"notice": "gone"} if is_undone and not is_back else state

    def release_old_holds(self) -> None:
        for name in [name for name, (_, until) in self._holds.items() if until < time.monotonic()]:
            self._hold(name, None)

    def _next(self, name: str, preferred: str, notice: Notice) -> dict[str, Any]:
        pool = self.pool
        is_open = pool.may_answer(name) & (pool.is_check | (pool.needed > 0)) & (not pool.is_excluded(name))
        is_free = is_open & (pool.is_check | (pool.room(name) > 0))
        unit = None
        if preferred and is_free[pool.place[preferred]]:
            unit = self.study.by_id[preferred]
        elif is_free.any():
            order = self._order(name)
            unit = self.study.units[order[is_free[order].argmax()]]
        self._hold(name, unit)
        return self.screen(name, unit, int(np.count_nonzero(is_open)), notice)

    def _hold(self, name: str, unit: Unit | None) -> None:
        self.pool.hold(name, [unit.id] if unit else [])
        self._holds.pop(name, None)
        if unit:
            self._holds[name] = (unit.id, time.monotonic() + HOLD_SECONDS)

    def _shuffled(self, name: str) -> np.ndarray:
        return np.random.default_rng(derive_seed(self.study.seed, name)).permutation(len(self.study.units))
