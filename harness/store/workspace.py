"""Answers, runs, samples and scores in a workspace."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from harness.core.errors import HarnessError, InputError, listing
from harness.core.hashing import digest
from harness.core.paths import workspace_dir
from harness.core.progress import log
from harness.core.records import Item, Reply, Request, Run, Sample, Score
from harness.store.database import Database

_REPLY = "text, finish, prompt_tokens, completion_tokens, served_model, fingerprint"
_AMONG = "IN (SELECT value FROM json_each(?))"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Workspace:
    def __init__(self, folder: str | Path | None = None, *, create: bool = False) -> None:
        self.db = Database(workspace_dir(folder), create=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @contextmanager
    def working_on(self, name: str) -> Iterator[None]:
        """Make a second process wait, so that two equal commands do not buy the same answers."""
        import filelock

        lock = filelock.FileLock(self.db.folder / "locks" / name)
        try:
            try:
                lock.acquire(timeout=0)
            except filelock.Timeout:
                log.info("Another process is working on the same run. Waiting for it.")
                lock.acquire()
        except OSError as error:
            raise HarnessError(f"{self.db.folder}: cannot write to the workspace: {error.strerror}") from error
        try:
            yield
        finally:
            lock.release()

    # Answers are only ever added. Where two processes bought the same one, the first counts.

    def add_answers(self, answers: Iterable[tuple[Request, Reply]], take: int) -> None:
        with self.db.transaction() as db:
            for request, reply in answers:
                prompt = digest(request.prompt, length=32)
                db.execute("INSERT OR IGNORE INTO prompts VALUES (?, ?)", (prompt, json.dumps(request.prompt)))
                asked = (_dump(request.model), prompt, _dump(request.params), request.index)
                db.execute(
                    "INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (request.key, take, *asked, *vars(reply).values(), now()),
                )

    def answers(self, keys: Iterable[str], take: int) -> dict[str, Reply]:
        rows = self.db.query(
            f"SELECT request, {_REPLY} FROM answers WHERE request {_AMONG} AND take = ? ORDER BY rowid DESC",
            (json.dumps(list(keys)), take),
        )
        return {key: Reply(*fields) for key, *fields in rows}

    def requests(self, keys: Iterable[str], take: int) -> dict[str, dict[str, Any]]:
        """What was sent for each key."""
        rows = self.db.query(
            "SELECT request, prompts.prompt, params FROM answers JOIN prompts ON answers.prompt = prompts.id "
            f"WHERE request {_AMONG} AND take = ?",
            (json.dumps(list(keys)), take),
        )
        return {key: {"prompt": json.loads(text), "params": json.loads(params)} for key, text, params in rows}

    def unused_take(self, keys: Iterable[str]) -> int:
        sql = f"SELECT coalesce(max(take) + 1, 0) FROM answers WHERE request {_AMONG}"
        return int(self.db.query(sql, (json.dumps(list(keys)),))[0][0])

    def has_answers_from(self, model: Mapping[str, Any]) -> bool:
        return bool(self.db.query("SELECT 1 FROM answers WHERE model = ? LIMIT 1", (_dump(model),)))

    # Runs

    def save_run(self, run: Run, wanted: Sequence[tuple[Item, int]] = ()) -> None:
        """Add a run with the number of samples that each item should get, or update its name and info."""
        with self.db.transaction() as db:
            db.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET name = excluded.name, info = excluded.info",
                (
                    *(run.id, run.family, run.take, run.name, run.task, run.model),
                    *(json.dumps(run.spec), json.dumps(run.info), run.created or now()),
                ),
            )
            db.executemany(
                "INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?)",
                [(item.id, item.input, json.dumps(item.references), _dump(item.meta)) for item, _ in wanted],
            )
            db.executemany(
                "INSERT OR IGNORE INTO run_items VALUES (?, ?, ?, ?)",
                [(run.id, position, item.id, count) for position, (item, count) in enumerate(wanted)],
            )

    def runs(self, family: str | None = None) -> list[Run]:
        """Oldest first."""
        rows = self.db.query(
            "SELECT name, task, model, spec, info, take, created FROM runs "
            "WHERE family = coalesce(?, family) ORDER BY rowid",
            (family,),
        )
        return [Run(*row[:3], json.loads(row[3]), json.loads(row[4]), *row[5:]) for row in rows]  # type: ignore[call-arg]

    def find_run(self, reference: str) -> Run:
        """By id, by name, or by the start of an id."""
        runs = self.runs()
        found = (
            [run for run in runs if run.id == reference]
            or [run for run in runs if run.name == reference]
            or [run for run in runs if reference and run.id.startswith(reference)]
        )
        if not found:
            raise InputError(f"no run {reference!r} in {self.db.folder}. `harness list` shows the runs")
        if len(found) > 1:
            choices = listing(f"{run.id} ({run.task})" for run in found)
            raise InputError(f"{reference!r} fits {len(found)} runs. Give one id: {choices}")
        return found[0]

    def items(self, run: str) -> list[tuple[Item, int]]:
        rows = self.db.query(
            "SELECT input, refs, meta, wanted FROM run_items JOIN items ON item = id WHERE run = ? ORDER BY position",
            (run,),
        )
        return [(Item(text, tuple(json.loads(refs)), json.loads(meta)), n) for text, refs, meta, n in rows]

    def save_samples(self, run: str, samples: Iterable[Sample]) -> None:
        """A new or changed sample drops the run's scores, which no longer describe it."""
        with self.db.transaction() as db:
            changed = db.executemany(
                "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                "raw = excluded.raw, text = excluded.text, outcome = excluded.outcome, "
                "request = excluded.request, error = excluded.error "
                "WHERE (text, outcome) != (excluded.text, excluded.outcome)",
                [(run, *vars(sample).values()) for sample in samples],
            ).rowcount
            if changed > 0:
                db.execute("DELETE FROM scores WHERE run = ?", (run,))

    def samples(self, run: str) -> list[Sample]:
        sql = "SELECT item, position, raw, text, outcome, request, error FROM samples WHERE run = ? ORDER BY 1, 2"
        return [Sample(*row) for row in self.db.query(sql, (run,))]

    def save_records(self, run: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """A probe's full results."""
        packed = zlib.compress(json.dumps(rows, default=lambda number: number.item()).encode())
        with self.db.transaction() as db:
            db.execute("INSERT OR REPLACE INTO records VALUES (?, ?)", (run, packed))

    def records(self, run: str) -> list[dict[str, Any]]:
        found = self.db.query("SELECT rows FROM records WHERE run = ?", (run,))
        return [row for (packed,) in found for row in json.loads(zlib.decompress(packed))]

    # Scores

    def save_scores(self, run: str, scores: Mapping[str, Score]) -> None:
        with self.db.transaction() as db:
            for name, score in scores.items():
                db.execute(
                    "INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        *(run, name, score.signature, score.value, score.low, score.high),
                        *(_dump(score.per_item), score.aggregator, _dump(score.matches)),
                    ),
                )

    def scores(self, run: str) -> list[tuple[str, Score]]:
        """Every stored score with its name, oldest first. A name recurs if it has several signatures."""
        rows = self.db.query(
            "SELECT name, value, low, high, signature, per_item, aggregator, matches FROM scores "
            "WHERE run = ? ORDER BY rowid",
            (run,),
        )
        return [
            (name, Score(value, low, high, signature, json.loads(per_item), aggregator, json.loads(matches)))
            for name, value, low, high, signature, per_item, aggregator, matches in rows
        ]


def _dump(mapping: Mapping[str, Any]) -> str:
    return json.dumps(dict(mapping), sort_keys=True)
