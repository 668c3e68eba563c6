"""Chinese compounds."""

import re

import pytest

import harness
from tests.helpers import write_csv
from tests.scripted import question, reply


@pytest.mark.parametrize("task", ["nci", "ncc"])
def test_chinese_from_a_users_file(ask, server, task):
    write_csv("mine.csv", [("布鞋", "布做成的鞋")])
    server.script = lambda body: reply("用布做的鞋")
    run = ask("--task", task, "--data", "mine.csv", "--metrics", "meteor,rouge_l", "--verify").json
    assert all(re.search("[\u4e00-\u9fff]", message["content"]) for message in server.requests[0]["messages"])
    assert question(server.requests[0]) == "布鞋是什么意思？"
    assert (run["scores"]["rouge_l"]["value"], run["scores"]["meteor"]["value"]) == pytest.approx((80, 75))
    assert all("tok:char|lang:zh" in score["signature"] for score in run["scores"].values())
    assert harness.load_run(run["baselines"]["baseline:template"]["run"]).outputs[0][1][0] == "布的鞋"


@pytest.mark.slow
def test_chinese_bertscore():
    result = harness.run("nci", "baseline:frequent", data="starter-zh", metrics="bertscore", verify=True)
    assert "bert-base-chinese@" in result.scores["bertscore"].signature
    assert "layer:8" in result.scores["bertscore"].signature
    assert 60 < result.scores["bertscore"].value < 100
