"""A run's samples as a file."""

import json
from dataclasses import asdict
from typing import Any

from harness.core.interfaces import Task
from harness.core.records import JUDGE
from harness.core.specs import ProbeSpec
from harness.core.text import tidy
from harness.data.writing import csv_text
from harness.runner.result import Result
from harness.store.answers import Answers
from harness.store.studies import Unit
from harness.store.votes import Ballots
from harness.store.workspace import Workspace


def export_text(store: Workspace, result: Result, as_csv: bool) -> tuple[str, int]:
    """The file's text and its number of rows. A probe gives its own rows.

    CSV is the form that `harness score` reads. JSONL adds raw text, prompts, settings and scores.
    """
    probe = isinstance(result.run.spec, ProbeSpec)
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
