"""The kinds of question that a study can ask. All that differs between the kinds is in their classes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType

from harness.core.errors import InputError
from harness.core.text import match_key, tidy
from harness.store.votes import Study, Unit


class Question(ABC):
    kind: str
    """The name that a study stores, and that the question's TOML file and the annotator's page use."""
    default_file: str
    """The file in annotation/ that has the wording and the guidelines."""
    fields: tuple[str, ...]
    """The names of the texts that an annotator sees."""
    options: Mapping[str, str]
    """The answers to choose from, each with its label. There are none if the answer is free text."""
    sheet_hint: str
    """How to fill in a spreadsheet."""
    gives_verdicts: bool
    """Whether the answers judge runs, and so give Human scores and agreement."""

    def texts(self, unit: Unit) -> dict[str, str]:
        """What an annotator sees of a unit, by field."""
        return dict(zip(self.fields, (unit.input, unit.text), strict=False))

    def accepts(self, answer: str) -> bool:
        return answer in self.options if self.options else bool(answer)

    @abstractmethod
    def typed_answer(self, typed: str, where: str) -> str:
        """The answer that a cell of a sheet gives. `where` names the cell in an error."""


class Acceptability(Question):
    """Is this paraphrase acceptable?"""

    kind = "judge"
    default_file = "acceptability.toml"
    fields = ("compound", "paraphrase")
    options = MappingProxyType({"yes": "Yes", "no": "No"})
    sheet_hint = "Type yes or no in your column."
    gives_verdicts = True

    def typed_answer(self, typed: str, where: str) -> str:
        if match_key(typed) in ("yes", "y", "true", "1", "1.0", "1,0", "acceptable"):
            return "yes"
        if match_key(typed) in ("no", "n", "false", "0", "0.0", "0,0", "unacceptable"):
            return "no"
        raise InputError(f"{where}: expected yes or no, found {typed!r}")


class Writing(Question):
    """What does this compound mean?"""

    kind = "write"
    default_file = "writing.toml"
    fields = ("compound",)
    options = MappingProxyType({})
    sheet_hint = "Type the meaning in your column."
    gives_verdicts = False

    def typed_answer(self, typed: str, where: str) -> str:
        return tidy(typed)


ACCEPTABILITY, WRITING = Acceptability(), Writing()
_BY_KIND = {question.kind: question for question in (ACCEPTABILITY, WRITING)}


def question_of(study: Study) -> Question:
    return _BY_KIND[study.kind]
