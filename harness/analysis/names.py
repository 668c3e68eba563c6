"""Systems, settings, tasks and data in a reader's words. JSON and CSV keep the names that commands take."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from harness.analysis.listing import as_typed
from harness.core.interfaces import About
from harness.core.plugins import shipped_task
from harness.core.run_settings import OF_EXAMPLES, setting_value, shown_settings
from harness.core.runs import PublishedSpec, Run, WrittenSpec
from harness.models.names import BASELINE, LOCAL, PROVIDERS
from harness.store.workspace import Workspace

_PHRASES = {
    "prompt": "prompt “{}”",
    "examples": "examples from {}",
    "select": "selector “{}”",
    "max_tokens": "at most {} tokens",
    "top_p": "top-p {}",
    "top_k": "top-k {}",
    "base_url": "served at {}",
    "reader": "replies read by “{}”",
    "predictions": "file {}",
    "imported": "co-author's answers {}",
    "dtype": "precision {}",
}
_LAST_RESORTS: Sequence[Callable[[Run], str]] = (lambda run: run.limit_label, lambda run: f"run {run.id[:6]}")
"""What tells runs apart that have the same name and the same settings."""
_COMPARED_ACROSS_MODELS = ("prompt", "shots", "select", "temperature", "top_p")


@dataclass(frozen=True)
class SystemName:
    name: str
    """The name that the user gave, or the model's without its provider."""
    settings: str = ""
    """The settings that tell the system from the others beside it."""

    def __str__(self) -> str:
        return f"{self.name} ({self.settings})" if self.settings else self.name


def about_task(run: Run) -> About:
    """A plugin that does not introduce itself is known by its name alone."""
    notes = run.provenance.task
    is_shipped = notes.source in (None, run.task)
    return notes.about or (shipped_task(run.task).about if is_shipped else None) or About(f"The task “{run.task}”")


def data_key(run: Run) -> Hashable:
    """Equal for the runs that stand on one leaderboard."""
    item_set = run.item_set
    return item_set.task, item_set.task_version, item_set.data_hash, item_set.split


def data_name(run: Run) -> str:
    name = run.provenance.data.name
    return "standard data" if name == run.task else f"data “{name}”"


_DATA_DIFFERENCES: Sequence[Callable[[Run], str]] = (
    data_name,
    lambda run: f"{split_name(run.item_set.split)} split",
    lambda run: f"task “{run.task}”",
    lambda run: f"version {run.item_set.task_version} of the task",
    lambda run: f"version {run.item_set.data_hash[:4]} of the data",
)


def data_titles(runs: Sequence[Run], *, short: bool = False) -> dict[Hashable, str]:
    """For each `data_key`, the task's title with whatever tells its data from the others of that task.

    With `short`, a title that ends in its abbreviation, as in "Paraphrasing familiar compounds (NCI)", is only that.
    """
    by_key = {data_key(run): run for run in reversed(runs)}
    about = {key: about_task(run).title for key, run in {data_key(run): run for run in runs}.items()}
    titles = {}
    for key, run in by_key.items():
        alike = [other for other_key, other in by_key.items() if about[other_key] == about[key]]
        parts = []
        for describe in _DATA_DIFFERENCES:
            if any(describe(other) != describe(run) for other in alike):
                parts.append(describe(run))
            alike = [other for other in alike if describe(other) == describe(run)]
        abbreviated = re.search(r"\(([A-Z]+)\)$", about[key]) if short else None
        titles[key] = ", ".join([abbreviated[1] if abbreviated else about[key], *parts])
    return titles


def short_citation(citation: str) -> str:
    """The authors and the year of a citation, or all of it if it has no year."""
    found = re.match(r"(.+?),? \(?(\d{4}[a-z]?)\b", citation)
    return f"{found[1]} ({found[2]})" if found else citation


def split_name(split: str) -> str:
    return {"dev": "development", "train": "training", "gen": "generalisation"}.get(split, split.replace("_", " "))


def model_name(run: Run) -> str:
    """The model without its provider and without the folders that lead to it."""
    provider, _, name = run.model.partition(":")
    if isinstance(run.spec, WrittenSpec):
        return "People"
    if provider == BASELINE:
        return f"{'SemEval' if name == 'semeval' else name.capitalize()} baseline"
    if provider == LOCAL or not name or (run.spec.is_static):
        return PurePath(name or provider).name or run.model
    return name if provider in (*PROVIDERS, "file", "published") else run.model


def run_name(run: Run) -> str:
    spec = run.spec
    usual = f"{spec.model}/{spec.shots}-shot" if isinstance(spec, PublishedSpec) else run.model
    return model_name(run) if run.name == usual else run.name


