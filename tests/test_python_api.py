"""Each public function gives what its command prints."""

import json
import re
from pathlib import Path

import numpy
import pytest

import harness
from tests.helpers import ROOT, perfect, poor
from tests.released.promises import RELEASED
from tests.released.scenario import METRIC
from tests.scripted import error, question, reply

ADDED_SINCE_THE_RELEASE = {"AboutScore", "annotate", "assess", "make_score"}


@pytest.fixture
def settings(server):
    return {"data": "starter", "metrics": "rouge_l", "base_url": server.url, "limit": 2, "samples": 1}


def as_printed(found):
    return json.loads(json.dumps(found.to_json()))


def test_the_public_names_are_those_that_were_promised():
    assert set(harness.__all__) == RELEASED["names"].keys() | ADDED_SINCE_THE_RELEASE
    assert all(getattr(harness, name) for name in harness.__all__)


def test_a_function_is_not_hidden_by_a_module_of_its_name(scored, cli):
    scored("good", perfect)
    cli("report", "--output", "site")
    assert all(callable(getattr(harness, name)) for name, takes in RELEASED["names"].items() if takes)


def test_dry_run(ask, server, settings):
    plan = harness.dry_run("nci", "openai:m", **settings)
    assert (plan.requests, plan.stored, plan.to_buy, server.requests) == (2, 0, 2, [])
    assert as_printed(plan) == ask("--limit", 2, "--samples", 1, "--dry-run").json
    assert harness.run("nci", "openai:m", **settings).id == plan.id


def test_judging_during_a_run_and_after_it(cli, server, settings):
    def answer(body):
        return reply("a thing" if body["model"] == "m" else "no" if "acorn" in question(body) else "yes")

    server.script = answer
    result = harness.run("nci", "openai:m", judge="openai:j", **settings)
    [judged] = harness.judge(result, "openai:j", base_url=server.url)
    assert (result.scores["judge"].value, judged.score.value, judged.bought.requests) == (50, 50, 0)
    printed = cli("annotate", "judge", result.id, "--model", "openai:j", "--base-url", server.url, "--json").json
    assert printed["runs"] == [as_printed(judged)]


def test_a_run_that_has_to_stop_raises(server, settings):
    server.script = lambda body: error(401)
    with pytest.raises(harness.HarnessError, match="OPENAI_API_KEY"):
        harness.run("nci", "openai:m", **settings)


def test_rescore_compare_and_report(cli, scored):
    scored("good", perfect, metrics="none")
    scored("bad", poor, metrics="none")
    good, bad = harness.rescore(["good", "bad"], metrics=["exact_match"])
    assert [as_printed(good)] == cli("rescore", "good", "--json").json["runs"]

    comparison = harness.compare(good, bad, top=2)
    assert comparison.metrics["exact_match"].difference == 100
    assert as_printed(comparison) == cli("compare", "good", "bad", "--top", 2, "--json").json

    report = harness.write_report("site")
    assert (report.index.is_file(), report.tables[0]["rows"][0]["name"]) == (True, "good")
    assert as_printed(report) == cli("report", "--output", "site", "--json").json


def test_count_overlap(cli, scored):
    scored("bad", poor, metrics="none")
    Path("corpus.txt").write_text("flour number 0 and flour number 0\n")
    Path("ngrams.txt").write_text("flour number 0\nnumber 7\n")
    overlap = harness.count_overlap("bad", corpus="corpus.txt", ngrams="ngrams.txt")
    assert (overlap.complete, overlap.counts) == (True, [("flour number 0", 2), ("number 7", 0)])
    printed = cli("overlap", "bad", "--corpus", "corpus.txt", "--ngrams", "ngrams.txt", "--json").json
    assert as_printed(overlap) == printed


def test_the_manuals_example(capsys):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)[1]
    exec(code, {})
    assert Path(capsys.readouterr().out.splitlines()[-1]) == Path("site/index.html").resolve()
    assert {"rouge_l", "meteor"} <= harness.load_run("baseline:frequent").scores.keys()


def test_a_result_brings_its_own_workspace(server, settings):
    server.script = lambda body: reply("nothing")
    here = harness.run("nci", "openai:m", **settings)
    server.script = lambda body: reply("flour made from acorns")
    there = harness.run("nci", "openai:m", workspace="elsewhere", **settings)
    assert here.id == there.id
    assert harness.rescore(there, metrics="meteor")[0].outputs == there.outputs != here.outputs
    assert harness.compare(there, "baseline:template").metrics["rouge_l"].a == there.scores["rouge_l"].value
    for call in (lambda: harness.compare(here, there), lambda: harness.rescore(there, workspace="workspace")):
        with pytest.raises(harness.InputError, match="is in the workspace"):
            call()
    with pytest.raises(harness.InputError, match="not by a list"):
        harness.compare([[here]], "baseline:template")


def test_paths_and_numpys_numbers_stand_for_texts_and_ints(server, settings):
    Path("gap.py").write_text(METRIC)
    plain = harness.run("nci", "openai:m", seed=1, **settings)
    settings |= {"metrics": Path("gap.py"), "limit": numpy.int64(2), "samples": numpy.int64(1)}
    other = harness.run(ROOT / "tasks/nci.py", "openai:m", seed=numpy.int64(1), **settings)
    assert (other.id, "gap" in other.scores, len(server.requests)) == (plain.id, True, 2)
