"""A table as LaTeX floats that fit an ACL paper at a readable size. They need only the package booktabs.

Every length is in ems of the table's type, which has 9 pt.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count, product
from string import ascii_lowercase
from typing import TypeVar

from harness.core.text import joined, with_full_stop
from harness.report.parts import Cell, ReportTable
from harness.report.render.escaping import cleaned, comment, definitions, font_advice, pieces, portable, tex, width

COLUMN_WIDTH, PAGE_WIDTH = 24.3, 50.5
"""7.7 cm and 16 cm."""
LONGEST_NUMBER = 8.0
"""A column whose entries are wider than this is text, although it has numbers among them."""
_LEAST_GAP, _MOST_GAP = 0.7, 1.33
_LEAST_TEXT = 10.0
"""Text is not wrapped more narrowly than this."""
_BOLD = 1.15
_PAGE_LINES = 63.8
"""ACL's text is 24.7 cm high, which is this many lines of 11 pt. The estimates of heights are generous."""
_CAPTION_SIZE = 1.25
"""How much larger a caption's type can be than the table's."""
_LONGEST_TEXT = 400
"""A longer cell could be higher than a page, so it is cut short."""
_LONGEST_NOTE = 6.0
"""In ems. A longer note on a number gets a letter, and stands under the table."""
_EXPONENT = re.compile(r"(−?\d(?:\.\d+)?)e\+?(-?)0*(\d+)")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_CAPTION_CHARACTERS = 520
_BELOW_CHARACTERS = 1_500

Part = TypeVar("Part")


def latex(table: ReportTable) -> str:
    label = "tab:" + re.sub(r"[^A-Za-z0-9._-]", lambda found: f"+{ord(found[0]):x}+", table.name)
    warnings, table = table.warnings, table.for_paper or table
    caption, (columns, notes) = caption_of(table, [*table.warnings, *warnings]), _columns(table)
    room, panels = lay_out(columns)
    floats = _paginated(panels, rows := len(table.rows) + len(table.cited), caption, notes, room)
    if room == COLUMN_WIDTH and len(floats) > 1:
        # With less wrapping, the table may need fewer floats across the page.
        _, panels = lay_out(columns, wide=True)
        if len(across := _paginated(panels, rows, caption, notes, PAGE_WIDTH)) < len(floats):
            room, floats = PAGE_WIDTH, across

    lines = []
    for number, blocks in enumerate(floats, 1):
        environment, placement = ("table", "tbp") if room == COLUMN_WIDTH else ("table*", "tp")
        tabulars = ["\n".join(_tabular(block, len(table.rows), room)) for block in blocks]
        lines += [rf"\begin{{{environment}}}[{placement}]", r"\centering\footnotesize"]
        lines += ["\n\\par\\medskip\n".join(tabulars)]
        lines += _notes_below(blocks, notes, [caption.legend, *(caption.below if number == 1 else [])])
        lines += [*_caption(caption, label, number), rf"\end{{{environment}}}"]
    body = "\n".join(lines)
    head = [r"% Needs \usepackage{booktabs}", *font_advice(body), *map(comment, caption.comments), *definitions(body)]
    # LaTeX stops if about 50 floats wait for a page, so the file raises both limits that cause this.
    waiting = rf"\extrafloats{{{len(floats)}}}\global\advance\maxdeadcycles by {3 * len(floats)} % room for floats"
    return "\n".join([*head, waiting, body, ""])


@dataclass(frozen=True)
class Caption:
    """Which of a table's notes stand in its caption, which stand under it, and which are only comments."""

    title: str
    text: str
    """The whole caption, with its title."""
    legend: str
    """The notes that explain a symbol. They stand under every part of the table."""
    below: list[str]
    """The notes for which the caption has no room."""
    comments: list[str]


