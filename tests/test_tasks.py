"""Multiple choice, parsing, the original SemEval release, and Chinese."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
import torch

import harness
from harness import Options, load_compounds
from harness.core.plugins import load_task
from harness.reading.letters import chosen
from harness.training.splits import split_data
from tests.helpers import write_csv
from tests.scripted import question, reply
from tests.test_local_models import loaded


@pytest.fixture
def choices():
    def entry(modifier, head, label, right, *wrong):
        options = [{"label": "X", "paraphrase": f" {head} {relation} {modifier}"} for relation in wrong]
        correct = {"label": label, "paraphrase": f"{head} {right} {modifier}"}
        return {"compound": f"{modifier} {head}", "correct": correct, "incorrect": options}

    entries = [entry(noun, "box", "MATERIAL", "made of", "zq zq", "xj xj") for noun in ("wood", "steel", "paper")]
    entries.append(entry("shoes", "box", "PURPOSE", "for", "zq zq", "xj xj"))
    Path("choices.json").write_text(json.dumps(entries))
    return ("--task", "relations", "--data", "choices.json", "--metrics", "accuracy")


def test_an_api_chooses_by_letter_among_stripped_shuffled_options(ask, cli, server, choices):
    def pick(body):
        found = re.search(r"^([A-C])\. box made of", question(body), re.MULTILINE)
        return reply(f"({found[1]})" if found else "A box is a container")

    server.script = pick
    *_, run = (ask(*choices, "--seed", seed).json for seed in range(6))
    assert (run["scores"]["accuracy"]["value"], list(run["scores"]), run["counts"]["empty"]) == (75, ["accuracy"], 1)
    assert run["details"]["by_relation"] == {
        "MATERIAL": {"items": 3, "accuracy": 100},
        "PURPOSE": {"items": 1, "accuracy": 0},
    }
    assert (run["details"]["majority_relation"], run["details"]["chance"]) == (75, pytest.approx(100 / 3))
    assert not any("  " in question(body) for body in server.requests)
    assert len(Counter(pick(body)[1]["choices"][0]["message"]["content"] for body in server.requests)) == 4

    ask()
    report = cli("report", "--output", "site", "--json").json
    assert "relations-choices-json-test-beside-nci-starter-test.md" in report["files"]
    assert "PURPOSE" in Path("site/index.html").read_text()


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("B", "y"),
        ("b.", "y"),
        ("**B**", "y"),
        ("The answer is B", "y"),
        ("B. y", "y"),
        ("答案是B。", "y"),
        ("Y", "y"),
        ("A thing", ""),
        ("I think", ""),
        ("I'm unsure", ""),
        ("C", ""),
        ("", ""),
    ],
)
def test_reading_a_choice(answer, expected):
    assert chosen(answer, ["x", "y"]) == expected


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "google/flan-t5-small"])
def test_likelihoods_equal_a_plain_forward_pass(name):
    from harness.models.decoding import Decoder, Sampling

    model = loaded(name)
    prompt = model.encode("Q: what is a wood box?\nA:")
    endings = model.tokenizer([" a box", " box that is made of wood"], add_special_tokens=False)["input_ids"]
    expected = []
    for ending in endings:
        inputs, labels = (prompt, ending) if model.seq2seq else (prompt + ending, [-100] * len(prompt) + ending)
        loss = model.network(input_ids=torch.tensor([inputs]), labels=torch.tensor([labels])).loss
        expected.append(-loss.item() * len(ending))
    found = Decoder(model.network, model.tokenizer, Sampling(0, 1, 0), bool).log_likelihoods(prompt, endings)
    assert found == pytest.approx(expected, abs=1e-3)


def test_a_local_model_chooses_by_likelihood_whatever_the_seed(cli, choices):
    first, second = (
        cli("run", *choices, "--model", "distilbert/distilgpt2", "--json", "--seed", n).json for n in (0, 1)
    )
    assert (first["scores"]["accuracy"]["value"], first["bought"]["requests"], second["bought"]["requests"]) == (
        100,
        4,
        0,
    )


def test_sizes_of_the_real_sets(shared):
    def size(task, data, split="test"):
        items = load_task(task, Options()).load(data, split).items
        return len(items), sum(len(item.references) for item in items)

    assert [size("relations", f"relations-{language}")[0] for language in ("en", "zh")] == [668, 176]
    assert [size("nci", "semeval2013", split) for split in ("train", "test")] == [(174, 4256), (181, 8190)]
    assert [size("scan", data)[1] for data in ("jump", "length")] == [7706, 3920]
    assert size("cogs", "cogs") == (3000, 3000)


def test_nothing_leaks_into_examples_or_training(shared):
    nci, test = load_task("nci", Options()), {item.input for item in load_compounds("semeval2013").items}
    splits = split_data(nci, "semeval2013", 0)
    assert len(nci.training_data("semeval2013").items) == 174 - 33
    assert not test & {item.input for item in (*nci.training_data("semeval2013").items, *splits.train, *splits.dev)}
    scan = split_data(load_task("scan", Options()), "jump", 0)
    assert [len(item.references) for item in scan.train if "jump" in item.input] == [1467]
    assert len(scan.dev) == 200


def test_cogs_by_case_from_a_file(ask, server):
    Path("gen.tsv").write_text(
        '"Hi" .\thi ( x _ 1 )\tquoted\nA cat .\tcat ( x _ 1 )\tplain\nA dog .\tdog ( x _ 1 )\tplain\n'
    )
    server.script = lambda body: reply("cat  ( x _ 1 )\n")
    run = ask("--task", "cogs", "--data", "gen.tsv", "--metrics", "exact_match", "--shots", 0).json
    assert run["details"]["by_case"] == {"plain": {"items": 2, "accuracy": 50}, "quoted": {"items": 1, "accuracy": 0}}


def test_scan_from_a_file(ask, server):
    Path("mine.txt").write_text("IN: walk twice OUT: I_WALK I_WALK\nIN: run OUT: I_RUN\n")
    server.script = lambda body: reply("I_RUN")
    command = ("--task", "scan", "--data", "mine.txt", "--metrics", "exact_match", "--shots", 0)
    assert ask(*command).json["scores"]["exact_match"]["value"] == 50
    Path("mine.txt").write_text("IN: run OUT: I_RUN\nwalk\n")
    assert "mine.txt, line 2" in ask(*command, code=2).err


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
