"""What a report is made of: sections, which hold text, tables and figures in no particular format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from harness.core.records import Score

if TYPE_CHECKING:
    from harness.analysis.names import RunNames
    from harness.analysis.ranking import Board
    from harness.overlap.runs import Overlap
    from harness.store.workspace import Workspace


@dataclass(frozen=True)
class Material:
    """What every section is made from."""

    store: "Workspace"
    boards: Sequence["Board"]
    names: "RunNames"
    """Those of all the runs on the boards."""
    overlaps: Sequence["Overlap"]
    """For each count of a corpus, the overlap of those runs with it."""


@dataclass(frozen=True)
class Section:
    name: str
    """Its anchor on the page, and its key in leaderboard.json."""
    title: str
    text: Sequence[str] = ()
    tables: Sequence["ReportTable"] = ()
    figures: Sequence["Figure"] = ()
    data: dict[str, Any] = field(default_factory=dict)
    """Its part of leaderboard.json."""
    warnings: Sequence[str] = ()
    """What a reader must know before quoting anything in it."""
    under: str = ""
    """The slug of a leaderboard under which the page folds it away. By default it follows all the leaderboards."""
    opens: bool = False
    """Whether the page opens with it."""
    question: str = ""
    answer: str = ""
    """What it found, in a sentence or two. The page has the question and the answer at its top, with the warnings."""
    in_methods: Sequence[str] = ()
    """Sentences on its tests, for the methods' paragraph on statistics."""


@dataclass(frozen=True)
class Cell:
    """Plain text: each format escapes it for itself. A number keeps its full `value` for CSV and sorting."""

    text: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    interval: str = ""
    symbol: str = ""
    """A sign after the text, such as †, which a note under the table explains."""
    note: str = ""
    group: str = ""
    """Sorting keeps the cells of a group together."""
    warning: str = ""
    """What a reader must know before quoting the cell or its row. Every format shows it."""
    best: bool = False
    """The best value of its column, which is set in bold."""

    @classmethod
    def number(cls, value: float | None, places: int = 2, span: Sequence[float] = (), **more: Any) -> "Cell":
        if value is None:
            return cls("–")
        low, high = span or (None, None)
        interval = f"[{low:.{places}f}, {high:.{places}f}]" if span else ""
        return cls(f"{value:,.{places}f}", value, low, high, interval, **more)

    @classmethod
    def score(cls, score: Score | None, **more: Any) -> "Cell":
        if score is None:
            return cls("–")
        span = (score.low, score.high) if len(score.per_item) > 1 else ()
        return cls.number(score.value, score.digits, span, **more)


@dataclass(frozen=True)
class Bars:
    """The page draws the cells of one column as bars, on a scale from `least` to `most`."""

    column: int
    least: float
    most: float
    baseline: float | None = None

    def place(self, value: float) -> str:
        """Where a value lies on the scale, as a CSS length."""
        return f"{100 * (value - self.least) / (self.most - self.least):.1f}%"


@dataclass(frozen=True)
class TableColumn:
    heading: str
    cells: Sequence[Cell]
    explanation: str = ""
    cited: Sequence[Cell] = ()
    """Its cells in the rows that are quoted from a paper."""


@dataclass(frozen=True)
class ReportTable:
    name: str
    """The stem of its files."""
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    """Sentences under the table. The page folds away those that start with "Signature"."""
    cited: Sequence[Sequence[Cell]] = ()
    """Rows from a paper. They stay below ours, whatever the sorting."""
    records: Sequence[dict[str, Any]] = ()
    """The CSV's rows, where they hold more than the cells do."""
    explained: Mapping[str, str] = field(default_factory=dict)
    """By heading, a sentence that explains the column."""
    more: Sequence["ReportTable"] = ()
    """Further columns for the same rows. The page folds them away, and the Markdown table has them on its right."""
    folded: Sequence["ReportTable"] = ()
    """Tables that only the page has, one click away."""
    for_paper: "ReportTable | None" = None
    """The table for LaTeX, where a paper needs fewer columns and notes than the page has."""
    warnings: Sequence[str] = ()
    """What a reader must know before quoting any row. Every format shows these."""
    bars: Bars | None = None
    keywords: Sequence[str] = ()
    """For a leaderboard, each row's names and settings. The page's filter finds a row by them too."""

    @classmethod
    def of(cls, name: str, caption: str, columns: Sequence[TableColumn], cited: int = 0, **more: Any) -> "ReportTable":
        """`cited` is the number of rows from a paper."""
        rows = list(zip(*(column.cells for column in columns), strict=True))
        quoted = [[column.cited[at] if column.cited else Cell("") for column in columns] for at in range(cited)]
        more.setdefault("explained", {column.heading: column.explanation for column in columns if column.explanation})
        return cls(name, caption, [column.heading for column in columns], rows, cited=quoted, **more)

    @property
    def numeric_columns(self) -> list[bool]:
        rows = (*self.rows, *self.cited)
        return [any(row[at].value is not None for row in rows) for at in range(len(self.header))]

    def to_records(self) -> Sequence[dict[str, Any]]:
        """The CSV's rows. An interval, a note and a warning each have a column of their own."""
        return self.records or [_record(self.header, row) for row in (*self.rows, *self.cited)]

    def with_constant_in_caption(self, heading: str) -> "ReportTable":
        """If a column says the same in every row, the caption says it instead. The CSV keeps the column."""
        at = self.header.index(heading)
        if len(texts := {row[at].text for row in self.rows}) != 1:
            return self
        header, rows = [*self.header[:at], *self.header[at + 1 :]], [[*row[:at], *row[at + 1 :]] for row in self.rows]
        caption = f"{self.caption}: {texts.pop()}"
        return replace(self, caption=caption, header=header, rows=rows, records=self.to_records())


def _record(header: Sequence[str], row: Sequence[Cell]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, cell in zip(header, row, strict=True):
        record[name] = cell.text.strip("–") if cell.value is None else cell.value
        record |= {f"{name} low": cell.low, f"{name} high": cell.high} if cell.interval else {}
        record |= {f"{name} note": cell.note} if cell.note else {}
        record |= {f"{name} warning": cell.warning} if cell.warning else {}
    return record


@dataclass(frozen=True)
class Figure:
    name: str
    description: str
    """Its caption, which explains every mark and line."""
    draw: Callable[[Any], None]
    """Draws on a matplotlib figure."""
    size: tuple[float, float]
    """In inches."""
