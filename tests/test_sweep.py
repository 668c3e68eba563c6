import gc
import statistics
from pathlib import Path

import pytest

import harness
from tests.helpers import ROOT, free_port, sql
from tests.released.scenario import write_inputs
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import Scripted, error
from tests.sweeps import PRICE, by_seed_and_shots, grid


def test_a_grid_gives_the_runs_of_the_same_commands_and_resumes(cli, server, ask):
    server.script = by_seed_and_shots
    file = grid(server, shots=[0, 3], seed=[0, 1, 2], set={"temperature": [0, 0.7]})
    swept = cli("sweep", file, "--json").json
    assert len(server.requests) == 12 * 6
    settings = [(group["settings"]["shots"], group["settings"]["temperature"]) for group in swept["groups"]]
    assert settings == [(0, 0), (0, 0.7), (3, 0), (3, 0.7)]

    group, same = swept["groups"][3], ("--limit", 6, "--samples", 1, "--shots", 3, "--set", "temperature=0.7")
    runs = [ask(*same, "--seed", seed).json for seed in range(3)]
    values = [run["scores"]["rouge_l"]["value"] for run in runs]
    score = group["scores"]["rouge_l"]
    assert (group["task"], group["model"], group["runs"]) == ("nci", "openai:m", [run["run"] for run in runs])
    assert score["mean"] == pytest.approx(statistics.mean(values))
    assert score["sd"] == pytest.approx(statistics.stdev(values))
    assert score["sd"] > 0
    assert score["low"] < score["mean"] < score["high"]

    again = cli("sweep", file, "--json").json
    assert (again["groups"], again["effects"]) == (swept["groups"], swept["effects"])
    assert len(server.requests) == 12 * 6
    assert group["group"] in cli("sweep", file).out


def test_a_model_has_its_own_address_key_and_settings(cli, server, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "secret-of-the-other")
    with Scripted() as other:
        table = {"name": "openai:o", "base_url": f"{other.url}?key=secret-in-url", "api_key_env": "OTHER_KEY"}
        table |= {"shots": 2, "set": {"extra.stop": [["a", "b"]], "extra.style": {"x": 1}}}
        done = cli("sweep", grid(server, model=["openai:m", table], shots=[0, 1]), "--json")
    assert [(group["model"], group["settings"]["shots"]) for group in done.json["groups"]] == [
        ("openai:m", 0),
        ("openai:m", 1),
        ("openai:o", 2),
    ]
    assert {headers["Authorization"] for headers in other.headers} == {"Bearer secret-of-the-other"}
    assert "secret" not in str(server.headers) + done.out + done.err
    assert (other.requests[0]["stop"], other.requests[0]["style"]) == (["a", "b"], {"x": 1})


def test_a_baseline_takes_none_of_the_axes_and_runs_once(cli, server):
    models = ["baseline:frequent", "openai:m"]
    done = cli("sweep", grid(server, model=models, seed=[0, 1], set={"temperature": [0, 1], **PRICE}), "--json")
    baseline, *others = done.json["groups"]
    assert (len(baseline["runs"]), baseline["scores"]["rouge_l"]["sd"], baseline["cost"]["usd"]) == (1, None, 0)
    assert "temperature" not in baseline["settings"]
    assert [len(group["runs"]) for group in others] == [2, 2]
    assert "`temperature` is left out" in done.err


def test_a_failing_model_does_not_stop_the_others(cli, server):
    server.script = lambda body: error(404, "no such model") if body["model"] == "gone" else server.usual(body)
    dead = {"name": "openai:dead", "base_url": f"http://127.0.0.1:{free_port()}/v1", "shots": 0}
    file = grid(server, model=["openai:gone", dead, "openai:m"], shots=[0, 1, 2, 3, 4], seed=[0, 1], concurrency=1)
    done = cli("sweep", file, "--json", code=1).json
    assert [group["complete"] for group in done["groups"]] == [False] * 6 + [True] * 5
    assert "does not serve gone" in done["groups"][4]["error"]
    assert done["groups"][0]["scores"] == {}
    assert sum(body["model"] == "gone" for body in server.requests) == 3

    server.script, bought = server.usual, len(server.requests)
    done = cli("sweep", file, code=1)
    assert len(server.requests) - bought == 10 * 6
    assert "1 of the 11 groups are incomplete" in done.err


