"""What is stored, the ids, the figures, the public names and the flags are as the release left them."""

import copy

import pytest

from tests.released import scenario, surface
from tests.released.promises import JUDGE, RELEASED, assert_as_released

NEW_DEFAULTS = {"anonymise": "True", "--anonymise": "True", "--min-seconds": "None"}
"""CHANGELOG.md gives the upgrade step for each of these."""


def test_every_kind_of_run_and_study_keeps_its_id_its_rows_and_its_figures():
    with scenario.endpoint():
        played = scenario.play()
    assert scenario.stored() == RELEASED["stored"]
    for name, expected in RELEASED["commands"].items():
        assert_as_released(played[name], expected)
    views = scenario.views()
    assert_as_released(views, RELEASED["views"])
    assert set(views["report"]["files"]) >= set(RELEASED["views"]["report"]["files"])
    signature = played["judged"]["scores"]["judge"]["signature"]
    assert signature == f"{JUDGE}openai:judge|settings:583a3c5864|reader:answer-1|room:32768|unclear:left-out"


@pytest.mark.slow
def test_local_models_keep_their_requests_and_signatures():
    played = scenario.play_local()
    released = copy.deepcopy(RELEASED["local"])
    released["likelihood"]["provenance"]["baselines"] = ["baseline:commonest"]  # CHANGELOG.md names this addition.
    assert_as_released(played, released)
    signature = played["judge"]["runs"][0]["judge"]["signature"]
    assert signature == f"{JUDGE}hf:google/flan-t5-small|settings:1086218ae5|reader:answer-1|unclear:left-out"


def assert_takes_the_same_calls(now, released):
    """Released parameters keep their name, kind, default and position. New ones are optional."""
    released = [[name, kind, NEW_DEFAULTS.get(name, default)] for name, kind, default in released]
    positional = [each for each in released if each[1] == "POSITIONAL_OR_KEYWORD"]
    assert now[: len(positional)] == positional
    assert all(each in now for each in released)
    assert all(each[2] is not None for each in now if each not in released)


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_public_name_keeps_its_members_and_parameters(name):
    now, released = surface.public_names()[name], RELEASED["names"][name]
    assert_takes_the_same_calls(now.get("parameters", []), released.get("parameters", []))
    assert now.get("abstract") == released.get("abstract")
    for member, parameters in released.get("members", {}).items():
        assert member in now["members"]
        # Only the harness makes a Result, so its constructor is no part of the promise.
        if parameters and (name, member) != ("Result", "__init__"):
            assert_takes_the_same_calls(now["members"][member], parameters)


def test_every_flag_stays_and_new_ones_are_optional():
    now = surface.flags()
    for command, released in RELEASED["flags"].items():
        for flag, was in released.items():
            assert now[command].get(flag) == {**was, "default": NEW_DEFAULTS.get(flag, was["default"])}, (command, flag)
        assert not any(each["required"] for flag, each in now[command].items() if flag not in released), command
