"""The report as one page that needs no other file and no network."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from harness.analysis.ranking import Board
from harness.core.text import visible
from harness.core.version import __version__
from harness.report.parts import Section
from harness.report.sections.explorer import ExplorerData, pairs_data
from harness.report.sections.findings import finding


@dataclass(frozen=True)
class Chapter:
    """A leaderboard with all that belongs under it."""

    board: Board
    section: Section
    probes: Sequence[Section]
    explorer: ExplorerData | None


@dataclass(frozen=True)
class Contents:
    chapters: Sequence[Chapter]
    others: Sequence[Section]
    """The sections that follow the leaderboards."""
    methods: Sequence[str]
    """The paragraphs of the methods."""


def page(contents: Contents, files: Mapping[str, Any], figure_warnings: Mapping[str, str]) -> str:
    """`files` holds the figures' SVG. `figure_warnings` are by the name of the figure."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("page")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["with_code"] = _with_code
    environment.globals |= {
        "svg": lambda figure: Markup(base64.b64encode(files[f"{figure.name}.svg"]).decode()),
        "figure_warnings": figure_warnings,
    }
    return environment.get_template("index.html").render(
        contents=contents,
        findings=[finding(chapter.board) for chapter in contents.chapters],
        explorers=[chapter.explorer for chapter in contents.chapters if chapter.explorer],
        pairs_data=pairs_data,
        version=__version__,
    )


def _shown(value: object) -> object:
    """Every text on the page has its control characters spelled out."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _with_code(text: str) -> Markup:
    """A message in which the commands between backticks are set as code."""
    parts = re.split(r"`(harness [^`]*)`", visible(text))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))
