"""The fast paths equal the libraries that define them."""

import gzip
import json
import random
import shutil
import unicodedata
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import HarnessError, Item, Options, load_compounds, paraphrase_figures
from harness.data import wordnet
from harness.metrics.aggregation import score_outputs, verify
from harness.metrics.bertscore import BertScore
from harness.metrics.meteor import Meteor
from harness.metrics.rouge_l import RougeL
from tests.helpers import ROOT, spawn, write_csv

METEOR, ROUGE = Meteor(Options()), RougeL(Options())
WORDS = (
    "oil Oil oils made make making from of the a car auto automobile cars big large dog hound get go went "
    "good well can't cannot Gonna wanna someone's well-known -- - x_y 3.5 , . ( ) \" '' ? ice_cream men man"
).split()
SENTENCE = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)
LONG = st.lists(st.sampled_from(WORDS[:20]), min_size=60, max_size=70).map(" ".join)
ASCII = st.text(st.characters(codec="ascii"), max_size=25)


def sides(text):
    return st.lists(text, min_size=1, max_size=4)


def fast(metric, output, reference):
    return next(iter(metric.matrices([([output], [reference])])))[0, 0]


def assert_equals_library(metric, outputs, references):
    expected = [[metric.pair(output, reference) for reference in references] for output in outputs]
    [matrix] = metric.matrices([(outputs, references)])
    np.testing.assert_allclose(matrix, expected, rtol=0, atol=metric.tolerance)


@settings(max_examples=300)
@given(sides(SENTENCE | ASCII | st.text(max_size=12) | LONG), sides(SENTENCE | ASCII | LONG))
def test_meteor_equals_nltk(outputs, references):
    assert_equals_library(METEOR, outputs, references)


@settings(max_examples=300)
@given(sides(SENTENCE | ASCII | LONG), sides(SENTENCE | ASCII | LONG))
def test_rouge_equals_rouge_score(outputs, references):
    assert_equals_library(ROUGE, outputs, references)


def test_meteor_keeps_nltks_quirks():
    assert fast(METEOR, "olive oil", "olive oil") == 0.9375
    assert fast(METEOR, "car", "auto") == 0.5
    assert fast(METEOR, "car", "automobile") == 0
    assert fast(METEOR, "oil", "oil from olives") != fast(METEOR, "oil from olives", "oil")


def test_rouge_reads_other_alphabets():
    assert fast(ROUGE, "橄榄制成的油", "橄榄制成的油") == 1
    assert fast(ROUGE, "橄榄油", "油") == 0.5
    assert fast(ROUGE, "pâté", "pôté") == 0
    assert fast(ROUGE, "pâté de foie", unicodedata.normalize("NFD", "pâté de foie")) == 1


def test_wordnet_table_equals_nltks_wordnet(shared, tmp_path, monkeypatch):
    import nltk
    from nltk.corpus.reader import WordNetCorpusReader

    from scripts.build_wordnet import build

    source = shared / "nltk_data/corpora/wordnet.zip"
    assert build(source) == gzip.decompress(wordnet.TABLE.read_bytes())
    (tmp_path / "corpora").mkdir(mode=0o755)
    Path(shutil.copy(source, tmp_path / "corpora")).chmod(0o644)  # nltk refuses group-writable data
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    with warnings.catch_warnings(action="ignore"):
        theirs = WordNetCorpusReader(nltk.data.find("corpora/wordnet.zip/wordnet/"), None)
    rng = random.Random(0)
    words = [line.split("\t")[0] for line in rng.sample(wordnet._lines(), 3000)]
    for word in [
        *WORDS,
        *words,
        *(word + rng.choice(["s", "es", "ed", "ing", "er", "est"]) for word in words),
    ]:
        lemmas = {name for synset in theirs.synsets(word) for name in synset.lemma_names() if "_" not in name}
        assert wordnet.synonyms(word) == lemmas, word


def scored(outputs, metric=ROUGE):
    return {name: score.value for name, score in score_outputs(metric, outputs).items()}


def test_compounds_weigh_the_same():
    assert scored([(Item("a", ("x",)), ["x"]), (Item("b", ("x",)), ["y", "z", "w"])])["rouge_l"] == 50


def test_best_match_and_coverage_with_any_counts_in_any_order():
    references = ("a b", "c d", "c d", "e f")
    expected = {"rouge_l": 75, "rouge_l_coverage": 50}
    assert scored([(Item("i", references), ["a b", "c x"])]) == expected
    assert scored([(Item("i", references[::-1]), ["c x", "a b"] * 5)]) == expected


