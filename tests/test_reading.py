"""From a reply to the text that is scored."""

from pathlib import Path

import pytest

from harness.reading.lines import chosen, first_line
from tests.helpers import read_csv, restore, texts
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import question, reply


@pytest.mark.parametrize(
    ("answer", "counted", "text"),
    [
        (reply(None), {"empty"}, ""),
        (reply(" \n"), {"empty"}, ""),
        (reply(None, refusal="I cannot"), {"refused"}, ""),
        (reply(None, "content_filter"), {"refused"}, ""),
        (reply("flour made", "length"), {"truncated"}, "flour made"),
        (reply("<think>flour of acorns", "length"), {"truncated", "empty"}, ""),
        (reply("I'm sorry, but I can't help with that."), {"refused"}, ""),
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


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("B", "y"),
        ("b.", "y"),
        ("**B**", "y"),
        ("The answer is B", "y"),
        ("B. y", "y"),
        ("答案是B。", "y"),
        ("Y", "y"),
        ("A thing", ""),
        ("I think", ""),
        ("I'm unsure", ""),
        ("C", ""),
        ("", ""),
    ],
)
def test_reading_a_choice(answer, expected):
    assert chosen(answer, ["x", "y"]) == expected


def test_suspect_outputs_are_counted_wherever_the_score_stands(ask, cli, server):
    raw = "Two readings:\n1. flour of acorns\n2. flour for acorns"
    server.script = lambda body: reply(raw if "acorn" in question(body) else "```\nthing\n```")
    run = ask("--name", "mine")
    assert run.json["counts"]["suspect"] == 5
    assert "5 of 150 outputs (3%) are suspect" in run.err
    assert cli("list", "--json").json["runs"][0]["counts"]["suspect"] == 5
    assert "5 suspect outputs" in cli("compare", "mine", "baseline:template").out
    shown = cli("show", "mine", "--suspect").out
    assert "5 suspect" in shown and shown.count("scored: flour of acorns\n  reply:  Two readings:\n") == 5
    assert {row["raw"] for row in cli("show", "mine", "--suspect", "--json").json["suspect"]} == {raw}
    cli("report", "--output", "site")
    assert [row["n_suspect"] for row in read_csv("site/nci-starter-test.csv") if row["name"] == "mine"] == ["5"]
    assert "Suspect" in Path("site/nci-starter-test.md").read_text()


def test_after_an_upgrade_the_answers_are_read_again_for_nothing(ask, cli, server):
    server.script = lambda body: reply("```\nflour made from acorns\n```")
    before = ask("--limit", 1, "--name", "mine", "--set", "reader=first-line").json
    after = ask("--limit", 1, "--name", "mine")
    assert [run["scores"]["rouge_l"]["value"] for run in (before, after.json)] == [0, 100]
    assert (len(server.requests), before["run"] in after.err) == (5, True)
    assert cli("show", before["run"], "--json").json["scores"] == before["scores"]
    assert cli("show", "mine", "--json").json["run"] == after.json["run"]


def test_a_judge_score_from_format_1_says_how_many_verdicts_it_left_out(cli):
    restore("store-format-1-scenario")
    shown = cli("show", "api")
    assert "9 unclear left out" in shown.out
    assert "are left out of its score" in shown.err
