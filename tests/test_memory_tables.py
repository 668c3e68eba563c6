"""Frames, lists and dicts are read as the same table would be from a file."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pytest

import harness
from harness import InputError, read_split, read_table, read_words
from harness.core.progress import log
from harness.data.compounds import load_compounds
from harness.tables import files
from harness.tables.memory import as_file

PAIRS = [("fig jam", "jam of figs"), ("tin cup", "cup of tin")]
FRAME = pd.DataFrame(PAIRS, columns=["compound", "paraphrase"])


def load(value, **read):
    return load_compounds(as_file(value, "data"), read=read)


@pytest.mark.parametrize(
    "value",
    [
        FRAME,
        FRAME.set_index("compound"),
        FRAME.astype("category"),
        FRAME.set_index("compound")["paraphrase"].rename("gloss"),
        pd.Series(dict(PAIRS)),
        pyarrow.Table.from_pandas(FRAME),
        FRAME.to_dict("records"),
        FRAME.to_dict("list"),
        FRAME.to_numpy(),
        list(FRAME.itertuples()),
        PAIRS,
        dict(PAIRS),
        {compound: np.array([text]) for compound, text in PAIRS},
    ],
)
def test_every_form_gives_the_same_items(value):
    assert [(item.input, *item.references) for item in load(value).items] == PAIRS


def test_a_frame_equals_its_csv():
    frame = pd.DataFrame(
        {
            "Compound": ["fig jam", "tin cup", None, "fig jam"],
            "paraphrase": ["jam of figs", np.nan, pd.NA, "NA"],
            "share": np.array([0.1, np.inf, np.nan, 2], "float32"),
            "day": pd.to_datetime(["2020-01-01", None, None, None]),
            "rank": pd.array([1, None, None, 3]),
            "mixed": [np.int64(3), np.bool_(True), pd.NaT, np.float32(0.1)],
        }
    )
    for each in (frame, pd.concat([frame, frame["rank"]], axis=1), frame.rename_axis("id").dropna(how="all")):
        each.to_csv("data.csv", index=each.index.name is not None)
        own, saved = load(each), load("data.csv")
        assert own.hash == saved.hash
        assert [item.columns for item in own.items] == [item.columns for item in saved.items]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (FRAME.assign(compound=["fig jam", None]).set_axis([7, 3]), "data.frame, row 3: the compound is missing"),
        ({"compound": ["a b", "c d"], "paraphrase": ["x"]}, "data.dict, row 1: the columns differ in length"),
        ({"compound": "fig jam", "paraphrase": "x"}, "data.dict: the column 'compound' is no list"),
        ({"term": ["a b"], "gloss": ["x"]}, "data.dict: none of its columns holds the inputs"),
        (["fig jam", ("a b", "x")], "data.list, row 1: expected a text"),
        ([("a b", "x", "y")], "data.list: its 3 columns have no names"),
        ([1, 2], "data.list, row 0: expected a dict, a text or a pair"),
        (FRAME[:0], "data.frame: has no rows"),
        (pd.DataFrame(index=[1]), "data.frame: has no rows"),
        ({}, "data.dict: has no rows"),
        (3, "data: expected a path"),
        (io.StringIO("compound"), "data: expected a path"),
    ],
)
def test_bad_input_is_named(value, message):
    with pytest.raises(InputError, match=f"^{message}"):
        load(value)


def test_an_endless_generator_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MOST_ROWS", 5)
    with pytest.raises(InputError, match="more than the limit of 5 rows"):
        as_file(iter(lambda: "fig jam", None), "data")


def test_the_public_readers_take_tables():
    assert read_words(word for word in ("Cat", "word")) == ["cat", "word"]
    assert len(read_split(FRAME.assign(split=["train", "test"]), "test", ["compound"]).table.rows) == 1
    table = read_table({"cat": 1.234, "word": 2, "dog": "high"}, ["word"])
    column = table.column("rating")
    assert table.rows[0].number(column) == 1.234
    with pytest.raises(InputError, match=r"^data.dict, row 2: expected a number"):
        table.rows[2].number(column)


def test_the_file_is_known_by_its_content(caplog):
    assert as_file(Path("a.csv"), "data") == "a.csv"
    path = as_file(FRAME, "data")
    assert path == as_file(FRAME.copy(), "data") != as_file(FRAME[:1], "data")
    assert load(shutil.copy(path, "copy.csv")).hash == load(FRAME).hash
    log.addHandler(caplog.handler)
    log.warning("%s is odd", path)
    log.removeHandler(caplog.handler)
    assert caplog.messages[-1] == "data.frame is odd"


def test_a_bare_column_leaves_a_dict_of_predictions_alone():
    data, predictions = (
        as_file(FRAME.rename(columns={"paraphrase": "gloss"}), "data"),
        as_file(dict(PAIRS), "predictions"),
    )
    run = harness.score("nci", predictions, data=data, metrics=["rouge_l"], read={"column": "gloss"})
    assert run.scores["rouge_l"].value == 100
