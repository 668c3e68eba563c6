"""A sweep file as a list of configurations. Its keys are the flags of `harness run`, and a list is an axis."""

import difflib
import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from harness.core.arguments import as_name
from harness.core.errors import InputError
from harness.core.interfaces import Model
from harness.core.options import ReadOptions
from harness.core.secrets import masked
from harness.tables.files import read_text
from harness.tables.memory import as_file

MOST_RUNS = 2000
_TEXTS = ("task", "model", "split", "data", "prompt", "metrics", "base_url", "corpus", "judge", "name")
_KINDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(_TEXTS, (str,)),
    **dict.fromkeys(("limit", "limit_seed", "shots", "concurrency", "seed"), (int,)),
    "samples": (int, str),
    "verify": (bool,),
}
_OF_THE_COMMAND: dict[str, tuple[type, ...]] = {"workspace": (str,), "max_cost": (int, float, str)}
_IN_WORDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}
_REFUSED = {
    "fresh": "a sweep takes no `fresh`, since repeating it must resume. More seeds give more answers",
    "dry_run": "give --dry-run on the command line",
    "json": "give --json on the command line",
    **dict.fromkeys(("api_key", "key"), 'keep the key out of the file, and name its variable: api_key_env = "MY_KEY"'),
    **{key: f"`{key}` is for the whole sweep, so it must stand at the top of the file" for key in _OF_THE_COMMAND},
}
_TABLES = ("set", "read")
_Axes = dict[tuple[str, str], list[Any]]
"""The values that each key takes, by its table and its name. The flags stand in a table without a name."""
_PLACEHOLDER = re.compile(r"\{([\w.]+)\}")


@dataclass(frozen=True)
class Configuration:
    """The settings of one run."""

    flags: Mapping[str, Any]
    options: Mapping[str, Any]
    read: Mapping[str, str]
    inherited: frozenset[str]
    """The options, and base_url, that come from the top of the file. They may be meant for other models."""


