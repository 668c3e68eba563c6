"""A Scorer sees the item and the whole data set, and needs no references."""

from pathlib import Path

import pytest

import harness
from harness import HarnessError, InputError, Options, Scorer
from tests.helpers import sql, write_csv
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import reply

PLACE = """
from harness import Scorer


class Place(Scorer):
    '''How far down the data set the item stands, whatever was written for it.'''

    name = "place"
    signature = "place|v:1"

    def prepare(self, dataset):
        self.inputs = [item.input for item in dataset.items]

    def score(self, item, outputs):
        return [(self.inputs.index(item.input) + 1) / len(self.dataset.items)] * len(outputs)


METRIC = Place
"""


class NamesHead(Scorer):
    name = "names_head"
    signature = "names_head|v:1"

    def score(self, item, outputs):
        assert all(text.strip() for text in outputs)
        return [item.meta["head"] in text.split() for text in outputs]


def variant(**members):
    return type("Variant", (NamesHead,), members)(Options())


def score(*scorers):
    """Two compounds without references. One has a good, a bad and a blank output, and the other a good one."""
    Path("data.txt").write_text("moon spoon\nrain hat\n")
    rows = [("moon spoon", "spoon for the moon"), ("moon spoon", "a fork"), ("moon spoon", ""), ("rain hat", "a hat")]
    return harness.score("ncc", write_csv("mine.csv", rows), data="data.txt", metrics=scorers)


def test_items_without_references_are_scored_and_weigh_the_same():
    scores = score(variant()).scores
    assert list(scores) == ["names_head"]
    assert scores["names_head"].value == pytest.approx((100 / 3 + 100) / 2)
    assert scores["names_head"].signature == "names_head|v:1|agg:mean"


def test_where_lower_is_better_a_blank_gets_the_highest_value_and_the_lowest_score_leads(cli, scored):
    assert score(variant(lower_is_better=True)).scores["names_head"].value == pytest.approx((200 / 3 + 100) / 2)

    scored("heads", lambda item, index: item.meta["head"], task="ncc")
    scored("nothing", lambda item, index: "nothing", task="ncc")
    harness.rescore(["heads", "nothing"], metrics=variant(lower_is_better=True))
    report = harness.write_report("site", ["heads", "nothing"])
    assert next((row["name"], row["ranked_by"]) for row in report.tables[0]["rows"]) == ("nothing", "names_head")


def test_items_to_which_it_does_not_apply_are_counted():
    result = score(variant(applies_to=lambda self, item: item.input == "rain hat"))
    assert result.scores["names_head"].value == 100
    assert any("1 item," in warning for warning in result.warnings)


def test_an_edited_object_is_scored_again_although_it_keeps_its_signature():
    first = score(variant()).scores["names_head"].value

    def all_wrong(self, item, outputs):
        return [0] * len(outputs)

    assert score(variant(score=all_wrong)).scores["names_head"].value == 0 < first


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ([1], "one number for each of the 2 outputs of 'moon spoon'"),
        (0.5, "one number for each"),
        (None, "one number for each"),
        (["good", "bad"], "one number for each"),
        ([50, 100], "from 0 to 1"),
        ([float("nan"), 1], "from 0 to 1"),
    ],
)
def test_wrong_values_are_refused_and_never_stored(returned, message):
    with pytest.raises(HarnessError, match=message):
        score(variant(score=lambda self, item, outputs: returned))
    assert sql("SELECT * FROM scores") == []


@pytest.mark.parametrize("name", ["human", "judge", "rouge_l_coverage", ""])
def test_it_cannot_pass_for_another_kind_of_score_or_go_unnamed(name):
    with pytest.raises(InputError, match="`name`"):
        score(variant(name=name))


def test_a_fault_in_a_scorer_names_the_scorer_and_the_item():
    with pytest.raises(HarnessError, match="names_head failed on 'moon spoon': KeyError"):
        score(variant(score=lambda self, item, outputs: item.meta["colour"]))


def test_a_limited_run_sees_the_whole_split_even_after_its_file_is_gone(ask, cli, server):
    Path("place.py").write_text(PLACE)
    Path("data.txt").write_text("air bed\nbee box\ncat cap\ndog den\n")
    server.script = lambda body: reply("a thing")
    small = ("--task", "ncc", "--data", "data.txt", "--shots", 0, "--limit", 1)
    assert ask(*small, "--metrics", "place.py", "--workspace", "other").json["scores"]["place"]["value"] == 25
    run = ask(*small, "--metrics", "none").json["run"]
    Path("data.txt").unlink()
    assert cli("rescore", run, "--metrics", "place.py", "--json").json["runs"][0]["scores"]["place"]["value"] == 25


def test_a_limited_run_whose_split_was_not_kept_asks_for_the_right_file(ask, cli):
    """A store of format 1 kept only the items that a run covered."""
    Path("place.py").write_text(PLACE)
    Path("data.txt").write_text("air bed\nbee box\ncat cap\ndog den\n")
    run = ask("--task", "ncc", "--data", "data.txt", "--shots", 0, "--limit", 1).json["run"]
    sql("DELETE FROM datasets")
    Path("data.txt").rename("moved.txt")
    command = ("rescore", run, "--metrics", "place.py", "--json")
    assert "Name its file with --data" in cli(*command, code=2).err
    Path("data.txt").write_text("air bed\nbee box\n")
    assert "now holds other items" in cli(*command, code=2).err
    assert cli(*command, "--data", "moved.txt").json["runs"][0]["scores"]["place"]["value"] == 25


def test_one_scorer_is_prepared_anew_for_each_data_set(scored):
    Path("place.py").write_text(PLACE)
    runs = [scored(task, lambda item, index: "x", task=task, metrics="none") for task in ("nci", "ncc")]
    results = harness.rescore([run["run"] for run in runs], metrics="place.py")
    sizes = [run["counts"]["items"] for run in runs]
    assert [result.scores["place"].value for result in results] == pytest.approx([50 + 50 / size for size in sizes])
