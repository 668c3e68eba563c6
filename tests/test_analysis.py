import json
from pathlib import Path

import pytest

import harness
from tests.helpers import perfect, poor, read_csv, sql, write_csv
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import error, reply
from tests.sweeps import PRICE, by_seed_and_shots, grid


@pytest.fixture
def groups(cli, server):
    server.script = by_seed_and_shots
    return cli("sweep", grid(server, shots=[0, 3], seed=[0, 1], set=PRICE), "--json").json["groups"]


def test_the_frames_agree_with_the_scores(groups):
    runs, samples = harness.runs_frame(), harness.samples_frame()
    assert (len(runs), len(samples)) == (5, 30)
    models = runs[runs.model == "openai:m"]
    assert models.groupby("shots").rouge_l.mean().tolist() == pytest.approx(
        [group["scores"]["rouge_l"]["mean"] for group in groups]
    )
    assert (models.seed.tolist(), models.cost_usd.sum()) == ([0, 1, 0, 1], pytest.approx(24 * 0.016))
    means = samples.groupby(["run", "input"]).rouge_l.mean().groupby("run").mean()
    assert means[runs.run].tolist() == pytest.approx(runs.rouge_l.tolist())
    assert harness.samples_frame(groups[1]["group"]).shots.tolist() == [3] * 12
    assert harness.runs_frame(workspace="empty").empty


def test_samples_have_the_users_columns_both_texts_and_failures(server):
    rows = [("dog bed", "bed for dogs", "purpose", "x"), ("oak desk", "desk of oak", "material", "y")]
    data = write_csv("mine.csv", rows, ("compound", "paraphrase", "relation", "seed"))
    server.script = lambda body: error(400) if len(server.requests) == 1 else reply("Answer: bed for dogs")
    result = harness.run(
        "nci", "openai:m", data=data, shots=0, samples=2, base_url=server.url, concurrency=1, metrics="rouge_l"
    )
    frame = harness.samples_frame(result)
    assert frame.outcome.tolist() == ["failed", "ok", "ok", "ok"]
    assert frame.rouge_l.fillna(-1).tolist() == [-1, 100, 0, 0]
    assert frame.loc[1, ["raw", "text", "relation"]].tolist() == ["Answer: bed for dogs", "bed for dogs", "purpose"]
    assert (frame.seed.tolist(), frame["column.seed"].tolist()) == ([0] * 4, list("xxyy"))
    assert harness.runs_frame(result).cost_usd.isna().all()


def test_votes_are_in_the_frames_and_in_show(cli, study):
    cli("annotate", "export", "main", "--output", "sheet.csv")
    sheet = read_csv("sheet.csv")
    for person in ("a", "b", "c"):
        filled = [{**row, "answer": "no" if "number" in row["paraphrase"] or person == "c" else "yes"} for row in sheet]
        write_csv("filled.csv", [row.values() for row in filled], filled[0])
        cli("annotate", "import", "main", "filled.csv", "--annotator", person)
    voted = harness.samples_frame(["good", "bad"]).dropna(subset="human")
    assert voted.groupby("name")[["votes_yes", "votes_no", "human"]].mean().to_numpy().tolist() == [
        [0, 3, 0],
        [2, 1, 100],
    ]
    assert harness.runs_frame(["good", "bad"]).human.tolist() == [100, 0]
    shown = cli("show", "good", "--by", "head", "--worst", 2, "--json").json
    assert shown["worst"]["metric"] == "human"
    assert {each["scores"]["human"]["value"] for each in shown["by"]["groups"] if "human" in each["scores"]} == {100}


def test_worst_lists_the_lowest_items_first(cli, scored):
    first = harness.load_compounds("starter").items[3]
    scored("mixed", lambda item, index: (poor if item == first else perfect)(item, index))
    worst = cli("show", "mixed", "--worst", 2, "--metric", "rouge_l", "--json").json["worst"]["items"]
    assert (worst[0]["input"], worst[0]["texts"][0], worst[1]["score"]) == (first.input, poor(first, 0), 100)
    assert first.references[0] in cli("show", "mixed", "--worst", 1).out
    assert "It has meteor" in cli("show", "mixed", "--worst", 1, "--metric", "bleu", code=2).err


