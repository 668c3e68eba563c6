"""Endpoints that fail, limit the rate, or answer wrongly."""

import gzip
import json
import threading
import time

import pytest

from harness import load_compounds
from harness.models import executor
from tests.helpers import free_port
from tests.scripted import Scripted, error, question, reply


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


@pytest.mark.slow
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


@pytest.mark.parametrize("body", [{}, {"choices": []}, {"choices": [None]}, {"choices": [{}]}, b"<html>", []])
def test_a_200_without_choices_is_a_failure(ask, server, body):
    server.script = lambda _: (200, body, {})
    counts = ask("--limit", 1, "--samples", 1, code=1).json["counts"]
    assert (counts["failed"], counts["samples"]) == (1, 0)


def test_a_request_that_fails_again_shows_its_newest_cause(ask, cli, server):
    server.script = lambda body: error(503, "overloaded")
    assert "overloaded" in str(ask("--limit", 1, "--samples", 1, code=1).json["errors"])
    server.script = lambda body: error(400, "malformed")
    run = ask("--limit", 1, "--samples", 1, code=1).json["run"]
    [cause] = cli("show", run, "--json", code=1).json["errors"]
    assert "malformed" in cause


def after(server, count, script):
    """Answer `count` requests as usual, and the rest by `script`."""
    server.script = lambda body: server.usual(body) if len(server.requests) <= count else script(body)


def for_a_while(server, seconds, fault):
    began = []

    def script(body):
        began.append(time.monotonic())
        return fault if began[-1] - began[0] < seconds else server.usual(body)

    return script


@pytest.mark.parametrize(
    "fault",
    [
        error(503, headers={"Retry-After": 1}),
        error(529, headers={"Retry-After": 1}),
        (200, {"error": {"code": 429, "message": "slow down"}}, {"Retry-After": 1}),
        (429, [{"error": {"code": 429, "message": "You exceeded your current quota. Please retry in 1.0s."}}], {}),
    ],
)
@pytest.mark.slow
def test_a_wait_that_the_server_asks_for_is_kept(ask, server, fault):
    server.script = for_a_while(server, 0.9, fault)
    assert ask().json["complete"]
    assert len(server.requests) <= 150 + 8


@pytest.mark.parametrize("fault", [(502, b"<html>Bad Gateway</html>", {}), error(503), error(404), []])
@pytest.mark.slow
def test_a_gateway_that_fails_in_mid_run_is_waited_for(ask, server, fault):
    after(server, 20, for_a_while(server, 1, fault))
    run = ask()
    assert "The server is back" in run.err
    assert len(server.requests) < 150 + 60


def test_a_server_that_goes_away_in_mid_run_is_waited_for(cli):
    second = []

    def restart():
        first.__exit__()
        time.sleep(1.5)
        second.append(Scripted(first.port).__enter__())

    first = Scripted().__enter__()
    restarting = threading.Thread(target=restart)

    def script(body):
        if len(first.requests) == 10:
            restarting.start()
        time.sleep(0.02)
        return first.usual(body)

    first.script = script
    run = cli(*first.command(), "--concurrency", 1, "--limit", 6)
    second[0].__exit__()
    assert "The server is away" in run.err
    assert len(first.requests) + len(second[0].requests) == run.json["counts"]["samples"] == 30


def test_a_server_that_stays_away_stops_the_run(ask, server, monkeypatch):
    monkeypatch.setattr(executor, "GATEWAY_PATIENCE", 0.3)
    after(server, 10, lambda body: error(503, "gone"))
    run = ask(code=1)
    assert "away for over 0.3 s: HTTP 503: gone" in run.err


def test_items_that_always_get_503_fail_and_hold_up_no_others(ask, server):
    first = [item.input for item in load_compounds("starter").items[2:4]]
    server.script = lambda body: error(503) if any(name in question(body) for name in first) else server.usual(body)
    counts = ask("--concurrency", 1, "--samples", 2, code=1).json["counts"]
    assert (counts["failed"], counts["samples"]) == (4, 56)