def caption_of(table: ReportTable, warnings: Sequence[str]) -> Caption:
    """Warnings are always printed, and notes up to a limit. A column is explained only if the caption has room."""
    cells = [cell for row in (*table.rows, *table.cited) for cell in row]
    comments = [note for note in table.notes if note.startswith("Signature")]
    notes = [with_full_stop(note) for note in table.notes if note.strip() and note not in comments]
    said = " ".join([table.caption, *notes]).lower()
    if any(cell.interval for cell in cells) and "interval" not in said:
        notes.append("Brackets hold 95% intervals.")
    if any(cell.best for cell in cells) and "bold" not in said:
        notes.append("The best value of a column is in bold.")

    symbols = tuple({sign for cell in cells for sign in cell.symbol})
    legend = [note for note in dict.fromkeys(notes) if note.startswith(symbols)]
    text, below, left_out = with_full_stop(table.caption), list[str](), []
    warnings = list(map(with_full_stop, warnings))
    for note in dict.fromkeys([*warnings, *(note for note in notes if note not in legend)]):
        if not below and len(text) + len(note) <= _CAPTION_CHARACTERS:
            text += f" {note}"
        elif note in warnings or sum(map(len, below)) + len(note) <= _BELOW_CHARACTERS:
            below.append(note)
        else:
            left_out.append(f"Note: {note}")
    below += ["The report has further notes on this table."] if left_out else []
    comments += left_out
    for heading in dict.fromkeys(table.header):
        if sentence := with_full_stop(table.explained.get(heading, "")):
            sentence = sentence if sentence.startswith(heading) else f"{heading}: {sentence}"
            if len(text) + len(sentence) <= _CAPTION_CHARACTERS:
                text += f" {sentence}"
            else:
                comments.append(f"Column {sentence}")
    return Caption(table.caption.rstrip("."), text, " ".join(legend), below, comments)


# How the columns fit the page.


@dataclass(frozen=True)
class PrintedCell:
    text: str
    note: str = ""
    interval: str = ""
    symbol: str = ""
    letters: tuple[str, ...] = ()
    """The letters of the notes under the table that concern the cell."""
    bold: bool = False

    @property
    def text_width(self) -> float:
        return width(self.text) * self.stretch

    @property
    def stretch(self) -> float:
        return _BOLD if self.bold else 1.0

    @property
    def marks_width(self) -> float:
        return width(self.symbol) + 0.85 * width(",".join(self.letters))

    @property
    def after(self) -> str:
        """What follows the entry in a column of text."""
        return joined(" ", self.interval, self.note and f"({self.note})")


