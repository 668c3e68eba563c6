"""Drawing a study, and the figures that its votes give. Every vote here is made up by a test."""

import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest

import harness
from harness.core import extras
from tests.helpers import ROOT, perfect, poor, read_csv, sql, write_csv
from tests.reports import unsaved_figures  # noqa: F401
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
    assert {by for _, _, by in ranks} == {"meteor"}  # People did not judge every system.
    [table] = cli("report", "good", "bad", "--output", "site", "--json").json["tables"]
    assert [(row["name"], row["rank"], row["ranked_by"]) for row in table["rows"]] == [
        ("bad", 1, "human"),
        ("good", 2, "human"),
        ("baseline:template", None, None),
    ]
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
    assert status(cli)["votes"] == {"wanted": 90, "cast": 60, "missing": 30, "surplus": 0}
    cli("annotate", "exclude", "--annotator", "cy", "--undo")
    assert status(cli)["votes"]["cast"] == 90


def test_familiar_beside_novel(cli, scored):
    runs = [scored("model", perfect)["run"], scored("model", poor, task="ncc")["run"]]
    made = cli("annotate", "create", *runs, "--json").json
    vote(cli, honest)
    cli("report", "--output", "site")
    [row] = read_csv(f"site/human-{made['study']}-by-task.csv")
    assert (row["NCI"], row["NCC"]) == ("100.0", "0.0")


def test_written_paraphrases_become_a_run_that_can_be_judged(cli):
    cli("annotate", "create", "--write", "--data", "starter", "--compounds", 4, "--name", "writers")
    vote(cli, lambda row: ["None", "null", "NA"])
    run = cli("annotate", "collect", "--name", "people", "--json").json
    assert (run["counts"]["samples"], run["model"].startswith("people:")) == (12, True)
    cli("annotate", "create", "people", "--samples", 3, "--name", "judging")
    assert {row["paraphrase"] for row in sheet(cli, "judging")} == {"None", "null", "NA"}


def test_a_writing_study_keeps_its_tasks_folder_and_never_runs_a_strangers(cli):
    Path("mine").mkdir()
    Path("mine/__init__.py").write_text((ROOT / "tasks/ncc.py").read_text())
    cli("annotate", "create", "--write", "--task", "mine", "--data", "starter", "--compounds", 1)
    vote(cli, lambda row: ["one", "two", "three"])
    assert cli("annotate", "collect", "--metrics", "none", "--json").json["counts"]["samples"] == 3
    sql("UPDATE studies SET design = json_set(design, '$.source.task', 'mine')")
    assert "never run unasked" in cli("annotate", "collect", code=2).err


def test_a_writing_study_with_skips_gives_a_run_of_what_was_written(cli):
    cli("annotate", "create", "--write", "--data", "starter", "--compounds", 4, "--name", "writers")
    first, second = (row["id"] for row in sheet(cli)[:2])
    answers = {first: ["one", "Skip", "three"], second: ["skip", "", ""]}
    vote(cli, lambda row: answers.get(row["id"], ["one", "two", "three"]))
    run = cli("annotate", "collect", "--name", "people", "--json").json
    assert (run["complete"], run["counts"]["items"], run["counts"]["samples"]) == (True, 3, 8)
    assert run["warnings"] == [
        "fewer than 3 paraphrases were written for 1 compound of 4",
        "left out 1 compound of 4, for which nothing was written",
    ]
    sql(f"UPDATE run_items SET wanted = 3 WHERE run = '{run['run']}'")  # as store format 1 kept such a run
    assert cli("annotate", "collect", "--json").json["complete"]
    assert cli("annotate", "create", "people", "--samples", 3, "--json").json["samples"] == 8


def test_a_second_name_neither_renames_a_study_nor_takes_its_votes(cli, study):
    vote(cli, honest)
    command = ("annotate", "create", "good", "bad", "--compounds", 12, "--name", "second", "--json")
    again = cli(*command)
    assert (again.json["study"], again.json["name"]) == (study["study"], "main")
    assert "--new-panel" in again.err
    panel = cli(*command, "--new-panel").json
    assert (panel["name"], cli(*command, "--new-panel").json["study"]) == ("second", panel["study"])
    assert [status(cli, name)["votes"]["cast"] for name in ("main", "second")] == [72, 0]
    assert {row["id"] for row in sheet(cli, "second")} == {row["id"] for row in sheet(cli, "main", "--all")}


