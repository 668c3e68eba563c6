"""A run is one system on one set of items. Its spec says what identifies it, and its provenance where it came from.

There is one class of spec for each kind of run. A run's id is a hash of its spec's `to_stored()`, so those keys and
values must never change. A new field is stored only when it differs from its default, which keeps earlier runs' ids.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar

from harness.core.provenance import Provenance
from harness.core.records import Dataset, Item, Outputs, digest

Samples = int | str
"""The number of samples for each item, "refs" for one for each reference, or "varied" in a file of predictions."""

FIRST_READER = "first-line"
"""The reader of a stored run that names none."""
DEFAULT_READER = "answer-1"
"""The reader of a new run, unless its task names another."""
NUMBER_READER = "number"
DEFAULT_SELECTOR = "random"
LIKELIHOOD_DECODING = {"choose": "likelihood"}
PUBLISHED = "published"
_NO_PART_IN = {"id": (), "family": ("reader", "reading", "asked_again"), "group": ("seed", "asked_again")}
"""The keys of a stored spec that each of a run's hashes leaves out."""
_STORED_AS = {"items_hash": "items", "selector": "select", "origin": "model", "texts_hash": "predictions"}
"""The fields of a spec that are stored under another name."""


@dataclass(frozen=True)
class ItemSet:
    """What a run was tested on. Runs with equal item sets answered the same questions."""

    task: str
    task_version: int
    data_hash: str
    """A hash of all the items of the split, whatever the name or the format of their file."""
    split: str
    items_hash: str
    """A hash of the items that the run covers."""
    limit: int | None
    """The number of those items, if they are only a part of the split."""
    task_settings: Mapping[str, Any] = field(default_factory=dict)
    """The task's options that change results without changing the items."""

    def to_stored(self) -> dict[str, Any]:
        return _stored(self)


@dataclass(frozen=True)
class _AnySpec:
    """What every kind of run has, and the questions that code asks which handles every kind."""

    is_probe: ClassVar[bool] = False
    """A probe has scores, but no texts."""
    item_set: ItemSet
    former: Mapping[str, str] = field(default_factory=dict, kw_only=True, compare=False, repr=False)
    """If private values were taken out of the spec: by each hash that it gives now, the one that it gave before."""

    @property
    def generated(self) -> "GeneratedSpec | None":
        """The spec itself if the harness asked a model or a baseline for the texts."""
        return self if isinstance(self, GeneratedSpec) else None

    @property
    def identity(self) -> Mapping[str, Any]:
        """That of the model which the harness asked or probed. It is empty if the texts came from elsewhere."""
        return self.model if isinstance(self, GeneratedSpec | ProbeSpec) else {}

    @property
    def is_static(self) -> bool:
        """Whether the model is a file of static vectors."""
        return self.is_probe and self.identity.get("provider") == "static"

    @property
    def is_published(self) -> bool:
        """Whether others ran the model, and published its texts."""
        return isinstance(self, GivenSpec) and self.origin["provider"] == PUBLISHED

    @property
    def written_in(self) -> str | None:
        """The id of the study in which people wrote the texts."""
        return self.origin.get("study") if isinstance(self, GivenSpec) else None

    def to_stored(self) -> dict[str, Any]:
        return _stored(self.item_set) | _stored(self)


@dataclass(frozen=True)
class GeneratedSpec(_AnySpec):
    """A model or a baseline answered prompts."""

    model: Mapping[str, Any]
    """The model's identity, such as its provider, endpoint, name and revision."""
    decoding: Mapping[str, Any]
    """The parameters of every request, apart from its seed."""
    prompt: str
    """The text of the prompt template."""
    shots: int
    """The number of examples in a prompt."""
    examples_hash: str | None
    """A hash of the data set that the examples were drawn from."""
    seed: int
    samples: Samples
    reader: str = FIRST_READER
    """The name of the reader that turned the replies into texts."""
    reading: int = 1
    """2 or more if the same reader later came to other texts, as it does when a task's `clean` is edited."""
    asked_again: bool = False
    """The run takes the place of a stored one that is the same, but holds replies that were left cut off."""
    answers: int = 0
    """If the prompt asked for a list, the number of its entries. An item's samples then come from one request."""
    columns_hash: str = ""
    """A hash of what the prompts show from the data's further columns, which are no part of an item's id."""
    selector: str = DEFAULT_SELECTOR
    """What chose the examples. A plugin's name is followed by a hash of its file, and by its settings."""

    @property
    def by_likelihood(self) -> bool:
        """Whether the model picked options by their likelihood."""
        return self.decoding == LIKELIHOOD_DECODING


