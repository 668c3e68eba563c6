"""Votes through files: a sheet to fill in, the votes so far, and the import of a filled file or of MTurk's."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from harness.core.arguments import public
from harness.core.errors import InputError
from harness.core.records import CONTEXT
from harness.core.text import match_key, short, tidy
from harness.people.annotators import Outcome, annotator_columns, annotator_name, listed_names, person_of
from harness.people.questions import LOST_CHARACTERS, is_skip, question_of
from harness.store.studies import CurrentVotes, Study, Unit, Vote, author, person
from harness.store.votes import Ballots, open_study
from harness.tables.memory import Data, as_file
from harness.tables.reader import FileOptions, read_table
from harness.tables.rows import Row, Table
from harness.tables.writing import sheet, write_files

ANSWERED = "(answered)"
"""Fills the cell of an annotator who has answered that item already, or who wrote its text."""
_NO_PERSON = re.compile(
    r"^id$|gold|expect|correct|accept|check|label|major|agree|total|score|sample|index|seed|model|auto|gpt|llm|gemini"
)
"""A column of such a name may hold answers that are not one person's votes."""


@public
def export(
    output: str | Path,
    study: str | None = None,
    *,
    format: str = "sheet",
    annotators: str | Sequence[str] = "",
    all: bool = False,
    overwrite: bool = False,
    workspace: str | Path | None = None,
) -> Outcome:
    """Write a study as a sheet to fill in, or with format="votes", write out its votes."""
    if format not in ("sheet", "votes"):
        raise InputError(f"--format {format}: choose from sheet, votes")
    with open_study(workspace, study) as (ballots, found):
        if format == "sheet":
            return _export_sheet(ballots, found, Path(output), listed_names(annotators), all, overwrite)
        return _export_votes(ballots, found, Path(output), overwrite)


def _export_sheet(
    ballots: Ballots, study: Study, path: Path, annotators: Sequence[str], everything: bool, overwrite: bool
) -> Outcome:
    """The units in their shuffled order, with a column for each annotator. The guidelines go beside the sheet."""
    question, count, own = question_of(study), ballots.count(study), ballots.own_units(study)
    closed: dict[str, set[str]] = {}
    for name in annotators or map(str, range(1, study.votes + 1)):
        voted = {unit for unit, vote in count.current.of(name).items() if vote.action == "vote" and not everything}
        # A numbered column belongs to nobody in particular, so it has no texts of its own.
        closed[name] = voted | own.get(author(name), set()) if annotators else voted
    units = [unit for unit in study.units if everything or unit.expected or len(count.counted[unit.id]) < study.votes]
    if len(units) == len(study.checks):  # Without an item that needs a vote, there is nothing to check.
        units = []
    units = [unit for unit in units if not all(unit.id in each for each in closed.values())]
    rows = [
        [unit.id, *question.texts(unit).values(), *(ANSWERED if unit.id in each else "" for each in closed.values())]
        for unit in units
    ]
    table = sheet(path, ["id", *question.fields, *(f"annotator {name}" for name in closed)], rows)
    guidelines = f"{study.question} {question.sheet_hints[study.language]}\n\n{study.guidelines}\n"
    files = {path: table, path.with_name(f"{path.stem}-guidelines.txt"): guidelines}
    write_files(files, overwrite)
    items = sum(not unit.expected for unit in units)
    warning = "no item is open to these annotators. --annotators names others, and --all lists every item"
    counts = {"items": items, "units": len(study.items)}
    return Outcome(study=study.id, files=list(map(str, files)), **counts, warnings=[] if items else [warning])


def _export_votes(ballots: Ballots, study: Study, path: Path, overwrite: bool) -> Outcome:
    """People's live votes, one a row, without those of excluded annotators."""
    count, question = ballots.count(study), question_of(study)
    question = question if question.options else replace(question, fields=(*question.fields, "paraphrase"))
    rows = [
        [unit.id, *question.texts(unit).values(), vote.annotator, vote.answer, vote.source, surplus, is_check]
        for unit in study.units
        for is_check in ["yes" if unit.expected else "no"]
        for surplus, votes in (("no", count.counted), ("yes", count.surplus))
        for vote in votes[unit.id]
    ]
    table = sheet(path, ["id", *question.fields, "annotator", "answer", "source", "surplus", "check"], rows)
    write_files({path: table}, overwrite, personal=True)
    return Outcome(study=study.id, files=[str(path)])


