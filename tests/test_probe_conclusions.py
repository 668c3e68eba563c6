"""A probe's card ends in a conclusion in words."""

import re
from pathlib import Path

import numpy as np
import pytest

from harness.core.plugins import shipped_task, shipped_tasks
from harness.probes.interface import Probe
from tests.helpers import write_csv
from tests.reports import unsaved_figures  # noqa: F401
from tests.test_rated_probes import module_of
from tests.vectors import write_vectors

PROBE = """
from harness import About, Dataset, Item, Probe

class Mine(Probe):
    name = "mine"
    about = About("Mine", items="words", claims={{"found": "know animals"}}, control={control!r})

    def load(self, data, split):
        return Dataset.of("words", split, [Item(f"w{{at}}") for at in range(170)])

    def measure(self, dataset, embedder, findings):
        items = list(enumerate(dataset.items[:51]))
        findings.score("found", {{i.id: {value} for at, i in items}}, {kind!r}, lower_is_better={lower}, left_out=119)
        findings.score("rule", {{i.id: 100.0 * (at % 2) for at, i in items}})

TASK = Mine
"""


@pytest.mark.parametrize(
    ("value", "kind", "lower", "control", "evidence", "reason"),
    [
        ("(at + at % 9, at)", "spearman", False, "", "evidence", "better than chance, which gives 0.000"),
        ("(at + at % 9, at)", "spearman", True, "", "no evidence", "worse than chance, which gives 0.000"),
        ("(at % 9 - at, at)", "spearman", True, "", "evidence", "better than chance, which gives 0.000"),
        ("(at % 2, at)", "spearman", False, "", "no evidence", "not better than chance, which gives 0.000"),
        ("(at % 3, at % 3)", "macro_f1", False, "", "evidence", "better than chance, which gives 0.333"),
        ("(0, int(at < 5))", "weighted_f1", False, "", "no evidence", "not better than chance, which gives 0.855"),
        ("100.0 * (at > 2)", "mean", False, "rule", "evidence", "better than Rule, which is 49.02"),
        ("100.0 * (at > 22)", "mean", False, "rule", "no evidence", "not better than Rule, which is 49.02"),
    ],
)
def test_the_card_has_the_true_count_and_a_conclusion(cli, value, kind, lower, control, evidence, reason):
    reason = re.sub("better|worse", r"significantly \g<0>", reason)
    Path("mine.py").write_text(PROBE.format(value=value, kind=kind, lower=lower, control=control))
    cli("run", "--task", "mine.py", "--model", write_vectors({"w": np.ones(3), "v": np.ones(3)}), "--name", "m")
    finding = cli("report", "--output", "site", "--json").json["tables"][0]["finding"]
    assert "tested on 51 of the 170 words" in finding
    assert finding.endswith(f"This is {evidence} that the vectors of m know animals, since Found is {reason}.")
    card = Path("site/index.html").read_text().partition("</article>")[0].partition("<article>")[2]
    assert ("Lower is better." in card) == lower and card.strip().endswith(f"{reason}.</p>")


@pytest.mark.parametrize("name", [name for name in shipped_tasks() if issubclass(shipped_task(name), Probe)])
def test_every_shipped_probe_says_what_its_leading_score_shows(name):
    about = shipped_task(name).about
    assert list(about.claims)[:1] == list(about.scores)[:1]
    assert {*about.claims, about.control} <= {*about.scores, ""}


@pytest.mark.parametrize(("last", "expected"), [(0.9, "moved towards “b”"), (0.25, "finds no clear change")])
def test_a_change_of_meaning_needs_intervals_that_do_not_meet(last, expected):
    def period(name, share):
        figures = {seed: {"value": p, "low": p - 0.1, "high": p + 0.1} for seed, p in (("a", 1 - share), ("b", share))}
        return {"period": name, "probability": figures}

    assert expected in module_of("semantic-change").conclusion("w", [period("1900", 0.2), period("2000", last)])


def test_a_file_that_shares_too_few_items_does_not_stop_the_others_from_being_ranked(cli):
    random = np.random.default_rng(0)
    write_csv("pairs.csv", [(f"a{at}", f"b{at}", at) for at in range(60)], ("word1", "word2", "score"))
    for name, covered, noise in (("good", range(40), 0.05), ("poor", range(15, 60), 0.6), ("far", range(45, 60), 0.1)):
        angles = {at: 1.5 - at / 50 + random.normal(0, noise) for at in covered}
        vectors = {f"a{at}": np.array([1.0, 0.0]) for at in covered}
        vectors |= {f"b{at}": np.array([np.cos(angle), np.sin(angle)]) for at, angle in angles.items()}
        model = write_vectors(vectors, f"{name}.txt")
        cli("run", "--task", "word-similarity", "--data", "pairs.csv", "--model", model, "--name", name)
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    assert [(row["name"], row["rank"]) for row in table["rows"]] == [("good", 1), ("poor", 2), ("far", None)]
    assert "tested on up to 45 of the 60 word pairs" in table["finding"]
    assert "ranked on the 25 word pairs that all of them cover" in Path("site/methods.md").read_text()
