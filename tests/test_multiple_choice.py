"""Choosing among options, by letter and by likelihood."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
import torch

from tests.helpers import loaded, texts
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import question, reply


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


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "google/flan-t5-small"])
def test_likelihoods_equal_a_plain_forward_pass(name):
    model = loaded(name)
    prompt = model.encode("Q: what is a wood box?\nA:")
    endings = model.tokenizer([" a box", " box that is made of wood"], add_special_tokens=False)["input_ids"]
    expected = []
    for ending in endings:
        inputs, labels = (prompt, ending) if model.seq2seq else (prompt + ending, [-100] * len(prompt) + ending)
        loss = model.network(input_ids=torch.tensor([inputs]), labels=torch.tensor([labels])).loss
        expected.append(-loss.item() * len(ending))
    found = model.log_likelihoods([(prompt, ending) for ending in endings])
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


def test_a_limit_on_sorted_data_draws_a_fixed_and_even_sample(ask):
    entries = [
        {"compound": f"thing{n} box", "correct": {"label": f"R{n // 10}", "paraphrase": "a"}, "incorrect": []}
        for n in range(60)
    ]
    Path("sorted.json").write_text(json.dumps(entries))
    task = ("--task", "relations", "--data", "sorted.json", "--metrics", "accuracy")
    drawn = ask(*task, "--limit", 12)
    assert sorted(int(name.removeprefix("thing").split()[0]) // 10 for name in texts(drawn)) == sorted([*range(6)] * 2)
    assert drawn.json["run"] == ask(*task, "--limit", 12, "--limit-seed", 0).json["run"]
    assert drawn.json["provenance"]["limit_seed"] == 0
    assert texts(drawn).keys() < texts(ask(*task, "--limit", 20, "--limit-seed", 0, "--seed", 1)).keys()
    assert texts(drawn).keys() != texts(ask(*task, "--limit", 12, "--limit-seed", 1)).keys()
    assert "needs --limit" in ask(*task, "--limit-seed", 0, code=2).err
