"""Votes through sheets and MTurk's files. Every vote here is made up by a test."""

import unicodedata
from pathlib import Path

import openpyxl
import pytest

from tests.helpers import FILES, write_csv
from tests.voting import sheet, status, stored

ODD = ['=1+1, "oil"\nfrom 🫒', "oil from <noun1> a<b & c", "None", "null", "NA", "2*3*4"]


@pytest.fixture
def odd_study(cli, scored):
    scored("odd", lambda item, index: ODD[index], samples=len(ODD), metrics="none")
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
    assert "--overwrite" in cli("annotate", "export", "--output", "sheet.xlsx", code=2).err
    assert {(row["annotator"], row["answer"]) for row in sheet(cli, "--format", "votes")} == {
        ("ann", "yes"),
        ("bob", "no"),
    }
    assert cli("annotate", "import", "sheet.csv", "--json").json["known"] == 12


def test_mturks_results_count_unless_they_were_rejected(cli, odd_study):
    def results(second):
        Path("batch.csv").write_text((FILES / "mturk-results.csv").read_text().replace("Submitted", second))
        cli("annotate", "import", "batch.csv")
        return status(cli)["votes"]["cast"]

    states = ("Submitted", "Submitted", "Rejected", "Submitted", "Approved")
    assert [results(state) for state in states] == [12, 12, 6, 6, 12]
    assert {(name, answer) for (_, name), answer in stored().items()} == {("w1", "yes"), ("w2", "no")}


@pytest.mark.parametrize(
    "answer",
    [{"Answer.answer.yes": "false", "Answer.answer.no": "true"}, {"Answer.taskAnswers": '[{"answer": {"no": true}}]'}],
)
def test_mturks_other_forms_of_an_answer(cli, odd_study, answer):
    unit = sheet(cli)[0]["id"]
    write_csv(
        "v.csv", [("W", "Approved", unit, *answer.values())], ("WorkerId", "AssignmentStatus", "Input.id", *answer)
    )
    cli("annotate", "import", "v.csv")
    assert stored() == {(unit, "w"): "no"}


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


def test_a_sheet_with_separate_accents_is_the_same_sheet(cli):
    data = write_csv("data.csv", [("pâté knife", "knife for pâté")])
    cli("score", "--task", "nci", "--data", data, "--predictions", data, "--metrics", "none", "--name", "mine")
    cli("annotate", "create", "mine", "--votes", 1)
    cli("annotate", "export", "--output", "sheet.csv")
    filled = Path("sheet.csv").read_text(encoding="utf-8").rstrip() + "yes\n"
    Path("sheet.csv").write_text(unicodedata.normalize("NFD", filled), encoding="utf-8")
    assert cli("annotate", "import", "sheet.csv", "--json").json["added"] == 1


@pytest.fixture
def chinese_sheet(cli):
    rows = [("橄榄油", "橄榄榨的油"), ("3D眼镜", "看3D电影的眼镜"), ("3D打印机", "做3D模型的打印机")]
    data = write_csv("data.csv", rows)
    cli("score", "--task", "nci", "--data", data, "--predictions", data, "--metrics", "none", "--name", "mine")
    cli("annotate", "create", "mine")
    return [list(row.values())[:3] for row in sheet(cli)]


HEADER = ("id", "compound", "paraphrase", "annotator ann")


@pytest.mark.parametrize("pair", [(0, 1), (0, 2), (1, 2)])
def test_chinese_texts_that_were_sorted_apart_from_their_ids_are_refused(cli, chinese_sheet, pair):
    one, other = (chinese_sheet[at] for at in pair)
    write_csv("v.csv", [(one[0], *other[1:], "yes")], HEADER)
    assert "sorted apart" in cli("annotate", "import", "v.csv", code=2).err


def test_a_sheet_whose_chinese_became_question_marks_is_refused(cli, chinese_sheet):
    write_csv("v.csv", [(*row, "yes") for row in chinese_sheet], HEADER)
    Path("v.csv").write_bytes(Path("v.csv").read_text(encoding="utf-8").encode("cp1252", "replace"))
    assert "lost its characters" in cli("annotate", "import", "v.csv", code=2).err
    cli("annotate", "create", "--write", "--data", "data.csv", "--name", "writing")
    write_csv("v.csv", [(sheet(cli, "writing")[0]["id"], "?3D???")], ("id", "annotator ann"))
    assert "lost its characters" in cli("annotate", "import", "writing", "v.csv", code=2).err


def test_a_damaged_accent_passes_where_the_text_is_still_plain(cli):
    data = write_csv("data.csv", [("pâté knife", "knife for pâté")])
    cli("score", "--task", "nci", "--data", data, "--predictions", data, "--metrics", "none", "--name", "mine")
    cli("annotate", "create", "mine")
    write_csv("v.csv", [(sheet(cli)[0]["id"], "p?t? knife", "knife for pÃ¢tÃ©", "yes")], HEADER)
    assert cli("annotate", "import", "v.csv", "--json").json["added"] == 1


def test_answers_as_people_type_them(cli, chinese_sheet):
    typed = [("是", "否。", "ok?"), ("Skip", "跳过", ""), ("ＹＥＳ", "NA", "no")]
    rows = [(*row, *answers) for row, answers in zip(chinese_sheet, typed, strict=True)]
    write_csv("v.csv", rows, (*HEADER, "annotator bob", "annotator bob comment"))
    counts = cli("annotate", "import", "v.csv", "--json").json
    assert (counts["added"], counts["skipped"]) == (3, 2)
    assert sorted(row["answer"] for row in sheet(cli, "--format", "votes")) == ["no", "yes", "yes"]
    write_csv("v.csv", [(*chinese_sheet[0], "skip")], HEADER)
    assert "--replace" in cli("annotate", "import", "v.csv", code=2).err
