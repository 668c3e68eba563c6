"""Read and score stored runs again by their ids. The workspace holds all that a metric needs, but for frequencies."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.core.arguments import PYTHON, ModelChoice, TaskChoice, as_name, public
from harness.core.errors import HarnessError, InputError
from harness.core.interfaces import Task
from harness.core.options import Options, with_defaults
from harness.core.plugins import load_task, refuse_folder
from harness.core.progress import log
from harness.core.records import JUDGE, Dataset, Reply, Sample, digest
from harness.core.runs import GeneratedSpec, Run
from harness.data.manifests import manifests
from harness.metrics.registry import LoadedScorer, MetricChoice, is_loadable, listed, own_scorers
from harness.metrics.scorer import MetricScorer
from harness.metrics.semeval import SemEvalScorer
from harness.models.budget import MaxCost
from harness.reading.readers import Reader
from harness.runs import conditions
from harness.runs.continuing import choose_reading, reading_warnings
from harness.runs.requests import shuffled
from harness.runs.result import Result, Tokens, require_texts, warned, with_extras
from harness.runs.scoring import changed_signatures, describe_run, score_run
from harness.runs.session import Session
from harness.runs.settings import with_files
from harness.runs.stored import NamedRuns, RunName, stored_baselines
from harness.store.workspace import Workspace
from harness.tables.memory import Data, as_file
from harness.tables.reader import FileOptions

NOT_IMPORTED = ""
"""Stands for the source of a task or a scorer that was a file of code in another workspace."""
_FOREIGN = "the run was imported, and this metric is a co-author's code, which is never run unasked"


@public
def rescore(
    runs: RunName | Iterable[RunName],
    *,
    metrics: Iterable[MetricChoice] | MetricChoice | None = None,
    judge: ModelChoice | None = None,
    options: Mapping[str, Any] | None = None,
    base_url: str | None = None,
    concurrency: int | None = None,
    task: TaskChoice | None = None,
    data: Data | None = None,
    verify: bool = False,
    max_cost: MaxCost = None,
    read: Mapping[str, str] | None = None,
    workspace: str | Path | None = None,
) -> list[Result]:
    """Score stored runs again from their stored answers, and return a result for each. Only a judge sends requests.

    `metrics` and `judge` add scores to a run. `options={"reader": NAME}` reads the answers again, which makes a new
    run if any text changes.
    """
    from harness.judges.judging import estimate, optional_judge  # Judges stand above runs, and are loaded only here.

    session = Session(max_cost)
    options, judging = optional_judge(as_name(judge or ""), with_files(options), base_url, session)
    if judging and metrics is None and "reader" not in options:
        metrics = ()  # The user asked for verdicts alone.
    named = NamedRuns.of(runs, workspace)
    with Workspace(named.folder) as store:
        found = named.find(store)
        file = None if data is None else as_file(data, "data")
        rescoring = Rescoring(store, found, metrics, options, as_name(task or ""), file, read)
        if judging:
            stored = [require_texts(Result.load(store, each), "judge") for each in found]
            session.budget.forecast = lambda: estimate(judging.judge, store, stored).cost
        results = []
        for result in rescoring.results(verify):
            before = session.budget.spent
            judged = judging.add_verdicts(store, result, concurrency) if judging else result
            results.append(with_extras(judged, spent=session.budget.spent.since(before)))
        return results


@dataclass(frozen=True)
class _Job:
    run: Run
    reader: Reader | None
    scorers: Sequence[LoadedScorer]
    warnings: Sequence[str]


class Rescoring:
    """The constructor checks every run and setting, so that a mistake is refused before anything is stored."""

    def __init__(
        self,
        store: Workspace,
        runs: Sequence[Run],
        metrics: Iterable[MetricChoice] | MetricChoice | None,
        options: Mapping[str, Any],
        task: str | Path | None = None,
        data: str | Path | None = None,
        read: Mapping[str, str] | None = None,
    ) -> None:
        """Without `metrics`, a run gets its own, or else its task's. `task` and `data` say where those are now."""
        files = FileOptions(read, {**options, "data": data})
        self.store, self.session, self.options = store, Session(), Options(options, files.for_path)
        self.metrics, self.task, self.data = None if metrics is None else listed(metrics), task, data
        self.reader_name = self.options.get("reader", str)
        self._datasets: dict[str, Dataset] = {}
        with files.loading():
            jobs = [self._job(run) for run in runs]
            self.options.refuse_unknown()
            self._jobs = [(job, self._dataset(job.run, job.scorers)) for job in jobs]
        for job, dataset in self._jobs:
            for loaded in job.scorers:
                loaded.prepared_for(dataset)

    def results(self, verify: bool = False) -> list[Result]:
        return [self._rescore(job, dataset, verify) for job, dataset in self._jobs]

    def _job(self, run: Run) -> _Job:
        if run.spec.is_probe:
            raise InputError(f"run {run.id} ({run.name}) is a probe, and has no texts to score. Use `harness run`")
        reader = None
        if self.reader_name:
            reader = Reader(self.reader_name, self._task(run))
            if not run.spec.generated:
                raise InputError(
                    f"--set reader: run {run.id} ({run.name}) holds no model's replies. "
                    "Predictions and people's paraphrases are scored as they are"
                )
        asked, warnings = self.metrics, []
        own = {name: source for name, source in self.store.scorer_sources(run.id).items() if name != JUDGE}
        if asked is None and not own and not reader:
            notes = run.provenance.task
            skipped = [name for name in notes.metrics if notes.source == NOT_IMPORTED and is_code(name)]
            asked = [name for name in notes.metrics if name not in skipped]
            warnings += [f"{name} was not computed; give it in --metrics. Cause: {_FOREIGN}" for name in skipped]
        choices = [self._choice(each, run) for each in asked or ()]
        scorers, lacking = self.session.scorers(choices, self.options, are_defaults=self.metrics is None)
        warnings += [f"{name} was skipped: {error}" for name, error in lacking.items()]
        # A new reading gets the old one's metrics too, so that the two can be compared.
        if asked is None or (reader and "none" not in asked):
            given = {loaded.scorer.name for loaded in scorers}
            for name in (name for name in own if name not in given):
                try:
                    scorers += self._recorded(own[name], run)
                except InputError as error:
                    remedy = "" if "--task" in str(error) else "; give it in --metrics"
                    warnings.append(f"{name} was not computed again{remedy}. Cause: {error}")
        return _Job(run, reader, scorers, warnings)

    def _recorded(self, source: str | None, run: Run) -> list[LoadedScorer]:
        if source is None:
            raise InputError("it was given as an object in Python")
        if source == NOT_IMPORTED:
            raise InputError(_FOREIGN)
        if source.endswith(".py"):
            log.info("Loading the metric that run %s was scored with, from %s", run.id, source)
        scorers, _ = self.session.scorers([self._choice(source, run)], self.options)
        if any(isinstance(loaded.scorer, SemEvalScorer) for loaded in scorers):
            self._dataset(run, scorers)  # This raises if the frequencies are gone.
        return scorers

    def _choice(self, wanted: MetricChoice, run: Run) -> MetricChoice:
        """A name may be that of a class which the run's task brings."""
        if isinstance(wanted, str) and wanted in run.provenance.task.metrics and not is_loadable(wanted):
            return own_scorers(self._task(run)).get(wanted, wanted)
        return wanted

    def _task(self, run: Run) -> Task:
        key = repr((run.task, run.provenance.task.source, run.item_set.task_settings))
        return self.session.reuse("task", key, self.options, partial(reload_task, run, str(self.task or "")))

    def _dataset(self, run: Run, scorers: Sequence[LoadedScorer]) -> Dataset:
        """All the items of the run's split. A Metric looks at one item at a time, so the run's own will do for it."""
        needs_counts = any(isinstance(loaded.scorer, SemEvalScorer) for loaded in scorers)
        if (key := repr((needs_counts, run.task, run.item_set.data_hash, run.provenance.data))) not in self._datasets:
            if needs_counts:
                self._datasets[key] = reload_data(run, self._task(run), self.data, with_counts=True)
            elif items := self.store.dataset_items(run.item_set.data_hash):
                self._datasets[key] = run.dataset(items)
            elif all(isinstance(loaded.scorer, MetricScorer) for loaded in scorers):
                return run.dataset([item for item, _ in self.store.items(run.id)])
            else:
                self._datasets[key] = reload_data(run, self._task(run), self.data, with_counts=False)
                self.store.save_dataset(self._datasets[key])
        return self._datasets[key]

    def _rescore(self, job: _Job, dataset: Dataset, verify: bool) -> Result:
        """The task's stored baselines are scored too, so that each new score has theirs beside it."""
        if verify and job.warnings and not job.scorers:
            raise InputError(f"--verify could check nothing of run {job.run.id}: {job.warnings[0]}")
        store, baselines = self.store, {}
        with store.working_on(job.run.family):
            source = Result.load(store, store.find_run(job.run.id))
            result = reread(store, source, job.reader) if job.reader else source
            result = score_run(store, result, job.scorers, dataset, check=verify)
        for name, baseline in stored_baselines(store, result.run).items():
            with store.working_on(baseline.family):
                baselines[name] = score_run(store, Result.load(store, baseline), job.scorers, dataset)
        result = warned(result, *job.warnings, *_unscored(job, dataset, result), *changed_signatures(source, result))
        return with_extras(result, bought=Tokens(), baselines=baselines)


