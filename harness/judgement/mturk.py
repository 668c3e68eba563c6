"""The batch input and the results of Amazon Mechanical Turk."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.core.errors import InputError
from harness.core.paths import content
from harness.core.text import match_key
from harness.data.rows import Row, Table
from harness.data.writing import sheet, write_files
from harness.judgement.names import annotator_name
from harness.judgement.questions import question_of
from harness.judgement.sheet_rows import RowChecker
from harness.store.standing import Vote
from harness.store.studies import Study, Unit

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
