"""A run's settings, which of them tell it from other runs, and how a table or a message words them."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from harness.core.errors import InputError, listing
from harness.core.records import digest
from harness.core.runs import Run

OF_EXAMPLES = ("examples", "select")
"""Only a run with shots has these settings, so they are no further difference from a run that has none."""
_ACROSS_MODELS = ("prompt", "shots", "select", "temperature", "top_p")
"""Two models also differ in their revisions, addresses and the like, but that goes without saying."""
_HASHES: Sequence[str] = ("revision", "plugin", "frames")
"""The start of each tells its values apart."""
_TYPED = {"max_completion_tokens": "max_tokens", "endpoint": "base_url"}
_VALUES = {"True": "on", "False": "off", "None": "not set", "your own": "custom", "task's own": "default"}
"""The last two are the stored names of prompts that have no file."""
_HEADINGS = {
    "fresh": "set of answers",
    "shots": "examples in the prompt",
    "examples": "source of the examples",
    "select": "choice of the examples",
    "max_tokens": "token limit",
    "answers": "length of the list",
    "top_p": "top-p",
    "top_k": "top-k",
    "dtype": "precision",
}
_PHRASES = {
    "prompt": "prompt “{}”",
    "shots": "{} examples",
    "samples": "{} answers each",
    "answers": "{} answers in one list",
    "examples": "examples from {}",
    "select": "selector “{}”",
    "max_tokens": "at most {} tokens",
    "base_url": "served at {}",
    "reader": "replies read by “{}”",
    "predictions": "file {}",
    "imported": "co-author's answers {}",
}
_IRREGULAR = {
    ("shots", "0"): "no examples",
    ("shots", "1"): "1 example",
    ("samples", "1"): "1 answer each",
    ("samples", "refs"): "one answer for each reference",
    ("samples", "varied"): "varying numbers of answers",
    ("order", "reversed"): "nouns reversed",
    ("fresh", "0"): "first set of answers",
}


@dataclass(frozen=True)
class Setting:
    name: str = field(compare=False)
    """As the run stores it, and as JSON has it."""
    label: str | None
    """The value as text, in which a prompt or a file stands by its name. It is None if the run lacks the setting."""
    value: Any = field(default=None, compare=False)
    """The same with its own type, such as a number or a list."""

    def __str__(self) -> str:
        return f"{self.name} {setting_value(str(self.label))}"

    @property
    def words(self) -> str:
        """The setting as a phrase, such as "3 examples"."""
        name = typed_name(self.name)
        if self.label is None:
            return f"default {setting_heading(name)}"
        if (name, self.label) in _IRREGULAR:
            return _IRREGULAR[name, self.label]
        value = str(int(self.label) + 1) if name == "fresh" else setting_value(self.label)
        return _PHRASES[name].format(value) if name in _PHRASES else f"{setting_heading(name)} {value}"


Settings = dict[str, Setting]
"""By the names that a user types."""


def differing_settings(runs: Sequence[Run], also: Sequence[str] = ()) -> list[Settings]:
    """For each run, the settings that tell it from the others.

    These are its model, whatever varies among the runs of that model, and the few settings that matter between models.
    Those in `also` matter between models too.
    """
    settings, by_model = settings_of(runs), defaultdict(list)
    for run, own in zip(runs, settings, strict=True):
        by_model[run.model].append(own)
    within = {model: varying(alike) for model, alike in by_model.items()}
    systems = [own for run, own in zip(runs, settings, strict=True) if not is_baseline_model(run)]
    across = [name for name in (*_ACROSS_MODELS, *also) if len({own[name] for own in systems if name in own}) > 1]
    found = []
    for run, own in zip(runs, settings, strict=True):
        names = {*within[run.model], *([] if is_baseline_model(run) else across)}
        if len(by_model) > 1:
            names.add("model")
        unset = [name for name in within[run.model] if name not in (*own, *OF_EXAMPLES, "imported")]
        found.append({name: own[name] for name in own if name in names} | {name: Setting(name, None) for name in unset})
    return found


def differences(run: Run, others: Sequence[Run]) -> list[str]:
    """The settings that tell a run from the others, under their stored names, as in "temperature 0.3"."""
    return list(map(str, differing_settings([run, *others])[0].values()))


def varying(settings: Sequence[Mapping[str, Hashable]]) -> list[str]:
    """The names of the settings that are not the same in all of these."""
    names = dict.fromkeys(name for own in settings for name in own)
    return [name for name in names if len(set(values_of(name, settings))) > 1]


def values_of(name: str, settings: Sequence[Mapping[str, Hashable]]) -> list[Hashable]:
    """One setting of each run to which it applies."""
    return [own.get(name) for own in settings if name in own or name not in OF_EXAMPLES]


def settings_of(runs: Sequence[Run]) -> list[Settings]:
    """All the settings of each run. Those of two runs are equal exactly if their stored values are.

    So a file that was renamed keeps one label, and one that was edited and kept its name gets a version.
    """
    stored = [_stored_settings(run) for run in runs]
    labels: dict[tuple[str, str], str] = {}
    versions = defaultdict(set)
    for own in stored:
        for name, (value, label) in own.items():
            versions[name, labels.setdefault((name, repr(value)), label)].add(repr(value))

    def setting(name: str, value: Any) -> Setting:
        label = labels[name, repr(value)]
        version = f" (version {digest(value, length=4)})" if len(versions[name, label]) > 1 else ""
        return Setting(name, label + version, value if label == str(value) else label)

    return [{typed_name(name): setting(name, value) for name, (value, _) in own.items()} for own in stored]


def _stored_settings(run: Run) -> dict[str, tuple[Any, str]]:
    """By name, what is compared and what is shown."""
    spec, prompting, stored = run.spec.generated, run.provenance.prompting, run.spec.to_stored()
    values: dict[str, Any] = {"model": run.model, "fresh": max(run.take, 0)}
    values |= {key: value for key, value in run.spec.identity.items() if key not in ("model", "provider")}
    named = {key: (values[key], str(values[key])[:8]) for key in _HASHES if key in values}
    if "seed" in stored:
        values["seed"] = stored["seed"]
    if spec and prompting:
        values |= {"shots": spec.shots, "reader": spec.reader, "reading": spec.reading}
        named["prompt"] = spec.prompt, prompting.prompt_name
        values |= {"answers": spec.answers} if spec.answers else {}
        named |= {"columns": (spec.columns_hash, f"version {spec.columns_hash[:4]}")} if spec.columns_hash else {}
        if spec.examples_hash:
            values["select"] = spec.selector
            named["examples"] = spec.examples_hash, ", ".join(prompting.example_files)
    elif run.spec.is_published:
        values |= {"shots": stored["shots"]} if "shots" in stored else {}
    elif run.spec.is_probe:
        named["corpus"] = stored["corpora"], ", ".join(run.provenance.corpora or ()) or "none"
        if "fitted_on" in stored:
            named["training data"] = stored["fitted_on"], stored["fitted_on"][:8]
    elif file := file_of(run):
        named["predictions"] = stored["predictions"], file
    if "samples" in stored:
        values["samples"] = stored["samples"]
    options = {**run.item_set.task_settings, **stored.get("decoding", {})}
    if run.take < 0:
        options["imported"] = -run.take
    plain, optional = ({key: (value, str(value)) for key, value in each.items()} for each in (values, options))
    return plain | named | optional


def is_baseline_model(run: Run) -> bool:
    """Whether the model is any of the harness's baselines. `Run.is_baseline` knows only the task's first."""
    return run.model.startswith("baseline:")


def file_of(run: Run) -> str:
    """The name of the file of predictions that the run's texts came from. It is empty for any other run."""
    return "" if run.spec.identity or not run.model.startswith("file:") else run.spec.to_stored()["model"]["model"]