def test_a_server_that_fails_from_the_start_is_not_flooded(ask, server):
    server.script = lambda body: error(503)
    ask("--samples", 2, code=1)
    assert len(server.requests) <= (10 * 2 + 8) * executor.ATTEMPTS


@pytest.mark.parametrize("reason", ["abort", "aborted", "insufficient_system_resource", "error"])
def test_a_reply_that_the_server_broke_off_is_no_answer(ask, server, reason):
    server.script = lambda body: reply("flour of", reason)
    run = ask("--limit", 1, "--samples", 1, code=1).json
    assert (run["counts"]["failed"], reason in str(run["errors"])) == (1, True)
    server.script = server.usual
    assert ask("--limit", 1, "--samples", 1).json["bought"]["requests"] == 1


@pytest.mark.parametrize(
    "fault",
    [
        (200, {"error": {"code": 400, "message": "odd words"}}, {}),
        (200, {"choices": [{"message": {"content": "x"}, "error": {"code": 502, "message": "odd words"}}]}, {}),
        (200, {"error": "odd words"}, {}),
        (200, b"odd words", {}),
        (400, [{"error": {"code": 400, "message": "odd words"}}], {}),
        (400, {"detail": "odd words"}, {}),
        (400, {"object": "error", "message": "odd words"}, {}),
        (422, {"detail": [{"loc": ["body", "messages"], "msg": "odd words"}]}, {}),
        (500, b"<h1>odd words</h1>", {"Content-Type": "text/html"}),
    ],
)
def test_the_servers_words_are_shown_whatever_their_shape(ask, server, fault):
    server.script = lambda body: fault
    [cause] = ask("--limit", 1, "--samples", 1, code=1).json["errors"]
    assert cause.endswith("odd words")


def test_an_endpoint_that_is_slower_than_the_timeout_stops_early(ask, server):
    server.script = lambda body: time.sleep(0.6) or server.usual(body)
    run = ask("--set", "timeout=0.3", code=1)
    assert "timed out" in run.json["error"] and "--set timeout=" in run.json["error"]
    assert len(server.requests) <= 16


@pytest.mark.parametrize("at_once", [0, 60])
def test_the_timeout_covers_the_whole_reply(ask, server, at_once):
    content = json.dumps(reply("flour")[1]).encode()
    response = b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(content), content)

    def drip(body):
        yield response[:at_once]
        for byte in response[at_once:]:
            time.sleep(0.05)
            yield bytes([byte])

    server.script = drip
    assert "within 0.3 s" in str(ask("--limit", 1, "--samples", 1, "--set", "timeout=0.3", code=1).json["errors"])


@pytest.mark.parametrize(("status", "packed"), [(200, False), (200, True), (500, False)])
def test_a_huge_reply_is_refused(ask, server, status, packed):
    content = json.dumps(reply("flour " * 2**21)[1]).encode()
    answer = (status, gzip.compress(content), {"Content-Encoding": "gzip"}) if packed else (status, content, {})
    server.script = lambda body: answer
    assert "limit of 8 MB" in str(ask("--limit", 1, "--samples", 1, code=1).json["errors"])
    assert len(server.requests) == 1


def test_a_server_that_is_still_loading_is_waited_for(ask, server):
    server.script = for_a_while(server, 0.5, error(503, "Loading model"))
    assert ask("--limit", 12).json["complete"]


def test_a_reply_for_which_the_model_never_ran_fails_and_an_absurd_count_costs_no_answer(ask, server):
    nothing = {"choices": [{"message": {"content": None}, "finish_reason": None}], "usage": {"completion_tokens": 0}}
    server.script = lambda body: (200, nothing, {})
    assert ask("--limit", 1, code=1).json["counts"]["failed"] == 5
    server.script = lambda body: (200, {**reply("flour")[1], "usage": {"prompt_tokens": 10**30}}, {})
    assert ask("--limit", 1).json["tokens"]["unreported"] == 5
