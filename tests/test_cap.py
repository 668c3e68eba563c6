"""Money is safe without a flag: the estimate, the default cap, and what a reply says of its own bill."""

import random
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import genai_prices
import pytest

import harness
from harness.core.errors import HarnessError
from tests.helpers import sql
from tests.scripted import error, reply

SMALL = ("--limit", 4, "--samples", 1)
PRICE = {"price.input": 1, "price.output": 20}
DEAR = ("--set", "price.input=0", "--set", "price.output=1000000", "--set", "max_tokens=3")
"""Every answer costs $3."""


def billed(text="a thing", tier=None, **usage):
    status, body, headers = reply(text)
    body["usage"] = {"prompt_tokens": 2000, "completion_tokens": 100, **usage}
    return status, body | {"service_tier": tier}, headers


class Biller:
    """A server that keeps its own bill. A seed decides how it hides, passes or loses what it has written."""

    def __init__(self, seed, limit):
        self.random, self.limit, self.lock = random.Random(seed), limit, threading.Lock()
        self.omits, self.zeroes, self.fails = (self.random.choice([0, 0.3, most]) for most in (1, 1, 0.5))
        self.first_overrun = self.random.choice([0, 3, 12, 10**6])
        self.bill, self.requests, self.released = 0.0, 0, threading.Event()
        self.allowed = 0.0
        """The bill for the first reply that overran, and for those that were asked for before it came."""

    def __call__(self, body):
        with self.lock:
            draw, number = self.random, self.requests
            self.requests += 1
            overruns = number == self.first_overrun or (number > self.first_overrun and draw.random() < 0.5)
            written = draw.randint(self.limit + 1, 100 * self.limit) if overruns else draw.randint(1, self.limit)
            prompt = sum(len(message["content"]) for message in body["messages"]) // draw.choice([2, 4])
            cost = (prompt * PRICE["price.input"] + written * PRICE["price.output"]) / 1e6
            self.bill += cost
            status, answer, headers = billed("so " * written, prompt_tokens=prompt, completion_tokens=written)
            if draw.random() < self.omits:
                del answer["usage"]
            elif draw.random() < self.zeroes:
                answer["usage"] |= dict.fromkeys(draw.sample(sorted(answer["usage"]), draw.randint(1, 2)), 0)
            # An overrun that is lost with its reply leaves no trace, so no client could count it.
            if draw.random() < self.fails and not overruns:
                status, answer, headers = draw.choice([error(500), error(502), error(503), (200, b"{", {}), error(504)])
            pause, is_held = draw.random() / 100, number >= self.first_overrun and not self.released.is_set()
            self.allowed += cost * is_held
        if number == self.first_overrun:  # Replies wait until all that the client has sent has arrived.
            seen = None
            while seen != self.requests:
                seen = self.requests
                time.sleep(0.5)
            self.released.set()
        if is_held:
            self.released.wait()
        time.sleep(pause)
        return status, answer, headers


@pytest.mark.parametrize("seed", [*range(10), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(10, 60))])
def test_the_bill_stays_under_the_cap_and_under_what_is_reported(cli, server, seed):
    draw = random.Random(f"command {seed}")
    cap, limit, at_once = draw.choice([0.01, 0.05, 0.7, 1.5]), draw.choice([10, 60]), draw.choice([1, 8, 64])
    server.script = biller = Biller(seed, limit)
    seeds, size = (list(range(25)), 1) if seed % 4 == 0 else ([0], 30)  # A sweep of one-request runs, or one run.
    Path("grid.toml").write_text(
        f'task = "nci"\ndata = "starter"\nmetrics = "none"\nmodel = "openai:m"\nbase_url = "{server.url}"\n'
        f"seed = {seeds}\nlimit = {size}\nsamples = {1 if size == 1 else 2}\nconcurrency = {at_once}\n"
        f"[set]\nmax_tokens = {limit}\n" + "".join(f"{key} = {value}\n" for key, value in PRICE.items())
    )
    spent = harness.sweep("grid.toml", max_cost=cap).spent
    assert 0 < biller.bill <= cap + biller.allowed + 1e-9
    assert spent.known + spent.in_doubt >= biller.bill - 1e-9


