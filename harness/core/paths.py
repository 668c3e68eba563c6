"""Where the harness keeps its files, and who may read them."""

import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STORE_FILE, LINKS_FILE = "harness.sqlite", "links.secret"
"""The files of a workspace."""
_PACKAGE = Path(__file__).resolve().parent.parent
_PREFIX = ".nc-harness-"


def content(folder: str) -> Path:
    """A folder that researchers edit: inside the package in a wheel, else beside it in the checkout."""
    packaged = _PACKAGE / "_content"
    return (packaged if packaged.is_dir() else _PACKAGE.parent) / folder


def cache_dir() -> Path:
    import platformdirs

    return Path(os.environ.get("HARNESS_CACHE") or platformdirs.user_cache_dir("nc-harness")).expanduser()


def workspace_dir(given: str | Path | None = None) -> Path:
    return Path(given or os.environ.get("HARNESS_WORKSPACE") or "runs").expanduser()


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """A new folder inside `parent`, or else inside the temporary folder, that only this user can read.

    It has a lock beside it, which the system releases when the process dies. Folders with a free lock are removed.
    """
    from filelock import FileLock

    parent = parent or Path(tempfile.gettempdir())
    for left in parent.glob(f"{_PREFIX}*.lock"):
        with suppress(OSError), FileLock(left, timeout=0):  # A lock that is held raises a TimeoutError.
            _remove(left)
    lock = parent / f"{_PREFIX}{uuid.uuid4().hex}.lock"
    with FileLock(lock):
        try:
            lock.with_suffix("").mkdir(mode=0o700)
            yield lock.with_suffix("")
        finally:
            _remove(lock)


def _remove(lock: Path) -> None:
    shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    with suppress(OSError):
        lock.unlink()


def restrict(path: Path, folder: Path) -> None:
    """Close a file or a folder to all but its owner, and the group of `folder` if that folder is the group's.

    A folder is the group's if new files in it get its group, or if the group may do more in it than others may.
    """
    with suppress(OSError):  # Some file systems have no permissions, and only the owner can change them.
        around, own = folder.stat(), stat.S_IRWXU if path.is_dir() else stat.S_IRUSR | stat.S_IWUSR
        path.chmod(own)
        group, inherited = around.st_mode & stat.S_IRWXG, around.st_mode & stat.S_ISGID
        if inherited or group >> 3 > around.st_mode & stat.S_IRWXO:
            os.chown(path, -1, around.st_gid)
            path.chmod(own | (group & own >> 3) | (inherited if path.is_dir() else 0))
