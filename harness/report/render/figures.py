"""Figures as SVG and PDF, and their three layouts: a row for each system, a plane with a key, and a heat map.

Places are given in inches from the top left corner. Each figure works out its own layout from the widths of its texts,
because matplotlib's automatic layout takes longer than the drawing.
"""

import io
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from harness.core.text import has_chinese, one_line
from harness.report.parts import Figure

COLUMN, PAGE = 3.03, 6.3
"""The widths of a column and of a page's text in an ACL paper."""
TALLEST = 9.0
"""The height of a page, less some room for the caption."""
POINTS = 7
"""The size of all type."""
LINE, MARGIN = 0.115, 0.04
"""The height of a line of text, and the white space around a figure."""
TICKS = 0.19
"""The height of the ticks under an axis, with their numbers."""
BLUE, VERMILION = "#0072B2", "#D55E00"
COLOURS = (BLUE, VERMILION, "#009E73", "#CC79A7", "#000000", "#E69F00", "#56B4E9")
"""Okabe and Ito's colours, which colour-blind readers can tell apart. Their yellow is too pale on white."""

_MOST_LINES = 4
_BREAKS = (r"(?<= )(?=\()", r"(?<= )", r"(?<=[-/_:])", r"")
"""Where a line may end, from best to worst: before a bracket, at a space, after a hyphen or the like, and anywhere."""
_SHAPES = "os^DvPX<>*h"
_DASHES = ("-", "--", "-.", ":")
_SAMPLE, _GAP, _ABOVE = 0.28, 0.12, 0.05
_HEIGHT, _PLANE_RIGHT = 1.7, 0.15
MOST_ROWS = 60
_PADDING, _BETWEEN_PANELS, _RIGHT = 0.02, 0.2, 0.12
_LEAST_PANEL, _LEAST_FOR_PANELS, _LEAST_FOR_NAMES = 0.65, 1.2, 1.1
_MOST_BREAKS_IN_A_COLUMN = 16
_BAR, _WIDEST_NAME, _LEAST_GRID = 0.08, 1.4, 1.8

_STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "nc-harness",
    "pdf.fonttype": 42,
    "font.size": POINTS,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.0,
    "lines.markeredgewidth": 0.8,
    **{f"{axis}tick.major.{key}": value for axis in "xy" for key, value in (("size", 2.5), ("width", 0.6), ("pad", 2))},
}
_CHINESE_FONTS = {
    "NotoSansCJK-Regular": ("Noto Sans CJK SC", "Noto Sans CJK JP"),
    "NotoSansCJKsc-Regular": ("Noto Sans CJK SC",),
    "NotoSansSC-Regular": ("Noto Sans SC",),
    "wqy-microhei": ("WenQuanYi Micro Hei",),
    "wqy-zenhei": ("WenQuanYi Zen Hei",),
    "DroidSansFallbackFull": ("Droid Sans Fallback",),
    "Hiragino Sans GB": ("Hiragino Sans GB",),
    "Arial Unicode": ("Arial Unicode MS",),
    "msyh": ("Microsoft YaHei",),
    "simhei": ("SimHei",),
}
"""The font families in each file, by the file's name. Before 3.11, matplotlib reads only a file's first family."""

_Texts = Sequence[str]
_Entries = Sequence[tuple[str, "Mark"]]


def images(figure: Figure) -> tuple[dict[str, bytes], str]:
    """The files by their suffix, and a warning if the PDF cannot show something.

    No date goes in, so the same scores give the same bytes.
    """
    files, missing = _render(figure, {})
    if missing and (font := _chinese_font()):
        # Type 42 is for TrueType fonts alone, and Noto Sans CJK is not one. Type 3 embeds the outlines of any font.
        files, missing = _render(figure, {"font.family": ["sans-serif", font], "pdf.fonttype": 3})
    if not missing:
        return files, ""
    listed = " ".join(each if each.isprintable() else f"U+{ord(each):04X}" for each in missing[:8])
    remedy = (
        "Install the font Noto Sans CJK (on Debian or Ubuntu, the package fonts-noto-cjk) and write the report again."
        if has_chinese(missing) and not _chinese_font()
        else "The SVG file keeps them as text, so convert that file, or use a name without them."
    )
    return files, f"The PDF of this figure shows boxes for characters that its fonts lack ({listed}). {remedy}"


