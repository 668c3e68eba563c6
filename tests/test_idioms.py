"""The task idioms, and the training of a real, tiny encoder on it."""

import math
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import f1_score

from harness import Item, Options
from harness.core.plugins import load_task
from harness.local.classifier import Marker
from harness.training.objective import Classified, Contrastive, Curriculum
from tests.helpers import spawn, wait_until, write_csv
from tests.scripted import question, reply
from tests.tiny import tiny_folder

TASK = load_task("idioms", Options())
HEADER = ("sentence", "compound", "label")
STARTER = ("--task", "idioms", "--data", "starter", "--json")


def test_the_published_labels_are_read_the_right_way_round(shared):
    train, dev, test = (TASK.load("idiom-usage", split).items for split in ("train", "dev", "test"))
    assert [len(items) for items in (train, dev, test)] == [3327, 466, 483]
    assert {item.references for item in test if item.meta["compound"] == "mailing list"} == {("literal",)}
    assert train[1].meta["compound"] == "double dutch" and train[1].references == ("idiomatic",)
    assert not {item.meta["compound"] for item in train} & {item.meta["compound"] for item in (*dev, *test)}


def test_a_writing_model_answers_with_examples(ask, server):
    def answer(body):
        last = question(body).rpartition("Sentence:")[2]
        return reply("no idea" if "keepers" in last else "idiomatic" if "blog" in last or "town" in last else "literal")

    server.script = answer
    scores = ask(*STARTER, "--metrics", "accuracy,macro_f1").json["scores"]
    assert question(server.requests[0]).count("Sentence:") == 9
    assert scores["accuracy"]["value"] == 62.5
    assert scores["macro_f1"]["value"] == pytest.approx(f1_score(list("iilliill"), list("illlilil"), average="macro"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("A red tape.", "red tape", "maybe"), "expected literal (1) or idiomatic (0)"),
        (("red tape", "Cut the red tape.", "1"), "expected a sentence that holds"),
        (("Cut the red tape.", "Red tape", "literal"), "an earlier row gives"),
    ],
)
def test_a_bad_row_is_named(ask, row, message):
    write_csv("mine.csv", [("Cut the red tape.", "red tape", "0"), row], HEADER)
    assert f"mine.csv, line 3: {message}" in ask("--task", "idioms", "--data", "mine.csv", code=2).err


def test_predictions_that_are_no_options_are_counted(cli):
    items = TASK.load("starter", "test").items
    write_csv(
        "p.csv", [(item.input, "maybe" if at else "idiomatic") for at, item in enumerate(items)], ("sentence", "label")
    )
    assert (
        "7 of the predictions are none of their item's options" in cli("score", *STARTER, "--predictions", "p.csv").err
    )


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base"])
def test_the_span_is_the_compound_however_it_is_written(name):
    from transformers import AutoConfig, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name)
    marker = Marker(tokenizer, AutoConfig.from_pretrained(name), "{compound}\n{input}")
    for sentence, written in (("Marigold mines, Gold-Mines.", "gold-mines"), ("A “goldmine”!", "goldmine")):
        marked = marker.mark(f"gold mine\n{sentence}")
        assert tokenizer.decode([marked.ids[at] for at in marked.span]).lower().replace(" ", "") == written
    assert not marker.mark("busy body\nThey are busy bodies.").lacks_expression
    items = [
        Item(text, meta={"compound": "gold mine"}) for text in ("A pit.", "so " * 600 + "gold mine", "A gold mine.")
    ]
    assert "in 2 of the items" in marker.warnings(items)[0]


def usages(*rows):
    return [Item(f"{compound} {at}", (label,), {"compound": compound}) for at, (compound, label) in enumerate(rows)]


def classifier(items, vectors):
    known = {item.id: vector for item, vector in zip(items, vectors, strict=True)}

    def classify(asked):
        found = torch.tensor([known[item.id] for item in asked])
        return Classified(found, torch.zeros(len(asked), 2), torch.zeros(len(asked), dtype=torch.long))

    return classify


def test_the_contrastive_loss_is_that_of_the_paper():
    items = usages(("a", "literal"), ("a", "literal"), ("a", "idiomatic"), ("b", "literal"))
    classify = classifier(items, [[2.0, 0.0], [3.0, 4.0], [-1.0, 0.0], [1.0, 1.0]])
    objective = Contrastive(Options({"contrastive_weight": 0.5}))
    objective.prepare(items, TASK, 0)
    assert objective.start_epoch(0, classify) is None
    assert "2 of the 4" in objective.warnings[0]
    share = math.exp(0.6) / (math.exp(0.6) + math.exp(-1))
    assert objective.loss(items[:1], classify).item() == pytest.approx(math.log(2) - 0.5 * math.log(share))
    assert objective.loss(items[2:], classify).item() == pytest.approx(math.log(2))


