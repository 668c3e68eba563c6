"""Runs for the tests of the report."""

import pytest

from harness import load_compounds
from tests.helpers import perfect, poor, resign

NASTY = "=1+1 </script><img src=x onerror=alert(1)> a_b & 5% $x^$ \\input{x} | [y]"


@pytest.fixture
def saved_figures():
    """A test that reads a figure's SVG or PDF asks for this."""


@pytest.fixture(autouse=True)
def unsaved_figures(request, monkeypatch):
    """In a module that imports this, figures are drawn but their files are empty. Saving takes most of a report."""
    if "saved_figures" not in request.fixturenames:
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


def mixed_runs(scored, ask):
    scored("good", perfect)
    scored("nearly", lambda item, index: "x" if item.input == "bee sting" else perfect(item, index))
    scored(NASTY, lambda item, index: NASTY if index else poor(item, index), samples=3)
    scored("partial", lambda item, index: None if item.input == "bee sting" else perfect(item, index), code=1)
    resign(scored("odd", perfect, samples=1), "meteor")
    ask("--limit", 3, "--name", "limited")
    scored("novel", poor, task="ncc")


def graded(wrong):
    """A writer that gives the template's answer for the first `wrong` compounds, and a reference for the others."""
    places = {item.id: at for at, item in enumerate(load_compounds("starter").items)}
    return lambda item, index: (
        f"{item.meta['head']} of {item.meta['modifier']}" if places[item.id] < wrong else perfect(item, index)
    )
