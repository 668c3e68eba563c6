"""`harness rescore` adds scores to stored runs, from the workspace alone."""

from pathlib import Path

import pytest

import harness
from tests.helpers import perfect, poor, sql, write_csv
from tests.scripted import error, question, reply

TASK = """
from harness import Dataset, Item, Task


class Echo(Task):
    name = "echo"
    metrics = ("exact_match",)
    samples, shots = 1, 0

    def load(self, data, split):
        return Dataset.of("words", split, [Item("left", ("left",)), Item("right", ("to the right",))])


TASK = Echo
"""


def values(run):
    return {name: score["value"] for name, score in run["scores"].items()}


def test_a_metric_is_added_to_the_run_and_equals_that_of_a_new_run(ask, cli, server):
    server.script = lambda body: reply(f"flour made from {body['seed'] % 3} acorns")
    first = ask("--samples", 2).json
    expected = ask("--samples", 2, "--metrics", "rouge_l,meteor", "--workspace", "other").json
    sent = len(server.requests)

    [again] = cli("rescore", first["run"], "--metrics", "meteor", "--json").json["runs"]
    assert len(server.requests) == sent
    assert again.keys() == first.keys()
    assert (again["run"], again["bought"]["requests"]) == (first["run"], 0)
    assert again["scores"] == expected["scores"]
    assert again["baselines"] == expected["baselines"]
    assert cli("show", first["run"], "--json").json["scores"] == expected["scores"]
    assert len(cli("list", "--json").json["runs"]) == 2


def test_it_needs_neither_the_task_nor_the_data_nor_the_model(cli, server):
    Path("echo.py").write_text(TASK)
    server.script = lambda body: reply("left" if "left" in question(body) else "right")
    run = cli("run", "--task", "echo.py", "--model", "openai:m", "--base-url", server.url, "--limit", 2, "--json").json
    Path("echo.py").unlink()
    server.script = lambda body: error(500)
    [again] = cli("rescore", run["run"], "--metrics", "rouge_l", "--json").json["runs"]
    assert values(again) == {"exact_match": 50, "rouge_l": 75, "rouge_l_coverage": 75}
    assert len(server.requests) == 2


def test_several_runs_are_scored_in_the_order_given(cli, scored):
    scored("good", perfect, metrics="none")
    scored("bad", poor, metrics="none")
    bad, good = cli("rescore", "bad", "good", "--metrics", "exact_match", "--json").json["runs"]
    assert [(run["name"], values(run)) for run in (bad, good)] == [
        ("bad", {"exact_match": 0}),
        ("good", {"exact_match": 100}),
    ]


def test_without_metrics_a_run_keeps_its_own_or_gets_the_tasks(cli, scored, server):
    before = scored("good", perfect, metrics="rouge_l")
    assert cli("rescore", "good", "--json").json["runs"][0]["scores"] == before["scores"]

    Path("echo.py").write_text(TASK)
    command = ("run", "--task", "echo.py", "--model", "openai:m", "--base-url", server.url, "--name", "bare")
    cli(*command, "--metrics", "none")
    assert values(cli("rescore", "bare", "--json").json["runs"][0]) == {"exact_match": 0}


def test_only_a_judge_sends_requests_and_only_once(ask, cli, server):
    server.script = lambda body: reply(f"thing {len(server.requests)}")
    run = ask("--task", "ncc", "--limit", 2, "--samples", 2, "--concurrency", 1).json["run"]
    server.script = lambda body: reply("no" if "thing 1" in question(body) else "yes")
    command = (
        "rescore",
        run,
        "--judge",
        "openai:j",
        "--base-url",
        server.url,
        "--set",
        "judge.temperature=0",
        "--json",
    )
    [first], [second] = cli(*command).json["runs"], cli(*command).json["runs"]
    assert values(first) == values(second) == {"judge": 75}
    assert [each["judge"]["bought"]["requests"] for each in (first, second)] == [6, 0]
    assert [(body["model"], body["temperature"]) for body in server.requests[4:]] == [("j", 0)] * 6


