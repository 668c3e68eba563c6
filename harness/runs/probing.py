"""Run a probe on a model. The run is stored only when it is whole, and an interrupted one resumes from the caches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeGuard

from harness.core.errors import InputError, listing
from harness.core.interfaces import AnyTask, Task
from harness.core.options import Options, untouched
from harness.core.records import PROBE_LEFT_OUT, Dataset, Item, Score, clusters_of, digest
from harness.core.runs import ProbeDisplay, ProbeSpec, Run
from harness.core.signatures import Signature
from harness.core.text import match_key
from harness.local.checkpoints import Checkpoint, is_encoder
from harness.metrics.registry import load_scorers
from harness.models.names import LOCAL, static_file
from harness.models.registry import resolve
from harness.probes.embedder import Embedder, embedder_warnings, explaining_missing_words, require_extras
from harness.probes.interface import Findings, Probe, as_json
from harness.runs.continuing import register
from harness.runs.result import Result
from harness.runs.session import AnySetup
from harness.runs.settings import Settings
from harness.store.workspace import Workspace

NO_CORPUS = "none"
_FOR_GENERATION = ("samples", "shots", "prompt", "metrics", "base_url", "concurrency", "fresh", "verify")


@dataclass(frozen=True)
class ProbePlan:
    """A probe with its settings checked and its data read. It buys nothing."""

    probe: Probe
    setup: AnySetup
    dataset: Dataset
    """The items that --limit leaves, with the files and the warnings of all the splits that were read."""
    fitting: Mapping[str, Sequence[Item]]
    """By split, what the probe's classifier learns from. The items stand in an order that is not their file's."""
    make_embedder: Callable[[], Embedder]


def is_probed(task: AnyTask, options: Options, settings: Settings) -> TypeGuard[Probe]:
    """A task that is also a Probe puts its prompts to a model that writes, and reads the vectors of any other."""
    if not (isinstance(task, Probe) and isinstance(task, Task)):
        return isinstance(task, Probe)
    if (method := options.choice("method", ("auto", "probe", "prompt"), "auto")) != "auto":
        return method == "probe"
    if static_file(settings.model) and not settings.base_url:
        return True
    parsed = resolve(settings.model, settings.base_url)
    if parsed.provider != LOCAL:
        return False
    revision = untouched(options).get("revision", str)
    return is_encoder(Checkpoint.find(parsed.name, revision).load("AutoConfig"))


def plan_probe(probe: Probe, setup: AnySetup) -> ProbePlan:
    settings, options = setup.settings, setup.options
    if given := [name for name in _FOR_GENERATION if getattr(settings, name) not in (None, False)]:
        raise InputError(f"--{given[0].replace('_', '-')} does not apply to the probe {probe.name}")
    is_static = static_file(settings.model) is not None
    if is_static and probe.needs_context:
        raise InputError(
            f"{probe.name} measures how a word's vector depends on the words around it, and a static vector never "
            "does. Give a transformers model, such as bert-base-uncased"
        )
    require_extras(probe, settings.model)
    corpus = _chosen_corpus(probe, settings.corpus, is_static)
    of_model = {} if is_static else _model_options(probe, options)
    field = options.get("field", str, "text")
    options.refuse_unknown(setup.optional)
    if probe.fitting_splits and settings.split in probe.fitting_splits:
        raise InputError(f"--split {settings.split}: {probe.name} learns from that split, so it can only score test")
    dataset, fitting = _load_splits(probe, setup)
    corpus = probe.corpus(dataset) if corpus is None else corpus
    make_embedder = partial(Embedder, settings.model, corpus, seed=settings.seed, field=field, **of_model)
    return ProbePlan(probe, setup, dataset, fitting, partial(make_embedder, language=dataset.language))


def _load_splits(probe: Probe, setup: AnySetup) -> tuple[Dataset, dict[str, list[Item]]]:
    """What is tested, and what is learnt from. No input is in both."""
    probe.language = setup.dataset.language  # The items that --limit leaves may be too few to tell it.
    tested, fitting = replace(setup.dataset, items=tuple(setup.items), stated_language=probe.language), {}
    inputs = {match_key(item.input) for item in setup.dataset.items}
    for split in probe.fitting_splits:
        with setup.settings.files.loading():
            dataset = probe.load(setup.data, split)
        distinct = sorted({item.id: item for item in dataset.items}.values(), key=lambda item: item.id)
        fitting[split] = [item for item in distinct if match_key(item.input) not in inputs]
        warnings = [*tested.warnings, *dataset.warnings]
        if leaked := [item.input for item in distinct if match_key(item.input) in inputs]:
            warnings.append(
                f"left out {len(leaked):,} of the {split} items, which are also tested: {listing(leaked, 5)}"
            )
        tested = replace(tested, files={**tested.files, **dataset.files}, warnings=warnings)
    return tested, fitting


def _chosen_corpus(probe: Probe, given: Any, is_static: bool) -> Any:
    """What --corpus names, an empty list for no corpus, or None if the choice is the probe's."""
    if given in (NO_CORPUS, [NO_CORPUS], (NO_CORPUS,)) and not Path(NO_CORPUS).exists():
        return []
    if given and not probe.reads_corpus:
        raise InputError(f"--corpus does not apply to the probe {probe.name}, which makes its own sentences")
    return given or ([] if is_static or not probe.reads_corpus else None)


