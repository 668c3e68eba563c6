"""A CUDA device gives the numbers of the CPU. The models are tiny and random, so nothing is downloaded."""

import numpy as np
import pytest
import torch

from harness import Embedder, Item, Options, Span
from harness.local.measuring import MeasuringNetwork
from harness.metrics.bertscore import BertScore
from tests.helpers import loaded
from tests.pairs import values
from tests.test_local_architectures import CAUSAL, ENDINGS, PROMPTS, SEQ2SEQ, answers
from tests.tiny import tiny_folder, tiny_network

DEVICE = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def likelihoods(model):
    return model.log_likelihoods([pair for prompt in PROMPTS for pair in model.continuations(prompt, ENDINGS)])


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize(("kind", "auto_class"), [("llama", CAUSAL), ("mamba", CAUSAL), ("t5", SEQ2SEQ)])
def test_float32_gives_the_answers_of_the_cpu_alone_and_in_a_batch(kind, auto_class, temperature):
    folder = tiny_folder(kind, auto_class)
    cpu, gpu = (loaded(folder, device=device, temperature=temperature) for device in ("cpu", DEVICE))
    assert (gpu.network.device.type, gpu.identity) == (DEVICE, cpu.identity)
    assert answers(gpu, PROMPTS) == answers(cpu, PROMPTS) == [answers(gpu, [prompt])[0] for prompt in PROMPTS]
    assert likelihoods(gpu) == pytest.approx(likelihoods(cpu), abs=2e-3)


def test_a_checkpoint_runs_in_its_own_precision_and_the_identity_says_so():
    tiny_network("llama").half().save_pretrained(folder := tiny_folder("llama"))
    half, full = loaded(folder), loaded(folder, dtype="float32")
    assert (half.network.dtype, half.identity) == (torch.float16, full.identity | {"dtype": "float16"})
    assert likelihoods(half) == pytest.approx(likelihoods(full), abs=0.1)


def test_probes_and_metrics_give_the_numbers_of_the_cpu_from_a_checkpoint_in_half_precision(monkeypatch):
    tiny_network("bert", "AutoModel").bfloat16().save_pretrained(folder := tiny_folder("bert", "AutoModel"))

    def numbers(device):
        monkeypatch.setenv("HARNESS_CACHE", device)
        network = MeasuringNetwork(folder, "AutoModel", "test", lambda own, _, batch: own(**batch)[0][:, 0], device)
        metric = BertScore(Options({"bertscore.model": folder, "bertscore.layer": 2, "device": device}))
        vectors = Embedder(folder, device=device).vectors([Span(text, 0, 3) for text in PROMPTS])
        return vectors, network.embed(PROMPTS), list(values([(Item("i", ENDINGS), PROMPTS)], metric).values())

    for found, expected in zip(numbers(DEVICE), numbers("cpu"), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("device", ["cuda:0", "auto"])
def test_a_device_by_its_number_or_auto_gives_the_same_answers(device):
    folder = tiny_folder("llama")
    assert answers(loaded(folder, device=device), PROMPTS) == answers(loaded(folder, device="cpu"), PROMPTS)


def test_a_batch_that_really_runs_out_of_memory_is_halved_and_gives_the_same_answers(caplog):
    model = loaded(tiny_folder("llama"))
    expected = answers(model, PROMPTS)
    more_than_there_is = 2 * torch.cuda.get_device_properties(DEVICE).total_memory

    def exhaust(_, inputs):
        if len(inputs[0]) > 1:
            torch.empty(more_than_there_is, dtype=torch.uint8, device=DEVICE)

    model.network.get_input_embeddings().register_forward_pre_hook(exhaust)
    assert answers(model, PROMPTS) == expected
    assert "the batches are halved" in caplog.text
