"""A table as LaTeX floats that fit an ACL paper at a readable size. They need only the package booktabs.

Every length is in ems of the table's type, which has 9 pt.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, product
from string import ascii_lowercase
from typing import NamedTuple, TypeVar

from harness.core.text import joined, with_full_stop, without_advice
from harness.report.parts import Cell, ReportTable
from harness.report.render.escaping import cleaned, opening, pieces, portable, tex, width

COLUMN_WIDTH, PAGE_WIDTH = 24.3, 50.5
"""7.7 cm and 16 cm."""
LONGEST_NUMBER = 8.0
"""A column whose cells are wider than this is text, although it has numbers among them."""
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
_BEFORE_A_RULE = re.compile(r"\s\\(addlinespace\[2pt\]|midrule)(?=\n\\(mid|bottom)rule)")
"""A rule needs neither a space nor another rule before it."""
_CAPTION_CHARACTERS = 520
_BELOW_CHARACTERS = 1_500

Part = TypeVar("Part")


def latex(table: ReportTable) -> str:
    label = "tab:" + re.sub(r"[^A-Za-z0-9._-]", lambda found: f"+{ord(found[0]):x}+", table.name)
    whole, table = table, table.for_paper or table
    caption = _caption(table, [with_full_stop(without_advice(each)) for each in (*table.warnings, *whole.warnings)])
    columns, notes = _columns(table)
    # A paper's column will do if no text needs more than about two lines in it, and the page would save no float.
    is_narrow = _total([max(column.least_width, 0.55 * column.body_width) for column in columns]) <= COLUMN_WIDTH
    rooms = (COLUMN_WIDTH, PAGE_WIDTH) if is_narrow else (PAGE_WIDTH,)
    layouts = {room: _floats(columns, len(table.rows), caption, notes, room) for room in rooms}
    room, floats = min(layouts.items(), key=lambda layout: len(layout[1]))

    environment, placement = ("table", "tbp") if room == COLUMN_WIDTH else ("table*", "tp")
    lines = []
    for number, tabulars in enumerate(floats, 1):
        lines += [rf"\begin{{{environment}}}[{placement}]", r"\centering\footnotesize", tabulars.source]
        lettered = [rf"{_raised(letter)}\,{tex(notes[letter])}" for letter in notes if letter in tabulars.letters]
        below = ["\\quad\n".join(lettered), *map(tex, [caption.legend, *(caption.below if number == 1 else [])])]
        if any(below):
            lines += [r"\par\smallskip", r"{\raggedright", *(rf"{line}\par" for line in below if line), "}"]
        lines += [*caption.source(label, number), rf"\end{{{environment}}}"]
    body = _BEFORE_A_RULE.sub("", "\n".join(lines))
    # LaTeX stops if about 50 floats wait for a page, so the file raises both limits that cause this.
    waiting = rf"\extrafloats{{{len(floats)}}}\global\advance\maxdeadcycles by {3 * len(floats)} % room for floats"
    return "\n".join([*opening(body, [r"Needs \usepackage{booktabs}", *caption.comments]), waiting, body, ""])


class _Caption(NamedTuple):
    """Which of a table's notes stand in its caption, which stand under it, and which are only comments."""

    title: str
    text: str
    """The whole caption, with its title."""
    legend: str
    """The notes that explain a symbol. They stand under every part of the table."""
    below: list[str]
    """The notes for which the caption has no room."""
    comments: list[str]

    def source(self, label: str, number: int) -> list[str]:
        """A continued float keeps the table's number. The short caption is the one for a list of tables."""
        if number == 1:
            return [r"\sloppy", rf"\caption[{{{portable(self.title)}}}]{{{tex(self.text)}}}", rf"\label{{{label}}}"]
        title = f"{self.title} (continued)"
        same_number = rf"\sloppy\addtocounter{{table}}{{-1}}\def\theHtable{{\arabic{{table}}.{number}}}"
        return [same_number, rf"\caption[{{{portable(title)}}}]{{{tex(title)}.}}", rf"\label{{{label}:{number}}}"]