def test_an_incomplete_seed_has_no_part_in_the_mean(cli, server):
    file = grid(server, seed=[0, 1], concurrency=1)
    server.script = lambda body: error(400) if len(server.requests) == 9 else server.usual(body)
    [group] = cli("sweep", file, "--json", code=1).json["groups"]
    assert (group["seeds"], len(group["incomplete_runs"]), group["counts"]["failed"]) == ([0], 1, 1)
    assert group["scores"]["rouge_l"]["mean"] == harness.load_run(group["runs"][0]).scores["rouge_l"].value


@pytest.mark.parametrize(
    ("keys", "line", "cause"),
    [
        ({"shot": 3}, 8, "Did you mean `shots`"),
        ({"temperature": 1}, 8, "belongs in the table `set`"),
        ({"seed": [0, "1"]}, 8, "`seed` takes a whole number"),
        ({"seed": True}, 8, "`seed` takes a whole number"),
        ({"seed": []}, 8, "empty list"),
        ({"shots": [0, -1]}, 8, "must be at least 0"),
        ({"task": ["nci", "nic"]}, 1, "unknown task"),
        ({"prompt": ["chat", "none.txt"]}, 8, "none.txt"),
        ({"metrics": "rouge"}, 5, "unknown metric"),
        ({"data": ["starter", "absent.csv"]}, 2, "absent.csv"),
        ({"set": {"temprature": 1}}, 8, "no such setting"),
        ({"set": {"temperature": [1, "hot"]}}, 8, "expected a number"),
        ({"set": {"seed": [0, 1]}}, 8, "Move it above"),
        ({"model": ["openai:m", {"base_url": "x"}]}, 6, "needs a `name`"),
        ({"model": ["openai:m", {"name": "openai:k", "api_key_env": "NOT_SET"}]}, 6, "NOT_SET is not set"),
        ({"model": ["openai:m", {"name": "baseline:template", "set": {"top_p": 1}}]}, 6, "no such setting"),
        ({"judge": "gpt-4o", "set": {"judge.base_url": "https://api.openai.com/v1"}}, 8, "OPENAI_API_KEY"),
        ({"name": "{shots}-shot"}, 8, "has only"),
        ({"fresh": True}, 8, "must resume"),
        ({"max_cost": 1}, None, "needs a price"),
        ({"model": None}, None, "`model` is missing"),
        ({"seed": list(range(100)), "shots": list(range(100))}, None, "the limit is 2,000"),
    ],
)
def test_the_whole_file_is_checked_before_anything_is_bought(cli, server, keys, line, cause):
    refused = cli("sweep", grid(server, **keys), code=2).err
    assert cause in refused
    assert f"grid.toml, line {line}:" in refused if line else "grid.toml" in refused
    assert not server.requests
    assert not Path("workspace").exists()