def test_show_takes_a_group(cli, groups):
    shown = cli("show", groups[1]["group"], "--by", "head", "--worst", 6, "--json").json
    assert shown["scores"] == groups[1]["scores"]
    worst = shown["worst"]["items"]
    assert sum(item["score"] for item in worst) / 6 == pytest.approx(shown["scores"]["rouge_l"]["mean"])
    assert len(worst[0]["texts"]) == 2
    assert groups[1]["runs"][1] in cli("show", groups[1]["group"]).out


def test_list_shows_what_differs_and_filters(cli, groups):
    table = cli("list").out
    assert "seed 1, 3 examples" in table
    assert "selector" not in table

    def listed(*filters):
        return [run["run"] for run in cli("list", *filters, "--json").json["runs"]]

    assert listed("--where", "shots=3") == groups[1]["runs"]
    assert listed("--model", "openai", "--where", "seed=1.0", "--where", "shots=0,3") == [g["runs"][1] for g in groups]
    assert listed("--task", "ncc") == []
    assert "no run has this setting" in cli("list", "--where", "shot=3", code=2).err


def test_export_takes_several_runs(cli, groups):
    done = cli("export", groups[0]["group"], groups[1]["runs"][0], "--output", "all.csv", "--json").json
    rows = read_csv("all.csv")
    assert done["runs"] == [*groups[0]["runs"], groups[1]["runs"][0]] == list(dict.fromkeys(r["run"] for r in rows))
    assert (len(rows), rows[-1]["shots"], rows[6]["seed"]) == (18, "3", "1")
    cli("export", *groups[0]["runs"], "--output", "all.jsonl")
    cli("export", groups[0]["runs"][1], "--output", "one.jsonl")
    assert Path("all.jsonl").read_text().splitlines()[6:] == Path("one.jsonl").read_text().splitlines()


def test_hide_and_rename_delete_nothing_and_outlast_a_repeat(cli, server, groups):
    before, (hidden, kept) = sql("SELECT * FROM answers"), groups[0]["runs"]
    cli("hide", hidden)
    cli("rename", groups[1]["group"], "=three shots")
    cli("sweep", "grid.toml")
    assert (sql("SELECT * FROM answers"), len(server.requests)) == (before, 24)
    listed = cli("list", "--json").json
    assert (listed["hidden"], [run["name"] for run in listed["runs"]].count("=three shots")) == (1, 2)
    assert hidden not in {*harness.runs_frame().run, *harness.samples_frame().run}
    assert hidden not in json.dumps(cli("report", "--output", "site", "--json").json)
    assert harness.load_run("openai:m").id == kept
    assert harness.load_run(hidden).complete
    assert len(cli("list", "--all", "--json").json["runs"]) == 5
    cli("hide", groups[0]["group"], "--undo")
    assert cli("list", "--json").json["hidden"] == 0


def test_a_bad_name_or_run_changes_nothing(cli, groups):
    first, second = groups[0]["runs"]
    for name in (" ", "two\nlines", second):
        cli("rename", first, name, code=2)
    cli("hide", first, "absent", code=2)
    assert sql("SELECT DISTINCT name, hidden FROM runs WHERE model = 'openai:m'") == [("openai:m", 0)]


def test_a_rename_outlasts_a_sweep_that_names_its_runs_and_reaches_every_seed(cli, server):
    [group] = cli("sweep", grid(server, seed=[0, 1, 2], shots=2, name="{shots}-shot"), "--json").json["groups"]
    cli("hide", group["runs"][2])
    cli("rename", "2-shot", "best")
    cli("sweep", grid(server, seed=[0, 1, 2, 3], shots=2, name="{shots}-shot"))
    assert sql("SELECT name FROM runs WHERE model = 'openai:m'") == [("best",)] * 4


def test_settings_go_by_the_names_that_were_typed_and_a_judges_credit_is_a_number(cli, ask, server):
    server.script = lambda body: (
        reply("yes" if body["seed"] % 2 else "no") if body["model"] == "j" else server.usual(body)
    )
    run = ask("--limit", 8, "--samples", 1, "--set", "max_tokens=20", "--judge", "openai:j").json
    assert [each["run"] for each in cli("list", "--where", "max_tokens=20", "--json").json["runs"]] == [run["run"]]
    samples = harness.samples_frame(run["run"])
    assert (set(samples.max_tokens), samples.judge.mean()) == ({20}, run["scores"]["judge"]["value"])
