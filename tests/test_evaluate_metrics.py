"""Metrics from the evaluate library."""

import pytest

from tests.helpers import ROOT, write_csv


@pytest.mark.parametrize(
    ("options", "best"),
    [(("word_share.key=share",), 50), (("word_share.key=percent",), 50), (("word_share.key=error",), 50)],
)
def test_evaluate_metric_by_path_at_any_scale_and_direction(cli, options, best):
    name = f"evaluate:{ROOT}/tests/fixtures/word_share.py"
    write_csv("data.csv", [("a b", "x y"), ("a b", "z")])
    write_csv("out.csv", [("a b", "x q")])
    command = ("score", "--task", "nci", "--data", "data.csv", "--predictions", "out.csv", "--metrics", name)
    assert "word_share.key" in cli(*command, code=2).err
    scores = cli(*command, "--set", *options, "--json").json["scores"]
    assert scores[name]["value"] == best
    assert scores[f"{name}_coverage"]["value"] == (75 if "error" in options[0] else 25)
