"""The baselines that understand nothing."""

from pathlib import Path

from tests.helpers import write_csv


def test_frequent_baseline_fills_trains_commonest_frames(cli):
    write_csv("train.csv", [("a b", "b for a"), ("c d", "d for c"), ("c d", "d in c"), ("c d", "thing")])
    write_csv("mine.csv", [("olive oil", "x")])
    command = (
        "run",
        "--task",
        "nci",
        "--model",
        "baseline:frequent",
        "--data",
        "mine.csv",
        "--metrics",
        "none",
    )
    run = cli(*command, "--set", "examples=train.csv", "--samples", 2, "--json")
    cli("export", run.json["run"], "--output", "out.csv")
    assert Path("out.csv").read_text().splitlines()[1:] == [
        "olive oil,oil for olive",
        "olive oil,oil in olive",
    ]
