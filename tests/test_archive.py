"""`harness archive`, and what `import` and `report` make of its file."""

import json
import re
from pathlib import Path

import pytest

import harness
from harness.core.secrets import withheld
from harness.sharing.publishing import Scrubber
from harness.store.votes import Participant, Participants
from harness.store.workspace import Workspace
from tests.helpers import restore
from tests.released.scenario import METRIC
from tests.scripted import question, reply
from tests.sharing import NOTHING, THEIRS, cast, dump, query, saying, stored_bytes, tables

FEW = ("--limit", 4, "--samples", 1)
PLUGIN = """
from harness import Model, Reply

class MODEL(Model):
    def generate(self, requests):
        return [Reply("Yes" if "Paraphrase" in str(r.prompt) and "kind of" in str(r.prompt) else "a kind of thing")
                for r in requests]
"""


@pytest.fixture
def project(cli, ask, server):
    """Three runs, of which `one` and `two` have a judge, a study, a preference study and a crowd."""

    def script(body):
        if body["model"] == "judge":
            return reply("No" if "two thing" in question(body) else "Yes")
        return reply("A") if body["model"] == "chooser" else saying(f"{body['model']} thing")(body)

    server.script = script
    for name in ("one", "two", "unchosen"):
        ask(*FEW, "--model", f"openai:{name}", "--name", name, "--judge", "openai:judge")
    study = cli("annotate", "create", "one", "two", "--votes", 2, "--name", "main", "--json").json["study"]
    cast(cli, "workspace", "zachary", lambda row: "yes" if "one" in row["paraphrase"] else "no")
    cast(cli, "workspace", "abigail", "yes", units=slice(7))
    cast(cli, "workspace", "mallory", "no", units=slice(2))
    cli("annotate", "exclude", "main", "--annotator", "mallory")
    query("workspace", "UPDATE votes SET annotator = 'prolific:pid111' WHERE annotator = 'abigail'")
    with Workspace() as store:
        for name in ("pid111", "pid000"):
            joined = Participant(f"prolific:{name}", "working", "prolific", name, "browserhash", submission="visit77")
            Participants(store.db, study).save(joined)
        Participants(store.db, study).save(Participant("ingrid", "invited"))
    for name, runs in (("pairs", ("one", "two")), ("apart", ("two", "unchosen"))):
        cli("annotate", "create", *runs, "--prefer", "--votes", 1, "--name", name)
        cli("annotate", "judge", name, "--model", "openai:chooser", "--base-url", server.url)
    cast(cli, "workspace", "zachary", "a", study="pairs")


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [(), ("--no-anonymise",), ("one",)])
def test_the_report_of_an_archive_has_the_same_tables(cli, project, arguments):
    Path("corpus.txt").write_text("one thing or two thing\n")
    cli("overlap", "one", "two", "--corpus", "corpus.txt", "--workers", 1)
    cli("archive", *arguments, "--output", "out.zip")
    cli("import", "out.zip", *THEIRS)
    runs = [each for each in arguments if each == "one"]
    ours = tables(cli, "workspace", *runs)
    assert tables(cli, "theirs", *runs) == ours
    assert all(any(part in name for name in ours) for part in ("annotators", "judge", "overlap"))
    assert any("win-rates" in name for name in ours) == (not runs)  # A win rate needs both of its runs.
    assert query("theirs", "SELECT count(*) FROM shard_counts") == [(0,)]


@pytest.mark.slow
@pytest.mark.parametrize("fixture", ["store-format-1", "store-format-1-scenario", "store-format-2-scenario"])
def test_every_kind_of_stored_record_travels(cli, fixture):
    restore(fixture)
    cli("archive", "--anonymise", "--output", "out.zip")
    cli("import", "out.zip", *THEIRS)
    assert tables(cli, "theirs") == tables(cli, "workspace")
    assert cli("import", "out.zip", "--json").json["added"] == NOTHING
    assert b"/tmp/" not in stored_bytes("out.zip")


def test_chosen_runs_bring_what_they_need_and_nothing_else(cli, ask, server, project):
    query("workspace", "UPDATE runs SET hidden = 1 WHERE name IN ('one', 'unchosen')")
    stored = dump()
    written = cli("archive", "one", "--output", "out.zip")
    assert re.search(r"hidden runs: two \(\w+\)\n", written.err) and dump() == stored
    assert not re.search(b"unchosen|apart|browserhash", stored_bytes("out.zip"))

    cli("import", "out.zip", *THEIRS)
    flags = "SELECT name, hidden FROM runs ORDER BY rowid"
    assert query("theirs", flags) == [("one", 0), ("baseline:template", 0), ("two", 2)]
    bought = len(server.requests)
    ask(*FEW, "--model", "openai:one", "--judge", "openai:judge", *THEIRS)
    cli("annotate", "judge", "pairs", "--model", "openai:chooser", "--base-url", server.url, *THEIRS)
    assert len(server.requests) == bought
    cli("import", "workspace", *THEIRS)
    assert query("theirs", flags) == [("one", 0), ("baseline:template", 0), ("two", 0), ("unchosen", 1)]


