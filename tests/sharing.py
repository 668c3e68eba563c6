"""Two workspaces side by side, for the tests of `import` and `archive`."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

from tests.helpers import read_csv, write_csv
from tests.scripted import reply

NOTHING = dict.fromkeys(("runs", "answers", "studies", "votes", "verdicts"), 0)
THEIRS = ("--workspace", "theirs")


def query(folder, statement, *values):
    with closing(sqlite3.connect(Path(folder) / "harness.sqlite")) as connection, connection:
        return connection.execute(statement, values).fetchall()


def dump(folder="workspace"):
    with closing(sqlite3.connect(Path(folder) / "harness.sqlite")) as connection:
        return list(connection.iterdump())


def stored_bytes(archive):
    with zipfile.ZipFile(archive) as packed:
        assert packed.namelist() == ["harness.sqlite"]
        return packed.read("harness.sqlite")


def saying(text):
    return lambda body: reply(f"{text} {body.get('seed')}")


def cast(cli, folder, name, answer, *more, study="main", units=slice(None)):
    """One annotator's votes through a sheet. `answer` is a word, or a function of the sheet's row."""
    Path("sheet.csv").unlink(missing_ok=True)
    cli("annotate", "export", study, "--all", "--output", "sheet.csv", "--workspace", folder)
    rows = [(row["id"], answer(row) if callable(answer) else answer) for row in read_csv("sheet.csv")[units]]
    write_csv("filled.csv", rows, ("id", f"annotator {name}"))
    cli("annotate", "import", study, "filled.csv", "--workspace", folder, *more)


def votes_by_name(cli, folder="workspace", study="main"):
    status = cli("annotate", "status", study, "--json", "--workspace", folder).json
    return {each["name"]: each["votes"] for each in status["annotators"]}


def tables(cli, folder, *runs):
    """The report's tables, by the names of their files."""
    output = Path(f"site-{Path(folder).name}")
    cli("report", *runs, "--output", output, "--workspace", folder)
    return {path.name: path.read_text() for path in output.iterdir() if path.suffix in (".md", ".csv", ".tex")}


def skip_images(monkeypatch):
    """Writing its figures takes most of a report's time. This is for tests that look at none."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
