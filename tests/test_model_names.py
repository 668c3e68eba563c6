"""Where a name given to --model or --judge leads."""

from pathlib import Path

import pytest

from harness.judges.judging import beside_model
from harness.models.names import ModelName
from harness.runs.session import Session
from harness.runs.settings import Settings
from tests.scripted import Scripted, reply

SMALL = ("--limit", 1, "--samples", 1)


@pytest.mark.parametrize(
    ("typed", "has_server", "provider", "name"),
    [
        ("gpt-4o", False, "openai", "gpt-4o"),
        ("o3", False, "openai", "o3"),
        ("o4-mini", False, "openai", "o4-mini"),
        ("ft:gpt-4o-mini:org::id", False, "openai", "ft:gpt-4o-mini:org::id"),
        ("openai:llama3.1:8b", False, "openai", "llama3.1:8b"),
        ("llama3.1:8b", True, "openai", "llama3.1:8b"),
        ("meta-llama/Llama-3.1-8B", True, "openai", "meta-llama/Llama-3.1-8B"),
        ("meta-llama/Llama-3.1-8B", False, "hf", "meta-llama/Llama-3.1-8B"),
        ("ollama:mistral:7b", False, "openai", "mistral:7b"),
        ("mistral:7b", True, "openai", "mistral:7b"),
        ("mistral:mistral-small-latest", True, "openai", "mistral-small-latest"),
        ("claude-sonnet-5-6", False, "openai", "claude-sonnet-5-6"),
        ("claude-fans/model", False, "hf", "claude-fans/model"),
        ("gpt2", False, "hf", "gpt2"),
        ("opt-125m", False, "hf", "opt-125m"),
        ("hf:gpt-j", True, "hf", "gpt-j"),
        ("baseline:template", True, "baseline", "template"),
    ],
)
def test_a_name_leads_to_its_provider(typed, has_server, provider, name):
    parsed = ModelName.parse(typed, has_server=has_server)
    assert (parsed.provider, parsed.name) == (provider, name)


def test_a_folder_is_a_local_model_whatever_its_name():
    Path("gpt-mine").mkdir()
    assert ModelName.parse("gpt-mine").provider == "hf"


@pytest.mark.parametrize("name", ["ft:gpt-4o-mini:org::id", "llama3.1:8b", "o3", "Qwen/Qwen3-8B"])
def test_a_served_name_reaches_the_server_whole(ask, server, name):
    assert ask(*SMALL, "--model", name).json["model"] == f"openai:{name}"
    assert [body["model"] for body in server.requests] == [name]


def test_an_unknown_provider_without_a_server_names_the_remedy(cli):
    assert "--base-url" in cli("run", "--task", "nci", "--data", "starter", "--model", "llama3.1:8b", code=2).err


@pytest.mark.parametrize(("model", "judge"), [("o3", "gpt-j"), ("gpt-j", "o3"), ("llama3.1:8b", "ft:gpt-4o:org::id")])
def test_the_url_holds_for_both_the_model_and_the_judge(ask, server, monkeypatch, model, judge):
    server.script = lambda body: reply("yes")
    with Scripted() as default:
        monkeypatch.setenv("OPENAI_BASE_URL", default.url)  # A dropped URL would lead here.
        assert ask(*SMALL, "--model", model, "--judge", judge).json["scores"]["judge"]["value"] == 100
    assert ([body["model"] for body in server.requests], default.requests) == ([model, judge, judge], [])


def test_a_judge_may_have_a_server_of_its_own(ask, server):
    with Scripted() as other:
        other.script = lambda body: reply("no")
        ask(*SMALL, "--judge", "o3", "--set", f"judge.base_url={other.url}")
    assert [[body["model"] for body in each.requests] for each in (server, other)] == [["m"], ["o3", "o3"]]


@pytest.mark.parametrize("model", ["baseline:template", "hf:distilbert/distilgpt2", "distilbert/distilgpt2"])
def test_beside_a_local_model_the_url_is_the_judges(server, model):
    settings, judge = beside_model(Settings(task="nci", model=model, base_url=server.url), "o3", Session())
    assert settings.base_url is None
    assert server.url in judge.judge.model.identity.values()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--model", "hf:org/writer"), "the local model org/writer needs the extra `local`"),
        (("--model", "gpt3.5"), "no API is known to have gpt3.5. Names on an API look like gpt-3.5"),
        (("--model", "gpt-3.5"), "OPENAI_API_KEY is not set"),
        (("--model", "gpt-4o", "--judge", "local"), "the local judge needs the extra `local`"),
        (("--model", "gpt-4o", "--judge", "hf:org/judge"), "org/judge needs the extra `local`"),
    ],
)
def test_the_base_install_says_what_a_name_lacks(cli, monkeypatch, flags, words):
    monkeypatch.setattr("harness.core.extras.find_spec", lambda name: None)
    assert words in cli("run", "--task", "ncc", "--data", "starter", "--metrics", "rouge_l", *flags, code=2).err
