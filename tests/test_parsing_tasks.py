"""SCAN and COGS."""

from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from harness import InputError, Item, Options
from harness.core.interfaces import aligned
from harness.core.plugins import load_task
from harness.runs.session import limited
from harness.tables.writing import sheet, write_files
from tests.helpers import texts, write_csv
from tests.scripted import question, reply

GRAMMARS = {name: load_task(name, Options()).grammar for name in ("scan", "cogs")}


def test_cogs_by_case_from_a_file(ask, server):
    Path("gen.tsv").write_text(
        '"Hi" .\thi ( x _ 1 )\tquoted\nA cat .\tcat ( x _ 1 )\tplain\nA dog .\tdog ( x _ 1 )\tplain\n'
    )
    server.script = lambda body: reply("cat  ( x _ 1 )\n")
    run = ask("--task", "cogs", "--data", "gen.tsv", "--metrics", "exact_match", "--shots", 0).json
    assert run["details"]["by_case"] == {"plain": {"items": 2, "accuracy": 50}, "quoted": {"items": 1, "accuracy": 0}}


def test_scan_from_a_file(ask, server):
    Path("mine.txt").write_text("IN: walk twice OUT: I_WALK I_WALK\nIN: run OUT: I_RUN\n")
    server.script = lambda body: reply("I_RUN")
    command = ("--task", "scan", "--data", "mine.txt", "--metrics", "exact_match", "--shots", 0)
    assert ask(*command).json["scores"]["exact_match"]["value"] == 50
    Path("mine.txt").write_text("IN: run OUT: I_RUN\nwalk\n")
    assert "mine.txt, line 2" in ask(*command, code=2).err


def cases(run):
    return {case: row["items"] for case, row in run["details"]["by_case"].items()}


def test_the_generalisation_set_reports_its_two_kinds_of_case_apart(shared, ask, server):
    rows = [line.split("\t") for line in (shared / "data/cogs/gen.tsv").read_text().splitlines()]
    known = {sentence: form for sentence, form, case in rows if case in ("pp_recursion", "active_to_passive")}
    server.script = lambda body: reply(known.get(question(body), "no"))
    command = ("--task", "cogs", "--metrics", "exact_match", "--shots", 0, "--limit", 42)
    run = ask(*command, "--data", "gen").json
    assert list(cases(run).values()) == [2] * 21
    lexical, structural = (run["details"]["by_kind"][kind] for kind in ("lexical", "structural"))
    assert (lexical["items"], lexical["accuracy"]) == (36, pytest.approx(100 / 18))
    assert (structural["items"], structural["accuracy"]) == (6, pytest.approx(100 / 3))
    assert structural["low"] < 100 / 3 < structural["high"]
    assert ask(*command, "--data", "cogs", "--split", "gen").json["run"] == run["run"]
    assert "by_kind" not in ask(*command, "--data", "cogs").json["details"]


def test_a_random_sample_of_cogs_is_even_and_grows_with_the_limit():
    items = [
        Item(f"{case} {at}", meta={"case": case})
        for case, size in (("a", 50), ("b", 9), ("c", 2))
        for at in range(size)
    ]
    small, large = (limited(items, limit, 0, "case") for limit in (6, 12))
    assert Counter(item.meta["case"] for item in small) == {"a": 2, "b": 2, "c": 2}
    assert Counter(item.meta["case"] for item in large) == {"a": 5, "b": 5, "c": 2}
    assert {item.id for item in small} < {item.id for item in large}
    assert limited(items, 6, 1, "case") != small


def test_a_limit_on_a_cogs_file_is_even_and_takes_the_first_items_if_the_cases_take_turns(ask):
    Path("gen.tsv").write_text("".join(f"Cat {at} .\tform\t{case}\n" for at, case in enumerate("aaababbb")))
    command = ("--task", "cogs", "--data", "gen.tsv", "--metrics", "exact_match", "--shots", 0, "--limit", 4)
    first, drawn = ask(*command), ask(*command, "--limit-seed", 3)
    assert cases(first.json) == cases(drawn.json) == {"a": 2, "b": 2}
    Path("gen.tsv").write_text("".join(f"Cat {at} .\tform\t{case}\n" for at, case in enumerate("abababab")))
    assert list(texts(ask(*command))) == [f"Cat {at} ." for at in range(4)]


