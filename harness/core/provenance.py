"""Provenance is what was noted while a run was made. It has no part in the run's id."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, TypeVar


@dataclass(frozen=True)
class DataSource:
    name: str
    """The data set's name, or the name of the user's file."""
    files: Mapping[str, str]
    """The sha256 of each file that was read."""
    note: str
    """What every reader of the results must be told, such as that the data is model-written."""
    language: str


@dataclass(frozen=True)
class TaskNotes:
    """What the task declared, kept so that a run can be shown and scored without loading the task."""

    metrics: Sequence[str] = ()
    """The task's default metrics, in the order in which they rank runs."""
    baselines: Sequence[str] = ()
    columns: tuple[str, str] | None = None
    """The header of predictions and exports. A probe has none."""
    beside: str | None = None
    """Another task, next to whose scores the report shows this one's."""
    detail_labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """A column heading and a phrase for each of the task's own figures."""
    source: str | None = None
    """What --task takes to load the task again: its name, or the full path of its file."""


@dataclass(frozen=True)
class Prompting:
    """How the prompts of a generated run were made."""

    prompt_name: str
    example_files: Mapping[str, str]
    """The sha256 of each file that the examples came from."""
    examples_dropped: Mapping[str, int]
    """For each input whose prompt is short of examples, the number that it lacks."""
    seen_in_training: Sequence[str]
    """The inputs that the model was trained or selected on."""


@dataclass(frozen=True)
class PredictionsFile:
    """How a file of predictions matched the data."""

    predictions_file: Mapping[str, str]
    """The file's name and its sha256."""
    unknown: Sequence[str]
    """The file's inputs that the data does not have."""
    missing: Sequence[str]
    """The data's inputs that the file does not have."""


@dataclass(frozen=True)
class Provenance:
    data: DataSource
    task: TaskNotes
    versions: Mapping[str, str]
    """The versions of the harness and its libraries when the run was first made."""
    later_versions: Mapping[str, str] | None = None
    """Those of the last command that repeated the run with other versions."""
    prompting: Prompting | None = None
    """For a generated run."""
    predictions: PredictionsFile | None = None
    """For a run from a file."""
    corpora: Sequence[str] | None = None
    """For a probe: the names of the corpora that its sentences came from."""
    limit_seed: int | None = None
    """The seed with which the items of --limit were drawn, if they are not the first ones."""

    def repeated(self, now: "Provenance") -> "Provenance":
        """The provenance after a command has come to the same run again, perhaps through copies of its files.

        The names of the data, the prompt and the examples stay. A note on the data is never lost.
        """
        prompting = now.prompting
        if prompting and (first := self.prompting):
            prompting = replace(prompting, prompt_name=first.prompt_name, example_files=first.example_files)
        return replace(
            self,
            prompting=prompting,
            data=replace(self.data, note=self.data.note or now.data.note),
            task=now.task,
            predictions=now.predictions,
            later_versions=self.later_versions if now.versions == self.versions else now.versions,
        )

    def to_stored(self) -> dict[str, Any]:
        """Without the task's `source` and `detail_labels`, which have columns of their own."""
        stored: dict[str, Any] = {
            "data": self.data.name,
            "data_files": dict(self.data.files),
            "data_note": self.data.note,
            "language": self.data.language,
            "metrics": list(self.task.metrics),
            "baselines": list(self.task.baselines),
        }
        if self.task.columns is not None:
            stored |= {"columns": list(self.task.columns), "beside": self.task.beside}
        if self.prompting:
            stored |= asdict(self.prompting)
        if self.predictions:
            stored |= asdict(self.predictions)
        if self.corpora is not None:
            stored |= {"corpora": list(self.corpora), "probe": True}
        if self.limit_seed is not None:
            stored["limit_seed"] = self.limit_seed
        stored["versions"] = dict(self.versions)
        if self.later_versions:
            stored["later_versions"] = dict(self.later_versions)
        return stored

    @classmethod
    def from_stored(
        cls, stored: Mapping[str, Any], task_source: str | None, detail_labels: Mapping[str, Sequence[str]]
    ) -> "Provenance":
        columns = tuple(stored["columns"]) if "columns" in stored else None
        return cls(
            data=DataSource(stored["data"], stored["data_files"], stored["data_note"], stored["language"]),
            task=TaskNotes(
                stored["metrics"], stored["baselines"], columns, stored.get("beside"), detail_labels, task_source
            ),
            versions=stored["versions"],
            later_versions=stored.get("later_versions"),
            prompting=_part(Prompting, stored),
            predictions=_part(PredictionsFile, stored),
            corpora=stored.get("corpora"),
            limit_seed=stored.get("limit_seed"),
        )


Part = TypeVar("Part", Prompting, PredictionsFile)


def _part(kind: type[Part], stored: Mapping[str, Any]) -> Part | None:
    """A part whose fields are stored under their own names, if the run has that part."""
    names = [each.name for each in fields(kind)]
    return kind(**{name: stored[name] for name in names}) if names[0] in stored else None
