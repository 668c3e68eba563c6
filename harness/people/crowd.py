"""Hands out a study's units to a crowd: everyone has the same link, and each answers a quota of items."""

import hmac
import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from harness.core.records import derive_seed, digest
from harness.people.annotators import CROWD
from harness.people.assigning import Act, Assigner, Notice, UnitPool, shown
from harness.people.prolific import Recruitment, Visitor, checks_for, idle_seconds
from harness.people.questions import balanced
from harness.store.votes import Participant, Participants, exact_time
from harness.store.workspace import now

CORRECTION_SECONDS = 60
"""For this long after the last answer, a mistake can still be taken back. Then the participant's answers are final."""


class CrowdAssigner(Assigner):
    """A participant's items are set aside when they join, so that no item gets a vote more than it needs.

    Who holds what is stored before it takes effect. A server that was killed therefore starts with the same holds.
    """

    source = CROWD

    def __init__(self, pool: UnitPool, recruitment: Recruitment) -> None:
        super().__init__(pool)
        self.recruitment, self.db = recruitment, pool.ballots.db
        self.participants = Participants(self.db, self.study.id)
        self._active: dict[str, float] = {}
        """When each working participant was last heard from, the longest silent first."""
        for participant in self.participants.all():
            if participant.state == "working":
                self._take_effect(participant)

    def state(self, visitor: Visitor) -> dict[str, Any]:
        self.pool.refresh()
        participant = self.participants.find(visitor.annotator)
        if participant is None:
            return self._stage(self._why_no_place(visitor) or "consent")
        if not self._is_theirs(participant, visitor):
            return self._stage("elsewhere")
        return self._screen(self._update(visitor, seen=True), "") if participant.secret_hash else self._stage("consent")

    def act(self, visitor: Visitor, act: Act) -> dict[str, Any]:
        if step := {"agree": self._agree, "practised": self._practised}.get(act.action):
            step(visitor)
            return self.state(visitor)
        act = self.checked(act)
        self.pool.refresh()
        if not (participant := self._signed_in(visitor)):
            return self.state(visitor) | {"notice": "closed"}
        if participant.state == "abandoned":
            participant = self._update(visitor)
        if refusal := self._refusal(participant, act):
            return self._screen(self._update(visitor), refusal)
        notice, had = self.record(participant.annotator, act), len(self._items(participant))
        participant = self._update(visitor, reopen=act.action == "undo")
        if act.action == "skip" and not notice and len(self._items(participant)) > had:
            notice = "replaced"
        return self._screen(participant, "gone" if act.unit not in participant.units else notice)

    def release_old_holds(self) -> None:
        """Give the open items of those who have gone silent back to the pool."""
        while self._active:
            name, heard = next(iter(self._active.items()))
            if time.monotonic() - heard < idle_seconds(self.study):
                break
            with self.db.transaction():
                if participant := self.participants.find(name):
                    self.participants.save(replace(participant, state="abandoned"))
            self.pool.hold(name, [])
            self._shown.pop(name, None)
            del self._active[name]

    def _agree(self, visitor: Visitor) -> None:
        """Nothing about a visitor is stored before they agree to the consent text."""
        self.pool.refresh()
        with self.db.transaction():
            participant = self.participants.find(visitor.annotator)
            if participant is None and not self._why_no_place(visitor):
                quota = self.recruitment.effort.quota
                participant = Participant(visitor.annotator, "working", CROWD, visitor.id, quota=quota)
                participant = replace(participant, submission=visitor.submission, units=self._first_units(participant))
                participant = replace(participant, given=len(self._items(participant)))
            if participant and not participant.secret_hash:
                consent = digest(self.recruitment.consent)
                self.participants.save(replace(participant, secret_hash=self._hash(visitor), consent=consent))

    def _practised(self, visitor: Visitor) -> None:
        with self.db.transaction():
            if (participant := self._signed_in(visitor)) and not participant.practised:
                self.participants.save(replace(participant, practised=True))

    def _hash(self, visitor: Visitor) -> str:
        return digest(self.study.id, visitor.secret, length=64)

    def _is_theirs(self, participant: Participant, visitor: Visitor) -> bool:
        return not participant.secret_hash or hmac.compare_digest(participant.secret_hash, self._hash(visitor))

    def _signed_in(self, visitor: Visitor) -> Participant | None:
        participant = self.participants.find(visitor.annotator)
        if participant and participant.secret_hash and self._is_theirs(participant, visitor):
            return participant
        return None

    def _why_no_place(self, visitor: Visitor) -> str:
        """Nothing, or the stage to show: `busy` while a place may still come free, and else `full`."""
        has_work = (self.pool.room(visitor.annotator) > 0).any()
        if has_work and self.participants.places_taken() < self.recruitment.participants:
            return ""
        return "busy" if self._active else "full"

    def _refusal(self, participant: Participant, act: Act) -> Notice:
        name, at = participant.annotator, self.pool.place[act.unit]
        old = self.pool.current.of(name).get(act.unit)
        is_repeated = old and (old.action, old.answer) == (act.action, act.answer)  # Its reply may have been lost.
        if not (is_repeated or self._may_correct(participant)):
            return "closed"
        if act.unit not in participant.units:
            return "gone"
        takes_a_place = act.action == "vote" and not (old and old.action == "vote") and not self.pool.is_check[at]
        return "gone" if takes_a_place and self.pool.room(name)[at] <= 0 else ""

    def _may_correct(self, participant: Participant) -> bool:
        if not participant.finished:
            return True
        return (datetime.now(UTC) - datetime.fromisoformat(participant.finished)).total_seconds() < CORRECTION_SECONDS

    def _update(self, visitor: Visitor, *, reopen: bool = False, seen: bool = False) -> Participant:
        """Bring the participant's units and state up to date with the votes."""
        with self.db.transaction():
            participant = stored = self.participants.find(visitor.annotator)
            assert participant
            if reopen or participant.state != "finished":
                participant = replace(participant, units=self._units(participant))
                if self._open_units(participant):
                    participant = replace(participant, state="working", finished=None)
                    participant = replace(participant, last_seen=exact_time()) if seen else participant
                else:
                    participant = replace(participant, state="finished", finished=participant.finished or now())
            if participant != stored:
                self.participants.save(participant)
        self._take_effect(participant)
        return participant

    def _take_effect(self, participant: Participant) -> None:
        name, is_working = participant.annotator, participant.state == "working"
        self.pool.hold(name, self._open_units(participant) if is_working else [])
        self._active.pop(name, None)
        if is_working:
            self._active[name] = time.monotonic()

    def _open_units(self, participant: Participant) -> list[str]:
        answered = self.pool.answered(participant.annotator)
        return [unit for unit in participant.units if not answered[self.pool.place[unit]]]

    def _items(self, participant: Participant) -> list[str]:
        return [unit for unit in participant.units if not self.study.by_id[unit].expected]

    def _wanted(self, participant: Participant) -> int:
        """The votes that the participant's quota still lacks."""
        own = self.pool.current.of(participant.annotator)
        return participant.quota - sum(unit in own and own[unit].action == "vote" for unit in self._items(participant))

    def _most_left(self, participant: Participant) -> int:
        """More items may come free at any time, so this counts all that the quota has room for."""
        items = np.count_nonzero(self.pool.may_answer(participant.annotator) & ~self.pool.is_check)
        checks = sum(bool(self.study.by_id[unit].expected) for unit in self._open_units(participant))
        return min(self._wanted(participant), int(items)) + checks

    def _first_units(self, participant: Participant) -> tuple[str, ...]:
        """A quota of items, with checks mixed in."""
        generator = np.random.default_rng(derive_seed(self.study.seed, participant.annotator))
        checks = balanced([self.study.checks[at] for at in generator.permutation(len(self.study.checks))])
        items = self._units(participant)
        units = [*items, *(unit.id for unit in checks[: checks_for(self.study, len(items))])]
        return tuple(units[at] for at in generator.permutation(len(units)))

    def _units(self, participant: Participant) -> tuple[str, ...]:
        """The participant's units, less the open ones that others have taken, and filled up to the quota again."""
        pool, name = self.pool, participant.annotator
        answered, room, wanted = pool.answered(name), pool.room(name), self._wanted(participant)
        if pool.is_excluded(name):
            return tuple(unit for unit in participant.units if answered[pool.place[unit]])
        units = []
        for unit in participant.units:
            if answered[at := pool.place[unit]] or pool.is_check[at]:
                units.append(unit)
            elif room[at] > 0 and wanted > 0:
                units.append(unit)
                wanted -= 1
        if wanted > 0:
            room[answered] = room[[pool.place[unit] for unit in units]] = 0
            units += [self.study.units[at].id for at in _neediest(room, wanted, derive_seed(self.study.seed, name))]
        return tuple(units)

    def _stage(self, stage: str) -> dict[str, Any]:
        """A screen for someone who is not, or not yet, a participant. It shows nothing of anyone's work."""
        consent = {"consent": self.recruitment.consent} if stage == "consent" else {}
        return {"stage": stage, "language": self.study.language, "unit": None, **consent}

    def _screen(self, participant: Participant, notice: Notice) -> dict[str, Any]:
        name, left = participant.annotator, self._open_units(participant)
        if participant.state == "finished":
            state = self.screen(name, None, 0, notice) | {"completion_url": self.recruitment.completion_url}
            return state | {"stage": "finished", "last": state["last"] if self._may_correct(participant) else None}
        if self.recruitment.practice and not participant.practised and len(left) == len(participant.units):
            practice = [
                {**shown(unit), "answer": unit.expected, "feedback": feedback}
                for unit, feedback in self.recruitment.practice
            ]
            return self.screen(name, None, len(left), notice) | {"stage": "practice", "practice": practice}
        return self.screen(name, self.study.by_id[left[0]], self._most_left(participant), notice) | {"stage": "work"}


def _neediest(room: np.ndarray, count: int, seed: int) -> list[int]:
    """The places of the items that lack most votes, so that the last participants still find different items."""
    free = np.flatnonzero(room > 0)
    need = room[free] + np.random.default_rng(seed).random(len(free))
    return list(free[np.argpartition(-need, count)[:count]] if count < len(free) else free)
