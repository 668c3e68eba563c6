"""Files of static vectors: their formats, their training, and the probes that run on them."""

import bz2
import gzip
import json
import re
import sqlite3
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr

import harness
from harness import Embedder, InputError, Span
from harness.probes.static import read_vectors
from tests.helpers import write_csv
from tests.reports import unsaved_figures  # noqa: F401
from tests.vectors import BERT, write_vectors

WORDS = {"olive": [1, 0.5, 0], "oil": [0, -2, 0.25], "olive_oil": [3, 4, 5], "café": [1e-3, 7, -1]}
GLOVE = "".join(f"{word} {' '.join(map(str, numbers))}\n" for word, numbers in WORDS.items())
TEXT = "4 3\n" + GLOVE


def binary(end=b"\n"):
    return b"4 3\n" + b"".join(f"{w} ".encode() + np.float32(v).tobytes() + end for w, v in WORDS.items())


SAVED = {
    "word2vec.txt": TEXT.encode(),
    "glove.txt": GLOVE.encode(),
    "trailing-space.vec": TEXT.replace("\n", " \n").encode(),
    "windows.txt": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows-glove.txt": GLOVE.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs.tsv": GLOVE.replace(" ", "\t").encode(),
    "blank-lines.txt": ("\n" + TEXT.replace("\n", "\n\n")).encode(),
    "no-last-line-end.txt": TEXT.strip().encode(),
    "text-named-as-binary.bin": TEXT.encode(),
    "c-tool.bin": binary(),
    "gensim.bin": binary(b""),
    "binary-named-as-text.txt": binary(),
    "packed.bin.gz": gzip.compress(binary()),
    "packed.txt.bz2": bz2.compress(GLOVE.encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_to_save_a_file_gives_the_same_vectors(name):
    Path(name).write_bytes(SAVED[name])
    found = read_vectors(Path(name))
    assert (list(found.rows), found.warnings) == (list(WORDS), [])
    assert np.array_equal(found.vectors, np.float32(list(WORDS.values())))


@pytest.mark.parametrize(
    ("name", "how"),
    [("test_glove.txt", {"no_header": True}), ("lee_fasttext.vec", {}), ("euclidean_vectors.bin", {"binary": True})],
)
def test_other_peoples_files_are_read_as_gensim_reads_them(name, how):
    from gensim.models import KeyedVectors
    from gensim.test.utils import datapath

    expected, found = KeyedVectors.load_word2vec_format(datapath(name), **how), read_vectors(Path(datapath(name)))
    assert list(found.rows) == expected.index_to_key
    assert np.array_equal(found.vectors, expected.vectors)


def test_binary_files_are_never_taken_for_text():
    random = np.random.default_rng(0)
    for width in (2, 5, 50) * 100:
        vectors = random.normal(0, random.choice([0.01, 1, 100]), (2, width)).astype(np.float32)
        Path("v").write_bytes(b"2 %d\na %s\nb %s\n" % (width, vectors[0].tobytes(), vectors[1].tobytes()))
        assert np.array_equal(read_vectors(Path("v")).vectors, vectors)


def test_odd_words_are_kept_and_dropped_ones_are_counted():
    Path("v.txt").write_bytes(b"5 1 2\n. . . 3 4\n\xc2\xa0 5 6\n5 7 8\nnothing 0 0\ncaf\xe9 1 1\n")
    found = read_vectors(Path("v.txt"))
    assert found.rows == {"5": 0, ". . .": 1, "\xa0": 2, "caf\ufffd": 5}
    assert [each.split(" (")[0] for each in found.warnings] == [
        "v.txt: left out 1 vector for a word that already has one",
        "v.txt: left out 1 vector of only zeros",
        "v.txt: cannot look up 1 word with bytes that are not UTF-8",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"4 3\n", "has a header and no vectors"),
        (TEXT.replace("0 -2 0.25", "0 -2").encode(), "line 3: expected a word and 3 numbers.* found 2 numbers"),
        (TEXT.replace("0 -2 0.25", "0 -2 1 1").encode(), "line 3: expected a word and 3 numbers.* found 4 numbers"),
        (TEXT.replace("1 0.5 0", "1 0.5 zero").encode(), "line 2: expected a word and 3 numbers"),
        (TEXT.replace(".", ",").encode(), "line 2: .* need a decimal point"),
        (binary().replace(b"4 3", b"2 3"), "promises 2 vectors, but the file has 4"),
        (binary().replace(b"4 3", b"9 3"), "promises 9 vectors, but the file has 4"),
        (binary() + b"junk", "damaged after 4 vectors"),
        (binary().replace(b"\n", b"\r\n"), "line ends were converted"),
        (binary()[4:], "line 1: .* needs a first line"),
        (TEXT.replace("1 0.5 0", "1 0.5 −1").encode(), "line 2: expected a word and 3 numbers"),
        (GLOVE.replace(" ", ",").encode(), "line 1: expected a word and its numbers with spaces"),
        (TEXT.replace("4 3", "9 3").encode(), "line 1: the header promises 9 vectors, but the file has 4"),
        (TEXT.replace("4 3", "2 3").encode(), "promises 2 vectors, but the file has 4"),
        (TEXT.replace("0.25", "nan").encode(), "the vector of 'oil' holds NaN"),
        (binary()[:-9], "cut short"),
        (TEXT.encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04...", "zip archive"),
        (b"\xba\x16\x4f\x2f\x0c", "fastText model"),
        (b"\x80\x04\x95", "pickled"),
        (gzip.compress(GLOVE.encode()), "must end in .gz"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_a_bad_file_is_refused_with_its_cause(content, message):
    Path("v.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"v.txt.*{message}"):
        read_vectors(Path("v.txt"))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_a_damaged_archive_is_refused(suffix):
    Path(f"v.{suffix}").write_bytes(b"not packed at all, whatever its name says")
    with pytest.raises(InputError, match="cannot be read"):
        read_vectors(Path(f"v.{suffix}"))


def test_words_and_phrases_are_looked_up():
    words = {"Paris": [1, 0], "PARIS": [2, 0], "bus": [3, 0], "Bus": [4, 0], "stop": [5, 2], "Bus_Stop": [9, 9]}
    embedder = Embedder(write_vectors(words | {"ice-cream": [7, 7]}))
    found = embedder.contexts(["paris", "Bus", "bus", "bus stop", "ice cream", "stop bus"])
    texts = {word: [span.text for span in spans] for word, spans in found.items()}
    assert list(texts.values()) == [["Paris"], ["Bus"], ["bus"], ["Bus_Stop"], ["ice-cream"], []]
    assert embedder.vectors([Span("the bus stop", 4, 12), *found["bus stop"]]).tolist() == [[[4, 1]], [[9, 9]]]
    assert embedder.vectors([Span("x", 0, 1), Span("bus", 0, 3)], or_zeros=True).tolist() == [[[0, 0]], [[3, 0]]]
    assert (embedder.without_vectors, embedder.layers, embedder.contextual) == ({"stop bus", "x"}, range(1), False)
    with pytest.raises(InputError, match="no vector for 'x'"):
        embedder.vectors([Span("x", 0, 1)])
    with pytest.raises(InputError, match="sentence around a word"):
        embedder.vectors([Span("a bus", 2, 5, "outside")])


def run(cli, task, model, *more, code=0):
    return cli("run", "--task", task, "--model", model, "--json", *more, code=code)


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_word_similarity_is_the_cosine_and_needs_no_corpus(cli):
    random = np.random.default_rng(0)
    words = {f"w{at}": random.normal(size=8) for at in range(12)}
    pairs = [(f"w{at}", f"w{at + 1}", at % 5) for at in range(13)]
    write_csv("pairs.csv", pairs, header=("word1", "word2", "score"))
    found = run(cli, "word-similarity", write_vectors(words), "--data", "pairs.csv").json
    expected = spearmanr([cosine(words[a], words[b]) for a, b, _ in pairs[:11]], [p[2] for p in pairs[:11]])[0]
    assert list(found["scores"]) == ["cosine_spearman"]
    assert found["scores"]["cosine_spearman"]["value"] == pytest.approx(expected)
    assert found["scores"]["cosine_spearman"]["left_out"] == 2
    assert found["details"]["without_vectors"] == ["w12", "w13"]

    Path("vectors.txt").rename("moved.txt")
    again = run(cli, "word-similarity", "static:moved.txt", "--data", "pairs.csv", "--set", "contexts=3").json
    edited = run(cli, "word-similarity", write_vectors(words | {"w12": words["w0"]}), "--data", "pairs.csv").json
    assert again["run"] == found["run"] != edited["run"]


def test_animacy_uses_no_sentences(cli):
    places = {"animal": 2, "human": 1, "object": 0}
    words = {f"{name}{at}": [place + at / 10, 1] for name, place in places.items() for at in range(4)}
    write_csv("words.csv", [(word, word[:-1]) for word in [*words, "animal9"]], header=("word", "class"))
    score = run(cli, "animacy", write_vectors(words), "--data", "words.csv").json["scores"]["order_spearman"]
    assert score["value"] == pytest.approx(
        spearmanr([v[0] for v in words.values()], [places[w[:-1]] for w in words])[0]
    )
    assert score["left_out"] == 1


@pytest.fixture
def rated():
    """Fourteen rated compounds, their vectors, and a corpus in which seven are rare and seven are common."""
    random, nouns = np.random.default_rng(1), "cat dog sun moon tree rock fish bird milk salt road ship king door wall"
    pairs = list(zip(nouns.split(), nouns.split()[1:], strict=False))
    ratings = {f"{a} {b}": float(rating) for (a, b), rating in zip(pairs, random.permutation(14), strict=True)}
    vectors = {word: random.normal(size=6) * (1 + at) for at, word in enumerate(nouns.split())}
    vectors |= {f"{a}_{b}": random.normal(size=6) for a, b in pairs}
    write_csv("rated.csv", ratings.items(), header=("compound", "rating"))
    lines = [f"We saw {n} {each}s here." for at, each in enumerate(ratings) for n in range(2 if at < 7 else 10 + at)]
    Path("corpus.txt").write_text("\n".join(lines))
    return ratings, vectors


def test_compositionality_adds_unit_vectors_and_reports_frequency_bands(cli, rated):
    ratings, vectors = rated
    found = run(cli, "compositionality", write_vectors(vectors), "--data", "rated.csv", "--corpus", "corpus.txt").json
    sums = [sum(vectors[word] / np.linalg.norm(vectors[word]) for word in each.split()) for each in ratings]
    cosines = [cosine(vectors[each.replace(" ", "_")], own) for each, own in zip(ratings, sums, strict=True)]
    values, scores = list(ratings.values()), {name: score["value"] for name, score in found["scores"].items()}
    assert scores["compound_spearman_cv"] == scores["compound_spearman"] == pytest.approx(spearmanr(cosines, values)[0])
    assert scores["frequency_spearman"] == pytest.approx(spearmanr([2] * 7 + list(range(17, 24)), values)[0])
    rare, common = found["details"]["frequency_bands"]["bands"]
    assert (rare["band"], rare["compounds"], rare["frequency"], common["band"]) == ("1 to 9", 7, None, "10 to 99")
    assert common["model"]["value"] == pytest.approx(spearmanr(cosines[7:], values[7:])[0])


def test_files_that_cover_different_items_are_compared_only_on_the_shared_ones(cli, rated):
    _, vectors = rated
    fewer = {word: vector + 1 for word, vector in vectors.items() if word not in ("cat_dog", "wall")}
    more = ("--data", "rated.csv", "--corpus", "corpus.txt", "--name")
    run(cli, "compositionality", write_vectors(vectors, "a.txt"), *more, "all")
    part = run(cli, "compositionality", write_vectors(fewer, "b.txt"), *more, "fewer").json["scores"]
    per_item = harness.load_run("all").scores["compound_spearman_cv"].per_item
    shared = [per_item[item] for item in harness.load_run("fewer").scores["compound_spearman_cv"].per_item]
    expected = spearmanr(*zip(*shared, strict=True))[0]

    compared = cli("compare", "all", "fewer", "--json").json
    assert "does not depend on the model" in compared["skipped"]["frequency_spearman"]
    gap = compared["metrics"]["compound_spearman_cv"]
    assert (gap["items"], gap["a"], gap["b"]) == (12, pytest.approx(expected), part["compound_spearman_cv"]["value"])
    assert {label: own["items"] for label, own in compared["by_group"]["groups"].items()} == {
        "1 to 9": 6,
        "10 to 99": 6,
    }
    assert "10 to 99 (6 items)" in cli("compare", "all", "fewer").out

    report = cli("report", "--output", "site", "--json").json
    rows = {row["name"]: row for row in report["tables"][0]["rows"]}
    ranked = {name: row["scores"]["compound_spearman_cv"] for name, row in rows.items()}
    assert (ranked["all"]["value"], ranked["fewer"]["value"]) == (pytest.approx(gap["a"]), pytest.approx(gap["b"]))
    assert [(row["rank"], ranked[name]["items"]) for name, row in rows.items()] == [(1, 12), (2, 12)]
    assert rows["all"]["uncut"]["compound_spearman_cv"]["items"] == 14
    assert "on the 12 compounds that all the ranked rows cover" in report["tables"][0]["finding"]
    pairs = json.loads(re.search(r'"application/json">(.*?)</script>', Path("site/index.html").read_text())[1])
    assert (abs(pairs["tests"]["0,1"][0][0]), pairs["tests"]["0,1"][0][-1]) == (round(abs(gap["difference"]), 3), 12)
    assert "tested on up to 14 compounds" in report["tables"][0]["finding"]
    section = report["sections"]["compositionality-rated-csv-test-shared"]
    assert section["items"] == {"All": 12, "1 to 9": 6, "10 to 99": 6}
    assert [each["name"] for each in section["systems"]] == ["all", "fewer", "Frequency baseline"]
    assert section["systems"][0]["scores"]["All"]["value"] == pytest.approx(expected)
    assert "static word vectors in a.txt with the checksum" in Path("site/methods.md").read_text()


@pytest.mark.slow
def test_static_vectors_are_compared_with_bert(cli, rated):
    ratings, vectors = rated
    del vectors["cat_dog"]
    run(cli, "compositionality", write_vectors(vectors), "--data", "rated.csv", "--name", "static")
    run(cli, "compositionality", BERT, "--data", "rated.csv", "--corpus", "corpus.txt", "--name", "bert")
    compared = cli("compare", "bert", "static", "--json").json
    assert compared["metrics"]["compound_spearman_cv"]["items"] == len(ratings) - 1
    assert list(compared["by_group"]["groups"]) == ["1 to 9", "10 to 99"]
    assert any("shared-figure" in name for name in cli("report", "--output", "site", "--json").json["files"])


def test_an_anonymous_archive_has_no_folder_of_the_vectors(cli, rated):
    Path("alice").mkdir()
    run(cli, "compositionality", write_vectors(rated[1], "alice/v.bin"), "--data", "rated.csv")
    cli("archive", "--output", "out.zip", "--anonymise")
    with zipfile.ZipFile("out.zip") as archive:
        assert not [name for name in archive.namelist() if b"alice" in archive.read(name)]
        [store] = [archive.extract(name) for name in archive.namelist() if name.endswith((".sqlite", ".db"))]
    assert sqlite3.connect(store).execute("SELECT model FROM runs").fetchall() == [("static:v.bin",)]


@pytest.mark.parametrize(
    ("task", "more", "message"),
    [
        ("compositionality", (), "`harness vectors` trains some"),
        ("tre", (), "`harness vectors` can make"),
        ("perturbation", (), "a static vector never does"),
        ("semantic-change", (), "a static vector never does"),
        ("word-features", (), "a static vector never does"),
        ("nci", (), "static vectors write no text"),
        ("attributes", ("--set", "method=prompt"), "static vectors write no text"),
        ("word-similarity", ("--set", "bos=true"), "no such setting"),
        ("word-similarity", ("--model", "static:absent.txt"), "no such file"),
    ],
)
def test_what_static_vectors_cannot_do_is_refused(cli, task, more, message):
    assert message in run(cli, task, write_vectors(WORDS), "--data", "starter", *more, code=2).err


def train(cli, output, *more, code=0):
    arguments = ("--corpus", "text.txt", "--compounds", "compounds.txt", "--output", output, "--set", "dimensions=8")
    return cli("vectors", *arguments, "--json", *more, code=code)


@pytest.fixture
def text():
    lines = ["Olive oil, OLIVE OILS and olive-oil.", "An olive, oil and a spoil.", "The olive oil tanker sank."]
    Path("text.txt").write_text("\n".join([*lines, *["The olive and the oil are here."] * 5]))
    Path("compounds.txt").write_text("Olive Oil\noil tanker\nred herring\n")


def test_training_joins_every_spelling_and_is_repeatable(cli, text):
    made = train(cli, "a.bin").json
    assert made["compounds"] == {"Olive Oil": 3, "oil tanker": 1, "red herring": 0}
    assert "red herring" in made["warnings"][0]
    train(cli, "b.txt")
    train(cli, "c.bin", "--seed", 1)
    a, b, c = (read_vectors(Path(name)) for name in ("a.bin", "b.txt", "c.bin"))
    assert set(a.rows) == {"olive_oil", "oil_tanker", "olive", "oil", "the", "and", "are", "here"}
    assert np.array_equal(a.vectors, b.vectors)
    assert not np.array_equal(a.vectors, c.vectors)
    assert json.loads(json.dumps(made))["vocabulary"] == len(a.rows)


def test_training_learns_which_compound_is_idiomatic():
    random, topics = np.random.default_rng(0), [[f"{topic}{at}" for at in range(20)] for topic in "abc"]
    homes = {"apple": 0, "juice": 0, "apple juice": 0, "red": 1, "herring": 1, "red herring": 2}
    lines = [
        " ".join([*random.choice(topics[home], 4), word, *random.choice(topics[home], 4)])
        for word, home in [*homes.items()] * 1000
    ]
    Path("text.txt").write_text("\n".join(lines))
    harness.train_vectors("text.txt", "v.bin", compounds="starter", options={"epochs": 50, "dimensions": 20})
    embedder = Embedder("static:v.bin")
    of = {word: embedder.vectors(spans)[0, 0] for word, spans in embedder.contexts(homes).items()}
    assert cosine(of["apple juice"], of["apple"] + of["juice"]) > 0.2 + cosine(
        of["red herring"], of["red"] + of["herring"]
    )


def test_the_manuals_first_example(cli):
    cli("vectors", "--corpus", "starter-static", "--compounds", "starter", "--set", "min_count=1", "--output", "s.bin")
    for task in ("compositionality", "tre", "word-similarity", "animacy"):
        found = run(cli, task, "static:s.bin", "--data", "starter").json
        assert (bool(found["scores"]), found["warnings"]) == (True, [])
    made = harness.train_vectors("starter", "few.bin", compounds="starter", options={"min_count": 1})
    assert "too rare on their own: apple" in made.warnings[0]


@pytest.mark.parametrize(
    ("output", "more", "message"),
    [
        ("compounds.txt", (), "already exists"),
        ("v.model", (), "must end in .bin"),
        ("v.txt", ("--corpus", "."), "would become a part of the corpus"),
        ("v.bin", ("--set", "min_count=99"), "no word occurs 99 times"),
        ("v.bin", ("--set", "size=9"), "no such setting"),
    ],
)
def test_training_that_is_refused_leaves_no_file(cli, text, output, more, message):
    assert message in train(cli, output, *more, code=2).err
    assert {path.name for path in Path().iterdir()} - {"cache"} == {"text.txt", "compounds.txt"}


def test_words_that_are_never_found_show_what_the_file_holds(cli):
    model = write_vectors({f"/c/en/{word}": vector for word, vector in WORDS.items()})
    assert (
        "has 4 words, starting with '/c/en/olive'"
        in run(cli, "word-similarity", model, "--data", "starter", code=2).err
    )


def test_equal_vectors_get_no_score_from_noise(cli):
    write_csv("pairs.csv", [(f"w{at}", f"w{at + 9}", at) for at in range(30)], header=("word1", "word2", "score"))
    model = write_vectors({f"w{at}": np.linspace(0.1, 1, 37) for at in range(39)})
    assert "undefined" in run(cli, "word-similarity", model, "--data", "pairs.csv", code=1).err


def test_a_sweep_counts_what_is_left_out_once_and_a_repeat_takes_new_columns(cli, rated):
    ratings, vectors = rated
    model = write_vectors({word: vector for word, vector in vectors.items() if word != "wall"})
    Path("grid.toml").write_text(f'task = "tre"\nmodel = "{model}"\ndata = "rated.csv"\nseed = [0, 1]\n')
    [group] = cli("sweep", "grid.toml", "--json").json["groups"]
    assert group["scores"]["tre_spearman"]["left_out"] == 1
    rows = [(*pair, "ab"[at // 7], "") for at, pair in enumerate(ratings.items())]
    write_csv("rated.csv", rows, header=("compound", "rating", "kind", "head_rating"))
    shown = cli("show", run(cli, "tre", model, "--data", "rated.csv").json["run"], "--by", "kind").out
    assert [line.split()[0] for line in shown.splitlines() if "1 left out" in line and line[1] == " "] == ["b"]


def test_both_kinds_of_apostrophe_are_joined():
    Path("text.txt").write_text("A cat's cradle. A cat’s cradle.", encoding="utf-8")
    Path("list.txt").write_text("cat's cradle\n")
    made = harness.train_vectors("text.txt", "v.bin", compounds="list.txt", options={"min_count": 1})
    assert made.compounds == {"cat's cradle": 2}
