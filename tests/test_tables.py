"""Users' files, in every form in which they are saved."""

import json
from pathlib import Path

import openpyxl
import pytest

from harness import InputError, load_compounds, read_table
from tests.helpers import write_csv

CLEAN = {"pâté knife": ("knife for pâté, mostly", "NA"), "dog bed": ("None",)}


LONG = 'compound,paraphrase\npâté knife,"knife for pâté, mostly"\npâté knife,NA\ndog bed,None\n'


FORMS = {
    "bom.csv": LONG.encode("utf-8-sig"),
    "utf16.csv": LONG.encode("utf-16"),
    "windows.csv": LONG.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": LONG.replace("\n", "\r").encode(),
    "title.csv": ("My compounds, 2026\n\n" + LONG.replace("\ndog", "\n,\ndog")).encode(),
    "semi.csv": " Compound ;PARAPHRASE\npâté\xa0knife ;knife for pâté, mostly\nPâté Knife;NA\ndog bed;None".encode(),
    "parts.tsv": (
        "\tw1\tw2\tparaphrase\n0\tpâté\tknife\tknife for pâté, mostly\n1\tpâté\tknife\tNA\n2\tdog\tbed\tNone"
    ).encode(),
    "wide.csv": 'nc,paraphrase 1,paraphrase 2\npâté knife,"knife for pâté, mostly",NA\ndog bed,None,\n'.encode(),
    "list.csv": "nc,paraphrases\npâté knife,\"['knife for pâté, mostly', 'NA']\"\ndog bed,['None']\n".encode(),
    "rows.jsonl": "\n".join(json.dumps({"compound": c, "references": r}) for c, r in CLEAN.items()).encode(),
    "rows.json": json.dumps([{"nc": c, "paraphrases": r} for c, r in CLEAN.items()], indent=1).encode(),
}


def references(name):
    return {item.input: item.references for item in load_compounds(name).items}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_result(name):
    Path(name).write_bytes(FORMS[name])
    assert references(name) == CLEAN


def test_xlsx_and_parquet():
    import pyarrow.parquet

    rows = [{"compound": compound, "paraphrase": text} for compound, texts in CLEAN.items() for text in texts]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "t.parquet")
    book = openpyxl.Workbook()
    for row in (["Title"], [], list(rows[0]), *(list(row.values()) for row in rows)):
        book.active.append(row)
    book.save("t.xlsx")
    assert references("t.parquet") == references("t.xlsx") == CLEAN


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "t.csv: the file is empty"),
        ("t.csv", b"compound,paraphrase\n", "no rows"),
        ("t.csv", b"word,text\na b,c\n", "no header row"),
        ("t.csv", b"compound,paraphrase\na b,x\na b,y, z\n", "line 3: 3 cells"),
        ("t.csv", b'compound,paraphrase\na b,"x\nc d,y\n', "line 2: a quotation mark"),
        ("t.csv", b"compound,paraphrase\n,x\n", "line 2: the compound is missing"),
        ("t.csv", b"nc,paraphrases\na b,['x']\nc d,['y'\n", "line 3: 'paraphrases' should hold a list"),
        ("t.csv", "compound\n布鞋\n".encode("gbk"), "give --read encoding=NAME"),
        ("t.jsonl", b'{"compound": "a b"}\n{oops}\n', "line 2: not valid JSON"),
        ("t.json", b"[" * 100_000, "nested too deeply"),
        ("t.xlsx", b"PK\x03\x04broken", "not a readable xlsx"),
    ],
    ids=range(11),
)
def test_bad_files_are_named_with_line_and_cause(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_compounds(name)


def test_read_options_settle_what_is_ambiguous(cli):

    def references(name, *hints, code=0):
        run = cli("data", "audit", name, "--json", *(part for hint in hints for part in ("--read", hint)), code=code)
        return run.err if code else run.json["sets"][0]["splits"]["file"]["references"]

    Path("gbk.csv").write_bytes("compound,paraphrase\n布鞋,布做的鞋\n".encode("gbk"))
    write_csv("two.csv", [("a b", "x", "")], ("compound", "gold", "paraphrase"))
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Second")):
        sheet.append(["compound", "paraphrase"])
        sheet.append(["a b", "x"])
    book.save("two.xlsx")
    for name, hint in (("gbk.csv", "encoding=gbk"), ("two.csv", "column=Gold"), ("two.xlsx", "sheet=Second")):
        assert f"--read {hint.partition('=')[0]}=" in references(name, code=2)
        assert references(name, hint) == 1


def test_numbers():
    def numbers(*cells, **read):
        path = write_csv("n.csv", [[cell] for cell in cells], ["n"])
        return [row.number("n") for row in read_table(path, ["n"], read=read).rows]

    assert numbers("1.234", " 2 ", "−3e1") == [1.234, 2, -30]
    assert numbers("1,234", "0,5") == [1.234, 0.5]
    for cells, message in ((["1,234"], "--read decimal"), (["1.234", "0,5"], "--read decimal"), (["nan"], "line 2")):
        with pytest.raises(InputError, match=message):
            numbers(*cells)
    assert numbers("1,234", decimal="point") == [1234]


def test_limits_are_stated():
    with Path("huge.csv").open("wb") as file:
        file.truncate(2**30)
    write_csv("long.csv", [("a b", "word " * 5000)])
    Path("deep.json").write_text('[{"compound": "a b", "x": ' + "[" * 60 + "]" * 60 + "}]")
    for name, limit in (("huge.csv", "256 MB"), ("long.csv", "20,000 characters"), ("deep.json", "50 levels")):
        with pytest.raises(InputError, match=limit):
            load_compounds(name)


def test_a_decimal_hint_changes_only_numbers_that_are_grouped_in_thousands():
    Path("typed.csv").write_text("n;x\n1.234,5;\n1.234;\n7.35;\n0.125;\n2,5;\n")
    Path("stored.json").write_text('[{"n": 1.234}]')
    typed, stored = (read_table(name, ["n"], read={"decimal": "comma"}) for name in ("typed.csv", "stored.json"))
    assert [row.number("n") for row in typed.rows] == [1234.5, 1234, 7.35, 0.125, 2.5]
    assert stored.rows[0].number("n") == 1.234


def test_parquet_without_pyarrow_names_the_extra(monkeypatch):
    monkeypatch.setattr("harness.core.extras.find_spec", lambda name: None)
    Path("t.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"the Parquet file t\.parquet needs the extra `corpus`"):
        load_compounds("t.parquet")
