"""Mistakes on the command line are named before anything is bought."""

from pathlib import Path

import pytest


def test_a_missing_key_is_one_line_before_any_download(cli):
    err = cli("run", "--task", "ncc", "--model", "gpt-3.5", code=2).err
    assert err.count("\n") == 1
    assert "OPENAI_API_KEY" in err
    assert "hf:" in err
    assert not Path("workspace").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--set", "temprature=1"), "no such setting"),
        (("--set", "temperature=hot"), "expected a number"),
        (("--set", "top_p=2"), "from 0 to 1"),
        (("--set", "extra.n=2"), "sets this field itself"),
        (("--samples", "0"), "at least 1"),
        (("--samples", "many"), "'refs'"),
        (("--metrics", "bleu"), "unknown metric"),
        (("--task", "nic"), "unknown task"),
        (("--prompt", "nope"), "unknown prompt"),
        (("--split", "valid"), "no split"),
        (("--base-url", "localhost:80"), "base URL"),
        (("--task", "ncc", "--samples", "refs"), "no references"),
    ],
)
def test_bad_usage_buys_nothing(ask, server, arguments, message):
    run = ask(*arguments, code=2)
    assert message in run.err
    assert message in run.json["error"]
    assert not server.requests
