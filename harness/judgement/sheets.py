"""Votes through spreadsheets: a sheet to fill in, the votes so far, and the import of a filled file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.core.errors import InputError
from harness.core.read_options import Read
from harness.core.text import match_key
from harness.data.rows import Row, Table
from harness.data.tables import read_table
from harness.data.writing import sheet, write_files
from harness.judgement import mturk
from harness.judgement.names import annotator_columns, annotator_name, person_of
from harness.judgement.questions import is_skip, question_of
from harness.judgement.sheet_rows import RowChecker
from harness.store.standing import Standing, Vote, author, person
from harness.store.studies import Study, Unit
from harness.store.votes import Ballots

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
    for vote, row in mturk.read_results(study, table) if is_mturk else _sheet(study, table, annotator):
        first = given.setdefault((vote.unit, person(vote.annotator)), _Given(vote, row))
        if first.vote != replace(vote, annotator=first.vote.annotator):
            raise InputError(f"{row.where}: {vote.annotator} answered this item otherwise at {first.row.where}")
    if not given:
        raise InputError(f"{path}: holds no answers")
    warnings = table.report(len({unit for unit, _ in given}))

    replaced = []

    def decide(standing: Standing) -> Iterator[Vote]:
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
        "warnings": [*warnings, *([mturk.CLOSED] if is_mturk else [])],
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
