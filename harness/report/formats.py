"""Tables as Markdown, LaTeX and CSV, and figures as SVG and PDF. Text stays text in each."""

import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

from harness.data.writing import csv_text
from harness.report.parts import Cell, Figure, ReportTable

_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"},
        **{"†": r"$^\dagger$", "≈": r"$\approx$", "≥": r"$\geq$", "–": "--"},
    }
)
_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "nc-harness",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", text).strip()


def _md(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", _one_line(text))


def _tex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def markdown(table: ReportTable) -> str:
    def line(row: Sequence[Cell]) -> str:
        cells = [
            f"{_md(c.text)}{c.symbol} {c.interval}".strip() + (f" *({_md(c.note)})*" if c.note else "") for c in row
        ]
        return f"| {' | '.join(cells)} |"

    rule = "".join("|--:" if table.numeric(column) else "|---" for column in range(len(table.header))) + "|"
    rows = [line([Cell(name) for name in table.header]), rule, *map(line, (*table.rows, *table.cited))]
    notes = "".join(f"\n- {_md(note)}" for note in table.notes)
    return f"**{_md(table.caption)}**\n\n" + "\n".join(rows) + f"\n{notes}\n"


def latex(table: ReportTable) -> str:
    def line(row: Sequence[Cell]) -> str:
        cells = []
        for column, cell in enumerate(row):
            text, below = _tex(cell.text + cell.symbol), _tex(f"{cell.interval} {cell.note}".strip())
            side = "r" if table.numeric(column) else "l"
            stacked = rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\\{{\scriptsize {below}}}\end{{tabular}}"
            cells.append(stacked if below else text)
        return " & ".join(cells) + r" \\"

    columns = "".join("r" if table.numeric(column) else "l" for column in range(len(table.header)))
    signatures = [note for note in table.notes if note.startswith("Signature")]
    caption = " ".join([f"{table.caption}.", *(note for note in table.notes if note not in signatures)])
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        *(f"% {_one_line(note)}" for note in signatures),
        r"\begin{table*}",
        r"\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        line([Cell(name) for name in table.header]),
        r"\midrule",
        *map(line, table.rows),
        *([r"\midrule", *map(line, table.cited)] if table.cited else []),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{_tex(caption)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def csv(table: ReportTable) -> str:
    records = table.records or [_record(table.header, row) for row in (*table.rows, *table.cited)]
    header = list(dict.fromkeys(key for record in records for key in record))
    return csv_text(header, [[record.get(key) for key in header] for record in records])


def _record(header: Sequence[str], row: Sequence[Cell]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, cell in zip(header, row, strict=True):
        record[name] = cell.text.strip("–") if cell.value is None else cell.value
        record |= {f"{name} low": cell.low, f"{name} high": cell.high} if cell.interval else {}
        record |= {f"{name} note": cell.note} if cell.note else {}
    return record


def images(figure: Figure) -> dict[str, bytes]:
    """The figure by file suffix. No date goes in, so the same scores give the same bytes."""
    import matplotlib.figure

    files = {}
    # A glyph that matplotlib's font lacks is still text in the SVG, and the browser draws it.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type, unused-ignore]
        warnings.filterwarnings("ignore", "Glyph")
        canvas = matplotlib.figure.Figure(figsize=figure.size, layout="constrained")
        figure.draw(canvas)
        for suffix, undated in (("svg", {"Date": None}), ("pdf", {"CreationDate": None})):
            canvas.savefig(buffer := io.BytesIO(), format=suffix, metadata=undated)
            canvas.set_layout_engine("none")  # laid out once is enough
            files[suffix] = buffer.getvalue()
    files["svg"] = re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", b" ", files["svg"])  # XML allows none of these
    return files
