"""Endpoints that fail, limit the rate, or answer wrongly."""

import time

import pytest

from harness.models import pacing
from tests.helpers import free_port
from tests.scripted import error, question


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
    monkeypatch.setattr(pacing, "PATIENCE", 0.3)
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