@dataclass(frozen=True)
class GivenSpec(_AnySpec):
    """The texts were written elsewhere, and came from a file of predictions, a published set or a study."""

    origin: Mapping[str, str]
    """Its `provider` is file, published or people. It also names the `model` and any `source`, or the `study`."""
    shots: int | None = field(default=None, kw_only=True)
    """The number of examples in the prompt of a published run, if that is known."""
    texts_hash: str
    samples: Samples


@dataclass(frozen=True)
class ProbeSpec(_AnySpec):
    """A probe read a model's vectors."""

    is_probe: ClassVar[bool] = True
    samples: ClassVar[None] = None
    model: Mapping[str, Any]
    """The encoder's identity: its name, its revision, and the special tokens that it was given."""
    seed: int
    corpora: Sequence[str]
    """A hash of each corpus that the sentences came from."""
    fitted_on: str | None = None
    """A hash of the items that the probe's classifier learnt from, if it has one."""


Spec = GeneratedSpec | GivenSpec | ProbeSpec


def _stored(record: ItemSet | _AnySpec) -> dict[str, Any]:
    """A spec's own fields, or those of its item set. One that has a default is left out while it has that value."""
    stored = {}
    for each in fields(record):
        value, usual = getattr(record, each.name), each.default if each.default_factory is MISSING else {}
        if each.name not in ("item_set", "former") and value != usual:
            stored[_STORED_AS.get(each.name, each.name)] = dict(value) if isinstance(value, Mapping) else value
    return stored


def spec_from_stored(stored: Mapping[str, Any]) -> Spec:
    """The stored form does not name its kind. This is the one place that works the kind out."""

    def read(kind: Any, *first: ItemSet) -> Any:
        keys = {each.name: _STORED_AS.get(each.name, each.name) for each in fields(kind)}
        return kind(*first, **{name: stored[key] for name, key in keys.items() if key in stored})

    kind = ProbeSpec if "corpora" in stored else GeneratedSpec if "prompt" in stored else GivenSpec
    spec: Spec = read(kind, read(ItemSet))
    return spec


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
    def item_set(self) -> ItemSet:
        return self.spec.item_set

    @property
    def task(self) -> str:
        return self.item_set.task

    def dataset(self, items: Iterable[Item]) -> Dataset:
        """Stored items, with what the run recorded of their source. Some runs have en for any language but Chinese."""
        data = self.provenance.data
        is_sure = data.language != "en" or "language" in self.item_set.task_settings or data.name == self.task
        language = data.language if is_sure else ""
        return Dataset(data.name, self.item_set.split, tuple(items), data.files, data.note, (), language)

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
        if not ((spec := self.spec.generated) and spec.asked_again):
            return None
        return replace(self, spec=replace(spec, asked_again=False)).id

    @property
    def seed(self) -> int | None:
        return self.spec.seed if isinstance(self.spec, GeneratedSpec | ProbeSpec) else None

    @property
    def depends_on_seed(self) -> bool:
        """Whether a seed has a part: in sampling, in the examples, in the order of options, or in training."""
        if not (spec := self.spec.generated):
            return self.spec.is_probe
        is_greedy = spec.by_likelihood or spec.decoding.get("temperature") == 0
        has_choice = spec.shots or "{choices}" in spec.prompt or self.provenance.training
        return spec.model.get("provider") != "baseline" and bool(has_choice or not is_greedy)

    @property
    def draw(self) -> str:
        """Shared by the runs in which one model saw the same examples, and which may therefore be lucky together."""
        if (spec := self.spec.generated) and spec.shots:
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
        return f"{self.item_set.limit} items only{drawn}" if self.item_set.limit else ""

    @property
    def reading_labels(self) -> list[str]:
        """How the replies were read, where that is not the usual way."""
        if not (spec := self.spec.generated):
            return []
        is_baseline = spec.model.get("provider") == "baseline"
        usual = self.provenance.task.reader or (FIRST_READER if is_baseline or spec.by_likelihood else DEFAULT_READER)
        is_usual = spec.reader == usual or (is_baseline and spec.reader == FIRST_READER)
        labels = [] if is_usual else [f"reader {spec.reader}"]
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
        info = json.loads(row["info"])
        return cls(
            name=row["name"],
            model=row["model"],
            spec=spec_from_stored(json.loads(row["spec"])),
            provenance=Provenance.from_stored(info, row["task_source"], json.loads(row["detail_labels"])),
            warnings=info["warnings"],
            details=info.get("details"),
            display=ProbeDisplay(**info["shown"]) if "shown" in info else None,
            take=row["take"],
            created=row["created"],
        )


def samples_of(outputs: Outputs) -> Samples:
    """How many texts each of these items has."""
    if len(counts := {len(texts) for _, texts in outputs}) == 1:
        return counts.pop()
    return "refs" if all(len(texts) == len(item.references) for item, texts in outputs) else "varied"


def seed_order(run: Run) -> str:
    """A key for sorting. A seed that was given in Python need not be a number."""
    return str(run.seed).zfill(20)
