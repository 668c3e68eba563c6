"""Annotators: their names as people type them in flags, cells and headers, their links, and their exclusion."""

import hmac
import os
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.core.arguments import public
from harness.core.display import Shown
from harness.core.errors import InputError, listing
from harness.core.paths import LINKS_FILE
from harness.core.text import match_key
from harness.store.studies import Study, person
from harness.store.votes import Ballots, Participant, Participants, open_study
from harness.store.workspace import Workspace
from harness.tables.rows import Table

PAGE, CROWD = "page", "prolific"
"""The sources of the votes that come through a named annotator's link, and through a crowd's."""
PREFIX = f"{CROWD}:"
"""A participant's name as an annotator is this, followed by their id."""
MOST_GUESTS = 1000
ANNOTATOR_COLUMN = r"(?:annotator|rater|judge|worker|标注[者员]).*"
_BESIDE_A_VOTE = re.compile(
    r".*(?<![a-z])(comments?|notes?|remarks?|reasons?|explanations?|rationale|confidence|time|timestamp|seconds"
    r"|duration|date|id|name|email|agreement|majority|mean|average|count|total|备注)(?![a-z])[\W_\d]*"
    r"|(annotator|rater|judge|worker)s?(comments?|notes?|id|name)[\W_\d]*"
)


class Outcome(dict[str, Any], Shown):
    """What a function of `harness.annotate` returns."""

    def to_json(self) -> dict[str, Any]:
        return dict(self)


def annotator_name(typed: str) -> str:
    """A name without its case and spacing."""
    return re.sub(r"[\s_-]+", "_", match_key(typed))


def person_of(typed: str) -> str:
    """Equal for all the spellings of one person's name."""
    return person(annotator_name(typed))


def listed_names(given: str | Sequence[str]) -> list[str]:
    """The people whom --annotators means. It holds names between commas, or a number of guests."""
    typed = given if isinstance(given, str) else ",".join(given)
    if not typed.isdecimal():
        return list(dict.fromkeys(annotator_name(name) for name in typed.split(",") if name.strip()))
    if not 1 <= int(typed) <= MOST_GUESTS:
        raise InputError(f"--annotators {typed}: give from 1 to {MOST_GUESTS}, or names")
    return guests(int(typed))


def guests(count: int) -> list[str]:
    return [f"guest{number}" for number in range(1, count + 1)]


def annotator_columns(table: Table) -> list[str]:
    """The columns that each hold one annotator's votes, and not those with their comments, times or ids."""
    return [name for name in table.matching(ANNOTATOR_COLUMN) if not _BESIDE_A_VOTE.fullmatch(name)]


@public
def exclude(
    annotator: str, study: str | None = None, *, undo: bool = False, workspace: str | Path | None = None
) -> Outcome:
    """Stop counting one person's votes, or count them again."""
    with open_study(workspace, study) as (ballots, found):
        current, joined = ballots.current_votes(found.id), Participants(ballots.db, found.id).all()
        known = sorted({*current.names(), *(each.annotator for each in joined if each.crowd)})
        if (name := _stored_name(annotator, known)) is None:
            raise InputError(f"no annotator {annotator!r} in {found.name}; it has {listing(known) or 'none'}")
        for spelling in {name, *(each for each in ballots.excluded(found.id) if current.name(each) == name)}:
            ballots.set_excluded(found.id, spelling, not undo)
        return Outcome(study=found.id, excluded=sorted(ballots.excluded(found.id)))


def revoke(annotator: str, study: str | None, workspace: str | Path | None) -> tuple[Study, Participant]:
    """End a named annotator's link, or make the study forget the browser of a crowd's participant."""
    with open_study(workspace, study) as (ballots, found), ballots.db.transaction():
        participants = Participants(ballots.db, found.id)
        known = {name: Participant(name, "invited") for name in ballots.voters(found.id, PAGE)}
        known |= {each.annotator: each for each in participants.all()}
        if (name := _stored_name(annotator, known)) is None:
            raise InputError(f"{annotator!r} has no link to {found.name}; it knows {listing(known) or 'nobody'}")
        for each in (each for each in known.values() if person(each.annotator) == person(name)):
            if each.crowd:
                participants.save(replace(each, secret_hash=None))
            elif each.state == "invited":
                participants.save(replace(each, state="revoked", revoked_links=each.revoked_links + 1))
    return found, known[name]


def _stored_name(typed: str, known: Iterable[str]) -> str | None:
    """The known name that the user means. A crowd's participant may be named by their id alone."""
    by_person = {person(name): name for name in known}
    by_id = {name.partition(":")[2]: name for name in by_person.values() if ":" in name}
    return by_person.get(person_of(typed)) or by_id.get(annotator_name(typed))


class Links:
    """The secret parts of a study's links. They survive a restart, and are not in the store, which people share."""

    def __init__(self, ballots: Ballots, study: Study) -> None:
        self.db, self.study, self.participants = ballots.db, study, Participants(ballots.db, study.id)
        self._secret = _secret(ballots.store)
        self.crowd_token = self._sign(f"{study.id}/crowd")
        # Store format 1 did not record who was given a link. It may be any guest, or anyone who has used the page.
        self._voters = ballots.voters(study.id, PAGE)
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
