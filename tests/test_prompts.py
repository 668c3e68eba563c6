"""Prompts and their examples."""

from pathlib import Path

from harness.core.records import derive_seed, seed_series
from tests.scripted import question


def test_a_compound_is_never_its_own_example(ask, server):
    ask("--split", "train", "--shots", 29, "--samples", 1)
    for body in server.requests:
        asked = [message["content"] for message in body["messages"] if message["role"] == "user"]
        assert len(asked) == len(set(asked)) == 30


def test_own_compounds_of_any_length_without_references(ask, cli, server):
    Path("mine.txt").write_text("chocolate  Easter crocodile\n\nsnowball\n{output} trap\n")
    run = ask("--task", "ncc", "--data", "mine.txt", "--set", "examples=starter", "--samples", 1).json
    assert (run["scores"], run["counts"]["items"]) == ({}, 3)
    assert "What is the meaning of {output} trap?" in map(question, server.requests)
    shown = cli("run", "--task", "ncc", "--data", "mine.txt", "--model", "baseline:template").out
    assert "crocodile of chocolate Easter" in shown
    assert "names both nouns 100.0%" in shown


def test_own_prompt_file(ask):
    Path("p.txt").write_text("Be brief.\n---\n{modifier} + {head} = {output}\n")
    [message] = ask("--prompt", "p.txt", "--shots", 1, "--dry-run").json["prompt"]
    assert message["content"].startswith("Be brief.\n\n")
    assert message["content"].endswith("\n\nacorn + flour =")
    Path("p.txt").write_text("Hello\n{compund}: {output}")
    assert "p.txt, line 2: unknown {compund}" in ask("--prompt", "p.txt", code=2).err


def test_a_series_of_seeds_is_the_one_that_stored_answers_were_made_with():
    series = seed_series("example", 3, '布 "鞋"]')
    assert [series(step) for step in range(12)] == [derive_seed("example", 3, '布 "鞋"]', step) for step in range(12)]