def test_a_file_is_read_as_editors_save_it(cli, server):
    text = Path(grid(server, limit_seed=1)).read_text().replace("limit_seed", "limit-seed") + "# café\n"
    plans = []
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        Path("grid.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        plans.append(cli("sweep", "grid.toml", "--dry-run", "--json").json)
    assert plans[0] == plans[1] == plans[2]
    Path("grid.toml").write_text('task = "nci"\nmodel = gpt\n')
    assert "line 2" in cli("sweep", "grid.toml", code=2).err


def test_a_plugin_and_a_metric_are_loaded_once(cli, server):
    note = "open('loads', 'a').write('{} ')"
    Path("model.py").write_text(
        f"import harness\nclass MODEL(harness.Model):\n    def load(self): {note.format('model')}\n"
        "    def generate(self, requests): return [harness.Reply(str(r.params['seed'])) for r in requests]\n"
    )
    Path("metric.py").write_text(
        "import harness\nclass METRIC(harness.Metric):\n    name = signature = 'own'\n"
        f"    def __init__(self, options): {note.format('metric')}\n    def pair(self, a, b): return 0.5\n"
    )
    file = grid(
        server, model="model.py", base_url=None, metrics="metric.py", shots=[0, 2], seed=[0, 1], split=["test", "dev"]
    )
    assert len(harness.sweep(file).results) == 8
    assert sorted(Path("loads").read_text().split()) == ["metric", "model"]


def test_a_plugin_that_crashes_does_not_stop_the_others(cli, server):
    Path("model.py").write_text("import harness\nclass MODEL(harness.Model):\n    def generate(self, r): 1 / 0\n")
    broken, sound = cli("sweep", grid(server, model=["model.py", "openai:m"]), "--json", code=1).json["groups"]
    assert "ZeroDivisionError" in broken["error"]
    assert sound["complete"]


def test_the_dry_run_stores_nothing_and_counts_shared_requests_once(cli, server):
    file = grid(server, samples=[1, 2], set=PRICE)
    plan = cli("sweep", file, "--dry-run", "--json").json
    assert [group["requests"]["to_buy"] for group in plan["groups"]] == [6, 12]
    assert plan["cost"]["requests"] == 12
    assert not Path("workspace").exists()
    done = cli("sweep", file, "--json").json
    assert [group["runs"] for group in done["groups"]] == [group["runs"] for group in plan["groups"]]
    assert done["cost"]["usd"] == done["spent"]["usd"] == pytest.approx(12 * 0.016)
    again = cli("sweep", file, "--json").json
    assert (again["cost"], again["spent"]["usd"]) == (done["cost"], 0)


def test_the_cap_holds_for_the_whole_sweep_and_free_runs_still_finish(cli, server):
    options = {"price.input": 0, "price.output": 1000, "max_tokens": 3}
    file = grid(server, model=["openai:m", "baseline:frequent"], seed=[0, 1, 2], set=options, max_cost=100)
    done = cli("sweep", file, "--max-cost", 0.025, "--json", code=1).json
    assert len(server.requests) == 8 == sql("SELECT count(*) FROM answers")[0][0]
    assert "--max-cost 0.025 is reached" in done["error"]
    assert [(len(group["runs"]), group["complete"]) for group in done["groups"]] == [(1, False), (1, True)]
    assert cli("sweep", file, "--json").json["spent"]["usd"] == pytest.approx(10 * 0.003)
    assert len(server.requests) == 18


def test_the_papers_file_has_its_protocol(cli, shared):
    plan = cli("sweep", ROOT / "sweeps/coil-shwartz-2023.toml", "--dry-run", "--json").json
    references = sum(len(item.references) for item in harness.load_compounds("nci").items)
    assert [(each["task"], each["requests"]["to_buy"]) for each in plan["groups"]] == [
        ("nci", references),
        ("ncc", 525),
    ]
    assert 0 < plan["cost"]["likely_usd"] < plan["cost"]["ceiling_usd"]


def test_probes_are_swept_and_pooled_too(cli, server):
    write_inputs()
    plain = dict.fromkeys(("data", "limit", "samples", "metrics", "base_url"))
    file = grid(server, task="lengths.py", model="encoder", seed=[0, 1], **plain)
    assert cli("sweep", file, "--dry-run", "--json").json["cost"]["likely_usd"] == 0
    [group] = cli("sweep", file, "--json").json["groups"]
    [row] = harness.write_report("site").tables[0]["rows"]
    assert group["scores"]
    assert (row["seeds"], row["scores"]) == ([0, 1], group["scores"])
    assert "does not apply to the probe" in cli("sweep", grid(server, task="lengths.py", model="encoder"), code=2).err


@pytest.mark.slow
def test_a_local_models_weights_are_loaded_once_and_freed_before_the_next(cli, server, monkeypatch):
    from harness.local import checkpoints, model

    gc.collect()
    load, held, before = checkpoints.load_network, [], len(model._NETWORKS)
    monkeypatch.setattr(checkpoints, "load_network", lambda *given: held.append(len(model._NETWORKS)) or load(*given))
    models, settings = ["hf:distilbert/distilgpt2", "hf:google/flan-t5-small"], {"temperature": [0, 1], "max_tokens": 4}
    file = grid(server, task=["nci", "ncc"], model=models, base_url=None, limit=2, shots=1, seed=[0, 1], set=settings)
    swept = cli("sweep", file, "--json").json
    assert (len(swept["groups"]), swept["cost"]["usd"], held) == (8, 0, [before] * 2)


def test_an_address_is_shown_without_its_key(cli, server):
    url = server.url.replace("//", "//ann:hunter22@") + "?key=secret-in-url"
    [group] = cli("sweep", grid(server, base_url=url), "--dry-run", "--json").json["groups"]
    assert group["settings"]["base_url"] == server.url


def test_list_and_the_report_name_the_prompt_in_which_two_runs_differ(cli, server):
    cli("sweep", grid(server, prompt=["chat", "paper"]))
    cli("report", "--output", "site")
    listed, table = cli("list").out, Path("site/nci-starter-test-unranked.md").read_text()
    assert all(f"prompt “{name}”" in listed and f"prompt “{name}”" in table for name in ("chat", "paper"))
