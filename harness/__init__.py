"""The public API is the names in __init__.pyi. Everything else in the package is private and may change."""

import lazy_loader

# Names load on first use, which keeps `harness --help` quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