def test_the_estimate_comes_first_and_the_default_cap_keeps_every_answer(ask, server):
    stopped = ask(*DEAR, "--limit", 10, "--samples", 1, code=1)
    assert stopped.err.startswith("Estimated cost: likely $30.00, at most $30.00. The cap is $20.00")
    assert (len(server.requests), stopped.json["spent"]["usd"]) == (6, 18)
    assert "the default cap of $20.00 is reached" in stopped.err and "--max-cost none" in stopped.err
    done = ask(*DEAR, "--limit", 20, "--samples", 1, "--max-cost", "none")
    assert (len(server.requests), done.json["spent"]["usd"]) == (20, 42)
    assert done.err.startswith("Estimated cost: likely $42.00")
    assert "Estimated" not in ask(*DEAR, "--limit", 20, "--samples", 1).err


def test_every_command_that_buys_has_the_estimate_and_the_default_cap(cli, ask, server):
    few = ("--limit", 10, "--samples", 1)
    run = ask(*few).json["run"]
    server.script = lambda body: reply("yes")
    of_judge = [part.replace("price", "judge.price").replace("max_", "judge.max_") for part in DEAR]
    grid = f'task = "nci"\ndata = "starter"\nmetrics = "none"\nmodel = "openai:s"\nbase_url = "{server.url}"\n'
    Path("grid.toml").write_text(f"{grid}seed = [0, 1]\nlimit = 5\nsamples = 1\n[set]\n" + "\n".join(DEAR[1::2]))
    commands = [
        ("rescore", run, "--judge", "openai:a", *of_judge, "--base-url", server.url),
        ("annotate", "judge", run, "--model", "openai:b", *DEAR, "--base-url", server.url),
        (
            "validate",
            "--labels",
            "contrast",
            "--data",
            "starter",
            "--judge",
            "openai:c",
            *of_judge,
            "--base-url",
            server.url,
        ),
        (*server.command(), *few, "--model", "baseline:frequent", "--judge", "openai:d", *of_judge),
        ("sweep", "grid.toml"),
    ]
    for command in commands:
        before, stopped = len(server.requests), cli(*command, code=1)
        assert (len(server.requests) - before, stopped.err.count("Estimated cost: likely $")) == (6, 1), command
        assert stopped.out.count("Spent by this command: $18.00") == 1 or stopped.json["spent"]["usd"] == 18
        before, done = len(server.requests), cli(*command, "--max-cost", "none", "--json")
        assert done.json["spent"]["usd"] == 3 * (len(server.requests) - before) > 0, command


def test_python_has_the_default_cap_too(server):
    options = dict(part.split("=") for part in DEAR[1::2])
    settings = {"data": "starter", "limit": 8, "samples": 1, "metrics": "none", "base_url": server.url}
    with pytest.raises(HarnessError, match="default cap"):
        harness.run("nci", "openai:m", options=options, **settings)
    assert harness.run("nci", "openai:m", options=options, max_cost="none", **settings).complete


def test_python_shows_the_estimate_without_any_set_up_of_logging(server):
    settings = f"data='starter', limit=1, metrics='none', base_url='{server.url}'"
    program = f"import harness; harness.run('nci', 'gpt-6-luna', {settings})"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stderr.startswith("Estimated cost: likely $")


def test_an_unknown_price_is_named_once(cli, server):
    grid = f'task = "nci"\ndata = "starter"\nmetrics = "none"\nmodel = "openai:m"\nbase_url = "{server.url}"\n'
    Path("grid.toml").write_text(f"{grid}limit = 2\nseed = [0, 1, 2]")
    assert cli("sweep", "grid.toml").err.count("no cap applies") == 1


def test_the_estimate_for_a_model_that_may_reason_allows_for_it(ask, server):
    server.script = lambda body: billed(prompt_tokens=250, completion_tokens=900)
    likely = {
        name: ask(*SMALL, "--model", *name.split(), "--dry-run").json["cost"]["likely_usd"]
        for name in ("gpt-5.4-mini", "gpt-5.4-mini --set reasoning_effort=none")
    }
    spent = ask(*SMALL, "--model", "gpt-5.4-mini").json["spent"]["usd"]
    assert spent < likely["gpt-5.4-mini"] < 1.3 * spent
    assert likely["gpt-5.4-mini --set reasoning_effort=none"] < spent / 5