@dataclass(frozen=True)
class PrintedColumn:
    heading: str
    entries: Sequence[PrintedCell]
    numeric: bool
    width: float = 0.0
    """The room that the column has been given."""

    @cached_property
    def overhang(self) -> float:
        """Marks hang to the right of their numbers, so that the digits stay in line."""
        return max(entry.marks_width for entry in self.entries) if self.numeric else 0.0

    @cached_property
    def interval_width(self) -> float:
        widest = max(width(entry.interval) for entry in self.entries) if self.numeric else 0.0
        return widest and widest + 0.4

    @cached_property
    def body_width(self) -> float:
        """The width of the entries, if none is wrapped."""
        if self.numeric:
            numbers = max(max(entry.text_width, width(entry.note)) for entry in self.entries)
            return numbers + self.overhang + self.interval_width
        widths = (e.text_width + e.marks_width + width(e.after and f" {e.after}") for e in self.entries)
        return max(widths, default=0.0)

    @property
    def _beside_heading(self) -> float:
        """A heading stands over the numbers without their marks, unless it also spans their intervals."""
        return 0.0 if self.interval_width else self.overhang

    @cached_property
    def full_width(self) -> float:
        return max(self.body_width, width(self.heading) + self._beside_heading)

    @cached_property
    def least_width(self) -> float:
        """With the heading on about two lines, and with long text wrapped."""
        words = self.heading.split()
        halves = (max(width(" ".join(words[:at])), width(" ".join(words[at:]))) for at in range(len(words) + 1))
        heading = min(min(halves) + 0.01, LONGEST_NUMBER) + self._beside_heading
        return max(heading, self.body_width if self.numeric else min(self.body_width, _LEAST_TEXT))

    @property
    def wraps(self) -> bool:
        return self.width < self.body_width - 0.001

    @property
    def heading_lines(self) -> list[str]:
        return wrapped(self.heading, self.width - self._beside_heading + 0.001)

    def room_for(self, entry: PrintedCell) -> float:
        """The width that a word of this entry can have."""
        return (self.width - entry.marks_width) / entry.stretch if self.wraps else PAGE_WIDTH

    def lines(self, row: int) -> int:
        entry = self.entries[row]
        if self.numeric:
            return 2 if entry.note else 1
        if not self.wraps:
            return 1
        room = self.room_for(entry)
        together = len(wrapped(f"{entry.text} {entry.after}", room))
        return together if together == 1 or not self.keeps_whole(entry) else len(wrapped(entry.text, room)) + 1

    def keeps_whole(self, entry: PrintedCell) -> bool:
        """A note that fits on a line of its own is not broken. It moves there if it does not fit beside the text."""
        return self.wraps and 0 < width(entry.after) <= self.width - 0.1


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that stand side by side."""

    columns: Sequence[PrintedColumn]
    gap: float

    @cached_property
    def is_spaced(self) -> bool:
        """Rows of several lines need some space between them, unless they are rare."""
        rows = range(len(self.columns[0].entries))
        return 4 * sum(any(column.lines(row) > 1 for column in self.columns) for row in rows) > len(rows)


@dataclass(frozen=True)
class _Block:
    """Some of the rows of one panel, which make one tabular."""

    panel: ColumnGroup
    rows: Sequence[int]

    @cached_property
    def letters(self) -> set[str]:
        return {letter for column in self.panel.columns for row in self.rows for letter in column.entries[row].letters}

    @cached_property
    def lines(self) -> float:
        """Its height. The rules take up about two lines."""
        columns = self.panel.columns
        heading = max(len(column.heading_lines) for column in columns)
        between = 0.2 * len(self.rows) if self.panel.is_spaced else 0
        return 2 + heading + between + sum(max(column.lines(row) for column in columns) for row in self.rows)


def _columns(table: ReportTable) -> tuple[list[PrintedColumn], dict[str, str]]:
    """The columns, and the notes under the table by their letters. Equal notes share a letter."""
    rows = [[*row, *[Cell("")] * (len(table.header) - len(row))] for row in (*table.rows, *table.cited)]
    numeric = [
        (any(row[at].value is not None for row in rows) or {row[at].text for row in rows} == {"–"})
        and all(width(row[at].text) <= LONGEST_NUMBER and len(row[at].interval) < 30 for row in rows)
        for at in range(len(table.header))
    ]
    alphabet = ("".join(letters) for length in count(1) for letters in product(ascii_lowercase, repeat=length))
    letter_of: dict[str, str] = {}

    def entry(cell: Cell, is_number: bool) -> PrintedCell:
        is_long = width(cell.note) > _LONGEST_NOTE if is_number else len(cell.note) > _LONGEST_TEXT
        below = [note for note in dict.fromkeys(map(cleaned, [cell.warning, cell.note if is_long else ""])) if note]
        letter_of.update({note: next(alphabet) for note in below if note not in letter_of})
        text = cleaned(cell.text if len(cell.text) <= _LONGEST_TEXT else f"{cell.text[:_LONGEST_TEXT]}…")
        if is_number and (found := _EXPONENT.fullmatch(text)):
            text = f"{found[1]}×10{(found[2] + found[3]).translate(_RAISED)}"
        note, letters = "" if is_long else cleaned(cell.note), tuple(letter_of[each] for each in below)
        return PrintedCell(text, note, cleaned(cell.interval), cleaned(cell.symbol), letters, cell.best)

    entries = [list(map(entry, row, numeric)) for row in rows]
    columns = [
        PrintedColumn(cleaned(name), [row[at] for row in entries], numeric[at]) for at, name in enumerate(table.header)
    ]
    notes = {letter: note for note, letter in letter_of.items()}
    return columns or [PrintedColumn("", [PrintedCell("")] * len(rows), False)], notes


def wrapped(text: str, room: float) -> list[str]:
    lines, used = [""], 0.0
    for word in cleaned(text).split():
        for at, piece in enumerate(pieces(word, room)):
            addition = f" {piece}" if lines[-1] and not at else piece
            if lines[-1] and used + width(addition) > room:
                lines.append("")
                used, addition = 0.0, piece
            lines[-1] += addition
            used += width(addition)
    return lines


def lay_out(columns: Sequence[PrintedColumn], *, wide: bool = False) -> tuple[float, list[ColumnGroup]]:
    """The width of the float, and the table's panels. Each panel repeats the columns that name a row."""
    # A paper's column will do if no text needs more than about two lines in it.
    if not wide and _total([max(column.least_width, 0.55 * column.body_width) for column in columns]) <= COLUMN_WIDTH:
        return COLUMN_WIDTH, [_panel(columns, COLUMN_WIDTH)]
    count = _naming_columns(columns)
    keys, rest = columns[:count], columns[count:]
    groups = evenly(rest, lambda group: _total([column.least_width for column in (*keys, *group)]), PAGE_WIDTH)
    return PAGE_WIDTH, [_panel([*keys, *group], PAGE_WIDTH) for group in groups]


