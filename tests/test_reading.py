"""From a reply to the text that is scored."""

import pytest

from harness.reading.lines import chosen, first_line
from tests.helpers import texts
from tests.scripted import reply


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
