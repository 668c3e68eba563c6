"""The metric `meaning`, on its real models. The paraphrases here are model-written."""

from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pytest

import harness
from harness import load_compounds
from harness.local import measuring
from harness.metrics.meaning import NLI, _chances_of_being_best, nli_network
from tests.helpers import perfect, poor, write_csv
from tests.reports import unsaved_figures  # noqa: F401

DEV = {"data": "starter", "split": "dev"}
RIGHT = "shed in which bicycles are parked"
ABSENT = {"meaning.nli": "empty"}


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def one_cache(isolated, cache, monkeypatch):
    monkeypatch.setenv("HARNESS_CACHE", str(cache))


def score(rows, name="mine.csv", metrics="meaning", **settings):
    return harness.score("nci", write_csv(name, rows), metrics=metrics, **(settings or DEV))


def values(result, name="meaning"):
    matches = result.scores[name].matches
    return {
        text: value for item, texts in result.outputs for text, (value, _) in zip(texts, matches[item.id], strict=True)
    }


@pytest.mark.slow
def test_right_paraphrases_score_high_in_any_style_and_nothing_else_does():
    right = [RIGHT, "A bicycle shed is a small building in which people store their bikes.", "a shed for bicycles"]
    right.append("bicycle storing shed")
    others = [
        "shed in which bicycles are never parked",
        "shed, bicycles, storing, parking, keeping",
        "storing kept bicycles shed parking",
        f"{RIGHT}, or a shed that eats bicycles",
        "shed made of, used for, found in or caused by bicycles",
        "bicycles that are kept in a shed",
        "shed that has some connection to bicycles",
        "a typical bicycle shed",
        "shed of bicycle",
        "bicycle shed",
        "",
    ]
    result = score([("bicycle shed", text) for text in (*right, *others)])
    meaning, entailment, specificity = (values(result, name) for name in ("meaning", "entailment", "specificity"))
    assert min(meaning[text] for text in right) > 80
    assert {text: meaning[text] for text in others if not 0 <= meaning[text] < 15} == {}
    assert meaning["shed of bicycle"] == meaning[""] == 0
    assert meaning == pytest.approx({text: entailment[text] * specificity[text] / 100 for text in meaning})
    assert result.to_json()["scores"]["meaning"]["only_listing_words"] == 3


@pytest.mark.slow
def test_a_list_without_commas_scores_low_on_average_over_all_its_orders():
    orders = permutations(["parking", "shed", "kept", "storing", "bicycles"])
    meaning = values(score([("bicycle shed", " ".join(order)) for order in orders]))
    assert len(meaning) == 120
    assert np.mean(list(meaning.values())) < 15


@pytest.mark.slow
@pytest.mark.xfail(strict=True, raises=AssertionError, reason="This order reads too much like a phrase, and gets 95.")
def test_a_list_that_happens_to_read_well_scores_low():
    text = "parking shed kept storing bicycles"
    assert values(score([("bicycle shed", text)]))[text] < 15


@pytest.mark.slow
def test_a_plain_answer_that_people_wrote_is_right_whatever_the_other_compounds_mean():
    write_csv("own.csv", [("car part", "part that is used in cars"), ("car part", "part of the car")])
    rows = [("car part", text) for text in ("Part of a car.", "parts used in a car", "component of a vehicle")]
    alone = values(score(rows, data="own.csv"))
    assert (alone["Part of a car."], alone["parts used in a car"]) == (100, 100)
    assert alone["component of a vehicle"] > 80
    same_relation = [(f"{noun} part", f"part of a {noun}") for noun in "ship bus van tram jet boat cart bike".split()]
    write_csv("more.csv", [("car part", "part of the car"), ("car part", "part that is used in cars"), *same_relation])
    assert values(score(rows, data="more.csv")) == alone


