"""--read options belong to one file, and never make a column its own reference."""

import json
import shutil
from pathlib import Path

import openpyxl
import pytest

import harness
from tests.helpers import FILES, write_csv


@pytest.fixture
def score(cli):
    def run(data, predictions, *read, code=0):
        options = [part for option in read for part in ("--read", option)]
        command = ("score", "--task", "nci", "--metrics", "rouge_l", "--json", *options)
        return cli(*command, "--data", data, "--predictions", predictions, code=code)

    return run


def rouge(run):
    return run.json["scores"]["rouge_l"]["value"]


@pytest.mark.parametrize("option", ["column=model answer", "predictions.column=Model Answer"])
def test_one_sheet_is_not_scored_against_itself(score, option):
    sheet = FILES / "one-sheet.csv"
    assert "--read predictions.column=NAME" in score(sheet, sheet, code=2).err
    run = score(sheet, sheet, option)
    assert (rouge(run), run.json["warnings"]) == (0, [])
    assert run.err.splitlines() == [
        "Read one-sheet.csv: 2 rows, 2 items; compound from 'compound'; predictions from 'model answer'; "
        "other columns 'reference'.",
        "Read one-sheet.csv: 2 rows, 2 items; compound from 'compound'; references from 'reference'; "
        "other columns 'model answer'.",
    ]


@pytest.mark.parametrize(
    ("header", "column"),
    [
        (("compound", "paraphrase", "mine"), "mine"),
        (("compound", "paraphrase", "prediction"), "prediction"),
        (("compound", "human", "prediction"), "human"),
    ],
)
def test_a_bare_column_goes_to_one_side_of_a_sheet_or_of_its_copy(score, header, column):
    write_csv("sheet.csv", [("dog bed", "bed for dogs", "bed of straw")], header)
    shutil.copy("sheet.csv", "copy.csv")
    for predictions in ("sheet.csv", "copy.csv"):
        assert rouge(score("sheet.csv", predictions, f"column={column}")) == pytest.approx(100 / 3)


def test_a_sheet_without_known_references_gets_no_score_from_a_bare_column(score):
    write_csv("sheet.csv", [("dog bed", "bed for dogs", "bed of straw")], ("compound", "human", "mine"))
    run = score("sheet.csv", "sheet.csv", "column=mine")
    assert run.json["scores"] == {}
    assert "--read data.column=NAME" in run.err
    assert rouge(score("sheet.csv", "sheet.csv", "column=mine", "data.column=human")) == pytest.approx(100 / 3)


def test_a_bare_column_still_serves_two_files_that_both_need_it_or_the_one_that_has_it(score):
    write_csv("gold.csv", [("dog bed", "bed for dogs")], ("compound", "text"))
    write_csv("mine.csv", [("dog bed", "bed of straw")], ("compound", "text"))
    write_csv("plain.csv", [("dog bed", "bed for dogs")])
    write_csv("two.csv", [("dog bed", "nothing", "bed of straw")], ("compound", "paraphrase", "text"))
    for data, predictions in (("gold.csv", "mine.csv"), ("plain.csv", "two.csv")):
        assert rouge(score(data, predictions, "column=text")) == pytest.approx(100 / 3)
    assert "neither file has that column" in score("plain.csv", "two.csv", "column=txet").err
    assert "has no column 'txet'" in score("plain.csv", "two.csv", "predictions.column=txet", code=2).err


def test_predictions_that_are_the_references_get_a_warning(score):
    [warning] = score(FILES / "two-right.csv", FILES / "two-right.csv").json["warnings"]
    assert "every prediction is one of the references" in warning


def test_each_file_takes_its_own_sheet(score):
    book = openpyxl.Workbook()
    for sheet, text in ((book.create_sheet("Gold"), "bed for dogs"), (book.create_sheet("Mine"), "bed of straw")):
        sheet.append(["compound", "paraphrase"])
        sheet.append(["dog bed", text])
    book.save("book.xlsx")
    assert "('Gold', 'Mine'). Choose with --read predictions.sheet" in score("book.xlsx", "book.xlsx", code=2).err
    run = score("book.xlsx", "book.xlsx", "data.sheet=Gold", "predictions.sheet=Mine")
    assert rouge(run) == pytest.approx(100 / 3)


def test_windows_1252_gets_one_line_whose_advice_gives_the_right_score(score):
    files = FILES / "ref-cafe.csv", FILES / "enc-macroman-fr.csv"
    guessed = score(*files)
    [line] = [line for line in guessed.err.splitlines() if "Windows-1252" in line]
    assert "'cafŽ'" in line and "--read encoding=" in line
    assert line.removeprefix("warning: ") in guessed.json["warnings"]
    for option in ("encoding=mac_roman", "predictions.encoding=macroman"):
        assert rouge(score(*files, option)) == 100


def test_a_named_encoding_wins_and_leaves_other_files_alone(score):
    short = FILES / "enc-gbk-short.csv"
    assert harness.load_compounds(short, read={"encoding": "gbk"}).items[0].input == "皮鞋"
    run = score(short, short, "encoding=gbk")
    assert harness.load_run(run.json["run"]).outputs[0][1] == ["皮鞋"]
    Path("mine.csv").write_bytes("compound,paraphrase\n藤箱,用藤编的箱子\n".encode("gbk"))
    write_csv("gold.csv", [("藤箱", "用藤编的箱子")])
    assert rouge(score("gold.csv", "mine.csv", "encoding=gbk")) == 100
    assert rouge(score("starter-zh", "mine.csv", "encoding=gbk", code=1)) == 100