def test_the_curriculum_starts_with_the_easy_examples():
    items = usages(*((compound, label) for compound in ("hard", "easy") for label in "lli"), ("alone", "l"))
    classify = classifier(items, [[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [1.0, 0.1], [-1.0, 0.0], [1.0, 0.0]])
    objective = Curriculum(Options())
    objective.prepare(items, TASK, 0)
    order = objective.start_epoch(0, classify)
    assert sorted(item.id for item in order) == sorted(item.id for item in items)
    paired = [item.meta["compound"] for item in order if item in (*items[:2], *items[3:5])]
    assert paired == ["easy", "easy", "hard", "hard"]


@pytest.fixture
def encoder():
    return tiny_folder("bert", "AutoModel", num_hidden_layers=1)


def command(encoder, output, *more):
    settings = ("--set", "learning_rate=0.003", "--set", "batch_size=4")
    return ("train", *STARTER, "--model", encoder, "--output", output, *settings, *more)


@pytest.mark.slow
def test_each_objective_takes_the_same_steps_and_its_folder_runs(cli, encoder):
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    names = ("cross-entropy", "contrastive", "clcl")
    cards = [cli(*command(encoder, name, "--set", f"objective={name}")).json for name in names]
    assert [card["steps"] for card in cards] == [12] * 3
    assert len({str(card["history"]) for card in cards}) == 3
    assert cards[2]["selected"]["dev_accuracy"] == max(check["dev_accuracy"] for check in cards[2]["history"])
    run = cli("run", *STARTER, "--model", "clcl", "--split", "dev").json
    assert run["scores"]["accuracy"]["value"] == cards[2]["selected"]["dev_accuracy"]

    # Plain transformers gives the kept check's loss. A token of this tokenizer is one character.
    network, tokenizer = AutoModelForTokenClassification.from_pretrained("clcl"), AutoTokenizer.from_pretrained("clcl")
    losses = []
    for item in TASK.load("starter", "dev").items:
        start = item.input.index("red tape")
        logits = network(**tokenizer(item.input, return_tensors="pt")).logits[0, start : start + 8].mean(dim=0)
        losses.append(-logits.log_softmax(dim=0)[network.config.label2id[item.references[0]]].item())
    assert sum(losses) / 4 == pytest.approx(cards[2]["selected"]["dev_loss"], abs=1e-4)

    for flag, value in (("--shots", 4), ("--prompt", "plain")):
        assert flag in cli("run", *STARTER, "--model", "clcl", flag, value, code=2).err
    assert "select has no effect" in cli("run", *STARTER, "--model", "clcl", "--set", "select=similar").err
    assert "highest accuracy" in Path("clcl/README.md").read_text()
    assert "another recipe" in cli(*command(encoder, "clcl"), code=2).err
    assert "error:" in cli("run", "--task", "nci", "--data", "starter", "--model", "clcl", code=2).err


def test_a_file_keeps_its_own_dev_and_test_rows(cli, encoder):
    rows = [(f"Cut red tape {at}.", "red tape", at % 2, split) for at, split in enumerate(["train"] * 4 + ["dev"] * 3)]
    write_csv("mine.csv", [*rows, ("Cut red tape 0.", "red tape", 0, "test")], (*HEADER, "split"))
    card = cli(*command(encoder, "out", "--data", "mine.csv")).json
    assert card["examples"] == {"train": 3, "dev": 3} and "Cut red tape 0." not in card["seen"]


def test_what_an_encoder_cannot_learn_is_refused(cli, encoder):
    write_csv("one.csv", [(f"Cut red tape {at}.", "red tape", 0) for at in range(9)], HEADER)
    for more, message in (
        (("--data", "one.csv", "--set", "objective=clcl"), "nothing to compare"),
        (("--task", "nci"), "same options"),
        (("--augment", "lexsym"), "is for seq2seq models"),
        (("--set", "contrastive_weight=2"), "no such setting"),
    ):
        assert message in cli(*command(encoder, "out", *more), code=2).err
    assert not Path("out").exists()


def test_an_objective_of_the_user(cli, encoder):
    plugin = "from harness import Objective\nclass Mine(Objective):\n    {}\nOBJECTIVE = Mine\n"
    Path("still.py").write_text(
        plugin.format("def loss(self, batch, classify): return 0 * super().loss(batch, classify)")
    )
    card = cli(*command(encoder, "still", "--set", "objective=still.py")).json
    assert len({check["dev_loss"] for check in card["history"]}) == 1
    Path("short.py").write_text(plugin.format("def start_epoch(self, epoch, classify): return []"))
    assert "all the training items" in cli(*command(encoder, "short", "--set", "objective=short.py"), code=1).err


@pytest.mark.slow
def test_a_curriculum_that_is_killed_within_an_epoch_resumes_to_the_same_weights(cli, encoder):
    more = ("--set", "objective=clcl", "--set", "steps=210")
    process = spawn(*command(encoder, "killed", *more))
    wait_until(Path("killed/.training/checkpoint-21/trainer_state.json").exists)
    process.kill()
    process.communicate()
    resumed, whole = cli(*command(encoder, "killed", *more)), cli(*command(encoder, "whole", *more))
    assert "Resuming" in resumed.err
    assert resumed.json["history"] == [pytest.approx(row) for row in whole.json["history"]]
    torch.testing.assert_close(load_file("killed/model.safetensors"), load_file("whole/model.safetensors"))


def test_two_compounds_in_one_sentence_get_their_own_predictions(cli):
    sentence = "The gold mine was shut by red tape."
    rows = [
        (sentence, "gold mine", "literal"),
        (sentence, "Red tape", "idiomatic"),
        ("A hot dog.", "hot dog", "literal"),
    ]
    write_csv("data.csv", rows, HEADER)
    write_csv("p.csv", rows[::-1], HEADER)
    command = ("score", "--task", "idioms", "--data", "data.csv", "--predictions", "p.csv", "--json")
    run = cli(*command).json
    assert (run["counts"]["samples"], run["scores"]["accuracy"]["value"]) == (3, 100)
    write_csv("p.csv", [row[::2] for row in rows], ("sentence", "label"))
    assert "p.csv, line 2: the data asks about this text more than once" in cli(*command, code=2).err
