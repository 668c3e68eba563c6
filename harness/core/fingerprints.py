"""A hash of a function, a class or an object, with all that it refers to.

A notebook's function has no file to hash. So this follows its code to the variables, functions and files that it names.
Where it cannot see into an object, it errs towards a new hash, which costs requests but never gives old answers.
"""

import copyreg
import dis
import gc
import hashlib
import importlib
import os
import random
import re
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from harness.core.paths import cache_dir
from harness.core.records import digest, file_sha256

_PLAIN = (str, int, float, complex, bytes, bool, type(None))
_WRAPPERS = (CellType, MappingProxyType, property, staticmethod, classmethod)
_BOOKKEEPING = re.compile(r"__(dict|weakref|module|firstlineno|slotnames|signature|pydantic_(?!fields_).*)__|_abc_impl")
_KEY = re.compile(r"api_?key$|^hf_token$", re.IGNORECASE)
_PLUMBING = ("_thread", "ssl", "_ssl", "socket", "_io", "weakref", "_contextvars", "_queue", "select", "ipykernel")
"""The locks, connections and streams of these modules decide no answer, and nor does a key."""
_UNFORESEEABLE = {"globals", "eval", "exec", "import_module", "__import__"}
"""Code that uses one of these may reach anything."""
_OPAQUE: dict[int, tuple[Any, str]] = {}
"""Any other object that cannot be read is known only as itself, within this process."""


@dataclass(frozen=True)
class _Variable:
    owner: Any
    """The code that uses the variable, or that of the class of the object that has it."""
    name: str
    value: Any


class Fingerprint:
    """What a model changes by answering, such as a counter or a log, is no edit.

    So the cache has an empty file AFTER-BEFORE for each state that a model, or a tally of its own, came to by itself.
    """

    def __init__(self, root: Any, before: Mapping[str, str] | None = None) -> None:
        self._root, self._before, self._folder = root, before or {}, cache_dir() / "identities"
        self._earlier = dict(path.name.split("-") for path in sorted(self._folder.glob("*-*")))
        self._hashes: dict[int, tuple[Any, str]] = {}
        self._states: dict[str, str] = {}
        try:
            self.value = self._unless_its_own_doing("", self._hash(root))
        except RecursionError:
            self.value = uuid.uuid4().hex

    def note_changes(self) -> None:
        """Call this once the model has answered."""
        Fingerprint(self._root, self._states)

    def _unless_its_own_doing(self, place: str, state: str) -> str:
        now = self._earlier.get(key := digest(place, state, length=32), state)
        if (before := self._before.get(place, now)) != now:
            with suppress(OSError):
                self._folder.mkdir(parents=True, exist_ok=True)
                (self._folder / f"{key}-{before}").touch()
        self._states[place] = now
        return before

    def _of_variable(self, variable: _Variable) -> str:
        if _KEY.search(variable.name):
            return ""
        place, state = f"{self._hash(variable.owner)} {variable.name}", self._hash(variable.value)
        # A dict that grows, or a None that becomes an object, is a cache. It decides answers, and so is no tally.
        place += f" {type(variable.value).__name__} {len(variable.value) if isinstance(variable.value, Mapping) else 0}"
        is_tally = _may_be_a_tally(variable.value) and place not in self._states
        return variable.name + (self._unless_its_own_doing(place, state) if is_tally else state)

    def _hash(self, root: Any) -> str:
        if id(root) in self._hashes:
            return self._hashes[id(root)][1]
        self._hashes[id(root)] = root, "itself"  # While a value is kept, no other gets its id.
        total, seen, waiting = hashlib.sha256(), dict[int, tuple[int, Any]](), [root]
        while waiting:
            if type(value := waiting.pop()) in _PLAIN:
                total.update(ascii((value, _named_by(value)) if isinstance(value, str) else value).encode())
            elif isinstance(value, _Variable):
                total.update(self._of_variable(value).encode())
            elif isinstance(value, memoryview):
                total.update(value if value.c_contiguous else value.tobytes())
            elif id(value) in seen:
                total.update(b"@%d" % seen[id(value)][0])
            else:
                seen[id(value)] = len(seen), value
                waiting += (parts := list(_parts(value)))
                total.update(f"({type(value).__name__} {len(parts)}".encode())
        self._hashes[id(root)] = root, total.hexdigest()
        return total.hexdigest()


def _may_be_a_tally(value: Any) -> bool:
    """Whether it may be a counter, a log or a library's client."""
    is_code = isinstance(value, FunctionType | MethodType | partial | type | ModuleType) or hasattr(value, "cache_info")
    return is_installed(type(value).__module__) and not is_code


