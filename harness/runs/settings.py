"""What the user asked for, as one frozen object."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any, TypedDict

from harness.core.arguments import ModelChoice, TaskChoice, as_name
from harness.core.errors import InputError
from harness.core.options import Options
from harness.metrics.registry import MetricChoice
from harness.tables.memory import Data, as_file
from harness.tables.reader import FileOptions

MOST_SAMPLES = 10_000
MOST_REQUESTS = 1_000_000
"""A run's requests are all held in memory, which takes about 650 MB at this limit."""


class ScoreKeywords(TypedDict, total=False):
    data: Data | None
    split: str
    limit: int | None
    limit_seed: int | None
    metrics: Iterable[MetricChoice] | MetricChoice | None
    options: Mapping[str, Any]
    read: Mapping[str, str] | None
    name: str | None
    verify: bool
    workspace: str | Path | None


class RunKeywords(ScoreKeywords, total=False):
    seed: int
    samples: int | str | None
    shots: int | None
    prompt: str | Path | None
    base_url: str | None
    concurrency: int | None
    corpus: Sequence[str | Path] | str | Path | None
    fresh: bool


def with_files(options: Mapping[str, Any] | None) -> dict[str, Any]:
    """The --set options, with a file in the place of each table. A key such as extra.stop takes any value."""
    return {
        key: value if "." in key or isinstance(value, str) or not isinstance(value, Iterable) else as_file(value, key)
        for key, value in (options or {}).items()
    }


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `harness run` and `harness score`. None takes the task's or the model's default."""

    task: str
    model: str = ""
    split: str = "test"
    data: str | Path | None = None
    limit: int | None = None
    limit_seed: int | None = None
    seed: int = 0
    samples: int | str | None = None
    shots: int | None = None
    prompt: str | Path | None = None
    metrics: Iterable[MetricChoice] | MetricChoice | None = None
    base_url: str | None = field(default=None, repr=False)
    concurrency: int | None = None
    corpus: Sequence[str | Path] | str | Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    read: Mapping[str, str] | None = None
    name: str | None = None
    fresh: bool = False
    verify: bool = False
    workspace: str | Path | None = None
    predictions: str | Path | None = None
    """The file that `harness score` stores."""

    @classmethod
    def of(cls, task: TaskChoice, model: ModelChoice = "", **given: Any) -> "Settings":
        """From a public function's arguments. Objects become names, and tables become files."""
        files = {key: as_file(given[key], key) for key in ("data", "predictions") if given.get(key) is not None}
        given |= files | {"options": with_files(given.get("options"))}
        return cls(task=as_name(task), model=as_name(model), **given)

    @cached_property
    def files(self) -> FileOptions:
        """The user's files with their --read options. A file that --set names goes by that setting's key."""
        named = {"data": self.data, **({"predictions": self.predictions} if self.predictions is not None else {})}
        return FileOptions(self.read, named | {key: path for key, path in self.options.items() if key not in named})

    def fresh_options(self) -> Options:
        """The --set options, of which none has been asked for yet."""
        return Options(self.options, self.files.for_path)

    def __post_init__(self) -> None:
        for name in ("limit", "limit_seed", "seed", "samples", "shots", "concurrency"):
            if isinstance(value := getattr(self, name), Integral) and not isinstance(value, int):  # as numpy's are
                object.__setattr__(self, name, int(value))
        if isinstance(self.samples, str) and self.samples != "refs":
            if not self.samples.isdecimal():
                raise InputError(f"--samples {self.samples}: expected a whole number or 'refs'")
            object.__setattr__(self, "samples", int(self.samples))
        if self.limit_seed is not None and self.limit is None:
            raise InputError("--limit-seed draws the items of --limit, so it needs --limit N")
        for name, least in (("limit", 1), ("samples", 1), ("shots", 0), ("concurrency", 1)):
            if isinstance(value := getattr(self, name), int) and value < least:
                raise InputError(f"--{name} {value}: must be at least {least}")