@public
def import_votes(
    votes: Data,
    study: str | None = None,
    *,
    annotator: str | None = None,
    replace: bool = False,
    workspace: str | Path | None = None,
    read: Mapping[str, str] | None = None,
) -> Outcome:
    """Add the votes from a table that people have filled in. If any row is wrong, nothing is added."""
    path = Path(as_file(votes, "votes"))
    options, replaced = FileOptions(read, {"votes": path}).named("votes"), list[Vote]()

    def decide(current: CurrentVotes) -> Iterator[Vote]:
        for vote, row in given:
            old = current.of(vote.annotator).get(vote.unit)
            if old and old.action == vote.action and old.answer == vote.answer:
                continue
            if old and old.action == "reject" and match_key(row.text("assignmentstatus")) != "approved":
                continue  # An older download must not bring a rejected assignment back.
            if old and old.action == "vote" and vote.action != "reject":
                if not replace:
                    raise InputError(
                        f"{row.where}: {old.annotator} already answered {old.answer!r} here. Nothing was imported. "
                        "Use --replace for a correction, or --annotator NAME if this is another person"
                    )
                replaced.append(old)
            yield vote

    with open_study(workspace, study) as (ballots, found):
        table = read_table(path, ["id", r"input\.id", "compound"], read=options)
        given = _file_votes(found, table, annotator)
        warnings = table.report(len({vote.unit for vote, _ in given}))
        added = [vote for vote in ballots.cast(found, decide) if vote.action == "vote"]
        actions = [vote.action for vote, _ in given]
        return Outcome(
            study=found.id,
            added=len(added),
            known=actions.count("vote") - len(added),
            replaced=len(replaced),
            rejected=actions.count("reject"),
            skipped=actions.count("skip"),
            surplus=ballots.surplus_among(found, added),
            warnings=warnings,
        )


def _file_votes(study: Study, table: Table, annotator: str | None) -> list[tuple[Vote, Row]]:
    """Each person's one vote on each unit."""
    given: dict[tuple[str, str], tuple[Vote, Row]] = {}
    votes = _mturk_votes(study, table) if "input.id" in table.columns else _sheet_votes(study, table, annotator)
    for vote, row in votes:
        first, first_row = given.setdefault((vote.unit, person(vote.annotator)), (vote, row))
        if first != replace(vote, annotator=first.annotator):
            raise InputError(f"{row.where}: {vote.annotator} answered this item otherwise at {first_row.where}")
    if not given:
        raise InputError(f"{table.path}: holds no answers")
    return list(given.values())


