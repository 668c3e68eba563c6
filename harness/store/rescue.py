"""Answers that were paid for while the store could not take them, kept in the cache folder until it can."""

import json
import os
import uuid
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from harness.core.errors import brief
from harness.core.hashing import digest
from harness.core.paths import cache_dir
from harness.core.progress import log
from harness.core.records import Item, Reply, Request
from harness.store.answers import Answer, Answers
from harness.store.workspace import Workspace


class Rescue:
    def __init__(self, store: Workspace) -> None:
        """The folders are worked out now, since a store that has failed may not be readable either."""
        self._store, self._path = store, str(store.db.path.resolve())
        # A workspace is known by its first run, which stays the same when a full disk makes the user move it.
        first_runs = store.db.query("SELECT id, created FROM runs ORDER BY rowid LIMIT 1")
        self._folders = [cache_dir() / "unsaved" / digest(name) for name in (*map(list, first_runs), self._path)]

    def put_aside(self, answers: Sequence[Answer], take: int) -> None:
        """If that disk is full too, the answers go to the terminal."""
        content = json.dumps({"store": self._path, "take": take, "answers": [asdict(answer) for answer in answers]})
        try:
            self._folders[0].mkdir(parents=True, exist_ok=True)
            with (partial := self._folders[0] / uuid.uuid4().hex).open("w") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.rename(partial.with_suffix(".json"))
            log.info("%d answers wait in %s, and the next run takes them in.", len(answers), self._folders[0])
        except OSError:
            for answer in answers:
                log.warning("could not be stored anywhere: request %s: %r", answer.key, answer.reply.text)

    def recover(self) -> None:
        for path in sorted(path for folder in self._folders for path in folder.glob("*.json")):
            try:
                origin, take, answers = self._read(json.loads(path.read_text()))
            except FileNotFoundError:  # Another process has taken it.
                continue
            except (OSError, ValueError, LookupError, TypeError) as error:
                _warn_once(f"{path} holds no readable answers, and is skipped. You can delete it ({brief(error)})")
                continue
            known = Answers(self._store).replies((answer.key for answer in answers), take)
            if new := [answer for answer in answers if answer.key not in known]:
                Answers(self._store).add(new, take)
                log.info("Recovered %d answers that could not be stored earlier.", len(new))
            if origin == self._path or not Path(origin).exists():  # The original of a copy still needs them.
                path.unlink(missing_ok=True)

    def _read(self, content: Any) -> tuple[str, int, list[Answer]]:
        if isinstance(content, dict):
            answers = [Answer(**{**row, "reply": Reply(**row["reply"])}) for row in content["answers"]]
            return content["store"], content["take"], answers
        take, rows = content  # Store format 1's files are lists, and are found by the store's path alone.
        answers = [
            Answer(Request(model, prompt, params, index, Item("")).key, model, prompt, params, index, Reply(**reply))
            for model, prompt, params, index, reply in rows
        ]
        return self._path, take, answers


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