def _render(figure: Figure, style: dict[str, Any]) -> tuple[dict[str, bytes], str]:
    """The files, and the characters that the fonts lack. A user's own matplotlib settings have no effect."""
    import matplotlib.figure
    import matplotlib.style

    files = {}
    with matplotlib.style.context(["default", _STYLE | style]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        canvas = matplotlib.figure.Figure(figsize=figure.size)
        figure.draw(canvas)
        for suffix, undated in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
            canvas.savefig(buffer := io.BytesIO(), format=suffix, metadata=undated)
            files[suffix] = buffer.getvalue()
    files["svg"] = re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", b" ", files["svg"])  # XML allows none of these.
    codes = (code for warning in caught for code in re.findall(r"^Glyph (\d+)", str(warning.message)))
    return files, "".join(chr(int(code)) for code in dict.fromkeys(codes))


@cache
def _chinese_font() -> str | None:
    """This searches the files, because matplotlib's own list misses a font installed after its first use."""
    from matplotlib import font_manager

    paths = {Path(path).stem: path for path in sorted(font_manager.findSystemFonts())}
    for stem, families in _CHINESE_FONTS.items():
        if stem in paths:
            font_manager.fontManager.addfont(paths[stem])
            known = set(font_manager.get_font_names())
            if family := next((each for each in families if each in known), None):
                return family
    return None


@dataclass(frozen=True)
class Mark:
    colour: str
    shape: str = "none"
    dash: str = "none"
    fill: str | None = None
    """The colour inside the shape, if it is not that of its edge."""
    size: float = 3.5

    @classmethod
    def of_series(cls, at: int, *, as_line: bool = False) -> "Mark":
        """Neighbours differ in colour, shape and dash, and the first 77 series all differ in colour or shape."""
        colour, shape = COLOURS[at % len(COLOURS)], _SHAPES[at % len(_SHAPES)]
        return cls(colour, shape, _DASHES[at % len(_DASHES)], size=3) if as_line else cls(colour, shape, fill="none")

    @property
    def style(self) -> dict[str, Any]:
        """The arguments of a matplotlib line."""
        shape = {"marker": self.shape, "markersize": self.size, "markerfacecolor": self.fill or self.colour}
        return {"color": self.colour, "linestyle": self.dash, **shape}


class Key:
    """Marks with their names, in as many columns as fit across a figure. It has the first `count` entries."""

    def __init__(self, entries: _Entries, across: float, tallest: float = TALLEST) -> None:
        room = across - 2 * MARGIN
        names = wrap_names([name for name, _ in entries], room - _SAMPLE)
        self._step = _SAMPLE + _GAP + _widest(names)
        columns = max(1, int((room + _GAP) / self._step))
        named = [(lines, mark) for lines, (_, mark) in zip(names, entries, strict=True)]
        rows = [named[at : at + columns] for at in range(0, len(named), columns)]
        heights = [LINE * max(len(lines) for lines, _ in row) + 0.02 for row in rows]
        fitting = sum(_ABOVE + bottom <= tallest for bottom in accumulate(heights))
        self._rows, self._heights = rows[:fitting], heights[:fitting]
        self.count = sum(map(len, self._rows))
        self.height = sum(self._heights) + (_ABOVE if entries else 0)

    def draw(self, figure: Any, top: float) -> None:
        from matplotlib.lines import Line2D

        top += _ABOVE
        for row, height in zip(self._rows, self._heights, strict=True):
            for column, (lines, mark) in enumerate(row):
                left, middle = MARGIN + column * self._step, figure.get_figheight() - top - LINE / 2
                sample = [left, left + 0.11, left + 0.22], [middle] * 3
                figure.add_artist(Line2D(*sample, markevery=[1], transform=figure.dpi_scale_trans, **mark.style))
                write(figure, left + _SAMPLE, top, lines)
            top += height


def row_chart(
    rows: _Texts, panels: _Texts, axis: str, key: _Entries, notes: _Texts = (), ranks: _Texts = ()
) -> "RowChart":
    """Named rows with panels to their right. It is a column wide if the names stay easy to read, and else a page wide.

    `panels` are headings, `axis` is what they measure, and each of `ranks` stands before a name and ends in a space.
    """
    if COLUMN - _for_panels(len(panels)) >= _LEAST_FOR_NAMES:
        narrow = RowChart(COLUMN, rows, panels, axis, key, notes, ranks)
        breaks = [len(lines) - 1 for lines in narrow.names]
        fits = narrow.count == min(len(rows), MOST_ROWS)
        if fits and max(breaks, default=0) < 3 and sum(breaks) <= _MOST_BREAKS_IN_A_COLUMN:
            return narrow
    return RowChart(PAGE, rows, panels, axis, key, notes, ranks)


def _for_panels(count: int) -> float:
    return max(_LEAST_FOR_PANELS, count * (_LEAST_PANEL + _BETWEEN_PANELS) - _BETWEEN_PANELS) + _RIGHT


class RowChart:
    """The first `count` of `row_chart`'s rows, which are as many as fit on a page."""

    def __init__(
        self, across: float, rows: _Texts, panels: _Texts, axis: str, key: _Entries, notes: _Texts, ranks: _Texts
    ) -> None:
        self._key, self._ranks, self._panels = Key(key, across), ranks, len(panels)
        self._indent = MARGIN + max(map(width, ranks[:MOST_ROWS]), default=0)
        names = wrap_names(rows[:MOST_ROWS], across - _for_panels(len(panels)) - self._indent - 0.1)
        self._left = self._indent + _widest(names) + 0.1
        room = across - self._left - _RIGHT
        self._panel = (room + _BETWEEN_PANELS) / len(panels) - _BETWEEN_PANELS
        self._headings = wrap_names(panels, self._panel + 0.15) if any(panels) else []
        self._axis = wrap(axis, room + _RIGHT)
        self._notes = [line for note in notes for line in wrap(note, across - 2 * MARGIN)]
        self._top = MARGIN + max((LINE * len(lines) + 0.03 for lines in self._headings), default=0)

        below = TICKS + LINE * (len(self._axis) + len(self._notes)) + self._key.height + 2 * MARGIN
        padding = _PADDING if len(names) > 20 else 3 * _PADDING
        edges = list(accumulate((LINE * len(lines) + padding for lines in names), initial=0.0))
        self.count = max(1, sum(self._top + edge + below + LINE <= TALLEST for edge in edges[1:]))
        self.names, self._edges = names[: self.count], edges[: self.count + 1]
        self.middles = [(upper + lower) / 2 for upper, lower in pairwise(self._edges)]
        """Where each row lies on the vertical axis of the panels, which counts in inches."""
        self.left_out = ""
        """A sentence for the caption, if some rows do not fit. The figure itself says so too."""
        if self.count < len(rows):
            self.left_out = f"Only the first {self.count} of {len(rows):,} rows are shown."
            self._notes.append(self.left_out)
        self.size = across, self._top + self._edges[-1] + below + (LINE if self.left_out else 0)

    def draw(self, figure: Any) -> list[Any]:
        """Draw all but the data, and return the panels."""
        from matplotlib.collections import PolyCollection

        across, high = self.size
        upper = high - self._top
        stripes = [
            [(0, upper - start), (across, upper - start), (across, upper - end), (0, upper - end)]
            for start, end in list(pairwise(self._edges))[::2]
        ]
        figure.add_artist(PolyCollection(stripes, fc="#f2f2f2", lw=0, zorder=-1, transform=figure.dpi_scale_trans))
        for at, (lines, middle) in enumerate(zip(self.names, self.middles, strict=True)):
            top = self._top + middle - LINE * len(lines) / 2
            rank = self._ranks[at] if self._ranks else ""
            write(figure, self._indent - width(rank), top, [rank + lines[0]])
            write(figure, self._indent, top + LINE, lines[1:])

        lefts = [self._left + at * (self._panel + _BETWEEN_PANELS) for at in range(self._panels)]
        for left, lines in zip(lefts, self._headings, strict=False):
            write(figure, left + self._panel / 2, self._top - 0.03 - LINE * len(lines), lines, "center")
        top = self._top + self._edges[-1] + TICKS
        write(figure, (self._left + across - _RIGHT) / 2, top, self._axis, "center")
        self._key.draw(figure, top := top + LINE * len(self._axis))
        write(figure, MARGIN, top + self._key.height + MARGIN, self._notes)
        return [self._add_panel(figure, left) for left in lefts]

    def _add_panel(self, figure: Any, left: float) -> Any:
        down = self._edges[-1]
        axes = figure.add_axes(fractions(figure, left, self._top, self._panel, down), facecolor="none")
        axes.set_ylim(down, 0)
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x", color="#d9d9d9", linewidth=0.4)
        axes.locator_params(axis="x", nbins=max(2, min(8, int(self._panel / 0.36))), steps=[1, 2, 5, 10])
        return axes


class Plane:
    """A horizontal and a vertical axis, with a key below."""

    def __init__(self, title: str, x: str, y: str, key: _Entries) -> None:
        self._title, self._x = wrap_names([title, x], COLUMN - 0.7)
        [self._y] = wrap_names([y], _HEIGHT)
        self._top = MARGIN + LINE * len(self._title) + 0.06
        self._bottom = self._top + _HEIGHT + TICKS + LINE * len(self._x)
        room = TALLEST - self._bottom - MARGIN
        across = COLUMN if Key(key, COLUMN).height <= room / 2 else PAGE
        self._key = Key(key, across, room)
        self.count = self._key.count
        """How many entries of the key fit on a page."""
        self.size = across, self._bottom + self._key.height + MARGIN

    def axes(self, figure: Any) -> Any:
        axes = figure.add_axes(fractions(figure, 0.5, self._top, self.size[0] - 0.5 - _PLANE_RIGHT, _HEIGHT))
        axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
        return axes

    def finish(self, figure: Any, axes: Any) -> None:
        """Add the texts. The data must be drawn first, because it decides how wide the numbers on the left are."""
        numbers = axes.yaxis.get_major_formatter().format_ticks(axes.yaxis.get_majorticklocs())
        left = MARGIN + LINE * len(self._y) + min(1.2, max(map(width, numbers), default=0)) + 0.12
        across = self.size[0] - left - _PLANE_RIGHT
        axes.set_position(fractions(figure, left, self._top, across, _HEIGHT))
        middle = min(left + across / 2, self.size[0] / 2 + 0.3)
        write(figure, middle, MARGIN, self._title, "center")
        write(figure, middle, self._top + _HEIGHT + TICKS, self._x, "center")
        write_upwards(figure, MARGIN, self._top + _HEIGHT / 2, self._y)
        self._key.draw(figure, self._bottom)


class HeatMap:
    """A probe's table of values as a grid of colours, with its scale below."""

    def __init__(self, plot: Mapping[str, Any]) -> None:
        self._plot = plot
        self._title, self._x, self._scale = wrap_names([plot["title"], plot["x"], plot["scale"]], COLUMN - 0.2)
        self._rows = wrap_names(plot["rows"], _WIDEST_NAME, 2)
        self._columns = wrap_names(plot["columns"], _WIDEST_NAME, 2)
        self._y = wrap_names([plot["y"]], _LEAST_GRID)[0] if plot["y"] else []
        self._left = MARGIN + LINE * len(self._y) + _widest(self._rows) + 0.1
        numbered = all(isinstance(each, int) for each in plot["columns"])
        thickness = LINE * max(map(len, self._columns), default=1)
        fits = numbered or thickness * len(self._columns) <= COLUMN - self._left - _RIGHT
        across = COLUMN if fits else PAGE
        self._cell_width = (across - self._left - _RIGHT) / max(1, len(self._columns))
        self._upright = not numbered and _widest(self._columns) + 0.04 > self._cell_width
        """Whether the columns' names read upwards, because they are too wide to stand side by side."""
        name_width = thickness if self._upright else _widest(self._columns) + 0.03
        self._column_step = math.ceil(name_width / self._cell_width)
        self._names_height = (_widest(self._columns) if self._upright else thickness) + 0.08

        self._top = MARGIN + LINE * len(self._title) + 0.05
        below = self._names_height + LINE * (len(self._x) + len(self._scale)) + 0.1 + _BAR + TICKS + MARGIN
        row_height = LINE * max(map(len, self._rows), default=1)
        wanted = row_height * len(self._rows)
        if all(isinstance(each, int) for each in plot["rows"]):
            wanted = min(wanted, COLUMN)
        self._height = min(max(wanted, _LEAST_GRID), TALLEST - self._top - below)
        self._row_step = max(1, math.ceil(row_height * len(self._rows) / self._height - 1e-9))
        self.size = across, self._top + self._height + below
        steps = {"row": self._row_step, "column": self._column_step}
        self.left_out = " ".join(f"One {what} in {step} is named." for what, step in steps.items() if step > 1)

    def draw(self, figure: Any) -> None:
        from matplotlib import colormaps

        values = np.ma.masked_invalid(np.array(self._plot["values"], dtype=float, ndmin=2))
        low, high = (values.min(), values.max()) if values.count() else (0, 0)
        if signed := self._plot.get("signed"):
            low, high = min(low, -high), max(high, -low)
        if low == high:
            low, high = low - 1, high + 1
        colours = colormaps["RdBu_r" if signed else "viridis"].with_extremes(bad="#d9d9d9")
        style = {"cmap": colours, "vmin": low, "vmax": high, "aspect": "auto", "interpolation": "none"}
        across = self.size[0] - self._left - _RIGHT
        grid = figure.add_axes(fractions(figure, self._left, self._top, across, self._height))
        grid.set_axis_off()
        if values.size:
            grid.imshow(values, **style)
        top = self._write_names(figure) + 0.1
        bar = figure.add_axes(fractions(figure, self.size[0] / 2 - 1, top, 2, _BAR))
        bar.imshow([np.linspace(low, high, 128)], extent=(low, high, 0, 1), **style)
        bar.yaxis.set_visible(False)
        bar.spines["left"].set_visible(False)
        bar.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        write(figure, self.size[0] / 2, top + _BAR + TICKS, self._scale, "center")

    def _write_names(self, figure: Any) -> float:
        """Returns where the texts under the grid end."""
        write(figure, self.size[0] / 2, MARGIN, self._title, "center")
        write_upwards(figure, MARGIN, self._top + self._height / 2, self._y)
        for at, lines in list(enumerate(self._rows))[:: self._row_step]:
            middle = self._top + (at + 0.5) * self._height / len(self._rows)
            write(figure, self._left - 0.04, middle - LINE * len(lines) / 2, lines, "right")
        top = self._top + self._height + 0.04
        for at, lines in list(enumerate(self._columns))[:: self._column_step]:
            middle = self._left + (at + 0.5) * self._cell_width
            if self._upright:
                write_upwards(figure, middle - LINE * len(lines) / 2, top + _widest([lines]) / 2, lines)
            else:
                write(figure, middle, top, lines, "center")
        top += self._names_height - 0.04
        middle = min((self._left + self.size[0] - _RIGHT) / 2, self.size[0] - MARGIN - _widest([self._x]) / 2)
        write(figure, middle, top, self._x, "center")
        return top + LINE * len(self._x)


@cache
def _advance(character: str) -> float:
    """The character's width in the font that comes with matplotlib. A Chinese character is a square in any font."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    if unicodedata.east_asian_width(character) in "WF":
        return POINTS / 72
    font = FontProperties(family=["DejaVu Sans"], size=POINTS)
    with warnings.catch_warnings(action="ignore"):  # A missing character is reported when the figure is drawn.
        framed, frame = (
            text_to_path.get_text_width_height_descent(text, font, False)[0] for text in (f"|{character}|", "||")
        )
    return float(framed - frame) / 72


def width(text: str) -> float:
    return sum(map(_advance, text))


def _widest(names: list[list[str]]) -> float:
    return max((width(line) for lines in names for line in lines), default=0)


def wrap(text: object, room: float) -> list[str]:
    """Lines that fit the room, broken at the best kind of place that will do."""
    lines = [""]
    for piece in _pieces(one_line(text), room, _BREAKS):
        if width((lines[-1] + piece).rstrip()) > room:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines if line.strip()]


def _pieces(text: str, room: float, breaks: Sequence[str]) -> list[str]:
    if not breaks or width(text.rstrip()) <= room:
        return [text]
    return [piece for part in re.split(breaks[0], text) for piece in _pieces(part, room, breaks[1:])]


def wrap_names(names: Sequence[object], room: float, most_lines: int = _MOST_LINES) -> list[list[str]]:
    """A very long name loses its middle to an ellipsis. Names that would then look the same are numbered."""
    whole = [wrap(name, room) or [""] for name in names]
    kept = (most_lines + 1) // 2
    cut = [
        [*lines[:kept], "…", *lines[kept - most_lines :]] if len(lines) > most_lines + 1 else lines for lines in whole
    ]
    alike = Counter(map(tuple, cut))
    for at, (lines, full) in enumerate(zip(cut, whole, strict=True), 1):
        if lines is not full and alike[tuple(lines)] > 1:
            lines[kept] = f"… (no. {at}) …"
    return cut


def write(figure: Any, left: float, top: float, lines: Sequence[str], align: str = "left") -> None:
    """`left` is where the lines start, or their middle or end if `align` is "center" or "right"."""
    for at, line in enumerate(lines):
        baseline = figure.get_figheight() - top - (at + 0.78) * LINE
        figure.text(left, baseline, line, ha=align, transform=figure.dpi_scale_trans)


def write_upwards(figure: Any, left: float, middle: float, lines: Sequence[str]) -> None:
    """The name of a vertical axis, centred on the height `middle`."""
    for at, line in enumerate(lines):
        place = left + (at + 0.78) * LINE, figure.get_figheight() - middle
        figure.text(*place, line, ha="center", rotation=90, rotation_mode="anchor", transform=figure.dpi_scale_trans)


def fractions(figure: Any, left: float, top: float, across: float, down: float) -> tuple[float, float, float, float]:
    """A rectangle as matplotlib takes it."""
    wide, high = figure.get_size_inches()
    return left / wide, 1 - (top + down) / high, across / wide, down / high
