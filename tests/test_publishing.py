"""A marker stands in every private thing that a user can give. No report or archive may hold one by default."""

import json
import re
from pathlib import Path

import pytest

import harness
from harness.sharing import publishing
from harness.store.migrations import schema
from harness.store.votes import Participant, Participants
from harness.store.workspace import Workspace
from tests.helpers import read_csv, write_csv
from tests.released.scenario import METRIC, PROBE
from tests.scripted import error, question, reply
from tests.sharing import NOTHING, THEIRS, cast, dump, query, skip_images, stored_bytes, tables

MODEL = """
from harness import Model, Reply

class MODEL(Model):
    def __init__(self, spec):
        super().__init__(spec)
        self.identity["account"] = spec.options.get("account", str, "")
        self.params = {"warmth": 0.25, "owner": self.identity["account"]}

    def warnings(self, items):
        return [f"the weights in {__file__} are old; write to zzwarning@example.org"]

    def generate(self, requests):
        return [Reply("Yes" if "Paraphrase" in str(each.prompt) else "a kind of thing") for each in requests]
"""
TASK = """
from harness import Task
from harness.core.plugins import find_plugin, shipped_tasks

class TASK(find_plugin("task", str(shipped_tasks()["nci"]), Task)):
    def __init__(self, options):
        super().__init__(options)
        self.settings = {key: options.get(key, str) for key in ("lexicon", "contact", "service", "password")}
"""
SELECTOR = """
from harness import Selector

class SELECTOR(Selector):
    def __init__(self, options):
        options.get("index", str)

    def select(self, input, count, seed):
        return [(item, item.references[0]) for item in self.pool.items[:count]]
"""
FEW = ("--limit", 3, "--samples", 1)


@pytest.fixture
def planted(cli, ask, server, tmp_path):
    (home := tmp_path / "zzhome of Ann").mkdir()
    Path("zzrelative").mkdir()
    for name, text in {
        "model.py": MODEL,
        "task.py": TASK,
        "select.py": SELECTOR,
        "gap.py": METRIC,
        "lengths.py": PROBE,
        "judge.txt": "Paraphrase of {input}: {paraphrase}",
        "corpus.txt": "olive oil is a kind of thing",
        "static.vec": "2 2\ndog 1 0\nlake 0 1\n",
        "question.toml": 'kind = "judge"\nquestion = "Good? Ask zzasked@example.org"\nguidelines = "guide.md"',
        "guide.md": "Say yes/no. Ask zzcontact@example.org, or see https://zzwiki.example.org/study.",
    }.items():
        (home / name).write_text(text)
    Path("zzrelative/prompt").write_text("{input} is {output}")
    rows = [("olive oil", "oil of olives", "zzcolumn"), ("moon dust", "dust of the moon", "zzcolumn")]
    data = write_csv(home / "data.csv", rows, ("compound", "paraphrase", "written_by"))
    mine = write_csv(home / "mine.csv", [(*row[:2], "zzpredicted") for row in rows], ("compound", "paraphrase", "by"))

    def script(body):
        if body["model"] == "failing" and "acorn" in question(body):
            return error(400, "no such account: zzerror")
        status, content, headers = reply("Yes" if body["model"] == "judge" else f"thing {body['seed']}")
        return status, content | {"model": "/srv/zzserved/weights.gguf"}, headers

    server.script, url = script, server.url.replace("/v1", "/zzroute/v1")
    extras = ("user=zzuser@example.org", "project=zzplain", "account=77665544", 'metadata={"zzkey": ["zzvalue"]}')
    extras = [part for each in (*extras, "token=zztoken123", "top_k=40") for part in ("--set", f"extra.{each}")]
    judge = ("--judge", "openai:judge", "--set", "judge.extra.user=zzjudge", "--set", f"judge.prompt={home}/judge.txt")
    api = ("--limit", 3, "--samples", 1, "--base-url", f"{url}?key=zzquery")
    ask(
        *api,
        *extras,
        *judge,
        "--name",
        "api",
        "--prompt",
        "zzrelative/prompt",
        "--set",
        f"examples={data}",
        "--shots",
        1,
    )
    ask(*api, "--set", f"select={home}/select.py", "--set", f"index={home}/index.txt", "--name", "zzname@example.org")
    ask(*api, "--model", "openai:failing", code=1)
    own = (
        "lexicon=zzfirst word/words.txt",
        "contact=zztask@example.org",
        "service=http://zzhost:1/x",
        "password=zzsecret1",
    )
    plugins = ("--task", home / "task.py", "--model", home / "model.py", "--metrics", home / "gap.py")
    sets = [part for each in (*own, "account=zzaccount") for part in ("--set", each)]
    cli("run", *plugins, "--data", data, *sets, "--judge", home / "model.py", "--name", "plugin", "--shots", 0)
    cli("score", "--task", "nci", "--data", data, "--predictions", mine, "--metrics", "rouge_l", "--name", "file")
    cli("run", "--task", home / "lengths.py", "--model", f"static:{home}/static.vec", "--corpus", home / "corpus.txt")
    cli("overlap", "file", "--corpus", home / "corpus.txt", "--workers", 1)
    made = cli("annotate", "create", "api", "--name", "main", "--question", home / "question.toml", "--json").json
    for name in ("zzann", "zzexcluded"):
        cast(cli, "workspace", name, "yes")
    cli("annotate", "exclude", "main", "--annotator", "zzexcluded")
    cli("annotate", "create", "--write", "--data", data, "--name", "writing")
    cast(cli, "workspace", "zzwriter", "a thing of a kind", study="writing")
    cli("annotate", "collect", "writing", "--metrics", "none")
    with Workspace() as store:
        joined = Participant("prolific:zzpid", "finished", "prolific", "zzpid", "zzbrowser", submission="zzvisit")
        for each in (joined, Participant("zzinvited", "invited")):
            Participants(store.db, made["study"]).save(each)
    return rf"zz[a-z]+|77665544|127\.0\.0\.1|:{server.port}\b|{re.escape(tmp_path.name)}"


