"""LexSym, SpanSub and users' augmenters. The checkers here share no code with the tasks' grammars."""

import json
import re
from itertools import product
from pathlib import Path

import pytest

import harness
from tests.helpers import read_csv, write_csv
from tests.reports import unsaved_figures  # noqa: F401

ACTS = {"walk": "I_WALK ", "run": "I_RUN ", "look": "I_LOOK ", "jump": "I_JUMP ", "turn": ""}
TURNS = {"left": "I_TURN_LEFT ", "right": "I_TURN_RIGHT "}


def interpreted(command):
    """SCAN's meaning, after figure 7 of Lake & Baroni 2018. A command outside the language is an error."""
    match re.split(" (and|after) ", command):
        case [first, "and", second]:
            return f"{interpreted(first)} {interpreted(second)}"
        case [first, "after", second]:
            return f"{interpreted(second)} {interpreted(first)}"
    assert not re.fullmatch("turn( twice| thrice)?", command)
    verb, manner, side, times = re.fullmatch(
        r"(\w+)(?:( opposite| around)? (left|right))?( twice| thrice)?", command
    ).groups()
    act, turn = ACTS[verb], TURNS.get(side, "")
    once = {None: turn + act, " opposite": turn + turn + act, " around": (turn + act) * 4}[manner]
    return (once * {None: 1, " twice": 2, " thrice": 3}[times]).strip()


def small_scan(name="train.txt", keep=lambda command: "jump" not in command or command == "jump"):
    moves = [f"{verb}{how}" for verb in ACTS for how in ("", " left", " right", " around left", " around right")]
    steps = [move + times for move in moves for times in ("", " twice") if move != "turn"]
    commands = [*steps, *(f"{a} after {b}" for a, b in product(steps[::3], steps[::4]))]
    Path(name).write_text("".join(f"IN: {each} OUT: {interpreted(each)}\n" for each in commands if keep(each)))
    return name


def check_form(sentence, form):
    """Every term has a known shape, each variable is the position of a fitting word, and no word is left over."""
    words = sentence.split()
    if len(words) == 1:
        assert form == sentence or re.fullmatch(r"(LAMBDA \w \. )+.+ \)", form)
        return
    assert words[0][0].isupper() and words[-1] == "." and not {"The", "A"} & set(words[1:])
    *definite, rest = form.split(" ; ")
    nouns, verbs, arguments = {}, set(), []
    for term in [*definite, *rest.split(" AND ")]:
        if found := re.fullmatch(r"(\* )?(\w+) \( x _ (\d+) \)", term):
            at = int(found[3])
            assert (words[at - 1].lower(), words[at].lower()) == ("the" if found[1] else "a", found[2])
            assert bool(found[1]) == (term in definite)
            nouns[at] = found[2]
        elif found := re.fullmatch(r"(\w+) \. nmod \. (\w+) \( x _ (\d+) , x _ (\d+) \)", term):
            at = int(found[3])
            assert (words[at].lower(), words[at + 1], int(found[4])) == (found[1], found[2], at + 3)
            arguments.append(f"x _ {at + 3}")
        else:
            found = re.fullmatch(
                r"(\w+) \. (?:agent|theme|recipient|[cx]comp) \( x _ (\d+) , (x _ \d+|[A-Z]\w+) \)", term
            )
            assert words[int(found[2])][0] == found[1][0] or (words[int(found[2])], found[1]) == ("ate", "eat")
            verbs.add(int(found[2]))
            arguments.append(found[3])
    plain = {"a", "the", "was", "by", "to", "that", "in", "on", "beside", "."}
    names = {word for at, word in enumerate(words) if word.lower() not in plain and at not in {*nouns, *verbs}}
    assert set(arguments) - {f"x _ {at}" for at in verbs} == names | {f"x _ {at}" for at in nouns}


@pytest.mark.slow
def test_lexsym_makes_exactly_the_test_set_of_jump(shared, cli):
    done = cli("augment", "--task", "scan", "--data", "jump", "--method", "lexsym", "--output", "new.csv")
    pairs = {(row["input"], row["output"]) for row in read_csv("new.csv")}
    lines = (shared / "data/scan/tasks_test_addprim_jump.txt").read_text().splitlines()
    assert pairs == {tuple(line.removeprefix("IN: ").split(" OUT: ")) for line in lines}
    assert all(interpreted(command) == actions for command, actions in pairs)
    assert "7,706 of the 7,706 test items of jump (100%)" in done.out


@pytest.mark.slow
@pytest.mark.parametrize(("method", "data"), list(product(["lexsym", "spansub"], ["jump", "around-right", "length"])))
def test_every_pair_made_for_scan_is_right(shared, method, data):
    made = harness.augment("scan", method, data=data)
    assert [command for command, actions in made.pairs if interpreted(command) != actions] == []
    [overlap] = made.summary.test_overlap
    assert overlap.with_other_output == 0
    assert (overlap.generated > 0) == ((method, data) != ("lexsym", "length"))  # An exchange keeps the length.


