"""What the last release's fixture promises. record.py wrote it, and CHANGELOG.md explains each change named here."""

import json
from unittest.mock import ANY

from tests.helpers import ROOT

RELEASED = json.loads((ROOT / "tests/fixtures/release-f81aa98.json").read_text())
GONE = {"p_next"}
FREE = {"low", "high", "p_value", "notes", "finding", "files", "judge_costs"}
"""These keys stay, with any value. Intervals and tests have a new method, and the others hold prose or may grow."""
JUDGE = "judge|model-labelled|"
"""A model judge has a new signature, since its unclear verdicts are now left out."""


def promised(released, key=""):
    """The release's JSON with every id, count and figure, and with ANY for what may differ."""
    if key in FREE and released is not None:
        return ANY
    if isinstance(released, dict):
        return {name: promised(each, name) for name, each in released.items() if name not in GONE}
    if isinstance(released, list):
        return [ANY if key == "warnings" else promised(each) for each in released]
    return ANY if isinstance(released, str) and released.startswith(JUDGE) else released


def narrowed(now, released):
    """JSON without the keys that were added after the release."""
    if isinstance(now, dict) and isinstance(released, dict):
        return {key: narrowed(now[key], released[key]) for key in now if key in released}
    if isinstance(now, list) and isinstance(released, list) and len(now) == len(released):
        return list(map(narrowed, now, released))
    return now


def assert_as_released(now, released):
    expected = promised(released)
    assert narrowed(now, expected) == expected
