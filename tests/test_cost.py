import threading
import time
from datetime import UTC, datetime
from pathlib import Path

import genai_prices
import pytest

import harness
from harness.core.money import dollars
from harness.models.budget import listed_price
from tests.helpers import read_csv, restore, sql
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import question, reply

OWN = ("--set", "price.input=1000", "--set", "price.output=2000")
BY_OUTPUT = ("--set", "price.input=0", "--set", "price.output=1000", "--set", "max_tokens=3")
"""Every answer costs its ceiling, which is $0.003."""
SMALL = ("--limit", 10, "--samples", 1)


def with_judge(body):
    return reply("yes") if "Paraphrase:" in question(body) else reply(f"thing number {body['seed']}")


@pytest.mark.parametrize("model", ["gpt-5.4-mini", "gpt-4o-2024-08-06", "gpt-3.5-turbo", "o3"])
def test_a_listed_price_equals_the_librarys(model):
    price = listed_price({"provider": "openai", "endpoint": "https://api.openai.com/v1", "model": model}, "2026-06-01")
    usage = genai_prices.Usage(input_tokens=700, cache_read_tokens=200, output_tokens=45)
    when = datetime(2026, 6, 1, tzinfo=UTC)
    theirs = genai_prices.calc_price(usage, model, provider_id="openai", genai_request_timestamp=when).total_price
    assert price.of_tokens(700, 45, 200) == pytest.approx(float(theirs))
    assert "2026-06-01" in price.label


def test_own_prices_are_kept_with_the_run_and_change_no_id(cli, ask, server):
    unknown = ask(*SMALL).json
    assert (unknown["cost"]["usd"], unknown["cost"]["unpriced_answers"], unknown["spent"]["usd"]) == (None, 10, None)
    assert "unknown" in cli("list").out
    cli("report", "--output", "site")
    assert read_csv("site/nci-starter-test-unranked.csv")[0]["cost_usd"] == ""

    priced = ask(*SMALL, *OWN).json
    assert (priced["run"], priced["spent"]["usd"], len(server.requests)) == (unknown["run"], 0, 10)
    assert priced["cost"]["usd"] == pytest.approx(0.16)
    assert ask(*SMALL, "--max-cost", 0).json["cost"] == priced["cost"]
    cli("report", "--output", "site")
    for text in (cli("list").out, cli("show", priced["run"]).out, Path("site/index.html").read_text()):
        assert "$0.16" in text
        assert "your own prices, 20" in text


def test_replies_without_token_counts_have_an_unknown_cost(ask, server):
    server.script = lambda body: reply("a thing", usage=len(server.requests) > 1)
    cost = ask(*SMALL, *OWN, "--concurrency", 1).json["cost"]
    assert (cost["usd"], cost["unpriced_answers"]) == (None, 1)
    assert cost["at_least_usd"] == pytest.approx(9 * 0.016)


def test_a_list_gives_each_kind_of_answer_the_cost_that_the_run_gives_it(cli, ask):
    run = ask("--limit", 10, "--samples", 2, *OWN, "--set", "price.cached=100").json["run"]
    kinds = [
        "prompt_tokens = 7 * rowid, cached_tokens = 20",
        "prompt_tokens = NULL",
        "completion_tokens = 0",
        "completion_tokens = 0, text = ' '",
        """details = '{"charge": 0.5}'""",
        """details = '{"cache_write_tokens": 4}'""",
    ]
    for at, kind in enumerate(kinds):
        sql(f"UPDATE answers SET {kind} WHERE rowid % 7 = {at + 1}")
    sql("INSERT INTO answers SELECT * FROM answers")  # Where an answer was bought twice, the first counts.
    sql("UPDATE answers SET prompt_tokens = 999 WHERE rowid > 20")
    whole = harness.load_run(run).cost.to_json()
    [listed] = [each["cost"] for each in cli("list", "--json").json["runs"] if each["run"] == run]
    assert listed == whole | {"at_least_usd": pytest.approx(whole["at_least_usd"], abs=1e-12)}
    assert (listed["unpriced_answers"], len(listed["prices"])) == (9, 2)


def test_a_released_workspace_shows_costs(cli):
    restore("store-format-1-scenario")
    costs = {run["model"]: run["cost"] for run in cli("list", "--json").json["runs"]}
    assert costs["baseline:template"]["usd"] == 0
    assert all(cost["usd"] != 0 for model, cost in costs.items() if model.startswith("openai:"))


def test_the_dry_run_includes_the_judge_and_bounds_what_is_spent(ask, server):
    server.script = with_judge
    judge = ("--judge", "openai:j", "--set", "judge.price.input=500", "--set", "judge.price.output=500")
    alone, both = (ask(*SMALL, *OWN, *more, "--dry-run").json for more in ((), judge))
    assert alone["cost"]["likely_usd"] < both["cost"]["likely_usd"] < both["cost"]["ceiling_usd"]
    done = ask(*SMALL, *OWN, *judge).json
    assert len(server.requests) == both["cost"]["requests"] == 30
    assert done["spent"]["usd"] == pytest.approx(10 * 0.016 + 20 * 0.0065)
    assert done["judge_cost"]["usd"] == pytest.approx(10 * 0.0065)
    assert ask(*SMALL, *OWN, *judge, "--dry-run").json["cost"]["ceiling_usd"] == 0
    later = ask(*SMALL, *OWN, "--seed", 1, "--dry-run").json["cost"]
    assert later["assumptions"] == ["openai:m writes 3 tokens a reply, as its stored replies have"]


