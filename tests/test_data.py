"""Manifests, downloads, users' files and predictions."""

import functools
import hashlib
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import HarnessError, InputError, load_compounds, read_table
from harness.data.hints import reading
from harness.data.manifests import Manifest, Source, manifests
from tests.helpers import write_csv
from tests.scripted import question

CONTENT = b"nc\nolive oil\n"


@pytest.fixture
def hosted(tmp_path):
    (tmp_path / "site").mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        source = Source("f.csv", f"http://127.0.0.1:{site.server_port}/f.csv", hashlib.sha256(CONTENT).hexdigest())
        yield Manifest("set", "", "compounds", "", "", {"test": source}, stand_in="starter")
        site.shutdown()


def test_download_once_and_again_if_damaged(hosted):
    Path("site/f.csv").write_bytes(CONTENT)
    hosted.fetch("test").write_bytes(b"damaged")
    assert hosted.fetch("test").read_bytes() == CONTENT
    Path("site/f.csv").unlink()
    assert hosted.fetch("test").read_bytes() == CONTENT


@pytest.mark.parametrize("served", [None, b"other bytes"])
def test_failed_download_says_what_to_do(hosted, served):
    if served:
        Path("site/f.csv").write_bytes(served)
    with pytest.raises(HarnessError) as caught:
        hosted.fetch("test")
    for part in (
        hosted.files["test"].url,
        "cache/data/set/f.csv",
        "$HARNESS_DATA/set/f.csv",
        "--data starter",
    ):
        assert part in str(caught.value)
    assert hosted.find("test") is None