def _caption(table: ReportTable, warnings: Sequence[str]) -> _Caption:
    """Warnings are always printed, and notes up to a limit. A column is explained only if the caption has room."""
    cells = [cell for row in (*table.rows, *table.cited) for cell in row]
    comments = [note for note in table.notes if note.startswith("Signature")]
    notes = [with_full_stop(note) for note in table.notes if note.strip() and note not in comments]
    notes = [without_advice(note) if "`harness" in note else note for note in notes]
    said = " ".join([table.caption, *notes]).lower()
    if any(cell.interval for cell in cells) and "interval" not in said:
        notes.append("Brackets hold 95% intervals.")
    if any(cell.best for cell in cells) and "bold" not in said:
        notes.append("The best value of a column is in bold.")

    symbols = tuple({sign for cell in cells for sign in cell.symbol})
    legend = [note for note in dict.fromkeys(notes) if note.startswith(symbols)]
    text, below, left_out = with_full_stop(table.caption), list[str](), []
    for note in dict.fromkeys([*warnings, *(note for note in notes if note not in legend)]):
        if not below and len(text) + len(note) <= _CAPTION_CHARACTERS:
            text += f" {note}"
        elif note in warnings or sum(map(len, below)) + len(note) <= _BELOW_CHARACTERS:
            below.append(note)
        else:
            left_out.append(f"Note: {note}")
    below += ["Further notes are left out for lack of space."] if left_out else []
    for heading in dict.fromkeys(table.header):
        if sentence := with_full_stop(table.explained.get(heading, "")):
            sentence = sentence if sentence.startswith(heading) else f"{heading}: {sentence}"
            if len(text) + len(sentence) <= _CAPTION_CHARACTERS:
                text += f" {sentence}"
            else:
                comments.append(f"Column {sentence}")
    return _Caption(table.caption.rstrip("."), text, " ".join(legend), below, comments + left_out)


class _Box(NamedTuple):
    """The source of a cell, a row or several of them, with its height in lines and the letters of its notes."""

    source: str
    height: float
    letters: frozenset[str] = frozenset()


def _text_width(cell: Cell) -> float:
    return width(cell.text) * (_BOLD if cell.best else 1.0)


def _marks_width(cell: Cell) -> float:
    return width(cell.symbol) + 0.85 * width(cell.warning)


def _after(cell: Cell) -> str:
    """What follows the cell's text in a column of text."""
    return joined(" ", cell.interval, cell.note and f"({cell.note})")


def _line_width(cell: Cell) -> float:
    return _text_width(cell) + _marks_width(cell) + width(_after(cell) and f" {_after(cell)}")


@dataclass(frozen=True)
class _Column:
    heading: str
    cells: Sequence[Cell]
    """As they are printed. So a warning is only the letters of some notes under the table, with commas between."""
    numeric: bool
    width: float = 0.0
    """The room that the column has been given."""

    @cached_property
    def overhang(self) -> float:
        """Marks hang to the right of their numbers, so that the digits stay in line."""
        return max(map(_marks_width, self.cells)) if self.numeric else 0.0

    @cached_property
    def interval_width(self) -> float:
        widest = max(width(cell.interval) for cell in self.cells) if self.numeric else 0.0
        return widest and widest + 0.4

    @cached_property
    def body_width(self) -> float:
        """The width of the cells, if none is wrapped."""
        if not self.numeric:
            return max(map(_line_width, self.cells), default=0.0)
        numbers = max(max(_text_width(cell), width(cell.note)) for cell in self.cells)
        return numbers + self.overhang + self.interval_width

    @property
    def beside_heading(self) -> float:
        """A heading stands over the numbers without their marks, unless it also spans their intervals."""
        return 0.0 if self.interval_width else self.overhang

    @cached_property
    def least_width(self) -> float:
        """With the heading on about two lines, and with long text wrapped."""
        words = self.heading.split()
        halves = (max(width(" ".join(words[:at])), width(" ".join(words[at:]))) for at in range(len(words) + 1))
        heading = min(min(halves) + 0.01, LONGEST_NUMBER) + self.beside_heading
        return max(heading, self.body_width if self.numeric else min(self.body_width, _LEAST_TEXT))

    @property
    def wraps(self) -> bool:
        return self.width < self.body_width - 0.001

    def format(self, room: float, is_last: bool) -> str:
        if not self.numeric:
            return rf"p{{{self.width / room - 0.0005:.3f}\linewidth}}" if self.wraps else "l"
        if self.interval_width:
            return rf"r@{{\hspace{{{self.overhang + 0.4:.2f}em}}}}l"
        gap = "" if is_last else r"\hspace{2\tabcolsep}"
        return rf"r@{{\hspace{{{self.overhang:.2f}em}}{gap}}}" if self.overhang else "r"

    def head(self, is_first: bool, is_last: bool) -> _Box:
        lines = [tex(line, PAGE_WIDTH) for line in _wrapped(self.heading, self.width - self.beside_heading + 0.001)]
        if not self.interval_width:
            return _Box(_stacked(lines, "b", "r" if self.numeric else "l"), len(lines))
        left, right = "@{}" if is_first else "", "@{}" if is_last else ""
        return _Box(rf"\multicolumn{{2}}{{{left}c{right}}}{{{_stacked(lines, 'b', 'c')}}}", len(lines))

    def printed(self, cell: Cell) -> _Box:
        room = (self.width - _marks_width(cell)) / (_BOLD if cell.best else 1.0) if self.wraps else PAGE_WIDTH
        text, marks, after = tex(cell.text, room), tex(cell.symbol) + _raised(cell.warning), tex(_after(cell), room)
        if cell.best:
            text = rf"\textbf{{\boldmath {text}}}" if "$" in text else rf"\textbf{{{text}}}"
        source, height = joined(" ", text + marks, after), 1
        if self.numeric:
            lines = [text + (marks and rf"\rlap{{{marks}}}"), *([tex(cell.note, room)] if cell.note else [])]
            # An interval never starts a row, so its brackets need no protection.
            interval = tex(cell.interval, room).replace("{[}", "[").replace("{]}", "]")
            source, height = _stacked(lines, "t", "r") + (f" & {interval}" if self.interval_width else ""), len(lines)
        elif self.wraps and _line_width(cell) > self.width:  # A note then starts a line of its own.
            source = r"\raggedright " + joined(r"\newline ", text + marks, after)
            height = sum(len(_wrapped(part, room)) for part in (cell.text, _after(cell)) if part)
        return _Box(source, height, frozenset(filter(None, cell.warning.split(","))))


