"""Limits are checked on the bytes, before any row is read. benchmarks/files.py has the times."""

import csv
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from harness import InputError, load_compounds, read_table
from harness.tables import files, reader
from tests.helpers import FILES

ROWS = [{"compound": f"a{n} b", "paraphrase": 'b "of"\n\\ {a}{'} for n in range(11)]


@pytest.fixture
def small(monkeypatch):
    """Limits of 10 rows and 1,000 bytes a row, with blocks so short that they cut through every row."""
    for name, value in (("MOST_ROWS", 10), ("MOST_ROW_BYTES", 1000), ("_BLOCK", 7)):
        monkeypatch.setattr(files, name, value)


def save(name, rows):
    if name == "t.csv":
        csv.writer(buffer := io.StringIO()).writerows([rows[0], *(row.values() for row in rows)])
        Path(name).write_text(buffer.getvalue() + "\n,\n" * 20, newline="")
    elif name == "t.parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), name)
    else:
        lines = {"t.json": [json.dumps(rows)], "t.jsonl": map(json.dumps, rows), "t.txt": (r["compound"] for r in rows)}
        Path(name).write_text("\n".join(lines[name]) + "\n")
    return name


@pytest.mark.parametrize("name", ["t.csv", "t.json", "t.jsonl", "t.txt", "t.parquet"])
def test_a_file_at_the_limit_is_read_and_one_past_it_is_never_decoded(small, monkeypatch, name):
    assert len(load_compounds(save(name, ROWS[:10])).items) == 10
    for module in (reader, files):
        monkeypatch.setattr(module, "decode", None)
    with pytest.raises(InputError, match="limit of 10 rows"):
        load_compounds(save(name, ROWS))
    for long in ("x" * 3000, "x\n" * 1500) if name != "t.txt" else ("x" * 3000,):
        with pytest.raises(InputError, match="a row is longer than the limit"):
            load_compounds(save(name, [{"paraphrase": "b", "compound": long}]))


def test_a_stray_quotation_mark_makes_no_long_row(small, monkeypatch):
    monkeypatch.setattr(files, "MOST_ROWS", 1000)
    Path("t.csv").write_text('compound,paraphrase\nsteel nail,5" nail\n' + "dog bed,bed for dogs\n" * 200)
    assert len(read_table("t.csv", ["compound"]).rows) == 201


def test_repeated_texts_in_parquet_are_measured_before_they_are_copied():
    texts = pyarrow.DictionaryArray.from_arrays([0] * 100_000, ["x" * 10_000])
    pyarrow.parquet.write_table(pyarrow.table({"compound": texts}), "t.parquet", store_schema=False)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        load_compounds("t.parquet")


def test_formatting_in_a_far_corner_of_a_sheet_makes_no_cells():
    book = openpyxl.Workbook()
    for row in (["compound", "paraphrase"], ["dog bed", "bed for dogs"]):
        book.active.append(row)
    for place in ("XFD1", "XFD3", "XFD1048576"):
        book.active[place].font = openpyxl.styles.Font(bold=True)
    book.save("t.xlsx")
    table = read_table("t.xlsx", ["compound"])
    assert table.columns == ("compound", "paraphrase")
    assert [row.cells for row in table.rows] == [{"compound": "dog bed", "paraphrase": "bed for dogs"}]


def test_a_long_cell_in_a_workbook_is_refused_before_it_is_parsed(small):
    with zipfile.ZipFile("t.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<t>{'x' * 3000}</t>")
    with pytest.raises(InputError, match="a row is longer than the limit"):
        load_compounds("t.xlsx")


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff"), max_size=30))
def test_valid_utf_8_is_read_as_utf_8(cell):
    content = f"compound,paraphrase\n皮鞋,{cell}\n"
    assert files.decode(Path("t.csv"), content.encode(), None) == files.Text(content)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_the_encodings_that_need_no_name(encoding):
    Path("t.csv").write_bytes(("compound,paraphrase\n" + "pâté knife,knife for pâté\n" * 30).encode(encoding))
    assert load_compounds("t.csv").items[0].input == "pâté knife"
    assert load_compounds(FILES / "enc-cp1252-de.csv").items[0].references == ("„Fuß“ und Ball",)
