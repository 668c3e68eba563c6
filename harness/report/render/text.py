"""Tables as Markdown and CSV. Text stays text in each."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.core.text import visible
from harness.report.parts import Cell, ReportTable
from harness.tables.writing import csv_text


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def _md(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", one_line(text))


def prose(paragraphs: Sequence[str]) -> str:
    return "\n".join(f"{_md(paragraph)}\n" for paragraph in paragraphs)


def markdown(table: ReportTable) -> str:
    def line(row: Sequence[Cell]) -> str:
        return f"| {' | '.join(map(_markdown_cell, row))} |"

    table = _with_all_columns(table)
    rule = "".join("|--:" if table.numeric(column) else "|---" for column in range(len(table.header))) + "|"
    rows = [line([Cell(name) for name in table.header]), rule, *map(line, (*table.rows, *table.cited))]
    warnings = "".join(f"⚠ {_md(warning)}\n\n" for warning in table.warnings)
    notes = [*table.notes, *(f"{heading}: {sentence}" for heading, sentence in table.explained.items())]
    listed = "".join(f"\n- {_md(note)}" for note in sorted(notes, key=lambda note: note.startswith("Signature")))
    return f"**{_md(table.caption)}**\n\n{warnings}" + "\n".join(rows) + f"\n{listed}\n"


def _with_all_columns(table: ReportTable) -> ReportTable:
    """The first column of each further table only repeats the rows' names."""
    for more in table.more:
        table = replace(
            table,
            header=[*table.header, *more.header[1:]],
            rows=[[*row, *further[1:]] for row, further in zip(table.rows, more.rows, strict=True)],
            cited=[[*row, *(Cell("") for _ in more.header[1:])] for row in table.cited],
            notes=[*table.notes, *more.notes],
            explained={**table.explained, **more.explained},
        )
    return table


def _markdown_cell(cell: Cell) -> str:
    text = f"**{_md(cell.text)}**" if cell.best else _md(cell.text)
    parts = [text + _md(cell.symbol), cell.interval, cell.note and f"*({_md(cell.note)})*"]
    return " ".join(filter(None, [*parts, cell.warning and f"⚠ {_md(cell.warning)}"]))


def csv(table: ReportTable) -> str:
    """Excel reads UTF-8 only after a byte order mark. A file in ASCII needs none, and is spared it."""
    records = table.records or csv_records(table)
    header = list(dict.fromkeys(key for record in records for key in record))
    rows = [[record.get(key) for key in header] for record in records]
    text = csv_text(
        list(map(visible, header)), [[visible(v) if isinstance(v, str) else v for v in row] for row in rows]
    )
    return text if text.isascii() else f"\ufeff{text}"


def csv_records(table: ReportTable) -> list[dict[str, Any]]:
    return [_record(table.csv_header or table.header, row) for row in (*table.rows, *table.cited)]


def _record(header: Sequence[str], row: Sequence[Cell]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, shown in zip(header, row, strict=True):
        cell = shown.for_csv or shown
        record[name] = cell.text.strip("–") if cell.value is None else cell.value
        record |= {f"{name} low": cell.low, f"{name} high": cell.high} if cell.interval else {}
        record |= {f"{name} note": cell.note} if cell.note else {}
        record |= {f"{name} warning": shown.warning} if shown.warning else {}
    return record


def with_constant_in_caption(table: ReportTable, heading: str) -> ReportTable:
    """If a column says the same in every row, the caption says it instead. The CSV keeps the column."""
    at = table.header.index(heading)
    if len(texts := {row[at].text for row in table.rows}) != 1:
        return table
    return replace(
        table,
        caption=f"{table.caption}: {texts.pop()}",
        header=[*table.header[:at], *table.header[at + 1 :]],
        rows=[[*row[:at], *row[at + 1 :]] for row in table.rows],
        records=table.records or csv_records(table),
    )