def test_around_right_is_held_out(shared):
    task = load_task("scan", Options())
    train, test = (task.load("around-right", split).items for split in ("train", "test"))
    assert (len(train), len(test)) == (15225, 4476)
    assert not any("around right" in item.input for item in train)
    assert all("around right" in item.input for item in test)


@pytest.mark.parametrize(("name", "data", "unread"), [("scan", "length", 0), ("cogs", "gen", 60)])
@pytest.mark.slow
def test_a_grammar_gives_back_every_published_pair_but_some_lone_verbs(shared, name, data, unread):
    task = load_task(name, Options())
    items = [item for split in ("train", "test") for item in task.load(data, split).items]
    others = [item.input for item in items if not aligned(task.grammar, (item.input, item.references[0]))]
    assert len(others) == unread
    assert not any(" " in text for text in others)


@pytest.mark.parametrize("name", ["scan", "cogs"])
@given(st.data())
def test_a_grammar_survives_any_row(name, data):
    words = "and after twice around turn walk left a The was to by that on Emma cat ate . x _ ( ) 1 , agent".split()
    text, output = (" ".join(data.draw(st.lists(st.sampled_from(words), min_size=1, max_size=9))) for _ in "io")
    grammar = GRAMMARS[name]
    if tree := grammar.parse(text):
        assert [leaf.word.lower() for leaf in tree.leaves()] == text.lower().removesuffix(" .").split()
    assert not (found := aligned(grammar, (text, output))) or grammar.compose(found) == (text, output)


@pytest.mark.parametrize(
    ("name", "published", "header", "row"),
    [
        ("scan", "IN: dax twice OUT: RED RED", ("command", "actions"), ("dax twice", "RED RED")),
        ("cogs", "A cat , too .\tcat ( x , y )\tall", ("input", "output"), ("A cat , too .", "cat ( x , y )")),
        ("cogs", "sentence\tform ( a )\tnew", ("Sentence", "Logical form", "Case"), ("sentence", "form ( a )", "new")),
    ],
)
def test_a_table_with_a_header_gives_the_items_of_the_published_layout(name, published, header, row):
    task = load_task(name, Options())
    Path("plain.txt").write_text(f"{published}\n")
    Path("named.tsv").write_text("\t".join(header) + "\n" + "\t".join(row) + "\n")
    for table in ("named.csv", "named.xlsx"):
        write_files({Path(table): sheet(Path(table), header, [row])}, overwrite=False)
    assert len({task.load(file, "test").hash for file in ("plain.txt", "named.tsv", "named.csv", "named.xlsx")}) == 1


def test_own_examples_for_an_own_language(shared, ask, server):
    Path("test.txt").write_text("IN: dax twice OUT: RED RED\n")
    write_csv("train.csv", [("dax", "RED")], ("input", "output"))
    command = ("--task", "scan", "--data", "test.txt", "--metrics", "none", "--shots", 1)
    assert "examples in the prompts come from the data set jump" in ask(*command).err
    ask(*command, "--set", "examples=train.csv")
    assert [message["content"] for message in server.requests[-1]["messages"][1:]] == ["dax", "RED", "dax twice"]


@pytest.mark.parametrize("name", ["scan", "cogs"])
def test_a_bad_row_under_a_header_is_named_by_its_own_line(name):
    Path("bad.csv").write_text("input,output\nA cat .,cat ( x _ 1 )\nA dog ran .,run . agent ( x _ 2 , x _ 1 )\n")
    with pytest.raises(InputError, match=r"bad\.csv, line 3"):
        load_task(name, Options()).load("bad.csv", "test")
