"""Replies that a token limit cuts off, and limits that are raised."""

import shutil
from pathlib import Path

import pytest

import harness
from harness.core.records import derive_seed
from tests.helpers import perfect, restore, sql, texts
from tests.released import scenario
from tests.scripted import error, question, reply
from tests.sweeps import grid

FEW = ("--limit", 6, "--samples", 1)
PRICE = ("--set", "price.input=1", "--set", "price.output=10")
UNFINISHED = "Could not finish the message because max_tokens or model output limit was reached. Please try again."


def limit_of(body):
    return body.get("max_completion_tokens") or body["max_tokens"]


def limits(server):
    return sorted(map(limit_of, server.requests))


def with_usage(answer, written):
    answer[1]["usage"] = {"prompt_tokens": 100, "completion_tokens": written}
    return answer


def is_hard(body):
    return any(compound in question(body) for compound in ("acorn flour", "bee sting"))


def thinker(tokens=2600, cut="", hard=is_hard, answer="flour made from acorns"):
    """It needs so many tokens for the hard questions, and 20 for the others."""

    def script(body):
        needed = tokens if hard(body) else 20
        if needed > limit_of(body):
            return with_usage(reply(cut, "length"), limit_of(body))
        return with_usage(reply(answer), needed)

    return script


@pytest.fixture
def hard_ones(ask, server):
    """A run of six compounds, of which only acorn flour is hard."""
    server.script = thinker(hard=lambda body: "acorn flour" in question(body))
    return lambda *more, code=0: ask(*FEW, *PRICE, *more, code=code)


def only_acorn(**more):
    return thinker(hard=lambda body: "acorn flour" in question(body), **more)


@pytest.mark.parametrize("cut", ["", None, "<think>The head is flour, so", "flour made fr"])
def test_a_reply_that_is_cut_before_its_answer_is_asked_again_and_bought_once(hard_ones, server, cut):
    server.script = only_acorn(cut=cut)
    run = hard_ones()
    assert texts(run)["acorn flour"] == ["flour made from acorns"]
    assert (run.json["counts"]["truncated"], run.json["cut_replies"], run.json["warnings"]) == (0, 1, [])
    assert limits(server) == [2048] * 6 + [8192]
    billed = (700 + 10 * (5 * 20 + 2048 + 2600)) / 1e6
    assert (run.json["cost"]["usd"], run.json["spent"]["usd"]) == pytest.approx((billed, billed))
    again = hard_ones().json
    assert (again["run"], again["cost"], len(server.requests)) == (run.json["run"], run.json["cost"], 7)
    assert hard_ones("--dry-run").json["requests"] == {"total": 6, "stored": 6, "to_buy": 0}


def test_a_limit_above_the_default_reuses_a_reply_that_was_asked_for_again_and_fits(cli, hard_ones, server):
    assert "cut off and asked for again: 1" in cli("show", hard_ones().json["run"]).out
    assert hard_ones("--set", "max_tokens=4000").json["counts"]["truncated"] == 0 and len(server.requests) == 7
    assert hard_ones("--set", "max_tokens=2500").json["counts"]["truncated"] == 1 and len(server.requests) == 8


@pytest.mark.parametrize("cut", ["flour made from acorns\nIt is used in", "flour made from acorns and " * 9])
@pytest.mark.parametrize("api", ["chat", "completions"])
def test_a_reply_that_rambles_on_is_not_asked_again(hard_ones, server, cut, api):
    server.script = only_acorn(cut=cut)
    hard_ones("--set", f"api={api}")
    assert len(server.requests) == 6


@pytest.mark.parametrize("setting", ["max_tokens=2048", "max_tokens=100", "extra.max_completion_tokens=100"])
def test_the_users_own_limit_stands(hard_ones, server, setting):
    assert hard_ones("--set", setting).json["counts"]["truncated"] == 1
    assert len(server.requests) == 6


def test_a_reply_that_never_ends_stays_truncated_within_the_dry_runs_ceiling(hard_ones, server):
    server.script = thinker(10**6, hard=lambda body: True)
    plan, run = hard_ones("--dry-run").json, hard_ones().json
    assert limits(server) == sorted([2048, 8192, 32768] * 6)
    assert (run["complete"], run["counts"]["truncated"]) == (True, 6)
    assert run["tokens"]["completion"] == plan["estimated_tokens"]["completion_at_most"]
    assert run["spent"]["usd"] <= plan["cost"]["ceiling_usd"]
    assert (hard_ones().json["run"], len(server.requests)) == (run["run"], 18)


def test_the_cap_holds_and_the_repeat_goes_on(hard_ones, server):
    stopped = hard_ones("--max-cost", 0.06, code=1).json
    assert (stopped["counts"]["missing"], stopped["counts"]["truncated"], limits(server)) == (1, 0, [2048] * 6)
    assert stopped["cost"]["usd"] == pytest.approx(stopped["spent"]["usd"])
    assert hard_ones("--dry-run").json["params"]["max_completion_tokens"] == 8192
    assert (hard_ones().json["run"], len(server.requests)) == (stopped["run"], 7)