def test_python_takes_the_same_options_and_examples_have_their_own():
    sheet = FILES / "one-sheet.csv"
    result = harness.score("nci", sheet, data=sheet, metrics="rouge_l", read={"predictions.column": "model answer"})
    assert result.scores["rouge_l"].value == 0
    settings = {
        "data": sheet,
        "shots": 1,
        "limit": 1,
        "options": {"examples": write_csv("e.csv", [("a b", "b of a")], "xy")},
    }
    read = {"examples.compound": "x", "examples.column": "y"}
    assert "b of a" in str(harness.dry_run("nci", "gpt-test", read=read, **settings).prompt)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("colour=red", "choose from column"),
        ("gold.column=x", "no file called gold"),
        ("encoding=klingon", "no such encoding"),
        ("encoding=base64", "no such encoding"),
        ("lists=true", "give yes, no"),
        ("data.encoding=ascii", "ref-cafe.csv, line 2: cannot be read as ascii"),
    ],
)
def test_a_bad_option_is_named(score, option, message):
    assert message in score(FILES / "ref-cafe.csv", FILES / "ref-cafe.csv", option, code=2).err


def test_a_plugin_that_passes_no_options_still_gets_them(cli):
    Path("old.py").write_text(
        "from pathlib import Path\nfrom harness import Dataset, Item, Task, read_table\n"
        "class Old(Task):\n    name, metrics = 'old', ('exact_match',)\n"
        "    def load(self, data, split):\n        rows = read_table(Path(data), ['input']).rows\n"
        "        return Dataset.of(data, split, [Item(r.text('input'), (r.cells['output'],)) for r in rows], data)\n"
        "TASK = Old\n"
    )
    Path("gold.csv").write_bytes("input,output\n布鞋,布做的鞋\n".encode("gbk"))
    write_csv("mine.csv", [("布鞋", "布做的鞋")], ("input", "output"))
    command = ("score", "--task", "old.py", "--data", "gold.csv", "--predictions", "mine.csv", "--json")
    assert cli(*command, "--read", "encoding=gbk").json["scores"]["exact_match"]["value"] == 100


def test_a_bare_column_that_passes_over_a_file_with_other_texts_says_so(score):
    write_csv("gold.csv", [("dog bed", "bed for dogs")], ("compound", "text"))
    write_csv("mine.csv", [("dog bed", "nothing", "bed of straw")], ("compound", "output", "text"))
    run = score("gold.csv", "mine.csv", "column=text")
    assert rouge(run) == 0 and run.json["warnings"][0].endswith("add --read predictions.column=text")
    assert rouge(score("gold.csv", "mine.csv", "column=text", "predictions.column=text")) == pytest.approx(100 / 3)


@pytest.mark.parametrize("name", ["runs.csv", "runs.jsonl"])
def test_a_filter_that_fits_no_file_is_refused(score, name):
    write_csv("gold.csv", [("dog bed", "bed for dogs")])
    rows, header = [("dog bed", "bed of straw", "x"), ("dog bed", "nothing", "y")], ("compound", "paraphrase", "batch")
    write_csv("runs.csv", rows, header)
    nested = [{"compound": compound, "paraphrase": text, "meta": {"batch": batch}} for compound, text, batch in rows]
    Path("runs.jsonl").write_text("\n".join(map(json.dumps, nested)))
    column = "batch" if name.endswith("csv") else "meta.batch"
    assert rouge(score("gold.csv", name, f"where={column}=x")) == pytest.approx(100 / 3)
    assert "'bacth'" in score("gold.csv", name, "where=bacth=x", code=2).err


def test_several_models_in_one_table_are_told_apart(score):
    write_csv("gold.csv", [("dog bed", "bed for dogs")])
    rows = [("dog bed", "bed of straw", "a"), ("dog bed", "nothing", "b")]
    write_csv("long.csv", rows, ("compound", "paraphrase", "Model"))
    assert "--read predictions.where=model=a" in score("gold.csv", "long.csv", code=2).err
    alone = score("gold.csv", "long.csv", "predictions.where=model=a")
    assert (rouge(alone), alone.json["warnings"]) == (pytest.approx(100 / 3), [])
    assert "1 row of 2 where model=a" in alone.err
    assert "holds 'a', 'b'" in score("gold.csv", "long.csv", "predictions.where=model=c", code=2).err

    write_csv("wide.csv", [("dog bed", "bed of straw", "nothing")], ("compound", "output", "output"))
    assert "=output for one, or =output,output_2" in score("gold.csv", "wide.csv", code=2).err
    assert rouge(score("gold.csv", "wide.csv", "predictions.column=output")) == pytest.approx(100 / 3)
    write_csv("side.csv", [("dog bed", "x", "tea cup", "y")], ("compound", "output") * 2)
    assert "side by side" in score("gold.csv", "side.csv", code=2).err
