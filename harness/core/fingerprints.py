"""A hash of a function, a class or an object, with all that it refers to.

A notebook's function has no file to hash. So this follows its code to the variables, functions and files that it names.
Where it cannot see into an object, it errs towards a new hash, which costs requests but never gives old answers.
"""

import dis
import gc
import hashlib
import importlib
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from harness.core.records import file_sha256

_PLAIN = (str, int, float, complex, bytes, bool, type(None))
_WRAPPERS = (CellType, MappingProxyType, property, staticmethod, classmethod)
_BOOKKEEPING = ("__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl")
_PLUMBING = ("_thread", "ssl", "_ssl", "socket", "_io", "weakref", "_contextvars", "_queue", "select", "ipykernel")
"""The locks, connections and streams of these modules decide no answer."""
_OPAQUE: dict[int, tuple[Any, str]] = {}
"""Any other object that cannot be read is known only as itself, within this process."""


def fingerprint(root: Any) -> str:
    total, seen, waiting = hashlib.sha256(), dict[int, tuple[int, Any]](), [root]
    while waiting:
        if type(value := waiting.pop()) in _PLAIN:
            total.update(ascii((value, _named_by(value)) if isinstance(value, str) else value).encode())
        elif id(value) in seen:
            total.update(b"@%d" % seen[id(value)][0])
        elif isinstance(value, memoryview):
            total.update(value if value.c_contiguous else value.tobytes())
        else:
            seen[id(value)] = len(seen), value  # While the value is kept, no other gets its id.
            waiting += (parts := list(_parts(value)))
            total.update(f"({type(value).__name__} {len(parts)}".encode())
    return total.hexdigest()


def _named_by(text: str) -> str | None:
    """The content of the file or the variable of the environment that has this name."""
    with suppress(OSError, ValueError):
        return file_sha256(Path(text)) if os.path.isfile(text) else os.environ.get(text)  # noqa: PTH113
    return None


def is_installed(module: str) -> bool:
    """Whether this is a library's module, as against the user's own."""
    package = module.partition(".")[0]
    path = getattr(sys.modules.get(package), "__file__", None) or str(getattr(sys.modules.get(package), "__path__", ""))
    return package != "__main__" and (package in (*sys.stdlib_module_names, "harness") or "-packages" in path)


def _library_name(module: str, name: str) -> str:
    package = module.partition(".")[0]
    return f"{module}.{name} {'' if package == 'harness' else getattr(sys.modules.get(package), '__version__', '')}"


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, FunctionType):
        yield from _parts_of_function(value)
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_exceptiontable, value.co_consts, value.co_varnames)
        yield " ".join(value.co_names)
    elif isinstance(value, ModuleType) and is_installed(value.__name__):
        yield _library_name(value.__name__, "")
    elif isinstance(value, ModuleType):
        yield {name: each for name, each in vars(value).items() if not name.startswith("__")}
    elif isinstance(value, type) and is_installed(value.__module__):
        yield _library_name(value.__module__, value.__qualname__)
    elif isinstance(value, type):
        yield from (value.__bases__, {name: each for name, each in vars(value).items() if name not in _BOOKKEEPING})
    elif type(value) in (list, tuple, set, frozenset):
        yield from sorted(value, key=repr) if isinstance(value, set | frozenset) else value
    elif type(value) is dict:
        yield from (*value, *value.values())
    elif isinstance(value, _WRAPPERS):
        yield from gc.get_referents(value)
    else:
        yield from _state(value)


def _parts_of_function(function: FunctionType) -> Iterator[Any]:
    yield from (function.__closure__, vars(function))
    if is_installed(module := str(function.__globals__.get("__name__"))):
        yield _library_name(module, function.__qualname__)
        return
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    steps = [(step.opname, step.argval) for code in codes for step in dis.get_instructions(code)]
    used = {name: function.__globals__.get(name) for kind, name in steps if kind in ("LOAD_GLOBAL", "LOAD_NAME")}
    for name in (name for kind, name in steps if kind == "IMPORT_NAME"):
        with suppress(Exception):
            used[f"import {name}"] = importlib.import_module(name)
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, used)
    # A library's module may hold settings, as in openai.base_url.
    names = [name for code in codes for name in code.co_names]
    modules = [vars(each) for each in used.values() if isinstance(each, ModuleType)]
    yield [own[name] for own in modules for name in names if type(own.get(name, ())) in _PLAIN]
    if used.keys() & {"globals", "eval", "exec"}:  # The code may reach anything.
        yield uuid.uuid4().hex


def _state(value: Any) -> list[Any]:
    """An object's state, as pickle would see it."""
    if type(value).__module__.partition(".")[0] in _PLUMBING:
        return []
    with suppress(Exception):
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            flat = value.detach().cpu().contiguous().reshape(-1)
            return [f"{value.dtype} {value.shape}", memoryview(flat.view(torch.uint8).numpy())]
        if type(value).__name__ in ("PickleBuffer", "Buffer"):
            return [memoryview(value)]
        if isinstance(reduced := value.__reduce_ex__(5), str):
            return [reduced, getattr(value, "__dict__", None)]
        return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in reduced)]
    return [_OPAQUE.setdefault(id(value), (value, uuid.uuid4().hex))[1]]