@pytest.mark.parametrize(("most", "truncated", "sent"), [(4096, 0, [8192, 4096]), (2048, 1, [8192, 4096])])
def test_a_server_that_allows_less_room_is_asked_with_less_and_only_once(hard_ones, server, most, truncated, sent):
    answering = server.script
    refusal = error(400, f"max_tokens is too large. This model supports at most {most} completion tokens.")
    server.script = lambda body: refusal if limit_of(body) > most else answering(body)
    run = hard_ones().json
    assert (run["complete"], run["counts"]["truncated"]) == (True, truncated)
    assert hard_ones().json["run"] == run["run"]
    assert list(map(limit_of, server.requests[6:])) == sent
    assert "too large" in hard_ones("--set", "max_tokens=8192", "--fresh", code=1).out


def test_openais_400_for_a_used_up_limit_is_a_cut_off_reply_at_its_ceiling(ask, server):
    server.script = lambda body: error(400, UNFINISHED) if limit_of(body) < 3000 else reply("flour made from acorns")
    one = ("--limit", 1, "--samples", 1, *PRICE)
    ceiling = ask(*one, "--set", "max_tokens=50", "--dry-run").json["cost"]["ceiling_usd"]
    cut = ask(*one, "--set", "max_tokens=50").json
    assert (cut["counts"]["truncated"], cut["counts"]["failed"], cut["spent"]["usd"]) == (1, 0, pytest.approx(ceiling))
    ask(*one, "--set", "max_tokens=50")
    assert texts(ask(*one)) == {"acorn flour": ["flour made from acorns"]}
    assert limits(server) == [50, 2048, 8192]


def test_a_stored_run_with_cut_replies_is_replaced_and_keeps_its_texts(cli, hard_ones, server):
    old = hard_ones("--set", "max_tokens=2048", "--name", "mine")
    new = hard_ones()
    assert len(server.requests) == 7 and "takes its place" in new.err
    assert (texts(old)["acorn flour"], texts(new)["acorn flour"]) == ([""], ["flour made from acorns"])
    assert cli("show", "mine", "--json").json["run"] == new.json["run"] == hard_ones().json["run"]
    assert old.json["run"] not in [run["run"] for run in cli("list", "--json").json["runs"]]
    assert hard_ones("--set", "max_tokens=2048").json["run"] == old.json["run"]
    assert "rouge_l" in cli("compare", new.json["run"], old.json["run"]).out
    cli("hide", new.json["run"])
    assert cli("show", "mine", "--json").json["run"] == old.json["run"]


@pytest.mark.parametrize("fixture", ["store-format-1-scenario", "store-format-2-scenario"])
def test_a_released_run_buys_only_its_cut_replies(fixture):
    restore(fixture)
    old, before = harness.load_run("api"), sql("SELECT * FROM answers")
    settings = {"data": "starter", "metrics": "none", "samples": 2, "base_url": scenario.URL}
    with scenario.endpoint() as server:
        server.script = lambda body: reply("flour that is made of acorns")
        raised = harness.dry_run("nci", "openai:m", options={"max_tokens": 3000}, **settings)
        new = harness.run("nci", "openai:m", **settings)
    assert len(server.requests) == raised.to_buy == old.counts["truncated"] > 0 == new.counts["truncated"]
    assert harness.load_run(old.id).outputs == old.outputs
    assert len(sql("SELECT * FROM answers")) == len(before) + raised.to_buy


def test_longer_thinking_has_no_effect_in_a_sweep_even_after_a_sweep_that_cut_it(cli, server):
    seed = derive_seed(1, "acorn flour", 0)  # Only one of the three runs has a long thought.
    server.script = thinker(hard=lambda body: (body["reasoning_effort"], body["seed"]) == ("high", seed))
    keys = {"set.reasoning_effort": ["low", "high"], "seed": [0, 1, 2], "limit": 4}
    cut = cli("sweep", grid(server, **keys, **{"set.max_tokens": 2048}), "--json").json["groups"]
    low, high = (sweep := cli("sweep", grid(server, **keys), "--json").json)["groups"]
    assert len({*high["runs"]} - {*cut[1]["runs"]}) == 1
    assert (high["group"], high["counts"]["truncated"]) == (cut[1]["group"], 0)
    assert high["scores"]["rouge_l"]["value"] == low["scores"]["rouge_l"]["value"]
    assert len(sweep["effects"]) > 0 and len(server.requests) == 25


def test_a_higher_limit_reuses_only_the_replies_that_ended_by_themselves(hard_ones, server):
    hard_ones("--set", "max_tokens=100")
    assert hard_ones("--set", "max_tokens=4000", "--dry-run").json["requests"]["to_buy"] == 1
    raised = hard_ones("--set", "max_tokens=4000").json
    assert (raised["counts"]["truncated"], limits(server)) == (0, [100] * 6 + [4000])
    assert hard_ones().json["bought"]["requests"] == 1  # It is cut at 2,048, and the reply from 4,000 then serves.
    assert hard_ones("--set", "max_tokens=50").json["bought"]["requests"] == 6
    assert hard_ones("--set", "max_tokens=4000").json["run"] == raised["run"]
    assert hard_ones("--set", "max_tokens=5000", "--fresh").json["bought"]["requests"] == 6


