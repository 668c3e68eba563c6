"""The secret parts of a study's links. They survive a restart, and are not in the store, which people share."""

import hmac
import os
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from harness.core.errors import InputError, listing
from harness.core.paths import LINKS_FILE
from harness.people.assigning import NamedDesk
from harness.people.names import MOST_GUESTS, guests, stored_name
from harness.people.prolific import PREFIX
from harness.store.studies import Study, person
from harness.store.votes import Ballots, Participant, Participants
from harness.store.workspace import Workspace


class Links:
    def __init__(self, store: Workspace, study: Study) -> None:
        self.db, self.study, self.participants = store.db, study, Participants(store.db, study.id)
        self._secret = _secret(store)
        self.crowd_token = self._sign(f"{study.id}/crowd")
        # Store format 1 did not record who was given a link. It may be any guest, or anyone who has used the page.
        self._voters = Ballots(store).voters(study.id, NamedDesk.source)
        self._names: dict[str, str] = {}
        self._learn([*guests(MOST_GUESTS), *self._voters])

    def holder(self, token: str) -> str | None:
        """The named annotator whose link this is, unless it was revoked."""
        if token not in self._names:
            self._learn(())
        if (name := self._names.get(token)) is None:
            return None
        known = self.participants.find(name) or Participant(name, "invited")
        return name if known.state == "invited" and token == self._token(known) else None

    def usual_names(self, own_units: Mapping[str, set[str]]) -> list[str]:
        """Those who have a link already, and as many guests as an item needs votes, with its authors apart."""
        states = {each.annotator: each.state for each in self.participants.all()}
        authors = Counter(unit for guest in guests(MOST_GUESTS) for unit in own_units.get(guest, ()))
        names = {*states, *self._voters, *guests(self.study.votes + max(authors.values(), default=0))}
        return sorted(name for name in names if states.get(name, "invited") == "invited")

    def invite(self, names: Sequence[str]) -> dict[str, str]:
        """Each annotator's token. Someone whose link was revoked gets a new one."""
        if taken := [name for name in names if name.startswith(PREFIX)]:
            raise InputError(f"--annotators {taken[0]}: names that start with {PREFIX} are for a crowd's participants")
        tokens = {}
        with self.db.transaction():
            for name in names:
                invited = replace(self.participants.find(name) or Participant(name, "invited"), state="invited")
                self.participants.save(invited)
                tokens[name] = self._token(invited)
        return tokens

    def revoke(self, typed: str) -> Participant:
        """End a named annotator's link, or make the study forget the browser of a crowd's participant."""
        with self.db.transaction():
            known = {name: Participant(name, "invited") for name in self._voters}
            known |= {each.annotator: each for each in self.participants.all()}
            if (name := stored_name(typed, known)) is None:
                raise InputError(f"{typed!r} has no link to {self.study.name}; it knows {listing(known) or 'nobody'}")
            for each in (each for each in known.values() if person(each.annotator) == person(name)):
                if each.crowd:
                    self.participants.save(replace(each, secret_hash=None))
                elif each.state == "invited":
                    self.participants.save(replace(each, state="revoked", revoked_links=each.revoked_links + 1))
        return known[name]

    def _learn(self, names: Iterable[str]) -> None:
        named = [Participant(name, "invited") for name in names] + self.participants.invited()
        self._names |= {self._token(each): each.annotator for each in named}

    def _token(self, holder: Participant) -> str:
        count = f" {holder.revoked_links}" if holder.revoked_links else ""
        return self._sign(f"{self.study.id} {holder.annotator}{count}")

    def _sign(self, text: str) -> str:
        return hmac.new(self._secret, text.encode(), "sha256").hexdigest()[:32]


def _secret(store: Workspace) -> bytes:
    path = store.db.folder / LINKS_FILE
    with store.working_on("links"):
        if not path.exists() or path.stat().st_size < 32:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(secrets.token_bytes(32))
                file.flush()
                os.fsync(file.fileno())
        return path.read_bytes()
