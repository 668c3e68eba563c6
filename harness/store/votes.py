"""Studies and their votes. Votes are only ever added: an undo or a correction is a later row."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Literal

from harness.core.errors import InputError, listing
from harness.core.hashing import digest
from harness.store.workspace import Workspace, now

Action = Literal["vote", "skip", "undo", "reject"]

MODEL_SOURCE = "model:"
"""The source of a judge's verdict is this, followed by the key of the stored answer."""


@dataclass(frozen=True)
class Unit:
    """What an annotator sees. A check has the `expected` answer; a unit to be written has no `text`."""

    input: str
    text: str = ""
    expected: str = ""

    @cached_property
    def id(self) -> str:
        """From the content alone, so it names no model. The letter keeps spreadsheets from reading a number."""
        return "u" + digest(self.input, self.text, length=15)


@dataclass(frozen=True)
class Drawn:
    """One sample of one run in a study. A blank output has no unit, and is unacceptable without a vote."""

    run: str
    item: str
    index: int
    unit: str | None


@dataclass(frozen=True)
class Study:
    kind: str
    """The name of the kind of question, from judgement/questions.py."""
    question: str
    guidelines: str
    votes: int
    seed: int
    units: Sequence[Unit]
    drawn: Sequence[Drawn] = ()
    source: dict[str, str] = field(default_factory=dict)
    """For writing: the task, data and split that the compounds come from."""
    name: str = ""
    stored_id: str = ""
    """The id under which the study was stored, which holds even if a later release adds fields."""

    @cached_property
    def design(self) -> str:
        """All that identifies the study, as it is stored."""
        values = {key: value for key, value in asdict(self).items() if key not in ("name", "stored_id")}
        return json.dumps(values, sort_keys=True)

    @cached_property
    def id(self) -> str:
        return self.stored_id or "s" + digest(self.design, length=8)

    @cached_property
    def question_version(self) -> str:
        return digest(self.question, self.guidelines, length=8)

    @cached_property
    def by_id(self) -> dict[str, Unit]:
        return {unit.id: unit for unit in self.units}


@dataclass(frozen=True)
class Vote:
    unit: str
    annotator: str
    answer: str
    source: str
    action: Action = "vote"
    human: bool = True


Standing = dict[tuple[str, str], Vote]
"""The latest row for each (unit, annotator), in the order in which they were cast."""


class Ballots:
    def __init__(self, store: Workspace) -> None:
        self.db = store.db

    def add_study(self, study: Study) -> None:
        with self.db.transaction() as db:
            if db.execute("SELECT 1 FROM studies WHERE name = ? AND id != ?", (study.name, study.id)).fetchall():
                raise InputError(f"another study is already called {study.name!r}; choose a new --name")
            row = (study.id, study.name or study.id, study.design, now())
            db.execute("INSERT OR IGNORE INTO studies VALUES (?, ?, ?, ?)", row)
            if study.name:
                db.execute("UPDATE studies SET name = ? WHERE id = ?", (study.name, study.id))

    def studies(self) -> list[Study]:
        studies = []
        for stored_id, name, text in self.db.query("SELECT id, name, design FROM studies ORDER BY rowid"):
            design = json.loads(text)
            design["units"] = [Unit(**unit) for unit in design["units"]]
            design["drawn"] = [Drawn(**sample) for sample in design["drawn"]]
            studies.append(Study(**design, name=name, stored_id=stored_id))
        return studies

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

    def standing(self, study: str) -> Standing:
        sql = "SELECT unit, annotator, answer, source, action, human FROM votes WHERE study = ? ORDER BY rowid"
        latest: Standing = {}
        for row in self.db.query(sql, (study,)):
            latest.pop(row[:2], None)
            latest[row[:2]] = Vote(row[0], row[1], row[2], row[3], row[4], bool(row[5]))
        return latest

    def counted(self, study: str) -> list[Vote]:
        """People's live votes, less those of excluded annotators."""
        excluded = self.excluded(study)
        votes = self.standing(study).values()
        return [vote for vote in votes if vote.action == "vote" and vote.human and vote.annotator not in excluded]

    def cast(self, study: Study, decide: Callable[[Standing], Iterable[Vote]]) -> list[Vote]:
        """Add the rows that `decide` makes of the present state, all or none, with no writer in between."""
        with self.db.transaction():
            votes = list(decide(self.standing(study.id)))
            rows = [
                {
                    "study": study.id,
                    "question": study.question_version,
                    "unit": vote.unit,
                    "input": study.by_id[vote.unit].input,
                    "text": study.by_id[vote.unit].text,
                    "annotator": vote.annotator,
                    "human": vote.human,
                    "action": vote.action,
                    "answer": vote.answer,
                    "source": vote.source,
                    "created": now(),
                }
                for vote in votes
            ]
            self.db.insert("votes", rows)
        return votes

    def model_verdicts(self, judge: str) -> dict[str, str]:
        """One judge's answers by unit, from all runs."""
        return dict(self.db.query("SELECT unit, answer FROM votes WHERE NOT human AND annotator = ?", (judge,)))

    def judge_replies(self, judge: str) -> dict[str, str]:
        """One judge's replies by unit, as it wrote them. A verdict from store format 1 does not name its reply."""
        sql = (
            "SELECT unit, answers.text FROM votes JOIN answers ON request = substr(source, ?) AND take = 0 "
            "WHERE NOT human AND annotator = ? ORDER BY answers.rowid DESC"
        )
        return dict(self.db.query(sql, (len(MODEL_SOURCE) + 1, judge)))

    def excluded(self, study: str) -> set[str]:
        return {name for (name,) in self.db.query("SELECT annotator FROM excluded WHERE study = ?", (study,))}

    def set_excluded(self, study: str, annotator: str, excluded: bool) -> None:
        with self.db.transaction() as db:
            db.execute("DELETE FROM excluded WHERE study = ? AND annotator = ?", (study, annotator))
            if excluded:
                db.execute("INSERT INTO excluded VALUES (?, ?)", (study, annotator))
