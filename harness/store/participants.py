"""The people who hold a link to a study: named annotators, and participants from a crowd."""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from harness.store.database import Database

State = Literal["invited", "revoked", "working", "abandoned", "finished"]
"""A named annotator is invited or revoked. A crowd's participant has one of the other three."""

_COLUMNS = ("annotator", "state", "crowd", "crowd_id", "secret_hash", "started", "finished", "last_seen")


def exact_time() -> str:
    """Once names are left out, only their times tell two people's equal votes in two workspaces apart."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Participant:
    annotator: str
    state: State
    crowd: str | None = None
    crowd_id: str | None = None
    secret_hash: str | None = None
    """A hash of the secret in the participant's browser. Without one, the next browser that gives the id has it."""
    started: str = field(default_factory=exact_time)
    finished: str | None = None
    last_seen: str | None = None
    """When a working participant last did something other than vote."""

    # The fields below are stored as JSON, in the column `details`.
    revoked_links: int = 0
    """How many of a named annotator's links have been revoked. The number is a part of the next link."""
    units: tuple[str, ...] = ()
    """The units that a participant was given, in their order."""
    quota: int = 0
    given: int = 0
    """The number of items that the participant got on joining. It is below the quota if few were left."""
    practised: bool = False
    consent: str = ""
    """A hash of the text to which the participant agreed."""
    submission: str = ""
    """The crowd's own id for this visit, which Prolific calls SESSION_ID."""

    def to_stored(self, study: str) -> dict[str, Any]:
        details = asdict(self)
        return {"study": study, **{name: details.pop(name) for name in _COLUMNS}, "details": json.dumps(details)}


class Participants:
    def __init__(self, db: Database, study: str) -> None:
        self.db, self.study = db, study

    def all(self) -> list[Participant]:
        sql = "SELECT * FROM participants WHERE study = ? ORDER BY rowid"
        return [_from_row(row) for row in self.db.rows(sql, (self.study,))]

    def invited(self) -> list[Participant]:
        sql = "SELECT * FROM participants WHERE study = ? AND state = 'invited'"
        return [_from_row(row) for row in self.db.rows(sql, (self.study,))]

    def find(self, annotator: str) -> Participant | None:
        rows = self.db.rows("SELECT * FROM participants WHERE study = ? AND annotator = ?", (self.study, annotator))
        return _from_row(rows[0]) if rows else None

    def places_taken(self) -> int:
        """The participants of a crowd who are working or have finished."""
        sql = "SELECT count(*) FROM participants WHERE study = ? AND state IN ('working', 'finished')"
        return int(self.db.query(sql, (self.study,))[0][0])

    def save(self, participant: Participant) -> None:
        row = participant.to_stored(self.study)
        changes = ", ".join(f"{name} = excluded.{name}" for name in row)
        self.db.insert("participants", [row], f"(study, annotator) DO UPDATE SET {changes}")


def _from_row(row: dict[str, Any]) -> Participant:
    details = json.loads(row["details"] or "{}")
    details["units"] = tuple(details.get("units", ()))
    return Participant(**{name: row[name] for name in _COLUMNS}, **details)
