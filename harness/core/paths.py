"""Where things live."""

import os
from pathlib import Path

STORE_FILE, LINKS_FILE = "harness.sqlite", "links.secret"
"""The files of a workspace."""
_PACKAGE = Path(__file__).resolve().parent.parent


def content(folder: str) -> Path:
    """A folder that researchers edit: inside the package in a wheel, else beside it in the checkout."""
    packaged = _PACKAGE / "_content"
    return (packaged if packaged.is_dir() else _PACKAGE.parent) / folder


def cache_dir() -> Path:
    import platformdirs

    return Path(os.environ.get("HARNESS_CACHE") or platformdirs.user_cache_dir("nc-harness")).expanduser()


def workspace_dir(given: str | Path | None = None) -> Path:
    return Path(given or os.environ.get("HARNESS_WORKSPACE") or "runs").expanduser()
