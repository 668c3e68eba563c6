"""Real transformers models."""

from pathlib import Path

import numpy as np
import pytest
import torch

import harness
from harness import Item, Request
from harness.local.decoding import Sampling
from tests.helpers import SMOL, loaded

SHORT = "Answer this question. What is olive oil made of? It is made"
LONG = "Q: what is the meaning of dog bed?\nA: bed on which a dog sleeps\n\n" + SHORT


def answers(model, *rows):
    requests = [Request({}, prompt, model.request_params(seed), 0, Item("")) for prompt, seed in rows]
    return [reply.text for reply in model.generate(requests)]


@pytest.mark.parametrize("name", [SMOL, "distilbert/distilgpt2", "google/flan-t5-small"])
@pytest.mark.slow
def test_greedy_text_equals_generate_alone_and_beside_a_longer_prompt(name):
    model = loaded(name, temperature=0)
    expected = []
    for prompt in (SHORT, LONG):
        inputs = model.tokenizer(prompt, return_tensors="pt")
        tokens = model.network.generate(**inputs, do_sample=False, max_new_tokens=8)[0]
        expected.append(model._text(tokens.tolist()[0 if model.seq2seq else inputs["input_ids"].shape[1] :]))
    assert all(expected)
    assert answers(model, (SHORT, 0), (LONG, 0)) == expected
    assert answers(model, (SHORT, 0)) == expected[:1]


@pytest.mark.parametrize("name", [SMOL, "google/flan-t5-small"])
@pytest.mark.slow
def test_samples_do_not_depend_on_the_batch_and_a_prompt_is_encoded_once(name):
    model = loaded(name, batch_size=3)
    shapes = []
    reader = model.network.get_encoder() if model.seq2seq else model.network
    reader.register_forward_pre_hook(lambda _m, _a, given: shapes.append(given["input_ids"].shape), with_kwargs=True)
    rows = [(LONG, 1), (LONG, 2), (SHORT, 3), (SHORT, 4), (SHORT, 5)]
    together = answers(model, *rows)
    assert [batch for batch, length in shapes if length > 1] == [2]
    assert together == [answers(model, row)[0] for row in rows]
    assert len(set(together)) > 2


@pytest.mark.parametrize(
    ("sampling", "expected"),
    [
        (Sampling(1, 1, 1), [0.5, 0.3, 0.15, 0.05]),
        (Sampling(1, 0.7, 1), [0.625, 0.375, 0, 0]),
        (Sampling(0.5, 1, 1), [0.685, 0.247, 0.062, 0.007]),
    ],
)
def test_sampling_draws_from_the_right_distribution(sampling, expected):
    logits = torch.tensor([[0.5, 0.3, 0.15, 0.05]]).log().repeat(8000, 1)
    drawn = sampling.choose(logits, [np.random.default_rng(seed) for seed in range(8000)])
    assert np.bincount(drawn, minlength=4) / 8000 == pytest.approx(expected, abs=0.015)


def test_nucleus_equals_transformers():
    from transformers import TopPLogitsWarper

    logits = torch.randn(6, 2000, generator=torch.Generator().manual_seed(0)) * torch.arange(1, 7)[:, None]
    weights = logits.softmax(dim=-1)
    kept = weights >= Sampling(1, 0.92, 1)._threshold(weights)
    assert torch.equal(kept, TopPLogitsWarper(0.92)(None, logits).isfinite())


def run(model, **settings):
    usual = {"data": "starter", "limit": 2, "samples": 1, "metrics": "rouge_l"}
    return harness.run("nci", model, **usual | settings)


def test_a_chat_model_gets_the_chat_prompt_and_long_output_is_flagged():
    result = run(f"hf:{SMOL}", shots=2, options={"max_tokens": 2, "temperature": 0}).to_json()
    assert result["provenance"]["prompt_name"] == "chat"
    assert len(result["settings"]["model"]["revision"]) == 40
    assert result["counts"]["truncated"] == 2
    assert result["tokens"]["completion"] == 4


def test_examples_that_do_not_fit_are_dropped_whole_or_refused(cli):
    command = (
        "run",
        "--task",
        "nci",
        "--data",
        "starter",
        "--model",
        "distilbert/distilgpt2",
        "--dry-run",
        "--json",
    )
    plan = cli(*command, "--set", "max_tokens=950").json
    assert 1 < plan["prompt"].count("Q: ") == plan["prompt"].count("\nA:") < 11
    assert "dropped" in plan["warnings"][0]
    assert "does not fit" in cli(*command, "--set", "max_tokens=1020", code=2).err


@pytest.mark.slow
def test_t5_gets_the_bare_input_and_reports_lossy_rows():
    Path("mine.txt").write_text("jalapeño sauce\nolive oil\n", encoding="utf-8")
    result = run("t5-small", data="mine.txt", options={"max_tokens": 4}).to_json()
    assert result["provenance"]["prompt_name"] == "bare"
    assert result["warnings"] == ["the tokenizer loses characters of 1 input: jalapeño sauce"]
    with pytest.raises(harness.InputError, match="overflows"):
        run("t5-small", options={"dtype": "float16"})


def test_new_weights_at_the_same_path_are_new_requests():
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

    AutoTokenizer.from_pretrained("distilbert/distilgpt2").save_pretrained("model")
    bought = []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        GPT2LMHeadModel(GPT2Config(n_layer=1, n_embd=8, n_head=1)).save_pretrained("model")
        bought.append(run("model", options={"max_tokens": 2}).to_json()["bought"]["requests"])
    assert bought == [2, 0, 2]
