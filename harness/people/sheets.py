"""Votes through spreadsheets: a sheet to fill in, the votes so far, and the import of a filled file."""

import html
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.options import Read
from harness.core.paths import content
from harness.core.text import match_key, tidy
from harness.people.names import annotator_columns, annotator_name, person_of
from harness.people.questions import LOST_CHARACTERS, is_skip, question_of
from harness.store.studies import CurrentVotes, Study, Unit, Vote, author, person
from harness.store.votes import Ballots
from harness.tables.reader import read_table
from harness.tables.rows import Row, Table
from harness.tables.writing import sheet, write_files

# Which unit a row of a filled sheet belongs to. Sorting only some columns of a sheet parts the ids from the texts.


class RowChecker:
    def __init__(self, study: Study) -> None:
        self.study, self.question = study, question_of(study)
        self._sharing: dict[str, set[str]] = defaultdict(set)
        """The study's texts, by what is left of them in ASCII."""
        for text in {text for unit in study.units for text in unit.texts}:
            self._sharing[_ascii_letters(text)].add(_letters(text))

    def unit(self, row: Row, id_column: str) -> str:
        unit = self.study.by_id.get(match_key(row.text(id_column)))
        if unit is None:
            raise InputError(f"{row.where}: {row.text(id_column)!r} is not an item of the study {self.study.name}")
        for name, text in self.question.texts(unit).items():
            if name in row.table.columns and not self._is_same(found := row.text(name), text):
                is_damaged = not text.isascii() and _ascii_letters(found) == _ascii_letters(text) and "?" in found
                cause = LOST_CHARACTERS if is_damaged else "Were the columns sorted apart?"
                raise InputError(f"{row.where}: the {name} of {unit.id} should be {text!r}, not {found!r}. {cause}")
        return unit.id

    def _is_same(self, found: str, text: str) -> bool:
        """Programs damage accents. That passes only where the rest of the text still says which one it is."""
        if _letters(found) == _letters(text):
            return True
        rest = _ascii_letters(text)
        return _ascii_letters(found) == rest and 2 * len(rest) > len(_letters(text)) and len(self._sharing[rest]) == 1


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _ascii_letters(text: str) -> str:
    return _letters(tidy(text).encode("ascii", "ignore").decode())


# The batch input and the results of Amazon Mechanical Turk.

CLOSED = "MTurk closed on 2026-09-30. Its files are still written and read; docs/prolific.md says how to reach a crowd"


def export_batch(study: Study, units: Sequence[Unit], path: Path, overwrite: bool) -> list[Path]:
    """MTurk pastes cells into HTML and rejects four-byte UTF-8, so the cells are HTML in plain ASCII."""
    import jinja2

    def escaped(text: str) -> str:
        text = re.sub(r"^[=+\-@]|\$", lambda found: f"&#{ord(found[0])};", html.escape(text))
        return text.encode("ascii", "xmlcharrefreplace").decode()

    if path.suffix.lower() != ".csv":
        raise InputError(f"--output {path}: MTurk takes a .csv file")
    question = question_of(study)
    rows = [[unit.id, *map(escaped, question.texts(unit).values())] for unit in units]
    page, batch = path.with_name(f"{path.stem}-layout.html"), sheet(path, ["id", *question.fields], rows, bom=False)
    layout = jinja2.Template((content("annotation") / "mturk.html").read_text(encoding="utf-8"), autoescape=True)
    write_files({path: batch, page: layout.render(study=study, question=question)}, overwrite)
    return [path, page]


