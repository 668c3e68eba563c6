"""SCAN and COGS."""

from pathlib import Path

from tests.scripted import reply


def test_cogs_by_case_from_a_file(ask, server):
    Path("gen.tsv").write_text(
        '"Hi" .\thi ( x _ 1 )\tquoted\nA cat .\tcat ( x _ 1 )\tplain\nA dog .\tdog ( x _ 1 )\tplain\n'
    )
    server.script = lambda body: reply("cat  ( x _ 1 )\n")
    run = ask("--task", "cogs", "--data", "gen.tsv", "--metrics", "exact_match", "--shots", 0).json
    assert run["details"]["by_case"] == {"plain": {"items": 2, "accuracy": 50}, "quoted": {"items": 1, "accuracy": 0}}


def test_scan_from_a_file(ask, server):
    Path("mine.txt").write_text("IN: walk twice OUT: I_WALK I_WALK\nIN: run OUT: I_RUN\n")
    server.script = lambda body: reply("I_RUN")
    command = ("--task", "scan", "--data", "mine.txt", "--metrics", "exact_match", "--shots", 0)
    assert ask(*command).json["scores"]["exact_match"]["value"] == 50
    Path("mine.txt").write_text("IN: run OUT: I_RUN\nwalk\n")
    assert "mine.txt, line 2" in ask(*command, code=2).err
