"""Stored runs as pandas frames and as files, and tidying a workspace."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.analysis.groups import ScoredRun, columns_of, load_scored_runs
from harness.core.arguments import public
from harness.core.errors import InputError, listing
from harness.core.interfaces import Task
from harness.core.progress import log
from harness.core.records import CONTEXT, JUDGE, Item, file_sha256
from harness.core.run_settings import settings_of
from harness.core.runs import Run
from harness.judges.interface import CREDIT
from harness.people.studies import unit_of
from harness.people.tally import tallies
from harness.reading.verdicts import UNCLEAR
from harness.runs.result import Result
from harness.runs.stored import NamedRuns, RunName
from harness.store.answers import Answers
from harness.store.votes import Ballots
from harness.store.workspace import Workspace
from harness.tables.writing import csv_text, write_files

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+|,(\d\d?|\d{4,}))?([eE][-+]?\d\d?)?")
_NO_VALUE = ("NA", "NaN", "nan")
Record = dict[str, Any]
Runs = RunName | Iterable[RunName]


@public
def runs_frame(runs: Runs | None = None, *, workspace: str | Path | None = None) -> "pd.DataFrame":
    """A row for each run, with its settings, scores, counts and cost. The default is all runs that are not hidden."""
    named = NamedRuns.of(() if runs is None else runs, workspace)
    with Workspace(named.folder) as store:
        found = load_scored_runs(store, store.visible_runs() if runs is None else _once(named.find(store)))
    empty = ["run", "group", "name", "task", "model"]
    return _frame(list(map(_run_record, found)), empty, floats=("cost_usd", "judge_cost_usd"))


@public
def samples_frame(runs: Runs | None = None, *, workspace: str | Path | None = None) -> "pd.DataFrame":
    """A row for each sample, with its run's settings, your own columns, its raw and scored text, scores and votes."""
    named = NamedRuns.of(() if runs is None else runs, workspace)
    with Workspace(named.folder) as store:
        found = load_scored_runs(store, store.visible_runs() if runs is None else _once(named.find(store)))
        records = list(_sample_records(store, [each.result for each in found], typed=True))
    floats = ("votes_yes", "votes_no", "human", "judge", "tokens_prompt", "tokens_completion")
    return _frame(records, ["run", "input", "raw", "text"], floats)


def _make_numbers(rows: Sequence[Record]) -> None:
    """A column becomes one of numbers if it holds nothing else. A text such as 007 stays a text."""
    for name in {name for row in rows for name in row}:
        filled = [row for row in rows if name in row and row[name] not in _NO_VALUE]
        if filled and all(_NUMBER.fullmatch(str(row[name])) for row in filled):
            numbers = {id(row): json.loads(str(row[name]).replace(",", ".")) for row in filled}
            for row in rows:
                row[name] = numbers.get(id(row))


