"""Flags that are given twice, or with a value past a limit."""

import pytest

RUN = ("run", "--task", "nci", "--data", "starter", "--metrics", "none", "--json")


def test_the_last_of_a_repeated_flag_is_taken_with_a_warning(cli):
    run = cli(*RUN, "--model", "baseline:template", "--model=baseline:frequent", "--workspace", "a", "--workspace", "b")
    assert run.json["model"] == "baseline:frequent"
    assert "--model was given 2 times" in run.err
    assert "--workspace was given 2 times" in run.err
    listed = cli("list", "--workspace", "b", "--workspace", "a", "--json")
    assert (listed.json["runs"], "--workspace was given 2 times" in listed.err) == ([], True)
    assert "given 2 times" in cli("annotate", "status", "--workspace", "a", "--workspace", "b").err


def test_a_flag_that_may_be_repeated_warns_only_of_a_repeated_key(cli, server):
    command = (*RUN, "--model", "openai:m", "--base-url", server.url, "--dry-run", "--set", "temperature=1")
    assert cli(*command, "--set", "top_p=0.5").err == ""
    twice = cli(*command, "--set", "temperature=0")
    assert (twice.json["params"]["temperature"], "temperature" in twice.err) == (0, True)


@pytest.mark.parametrize("more", [(), ("--dry-run",)])
def test_too_many_samples_are_refused(ask, server, more):
    assert "the limit is 10,000 samples" in ask("--samples", 1_000_000, *more, code=2).err
    assert not server.requests


@pytest.mark.parametrize("value", ["nan", "inf", "-1"])
def test_an_amount_is_a_finite_number_from_zero(cli, value):
    assert "--min-seconds" in cli("annotate", "status", "--min-seconds", value, code=2).err


def test_too_many_requests_are_refused(ask, tmp_path):
    (tmp_path / "many.txt").write_text("".join(f"noun{number} box\n" for number in range(101)))
    refusal = ask("--task", "ncc", "--data", "many.txt", "--samples", 10_000, "--dry-run", code=2)
    assert "1,010,000 requests, and the limit is 1,000,000" in refusal.err
