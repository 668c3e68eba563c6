"""Studies, their votes and their participants. Votes are only ever added: an undo or a correction is a later row."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from harness.core.errors import InputError, listing
from harness.core.text import match_key
from harness.store.database import Database, updating
from harness.store.studies import CurrentVotes, Study, Vote, author, person
from harness.store.workspace import Workspace, now

MODEL_SOURCE = "model:"
"""The source of a judge's verdict is this, followed by the key of the stored answer."""
UNCLEAR_LEFT_OUT = "unclear:left-out"
"""The part of a judge's signature which says that an unclear verdict has no part in the figures."""

State = Literal["invited", "revoked", "working", "abandoned", "finished"]
"""A named annotator is invited or revoked. A crowd's participant has one of the other three."""

_COLUMNS = ("annotator", "state", "crowd", "crowd_id", "secret_hash", "started", "finished", "last_seen")


@dataclass(frozen=True)
class Count:
    """People's live votes by unit, the earliest first, less those of excluded annotators."""

    counted: dict[str, list[Vote]]
    """As many as the study asks for. A check has no such limit."""
    surplus: dict[str, list[Vote]]
    """The later ones. They are kept, and no figure uses them."""
    current: CurrentVotes
    """What the count was made from."""
    excluded: set[str]


class Ballots:
    """A workspace's studies, with the votes of people and of model judges."""

    def __init__(self, store: Workspace) -> None:
        self.store, self.db = store, store.db
        self._read: dict[str, Study] = {}

    def add_study(self, study: Study, *, new_panel: bool = False) -> Study:
        """Returns the study as it is stored. One that is there already keeps its name, if it was given one.

        With `new_panel`, a study that is there under another name is stored a second time, without its votes.
        """
        with self.db.transaction() as db:
            names = dict(db.execute("SELECT id, name FROM studies").fetchall())
            while new_panel and names.get(study.id, study.name) != study.name:
                study = replace(study, panel=study.panel + 1)
            if any(study.name in (stored_id, name) for stored_id, name in names.items() if stored_id != study.id):
                raise InputError(f"another study is already called {study.name!r}; choose a new --name")
            name = names[study.id] if names.get(study.id, study.id) != study.id else study.name or study.id
            db.execute("INSERT OR IGNORE INTO studies VALUES (?, ?, ?, ?, NULL)", (study.id, name, study.design, now()))
            db.execute("UPDATE studies SET name = ? WHERE id = ?", (name, study.id))
            return self.set_terms(self.find_study(study.id), **asdict(study.terms))

    def set_terms(self, study: Study, **terms: float | None) -> Study:
        """Change the terms that are given, and keep the others."""
        given: dict[str, Any] = {name: value for name, value in terms.items() if value is not None}
        if (changed := replace(study.terms, **given)) != study.terms:
            self.db.write("UPDATE studies SET terms = ? WHERE id = ?", (json.dumps(asdict(changed)), study.id))
        return replace(study, terms=changed)

    def studies(self) -> list[Study]:
        self._read = {}
        for design, name, key, terms in self.db.query("SELECT design, name, id, terms FROM studies ORDER BY rowid"):
            with self.store.sparing("study", key):
                self._read[key] = Study.from_design(design, name, key, terms)
        return list(self._read.values())

    def find_study(self, reference: str | None) -> Study:
        """By id or name. A workspace's only study needs neither."""
        studies = self.studies()
        found = [study for study in studies if reference in (None, study.id, study.name)]
        if not studies:
            raise InputError(f"no study in {self.db.folder}: `harness annotate create RUN...` makes one")
        if len(found) != 1:
            asked = f"no study {reference!r}" if reference else "name a study"
            raise InputError(f"{asked}: choose from {listing((study.name for study in studies), 20)}")
        return found[0]

    def current_votes(self, study: str) -> CurrentVotes:
        self.catch_up(study, current := CurrentVotes())
        return current

    def catch_up(self, study: str, current: CurrentVotes) -> list[Vote]:
        """Add to `current` the rows that were stored since it was last read, and return them."""
        sql = (
            "SELECT rowid, unit, annotator, answer, source, action, seconds FROM votes "
            "WHERE study = ? AND rowid > ? AND human ORDER BY rowid"
        )
        votes, design = [], self._read.get(study) or self.find_study(study)
        for row, unit, annotator, answer, source, action, seconds in self.db.query(sql, (study, current.last_row)):
            if design.can_hold(vote := Vote(unit, annotator, answer, source, action, seconds=seconds)):
                votes.append(vote)
                current.add(vote)
            else:
                self.store.damage[study] = (
                    f"the study {design.name} is damaged: it cannot hold the {action} {answer!r:.40} on item {unit}. "
                    "Such a vote is not counted"
                )
            current.last_row = row
        return votes

    def count(self, study: Study) -> Count:
        current = self.current_votes(study.id)
        count = Count({}, {}, current, set(map(current.name, self.excluded(study.id))))
        for unit in study.units:
            votes = current.votes_on(unit.id, count.excluded)
            wanted = len(votes) if unit.expected else study.votes
            count.counted[unit.id], count.surplus[unit.id] = votes[:wanted], votes[wanted:]
        return count

    def surplus_among(self, study: Study, votes: Iterable[Vote]) -> int:
        """How many of these stored votes came after their unit had all that it needs."""
        late = {(vote.unit, person(vote.annotator)) for each in self.count(study).surplus.values() for vote in each}
        return sum((vote.unit, person(vote.annotator)) in late for vote in votes)

    def cast(self, study: Study, decide: Callable[[CurrentVotes], Iterable[Vote]]) -> list[Vote]:
        """Add the rows that `decide` makes of the present state, all or none, with no writer in between."""
        with self.db.transaction():
            self.add(study, votes := list(decide(self.current_votes(study.id))))
        return votes

    def add(self, study: Study, votes: Iterable[Vote]) -> None:
        rows, shared = [], {"study": study.id, "question": study.question_version}
        for vote in votes:
            unit = study.by_id[vote.unit]
            rows.append({**shared, **vars(vote), "input": unit.input, "text": unit.text, "created": exact_time()})
        self.db.insert("votes", rows)

    def own_units(self, study: Study) -> dict[str, set[str]]:
        """By `author`, the study's units with a text that they wrote themselves, in any study of this workspace."""
        authors, own = defaultdict(set), defaultdict(set)
        sql = "SELECT input, answer, annotator FROM votes WHERE study = ? AND human AND action = 'vote'"
        for written in (each for each in self.studies() if each.source):
            for compound, text, name in self.db.query(sql, (written.id,)):
                authors[match_key(compound), match_key(text)].add(author(name))
        for unit in study.items if authors else ():
            for text in unit.texts[1:]:
                for name in authors[match_key(unit.input), match_key(text)] if text else ():
                    own[name].add(unit.id)
        return own

    def voters(self, study: str, source: str) -> set[str]:
        return set(self.db.column("SELECT annotator FROM votes WHERE study = ? AND source = ?", (study, source)))

    def last_votes(self, study: str) -> dict[str, str]:
        """By annotator, the time of their latest row."""
        sql = "SELECT annotator, max(created) FROM votes WHERE study = ? GROUP BY annotator"
        return dict(self.db.query(sql, (study,)))

    def model_votes(self, study: str) -> dict[str, dict[str, str]]:
        """The answers that models gave to a study's own question, by the judge's signature and then by unit."""
        answers: dict[str, dict[str, str]] = {}
        sql = "SELECT annotator, unit, answer FROM votes WHERE study = ? AND NOT human ORDER BY rowid"
        for judge, unit, answer in self.db.query(sql, (study,)):
            answers.setdefault(judge, {})[unit] = answer
        return answers

    def first_judge(self, study: Study) -> str:
        """The signature of the first model that gave a verdict on any of the study's texts."""
        rows = self.db.query("SELECT unit, annotator FROM votes WHERE NOT human ORDER BY rowid")
        return next((judge for unit, judge in rows if unit in study.by_id), "")

    def model_verdicts(self, judge: str) -> dict[str, str]:
        """One judge's answers by unit, from all runs."""
        sql = "SELECT unit, answer FROM votes WHERE NOT human AND annotator = ? ORDER BY rowid"
        return dict(self.db.query(sql, (judge,)))

    def judge_replies(self, judge: str) -> dict[str, str]:
        """One judge's replies by unit, as it wrote them. A verdict from store format 1 does not name its reply."""
        sql = (
            "SELECT unit, answers.text FROM votes JOIN answers ON request = substr(source, ?) AND take = 0 "
            "WHERE NOT human AND annotator = ? ORDER BY votes.rowid, answers.rowid DESC"
        )
        return dict(self.db.query(sql, (len(MODEL_SOURCE) + 1, judge)))

    def served_models(self, judge: str) -> list[str]:
        """The models that a server named in one judge's replies. Store format 1 does not link a verdict to a reply."""
        sql = (
            "SELECT DISTINCT served_model FROM votes JOIN answers ON request = substr(source, ?) "
            "WHERE NOT human AND annotator = ? AND served_model IS NOT NULL"
        )
        return self.db.column(sql, (len(MODEL_SOURCE) + 1, judge))

    def excluded(self, study: str) -> set[str]:
        return set(self.db.column("SELECT annotator FROM excluded WHERE study = ?", (study,)))

    def set_excluded(self, study: str, annotator: str, excluded: bool) -> None:
        with self.db.transaction() as db:
            db.execute("DELETE FROM excluded WHERE study = ? AND annotator = ?", (study, annotator))
            if excluded:
                db.execute("INSERT INTO excluded VALUES (?, ?)", (study, annotator))


