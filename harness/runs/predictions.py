"""Texts that were written elsewhere, as runs: a user's file of predictions, and outputs that others have published."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from harness.core.arguments import TaskChoice, public
from harness.core.errors import InputError, listing
from harness.core.interfaces import Task
from harness.core.options import Options, ReadOptions
from harness.core.plugins import as_writing, load_any_task
from harness.core.progress import log
from harness.core.provenance import PredictionsFile
from harness.core.records import CONTEXT, Dataset, Item, Reply, Sample, digest, file_sha256
from harness.core.runs import DEFAULT_READER, NUMBER_READER, PUBLISHED, GivenSpec, Run, samples_of
from harness.core.text import counted, match_key, short, tidy
from harness.data.manifests import Manifest, manifests
from harness.metrics.registry import MetricChoice
from harness.metrics.rouge_l import words
from harness.reading.readers import Reader
from harness.runs.pipeline import store_and_score
from harness.runs.result import Result
from harness.runs.session import Setup
from harness.runs.settings import ScoreKeywords, Settings
from harness.tables.memory import Data
from harness.tables.pairs import PREDICTIONS, REFERENCES, InputTexts, open_pairs, read_pairs, text_columns
from harness.tables.reader import FileOptions
from harness.tables.rows import Table

_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]\d+)?")


@public
def score(task: TaskChoice, predictions: Data, **settings: Unpack[ScoreKeywords]) -> Result:
    """Store and score a file or a table of predictions. The keywords are the flags of `harness score`."""
    setup = Setup(Settings.of(task, predictions=predictions, **settings))
    setup.options.refuse_unknown()
    return store_and_score(setup, *read_predictions(setup, Path(str(setup.settings.predictions))))


def read_predictions(
    setup: Setup, path: Path, read: ReadOptions | None = None, written: str = "{}"
) -> tuple[Run, list[tuple[Item, int]], list[Sample]]:
    """Predictions are neither cleaned nor deduplicated. Only numbers and labels are read, in any spelling.

    A published file comes with its own `read` options, and with the form in which it has `written` an input.
    """
    table = open_pairs(path, setup.task.columns, read or setup.settings.files.named("predictions"))
    _settle_bare_column(setup, table)
    of_numbers = setup.task.reader == NUMBER_READER
    keep_rows = bool(setup.task.focus) or CONTEXT in table.columns
    entries = read_pairs(table, setup.task.columns, PREDICTIONS, keep_rows, of_numbers=of_numbers)
    table.report(len(entries))
    dataset, noun = setup.dataset, setup.task.columns[0]
    focus = setup.task.focus or (CONTEXT if any(item.context for item in dataset.items) else None)
    if by_context := focus == CONTEXT and CONTEXT in table.columns:
        asked = {(match_key(item.input), match_key(item.context)) for item in dataset.items}
        rows = ((key, row) for key, entry in entries.items() for row, _ in entry.rows)
        others = [row for key, row in rows if (key, match_key(row.text(CONTEXT))) not in asked]
        table.left_out(others, f"whose {noun} does not stand in the data with that context")
    keys = Counter(match_key(written.format(item.input)) for item in dataset.items)
    unknown = [entry for key, entry in entries.items() if key not in keys]
    if len(unknown) == len(entries):
        raise InputError(
            f"{path}: no {noun} is in {dataset.name} {dataset.split} ({listing((e.input for e in unknown), 3)}). "
            f"Its first is {dataset.items[0].input!r}. Check the spelling, and --task, --data and --split"
        )
    typed = []
    for item in setup.items:
        entry = entries.get(key := match_key(written.format(item.input)))
        if entry and isinstance(focus, str) and (keys[key] > 1 or by_context):
            entry = _rows_about(item, focus, entry, table)
        if entry and entry.others and table.options.file:  # A user's further columns are kept.
            item = replace(item, columns={**entry.columns, **item.columns})
        typed.append((item, entry.texts if entry else []))
        if entry and of_numbers:
            _require_the_scale(setup.task, entry, table)
    texts = [(item, [_as_answer(setup.task, item, text) for text in given]) for item, given in typed]
    missing = [item.label for item, given in texts if not given]
    warnings = list(dict.fromkeys([*dataset.warnings, *table.warnings]))
    if unknown and table.options.file:
        named = listing((f"{short(entry.input)!r} ({table.grid.unit} {entry.line})" for entry in unknown), 20)
        warnings.append(f"{path.name}: left out {counted(len(unknown), f'unknown {noun}')}: {named}")
    if missing:
        named = listing(map(short, missing), 20)
        warnings.append(f"{path.name}: no prediction for {counted(len(missing), noun)}: {named}")
    if outside := _outside_the_options(setup.task, texts):
        warnings.append(f"{path.name}: {outside}")
    elif _are_the_references(texts):
        warnings.append(
            f"{path.name}: every prediction is one of the references, so the scores may compare a column with itself. "
            "Check which columns were read"
        )

    spec = GivenSpec(
        item_set=setup.item_set(setup.items),
        origin={"provider": "file", "model": path.name},
        texts_hash=digest(sorted((item.id, given) for item, given in texts)),
        samples=samples_of([(item, given) for item, given in texts if given]),
    )
    checksum = {path.name: file_sha256(path)} if path.is_file() else {}
    matched = PredictionsFile(checksum, [entry.input for entry in unknown], missing)
    samples = [
        Sample(item.id, index, raw, text, "ok" if text.strip() else "empty")
        for (item, given), (_, raws) in zip(texts, typed, strict=True)
        for index, (raw, text) in enumerate(zip(raws, given, strict=True))
    ]
    wanted = [(item, max(1, len(given))) for item, given in texts]
    name = f"file:{path.name}"
    return Run(name, name, spec, replace(setup.provenance(), predictions=matched), warnings), wanted, samples


def _rows_about(item: Item, focus: str, entry: InputTexts, table: Table) -> InputTexts:
    """Where one input is asked about several times, a column must say which one a row answers."""
    if focus not in table.columns:
        raise InputError(
            f"{table.path}, {table.grid.unit} {entry.line}: the data asks about this text more than once. "
            f"Add a column `{focus}`, which says what each prediction is about"
        )
    own = (texts for row, texts in entry.rows if match_key(row.text(focus)) == match_key(item.meta.get(focus, "")))
    return replace(entry, texts=[text for texts in own for text in texts], others={})


def _require_the_scale(task: Task, entry: InputTexts, table: Table) -> None:
    """Numbers on another scale would all count as unanswered, and give a score far too low."""
    low, high = task.scale or (-math.inf, math.inf)
    if outside := [text for text in entry.texts if _NUMBER.fullmatch(text) and not low <= float(text) <= high]:
        raise InputError(
            f"{table.path}, {table.grid.unit} {entry.line}: {outside[0]} for {short(entry.input)!r} is not on the "
            f"scale from {low:g} to {high:g}. Give the task your scale, as in --set scale=1-7, or empty the cell"
        )


def _as_answer(task: Task, item: Item, text: str) -> str:
    """The number or the option that the text spells, if the task asks for one. Any other text stays as it is."""
    if task.reader == NUMBER_READER:
        return text if _NUMBER.fullmatch(text) else Reader(NUMBER_READER, task).read(Reply(text), item).text
    options, key = task.choices(item), match_key(text)
    meant = {each for each in options if key in map(match_key, (each, *task.spellings.get(each, ())))}
    return meant.pop() if len(meant) == 1 and tidy(text) not in map(tidy, options) else text


def _outside_the_options(task: Task, texts: Sequence[tuple[Item, list[str]]]) -> str:
    """A warning if, in multiple choice, some predictions are not written as the options are."""
    odd = [
        (text, options)
        for item, given in texts
        if (options := [tidy(option) for option in task.choices(item)])
        for text in map(tidy, given)
        if text and text not in options
    ]
    if not odd:
        return ""
    text, options = odd[0]
    return (
        f"{len(odd):,} of the predictions are none of their item's options, and count as wrong. The first is "
        f"{text[:60]!r}, whose options are {listing(map(repr, options), 4)}"
    )


def _are_the_references(texts: Sequence[tuple[Item, list[str]]]) -> bool:
    found = [
        references.issuperset(written)
        for item, given in texts
        if (references := set(map(match_key, item.references))) and (written := set(map(match_key, given)) - {""})
    ]
    return bool(found) and all(found)


def _settle_bare_column(setup: Setup, predictions: Table) -> None:
    """Decide whether a --read column that names no file is meant for the data, the predictions, or both.

    Where both files have the column, it goes to the one that needs it. It never makes the same texts serve as both.
    """
    files, columns = setup.settings.files, setup.task.columns
    path, options = files.path("data"), files.named("data")
    if not (path and "column" in options.bare and "column" in predictions.options.bare):
        return
    try:
        data = open_pairs(path, columns, options) if path.is_file() else None
    except InputError:  # The data is a plain list or has the task's own form, or its fault is reported later.
        data = None
    in_data, in_predictions = data.named("column") if data else [], predictions.named("column")
    if not in_data and not in_predictions:
        log.warning("--read column=%s has no effect, since neither file has that column", options.column)
    if not (data and in_data and in_predictions):
        return
    data_needs = len(text_columns(data, columns[1], REFERENCES)) != 1
    predictions_need = len(text_columns(predictions, columns[1], PREDICTIONS)) != 1
    are_the_same = _texts(data, in_data) == _texts(predictions, in_predictions)
    if data_needs == predictions_need and not are_the_same:
        return
    if data_needs and not predictions_need:
        predictions.options, passed_over = replace(predictions.options, column=None), predictions
    else:
        files.withhold_column("data")
        passed_over = data
    if not are_the_same:
        predictions.warn(
            f"--read column={options.column} was not applied to {passed_over.path.name}, which has a usual column too. "
            f"To apply it there as well, add {passed_over.options.flag('column')}={options.column}"
        )


def _texts(table: Table, columns: Sequence[str]) -> set[str]:
    return {match_key(str(row.cells.get(column) or "")) for row in table.rows for column in columns} - {""}


def published_sets() -> dict[str, Manifest]:
    """The manifests that list runs, by the name that `harness import` takes."""
    return {key: manifest for key, manifest in manifests().items() if manifest.runs}


def published_name(entry: Mapping[str, Any]) -> str:
    return ("{model}/{shots}-shot" if "shots" in entry else "{model}").format_map(entry)


def import_published(
    name: str, metrics: Sequence[MetricChoice] | None, options: Mapping[str, Any], workspace: str | Path | None
) -> list[Result]:
    """Every file is fetched and read before the first run is stored. Repeating it goes on where it stopped."""
    manifest, setups = published_sets()[name], {}
    for task in dict.fromkeys(entry["task"] for entry in manifest.runs):
        setups[task] = Setup(Settings(task=task, metrics=metrics, options=options, workspace=workspace))
        setups[task].options.refuse_unknown()
    read = [(setups[entry["task"]], _read(manifest, entry, setups[entry["task"]])) for entry in manifest.runs]
    results = []
    for number, (setup, (run, wanted, samples)) in enumerate(read, 1):
        log.info("Scoring %s (%d of %d).", run.name, number, len(read))
        results.append(store_and_score(setup, run, wanted, samples))
    return results


def _read(
    manifest: Manifest, entry: Mapping[str, Any], setup: Setup
) -> tuple[Run, list[tuple[Item, int]], list[Sample]]:
    read, shared = ReadOptions(**entry.get("read", {})), manifest.of_runs
    run, wanted, samples = read_predictions(setup, manifest.fetch(entry["file"]), read, shared.get("written", "{}"))
    assert isinstance(run.spec, GivenSpec)
    model, shots = entry["model"], entry.get("shots")
    run = replace(
        run,
        name=published_name(entry),
        model=f"{PUBLISHED}:{model}",
        spec=replace(run.spec, origin={"provider": PUBLISHED, "model": model, "source": manifest.name}, shots=shots),
        provenance=replace(run.provenance, citation=shared.get("citation", manifest.citation)),
        warnings=[*run.warnings, *([shared["warning"]] if "warning" in shared else [])],
    )
    reader, items = Reader(setup.task.reader or DEFAULT_READER, setup.task), {item.id: item for item, _ in wanted}
    return run, wanted, [_with_doubts(sample, items[sample.item], reader) for sample in samples]


def _with_doubts(sample: Sample, item: Item, reader: Reader) -> Sample:
    """The text stays as published, so that its scores equal the authors'. One that is no plain answer is marked."""
    found = reader.read(Reply(sample.text), item)
    if words(found.text) == words(sample.text):
        return replace(sample, suspect=found.suspect)
    return replace(sample, suspect="it holds more than the answer" if found.text else "it holds no answer")


def preview(
    file: str, task: str, read: Mapping[str, str], given: Mapping[str, Any], *, as_predictions: bool
) -> Dataset:
    """A file's items as a command would read them. Predictions stand in the place of the references."""
    files = FileOptions(read, {"predictions" if as_predictions else "data": file})
    options = Options(given, files.for_path)
    with files.loading():
        loaded = load_any_task(task, options)
    options.refuse_unknown()
    if not as_predictions:
        with files.loading():
            return loaded.load(file, "test")
    loaded = as_writing(loaded)
    table = open_pairs(Path(file), loaded.columns, files.for_path(file))
    entries = read_pairs(table, loaded.columns, PREDICTIONS, of_numbers=loaded.reader == NUMBER_READER).values()
    items = [Item(entry.input, tuple(entry.texts), columns=entry.columns) for entry in entries]
    return Dataset.of(file, "test", items, warnings=table.report(len(items)))
