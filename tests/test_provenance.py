"""What a run records of where it came from."""

import shutil

import pytest

from tests.helpers import ROOT


def test_a_run_records_what_it_takes_to_repeat_it(ask, cli):
    shown = cli("show", ask("--seed", 7, "--name", "mine").json["run"][:6], "--json").json
    assert shown["settings"]["seed"] == 7
    assert "{input}" in shown["settings"]["prompt"]
    assert len(shown["provenance"]["data_files"]["test.csv"]) == 64
    assert len(shown["provenance"]["example_files"]["train.csv"]) == 64
    assert {"openai", "nc-harness", "python"} <= shown["provenance"]["versions"].keys()
    assert [run["name"] for run in cli("list", "--json").json["runs"]] == ["mine", "baseline:template"]
    assert "model-written" in cli("show", "mine").out
    assert "no run 'theirs'" in cli("show", "theirs", code=2).err


@pytest.mark.parametrize("order", [("starter", "copy.csv"), ("copy.csv", "starter")])
def test_a_copy_of_the_data_neither_renames_it_nor_loses_its_note(ask, cli, order):
    shutil.copy(ROOT / "corpora/starter/test.csv", "copy.csv")
    first, second = (ask("--data", data, "--shots", 0, "--samples", 1).json for data in order)
    assert first["run"] == second["run"]
    for run in (first["run"], first["baselines"]["baseline:template"]["run"]):
        shown = cli("show", run, "--json").json
        assert (shown["data"], shown["provenance"]["data_files"]) == (order[0], first["provenance"]["data_files"])
        assert "model-written" in shown["provenance"]["data_note"]


def test_a_copy_of_the_prompt_or_the_examples_renames_neither(ask):
    shutil.copy(ROOT / "prompts/chat.txt", "mine.txt")
    shutil.copy(ROOT / "corpora/starter/train.csv", "mine.csv")
    first = ask("--limit", 1).json
    second = ask("--limit", 1, "--prompt", "mine.txt", "--set", "examples=mine.csv").json
    assert (second["run"], second["provenance"]) == (first["run"], first["provenance"])
