"""Agreement among annotators."""

import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from harness.people.agreement import auc, fleiss_kappa, krippendorff_alpha
from tests.helpers import FILES, write_csv


@pytest.mark.parametrize(
    ("seed", "alpha", "kappa"),
    [
        (0, 0.3675193368707268, 0.3474113545161502),
        (1, 0.42231737381601153, 0.3627359950479726),
        (2, 0.35844287158746213, 0.44519333096842856),
        (3, 0.3036601681957185, 0.271604938271605),
        (4, 0.22431865828092235, 0.13788487282463188),
    ],
)
def test_statistics_agree_with_their_libraries(seed, alpha, kappa):
    """Alpha is from the package krippendorff 0.9.0, and kappa from statsmodels 0.15.0."""
    from scipy.stats import mannwhitneyu

    rng = np.random.default_rng(seed)
    labels = np.where(rng.random((60, 4)) < 0.6, rng.integers(3, size=(60, 1)), rng.integers(3, size=(60, 4))) * 1.0
    labels[rng.random(labels.shape) < 0.2] = np.nan
    items = [{str(at): str(label) for at, label in enumerate(row) if not np.isnan(label)} for row in labels]
    assert (krippendorff_alpha(items), fleiss_kappa(items, 4)) == pytest.approx((alpha, kappa), abs=1e-12)
    scores, yes = rng.integers(5, size=40), rng.random(40) < 0.5
    assert auc(scores, yes) == pytest.approx(
        mannwhitneyu(scores[yes], scores[~yes]).statistic / yes.sum() / (~yes).sum()
    )


def test_agreement_on_real_labels(cli, shared):
    result = cli("annotate", "agreement", shared / "data/li2022/Experiment 2.xlsx", "--json").json
    assert (result["krippendorff_alpha"], result["fleiss_kappa"]) == pytest.approx((0.600754, 0.600446), abs=1e-6)


def test_agreement_on_any_table(cli):
    write_csv(
        "t.csv", [("None", " none ", ""), ("same", "Same", "SAME"), ("x", "", "")], ("Rater A", "rater B", "Worker")
    )
    result = cli("annotate", "agreement", "t.csv", "--json").json
    assert (result["items"], result["krippendorff_alpha"], result["fleiss_kappa"]) == (2, 1, None)
    write_csv("t.csv", [("a", "b"), ("b", "a")], ("ann", "bob"))
    assert "--columns" in cli("annotate", "agreement", "t.csv", code=2).err
    assert cli("annotate", "agreement", "t.csv", "--columns", "Ann,bob", "--json").json["fleiss_kappa"] == -1


@pytest.mark.parametrize(
    ("level", "alpha"),
    [("nominal", 0.3266935243210982), ("ordinal", 0.9746472569595312), ("interval", 0.9788760412875763)],
)
def test_alpha_is_the_packages_at_every_level(level, alpha):
    """The values are from the package krippendorff 0.9.0."""
    rng = np.random.default_rng(0)
    items = [{str(at): str(base + rng.integers(3) ** 2) for at in range(rng.integers(1, 5))} for base in range(40)]
    assert krippendorff_alpha(items, level) == pytest.approx(alpha, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("na", "votes from 'rater1', 'rater2', 'rater3'."),
        ("comments", "votes from 'annotator1', 'annotator2'."),
        ("long", "item from 'id'; annotator from 'annotator'; label from 'answer'."),
        ("long2", "item from 'item'; annotator from 'worker_id'; label from 'judgement'."),
    ],
)
def test_people_who_always_agree_get_1_in_any_layout(cli, name, columns):
    out = cli("annotate", "agreement", FILES / f"agreement-{name}.csv").out
    assert "alpha 1.000000 (nominal level" in out
    assert columns in out


def test_ratings_get_a_hint_and_a_level(cli):
    path = FILES / "agreement-ratings.csv"
    nominal = cli("annotate", "agreement", path, "--json")
    assert (round(nominal.json["krippendorff_alpha"], 4), nominal.json["level"]) == (0.2143, "nominal")
    assert "--level ordinal" in nominal.err
    ordinal = cli("annotate", "agreement", path, "--level", "ordinal", "--json").json
    assert (round(ordinal["krippendorff_alpha"], 4), ordinal["warnings"]) == (0.8288, [])
    err = cli("annotate", "agreement", FILES / "agreement-na.csv", "--level", "interval", code=2).err
    assert "line 2: expected a number" in err


VOTES = "item,rater1,rater2\na,yes,yes\nb,no,no\nc,yes,no\nd,no,no\n"


@pytest.mark.parametrize(
    "below",
    [
        ",,\n,rater1,rater2\nyes,2,1\nno,2,3\n",
        "label,Rater 1,Rater 2\nyes,2,1\n",
        "\n,yes,no\n,3,5\n",
        ",yes,no\n,3,5\n",
        ",count,percent\nyes,3,37.5%\n",
        "\nanswer,count,share\nyes,3,0.375\n",
        "Total,4,4\n",
        "\nyes,2,1\nno,2,3\n",
    ],
)
def test_a_tally_under_the_table_is_left_out(cli, below):
    Path("t.csv").write_text(VOTES + below)
    result = cli("annotate", "agreement", "t.csv", "--json").json
    assert (result["items"], result["labels"]) == (4, {"no": 5, "yes": 3})
    assert "below the table" in result["warnings"][0]


