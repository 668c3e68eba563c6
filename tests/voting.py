"""Voting through sheets and links, for the tests of studies."""

import json
import urllib.request
from pathlib import Path

from harness.store.votes import open_study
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


def call(link, opener=None, **body):
    """Get a link's state, or post to it."""
    path, mark, query = link.partition("?")
    data = json.dumps(body).encode() if body else None
    request = urllib.request.Request(f"{path}/state{mark}{query}", data, {"Content-Type": "application/json"})
    with (opener.open if opener else urllib.request.urlopen)(request, timeout=120) as response:
        return json.load(response)


def stored(study=None):
    """The counted answers, by unit and annotator."""
    with open_study(None, study) as (ballots, found):
        counted = ballots.count(found).counted
    return {(vote.unit, vote.annotator): vote.answer for votes in counted.values() for vote in votes}


def filled_in(link, participant):
    """A study link as Prolific hands it to one participant."""
    values = {"PROLIFIC_PID": participant, "STUDY_ID": "study1", "SESSION_ID": f"session{participant}"}
    for name, value in values.items():
        link = link.replace(f"{{{{%{name}%}}}}", value)
    return link
