"""The public API. Everything else in the package is private and may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from harness.core.version import __version__

if TYPE_CHECKING:
    from harness.core.errors import HarnessError, InputError, RequestError
    from harness.core.interfaces import Metric, Model, ModelSpec, Task
    from harness.core.options import Options
    from harness.core.records import Dataset, Item, Reply, Request, Score
    from harness.data.compounds import load_compounds
    from harness.data.tables import read_table
    from harness.metrics.reference_free import paraphrase_figures
    from harness.runner.api import load_run, run, score
    from harness.runner.result import Result

__all__ = [
    "Dataset",
    "HarnessError",
    "InputError",
    "Item",
    "Metric",
    "Model",
    "ModelSpec",
    "Options",
    "Reply",
    "Request",
    "RequestError",
    "Result",
    "Score",
    "Task",
    "__version__",
    "load_compounds",
    "load_run",
    "paraphrase_figures",
    "read_table",
    "run",
    "score",
]

# Names load on first use, which keeps `harness --help` quick.
_HOMES = {
    "core.errors": ("HarnessError", "InputError", "RequestError"),
    "core.interfaces": ("Metric", "Model", "ModelSpec", "Task"),
    "core.options": ("Options",),
    "core.records": ("Dataset", "Item", "Reply", "Request", "Score"),
    "data.compounds": ("load_compounds",),
    "data.tables": ("read_table",),
    "metrics.reference_free": ("paraphrase_figures",),
    "runner.api": ("load_run", "run", "score"),
    "runner.result": ("Result",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"harness.{module}"), name)
        raise AttributeError(f"module 'harness' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
