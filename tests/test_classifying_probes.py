"""relation-classes and attributes, whose classifiers learn from one split and are tested on another."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

import harness
from harness import InputError, Options, Request
from harness.core.plugins import load_any_task
from harness.core.records import Item
from harness.core.stats import make_score
from harness.local.model import answer_by_likelihood
from tests.helpers import read_csv, write_csv
from tests.scripted import reply
from tests.test_rated_probes import module_of
from tests.vectors import BERT, GPT2, write_vectors

HEADER = ("modifier", "head", "label", "split")
ROWS = [(f"m{at}", f"h{at}", "abc"[at % 3], ("train", "train", "val", "test")[at % 4]) for at in range(60)]


@pytest.fixture
def model():
    """The modifier's vector gives the label away, and the head's is noise."""
    random = np.random.default_rng(0)
    vectors = {f"m{at}": np.eye(3)[at % 3] + random.normal(0, 0.05, 3) for at in range(60)}
    return write_vectors(vectors | {f"h{at}": random.normal(size=3) for at in range(59)})


def classify(model, data, **more):
    return harness.run("relation-classes", model, data=data, **more)


def test_weighted_f1_equals_scikit_learns():
    random = np.random.default_rng(0)
    predicted, true = random.choice([0, 1, 2, 5], 200), random.choice([0, 1, 3], 200, p=[0.7, 0.2, 0.1])
    score = make_score(dict(enumerate(zip(predicted, true, strict=True))), "", "weighted_f1")
    assert score.value == pytest.approx(f1_score(true, predicted, average="weighted"))
    assert score.value - 0.1 < score.low < score.value < score.high < score.value + 0.1


def test_a_limit_takes_as_many_items_of_each_relation(model):
    run = classify(model, write_csv("sorted.csv", sorted(ROWS, key=lambda row: row[2]), header=HEADER), limit=6)
    assert sorted(item.meta["relation"] for item, _ in run.wanted) == list("aabbcc")
    assert run.to_json()["provenance"]["limit_seed"] == 0


def test_every_layout_of_the_same_splits_is_the_same_run(model):
    one = classify(model, write_csv("all.csv", ROWS, header=HEADER))
    assert (one.scores["weighted_f1"].value, one.details["lacking_a_vector"], one.details["seen_heads"]) == (1, 1, 0)
    assert (one.details["classifier"]["train"], one.details["classifier"]["dev"]) == (30, 15)
    Path("folder").mkdir()
    for split in ("train", "val", "test"):
        Path(f"folder/my_{split}.tsv").write_text(
            "".join(f"{m}\t{h}\t{x}\n" for m, h, x, s in ROWS[::-1] if s == split)
        )
    write_csv(
        "joined.csv",
        [(f"{m} {h}".upper(), x, s.title()) for m, h, x, s in ROWS],
        header=("Compound", "Relation", "Split"),
    )
    for at, data in enumerate(("folder", "folder/my_test.tsv", "joined.csv")):
        other = classify(model, data, workspace=f"w{at}")
        assert (other.id, other.scores) == (one.id, one.scores)
        assert any("stands beside" in each for each in other.warnings) == data.endswith(".tsv")


def test_other_training_data_is_another_run_and_test_labels_choose_nothing(model):
    one = classify(model, write_csv("all.csv", ROWS, header=HEADER))
    fewer = classify(model, write_csv("fewer.csv", ROWS[1:], header=HEADER))
    assert fewer.id != one.id
    assert fewer.scores["weighted_f1"].signature != one.scores["weighted_f1"].signature
    wrong = classify(
        model, write_csv("wrong.csv", [(m, h, "z" if s == "test" else x, s) for m, h, x, s in ROWS], header=HEADER)
    )
    assert (wrong.scores["weighted_f1"].value, wrong.details["classifier"]) == (0, one.details["classifier"])
    assert any("15 of the test compounds have a relation that no training" in each for each in wrong.warnings)


def test_a_tested_compound_is_never_learnt_from(model):
    leaky = classify(model, write_csv("leaky.csv", [*ROWS, ("m3", "h3", "b", "train")], header=HEADER))
    assert leaky.details["classifier"]["train"] == 30
    assert "left out 1 of the train items, which are also tested: m3 h3" in leaky.warnings


def test_a_file_without_splits_is_divided_by_head(model):
    rows = [(m, f"h{at % 20}", x) for at, (m, _, x, _) in enumerate(ROWS)]
    result = classify(model, write_csv("plain.csv", rows, header=HEADER[:3]))
    assert (len(result.wanted), result.details["seen_heads"], result.details["classifier"]["train"]) == (12, 0, 36)
    assert "a fifth of its heads are tested" in result.warnings[0]
    no_dev = classify(model, write_csv("no_dev.csv", [row for row in ROWS if row[3] != "val"], header=HEADER))
    assert (no_dev.details["classifier"]["train"], no_dev.details["classifier"]["dev"]) == (24, 6)


@pytest.mark.parametrize(
    ("rows", "more", "message"),
    [
        ([*ROWS, ("a", "b", "c", "eval")], {}, "line 62: the split must be train, dev or test, not 'eval'"),
        ([row for row in ROWS if row[3] != "test"], {}, "no row has the split test"),
        ([row for row in ROWS if row[3] == "test"], {}, "a classifier needs training items"),
        ([*ROWS, ("a", "b", "", "train")], {}, "line 62: 'label' is empty"),
        (ROWS, {"split": "dev"}, "learns from that split"),
        (ROWS, {"corpus": "starter"}, "--corpus does not apply"),
    ],
)
def test_bad_input_is_refused(model, rows, more, message):
    with pytest.raises(InputError, match=message):
        classify(model, write_csv("bad.csv", rows, header=HEADER), **more)


@pytest.mark.parametrize(
    ("data", "size", "expected"),
    [
        ("fine-random", 3831, 0.531),
        ("coarse-random", 3758, 0.592),
        ("fine-lexical", 869, 0.055),
        ("coarse-lexical", 779, 0.064),
    ],
)
def test_the_head_baseline_on_tratz(shared, data, size, expected):
    train, test = (load_any_task("relation-classes", Options()).load(data, split).items for split in ("train", "test"))
    found = f1_score(
        [item.references[0] for item in test], module_of("relation-classes").by_head(train, test), average="weighted"
    )
    assert (len(test), found) == (size, pytest.approx(expected, abs=0.005))


def test_the_published_attributes(shared):
    task = load_any_task("attributes", Options())
    test = task.load("an-attributes", "test")
    assert sorted(item.references for item in test.items) == [("no",)] * 53 + [("yes",)] * 53
    assert test.hash == task.load(str(shared / "data/an-attributes"), "test").hash
    write_csv("mine.csv", [("Hot", "tea", "temperature", "TRUE")], header=("adjective", "noun", "attribute", "label"))
    assert [item.input for item in task.load("mine.csv", "test").items] == ["hot refers to the temperature of tea"]
    assert task.training_data("mine.csv").hash == task.load("an-attributes", "train").hash


def test_a_bad_statement_or_label_is_refused():
    for row, message in ((("hot tea", "yes"), "is not “ADJECTIVE"), (("a refers to the b of c", "maybe"), "'maybe'")):
        with pytest.raises(InputError, match=f"line 2: .*{message}"):
            load_any_task("attributes", Options()).load(
                str(write_csv("a.csv", [row], header=("statement", "label"))), "test"
            )


def test_a_model_that_writes_and_an_encoder_are_ranked_together(cli, server):
    task = load_any_task("attributes", Options())
    items = [item for split in ("train", "dev", "test") for item in task.load("starter", split).items]
    kinds = sorted({item.meta["attribute"] for item in items})
    true = {item.meta["adjective"]: item.meta["attribute"] for item in items if item.references == ("yes",)}
    vectors = {word: np.eye(6)[kinds.index(kind)] - 1 / 6 for word, kind in (true | {k: k for k in kinds}).items()}
    probed = harness.run("attributes", write_vectors(vectors), data="starter", name="probed")
    assert (probed.scores["accuracy"].value, probed.details["lacking_a_vector"]) == (100, 12)

    server.script = lambda body: reply("Yes.")
    asked = harness.run("attributes", "openai:m", data="starter", base_url=server.url, name="asked")
    assert (asked.scores["accuracy"].value, asked.details["said_yes"]) == (50, 100)
    assert not [
        item
        for item in items[-12:]
        if str(server.requests).count(f'"{item.meta["adjective"]} {item.meta["noun"]}"') != 2
    ]
    assert cli("compare", "probed", "asked", "--json").json["metrics"]["accuracy"]["difference"] == 50
    assert "A - B" in cli("compare", "asked", "probed").out
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    assert [(row["name"], row["rank"]) for row in table["rows"]] == [("probed", 1), ("asked", 2)]


def test_yes_does_not_win_by_being_longer():
    def chosen(params):
        return answer_by_likelihood(Request({}, "", params, 0, Item(""), ("yes", "no"), True), [-1.0, -1.2])

    assert (chosen({}), chosen({"per_character": False})) == ("yes", "no")


@pytest.mark.slow
def test_the_model_decides_between_probing_and_prompting():
    def run(model, **options):
        return harness.run("attributes", model, data="starter", options=options)

    assert "classifier" in run(BERT).details
    assert "classifier" in run(GPT2, method="probe").details
    asked = run(GPT2)
    assert ("classifier" in asked.details, asked.id) == (False, run(GPT2, method="prompt").id)
    assert {text for _, texts in asked.outputs for text in texts} <= {"yes", "no"}


@pytest.mark.slow
def test_bert_tells_the_starter_relations_apart(cli):
    result = classify(BERT, "starter")
    assert result.scores["weighted_f1"].value > 0.7 > 0.2 > result.scores["head_baseline_f1"].value
    assert result.details["classifier"]["on_dev"]["layers"] == [0, 2, 4, 6, 8, 10, 12]
    assert (
        sum(
            name.endswith(".pdf") and "probe" in name for name in cli("report", "--output", "s", "--json").json["files"]
        )
        == 2
    )


def test_a_breakdown_by_relation_gives_each_relations_own_f1(cli, model):
    rows = [(m, h, "a" if at in (7, 11, 19) else x, s) for at, (m, h, x, s) in enumerate(ROWS)]
    result = classify(model, write_csv("all.csv", rows, header=HEADER))
    harness.export(result, "rows.csv")
    true, predicted = zip(*((row["relation"], row["predicted"]) for row in read_csv("rows.csv")), strict=True)
    groups = cli("show", result.id, "--by", "relation", "--json").json["by"]["groups"]
    found = {group["value"]: group["scores"]["weighted_f1"]["value"] for group in groups}
    assert found == pytest.approx(dict(zip("abc", f1_score(true, predicted, average=None), strict=True)))
    assert max(found.values()) < 1


def test_a_dry_run_chooses_the_method_as_a_run_does(model, server):
    asked = {"data": "starter", "base_url": server.url, "options": {"method": "prompt"}}
    assert harness.dry_run("attributes", "openai:m", **asked).to_buy == 12
    with pytest.raises(InputError, match=r"buys nothing\. Leave out --dry-run"):
        harness.dry_run("attributes", model, data="starter")
