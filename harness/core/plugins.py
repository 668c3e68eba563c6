"""Find a plugin: by file path, in the tasks/ folder, or through an entry point."""

import importlib.util
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

from harness.core.arguments import PYTHON, given
from harness.core.errors import HarnessError, InputError, brief
from harness.core.interfaces import About, AnyTask, Task
from harness.core.options import Options, take_as, taken, untouched
from harness.core.paths import content
from harness.core.records import digest, file_sha256
from harness.core.runs import NUMBER_READER, Run

T = TypeVar("T")
_PACKAGE_FILE = "__init__.py"


def find_plugin(kind: str, name: str, *bases: type) -> Any:
    """The subclass of one of `bases` that a .py file, or an entry point in `harness.<kind>s`, offers as KIND.

    Returns None if no plugin has that name.
    """
    name = _file_of_folder(kind, name)
    if name.startswith(f"{PYTHON}:"):
        return _usable(kind, name, given(name).value, bases)
    if name.endswith(".py"):
        if not Path(name).is_file():
            raise InputError(f"{name}: no such {kind} file")
    elif name not in installed(kind):
        return None
    try:
        found = _import_file(Path(name)) if name.endswith(".py") else installed(kind)[name].load()
    except Exception as error:
        raise InputError(f"{kind} plugin {name} is broken: {type(error).__name__}: {brief(error)}") from error
    return _usable(kind, name, getattr(found, kind.upper(), None) if isinstance(found, ModuleType) else found, bases)


def _usable(kind: str, name: str, found: Any, bases: tuple[type, ...]) -> Any:
    if not (isinstance(found, type) and issubclass(found, bases)):
        expected = "harness.Metric or harness.Scorer" if kind == "metric" else f"harness.{kind.title()}"
        assigned = "" if name.startswith(f"{PYTHON}:") else f"`{kind.upper()} = ` "
        raise InputError(f"{name}: expected {assigned}a subclass of {expected}")
    if missing := sorted(getattr(found, "__abstractmethods__", ())):
        raise InputError(f"{kind} plugin {name} is broken: it does not define {', '.join(missing)}")
    return found


def load_method(kind: str, name: str, base: type, built_in: Mapping[str, type[T]], options: Options) -> tuple[T, str]:
    """A selector, an augmenter or an objective, and the label under which its work is stored.

    The label holds the --set values that the method has read, and a hash of its file if it is one.
    """
    found = built_in.get(name) or find_plugin(kind, name, base)
    if found is None:
        known = ", ".join([*built_in, *installed(kind)])
        raise InputError(f"unknown {kind} {name!r}: choose from {known}, or give a .py file")
    own = untouched(options)
    method = cast(Any, found)(own)
    take_as(options, own)
    label = f"{Path(name).name}@{file_sha256(Path(name))[:8]}" if name.endswith(".py") else name
    return method, " ".join([label, *(f"{key}={value}" for key, value in taken(own).items())])


def warnings_of(method: Any) -> list[str]:
    """A method's `warnings`, which a plugin may have set to one text."""
    return [method.warnings] if isinstance(method.warnings, str) else list(map(str, method.warnings))


@contextmanager
def blamed_on(label: str, subject: str = "") -> Iterator[None]:
    """Turn a fault in a plugin's own code into a message that names the plugin, and the item that it was given."""
    try:
        yield
    except HarnessError:
        raise
    except Exception as error:
        where = f" on {subject!r}" if subject else ""
        raise HarnessError(f"{label} failed{where}: {type(error).__name__}: {brief(error)}") from error


def _file_of_folder(kind: str, name: str) -> str:
    """A task may be a folder, whose __init__.py imports the other files. A name that is taken never means a folder."""
    is_folder = kind == "task" and (Path(name) / _PACKAGE_FILE).is_file()
    is_taken = is_folder and (name in shipped_tasks() or name in installed(kind))
    return str(Path(name) / _PACKAGE_FILE) if is_folder and not is_taken else name


def refuse_folder(source: str) -> None:
    """A stored source is a name or a .py file. One that names a folder comes from another workspace."""
    if _file_of_folder("task", source) != source:
        raise InputError(f"the folder {source} may be a co-author's code, which is never run unasked")


def source_of(kind: str, name: str) -> str:
    """A plugin's name or path in a form that loads it from any folder."""
    name = _file_of_folder(kind, name)
    return str(Path(name).resolve()) if name.endswith(".py") else name


def installed(kind: str) -> dict[str, Any]:
    return _entry_points(kind, tuple(sys.path))


@cache
def _entry_points(kind: str, _search_path: tuple[str, ...]) -> dict[str, Any]:
    """Reading every package's metadata takes about 20 ms, and a sweep asks for each of its runs."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=f"harness.{kind}s")}


def shipped_tasks() -> dict[str, Path]:
    folder = content("tasks")
    files = {path.stem: path for path in folder.glob("[!_]*.py")}
    files |= {path.parent.name: path for path in folder.glob(f"[!_]*/{_PACKAGE_FILE}")}
    return {name.replace("_", "-"): path for name, path in sorted(files.items())}


@cache
def shipped_task(name: str) -> type[AnyTask]:
    """The task of this name that ships with the harness. If there is none, it is a task that declares nothing."""
    path = shipped_tasks().get(name)
    return find_plugin("task", str(path), AnyTask) if path else AnyTask


def cluster_key(run: Run) -> str | None:
    """A run that stored none has that of the shipped task of its name."""
    return run.provenance.task.cluster or shipped_task(run.task).cluster


def about_to_store(task: AnyTask, source: str) -> About | None:
    """Only a plugin's introduction is stored with a run, since the report must work without the plugin."""
    return task.about if isinstance(task.about, About) and source not in shipped_tasks() else None


def load_task(name: str, options: Options) -> Task:
    return as_writing(load_any_task(name, options))


def as_writing(task: AnyTask) -> Task:
    """Refuses any task but one in which a model writes or chooses text, and one that is declared wrongly."""
    if not isinstance(task, Task):
        raise InputError(f"{task.name} is a probe: it has no prompts, predictions or training. Use `harness run`")
    if isinstance(task.metrics, str | type):
        raise InputError(f"{task.name}: `metrics` must be a list. A tuple of one needs a comma, as in (Mine,)")
    if not (isinstance(task.prompts, Mapping) and task.prompts):
        raise InputError(f'{task.name}: `prompts` must be a dict by the style of model, as in {{"text": ...}}')
    if bare := [name for name in task.baselines if name in task.own_baselines]:
        raise InputError(f"{task.name}: in `baselines`, write its own baseline as 'baseline:{bare[0]}'")
    if task.reader == NUMBER_READER and task.scale and not task.scale[0] < task.scale[1]:
        raise InputError(f"{task.name}: `scale` must be the lowest answer and then the highest, not {task.scale}")
    return task


def load_any_task(name: str, options: Options) -> AnyTask:
    found = find_plugin("task", str(shipped_tasks().get(name, name)), AnyTask)
    if found is None:
        known = ", ".join([*shipped_tasks(), *installed("task")])
        raise InputError(f"unknown task {name!r}: choose from {known}, or give a .py file or a task's folder")
    task: AnyTask = found(options)
    task.name = getattr(task, "name", found.__name__)
    return task


def _import_file(path: Path) -> ModuleType:
    name = f"harness_plugin_{digest(str(path.resolve()))}"
    for stale in [each for each in sys.modules if each.startswith(f"{name}.")]:  # A folder's files may be edited too.
        del sys.modules[stale]
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