def _named_by(text: str) -> str | None:
    """The content of the file or the variable of the environment that has this name."""
    with suppress(OSError, ValueError):
        if not _KEY.search(text):
            return file_sha256(Path(text)) if os.path.isfile(text) else os.environ.get(text)  # noqa: PTH113
    return None


def is_installed(module: str) -> bool:
    """Whether this is a library's module, as against the user's own."""
    package = module.partition(".")[0]
    path = getattr(sys.modules.get(package), "__file__", None) or str(getattr(sys.modules.get(package), "__path__", ""))
    return package != "__main__" and (package in sys.stdlib_module_names or package == "harness" or "-packages" in path)


def _library_name(module: str, name: str) -> str:
    package = module.partition(".")[0]
    return f"{module}.{name} {'' if package == 'harness' else getattr(sys.modules.get(package), '__version__', '')}"


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, FunctionType):
        yield from _parts_of_function(value)
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_exceptiontable, value.co_consts, repr((value.co_varnames, value.co_names)))
    elif isinstance(value, ModuleType) and is_installed(value.__name__):
        yield _library_name(value.__name__, "")
    elif isinstance(value, ModuleType):
        yield from (_Variable(None, name, each) for name, each in vars(value).items() if not name.startswith("__"))
    elif isinstance(value, type) and is_installed(value.__module__):
        yield _library_name(value.__module__, value.__qualname__)
    elif isinstance(value, type):
        yield from (
            value.__bases__,
            {key: each for key, each in vars(value).items() if not _BOOKKEEPING.fullmatch(key)},
        )
    elif type(value) in (list, tuple, set, frozenset):
        yield from sorted(value, key=repr) if isinstance(value, set | frozenset) else value
    elif type(value) is dict:
        yield from (part for pair in value.items() if not _KEY.search(str(pair[0])) for part in pair)
    elif isinstance(value, _WRAPPERS) or hasattr(type(value), "cache_info"):
        yield from gc.get_referents(value)
    else:
        yield from _state(value)


def _parts_of_function(function: FunctionType) -> Iterator[Any]:
    code = function.__code__
    if is_installed(module := str(function.__globals__.get("__name__"))):
        yield from (_library_name(module, function.__qualname__), function.__closure__, vars(function))
        return
    codes = [code]
    for outer in codes:
        codes += [each for each in outer.co_consts if isinstance(each, CodeType)]
    steps = [(step.opname, step.argval) for each in codes for step in dis.get_instructions(each)]
    used = {name: function.__globals__.get(name) for kind, name in steps if kind in ("LOAD_GLOBAL", "LOAD_NAME")}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        used[name] = next(iter(gc.get_referents(cell)), None)
    for name in (name for kind, name in steps if kind == "IMPORT_NAME"):
        with suppress(Exception):
            used[f"import {name}"] = importlib.import_module(name)
    yield from (code, function.__defaults__, function.__kwdefaults__, vars(function))
    yield from (_Variable(code, name, value) for name, value in used.items())
    # A library's module may hold settings, as in openai.base_url.
    names = [name for each in codes for name in each.co_names]
    modules = [vars(each) for each in used.values() if isinstance(each, ModuleType) and is_installed(each.__name__)]
    yield [{name: own[name] for name in names if type(own.get(name, ())) in _PLAIN} for own in modules]
    if _UNFORESEEABLE.intersection(names) - {"eval"} or "eval" in used:  # A network has a method `eval`.
        yield uuid.uuid4().hex


def _state(value: Any) -> list[Any]:
    """An object's state, as pickle would see it."""
    kind = type(value)
    if kind.__module__.partition(".")[0] in _PLUMBING or value is random.random.__self__:  # type: ignore[attr-defined]
        return []
    with suppress(Exception):
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            flat = value.detach().cpu().contiguous().reshape(-1)
            return [f"{value.dtype} {value.shape}", memoryview(flat.view(torch.uint8).numpy())]
        if kind.__name__ in ("PickleBuffer", "Buffer"):
            return [memoryview(value)]
        reduced = copyreg.dispatch_table[kind](value) if kind in copyreg.dispatch_table else value.__reduce_ex__(5)
        if isinstance(reduced, str):
            return [reduced, getattr(value, "__dict__", None)]
        parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
        if not is_installed(kind.__module__) and len(parts) > 2 and type(parts[2]) is dict:
            methods = [each.__code__ for each in vars(kind).values() if isinstance(each, FunctionType)]
            parts[2] = [_Variable(methods or kind, str(name), each) for name, each in parts[2].items()]
        return [kind, *parts]
    return [_OPAQUE.setdefault(id(value), (value, uuid.uuid4().hex))[1]]