@pytest.mark.parametrize(
    "more",
    [
        "\ne,yes,no\n",
        ",yes,no\n",
        "total,yes,no\n",
        "mean,maybe,no\n",
        "item,rater1,rater2\ne,yes,no\n",
        "\ne,maybe,maybe\n",
    ],
)
def test_votes_that_only_look_like_a_tally_count(cli, more):
    Path("t.csv").write_text(VOTES + more + "f,no,no\n")
    assert cli("annotate", "agreement", "t.csv", "--json").json["items"] == 6


ITEMS = "id,compound,Annotator 1,Annotator 2\n1,fig jam,{0}\n2,tin roof,{0}\n3,day trip,{1}\n4,dog bed,{2}\n"
RELATIONS, RATINGS = ITEMS.format("of,of", "at,at", "for,for"), ITEMS.format("1,1", "2,2", "3,3")


@pytest.mark.parametrize(
    "text",
    [
        RELATIONS + ",summary,label,count\n,,of,2\n,,at,1\n,,for,1\n",
        RELATIONS + ",how many,relation,n\n,,of,2\n",
        RELATIONS + ",,of,2\n,,at,1\n",
        RELATIONS + ",of,2,2\n,at,1,1\n",
        RELATIONS + ",,of,50%\n",
        RATINGS + ",Mean,1.75,1.75\n",
    ],
)
def test_a_tally_beside_blank_ids_is_left_out(cli, text):
    Path("t.csv").write_text(text)
    result = cli("annotate", "agreement", "t.csv", "--json").json
    assert (result["items"], result["krippendorff_alpha"]) == (4, 1)


@pytest.mark.parametrize("text", [RELATIONS + "5,of,2,2\n6,at,1,1\n", RATINGS + ",ones,2,2\n,twos,1,1\n"])
def test_rows_that_may_be_a_tally_are_refused_by_their_line(cli, text):
    Path("t.csv").write_text(text)
    assert "t.csv, line 6: from here on" in cli("annotate", "agreement", "t.csv", code=2).err


def test_formulas_that_count_the_votes_are_no_votes(cli):
    book = openpyxl.Workbook()
    for row in [("item", "rater1", "rater2"), ("a", 1, 1), ("b", 0, 0), ("c", 1, 1)]:
        book.active.append(row)
    book.active.append(("zeros", "=COUNTIF(B2:B4,0)", "=COUNTIF(C$2:C$4,0)"))
    book.save("new.xlsx")
    assert "new.xlsx, row 5" in cli("annotate", "agreement", "new.xlsx", code=2).err
    with zipfile.ZipFile("new.xlsx") as new, zipfile.ZipFile("saved.xlsx", "w") as saved:
        for name in new.namelist():  # A spreadsheet program stores each formula's value.
            saved.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>1</v>", new.read(name)))
    result = cli("annotate", "agreement", "saved.xlsx", "--json").json
    assert (result["items"], result["labels"]) == (3, {"1": 4, "0": 2})


def test_a_long_table_by_named_columns(cli):
    rows = [("a", "x", "1"), ("a", "y", "1.0"), ("b", "x", "2"), ("b", "y", "2"), ("b", "z", "99")]
    write_csv("t.csv", rows, ("Stimulus", "Subject", "Grade"))
    command = ("annotate", "agreement", "t.csv", "--long", "stimulus,subject,grade", "--missing", "99", "--json")
    result = cli(*command).json
    assert (result["krippendorff_alpha"], result["missing"]) == (1, {"99": 1})
    write_csv("t.csv", [*rows, ("a", "x", "2")], ("Stimulus", "Subject", "Grade"))
    assert "line 7: x gave this item '1' further up" in cli(*command, code=2).err


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("item,rater1,rater2\na,1,1\nb,2,2.0\nc,3,3\nd,1,99.0\n", ("--missing", "99", "--level", "interval")),
        ("item,rater1,rater2\na,1,1\nb,2,2\nc,3,3\nd,1,#DIV/0!\nAll,1.75,2\n", ()),
        ("item,rater1,rater2,rater3\na,yes,Y,是\nb,no,0,否\nc,TRUE,1,ｙｅｓ\n", ()),
        ("annotator,rater1,rater2\nitem,,\na,x,x\nb,y,y\nc,x,x\n", ()),
        ("item,rater1,rater2,Judgement\na,x,x,y\nb,y,y,y\nc,x,x,x\n", ()),
        ('id,rater1,rater2\nID,First?,Second?\n"{""ImportId"":1}","{""ImportId"":2}",{}\na,x,x\nb,y,y\nc,x,x\n', ()),
        ("编号,标注者1,标注者2\n1,好,好\n2,差,差\n3,好,好\n", ()),
    ],
)
def test_perfect_agreement_as_other_programs_save_it(cli, text, flags):
    Path("t.csv").write_text(text, encoding="utf-8")
    result = cli("annotate", "agreement", "t.csv", *flags, "--json").json
    assert (result["krippendorff_alpha"], result["items"]) == (1, 3)


def test_labels_that_nobody_shares_and_marks_that_no_cell_holds_get_a_warning(cli):
    write_csv("t.csv", [("good", "G"), ("bad", "B"), ("good", "G")], ("rater1", "rater2"))
    result = cli("annotate", "agreement", "t.csv", "--missing", "99")
    assert "Labels: 'good' (2), 'g' (2)" in result.out
    assert ("used no label that anyone else used" in result.err, "no cell holds '99'" in result.err) == (True, True)