def test_anonymising_leaves_no_name_and_changes_no_figure(cli, project):
    harness.archive("plain.zip", anonymise=False)
    archive = harness.archive("out.zip")
    names = b"zachary|abigail|mallory|ingrid|pid111|pid000|visit77"
    assert len(set(re.findall(names, stored_bytes("plain.zip")))) >= 6
    assert not re.search(names, stored_bytes(archive.path))
    cli("import", "out.zip", *THEIRS)
    ours, theirs = (cli("annotate", "status", "main", "--json", *where).json for where in ((), THEIRS))
    for status in (ours, theirs):
        status["annotators"] = sorted(json.dumps(each | {"name": ""}) for each in status["annotators"])
        status["participants"] = [(each["state"], each["votes"]) for each in status["participants"]]
    assert ours == theirs
    stored = dump()
    assert (cli("import", "out.zip", "--json").json["added"], dump()) == (NOTHING, stored)


def test_anonymising_leaves_no_path_and_its_runs_are_known_at_home(cli, ask, tmp_path):
    (home := tmp_path / "Ann O'Private" / "work").mkdir(parents=True)
    files = {
        "gap.py": METRIC,
        "plugin.py": PLUGIN,
        "prompt.txt": "Explain {input}:",
        "data.csv": "compound\nolive oil\n",
    }
    for name, text in files.items():
        (home / name).write_text(text)
    own = ("--model", home / "plugin.py", "--prompt", home / "prompt.txt", "--metrics", home / "gap.py")
    run = cli("run", "--task", "nci", "--data", "starter", *FEW, *own, "--judge", home / "plugin.py", "--json").json
    cli("annotate", "create", run["run"], "--name", "main")
    cast(cli, "workspace", "ann", "yes")
    cli("annotate", "create", "--write", "--task", "ncc", "--data", home / "data.csv", "--name", "writing")
    ask(*FEW)
    query("workspace", "UPDATE answers SET served_model = ?", str(home / "weights.gguf"))
    query("workspace", "UPDATE samples SET error = ?", f"cannot open '{home / 'x.bin'}': gone")

    cli("archive", "--anonymise", "--output", "out.zip")
    assert not re.search(f"Private|{tmp_path.name}".encode(), stored_bytes("out.zip"))
    arrived = cli("import", "out.zip", "--json", *THEIRS).json["runs"][0]
    assert (arrived["name"], arrived["scores"]["gap"]) == ("plugin.py", run["scores"]["gap"])
    [status] = cli("annotate", "status", "main", "--json", *THEIRS).json["runs"]
    assert (status["run"], status["judge"]["compared"]) == (arrived["run"], 4)
    stored = dump()
    assert (cli("import", "out.zip", "--json").json["added"], dump()) == (NOTHING, stored)
    assert cli("import", "workspace", "--json", *THEIRS).json["added"] == NOTHING


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("hf:/home/ann/models/best/", "hf:best"),
        ("hf:models/best and hf:other/best", "hf:best and hf:other/best"),
        ("/a/best + hf:/b/best|x:/a/best", "best + hf:best~2|x:best"),
        (r"C:\Users\Ann Lee\p.txt: gone", "p.txt: gone"),
        ("~/p.txt; ../ann/q.txt; ann/r.py; file:///home/ann/s", "p.txt; q.txt; r.py; s"),
        ("not in /home/ann", "not in home"),
        ("see http://h:80/v1/x.json.", f"see {withheld('http://h:80/v1/x.json')}."),
        ("by ann@example.org at 10.0.0.7:80", f"by {withheld('ann@example.org')} at {withheld('10.0.0.7:80')}"),
        ("请联系ann@lab.example或查看/home/ann/a.pdf，谢谢", f"请联系{withheld('ann@lab.example')}或查看a.pdf，谢谢"),
        (
            "网址http://h.example/a。服务器10.0.0.7上",
            f"网址{withheld('http://h.example/a')}。服务器{withheld('10.0.0.7')}上",
        ),
        ("on gpu.lab.example:8080/x", f"on {withheld('gpu.lab.example:8080/x')}"),
        ("See /home/ann/x.pdf before you answer yes/no.", "See x.pdf before you answer yes/no."),
        ("/home/Dr. Ann B. Lee/张三/p.txt", "p.txt"),
        *(
            (same, same)
            for same in (
                "回答是/否/跳过。",
                "llama3.1:8b",
                "m@6c749ce3|v4.57.1",
                "google/flan-t5",
                "gpt-5/5-shot",
                "3/4 and/or </a>",
            )
        ),
    ],
)
def test_paths_are_cut_to_their_last_part(text, scrubbed):
    assert Scrubber(["models/best"]).text(text) == scrubbed


def test_an_archive_is_whole_or_absent_and_spares_the_workspace(cli, ask, monkeypatch):
    assert "no runs" in cli("archive", "--output", "out.zip", code=2).err
    ask(*FEW)
    Path("link.zip").symlink_to("workspace/harness.sqlite")
    stored = dump()
    for output in ("workspace/harness.sqlite", "workspace/links.secret", "link.zip", "workspace"):
        assert f"--output {output}" in cli("archive", "--output", output, "--overwrite", code=2).err
    assert re.search(r"no run 'absent' in \S*workspace", cli("archive", "absent", "--output", "out.zip", code=2).err)

    def full(_):
        raise OSError(28, "No space left on device")

    cli("archive", "--output", "out.zip")
    earlier = Path("out.zip").read_bytes()
    monkeypatch.setattr("os.fsync", full)
    assert "No space" in cli("archive", "--output", "out.zip", code=2).err
    assert (Path("out.zip").read_bytes(), list(Path().glob(".*")), dump()) == (earlier, [], stored)