@pytest.mark.parametrize("limit", [(), ("--set", "max_tokens=4000")])
def test_an_archive_holds_every_reply_that_a_run_and_its_judge_rest_on(cli, hard_ones, server, limit):
    answering, judging = server.script, thinker(answer="yes")
    server.script = lambda body: judging(body) if body["model"] == "j" else answering(body)
    hard_ones("--set", "max_tokens=100", "--judge", "openai:j", "--set", "judge.max_tokens=100")
    run, bought = hard_ones(*limit, "--judge", "openai:j").json, len(server.requests)
    cli("archive", run["run"], "--output", "out.zip")
    shutil.rmtree("workspace")
    cli("import", "out.zip")
    again = hard_ones(*limit, "--judge", "openai:j").json
    assert (again["run"], again["cost"], len(server.requests)) == (run["run"], run["cost"], bought)


def test_an_import_does_not_change_which_answers_a_run_has(cli, hard_ones, server):
    hard_ones("--set", "max_tokens=100")
    ours = hard_ones("--set", "max_tokens=4000")
    server.script = lambda body: reply("something else")
    hard_ones("--set", "max_tokens=4000", "--workspace", "theirs")
    cli("import", "theirs", "--keep-both")
    assert hard_ones("--set", "max_tokens=4000").json["run"] == ours.json["run"]


@pytest.fixture
def good(scored):
    scored("good", perfect, metrics="rouge_l")


def judge(cli, server, *more, models="openai:j", code=0):
    return cli("annotate", "judge", "good", "--model", models, "--base-url", server.url, "--json", *more, code=code)


def test_a_judge_that_is_cut_off_is_asked_again(cli, server, good):
    server.script = thinker(answer="Yes")
    [capped] = judge(cli, server, "--set", "max_tokens=2048").json["runs"]
    assert (capped["judge"]["value"], capped["unclear"], capped["judge"]["items"]) == (100, 4, 28)
    assert judge(cli, server, "--dry-run").json["to_buy"] == 6  # Two are the floor's.
    [run] = judge(cli, server, *PRICE).json["runs"]
    assert (run["judge"]["value"], run["unclear"], run["bought"]["requests"]) == (100, 0, 6)
    assert run["judge"]["signature"] != capped["judge"]["signature"]
    assert run["cost"]["usd"] == pytest.approx((64 * 100 + 10 * (56 * 20 + 4 * (2048 + 2600))) / 1e6)
    assert judge(cli, server).json["runs"][0]["bought"]["requests"] == 0
    assert judge(cli, server, "--set", "max_tokens=9000").json["runs"][0]["bought"]["requests"] == 0


@pytest.mark.parametrize("silence", [reply(""), reply(None, refusal="I cannot"), reply("Hm"), reply("", "length")])
def test_a_verdict_that_nobody_gave_is_left_out_and_counted(cli, server, good, silence):
    server.script = lambda body: silence if is_hard(body) and body["model"] != "k" else reply("Yes")
    for models, unclear, items in [("openai:j", 4, 28), ("openai:j,openai:k", 4, 30), ("openai:j,openai:l", 8, 28)]:
        score = judge(cli, server, models=models).json["runs"][0]["judge"]
        assert (score["value"], score["unclear"], score["items"], score.get("split", 0)) == (100, unclear, items, 0)
    assert set(harness.samples_frame("good")["judge"].dropna()) == {100}


def test_validate_leaves_out_what_the_judge_did_not_decide(cli, server):
    rows = [
        f"fig jam,jam {word},{label}" for word, label in [("a1", "yes"), ("a2", "yes"), ("b1", "no"), ("a3", "yes")]
    ]
    Path("labels.csv").write_text("\n".join(["compound,paraphrase,acceptable", *rows]))
    said = {"jam a3": "Hm", "jam a": "yes", "jam b": "no"}
    server.script = lambda body: reply(next((word for text, word in said.items() if text in question(body)), "Hm"))
    command = ("validate", "--labels", "labels.csv", "--metrics", "none", "--judge", "openai:j", "--json")
    found = cli(*command, "--base-url", server.url).json["scorers"]["judge"]
    assert (found["auc"], found["accepted"], found["unclear"]) == (1, 100, 1)


def test_a_stored_score_that_counts_unclear_verdicts_as_no_says_so_and_is_mended_for_free(cli):
    restore("store-format-2-scenario")
    assert "unclear verdicts as no, so it is too low" in cli("show", "api").err
    old = harness.load_run("api").scores["judge"]
    with scenario.endpoint() as server:
        [judged] = harness.judge("api", "openai:judge", base_url=scenario.URL)
    assert judged.score.value > old.value and judged.score.signature != old.signature and not server.requests
    assert "too low" not in cli("show", "api").err