def markers(pattern, content):
    return {found for found in re.findall(pattern, content.decode("latin-1")) if len(found) > 4}


def in_report(pattern, *more):
    """Base64 and compressed images hold any letters by chance. Each figure's text is in its SVG file too."""
    folder = harness.write_report("site", anonymise=not more).index.parent
    texts = [path.read_bytes() for path in folder.iterdir() if path.suffix not in (".png", ".pdf")]
    return markers(pattern, re.sub(rb"base64,[\w+/=]*", b"", b"\n".join(texts)))


@pytest.mark.slow
def test_no_marker_is_published_and_co_authors_can_still_merge(cli, ask, server, planted):
    stored = dump()
    cli("archive", "--output", "out.zip")
    cli("archive", "--no-anonymise", "--output", "all.zip")
    assert markers(planted, stored_bytes("out.zip")) == in_report(planted) == set()
    kept = markers(planted, stored_bytes("all.zip"))
    assert len(kept) >= 25 and not kept & {"zztoken", "zzquery", "zzbrowser"}
    assert {"zzuser", "zzhome", "zzroute"} <= in_report(planted, "--no-anonymise")

    arrived = cli("import", "out.zip", "--json", *THEIRS).json["runs"]
    assert [run["run"] for run in arrived] == [
        run for (run,) in query("workspace", "SELECT id FROM runs ORDER BY rowid")
    ]
    assert arrived[0]["settings"]["decoding"]["top_k"] == 40
    assert tables(cli, "theirs") == tables(cli, "workspace")
    assert cli("import", "out.zip", "--json").json["added"] == NOTHING
    assert cli("import", "all.zip", "--json", *THEIRS).json["added"] == NOTHING
    assert [line for line in dump() if "runs" not in line] == [line for line in stored if "runs" not in line]


def test_a_co_author_who_knows_the_private_settings_buys_nothing_and_gets_the_same_run(cli, ask, server):
    private = (*FEW, "--set", "extra.user=ann@example.org")
    runs = [ask(*private, "--seed", seed).json["run"] for seed in (0, 1)]
    cli("archive", runs[0], "--output", "out.zip")
    cli("import", "out.zip", *THEIRS)
    again = ask(*private, *THEIRS).json
    assert (again["run"], again["bought"]["requests"]) == (runs[0], 0)
    assert ask(*private, "--seed", 1, *THEIRS).json["run"] == runs[1]
    assert len({harness.load_run(run, "theirs").run.group for run in runs}) == 1


def test_runs_that_differ_only_in_a_withheld_setting_stay_two_systems(ask, monkeypatch):
    skip_images(monkeypatch)
    for user in ("ann", "bob"):
        ask("--samples", 1, "--set", f"extra.user={user}")
    harness.write_report("site")
    settings = [row["settings"] for row in read_csv("site/nci-starter-test.csv") if row["model"] == "openai:m"]
    assert len(set(settings)) == 2 and all(re.fullmatch(r"user withheld \w{4}", each) for each in settings)


def test_a_new_table_column_or_note_is_private(ask, monkeypatch):
    ask(*FEW)
    query("workspace", "ALTER TABLE samples ADD COLUMN later TEXT DEFAULT 'new'")
    query("workspace", "CREATE TABLE later AS SELECT 'new' AS later")
    query("workspace", "UPDATE answers SET details = ?", json.dumps({"tier": "flex", "later": "new"}))
    tables = schema()
    tables |= {"later": {"later": "TEXT"}, "samples": tables["samples"] | {"later": "TEXT"}}
    monkeypatch.setattr(publishing, "schema", lambda: tables)
    with Workspace() as store:
        publishing.show_only_public(store)
        assert store.db.query("SELECT later FROM samples UNION SELECT later FROM later") == [(None,)]
        assert store.db.query("SELECT DISTINCT details FROM answers") == [('{"tier": "flex"}',)]


@pytest.mark.parametrize(
    ("url", "published"),
    [
        ("https://api.openai.com/v1", r"https://api\.openai\.com/v1"),
        ("https://api.openai.com/ann/v1", r"\[withheld \w{4} at openai]"),
        ("https://ann.openai.azure.com/openai/v1", r"\[withheld \w{4} at azure]"),
        ("http://127.0.0.1:11434/v1", r"\[withheld \w{4} at ollama on the same machine]"),
        ("https://gpu7.example.org/v1", r"\[withheld \w{4}]"),
    ],
)
def test_only_a_providers_public_address_passes(url, published):
    assert re.fullmatch(published, once := publishing._endpoint(url))
    assert publishing._endpoint(once) == once


def test_guidelines_lose_their_paths_and_none_of_their_words(cli, ask):
    ask(*FEW, "--name", "api")
    Path("q.toml").write_text('kind = "judge"\nquestion = "Good?"\nguidelines = "g.md"')
    text = "See {} for help and answer yes/no.\n\nOr read {}.\n请查看{}，回答是/否/跳过。"
    Path("g.md").write_text(text.format("/home/ann/notes", "/srv/ann/a.pdf", "/home/ann/b.pdf"), encoding="utf-8")
    cli("annotate", "create", "api", "--question", "q.toml")
    cli("archive", "--output", "out.zip")
    cli("import", "out.zip", *THEIRS)
    [(design,)] = query("theirs", "SELECT design FROM studies")
    assert json.loads(design)["guidelines"] == text.format("notes", "a.pdf", "b.pdf")
