"""METEOR and ROUGE-L equal the libraries that define them."""

import gzip
import json
import random
import shutil
import unicodedata
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from harness import load_compounds
from harness.data import wordnet
from tests.helpers import spawn, write_csv
from tests.pairs import METEOR, ROUGE, WORDS, assert_equals_library, fast

SENTENCE = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)


LONG = st.lists(st.sampled_from(WORDS[:20]), min_size=60, max_size=70).map(" ".join)


ASCII = st.text(st.characters(codec="ascii"), max_size=25)


def sides(text):
    return st.lists(text, min_size=1, max_size=4)


@settings(max_examples=300)
@given(sides(SENTENCE | ASCII | st.text(max_size=12) | LONG), sides(SENTENCE | ASCII | LONG))
@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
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


def verified_with_nltk_data(folder, monkeypatch):
    """What --verify says of METEOR in a process that looks for nltk's data in this folder alone."""
    monkeypatch.setenv("NLTK_DATA", str(folder))
    monkeypatch.setenv("HOME", str(folder))
    write_csv("data.csv", [("race car", "car for races")])
    predictions = write_csv("mine.csv", [("race car", "auto for races")])
    command = ("score", "--task", "nci", "--data", "data.csv", "--metrics", "meteor", "--verify")
    out, err = spawn(*command, "--predictions", predictions).communicate()
    assert "Verified meteor" in out, err
    return out


@pytest.mark.slow
def test_verify_says_that_it_is_circular_for_synonyms_without_nltks_wordnet(tmp_path, monkeypatch):
    assert "the check is circular for synonyms" in verified_with_nltk_data(tmp_path, monkeypatch)


@pytest.mark.slow
def test_verify_has_no_caveat_with_nltks_wordnet(shared, tmp_path, monkeypatch):
    (tmp_path / "corpora").mkdir(mode=0o755)
    for source in (shared / "nltk_data/corpora").glob("*.zip"):
        Path(shutil.copy(source, tmp_path / "corpora")).chmod(0o644)
    assert "circular" not in verified_with_nltk_data(tmp_path, monkeypatch)
