"""A workspace, with its runs, their texts and their scores."""

import json
import logging
import math
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from harness.core.errors import UNREADABLE, DamagedError, HarnessError, InputError, brief, listing
from harness.core.paths import workspace_dir
from harness.core.plugins import cluster_key
from harness.core.progress import FILE_LOG, log
from harness.core.records import AboutScore, Dataset, Item, Sample, Score, clusters_of, digest
from harness.core.run_settings import differences
from harness.core.runs import DEFAULT_READER, GeneratedSpec, Run, seed_order
from harness.core.stats import aggregate, exact_mean, measured
from harness.store.database import Database

# Which stored runs a name, a group's id or the start of a run's id means.


def fitting(reference: str, runs: Sequence[Run], preferred: set[str]) -> list[Run]:
    """If any run whose id is `preferred` fits, no other does."""
    named = [run for run in runs if run.name == reference]
    found = named or [run for run in runs if run.group == reference]
    found = found or [run for run in runs if reference and run.id.startswith(reference)]
    found = [run for run in found if run.id in preferred] or found
    return _usual_reading(found) if named else found


def _usual_reading(namesakes: list[Run]) -> list[Run]:
    """Where the runs of one name only read the same answers differently, the name means the default reader's."""
    usual = [run for run in namesakes if isinstance(run.spec, GeneratedSpec) and run.spec.reader == DEFAULT_READER]
    if len(namesakes) < 2 or len(usual) != 1 or len({(run.family, run.take) for run in namesakes}) > 1:
        return namesakes
    log.info("Several readings of the same answers have this name. It means %s, by the default reader.", usual[0].id)
    return usual


def ambiguous(reference: str, found: Sequence[Run]) -> InputError:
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


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def readable(what: str) -> Iterator[None]:
    try:
        yield
    except UNREADABLE as error:
        raise DamagedError(f"{what} is damaged, and cannot be read ({brief(error)})") from error


