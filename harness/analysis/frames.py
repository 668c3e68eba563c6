"""Stored runs as pandas frames and as files, and tidying a workspace."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.analysis.groups import ScoredRun, load_scored_runs
from harness.analysis.listing import as_typed
from harness.core.errors import InputError, listing
from harness.core.interfaces import Task
from harness.core.progress import log
from harness.core.records import JUDGE, Item, Sample, file_sha256
from harness.core.run_settings import settings_of
from harness.core.runs import Run
from harness.core.text import tidy
from harness.judges.interface import CREDIT
from harness.people.studies import unit_of
from harness.people.tally import tallies
from harness.reading.verdicts import UNCLEAR
from harness.runs.result import Result
from harness.runs.stored import NamedRuns, RunName
from harness.store.answers import Answers
from harness.store.studies import Unit
from harness.store.votes import Ballots
from harness.store.workspace import Workspace
from harness.tables.writing import csv_text, write_files

if TYPE_CHECKING:
    import pandas as pd


# A run's samples as a file.


def export_text(store: Workspace, result: Result, as_csv: bool) -> tuple[str, int]:
    """The file's text and its number of rows. A probe gives its own rows.

    CSV is the form that `harness score` reads. JSONL adds raw text, prompts, settings and scores.
    """
    probe = result.run.spec.is_probe
    records = store.records(result.id) if probe else export_records(store, result)
    if not as_csv:
        return jsonl_text(records), len(records)
    columns = list(records[0]) if probe and records else result.run.provenance.task.columns or ()
    return csv_text(columns, [[record[column] for column in columns] for record in records]), len(records)


def jsonl_text(records: list[dict[str, Any]]) -> str:
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def export_records(store: Workspace, result: Result) -> list[dict[str, Any]]:
    sent = Answers(store).sent(result.replies, result.run.take)
    input_name, output_name = result.run.provenance.task.columns or Task.columns
    judge = result.scores[JUDGE].signature if JUDGE in result.scores else ""
    verdicts, judge_replies = Ballots(store).model_verdicts(judge), Ballots(store).judge_replies(judge)
    records = []
    for item, samples in result.answered:
        for position, sample in enumerate(samples):
            record = {input_name: item.input, output_name: sample.text, "index": sample.index}
            record |= {
                "raw": sample.raw,
                "outcome": sample.outcome,
                "suspect": sample.suspect,
                "run": result.id,
                "model": result.run.model,
            }
            if item.columns:
                record["columns"] = dict(item.columns)
            if sample.request:
                reply = {key: value for key, value in asdict(result.replies[sample.request]).items() if key != "text"}
                record |= sent[sample.request] | reply
            if (unit := Unit(item.input, tidy(sample.text)).id) in verdicts:
                record["judge"] = {"verdict": verdicts[unit], "raw": judge_replies.get(unit)}
            record["scores"] = {
                name: score.matches[item.id][position][0]
                for name, score in result.scores.items()
                if item.id in score.matches
            }
            records.append(record)
    return records


# Runs and their samples as flat rows, for data frames and for files that hold several runs.

Record = dict[str, Any]


def run_record(scored: ScoredRun) -> Record:
    result, tokens = scored.result, scored.result.tokens
    record = {**_place(result), "created": result.run.created, "complete": result.complete}
    counts = {f"n_{key}": count for key, count in result.counts.items()}
    money = {"cost_usd": result.cost and result.cost.usd, "judge_cost_usd": result.judge_cost and result.judge_cost.usd}
    rest = {**counts, "tokens_prompt": tokens.prompt, "tokens_completion": tokens.completion, **money}
    scores: Record = {}
    for name, score in scored.newest_scores.items():
        scores |= {name: score.value, f"{name}_low": score.low, f"{name}_high": score.high}
        scores |= {f"{name}_signature": score.signature, **{f"{name}_{key}": n for key, n in score.counts.items()}}
    details = {key: value for key, value in result.details.items() if isinstance(value, int | float)}
    parts = {"setting": _settings(result), "score": scores, "detail": details}
    return _joined(record | rest, parts)


def _place(result: Result) -> Record:
    run = result.run
    where = {
        "task": run.task,
        "data": run.provenance.data.name,
        "split": run.item_set.split,
        "limit": run.item_set.limit,
    }
    return {"run": run.id, "group": run.group, "name": run.name, **where, "model": run.model}


def _settings(result: Result) -> Record:
    return {name: value for name, value in as_typed(settings_of(result.run)).items() if name != "model"}


def _joined(own: Record, parts: Mapping[str, Mapping[str, Any]], reserved: frozenset[str] = frozenset()) -> Record:
    """A name that is taken, as a user's column `model` is, gets its kind in front: `column.model`."""
    record = dict(own)
    for kind, part in parts.items():
        for name, value in part.items():
            is_taken = name in record or (kind == "column" and name in reserved)
            record[f"{kind}.{name}" if is_taken else name] = value
    return record


