"""Runs as typed records: their stored form, and the labels that tell two runs apart."""

from dataclasses import replace
from pathlib import Path

import pytest

import harness
from harness.analysis.names import system_names
from harness.core.run_settings import differences, differing_settings
from harness.core.runs import Run


@pytest.fixture
def made(ask):
    return lambda *more: harness.load_run(ask("--limit", 1, "--samples", 1, *more).json["run"]).run


@pytest.mark.parametrize(
    ("change", "ours", "theirs"),
    [
        (("--seed", 1), ["seed 0"], ["seed 1"]),
        (("--shots", 2), ["shots 10"], ["shots 2"]),
        (("--prompt", "paper"), ["prompt chat"], ["prompt paper"]),
        (("--set", "temperature=0.5"), ["temperature not set"], ["temperature 0.5"]),
        (("--model", "openai:n"), ["model openai:m"], ["model openai:n"]),
        (("--fresh",), ["fresh 0"], ["fresh 1"]),
        (("--name", "renamed"), [], []),
    ],
)
def test_differences_name_what_differs_and_nothing_else(made, change, ours, theirs):
    first, second = made(), made(*change)
    assert (differences(first, [second]), differences(second, [first])) == (ours, theirs)


def test_two_models_are_told_apart_by_their_selectors(made):
    first = made()
    second = replace(first, name="openai:n", model="openai:n", spec=replace(first.spec, selector="similar"))
    assert [list(own) for own in differing_settings([first, second])] == [["model", "select"]] * 2
    assert list(map(str, system_names([first, second]))) == ["m (selector “random”)", "n (selector “similar”)"]


def test_two_versions_of_one_prompt_file_are_told_apart(made):
    runs = []
    for text in ("Explain {input}", "Define {input}"):
        Path("mine.txt").write_text(text)
        runs.append(made("--prompt", "mine.txt"))
    [one], [other] = differences(runs[0], runs), differences(runs[1], runs)
    assert one != other
    assert one.startswith("prompt mine")


def test_a_run_comes_back_from_its_stored_form_unchanged(made):
    run = made("--set", "reader=whole", "--set", "extra.stop=[1]")
    again = Run.from_stored(run.to_stored())
    assert (again, again.id, again.spec.reader) == (run, run.id, "whole")
