"""Systems, tasks and data in a reader's words. JSON keeps the names that commands take."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

from harness.core.interfaces import About, AnyTask
from harness.core.plugins import shipped_task
from harness.core.run_settings import differing_settings, is_baseline_model
from harness.core.runs import Run
from harness.core.text import joined
from harness.models.names import LOCAL, PROVIDERS

if TYPE_CHECKING:
    from harness.store.workspace import Workspace

_NAMED_FIRST = {"model": 0, "shots": 1, "prompt": 2}
_LAST_RESORTS: Sequence[Callable[[Run], str]] = (lambda run: run.limit_label, lambda run: f"run {run.id[:6]}")
"""What tells runs apart that have the same name and the same settings."""
_DATA_DIFFERENCES: Sequence[Callable[[Run], str]] = (
    lambda run: data_name(run),
    lambda run: f"{split_name(run.item_set.split)} split",
    lambda run: f"task “{run.task}”",
    lambda run: f"version {run.item_set.task_version} of the task",
    lambda run: f"version {run.item_set.data_hash[:4]} of the data",
)
_ABBREVIATED = re.compile(r"(.+) \(([A-Z]+)\)")
"""A title such as "Paraphrasing familiar compounds (NCI)"."""


@dataclass(frozen=True)
class SystemName:
    name: str
    """The name that the user gave, or the model's without its provider."""
    settings: str = ""
    """The settings that tell the system from the others beside it."""

    def __str__(self) -> str:
        return f"{self.name} ({self.settings})" if self.settings else self.name

    def plus(self, setting: str) -> "SystemName":
        return SystemName(self.name, joined(", ", self.settings, setting))


def system_names(runs: Sequence[Run], *, without: Collection[str] = ()) -> list[SystemName]:
    """A name for each run that no other of them has. The settings in `without` are never named."""
    models = defaultdict(set)
    for run in runs:
        models[run_name(run)].add(run.model)
    found = []
    for run, own in zip(runs, differing_settings(runs), strict=True):
        names = own.keys() - {*without}
        if is_baseline_model(run):
            names &= {"examples", "samples"}
        if len(models[run_name(run)]) == 1:
            names.discard("model")
        in_order = sorted(names, key=lambda name: (_NAMED_FIRST.get(name, len(_NAMED_FIRST)), name))
        found.append(SystemName(run_name(run), ", ".join(own[name].words for name in in_order)))
    for tell_apart in _LAST_RESORTS:
        uses = Counter(found)
        found = [each.plus(tell_apart(run)) if uses[each] > 1 else each for run, each in zip(runs, found, strict=True)]
    return found


def run_name(run: Run) -> str:
    stored = run.spec.to_stored() if run.spec.is_published else {}
    usual = "{model[model]}/{shots}-shot".format_map(stored) if "shots" in stored else run.model
    return model_name(run) if run.name == usual else run.name


def model_name(run: Run) -> str:
    """The model without its provider and without the folders that lead to it."""
    provider, _, name = run.model.partition(":")
    if run.spec.written_in:
        return "People"
    if is_baseline_model(run):
        return f"{'SemEval' if name == 'semeval' else name.capitalize()} baseline"
    if provider == LOCAL or not name or run.spec.is_static:
        return PurePath(name or provider).name or run.model
    return name if provider in (*PROVIDERS, "file", "published", "python") else run.model


class RunNames:
    """The names of any runs, for tables that mix tasks and seeds."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = {run.id: run for run in runs}
        titles = data_titles(runs, short=True)
        self.data = {run.id: titles[data_key(run)] for run in runs}
        self.system: dict[str, SystemName] = {}
        for key in titles:
            alike = [run for run in self.runs.values() if data_key(run) == key]
            self.system |= zip((run.id for run in alike), system_names(alike), strict=True)

    @classmethod
    def of(cls, store: "Workspace", run_ids: Iterable[str]) -> "RunNames":
        return cls([store.find_run(run_id) for run_id in run_ids])

    def abbreviations(self, run_ids: Iterable[str]) -> list[str]:
        """A sentence for each abbreviation that `data` uses for these runs."""
        titles = dict.fromkeys(about_task(self.runs[run_id]).title for run_id in run_ids)
        return [f"{found[2]} is the task “{found[1]}”." for found in map(_ABBREVIATED.fullmatch, titles) if found]


def task_if_shipped(run: Run) -> type[AnyTask]:
    """A plugin is never loaded to show its runs, so a task that declares nothing stands in for it."""
    return shipped_task(run.task) if run.provenance.task.source in (None, run.task) else AnyTask


def about_task(run: Run) -> About:
    """A plugin that does not introduce itself is known by its name alone."""
    return run.provenance.task.about or task_if_shipped(run).about or About(f"The task “{run.task}”")


def data_key(run: Run) -> Hashable:
    """Equal for the runs that stand on one leaderboard."""
    return run.task, run.item_set.task_version, run.item_set.data_hash, run.item_set.split


def data_titles(runs: Sequence[Run], *, short: bool = False) -> dict[Hashable, str]:
    """For each `data_key`, the task's title with whatever tells its data from the others of that task.

    With `short`, a title that ends in its abbreviation is only that.
    """
    oldest = {data_key(run): run for run in reversed(runs)}
    about = {key: about_task(run).title for key, run in {data_key(run): run for run in runs}.items()}
    titles = {}
    for key, run in oldest.items():
        abbreviated = _ABBREVIATED.fullmatch(about[key])
        titles[key] = abbreviated[2] if abbreviated and short else about[key]
        alike = [other for other_key, other in oldest.items() if about[other_key] == about[key]]
        for describe in _DATA_DIFFERENCES:
            if any(describe(other) != describe(run) for other in alike):
                titles[key] += f", {describe(run)}"
            alike = [other for other in alike if describe(other) == describe(run)]
    return titles


def data_name(run: Run) -> str:
    return "standard data" if run.provenance.data.name == run.task else f"data “{run.provenance.data.name}”"


def split_name(split: str) -> str:
    return {"dev": "development", "train": "training", "gen": "generalisation"}.get(split, split.replace("_", " "))