def _frame(records: list[Record], columns_if_empty: list[str], floats: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(records, columns=None if records else columns_if_empty)
    return frame.astype({name: float for name in floats if name in frame})


def _run_record(scored: ScoredRun) -> Record:
    result, tokens = scored.result, scored.result.tokens
    record = {**_place(result.run), "created": result.run.created, "complete": result.complete}
    record |= {f"n_{key}": count for key, count in result.counts.items()}
    record |= {"tokens_prompt": tokens.prompt, "tokens_completion": tokens.completion}
    record["cost_usd"] = result.cost and result.cost.usd
    record["judge_cost_usd"] = result.judge_cost and result.judge_cost.usd
    scores: Record = {}
    for name, score in scored.newest_scores.items():
        scores |= {name: score.value, f"{name}_low": score.low, f"{name}_high": score.high}
        scores |= {f"{name}_signature": score.signature, **{f"{name}_{key}": n for key, n in score.counts.items()}}
    details = {key: value for key, value in result.details.items() if isinstance(value, int | float)}
    return _with_parts(record, {"setting": _settings(result.run), "score": scores, "detail": details})


def _sample_records(store: Workspace, results: Sequence[Result], *, typed: bool = False) -> Iterator[Record]:
    """Failed samples have a row too, with their error and no text. A blank counts as no, and a tie as half."""
    reserved = frozenset(name for result in results for name in (*_settings(result.run), *result.scores))
    votes = _latest_votes(store)
    columns = {(result.id, item.id): _columns(item) for result in results for item, _ in result.wanted}
    if typed:
        _make_numbers(list(columns.values()))
    for result in results:
        place, settings, scores = _place(result.run), _settings(result.run), _sample_scores(result)
        verdicts = Ballots(store).model_verdicts(result.scores[JUDGE].signature) if JUDGE in result.scores else {}
        is_list = "answers" in settings
        items = {item.id: (position, item) for position, (item, _) in enumerate(result.wanted)}
        for sample in sorted(result.samples, key=lambda sample: items[sample.item][0]):
            _, item = items[sample.item]
            raw, text = (None, None) if sample.outcome == "failed" else (sample.raw, sample.text)
            own = {**place, "input": item.input, "sample": sample.index, "raw": raw, "text": text}
            own |= {"outcome": sample.outcome, "suspect": sample.suspect, "error": sample.error}
            own["references"] = list(item.references)
            # The entries of a list share one reply, whose tokens stand with the first.
            reply = None if sample.index and is_list else result.replies.get(sample.request or "")
            own |= {f"tokens_{kind}": getattr(reply, f"{kind}_tokens", None) for kind in ("prompt", "completion")}
            answers, majority = votes.get((result.id, item.id, sample.index), ([], None))
            own |= {f"votes_{answer}": answers.count(answer) if answers else None for answer in ("yes", "no")}
            verdict = verdicts.get(unit_of(item, sample.text).id)
            credit = 100 * CREDIT.get(verdict or "", 0.0) if JUDGE in result.scores and verdict != UNCLEAR else None
            own |= {"human": majority, "judge": credit, "judge_verdict": verdict}
            parts = {"setting": settings, "score": scores[item.id, sample.index], "column": columns[result.id, item.id]}
            yield _with_parts(own, parts, reserved)


def _columns(item: Item) -> Record:
    return {**{key: value for key, value in item.meta.items() if isinstance(value, int | float)}, **columns_of(item)}


def _latest_votes(store: Workspace) -> dict[tuple[str, str, int], tuple[list[str], float]]:
    """By run, item and sample: the answers and their majority, from the latest study that has any."""
    votes = {}
    for tally in tallies(store):
        judged = {run for run in tally.runs if tally.score(run)}
        for drawn in tally.study.drawn:
            if drawn.run in judged and (majority := tally.majority(drawn.unit)) is not None:
                answers = list(tally.labels[drawn.unit].values()) if drawn.unit else []
                votes[drawn.run, drawn.item, drawn.index] = answers, 100 * majority
    return votes


def _sample_scores(result: Result) -> Mapping[tuple[str, int], Record]:
    """By item and sample, the scores that a single output has. A correlation or an F1 is not among them."""
    found: dict[tuple[str, int], Record] = defaultdict(dict)
    for name, score in result.scores.items():
        for item, samples in result.answered:
            for sample, (value, _) in zip(samples, score.matches.get(item.id, ()), strict=False):
                found[item.id, sample.index][name] = value
    return found


def _place(run: Run) -> Record:
    data = {"data": run.provenance.data.name, "split": run.item_set.split, "limit": run.item_set.limit}
    return {"run": run.id, "group": run.group, "name": run.name, "task": run.task, **data, "model": run.model}


def _settings(run: Run) -> Record:
    return {name: each.value for name, each in settings_of([run])[0].items() if name != "model"}


def _with_parts(own: Record, parts: Mapping[str, Mapping[str, Any]], reserved: frozenset[str] = frozenset()) -> Record:
    """A name that is taken, as a user's column `model` is, gets its kind in front: `column.model`."""
    record = dict(own)
    for kind, part in parts.items():
        for name, value in part.items():
            is_taken = name in record or (kind == "column" and name in reserved)
            record[f"{kind}.{name}" if is_taken else name] = value
    return record


@public
def export(runs: Runs, output: str | Path, *, overwrite: bool = False, workspace: str | Path | None = None) -> int:
    """Write the runs' samples to one .csv or .jsonl file, as `harness export` does. Returns the number of rows."""
    named, path = NamedRuns.of(runs, workspace), Path(output)
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise InputError(f"--output {path}: the name must end in .csv or .jsonl")
    with Workspace(named.folder) as store:
        results = [Result.load(store, run) for run in _once(named.find(store))]
        data = {checksum for run in store.runs() for checksum in run.provenance.data.files.values()}
        if not overwrite and path.is_file() and file_sha256(path) in data:  # The harness may have written it, too.
            raise InputError(f"{path} holds the data of a stored run. Choose another name, or add --overwrite")
        text, rows = _exported(store, results, as_csv=path.suffix.lower() == ".csv")
    write_files({path: text}, overwrite)
    return rows


def _exported(store: Workspace, results: list[Result], *, as_csv: bool) -> tuple[str, int]:
    """The file's text and its number of rows. A probe gives its own rows, and one run's CSV is what `score` reads."""
    if not results:
        raise InputError("give a run")
    if len({result.run.spec.is_probe for result in results}) > 1:
        raise InputError("give runs with texts, or probes, but not both: their rows differ")
    first, is_alone = results[0].run, len(results) == 1
    if first.spec.is_probe:
        records = [row if is_alone else {"run": each.id, **row} for each in results for row in store.records(each.id)]
    elif as_csv and not is_alone:
        records = list(_sample_records(store, results))
    else:
        records = [record for result in results for record in _full_records(store, result)]
    if not as_csv:
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), len(records)
    header = [name for name in dict.fromkeys(name for record in records for name in record) if name != "references"]
    if is_alone:
        header = list(records[0] if first.spec.is_probe and records else first.provenance.task.columns or ())
        header[1:1] = [CONTEXT] if any(item.context for item, _ in results[0].wanted) else []
    rows = [[record.get(name) for name in header] for record in records]
    return csv_text(header, rows if is_alone else [list(map(_flat, row)) for row in rows]), len(records)


