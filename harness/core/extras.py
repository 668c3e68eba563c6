"""The optional parts of the install. A command asks for its part before it reads data or buys anything."""

from importlib.util import find_spec

from harness.core.errors import MissingExtraError

MODULES = {
    "local": ("torch", "transformers", "accelerate", "bert_score", "sklearn", "gensim", "pyarrow"),
    "corpus": ("numba", "datasets", "isal"),
    "argilla": ("argilla",),
    "dask": ("distributed",),
    "evaluate": ("evaluate",),
}
"""For each extra of pyproject.toml, the modules by which it is known to be installed."""


def is_installed(extra: str, *modules: str) -> bool:
    return all(map(find_spec, modules or MODULES[extra]))


def require(extra: str, what: str, *modules: str) -> None:
    """`what` is the thing that needs the extra, such as "a local model". It may need only some `modules` of it."""
    if not is_installed(extra, *modules):
        raise MissingExtraError(what, extra)
