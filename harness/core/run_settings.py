"""The settings that tell runs apart."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.core.records import digest
from harness.core.runs import FileSpec, GeneratedSpec, ProbeSpec, PublishedSpec, Run

OF_EXAMPLES = ("examples", "select")
"""Only a run with shots has these settings, so they are no further difference from a run that has none."""
_VALUES = {"True": "on", "False": "off", "None": "not set"}


def differences(run: Run, others: Sequence[Run]) -> list[str]:
    """The settings in which a run differs from any of the others, as labels such as "temperature 0.3"."""
    options, theirs = _options(run), [_options(other) for other in others]
    labels = [
        f"{name} {setting_value(str(options.get(name)))}"
        for name in dict.fromkeys(name for each in (options, *theirs) for name in each)
        if any(each.get(name) != options.get(name) for each in theirs) and (name != "imported" or name in options)
    ]
    fixed = [_fixed_settings(other) for other in others]
    for name, setting in _fixed_settings(run).items():
        unlike = [each[name] for each in fixed if name in each and each[name].value != setting.value]
        if any(each.label == setting.label for each in unlike):  # A file was edited and kept its name.
            labels.append(f"{name} {setting.label} (version {digest(setting.value, length=4)})")
        elif unlike:
            labels.append(f"{name} {setting_value(setting.label)}")
    return labels


def setting_value(value: str) -> str:
    """A setting's value without the marks of the language that stored it."""
    if value[:1] in ("[", "{", "("):
        bare = value.translate(str.maketrans("", "", "[]{}()'"))
        return re.sub(r"\b(True|False|None)\b", lambda found: _VALUES[found[0]], bare) or "none"
    return _VALUES.get(value, value)


def settings_of(run: Run) -> dict[str, Any]:
    """The run's settings by name. A prompt or a file stands there by its name."""
    fixed = _fixed_settings(run).items()
    return {name: each.value if each.label == str(each.value) else each.label for name, each in fixed} | _options(run)


def shown_settings(runs: Sequence[Run]) -> list[dict[str, str]]:
    """Each run's settings as labels, which are equal for two of the runs only if the settings are."""
    fixed = [_fixed_settings(run) for run in runs]
    labels: dict[tuple[str, str], str] = {}
    versions = defaultdict(set)
    for name, setting in (pair for each in fixed for pair in each.items()):
        versions[name, labels.setdefault((name, repr(setting.value)), setting.label)].add(repr(setting.value))

    def shown(name: str, value: Any) -> str:
        label = labels[name, repr(value)]
        return label if len(versions[name, label]) == 1 else f"{label} (version {digest(value, length=4)})"

    return [
        {name: shown(name, setting.value) for name, setting in own.items()}
        | {name: str(value) for name, value in _options(run).items()}
        for run, own in zip(runs, fixed, strict=True)
    ]


@dataclass(frozen=True)
class _Setting:
    value: Any
    """What is compared."""
    label: str
    """What is shown, which for a long text or a hash is its name."""


def _options(run: Run) -> dict[str, Any]:
    """The settings that a run has only where the user, the task or the model set them."""
    decoding = run.spec.decoding if isinstance(run.spec, GeneratedSpec) else {}
    return {**run.item_set.task_settings, **decoding, **({"imported": -run.take} if run.take < 0 else {})}


def _fixed_settings(run: Run) -> dict[str, _Setting]:
    """The settings that every run of this kind has."""
    spec, prompting = run.spec, run.provenance.prompting
    plain: dict[str, Any] = {"model": run.model, "fresh": max(run.take, 0)}
    named: dict[str, _Setting] = {}
    if isinstance(spec, GeneratedSpec | ProbeSpec):
        plain |= {key: value for key, value in spec.model.items() if key not in ("model", "provider")}
        plain["seed"] = spec.seed
        for key in ("revision", "plugin", "frames"):  # These are hashes, and their start tells them apart.
            named |= {key: _Setting(plain[key], str(plain[key])[:8])} if key in plain else {}
    if isinstance(spec, GeneratedSpec) and prompting:
        plain |= {"shots": spec.shots, "reader": spec.reader, "reading": spec.reading}
        named["prompt"] = _Setting(spec.prompt, prompting.prompt_name)
        if spec.examples_hash:
            named["examples"] = _Setting(spec.examples_hash, ", ".join(prompting.example_files))
            plain["select"] = spec.selector
    if isinstance(spec, PublishedSpec):
        plain["shots"] = spec.shots
    if isinstance(spec, FileSpec):
        named["predictions"] = _Setting(spec.texts_hash, spec.file_name)
    if isinstance(spec, ProbeSpec):
        named["corpus"] = _Setting(list(spec.corpora), ", ".join(run.provenance.corpora or ()) or "none")
        named |= {"training data": _Setting(spec.fitted_on, spec.fitted_on[:8])} if spec.fitted_on else {}
    else:
        plain["samples"] = spec.samples
    return {key: _Setting(value, str(value)) for key, value in plain.items()} | named
