"""The scores on the authors' data equal those of the reference libraries."""

import json

import pytest


def check_expected(cli, shared, metrics, tolerance):
    expected = json.loads((shared / "expected/scores.json").read_text())
    predictions = shared / "expected/predictions.csv"
    run = cli("score", "--task", "nci", "--predictions", predictions, "--metrics", metrics, "--verify", "--json").json
    template = run["baselines"]["baseline:template"]
    assert len(run["scores"]) == 2 * len(metrics.split(","))
    for name in run["scores"]:
        assert run["scores"][name]["value"] == pytest.approx(expected["predictions.csv"][name], abs=tolerance)
        assert template["scores"][name]["value"] == pytest.approx(expected["baseline:template"][name], abs=tolerance)


def test_lexical_scores_on_the_authors_data(cli, shared):
    check_expected(cli, shared, "meteor,rouge_l", 1e-7)


@pytest.mark.slow
def test_bertscore_on_the_authors_data(cli, shared):
    check_expected(cli, shared, "bertscore", 1e-3)
