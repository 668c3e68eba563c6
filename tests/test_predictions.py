"""Scoring a file of predictions."""

import pytest

from tests.helpers import write_csv


@pytest.fixture
def score(cli):
    write_csv("data.csv", [("olive oil", "oil of olives"), ("dog bed", "bed for dogs")])
    command = (
        "score",
        "--task",
        "nci",
        "--data",
        "data.csv",
        "--metrics",
        "rouge_l",
        "--json",
        "--predictions",
    )
    return lambda path, code=0: cli(*command, path, code=code)


def test_missing_compounds_make_an_incomplete_run_and_unknown_ones_are_named(score):
    run = score(write_csv("p.csv", [("olive oil", "oil of olives"), ("cat flap", "x")]), code=1)
    assert (run.json["complete"], run.json["counts"]["missing"]) == (False, 1)
    assert "'cat flap' (line 3)" in run.err
    assert "dog bed" in run.err
    assert "no compound is in" in score(write_csv("p.csv", [("cat flap", "x")]), code=2).err


def test_predictions_are_neither_cleaned_nor_deduplicated(score):
    rows = [("olive oil", "oil of olives")] * 2 + [("olive oil", ""), ("dog bed", "A: bed for dogs")]
    run = score(write_csv("p.csv", rows)).json
    assert (run["counts"]["samples"], run["counts"]["empty"]) == (4, 1)
    assert run["scores"]["rouge_l"]["value"] == pytest.approx(100 * (2 / 3 + 6 / 7) / 2)
