"""The judged baseline, panels and Chinese, for any judge. The server's verdicts are made up by the tests."""

import pytest

import harness
from tests.helpers import ROOT
from tests.scripted import question, reply

NCC = ("--task", "ncc", "--limit", 4, "--samples", 1)
CHINESE = ("--data", ROOT / "corpora/starter/test-zh.csv", "--limit", 2, "--samples", 1, "--judge", "openai:j")


def script(**judges):
    return lambda body: reply(judges[body["model"]](question(body)) if body["model"] in judges else "a thing")


def test_the_template_is_judged_as_the_baseline(ask, cli, server):
    server.script = script(j=lambda text: "yes" if "a thing" in text else "no")
    run = ask(*NCC, "--judge", "openai:j").json
    assert (run["scores"]["judge"]["value"], run["baselines"]["baseline:template"]["scores"]["judge"]["value"]) == (
        100,
        0,
    )
    assert (run["judge"]["floor"]["value"], run["judge"]["bought"]["requests"], len(server.requests)) == (0, 8, 12)
    assert "hint" not in run
    assert "baseline:template 0.00" in cli("rescore", run["run"], "--judge", "openai:j", "--base-url", server.url).out
    assert len(server.requests) == 12


def test_an_unclear_baseline_leaves_the_run_its_score(ask, server):
    server.script = script(j=lambda text: "yes" if "a thing" in text else "Hard to say")
    run = ask(*NCC, "--judge", "openai:j")
    assert run.json["scores"]["judge"]["value"] == 100 and "has no floor" in run.err


def test_a_panel_gives_the_majority_and_the_agreement(ask, cli, server):
    first, second = (item.input for item in harness.load_compounds("starter-novel").items[:2])
    server.script = script(
        a=lambda text: "no" if first in text else "yes",
        b=lambda text: "no" if first in text or second in text else "yes",
        c=lambda text: "yes",
    )
    run = ask(*NCC, "--judge", "openai:a,openai:b,openai:c", "--set", "judge.2.temperature=0").json
    panel = run["judge"]["panel"]
    assert (run["scores"]["judge"]["value"], run["scores"]["judge"]["split"]) == (75, 2)
    assert [each["value"] for each in panel["judges"].values()] == [75, 50, 100]
    alpha = 0.18518518518518523  # The package krippendorff 0.9.0 gives this for the three judges' verdicts.
    assert (panel["agreement"]["krippendorff_alpha"], panel["agreement"]["unanimous"]) == (pytest.approx(alpha), 0.5)
    assert {body["model"] for body in server.requests if "temperature" in body} == {"b"}

    bought = len(server.requests)
    pair = cli("annotate", "judge", run["run"], "--model", "openai:c, openai:a", "--base-url", server.url).out
    assert "87.50" in pair and "Krippendorff" in pair and len(server.requests) == bought


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--judge", "openai:a,openai:a"), "same judge twice"),
        (("--judge", "openai:a,"), "names no model"),
        (("--judge", "openai:a,local", "--set", "judge.2.shots=4"), "no judge of the panel"),
        (("--judge", "local", "--set", "judge.prompt=mine.txt"), "takes no prompt"),
    ],
)
def test_a_bad_judge_is_refused_before_anything_is_bought(ask, server, more, message):
    assert message in ask(*NCC, *more, code=2).err
    assert server.requests == []


def test_chinese_is_judged_in_chinese(ask, server):
    server.script = script(j=lambda text: "是。" if "a thing" in text else "否")
    run = ask(*CHINESE).json
    assert (run["scores"]["judge"]["value"], run["judge"]["floor"]["value"], run["judge"]["unclear"]) == (100, 0, 0)
    assert "释义" in question(server.requests[-1])


def test_the_english_prompt_can_be_named_for_chinese(ask, server):
    server.script = script(j=lambda text: "yes")
    ask(*CHINESE, "--set", f"judge.prompt={ROOT / 'annotation/judge.txt'}")
    assert "Paraphrase:" in question(server.requests[-1])


def test_a_baseline_that_fails_is_named_and_the_repeat_buys_only_the_baseline(ask, server):
    answering = script(j=lambda text: "yes")
    refusal = (400, {"error": {"message": "no"}}, {})
    server.script = lambda body: (
        refusal if body["model"] == "j" and "a thing" not in question(body) else answering(body)
    )
    assert "floor are still missing" in ask(*NCC, "--judge", "openai:j", code=1).err
    server.script, sent = answering, len(server.requests)
    assert ask(*NCC, "--judge", "openai:j").json["judge"]["floor"]["value"] == 100
    assert len(server.requests) == sent + 4


def test_a_list_of_judges_is_refused_with_the_remedy():
    with pytest.raises(harness.InputError, match="commas"):
        harness.validate(judge=["openai:a", "openai:b"])
