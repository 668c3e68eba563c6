"""What is sent, what is bought again, and what comes back."""

import json
import time
from pathlib import Path

import pytest

import harness
from harness.core.records import Item, Request
from harness.models import executor
from harness.reading.paraphrases import first_line
from tests.helpers import free_port
from tests.scripted import Scripted, error, question, reply


def texts(run):
    return {item.input: outputs for item, outputs in harness.load_run(run.json["run"]).outputs}


def test_second_run_gives_the_same_distinct_answers_and_sends_nothing(ask, server):
    first = ask("--limit", 2, "--samples", 3)
    second = ask("--limit", 2, "--samples", 3, "--concurrency", 1, "--name", "again")
    assert len(server.requests) == 6
    assert first.json["run"] == second.json["run"]
    assert [len(set(outputs)) for outputs in texts(second).values()] == [3, 3]
    assert second.json["tokens"] == {"requests": 6, "prompt": 60, "completion": 18, "unreported": 0}
    assert second.json["bought"]["requests"] == 0
    assert second.json["served"] == [{"model": "served-name", "fingerprint": "fp_1"}]


@pytest.mark.parametrize(
    "change",
    [
        ("--model", "openai:other"),
        ("--set", "temperature=0.5"),
        ("--set", "max_tokens=9"),
        ("--set", "extra.top_k=3"),
        ("--prompt", "paper"),
        ("--seed", 1),
    ],
)
def test_a_changed_setting_is_a_new_request(ask, server, change):
    runs = {ask("--limit", 1, "--samples", 1, *more).json["run"] for more in ((), change)}
    assert len(server.requests) == len(runs) == 2


def test_another_endpoint_is_a_new_request(ask):
    ask("--limit", 1, "--samples", 1)
    with Scripted() as other:
        ask("--limit", 1, "--samples", 1, "--base-url", other.url)
        assert len(other.requests) == 1


def test_keys_never_change():
    """Stored answers are found by this value."""
    request = Request({"model": "m"}, "pâté?", {"seed": 1, "temperature": 0.5}, 2, Item("x"))
    assert request.key == "1fd4bb7019eb8fb4a6e1d17142eca7e6"
    assert Item("a b", ("y", "x"), {"head": "b"}).id == "fd9cd44a75afaef3"


def test_limit_and_seed_reuse_exactly_what_they_should(ask, server):
    limited = ask("--limit", 3, "--samples", 2)
    assert (limited.json["counts"]["items"], limited.json["complete"]) == (3, True)
    ask("--limit", 3, "--samples", 2, "--seed", 1)
    assert len(server.requests) == 12
    whole = ask("--samples", 2)
    assert len(server.requests) == 12 + 27 * 2
    assert texts(limited).items() <= texts(whole).items()
    assert ask("--samples", 2, "--limit", 999).json["run"] == whole.json["run"]


def test_fresh_asks_again_keeps_the_old_answers_and_resumes(ask, server):
    server.script = lambda body: reply(f"answer {len(server.requests)}")
    small = ("--limit", 2, "--samples", 1, "--concurrency", 1)
    old = ask(*small)
    server.script = lambda body: reply("new") if "acorn" in question(body) else error(400)
    ask(*small, "--fresh", code=1)
    server.script = lambda body: reply("newer")
    new = ask(*small, "--fresh")
    assert list(texts(new).values()) == [["new"], ["newer"]]
    assert list(texts(old).values()) == [["answer 1"], ["answer 2"]]
    assert ask(*small).json["run"] == new.json["run"] != old.json["run"]


def test_only_what_is_set_is_sent_and_it_is_recorded(ask, cli, server):
    run = ask("--limit", 1, "--samples", 3)
    assert all(set(body) == {"model", "messages", "seed", "max_completion_tokens"} for body in server.requests)
    assert len({body["seed"] for body in server.requests}) == 3
    assert server.requests[0]["max_completion_tokens"] >= 1000
    cli("export", run.json["run"], "--output", "out.jsonl")
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert all({"model": "m", "messages": r["prompt"], **r["params"]} in server.requests for r in records)

    ask("--limit", 1, "--samples", 2, "--set", "send_seed=false", "--set", "temperature=0")
    assert [("seed" in body, body["temperature"]) for body in server.requests[3:]] == [(False, 0)] * 2


