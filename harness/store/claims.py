"""Which requests other processes are buying, so that two commands never pay for the same answer.

A claim is a file of request keys with a lock beside it. The system releases the lock when its process dies.
"""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.core.errors import HarnessError
from harness.core.progress import log
from harness.store.workspace import Workspace


@contextmanager
def claimed(store: Workspace, keys: set[str]) -> Iterator[None]:
    """Wait until no other process has claimed any of these keys, and claim them."""
    from filelock import FileLock

    folder = store.db.folder / "locks"
    own = folder / f"{uuid.uuid4().hex}.claim"
    with ExitStack() as held:
        try:
            while True:
                with FileLock(folder / "claims"):
                    if not (rival := _rival(folder, keys)):
                        held.callback(_remove, own)
                        held.enter_context(FileLock(own.with_suffix(".lock")))
                        own.write_text("\n".join(keys))
                        break
                log.info("Another process is buying some of the same answers. Waiting for it.")
                with FileLock(rival.with_suffix(".lock")):
                    pass
        except OSError as error:
            raise HarnessError(f"{store.db.folder}: cannot write to the workspace: {error.strerror}") from error
        yield


def _rival(folder: Path, keys: set[str]) -> Path | None:
    """A live claim to any of the keys. Claims whose processes have died are removed on the way."""
    from filelock import FileLock, Timeout

    for claim in folder.glob("*.claim"):
        try:
            with FileLock(claim.with_suffix(".lock"), timeout=0):
                pass
        except Timeout:
            try:
                if not keys.isdisjoint(claim.read_text().split()):
                    return claim
            except FileNotFoundError:  # It has just ended.
                continue
        else:
            _remove(claim)
    return None


def _remove(claim: Path) -> None:
    claim.unlink(missing_ok=True)
    claim.with_suffix(".lock").unlink(missing_ok=True)