def evenly(parts: Sequence[Part], size: Callable[[Sequence[Part]], float], most: float) -> list[list[Part]]:
    """The parts in their order, in the fewest groups that are no larger than `most`, and of about equal size."""

    def grouped(limit: float) -> list[list[Part]]:
        groups: list[list[Part]] = [[]]
        for part in parts:
            if groups[-1] and size([*groups[-1], part]) > limit:
                groups.append([])
            groups[-1].append(part)
        return groups

    fewest, low, high = len(grouped(most)), 0.0, most
    for _ in range(6 if fewest > 1 else 0):
        middle = (low + high) / 2
        low, high = (low, middle) if len(grouped(middle)) == fewest else (middle, high)
    return grouped(high)


def _total(widths: Sequence[float]) -> float:
    return sum(widths) + _LEAST_GAP * (len(widths) - 1)


def _naming_columns(columns: Sequence[PrintedColumn]) -> int:
    """The first column, and those of text that follow it, as long as they leave room for the widest other."""
    count, widest = 1, max(column.least_width for column in columns)
    while count < len(columns) and not columns[count].numeric:
        if _total([widest, *(column.least_width for column in columns[: count + 1])]) > 0.85 * PAGE_WIDTH:
            break
        count += 1
    return count


def _panel(columns: Sequence[PrintedColumn], room: float) -> ColumnGroup:
    """Spare room goes first to wrapped text, then to wrapped headings, and then between the columns."""
    widths = [column.least_width for column in columns]
    spare = max(0.0, room - _total(widths))
    wanted = [max(0.0, column.body_width - column.least_width) for column in columns]
    if sum(wanted) > spare:
        # Text that must wrap anyway leaves a little air between the columns.
        given = max(0.0, spare - 0.3 * (len(columns) - 1))
        wanted = [want * given / sum(wanted) for want in wanted]
    widths = [least + want for least, want in zip(widths, wanted, strict=True)]
    unwrapped = [max(own, min(column.full_width, 2 * own)) for own, column in zip(widths, columns, strict=True)]
    if _total(unwrapped) + 0.3 * len(columns) <= room:
        widths = unwrapped
    gap = min(_MOST_GAP, (room - sum(widths)) / max(1, len(columns) - 1))
    return ColumnGroup([replace(column, width=own) for column, own in zip(columns, widths, strict=True)], gap)


