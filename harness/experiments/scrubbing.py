"""Cutting each path in a name or a message down to its last part, and withholding each address."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from harness.core.secrets import withheld

_ROOT = r"(?:file://|~[\w.-]*|\.\.?|[A-Z]:|[a-z]:(?=\\)|\\)?[/\\]"
_FOLDER = r"""[^/\\\n"|:;]*[^/\\\s"'|:;(\[=][/\\]+"""
"""A folder's name may hold spaces, since a slash shows where it ends."""
_LAST = r"""[^/\\\s"'|:;,()\[\]]+[/\\]?"""
_NO_PORT = r"(?!(?<=:)\d+/)"
_ENDINGS = "py|txt|[ct]sv|jsonl?|xlsx|parquet|toml|gguf|bin|vec|safetensors|gz|zst|bz2|xz"
_RELATIVE_FILE = rf"{_NO_PORT}(?:[\w.~+@-]+[/\\])+[\w.~+@-]+\.(?:{_ENDINGS})\b"
_NOT_IN_A_WORD = r"(?<![\w/\\.~+@\]}<-])"
"""This keeps the path of a URL, and the slash in a hub's name or a fraction."""
_PATH = rf"{_ROOT}(?![/\\\s])(?:(?:{_FOLDER})+{_LAST}|[\w-]+\.\w+)|{_RELATIVE_FILE}"
_HOME = re.compile(r"(?:.*[/\\](?:home|Users)[/\\]+|~)[^/\\]*")
_ADDRESS = re.compile(
    r"""\b(?!file:)[a-z][a-z\d+]*://[^\s"'|<>]*[^\s"'|<>.,;:)]"""
    r"|(?<![\w.+-])[\w.+-]+@(?:[\w-]+\.)+[A-Za-z]{2,}\b|\b\d{1,3}(?:\.\d{1,3}){3}\b(?::\d+)?"
)
"""A URL, an e-mail address or an IP address."""
_NUMBER = re.compile(r"~\d+\b")


class Scrubber:
    """Two paths never get one label, so that two models in folders of one name remain two: best and best~2."""

    def __init__(self, known: Iterable[str] = (), taken: Iterable[str] = ()) -> None:
        """`known` are paths that their form does not give away, such as models/best, which could be a hub's name.

        `taken` are names that are in use, and that no path may become.
        """
        paths = sorted({path for path in known if re.search(r"[/\\].", path)}, key=len, reverse=True)
        literal = [rf"{re.escape(path)}(?![\w/\\-])" for path in paths]
        self._pattern = re.compile(f"{_NOT_IN_A_WORD}(?:{'|'.join([*literal, _PATH])})")
        self._labels: dict[str, dict[str, str]] = {name: {name: name} for name in taken}

    def text(self, text: str) -> str:
        text = self._pattern.sub(self._label, text) if "/" in text or "\\" in text else text
        return _ADDRESS.sub(lambda found: withheld(found[0]), text) if "." in text or "/" in text else text

    def _label(self, match: re.Match[str]) -> str:
        path = match[0].rstrip("/\\")
        last = "home" if _HOME.fullmatch(path) else re.split(r"[/\\]", path)[-1]
        labels = self._labels.setdefault(last, {})
        return labels.setdefault(path, f"{last}~{len(labels) + 1}" if labels else last)


def in_json(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with every text in it changed, keys included."""
    if isinstance(value, Mapping):
        return {change(key): in_json(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [in_json(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def without_paths(text: str) -> str:
    """Equal for a text and for what any archive's scrubber has made of it."""
    return _NUMBER.sub("", Scrubber().text(text))


def has_path(text: str) -> bool:
    return Scrubber().text(text) != text