def _unscored(job: _Job, dataset: Dataset, result: Result) -> list[str]:
    items = [item for item, _ in result.outputs]
    cause = "it applies to no item" if any(item.references for item in items) else "no item has references"
    scorers = [loaded.prepared_for(dataset) for loaded in job.scorers]
    idle = [scorer.name for scorer in scorers if items and not any(map(scorer.applies_to, items))]
    return [f"{name} gives no score for run {result.id}, since {cause}" for name in idle]


def reread(store: Workspace, source: Result, reader: Reader) -> Result:
    """The run that has the texts which this reader finds. It is a new run, unless a stored one has these texts."""
    spec = source.run.spec.generated
    assert spec
    samples = _read_again(source, spec, replace(reader, answers=spec.answers))
    asked = replace(source.run, spec=replace(spec, reader=reader.name, reading=1), created="")
    run = choose_reading(store, asked, samples, more_to_come=False)
    warnings = reading_warnings(store, asked, run)
    if (now := reader.task.version) != (then := run.item_set.task_version):
        note = f"the answers are from version {then} of the task, and version {now} read them"
        run = replace(run, warnings=list(dict.fromkeys([*run.warnings, note])))
    if run.name != run.model:  # A name that the user gave must go on naming one run.
        run = replace(run, name=f"{run.name}/{reader.name}")
    with store.db.transaction():
        has_texts = {(sample.item, sample.index) for sample in store.samples(run.id) if sample.outcome != "failed"}
        new = [each for each in samples if (each.item, each.index) not in has_texts]
        if not store.run(run.id):
            store.save_run(run, source.wanted)
        store.save_samples(run.id, samples)
        result = Result.load(store, store.find_run(run.id))
        result = describe_run(store, result, reader.task) if new else result
    return with_extras(result, warnings=warnings)


