"""What a study is: its question, its units, and the samples of runs that they stand for."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, get_args

from harness.core.hashing import digest
from harness.store.standing import Action, Vote


@dataclass(frozen=True)
class Unit:
    """What an annotator sees. A check has the `expected` answer; a unit to be written has no `text`."""

    input: str
    text: str = ""
    expected: str = ""
    other: str = ""
    """Where two paraphrases are compared, `text` is shown as A and this one as B."""

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.input, self.text, self.other) if self.other else (self.input, self.text)

    @cached_property
    def id(self) -> str:
        """From the content alone, so it names no model. The letter keeps spreadsheets from reading a number."""
        return "u" + digest(*self.texts, length=15)


@dataclass(frozen=True)
class Drawn:
    """One sample of one run in a study. A blank output has no unit, and is unacceptable without a vote."""

    run: str
    item: str
    index: int
    unit: str | None


@dataclass(frozen=True)
class Match:
    """Two runs' samples for one item. The run `a` wrote the unit's paraphrase A."""

    item: str
    a: str
    b: str
    unit: str | None
    """There is none if the match needs no vote, because the texts are the same or one is blank."""
    answer: str = ""
    """For a match without a unit: a, b or tie."""


@dataclass(frozen=True)
class Terms:
    """What a study asks of a crowd, and pays. They are no part of its id. None stands for the default."""

    quota: int | None = None
    hourly_pay: float | None = None
    idle_minutes: float | None = None


_ANSWERS = {"judge": ("yes", "no"), "prefer": ("a", "b", "tie")}
"""By the kind of question, the answers that a vote can hold. In any other kind, people write their own."""
_LATER_FIELDS = {"matches": [], "language": "en", "panel": 1, "stored_version": ""}
"""Store format 1 lacks these. They are stored only where they differ from these values, so that no id changes."""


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
    matches: list[Match] = field(default_factory=list)
    language: str = "en"
    """The language in which annotators are addressed."""
    panel: int = 1
    """Studies that differ only in this number put the same units to new people."""
    stored_version: str = ""
    """The question's version, if private details were taken out of it or of the guidelines."""
    terms: Terms = Terms()

    @classmethod
    def from_design(cls, design: str, name: str, stored_id: str, terms: str | None) -> "Study":
        values = json.loads(design)
        values["units"] = [Unit(**unit) for unit in values["units"]]
        values["drawn"] = [Drawn(**sample) for sample in values["drawn"]]
        values["matches"] = [Match(**match) for match in values.get("matches", ())]
        return cls(**values, name=name, stored_id=stored_id, terms=Terms(**json.loads(terms or "{}")))

    @cached_property
    def design(self) -> str:
        """All that identifies the study, as it is stored."""
        values: dict[str, Any] = asdict(self)
        del values["name"], values["stored_id"], values["terms"]
        for key, usual in _LATER_FIELDS.items():
            if values[key] == usual:
                del values[key]
        for unit in values["units"]:
            if not unit["other"]:
                del unit["other"]
        return json.dumps(values, sort_keys=True)

    @cached_property
    def id(self) -> str:
        return self.stored_id or "s" + digest(self.design, length=8)

    @cached_property
    def question_version(self) -> str:
        return self.stored_version or digest(self.question, self.guidelines, length=8)

    def can_hold(self, vote: Vote) -> bool:
        is_an_answer = isinstance(vote.answer, str) and vote.answer in _ANSWERS.get(self.kind, [vote.answer])
        return vote.unit in self.by_id and (is_an_answer if vote.action == "vote" else vote.action in get_args(Action))

    @cached_property
    def by_id(self) -> dict[str, Unit]:
        return {unit.id: unit for unit in self.units}

    @cached_property
    def items(self) -> list[Unit]:
        """The units that are not checks."""
        return [unit for unit in self.units if not unit.expected]

    @cached_property
    def checks(self) -> list[Unit]:
        return [unit for unit in self.units if unit.expected]

    @cached_property
    def runs(self) -> list[str]:
        compared = [run for match in self.matches for run in (match.a, match.b)]
        return sorted({*compared, *(sample.run for sample in self.drawn)})
