"""A crowd gets the work that it was priced for, and is approved only for work that it did. Everyone is simulated."""

import time
import urllib.error

import pytest

import harness
from harness.people.questions import WRITING
from harness.store.studies import Unit
from tests.helpers import STORE, perfect, poor, read_csv, restore, sql, wait_until
from tests.sharing import cast
from tests.test_crowd import CROWD, KEY, Person
from tests.voting import call, sheet, status, stored

WRITE = ("annotate", "create", "--write", "--data", "starter", "--name", "writing")


def reasons(cli, *study):
    return {each["id"]: each["review"] for each in status(cli, *study, "--min-seconds", 0)["participants"]}


@pytest.mark.slow
def test_a_study_keeps_its_quota_and_its_pay(cli, scored, serve):
    scored("run", poor, metrics="none")
    made = cli("annotate", "create", "run", "--quota", 5, "--hourly-pay", 12, "--json").json
    assert cli("annotate", "create", "run", "--json").json == made
    cli("archive", "--output", "out.zip")
    cli("import", "out.zip", "--workspace", "theirs")
    assert Person(serve(*CROWD, "--workspace", "theirs", "--port", 0)[1], "p").join().state["left"] == 5
    process, _ = serve(*CROWD, "--quota", 25)
    process.kill()
    assert "priced at 0.60 for 5 items. Raise the reward on Prolific to 1.00" in process.stderr.read()
    process.wait()
    assert Person(serve(*CROWD)[1], "p").join().state["left"] == 25


def test_an_older_study_keeps_the_quota_that_its_crowd_had(cli):
    restore("store-format-2-scenario", STORE)
    columns = "id, 'prolific:p', 'prolific', 'p', NULL, 'working', '{\"quota\": 3}', created, NULL, NULL"
    sql(f"INSERT INTO participants SELECT {columns} FROM studies WHERE name = 'judging'")
    cli("list")
    assert sql("SELECT name, terms FROM studies") == [("writing", None), ("judging", '{"quota": 3}')]


@pytest.mark.parametrize(
    "text",
    "x|?|...|42|xxx|n/a|\u200b|\u3164\u3164|🙂|Olive  Oil!|the olive oils|oliveoil".split("|")
    + "oil olive|oli\u200bve oil|Skip.|跳过|好".split("|"),
)
def test_what_is_no_paraphrase(text):
    assert not WRITING.accepts(text, Unit("olive oil"))


@pytest.mark.parametrize(
    ("compound", "text"),
    [("olive oil", "oil of olives"), ("olive oil", "fat"), ("橄榄油", "橄榄的油"), ("olive oil", "जैतून का तेल")],
)
def test_what_is_one(compound, text):
    assert WRITING.accepts(text, Unit(compound)) and not WRITING.accepts(compound, Unit(compound))


def test_careless_writing_is_refused_reviewed_and_never_collected(cli, serve):
    cli(*WRITE, "--quota", 3)
    link = serve(*CROWD, "--practice", "none")[1]
    careful = Person(link, "careful").join()
    for text in ("x", careful.state["unit"]["compound"]):
        with pytest.raises(urllib.error.HTTPError, match="400"):
            careful.answer(text)
    careful.answer("跳过")
    assert (stored(), careful.state["notice"], careful.state["left"]) == ({}, "replaced", 3)
    while unit := careful.state["unit"]:
        careful.answer(f"something made of {unit['compound']}")
    Person(link, "same").join().finish("it is a thing")
    terse = Person(link, "terse").join()
    for word in ("asdf", "qwer", "zxcv"):
        terse.answer(word)
    assert reasons(cli) == {
        "careful": [],
        "same": ["wrote the same text for many compounds"],
        "terse": ["wrote mostly one or two words"],
    }
    assert status(cli)["participants"][0]["review"] == ["median time under 3 s"]
    cast(cli, "workspace", "ann", "?", study="writing", units=slice(2))
    collected = cli("annotate", "collect", "--metrics", "none", "--json")
    assert (collected.json["counts"]["samples"], "left out 2 answers with no paraphrase" in collected.err) == (9, True)