def _read_again(source: Result, spec: GeneratedSpec, reader: Reader) -> list[Sample]:
    items = {item.id: item for item, _ in source.wanted}
    options = {item.id: shuffled(item, reader.task.choices(item), spec.seed) for item in items.values()}
    samples = []
    for sample in source.samples:
        if sample.outcome == "failed":
            samples.append(sample)
        else:
            reply = source.replies[sample.request] if sample.request else _reply_of(sample)
            found = reader.samples(reply, items[sample.item], options[sample.item], by_likelihood=spec.by_likelihood)
            read = found[sample.index if spec.answers else 0]
            samples.append(replace(sample, text=read.text, outcome=read.outcome, suspect=read.suspect))
    return samples


def _reply_of(sample: Sample) -> Reply:
    """The reply of a model whose answers are not stored, as far as its sample tells."""
    if sample.outcome == "refused":
        return Reply(sample.raw, "refusal")
    return Reply(sample.raw, "length" if sample.outcome == "truncated" else "stop")


# Finding a stored run's task and data again, for the few steps that need more than the workspace holds.


def is_code(source: str) -> bool:
    """Whether loading this task or metric runs code that is neither shipped, installed, nor the evaluate library's."""
    if source.startswith("evaluate:"):
        return not re.fullmatch(r"evaluate:\w+", source) or Path(source.removeprefix("evaluate:")).is_dir()
    return source.endswith(".py") or source.startswith(f"{PYTHON}:")


