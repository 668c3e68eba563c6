"""Answers that were paid for while the store could not take them, kept in the cache folder until it can."""

import json
import uuid
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from harness.core.hashing import digest
from harness.core.paths import cache_dir
from harness.core.progress import log
from harness.core.records import Item, Reply, Request
from harness.store.answers import Answers
from harness.store.workspace import Workspace


def _folder(store: Workspace) -> Path:
    return cache_dir() / "unsaved" / digest(str(store.db.path.resolve()))


def put_aside(store: Workspace, answers: Sequence[tuple[Request, Reply]], take: int) -> None:
    """If that disk is full too, the answers go to the terminal."""
    rows = [[dict(r.model), r.prompt, dict(r.params), r.index, asdict(reply)] for r, reply in answers]
    try:
        _folder(store).mkdir(parents=True, exist_ok=True)
        (partial := _folder(store) / uuid.uuid4().hex).write_text(json.dumps([take, rows]))
        partial.rename(partial.with_suffix(".json"))
    except OSError:
        for request, reply in answers:
            log.warning(
                "could not be stored anywhere: %s, sample %d: %r", request.item.input, request.index, reply.text
            )


def recover(store: Workspace) -> None:
    for path in sorted(_folder(store).glob("*.json")):
        try:
            take, rows = json.loads(path.read_text())
        except FileNotFoundError:  # another process has taken it
            continue
        Answers(store).add([(Request(*row[:4], Item("")), Reply(**row[4])) for row in rows], take)  # type: ignore[call-arg]
        path.unlink(missing_ok=True)