class Workspace:
    def __init__(self, folder: str | Path | None = None, *, create: bool = False) -> None:
        self.db = Database(workspace_dir(folder), create=create)
        self._items: dict[tuple[str, ...], Item] = {}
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
        with self.db.transaction() as db:
            self.db.insert(
                "runs",
                [replace(run, created=run.created or now()).to_stored()],
                "(id) DO UPDATE SET name = excluded.name, info = excluded.info, "
                "task_source = excluded.task_source, detail_labels = excluded.detail_labels",
            )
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
        with self.db.transaction() as db:
            db.execute(
                "UPDATE run_items SET wanted = "
                "(SELECT count(*) FROM samples WHERE samples.run = run_items.run AND samples.item = run_items.item) "
                "WHERE run = ?",
                (run,),
            )

    def runs(self, family: str | None = None) -> list[Run]:
        """Oldest first."""
        rows = self.db.rows("SELECT * FROM runs WHERE family = coalesce(?, family) ORDER BY rowid", (family,))
        return self._readable_runs(rows)

    def _readable_runs(self, rows: Sequence[Mapping[str, Any]]) -> list[Run]:
        runs = []
        for row in rows:
            with self.sparing("run", row["id"]):
                runs.append(_stored_run(row))
        return runs

    def run(self, run_id: str) -> Run | None:
        rows = self.db.rows("SELECT * FROM runs WHERE id = ?", (run_id,))
        return _stored_run(rows[0]) if rows else None

    def hidden(self) -> set[str]:
        """The ids of the runs that lists and reports leave out, such as those that another run replaces."""
        newer = self._readable_runs(self.db.rows("SELECT * FROM runs WHERE instr(spec, 'asked_again') AND NOT hidden"))
        replaced = {run.replaces for run in newer if run.replaces}
        return {run for (run,) in self.db.query("SELECT id FROM runs WHERE hidden")} | replaced

    def visible_runs(self) -> list[Run]:
        hidden = self.hidden()
        return [run for run in self.runs() if run.id not in hidden]

    def set_hidden(self, runs: Sequence[str], hidden: bool) -> None:
        with self.db.transaction() as db:
            db.executemany("UPDATE runs SET hidden = ? WHERE id = ?", [(hidden, run) for run in runs])

    def find_run(self, reference: str) -> Run:
        """By id, by name, or by the start of an id."""
        found = self._fitting(reference)
        if len(found) > 1:
            raise ambiguous(reference, found)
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
            raise ambiguous(reference, found)
        return sorted(found, key=seed_order)

    def _fitting(self, reference: str, *, hidden: bool = False) -> list[Run]:
        """Hidden runs count only where no other fits. With `hidden`, it is the other way round."""
        if run := self.run(reference):
            return [run]
        runs, hidden_ids = self.runs(), self.hidden()
        if f"run {reference}" in self.damage:
            raise DamagedError(f"run {reference} is damaged")
        if found := fitting(reference, runs, {run.id for run in runs if (run.id in hidden_ids) == hidden}):
            return found
        raise InputError(f"no run {reference!r} in {self.db.folder}. `harness list` shows the runs")

    def items(self, run: str) -> list[tuple[Item, int]]:
        rows = self.db.query(
            "SELECT input, refs, meta, user_columns, wanted FROM run_items JOIN items ON item = id "
            "WHERE run = ? ORDER BY position",
            (run,),
        )
        return [(self._item(text, refs, meta, columns), wanted) for text, refs, meta, columns, wanted in rows]

    def _item(self, *stored: str) -> Item:
        """Runs on the same data share their items, so that each is parsed and hashed once."""
        if stored not in self._items:
            text, refs, meta, columns = stored
            self._items[stored] = Item(
                text, tuple(json.loads(refs)), json.loads(meta), json.loads(columns or "{}"), frequencies=None
            )
        return self._items[stored]

    def save_dataset(self, dataset: Dataset) -> None:
        """Keep all the items of a split, so that a run on a part of it can be scored without the split's file."""
        if not self.db.query("SELECT 1 FROM datasets WHERE hash = ?", (dataset.hash,)):
            items = json.dumps([(item.input, item.references, dict(item.meta)) for item in dataset.items])
            self.db.insert("datasets", [{"hash": dataset.hash, "items": zlib.compress(items.encode())}], "DO NOTHING")

    def dataset_items(self, data_hash: str) -> list[Item] | None:
        """All the items of a split, if they were kept or some run covers them all."""
        for (packed,) in self.db.query("SELECT items FROM datasets WHERE hash = ?", (data_hash,)):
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
        replace_failure = (
            "(run, item, position) DO UPDATE SET raw = excluded.raw, text = excluded.text, "
            "outcome = excluded.outcome, request = excluded.request, error = excluded.error, "
            "suspect = excluded.suspect "
            "WHERE samples.outcome = 'failed'"
        )
        failures = [_sample_row(run, sample) for sample in samples if sample.outcome == "failed"]
        texts = [_sample_row(run, sample) for sample in samples if sample.outcome != "failed"]
        with self.db.transaction() as db:
            self.db.insert("samples", failures, replace_failure)
            if self.db.insert("samples", texts, replace_failure):
                db.execute("DELETE FROM scores WHERE run = ?", (run,))
            # A reader that finds a run's very texts makes no new run, so its doubts are noted here.
            db.executemany(
                "UPDATE samples SET suspect = :suspect "
                "WHERE run = :run AND item = :item AND position = :position AND text = :text AND suspect IS NULL",
                [row for row in texts if row["suspect"]],
            )

    def samples(self, run: str) -> list[Sample]:
        columns = "item, position, raw, text, outcome, request, error, suspect"
        sql = f"SELECT {columns} FROM samples WHERE run = ? ORDER BY 1, 2"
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

    def save_scores(self, run: str, scores: Mapping[str, Score], scorer_source: str | None = None) -> None:
        """`scorer_source` is what --metrics takes to load the scorer again."""
        rows = [
            {
                "run": run,
                "name": name,
                "signature": score.signature,
                "value": score.value,
                "low": score.low,
                "high": score.high,
                "per_item": dump(score.per_item),
                "aggregator": score.aggregator,
                "matches": dump(score.matches),
                "lower_is_better": score.lower_is_better,
                "coverage_of": score.coverage_of,
                "part_of": score.part_of,
                "scorer_source": scorer_source,
                "counts": dump(score.counts),
                "about": score.about and dump(asdict(score.about)),
            }
            for name, score in scores.items()
        ]
        with self.db.transaction() as db:
            # Deleting first makes a score that is saved again the newest of its name.
            db.executemany("DELETE FROM scores WHERE run = :run AND name = :name AND signature = :signature", rows)
            texts = digest(self._texts(run))
            self.db.insert("scores", [row | {"texts": texts} for row in rows])

    def _texts(self, run: str) -> list[tuple[str, int, str]]:
        sql = "SELECT item, position, text FROM samples WHERE run = ? AND outcome != 'failed' ORDER BY 1, 2"
        return self.db.query(sql, (run,))

    def scores(self, run: str) -> list[tuple[str, Score]]:
        """Every stored score with its name, oldest first. A name recurs if it has several signatures.

        The interval is worked out from the items' values, so that it does not depend on which version stored it.
        A score that does not follow from those values, or from the run's texts, is left out as damaged.
        """
        rows, clusters = self.db.rows("SELECT * FROM scores WHERE run = ? ORDER BY rowid", (run,)), self.clusters(run)
        if not rows or not (stored := self.run(run)):
            self.damage.pop(run, None)
            return []
        texts, scores, faults = self._texts(run), [], []
        samples = None if stored.spec.is_probe else Counter(item for item, _, _ in texts)
        seals = (None, digest(texts))
        for row in rows:
            try:
                fault = _fault(score := _stored_score(row), samples)
            except UNREADABLE:
                fault = "cannot be read"
            if fault := fault or ("" if row["texts"] in seals else "was computed from other texts than the run has"):
                faults.append(f"its score {row['name']} {fault}")
            else:
                scores.append((row["name"], measured(score, clusters)))
        self.damage.pop(run, None)
        if faults:
            self.damage[run] = (
                f"run {run} ({stored.name}) is damaged: {faults[0]}. Such a score is left out. "
                f"`harness rescore {run}` computes a metric again, and with --judge a judge's score"
            )
        return sorted(scores, key=lambda named: not named[1].is_outdated)  # An import may add an older version later.

    def clusters(self, run_id: str) -> dict[str, str]:
        run = self.run(run_id)
        key = run and cluster_key(run)
        return clusters_of((item for item, _ in self.items(run_id)), key) if key else {}

    def scorer_sources(self, run: str) -> dict[str, str | None]:
        """For each score apart from coverage and parts, what --metrics takes to load its scorer, if anything does."""
        sql = (
            "SELECT name, scorer_source FROM scores "
            "WHERE run = ? AND coverage_of IS NULL AND part_of IS NULL ORDER BY rowid"
        )
        return dict(self.db.query(sql, (run,)))


