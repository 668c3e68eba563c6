"""The frozen records that travel between stages."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from harness.core.hashing import digest, file_sha256
from harness.core.text import has_chinese

STARTER_NOTE = "The starter set is model-written. It shows that a set-up works; it is no benchmark."

Prompt = str | list[dict[str, str]]
"""Plain text, or chat messages with `role` and `content`."""

Outcome = Literal["ok", "empty", "truncated", "refused", "failed"]


@dataclass(frozen=True)
class Item:
    """One question. `meta` holds JSON values, which prompts can use as placeholders."""

    input: str
    references: tuple[str, ...] = ()
    meta: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def id(self) -> str:
        return digest(self.input, sorted(self.references), dict(self.meta))


@dataclass(frozen=True)
class Dataset:
    """One split. `files` maps each source file to its sha256; `note` is shown with every result."""

    name: str
    split: str
    items: tuple[Item, ...]
    files: Mapping[str, str] = field(default_factory=dict)
    note: str = ""
    warnings: Sequence[str] = ()

    @classmethod
    def of(
        cls, name: str, split: str, items: Iterable[Item], *paths: str | Path, warnings: Sequence[str] = ()
    ) -> "Dataset":
        """Items that were read from `paths`. `name` is --data as typed."""
        files = {Path(path).name: file_sha256(Path(path)) for path in paths}
        note = STARTER_NOTE if name in ("starter", "starter-novel", "starter-zh") else ""
        return cls(Path(name).name, split, tuple(items), files, note, warnings)

    @cached_property
    def language(self) -> str:
        """The code zh if most inputs hold Chinese characters, else en. It picks prompts and metrics' settings."""
        return "zh" if 2 * sum(map(has_chinese, (item.input for item in self.items))) > len(self.items) else "en"

    @cached_property
    def hash(self) -> str:
        """Depends on the items alone, so every spelling of a file gives the same hash."""
        return digest(sorted(item.id for item in self.items))


@dataclass(frozen=True)
class Request:
    """One sample to be bought. The key leaves `item` out: equal prompts share an answer."""

    model: Mapping[str, Any]
    prompt: Prompt
    params: Mapping[str, Any]
    index: int
    item: Item
    choices: tuple[str, ...] = ()
    """In multiple choice, the options in the order of their letters."""
    by_likelihood: bool = False
    """The model is to pick the likeliest option. The options decide that answer, so `params` lists them too."""

    @cached_property
    def key(self) -> str:
        return digest(dict(self.model), self.prompt, dict(self.params), self.index, length=32)


@dataclass(frozen=True)
class Reply:
    """What came back. Token counts are None where the model reported none."""

    text: str
    finish: Literal["stop", "length", "refusal"] = "stop"
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    served_model: str | None = None
    fingerprint: str | None = None


@dataclass(frozen=True)
class Sample:
    """One output of a run. `text` is what gets scored. A failed sample has an `error` and no text."""

    item: str
    index: int
    raw: str
    text: str
    outcome: Outcome
    request: str | None = None
    error: str | None = None


@dataclass(frozen=True)
class Score:
    """A figure with its 95% interval, and the per-item values that `aggregator` turns into it.

    `matches` holds, for each item, each output's score and the position of its best reference.
    """

    value: float
    low: float
    high: float
    signature: str
    per_item: Mapping[str, Any] = field(repr=False)
    aggregator: str = "mean"
    matches: Mapping[str, list[tuple[float, int]]] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Run:
    """`spec` is all that identifies a run; `info` is what was noted while making it."""

    name: str
    task: str
    model: str
    spec: Mapping[str, Any]
    info: Mapping[str, Any] = field(default_factory=dict)
    take: int = 0
    created: str = ""

    @property
    def family(self) -> str:
        """Shared by the runs that differ only in having been asked again with --fresh."""
        return digest(dict(self.spec))

    @cached_property
    def id(self) -> str:
        return digest(self.family, self.take, length=12)
