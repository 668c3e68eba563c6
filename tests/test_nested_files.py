"""Paths into nested records, and the logs of other tools.

lm-eval 0.4.13 wrote its logs in fixtures/logs with SmolLM2-135M-Instruct. Inspect 0.3.299 wrote its log with scripted
replies, and its events and tracebacks were emptied. The batch follows OpenAI's guide. The compounds are model-written.
"""

import json
import re
import shlex
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from harness import InputError, read_table
from harness.tables.pairs import PREDICTIONS, open_pairs, read_pairs
from harness.tables.reader import FileOptions
from tests.helpers import ROOT

LOGS = ROOT / "tests/fixtures/logs"
COLUMNS = ("compound", "paraphrase")
RECORDS = [
    {
        "doc": {"nc": "fig jam", "context": "Jam."},
        "by": {"name": "a"},
        "reply": {"choices": [{"text": "x"}, {"text": "y"}]},
    },
    {"doc": {"nc": "tin cup", "context": "Cup."}, "by": {"name": "b"}, "reply": {"choices": [{"text": '["z", "w"]'}]}},
    {"doc": {"nc": "oak door", "context": "Door."}, "by": {"name": "a"}, "reply": None},
]


def read(path, **options):
    given = {f"predictions.{key}": value for key, value in options.items()}
    table = open_pairs(Path(path), COLUMNS, FileOptions(given, {"predictions": path}).named("predictions"))
    return read_pairs(table, COLUMNS, PREDICTIONS), table.warnings


def texts(path, **options):
    return {key: entry.texts for key, entry in read(path, **options)[0].items()}


def saved(value, name="log.json"):
    Path(name).write_text(json.dumps(value))
    return name


def test_the_manuals_lines_score_the_logs(cli):
    shutil.copytree(LOGS, ".", dirs_exist_ok=True)
    section = (ROOT / "docs/file-formats.md").read_text().split("## Other tools' logs")[1].split("\n## ")[0]
    lines = re.findall(r"^harness (.*)", section, re.MULTILINE)
    runs = [cli(*shlex.split(line), "--json", code=code).json for line, code in zip(lines, (0, 0, 1), strict=True)]
    assert [round(run["scores"]["rouge_l"]["value"], 2) for run in runs] == [0, 83.93, 92.86]
    assert "no prediction for 1 compound: tin whistle" in runs[2]["warnings"][-1]


@pytest.mark.parametrize("options", [{}, {"column": "samples.*.output.completion"}, {"column": "output.completion"}])
def test_epochs_are_samples_and_a_failed_one_is_missing(options):
    entries, [warning] = read(LOGS / "inspect.json", **options)
    assert entries["plum cake"].texts == ["cake baked with plums", "cake with plums"]
    assert entries["tin whistle"].texts == ["whistle made from tin"]
    assert entries["tin whistle"].columns["context"] == "He played a tin whistle."
    assert "counts as missing: 'tin whistle' (record 4)" in warning


def test_filters_are_never_pooled():
    log = LOGS / "lm-eval-filters.jsonl"
    for options in ({}, {"column": "filtered_resps.0", "compound": "doc.compound"}):
        with pytest.raises(
            InputError, match=r"for each filter \(first, two\). Choose, as in --read where=filter=first"
        ):
            read(log, **options)
    assert texts(log, where="filter=first")["tin whistle"] == [" reliable friend"]
    assert len(texts(log, where="filter=two")["tin whistle"]) == 2
    assert len(texts(log, where="filter=first", column="resps")["tin whistle"]) == 3


def test_logs_without_readable_texts_are_refused():
    with pytest.raises(InputError, match="holds log-likelihoods"):
        read(LOGS / "lm-eval-choice.jsonl")
    with zipfile.ZipFile("log.eval", "w") as log:
        log.writestr("_journal/start.json", "{}")
    with pytest.raises(InputError, match="inspect log convert"):
        read("log.eval")
    with pytest.raises(InputError, match=r"compound=PATH.*'doc' has the keys 'term'"):
        read(saved([{"doc": {"term": "fig jam"}, "filtered_resps": ["x"]}]))


@pytest.mark.parametrize("form", ["array", "object", "deep object", "parquet"])
def test_a_path_is_followed_in_every_format(form):
    wholes = {"object": {"size": 3, "rows": RECORDS}, "deep object": {"run": {"rows": RECORDS}}}
    path, start = saved(wholes.get(form, RECORDS)), "run.rows." if form == "deep object" else ""
    if form == "parquet":
        pd.DataFrame(RECORDS).to_parquet(path := "log.parquet")
    options = {"compound": f"{start}doc.nc", "column": "reply.choices.*.text"}
    entries, [warning] = read(path, **options)
    assert {key: entry.texts for key, entry in entries.items()} == {"fig jam": ["x", "y"], "tin cup": ['["z", "w"]']}
    assert entries["tin cup"].columns == {"context": "Cup."}
    assert "'oak door' (record 3)" in warning
    assert texts(path, **options | {"column": "reply.choices.-1.text", "where": "by.name=a"}) == {"fig jam": ["y"]}


def test_a_key_with_a_dot_wins():
    path = saved([{"compound": "fig jam", "a.b": "flat", "a": {"b": "nested", "c.d": "flat", "c": {"d": "nested"}}}])
    assert texts(path, column="a.b") == texts(path, column="a.c.d") == {"fig jam": ["flat"]}


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("answer.text", "fails at 'answer'. A record has the keys 'doc', 'by', 'reply'"),
        ("reply.choices.0.txt", "fails at 'txt'. 'reply.choices.0' has the keys 'text'"),
        ("reply.choices.text", "fails at 'text'. 'reply.choices' is a list of 2"),
        ("reply.choices.0", "finds no text. 'reply.choices.0' has the keys 'text'"),
    ],
)
def test_a_wrong_path_says_how_far_it_goes(column, message):
    with pytest.raises(InputError, match=message):
        read(saved(RECORDS), compound="doc.nc", column=column)


def test_one_object_may_be_a_record_or_leave_doubt():
    assert len(read_table(saved({"compound": "fig jam", "incorrect": [{"a": 1}, {"a": 2}]}), ["compound"]).rows) == 1
    with pytest.raises(InputError, match=r"several lists \(one, two\)"):
        read(saved({"one": RECORDS, "two": RECORDS}), compound="doc.nc")