def read_results(study: Study, table: Table) -> Iterator[tuple[Vote, Row]]:
    if absent := {"workerid", "assignmentstatus"} - set(table.columns):
        raise InputError(f"{table.path}: MTurk's results should have the column {min(absent)}")
    table.take("id", ["input.id"])
    table.take("annotator", ["workerid"])
    table.take("answers", table.matching(r"answer\..*"))
    question, checker = question_of(study), RowChecker(study)
    for row in table.rows:
        unit, worker = checker.unit(row, "input.id"), annotator_name(row.text("workerid"))
        if not worker:
            raise InputError(f"{row.where}: the WorkerId is missing")
        if match_key(row.text("assignmentstatus")) == "rejected":
            yield Vote(unit, worker, "", "mturk", "reject"), row
        elif typed := _answer(row, list(question.options)).strip():
            yield Vote(unit, worker, question.typed_answer(typed, row.where), "mturk"), row
        else:
            raise InputError(f"{row.where}: no answer in Answer.answer; reject the assignment, or delete the row")


def _answer(row: Row, options: Sequence[str]) -> str:
    """Forms give a plain column, a true/false column for each radio button, or one column of JSON."""
    if packed := row.text("answer.taskanswers"):
        try:
            answer = json.loads(packed)[0]["answer"]
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{row.where}: Answer.taskAnswers holds no `answer`") from error
        return " ".join(key for key, on in answer.items() if on) if isinstance(answer, dict) else str(answer)
    ticked = [label for label in options if match_key(row.text(f"answer.answer.{label}")) == "true"]
    return " ".join(ticked) or row.text("answer.answer")


ANSWERED = "(answered)"
"""Fills the cell of an annotator who has answered that item already, or who wrote its text."""


@dataclass(frozen=True)
class _Given:
    vote: Vote
    row: Row


def open_units(ballots: Ballots, study: Study) -> list[Unit]:
    """The items that still need a vote, among the checks. Without such an item there is nothing to check."""
    counted = ballots.count(study).counted
    units = [unit for unit in study.units if unit.expected or len(counted[unit.id]) < study.votes]
    return units if len(units) > len(study.checks) else []


def export_sheet(
    ballots: Ballots, study: Study, path: Path, annotators: Sequence[str], everything: bool, overwrite: bool
) -> list[Unit]:
    """Write the units in their shuffled order, with a column for each annotator, and return them."""
    question, standing = question_of(study), ballots.standing(study.id)
    names = list(annotators or map(str, range(1, study.votes + 1)))
    answered = [{unit for unit, vote in standing.of(name).items() if vote.action == "vote"} for name in names]
    if everything:
        units, answered = list(study.units), [set() for _ in names]
    else:
        units = open_units(ballots, study)
    if annotators:  # A numbered column belongs to nobody in particular.
        own = ballots.own_units(study)
        answered = [done | own.get(author(name), set()) for name, done in zip(names, answered, strict=True)]
    units = [unit for unit in units if not all(unit.id in each for each in answered)]
    rows = [
        [unit.id, *question.texts(unit).values(), *(ANSWERED * (unit.id in each) for each in answered)]
        for unit in units
    ]
    table = sheet(path, ["id", *question.fields, *(f"annotator {name}" for name in names)], rows)
    hint = question.sheet_hints[study.language]
    write_files({path: table, guidelines_file(path): f"{study.question} {hint}\n\n{study.guidelines}\n"}, overwrite)
    return units


def guidelines_file(path: Path) -> Path:
    return path.with_name(f"{path.stem}-guidelines.txt")


def export_votes(ballots: Ballots, study: Study, path: Path, overwrite: bool) -> None:
    """People's live votes, one a row, without those of excluded annotators."""
    count, fields = ballots.count(study), question_of(study).fields
    fields = fields if len(fields) > 1 else (*fields, "paraphrase")
    rows = [
        [unit.id, *unit.texts, vote.annotator, vote.answer, vote.source, surplus, "yes" if unit.expected else "no"]
        for unit in study.units
        for surplus, votes in (("no", count.counted), ("yes", count.surplus))
        for vote in votes[unit.id]
    ]
    table = sheet(path, ["id", *fields, "annotator", "answer", "source", "surplus", "check"], rows)
    write_files({path: table}, overwrite, personal=True)


