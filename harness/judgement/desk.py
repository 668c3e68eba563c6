"""Hands out a study's units to the annotators of the built-in page, and takes their votes."""

import time
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from harness.core.errors import InputError
from harness.core.hashing import derive_seed
from harness.core.text import tidy, well_formed
from harness.judgement.ledger import Ledger
from harness.judgement.questions import is_skip, question_of
from harness.store.standing import Vote
from harness.store.studies import Unit

HOLD_SECONDS = 180
"""A unit on a named annotator's screen counts as taken for this long, so that nobody is paid for a surplus vote."""

Notice = Literal["", "changed", "kept", "gone", "closed", "replaced"]
"""What became of an act, if not the usual. The page has a sentence for each."""


@dataclass(frozen=True)
class Act:
    action: Literal["vote", "skip", "undo"]
    unit: str
    answer: str = ""
    tab: str = ""
    turn: int = 0
    """Each tab numbers its acts, so that a request which hung cannot overrule a later one."""


class Desk:
    """What is the same for named annotators and for a crowd."""

    source: str

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.study, self.question = ledger, ledger.study, question_of(ledger.study)
        self._shown: dict[str, tuple[str, float]] = {}
        self._turns: dict[str, tuple[str, int]] = {}

    def about(self) -> dict[str, Any]:
        return {
            "kind": self.study.kind,
            "language": self.study.language,
            "question": self.study.question,
            "guidelines": self.study.guidelines,
            "options": self.question.labels(self.study.language),
        }

    def screen(self, name: str, unit: Unit | None, left: int, notice: Notice) -> dict[str, Any]:
        """What the annotator sees next. It says nothing of models, checks or other people's answers."""
        standing = self.ledger.standing
        if unit and self._shown.get(name, ("",))[0] != unit.id:
            self._shown[name] = (unit.id, time.monotonic())
        own = (vote for vote in reversed(standing.of(name).values()) if vote.action != "undo")
        return {
            **self.about(),
            "annotator": name,
            "unit": unit and shown(unit),
            "draft": standing.earlier_answer(unit.id, name) if unit and not self.question.options else "",
            "done": int(np.count_nonzero(self.ledger.answered(name))),
            "left": left,
            "last": next((vote.unit for vote in own if vote.source == self.source), None),
            "notice": notice,
        }

    def checked(self, act: Act) -> Act:
        """The act as it is meant. To write "skip" is to skip, as it is in a sheet."""
        if act.unit not in self.study.by_id:
            raise InputError("That item is not in this study.")
        if act.action == "vote" and is_skip(act.answer):
            return replace(act, action="skip")
        act = replace(act, answer=tidy(well_formed(act.answer)))
        if act.action == "vote" and not self.question.accepts(act.answer, self.study.by_id[act.unit]):
            raise InputError(self.question.refusals[self.study.language])
        return act

    def record(self, name: str, act: Act) -> Notice:
        """Returns once the act is on disk. The last answer counts, and doing the same thing twice changes nothing."""
        tab, turn = self._turns.get(name, ("", 0))
        if act.tab and act.tab == tab and act.turn < turn:
            return ""
        self._turns[name] = (act.tab, act.turn)
        with self.ledger.ballots.db.transaction():
            self.ledger.refresh()
            vote, notice = self._decide(name, act)
            self.ledger.ballots.add(self.study, [vote] if vote else [])
        self.ledger.refresh()
        return notice

    def _decide(self, name: str, act: Act) -> tuple[Vote | None, Notice]:
        old = self.ledger.standing.of(name).get(act.unit)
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
    return {"id": unit.id, "compound": unit.input, "text": unit.text, "other": unit.other}


class NamedDesk(Desk):
    """For annotators with a link of their own. Each goes on for as long as any item needs their vote."""

    source = "page"

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._holds: dict[str, tuple[str, float]] = {}
        self._orders: dict[str, np.ndarray] = {}

    def state(self, name: str) -> dict[str, Any]:
        self.ledger.refresh()
        return self._next(name, self._holds.get(name, ("",))[0], "")

    def act(self, name: str, act: Act) -> dict[str, Any]:
        notice = self.record(name, act := self.checked(act))
        if act.action != "undo":
            return self._next(name, self._holds.get(name, ("",))[0], notice)
        state = self._next(name, act.unit, notice)
        is_back = state["unit"] and state["unit"]["id"] == act.unit
        is_undone = not self.ledger.answered(name)[self.ledger.place[act.unit]]
        return state | {"notice": "gone"} if is_undone and not is_back else state

    def release_old_holds(self) -> None:
        for name in [name for name, (_, until) in self._holds.items() if until < time.monotonic()]:
            self._hold(name, None)

    def _next(self, name: str, preferred: str, notice: Notice) -> dict[str, Any]:
        ledger = self.ledger
        is_open = ledger.may_answer(name) & (ledger.is_check | (ledger.needed > 0)) & (not ledger.is_excluded(name))
        is_free = is_open & (ledger.is_check | (ledger.room(name) > 0))
        unit = None
        if preferred and is_free[ledger.place[preferred]]:
            unit = self.study.by_id[preferred]
        elif is_free.any():
            order = self._order(name)
            unit = self.study.units[order[is_free[order].argmax()]]
        self._hold(name, unit)
        return self.screen(name, unit, int(np.count_nonzero(is_open)), notice)

    def _hold(self, name: str, unit: Unit | None) -> None:
        self.ledger.hold(name, [unit.id] if unit else [])
        self._holds.pop(name, None)
        if unit:
            self._holds[name] = (unit.id, time.monotonic() + HOLD_SECONDS)

    def _order(self, name: str) -> np.ndarray:
        if name not in self._orders:
            generator = np.random.default_rng(derive_seed(self.study.seed, name))
            self._orders[name] = generator.permutation(len(self.study.units))
        return self._orders[name]
