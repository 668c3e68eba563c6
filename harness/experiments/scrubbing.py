"""Cutting each path in a name or a message down to its last part, and withholding each address."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from harness.core.secrets import withheld
from harness.core.text import HAN

_LETTER = rf"[^\W{HAN}]"
"""Chinese has no spaces, so a path or an address may stand right beside one of its characters."""
_STOPS = "。，；：！？、（）“”"
_ROOT = r"(?:file://|~[\w.-]*|\.\.?|[A-Z]:|[a-z]:(?=\\)|\\)?[/\\]"
_FOLDER = rf"""(?:(?!\.[a-z]*,?\s[a-z])[^/\\\n"|:;{_STOPS}])*[^/\\\s"'|:;(\[={_STOPS}][/\\]+"""
"""A folder's name may hold spaces, since a slash shows where it ends. It stops where a file's name has ended."""
_LAST = rf"""[^/\\\s"'|:;,()\[\]{_STOPS}]+[/\\]?"""
_NO_PORT = r"(?!(?<=:)\d+/)"
_ENDING = r"\.(?:py|txt|md|pdf|[ct]sv|jsonl?|xlsx|parquet|toml|gguf|bin|vec|safetensors|gz|zst|bz2|xz)(?![A-Za-z\d_])"
_RELATIVE_FILE = rf"(?<!\w){_NO_PORT}[\w.~+-]+[/\\](?:[\w.~+@-]+[/\\])*[\w.~+@-]+{_ENDING}"
_NOT_IN_A_WORD = rf"(?<!{_LETTER})(?<![/\\.~+@\]}}<-])(?!(?<=\w)[/\\][^A-Za-z])"
"""This keeps the slash in a hub's name, in a fraction and between Chinese words."""
_PATH = rf"{_ROOT}(?![/\\\s])(?:(?:{_FOLDER})+{_LAST}|[\w-]+\.\w+)|{_RELATIVE_FILE}"
_HOME = re.compile(r"(?:.*[/\\](?:home|Users)[/\\]+|~)[^/\\]*")
_REST = rf"""[^\s"'|<>{_STOPS}]*[^\s"'|<>.,;:){_STOPS}]"""
_ADDRESS = (
    rf"(?<!{_LETTER})(?<![.+-])(?:(?!file:)[A-Za-z][A-Za-z\d+]*://{_REST}|www\.{_REST}"
    rf"|(?:{_LETTER}|[.+-])+@(?:[A-Za-z\d-]+\.)+[A-Za-z]{{2,}}"
    rf"|(?:\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d+)?|(?:[A-Za-z\d-]+\.){{2,}}[a-z]+:\d+)(?:/{_REST})?(?!{_LETTER}))"
)
"""A URL, an e-mail address, an IP address, or a host with its port."""
_NUMBER = re.compile(r"~\d+\b")


class Scrubber:
    """Two paths never get one label, so that two models in folders of one name remain two: best and best~2."""

    def __init__(self, known: Iterable[str] = (), taken: Iterable[str] = ()) -> None:
        """`known` are paths that their form does not give away, such as models/best, which could be a hub's name.

        `taken` are names that are in use, and that no path may become.
        """
        paths = sorted({path for path in known if re.search(r"[/\\].", path)}, key=len, reverse=True)
        literal = [rf"{re.escape(path)}(?![\w/\\-])" for path in paths]
        self._pattern = re.compile(f"(?P<address>{_ADDRESS})|{_NOT_IN_A_WORD}(?:{'|'.join([*literal, _PATH])})")
        self._labels: dict[str, dict[str, str]] = {name: {name: name} for name in taken}

    def text(self, text: str) -> str:
        return self._pattern.sub(self._label, text) if re.search(r"[./\\]", text) else text

    def _label(self, match: re.Match[str]) -> str:
        if match["address"]:
            return withheld(match[0])
        path = match[0].rstrip("/\\")
        last = "home" if _HOME.fullmatch(path) else re.split(r"[/\\]", path)[-1]
        labels = self._labels.setdefault(last, {})
        return labels.setdefault(path, f"{last}~{len(labels) + 1}" if labels else last)


def word_by_word(prose: str, change: Callable[[str], str]) -> str:
    """In running text, a path must not take the words with it that stand before it, or up to a later slash."""
    return "".join(map(change, re.split(rf"(?=\s)|(?<=[{HAN}])(?=/[A-Za-z])", prose)))


def in_json(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with every text in it changed, keys included."""
    if isinstance(value, Mapping):
        return {change(key): in_json(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [in_json(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def without_paths(text: str) -> str:
    """Equal for a text and for what any archive's scrubber has made of it."""
    return _NUMBER.sub("", Scrubber([text] if is_a_files_path(text) else []).text(text))


def is_a_files_path(text: str) -> bool:
    """Whether a whole setting reads as the path of a file. Its first folder may hold spaces."""
    return bool(re.fullmatch(rf"[^\n|:]+{_ENDING}", text))


def has_path(text: str) -> bool:
    return Scrubber().text(text) != text
