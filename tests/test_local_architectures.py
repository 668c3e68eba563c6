"""Every kind of architecture writes and scores as transformers does, or is refused with what to do."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from harness import Embedder, InputError, Item, ModelSpec, Options, Request, Span
from harness.local import checkpoints
from harness.local.model import Local
from harness.models.protocols import request_identity
from tests.helpers import loaded
from tests.tiny import tiny_config, tiny_folder, tiny_network, tiny_tokenizer

CAUSAL, SEQ2SEQ, MULTIMODAL = "AutoModelForCausalLM", "AutoModelForSeq2SeqLM", "AutoModelForImageTextToText"
PROMPTS = ["olive oil", "Q: what is a dog bed?\nA:", "a wood box is"]
ENDINGS = ["a bed", "bed for a dog", "x"]
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 4, "long_factor": [9.0] * 4}
SHARED_CACHE = {"num_kv_shared_layers": 2, "layer_types": ["sliding_attention", "full_attention"] * 2}
USUAL = [
    *((kind, CAUSAL, {}) for kind in ("mamba", "jamba", "lfm2", "recurrent_gemma", "rwkv", "mistral", "bloom", "bart")),
    ("mistral3", MULTIMODAL, {}),
    ("t5gemma", SEQ2SEQ, {}),
    ("switch_transformers", SEQ2SEQ, {"decoder_start_token_id": 0}),
]
UNBATCHED = "minimax xlstm openai-gpt git moshi marian trocr"
WITH_VISION = {"gemma3n", "llava", "mistral3", "mistral4", "mllama"}
OTHERS = [
    *((kind, CAUSAL, {}) for kind in UNBATCHED.split()),
    *((kind, CAUSAL, {"is_decoder": True}) for kind in ("bert", "roberta", "roformer")),
    *((kind, SEQ2SEQ, {}) for kind in ("fsmt", "nllb-moe", *sorted(checkpoints.SEQ2SEQ))),
    *((kind, MULTIMODAL, {}) for kind in ("qwen3_vl", "idefics3", *sorted(WITH_VISION))),
    *((kind, CAUSAL, {}) for kind in sorted((checkpoints.ATTENTION | checkpoints.RECURRENT) - WITH_VISION)),
    *((kind, CAUSAL, SHARED_CACHE) for kind in ("gemma3n_text", "gemma4_text")),
    ("falcon", CAUSAL, {"alibi": True}),
    ("llama", CAUSAL, {"rope_parameters": LONG_ROPE | {"original_max_position_embeddings": 22}}),
]


def cases(listed, *marks):
    return [pytest.param(*case, id="-".join([case[0], *case[2]]), marks=marks) for case in listed]


def answers(model, prompts, seeds=None):
    rows = zip(prompts, seeds or [0] * len(prompts), strict=True)
    requests = [Request({}, prompt, model.request_params(seed), 0, Item("")) for prompt, seed in rows]
    return [reply.text for reply in model.generate(requests)]


def own_text(model, prompt):
    ids = torch.tensor([model.encode(prompt)], device=model.network.device)
    settings = {"num_beams": 1, "max_new_tokens": 5, "eos_token_id": model.tokenizer.eos_token_id}
    tokens = model.network.generate(input_ids=ids, attention_mask=torch.ones_like(ids), **settings)[0]
    return model.tokenizer.decode(tokens[1 if model.seq2seq else ids.shape[1] :], skip_special_tokens=True)


@torch.inference_mode()
def own_likelihood(model, prompt, ending):
    given = model.tokenizer.encode(prompt)
    if model.seq2seq:
        scored, config = model.tokenizer.encode(ending), model.network.generation_config
        start = config.bos_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id
        inputs = {"input_ids": given, "decoder_input_ids": [start, *scored]}
    else:
        inputs = {"input_ids": model.tokenizer.encode(f"{prompt} {ending}")}
        scored = inputs["input_ids"][len(given) :]
    # As in lm-eval, the last token is not read. With longrope, one token more can change the positions of all.
    inputs[[*inputs][-1]].pop()
    tensors = {name: torch.tensor([ids], device=model.network.device) for name, ids in inputs.items()}
    logits = model.network(**tensors, use_cache=False).logits
    return logits[0, -len(scored) :].log_softmax(dim=-1)[range(len(scored)), scored].sum().item()


@pytest.mark.parametrize(("kind", "auto_class", "changes"), cases(USUAL) + cases(OTHERS, pytest.mark.slow))
def test_text_and_likelihoods_equal_transformers_alone_and_in_a_batch(kind, auto_class, changes):
    if kind == "gemma3n":
        pytest.importorskip("timm", reason="Gemma 3n's vision tower needs timm")
    model = loaded(tiny_folder(kind, auto_class, **changes), temperature=0, max_tokens=5)
    expected = [own_text(model, prompt) for prompt in PROMPTS]
    assert answers(model, [PROMPTS[0], *PROMPTS]) == [expected[0], *expected]
    assert answers(model, PROMPTS[1:2]) == expected[1:2]
    for prompts in (PROMPTS[1:2], PROMPTS, [f"{PROMPTS[1]} {each}" for each in PROMPTS]):
        totals = [own_likelihood(model, prompt, ending) for prompt in prompts for ending in ENDINGS]
        pairs = [pair for prompt in prompts for pair in model.continuations(prompt, ENDINGS)]
        assert model.log_likelihoods(pairs) == pytest.approx(totals, abs=2e-3)

    model.params["temperature"] = 2.0
    rows = [(PROMPTS[0], 1), (PROMPTS[0], 2), (PROMPTS[1], 3)]
    sampled = answers(model, *zip(*rows, strict=True))
    assert sampled == [answers(model, [prompt], [seed])[0] for prompt, seed in rows]
    assert len(set(sampled)) > 1


def test_a_seed_gives_the_same_text_on_the_slow_way_whatever_the_checkpoint_prefers(monkeypatch):
    model = loaded(tiny_folder("llama"), max_tokens=30, batch_size=2)
    model.network.generation_config.update(repetition_penalty=5.0, num_beams=3, top_k=2, eos_token_id=[*range(2, 20)])
    prompts, seeds = [PROMPTS[0]] * 5 + PROMPTS, range(8)
    batched = answers(model, prompts, seeds)
    monkeypatch.setattr(checkpoints, "ATTENTION", frozenset())
    assert answers(model, prompts, seeds) == batched
    assert len(set(map(len, batched))) > 2


def test_an_option_is_tokenised_with_its_prompt():
    tokenizer = tiny_tokenizer(marks_every_text=True, merges=[("▁", "b"), (":", "▁")])
    model, prompt = loaded(tiny_folder("llama", tokenizer=tokenizer)), "A:"
    assert tokenizer.tokenize(" bed") == ["▁", "▁b", "e", "d"]
    assert tokenizer.tokenize("A: a") == ["▁", "A", ":▁", "a"]
    pairs = model.continuations(prompt, ["bed", "a"])
    across = torch.tensor([tokenizer.encode("A: a")], device=model.network.device)
    labels = across.masked_fill(torch.arange(5, device=across.device) < 3, -100)
    merged = -2 * model.network(across, labels=labels).loss.item()
    assert model.log_likelihoods(pairs) == pytest.approx([own_likelihood(model, prompt, "bed"), merged], abs=1e-4)
    assert sum(len(ending) for _, ending in pairs) == 5


def unloaded(kind, tokenizer=None, **changes):
    tiny_config(kind, **changes).save_pretrained("tiny")
    (tokenizer or tiny_tokenizer()).save_pretrained("tiny")
    return Local(ModelSpec("tiny", Options()))


@pytest.mark.parametrize(
    ("kind", "marks_every_text", "text_is_new", "choices_are_new"),
    [
        ("llama", False, False, False),
        ("bamba", False, False, False),
        ("bart", True, False, False),
        ("llama", True, False, True),
        ("jamba", False, False, True),
        ("mamba", False, True, True),
    ],
)
def test_only_answers_that_were_wrong_get_new_keys(kind, marks_every_text, text_is_new, choices_are_new):
    model = unloaded(kind, tiny_tokenizer(marks_every_text=marks_every_text))
    identity = {"provider": "hf", **model.checkpoint.identity, "dtype": "float32", "chat": False}
    params = {"temperature": 1.0, "top_p": 0.92 if model.seq2seq else 1.0, "max_tokens": 64, "one_line": True}
    assert request_identity(model, False) == identity
    assert (model.params != params, request_identity(model, True) != identity) == (text_is_new, choices_are_new)


@pytest.mark.parametrize(
    ("kind", "message"),
    [("bert", "is an encoder"), ("xlnet", "left to right.*--base-url"), ("whisper", "no class.*--base-url")],
)
def test_a_model_that_cannot_write_is_refused(kind, message):
    from transformers import CONFIG_MAPPING

    CONFIG_MAPPING[kind]().save_pretrained("tiny")
    with pytest.raises(InputError, match=message):
        loaded("tiny")


def test_a_peft_folder_is_refused_with_the_way_to_merge_it():
    Path("lora").mkdir()
    Path("lora/adapter_config.json").write_text(json.dumps({"base_model_name_or_path": "gpt2", "peft_type": "LORA"}))
    with pytest.raises(InputError, match=r"PEFT adapter.*merge_and_unload"):
        loaded("lora")


@pytest.mark.parametrize(
    ("kind", "auto_class"),
    [("gemma3n_text", CAUSAL), ("mistral3", MULTIMODAL), ("t5gemma", SEQ2SEQ), ("mamba", CAUSAL)],
)
def test_probes_read_unusual_architectures(kind, auto_class):
    embedder, sentence = Embedder(tiny_folder(kind, auto_class)), "the olive oil"
    found, _ = embedder.vectors([Span(sentence, 4, 9), Span("a sentence that is much longer", 2, 10)])
    network = tiny_network(kind, auto_class)
    reader = network.get_encoder() if auto_class == SEQ2SEQ else network.base_model
    with torch.inference_mode():
        ids = torch.tensor([tiny_tokenizer().encode(sentence)])
        states = reader(input_ids=ids, output_hidden_states=True).hidden_states
    expected = [(state[0] if state.ndim == 4 else state)[0, 4:9].mean(dim=0) for state in states]
    np.testing.assert_allclose(found, torch.stack(expected), atol=1e-3)


def test_probes_refuse_a_model_without_one_vector_for_each_token():
    with pytest.raises(InputError, match="one vector for each token"):
        Embedder(tiny_folder("deepseek_v4")).vectors([Span("the olive oil", 4, 9)])


def test_probes_refuse_layers_of_different_sizes_together():
    embedder, spans = Embedder(tiny_folder("opt", word_embed_proj_dim=16)), [Span("the olive oil", 4, 9)]
    with pytest.raises(InputError, match="different sizes"):
        embedder.vectors(spans)
    assert embedder.vectors(spans, [0, 1]).shape == (1, 2, 32)