def typed_name(name: str) -> str:
    """A run stores some settings under other names than a user types."""
    return _TYPED.get(name, name)


def setting_heading(name: str) -> str:
    return _HEADINGS.get(typed_name(name), typed_name(name).replace("_", " "))


def setting_value(label: str) -> str:
    """A setting's value without the marks of the language that stored it."""
    if label[:1] in ("[", "{", "("):
        bare = label.translate(str.maketrans("", "", "[]{}()'"))
        return re.sub(r"\b(True|False|None)\b", lambda found: _VALUES[found[0]], bare) or "none"
    value, bracket, version = label.partition(" (version ")
    return _VALUES.get(value, value) + bracket + version


def filtered(runs: Sequence[Run], task: str | None, model: str | None, where: Mapping[str, str]) -> list[Run]:
    """The runs that fit every filter. `model` may be part of a name, and a value in `where` may list several."""
    facts = [_facts(run, own) for run, own in zip(runs, settings_of(runs), strict=True)]
    wanted = {name.removeprefix("extra."): set(map(_comparable, [v, *v.split(",")])) for name, v in where.items()}
    known = list(dict.fromkeys(name for each in facts for name in each))
    if unknown := [name for name in wanted if runs and name not in known]:
        raise InputError(f"--where {unknown[0]}: no run has this setting. They have {listing(known, 40)}")
    return [
        run
        for run, own in zip(runs, facts, strict=True)
        if task in (None, run.task)
        and (model or "").casefold() in run.model.casefold()
        and all(name in own and _comparable(own[name]) in among for name, among in wanted.items())
    ]


def _facts(run: Run, settings: Settings) -> dict[str, str]:
    facts = {"task": run.task, "name": run.name, "group": run.group, "data": run.provenance.data.name}
    facts |= {"split": run.item_set.split} | ({"limit": str(run.item_set.limit)} if run.item_set.limit else {})
    facts |= {name: str(each.label) for name, each in settings.items()}
    return facts | {each.name: str(each.label) for each in settings.values()}


def _comparable(value: str) -> float | str:
    with suppress(ValueError):
        return float(value)
    return value.strip().casefold()
