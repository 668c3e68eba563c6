"""A batch that does not fit is halved. The errors of CUDA and MPS are simulated on the CPU."""

import numpy as np
import pytest
import torch

from harness import HarnessError, Item, ModelSpec, Options
from harness.core.records import Request
from harness.local.chat import Draft
from harness.local.checkpoints import Batcher
from harness.local.measuring import MeasuringNetwork
from harness.local.model import Local
from harness.metrics.bertscore import BertScore
from harness.probes.contexts import Span
from harness.probes.embedder import Embedder
from tests.pairs import values
from tests.tiny import tiny_folder

TEXTS = [f"{word} pin" for word in ("hat", "tie", "map", "hair", "push", "safety")]
CUDA = (torch.OutOfMemoryError, "CUDA out of memory. Tried to allocate 2.00 GiB.")
MPS = (RuntimeError, "MPS backend out of memory (MPS allocated: 9.06 GB, max allowed: 9.07 GB).")


@pytest.fixture(params=[CUDA, MPS], ids=["cuda", "mps"])
def memory_for(request, monkeypatch):
    """From this call on, networks fail on more inputs than this, and nothing is cached. Returns the failures."""
    kind, message = request.param
    usual = torch.nn.Embedding.forward

    def limit(most, when=lambda ids: True):
        failures = []

        def forward(module, ids):
            if ids.ndim == 2 and len(ids) > most and when(ids):
                failures.append(len(ids))
                raise kind(message)
            return usual(module, ids)

        monkeypatch.setattr(torch.nn.Embedding, "forward", forward)
        monkeypatch.setenv("HARNESS_CACHE", f"cache-{most}")
        return failures

    return limit


def probe(folder):
    return Embedder(folder).vectors([Span(text, 0, 3) for text in TEXTS])


def measure(folder):
    network = MeasuringNetwork(folder, "AutoModel", "test", lambda network, _, batch: network(**batch)[0][:, 0], None)
    return [each.values for each in network.measure([(text,) for text in TEXTS])]


def bertscore(folder):
    metric = BertScore(Options({"bertscore.model": folder, "bertscore.layer": 2}))
    return list(values([(Item("i", TEXTS[:2]), TEXTS[2:])], metric).values())


@pytest.mark.parametrize("compute", [probe, measure, bertscore])
@pytest.mark.slow
def test_smaller_batches_give_the_same_numbers_and_then_a_clear_error(memory_for, compute):
    expected = compute(folder := tiny_folder("bert", "AutoModel"))
    failures = memory_for(1)
    np.testing.assert_allclose(compute(folder), expected, atol=1e-4)
    assert failures
    memory_for(0)
    with pytest.raises(HarnessError, match=r"^out of memory, even for one input.*device=cpu"):
        compute(folder)


def requests_to(model):
    model.load()
    return [Request({}, text, model.request_params(at), at, Item(text, ())) for at, text in enumerate(TEXTS)]


def test_replies_that_had_ended_are_kept_and_the_others_come_out_the_same(memory_for, monkeypatch):
    model = Local(ModelSpec(tiny_folder("llama"), Options({"max_tokens": 6})))
    requests = requests_to(model)
    first = model.generate(requests)[0].text
    monkeypatch.setattr(
        Draft, "__call__", lambda draft, tokens: "stop" if first.startswith(draft.text(tokens)) else None
    )
    expected, ended = model.generate(requests), []
    failures = memory_for(2, when=lambda ids: ids.shape[1] == 1)  # It fails only once writing has begun.
    model.write_in_steps(requests, lambda replies, _: ended.extend(replies.items()))
    assert failures[0] < len(requests)
    assert sorted(ended) == list(enumerate(expected))
    failures.clear()
    assert (model.generate(requests), failures) == (expected, [])


@pytest.mark.parametrize("kind", ["llama", "rwkv"])
@pytest.mark.slow
def test_a_writer_without_room_for_one_input_says_so(memory_for, kind):
    model = Local(ModelSpec(tiny_folder(kind), Options({"max_tokens": 2})))
    requests = requests_to(model)
    memory_for(0)
    with pytest.raises(HarnessError, match=r"^out of memory, even for one input"):
        model.generate(requests)


@pytest.mark.slow
def test_a_trained_encoder_chooses_the_same_in_smaller_batches(memory_for, cli, monkeypatch):
    data = ("--task", "idioms", "--data", "starter")
    cli("train", *data, "--model", tiny_folder("bert", "AutoModel"), "--output", "out", "--set", "steps=1")
    run = ("run", *data, "--model", "out", "--json")
    expected = cli(*run).json["scores"]
    memory_for(1)
    monkeypatch.setenv("HARNESS_WORKSPACE", "another")
    done = cli(*run)
    assert done.json["scores"] == expected
    assert "the batches are halved" in done.err


def test_another_fault_is_not_retried():
    tried = []

    def fail(batch):
        tried.append(batch)
        raise RuntimeError("shapes do not match")

    with pytest.raises(RuntimeError, match="shapes"):
        list(Batcher(4).run(fail, "abcd"))
    assert tried == [list("abcd")]
