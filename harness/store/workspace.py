"""A workspace, with its runs, their texts and their scores.

Opening one and reading its runs must be quick, so what only scores need is imported when they are read.
"""

import json
import logging
import math
import zlib
from collections import Counter, UserDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cache, lru_cache
from hashlib import sha256
from itertools import chain
from operator import attrgetter, itemgetter
from pathlib import Path
from sys import intern
from typing import Any, Self

from harness.core.errors import UNREADABLE, DamagedError, HarnessError, InputError, brief, listing
from harness.core.paths import workspace_dir
from harness.core.progress import FILE_LOG, log
from harness.core.records import AboutScore, Dataset, Item, Match, Sample, Score, clusters_of, digest
from harness.core.run_settings import differences
from harness.core.runs import DEFAULT_READER, Run, seed_order
from harness.store.database import Database, updating

_SAMPLE_COLUMNS = ("item", "position", "raw", "text", "outcome", "request", "error", "suspect")
"""The fields of a Sample, in their order."""
_sample_fields = attrgetter(*Sample.__match_args__)
_PLAIN_SCORE_COLUMNS = ("signature", "value", "low", "high", "aggregator", "coverage_of", "part_of")
"""The fields of a Score that are stored as they are."""


class Workspace:
    def __init__(self, folder: str | Path | None = None, *, create: bool = False) -> None:
        self.db = Database(workspace_dir(folder), create=create)
        self._items: dict[tuple[str, ...], list[tuple[Item, int]]] = {}
        self._item = cache(_stored_item)
        self.damage: dict[str, str] = {}
        """What was found wrong. The user is told when the workspace closes. Under a run's id stand its bad scores."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()
        for cause in self.damage.values():
            logging.getLogger(FILE_LOG).warning("%s", cause)

    @contextmanager
    def sparing(self, kind: str, key: str) -> Iterator[None]:
        """If this run or study cannot be read, note that and go on, so that it never hides the others."""
        try:
            with readable(f"{kind} {key}"):
                yield
        except DamagedError as error:
            self.damage[f"{kind} {key}"] = f"{error}. The {kind} {key} is left out"

    @contextmanager
    def working_on(self, name: str, refusal: str = "") -> Iterator[None]:
        """Make a second process wait, so that two equal commands do not buy the same answers.

        With a `refusal`, the second process stops with that message.
        """
        import filelock

        lock = filelock.FileLock(self.db.folder / "locks" / name)
        try:
            try:
                lock.acquire(timeout=0)
            except filelock.Timeout:
                if refusal:
                    raise InputError(refusal) from None
                log.info("Another process is working on the same run. Waiting for it.")
                lock.acquire()
        except OSError as error:
            raise HarnessError(f"{self.db.folder}: cannot write to the workspace: {error.strerror}") from error
        try:
            yield
        finally:
            lock.release()

    # Runs

    def save_run(self, run: Run, wanted: Sequence[tuple[Item, int]] = ()) -> None:
        """Add a run with the number of samples that each item should get, or update its name and its notes."""
        items = [
            {"id": item.id, "input": item.input, "refs": json.dumps(item.references), "meta": dump(item.meta)}
            for item, _ in wanted
        ]
        places = [
            {"run": run.id, "position": position, "item": item.id, "wanted": count}
            for position, (item, count) in enumerate(wanted)
        ]
        row = replace(run, created=run.created or now()).to_stored()
        with self.db.transaction() as db:
            self.db.insert("runs", [row], updating("id", ("name", "info", "task_source", "detail_labels")))
            self.db.insert("items", items, "DO NOTHING")
            self.db.insert("run_items", places, "DO NOTHING")
            if columns := {item.id: json.dumps(dict(item.columns)) for item, _ in wanted if item.columns}:
                # A repeated command may bring new columns, from a file whose rows are in another order.
                stored = self.db.query("SELECT position, item FROM run_items WHERE run = ?", (run.id,))
                db.executemany(
                    "UPDATE run_items SET user_columns = ? WHERE run = ? AND position = ?",
                    [(columns[item], run.id, position) for position, item in stored if item in columns],
                )

    def want_no_more(self, run: str) -> None:
        """Make a run complete with the samples that it has."""
        stored = "SELECT count(*) FROM samples WHERE samples.run = run_items.run AND samples.item = run_items.item"
        self.db.write(f"UPDATE run_items SET wanted = ({stored}) WHERE run = ?", (run,))

    def runs(self, family: str | None = None) -> list[Run]:
        """Oldest first."""
        return self._runs_where("family = coalesce(?, family)", family)

    def _runs_where(self, condition: str, *values: Any) -> list[Run]:
        runs = []
        for row in self.db.rows(f"SELECT * FROM runs WHERE {condition} ORDER BY rowid", values):
            with self.sparing("run", row["id"]):
                runs.append(_stored_run(row))
        return runs

    def run(self, run_id: str) -> Run | None:
        rows = self.db.rows("SELECT * FROM runs WHERE id = ?", (run_id,))
        return _stored_run(rows[0]) if rows else None

    def hidden(self) -> set[str]:
        """The ids of the runs that lists and reports leave out, such as those that another run replaces."""
        newer = self._runs_where("instr(spec, 'asked_again') AND NOT hidden")
        return {*self.db.column("SELECT id FROM runs WHERE hidden"), *(run.replaces for run in newer if run.replaces)}

    def visible_runs(self) -> list[Run]:
        hidden = self.hidden()
        return [run for run in self.runs() if run.id not in hidden]

    def set_hidden(self, runs: Sequence[str], hidden: bool) -> None:
        self.db.write("UPDATE runs SET hidden = ? WHERE id = ?", *((hidden, run) for run in runs))

    def find_run(self, reference: str) -> Run:
        """By id, by name, or by the start of an id."""
        found = self._fitting(reference)
        if len(found) > 1:
            raise _ambiguous(reference, found)
        return found[0]

    def find_runs(self, reference: str, *, hidden: bool = False) -> list[Run]:
        """One run, or all the seeds of a group, by the group's id or by a name that only they have.

        Commas may stand between several of these.
        """
        if "," in reference and not self.db.query("SELECT 1 FROM runs WHERE name = ?", (reference,)):
            return [run for part in reference.split(",") for run in self.find_runs(part.strip(), hidden=hidden)]
        found = self._fitting(reference, hidden=hidden)
        is_meant = all(reference in (run.name, run.group) for run in found)
        if len(found) > 1 and not (is_meant and len({run.group for run in found}) == 1):
            raise _ambiguous(reference, found)
        return sorted(found, key=seed_order)

    def _fitting(self, reference: str, *, hidden: bool = False) -> list[Run]:
        """The runs that an id, a name, a group's id or the start of an id means, tried in that order.

        Hidden runs count only where no other fits. With `hidden`, it is the other way round.
        """
        if run := self.run(reference):
            return [run]
        runs, hidden_ids = self.runs(), self.hidden()
        if f"run {reference}" in self.damage:  # What is published lacks such a run.
            raise DamagedError(f"run {reference} is damaged")
        named = [run for run in runs if run.name == reference]
        found = named or [run for run in runs if run.group == reference]
        found = found or [run for run in runs if reference and run.id.startswith(reference)]
        if not found:
            raise InputError(f"no run {reference!r} in {self.db.folder}. `harness list` shows the runs")
        found = [run for run in found if (run.id in hidden_ids) == hidden] or found
        return _usual_reading(found) if named else found

    # Items and texts

    def items(self, run: str) -> list[tuple[Item, int]]:
        """Each with its wanted number of samples. Runs that have the same ones share them, so they are read once."""
        sql = "SELECT group_concat(item), group_concat(wanted), group_concat(coalesce(user_columns, '')) FROM run_items"
        [key] = self.db.query(f"{sql} WHERE run = ?", (run,))
        if key not in self._items:
            sql = "SELECT wanted, input, refs, meta, user_columns FROM run_items JOIN items ON item = id"
            rows = self.db.query(f"{sql} WHERE run = ? ORDER BY position", (run,))
            self._items[key] = [(self._item(*stored), wanted) for wanted, *stored in rows]
        return list(self._items[key])

    def save_dataset(self, dataset: Dataset) -> None:
        """Keep all the items of a split, so that a run on a part of it can be scored without the split's file."""
        if not self.db.query("SELECT 1 FROM datasets WHERE hash = ?", (dataset.hash,)):
            items = json.dumps([(item.input, item.references, dict(item.meta)) for item in dataset.items])
            self.db.insert("datasets", [{"hash": dataset.hash, "items": zlib.compress(items.encode())}], "DO NOTHING")

    def dataset_items(self, data_hash: str) -> list[Item] | None:
        """All the items of a split, if they were kept or some run covers them all."""
        for packed in self.db.column("SELECT items FROM datasets WHERE hash = ?", (data_hash,)):
            kept = json.loads(zlib.decompress(packed))
            return [Item(text, tuple(refs), meta, frequencies=None) for text, refs, meta in kept]
        for run in self.runs():
            if run.item_set.items_hash == data_hash:
                return [item for item, _ in self.items(run.id)]
        return None

    def save_samples(self, run: str, samples: Sequence[Sample]) -> None:
        """A stored text never changes. Only a failure is replaced, by a reply or by a newer failure.

        A new text drops the run's scores, which covered only the texts that an incomplete run had so far.
        """
        replace_failure = updating("run, item, position", _SAMPLE_COLUMNS[2:]) + " WHERE samples.outcome = 'failed'"
        rows = [dict(zip(_SAMPLE_COLUMNS, _sample_fields(sample), strict=True), run=run) for sample in samples]
        texts = [row for row in rows if row["outcome"] != "failed"]
        with self.db.transaction() as db:
            self.db.insert("samples", [row for row in rows if row["outcome"] == "failed"], replace_failure)
            if self.db.insert("samples", texts, replace_failure):
                db.execute("DELETE FROM scores WHERE run = ?", (run,))
            # A reader that finds a run's very texts makes no new run, so its doubts are noted here.
            db.executemany(
                "UPDATE samples SET suspect = :suspect "
                "WHERE run = :run AND item = :item AND position = :position AND text = :text AND suspect IS NULL",
                [row for row in texts if row["suspect"]],
            )

    def samples(self, run: str) -> list[Sample]:
        sql = f"SELECT {', '.join(_SAMPLE_COLUMNS)} FROM samples WHERE run = ? ORDER BY item, position"
        return [  # Equal texts share their memory, as a report holds every sample.
            Sample(intern(item), index, raw, raw if text == raw else text, intern(outcome), key, error, suspect)  # type: ignore[arg-type]
            for item, index, raw, text, outcome, key, error, suspect in self.db.query(sql, (run,))
        ]

    def save_records(self, run: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """A probe's full results."""
        packed = zlib.compress(json.dumps(rows, default=lambda number: number.item()).encode())
        self.db.write("INSERT OR REPLACE INTO records VALUES (?, ?)", (run, packed))

    def records(self, run: str) -> list[dict[str, Any]]:
        found = self.db.column("SELECT rows FROM records WHERE run = ?", (run,))
        return [row for packed in found for row in json.loads(zlib.decompress(packed))]

    # Scores

    def save_scores(self, run: str, scores: Mapping[str, Score], scorer_source: str | None = None) -> None:
        """`scorer_source` is what --metrics takes to load the scorer again."""
        with self.db.transaction() as db:
            shared = {"run": run, "scorer_source": scorer_source, "texts": digest(self._texts(run))}
            rows = [{"name": name, **_score_row(score), **shared} for name, score in scores.items()]
            # Deleting first makes a score that is saved again the newest of its name.
            db.executemany("DELETE FROM scores WHERE run = :run AND name = :name AND signature = :signature", rows)
            self.db.insert("scores", rows)

    def _texts(self, run: str) -> list[tuple[str, int, str]]:
        sql = "SELECT item, position, text FROM samples WHERE run = ? AND outcome != 'failed' ORDER BY 1, 2"
        return self.db.query(sql, (run,))

    def scores(self, run: str, *, intervals: bool = True) -> list[tuple[str, Score]]:
        """Every stored score with its name, oldest first. A name recurs if it has several signatures.

        The interval is worked out from the items' values, so that it does not depend on which version stored it.
        Without `intervals` it is the stored one, which is quicker, and the score cannot be used in a test.
        A score that does not follow from those values, or from the run's texts, is left out as damaged.
        """
        from msgspec import DecodeError, json as quick

        from harness.core.stats import measured

        self.damage.pop(run, None)
        rows = self.db.rows("SELECT * FROM scores WHERE run = ? ORDER BY rowid", (run,))
        if not rows or not (stored := self.run(run)):
            return []
        texts, clusters = self._texts(run), self.clusters(run) if intervals else {}
        samples = None if stored.spec.is_probe else Counter(map(itemgetter(0), texts))
        # For texts in ASCII, this is `digest(texts)` in a fifth of the time.
        hashed, scores, faults = sha256(quick.format(quick.encode([texts]), indent=0)).hexdigest()[:16], [], []
        for row in rows:
            try:
                score = _stored_score(row, samples)
                if row["texts"] not in (None, hashed) and row["texts"] != (hashed := digest(texts)):
                    raise DamagedError("was computed from other texts than the run has")
                if intervals:  # Such scores are kept, so all of them share one copy of each item's id.
                    per_item = dict(zip(map(intern, score.per_item), score.per_item.values(), strict=True))
                    score = measured(replace(score, per_item=per_item), clusters)
                scores.append((row["name"], score))
            except DamagedError as fault:
                faults.append(f"its score {row['name']} {fault}")
            except (*UNREADABLE, DecodeError):
                faults.append(f"its score {row['name']} cannot be read")
        if faults:
            self.damage[run] = (
                f"run {run} ({stored.name}) is damaged: {faults[0]}. Such a score is left out. "
                f"`harness rescore {run}` computes a metric again, and with --judge a judge's score"
            )
        return sorted(scores, key=lambda named: not named[1].is_outdated)  # An import may add an older version later.

    def clusters(self, run_id: str) -> dict[str, str]:
        from harness.core.plugins import cluster_key

        run = self.run(run_id)
        return clusters_of([item for item, _ in self.items(run_id)], cluster_key(run)) if run else {}

    def scorer_sources(self, run: str) -> dict[str, str | None]:
        """For each score apart from coverage and parts, what --metrics takes to load its scorer, if anything does."""
        sql = "SELECT name, scorer_source FROM scores WHERE run = ? AND coverage_of IS NULL AND part_of IS NULL"
        return dict(self.db.query(f"{sql} ORDER BY rowid", (run,)))


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def readable(what: str) -> Iterator[None]:
    try:
        yield
    except UNREADABLE as error:
        raise DamagedError(f"{what} is damaged, and cannot be read ({brief(error)})") from error


def dump(mapping: Mapping[str, Any]) -> str:
    return json.dumps(dict(mapping), sort_keys=True)


def _usual_reading(namesakes: list[Run]) -> list[Run]:
    """Where the runs of one name only read the same answers differently, the name means the default reader's."""
    default = namesakes[0].provenance.task.reader or DEFAULT_READER
    usual = [run for run in namesakes if run.spec.generated and run.spec.generated.reader == default]
    if len(namesakes) < 2 or len(usual) != 1 or len({(run.family, run.take) for run in namesakes}) > 1:
        return namesakes
    log.info("Several readings of the same answers have this name. It means %s, by the default reader.", usual[0].id)
    return usual


def _ambiguous(reference: str, found: Sequence[Run]) -> InputError:
    choices = listing(f"{run.id} ({_in_brief(run, found)})" for run in found)
    seeds = Counter(run.group for run in found)
    groups = [group for group, count in seeds.items() if count > 1] if len(seeds) > 1 else []
    more = f". Their groups of seeds are {listing(groups)}" if groups else ""
    return InputError(f"{reference!r} fits {len(found)} runs. Give one id: {choices}{more}")


def _in_brief(run: Run, namesakes: Sequence[Run]) -> str:
    limit = [run.limit_label] if run.item_set.limit else []
    data = f"{run.provenance.data.name}/{run.item_set.split}, version {run.item_set.data_hash[:4]}"
    is_on_other_data = any(
        each.item_set.data_hash != run.item_set.data_hash for each in namesakes if each.task == run.task
    )
    return ", ".join([run.task, *([f"data {data}"] if is_on_other_data else []), *limit, *differences(run, namesakes)])


def _stored_run(row: Mapping[str, Any]) -> Run:
    with readable(f"run {row['id']}"):
        if (run := Run.from_stored(row)).id != row["id"]:
            raise ValueError("its settings do not give its id")
        return run


def _stored_item(text: str, refs: str, meta: str, columns: str | None) -> Item:
    return Item(text, tuple(json.loads(refs)), json.loads(meta), json.loads(columns or "{}"), frequencies=None)


def _score_row(score: Score) -> dict[str, Any]:
    return {
        **{name: getattr(score, name) for name in (*_PLAIN_SCORE_COLUMNS, "lower_is_better")},
        **{name: dump(getattr(score, name)) for name in ("per_item", "matches", "counts")},
        "about": score.about and dump(asdict(score.about)),
    }


class _Matches(UserDict[str, list[Match]]):
    """A stored score's matches stay in JSON, which takes a quarter of the memory. Only the latest are kept decoded."""

    def __init__(self, stored: str) -> None:
        self._stored = stored

    @property
    def data(self) -> dict[str, list[Match]]:  # type: ignore[override]
        return _decoded_matches(self._stored)


@lru_cache(maxsize=16)
def _decoded_matches(stored: str) -> dict[str, list[Match]]:
    from msgspec.json import decode

    return decode(stored, type=dict[str, list[Match]])


def _stored_score(row: Mapping[str, Any], samples: Mapping[str, int] | None) -> Score:
    """The score, if it follows from its parts. `samples` counts the texts of each item, and is None for a probe."""
    import numpy as np
    from msgspec.json import decode

    from harness.core.stats import AGGREGATORS, aggregate

    # msgspec is quicker, but refuses the infinite values that a correlation's items may have.
    per_item = decode(row["per_item"]) if row["aggregator"] == "mean" else json.loads(row["per_item"])
    score = Score(
        **{name: row[name] for name in _PLAIN_SCORE_COLUMNS},
        lower_is_better=bool(row["lower_is_better"]),
        per_item=per_item,
        matches=_Matches(row["matches"]),
        counts=json.loads(row["counts"] or "{}"),
        about=None if row["about"] is None else decode(row["about"], type=AboutScore),
    )
    matches = _decoded_matches(row["matches"])
    if samples is None and not per_item and score.aggregator in ("mean", *AGGREGATORS):
        return score  # A probe may give a figure for the whole run, which has no items to check it by.
    value = aggregate(list(per_item.values()), score.aggregator)
    if not math.isclose(score.value, value, abs_tol=1e-6):
        raise DamagedError(f"is stored as {score.value:.6g}, but its items give {value:.6g}")
    if samples is not None and not per_item.keys() <= samples.keys():
        raise DamagedError("covers items for which the run has no text")
    sizes = list(map(len, matches.values()))
    values = np.fromiter(map(itemgetter(0), chain.from_iterable(matches.values())), float)
    sums = np.bincount(np.repeat(np.arange(len(sizes)), sizes or 0), values, len(sizes))
    gaps = np.abs(sums - np.fromiter(map(per_item.__getitem__, matches), float) * sizes)
    if (gaps >= 1e-6 * np.array(sizes)).any() or (samples is not None and sizes != list(map(samples.get, matches))):
        raise DamagedError("does not follow from the values of its single texts")
    return score
