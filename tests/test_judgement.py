"""Studies, files of votes, statistics and the model judge. Every vote here is made up by a test."""

import html
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from benchmarks.simulate_intervals import simulate
from harness.judgement.agreement import auc, fleiss_kappa, krippendorff_alpha
from tests.helpers import perfect, poor, read_csv, write_csv
from tests.scripted import question, reply

ODD = ['=1+1, "oil"\nfrom 🫒', "oil from <noun1> a<b & c", "None", "null", "NA", "2*3*4"]


@pytest.fixture
def study(cli, scored):
    scored("good", perfect)
    scored("bad", poor)
    return cli("annotate", "create", "good", "bad", "--compounds", 12, "--name", "main", "--json").json


def sheet(cli, *arguments):
    Path("sheet.csv").unlink(missing_ok=True)
    cli("annotate", "export", *arguments, "--output", "sheet.csv")
    return read_csv("sheet.csv")


def vote(cli, answers, *study):
    """`answers(row)` gives one answer an annotator."""
    rows = [(row["id"], *answers(row)) for row in sheet(cli, *study)]
    write_csv("filled.csv", rows, ("id", "annotator ann", "annotator bob", "annotator cy"))
    return cli("annotate", "import", *study, "filled.csv", "--json").json


def honest(row):
    return ["no" if "number" in row["paraphrase"] else "yes"] * 3


def status(cli, *study):
    return cli("annotate", "status", *study, "--json").json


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


@pytest.fixture
def odd_study(cli, scored):
    scored("odd", lambda item, index: ODD[index], samples=len(ODD))
    cli("annotate", "create", "odd", "--compounds", 1, "--samples", len(ODD))
    return {" ".join(text.split()) for text in ODD}


def test_odd_text_stays_text_and_joins_back(cli, odd_study):
    rows = sheet(cli)
    assert {row["paraphrase"].lstrip("'") for row in rows} == odd_study
    assert not any(row["paraphrase"].startswith("=") for row in rows)
    write_csv("ann.csv", [[*list(row.values())[:3], "yes", "", ""] for row in rows], list(rows[0]))
    assert cli("annotate", "import", "ann.csv", "--annotator", "Ann", "--json").json["added"] == 6

    cli("annotate", "export", "--output", "sheet.xlsx", "--annotators", "bob")
    book = openpyxl.load_workbook("sheet.xlsx")
    assert {(cell.value, cell.data_type) for cell in book.active["C"][1:]} == {(text, "s") for text in odd_study}
    for cell in book.active["D"][1:]:
        cell.value = False
    book.save("sheet.xlsx")
    assert cli("annotate", "import", "sheet.xlsx", "--json").json["added"] == 6
    assert "may hold someone's answers" in cli("annotate", "export", "--output", "sheet.xlsx", code=2).err
    assert {(row["annotator"], row["answer"]) for row in sheet(cli, "--format", "votes")} == {
        ("ann", "yes"),
        ("bob", "no"),
    }
    assert cli("annotate", "import", "sheet.csv", "--json").json["known"] == 12


def test_mturk(cli, odd_study):
    rows = sheet(cli, "--format", "mturk")
    assert Path("sheet.csv").read_bytes().isascii()
    assert {html.unescape(row["paraphrase"]) for row in rows} == odd_study
    assert "${paraphrase}" in Path("sheet-layout.html").read_text()

    def results(second):
        given = [("W1", "Approved", "yes"), ("W2", second, "no"), ("W3", "Rejected", "")]
        lines = [(*assignment[:2], row["id"], assignment[2]) for row in rows for assignment in given]
        write_csv(
            "batch.csv", lines, ("WorkerId", "AssignmentStatus", "Input.id", "Answer.answer", "Approve", "Reject")
        )
        cli("annotate", "import", "batch.csv")
        return status(cli)["votes"]["cast"]

    assert [results(state) for state in ("Submitted", "Submitted", "Rejected", "Submitted", "Approved")] == [
        12,
        12,
        6,
        6,
        12,
    ]


def test_a_bad_file_adds_nothing_and_names_its_row(cli, study):
    first, second = sheet(cli)[:2]
    good = (first["id"], first["paraphrase"], "ann", "yes")

    def attempt(*rows, code=2, more=()):
        write_csv("v.csv", rows, ("id", "paraphrase", "annotator", "answer"))
        return cli("annotate", "import", "v.csv", *more, code=code).err

    assert "line 3: expected yes or no" in attempt(good, (second["id"], second["paraphrase"], "ann", "maybe"))
    assert "line 3: 'u0' is not an item" in attempt(good, ("u0", "", "ann", "no"))
    assert "line 3: the paraphrase of" in attempt(good, (second["id"], first["paraphrase"], "ann", "no"))
    assert "line 3: ann answered this item otherwise" in attempt(good, (*good[:3], "no"))
    assert status(cli)["votes"]["cast"] == 0
    attempt(good, code=0)
    assert "--replace" in attempt((second["id"], second["paraphrase"], "ann", "no"), (*good[:3], "no"))
    assert status(cli)["votes"]["cast"] == 1
    attempt((*good[:3], "no"), code=0, more=["--replace"])
    assert [row["answer"] for row in sheet(cli, "--format", "votes")] == ["no"]


