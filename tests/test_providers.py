"""The recipes of docs/models.md, on mocks that follow each provider's documented requests, replies and errors."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from harness.models import api_client
from harness.models.names import PROVIDERS
from tests.helpers import ROOT, sql, texts
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import error, question, reply

PAGE = (ROOT / "docs/models.md").read_text().replace("\\\n", "")  # A long command continues after a backslash.
RECIPES = {name: line for line, name in re.findall(r"^harness (run --task ncc --model (\w+):\S+)$", PAGE, re.MULTILINE)}
ROWS = {cells[0].strip("`"): cells for line in PAGE.splitlines() if len(cells := line[2:-2].split(" | ")) == 5}
SMALL = ("--data", "starter", "--limit", 1, "--samples", 1, "--metrics", "none", "--json")
P = "flour made from acorns"


def answer(message, finish="stop", **usage):
    usage = {"prompt_tokens": 100, "completion_tokens": 30, **usage}
    return 200, {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}, {}


DETAILS = {"prompt_tokens_details": {"cached_tokens": 64}, "completion_tokens_details": {"reasoning_tokens": 25}}


def vllm(body):
    return answer({"content": f"\n\n{P}", "reasoning": "hm"}, **DETAILS)


def ollama(body):
    return answer({"content": P, "reasoning": "hm"}, completion_tokens=30 if "max_tokens" in body else 9000)


def together(body):
    return answer({"content": f"<think>hm</think>{P}"}, "eos", cached_tokens=64)


def gemini(body):
    if "seed" in body:
        return 400, [{"error": {"code": 400, "message": 'Invalid JSON payload received. Unknown name "seed"'}}], {}
    return answer({"content": P}, completion_tokens=5, total_tokens=130)


def mistral(body):
    known = {"model", "messages", "max_tokens", "random_seed"}
    if unknown := [{"loc": ["body", name], "msg": "Extra inputs are not permitted"} for name in body.keys() - known]:
        return 422, {"object": "error", "message": {"detail": unknown}, "type": "invalid_request_error"}, {}
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    return answer({"content": [thought, {"type": "text", "text": P}]})


def deepseek(body):
    counts = {"prompt_cache_hit_tokens": 64, "completion_tokens_details": {"reasoning_tokens": 25}}
    return answer(
        {"content": P, "reasoning_content": "hm"}, completion_tokens=30 if "max_tokens" in body else 9000, **counts
    )


def anthropic(body):
    return error(400, "the harness should send no seed") if "seed" in body else answer({"content": P})


MOCKS = {
    "anthropic": (anthropic, 0, 0),
    "azure": (vllm, 64, 25),
    "vllm": (vllm, 64, 25),
    "ollama": (ollama, 0, 0),
    "openrouter": (vllm, 64, 25),
    "together": (together, 64, 0),
    "gemini": (gemini, 0, 25),
    "mistral": (mistral, 0, 0),
    "deepseek": (deepseek, 64, 25),
}


@pytest.fixture
def addresses(server, monkeypatch):
    """Every request goes to the mock. The list has the address that each client was meant for."""
    real, meant = api_client.Client, []

    def client(route, redact):
        meant.append(route.url)
        return real(replace(route, url=server.url), redact)

    monkeypatch.setattr(api_client, "Client", client)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://lab.openai.azure.com/")
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-openai")
    return meant


def keys(server):
    return [headers.get("Authorization", "").removeprefix("Bearer ") for headers in server.headers]


@pytest.mark.parametrize("name", sorted(PROVIDERS.keys() - {"openai"}))
def test_a_recipe(cli, server, monkeypatch, addresses, name):
    _, address, variable, *_ = (re.findall(r"`(.*?)`", cell) for cell in ROWS[name])
    monkeypatch.setenv(variable[0], "key-of-provider")
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example.org/v1")
    server.script, cached, reasoning = MOCKS[name]
    run = cli(*shlex.split(RECIPES[name]), *SMALL)
    assert addresses == ["https://lab.openai.azure.com/openai/v1" if name == "azure" else address[0]]
    assert list(texts(run).values()) == [[P]]
    assert [run.json["tokens"][key] for key in ("completion", "cached", "reasoning")] == [30, cached, reasoning]
    assert keys(server) == ["key-of-provider"]
    assert run.json["model"] == f"{name}:{server.requests[0]['model']}" == RECIPES[name].split()[-1]
    assert (run.json["cost"]["usd"] is None) == (name in ("azure", "ollama", "vllm"))
    [(params,)] = sql("SELECT params FROM answers")
    assert json.loads(params) == {k: v for k, v in server.requests[0].items() if k not in ("model", "messages")}

    by_url = ("--model", f"openai:{server.requests[0]['model']}", "--base-url", f"{addresses[0]}/")
    again = cli("run", "--task", "ncc", *by_url, *SMALL).json
    assert (again["run"], len(server.requests)) == (run.json["run"], 1)


def test_a_judge_has_one_signature_by_prefix_and_by_url(cli, server, monkeypatch, addresses):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    server.script = lambda body: reply("yes")
    command = ("run", "--task", "ncc", "--model", "baseline:template", *SMALL, "--judge")
    first = cli(*command, "anthropic:claude-haiku-5-5").json["scores"]["judge"]
    second = cli(*command, "openai:claude-haiku-5-5", "--base-url", addresses[0]).json["scores"]["judge"]
    assert (first, len(server.requests)) == (second, 1)


@pytest.mark.parametrize(
    "endpoint",
    [
        "https://openai-lab.openai.azure.com",
        "https://openai-lab.openai.azure.com/openai/v1/",
        "https://openai-lab.openai.azure.com/openai/deployments/d/chat/completions?api-version=2025-01-01-preview",
    ],
)
def test_azures_endpoint_may_be_copied_in_any_form(cli, monkeypatch, addresses, endpoint):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "k")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", endpoint)
    cli("run", "--task", "ncc", "--model", "azure:d", *SMALL)
    assert addresses == ["https://openai-lab.openai.azure.com/openai/v1"]


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        (("gpt-6-luna",), "key-of-openai"),
        (("gpt-6-luna", "--base-url", "https://eu.api.openai.com/v1"), "key-of-openai"),
        (("openai:m", "--base-url", "http://localhost:8080/v1"), "key-of-openai"),
        (
            ("openai:m", "--base-url", "https://llm.example.org/v1", "--set", "api_key_env=OPENAI_API_KEY"),
            "key-of-openai",
        ),
        (("openai:m", "--base-url", "https://llm.example.org/v1"), ""),
        (("openai:m", "--base-url", "https://api.openai.com.example.org/v1"), ""),
        (("openai:m", "--base-url", "https://notapi.openai.com/v1"), ""),
        (("openai:m", "--base-url", "http://127.0.0.1.example.org/v1"), ""),
        (("openai:m", "--base-url", "http://127.0.0.1:11434/v1"), ""),
        (("openai:m", "--base-url", "http://127.0.0.1:8080/v1", "--set", "provider=together"), ""),
        (("mistral:m", "--base-url", "http://127.0.0.1:8080/v1"), ""),
        (("ollama:m",), ""),
    ],
)
def test_where_openais_key_and_its_other_variables_go(cli, server, monkeypatch, addresses, arguments, key):
    for name in ("ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", "of-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "x-lab: of-openai\nauthorization: Bearer key-of-openai")
    server.script = lambda body: error(401)
    run = cli("run", "--task", "ncc", "--model", *arguments, *SMALL, code=1)
    assert keys(server) == [key]
    assert ("of-openai" in str(server.headers)) == bool(key)
    assert ("no key was sent" in run.err, "_API_KEY" in run.err) == (not key, True)


def test_openais_key_goes_to_its_base_url_and_not_to_another_provider(cli, server, monkeypatch, addresses):
    command = ("run", "--task", "ncc", *SMALL, "--model")
    for model in (("anthropic:m",), ("openai:m", "--base-url", "https://api.anthropic.com/v1")):
        assert "ANTHROPIC_API_KEY is not set" in cli(*command, *model, code=2).err
    monkeypatch.setenv("OPENAI_BASE_URL", "https://openrouter.ai/api/v1")
    cli(*command, "openai:m")
    assert keys(server) == ["key-of-openai"]


def test_a_shared_address_and_key_are_not_for_another_provider(cli, server, monkeypatch, addresses):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-of-anthropic")
    monkeypatch.setenv("LAB", "key-of-lab")
    server.script, lab = (lambda body: reply("yes")), "https://llm.example.org/v1"
    run = ("run", "--task", "ncc", *SMALL, "--base-url", lab)
    first = cli(*run, "--model", "openai:m", "--set", "api_key_env=LAB", "--judge", "anthropic:a,openai:b").json["run"]
    panel = ("rescore", first, "--judge", "anthropic:c,openai:d")
    assert "--set judge.2.base_url" in cli(*panel, "--base-url", lab, code=2).err
    assert "--set judge.2.api_key_env" in cli(*panel, "--set", "judge.api_key_env=LAB", code=2).err
    cli(*panel, "--set", f"judge.2.base_url={lab}", "--set", "judge.2.api_key_env=LAB")
    grid = f'task = "ncc"\ndata = "starter"\nlimit = 1\nmetrics = "none"\nbase_url = "{lab}"\napi_key_env = "LAB"\n'
    Path("grid.toml").write_text(grid + 'model = ["anthropic:e", "openai:f"]')
    cli("sweep", "grid.toml")
    sent = {body["model"]: key for body, key in zip(server.requests, keys(server), strict=True)}
    assert sent == dict.fromkeys("mbdf", "key-of-lab") | dict.fromkeys("ace", "key-of-anthropic")
    assert addresses == [lab, *["https://api.anthropic.com/v1", lab] * 3]
    assert "judge.base_url" in cli(*run, "--model", "anthropic:a", "--judge", "openai:b", code=2).err

    cli("run", "--task", "ncc", *SMALL, "--model", "anthropic:g", "--set", "api_key_env=LAB", "--judge", "gpt-6-luna")
    assert (addresses[-1], keys(server)[-1]) == ("https://api.openai.com/v1", "key-of-openai")


@pytest.mark.parametrize(
    ("model", "settings", "is_refused"),
    [
        ("anthropic:claude-sonnet-4-5", ["reasoning_effort=low"], True),
        ("anthropic:claude-sonnet-4-5", ["extra.logprobs=true"], True),
        ("anthropic:claude-sonnet-4-5", ["temperature=1.5"], True),
        ("anthropic:claude-sonnet-4-5", ["temperature=0"], False),
        ("deepseek:deepseek-flash", ["temperature=0"], True),
        ("deepseek:deepseek-v4-pro", ["top_p=0.5"], True),
        ("deepseek:deepseek-flash", ["reasoning_effort=medium"], True),
        ("deepseek:deepseek-flash", ["reasoning_effort=none", "temperature=0"], False),
        ("deepseek:deepseek-v4-pro", ['extra.thinking={"type": "disabled"}', "top_p=0.5"], False),
        ("together:deepseek-ai/DeepSeek-V4-Pro", ["temperature=0"], False),
        ("gemini:gemini-3.6-flash", ["temperature=0"], True),
        ("gemini:gemini-4-hydrogen", ["top_p=0.5"], True),
        ("openrouter:google/gemini-3.8-flash", ["temperature=0"], True),
        ("gemini-3.8-flash", ["reasoning_effort=none"], True),
        ("gemini:gemini-3.1-pro-preview", ["temperature=0"], False),
    ],
)
def test_a_setting_that_the_provider_ignores_is_refused(cli, model, settings, is_refused):
    flags = [part for setting in settings for part in ("--set", setting)]
    run = cli("run", "--task", "ncc", "--model", model, *SMALL, "--dry-run", *flags, code=2 * is_refused)
    assert (f"--set {settings[0].partition('=')[0]} would have no effect" in run.err) == is_refused


def test_the_methods_of_a_stored_run_name_no_setting_that_was_ignored(cli, ask, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("harness.models.api_model.ignored_settings", lambda *_: {})
        run = ask("--model", "gemini:gemini-3.8-flash", "--set", "temperature=0.25", "--samples", 1).json["run"]
    assert "temperature had no effect" in str(cli("show", run, "--json").json["warnings"])
    cli("report", "--output", "site")
    methods = "".join(path.read_text() for path in Path("site").rglob("methods.*"))
    assert ("default temperature" in methods, "temperature 0.25" in methods) == (True, False)


def test_the_methods_say_when_no_seed_was_sent(cli, ask):
    ask("--model", "anthropic:m", "--samples", 1)
    cli("report", "--output", "site")
    assert "no seed in its requests" in next(Path("site").rglob("methods.md")).read_text()


def test_a_key_that_is_echoed_as_the_models_name_is_not_stored(ask, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-openai-123")
    server.script = lambda body: (200, {**reply("x")[1], "model": "m-key-of-openai-123"}, {})
    assert ask("--limit", 1).json["served"][0]["model"] == "m-[key]"


def with_context(tokens):
    """As Ollama, it keeps the system message and the newest others, and cuts a single message to half the context."""

    def script(body):
        system, *others = (len(message["content"].split()) * 5 // 4 + 4 for message in body["messages"])
        while system + sum(others) > tokens and len(others) > 1:
            others.pop(0)
        read = system + sum(others)
        return answer({"content": P}, prompt_tokens=read if read <= tokens else tokens // 2)

    return script


@pytest.mark.parametrize(("words", "shots"), [(5000, 0), (150, 10), (0, 10)])
def test_a_prompt_that_ollama_shortens_stops_the_run_and_is_not_stored(ask, server, words, shots):
    Path("p.txt").write_text("[system]\nExplain.\n[user]\n" + "so " * words + "what is {input}?\n[assistant]\n{output}")
    command = ("--model", "ollama:m", "--prompt", "p.txt", "--shots", shots, "--samples", 1, "--concurrency", 1)
    server.script = with_context(10**6)
    ask(*command, "--limit", 1)
    whole = sql("SELECT prompt_tokens FROM answers")[0][0]
    server.script = with_context(whole - 20)
    if words:
        assert "OLLAMA_CONTEXT_LENGTH" in ask(*command, "--limit", 1, "--fresh", code=1).err
        assert sql("SELECT count(*) FROM answers") == [(1,)]
    else:  # No context of Ollama's is so small, so a short prompt is sent once.
        assert len(server.requests) == 1


def test_an_unknown_model_suggests_live_ones_newest_first(ask, server):
    server.script = lambda body: error(404, code="model_not_found")
    server.models = [
        {"id": "gpt-4o", "created": 4, "shutdown_date": "2027-01-14"},
        {"id": "gpt-5.5", "created": 5, "shutdown_date": None},
        {"id": "text-embedding-4", "created": 7},
        {"id": "gpt-6-luna", "created": 6},
    ]
    assert "live models are gpt-6-luna, gpt-5.5. " in ask("--model", "gpt-3.5", code=1).err


def test_an_ignored_limit_warns_and_naming_the_provider_keeps_the_answers(ask, server):
    server.script = ollama
    assert "5 replies exceed the limit of 2,048 tokens" in ask("--limit", 1).err
    run = ask("--limit", 2, "--set", "provider=ollama")
    assert run.json["bought"]["requests"] == 5
    assert [body.get("max_tokens") for body in server.requests] == [None] * 5 + [2048] * 5


def test_a_rejected_limit_is_sent_under_its_other_name(ask, server):
    server.script = mistral
    assert "--set send_seed=false" in ask("--limit", 1, code=1).err
    assert ask("--limit", 1, "--set", "send_seed=false").json["complete"]
    assert server.requests[-1]["max_tokens"] == 2048


@pytest.mark.parametrize(
    "fault",
    [
        error(403, "m requires moderation", code=403, metadata={"reasons": ["violence"], "flagged_input": "x"}),
        (200, {"choices": [{"message": None, "finish_reason": "content_filter"}]}, {}),
        (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, {}),
        error(400, "filtered", code="content_filter"),
    ],
)
def test_one_moderated_prompt_is_one_refusal(ask, server, fault):
    server.script = lambda body: fault if "acorn" in question(body) else server.usual(body)
    counts = ask("--limit", 3, "--samples", 1).json["counts"]
    assert (counts["refused"], counts["samples"]) == (1, 3)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (error(403, "Input token count + `max_tokens` must be less than the context length"), "does not fit"),
        (error(429, "Request too large for m on tokens per min", code="rate_limit_exceeded"), "waiting cannot help"),
        (error(429, "Rate limit exceeded: free-models-per-day"), "no quota left"),
        ((200, {"error": {"code": 402, "message": "more credits"}}, {}), "no quota left"),
        ((400, [{"error": {"code": 400, "message": "API key not valid"}}], {}), "OPENAI_API_KEY is not set"),
        (error(400, "x is not a valid model ID"), "does not serve"),
        (error(400, "Not in v1/chat/completions. Use v1/responses", param="reasoning_effort"), "--set api=responses"),
        (error(404, "This is not a chat model. Did you mean to use v1/completions?"), "--set api=completions"),
        (error(400, "Unknown parameter", param="seed"), "--set send_seed=false"),
        ((400, {"object": "error", "message": "System role not supported"}, {}), "--set system_role=false"),
        (error(400, "Unsupported value: 'messages[0].role' does not support 'system'"), "--set system_role=false"),
        (error(400, "max_completion_tokens is too large: 2048"), "--set max_tokens="),
    ],
)
def test_a_hopeless_request_stops_the_run_with_its_true_cause(ask, server, fault, cause):
    server.script = lambda body: fault
    said = ask("--concurrency", 1, code=1).json["error"]
    assert cause in said
    assert ("API_KEY" in said) == ("API_KEY" in cause)
    assert len(server.requests) == 1


def test_the_instruction_can_go_into_the_first_user_message(ask, cli, server):
    usual = ask("--limit", 1, "--samples", 1)
    run = ask("--limit", 1, "--samples", 1, "--set", "system_role=false")
    (system, first, *rest), merged = (body["messages"] for body in server.requests)
    assert merged == [{"role": "user", "content": f"{system['content']}\n\n{first['content']}"}, *rest]
    assert run.json["run"] != usual.json["run"]
    cli("export", run.json["run"], "--output", "out.jsonl")
    assert json.loads(Path("out.jsonl").read_text())["prompt"] == merged


def test_a_model_and_a_judge_take_their_keys_from_different_variables(ask, server, monkeypatch):
    server.script = lambda body: reply("yes")
    command = ("--limit", 1, "--samples", 1, "--set", "api_key_env=ONE")
    assert "ONE is not set" in ask(*command, code=2).err
    monkeypatch.setenv("ONE", "first-key")
    monkeypatch.setenv("TWO", "second-key")
    ask(*command, "--judge", "openai:j", "--set", "judge.api_key_env=TWO")
    ask(*command, "--judge", "openai:k")
    assert [each["Authorization"][7:] for each in server.headers] == [
        "first-key",
        *["second-key"] * 2,
        *["first-key"] * 2,
    ]
    assert "abc-123" not in ask("--set", "api_key_env=abc-123", code=2).err


def test_a_judges_error_names_the_judges_setting(ask, server):
    def script(body):
        rejects = body["model"] == "j" and body["messages"][0]["role"] == "system"
        return error(400, "System role not supported") if rejects else reply("yes")

    server.script = script
    command = ("--limit", 1, "--judge", "openai:j")
    assert "--set judge.system_role=false" in ask(*command, code=1).err
    assert ask(*command, "--set", "judge.system_role=false").json["bought"]["requests"] == 0
