"""What a study is, and what its rows of votes add up to: each person's present answer to each unit."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, get_args

from harness.core.records import digest

Action = Literal["vote", "skip", "undo", "reject"]
_ANSWERS = {"judge": ("yes", "no"), "prefer": ("a", "b", "tie")}
"""By the kind of question, the answers that a vote can hold. In any other kind, people write their own."""
_LATER_FIELDS = {"matches": [], "language": "en", "panel": 1, "stored_version": "", "data_language": ""}
"""Store format 1 lacks these. They are stored only where they differ from these values, so that no id changes."""


@dataclass(frozen=True)
class Unit:
    """What an annotator sees. A check has the `expected` answer; a unit to be written has no `text`."""

    input: str
    text: str = ""
    expected: str = ""
    other: str = ""
    """Where two paraphrases are compared, `text` is shown as A and this one as B."""
    context: str = ""

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.input, self.text, self.other) if self.other else (self.input, self.text)

    @cached_property
    def id(self) -> str:
        """From the content alone, so it names no model. The letter keeps spreadsheets from reading a number."""
        return "u" + digest(*self.texts, *([[self.context]] if self.context else []), length=15)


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


@dataclass(frozen=True)
class Study:
    kind: str
    """The name of the kind of question, from people/questions.py."""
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
    data_language: str = ""
    """The language of the compounds, if the harness has no wording in it."""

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
            for key in ("other", "context"):
                if not unit[key]:
                    del unit[key]
        return json.dumps(values, sort_keys=True)

    @cached_property
    def id(self) -> str:
        return self.stored_id or "s" + digest(self.design, length=8)

    @cached_property
    def question_version(self) -> str:
        return self.stored_version or digest(self.question, self.guidelines, length=8)

    @cached_property
    def has_contexts(self) -> bool:
        return any(unit.context for unit in self.units)

    def can_hold(self, vote: "Vote") -> bool:
        if vote.unit not in self.by_id:
            return False
        if vote.action != "vote":
            return vote.action in get_args(Action)
        return isinstance(vote.answer, str) and vote.answer in _ANSWERS.get(self.kind, [vote.answer])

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


@dataclass(frozen=True)
class Vote:
    unit: str
    annotator: str
    answer: str
    source: str
    action: Action = "vote"
    human: bool = True
    seconds: float | None = None
    """How long the unit was on the annotator's screen, where the page knows."""


def person(name: str) -> str:
    """Equal for the names of one person: a sheet's column calls 101 "annotator 101", and pandas writes "101.0".

    An import may store a namesake as "ann (2)", and a name that is typed has underscores for its spaces.
    """
    name = re.sub(r" (?=\(\d+\)$)", "_", name)
    return re.sub(r"^(\d+)\.0$", r"\1", re.sub(r"^annotator_?(?=\d)", "", name))


def author(name: str) -> str:
    """Equal for one person in different studies, whether they came through a crowd or were named by their id."""
    return person(name.rpartition(":")[2])


class CurrentVotes:
    """People's rows, added in the order in which they were stored. A person goes by the name that they had first."""

    def __init__(self) -> None:
        self.last_row = 0
        """The rowid up to which the store's rows are in here."""
        self._by_unit: dict[str, dict[str, Vote]] = {}
        self._by_name: dict[str, dict[str, Vote]] = {}
        self._names: dict[str, str] = {}
        self._first_name: dict[str, str] = {}
        self._withdrawn: dict[tuple[str, str], str] = {}

    def add(self, vote: Vote) -> None:
        if (name := self._names.get(vote.annotator)) is None:
            name = self._names[vote.annotator] = self._first_name.setdefault(person(vote.annotator), vote.annotator)
        if name != vote.annotator:
            vote = replace(vote, annotator=name)
        on_unit, own = self._by_unit.setdefault(vote.unit, {}), self._by_name.setdefault(name, {})
        if (old := own.pop(vote.unit, None)) and old.action == "vote":
            self._withdrawn[vote.unit, name] = old.answer
        if old and not old.action == vote.action == "vote":  # Only a correction keeps its place among the votes.
            del on_unit[name]
        on_unit[name] = own[vote.unit] = vote

    def name(self, typed: str) -> str:
        return self._first_name.get(person(typed), typed)

    def names(self) -> list[str]:
        return sorted(self._by_name)

    def arrivals(self) -> list[str]:
        """The names in the order of each person's first row."""
        return list(self._by_name)

    def of(self, name: str) -> dict[str, Vote]:
        """A person's latest row on each unit, the newest last."""
        return self._by_name.get(self.name(name), {})

    def votes_on(self, unit: str, without: set[str]) -> list[Vote]:
        """A unit's live votes, the earliest first."""
        rows = self._by_unit.get(unit, {}).values()
        return [vote for vote in rows if vote.action == "vote" and vote.annotator not in without]

    def earlier_answer(self, unit: str, name: str) -> str:
        """What the person had answered before they took it back."""
        return self._withdrawn.get((unit, self.name(name)), "")