class SweepFile:
    def __init__(self, source: Path | Mapping[str, Any]) -> None:
        self.path = path = source if isinstance(source, Path) else "the sweep"
        self._text = read_text(source, ReadOptions()).content if isinstance(source, Path) else ""
        try:
            top = self._with_underscores(tomllib.loads(self._text) if isinstance(source, Path) else _as_toml(source))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path}: not valid TOML: {error}") from error
        own = {key: self._checked(key, top.pop(key), kinds) for key, kinds in _OF_THE_COMMAND.items() if key in top}
        self.workspace: str | None = own.get("workspace")
        self.max_cost: float | str | None = own.get("max_cost")
        tasks, models = (self._entries(key, top.pop(key, None)) for key in ("task", "model"))
        shared = self._axes(top)
        grids = [(shared | task | model, task | model) for model in models for task in tasks]
        if (size := sum(math.prod(map(len, axes.values())) for axes, _ in grids)) > MOST_RUNS:
            raise InputError(f"{path}: the grid has {size:,} runs, and the limit is {MOST_RUNS:,}. Split the file")
        self.configurations = [each for axes, own_axes in grids for each in _configurations(axes, own_axes)]
        self.configurations = [self._with_name_filled(each) for each in self.configurations]

    def _with_name_filled(self, configuration: Configuration) -> Configuration:
        """In `name`, {KEY} stands for that key's value."""
        if not (name := configuration.flags.get("name")):
            return configuration
        values = masked({**configuration.options, **configuration.flags})
        known = [key for key in values if key != "name" and not key.endswith("base_url")]
        if unknown := [key for key in _PLACEHOLDER.findall(name) if key not in known]:
            raise self.error(f"`name` has {{{unknown[0]}}}, but its run has only {', '.join(known)}", "name", name)
        filled = _PLACEHOLDER.sub(lambda found: str(values[found[1]]), name)
        return replace(configuration, flags={**configuration.flags, "name": filled})

    def error(self, cause: str, key: str, value: Any = None) -> InputError:
        """With the line that has the value, or else the key."""
        name = re.escape(key.rpartition(".")[2]).replace("_", "[-_]")
        patterns = [rf"""["']{re.escape(value)}["']"""] if isinstance(value, str) and value else []
        patterns.append(rf"""(?<![\w-]){name}["']?\s*(=|\]|\.)""")
        lines = [(number, line) for number, line in enumerate(self._text.split("\n"), 1) if line.strip()[:1] != "#"]
        found = next((number for pattern in patterns for number, line in lines if re.search(pattern, line)), None)
        return InputError(f"{self.path}{f', line {found}' if found else ''}: {cause}")

    def _with_underscores(self, table: Mapping[str, Any]) -> dict[str, Any]:
        plain: dict[str, Any] = {}
        for key, value in table.items():
            if (name := key.replace("-", "_")) in plain:
                raise self.error(f"`{name}` stands there twice, once with a hyphen", key)
            plain[name] = value
        return plain

    def _entries(self, key: str, given: Any) -> list[_Axes]:
        """Each task or model, with the settings that are its own."""
        if given is None:
            place = ". It must stand above the first [table]" if re.search(rf"(?m)^\s*{key}\s*=", self._text) else ""
            raise self.error(f"the key `{key}` is missing{place}", key)
        entries = []
        for entry in self._values(key, given):
            table = self._with_underscores(entry) if isinstance(entry, dict) else {"name": entry}
            if "name" not in table:
                raise self.error(f"a {key} that is a table needs a `name`", key)
            if nested := table.keys() & {"task", "model"}:
                raise self.error(f"the table of a {key} cannot hold `{nested.pop()}`", key)
            table[key] = table.pop("name")
            entries.append(self._axes(table))
        return entries

    def _axes(self, table: Mapping[str, Any]) -> _Axes:
        axes: _Axes = {}
        for key, given in table.items():
            if key in _TABLES and not isinstance(given, dict):
                raise self.error(f"`{key}` must be a table, as in {key} = {{KEY = VALUE}} or under [{key}]", key)
            if key in _TABLES:
                axes |= {(key, name): self._setting(name, value) for name, value in _flattened(given)}
            elif key == "api_key_env":
                axes["set", key] = [self._checked(key, each, (str,)) for each in self._values(key, given)]
            elif key in _KINDS:
                axes["", key] = [self._flag(key, each) for each in self._values(key, given)]
            else:
                raise self._unknown(key)
        if ("", "metrics") in axes:  # Metrics make no run of their own, so every run gets them all.
            axes["", "metrics"] = [",".join(axes["", "metrics"])]
        return axes

    def _flag(self, key: str, value: Any) -> Any:
        if isinstance(value, list) and key in ("metrics", "judge", "corpus"):
            parts = [self._checked(key, each, (str,)) for each in self._values(key, value)]
            return tuple(parts) if key == "corpus" else ",".join(parts)
        return self._checked(key, value, _KINDS[key])

    def _setting(self, name: str, given: Any) -> list[Any]:
        if name.replace("-", "_") in ("seed", "task", "model", "base_url", "limit", "max_cost"):
            raise self.error(f"`{name}` is no setting. Move it above the first [table]", name)
        is_free_form = "extra" in name.split(".")[:-1]
        kinds = (str, int, float, bool, *((list, dict) if is_free_form else ()))
        return [self._checked(name, each, kinds) for each in self._values(name, given)]

    def _values(self, key: str, given: Any) -> list[Any]:
        if given == []:
            raise self.error(f"`{key}` is an empty list, which would leave no run", key)
        return given if isinstance(given, list) else [given]

    def _checked(self, key: str, value: Any, kinds: Sequence[type]) -> Any:
        if type(value) not in kinds:
            expected = " or ".join(_IN_WORDS[kind] for kind in kinds if kind in _IN_WORDS)
            raise self.error(f"`{key}` takes {expected}", key)
        return value

    def _unknown(self, key: str) -> InputError:
        close = difflib.get_close_matches(key, [*_KINDS, *_TABLES, *_OF_THE_COMMAND, "api_key_env"], 1, 0.75)
        hint = f"Did you mean `{close[0]}`?" if close else "A setting of --set belongs in the table `set`"
        return self.error(_REFUSED.get(key, f"`{key}` is not a flag of `harness run`. {hint}"), key)


def _as_toml(value: Any, key: str = "") -> Any:
    """A dict's values as a file would have them. Under `data`, anything but names or frames is one table."""
    is_axis = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1
    is_table = key in ("data", "examples") and not isinstance(value, str)
    if is_table and not (is_axis and all(isinstance(each, str | Path) or hasattr(each, "iloc") for each in value)):
        return as_file(value, key)
    if is_axis:
        return [_as_toml(each, key) for each in value]
    if isinstance(value, Mapping):
        return {str(name): _as_toml(each, name) for name, each in value.items() if each is not None}
    if callable(value) or isinstance(value, Path | Model):
        return as_name(value)
    return value.item() if hasattr(value, "item") else value


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `price.input = 1` as a table. A field of `extra` may itself be a table, and is sent as one."""
    for key, value in table.items():
        if isinstance(value, dict) and "extra" not in f"{prefix}{key}".split(".")[:-1]:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _configurations(axes: _Axes, own: _Axes) -> Iterator[Configuration]:
    """The seed changes fastest, so that a sweep which is stopped leaves whole groups."""
    may_be_for_others = {key for key in axes if key[0] == "set"} | {("", "base_url")}
    inherited = frozenset(name for _, name in may_be_for_others - own.keys())
    keys = [key for table in ("", *_TABLES) for key in axes if key[0] == table and key != ("", "seed")]
    for *values, seed in product(*map(axes.__getitem__, keys), axes.get(("", "seed"), [0])):
        tables = defaultdict[str, dict[str, Any]](dict)
        for (table, name), value in zip(keys, values, strict=True):
            tables[table][name] = str(value) if table == "read" else value
        yield Configuration({**tables[""], "seed": seed}, tables["set"], tables["read"], inherited)
