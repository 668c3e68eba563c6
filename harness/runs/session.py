"""What a command loads: its task, data, scorers and models. A session lets the runs of a sweep share them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from harness.core.errors import InputError, MissingExtraError
from harness.core.interfaces import AnyTask, Model, ModelSpec
from harness.core.options import Options, agree_on_taken, take_as, untouched
from harness.core.plugins import about_to_store, load_task, source_of
from harness.core.provenance import DataSource, Provenance, TaskNotes
from harness.core.records import MEANING, Dataset, Item, derive_seed, digest
from harness.core.runs import ItemSet
from harness.core.version import library_versions
from harness.metrics.registry import (
    LoadedScorer,
    MetricChoice,
    distinct_choices,
    listed,
    load_scorers,
    metric_names,
    own_scorers,
)
from harness.metrics.scorer import MetricScorer, prepare
from harness.models.budget import Budget, MaxCost
from harness.models.names import API, LOCAL
from harness.models.registry import load_model, resolve
from harness.runs.settings import Settings
from harness.store.workspace import Workspace

Part = TypeVar("Part")


class Session:
    """One command's budget, and all that it has loaded."""

    def __init__(self, max_cost: MaxCost = None) -> None:
        self.budget = Budget(max_cost)
        self._parts: dict[tuple[str, Hashable], list[tuple[Options, Any]]] = defaultdict(list)
        self._open: Workspace | None = None

    @contextmanager
    def keeping_open(self, workspace: str | Path | None, *, create: bool) -> Iterator[Workspace]:
        """Meanwhile, `store` gives this one connection."""
        with Workspace(workspace, create=create) as self._open:
            try:
                yield self._open
            finally:
                self._open = None

    def store(self, workspace: str | Path | None, *, create: bool = False) -> AbstractContextManager[Workspace]:
        return nullcontext(self._open) if self._open else Workspace(workspace, create=create)

    def reuse(self, kind: str, key: Hashable, options: Options, make: Callable[[Options], Part]) -> Part:
        """The part that was made under this key with the same values for the settings that it read, or a new one."""
        made = self._parts[kind, key]
        found = next((each for each in made if agree_on_taken(each[0], options)), None)
        if found is None:
            own = untouched(options)
            made.append(found := (own, make(own)))
        take_as(options, found[0])
        part: Part = found[1]
        return part

    def forget(self, kind: str) -> None:
        """These parts then live only as long as the runs that use them."""
        self._parts = defaultdict(list, {key: made for key, made in self._parts.items() if key[0] != kind})


class Setup:
    """The task, the data and the scorers that some settings ask for."""

    def __init__(self, settings: Settings, session: Session | None = None) -> None:
        self.settings, self.session = settings, session or Session()
        self.options = settings.fresh_options()
        key = repr((settings.task, settings.data, settings.split, settings.read))
        self._loaded = self.session.reuse("task", key, self.options, partial(_TaskAndData, settings))
        self.task, self.data = self._loaded.task, self._loaded.data
        self.skipped: dict[str, MissingExtraError] = {}
        """The task's default metrics that need an extra which is not installed."""
        self._scorers: list[_SharedScorer] = []
        own = own_scorers(self.task)
        for each in distinct_choices(metric_names(self.task) if settings.metrics is None else listed(settings.metrics)):
            choice = own.get(each, each) if isinstance(each, str) else each
            known_as = choice if isinstance(choice, str) else id(choice)
            try:
                self._scorers.append(
                    self.session.reuse("scorer", known_as, self.options, partial(_SharedScorer, choice))
                )
            except MissingExtraError as error:
                if settings.metrics is not None:
                    raise
                self.skipped[str(each)] = error

    def store(self, *, create: bool = False) -> AbstractContextManager[Workspace]:
        return self.session.store(self.settings.workspace, create=create)

    @cached_property
    def dataset(self) -> Dataset:
        """The scorers are prepared with it, so that one which refuses the data does so before anything is bought."""
        for scorer in self._scorers:
            scorer.prepared_for(self._loaded.dataset)
        return self._loaded.dataset

    @property
    def scorers(self) -> list[LoadedScorer]:
        return [scorer.prepared_for(self.dataset) for scorer in self._scorers]

    @property
    def training_data(self) -> Dataset:
        return self._loaded.training_data

    @cached_property
    def items(self) -> Sequence[Item]:
        """The items that --limit leaves."""
        return limited(self.dataset.items, self.settings.limit, self.settings.limit_seed, self.task.strata)

    def model(self, name: str, options: Options, base_url: str | None = None) -> Model:
        """A baseline or a plugin may learn from the training data, so each data set gets its own."""
        task, loaded = self.task, self._loaded
        needs_data = resolve(name, base_url).provider not in (API, LOCAL)
        source = (self.settings.task, self.data, task.settings, self.settings.read) if needs_data else None
        key = repr((name, base_url, task.one_line, task.decoding, source))

        def make(own: Options) -> Model:
            return load_model(
                ModelSpec(name, own, base_url, task.one_line, lambda: loaded.training_data, task.decoding)
            )

        return self.session.reuse("model", key, options, make)

    def item_set(self, items: Sequence[Item]) -> ItemSet:
        return make_item_set(self.task, self.dataset, items)

    def provenance(self) -> Provenance:
        """The part that all kinds of run with texts have."""
        notes = TaskNotes(
            metrics=metric_names(self.task),
            baselines=self.task.baselines,
            columns=self.task.columns,
            beside=self.task.beside,
            detail_labels=self.task.detail_labels,
            source=source_of("task", self.settings.task),
            about=about_to_store(self.task, self.settings.task),
            cluster=self.task.cluster,
            reader=self.task.reader,
        )
        seed = seed_of_sample(self.dataset.items, self.settings.limit, self.settings.limit_seed, self.task.strata)
        return Provenance(data_source(self.dataset), notes, library_versions(), limit_seed=seed)