def setting_name(key: str) -> str:
    """A setting's name, for a heading."""
    names = {
        "fresh": "set of answers",
        "shots": "examples in the prompt",
        "examples": "source of the examples",
        "select": "choice of the examples",
        "max_tokens": "token limit",
    }
    key = next(iter(as_typed({key: ""})))
    return names.get(key, key.replace("_", " "))


def setting_words(key: str, value: str) -> str:
    """A setting as a phrase, such as "3 examples"."""
    if key == "shots":
        return {"0": "no examples", "1": "1 example"}.get(value, f"{value} examples")
    if key == "samples":
        counts = {"1": "1 answer each", "refs": "one answer for each reference", "varied": "varying answers each"}
        return counts.get(value, f"{value} answers each")
    if key == "fresh":
        return "first set of answers" if value == "0" else f"set of answers {int(value) + 1}"
    return _PHRASES.get(key, setting_name(key).replace("{", "{{").replace("}", "}}") + " {}").format(
        setting_value(value)
    )


def system_names(runs: Sequence[Run], *, seeds: bool = False, without: Collection[str] = ()) -> list[SystemName]:
    """A name for each run that no other of them has.

    With `seeds`, a seed counts among the settings. The settings in `without` are never named.
    """
    settings = [{k: v for k, v in as_typed(own).items() if k not in without} for own in shown_settings(runs)]
    names = [run_name(run) for run in runs]
    prompted = [own for run, own in zip(runs, settings, strict=True) if not run.model.startswith(f"{BASELINE}:")]
    across = {key for key in _COMPARED_ACROSS_MODELS if len({own[key] for own in prompted if key in own}) > 1}
    by_name: dict[str, list[Mapping[str, str]]] = {}
    for run, name, own in zip(runs, names, settings, strict=True):
        by_name.setdefault(name, []).append(own)
        by_name.setdefault(f"model {run.model}", []).append(own)
    varying = {name: _varying(alike) for name, alike in by_name.items()}

    found = []
    for run, name, own in zip(runs, names, settings, strict=True):
        keys = varying[name] | varying[f"model {run.model}"]
        if run.model.startswith(f"{BASELINE}:"):
            keys = varying[name] & {"examples", "samples"}
        else:
            keys |= across & own.keys()
        found.append(SystemName(name, _phrases(own, keys - (set() if seeds else {"seed"}))))
    for tell_apart in _LAST_RESORTS:
        repeated = Counter(found)
        found = [
            SystemName(each.name, ", ".join(filter(None, [each.settings, tell_apart(run)])))
            if repeated[each] > 1
            else each
            for run, each in zip(runs, found, strict=True)
        ]
    return found


class RunNames:
    """The names of any runs, for tables that mix tasks and seeds."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = {run.id: run for run in runs}
        self._titles = data_titles(runs, short=True)
        self._systems: dict[str, SystemName] = {}
        for key in self._titles:
            alike = [run for run in self.runs.values() if data_key(run) == key]
            self._systems |= zip((run.id for run in alike), system_names(alike, seeds=True), strict=True)

    @classmethod
    def of(cls, store: Workspace, run_ids: Iterable[str]) -> "RunNames":
        return cls([store.find_run(run_id) for run_id in run_ids])

    def system(self, run_id: str) -> SystemName:
        return self._systems[run_id]

    def data(self, run_id: str) -> str:
        return self._titles[data_key(self.runs[run_id])]

    def abbreviations(self, run_ids: Iterable[str]) -> list[str]:
        """A sentence for each abbreviation that `data` uses for these runs."""
        titles = dict.fromkeys(about_task(self.runs[run_id]).title for run_id in run_ids)
        found = (re.fullmatch(r"(.+) \(([A-Z]+)\)", title) for title in titles)
        return [f"{each[2]} is the task “{each[1]}”." for each in found if each]


def _varying(alike: Sequence[Mapping[str, str]]) -> set[str]:
    """Two models differ in their revisions and the like, which then goes without saying."""
    if len({own["model"] for own in alike}) > 1:
        models = {own["model"] for own in alike}
        return {"model"}.union(*(_varying([own for own in alike if own["model"] == model]) for model in models))
    keys = {key for own in alike for key in own}
    return {key for key in keys if len({own.get(key) for own in alike if key in own or key not in OF_EXAMPLES}) > 1}


def _phrases(own: Mapping[str, str], keys: set[str]) -> str:
    first = [key for key in ("model", "shots", "prompt") if key in keys and key in own]
    rest = sorted(keys - set(first))
    phrases = [
        setting_words(key, own[key]) if key in own else f"default {setting_name(key)}"
        for key in (*first, *rest)
        if key in own or key not in (*OF_EXAMPLES, "imported")
    ]
    return ", ".join(phrases)