def _model_options(probe: Probe, options: Options) -> dict[str, Any]:
    return {
        "special_tokens": options.get("special_tokens", bool, probe.special_tokens),
        "bos": options.get("bos", bool, False),
        "device": options.get("device", str),
        "revision": options.get("revision", str),
        "sentence": options.get("sentence", str),
    }


def run_probe(plan: ProbePlan) -> Result:
    probe, setup, dataset, fitting = plan.probe, plan.setup, plan.dataset, plan.fitting
    embedder, settings, common = plan.make_embedder(), setup.settings, setup.provenance()
    item_set, corpora = setup.item_set(dataset.items), embedder.corpora
    if not embedder.contextual:
        kept = {key: value for key, value in item_set.task_settings.items() if key not in probe.context_settings}
        item_set = replace(item_set, task_settings=kept)
    elif embedder.sentence:
        item_set = replace(item_set, task_settings={**item_set.task_settings, "sentence": embedder.sentence})
    fitted_on = digest({split: [item.id for item in items] for split, items in fitting.items()}) if fitting else None
    spec = ProbeSpec(item_set, embedder.identity, settings.seed, [corpus.hash for corpus in corpora], fitted_on)
    source = replace(common.data, files=dict(dataset.files))
    provenance = replace(common, data=source, corpora=[corpus.name for corpus in corpora])
    run, wanted = Run(embedder.name, embedder.name, spec, provenance), [(item, 0) for item in dataset.items]

    with setup.store(create=True) as store, store.working_on(run.family):
        if known := store.runs(run.family):
            run = _presented(known[0], probe, dataset, _stored_findings(store, known[0]))
            store.save_run(run := replace(run, name=settings.name or run.name), wanted)
            return Result.load(store, run)
        findings = Findings(_signature(spec), clusters=clusters_of(dataset.items, probe.cluster))
        if probe.fitting_splits:
            probe.fitting_data = fitting
        with explaining_missing_words(embedder):
            probe.measure(dataset, embedder, findings)
        if not embedder.contextual:
            findings.scores = {name: _signed_by_coverage(score) for name, score in findings.scores.items()}
        if findings.answers and isinstance(probe, Task):
            findings.scores = _scored_answers(probe, setup.dataset, findings.answers) | findings.scores
        warnings = [*dataset.warnings, *findings.warnings, *embedder_warnings(embedder)]
        findings.details = {**findings.details, **_shortfalls(embedder)}
        run = _presented(replace(run, warnings=list(dict.fromkeys(warnings))), probe, dataset, findings)
        with store.db.transaction():
            run = register(store, run, wanted, settings.name)
            store.save_scores(run.id, findings.scores)
            store.save_records(run.id, findings.records)
        return Result.load(store, run)


def _signature(spec: ProbeSpec) -> str:
    item_set, corpus = spec.item_set, digest(list(spec.corpora), length=8) if spec.corpora else "own"
    settings = [f"{key}:{value}" for key, value in sorted(item_set.task_settings.items()) if value is not None]
    fitted = [f"fitted:{spec.fitted_on[:8]}"] if spec.fitted_on else []
    return str(Signature((f"{item_set.task}:v{item_set.task_version}", *settings, f"corpus:{corpus}", *fitted)))


def _signed_by_coverage(score: Score) -> Score:
    """Two files of vectors lack different words, and scores over different items must not be ranked together."""
    if PROBE_LEFT_OUT not in score.counts:
        return score
    return replace(score, signature=str(score.signed.plus(f"items:{digest(sorted(score.per_item), length=8)}")))


def _scored_answers(task: Task, whole: Dataset, answers: Mapping[str, str]) -> dict[str, Score]:
    """The task's own metrics score them, so that a probe and a model that writes stand in one column."""
    outputs, scores = [(item, [answers[item.id]]) for item in whole.items if item.id in answers], dict[str, Score]()
    for loaded in load_scorers(task.metrics, Options()):
        scores |= loaded.prepared_for(whole).score_run(outputs)
    return {name: replace(score, matches={}) for name, score in scores.items()}


def _shortfalls(embedder: Embedder) -> dict[str, Any]:
    lists = {
        "in_neutral_sentences": sorted(embedder.in_neutral_sentences),
        "without_vectors": sorted(embedder.without_vectors),
        "cut_inexactly": sorted(embedder.cut_inexactly),
    }
    return {"short_of_contexts": embedder.short, **{key: words for key, words in lists.items() if words}}


def _stored_findings(store: Workspace, run: Run) -> Findings:
    shown = run.display or ProbeDisplay((), (), ())
    return Findings(
        scores=dict(Result.load(store, run).scores),
        details=dict(run.details or {}),
        text=list(shown.text),
        tables=list(map(dict, shown.tables)),
        figures=list(map(dict, shown.figures)),
        records=store.records(run.id),
    )


def _presented(run: Run, probe: Probe, dataset: Dataset, findings: Findings) -> Run:
    shown = probe.present_findings(dataset, findings)
    display = ProbeDisplay(as_json(shown.text), as_json(shown.tables), as_json(shown.figures))
    return replace(run, details=as_json(findings.details), display=display)