class _TaskAndData:
    """A task with its data, which is read on first use, so that a mistyped name is refused before any download."""

    def __init__(self, settings: Settings, options: Options) -> None:
        self._files, self._split = settings.files, settings.split
        with self._files.loading():
            self.task = load_task(settings.task, options)
        self.data = str(settings.data or self.task.data)

    @cached_property
    def dataset(self) -> Dataset:
        with self._files.loading():
            return checked(self.task.load(self.data, self._split))

    @cached_property
    def training_data(self) -> Dataset:
        with self._files.loading():
            return self.task.training_data(self.data)


class _SharedScorer:
    """One entry of --metrics, with a scorer for each kind of data that needs its own."""

    def __init__(self, choice: MetricChoice, options: Options) -> None:
        self._choice, self._options = [choice], options
        [self._first] = load_scorers(self._choice, options)
        self._by_scope: dict[str, LoadedScorer] = {}

    def prepared_for(self, dataset: Dataset) -> LoadedScorer:
        """A Metric knows only the data's language, and meaning can be prepared again. A plugin's Scorer may not."""
        scorer = self._first.scorer
        scope = dataset.language if isinstance(scorer, MetricScorer) or scorer.name == MEANING else dataset.hash
        if scope not in self._by_scope:
            self._by_scope[scope] = load_scorers(self._choice, self._options)[0] if self._by_scope else self._first
        loaded = self._by_scope[scope]
        if getattr(loaded.scorer, "dataset", None) is not dataset:
            prepare(loaded.scorer, dataset)
        return loaded


def checked(dataset: Dataset) -> Dataset:
    if not dataset.items:
        raise InputError(f"{dataset.name}: no items")
    counts = Counter(item.id for item in dataset.items)
    if twice := [item.input for item in dataset.items if counts[item.id] > 1]:
        raise InputError(f"{dataset.name}: {twice[0]!r} stands there twice; keep one")
    return dataset


def make_item_set(task: AnyTask, dataset: Dataset, items: Sequence[Item]) -> ItemSet:
    return ItemSet(
        task=task.name,
        task_version=task.version,
        data_hash=dataset.hash,
        split=dataset.split,
        items_hash=digest(sorted(item.id for item in items)),
        limit=len(items) if len(items) < len(dataset.items) else None,
        task_settings=dict(task.settings),
    )


def data_source(dataset: Dataset) -> DataSource:
    return DataSource(dataset.name, dict(dataset.files), dataset.note, dataset.language)


def limited(items: Sequence[Item], limit: int | None, seed: int | None, strata: str | None = None) -> tuple[Item, ...]:
    """The first items or, with a seed, a random sample in the data's order. A higher limit keeps the same ones.

    With `strata`, the values of that key of `meta` take turns in the random sample.
    """
    seed = seed_of_sample(items, limit, seed, strata)
    if seed is None or limit is None:
        return tuple(items[:limit])
    turns = _turns(sorted(items, key=lambda item: derive_seed(seed, item.id)), strata)
    drawn = set(sorted(turns, key=turns.__getitem__)[:limit])
    return tuple(item for item in items if item.id in drawn)


def seed_of_sample(items: Sequence[Item], limit: int | None, seed: int | None, strata: str | None) -> int | None:
    """Without a seed, a sample is still drawn, unless the strata already take turns in the data's own order."""
    if seed is not None or not (limit and strata):
        return seed
    turns = list(_turns(items, strata).values())
    return None if turns == sorted(turns) else 0


def _turns(items: Sequence[Item], strata: str | None) -> dict[str, int]:
    """By id, how many items of its stratum come before each item."""
    counters = defaultdict[str, Iterator[int]](count)
    return {item.id: next(counters[str(item.meta.get(strata or ""))]) for item in items}
