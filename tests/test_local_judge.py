"""`--judge local`. The paraphrases here are model-written."""

import pytest

import harness
from harness.core import extras
from harness.local import measuring
from tests.helpers import write_csv

RIGHT = {"chocolate crocodile": "a sweet made of chocolate in the shape of a crocodile"}


def test_chinese_is_refused_before_anything_is_bought(ask, server):
    assert "reads only English" in ask("--data", "starter-zh", "--judge", "local", code=2).err
    assert server.requests == []


def test_without_its_extra_it_is_refused_before_anything_is_bought(ask, server, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    assert "the local judge needs the extra `local`" in ask("--judge", "local", code=2).err
    assert server.requests == []


@pytest.mark.slow
def test_it_accepts_a_right_paraphrase_and_nothing_else(cli, monkeypatch):
    [(compound, right)] = RIGHT.items()
    write_csv("novel.csv", [(compound, "")])
    others = ["crocodile of chocolate", "a tax on bicycles", "sweet, cocoa, reptile", "", "crocodile " + "so " * 300]
    path = write_csv("mine.csv", [(compound, text) for text in (right, *others)])
    run = harness.score("ncc", path, data="novel.csv")
    [judged] = harness.judge(run, "local")
    assert (judged.score.value, judged.unclear) == (pytest.approx(100 / 5), 1)
    assert (judged.floor.score.value, judged.bought.requests) == (0, 0)
    assert "is a screen" in cli("show", run.id).out

    monkeypatch.setattr(measuring.MeasuringNetwork, "_compute", None)
    again = harness.score("ncc", write_csv("one.csv", [(compound, right)]), data="novel.csv", workspace="other")
    assert harness.judge(again, "local", workspace="other")[0].score.value == 100
