"""A spec is all that identifies a run. There is one class for each kind of run.

A run's id is a hash of `to_stored()`, so its keys and values must never change. A new field is stored only when it
differs from its default, which keeps the ids of earlier runs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Samples = int | str
"""The number of samples for each item, "refs" for one for each reference, or "varied" in a file of predictions."""

FIRST_READER = "first-line"
"""The reader of a stored run that names none."""
DEFAULT_READER = "answer-1"
"""The reader of a new run."""
DEFAULT_SELECTOR = "random"


@dataclass(frozen=True)
class Exam:
    """What a run was tested on. Runs with an equal exam answered the same questions."""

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
        return {
            "task": self.task,
            "task_version": self.task_version,
            "data_hash": self.data_hash,
            "split": self.split,
            "items": self.items_hash,
            "limit": self.limit,
            **({"task_settings": dict(self.task_settings)} if self.task_settings else {}),
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "Exam":
        return cls(
            task=stored["task"],
            task_version=stored["task_version"],
            data_hash=stored["data_hash"],
            split=stored["split"],
            items_hash=stored["items"],
            limit=stored["limit"],
            task_settings=stored.get("task_settings", {}),
        )


@dataclass(frozen=True)
class _AnySpec:
    former: Mapping[str, str] = field(default_factory=dict, kw_only=True, compare=False, repr=False)
    """If private values were taken out of the spec: by each hash that it gives now, the one that it gave before."""


@dataclass(frozen=True)
class GeneratedSpec(_AnySpec):
    """A model or a baseline answered prompts."""

    exam: Exam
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
    selector: str = DEFAULT_SELECTOR
    """What chose the examples. A plugin's name is followed by a hash of its file, and by its settings."""
    asked_again: bool = False
    """The run takes the place of a stored one that is the same, but holds replies that were left cut off."""

    @property
    def by_likelihood(self) -> bool:
        """Whether the model picked options by their likelihood."""
        return self.decoding == LIKELIHOOD_DECODING

    def to_stored(self) -> dict[str, Any]:
        return {
            **self.exam.to_stored(),
            "model": dict(self.model),
            "decoding": dict(self.decoding),
            "prompt": self.prompt,
            "shots": self.shots,
            "examples_hash": self.examples_hash,
            "seed": self.seed,
            "samples": self.samples,
            **({"reader": self.reader} if self.reader != FIRST_READER else {}),
            **({"reading": self.reading} if self.reading != 1 else {}),
            **({"asked_again": True} if self.asked_again else {}),
            **({"select": self.selector} if self.selector != DEFAULT_SELECTOR else {}),
        }


LIKELIHOOD_DECODING = {"choose": "likelihood"}


@dataclass(frozen=True)
class FileSpec(_AnySpec):
    """The texts came from a file of predictions."""

    exam: Exam
    file_name: str
    texts_hash: str
    samples: Samples

    def to_stored(self) -> dict[str, Any]:
        model = {"provider": "file", "model": self.file_name}
        return {**self.exam.to_stored(), "model": model, "predictions": self.texts_hash, "samples": self.samples}


@dataclass(frozen=True)
class PublishedSpec(_AnySpec):
    """Others ran the model, and published its texts."""

    exam: Exam
    source: str
    """The name of the manifest that lists the run."""
    model: str
    shots: int
    """The number of examples in their prompt."""
    texts_hash: str
    samples: Samples

    def to_stored(self) -> dict[str, Any]:
        return {
            **self.exam.to_stored(),
            "model": {"provider": PUBLISHED, "model": self.model, "source": self.source},
            "shots": self.shots,
            "predictions": self.texts_hash,
            "samples": self.samples,
        }


PUBLISHED = "published"


@dataclass(frozen=True)
class WrittenSpec(_AnySpec):
    """People wrote the texts in a study."""

    exam: Exam
    study: str
    """The study's id."""
    texts_hash: str
    samples: int
    """The number of people who were asked for each item."""

    def to_stored(self) -> dict[str, Any]:
        model = {"provider": "people", "study": self.study}
        return {**self.exam.to_stored(), "model": model, "predictions": self.texts_hash, "samples": self.samples}


@dataclass(frozen=True)
class ProbeSpec(_AnySpec):
    """A probe read a model's vectors. Such a run has scores, but no texts."""

    exam: Exam
    model: Mapping[str, Any]
    """The encoder's identity: its name, its revision, and the special tokens that it was given."""
    seed: int
    corpora: Sequence[str]
    """A hash of each corpus that the sentences came from."""
    fitted_on: str | None = None
    """A hash of the items that the probe's classifier learnt from, if it has one."""

    @property
    def is_static(self) -> bool:
        """Whether the model is a file of static vectors."""
        return self.model.get("provider") == "static"

    def to_stored(self) -> dict[str, Any]:
        own = {"model": dict(self.model), "seed": self.seed, "corpora": list(self.corpora)}
        return {**self.exam.to_stored(), **own, **({"fitted_on": self.fitted_on} if self.fitted_on else {})}


Spec = GeneratedSpec | FileSpec | PublishedSpec | WrittenSpec | ProbeSpec


def spec_from_stored(stored: Mapping[str, Any]) -> Spec:
    """The stored form does not name its kind. This is the one place that works the kind out."""
    exam, model = Exam.from_stored(stored), stored["model"]
    if "corpora" in stored:
        return ProbeSpec(exam, model, stored["seed"], stored["corpora"], stored.get("fitted_on"))
    if "prompt" in stored:
        return GeneratedSpec(
            exam=exam,
            model=model,
            decoding=stored["decoding"],
            prompt=stored["prompt"],
            shots=stored["shots"],
            examples_hash=stored["examples_hash"],
            seed=stored["seed"],
            samples=stored["samples"],
            reader=stored.get("reader", FIRST_READER),
            reading=stored.get("reading", 1),
            selector=stored.get("select", DEFAULT_SELECTOR),
            asked_again=stored.get("asked_again", False),
        )
    if model["provider"] == PUBLISHED:
        shots, samples = stored["shots"], stored["samples"]
        return PublishedSpec(exam, model["source"], model["model"], shots, stored["predictions"], samples)
    if "study" in model:
        return WrittenSpec(exam, model["study"], stored["predictions"], stored["samples"])
    return FileSpec(exam, model["model"], stored["predictions"], stored["samples"])