def test_a_changed_local_copy_is_refused(hosted, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA", "mine")
    Path("mine/set").mkdir(parents=True)
    Path("mine/set/f.csv").write_bytes(CONTENT + b"x")
    with pytest.raises(InputError, match="not the published file"):
        hosted.fetch("test")


def test_manifests_match_the_pinned_sources(shared):
    pinned = (shared / "data/SOURCES.tsv").read_text()
    for manifest in manifests().values():
        for source in filter(lambda source: source.url, manifest.files.values()):
            assert f"{manifest.name}/{source.name}\t{source.url}\t{source.sha256}\t{source.bytes}\t" in pinned


def test_audit_of_the_authors_data(cli, shared):
    [nci] = cli("data", "audit", "nci", "--json").json["sets"]
    sizes = {split: (size["compounds"], size["references"]) for split, size in nci["splits"].items()}
    assert sizes == {"train": (160, 5441), "dev": (28, 1469), "test": (110, 4820)}
    assert nci["splits"]["test"]["duplicates"] == 49
    assert nci["leaks"] == [{"splits": ["train", "test"], "compounds": ["share holding"]}]
    assert len(load_compounds("ncc").items) == 105


def test_listing_downloads_nothing(cli):
    assert "harness data fetch nci" in cli("data").out
    assert not Path("cache").exists()


def test_starter_set(cli):
    [starter] = cli("data", "audit", "starter", "--json").json["sets"]
    assert [size["compounds"] for size in starter["splits"].values()] == [30, 10, 30]
    assert not starter["leaks"]
    assert all(len(set(i.references)) >= 5 for s in starter["splits"] for i in load_compounds("starter", s).items)


def test_starter_shares_no_compound_with_the_real_sets(shared):
    def compounds(*names):
        return {
            i.input for name in names for split in manifests()[name].files for i in load_compounds(name, split).items
        }

    assert not compounds("starter", "starter-novel") & compounds("nci", "ncc")


def test_a_compound_is_never_its_own_example(ask, server):
    ask("--split", "train", "--shots", 29, "--samples", 1)
    for body in server.requests:
        asked = [message["content"] for message in body["messages"] if message["role"] == "user"]
        assert len(asked) == len(set(asked)) == 30


def test_own_compounds_of_any_length_without_references(ask, cli, server):
    Path("mine.txt").write_text("chocolate  Easter crocodile\n\nsnowball\n{output} trap\n")
    run = ask("--task", "ncc", "--data", "mine.txt", "--set", "examples=starter", "--samples", 1).json
    assert (run["scores"], run["counts"]["items"]) == ({}, 3)
    assert "What is the meaning of {output} trap?" in map(question, server.requests)
    shown = cli("run", "--task", "ncc", "--data", "mine.txt", "--model", "baseline:template").out
    assert "crocodile of chocolate Easter" in shown
    assert "names both nouns 100.0%" in shown


def test_items_without_references_are_left_out_of_scores_and_named(cli):
    write_csv("mine.csv", [("olive oil", "oil of olive"), ("moon dust", "")])
    run = cli(
        "run",
        "--task",
        "nci",
        "--data",
        "mine.csv",
        "--model",
        "baseline:template",
        "--metrics",
        "rouge_l",
        "--json",
    )
    assert (run.json["scores"]["rouge_l"]["value"], run.json["scores"]["rouge_l"]["items"]) == (100, 1)
    assert "1 items have no references" in run.err


def test_frequent_baseline_fills_trains_commonest_frames(cli):
    write_csv("train.csv", [("a b", "b for a"), ("c d", "d for c"), ("c d", "d in c"), ("c d", "thing")])
    write_csv("mine.csv", [("olive oil", "x")])
    command = (
        "run",
        "--task",
        "nci",
        "--model",
        "baseline:frequent",
        "--data",
        "mine.csv",
        "--metrics",
        "none",
    )
    run = cli(*command, "--set", "examples=train.csv", "--samples", 2, "--json")
    cli("export", run.json["run"], "--output", "out.csv")
    assert Path("out.csv").read_text().splitlines()[1:] == [
        "olive oil,oil for olive",
        "olive oil,oil in olive",
    ]


def test_own_prompt_file(ask):
    Path("p.txt").write_text("Be brief.\n---\n{modifier} + {head} = {output}\n")
    [message] = ask("--prompt", "p.txt", "--shots", 1, "--dry-run").json["prompt"]
    assert message["content"].startswith("Be brief.\n\n")
    assert message["content"].endswith("\n\nacorn + flour =")
    Path("p.txt").write_text("Hello\n{compund}: {output}")
    assert "p.txt, line 2: unknown {compund}" in ask("--prompt", "p.txt", code=2).err


@pytest.fixture
def score(cli):
    write_csv("data.csv", [("olive oil", "oil of olives"), ("dog bed", "bed for dogs")])
    command = (
        "score",
        "--task",
        "nci",
        "--data",
        "data.csv",
        "--metrics",
        "rouge_l",
        "--json",
        "--predictions",
    )
    return lambda path, code=0: cli(*command, path, code=code)


def test_missing_compounds_make_an_incomplete_run_and_unknown_ones_are_named(score):
    run = score(write_csv("p.csv", [("olive oil", "oil of olives"), ("cat flap", "x")]), code=1)
    assert (run.json["complete"], run.json["counts"]["missing"]) == (False, 1)
    assert "'cat flap' (line 3)" in run.err
    assert "dog bed" in run.err
    assert "no compound is in" in score(write_csv("p.csv", [("cat flap", "x")]), code=2).err


def test_predictions_are_neither_cleaned_nor_deduplicated(score):
    rows = [("olive oil", "oil of olives")] * 2 + [("olive oil", ""), ("dog bed", "A: bed for dogs")]
    run = score(write_csv("p.csv", rows)).json
    assert (run["counts"]["samples"], run["counts"]["empty"]) == (4, 1)
    assert run["scores"]["rouge_l"]["value"] == pytest.approx(100 * (2 / 3 + 6 / 7) / 2)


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
    import openpyxl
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
        ("t.csv", "compound\n布鞋\n".encode("gbk"), "line 2: not UTF-8"),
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
    import openpyxl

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
    def numbers(*cells):
        return [
            row.number("n") for row in read_table(write_csv("n.csv", [[cell] for cell in cells], ["n"]), ["n"]).rows
        ]

    assert numbers("1.234", " 2 ", "−3e1") == [1.234, 2, -30]
    assert numbers("1,234", "0,5") == [1.234, 0.5]
    for cells, message in ((["1,234"], "--read decimal"), (["1.234", "0,5"], "--read decimal"), (["nan"], "line 2")):
        with pytest.raises(InputError, match=message):
            numbers(*cells)
    with reading({"decimal": "point"}):
        assert numbers("1,234") == [1234]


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
    with reading({"decimal": "comma"}):
        assert [row.number("n") for row in read_table("typed.csv", ["n"]).rows] == [1234.5, 1234, 7.35, 0.125, 2.5]
        assert read_table("stored.json", ["n"]).rows[0].number("n") == 1.234
