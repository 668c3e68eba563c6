"""Where a checkpoint comes from, and where it goes. The hub is a mock, and the GPU's answers are faked."""

import hashlib
import json
import logging
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub import constants, hf_hub_download
from safetensors.torch import save_file

import harness
from harness import HarnessError, InputError, ModelSpec, Options
from harness.local.checkpoints import Checkpoint
from harness.local.model import Local
from tests.tiny import tiny_config, tiny_folder, tiny_tokenizer

COMMIT = "c0ffee" + "0" * 34


class _Hub(BaseHTTPRequestHandler):
    """Serves the folder `tiny` as every model."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        path = Path("tiny", self.path.rpartition("/")[2])
        found = "/resolve/" in self.path and path.is_file()
        body = path.read_bytes() if found else b""
        if part := self.headers["Range"]:
            first, last = map(int, part.removeprefix("bytes=").split("-"))
            body = body[first : last + 1]
        self.send_response(200 if found else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("Content-Length", str(len(body)))
        self.send_header(*(("ETag", hashlib.sha1(body).hexdigest()) if found else ("X-Error-Code", "EntryNotFound")))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.asked, url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        # Transformers keeps one client. If it kept this address, later tests would wait for a server that is gone.
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)
        yield server
        server.shutdown()


@pytest.fixture
def logged(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("harness"), "propagate", True)
    caplog.set_level(logging.INFO, "harness")
    return caplog


def test_a_fine_tuned_model_brings_its_card_from_the_hub_and_then_needs_no_network(hub):
    tiny_folder("t5", "AutoModelForSeq2SeqLM")
    seen = harness.load_compounds("starter").items[0].input
    card = {"prompt": "explain {input}", "seen": [seen], "decoding": {"max_tokens": 3}}
    Path("tiny/harness.json").write_text(json.dumps(card))
    result = harness.run("nci", "me/tuned", data="starter", limit=1, samples=1, metrics="rouge_l").to_json()
    assert result["settings"]["prompt"] == "explain {input}"
    assert f"the model was trained or selected on 1 of the items: {seen}" in result["warnings"]
    hub.asked.clear()
    assert (Checkpoint.find("me/tuned").card(), hub.asked) == (card, [])


def test_a_missing_card_is_asked_for_once_and_an_absent_hub_is_not_waited_for(hub, logged):
    tiny_config("t5").save_pretrained("tiny")
    asked, unasked = Checkpoint.find("me/one"), Checkpoint.find("me/other")
    assert asked.card() == {}
    hub.shutdown()
    hub.server_close()
    assert (Checkpoint.find("me/one").card(), logged.text) == ({}, "")
    start = time.monotonic()
    assert unasked.card() == {}
    assert time.monotonic() - start < 5
    assert "could not be asked whether me/other has a harness.json" in logged.text


def test_an_adapter_on_the_hub_is_named_as_one(hub):
    Path("tiny").mkdir()
    with pytest.raises(InputError, match="could not be fetched"):
        Checkpoint.find("me/nothing")
    Path("tiny/adapter_config.json").write_text("{}")
    with pytest.raises(InputError, match="PEFT adapter"):
        Checkpoint.find("me/lora")


@pytest.fixture
def gpu(monkeypatch):
    """A machine with GPUs. torch's own `is_bf16_supported` answers from their compute capability."""
    tiny_config("llama")  # Importing transformers must not see the fakes.

    def fake(kind, saved, major, count=1, free=10**9):
        tiny_config(kind, dtype=saved).save_pretrained("tiny")
        tiny_tokenizer().save_pretrained("tiny")
        answers = {
            "is_available": True,
            "current_device": 0,
            "device_count": count,
            "get_device_properties": SimpleNamespace(major=major),
            "_check_bf16_tensor_supported": True,
            "mem_get_info": (free, free),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    return fake


def local(**options):
    return Local(ModelSpec("tiny", Options(options)))


@pytest.mark.parametrize(
    ("kind", "saved", "major", "expected"),
    [
        ("llama", "bfloat16", 8, "bfloat16"),
        ("llama", "bfloat16", 7, "float32"),
        ("llama", "float16", 7, "float16"),
        ("llama", "float32", 8, "float32"),
        ("t5", "float16", 8, "float32"),
    ],
)
def test_a_gpu_takes_the_half_precision_that_it_and_the_model_can_bear(gpu, kind, saved, major, expected):
    gpu(kind, saved, major)
    assert (local().identity["dtype"], local(device="cpu").identity["dtype"]) == (expected, "float32")


def test_a_gpu_takes_the_precision_that_only_the_text_model_states(gpu):
    gpu("qwen3_5", None, 8)
    config = json.loads(Path("tiny/config.json").read_text())
    config["text_config"]["dtype"] = "bfloat16"
    Path("tiny/config.json").write_text(json.dumps(config))
    assert (local().identity["dtype"], local(device="cpu").identity["dtype"]) == ("bfloat16", "float32")


def save_weights(dtype):
    """As in gpt-oss, most of the weights are packed into bytes, and a few are in full precision."""
    sizes = {torch.float32: 2, torch.uint8: 100} | {dtype: 10}
    save_file({str(kind): torch.zeros(size, dtype=kind) for kind, size in sizes.items()}, "tiny/model.safetensors")


@pytest.mark.parametrize(
    ("kind", "stored", "major", "expected"),
    [
        ("gpt_oss", torch.bfloat16, 8, "bfloat16"),
        ("gpt_oss", torch.bfloat16, 7, "float32"),
        ("gpt2", torch.float32, 8, "float32"),
        ("t5", torch.float16, 8, "float32"),
    ],
)
def test_a_gpu_takes_the_precision_of_the_weights_if_the_config_states_none(gpu, kind, stored, major, expected):
    gpu(kind, None, major)
    assert local().identity["dtype"] == "float32"
    save_weights(stored)
    assert (local().identity["dtype"], local(device="cpu").identity["dtype"]) == (expected, "float32")


def test_the_hub_tells_the_precision_without_a_download_and_cached_weights_need_no_hub(hub, gpu):
    gpu("gpt_oss", None, 8)
    assert Checkpoint.find("me/pickled").stored_dtype() == "float32"
    save_weights(torch.bfloat16)
    asked, cached = Checkpoint.find("me/asked"), Checkpoint.find("me/cached")
    assert asked.stored_dtype() == "bfloat16"
    assert not list(asked.folder.glob("*.safetensors"))
    hf_hub_download("me/cached", "model.safetensors")
    hub.asked.clear()
    assert (cached.stored_dtype(), hub.asked) == ("bfloat16", [])


def test_a_precision_that_cannot_be_read_is_not_guessed(gpu):
    gpu("gpt_oss", None, 8)
    Path("tiny/model.safetensors").write_text("cut")
    with pytest.raises(HarnessError, match=r"precision is unknown .* give --set dtype"):
        local()
    assert local(dtype="bfloat16").identity["dtype"] == "bfloat16"


@pytest.mark.parametrize(
    ("count", "free", "options", "device_map"),
    [(1, 10, {}, "cuda"), (2, 10**9, {}, "cuda"), (2, 10**4, {}, "auto"), (2, 10**9, {"device": "auto"}, "auto")],
)
def test_weights_go_straight_to_the_gpus_that_they_need(gpu, monkeypatch, logged, count, free, options, device_map):
    from transformers import AutoModelForCausalLM

    given = {}

    def from_pretrained(_name, **arguments):
        given.update(arguments)
        network = torch.nn.Module()
        network.hf_device_map = {"a": 0, "b": 0, "c": 1} if arguments["device_map"] == "auto" else None
        return network

    gpu("llama", "float16", 8, count, free)
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", from_pretrained)
    local(**options).load()
    assert (given["device_map"], given["dtype"]) == (device_map, "float16")
    assert f"Loaded tiny on {'cuda:0, cuda:1' if device_map == 'auto' else 'cuda'} in float16." in logged.text


def test_the_device_and_the_precision_are_shown_on_stderr(cli):
    command = ("run", "--task", "nci", "--data", "starter", "--limit", 1, "--shots", 0, "--metrics", "rouge_l")
    done = cli(*command, "--model", tiny_folder("llama"), "--set", "device=cpu", "--set", "max_tokens=2", "--json")
    assert "Loaded tiny on cpu in float32." in done.err
    assert done.json["bought"]["requests"] == 5