def test_completions_use_the_papers_prompt_and_are_cut_locally(ask, server):
    server.script = lambda body: (
        200,
        {"choices": [{"text": " a b\n\nQ: wh", "finish_reason": "length"}]},
        {},
    )
    run = ask("--limit", 1, "--samples", 1, "--set", "api=completions")
    [body] = server.requests
    assert server.headers[0]["path"] == "/v1/completions"
    assert body["prompt"].endswith("\n\nQ: what is the meaning of acorn flour?\nA:")
    assert body["prompt"].count("Q: ") == 11
    assert texts(run) == {"acorn flour": ["a b"]}
    assert run.json["counts"]["truncated"] == 0


def test_an_item_that_always_fails_is_counted_and_never_stored(ask, server):
    server.script = lambda body: error(500) if "acorn" in question(body) else server.usual(body)
    run = ask("--limit", 3, "--concurrency", 1, code=1)
    assert (run.json["complete"], run.json["counts"]["failed"], run.json["counts"]["samples"]) == (
        False,
        5,
        10,
    )
    assert run.json["scores"]["rouge_l"]["items"] == 2
    server.script, sent = server.usual, len(server.requests)
    mended = ask("--limit", 3)
    assert len(server.requests) == sent + 5
    assert (mended.json["scores"]["rouge_l"]["items"], mended.json["errors"]) == (3, {})


def test_a_server_that_fails_everything_stops_the_run(ask, server):
    server.script = lambda body: error(400, "bad")
    assert "in a row failed" in ask(code=1).err
    assert len(server.requests) < 70


def test_rate_limit_waits_lowers_concurrency_and_completes(ask, server):
    times = []

    def limited(body):
        times.append(time.monotonic())
        early = times[-1] - times[0] < 10
        return error(429, headers={"Retry-After": 10}) if early else server.usual(body)

    server.script = limited
    run = ask("--limit", 4)
    assert run.json["complete"]
    assert len(times) <= 20 + 8
    assert "sending 4 at a time" in run.err


def test_a_rate_limit_without_end_stops(ask, server, monkeypatch):
    monkeypatch.setattr(executor, "PATIENCE", 0.3)
    server.script = lambda body: error(429)
    assert "rate limited" in ask(code=1).err


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (error(429, code="insufficient_quota"), "no quota left"),
        (error(401), "OPENAI_API_KEY"),
        (error(404, code="model_not_found"), "does not serve m"),
        (error(400, "no temperature", param="temperature"), "no temperature"),
        (error(400, code="context_length_exceeded"), "--shots"),
    ],
)
def test_hopeless_errors_stop_at_once(ask, server, fault, cause):
    server.script = lambda body: fault
    run = ask("--concurrency", 1, code=1)
    assert cause in run.err
    assert len(server.requests) == 1
    assert not run.json["complete"]


def test_no_server(ask):
    assert "no connection to" in ask("--base-url", f"http://127.0.0.1:{free_port()}/v1", code=1).err


def test_gpt_35_is_sent_as_turbo_and_never_replaced(ask, server):
    server.script = lambda body: error(404, code="model_not_found")
    run = ask("--model", "gpt-3.5", code=1)
    assert {body["model"] for body in server.requests} == {"gpt-3.5-turbo"}
    assert run.json["model"] == "openai:gpt-3.5-turbo"
    assert "2026-10-23" in run.err
    assert "gpt-new, other" in run.err


@pytest.mark.parametrize(
    ("answer", "counted", "text"),
    [
        (reply(None), {"empty"}, ""),
        (reply(" \n"), {"empty"}, ""),
        (reply(None, refusal="I cannot"), {"refused"}, ""),
        (reply(None, "content_filter"), {"refused"}, ""),
        (reply("flour made", "length"), {"truncated"}, "flour made"),
        (reply("<think>flour of acorns", "length"), {"truncated", "empty"}, ""),
        (reply("flour", usage=False), set(), "flour"),
        (reply([{"type": "text", "text": "flour"}]), set(), "flour"),
        (reply("flour \ud83d"), set(), "flour \ufffd"),
    ],
)
def test_odd_replies_get_a_typed_outcome(ask, server, answer, counted, text):
    server.script = lambda body: answer
    run = ask("--limit", 1, "--samples", 1)
    assert {name for name, count in run.json["counts"].items() if count} == {"items", "samples", *counted}
    assert texts(run) == {"acorn flour": [text]}
    assert (run.json["scores"]["rouge_l"]["value"] == 0) == (not text)