def _raised(letters: str) -> str:
    return letters and rf"\textsuperscript{{\textit{{{letters}}}}}"


def _stacked(lines: Sequence[str], baseline: str, side: str) -> str:
    if len(lines) == 1:
        return lines[0]
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def _columns(table: ReportTable) -> tuple[list[_Column], dict[str, str]]:
    """The columns, and the notes under the table by their letters. Equal notes share a letter."""
    rows = [[*row, *[Cell("")] * (len(table.header) - len(row))] for row in (*table.rows, *table.cited)]
    numeric = [
        (any(row[at].value is not None for row in rows) or {row[at].text for row in rows} == {"–"})
        and all(width(row[at].text) <= LONGEST_NUMBER and len(row[at].interval) < 30 for row in rows)
        for at in range(len(table.header))
    ]
    alphabet = ("".join(letters) for length in count(1) for letters in product(ascii_lowercase, repeat=length))
    letter_of: dict[str, str] = {}

    def printed(cell: Cell, is_number: bool) -> Cell:
        is_long = width(cell.note) > _LONGEST_NOTE if is_number else len(cell.note) > _LONGEST_TEXT
        below = [note for note in dict.fromkeys(map(cleaned, [cell.warning, cell.note if is_long else ""])) if note]
        letter_of.update({note: next(alphabet) for note in below if note not in letter_of})
        text = cleaned(cell.text if len(cell.text) <= _LONGEST_TEXT else f"{cell.text[:_LONGEST_TEXT]}…")
        if is_number and (found := _EXPONENT.fullmatch(text)):
            text = f"{found[1]}×10{(found[2] + found[3]).translate(_RAISED)}"
        note, letters = "" if is_long else cleaned(cell.note), ",".join(letter_of[each] for each in below)
        return replace(cell, text=text, note=note, interval=cleaned(cell.interval), warning=letters)

    cells = [list(map(printed, row, numeric)) for row in rows]
    columns = [_Column(cleaned(name), [row[at] for row in cells], numeric[at]) for at, name in enumerate(table.header)]
    return columns or [_Column("", [Cell("")] * len(rows), False)], {at: note for note, at in letter_of.items()}


def _wrapped(text: str, room: float) -> list[str]:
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


def _panels(columns: Sequence[_Column], room: float) -> list[list[_Column]]:
    """Each repeats the first column, and those of text that follow it, as long as they leave room for the widest."""
    count, widest = 1, max(column.least_width for column in columns)
    while count < len(columns) and not columns[count].numeric:
        if _total([widest, *(column.least_width for column in columns[: count + 1])]) > 0.85 * PAGE_WIDTH:
            break
        count += 1
    keys, rest = columns[:count], columns[count:]
    groups = _evenly(rest, lambda group: _total([column.least_width for column in (*keys, *group)]), room)
    return [_fitted([*keys, *group], room) for group in groups]


