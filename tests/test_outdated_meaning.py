"""A stored score from version 1 of meaning can be read, but never leads."""

from dataclasses import replace
from pathlib import Path

import pytest

import harness
from harness.core.stats import make_score
from harness.store.workspace import Workspace
from tests.helpers import perfect, poor
from tests.reports import unsaved_figures  # noqa: F401


def store_meaning(run, version, value):
    with Workspace(None) as store:
        items = [item.id for item, _ in store.items(run)]
        scores = {
            name: make_score(dict.fromkeys(items, value), f"{name}|v{version}|nli:a/b@0|agg:mean")
            for name in ("meaning", "entailment")
        }
        store.save_scores(run, scores | {"entailment": replace(scores["entailment"], part_of="meaning")}, "meaning")


@pytest.fixture
def runs(scored):
    """Version 1 puts them in the wrong order."""
    good, bad, worse = (scored(name, write)["run"] for name, write in (("good", perfect), ("bad", poor), ("c", poor)))
    for run, value in ((good, -5.0), (bad, 80.0), (worse, 70.0)):
        store_meaning(run, 1, value)
    return good, bad, worse


def test_it_is_shown_but_another_score_ranks_and_leads(cli, runs):
    shown = cli("show", "good", "--json").json
    assert shown["scores"]["meaning"]["value"] == -5 and "harness rescore" in shown["warnings"][-1]
    assert "meaning (version 1) -5" in cli("list").out
    [table] = harness.write_report("site").tables
    assert [(row["name"], row["ranked_by"]) for row in table["rows"] if row["rank"] == 1] == [("good", "meteor")]
    page = Path("site/index.html").read_text()
    assert "Meaning (version 1)" in page and f"harness rescore {runs[0]} " in page
    compared = harness.compare("good", "bad")
    assert compared.leading_metric == "meteor" and "meaning" not in compared.metrics
    assert f"harness rescore {runs[0]} {runs[1]} --metrics meaning" in compared.skipped["meaning"]


def test_version_2_leads_although_more_runs_have_version_1(runs):
    good, bad, _ = runs
    store_meaning(good, 2, 95.0)
    assert "version 1" in harness.compare("good", "bad").skipped["meaning"]
    store_meaning(bad, 2, 10.0)
    store_meaning(good, 1, -5.0)
    [table] = harness.write_report("site").tables
    ranks = {row["name"]: row["rank"] for row in table["rows"]}
    assert "|v2|" in table["signatures"]["meaning"] and (ranks["good"], ranks["bad"], ranks["c"]) == (1, 2, None)
    compared = harness.compare("good", "bad")
    assert (compared.leading_metric, compared.metrics["meaning"].difference) == ("meaning", 85)