def _sheet_votes(study: Study, table: Table, annotator: str | None) -> Iterator[tuple[Vote, Row]]:
    """A column for each annotator, or one `answer` column beside an `annotator` column or --annotator.

    Where no column's name starts with "annotator", those that hold answers are taken.
    """
    question, checker, long = question_of(study), RowChecker(study), "answer" in table.columns

    def typed(row: Row, column: str) -> str:
        text = row.text(column).strip()
        return "" if text == ANSWERED or question.is_blank(text) else text

    def has_answers(column: str) -> bool:
        cells = [text for row in table.rows if (text := typed(row, column)) and not is_skip(text)]
        return column not in question.fields and 2 * sum(bool(question.option_for(text)) for text in cells) > len(cells)

    by_name = (column for column in table.spare if has_answers(column) and not _NO_PERSON.search(column))
    columns = ["answer"] if long else table.named("column") or annotator_columns(table) or [*by_name]
    filled = [column for column in columns if any(typed(row, column) for row in table.rows)]
    if not columns:
        raise InputError(f"{table.path}: expected an 'answer' column, or columns whose names start with 'annotator'")
    if annotator and (len(filled) > 1 or (long and len({person_of(row.text("annotator")) for row in table.rows}) > 1)):
        raise InputError(f"{table.path}: holds the answers of several annotators, so --annotator cannot name them")
    has_ids = "id" in table.columns and any(match_key(row.text("id")) in study.by_id for row in table.rows)
    has_ids = has_ids or not {*question.fields} - {CONTEXT} <= {*table.columns}
    if has_ids and "id" not in table.columns:
        raise InputError(f"{table.path}: expected a column 'id', or else the columns {', '.join(question.fields)}")
    table.take("id" if has_ids else "item", ["id"] if has_ids else table.matching("|".join(question.fields)))
    table.take("answers", filled)
    for name in (table.typed[column] for column in table.spare if not long and has_answers(column)):
        table.warn(f"{name!r} looks like answers, and was not imported. To import it, call it 'annotator {name}'")
    if long and "annotator" in table.columns:
        table.take("annotator", ["annotator"])
    for row in table.rows:
        for column in filled:
            if text := typed(row, column):
                name = annotator or (row.text("annotator") if long else re.sub(r"^annotator_(?=\D)", "", column))
                if not (name := annotator_name(name)):
                    raise InputError(f"{row.where}: no annotator. Add an 'annotator' column, or give --annotator NAME")
                unit = checker.unit(row, "id") if has_ids else checker.by_texts(row)
                if is_skip(text):
                    yield Vote(unit, name, "", "file", "skip"), row
                else:
                    yield Vote(unit, name, question.typed_answer(text, row.where, study.language), "file"), row


def _mturk_votes(study: Study, table: Table) -> Iterator[tuple[Vote, Row]]:
    """The results of a batch on Amazon Mechanical Turk, which has closed."""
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
        elif typed := _mturk_answer(row, list(question.options)).strip():
            yield Vote(unit, worker, question.typed_answer(typed, row.where), "mturk"), row
        else:
            raise InputError(f"{row.where}: no answer in Answer.answer; reject the assignment, or delete the row")


def _mturk_answer(row: Row, options: Sequence[str]) -> str:
    """Forms give a plain column, a true/false column for each radio button, or one column of JSON."""
    if as_json := row.text("answer.taskanswers"):
        try:
            answer = json.loads(as_json)[0]["answer"]
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{row.where}: Answer.taskAnswers holds no `answer`") from error
        return " ".join(key for key, on in answer.items() if on) if isinstance(answer, dict) else str(answer)
    ticked = [label for label in options if match_key(row.text(f"answer.answer.{label}")) == "true"]
    return " ".join(ticked) or row.text("answer.answer")


class RowChecker:
    """Finds the unit of a filled row. Sorting only some columns of a sheet parts the ids from the texts."""

    def __init__(self, study: Study) -> None:
        self.study, self.question = study, question_of(study)
        self._sharing: dict[str, set[str]] = defaultdict(set)
        """The study's texts, by what is left of them in ASCII."""
        for text in {text for unit in study.units for text in (*unit.texts, unit.context)}:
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

    def by_texts(self, row: Row) -> str:
        """The unit of a row that has no id. The context is needed only where it tells two units apart."""
        names = [name for name in self.question.fields if name in row.table.columns]
        found = self._by_texts.get(tuple(match_key(row.text(name)) for name in names if name != CONTEXT), [])
        found = [
            unit for unit in found if CONTEXT not in names or match_key(row.text(CONTEXT)) == match_key(unit.context)
        ]
        exact = [unit for unit in found if all(self.question.texts(unit)[n] == tidy(row.text(n)) for n in names)]
        if len(found := exact or found) != 1:
            cause = (
                "fits several items. Add the column context, or id"
                if found
                else f"is not in the study {self.study.name}"
            )
            raise InputError(f"{row.where}: {' / '.join(short(row.text(name)) for name in names)!r} {cause}")
        return found[0].id

    @cached_property
    def _by_texts(self) -> dict[tuple[str, ...], list[Unit]]:
        units = defaultdict(list)
        for unit in self.study.units:
            units[tuple(match_key(text) for text in unit.texts if text)].append(unit)
        return units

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
