"""Add a co-author's studies, votes and judges' verdicts to a workspace."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from harness.core.errors import listing
from harness.core.signatures import Signature
from harness.core.text import counted
from harness.sharing.publishing import Person, VoteRow, people_of
from harness.store.studies import Study, person
from harness.store.votes import Ballots, Participants
from harness.store.workspace import Workspace

History = list[VoteRow]
"""One person's rows on one unit, the oldest first."""
_NUMBERED = re.compile(r" \(\d+\)$")
"""The end of a namesake's name, as in "ann (2)"."""


class StudyMerge:
    """The constructor finds the conflicts, and writes nothing."""

    def __init__(self, ours: Workspace, theirs: Workspace) -> None:
        self.ours, self.theirs, self.ballots = ours, theirs, Ballots(ours)
        self.studies = Ballots(theirs).studies()
        self.stored = {study.id: study for study in self.ballots.studies()}
        self.people = {s.id: PeopleMerge(people_of(ours.db, s.id), people_of(theirs.db, s.id)) for s in self.studies}
        self.conflicts = [
            (_in_words(self.stored.get(study.id, study), clash), repr(clash.stored_as))
            for study in self.studies
            for clash in self.people[study.id].clashes
        ]
        self.warnings: list[str] = []

    def merge(self) -> list[str]:
        """Returns the warnings."""
        known = [self.stored[study.id] for study in self.studies if study.id in self.stored]
        surplus = {study.id: self._surplus(study) for study in known}
        voters = {study.id: set(map(person, self.ballots.current_votes(study.id).names())) for study in known}
        self._add_studies()
        self._add_votes()
        for study in self.studies:
            if ours := self.stored.get(study.id):
                lacking = {name: value for name, value in vars(study.terms).items() if vars(ours.terms)[name] is None}
                self.ballots.set_terms(ours, **lacking)
            self._add_participants(study)
            self._add_exclusions(study, voters.get(study.id, set()))
        for study in known:
            if (more := self._surplus(study) - surplus[study.id]) > 0:
                self.warnings.append(
                    f"study {study.name}: the surplus has grown by {counted(more, 'vote')} on items that have enough. "
                    "They are kept, and no figure uses them"
                )
            if twice := self.people[study.id].voted_twice:
                self.warnings.append(
                    f"study {study.name}: both workspaces have recorded {counted(twice.total(), 'equal vote')} "
                    f"by {listing(twice)}. One name is taken for one person, so each counts once"
                )
        return self.warnings

    def _surplus(self, study: Study) -> int:
        return sum(map(len, self.ballots.count(study).surplus.values()))

    def _add_studies(self) -> None:
        taken = {name for study in self.stored.values() for name in (study.id, study.name)}
        in_use = taken | {study.name for study in self.studies}
        for row in self.theirs.db.rows("SELECT * FROM studies ORDER BY rowid"):
            if row["id"] not in self.stored:
                if (name := row["name"]) in taken:
                    row["name"] = next(new for number in count(2) if (new := f"{name} ({number})") not in in_use)
                    in_use.add(row["name"])
                    self.warnings.append(f"another study is called {name!r}, so theirs is stored as {row['name']!r}")
                self.ours.db.insert("studies", [row])

    def _add_votes(self) -> None:
        """The rows keep their order, which decides whose votes are surplus."""
        names = {rowid: name for people in self.people.values() for rowid, name in people.new_rows.items()}
        ours, theirs = self._verdicts(self.ours), self._verdicts(self.theirs)
        rows = []
        for row in self.theirs.db.rows("SELECT rowid AS place, * FROM votes ORDER BY rowid"):
            if name := names.get(row.pop("place")):
                rows.append(row | {"annotator": name})
            elif not row["human"] and self._verdict_key(row) not in ours:
                rows.append(row)
        self.ours.db.insert("votes", rows)
        unlike = Counter(key[1] for key, answer in theirs.items() if ours.get(key, answer) != answer)
        self.warnings += [
            f"{number:,} verdicts of the judge {Signature.parse(signature).judge} differ from ours, which are "
            "kept. An imported score still rests on theirs: judging its run again buys nothing, and brings it into line"
            for signature, number in unlike.items()
        ]

    def _verdicts(self, store: Workspace) -> dict[tuple[str, str, str], str]:
        rows = store.db.rows("SELECT study, annotator, unit, answer FROM votes WHERE NOT human ORDER BY rowid")
        return {self._verdict_key(row): row["answer"] for row in rows}

    def _verdict_key(self, row: dict[str, Any]) -> tuple[str, str, str]:
        """A verdict on a run's text belongs to no stored study, and serves every run that has the text."""
        is_of_study = row["study"] in self.people or row["study"] in self.stored
        return row["study"] if is_of_study else "", row["annotator"], row["unit"]

    def _name_here(self, study: Study, name: str) -> str:
        return self.people[study.id].names.get(person(name), name)

    def _add_participants(self, study: Study) -> None:
        ours = Participants(self.ours.db, study.id)
        for theirs in Participants(self.theirs.db, study.id).all():
            name = self._name_here(study, theirs.annotator)
            if not (known := ours.find(name)):
                ours.save(replace(theirs, annotator=name))
            elif known.crowd and theirs.state == "finished" and known.state != "finished":
                ours.save(replace(known, state="finished", finished=theirs.finished))

    def _add_exclusions(self, study: Study, counted_here: set[str]) -> None:
        """Whether to count someone whose votes we had already is our own decision."""
        ours = set(map(person, self.ballots.excluded(study.id)))
        theirs = {self._name_here(study, name) for name in Ballots(self.theirs).excluded(study.id)}
        new = sorted(name for name in theirs if person(name) not in ours)
        taken_over = [name for name in new if person(name) not in counted_here]
        for name in taken_over:
            self.ballots.set_excluded(study.id, name, True)
        start = f"study {self.stored.get(study.id, study).name}: they have excluded"
        if taken_over and study.id in self.stored:
            self.warnings.append(f"{start} {listing(taken_over)}, which holds here too")
        if disputed := [name for name in new if person(name) in counted_here]:
            remedy = "`harness annotate exclude` leaves them out"
            self.warnings.append(f"{start} {listing(disputed)}, whose votes still count here. {remedy}")