@pytest.mark.parametrize("body", [{}, {"choices": []}, {"choices": [None]}, {"choices": [{}]}, b"<html>", []])
def test_a_200_without_choices_is_a_failure(ask, server, body):
    server.script = lambda _: (200, body, {})
    counts = ask("--limit", 1, "--samples", 1, code=1).json["counts"]
    assert (counts["failed"], counts["samples"]) == (1, 0)


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("<think>a\n\nQ: b</think>\n\nA: oil of olives\nQ: next", "oil of olives"),
        ("thinking\n</think>oil", "oil"),
        (" oil  of olives Q: what", "oil of olives"),
        ("A:\noil", "oil"),
        ("Here is one:\n\noil\nmore", "oil"),
        ("Q: what is", ""),
        ("FAQ: list of questions", "FAQ: list of questions"),
        ("A list", "A list"),
    ],
)
def test_cleaning(raw, cleaned):
    assert first_line(raw).text == cleaned


def test_raw_text_is_kept(ask, cli, server):
    raw = "<think>hm\n\nhm</think>\nA: flour of acorns\nQ: next"
    server.script = lambda body: reply(raw)
    cli("export", ask("--limit", 1, "--samples", 1).json["run"], "--output", "out.jsonl")
    record = json.loads(Path("out.jsonl").read_text())
    assert (record["raw"], record["paraphrase"]) == (raw, "flour of acorns")


def test_a_missing_key_is_one_line_before_any_download(cli):
    err = cli("run", "--task", "ncc", "--model", "gpt-3.5", code=2).err
    assert err.count("\n") == 1
    assert "OPENAI_API_KEY" in err
    assert "hf:" in err
    assert not Path("workspace").exists()


def test_keys_reach_neither_store_nor_output(ask, cli, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "topsecret-one")
    server.script = lambda body: error(500, "topsecret-one?") if "acorn" in question(body) else reply("x")
    run = ask("--limit", 2, "--base-url", f"{server.url}?key=topsecret-two", code=1)
    assert server.headers[0]["Authorization"] == "Bearer topsecret-one"
    assert server.headers[0]["path"].endswith("?key=topsecret-two")
    assert "topsecret" not in run.out + run.err + cli("show", run.json["run"], code=1).out
    assert b"topsecret" not in Path("workspace/harness.sqlite").read_bytes()


def test_dry_run_counts_what_is_not_yet_bought(ask, server):
    before = ask("--dry-run").json
    assert not server.requests
    assert not Path("workspace").exists()
    ask("--limit", 3)
    after = ask("--dry-run").json
    assert after["requests"] == {"total": 150, "stored": 15, "to_buy": 135}
    assert 0 < after["estimated_tokens"]["prompt"] < before["estimated_tokens"]["prompt"]
    assert before["prompt"] in [body["messages"] for body in server.requests]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--set", "temprature=1"), "no such setting"),
        (("--set", "temperature=hot"), "expected a number"),
        (("--set", "top_p=2"), "from 0 to 1"),
        (("--set", "extra.n=2"), "sets this itself"),
        (("--samples", "0"), "at least 1"),
        (("--samples", "many"), "'refs'"),
        (("--metrics", "bleu"), "unknown metric"),
        (("--task", "nic"), "unknown task"),
        (("--prompt", "nope"), "unknown prompt"),
        (("--split", "valid"), "no split"),
        (("--base-url", "localhost:80"), "base URL"),
        (("--task", "ncc", "--samples", "refs"), "no references"),
    ],
)
def test_bad_usage_buys_nothing(ask, server, arguments, message):
    run = ask(*arguments, code=2)
    assert message in run.err
    assert message in run.json["error"]
    assert not server.requests