def test_an_unknown_price_is_never_0_and_takes_no_cap(ask, server):
    cost = ask(*SMALL, *OWN, "--judge", "openai:j", "--dry-run").json["cost"]
    assert (cost["likely_usd"], cost["ceiling_usd"]) == (None, None)
    assert "--set price.input" in ask("--max-cost", 5, code=2).err
    assert "--set judge.price.input" in ask(*OWN, "--judge", "openai:j", "--max-cost", 5, code=2).err
    assert not server.requests


@pytest.mark.parametrize(
    "arguments", [("--max-cost", -1), ("--max-cost", "nan"), OWN[:2], ("--set", "price.input=-1", *OWN[2:])]
)
def test_a_bad_cap_or_price_is_refused(ask, server, arguments):
    ask(*arguments, code=2)
    assert not server.requests


def test_the_cap_counts_requests_in_flight_and_a_higher_one_resumes(ask, server):
    server.script = lambda body: time.sleep(0.03) or server.usual(body)
    stopped = ask(*BY_OUTPUT, "--concurrency", 64, "--max-cost", 0.05, code=1).json
    assert len(server.requests) == stopped["counts"]["samples"] == 16
    assert stopped["spent"]["usd"] == pytest.approx(0.048)
    assert "--max-cost 0.05 is reached" in stopped["error"]
    server.script = server.usual
    done = ask(*BY_OUTPUT, "--max-cost", 134 * 0.003).json
    assert (done["complete"], len(server.requests)) == (True, 150)


def test_a_server_that_ignores_the_limit_gets_room_for_the_longest_reply(ask, server):
    status, body, headers = reply("a thing")
    server.script = lambda _: (status, {**body, "usage": {"prompt_tokens": 1, "completion_tokens": 100}}, headers)
    stopped = ask(*BY_OUTPUT, "--concurrency", 64, "--max-cost", 33, code=1).json
    assert stopped["spent"]["usd"] == pytest.approx(0.3)
    assert "could cost $32.77, as the server ignores the token limit" in stopped["error"]


def test_requests_whose_charge_is_unknown_count_at_their_ceiling(ask, server):
    server.script = lambda body: reply("a thing", usage=False)
    ask(*BY_OUTPUT, "--max-cost", 0.01, code=1)
    assert len(server.requests) == 3
    release = threading.Event()
    server.script = lambda body: release.wait(5) and server.usual(body)
    late = ask(*BY_OUTPUT, "--max-cost", 0.007, "--set", "timeout=0.2", code=1)
    release.set()
    assert len(server.requests) == 5
    assert "whose charge is unknown" in late.err


def test_the_judge_spends_from_the_same_cap(cli, ask, server):
    server.script = with_judge
    prices = [part.replace("price", "judge.price").replace("max_", "judge.max_") for part in BY_OUTPUT]
    stopped = ask(*SMALL, *BY_OUTPUT, "--judge", "openai:j", *prices, "--max-cost", 0.04, code=1).json
    assert (stopped["complete"], len(server.requests)) == (True, 13)
    assert "judge" not in stopped["scores"]
    served = ("--base-url", server.url, "--max-cost", 0.007)
    cli("rescore", stopped["run"], "--judge", "openai:j", *prices, *served, code=1)
    cli("annotate", "judge", stopped["run"], "--model", "openai:j", *BY_OUTPUT, *served, code=1)
    assert len(server.requests) == 17 == sql("SELECT count(*) FROM answers")[0][0]


def test_a_free_model_runs_under_any_cap():
    assert harness.run("nci", "baseline:frequent", data="starter", metrics="none", max_cost=0).cost.usd == 0


def test_a_small_amount_never_reads_as_0():
    assert [dollars(each) for each in (0, 0.0000123, 0.16, 0.5, 1234.567)] == [
        "$0",
        "$0.0000123",
        "$0.16",
        "$0.50",
        "$1,234.57",
    ]


@pytest.mark.parametrize("has_usage", [True, False])
def test_a_reply_that_breaks_off_inside_an_http_200_is_charged(ask, server, has_usage):
    status, body, headers = reply("a thi", "error", usage=has_usage)
    body["choices"][0]["error"] = {"code": 500, "message": "upstream failed"}
    server.script = lambda sent: (status, body, headers) if len(server.requests) % 2 else server.usual(sent)
    ask(*BY_OUTPUT, "--concurrency", 1, "--max-cost", 0.02, code=1)
    assert len(server.requests) == 6

    server.script = lambda sent: (status, body, headers) if len(server.requests) == 7 else server.usual(sent)
    spent = ask(*SMALL, *BY_OUTPUT, "--seed", 1).json["spent"]
    assert (spent["usd"], spent.get("in_doubt_usd")) == pytest.approx((0.033, None) if has_usage else (0.03, 0.003))


def test_judging_again_keeps_the_judges_price(cli, ask, server):
    server.script = with_judge
    run = ask(*SMALL, "--judge", "openai:j", "--set", "judge.price.input=1", "--set", "judge.price.output=1").json
    [again] = cli("rescore", run["run"], "--judge", "openai:j", "--base-url", server.url, "--json").json["runs"]
    assert again["judge_cost"] == run["judge_cost"]
    assert run["judge_cost"]["prices"][0].startswith("openai:j costs $1.00")