def test_each_metric_takes_its_own_best_reference():
    outputs = [(item := Item("i", ("cats dogs", "cat bird fish")), ["cat dog"])]
    assert score_outputs(METEOR, outputs)["meteor"].matches[item.id][0][1] == 0
    assert score_outputs(ROUGE, outputs)["rouge_l"].matches[item.id][0][1] == 1


def test_interval_agrees_with_scipy():
    from scipy.stats import bootstrap

    from harness.core.stats import make_score

    values = np.random.default_rng(1).uniform(0, 100, 110)
    ours = make_score({str(at): value for at, value in enumerate(values)}, "")
    theirs = bootstrap((values,), np.mean, method="percentile", rng=1).confidence_interval
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=0.3)


@pytest.fixture(scope="module")
def bert():
    return BertScore(Options({"bertscore.model": "roberta-base"}))


def test_bertscore_has_no_leading_space_and_says_so(bert):
    assert fast(bert, "oil made from olives", "oil extracted from olives") == pytest.approx(0.96341, abs=1e-5)
    assert "roberta-base@" in bert.signature
    assert "layer:10|idf:no|rescale:no|leading-space:no" in bert.signature


def test_bertscore_equals_the_library(bert):
    rng = random.Random(0)
    texts = [" ".join(rng.choices(WORDS, k=rng.randint(1, 12))) for _ in range(7)]
    assert_equals_library(bert, [*texts[:3], " padded ", "a </s> b", "橄榄油 🫒"], [*texts[3:], "two  spaces"])
    assert_equals_library(bert, ["oil " * 600], ["oil"])


def test_bertscore_runs_no_model_for_cached_texts(bert):
    outputs = [(Item("i", ("oil of olives", "oil")), ["olive oil"])]
    first = scored(outputs, bert)
    again = BertScore(Options({"bertscore.model": "roberta-base"}))
    assert scored(outputs, again) == first
    assert "_encoder" not in vars(again)


def test_blanks_score_zero(bert):
    for metric in (METEOR, ROUGE, bert):
        assert set(scored([(Item("i", ("oil",)), ["", " "])], metric).values()) == {0}
    assert scored([(Item("i", ("oil",)), ["", "oil"])], bert)["bertscore"] == pytest.approx(50, abs=1e-4)


def test_verify_catches_a_wrong_fast_path():
    class Wrong(RougeL):
        def matrices(self, groups):
            return (matrix * 0.999 for matrix in super().matrices(groups))

    outputs = [(Item("i", ("a b",)), ["a"])]
    assert verify(ROUGE, outputs).pairs == 1
    with pytest.raises(HarnessError, match="differs from its library"):
        verify(Wrong(Options()), outputs)


def test_two_processes_agree_without_network_or_nltk_data(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("NLTK_DATA", "nowhere")
    rows = [(item.input, f"a {item.meta['head']}, for {item.input}") for item in load_compounds("starter").items]
    command = ("score", "--task", "nci", "--data", "starter", "--metrics", "meteor,rouge_l", "--json")
    one = spawn(*command, "--predictions", write_csv("a.csv", rows), "--workspace", "a", "--verify")
    two = spawn(*command, "--predictions", write_csv("b.csv", rows[::-1]), "--workspace", "b")
    one, two = (json.loads(process.communicate()[0]) for process in (one, two))
    assert one["scores"] == two["scores"]
    assert one["verified"]["meteor"]["max_difference"] <= 1e-9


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


@pytest.mark.parametrize(
    ("options", "best"),
    [(("word_share.key=share",), 50), (("word_share.key=percent",), 50), (("word_share.key=error",), 50)],
)
def test_evaluate_metric_by_path_at_any_scale_and_direction(cli, options, best):
    name = f"evaluate:{ROOT}/tests/fixtures/word_share.py"
    write_csv("data.csv", [("a b", "x y"), ("a b", "z")])
    write_csv("out.csv", [("a b", "x q")])
    command = ("score", "--task", "nci", "--data", "data.csv", "--predictions", "out.csv", "--metrics", name)
    assert "word_share.key" in cli(*command, code=2).err
    scores = cli(*command, "--set", *options, "--json").json["scores"]
    assert scores[name]["value"] == best
    assert scores[f"{name}_coverage"]["value"] == (75 if "error" in options[0] else 25)


def test_reference_free_figures():
    texts = ["box for berries", "A berry box.", "a berry box", "container"]
    assert paraphrase_figures([(Item("berry box"), texts)]) == {
        "both_nouns": 75,
        "echo": 50,
        "distinct": 75,
        "words": 2.5,
    }