@pytest.mark.slow
@pytest.mark.parametrize("words", [1, 20, 200])
def test_the_shortcut_through_deberta_changes_no_value(words):
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    pair = ("shed for bicycles", "shed " + "old " * words)
    network = AutoModelForSequenceClassification.from_pretrained(NLI)
    with torch.inference_mode():
        logits = network(**AutoTokenizer.from_pretrained(NLI)(*pair, return_tensors="pt")).logits[0]
    position = network.config.label2id
    expected = float(logits[position["entailment"]] - logits[position["contradiction"]])
    assert nli_network(NLI, "cpu").measure([("a", "b"), pair])[1].values[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_a_value_depends_on_neither_the_limit_nor_the_batch_nor_the_cache(monkeypatch):
    rows = [
        (item.input, f"{item.meta['head']} that holds {item.meta['modifier']}") for item in load_compounds(**DEV).items
    ]
    whole = values(score([*rows, ("bicycle shed", RIGHT)]))
    monkeypatch.setenv("HARNESS_CACHE", "another")
    monkeypatch.setattr(measuring, "_BATCH_TOKENS", measuring.MOST_TOKENS)
    part = values(score([("bicycle shed", RIGHT), rows[0]], **DEV, limit=2, workspace="elsewhere"))
    assert part == pytest.approx({text: whole[text] for text in part}, abs=1e-3)

    monkeypatch.setattr(measuring.MeasuringNetwork, "_compute", None)
    again = score([("bicycle shed", RIGHT)], "other.csv", **DEV, limit=2, workspace="third")
    assert values(again)[RIGHT] == part[RIGHT]


@pytest.mark.slow
def test_one_compound_is_enough():
    write_csv("one.csv", [("olive oil", "oil pressed from olives"), ("moon dust", "")])
    result = score([("olive oil", "oil extracted from olives"), ("olive oil", "oil of olives")], data="one.csv")
    found = values(result)
    assert found["oil extracted from olives"] > 60 and found["oil of olives"] == 0


@pytest.mark.slow
def test_a_text_that_is_too_long_is_counted():
    assert (
        score([("bicycle shed", "shed in which people park their bicycles " + "so " * 300)])
        .scores["meaning"]
        .counts["too_long"]
        == 1
    )


def test_closeness_is_the_expected_best_of_a_draw():
    cosines = np.array([0.9, 0.7, 0.4, 0.3, 0.1])
    expected = [np.mean([max(draw) for draw in combinations(cosines, size)]) for size in range(1, 6)]
    assert cosines @ _chances_of_being_best(5) == pytest.approx(expected)


def test_without_its_models_the_other_metrics_are_stored_with_a_warning():
    Path("empty").mkdir()
    rows = [(item.input, perfect(item, 0)) for item in load_compounds(**DEV).items]
    result = score(rows, metrics="meaning,rouge_l", **DEV, options=ABSENT)
    assert result.complete and result.scores["rouge_l"].value == 100 and "meaning" not in result.scores
    warning = result.warnings[-1]
    assert f"harness rescore {result.id} --metrics meaning" in warning and "empty" in warning
    with pytest.raises(harness.HarnessError, match="empty"):
        harness.rescore(result, metrics="meaning", options=ABSENT)


def test_data_without_references_needs_no_model_and_says_how_to_get_a_score(ask):
    run = ask("--task", "ncc", "--limit", 2, "--metrics", "meaning", "--set", "meaning.nli=nowhere/none").json
    assert (run["scores"], run["warnings"]) == ({}, [])
    assert f"harness rescore {run['run']} --judge local" in run["hint"]


@pytest.mark.slow
def test_meaning_leads_the_ranking_and_a_run_without_it_has_no_rank(cli):
    items = load_compounds(**DEV).items
    for name, write, metrics in (
        ("old", perfect, "meteor"),
        ("poor", poor, "meteor,meaning"),
        ("good", perfect, "entailment"),
    ):
        score([(item.input, write(item, 0)) for item in items], f"{name}.csv", metrics)
    [table] = harness.write_report("site").tables
    assert list(table["signatures"])[:3] == ["meaning", "entailment", "specificity"]
    rows = {row["name"].removeprefix("file:"): row for row in table["rows"]}
    assert (rows["good.csv"]["rank"], rows["good.csv"]["ranked_by"], rows["good.csv"]["not_above_baseline"]) == (
        1,
        "meaning",
        [],
    )
    assert (rows["old.csv"]["rank"], rows["old.csv"]["ranked_by"]) == (None, None)
    compared = harness.compare("file:good.csv", "file:poor.csv", metrics=["meaning"])
    assert list(compared.metrics) == ["meaning", "entailment", "specificity"]
    shown = cli("show", "file:poor.csv").out
    assert shown.index("meaning") < shown.index("specificity") < shown.index("meteor")


@pytest.mark.slow
def test_the_targets_on_real_answers(shared):
    found = harness.validate(metrics="meaning").scorers["meaning"]
    assert found.separation.auc >= 0.9
    gaps = {system: each["score"] - each["labelled"] for system, each in found.systems.items()}
    assert gaps.pop("HEAD used for MODIFIER") <= 15
    assert len(gaps) == 5 and max(map(abs, gaps.values())) <= 12
    say_nothing = ("echo", "constant", "prepositions", "several_readings", "negation", "topic_words")
    assert max(found.cheats[system] for system in say_nothing) < 15


GERMAN = [("Apfel Kuchen", "Kuchen aus Äpfeln"), ("Hunde Kuchen", "Kuchen für Hunde")]
FRENCH = [("cuisine table", "table pour la cuisine"), ("tomate sauce", "sauce faite avec des tomates")]


@pytest.mark.parametrize(("rows", "language"), [(GERMAN, "de"), (FRENCH, "fr")])
def test_no_score_that_reads_only_english_is_computed_on_another_language(rows, language):
    write_csv("gold.csv", rows)
    result = score(rows, metrics="meaning,bertscore,rouge_l", data="gold.csv")
    assert set(result.scores) == {"rouge_l", "rouge_l_coverage"}
    assert (
        sum(
            f"reads only English, and this data seems to be in another language ({language})" in warning
            for warning in result.warnings
        )
        == 2
    )
    with pytest.raises(harness.InputError, match="reads only English"):
        harness.rescore(result, metrics="semeval_nonisomorphic")
    write_csv("novel.csv", [(compound, "") for compound, _ in rows])
    for run in (result, harness.score("ncc", "mine.csv", data="novel.csv")):
        with pytest.raises(harness.InputError, match="the local judge reads only English"):
            harness.judge(run, "local")
