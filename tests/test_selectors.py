"""--set select: which examples a prompt holds."""

from pathlib import Path

import pytest

from harness import Dataset, Item, Options
from harness.core.plugins import load_task
from harness.runs.examples import ExamplePicker
from tests.helpers import write_csv
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import question

SENTENCES = [
    "The cat ate a cake .",
    "The cat ate a pie .",
    "The cat ate a bun .",
    "Emma said that Liam hoped that a fox slept on a rug .",
    "A fox ran .",
    "Emma gave Liam the pen .",
    "Noah was seen .",
]


def picked(name, text, count, task="cogs", pool=SENTENCES, seed=0):
    picker = ExamplePicker(name, Options())
    picker.prepare(Dataset("d", "train", tuple(Item(each, ("out",)) for each in pool)), load_task(task, Options()))
    return [item.input for item, _ in picker.pick(Item(text, ("gold",)), count, seed)]


def test_similar_repeats_itself_where_diverse_covers_the_input_and_simple_does_so_briefly():
    text = "The cat ate a fox ."
    assert set(picked("similar", text, 3)) == set(SENTENCES[:3])
    foxes = {picked("diverse", text, 2, seed=seed)[1] for seed in range(12)}
    assert foxes == {SENTENCES[3], "A fox ran ."}
    assert {picked("simple", text, 2, seed=seed)[1] for seed in range(12)} == {"A fox ran ."}


def test_structure_decides_between_examples_with_the_same_words():
    pool = ["A dog was seen by a boy .", "A dog saw a boy .", "A dog gave a boy a pen ."]
    assert picked("similar", "A cow bit a girl .", 1, pool=pool) == [pool[1]]
    assert picked("similar", "A cow lent a girl a cup .", 1, pool=pool) == [pool[2]]
    assert picked("similar", "run around left", 1, "scan", ["run twice", "run and look", "run opposite right"]) == [
        "run opposite right"
    ]


@pytest.mark.parametrize("name", ["random", "similar", "diverse", "simple"])
def test_an_item_is_never_its_own_example_and_the_order_of_the_pool_does_not_matter(name):
    chosen = picked(name, "the cat ate a  cake .", 10)
    assert sorted(chosen) == sorted(SENTENCES[1:])
    assert picked(name, "the cat ate a  cake .", 10, pool=SENTENCES[::-1]) == chosen
    assert len(picked(name, "no sentence of the grammar", 3)) == 3


def test_compounds_are_chosen_by_meaning_or_in_chinese_by_their_characters():
    pool = ["lemon cake", "steel bridge", "iron gate", "tax law"]
    assert picked("similar", "orange tart", 1, "nci", pool) == ["lemon cake"]
    assert set(picked("similar", "metal fence", 2, "nci", pool)) == {"steel bridge", "iron gate"}
    assert picked("similar", "苹果汁", 1, "nci", ["石头桥", "橙汁", "苹果树"]) == ["苹果树"]


def test_the_prompt_ends_with_the_nearest_example_whatever_the_gold_answer(ask, server):
    write_csv("pool.csv", [("lemon cake", "cake with lemon"), ("steel bridge", "bridge of steel"), ("tax law", "law")])
    for gold in ("tart with orange", "bridge of steel"):
        write_csv("test.csv", [("orange tart", gold)])
        more = ("--set", "examples=pool.csv", "--set", "select=similar", "--shots", 2, "--samples", 1)
        ask("--data", "test.csv", *more)
    [body] = server.requests  # The second run had the same prompt, and so bought nothing.
    assert body["messages"][-2]["content"] == "cake with lemon" and "orange tart" in question(body)


PLUGIN = """
from harness import Selector

class Longest(Selector):
    def select(self, text, count, seed):
        return [(item, item.references[0]) for item in sorted(self.pool.items, key=lambda i: -len(i.input))[:count]]

SELECTOR = Longest
"""
SHORT_CONTEXT = """
from harness import Model, Reply

class Echo(Model):
    def fits(self, prompt):
        return prompt.count("Q:") <= 3

    def generate(self, requests):
        return [Reply("x") for _ in requests]

MODEL = Echo
"""


def test_a_plugin_never_shows_the_item_and_a_short_context_keeps_its_best_examples(cli):
    Path("longest.py").write_text(PLUGIN)
    Path("echo.py").write_text(SHORT_CONTEXT)
    write_csv("pool.csv", [(f"a{'a' * size} pin", "pin") for size in range(6)])
    write_csv("test.csv", [("aaaaaa pin", "pin")])
    command = ("run", "--task", "nci", "--data", "test.csv", "--set", "examples=pool.csv", "--model", "echo.py")
    command += ("--set", "select=longest.py", "--shots", 4, "--metrics", "none", "--dry-run")
    prompt = cli(*command).out
    assert [line.split()[-2] for line in prompt.splitlines() if line.startswith("Q:")] == ["aaaa", "aaaaa", "aaaaaa"]
    first = cli(*command, "--json").json["run"]
    Path("longest.py").write_text(PLUGIN.replace("-len", "len"))
    assert cli(*command, "--json").json["run"] != first
    Path("longest.py").write_text(PLUGIN.replace("(item, item.references[0])", "item"))
    assert "must give pairs" in cli(*command, code=1).err


def test_random_keeps_its_run_and_a_sweep_measures_the_others_against_it(ask, cli, server):
    usual = ask("--samples", 1, "--shots", 2).json
    assert ask("--samples", 1, "--shots", 2, "--set", "select=random").json["run"] == usual["run"]
    Path("grid.toml").write_text(
        f'task = "nci"\ndata = "starter"\nmodel = "openai:m"\nbase_url = "{server.url}"\nmetrics = "rouge_l"\n'
        'samples = 1\nshots = [0, 2]\n[set]\nselect = ["random", "similar", "simple"]\n'
    )
    swept = cli("sweep", "grid.toml", "--json").json
    assert [group["settings"].get("select") for group in swept["groups"]] == [None, "random", "similar", "simple"]
    assert swept["groups"][1]["runs"] == [usual["run"]]
    contrasts = {(each["factor"], each["from"], each["to"]) for each in swept["effects"]}
    assert contrasts == {("shots", "0", "2"), ("select", "random", "similar"), ("select", "random", "simple")}
    cli("report", "--output", "site")
    assert "selector “similar”" in Path("site/index.html").read_text()
    assert "An et al. 2023" in " ".join(next(Path("site").rglob("methods.md")).read_text().split())
    assert "choose from random, similar, diverse, simple" in ask("--set", "select=best", code=2).err
