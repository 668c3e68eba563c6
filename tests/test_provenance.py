"""What a run records of where it came from."""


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
