"""The optional parts of the install. A command asks for its part before it reads data or buys anything."""

from importlib.util import find_spec

from harness.core.errors import MissingExtraError

_MODULES = {
    "local": ("torch", "transformers", "sklearn"),
    "corpus": ("numba", "datasets"),
    "argilla": ("argilla",),
    "dask": ("distributed",),
    "evaluate": ("evaluate",),
}
"""For each extra of pyproject.toml, the modules by which it is known to be installed."""


def require(extra: str, what: str) -> None:
    """`what` is the thing that needs the extra, such as "a local model"."""
    if not all(map(find_spec, _MODULES[extra])):
        raise MissingExtraError(what, extra)