class SampleRecords:
    """A row for each sample. Failed ones have a row too, with their error and no text."""

    def __init__(self, store: Workspace, results: Sequence[Result]) -> None:
        self._store, self._results = store, results
        self._reserved = frozenset(name for result in results for name in (*_settings(result), *result.scores))
        self._votes: dict[tuple[str, str, int], tuple[list[str], float]] = {}
        """By run, item and sample: the answers and their majority, from the latest study that has any."""
        for tally in tallies(store):
            judged = {run for run in tally.runs if tally.score(run)}
            for drawn in tally.study.drawn:
                if drawn.run in judged and (majority := tally.majority(drawn.unit)) is not None:
                    answers = list(tally.labels[drawn.unit].values()) if drawn.unit else []
                    self._votes[drawn.run, drawn.item, drawn.index] = answers, 100 * majority

    def all(self) -> list[Record]:
        return [record for result in self._results for record in self._of_run(result)]

    def _of_run(self, result: Result) -> list[Record]:
        place, settings = _place(result), _settings(result)
        judge = result.scores[JUDGE].signature if JUDGE in result.scores else None
        verdicts = Ballots(self._store).model_verdicts(judge) if judge else {}
        by_item = defaultdict(list)
        for sample in result.samples:
            by_item[sample.item].append(sample)
        records = []
        for item, _ in result.wanted:
            columns = {**{key: value for key, value in item.meta.items() if isinstance(value, str)}, **item.columns}
            answered = [sample.index for sample in by_item[item.id] if sample.outcome != "failed"]
            for sample in by_item[item.id]:
                scores = {
                    name: score.matches[item.id][answered.index(sample.index)][0]
                    for name, score in result.scores.items()
                    if item.id in score.matches and sample.outcome != "failed"
                }
                own = place | _texts(item, sample) | self._judgements(result, item, sample, verdicts)
                records.append(_joined(own, {"setting": settings, "score": scores, "column": columns}, self._reserved))
        return records

    def _judgements(self, result: Result, item: Item, sample: Sample, verdicts: Mapping[str, str]) -> Record:
        """As in the scores, a blank counts as no, and a tie as half."""
        answers, majority = self._votes.get((result.id, item.id, sample.index), ([], None))
        votes = {f"votes_{answer}": answers.count(answer) if answers else None for answer in ("yes", "no")}
        verdict = verdicts.get(unit_of(item, sample.text).id)
        credit = 100 * CREDIT.get(verdict or "", 0.0) if JUDGE in result.scores and verdict != UNCLEAR else None
        return {**votes, "human": majority, "judge": credit, "judge_verdict": verdict}


def _texts(item: Item, sample: Sample) -> Record:
    raw, text = (None, None) if sample.outcome == "failed" else (sample.raw, sample.text)
    record = {"input": item.input, "sample": sample.index, "raw": raw, "text": text, "outcome": sample.outcome}
    return record | {"suspect": sample.suspect, "error": sample.error, "references": list(item.references)}


Runs = RunName | Iterable[RunName]


def runs_frame(runs: Runs | None = None, *, workspace: str | Path | None = None) -> "pd.DataFrame":
    """A row for each run, with its settings, scores, counts and cost. The default is all runs that are not hidden."""
    import pandas as pd

    named = NamedRuns.of(() if runs is None else runs, workspace)
    with Workspace(named.folder) as store:
        found = store.visible_runs() if runs is None else _once(named.find(store))
        records = [run_record(each) for each in load_scored_runs(store, found)]
    frame = pd.DataFrame(records, columns=None if records else ["run", "group", "name", "task", "model"])
    return frame.astype({name: float for name in ("cost_usd", "judge_cost_usd") if name in frame})


def samples_frame(runs: Runs | None = None, *, workspace: str | Path | None = None) -> "pd.DataFrame":
    """A row for each sample, with its run's settings, your own columns, its raw and scored text, scores and votes."""
    import pandas as pd

    named = NamedRuns.of(() if runs is None else runs, workspace)
    with Workspace(named.folder) as store:
        found = store.visible_runs() if runs is None else _once(named.find(store))
        records = SampleRecords(store, [each.result for each in load_scored_runs(store, found)]).all()
    frame = pd.DataFrame(records, columns=None if records else ["run", "input", "raw", "text"])
    return frame.astype({name: float for name in ("votes_yes", "votes_no", "human", "judge") if name in frame})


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
        text, rows = _exported(store, results, path.suffix.lower() == ".csv")
    write_files({path: text}, overwrite)
    return rows


def _exported(store: Workspace, results: list[Result], as_csv: bool) -> tuple[str, int]:
    if len(results) == 1:
        return export_text(store, results[0], as_csv)
    if len({result.run.spec.is_probe for result in results}) != 1:
        raise InputError(
            "give runs with texts, or probes, but not both: their rows differ" if results else "give a run"
        )
    if results[0].run.spec.is_probe:
        records = [{"run": each.id, **record} for each in results for record in store.records(each.id)]
    elif as_csv:
        records = SampleRecords(store, results).all()
    else:
        records = [record for result in results for record in export_records(store, result)]
    if not as_csv:
        return jsonl_text(records), len(records)
    header = [name for name in dict.fromkeys(name for record in records for name in record) if name != "references"]
    return csv_text(header, [[_plain(record.get(name)) for name in header] for record in records]), len(records)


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


def hide(runs: Runs, *, undo: bool = False, workspace: str | Path | None = None) -> list[str]:
    """Leave runs out of lists, frames and reports, or bring them back. Nothing is deleted. Returns their ids."""
    named = NamedRuns.of(runs, workspace)
    with Workspace(named.folder) as store:
        ids = [run.id for run in _once([run for name in named.names for run in store.find_runs(name, hidden=undo)])]
        store.set_hidden(ids, not undo)
    return ids


def _once(runs: list[Run]) -> list[Run]:
    return list({run.id: run for run in runs}.values())


def _plain(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
