"""The KEY=VALUE settings of --set and --read."""

import codecs
import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, overload

from harness.core.errors import InputError
from harness.core.progress import log

KEYS = ("column", "compound", "header", "sheet", "encoding", "decimal", "lists", "where")
T = TypeVar("T", str, int, float, bool)
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


@dataclass(frozen=True)
class ReadOptions:
    """What --read says about one file, to settle what the file leaves open."""

    column: str | None = None
    """The column that holds the texts or the ratings. As in `compound` and `where`, a path such as a.0.b works too."""
    compound: str | None = None
    """The column that holds the compound, or the two that hold its words."""
    header: str | None = None
    """The names of the columns of a file without a header, between commas."""
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    """Either comma or point."""
    lists: str | None = None
    """Whether cells hold several texts: yes, no, or the mark between the texts."""
    where: str | None = None
    """COLUMN=VALUE, to read only the rows that have this value."""

    file: str = ""
    """What --read calls the file, such as data. It is empty unless the user gave the file to a command."""
    among_others: bool = False
    """Whether the command reads further files of the user's."""
    bare: frozenset[str] = frozenset()
    """The keys that were given without a file's name, and so need not fit this file."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, "comma", "point"):
            raise InputError(f"{self.flag('decimal')}={self.decimal}: give comma or point")
        if self.lists is not None and not re.fullmatch(r"yes|no|newline|\W{1,5}", self.lists):
            raise InputError(f"{self.flag('lists')}={self.lists}: give yes, no, newline, or a mark such as ; or |")
        if self.where is not None and "=" not in self.where:
            raise InputError(f"--read where={self.where}: give a column and a value, as in where=model=gpt-4")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError) as error:
                raise InputError(
                    f"--read encoding={self.encoding}: no such encoding. Examples are gbk, mac_roman and cp1251"
                ) from error

    @classmethod
    def of(cls, given: "Read") -> "ReadOptions":
        if isinstance(given, ReadOptions):
            return given
        if given is not None and not isinstance(given, Mapping):
            raise InputError(f"read={given!r}: expected a dict, such as {{'encoding': 'gbk'}}")
        if unknown := sorted((given or {}).keys() - set(KEYS)):
            raise InputError(f"--read {unknown[0]}: choose from {', '.join(KEYS)}")
        for key, value in (given or {}).items():
            if not isinstance(value, str) or not value:
                raise InputError(f"--read {key}: expected a text as its value, found {value!r}")
        return cls(**(given or {}))  # type: ignore[arg-type]

    def flag(self, key: str) -> str:
        """How to give this option for this file alone, for a message."""
        return f"--read {self.file}.{key}" if self.among_others else f"--read {key}"


Read = Mapping[str, str] | ReadOptions | None
"""What a reader takes as `read`: the keys and values of --read for one file."""


class Options:
    """The settings of --set. Each part takes the keys that it knows, and what is left is a typo."""

    def __init__(
        self, values: Mapping[str, Any] | None = None, read: Callable[[str | Path], ReadOptions] | None = None
    ) -> None:
        self._values = dict(values or {})
        self._known: set[str] = set()
        self._read = read

    def read(self, path: str | Path) -> ReadOptions:
        """The --read options for this file, to pass to a reader as `read`. A built-in set's file has none."""
        return self._read(path) if self._read else ReadOptions()

    @overload
    def get(self, key: str, kind: type[T], default: T, *, within: tuple[float, float] | None = None) -> T: ...
    @overload
    def get(
        self, key: str, kind: type[T], default: None = None, *, within: tuple[float, float] | None = None
    ) -> T | None: ...
    def get(
        self, key: str, kind: type[T], default: T | None = None, *, within: tuple[float, float] | None = None
    ) -> T | None:
        """The value of `key` as `kind`. Numbers must lie `within` the two bounds, both included."""
        self._known.add(key)
        if key not in self._values:
            return default
        given = self._values[key]
        value: Any = str(given) if kind is str else _from_json(given)
        if kind is float and type(value) is int:
            value = float(value)
        if type(value) is not kind or (kind is float and not math.isfinite(float(value))):
            raise InputError(f"--set {key}={given}: expected {_KINDS[kind]}")
        if within and not within[0] <= float(value) <= within[1]:
            bounds = f"at least {within[0]}" if within[1] == math.inf else "from {} to {}".format(*within)
            raise InputError(f"--set {key}={given}: must be {bounds}")
        return value

    def choice(self, key: str, choices: Iterable[str], default: str) -> str:
        value = self.get(key, str, default)
        if value not in choices:
            raise InputError(f"--set {key}={value}: choose from {', '.join(choices)}")
        return value

    def under(self, prefix: str) -> dict[str, Any]:
        """Every `prefix.NAME=VALUE`, by NAME, with JSON values parsed."""
        keys = [key for key in self._values if key.startswith(f"{prefix}.")]
        self._known.update(keys, [f"{prefix}.NAME"])
        return {key[len(prefix) + 1 :]: _from_json(self._values[key]) for key in keys}

    def refuse_unknown(self, optional: Collection[str] = ()) -> None:
        """The `optional` keys may be meant for another run, so they are no mistake."""
        if unknown := sorted(untaken(self).difference(optional)):
            raise InputError(refusal(self, unknown[0]))


def is_taken(options: Options, key: str) -> bool:
    """Whether some part has already asked for this key."""
    return key in options._known


def untouched(options: Options) -> Options:
    """The same values, of which none has been asked for yet."""
    return Options(options._values, options._read)


def untaken(options: Options) -> set[str]:
    """The keys that were given, and that no part has asked for."""
    return options._values.keys() - options._known


def taken(options: Options) -> dict[str, Any]:
    """The values that were given and that some part has asked for, by key."""
    return {key: _from_json(value) for key, value in sorted(options._values.items()) if key in options._known}


def refusal(options: Options, key: str) -> str:
    return f"--set {key}: no such setting here. Settings that apply: {', '.join(sorted(options._known)) or 'none'}"


def agree_on_taken(first: Options, second: Options) -> bool:
    """Whether a part that read `first` would have found the same in `second`."""
    prefixes = tuple(key.removesuffix("NAME") for key in first._known if key.endswith(".NAME"))
    keys = first._known | {key for key in second._values if key.startswith(prefixes)}
    return all(repr(first._values.get(key)) == repr(second._values.get(key)) for key in keys)


def take_as(options: Options, other: Options) -> None:
    """Count every key that was asked for in `other` as asked for in `options`."""
    options._known |= other._known


def with_defaults(options: Options, defaults: Mapping[str, Any]) -> Options:
    """The same options, with values for keys that the user left out. A key that is read counts as read in both."""
    extended = Options({**defaults, **options._values}, options._read)
    extended._known = options._known
    return extended


def parse_pairs(pairs: Iterable[str], flag: str = "--set") -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{flag} {pair}: expected KEY=VALUE")
        if values.get(key := key.strip(), value) != value:
            log.warning("%s %s was given more than once, and the last value is taken", flag, key)
        values[key] = value
    return values


def _from_json(value: Any) -> Any:
    if not isinstance(value, str):
        return value.item() if getattr(value, "ndim", None) == 0 else value  # as numpy's numbers are
    for parse in (json.loads, float):
        try:
            return parse(value.lower() if value in ("True", "False") else value)
        except ValueError:
            continue
    return value