def import_votes(
    ballots: Ballots, study: Study, path: Path, annotator: str | None, correct: bool, read: Read = None
) -> dict[str, Any]:
    """All of a file's votes, or none. What is already there adds nothing."""
    table = read_table(path, ["id", r"input\.id"], read=read)
    is_mturk = "input.id" in table.columns
    given: dict[tuple[str, str], _Given] = {}
    for vote, row in read_results(study, table) if is_mturk else _sheet(study, table, annotator):
        first = given.setdefault((vote.unit, person(vote.annotator)), _Given(vote, row))
        if first.vote != replace(vote, annotator=first.vote.annotator):
            raise InputError(f"{row.where}: {vote.annotator} answered this item otherwise at {first.row.where}")
    if not given:
        raise InputError(f"{path}: holds no answers")
    warnings = table.report(len({unit for unit, _ in given}))

    replaced = []

    def decide(standing: CurrentVotes) -> Iterator[Vote]:
        for each in given.values():
            vote, old = each.vote, standing.of(each.vote.annotator).get(each.vote.unit)
            if old and old.action == vote.action and old.answer == vote.answer:
                continue
            if old and old.action == "reject" and match_key(each.row.text("assignmentstatus")) != "approved":
                continue  # an older download must not bring a rejected assignment back
            if old and old.action == "vote" and vote.action != "reject" and not correct:
                raise InputError(
                    f"{each.row.where}: {old.annotator} already answered {old.answer!r} here. Nothing was imported. "
                    "Use --replace for a correction, or --annotator NAME if this is another person"
                )
            if old and old.action == "vote" and vote.action != "reject":
                replaced.append(old)
            yield vote

    added = [vote for vote in ballots.cast(study, decide) if vote.action == "vote"]
    actions = [each.vote.action for each in given.values()]
    return {
        "study": study.id,
        "added": len(added),
        "known": actions.count("vote") - len(added),
        "replaced": len(replaced),
        "rejected": actions.count("reject"),
        "skipped": actions.count("skip"),
        "surplus": ballots.surplus_among(study, added),
        "warnings": [*warnings, *([CLOSED] if is_mturk else [])],
    }


def _sheet(study: Study, table: Table, annotator: str | None) -> Iterator[tuple[Vote, Row]]:
    """A column for each annotator, or one `answer` column beside an `annotator` column or --annotator."""
    question, checker, long = question_of(study), RowChecker(study), "answer" in table.columns
    columns = ["answer"] if long else annotator_columns(table)

    def typed(row: Row, column: str) -> str:
        text = row.text(column).strip()
        return "" if text == ANSWERED or question.is_blank(text) else text

    filled = [column for column in columns if any(typed(row, column) for row in table.rows)]
    if not columns:
        raise InputError(f"{table.path}: expected an 'answer' column, or columns whose names start with 'annotator'")
    if annotator and (len(filled) > 1 or (long and len({person_of(row.text("annotator")) for row in table.rows}) > 1)):
        raise InputError(f"{table.path}: holds the answers of several annotators, so --annotator cannot name them")
    table.take("id", ["id"])
    table.take("answers", filled)
    for column in () if long else table.spare:
        cells = [text for row in table.rows if (text := typed(row, column))]
        if cells and column not in question.fields and all(map(question.option_for, cells)):
            name = table.typed[column]
            table.warn(f"{name!r} looks like answers, and was not imported. To import it, call it 'annotator {name}'")
    if long and "annotator" in table.columns:
        table.take("annotator", ["annotator"])
    for row in table.rows:
        for column in filled:
            if text := typed(row, column):
                name = annotator or (row.text("annotator") if long else re.sub(r"^annotator_(?=\D)", "", column))
                if not (name := annotator_name(name)):
                    raise InputError(f"{row.where}: no annotator. Add an 'annotator' column, or give --annotator NAME")
                unit = checker.unit(row, "id")
                if is_skip(text):
                    yield Vote(unit, name, "", "file", "skip"), row
                else:
                    yield Vote(unit, name, question.typed_answer(text, row.where, study.language), "file"), row
