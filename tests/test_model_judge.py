"""A model as judge. Every vote here is made up by a test."""

import json
from itertools import count
from pathlib import Path

import pytest

from benchmarks.simulate_intervals import simulate
from tests.scripted import question, reply
from tests.voting import honest, status, vote


def test_a_judge_is_cached_labelled_and_never_human(cli, server, study):
    def lenient(body):
        text = question(body)
        return reply("Hard to say" if "bee sting" in text else "No." if "number 0" in text else "**Yes**")

    server.script = lenient
    command = ("annotate", "judge", "good", "bad", "--model", "openai:j", "--base-url", server.url, "--json")
    assert cli(*command, "--dry-run").json["to_buy"] == 148  # 28 are for the template, as the baseline
    good, bad = cli(*command).json["runs"]
    assert (good["judge"]["value"], bad["judge"]["value"], bad["unclear"]) == (100, 50, 2)
    assert good["judge"]["items"] == 29
    cli(*command)
    assert len(server.requests) == 148
    assert status(cli)["votes"]["cast"] == 0
    assert "human" not in cli("report", "--output", "site", "--json").json["tables"][0]["signatures"]
    assert "Judge (model-labelled)" in Path("site/index.html").read_text()

    vote(cli, honest)
    judge = next(run["judge"] for run in status(cli)["runs"] if run["name"] == "bad")
    assert 0 < judge["agreement"] < 1
    assert judge["corrected"]["value"] == 0 < judge["corrected"]["high"] < 50

    server.script = lambda body: reply("yes or no")
    assert "neither yes nor no" in cli(*command, "--set", "temperature=0", code=1).err


def test_run_with_a_judge(ask, server):
    server.script = lambda body: reply("yes" if body["model"] == "j" else "a thing")
    run = ask("--task", "ncc", "--limit", 2, "--judge", "openai:j", "--set", "judge.temperature=0").json
    assert run["scores"]["judge"]["value"] == 100
    assert [body.get("temperature") for body in server.requests] == [None] * 10 + [0] * 4


@pytest.mark.parametrize(("rate", "accuracy"), [(0.65, 0.9), (0.85, 0.9), (0.65, 0.5)])
@pytest.mark.slow
def test_intervals_cover_the_truth_despite_a_biased_judge(rate, accuracy):
    result = simulate(rate, accuracy, trials=2000)
    assert 0.93 <= result.corrected_coverage <= 0.97
    assert 0.93 <= result.human_coverage <= 0.97
    assert result.votes_saved > (0.2 if accuracy > 0.5 else -0.03)


def judged(cli, server, *runs, model="j", more=()):
    return cli("annotate", "judge", *runs, "--model", f"openai:{model}", "--base-url", server.url, "--json", *more)


@pytest.mark.parametrize(
    ("rejection", "unclear"), [(reply("It names one noun only, so no."), 0), (reply("It names one", "length"), 30)]
)
def test_a_rejection_counts_only_if_the_judge_gave_it(cli, server, study, rejection, unclear):
    server.script = lambda body: rejection if "number 0" in question(body) else reply("Yes")
    [run] = judged(cli, server, "bad").json["runs"]
    assert (run["judge"]["value"], run["judge"]["unclear"]) == (100 if unclear else 50, unclear)
    cli("report", "--output", "site")
    tables = [path.read_text() for path in Path("site").glob("nci-starter-test.*")]
    shown = [cli("show", "bad").out, cli("list").out, Path("site/index.html").read_text()]
    assert [f"{unclear} unclear" in text for text in shown] == [bool(unclear)] * 3
    assert all("judge_unclear" in text or ("30 unclear" in text) == bool(unclear) for text in tables)
    cli("export", "bad", "--output", "out.jsonl")
    first = json.loads(Path("out.jsonl").read_text().splitlines()[0])["judge"]
    assert first == {"verdict": "unclear" if unclear else "no", "raw": rejection[1]["choices"][0]["message"]["content"]}
    assert judged(cli, server, "bad", more=("--set", "reader=first-line")).json["runs"][0]["unclear"] == 30
    assert len(server.requests) == 90 + 2 * unclear


def test_each_judge_has_a_column_and_is_named(cli, server, study):
    server.script = lambda body: reply("no" if body["model"] == "strict" and "number 0" in question(body) else "yes")
    judged(cli, server, "good", "bad", model="strict")
    judged(cli, server, "bad", model="lenient")
    vote(cli, honest)
    report = cli("report", "--output", "site", "--json").json
    [on_board] = [row["scores"]["judge"] for row in report["tables"][0]["rows"] if row["name"] == "bad"]
    [in_study] = [run["judge"] for run in report["sections"][f"human-{study['study']}"]["runs"] if run["name"] == "bad"]
    assert on_board["value"] == in_study["value"] == 50
    page = Path("site/index.html").read_text()
    assert "The judge is openai:strict" in page and "The model judge openai:strict" in page
    assert "The judge is openai:lenient" in page and "The model judge openai:lenient" not in page


def test_an_unclear_verdict_costs_an_item_but_no_seed_and_no_test(cli, server):
    def script(body):
        if body["model"] != "j":
            return reply(f"thing {body['seed']} at {body['temperature']}")
        return reply("Hard to say" if next(replies) % 25 == 0 else "yes" if "at 0.5" in question(body) else "no")

    replies, server.script = count(1), script
    Path("grid.toml").write_text(
        f'task = "ncc"\ndata = "starter"\nmodel = "openai:m"\nbase_url = "{server.url}"\njudge = "openai:j"\n'
        'samples = 1\nshots = 0\nseed = [0, 1]\nname = "t{temperature}"\n[set]\ntemperature = [0.5, 1.5]\n'
    )
    [effect] = cli("sweep", "grid.toml", "--json").json["effects"]
    assert effect["scores"]["judge"]["difference"] == -100 and 15 <= effect["scores"]["judge"]["items"] < 20
    compared = cli("compare", "t0.5", "t1.5", "--json").json["metrics"]["judge"]
    assert (compared["difference"], compared["significant"], compared["sd_a"], compared["sd_b"]) == (100, True, 0, 0)
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    assert table["rows"][1]["against_best"]["significant"]
