"""A model as judge. Every vote here is made up by a test."""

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
    assert cli(*command, "--dry-run").json["to_buy"] == 120
    good, bad = cli(*command).json["runs"]
    assert (good["judge"]["value"], bad["judge"]["value"], bad["unclear"]) == pytest.approx((290 / 3, 145 / 3, 2))
    cli(*command)
    assert len(server.requests) == 120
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
    assert [body.get("temperature") for body in server.requests] == [None] * 10 + [0] * 2


@pytest.mark.parametrize(("rate", "accuracy"), [(0.65, 0.9), (0.85, 0.9), (0.65, 0.5)])
def test_intervals_cover_the_truth_despite_a_biased_judge(rate, accuracy):
    result = simulate(rate, accuracy, trials=2000)
    assert 0.93 <= result.corrected_coverage <= 0.97
    assert 0.93 <= result.human_coverage <= 0.97
    assert result.votes_saved > (0.2 if accuracy > 0.5 else -0.03)
