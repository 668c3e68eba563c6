"""Every command that writes a file keeps to one rule, and the workspace is closed to strangers."""

import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import harness
from harness.core.paths import scratch
from harness.store.votes import Participant, Participants
from harness.store.workspace import Workspace
from tests.helpers import STORE, perfect, poor, restore, spawn, write_csv
from tests.scripted import reply
from tests.test_help import COMMANDS
from tests.voting import honest, vote

CORPUS = ("--corpus", "text.txt", "--workers", 1)
WRITERS = [
    (("export", "good", "--output", "out/a.csv"), "a.csv"),
    (("export", "good", "bad", "--output", "out/a.jsonl"), "a.jsonl"),
    (("archive", "--output", "out/a.zip"), "a.zip"),
    (("report", "good", "--output", "out"), "methods.tex"),
    (("overlap", "--ngrams", "words.txt", *CORPUS, "--output", "out/a.csv"), "a.csv"),
    (("novel", "--candidates", "words.txt", *CORPUS, "--output", "out/a.xlsx"), "a.xlsx"),
    (("augment", "--task", "scan", "--data", "scan.txt", "--method", "lexsym", "--output", "out/a.csv"), "a.csv"),
    (("vectors", "--compounds", "words.txt", *CORPUS, "--set", "min_count=1", "--output", "out/a.bin"), "a.bin"),
    (("annotate", "export", "--output", "out/a.xlsx"), "a.xlsx"),
    (("annotate", "export", "--output", "out/a.csv"), "a-guidelines.txt"),
    (("annotate", "export", "--format", "votes", "--output", "out/a.csv"), "a.csv"),
    (("annotate", "status", "--lists", "out"), "review.csv"),
]


@pytest.fixture
def project(study):
    Path("text.txt").write_text("olive oil is made from olives\n")
    Path("scan.txt").write_text("IN: jump OUT: I_JUMP\nIN: walk OUT: I_WALK\nIN: walk twice OUT: I_WALK I_WALK\n")
    Path("words.txt").write_text("olive oil\nmoon soup\n")
    with Workspace() as store:
        Participants(store.db, study["study"]).save(Participant("prolific:p", "working", "prolific", "p"))


def files(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_no_command_that_writes_is_left_out_here():
    """tests/test_training.py has `train`, and tests/test_assess.py has `assess`."""
    flags = {path: {flag for each in command.params for flag in each.opts} for path, command in COMMANDS.items()}
    writing = {path for path, own in flags.items() if own & {"--output", "--lists"}}
    assert writing == {path for path, own in flags.items() if "--overwrite" in own}
    tested = {" ".join(["harness", *each[: 1 + (each[0] == "annotate")]]) for each, _ in WRITERS}
    assert writing == {*tested, "harness train", "harness assess"}


@pytest.mark.parametrize(("command", "name"), WRITERS)
def test_only_an_unchanged_file_of_ours_is_replaced(cli, project, monkeypatch, command, name):
    def assert_refused():
        before = files()
        assert f"{name} already exists" in cli(*command, code=2).err
        assert files() == before

    def full(_):
        raise OSError(28, "No space left on device")

    (path := Path("out", name)).parent.mkdir()
    path.write_text("mine")
    assert_refused()
    cli(*command, "--overwrite")
    cli(*command)
    path.write_bytes(edited := path.read_bytes() + b"yes")
    assert_refused()
    before = files()
    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", full)
        assert "No space" in cli(*command, "--overwrite", code=2).err
    assert (files(), path.read_bytes()) == (before, edited)


def test_a_file_that_became_a_runs_data_is_kept(cli, scored):
    scored("good", perfect)
    harness.export("good", "gold.csv")
    run = harness.run("nci", "baseline:template", data="gold.csv", metrics="none")
    with pytest.raises(harness.InputError, match="holds the data of a stored run"):
        harness.export(run, "gold.csv")


def test_a_link_and_the_permissions_of_a_replaced_file_stay(cli, scored):
    scored("good", perfect)
    Path("link.csv").symlink_to("real.csv")
    cli("export", "good", "--output", "link.csv")
    Path("real.csv").chmod(0o640)
    cli("export", "good", "--output", "link.csv")
    assert (Path("link.csv").is_symlink(), mode("real.csv")) == (True, 0o640)


def test_a_copy_of_a_report_is_renewed_without_the_cache_and_keeps_its_files_names(cli, scored):
    scored("good", perfect)
    cli("annotate", "create", "good", "--compounds", 4)
    cli("report", "--output", "first")
    shutil.copytree("first", "out")
    shutil.rmtree("cache")
    vote(cli, honest)
    cli("report", "--output", "out")
    assert "nci-starter-test-ranking.pdf" in files("first")
    assert files("first").keys() < files().keys()


def test_a_leaderboard_keeps_its_name_when_another_is_hidden(cli):
    for reference in ("oil of olives", "oil from olives"):
        write_csv("data.csv", [("olive oil", reference)])
        harness.run("nci", "baseline:semeval", data="data.csv", metrics="none", name=reference)
    assert "nci-data-csv-test-2.tex" in harness.write_report("out", "oil from olives").files


@pytest.mark.slow
def test_a_report_that_fills_the_disk_changes_nothing(cli, scored):
    scored("good", perfect)
    cli("report", "--output", "out")
    before = files()
    scored("bad", poor)
    most = len(before["index.html"]) - 1
    process = spawn(
        "report", "--output", "out", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, [most] * 2)
    )
    assert "cannot be written" in process.communicate()[1]
    assert files() == before