def _stored_run(row: Mapping[str, Any]) -> Run:
    with readable(f"run {row['id']}"):
        if (run := Run.from_stored(row)).id != row["id"]:
            raise ValueError("its settings do not give its id")
        return run


def _fault(score: Score, samples: Mapping[str, int] | None) -> str:
    """What speaks against a stored score. `samples` has the number of texts of each item, and is None for a probe."""
    if samples is not None or score.per_item:
        value = aggregate(np.array(list(score.per_item.values()), dtype=np.float64), score.aggregator)
        if not math.isclose(score.value, value, abs_tol=1e-6):
            return f"is stored as {score.value:.6g}, but its items give {value:.6g}"
    if samples is not None and not score.per_item.keys() <= samples.keys():
        return "covers items for which the run has no text"
    for item, found in score.matches.items():
        mean = exact_mean([value for value, _ in found])
        if abs(mean - score.per_item[item]) > 1e-6 or (samples is not None and len(found) != samples[item]):
            return "does not follow from the values of its single texts"
    return ""


def _stored_score(row: Mapping[str, Any]) -> Score:
    return Score(
        value=row["value"],
        low=row["low"],
        high=row["high"],
        signature=row["signature"],
        per_item=json.loads(row["per_item"]),
        aggregator=row["aggregator"],
        matches=msgspec.json.decode(row["matches"]),  # It is the largest field, and msgspec is quicker.
        lower_is_better=bool(row["lower_is_better"]),
        coverage_of=row["coverage_of"],
        counts=json.loads(row["counts"] or "{}"),
        part_of=row["part_of"],
        about=row["about"] and msgspec.json.decode(row["about"], type=AboutScore),
    )


def _sample_row(run: str, sample: Sample) -> dict[str, Any]:
    return {
        "run": run,
        "item": sample.item,
        "position": sample.index,
        "raw": sample.raw,
        "text": sample.text,
        "outcome": sample.outcome,
        "request": sample.request,
        "error": sample.error,
        "suspect": sample.suspect,
    }


def dump(mapping: Mapping[str, Any]) -> str:
    return json.dumps(dict(mapping), sort_keys=True)