def test_a_dropout_is_abandoned_unvisited_and_is_reviewed_after_answering_only_checks(cli, scored, serve):
    scored("run", poor, metrics="none")
    cli("annotate", "create", "run", "--compounds", 4, "--votes", 1, "--checks", 2)
    link = serve(*CROWD, "--idle-minutes", 0.02, "--practice", "none")[1]
    gone = Person(link, "gone").join()
    while gone.state["unit"]["text"] in KEY:
        gone.answer()
    gone.answer()
    wait_until(lambda: status(cli)["participants"][0]["state"] == "abandoned", 30)
    time.sleep(0.1)
    Person(link, "last").join().finish()
    assert gone.join().finish()["stage"] == "finished"
    assert reasons(cli) == {"gone": ["answered 1 of 4 items"], "last": []}


def test_the_items_left_are_never_more_than_the_page_said(cli, scored, serve):
    scored("run", poor, metrics="none")
    cli("annotate", "create", "run", "--compounds", 7, "--votes", 1, "--quota", 6)
    link = serve(*CROWD, "--practice", "none")[1]
    first, second = Person(link, "first").join(), Person(link, "second").join()
    first.finish()
    cli("annotate", "exclude", "--annotator", "first")
    said = [second.state["left"]]
    while second.state["unit"]:
        unit, answer = second.answer()
        said.append(second.state["left"])
    assert said == [6, 5, 4, 3, 2, 1, 0]
    sql("UPDATE participants SET finished = '2020-01-01T00:00:00+00:00'")
    assert second.send(action="vote", unit=unit, answer=answer)["notice"] == ""


@pytest.mark.parametrize("kind", [(), ("--prefer",)])
@pytest.mark.slow
def test_nobody_is_shown_their_own_text(cli, scored, serve, kind):
    cli(*WRITE, "--votes", 1, "--compounds", 4)
    for at, name in enumerate(("ann", "prolific:p", "guest1", "bob")):
        cast(cli, "workspace", name, f"a thing by {name}", study="writing", units=slice(at, at + 1))
    cli("annotate", "collect", "--name", "people", "--metrics", "none")
    scored("model", poor, task="ncc", metrics="none")
    cli("annotate", "create", "people", *(["model"] if kind else []), *kind, "--name", "main")

    def seen(ask):
        texts, state = [], ask()
        while unit := state["unit"]:
            texts += [each for each in (unit["text"], unit["other"]) if each.startswith("a thing by")]
            state = ask(action="skip", unit=unit["id"])
        return {text.split()[-1] for text in texts}

    links = serve("main", "--port", 0)[1]
    assert (len(links), seen(lambda **body: call(links["guest1"], **body))) == (4, {"ann", "prolific:p", "bob"})
    assert seen(Person(serve("main", *CROWD)[1], "P").join().send) == {"ann", "guest1", "bob"}
    assert "by prolific:p" not in str(sheet(cli, "main", "--annotators", "p"))
    assert "by ann" not in str(sheet(cli, "main", "--annotators", "Ann", "--all"))
    assert [row["annotator bob"] for row in sheet(cli, "main", "--annotators", "ann,bob")].count("(answered)") == 1
    assert "ann wrote texts" in cli("annotate", "push", "main", "--annotators", "ann,cy", code=2).err


def test_a_baselines_name_means_the_one_of_the_other_runs(cli, scored):
    familiar = scored("good", perfect)["baselines"]["baseline:template"]["run"]
    novel = scored("novel", poor, task="ncc")["baselines"]["baseline:template"]["run"]
    harness.run("nci", "baseline:semeval", data="starter-zh", metrics="none", samples=2)
    cli("annotate", "create", "baseline:template", "good", "novel", "--compounds", 1)
    assert {run["run"] for run in status(cli)["runs"] if run["name"] == "baseline:template"} == {familiar, novel}
    assert familiar in cli("compare", "baseline:template", "good", "--json").out
    cli("export", "good", "baseline:template", "--output", "out.csv")
    assert familiar in {row["run"] for row in read_csv("out.csv")}
    error = cli("show", "baseline:template", code=2).err
    assert "data starter/test" in error and "data starter-zh/test" in error