def _full_records(store: Workspace, result: Result) -> Iterator[Record]:
    """Each output with its raw text, its prompt, its settings and its scores."""
    sent, scores = Answers(store).sent(result.replies, result.run.take), _sample_scores(result)
    input_name, output_name = result.run.provenance.task.columns or Task.columns
    judge = result.scores[JUDGE].signature if JUDGE in result.scores else ""
    verdicts, judge_replies = Ballots(store).model_verdicts(judge), Ballots(store).judge_replies(judge)
    for item, samples in result.answered:
        for sample in samples:
            record: Record = {input_name: item.input, output_name: sample.text, "index": sample.index}
            record |= {"raw": sample.raw, "outcome": sample.outcome, "suspect": sample.suspect}
            record |= {"run": result.id, "model": result.run.model}
            record |= {CONTEXT: item.context} if item.context else {}
            if item.columns:
                record["columns"] = dict(item.columns)
            if sample.request:
                reply = {key: value for key, value in asdict(result.replies[sample.request]).items() if key != "text"}
                record |= sent[sample.request] | reply
            if (unit := unit_of(item, sample.text).id) in verdicts:
                record["judge"] = {"verdict": verdicts[unit], "raw": judge_replies.get(unit)}
            yield record | {"scores": scores[item.id, sample.index]}


def _flat(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


@public
def rename(run: RunName, name: str, *, workspace: str | Path | None = None) -> list[str]:
    """Give a run, or all the seeds of a group, a new name. Returns their ids, which stay as they are."""
    named, name = NamedRuns.of([run], workspace), name.strip()
    if not name or not name.isprintable():
        raise InputError("a name must be one line of text, and not blank")
    with Workspace(named.folder) as store:
        found, stored, hidden = named.find(store), store.runs(), store.hidden()
        if len(found) > 1 or named.names[0] == found[0].group:  # A hidden seed must fit in if it is shown again.
            found = _once([*found, *(each for each in stored if each.id in hidden and each.group == found[0].group)])
        if others := [each.id for each in stored if each.name == name and each.group != found[0].group]:
            log.warning("%s already names %s, so commands will need an id to tell them apart", name, listing(others))
        if any(name in (each.id, each.group) for each in stored):
            raise InputError(f"{name} is the id of a run or a group, so it cannot be a name")
        with store.db.transaction():
            for each in found:
                store.save_run(replace(store.find_run(each.id), name=name))
    return [each.id for each in found]


@public
def hide(runs: Runs, *, undo: bool = False, workspace: str | Path | None = None) -> list[str]:
    """Leave runs out of lists, frames and reports, or bring them back. Nothing is deleted. Returns their ids."""
    named = NamedRuns.of(runs, workspace)
    with Workspace(named.folder) as store:
        ids = [run.id for run in _once([run for name in named.names for run in store.find_runs(name, hidden=undo)])]
        store.set_hidden(ids, not undo)
    return ids


def _once(runs: list[Run]) -> list[Run]:
    return list({run.id: run for run in runs}.values())
