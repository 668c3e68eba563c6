"""Probe + model -> stored run. It is stored when it is whole; the caches carry an interrupted one."""

import json
from dataclasses import replace

from harness.core.errors import InputError, listing
from harness.core.options import Options
from harness.probes.embedder import Embedder
from harness.probes.interface import Findings, Probe, signature
from harness.runner.generation import register
from harness.runner.plan import base_run, checked
from harness.runner.result import Result
from harness.runner.settings import Settings
from harness.store.workspace import Workspace

_FOR_GENERATION = ("samples", "shots", "prompt", "metrics", "base_url", "concurrency", "fresh", "verify")


def run_probe(probe: Probe, options: Options, settings: Settings) -> Result:
    if given := [name for name in _FOR_GENERATION if getattr(settings, name) not in (None, False)]:
        raise InputError(f"--{given[0].replace('_', '-')} does not apply to the probe {probe.name}")
    tokens = {
        "special_tokens": options.get("special_tokens", bool, probe.special_tokens),
        "bos": options.get("bos", bool, False),
    }
    where = {key: options.get(key, str) for key in ("device", "revision")} | {
        "field": options.get("field", str, "text")
    }
    options.refuse_unknown()
    whole = checked(probe.load(str(settings.data or probe.data), settings.split))
    dataset = replace(whole, items=whole.items[: settings.limit])
    corpus = settings.corpus or probe.corpus(dataset)
    embedder = Embedder(settings.model, corpus, seed=settings.seed, **tokens, **where)  # type: ignore[arg-type]
    spec = {"model": embedder.identity, "seed": settings.seed}
    spec |= {"corpora": [corpus.hash for corpus in embedder.corpora]}
    info = {"corpora": [corpus.name for corpus in embedder.corpora], "metrics": [], "baselines": [], "probe": True}
    run = base_run(probe, whole, dataset.items, embedder.name, spec, info)

    with Workspace(settings.workspace, create=True) as store, store.working_on(run.family):
        if known := store.runs(run.family):
            store.save_run(run := replace(known[0], name=settings.name or known[0].name))
            return Result.load(store, run)
        findings = Findings(signature(probe, embedder))
        probe.measure(dataset, embedder, findings)
        if short := embedder.short:
            absent = [word for word, count in short.items() if not count]
            findings.warnings.append(
                f"fewer sentences than asked for {len(short)} of the words (details.short_of_contexts lists them)"
                + (f"; none for {len(absent)}: {listing(absent)}" if absent else "")
            )
        shown = {
            "details": {**findings.details, "short_of_contexts": short},
            "warnings": [*run.info["warnings"], *findings.warnings],
            "shown": {key: getattr(findings, key) for key in ("text", "tables", "figures")},
        }
        run = replace(run, info={**run.info, **json.loads(json.dumps(shown, default=lambda array: array.tolist()))})
        with store.db.transaction():
            run = register(store, run, [(item, 0) for item in dataset.items], settings.name)
            store.save_scores(run.id, findings.scores)
            store.save_records(run.id, findings.records)
        return Result.load(store, store.find_run(run.id))
