"""Voting through sheets, for the tests of studies."""

from pathlib import Path

from tests.helpers import read_csv, write_csv


def sheet(cli, *arguments):
    Path("sheet.csv").unlink(missing_ok=True)
    cli("annotate", "export", *arguments, "--output", "sheet.csv")
    return read_csv("sheet.csv")


def vote(cli, answers, *study):
    """`answers(row)` gives one answer an annotator."""
    rows = [(row["id"], *answers(row)) for row in sheet(cli, *study)]
    write_csv("filled.csv", rows, ("id", "annotator ann", "annotator bob", "annotator cy"))
    return cli("annotate", "import", *study, "filled.csv", "--json").json


def honest(row):
    return ["no" if "number" in row["paraphrase"] else "yes"] * 3


def status(cli, *study):
    return cli("annotate", "status", *study, "--json").json
