"""From the values of pairs to a run's scores."""

import pytest

from harness import HarnessError, Item, Options, paraphrase_figures
from harness.metrics.rouge_l import RougeL
from harness.metrics.scorer import MetricScorer, verify
from tests.helpers import write_csv
from tests.pairs import METEOR, ROUGE, values


def test_compounds_weigh_the_same():
    assert values([(Item("a", ("x",)), ["x"]), (Item("b", ("x",)), ["y", "z", "w"])])["rouge_l"] == 50


def test_best_match_and_coverage_with_any_counts_in_any_order():
    references = ("a b", "c d", "c d", "e f")
    expected = {"rouge_l": 75, "rouge_l_coverage": 50}
    assert values([(Item("i", references), ["a b", "c x"])]) == expected
    assert values([(Item("i", references[::-1]), ["c x", "a b"] * 5)]) == expected


def test_each_metric_takes_its_own_best_reference():
    outputs = [(item := Item("i", ("cats dogs", "cat bird fish")), ["cat dog"])]
    assert MetricScorer(METEOR).score_run(outputs)["meteor"].matches[item.id][0][1] == 0
    assert MetricScorer(ROUGE).score_run(outputs)["rouge_l"].matches[item.id][0][1] == 1


def test_verify_catches_a_wrong_fast_path():
    class Wrong(RougeL):
        def matrices(self, groups):
            return (matrix * 0.999 for matrix in super().matrices(groups))

    outputs = [(Item("i", ("a b",)), ["a"])]
    assert verify(ROUGE, outputs).pairs == 1
    with pytest.raises(HarnessError, match="differs from its library"):
        verify(Wrong(Options()), outputs)


def test_reference_free_figures():
    texts = ["box for berries", "A berry box.", "a berry box", "container"]
    assert paraphrase_figures([(Item("berry box"), texts)]) == {
        "both_nouns": 75,
        "echo": 50,
        "distinct": 75,
        "words": 2.5,
    }


def test_items_without_references_are_left_out_of_scores_and_named(cli):
    write_csv("mine.csv", [("olive oil", "oil of olive"), ("moon dust", "")])
    run = cli(
        "run",
        "--task",
        "nci",
        "--data",
        "mine.csv",
        "--model",
        "baseline:template",
        "--metrics",
        "rouge_l",
        "--json",
    )
    assert (run.json["scores"]["rouge_l"]["value"], run.json["scores"]["rouge_l"]["items"]) == (100, 1)
    assert "1 item has no references" in run.err
