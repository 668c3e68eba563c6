"""Closed compounds, other languages and contexts in the probes and in the searches of a corpus."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness import Embedder, InputError, Item, Options, Span, compound_parts, load_ratings
from harness.core.plugins import load_any_task
from tests.helpers import read_csv, write_csv
from tests.tiny import tiny_folder, tiny_tokenizer
from tests.vectors import plain, write_vectors

RATED = ("compound", "modifier", "head", "rating")
GERMAN = [
    ("Apfelkuchen", "Apfel", "Kuchen", 6),
    ("Hundekuchen", "Hund", "Kuchen", 4),
    ("Schulbuch", "Schule", "Buch", 5),
    ("Schokoladenkrokodil", "Schokolade", "Krokodil", 3),
    ("Straßenbahn", "Straße", "Bahn", 4.5),
    ("Ärztekammer", "Arzt", "Kammer", 2),
    ("Ohrwurm", "Ohr", "Wurm", 1),
]
SENTENCE = {"sentence": "Das Wort ist {}."}


def rated(compound, modifier, head):
    return load_ratings(write_csv("one.csv", [(compound, modifier, head, 1)], RATED)).items[0]


def loaded(task, data, split="test", **options):
    return load_any_task(task, Options(options)).load(str(data), split)


@pytest.fixture
def model():
    """It has a token for each byte, one that straddles Hunde|kuchen, and one for all of Ohrwurm."""
    return f"hf:{tiny_folder('bert', 'AutoModel', tokenizer=tiny_tokenizer(plain=('dek', 'Ohrwurm')))}"


@pytest.mark.parametrize(
    ("compound", "modifier", "head", "written"),
    [
        ("Sunflower", "", "flower", ("Sun", "flower")),
        ("Hundekuchen", "Hund", "Kuchen", ("Hunde", "kuchen")),
        ("Schulbuch", "Schule", "Buch", ("Schul", "buch")),
        ("Ärztekammer", "Arzt", "Kammer", ("Ärzte", "kammer")),
        ("Hundehaare", "Hund", "Haar", ("Hunde", "haare")),
        ("capostazione", "stazione", "capo", ("stazione", "capo")),
        ("steel soup pot", "steel", "soup pot", ("steel", "soup pot")),
    ],
)
def test_a_compound_keeps_its_spelling_and_its_stated_parts(compound, modifier, head, written):
    item = rated(compound, modifier, head)
    assert (item.input, compound_parts(item)) == (compound, (modifier or written[0], head))
    assert compound_parts(item, written=True) == written


def test_parts_that_the_spaces_show_leave_the_id_alone_and_missing_parts_are_refused():
    assert rated("Olive Oil", "Olive", "oil").id == Item("olive oil", meta={"compound": 1.0}).id
    with pytest.raises(InputError, match=r"line 2: 'sunflower' has no .* Add the columns modifier and head"):
        rated("sunflower", "", "")
    with pytest.raises(InputError, match="line 2: 'sunflower' is not its modifier followed by its head"):
        rated("sunflower", "moon", "flower")


def test_static_vectors_are_those_of_the_stated_parts_under_any_names():
    random = np.random.default_rng(0)
    vectors = {word: random.normal(size=4) for row in GERMAN for word in row[:3]}
    unit = {word: vector / np.linalg.norm(vector) for word, vector in vectors.items()}
    expected = [unit[c] @ (unit[m] + unit[h]) / np.linalg.norm(unit[m] + unit[h]) for c, m, h, _ in GERMAN]
    for names, read in ((("left", "right"), {}), (("a", "b"), {"compound": "a,b"})):
        data = write_csv("de.csv", GERMAN, ("Compound", *names, "rating"))
        result = harness.run("compositionality", write_vectors(vectors), data=data, read=read, workspace=names[0])
        found = [value for value, _ in result.scores["compound_spearman"].per_item.values()]
        assert sorted(found) == pytest.approx(sorted(expected), abs=1e-5)


def test_no_token_counts_for_both_parts_and_the_rest_is_counted(model):
    data = write_csv("de.csv", GERMAN, RATED)
    embedder = Embedder(model, [], language="de", **SENTENCE)
    cuts = [embedder.parts(embedder.neutral(item.input), item) for item in load_ratings(data).items]
    assert [cut and [part.text for part in cut] for cut in (*cuts[:3], cuts[-1])] == [
        ["Apfel", "kuchen"],
        ["Hundek", "uchen"],
        ["Schul", "buch"],
        None,
    ]
    plural = embedder.parts(Span("Two Butterflies.", 4, 15), rated("butterfly", "butter", "fly"))
    assert [part.text for part in plural] == ["Butter", "flies"]
    result = harness.run("compositionality", model, data=data, corpus="none", options=SENTENCE)
    assert result.scores["compound_spearman"].counts == {"left_out": 1}
    assert (result.details["not_cut"], result.details["cut_inexactly"]) == (["Ohrwurm"], ["Hundekuchen"])
    assert "sentence:Das Wort ist {}." in result.scores["compound_spearman"].signature


def test_nothing_english_is_applied_unasked(model):
    data = write_csv("de.csv", GERMAN, RATED)
    with pytest.raises(InputError, match=r"default corpus is English.*--corpus"):
        harness.run("tre", model, data=data, limit=1)
    with pytest.raises(InputError, match="--set sentence="):
        harness.run("perturbation", model, data=data)
    with pytest.raises(InputError, match=r"one \{\} for the phrase"):
        harness.run("perturbation", model, data=data, options={"sentence": "Das ist es."})
    Path("c.txt").write_text("Der Duft des Apfelkuchens war schön.\nDer Apfelkuchen war noch warm.\n")
    for language, count in (("en", 2), ("de", 1)):
        embedder = Embedder(model, "c.txt", language=language)
        assert len(embedder.contexts(["Apfelkuchen"], plural=True)["Apfelkuchen"]) == count
        assert embedder.frequencies(["Apfelkuchen"]) == {"Apfelkuchen": count}


def test_edits_keep_a_compound_as_it_is_written():
    module = sys.modules[type(load_any_task("perturbation", Options())).__module__]
    pair, other = (module.Pair.of(rated(*row[:3])) for row in GERMAN[1:3])
    assert (pair.text, pair.with_head_of(other).text) == ("Hundekuchen", "Hundebuch")
    assert [pair.edited(edit, ["neu"]) for edit in ("insert", "repeat", "delete", "swap")] == [
        ["Hundeneukuchen"],
        ["Hundehundekuchen", "Hundekuchenkuchen"],
        ["Hund", "Kuchen"],
        ["Kuchenhund"],
    ]
    assert module.Pair.of(rated("stone-wall", "", "")).text == "stone-wall"


def test_a_context_makes_another_item_and_english_training_items_are_not_borrowed(model):
    rows = [("Hundekuchen", "Hund", "Kuchen", "purpose", context, "test") for context in ("Für Bello.", "")]
    data = write_csv("r.csv", rows, (*RATED[:3], "relation", "context", "split"))
    items = loaded("relation-classes", data).items
    assert [(item.input, item.context) for item in items] == [("Hundekuchen", "Für Bello."), ("Hundekuchen", "")]
    rows = [("heiß", "Temperatur", "Gespräch", "no", context) for context in ("Wir stritten über Äpfel.", "Später.")]
    data = write_csv("a.csv", rows, ("adjective", "attribute", "noun", "label", "context"))
    items = loaded("attributes", data, statement="{noun}: {adjective} nennt die {attribute}").items
    assert [item.input for item in items] == ["Gespräch: heiß nennt die Temperatur"] * 2
    with pytest.raises(InputError, match=r"training items are English.*column split"):
        harness.run("attributes", model, data=data)


def test_novel_looks_up_a_compound_once_and_keeps_its_contexts():
    rows = [(*GERMAN[1][:3], "Bello frisst."), (*GERMAN[1][:3], "Er ist süß."), (*GERMAN[2][:3], "Sie liest.")]
    write_csv("c.csv", [*rows, (*GERMAN[4][:3], "Sie fährt.")], (*RATED[:3], "context"))
    Path("text.txt").write_text("Ein Schul-Buch, Hundekuchens, STRASSENBAHN und Straßenbahn.\n")
    novel = harness.find_novel("c.csv", corpus="text.txt", output="out.csv", workers=1)
    assert {hit.compound: hit.count for hit in novel.hits} == {"Straßenbahn": 2, "Schulbuch": 1}
    assert (novel.searched, novel.left_out.duplicates) == (3, 0)
    assert [tuple(row.values()) for row in read_csv("out.csv")] == rows[:2]
    assert "only English plurals are known" in novel.warnings[-1]


def test_tables_in_memory_are_read_as_files_are():
    assert (
        load_ratings(pd.DataFrame(GERMAN, columns=RATED)).hash == load_ratings(write_csv("d.csv", GERMAN, RATED)).hash
    )
    Path("text.txt").write_text("The moon soup was cold.\n")
    for ngrams in (["moon soup"], pd.DataFrame({"ngram": ["moon soup"]})):
        assert harness.count_overlap(corpus="text.txt", ngrams=ngrams, workers=1).counts == [("moon soup", 1)]
    assert harness.find_novel(["moon soup", "velvet anchor"], corpus="text.txt", workers=1).absent == ["velvet anchor"]


@pytest.mark.slow
def test_a_german_compound_is_cut_as_transformers_cuts_it():
    name = "google-bert/bert-base-multilingual-cased"
    embedder, item = Embedder(name, [], language="de", **SENTENCE), rated(*GERMAN[2][:3])
    tokens = plain(name, "Das Wort ist Schulbuch.")[4:-2]
    found = embedder.vectors(embedder.parts(embedder.neutral(item.input), item))
    np.testing.assert_allclose(found, [tokens[:-1].mean(axis=0), tokens[-1]], atol=1e-4)