def restore_names(ours: Workspace, theirs: Workspace) -> None:
    """Where we know someone only from an anonymous archive and they have the name, we take it."""
    for study in Ballots(theirs).studies():
        here = people_of(ours.db, study.id)
        for key, named in people_of(theirs.db, study.id).items():
            if named.pseudonym in here and key not in here:
                where, values = "WHERE study = ? AND annotator = ?", (study.id, named.pseudonym)
                for table in ("votes", "excluded"):
                    ours.db.write(f"UPDATE {table} SET annotator = ? {where}", (named.name, *values))
                ours.db.write(f"DELETE FROM participants {where}", values)


@dataclass(frozen=True)
class Clash:
    """Someone whose votes differ between the workspaces."""

    name: str
    stored_as: str
    """The name that --keep-both gives their side."""
    rows: Sequence[tuple[VoteRow, VoteRow]]
    """For each unit on which they differ, our last row and theirs."""


class PeopleMerge:
    """Which of their annotators in one study are ours, and which of their rows of votes we lack. It writes nothing."""

    def __init__(self, ours: dict[str, Person], theirs: dict[str, Person]) -> None:
        self.names: dict[str, str] = {}
        """By `person` of their name, the name here."""
        self.new_rows: dict[int, str] = {}
        """The rowids of their rows that we lack, each with the name under which it is to be stored."""
        self.clashes: list[Clash] = []
        self.voted_twice = Counter[str]()
        """By name, on how many units each workspace has recorded the same answer on its own."""
        self._histories = {each.name: _by_unit(each.rows) for each in ours.values()}
        self._by_stem = defaultdict(list)
        for name in self._histories:
            self._by_stem[_stem(name)].append(name)
        self._used = {*ours, *theirs}
        by_pseudonym = {each.pseudonym: each for each in ours.values()}
        for key, someone in theirs.items():
            same = ours.get(key)
            if not same and (other := by_pseudonym.get(someone.pseudonym)):
                same = other if other.is_anonymous or someone.is_anonymous else None
            self.names[key] = self._place(_by_unit(someone.rows), same.name if same else someone.name)

    def _place(self, theirs: dict[str, History], name: str) -> str:
        """A row that a namesake has already is not stored again, since that would count one vote twice."""
        namesakes = self._by_stem[_stem(name)]
        held = {
            other: {unit for unit, rows in theirs.items() if _is_within(rows, self._histories[other].get(unit, []))}
            for other in namesakes
        }
        candidates = [*(other for other in namesakes if held[other]), name]
        chosen = next((other for other in candidates if not self._differences(other, theirs)), None)
        if chosen is None:
            stem = _NUMBERED.sub("", name)
            chosen = next(free for number in count(2) if person(free := f"{stem} ({number})") not in self._used)
            self.clashes.append(Clash(name, chosen, self._differences(name, theirs)))
        if chosen not in self._histories:
            self._histories[chosen] = {}
            self._used.add(person(chosen))
            namesakes.append(chosen)
        known, history = set[str]().union(*held.values()), self._histories[chosen]
        for unit, rows in theirs.items():
            if unit not in known:
                ours = history.setdefault(unit, [])
                if ours and ours[0] != rows[0] and ours[-1].action == "vote" and _state(ours) == _state(rows):
                    self.voted_twice[chosen] += 1
                new = _to_add(ours, rows) or []
                self.new_rows |= {row.rowid: chosen for row in new}
                ours += new
        return chosen

    def _differences(self, name: str, theirs: dict[str, History]) -> list[tuple[VoteRow, VoteRow]]:
        ours = self._histories.get(name, {})
        units = [unit for unit, rows in theirs.items() if _to_add(ours.get(unit, []), rows) is None]
        return [(ours[unit][-1], theirs[unit][-1]) for unit in units]


