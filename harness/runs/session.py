"""What a command loads: its task, data, scorers and models. A session lets the runs of a sweep share them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from harness.core.errors import InputError, MissingExtraError
from harness.core.interfaces import Model, ModelSpec, Task
from harness.core.languages import TRANSLATED
from harness.core.options import Options, agree_on_taken, take_as, untouched
from harness.core.plugins import about_to_store, as_writing, load_any_task, source_of
from harness.core.provenance import DataSource, Provenance, TaskNotes
from harness.core.records import Dataset, Item, derive_seed, digest
from harness.core.runs import ItemSet
from harness.core.version import library_versions
from harness.metrics.registry import (
    LoadedScorer,
    MetricChoice,
    distinct_choices,
    listed,
    metric_names,
    own_scorers,
)
from harness.models.budget import Budget, MaxCost
from harness.models.names import API, BASELINE, LOCAL
from harness.models.registry import IN_ENGLISH, load_model, resolve
from harness.runs.conditions import Conditions
from harness.runs.settings import Settings
from harness.store.workspace import Workspace

Part = TypeVar("Part")
_TOKENS_FOR_AN_ENTRY = 24
_DECLARED = ("baselines", "columns", "beside", "detail_labels", "reader")
"""The attributes of a task that a run with texts keeps in its notes."""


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

    def once(self, key: Hashable, make: Callable[[], Part]) -> Part:
        """As `reuse`, for a part that reads no settings."""
        return self.reuse("", key, Options(), lambda _: make())

    def scorers(
        self, choices: Iterable[MetricChoice], options: Options, *, are_defaults: bool = False
    ) -> tuple[list[LoadedScorer], dict[str, MissingExtraError]]:
        """The scorers, and the default metrics that were skipped because they need an extra which is not installed."""
        scorers, skipped = [], {}
        for choice in distinct_choices(choices):
            key = choice if isinstance(choice, str) else id(choice)
            try:
                scorers.append(self.reuse("scorer", key, options, partial(LoadedScorer, choice)))
            except MissingExtraError as error:
                if not are_defaults:
                    raise
                skipped[getattr(choice, "name", str(choice))] = error
        return scorers, skipped

    def forget(self, kind: str) -> None:
        """These parts then live only as long as the runs that use them."""
        self._parts = defaultdict(list, {key: made for key, made in self._parts.items() if key[0] != kind})


class AnySetup:
    """The task and the items that some settings ask for. The --set keys in `optional` may go unused."""

    def __init__(self, settings: Settings, session: Session | None = None, optional: Collection[str] = ()) -> None:
        self.settings, self.session, self.optional = settings, session or Session(), optional
        self.options = settings.fresh_options()
        with settings.files.loading():
            key = repr((settings.task, settings.data, settings.split, settings.read, settings.options.get("language")))
            self.task = self.session.reuse("task", key, self.options, partial(load_any_task, settings.task))
        self.data = str(settings.data or self.task.data)
        self.conditions = Conditions.of(self.options, self.task)

    def store(self, *, create: bool = False) -> AbstractContextManager[Workspace]:
        return self.session.store(self.settings.workspace, create=create)

    @property
    def as_loaded(self) -> Dataset:
        """It is read on first use, so that a mistyped name is refused before any download."""
        task, split = self.task, self.settings.split
        with self.settings.files.loading():
            return self.session.once(("items", id(task)), lambda: checked(task.load(self.data, split), task.cluster))

    @property
    def dataset(self) -> Dataset:
        key = (id(self.task), self.conditions)
        return self.session.once(key, lambda: self.conditions.applied_to(self.as_loaded))

    @cached_property
    def items(self) -> Sequence[Item]:
        """The items that --limit leaves."""
        return limited(self.dataset.items, self.settings.limit, self.settings.limit_seed, self.task.strata)

    def item_set(self, items: Sequence[Item]) -> ItemSet:
        return ItemSet(
            task=self.task.name,
            task_version=self.task.version,
            data_hash=self.dataset.hash,
            split=self.dataset.split,
            items_hash=digest(sorted(item.id for item in items)),
            limit=len(items) if len(items) < len(self.dataset.items) else None,
            task_settings={**self.task.settings, **self.conditions.settings},
        )

    def provenance(self) -> Provenance:
        """The part that every kind of run has."""
        task, data, settings = self.task, self.dataset, self.settings
        source, about = source_of("task", settings.task), about_to_store(task, settings.task)
        return Provenance(
            DataSource(data.name, dict(data.files), data.note, data.language),
            TaskNotes(source=source, about=about, cluster=task.cluster),
            library_versions(),
            limit_seed=_seed_of_sample(data.items, settings.limit, settings.limit_seed, task.strata),
        )


class Setup(AnySetup):
    """For a run with texts, it also has the scorers and the models."""

    task: Task

    def __init__(self, settings: Settings, session: Session | None = None, optional: Collection[str] = ()) -> None:
        super().__init__(settings, session, optional)
        own, are_defaults = own_scorers(as_writing(self.task)), settings.metrics is None
        wanted = metric_names(self.task) if settings.metrics is None else listed(settings.metrics)
        choices = [own.get(each, each) if isinstance(each, str) else each for each in wanted]
        self.scorers, self.skipped = self.session.scorers(choices, self.options, are_defaults=are_defaults)

    @cached_property
    def dataset(self) -> Dataset:
        """The scorers are prepared with it, so that one which refuses the data does so before anything is bought."""
        self.conditions.check(self.task, self.as_loaded, [*(each.scorer.name for each in self.scorers), *self.skipped])
        dataset = super().dataset
        self.task.language = dataset.language
        for scorer in self.scorers:
            scorer.prepared_for(dataset)
        return dataset

    def training_data(self) -> Dataset:
        self.task.language = self.dataset.language
        with self.settings.files.loading():
            return self.session.once(("training data", id(self.task)), partial(self.task.training_data, self.data))

    @property
    def baselines(self) -> list[str]:
        """The task's, apart from templates that are not in the data's language."""
        has_templates = self.dataset.language in TRANSLATED
        return [name for name in self.task.baselines if has_templates or name not in IN_ENGLISH]

    def has_baseline(self, name: str) -> bool:
        """Whether this model is one of the task's own baselines."""
        return name in (f"{BASELINE}:{own}" for own in self.task.own_baselines)

    def model(self, name: str, options: Options, base_url: str | None = None, answers: int = 0) -> Model:
        """A baseline or a plugin may learn from the training data, so each data set gets its own."""
        task, one_line = self.task, self.task.one_line and not answers
        decoding = {**task.decoding, "max_tokens": _TOKENS_FOR_AN_ENTRY * (answers + 1)} if answers else task.decoding
        needs_data = resolve(name, base_url).provider not in (API, LOCAL)
        source = (self.settings.task, self.data, task.settings, self.settings.read) if needs_data else None
        owner = id(task) if self.has_baseline(name) else None
        key = repr((name, base_url, one_line, decoding, source, owner))

        def make(own: Options) -> Model:
            spec = ModelSpec(name, own, base_url, one_line, self.training_data, decoding)
            return load_model(replace(spec, own_baselines=task.own_baselines))

        return self.session.reuse("model", key, options, make)

    def provenance(self) -> Provenance:
        common = super().provenance()
        declared = {name: getattr(self.task, name) for name in _DECLARED}
        return replace(common, task=replace(common.task, metrics=metric_names(self.task), **declared))


