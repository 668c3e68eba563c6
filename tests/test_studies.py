"""Drawing a study, and the figures that its votes give. Every vote here is made up by a test."""

from pathlib import Path

import pytest

from tests.helpers import perfect, poor, read_csv
from tests.voting import honest, sheet, status, vote


def test_the_sample_is_seeded_equal_blind_and_shared(cli, scored, study):
    assert (study["samples"], study["units"]) == (24, 24)
    assert cli("annotate", "create", "bad", "good", "--compounds", 12, "--json").json["study"] == study["study"]
    rows = sheet(cli)
    assert len({row["compound"] for row in rows}) == 12
    assert sorted(honest(row)[0] for row in rows) != [honest(row)[0] for row in rows]
    assert not {"good", "bad", "main"} & set(Path("sheet.csv").read_text().replace(",", " ").split())
    scored("twin", lambda item, index: f" {perfect(item, index)}")
    shared = cli("annotate", "create", "good", "twin", "--compounds", 12, "--seed", 1, "--json").json
    assert (shared["samples"], shared["units"]) == (24, 12)
    assert {row["compound"] for row in sheet(cli, shared["study"])} != {row["compound"] for row in rows}
    assert "has only 2" in cli("annotate", "create", "good", "--samples", 3, code=2).err
    assert "name a study" in cli("annotate", "export", "--output", "x.csv", code=2).err


def test_votes_reach_status_compare_and_the_report(cli, scored, study):
    scored("unjudged", perfect, samples=1)
    # People prefer the run that the metrics put last.
    assert vote(cli, lambda row: ["yes" if "number" in row["paraphrase"] else "No "] * 3)["added"] == 72
    assert cli("annotate", "import", "filled.csv", "--json").json["added"] == 0
    figures = status(cli)
    assert [(run["name"], run["human"]["value"]) for run in figures["runs"]] == [("bad", 100), ("good", 0)]
    assert figures["runs"][0]["human"]["low"] < 80
    assert (figures["agreement"]["krippendorff_alpha"], figures["metrics"][0]["auc"]) == (1, 0)
    assert cli("compare", "good", "bad", "--json").json["metrics"]["human"]["difference"] == -100
    report = cli("report", "--output", "site", "--json").json
    ranks = [(row["name"], row["rank"], row["ranked_by"]) for row in report["tables"][0]["rows"]]
    assert ranks[:3] == [("bad", 1, "human"), ("good", 2, "human"), ("unjudged", 1, "meteor")]
    assert "bob" not in Path("site/index.html").read_text().split("data:image")[0] + str(report)


def test_ties_blanks_and_missing_votes(cli, scored):
    scored("run", lambda item, index: "" if item.input == "bee sting" else item.input + " thing", samples=1)
    cli("annotate", "create", "run")
    special = {"ink stain": ["yes", "no", ""], "wolf track": ["", "", ""]}
    vote(cli, lambda row: special.get(row["compound"], ["yes", "yes", "no"]))
    [run] = status(cli)["runs"]
    assert [run[key] for key in ("empty", "ties", "unjudged", "missing_votes", "settled")] == [1, 1, 1, 4, False]
    assert run["human"]["value"] == pytest.approx(100 * 27.5 / 29)
    assert "Provisional" in cli("annotate", "status").out
    assert "human" not in cli("report", "--output", "site", "--json").json["tables"][0]["signatures"]


def test_checks_show_careless_work_which_can_be_excluded(cli, scored):
    scored("bad", poor)
    cli("annotate", "create", "bad", "--checks", 4)
    key = {row["paraphrase"]: row["answer"] for row in read_csv(Path(__file__).parent.parent / "annotation/checks.csv")}
    vote(cli, lambda row: [key.get(row["paraphrase"], "no")] * 2 + ["yes"])
    people = {each["name"]: (each["checks_passed"], each["agreement"]) for each in status(cli)["annotators"]}
    assert people == {"ann": (4, 0.5), "bob": (4, 0.5), "cy": (2, 0)}
    cli("annotate", "exclude", "--annotator", "CY")
    assert status(cli)["votes"] == {"wanted": 90, "cast": 60, "missing": 30}
    cli("annotate", "exclude", "--annotator", "cy", "--undo")
    assert status(cli)["votes"]["cast"] == 90


def test_familiar_beside_novel(cli, scored):
    runs = [scored("model", perfect)["run"], scored("model", poor, task="ncc")["run"]]
    made = cli("annotate", "create", *runs, "--json").json
    vote(cli, honest)
    cli("report", "--output", "site")
    [row] = read_csv(f"site/human-{made['study']}-by-task.csv")
    assert (row["NCI (starter)"], row["NCC (starter-novel)"]) == ("100.0", "0.0")


def test_written_paraphrases_become_a_run_that_can_be_judged(cli):
    cli("annotate", "create", "--write", "--data", "starter", "--compounds", 4, "--name", "writers")
    vote(cli, lambda row: ["None", "null", ""])
    assert cli("annotate", "collect", "--json", code=1).json["counts"]["missing"] == 4
    vote(cli, lambda row: ["None", "null", "NA"])
    run = cli("annotate", "collect", "--name", "people", "--json").json
    assert (run["counts"]["samples"], run["model"].startswith("people:")) == (12, True)
    cli("annotate", "create", "people", "--samples", 3, "--name", "judging")
    assert {row["paraphrase"] for row in sheet(cli, "judging")} == {"None", "null", "NA"}
