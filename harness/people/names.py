"""Annotators' names, as people type them in flags, cells and headers."""

import re
from collections.abc import Iterable

from harness.core.text import match_key
from harness.store.studies import person
from harness.tables.rows import Table

MOST_GUESTS = 1000
ANNOTATOR_COLUMN = r"(?:annotator|rater|judge|worker|标注[者员]).*"
_BESIDE_A_VOTE = re.compile(
    r".*(?<![a-z])(comments?|notes?|remarks?|reasons?|explanations?|rationale|confidence|time|timestamp|seconds"
    r"|duration|date|id|name|email|agreement|majority|mean|average|count|total|备注)(?![a-z])[\W_\d]*"
    r"|(annotator|rater|judge|worker)s?(comments?|notes?|id|name)[\W_\d]*"
)


def annotator_name(typed: str) -> str:
    """A name without its case and spacing."""
    return re.sub(r"[\s_-]+", "_", match_key(typed))


def person_of(typed: str) -> str:
    """Equal for all the spellings of one person's name."""
    return person(annotator_name(typed))


def guests(count: int) -> list[str]:
    return [f"guest{number}" for number in range(1, count + 1)]


def stored_name(typed: str, known: Iterable[str]) -> str | None:
    """The known name that the user means. A crowd's participant may be named by their id alone."""
    by_person = {person(name): name for name in known}
    by_id = {name.partition(":")[2]: name for name in by_person.values() if ":" in name}
    return by_person.get(person_of(typed)) or by_id.get(annotator_name(typed))


def annotator_columns(table: Table) -> list[str]:
    """The columns that each hold one annotator's votes, and not those with their comments, times or ids."""
    return [name for name in table.matching(ANNOTATOR_COLUMN) if not _BESIDE_A_VOTE.fullmatch(name)]