def checked(dataset: Dataset, cluster: str | None = None) -> Dataset:
    if not isinstance(dataset, Dataset):
        raise InputError(f"a task's `load` must return a Dataset, as Dataset.of does, not a {type(dataset).__name__}")
    if not dataset.items:
        raise InputError(f"{dataset.name}: no items")
    if cluster and not any(cluster in item.meta for item in dataset.items):
        raise InputError(f"{dataset.name}: the task's cluster is {cluster!r}, but no item has that key in its `meta`")
    counts = Counter(item.id for item in dataset.items)
    if twice := [item.input for item in dataset.items if counts[item.id] > 1]:
        raise InputError(f"{dataset.name}: {twice[0]!r} stands there twice; keep one")
    return dataset


def limited(items: Sequence[Item], limit: int | None, seed: int | None, strata: str | None = None) -> tuple[Item, ...]:
    """The first items or, with a seed, a random sample in the data's order. A higher limit keeps the same ones.

    With `strata`, the values of that key of `meta` take turns in the random sample.
    """
    seed = _seed_of_sample(items, limit, seed, strata)
    if seed is None or limit is None:
        return tuple(items[:limit])
    turns = _turns(sorted(items, key=lambda item: derive_seed(seed, item.id)), strata)
    drawn = set(sorted(turns, key=turns.__getitem__)[:limit])
    return tuple(item for item in items if item.id in drawn)


def _seed_of_sample(items: Sequence[Item], limit: int | None, seed: int | None, strata: str | None) -> int | None:
    """Without a seed, a sample is still drawn, unless the strata already take turns in the data's own order."""
    if seed is not None or not (limit and strata):
        return seed
    turns = list(_turns(items, strata).values())
    return None if turns == sorted(turns) else 0


def _turns(items: Sequence[Item], strata: str | None) -> dict[str, int]:
    """By id, how many items of its stratum come before each item."""
    counters = defaultdict[str, Iterator[int]](count)
    return {item.id: next(counters[str(item.meta.get(strata or ""))]) for item in items}
