"""The report's page as HTML, and its tables as Markdown and CSV. A user's text stays text in each."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from harness.core.text import joined, one_line, visible
from harness.core.version import __version__
from harness.report.methods.prose import in_words
from harness.report.parts import Cell, ReportTable
from harness.tables.writing import csv_text


def page(files: Mapping[str, Any], **contents: Any) -> bytes:
    """A page that needs no other file and no network. `files` has the figures' SVG, and `contents` fill index.html."""

    def svg(name: str) -> Markup:
        return Markup(base64.b64encode(files[f"{name}.svg"]).decode())

    written = io.BytesIO()  # Piece by piece, since each copy of a large page takes tens of megabytes.
    written.writelines(part.encode() for part in _template().generate(**contents, svg=svg, version=__version__))
    return written.getvalue()


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"with_code": _with_code, "in_words": in_words}
    return environment.get_template("index.html")


def _shown(value: object) -> object:
    """Every text has its control characters spelled out."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _with_code(text: str) -> Markup:
    """A message in which the commands between backticks are set as code."""
    parts = re.split(r"`(harness [^`]*)`", visible(text))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))


def markdown(table: ReportTable) -> str:
    table = _with_all_columns(table)
    cells = [list(map(Cell, table.header)), *table.rows, *table.cited]
    rows = [f"| {' | '.join(map(_markdown_cell, row))} |" for row in cells]
    rows.insert(1, "".join("|--:" if numeric else "|---" for numeric in table.numeric_columns) + "|")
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
    note, warning = cell.note and f"*({_md(cell.note)})*", cell.warning and f"⚠ {_md(cell.warning)}"
    return joined(" ", text + _md(cell.symbol), cell.interval, note, warning)


def prose(paragraphs: Sequence[str]) -> str:
    return "\n".join(f"{_md(paragraph)}\n" for paragraph in paragraphs)


def _md(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", one_line(text))


def csv(table: ReportTable) -> str:
    """Excel reads UTF-8 only after a byte order mark. A file in ASCII needs none, and is spared it."""
    records = table.to_records()
    header = list(dict.fromkeys(key for record in records for key in record))
    text = csv_text(list(map(visible, header)), [[_shown(record.get(key)) for key in header] for record in records])
    return text if text.isascii() else f"\ufeff{text}"