def test_a_second_judge_is_announced_and_compare_says_which_one_it_took(cli, scored, server):
    scored("good", perfect, samples=1, metrics="none")
    scored("bad", poor, samples=1, metrics="none")
    server.script = lambda body: reply("yes" if body["model"] == "kind" else "no")
    cli("rescore", "good", "bad", "--judge", "openai:kind", "--base-url", server.url)
    second = cli("rescore", "good", "--judge", "openai:harsh", "--base-url", server.url, "--json")
    assert (values(second.json["runs"][0]), "judge now has the signature" in second.err) == ({"judge": 0}, True)
    compared = cli("compare", "good", "bad", "--json")
    assert compared.json["metrics"]["judge"]["a"] == 100
    assert "gives a newer judge score for good" in compared.err


def test_a_metric_that_goes_past_its_scale_is_flagged(cli, scored):
    scored("good", perfect, metrics="none")
    Path("percent.py").write_text(
        "from harness import Metric\n"
        "class Percent(Metric):\n"
        "    name = signature = 'percent'\n"
        "    def pair(self, output, reference): return 50\n"
        "METRIC = Percent\n"
    )
    assert "percent is 5000, on a scale that ends at 100" in cli("rescore", "good", "--metrics", "percent.py").err


def test_an_incomplete_run_is_scored_as_far_as_it_goes_and_says_so(ask, cli, server):
    server.script = lambda body: error(400) if "acorn" in question(body).split() else reply("x")
    run = ask("--limit", 3, "--samples", 1, code=1).json["run"]
    [again] = cli("rescore", run, "--metrics", "meteor", "--json", code=1).json["runs"]
    assert (again["complete"], again["scores"]["meteor"]["items"]) == (False, 2)

    server.script = lambda body: reply("x")
    finished = ask("--limit", 3, "--samples", 1).json
    assert any("meteor" in warning and "harness rescore" in warning for warning in finished["warnings"])
    assert {name: score["items"] for name, score in finished["scores"].items()} == {"rouge_l": 3, "rouge_l_coverage": 3}


def test_a_metric_that_cannot_apply_says_why(cli, scored):
    scored("novel", lambda item, index: "a thing", task="ncc")
    assert "since no item has references" in cli("rescore", "novel", "--metrics", "meteor").err


def test_chinese_keeps_its_tokens(cli):
    write_csv("data.csv", [("布鞋", "用布做的鞋")])
    score = (
        "score",
        "--task",
        "nci",
        "--data",
        "data.csv",
        "--predictions",
        write_csv("mine.csv", [("布鞋", "布做的鞋")]),
    )
    expected = cli(*score, "--metrics", "meteor", "--workspace", "other", "--json").json["scores"]
    run = cli(*score, "--metrics", "none", "--json").json["run"]
    assert cli("rescore", run, "--metrics", "meteor", "--json").json["runs"][0]["scores"] == expected
    assert "lang:zh" in expected["meteor"]["signature"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("absent", "--metrics", "meteor"), "no run 'absent'"),
        (("--metrics", "meteor,metor"), "unknown metric 'metor'"),
        (("--metrics", "meteor", "--set", "temperature=0"), "temperature"),
        (("--metrics", "meteor", "--set", "reader=best"), "first-line"),
        (("--metrics", "meteor", "--set", "reader=whole"), "scored as they are"),
        (("--metrics", "meteor", "--base-url", "http://127.0.0.1:1/v1"), "needs --judge"),
        (("--metrics", "meteor", "--set", "judge.shots=2"), "needs --judge"),
        (("--metrics", "meteor", "--judge", "baseline:template"), "cannot judge"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_stored(cli, scored, arguments, message):
    scored("good", perfect, metrics="rouge_l")
    before = sql("SELECT * FROM scores")
    assert message in cli("rescore", "good", *arguments, code=2).err
    assert sql("SELECT * FROM scores") == before
    assert "meteor" not in harness.load_run("good").scores
