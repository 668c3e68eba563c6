"""Hands out a study's units to the annotators of the built-in page, and takes their votes."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from harness.core.errors import InputError
from harness.core.hashing import digest
from harness.core.text import tidy, well_formed
from harness.judgement.questions import question_of
from harness.store.votes import Action, Ballots, Standing, Study, Unit, Vote

HOLD_SECONDS = 180
"""A unit on someone's screen counts as taken for this long, so that nobody is paid for a surplus vote."""


class Desk:
    def __init__(self, ballots: Ballots, study: Study) -> None:
        self.ballots, self.study = ballots, study
        self._holds: dict[str, tuple[str, float]] = {}
        self._orders: dict[str, list[Unit]] = {}

    def state(self, name: str) -> dict[str, Any]:
        """The annotator's next screen. It says nothing of models, checks or other people's answers."""
        standing, excluded = self.ballots.standing(self.study.id), self.ballots.excluded(self.study.id)
        own = [vote for vote in standing.values() if vote.annotator == name and vote.action != "undo"]
        done = {vote.unit for vote in own}
        cast = Counter(v.unit for v in standing.values() if v.action == "vote" and v.annotator not in excluded)
        held = {who: unit for who, (unit, until) in self._holds.items() if until > time.monotonic()}
        mine, taken = held.pop(name, None), Counter(held.values())

        unseen = [] if name in excluded else [unit for unit in self._order(name) if unit.id not in done]
        open_units = [unit for unit in unseen if unit.expected or cast[unit.id] < self.study.votes]
        free = [u for u in open_units if u.expected or u.id == mine or cast[u.id] + taken[u.id] < self.study.votes]
        unit = next((unit for unit in free if unit.id == mine), free[0] if free else None)
        self._hold(name, unit.id if unit else None)
        return {
            "kind": self.study.kind,
            "question": self.study.question,
            "guidelines": self.study.guidelines,
            "annotator": name,
            "unit": unit and {"id": unit.id, "compound": unit.input, "text": unit.text},
            "done": len(done),
            "left": len(open_units),
            "last": next((vote.unit for vote in reversed(own) if vote.source == "page"), None),
        }

    def act(self, name: str, action: Action, unit: str, answer: str) -> None:
        """Returns once the vote is on disk. Doing the same thing twice changes nothing."""
        answer = tidy(well_formed(answer)) if action == "vote" else ""
        if unit not in self.study.by_id:
            raise InputError("That item is not in this study.")
        if action == "vote" and not question_of(self.study).accepts(answer):
            raise InputError("The answer is missing.")

        def decide(standing: Standing) -> Iterator[Vote]:
            old = standing.get((unit, name))
            live = old is not None and old.action != "undo"
            if (live and old is not None and old.source == "page") if action == "undo" else not live:
                yield Vote(unit, name, answer, "page", action)

        if self.ballots.cast(self.study, decide) and action == "undo":
            self._hold(name, unit)

    def _hold(self, name: str, unit: str | None) -> None:
        self._holds.pop(name, None)
        if unit:
            self._holds[name] = (unit, time.monotonic() + HOLD_SECONDS)

    def _order(self, name: str) -> list[Unit]:
        if name not in self._orders:
            self._orders[name] = sorted(self.study.units, key=lambda unit: digest(self.study.seed, name, unit.id))
        return self._orders[name]
