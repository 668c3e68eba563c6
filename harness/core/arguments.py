"""The arguments of public functions. Their types are checked, and an object that is a model or a task gets a name."""

import difflib
import inspect
import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeAlias, TypeVar, Union, get_args, get_origin

from harness.core.errors import InputError
from harness.core.fingerprints import Fingerprint
from harness.core.interfaces import AnyTask, Model

ModelChoice: TypeAlias = str | Path | Model | type[Model] | Callable[[str], Any]
TaskChoice: TypeAlias = str | Path | type[AnyTask]
PYTHON = "python"
"""The prefix of the names that `as_name` gives."""
_ALIKE: dict[Any, Any] = {int: Integral, float: Real, bool: Integral, Path: os.PathLike}
_IN_WORDS = {int: "a whole number", float: "a number", bool: "True or False", str: "a text", Path: "a path"}
_IN_WORDS |= {type: "a class", Callable: "a function", Model: "a Model"}  # type: ignore[dict-item]
P = ParamSpec("P")
R = TypeVar("R")


@dataclass
class Given:
    """A function, a class or an object, for as long as the call that was given it lasts."""

    value: Any
    fingerprint: Fingerprint | None = None

    @property
    def identity(self) -> str:
        self.fingerprint = self.fingerprint or Fingerprint(self.value)
        return self.fingerprint.value


_GIVEN: ContextVar[dict[str, Given]] = ContextVar("given")


def as_name(value: Any) -> str:
    """A name or a path as it is. Anything else is called python:NAME until the public function returns."""
    if isinstance(value, str | os.PathLike):
        return os.fspath(value)
    known, own = _GIVEN.get(), getattr(value, "name", None) or getattr(value, "__name__", type(value).__name__)
    name = stem = f"{PYTHON}:{str(own).strip('<>').removeprefix(f'{PYTHON}:').replace(',', ' ')}"
    while known.setdefault(name, Given(value)).value is not value:
        name = f"{stem}-{len(known) + 1}" if name == stem else f"{name}+"
    return name


def given(name: str) -> Given:
    if name not in (known := _GIVEN.get({})):
        raise InputError(f"{name} was given as an object in Python, so only a call in Python can give it again")
    return known[name]


def public(function: Callable[P, R]) -> Callable[P, R]:
    """An argument of the wrong type or name raises InputError. None stands for a keyword's default."""
    signature, kind = inspect.signature(function), inspect.Parameter
    own = [each for each in signature.parameters.values() if each.kind is not kind.VAR_KEYWORD]
    for more in (rest := list(signature.parameters.values())[len(own) :]):
        hints = get_args(more.annotation)[0].__annotations__
        own += [kind(name, kind.KEYWORD_ONLY, default=None, annotation=hint) for name, hint in hints.items()]
    known_names = {each.name: each for each in own}

    @wraps(function)
    def checked(*args: P.args, **keywords: P.kwargs) -> R:
        for name, value in [*zip(known_names, args, strict=False), *keywords.items()]:
            if (parameter := known_names.get(name)) is None:
                close = difflib.get_close_matches(name, known_names, 1)
                hint = (
                    f"Did you mean {close[0]}?" if close else f"A setting of --set goes into options={{{name!r}: ...}}"
                )
                raise InputError(f"{function.__name__}() has no keyword {name}. {hint}")
            if value is None and parameter.default is not kind.empty:
                keywords.pop(name, None)
            elif expected := _unless_it_fits(value, parameter.annotation):
                panel = ". Name a panel's judges in one text, with commas between them" * (name == "judge")
                raise InputError(f"{name}={value!r:.60}: expected {expected}, not a {type(value).__name__}{panel}")
        if _GIVEN.get(None) is not None:
            return function(*args, **keywords)
        token = _GIVEN.set(known := dict[str, Given]())
        try:
            return function(*args, **keywords)
        finally:
            _GIVEN.reset(token)
            for each in known.values():
                if each.fingerprint:
                    each.fingerprint.note_changes()

    checked.__signature__ = signature.replace(parameters=[*own, *rest])  # type: ignore[attr-defined]
    return checked


def _unless_it_fits(value: Any, hint: Any) -> str:
    """What was expected, in words. Only the outermost type counts."""
    kinds = [
        get_origin(each) or each for each in (get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint])
    ]
    if any(each is Any or not isinstance(each, type) or isinstance(value, _ALIKE.get(each, each)) for each in kinds):
        return "a number" if isinstance(value, bool) and bool not in kinds and int in kinds else ""
    other = {"Mapping": "a dict", "Sequence": "a list", "Iterable": "a list"}
    words = (
        _IN_WORDS.get(each) or other.get(each.__name__, f"a {each.__name__}") for each in kinds if each is not NoneType
    )
    return " or ".join(dict.fromkeys(words))
