"""Results as tables in a notebook."""

from collections.abc import Mapping
from html import escape
from typing import Any, ClassVar

_MOST_ROWS = 60
_LEFT_OUT = ("signature", "digits")


class Shown:
    """Jupyter shows some keys of an object's `to_json()`, or else all of them. Empty ones are left out."""

    _shown: ClassVar[tuple[str, ...]] = ()

    def _repr_html_(self) -> str:
        found = self.to_json()  # type: ignore[attr-defined]
        return _html({key: found[key] for key in self._shown or found if found.get(key) not in (None, [], {}, "")})


def _html(value: Any) -> str:
    """Records stand in one table with a column for each key. A user's text stays text."""
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 1 else f"{value:.3g}"
    if not isinstance(value, Mapping | list | tuple):
        return "" if value is None else escape(str(value)).replace("$", "<span>$</span>")  # Two would start a formula.
    rows = list(value.items()) if isinstance(value, Mapping) else [(None, each) for each in value]
    rows, more = rows[:_MOST_ROWS], f"and {len(rows) - _MOST_ROWS:,} more" if len(rows) > _MOST_ROWS else ""
    if not all(isinstance(each, Mapping) for _, each in rows):
        body = "".join(_row(name, [each]) for name, each in rows)
    else:
        keys = [key for key in dict.fromkeys(key for _, each in rows for key in each) if key not in _LEFT_OUT]
        body = "".join(_row(name, [each.get(key) for key in keys]) for name, each in rows)
        body = _row("" if isinstance(value, Mapping) else None, keys, "th") + body
    return f"<table>{body}</table>{more}" if rows else ""


def _row(name: Any, cells: list[Any], tag: str = "td") -> str:
    first = "" if name is None else f"<th>{_html(name)}</th>"
    return f"<tr>{first}" + "".join(f'<{tag} style="text-align:left">{_html(cell)}</{tag}>' for cell in cells) + "</tr>"
