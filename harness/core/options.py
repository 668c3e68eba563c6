"""The KEY=VALUE settings of --set. Each part takes the keys that it knows; what is left is a typo."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, overload

from harness.core.errors import InputError
from harness.core.progress import log
from harness.core.read_options import ReadOptions

T = TypeVar("T", str, int, float, bool)
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class Options:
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

    def refuse_unknown(self) -> None:
        if unknown := sorted(untaken(self)):
            known = ", ".join(sorted(self._known)) or "none"
            raise InputError(f"--set {unknown[0]}: no such setting here. Settings that apply: {known}")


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


def without(options: Options, keys: Iterable[str]) -> Options:
    """The same options, as if these keys had not been given."""
    left_out = set(keys)
    fewer = Options({key: value for key, value in options._values.items() if key not in left_out}, options._read)
    fewer._known = options._known
    return fewer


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
        return value
    for parse in (json.loads, float):
        try:
            return parse(value.lower() if value in ("True", "False") else value)
        except ValueError:
            continue
    return value