def _stem(name: str) -> str:
    return person(_NUMBERED.sub("", name))


def _by_unit(rows: Sequence[VoteRow]) -> dict[str, History]:
    histories: dict[str, History] = {}
    for row in rows:
        histories.setdefault(row.unit, []).append(row)
    return histories


def _is_within(part: History, whole: History) -> bool:
    """Whether `whole` has all these rows, in this order."""
    remaining = iter(whole)
    return all(row in remaining for row in part)


def _state(history: History) -> tuple[str, str] | None:
    """The present answer. There is none after a skip or an undo."""
    return (history[-1].action, history[-1].answer) if history[-1].action in ("vote", "reject") else None


def _to_add(ours: History, theirs: History) -> History | None:
    """Their rows that carry our history further. None if the two contradict each other.

    Both workspaces may have read one sheet, so the start of a history is compared without its times.
    """
    if _is_within(theirs, ours):
        return []
    if all((a.action, a.answer) == (b.action, b.answer) for a, b in zip(ours, theirs, strict=False)):
        return theirs[len(ours) :]
    if ours[-1] in theirs:  # They have gone on from our last row.
        return theirs[theirs.index(ours[-1]) + 1 :]
    if _state(theirs) in (None, _state(ours)) or theirs[-1] in ours:
        return []
    return None if _state(ours) else [row for row in theirs if row not in ours]


def _in_words(study: Study, clash: Clash) -> str:
    def said(row: VoteRow) -> str:
        return repr(row.answer[:60]) if row.action == "vote" else "a rejection"

    ours, theirs = clash.rows[0]
    unit = " / ".join(text[:60] for text in study.by_id[ours.unit].texts if text)
    return (
        f"study {study.name}, annotator {clash.name}: the votes on {counted(len(clash.rows), 'item')} differ. "
        f"For {unit!r}, we have {said(ours)} and they have {said(theirs)}"
    )
