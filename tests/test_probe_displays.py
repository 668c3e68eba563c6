"""What tasks say about themselves, and how probes word their results. A made-up embedder stands in for a model."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest

import harness
from harness import Axis, Findings, Options
from harness.core.plugins import load_any_task, shipped_task, shipped_tasks
from harness.report.sections.probes import probe_tables
from tests.helpers import sql, write_csv
from tests.test_rated_probes import module_of
from tests.vectors import GPT2

INTERNAL = re.compile(r"[a-z]_[a-z]|\b(None|True|False)\b")


@pytest.mark.parametrize("name", shipped_tasks())
def test_every_shipped_task_introduces_itself(name):
    about = shipped_task(name).about
    assert len(re.findall(r"\.( |$)", about.summary)) == 2
    assert about.example
    assert re.match(r".+ \d{4}, .+ \(.+\)$", about.citation)
    assert about.items != "items"
    assert not INTERNAL.search(json.dumps([about.title, about.summary, list(about.scores.values())]))


def test_compositionality_leads_with_the_cross_validated_score_and_labels_the_maximum():
    scores = shipped_task("compositionality").about.scores
    assert next(iter(scores)) == "compound_spearman_cv"
    assert scores["compound_spearman"][0] == "Compound, maximum picked on the test data"


def animacy(each, places):
    """The display for `each` nouns a class and five pronouns. `places` has each class's place on the axis."""
    words = {f"{name}{at}": name for name in ("animal", "human", "object") for at in range(each)}
    words |= dict.fromkeys(("i", "we", "you", "she", "they"), "pronoun")
    probe, random = load_any_task("animacy", Options()), np.random.default_rng(0)
    dataset = probe.load(str(write_csv("words.csv", words.items(), ("word", "class"))), "test")
    embedder = SimpleNamespace(
        corpora=["made up"],
        contextual=True,
        layers=range(2),
        contexts=lambda wanted, _: {word: [word] for word in wanted},
        prepare=list,
        vectors=lambda spans: places[words[spans[0]]] + random.normal(0, 0.01, (1, 2, 3)),
    )
    probe.measure(dataset, embedder, findings := Findings())
    return probe.present_findings(dataset, findings)


IN_ORDER = {"animal": 3, "human": 2, "pronoun": 1, "object": 0}


def test_a_perfect_order_of_four_words_a_class_is_too_little_to_decide():
    shown = animacy(4, IN_ORDER)
    order, _, pronouns, persons = shown.text[2:]
    assert order.startswith("Animals above humans above objects: too few words to decide (4 animals, 4 humans, 4 obj")
    assert order.endswith("The class means are in this order in 2 of 2 layers.")
    assert "too few words to decide (4 humans, 5 pronouns)" in pronouns
    assert "too few words to decide (2, 1 and 2 pronouns)" in persons
    assert "Dunn's test" in shown.text[1]
    assert all(p > 0.05 for row in shown.tables[1]["rows"] for p in (row[1], row[3]))


@pytest.mark.parametrize(
    ("places", "verdict"),
    [(IN_ORDER, "holds. The test finds this order in 2 of 2"), (IN_ORDER | {"human": 4}, "not supported")],
)
def test_enough_words_decide_a_claim(places, verdict):
    assert animacy(20, places).text[2].startswith(f"Animals above humans above objects: {verdict}")


@pytest.mark.parametrize("each", range(2, 8))
def test_the_rule_for_enough_words_agrees_with_dunns_test(each):
    enough_words = module_of("animacy").claims.enough_words
    ranks = np.arange(2.0 * each)
    tests = Axis.tests(ranks[:, None], {"high": ranks >= each, "low": ranks < each})
    assert [enough_words(each, each, 2 * each)] == tests["above"]["high"]["low"]


@pytest.mark.slow
@pytest.mark.parametrize("task", ["animacy", "compositionality", "semantic-change", "word-features", "word-similarity"])
def test_a_probe_explains_all_that_it_shows_and_a_repeat_rewords_an_old_run(task, monkeypatch):
    result = harness.run(task, GPT2, data="starter")
    display, tables = result.run.display, probe_tables(result.run)
    assert result.scores.keys() <= shipped_task(task).about.scores.keys()
    assert all(list(table.explained) == list(table.header) for table in tables)
    said = [[plot[key] for key in ("title", "x", "y", "description")] for plot in display.figures]
    assert not INTERNAL.search(json.dumps([display.text, display.tables, said]))

    sql("""UPDATE runs SET info = json_set(info, '$.shown.text', json('["old"]'), '$.shown.tables', json('[]'))""")
    monkeypatch.delattr(harness.Embedder, "contexts")
    again = harness.run(task, GPT2, data="starter")
    assert (again.id, again.scores, again.details) == (result.id, result.scores, result.details)
    assert harness.load_run(result.id).run.display == display