def test_written_paraphrases_become_a_run_that_can_be_judged(cli):
    cli("annotate", "create", "--write", "--data", "starter", "--compounds", 4, "--name", "writers")
    vote(cli, lambda row: ["None", "null", ""])
    assert cli("annotate", "collect", "--json", code=1).json["counts"]["missing"] == 4
    vote(cli, lambda row: ["None", "null", "NA"])
    run = cli("annotate", "collect", "--name", "people", "--json").json
    assert (run["counts"]["samples"], run["model"].startswith("people:")) == (12, True)
    cli("annotate", "create", "people", "--samples", 3, "--name", "judging")
    assert {row["paraphrase"] for row in sheet(cli, "judging")} == {"None", "null", "NA"}


@pytest.mark.parametrize("seed", range(5))
def test_statistics_agree_with_their_libraries(seed):
    import krippendorff
    from scipy.stats import mannwhitneyu
    from statsmodels.stats import inter_rater

    rng = np.random.default_rng(seed)
    labels = np.where(rng.random((60, 4)) < 0.6, rng.integers(3, size=(60, 1)), rng.integers(3, size=(60, 4))) * 1.0
    labels[rng.random(labels.shape) < 0.2] = np.nan
    items = [{str(at): str(label) for at, label in enumerate(row) if not np.isnan(label)} for row in labels]
    assert krippendorff_alpha(items) == pytest.approx(krippendorff.alpha(labels.T, level_of_measurement="nominal"))
    whole = inter_rater.aggregate_raters(labels[~np.isnan(labels).any(axis=1)])[0]
    assert fleiss_kappa(items, 4) == pytest.approx(inter_rater.fleiss_kappa(whole))
    scores, yes = rng.integers(5, size=40), rng.random(40) < 0.5
    assert auc(scores, yes) == pytest.approx(
        mannwhitneyu(scores[yes], scores[~yes]).statistic / yes.sum() / (~yes).sum()
    )


def test_agreement_on_real_labels(cli, shared):
    result = cli("annotate", "agreement", shared / "data/li2022/Experiment 2.xlsx", "--json").json
    assert (result["krippendorff_alpha"], result["fleiss_kappa"]) == pytest.approx((0.600754, 0.600446), abs=1e-6)


def test_agreement_on_any_table(cli):
    write_csv("t.csv", [("None", " none ", ""), ("NA", "na", "NA"), ("x", "", "")], ("Rater A", "rater B", "Worker"))
    result = cli("annotate", "agreement", "t.csv", "--json").json
    assert (result["items"], result["krippendorff_alpha"], result["fleiss_kappa"]) == (2, 1, None)
    write_csv("t.csv", [("a", "b"), ("b", "a")], ("ann", "bob"))
    assert "--columns" in cli("annotate", "agreement", "t.csv", code=2).err
    assert cli("annotate", "agreement", "t.csv", "--columns", "Ann,bob", "--json").json["fleiss_kappa"] == -1


def test_a_judge_is_cached_labelled_and_never_human(cli, server, study):
    def lenient(body):
        text = question(body)
        return reply("Hard to say" if "bee sting" in text else "No." if "number 0" in text else "**Yes**")

    server.script = lenient
    command = ("annotate", "judge", "good", "bad", "--model", "openai:j", "--base-url", server.url, "--json")
    assert cli(*command, "--dry-run").json["to_buy"] == 120
    good, bad = cli(*command).json["runs"]
    assert (good["judge"]["value"], bad["judge"]["value"], bad["unclear"]) == (100, 50, 2)
    cli(*command)
    assert len(server.requests) == 120
    assert status(cli)["votes"]["cast"] == 0
    assert "human" not in cli("report", "--output", "site", "--json").json["tables"][0]["signatures"]
    assert "Judge (model-labelled)" in Path("site/index.html").read_text()

    vote(cli, honest)
    judge = next(run["judge"] for run in status(cli)["runs"] if run["name"] == "bad")
    assert 0 < judge["agreement"] < 1
    assert judge["corrected"]["value"] == 0 < judge["corrected"]["high"] < 50

    server.script = lambda body: reply("yes or no")
    assert "neither yes nor no" in cli(*command, "--set", "temperature=0", code=1).err


def test_run_with_a_judge(ask, server):
    server.script = lambda body: reply("yes" if body["model"] == "j" else "a thing")
    run = ask("--task", "ncc", "--limit", 2, "--judge", "openai:j", "--set", "judge.temperature=0").json
    assert run["scores"]["judge"]["value"] == 100
    assert [body.get("temperature") for body in server.requests] == [None] * 10 + [0] * 2


@pytest.mark.parametrize(("rate", "accuracy"), [(0.65, 0.9), (0.85, 0.9), (0.65, 0.5)])
def test_intervals_cover_the_truth_despite_a_biased_judge(rate, accuracy):
    result = simulate(rate, accuracy, trials=2000)
    assert 0.93 <= result.corrected_coverage <= 0.97
    assert 0.93 <= result.human_coverage <= 0.97
    assert result.votes_saved > (0.2 if accuracy > 0.5 else -0.03)
