"""Training on a real, tiny T5."""

import json
import math
import os
import socket
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from harness import InputError, Item, Options, Reply
from harness.core.plugins import load_task
from harness.core.prompts import Template
from harness.training.learners import choose_temperature
from harness.training.plan import RECIPES, load_recipe, split_data
from tests.helpers import spawn, wait_until, write_csv


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration

    from harness import load_compounds

    folder = tmp_path_factory.mktemp("tiny")
    texts = [text for item in load_compounds("starter", "train").items for text in item.references]
    tokenizer = AutoTokenizer.from_pretrained("google-t5/t5-small").train_new_from_iterator(texts, 400)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 2, "vocab_size": len(tokenizer)}
    T5ForConditionalGeneration(T5Config(**sizes, decoder_start_token_id=0)).save_pretrained(folder)
    return folder


def command(tiny, output, *more):
    usual = ("--task", "nci", "--data", "starter", "--json", "--set", "learning_rate=0.01", "--set", "batch_size=8")
    return ("train", "--model", tiny, "--output", output, *usual, *more)


def dev_loss(folder, data, prompt):
    """The loss of a published folder on dev, from plain transformers."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    network, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    dev = split_data(load_task("nci", Options()), data, 0).dev
    sources = [prompt.format(item.input) for item in dev for _ in item.references]
    batch = tokenizer(sources, text_target=[r for i in dev for r in i.references], padding=True, return_tensors="pt")
    batch["labels"][batch["labels"] == 0] = -100
    return network(**batch).loss.item()


@pytest.mark.slow
def test_the_folder_loads_with_plain_transformers_and_carries_its_settings(cli, tiny):
    from transformers import AutoModelForSeq2SeqLM

    Path("format.txt").write_text("explain: {input}")
    card = cli(*command(tiny, "out", "--prompt", "format.txt")).json
    assert card["selected"]["dev_loss"] < card["history"][0]["dev_loss"]
    assert "explain: {input}" in Path("out/README.md").read_text()
    assert not Path("out/.training").exists()

    network = AutoModelForSeq2SeqLM.from_pretrained("out")
    assert network.generation_config.temperature == card["decoding"]["temperature"]
    measured = dev_loss("out", "starter", "explain: {}")
    assert measured == pytest.approx(card["selected"]["dev_loss"], abs=1e-4)

    run = ("run", "--task", "nci", "--data", "starter", "--model", "out", "--metrics", "none", "--limit", 3, "--json")
    unseen = cli(*run).json
    assert (unseen["settings"]["prompt"], unseen["provenance"]["seen_in_training"]) == ("explain: {input}", [])
    assert unseen["settings"]["decoding"]["temperature"] == card["decoding"]["temperature"]
    assert "trained or selected on 3 of the items" in cli(*run, "--split", "dev").err

    assert cli(*command(tiny, "out", "--prompt", "format.txt")).json["history"] == card["history"]
    assert "another prompt" in cli(*command(tiny, "out"), code=2).err


def test_a_model_that_overfits_is_published_as_it_was_at_its_best(cli, tiny):
    """The two paraphrases share no word, so learning the one by heart makes the other ever less likely."""
    write_csv("two.csv", [("dog bed", "bed for a dog"), ("olive oil", "oil made from olives")])
    more = ("--set", "epochs=12", "--set", "patience=0", "--set", "temperature=1", "--set", "learning_rate=0.05")
    card = cli(*command(tiny, "out", "--data", "two.csv", *more)).json
    published, losses = dev_loss("out", "two.csv", "{}"), [check["dev_loss"] for check in card["history"]]
    assert published < losses[-1] - 0.01
    assert published < min(losses) + 1e-4
    assert card["selected"]["dev_loss"] == pytest.approx(published, abs=1e-4)


class ByTemperature:
    """Cold sampling repeats one right answer, warm sampling gives both, and hot sampling gives neither."""

    def load(self):
        pass

    def request_params(self, seed):
        return {"seed": seed}

    def generate(self, requests):
        texts = {0.4: ["a b", "a b"], 0.6: ["a b", "c d"], 0.8: ["x y", "c d"], 1.0: ["x y", "x y"]}
        return [Reply(texts[each.params["temperature"]][each.index >= len(requests) / 2]) for each in requests]


def test_the_temperature_is_chosen_by_best_match_and_coverage_together():
    task, recipe = load_task("nci", Options()), RECIPES["default"]
    task.metrics, task.samples = ("rouge_l",), 2
    dev = [Item("dog bed", ("a b", "c d"))]
    chosen, sweep = choose_temperature(task, ByTemperature(), Template.load("bare"), dev, recipe)
    assert chosen == 0.6
    assert {row["temperature"]: row["mean"] for row in sweep} == {1: 0, 0.8: 50, 0.6: 100, 0.4: 75}


@pytest.mark.slow
def test_a_killed_training_resumes_to_the_same_weights(cli, tiny):
    more = ("--set", "epochs=6", "--set", "patience=0", "--set", "temperature=1")
    process = spawn(*command(tiny, "killed", *more))
    wait_until(Path("killed/.training/checkpoint-30/trainer_state.json").exists)
    process.kill()
    process.communicate()
    assert not Path("killed/config.json").exists()
    Path("killed/.training/checkpoint-999").mkdir()  # as a kill while saving leaves it
    resumed, whole = cli(*command(tiny, "killed", *more)), cli(*command(tiny, "whole", *more))
    assert "Resuming" in resumed.err
    assert resumed.json["history"] == [pytest.approx(row) for row in whole.json["history"]]
    torch.testing.assert_close(load_file("killed/model.safetensors"), load_file("whole/model.safetensors"))
    assert cli(*command(tiny, "other", *more, "--seed", 1)).json["history"] != whole.json["history"]


def test_early_stopping(cli, tiny):
    card = cli(*command(tiny, "out", "--set", "epochs=50", "--set", "learning_rate=0", "--set", "temperature=1")).json
    assert len(card["history"]) == 3


def test_a_nan_loss_publishes_nothing(cli, tiny):
    assert "not a number" in cli(*command(tiny, "out", "--set", "learning_rate=1e30"), code=1).err
    assert [path.name for path in Path("out").iterdir()] == [".training"]


def test_own_file_with_the_papers_recipe_reports_lossy_rows(cli, tiny):
    write_csv("mine.csv", [("jalapeño sauce", "sauce of jalapeño"), ("dog bed", "bed for a dog"), ("hat pin", "pin")])
    card = cli(*command(tiny, "out", "--data", "mine.csv", "--recipe", "paper", "--set", "epochs=1")).json
    assert card["examples"] == {"train": 2, "dev": 1}
    assert (card["recipe"]["optimizer"], card["decoding"]["temperature"]) == ("adafactor", 1)
    assert "jalapeño" in card["warnings"][0]
    assert json.loads(Path("out/harness.json").read_text())["seen"] == ["dog bed", "hat pin", "jalapeño sauce"]


def test_refusals(cli, tiny):
    Path("full").mkdir()
    Path("full/thesis.tex").touch()
    assert "not empty" in cli(*command(tiny, "full"), code=2).err
    assert "not a seq2seq" in cli(*command("distilbert/distilgpt2", "out"), code=2).err


def test_batches_hold_every_example_once_with_little_padding():
    from harness.training.fitting import order_by_length

    examples = [{"input_ids": [0], "labels": [0] * (3 + at % 13)} for at in range(3205)]
    order = order_by_length(examples, 32, "0 0")
    assert sorted(order) == list(range(3205))
    lengths = [[len(examples[at]["labels"]) for at in order[start : start + 32]] for start in range(0, 3205, 32)]
    assert sum(max(batch) * len(batch) for batch in lengths) < 1.03 * sum(map(sum, lengths))
    assert order_by_length(examples, 32, "0 1") != order


@pytest.fixture
def four_gpus(monkeypatch):
    """torch answers as it would with four GPUs. Returns the devices that were made the current one."""
    from accelerate.state import PartialState

    from harness.training import fitting  # Importing transformers must not see the fakes.

    chosen = []
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: chosen.append(str(device)))
    for name, answer in {"is_available": True, "device_count": 4, "is_bf16_supported": True}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(fitting, "has_bfloat16", lambda device: True)
    yield chosen
    PartialState._reset_state()


def arguments_on(device, **settings):
    from harness.training.fitting import make_arguments

    recipe = load_recipe("default", RECIPES, Options(settings), 0, None)
    return make_arguments(recipe, 640, Path("work"), device, "loss")


@pytest.mark.parametrize(("device", "used"), [("cuda", "cuda:0"), ("cuda:1", "cuda:1"), ("cpu", "cpu")])
def test_one_of_four_gpus_is_used_with_the_batch_of_the_recipe(four_gpus, device, used):
    from transformers.training_args import ParallelMode

    arguments = arguments_on(device)
    assert (str(arguments.device), arguments.parallel_mode) == (used, ParallelMode.NOT_PARALLEL)
    assert (arguments.train_batch_size, arguments.eval_steps, arguments.bf16) == (32, 10, device != "cpu")
    assert four_gpus[-1:] == ([] if device == "cpu" else [used])


def test_several_processes_need_a_batch_that_they_can_share_and_a_gpu_each(four_gpus, monkeypatch):
    monkeypatch.setattr("transformers.TrainingArguments.world_size", 4)
    assert arguments_on("cuda").train_batch_size == 8
    with pytest.raises(InputError, match="4 processes cannot share batches of 6"):
        arguments_on("cuda", batch_size=6)
    with pytest.raises(InputError, match="CUDA_VISIBLE_DEVICES"):
        arguments_on("cuda:1")


SHORT = ("--set", "steps=2", "--set", "temperature=1")


def test_the_device_is_checked_first_and_is_no_part_of_the_job(cli, tiny):
    for wrong in ("gpu", "cuda:99", "meta"):
        refused = cli(*command(tiny, "out", "--set", f"device={wrong}"), code=2)
        assert f"--set device={wrong}: PyTorch has no such device here" in refused.err
    assert not Path("out").exists()
    done = cli(*command(tiny, "out", *SHORT, "--set", "device=cpu"))
    assert "Training on cpu in float32." in done.err
    again = cli(*command(tiny, "out", *SHORT))
    assert (again.json, "Training on" in again.err) == (done.json, False)


def test_a_training_that_runs_out_of_memory_names_the_setting(cli, tiny, monkeypatch):
    def fail(*_):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 9.06 GB)")

    monkeypatch.setattr(torch.nn.Embedding, "forward", fail)
    assert "out of memory. Lower --set batch_size" in cli(*command(tiny, "out"), code=1).err


@pytest.mark.slow
def test_two_processes_take_the_steps_of_one_with_the_batch_that_the_card_names(cli):
    more = ("--set", "epochs=1", "--set", "dropout=0", "--set", "temperature=1", "--set", "device=cpu")
    with socket.create_server(("127.0.0.1", 0)) as listener:  # torchrun's own store would listen on every address.
        port = listener.getsockname()[1]
        store = torch.distributed.TCPStore("127.0.0.1", port, is_master=True, master_listen_fd=listener.detach())
    as_torchrun = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store.port), "TORCHELASTIC_USE_AGENT_STORE": "True"}
    group = os.environ | as_torchrun | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    both = [spawn(*command("untrained", "two", *more), env=group | {"RANK": at, "LOCAL_RANK": at}) for at in "01"]
    try:
        for process in both:
            errors = process.communicate(timeout=120)[1]
            assert process.returncode == 0, errors
    finally:
        for process in both:
            process.kill()
    one, two = cli(*command("untrained", "one", *more)).json, json.loads(Path("two/harness.json").read_text())
    assert (two["recipe"]["batch_size"], two["steps"]) == (8, one["steps"])
    assert two["steps"] == math.ceil(two["examples"]["train"] / 8)
    assert two["selected"] == pytest.approx(one["selected"], rel=0.05)


@pytest.mark.slow
def test_overwrite_replaces_a_model_and_leaves_the_users_other_files(cli, tiny):
    Path("out").mkdir()
    for name in ("notes.txt", "README.md", "pytorch_model.bin"):
        Path("out", name).write_text("mine")
    quick = ("--set", "epochs=1", "--limit", 4)
    assert "--overwrite" in cli(*command(tiny, "out", *quick), code=2).err
    cli(*command(tiny, "out", *quick, "--overwrite"))
    assert [path.name for path in Path("out").iterdir() if path.read_bytes() == b"mine"] == ["notes.txt"]
    first = Path("out/model.safetensors").read_bytes()
    assert "holds a training with another" in cli(*command(tiny, "out", *quick, "--seed", 1), code=2).err
    cli(*command(tiny, "out", *quick, "--seed", 1, "--overwrite"))
    assert Path("out/model.safetensors").read_bytes() != first