@pytest.mark.slow
@pytest.mark.parametrize("method", ["lexsym", "spansub"])
def test_every_form_made_for_cogs_is_well_formed(shared, method):
    made = harness.augment("cogs", method)
    for pair in made.pairs:
        check_form(*pair)
    assert [(each.data, each.with_other_output) for each in made.summary.test_overlap] == [("cogs", 0), ("gen", 0)]
    sentences = "\n".join(sentence for sentence, _ in made.pairs)
    for held_out in (r"\w+ed (a|the) hedgehog", "(A|The) shark ", "to crawl"):
        assert re.search(held_out, sentences)
    assert bool(re.search(r"^(A|The) \w+ (on|in|beside) ", sentences, re.MULTILINE)) == (method == "spansub")
    assert not re.search(r"was (ate|gave|froze)\b|(?<!was) (eaten|given)\b", sentences)
    if method == "lexsym":
        assert not re.search("(juggled|painted) to [a-z]+ [.]", sentences)


def test_the_checker_of_forms_accepts_cogs_and_refuses_a_wrong_form(shared):
    for line in (shared / "data/cogs/gen.tsv").read_text().splitlines()[:2000]:
        check_form(*line.split("\t")[:2])
    with pytest.raises(AssertionError):
        check_form("A cat ran .", "cat ( x _ 1 ) AND run . agent ( x _ 2 , x _ 3 )")


@pytest.mark.parametrize("method", ["lexsym", "spansub"])
def test_the_words_are_learnt_from_the_file(method):
    disguise = {"jump": "dax", "I_JUMP": "RED", "left": "wif", "I_TURN_LEFT": "BLUE"}
    plain = {after: before for before, after in disguise.items()}

    def renamed(text, names):
        return re.sub(r"\w+", lambda found: names.get(found[0], found[0]), text)

    Path("odd.txt").write_text(renamed(Path(small_scan()).read_text(), disguise))
    made = harness.augment("scan", method, data="odd.txt", options={"per_example": 30})
    assert ("dax around wif twice", " ".join(["BLUE RED"] * 8)) in made.pairs
    assert all(interpreted(renamed(command, plain)) == renamed(actions, plain) for command, actions in made.pairs)
    assert "checked against none" in made.summary.sentences()[1]


def test_lexsym_needs_no_grammar_and_leaves_a_shared_token_alone():
    rows = {"one cat": "1 CAT", "one dog": "1 DOG", "two cats": "2 CAT", "two cats one cat": "2 CAT 1 CAT"}
    rows |= {"big cat": "CAT BIG", "big": "BIG", "one": "1", "two": "2", "cat": "CAT", "cats": "CAT"}
    Path("task.py").write_text(
        "from harness import *\n"
        "class Pets(Task):\n"
        "    name = data = 'pets'\n"
        "    def load(self, data, split):\n"
        f"        rows = {rows} if split == 'train' else {{'big dog': 'DOG BIG', 'a dog': 'DOG'}}\n"
        "        return Dataset.of(data, split, [Item(a, (b,)) for a, b in rows.items()])\n"
        "TASK = Pets\n"
    )
    made = harness.augment("task.py", "lexsym", options={"per_example": 50})
    assert ("big dog", "DOG BIG") in made.pairs
    assert not [pair for pair in made.pairs if "cats" in pair[0] and "CAT" not in pair[1]]
    assert [(each.items, each.generated) for each in made.summary.test_overlap] == [(2, 1)]
    with pytest.raises(harness.InputError, match="needs a task with a grammar"):
        harness.augment("task.py", "spansub")


def test_the_pairs_depend_on_the_seed_and_not_on_the_order_of_the_file():
    lines = Path(small_scan()).read_text().splitlines(keepends=True)
    Path("reversed.txt").write_text("".join(reversed(lines)))
    first, again, other = (
        harness.augment("scan", "spansub", data=data, seed=seed).pairs
        for data, seed in (("train.txt", 0), ("reversed.txt", 0), ("train.txt", 1))
    )
    assert first == again != other


PLUGIN = """
from harness import Augmenter

class Repeat(Augmenter):
    def __init__(self, options):
        self.times = options.get("times", int, 2)

    def variants(self, pair, rng):
        while True:
            yield {}

AUGMENTER = Repeat
"""


