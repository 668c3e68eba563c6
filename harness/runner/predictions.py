"""A file of predictions as a run."""

from dataclasses import replace
from pathlib import Path

from harness.core.errors import InputError, listing
from harness.core.hashing import digest, file_sha256
from harness.core.provenance import PredictionsFile
from harness.core.records import Item, Sample
from harness.core.runs import Run
from harness.core.specs import FileSpec
from harness.core.text import match_key
from harness.data.pairs import read_pairs
from harness.runner.setup import Setup


def read_predictions(setup: Setup, path: Path) -> tuple[Run, list[tuple[Item, int]], list[Sample]]:
    """Predictions are taken as they are: neither cleaned nor deduplicated."""
    entries = read_pairs(path, setup.task.columns, "predictions")
    dataset, noun = setup.dataset, setup.task.columns[0]
    keys = {match_key(item.input) for item in dataset.items}
    unknown = [entry for key, entry in entries.items() if key not in keys]
    if len(unknown) == len(entries):
        raise InputError(
            f"{path}: no {noun} is in {dataset.name} {dataset.split} ({listing((e.input for e in unknown), 3)}). "
            "Check --task, --data and --split"
        )
    texts = [(item, entry.texts if (entry := entries.get(match_key(item.input))) else []) for item in setup.items]
    missing = [item.input for item, given in texts if not given]
    warnings = list(dataset.warnings)
    if unknown:
        named = listing((f"{entry.input!r} ({entry.where.rpartition(', ')[2]})" for entry in unknown), 20)
        warnings.append(f"{path.name}: left out {len(unknown)} unknown {noun}s: {named}")
    if missing:
        warnings.append(f"{path.name}: no prediction for {len(missing)} {noun}s: {listing(missing, 20)}")

    counts = {len(given) for _, given in texts if given}
    as_references = all(len(given) == len(item.references) for item, given in texts if given)
    spec = FileSpec(
        exam=setup.exam(setup.items),
        file_name=path.name,
        texts_hash=digest(sorted((item.id, given) for item, given in texts)),
        samples=counts.pop() if len(counts) == 1 else "refs" if as_references else "varied",
    )
    checksum = {path.name: file_sha256(path)} if path.is_file() else {}
    matched = PredictionsFile(checksum, [entry.input for entry in unknown], missing)
    samples = [
        Sample(item.id, index, text, text, "ok" if text.strip() else "empty")
        for item, given in texts
        for index, text in enumerate(given)
    ]
    wanted = [(item, max(1, len(given))) for item, given in texts]
    name = f"file:{path.name}"
    return Run(name, name, spec, replace(setup.provenance(), predictions=matched), warnings), wanted, samples
