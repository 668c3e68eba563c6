"""Values, tables, scores and costs as text for a terminal."""

import json
import sys
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from textwrap import wrap
from typing import TYPE_CHECKING, Any

from harness.core.money import Cost, Forecast
from harness.core.records import ISOMORPHIC, JUDGE, NONISOMORPHIC, Score
from harness.core.text import joined, one_line, visible

if TYPE_CHECKING:
    from harness.report.parts import Cell, ReportTable

SPENT = "Spent by this command:"


def printable(text: str) -> str:
    """The text with every character spelled out that could steer the terminal, or that its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)


def shortened(text: str, longest: int = 100) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."


def in_words(value: Any) -> str:
    """A stored value without Python's spelling. A text is quoted only where its white space would be lost."""
    if value is None:
        return "not set"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, str):
        return value if value and value == one_line(value) else json.dumps(value, ensure_ascii=False)
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {part_in_words(part)}" for key, part in value.items()) or "empty"
    if isinstance(value, list | tuple):
        return ", ".join(map(part_in_words, value)) or "empty"
    return str(value)


def part_in_words(value: Any) -> str:
    """A value that stands among others. If it has parts of its own, brackets keep them together."""
    return f"({in_words(value)})" if isinstance(value, Mapping | list | tuple) else in_words(value)


def table(rows: Sequence[Sequence[Any]]) -> str:
    """Columns are as wide as the terminal shows them, where a Chinese character takes two places."""
    from rich.cells import cell_len

    cells = [[printable(one_line(cell if isinstance(cell, str) else in_words(cell))) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = [[cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)] for row in cells]
    return "\n".join("  ".join(row).rstrip() for row in padded)


def plain_table(source: "ReportTable", width: int = 0) -> str:
    """One of the report's tables, with the sentences that explain its columns and its notes. `width` wraps them."""
    rows = [list(source.header), *(list(map(_cell_text, row)) for row in source.rows)]
    explained = [f"{heading}: {sentence}" for heading, sentence in source.explained.items()]
    above, below = [source.caption, *source.warnings], [*explained, *source.notes]
    if width:
        rows = _wrapped(rows, width)
        above, below = ([line for each in texts for line in wrap(each, width)] for texts in (above, below))
    return "\n".join([*above, table(rows), *below])


def _wrapped(rows: Sequence[Sequence[str]], width: int) -> list[list[str]]:
    """The widest columns give way, and their cells go on in further lines."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    most = next((n for n in range(max(widths), 9, -1) if sum(min(n, each) + 2 for each in widths) <= width + 2), 10)
    return [list(line) for row in rows for line in zip_longest(*(wrap(cell, most) for cell in row), fillvalue="")]


def _cell_text(cell: "Cell") -> str:
    remarks = joined("; ", cell.note, cell.warning)
    return joined(" ", cell.text + cell.symbol, cell.interval, remarks and f"({remarks})")


def score_title(name: str) -> str:
    """A score's name, with the mark that it has if a model gave it, or if it only follows a paper's description."""
    if name == JUDGE:
        return f"{name} (model-labelled)"
    return f"{name} (after the paper)" if name in (ISOMORPHIC, NONISOMORPHIC) else name


def interval(value: float, low: float, high: float, items: int, digits: int = 2) -> str:
    """A figure with its interval. One item alone gives no interval."""
    return f"{value:.{digits}f}" + ("" if items == 1 else f" [{low:.{digits}f}, {high:.{digits}f}]")


def with_interval(score: Score, digits: int | None = None) -> str:
    return interval(score.value, score.low, score.high, len(score.per_item), digits or score.digits)


def describe_forecast(forecast: Forecast) -> str:
    lines = [f"Cost: {forecast}.", *price_lines(forecast.likely)]
    lines += [f"The likely figure assumes that {assumption}." for assumption in forecast.assumptions]
    return "\n".join([*lines, *how_to_price(forecast.likely)])


def with_judge(cost: Cost | None, judge_cost: Cost | None) -> str:
    """The cost of a run's answers and of its judge, short enough for a table's cell."""
    return str(cost or "-") + (f", judge {judge_cost}" if judge_cost and judge_cost.usd != 0 else "")


def price_lines(*costs: Cost | None) -> list[str]:
    return [f"Prices: {label}." for label in dict.fromkeys(label for cost in costs if cost for label in cost.prices)]


def how_to_price(cost: Cost) -> list[str]:
    from harness.models.budget import HOW_TO_SET

    hint = f"To give a model's price for a million tokens, add {HOW_TO_SET}."
    return [f"{hint} For a judge, set judge.price.input and judge.price.output."] if cost.unpriced else []