def _evenly(parts: Sequence[Part], size: Callable[[Sequence[Part]], float], most: float) -> list[list[Part]]:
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


def _fitted(columns: Sequence[_Column], room: float) -> list[_Column]:
    """Spare room goes first to wrapped text, then to wrapped headings, and then between the columns."""
    widths = [column.least_width for column in columns]
    spare = max(0.0, room - _total(widths))
    wanted = [max(0.0, column.body_width - column.least_width) for column in columns]
    if sum(wanted) > spare:
        # Text that must wrap anyway leaves a little air between the columns.
        given = max(0.0, spare - 0.3 * (len(columns) - 1))
        wanted = [want * given / sum(wanted) for want in wanted]
    widths = [least + want for least, want in zip(widths, wanted, strict=True)]
    headings = [width(column.heading) + column.beside_heading for column in columns]
    unwrapped = [max(own, min(heading, 2 * own)) for own, heading in zip(widths, headings, strict=True)]
    if _total(unwrapped) + 0.3 * len(columns) <= room:
        widths = unwrapped
    return [replace(column, width=own) for column, own in zip(columns, widths, strict=True)]


def _beside(cells: Sequence[_Box]) -> _Box:
    """The last cell may be ragged, and would then take two backslashes for its own."""
    end = r" \tabularnewline" if cells[-1].source.startswith(r"\raggedright") else r" \\"
    return _joined(" & ", cells, end)._replace(height=max(cell.height for cell in cells))


def _joined(separator: str, boxes: Sequence[_Box], end: str = "") -> _Box:
    source, letters = separator.join(box.source for box in boxes), frozenset[str]().union(*(b.letters for b in boxes))
    return _Box(source + end, sum(box.height for box in boxes), letters)


def _floats(
    columns: Sequence[_Column], first_cited: int, caption: _Caption, notes: Mapping[str, str], room: float
) -> list[_Box]:
    """A long panel is split into several tabulars. These share a float if they fit on a page together."""

    def lines_of(text: str, size: float = 1.0) -> float:
        return size * (1 + size * width(text) // (0.95 * room))

    note_lines = {letter: (width(note) + 2) / (0.97 * room) for letter, note in notes.items()}
    general = sum(map(lines_of, [caption.legend, *caption.below]))
    most = _PAGE_LINES - (2.5 if notes else 1.5) - lines_of(f"Table 10: {caption.text}", _CAPTION_SIZE) - general

    def height(boxes: Sequence[_Box]) -> float:
        letters = {letter for box in boxes for letter in box.letters}
        return sum(box.height for box in boxes) + sum(note_lines[letter] for letter in letters)

    tabulars = []
    for panel in _panels(columns, room):
        top, rows = _top(panel, room), _rows(panel, first_cited)
        chunks = _evenly(rows, height, most - top.height)
        tabulars += [_joined("\n", [top, *chunk], "\n\\bottomrule\n\\end{tabular}") for chunk in chunks]
    return [_joined("\n\\par\\medskip\n", group) for group in _evenly(tabulars, height, most)]


def _top(panel: Sequence[_Column], room: float) -> _Box:
    """The start of a tabular, up to its first row. The rules take up about two lines."""
    gap = min(_MOST_GAP, (room - sum(column.width for column in panel)) / max(1, len(panel) - 1))
    formats = "".join(column.format(room, column is panel[-1]) for column in panel)
    header = _beside([column.head(column is panel[0], column is panel[-1]) for column in panel])
    start = [rf"\setlength{{\tabcolsep}}{{{gap / 2 - 0.005:.2f}em}}", rf"\begin{{tabular}}{{@{{}}{formats}@{{}}}}"]
    return _Box("\n".join([*start, r"\toprule", header.source, r"\midrule"]), 2 + header.height)


def _rows(panel: Sequence[_Column], first_cited: int) -> list[_Box]:
    """Rows of several lines need some space between them, unless they are rare. A rule sets off the cited rows."""
    rows = [_beside(row) for row in zip(*(map(column.printed, column.cells) for column in panel), strict=True)]
    if 4 * sum(row.height > 1 for row in rows) > len(rows):
        rows = [_joined(" ", [row, _Box(r"\addlinespace[2pt]", 0.2)]) for row in rows]
    if 0 < first_cited < len(rows):
        rows[first_cited] = _joined("\n", [_Box(r"\midrule", 0), rows[first_cited]])
    return rows