def test_a_surplus_vote_is_kept_and_shown_and_changes_no_figure(cli, study):
    rows = sheet(cli)
    vote(cli, lambda row: ["yes", "yes", "no" if row["id"] != rows[0]["id"] else ""])
    before = status(cli)
    assert [list(row.values())[3:] for row in sheet(cli, "--annotators", "ann,dee")] == [["(answered)", ""]]
    assert "no item is open" in cli("annotate", "export", "--annotators", "ann", "--output", "none.csv").err
    write_csv("late.csv", [(row["id"], "no") for row in rows[1:]], ("id", "annotator dee"))
    assert "Surplus: 23" in cli("annotate", "import", "late.csv").out
    after = status(cli)
    assert (after["runs"], after["agreement"]) == (before["runs"], before["agreement"])
    assert (after["votes"]["surplus"], after["annotators"][-1]["surplus"]) == (23, 23)
    assert sum(row["surplus"] == "yes" for row in sheet(cli, "--format", "votes")) == 23
    exported = cli("annotate", "agreement", "sheet.csv", "--json").json
    assert exported["krippendorff_alpha"] == pytest.approx(after["agreement"]["krippendorff_alpha"])
    cli("annotate", "exclude", "--annotator", "ann")
    assert (status(cli)["votes"]["surplus"], status(cli)["votes"]["missing"]) == (0, 2)


def test_create_estimates_a_crowd(cli, scored):
    scored("a", poor, samples=4)
    command = ("annotate", "create", "a", "--samples", 4, "--checks", 4, "--quota", 50, "--hourly-pay", 12, "--json")
    # 360 answers take 8 people. 54 items of 6 s take 6 minutes, and the introduction takes 2.
    estimate = cli(*command).json["estimate"]
    assert [estimate[key] for key in ("participants", "minutes", "reward", "pay")] == [8, 8, 1.6, 12.8]


def test_a_chinese_study_is_in_chinese_even_if_it_was_made_in_english_before(cli):
    harness.run("nci", "baseline:frequent", data="starter-zh", metrics="none", name="a")
    cli("annotate", "create", "a", "--checks", 4, "--name", "new")
    assert not any(row["compound"].isascii() for row in sheet(cli, "new"))
    assert "是" in Path("sheet-guidelines.txt").read_text(encoding="utf-8").splitlines()[0]
    english = cli("annotate", "create", "a", "--question", ROOT / "annotation/acceptability.toml", "--json").json
    assert cli("annotate", "create", "a", "--json").json["study"] != english["study"]


def test_argilla_names_its_extra(cli, study, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    for command in (["push"], ["pull"], ["status", "--pull"]):
        assert "needs the extra `argilla`" in cli("annotate", *command, code=2).err


def test_a_push_that_fails_still_gives_the_passwords_of_its_accounts(cli, study, monkeypatch):
    sdk = MagicMock()
    sdk.Argilla().users.return_value = None
    sdk.User().create().add_to_workspace.side_effect = OSError("the server has gone")
    monkeypatch.setitem(sys.modules, "argilla", sdk)
    monkeypatch.setattr(extras, "find_spec", lambda name: True)
    monkeypatch.setenv("ARGILLA_API_KEY", "test.apikey")
    failed = cli("annotate", "push", "--annotators", "ann,bob", "--url", "http://127.0.0.1", "--json", code=1).json
    assert "has gone" in failed["error"] and failed["accounts"] == {"ann": sdk.User.call_args.kwargs["password"]}
    with pytest.raises(harness.HarnessError) as stopped:
        harness.annotate.push(annotators=["ann"], url="http://127.0.0.1")
    assert sdk.User.call_args.kwargs["password"] in stopped.value.__notes__[0]


def test_the_compose_file_lets_elasticsearch_write_to_a_nearly_full_disk():
    import yaml

    services = yaml.safe_load((ROOT / "annotation/compose.yaml").read_text())["services"]
    assert services["search"]["environment"]["cluster.routing.allocation.disk.threshold_enabled"] == "false"


def test_the_compose_file_has_argillas_elasticsearch_with_options_for_both_m4_and_x86():
    import yaml

    search = yaml.safe_load((ROOT / "annotation/compose.yaml").read_text())["services"]["search"]
    assert search["image"].endswith(":8.17.0")
    for name in ("ES_JAVA_OPTS", "CLI_JAVA_OPTS"):
        assert {"-XX:UseSVE=0", "-XX:+IgnoreUnrecognizedVMOptions"} <= set(search["environment"][name].split())
