"""nltk's tokenizer and stemmer, without the cost of `import nltk`.

nltk's `__init__` imports scipy and scikit-learn, which takes longer than scoring a whole test set.
"""

import importlib
import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any


@cache
def tokenizer_and_stemmer() -> tuple[Any, Any]:
    if "nltk" not in sys.modules:
        try:
            return _without_packages()
        except (ImportError, AttributeError):  # another nltk is laid out otherwise: take the slow way
            pass
    return _build()


def _build() -> tuple[Any, Any]:
    tokenizer = importlib.import_module("nltk.tokenize.destructive").NLTKWordTokenizer()
    return tokenizer, importlib.import_module("nltk.stem.porter").PorterStemmer()


def _without_packages() -> tuple[Any, Any]:
    """Import the two modules under empty stand-ins for their packages, and leave no trace of either."""
    spec = importlib.util.find_spec("nltk")
    if spec is None or spec.origin is None:
        raise ImportError("nltk")
    try:
        for name in ("nltk", "nltk.stem", "nltk.tokenize"):
            package = sys.modules[name] = ModuleType(name)
            package.__path__ = [str(Path(spec.origin).parent.parent.joinpath(*name.split(".")))]
        return _build()
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "nltk"]:
            del sys.modules[name]