def test_what_a_killed_command_left_is_cleared_and_a_live_ones_is_not(cli, scored, monkeypatch):
    scored("good", perfect)
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("temporary").resolve()))
    script = "import os, harness; os.fsync = lambda _: os.kill(os.getpid(), 9); harness.archive('out/a.zip')"
    killed = subprocess.run([sys.executable, "-c", script], env={**os.environ, "TMPDIR": tempfile.tempdir})
    assert (killed.returncode, len(os.listdir("temporary")), len(os.listdir("out"))) == (-signal.SIGKILL, 2, 2)  # noqa: PTH208
    with scratch() as live:
        cli("archive", "--output", "out/a.zip")
        assert {path.stem for path in Path("temporary").iterdir()} == {live.name}
    assert list(files()) == ["a.zip"]


@pytest.mark.parametrize(
    ("around", "folder", "file"),
    [(0o755, 0o700, 0o600), (0o1777, 0o700, 0o600), (0o2770, 0o2770, 0o660), (0o750, 0o750, 0o640)],
)
def test_what_holds_participants_ids_is_for_the_owner_or_the_folders_group(cli, request, around, folder, file):
    Path().chmod(around)
    request.getfixturevalue("project")
    cli("annotate", "status", "--lists", ".")
    cli("annotate", "export", "--format", "votes", "--output", "votes.csv")
    cli("archive", "--no-anonymise", "--output", "all.zip")
    assert mode("workspace") == folder
    assert {mode(name) for name in (STORE, "review.csv", "approve.txt", "votes.csv", "all.zip")} == {file}


def test_the_upgrade_closes_an_older_workspace(cli):
    restore("store-format-2-scenario")
    Path("workspace").chmod(0o755)
    STORE.chmod(0o644)
    cli("list")
    assert mode(STORE) == 0o600


@pytest.mark.slow
def test_a_judges_table_keeps_its_name_when_another_judges_run_is_left_out(cli, ask, server):
    server.script = lambda body: reply("Yes" if "judge" in body["model"] else f"thing of {body['model']}")
    for name in ("a", "b"):
        ask(
            "--samples", 1, "--limit", 3, "--model", f"openai:{name}", "--name", name, "--judge", f"openai:judge-{name}"
        )
    cli("annotate", "create", "a", "b")
    vote(cli, honest)

    def judges(*runs):
        tables = (name for name in harness.write_report("out", runs).files if "-judge" in name and name.endswith(".md"))
        return {name: "judge-b" in Path("out", name).read_text() for name in tables}

    both = judges()
    assert (sorted(both.values()), judges("b")) == ([False, True], {name: True for name in both if both[name]})
