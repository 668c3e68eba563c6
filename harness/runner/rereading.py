"""Read a stored run's replies again, with no model and no request."""

from dataclasses import replace

from harness.core import choices
from harness.core.errors import InputError
from harness.core.records import Reply, Sample
from harness.core.runs import Run
from harness.core.specs import GeneratedSpec
from harness.reading.readers import Reader
from harness.runner.placing import choose_reading, reading_warnings
from harness.runner.result import Result, with_extras
from harness.runner.scoring import describe_run
from harness.store.workspace import Workspace


def generated_spec(run: Run) -> GeneratedSpec:
    if not isinstance(run.spec, GeneratedSpec):
        raise InputError(
            f"--set reader: run {run.id} ({run.name}) holds no model's replies. "
            "Predictions and people's paraphrases are scored as they are"
        )
    return run.spec


def reread(store: Workspace, source: Result, reader: Reader) -> Result:
    """The run that has the texts which this reader finds. It is a new run, unless a stored one has these texts."""
    spec = generated_spec(source.run)
    samples = _read_again(source, spec, reader)
    asked = replace(source.run, spec=replace(spec, reader=reader.name, reading=1), created="")
    run = choose_reading(store, asked, samples, more_to_come=False)
    warnings = reading_warnings(store, asked, run)
    if (now := reader.task.version) != (then := run.exam.task_version):
        note = f"the answers are from version {then} of the task, and version {now} read them"
        run = replace(run, warnings=list(dict.fromkeys([*run.warnings, note])))
    if run.name != run.model:  # A name that the user gave must go on naming one run.
        run = replace(run, name=f"{run.name}/{reader.name}")
    with store.db.transaction():
        stored = store.run(run.id)
        has_texts = {(sample.item, sample.index) for sample in store.samples(run.id) if sample.outcome != "failed"}
        new = [each for each in samples if (each.item, each.index) not in has_texts]
        if not stored:
            store.save_run(run, source.wanted)
        store.save_samples(run.id, samples)
        result = Result.load(store, store.find_run(run.id))
        result = describe_run(store, result, reader.task) if new else result
    return with_extras(result, warnings=warnings)


def _read_again(source: Result, spec: GeneratedSpec, reader: Reader) -> list[Sample]:
    items = {item.id: item for item, _ in source.wanted}
    options = {item.id: choices.shuffled(item, reader.task.choices(item), spec.seed) for item in items.values()}
    samples = []
    for sample in source.samples:
        if sample.outcome == "failed":
            samples.append(sample)
        else:
            reply = source.replies[sample.request] if sample.request else _reply_of(sample)
            read = reader.read(reply, items[sample.item], options[sample.item], by_likelihood=spec.by_likelihood)
            samples.append(replace(sample, text=read.text, outcome=read.outcome, suspect=read.suspect))
    return samples


def _reply_of(sample: Sample) -> Reply:
    """The reply of a model whose answers are not stored, as far as its sample tells."""
    if sample.outcome == "refused":
        return Reply(sample.raw, "refusal")
    return Reply(sample.raw, "length" if sample.outcome == "truncated" else "stop")