@pytest.mark.parametrize(
    ("asked", "tier"),
    [(None, "default"), (None, "priority"), ("fast", "priority"), ("flex", None), ("fast", "default")],
)
def test_the_replys_tier_and_cache_are_priced_as_the_library_prices_them(cli, ask, server, asked, tier):
    cache = {"cached_tokens": 300, "cache_write_tokens": 1500}
    server.script = lambda body: billed(tier=tier, prompt_tokens_details=cache)
    run = ask(*SMALL, "--model", "gpt-5.6-sol", *(("--set", f"extra.service_tier={asked}") if asked else ())).json
    usage = genai_prices.Usage(input_tokens=2000, cache_read_tokens=300, cache_write_tokens=1500, output_tokens=100)
    theirs = genai_prices.calc_price(
        usage, "gpt-5.6-sol", genai_request_timestamp=datetime.now(UTC), price_context={"service_tier": tier or asked}
    )
    stored = cli("show", run["run"], "--json").json["cost"]
    assert [run["spent"]["usd"], stored["usd"]] == pytest.approx([4 * float(theirs.total_price)] * 2)


def test_a_dearer_tier_by_the_accounts_default_raises_every_ceiling(ask, server):
    def script(body):
        written = 1 if len(server.requests) == 1 else 2048
        return billed(tier="priority", prompt_tokens=250, completion_tokens=written)

    server.script = script
    command = ("--model", "gpt-5.6-sol", "--set", "max_tokens=2048", "--concurrency", 64, "--max-cost", 2)
    assert 1.5 < ask(*command, code=1).json["spent"]["usd"] <= 2


@pytest.mark.parametrize(
    ("answer", "more"),
    [
        (billed(tier="scale"), ()),
        (
            billed(prompt_tokens_details={"cache_write_tokens": 900}),
            ("--set", "price.input=5", "--set", "price.output=30"),
        ),
        (billed(prompt_tokens=0, completion_tokens=0, cost=0), ()),
        (billed(completion_tokens=-5), ()),
        (billed("so " * 500, completion_tokens=1), ()),
    ],
)
def test_a_cost_that_cannot_be_worked_out_is_unknown_and_in_doubt(ask, server, answer, more):
    server.script = lambda body: answer
    run = ask(*SMALL, "--model", "gpt-5.6-sol", *more).json
    assert (run["cost"]["usd"], run["spent"]["usd"]) == (None, None)
    assert run["spent"]["in_doubt_usd"] > 4 * (2000 * 5 + 100 * 30) / 1e6


@pytest.mark.parametrize("model", ["openai/gpt-6-luna", "not/listed"])
@pytest.mark.parametrize(
    "usage",
    [
        {"cost": 0.25, "cost_details": {"upstream_inference_cost": 0.25}},
        {"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}},
    ],
)
def test_a_stated_charge_is_the_cost_and_counts_toward_the_cap(cli, ask, server, model, usage):
    server.script = lambda body: billed(**usage)
    run = ask("--model", f"openrouter:{model}", "--set", "max_tokens=100", "--max-cost", 1.1, code=1)
    [(answers,)] = sql("SELECT count(*) FROM answers")
    assert answers == (3 if model == "not/listed" else 4)  # Without a price, the ceiling has to be wider.
    stored = cli("show", run.json["run"], "--json", code=1).json
    assert run.json["spent"]["usd"] == stored["cost"]["usd"] == 0.25 * answers
    assert "no cap" not in run.err


@pytest.mark.parametrize("fails", [False, True])
def test_without_a_price_the_stated_charges_bound_a_longer_reply(ask, server, fails):
    bill = []

    def script(body):
        bill.append((300 * 10 + (written := 2000 if bill else 200) * 40) / 1e6)
        return (
            error(502)
            if fails and written > 200
            else billed(prompt_tokens=300, completion_tokens=written, cost=bill[-1])
        )

    server.script = script
    spent = ask("--model", "openrouter:not/listed", "--max-cost", 0.5, code=1).json["spent"]
    assert len(bill) > 2
    assert sum(bill) <= spent["usd"] + spent.get("in_doubt_usd", 0) + 1e-9 <= 0.5


def test_without_a_price_or_a_stated_charge_no_cap_is_promised(ask, server):
    assert "needs a price" in ask("--model", "openrouter:not/listed", "--max-cost", 0.5, code=2).err
    assert len(server.requests) == sql("SELECT count(*) FROM answers")[0][0] == 1
    assert ask("--model", "openrouter:not/listed").err.count("no cap applies") == 1


def test_a_cap_that_failures_have_used_up_names_them(ask, server):
    server.script = lambda body: error(500, "it broke")
    said = ask(*DEAR, code=1).json["error"]
    assert ("HTTP 500: it broke" in said, "--max-cost none" in said) == (True, False)


def test_a_refusal_to_work_is_not_in_doubt(ask, server):
    server.script = lambda body: error(429) if len(server.requests) < 4 else server.usual(body)
    assert "in_doubt_usd" not in ask(*SMALL, "--model", "gpt-6-luna").json["spent"]
