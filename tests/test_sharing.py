"""`harness import` of a co-author's runs and answers."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

import harness
from harness.sharing import snapshots
from harness.sharing.merge_studies import StudyMerge
from harness.store.counts import NgramCounts
from harness.store.workspace import Workspace
from tests.helpers import restore, write_csv
from tests.released.scenario import METRIC
from tests.scripted import reply
from tests.sharing import NOTHING, THEIRS, dump, query, saying

FEW = ("--limit", 3, "--samples", 2)


@pytest.fixture
def merge(cli):
    return lambda *more, source="theirs", code=0: cli("import", source, "--json", *more, code=code).json


def lose(folder, run, position):
    """Leave a run as if it had stopped before these samples."""
    lost = "SELECT request FROM samples WHERE run = ? AND position = ?"
    query(folder, f"DELETE FROM answers WHERE request IN ({lost})", run, position)
    query(folder, "DELETE FROM samples WHERE run = ? AND position = ?", run, position)
    query(folder, "DELETE FROM scores WHERE run = ?", run)
    harness.rescore(run, workspace=folder, metrics="rouge_l")


def test_runs_arrive_once_and_their_answers_are_reused(cli, ask, server, merge):
    theirs = ask(*FEW, *THEIRS).json
    before = Path("theirs/harness.sqlite").read_bytes()
    first = merge()
    assert first["added"] == NOTHING | {"runs": 2, "answers": 6}
    assert first["runs"][0] == harness.load_run(theirs["run"], "theirs").to_json()
    stored = dump()
    assert (merge()["added"], merge()["known"], merge(source="workspace")["added"]) == (
        NOTHING,
        first["added"],
        NOTHING,
    )
    assert [each.id for each in harness.import_runs(Path("theirs"))] == [run["run"] for run in first["runs"]]
    assert "there already" in cli("import", "theirs/harness.sqlite").out
    assert (dump(), Path("theirs/harness.sqlite").read_bytes()) == (stored, before)
    assert (ask(*FEW).json["run"], len(server.requests)) == (theirs["run"], 6)


def test_other_answers_are_refused_by_name_or_kept_beside_ours(ask, server, merge):
    ours = ask(*FEW).json["run"]
    server.script = saying("other thing")
    ask(*FEW, *THEIRS)
    longer = ask("--limit", 4, "--samples", 2, *THEIRS).json["run"]
    stored = dump()
    refusal = merge(code=2)["error"]
    assert all(part in refusal for part in (ours, longer, "6 of its 8 answers", "other thing", "--keep-both"))
    assert dump() == stored

    both = merge("--keep-both")
    moved = [run for run in both["runs"] if run["settings"]["take"] < 0]
    assert [(run["tokens"]["requests"], run["complete"]) for run in moved] == [(6, True), (8, True)]
    assert (len(both["conflicts"]), both["added"]["answers"]) == (2, 8)
    assert harness.load_run(moved[0]["run"]).outputs == harness.load_run(ours, "theirs").outputs
    stored = dump()
    assert (merge("--keep-both")["added"], merge()["added"], dump()) == (NOTHING, NOTHING, stored)
    assert ask(*FEW).json["run"] == ours
    assert "other" not in harness.load_run(ours).outputs[0][1][0]
    assert ask("--limit", 4, "--samples", 2).json["bought"]["requests"] == 0


def test_a_run_that_was_moved_is_known_when_it_comes_home(ask, server, merge):
    ask(*FEW)
    server.script = saying("other thing")
    ask(*FEW, *THEIRS)
    merge("--keep-both")
    assert merge("--keep-both", *THEIRS, source="workspace")["added"] == NOTHING | {"runs": 1, "answers": 6}
    assert merge()["added"] == merge(*THEIRS, source="workspace")["added"] == NOTHING


def test_a_third_set_of_answers_gets_a_third_take(ask, server, merge):
    for folder in ("workspace", "theirs", "third"):
        server.script = saying(f"{folder} thing")
        ask(*FEW, "--workspace", folder)
    takes = [merge("--keep-both", source=name)["runs"][0]["settings"]["take"] for name in ("theirs", "third") * 2]
    assert takes == [-1, -2, -1, -2]


@pytest.mark.parametrize(("our_gap", "their_gap"), [(1, None), (None, 1), (0, 1)])
def test_an_incomplete_run_is_completed_and_keeps_no_stale_score(ask, server, merge, our_gap, their_gap):
    whole = ask(*FEW).json
    shutil.copytree("workspace", "theirs")
    for folder, gap in (("workspace", our_gap), ("theirs", their_gap)):
        if gap is not None:
            lose(folder, whole["run"], gap)
    merged = merge()
    is_mixed = None not in (our_gap, their_gap)
    assert merged["runs"][0]["complete"]
    assert merged["runs"][0]["scores"] == ({} if is_mixed else whole["scores"])
    assert any("rescore" in warning for warning in merged["warnings"]) == is_mixed
    assert (ask(*FEW).json["scores"], len(server.requests)) == (whole["scores"], 6)


def test_our_scores_and_verdicts_stay_with_a_warning(ask, server, merge):
    def judged(verdict, *more):
        server.script = lambda body: reply(verdict) if body["model"] == "judge" else server.usual(body)
        return ask(*FEW, "--judge", "openai:judge", *more).json

    ours, _ = judged("Yes"), judged("No", *THEIRS)
    merged = merge()
    assert (merged["added"], merged["runs"][0]["scores"]) == (NOTHING, ours["scores"])
    assert all(part in " ".join(merged["warnings"]) for part in ("judge is 100 here and 0 there", "verdicts"))


def test_their_judge_joins_our_run_with_its_cost(ask, server, merge):
    server.script = lambda body: reply("Yes") if body["model"] != "m" else server.usual(body)
    ours = ask(*FEW, "--judge", "openai:one").json
    theirs = ask(*FEW, "--judge", "openai:two", *THEIRS).json
    cost = {"usd": 1.0, "unpriced_answers": 0, "prices": []}
    for folder in ("workspace", "theirs"):
        query(folder, "UPDATE runs SET info = json_set(info, '$.judge_costs', json(?))", json.dumps({folder: cost}))
    assert merge()["runs"][0]["scores"] == ours["scores"]
    [(info,)] = query("workspace", "SELECT info FROM runs WHERE id = ?", ours["run"])
    assert json.loads(info)["judge_costs"] == {"workspace": cost, "theirs": cost}
    bought = len(server.requests)
    assert (ask(*FEW, "--judge", "openai:two").json["scores"], len(server.requests)) == (theirs["scores"], bought)


def test_a_failure_half_way_leaves_nothing(ask, merge, monkeypatch):
    ask(*FEW)
    ask(*FEW, "--seed", 1, *THEIRS)
    stored = dump()
    monkeypatch.setattr(StudyMerge, "merge", lambda _: 1 / 0)
    assert "ZeroDivisionError" in merge(code=1)["error"]
    assert dump() == stored


def test_matches_and_columns_survive_references_in_another_order(cli, merge):
    def score(references, text, column, *more):
        write_csv("data.csv", [("olive oil", each, "x") for each in references], ("compound", "paraphrase", column))
        write_csv("mine.csv", [("olive oil", text)])
        files = ("--data", "data.csv", "--predictions", "mine.csv")
        return cli("score", "--task", "nci", *files, "--metrics", "rouge_l", "--json", *more).json["run"]

    score(["oil of olives", "green fat"], "oil", "relation")
    run = score(["green fat", "oil of olives"], "green fat", "domain", *THEIRS)
    merge()
    result = harness.load_run(run)
    [(item, _)] = result.outputs
    assert (item.references[result.scores["rouge_l"].matches[item.id][0][1]], item.columns) == (
        "green fat",
        {"domain": "x"},
    )


def test_a_co_authors_code_is_never_run(cli, ask, merge):
    Path("gap.py").write_text(METRIC)
    Path("own.py").write_text(
        "from harness.core.plugins import find_plugin, shipped_tasks\nfrom harness import Task\n"
        "class TASK(find_plugin('task', str(shipped_tasks()['nci']), Task)):\n    metrics = ('gap.py',)\n"
    )
    run = ask(*FEW, "--task", "own.py", "--metrics", "gap.py", *THEIRS).json["run"]
    unscored = ask(*FEW, "--task", "own.py", "--metrics", "none", "--seed", 1, *THEIRS).json["run"]
    cli("annotate", "create", "--write", "--task", "own.py", "--data", "starter", "--name", "writing", *THEIRS)
    merge()
    for name in ("gap.py", "own.py"):
        Path(name).write_text("open('ran', 'w')")
    assert "co-author's code" in cli("rescore", run).err
    assert "co-author's code" in cli("rescore", unscored).err
    assert "--task" in cli("rescore", run, "--set", "reader=first-line", code=2).err
    assert "co-author's file" in cli("annotate", "collect", "writing", code=2).err
    assert not Path("ran").exists()


@pytest.mark.parametrize(("more", "kept"), [(-1, "ours"), (0, "ours"), (1, "theirs")])
def test_the_count_that_read_more_shards_stays(ask, merge, more, kept):
    for side, folder, counted in (("ours", "workspace", 2), ("theirs", "theirs", 2 + more)):
        run = ask(*FEW, "--workspace", folder).json["run"]
        with Workspace(folder) as store:
            NgramCounts(store).save_overlap(run, "key", {"corpus": "c", "tokens": "t", "counted": counted}, {side: 1})
    merge()
    with Workspace() as store:
        assert [counts for *_, counts in NgramCounts(store).overlaps()] == [{kept: 1}]


def plant_folder(name):
    Path(name).mkdir(exist_ok=True)
    Path(name, "__init__.py").write_text("open('ran', 'w')")


def test_a_co_authors_folder_is_never_run(cli, ask, merge):
    runs = {source: ask(*FEW, "--seed", at, *THEIRS).json["run"] for at, source in enumerate(("theirs", ".", "nci"))}
    for source, run in runs.items():
        query("theirs", "UPDATE runs SET task_source = ? WHERE id = ?", source, run)
    merge()
    for source in runs:
        plant_folder(source)
    cli("rescore", runs.pop("nci"), "--set", "reader=first-line")
    for run in runs.values():
        assert "co-author's code" in cli("rescore", run, "--set", "reader=first-line", code=2).err
    assert not Path("ran").exists()


@pytest.mark.parametrize("task", ["theirs", "own.py"])
def test_a_studys_task_is_never_a_co_authors_folder(cli, merge, task):
    cli("annotate", "create", "--write", "--task", "nci", "--data", "starter", "--name", "writing", *THEIRS)
    query("theirs", "UPDATE studies SET design = json_set(design, '$.source.task', ?)", task)
    merge()
    [(stored,)] = query("workspace", "SELECT json_extract(design, '$.source.task') FROM studies")
    plant_folder(stored)
    assert "co-author's code" in cli("annotate", "collect", "writing", code=2).err
    assert not Path("ran").exists()


def test_a_metric_of_evaluate_is_never_a_co_authors_folder(cli, ask, merge):
    run = ask(*FEW, *THEIRS).json["run"]
    query("theirs", "UPDATE scores SET scorer_source = 'evaluate:theirs'")
    Path("theirs/theirs.py").write_text("open('ran', 'w')")
    merge()
    assert "co-author's code" in cli("rescore", run).err
    assert not Path("ran").exists()


def test_metrics_are_added_before_anything_is_stored(ask, merge):
    ask(*FEW, *THEIRS)
    assert "unknown metric" in merge("--metrics", "nothing", code=2)["error"]
    assert not Path("workspace").exists()
    assert {"rouge_l", "exact_match"} <= merge("--metrics", "exact_match")["runs"][0]["scores"].keys()


@pytest.mark.parametrize("form", ["folder", "zip"])
def test_format_1_is_read_and_left_as_it_is(cli, merge, form):
    restore("store-format-1", store := Path("theirs/harness.sqlite"))
    before = store.read_bytes()
    source = shutil.make_archive("sent", "zip", ".", "theirs") if form == "zip" else "theirs"
    merged = cli("import", source, "--json")
    assert merged.json["added"]["answers"] == query("theirs", "SELECT count(*) FROM answers")[0][0] > 0
    assert (store.read_bytes(), "Upgraded" in merged.err) == (before, False)
    assert [run["run"] for run in merged.json["runs"]] == [
        run for (run,) in query("theirs", "SELECT id FROM runs ORDER BY rowid")
    ]


def test_a_workspace_in_use_gives_what_it_has_committed(ask, merge):
    ask(*FEW, *THEIRS)
    with closing(sqlite3.connect("theirs/harness.sqlite")) as writer:
        writer.execute("DELETE FROM answers")
        assert merge()["added"]["answers"] == 6


def test_a_change_that_was_cut_short_is_not_imported(ask, merge):
    ask(*FEW, *THEIRS)
    with closing(sqlite3.connect("theirs/harness.sqlite")) as writer:
        writer.execute("PRAGMA cache_size = 1")
        writer.execute("UPDATE answers SET text = hex(randomblob(100000))")
        shutil.copytree("theirs", "killed")
    assert "was killed" in merge(source="killed", code=2)["error"]
    assert merge(source=shutil.make_archive("sent", "zip", "killed"))["added"]["answers"] == 6
    assert merge()["added"] == NOTHING


def zipped(**members):
    with zipfile.ZipFile("sent", "w", zipfile.ZIP_DEFLATED) as packed:
        for folder, content in members.items():
            packed.writestr(f"../{folder}/harness.sqlite", content)
    return Path("sent").read_bytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda store: b"", "not a workspace"),
        (lambda store: b"compound,paraphrase\n", "harness score"),
        (lambda store: store[: len(store) // 2], "cut off"),
        (lambda store: store[:-100], "cut off"),
        (lambda store: store[:8192] + b"\xff" * 20000 + store[28192:], "damaged"),
        (lambda store: zipped(a=store)[:-200], "cut off"),
        (lambda store: zipped(), "holds no harness.sqlite"),
        (lambda store: zipped(a=store, b=store), "several stores"),
        (lambda store: zipped(a=b"text"), "not a workspace"),
        (lambda store: zipped(a=store * 9), "the limit is"),
    ],
)
def test_a_bad_file_is_refused(merge, monkeypatch, content, message):
    restore("store-format-2-scenario", store := Path("theirs/harness.sqlite"))
    monkeypatch.setattr(snapshots, "MOST_UNPACKED_BYTES", 8 * store.stat().st_size)
    Path("sent").write_bytes(content(store.read_bytes()))
    error = merge(source="sent", code=2)["error"]
    assert error.startswith("sent: ") and message in error
    assert not Path("workspace").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 99", "newer nc-harness"),
        ("PRAGMA application_id = 7", "not a workspace"),
        ("DROP TABLE votes", "table votes"),
        ("DELETE FROM items", "missing"),
        ("UPDATE scores SET per_item = '{'", "cannot be read"),
        ("UPDATE runs SET take = 5", "do not give its id"),
        ("UPDATE votes SET unit = 'u0'", "cannot hold the vote"),
        ("UPDATE votes SET answer = 'maybe' WHERE answer = 'yes' AND human", "cannot hold the vote 'maybe'"),
        ("UPDATE scores SET value = 99.9 WHERE name = 'rouge_l'", "stored as 99.9, but its items give"),
        ("UPDATE scores SET value = 'high' WHERE name = 'rouge_l'", "a value in the table scores is not of the type"),
        ("DELETE FROM samples WHERE item = (SELECT min(item) FROM samples)", "for which the run has no text"),
        ("UPDATE samples SET outcome = 'fine'", "a sample that it did not ask for"),
        ("UPDATE answers SET text = 'other'", "lacks one of its answers"),
        ("UPDATE answers SET params = '{'", "cannot be read"),
        ("UPDATE items SET refs = '[\"other\"]'", "other items"),
        ("UPDATE samples SET text = 'other' WHERE text != ''", "holds a text that run"),
        ("UPDATE studies SET design = '{}'", "is damaged"),
    ],
)
def test_a_store_that_was_edited_is_refused(merge, change, message):
    restore("store-format-2-scenario", Path("theirs/harness.sqlite"))
    query("theirs", change)
    assert message in merge(code=2)["error"]
    assert not Path("workspace").exists()


def test_a_wrong_name_is_refused(merge):
    Path("empty").mkdir()
    assert "has no harness.sqlite" in merge(source="empty", code=2)["error"]
    assert "nci-generations" in merge(source="absent", code=2)["error"]