def _paginated(
    panels: Sequence[ColumnGroup], rows: int, caption: Caption, notes: Mapping[str, str], room: float
) -> list[list[_Block]]:
    """The blocks of each float. Panels share a float if they fit on a page together."""

    def lines_of(text: str, size: float = 1.0) -> float:
        return size * (1 + size * width(text) // (0.95 * room))

    note_lines = {letter: (width(note) + 2) / (0.97 * room) for letter, note in notes.items()}
    general = sum(map(lines_of, [caption.legend, *caption.below]))
    around = (2.5 if notes else 1.5) + lines_of(f"Table 10: {caption.text}", _CAPTION_SIZE) + general

    def height(blocks: Sequence[_Block], repeated: float = 0) -> float:
        letters = set().union(*(block.letters for block in blocks))
        return sum(block.lines - repeated for block in blocks) + sum(note_lines[letter] for letter in letters)

    blocks = []
    for panel in panels:
        head, singles = _Block(panel, []).lines, [_Block(panel, [row]) for row in range(rows)]
        chunks = evenly(singles, partial(height, repeated=head), _PAGE_LINES - around - head)
        blocks += [_Block(panel, [single.rows[0] for single in chunk]) for chunk in chunks]
    return evenly(blocks, height, _PAGE_LINES - around)


# The source of a float.


def _tabular(block: _Block, first_cited: int, room: float) -> list[str]:
    columns, gap = block.panel.columns, block.panel.gap
    formats = "".join(_format(column, room, column is columns[-1]) for column in columns)
    lines = [
        rf"\setlength{{\tabcolsep}}{{{gap / 2 - 0.005:.2f}em}}",
        rf"\begin{{tabular}}{{@{{}}{formats}@{{}}}}",
        r"\toprule",
        " & ".join(_heading(column, column is columns[0], column is columns[-1]) for column in columns) + r" \\",
        r"\midrule",
    ]
    # A ragged cell in the last column would take \\ for its own.
    end = r" \tabularnewline" if columns[-1].wraps else r" \\"
    for row in block.rows:
        lines += [r"\midrule"] if row == first_cited and row != block.rows[0] else []
        cells = [(_number if column.numeric else _text)(column, column.entries[row]) for column in columns]
        is_followed = block.panel.is_spaced and row != block.rows[-1] and row + 1 != first_cited
        lines.append(" & ".join(cells) + end + (r" \addlinespace[2pt]" if is_followed else ""))
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _format(column: PrintedColumn, room: float, is_last: bool) -> str:
    if not column.numeric:
        return rf"p{{{column.width / room - 0.0005:.3f}\linewidth}}" if column.wraps else "l"
    if column.interval_width:
        return rf"r@{{\hspace{{{column.overhang + 0.4:.2f}em}}}}l"
    gap = "" if is_last else r"\hspace{2\tabcolsep}"
    return rf"r@{{\hspace{{{column.overhang:.2f}em}}{gap}}}" if column.overhang else "r"


def _heading(column: PrintedColumn, is_first: bool, is_last: bool) -> str:
    lines = [tex(line, PAGE_WIDTH) for line in column.heading_lines]
    if column.interval_width:
        left, right = "@{}" if is_first else "", "@{}" if is_last else ""
        return rf"\multicolumn{{2}}{{{left}c{right}}}{{{_stacked(lines, 'b', 'c')}}}"
    return _stacked(lines, "b", "r" if column.numeric else "l")


def _stacked(lines: Sequence[str], baseline: str, side: str) -> str:
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _value(entry: PrintedCell, room: float) -> str:
    text = tex(entry.text, room)
    return (rf"\textbf{{\boldmath {text}}}" if "$" in text else rf"\textbf{{{text}}}") if entry.bold else text


def _marks(entry: PrintedCell) -> str:
    return tex(entry.symbol) + (rf"\textsuperscript{{\textit{{{','.join(entry.letters)}}}}}" if entry.letters else "")


def _number(column: PrintedColumn, entry: PrintedCell) -> str:
    number = _value(entry, PAGE_WIDTH) + (rf"\rlap{{{marks}}}" if (marks := _marks(entry)) else "")
    cell = _stacked([number, tex(entry.note, PAGE_WIDTH)], "t", "r") if entry.note else number
    # An interval never starts a row, so its brackets need no protection.
    interval = tex(entry.interval, PAGE_WIDTH).replace("{[}", "[").replace("{]}", "]")
    return f"{cell} & {interval}" if column.interval_width else cell


def _text(column: PrintedColumn, entry: PrintedCell) -> str:
    room = column.room_for(entry)
    after = rf"\mbox{{{tex(entry.after, PAGE_WIDTH)}}}" if column.keeps_whole(entry) else tex(entry.after, room)
    text = joined(" ", _value(entry, room) + _marks(entry), after)
    return rf"\raggedright {text}" if column.wraps else text


def _notes_below(blocks: Sequence[_Block], notes: Mapping[str, str], general: Sequence[str]) -> list[str]:
    used = set().union(*(block.letters for block in blocks))
    lettered = [rf"{_marks(PrintedCell('', letters=(at,)))}\,{tex(note)}" for at, note in notes.items() if at in used]
    lines = [rf"{line}\par" for line in ("\\quad\n".join(lettered), *map(tex, general)) if line]
    return [r"\par\smallskip", r"{\raggedright", *lines, "}"] if lines else []


def _caption(caption: Caption, label: str, number: int) -> list[str]:
    """A continued float keeps the table's number. The short caption is the one for a list of tables."""
    title = caption.title if number == 1 else f"{caption.title} (continued)"
    text = tex(caption.text if number == 1 else f"{title}.")
    short = "" if text == portable(f"{title}.") else f"[{{{portable(title)}}}]"
    if number == 1:
        return [r"\sloppy", rf"\caption{short}{{{text}}}", rf"\label{{{label}}}"]
    same_number = rf"\sloppy\addtocounter{{table}}{{-1}}\def\theHtable{{\arabic{{table}}.{number}}}"
    return [same_number, rf"\caption{short}{{{text}}}", rf"\label{{{label}:{number}}}"]