def test_a_plugin_and_a_wrong_output_among_the_test_items(cli):
    Path("mine.py").write_text(PLUGIN.format("pair[0] + ' thrice', ' '.join([pair[1]] * self.times)"))
    Path("train.txt").write_text("IN: walk OUT: I_WALK\nIN: run OUT: I_RUN\n")
    Path("test.txt").write_text("IN: run thrice OUT: I_RUN I_RUN I_RUN\nIN: look OUT: I_LOOK\n")
    command = (
        "augment",
        "--task",
        "scan",
        "--data",
        "train.txt",
        "--test",
        "test.txt",
        "--method",
        "mine.py",
        "--json",
    )
    wrong = cli(*command, "--output", "wrong.csv").json
    assert wrong["test_overlap"] == [{"data": "test.txt", "items": 2, "generated": 1, "with_other_output": 1}]
    right = cli(*command, "--output", "right.xlsx", "--set", "times=3").json
    assert (right["pairs"], right["test_overlap"][0]["with_other_output"]) == (2, 0)
    assert re.fullmatch(r"mine.py@\w{8} times=3", right["method"])


@pytest.mark.parametrize(("body", "message"), [("pair[0]", "must give pairs"), ("1 / 0", "ZeroDivisionError")])
def test_a_faulty_plugin_is_named_and_writes_nothing(cli, body, message):
    Path("mine.py").write_text(PLUGIN.format(body))
    done = cli("augment", "--task", "scan", "--data", small_scan(), "--method", "mine.py", "--output", "a.csv", code=1)
    assert message in done.err and "mine.py" in done.err and not Path("a.csv").exists()


def train(cli, output, *more, code=0):
    usual = ("--task", "scan", "--data", "train.txt", "--model", "untrained", "--set", "width=64", "--json")
    return cli("train", *usual, "--output", output, *more, code=code)


def test_training_on_a_method_or_on_its_file_is_the_same_and_says_what_was_seen(cli):
    small_scan()
    cli("augment", "--task", "scan", "--data", "train.txt", "--method", "lexsym", "--output", "new.csv")
    plain, by_method, by_file = (
        train(cli, f"m{at}", "--set", "steps=3", *more).json
        for at, more in enumerate([(), ("--augment", "lexsym"), ("--augment", "new.csv")])
    )
    assert plain["steps"] == by_method["steps"] == 3
    assert by_method["history"] == by_file["history"] != plain["history"]
    assert by_method["examples"]["train"] - plain["examples"]["train"] == len(read_csv("new.csv"))
    assert "augmentation" not in plain and "jump twice" not in plain["seen"]
    assert train(cli, "m1", "--set", "steps=3", "--augment", "lexsym").json == by_method
    assert "another set of examples" in train(cli, "m1", "--set", "steps=3", code=2).err

    Path("test.txt").write_text("IN: jump twice OUT: I_JUMP I_JUMP\nIN: run thrice OUT: I_RUN I_RUN I_RUN\n")
    run = cli("run", "--task", "scan", "--data", "test.txt", "--model", "m1", "--set", "max_tokens=3")
    assert "trained or selected on 1 of the items" in run.err and "new pairs from lexsym" in run.err

    Path("grid.toml").write_text('task = "scan"\ndata = "test.txt"\nmodel = ["m0", "m1"]\n[set]\nmax_tokens = 3\n')
    assert [(each["from"], each["to"]) for each in cli("sweep", "grid.toml", "--json").json["effects"]] == [
        ("hf:m0", "hf:m1")
    ]
    cli("report", "--output", "site")
    methods = next(Path("site").rglob("methods.md")).read_text()
    assert "(trained from random weights for 3 steps with new pairs from “lexsym”)" in " ".join(methods.split())


def test_bad_pairs_and_settings_are_refused_before_a_folder_is_made(cli):
    small_scan()
    write_csv("new.csv", [("jump twice", "I_JUMP I_JUMP"), ("jump left", "")], ("input", "output"))
    assert "new.csv, line 3" in train(cli, "m", "--augment", "new.csv", code=2).err
    assert "choose from lexsym, spansub" in train(cli, "m", "--augment", "lexsim", code=2).err
    assert "keep one" in train(cli, "m", "--set", "steps=3", "--set", "epochs=1", code=2).err
    assert "is for encoders" in train(cli, "m", "--set", "objective=clcl", code=2).err
    assert not Path("m").exists()


@pytest.mark.slow
def test_a_new_model_learns_jump_only_with_lexsym(cli):
    small_scan()
    small_scan("test.txt", lambda command: "jump " in command and "after" not in command)
    scores = {}
    for method in ("none", "lexsym"):
        train(cli, method, "--augment", method, "--set", "steps=700", "--set", "learning_rate=0.002")
        run = cli("run", "--task", "scan", "--data", "test.txt", "--model", method, "--json").json
        scores[method] = run["scores"]["exact_match"]["value"]
    assert scores["none"] < 25 < 60 < scores["lexsym"]
    assert json.loads(Path("lexsym/harness.json").read_text())["augmentation"]["method"] == "lexsym"
