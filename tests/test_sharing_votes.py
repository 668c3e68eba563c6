"""`harness import` of a co-author's studies and votes."""

import shutil

import pytest

from harness.sharing.merge_studies import PeopleMerge
from harness.sharing.publishing import Person, VoteRow
from tests.sharing import NOTHING, THEIRS, cast, dump, query, saying, votes_by_name


@pytest.fixture
def merge(cli, ask):
    """Both workspaces have the study `main`, of 6 items."""
    ask("--limit", 6, "--samples", 1, "--name", "api")
    cli("annotate", "create", "api", "--votes", 2, "--name", "main")
    shutil.copytree("workspace", "theirs")
    return lambda *more, source="theirs", code=0: cli("import", source, "--json", *more, code=code).json


def test_votes_are_joined_with_their_corrections_and_exclusions(cli, merge):
    cast(cli, "workspace", "ann", "yes", units=slice(4))
    cast(cli, "theirs", "ann", "yes")
    cast(cli, "theirs", "ann", "no", "--replace", units=slice(1))
    cast(cli, "theirs", "bob", "no")
    query("theirs", "INSERT INTO excluded SELECT id, 'bob' FROM studies")
    merged = merge()
    assert (merged["added"]["votes"], merged["known"]["votes"]) == (9, 4)
    assert any("excluded bob" in warning for warning in merged["warnings"])
    status = ("annotate", "status", "--json")
    assert cli(*status).json == cli(*status, *THEIRS).json
    stored = dump()
    assert (merge()["added"], merge(*THEIRS, source="workspace")["added"], dump()) == (NOTHING, NOTHING, stored)
    cli("annotate", "exclude", "--annotator", "bob", "--undo")
    assert any("whose votes still count here" in warning for warning in merge()["warnings"])
    assert query("workspace", "SELECT * FROM excluded") == []


def test_one_name_with_other_votes_is_refused_or_becomes_a_second_person(cli, merge):
    cast(cli, "workspace", "ann", "yes")
    cast(cli, "theirs", "ann", "no", units=slice(5))
    stored = dump()
    assert "study main, annotator ann: the votes on 5 items differ" in merge(code=2)["error"]
    assert dump() == stored
    assert merge("--keep-both")["added"]["votes"] == 5
    assert merge("--keep-both")["added"] == NOTHING
    cast(cli, "theirs", "ann", "no")
    assert merge()["added"]["votes"] == 1
    assert votes_by_name(cli) == {"ann": 6, "ann (2)": 6}
    merge("--keep-both", *THEIRS, source="workspace")
    assert (list(votes_by_name(cli, "theirs").values()), merge()["added"]) == ([6, 6], NOTHING)
    cli("annotate", "exclude", "main", "--annotator", "ann (2)")
    assert cli("annotate", "status", "--json").json["runs"][0]["human"]["value"] == 100


def test_a_study_follows_its_run_to_another_take_and_gives_way_on_its_name(cli, ask, server, merge):
    server.script = saying("other thing")
    third = ("--workspace", "third")
    ask("--limit", 6, "--samples", 1, "--name", "api", *third)
    cli("annotate", "create", "api", "--votes", 1, "--name", "main", *third)
    cast(cli, "third", "cy", "no")
    merged = merge("--keep-both", source="third")
    [run] = cli("annotate", "status", "main (2)", "--json").json["runs"]
    assert (run["run"], run["human"]["value"]) == (merged["runs"][0]["run"], 0)
    assert cli("annotate", "status", "main", "--json").json["runs"][0]["human"] is None
    assert merge("--keep-both", source="third")["added"] == NOTHING


def test_an_anonymised_archive_doubles_no_vote_in_either_direction(cli, merge):
    for name in ("ann", "bob"):
        cast(cli, "theirs", name, "yes", units=slice(4))
    cli("archive", "--anonymise", "--output", "early.zip", *THEIRS)
    cast(cli, "theirs", "bob", "no", units=slice(4, 6))
    cli("archive", "--anonymise", "--output", "late.zip", *THEIRS)
    assert merge(*THEIRS, source="late.zip")["added"] == NOTHING
    added = [merge(source=source)["added"]["votes"] for source in ("early.zip", "late.zip", "theirs", "early.zip")]
    assert (added, votes_by_name(cli)) == ([8, 2, 0, 0], {"ann": 4, "bob": 6})


def test_two_people_who_agree_at_the_same_moment_stay_two(cli, merge):
    cast(cli, "workspace", "ann", "yes")
    cast(cli, "theirs", "bob", "yes")
    cli("archive", "--anonymise", "--output", "out.zip", *THEIRS)
    assert merge(source="out.zip")["added"]["votes"] == 6


def ann(history):
    """Each word is an answer or an action, followed by the time of its row."""
    rows = []
    for at, word in enumerate(history.split()):
        is_vote = word[:-1] in ("yes", "no")
        rows.append(VoteRow("u", *(("vote", word[:-1]) if is_vote else (word[:-1], "")), "page", word[-1], None, at))
    return {"ann": Person("ann", rows, pseudonym="a")}


@pytest.mark.parametrize(
    ("ours", "theirs", "added"),
    [
        ("yes1", "yes2", []),
        ("yes1", "yes1 undo2", [1]),
        ("yes1 undo2", "yes1", []),
        ("yes1 reject2", "yes3", []),
        ("skip1", "yes2", [0]),
        ("yes1", "skip2", []),
        ("no1 yes2", "yes3", []),
        ("skip1 yes2", "yes2 no3", [1]),
        ("yes1 undo2 no3 undo4", "no3", []),
        ("yes1", "no2", None),
        ("yes1 no2", "yes1 undo3 yes4", None),
    ],
)
def test_histories_on_one_item(ours, theirs, added):
    merged = PeopleMerge(ann(ours), ann(theirs))
    assert (None if merged.clashes else list(merged.new_rows)) == added


def test_the_votes_that_two_sides_share_are_not_given_to_the_second_person():
    def person(last):
        rows = [VoteRow(unit, "vote", answer, "page", "1", None, at) for at, (unit, answer) in enumerate(["ay", last])]
        return {"ann": Person("ann", rows, pseudonym="a")}

    assert PeopleMerge(person("by"), person("bn")).new_rows == {1: "ann (2)"}
