"""A run: one system on one set of items. specs.py says what identifies it, and provenance.py where it came from."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from harness.core.hashing import digest
from harness.core.provenance import Provenance
from harness.core.specs import (
    DEFAULT_READER,
    FIRST_READER,
    Exam,
    FileSpec,
    GeneratedSpec,
    ProbeSpec,
    PublishedSpec,
    Spec,
    spec_from_stored,
)

OF_EXAMPLES = ("examples", "select")
"""Only a run with shots has these settings, so they are no further difference from a run that has none."""
_NO_PART_IN = {"id": (), "family": ("reader", "reading", "asked_again"), "group": ("seed", "asked_again")}
"""The keys of a stored spec that each of a run's hashes leaves out."""
_VALUES = {"True": "on", "False": "off", "None": "not set"}


@dataclass(frozen=True)
class ProbeDisplay:
    """What a probe gave `Findings` to show, so that `show` and `report` need neither the probe nor a model."""

    text: Sequence[str]
    tables: Sequence[Mapping[str, Any]]
    figures: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Run:
    name: str
    """What the user calls the run. It starts as the model's name, and need not be unique."""
    model: str
    """The name of the system that answered, such as openai:gpt-6-luna or file:mine.csv."""
    spec: Spec
    provenance: Provenance
    warnings: Sequence[str] = ()
    """What a reader of this run's scores should know."""
    details: Mapping[str, Any] | None = None
    """The task's own figures. None if the run stopped before it was scored."""
    display: ProbeDisplay | None = None
    take: int = 0
    """Which set of answers the run has. --fresh buys a new set under the next number.

    `import --keep-both` stores a co-author's conflicting answers under a negative one.
    """
    created: str = ""

    @property
    def exam(self) -> Exam:
        return self.spec.exam

    @property
    def task(self) -> str:
        return self.exam.task

    @cached_property
    def id(self) -> str:
        return digest(self._hash("id"), self.take, length=12)

    @cached_property
    def family(self) -> str:
        """Shared by the runs that sent the same requests, whatever their take and however the replies were read."""
        return self._hash("family")

    def _own_hash(self, role: str) -> str:
        stored = {key: value for key, value in self.spec.to_stored().items() if key not in _NO_PART_IN[role]}
        return digest(stored, self.take, length=8) if role == "group" else digest(stored)

    def _hash(self, role: str) -> str:
        own = self._own_hash(role)
        return self.spec.former.get(f"{role} {own}", own)

    def disguised(self, spec: Spec, keeping: Iterable[str] = ("id", "family", "group")) -> "Run":
        """The run with a spec that lacks its private values. It is still known by the same ids."""
        pairs = [(self.spec, spec)]
        if isinstance(self.spec, GeneratedSpec) and isinstance(spec, GeneratedSpec) and spec.asked_again:
            pairs.append((replace(self.spec, asked_again=False), replace(spec, asked_again=False)))
        hashes = [
            (role, replace(self, spec=new)._own_hash(role), replace(self, spec=old)._hash(role))
            for role in keeping
            for old, new in pairs
        ]
        return replace(
            self, spec=replace(spec, former={f"{role} {new}": old for role, new, old in hashes if new != old})
        )

    @property
    def replaces(self) -> str | None:
        """The id of the run whose cut-off replies this one has asked for again."""
        if not (isinstance(self.spec, GeneratedSpec) and self.spec.asked_again):
            return None
        return replace(self, spec=replace(self.spec, asked_again=False)).id

    @property
    def seed(self) -> int | None:
        return self.spec.seed if isinstance(self.spec, GeneratedSpec | ProbeSpec) else None

    @property
    def depends_on_seed(self) -> bool:
        """Whether a seed has a part: in sampling, in the examples, in the order of options, or in training."""
        if not isinstance(spec := self.spec, GeneratedSpec):
            return isinstance(spec, ProbeSpec)
        is_greedy = spec.by_likelihood or spec.decoding.get("temperature") == 0
        has_choice = spec.shots or "{choices}" in spec.prompt or self.provenance.training
        return spec.model.get("provider") != "baseline" and bool(has_choice or not is_greedy)

    @property
    def draw(self) -> str:
        """Shared by the runs in which one model saw the same examples, and which may therefore be lucky together."""
        if isinstance(spec := self.spec, GeneratedSpec) and spec.shots:
            return digest(dict(spec.model), spec.examples_hash, spec.selector, spec.shots, spec.seed)
        return self.id

    @cached_property
    def group(self) -> str:
        """Shared by the runs that differ only in their seed. No run's id starts with its first letter."""
        return "g" + self._hash("group")

    @property
    def is_baseline(self) -> bool:
        """Whether this is the first of the task's baselines, which the report measures the other runs against."""
        return self.model in self.provenance.task.baselines[:1]

    @property
    def limit_label(self) -> str:
        """Which part of the split the run covers. It is empty for the whole."""
        drawn = "" if (seed := self.provenance.limit_seed) is None else f", drawn with seed {seed}"
        return f"{self.exam.limit} items only{drawn}" if self.exam.limit else ""

    @property
    def reading_labels(self) -> list[str]:
        """How the replies were read, where that is not the usual way."""
        if not isinstance(spec := self.spec, GeneratedSpec):
            return []
        needs_no_reading = spec.by_likelihood or spec.model.get("provider") == "baseline"
        usual = FIRST_READER if needs_no_reading else DEFAULT_READER
        labels = [f"reader {spec.reader}"] if spec.reader != usual else []
        return labels + ([f"reading {spec.reading}"] if spec.reading > 1 else [])

    def to_stored(self) -> dict[str, Any]:
        """The run's row in the store, by column."""
        info = {**self.provenance.to_stored(), "warnings": list(self.warnings)}
        if self.details is not None:
            info["details"] = dict(self.details)
        if self.display:
            info["shown"] = asdict(self.display)
        return {
            "id": self.id,
            "family": self.family,
            "take": self.take,
            "name": self.name,
            "task": self.task,
            "model": self.model,
            "spec": json.dumps(self.spec.to_stored() | ({"former": self.spec.former} if self.spec.former else {})),
            "info": json.dumps(info),
            "created": self.created,
            "task_source": self.provenance.task.source,
            "detail_labels": json.dumps(dict(self.provenance.task.detail_labels)),
        }

    @classmethod
    def from_stored(cls, row: Mapping[str, Any]) -> "Run":
        info, spec = json.loads(row["info"]), json.loads(row["spec"])
        return cls(
            name=row["name"],
            model=row["model"],
            spec=replace(spec_from_stored(spec), former=spec.get("former", {})),
            provenance=Provenance.from_stored(info, row["task_source"], json.loads(row["detail_labels"])),
            warnings=info["warnings"],
            details=info.get("details"),
            display=ProbeDisplay(**info["shown"]) if "shown" in info else None,
            take=row["take"],
            created=row["created"],
        )


def seed_order(run: Run) -> str:
    """A key for sorting. A seed that was given in Python need not be a number."""
    return str(run.seed).zfill(20)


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
    return {**run.exam.task_settings, **decoding, **({"imported": -run.take} if run.take < 0 else {})}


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