@contextmanager
def open_study(workspace: str | Path | None, reference: str | None) -> Iterator[tuple[Ballots, Study]]:
    with Workspace(workspace) as store:
        ballots = Ballots(store)
        yield ballots, ballots.find_study(reference)


def exact_time() -> str:
    """Once names are left out, only their times tell two people's equal votes in two workspaces apart."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Participant:
    """Someone who holds a link to a study: a named annotator, or a participant from a crowd."""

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
        return self._select("ORDER BY rowid")

    def invited(self) -> list[Participant]:
        return self._select("AND state = 'invited'")

    def find(self, annotator: str) -> Participant | None:
        return next(iter(self._select("AND annotator = ?", annotator)), None)

    def places_taken(self) -> int:
        """The participants of a crowd who are working or have finished."""
        sql = "SELECT count(*) FROM participants WHERE study = ? AND state IN ('working', 'finished')"
        return int(self.db.query(sql, (self.study,))[0][0])

    def save(self, participant: Participant) -> None:
        row = participant.to_stored(self.study)
        self.db.insert("participants", [row], updating("study, annotator", row))

    def _select(self, clause: str, *values: str) -> list[Participant]:
        found = []
        for row in self.db.rows(f"SELECT * FROM participants WHERE study = ? {clause}", (self.study, *values)):
            details = json.loads(row["details"] or "{}")
            details["units"] = tuple(details.get("units", ()))
            found.append(Participant(**{name: row[name] for name in _COLUMNS}, **details))
        return found
