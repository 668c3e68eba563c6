"""The answers that were bought: storing them, never buying one twice at once, and never losing one.

Answers are only ever added. Where two processes bought the same one, the first counts.
"""

import json
import math
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from harness.core.errors import HarnessError, brief
from harness.core.money import Cost, Price, cost_of
from harness.core.paths import cache_dir
from harness.core.progress import log
from harness.core.records import LIMIT_FIELDS, Item, Prompt, Reply, Request, digest
from harness.core.runs import Run
from harness.store.workspace import Workspace, dump, now

_REPLY = "text, finish, prompt_tokens, completion_tokens, served_model, fingerprint, cached_tokens, reasoning_tokens"
_COLUMNS = _REPLY.split(", ")
"""The first fields of a Reply. The column `details` has the others as JSON."""
_TEXT_FOR_COST = "CASE WHEN 0 IN (prompt_tokens, completion_tokens) THEN text ELSE '' END"
"""A count of 0 tokens is believed only of a blank reply."""


@dataclass(frozen=True)
class Answer:
    """A reply with what was sent for it."""

    key: str
    """The key of the request as it was planned."""
    model: Mapping[str, Any]
    prompt: Prompt
    params: Mapping[str, Any]
    index: int
    reply: Reply


class Answers:
    def __init__(self, store: Workspace) -> None:
        self.db = store.db

    def add(self, answers: Iterable[Answer], take: int) -> None:
        prompts, rows, last, created = {}, [], None, now()
        for answer in answers:
            if answer.prompt != last:  # An item's samples mostly come together.
                last, prompt_id = answer.prompt, digest(answer.prompt, length=32)
                prompts[prompt_id] = {"id": prompt_id, "prompt": json.dumps(answer.prompt)}
            reply = vars(answer.reply)
            details = {name: value for name, value in reply.items() if name not in _COLUMNS and value is not None}
            rows.append(
                {
                    "request": answer.key,
                    "take": take,
                    "model": dump(answer.model),
                    "prompt": prompt_id,
                    "params": dump(answer.params),
                    "position": answer.index,
                    **{name: reply[name] for name in _COLUMNS},
                    "details": dump(details) if details else None,
                    "created": created,
                }
            )
        with self.db.transaction():
            self.db.insert("prompts", list(prompts.values()), "DO NOTHING")
            self.db.insert("answers", rows)

    def replies(self, keys: Iterable[str], take: int, *, texts: bool = True) -> dict[str, Reply]:
        """Without `texts`, a reply has its text only where that bears on its cost, and equal replies are one object."""
        columns, own = _REPLY if texts else _REPLY.replace("text", _TEXT_FOR_COST), {key: key for key in keys}
        sql = f"SELECT request, details, {columns} FROM answers WHERE request IN ({{}}) AND take = ?"
        rows = self.db.by_keys(sql + " ORDER BY request DESC, rowid DESC", own, take)
        reply = cache(_reply)
        return {own[row[0]]: reply(row[1:]) for row in rows}

    def cost(self, run: Run, price: Price | None) -> Cost:
        """That of the run's answers, without reading each. Those that are priced alike cost as much as their mean."""
        sql = f"""
            SELECT count(*), details, {_TEXT_FOR_COST} AS shown, finish, avg(prompt_tokens), avg(completion_tokens),
                NULL, NULL, avg(min(coalesce(cached_tokens, 0), prompt_tokens))
            FROM answers WHERE rowid IN (
                SELECT (SELECT rowid FROM answers WHERE request = samples.request AND take = ? ORDER BY rowid LIMIT 1)
                FROM samples WHERE run = ?
            ) GROUP BY details, shown, prompt_tokens > 0, completion_tokens > 0"""
        kinds = [(row[0], _reply(row[1:])) for row in self.db.query(sql, (run.take, run.id))]
        costs = [(count, cost_of(reply, price)) for count, reply in kinds]
        known = math.fsum(count * cost for count, cost in costs if cost)
        unpriced = sum(count for count, cost in costs if cost is None)
        return Cost(known, unpriced, Cost.of([reply for _, reply in kinds], price).prices)

    def sent(self, keys: Iterable[str], take: int) -> dict[str, dict[str, Any]]:
        """The `prompt` and the `params` that were sent for each key."""
        sql = "SELECT request, prompts.prompt, params FROM answers JOIN prompts ON answers.prompt = prompts.id"
        rows = self.db.by_keys(sql + " WHERE request IN ({}) AND take = ?", keys, take)
        return {key: {"prompt": json.loads(prompt), "params": json.loads(params)} for key, prompt, params in rows}

    def keys_of(self, run: Run) -> list[str]:
        """The keys of a run's answers, with those of the replies that were cut off and asked for again."""
        sql = "SELECT DISTINCT request FROM samples WHERE run = ? AND request IS NOT NULL"
        return [*self.db.column(sql, (run.id,)), *run.provenance.cut_replies]

    def has_any_from(self, model: Mapping[str, Any]) -> bool:
        return bool(self.db.query("SELECT 1 FROM answers WHERE model = ? LIMIT 1", (dump(model),)))

    def limits(self) -> list[int]:
        """Every token limit under which an answer was bought, the highest first."""
        sql = "SELECT DISTINCT CAST(substr(params, instr(params, ?1) + length(?1)) AS INTEGER) FROM answers"
        found = {limit for name in LIMIT_FIELDS for limit in self.db.column(sql, (f'"{name}": ',))}
        return sorted(found - {0}, reverse=True)

    def reply_lengths(self, model: Mapping[str, Any], params: Mapping[str, Any], *, in_runs: bool) -> list[int]:
        """The tokens of a model's latest replies under these parameters: those in runs, or else those as a judge.

        A reply that ended by itself counts whatever its limit was.
        """
        sql = (
            "SELECT params, finish, completion_tokens FROM answers WHERE model = ? AND completion_tokens > 0 AND "
            "(request IN (SELECT request FROM samples WHERE request IS NOT NULL)) = ? ORDER BY rowid DESC LIMIT 1000"
        )
        rows = self.db.query(sql, (dump(model), in_runs))
        return [n for sent, end, n in rows if _telling(json.loads(sent), end) == _telling(params, end)]

    def unused_take(self, keys: Iterable[str]) -> int:
        """The first take after all those that hold an answer to any of these requests."""
        rows = self.db.by_keys("SELECT DISTINCT take FROM answers WHERE request IN ({})", keys)
        return max((take + 1 for (take,) in rows), default=0)

    def open_take(self, run: Run) -> None:
        """Note that --fresh began this take, so that repeating the command resumes it."""
        self.db.insert("open_takes", [{"family": run.family, "take": run.take}], "DO NOTHING")

    def open_takes(self, family: str) -> list[int]:
        return self.db.column("SELECT take FROM open_takes WHERE family = ?", (family,))

    def close_take(self, run: Run) -> None:
        if run.take in self.open_takes(run.family):
            self.db.write("DELETE FROM open_takes WHERE family = ? AND take = ?", (run.family, run.take))


def _reply(row: tuple[Any, ...]) -> Reply:
    details, *fields = row
    return Reply(*fields, **json.loads(details)) if details else Reply(*fields)


def _telling(params: Mapping[str, Any], finish: str) -> dict[str, Any]:
    """The parameters that bear on the length of a reply which ended in this way."""
    idle = ("seed", *(LIMIT_FIELDS if finish != "length" else ()))
    return {name: value for name, value in params.items() if not name.endswith(idle)}


@contextmanager
def claimed(store: Workspace, keys: set[str]) -> Iterator[None]:
    """Wait until no other process has claimed any of these keys, and claim them, so that no answer is paid twice.

    A claim is a file of request keys with a lock beside it. The system releases the lock when its process dies.
    """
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


class Rescue:
    """Answers that were paid for while the store could not take them, kept in the cache folder until it can."""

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