def reload_task(run: Run, given: str, options: Options) -> Task:
    """The task that made the run, as it is now. `given` is --task."""
    if not given and run.provenance.task.source == NOT_IMPORTED:
        raise InputError(
            f"run {run.id} was imported, and its task {run.task} is a co-author's code, which is never run unasked. "
            "Name your copy of the file with --task"
        )
    source, settings = given or run.provenance.task.source or run.task, dict(run.item_set.task_settings)
    if source.endswith(".py") and not given:
        log.info("Loading the task that made run %s, from %s", run.id, source)
    # A task's settings most often bear the names of the options that set them.
    recorded = {key: value for key, value in settings.items() if value is not None}
    try:
        if not given:
            refuse_folder(source)
        task = load_task(source, with_defaults(options, recorded))
    except InputError as error:
        raise InputError(f"run {run.id} needs its task {run.task}; name it with --task. Cause: {error}") from error
    if task.name != run.task:
        raise InputError(f"{source} is the task {task.name}, but run {run.id} is on {run.task}")
    task.language = run.provenance.data.language
    settings = {key: value for key, value in settings.items() if key in task.settings or key not in conditions.KEYS}
    if digest(dict(task.settings)) != digest(settings):
        raise InputError(
            f"run {run.id} has the task settings {settings}, and the task now has {dict(task.settings)}. "
            "Give the --set options that the run was made with"
        )
    return task


def reload_data(run: Run, task: Task, given: str | Path | None, *, with_counts: bool) -> Dataset:
    """The run's whole split. `given` is --data. `with_counts` asks for its references' frequencies too.

    The same items may come with other counts, so a file that the user did not name must have the recorded checksum.
    """
    recorded, split = run.provenance.data, run.item_set.split
    checksums = set(recorded.files.values())
    published = [
        (name, part)
        for name, manifest in manifests().items()
        for part, source in manifest.files.items()
        if with_counts and source.sha256 in checksums
    ]
    cause = ""
    for name, part in [(str(given), split)] if given else dict.fromkeys([(recorded.name, split), *published]):
        try:
            dataset = task.load(name, part)
        except HarnessError as error:
            cause = str(error)
            continue
        if dataset.hash != run.item_set.data_hash:
            cause = f"{dataset.name} now holds other items than the run"
        elif with_counts and not given and set(dataset.files.values()) != checksums:
            cause = f"{dataset.name} has changed since the run was made"
        else:
            return dataset
    if not with_counts:
        problem = f"run {run.id} covers only a part of {recorded.name}, and the scorer needs all of it"
        raise InputError(f"{problem}. Name its file with --data. Cause: {cause}")
    raise InputError(
        f"the frequencies of the references are not in the workspace, so run {run.id} needs its data, {recorded.name}. "
        f"Name the file with --data, and repeat any --read options. Cause: {cause}"
    )
