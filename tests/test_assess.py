"""`harness assess`, on the published data and a scripted model."""

import re
from pathlib import Path

import pytest

import harness
from harness import Options, assessing
from harness.core.plugins import load_task
from harness.data.manifests import manifests
from tests.helpers import ROOT
from tests.scripted import Scripted, error, question, reply

TASKS = ["nci", "ncc", "relations", "novel-relations", "meaningfulness"]
PRICE = ("--set", "price.input=1000", "--set", "price.output=0", "--set", "max_tokens=9")


@pytest.fixture
def assess(shared, cli, server, monkeypatch):
    """The model knows people's favourite relations and rates at random. The judge accepts only familiar compounds."""
    monkeypatch.setattr(assessing, "is_installed", lambda extra: False)
    votes = {
        each.input: each.meta["votes"] for each in load_task(TASKS[3], Options()).load("relation-votes", "test").items
    }
    familiar = [item.input for item in harness.load_compounds("nci").items]

    def script(body):
        asked = question(body)
        if body["model"] == "judge":
            return reply("Yes" if "with care" in asked and any(each in asked for each in familiar) else "No")
        if "How much sense" in asked:
            return reply(str(body["seed"] % 5))
        if "Which phrase" in asked:
            own = votes.get(re.search(r'"(.+?)"', asked)[1])
            return reply(max(own, key=own.get) if own else "A")
        return reply("thing that is made with care")

    server.script = script
    return lambda *more, code=0: cli("assess", "--model", "openai:m", "--base-url", server.url, *more, code=code)


def test_a_quick_assessment_sets_the_model_between_the_baseline_and_people(assess, server, cli):
    assert [group["requests"]["to_buy"] for group in assess("--quick", "--dry-run", "--json").json["groups"]] == [
        110,
        105,
        100,
        100,
        100,
    ]
    assert not server.requests and not Path("workspace").exists()
    found = assess("--quick", "--json").json
    tasks, relations = found["tasks"], found["tasks"]["novel-relations"]
    assert list(tasks) == TASKS and found["complete"] and len(server.requests) == 515 and "cost" in found
    assert [tasks[task]["score"] for task in TASKS] == [None, None, "accuracy", "vote_share", "partial_spearman"]
    assert "extra `local`" in tasks["nci"]["left_out"] and "--judge" in tasks["ncc"]["left_out"]
    stored = harness.load_run(relations["run"])
    assert relations["value"] == pytest.approx(stored.details["highest"]) and relations["items"] == 100
    assert relations["baseline"] < relations["low"] < relations["people"] < relations["value"] < relations["high"]
    assert "significantly better" in relations["sentence"] and "reaches people" in relations["sentence"]
    assert "no evidence of understanding" in tasks["meaningfulness"]["sentence"]
    assert tasks["meaningfulness"]["published"] == {"GPT-4 of 2023": 0.4128, "Bard": 0.1793, "GPT-3.5": 0.1306}

    page = Path(found["report"]).read_text()
    assert page.index('id="profile"') < page.index("<img") < page.index('class="findings"')
    assert cli("report", "--output", "site", "--json").json["sections"]["profile"]["profiles"][0]["tasks"] == tasks
    assert "no score yet" in (printed := Path("site/profile.tex").read_text())
    assert not re.search("harness|`|judge", printed), "a paper's reader can follow no advice"
    screen = assess("--quick").out.splitlines()
    assert len(screen) < 40 and max(map(len, screen[:-1])) <= 120 and len(server.requests) == 515
    full = assess("--dry-run", "--json").json["groups"]
    assert [group["requests"]["stored"] for group in full] == [110, 105, 100, 100, 100]
    assert sum(group["requests"]["to_buy"] for group in full) == 3448 - 515


@pytest.mark.slow
def test_a_judge_adds_the_test_of_familiar_against_novel(assess, cli):
    found = assess("--quick", "--judge", "openai:judge", "--set", "judge.temperature=0", "--json").json
    nci, ncc = found["tasks"]["nci"], found["tasks"]["ncc"]
    assert (nci["score"], nci["value"], nci["baseline"], ncc["score"]) == ("judge", 100, 0, "judge") and ncc[
        "value"
    ] < 5
    compared = cli("compare", nci["run"], ncc["run"], "--json").json["metrics"]["judge"]
    novelty = found["familiar_against_novel"]
    assert all(novelty[key] == compared[key] for key in ("difference", "low", "high", "p_value"))
    assert "model-labelled" in novelty["sentence"] and "significantly worse at novel" in novelty["sentence"]
    assert not nci["published"] and not [each for each in found["warnings"] if "left out for" in each]


@pytest.mark.slow
def test_two_servers_of_one_model_name_get_a_profile_each(assess, server, cli):
    first = assess("--quick", "--json").json["tasks"]
    with Scripted() as other:
        other.script = server.script
        second = assess("--quick", "--json", "--base-url", other.url).json["tasks"]
    found = cli("report", "--output", "site", "--json").json["sections"]["profile"]["profiles"]
    assert [each["tasks"]["relations"]["run"] for each in found] == [own["relations"]["run"] for own in (first, second)]


@pytest.mark.slow
def test_a_judge_that_accepts_the_baseline_too_gives_no_conclusion(assess, server):
    model = server.script
    server.script = lambda body: reply("Yes") if body["model"] == "judge" else model(body)
    found = assess("--quick", "--judge", "openai:judge", "--json").json
    assert "on neither kind of compound" in found["familiar_against_novel"]["sentence"]


@pytest.mark.slow
def test_it_stops_at_the_cap_and_resumes(assess, server):
    stopped = assess("--quick", *PRICE, "--max-cost", 3, "--json", code=1).json
    assert stopped["spent"]["usd"] <= 3 and "--max-cost" in stopped["error"] and not stopped["complete"]
    assert [each["value"] for each in stopped["tasks"].values()] == [None] * 5 and 0 < len(server.requests) < 315
    assert (
        "incomplete" in str([each["left_out"] for each in stopped["tasks"].values()])
        and Path(stopped["report"]).exists()
    )
    assert assess("--quick", *PRICE, "--json").json["cost"]["usd"] == pytest.approx(5.15)
    assert len(server.requests) == 515


def test_mistakes_are_refused_before_anything_is_bought(assess, server, cli):
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    assert "index.html" in assess("--output", "site", code=2).err
    for mistake in ("temprature=0", "judge.shots=4"):
        message = assess("--set", mistake, code=2).err
        assert mistake.partition("=")[0] in message and "toml" not in message
    assert "its own baseline" in cli("assess", "--model", "baseline:template", code=2).err
    assert not server.requests


def test_a_model_that_fails_gives_its_cause(assess, server):
    server.script = lambda body: error(401, "this key is not known")
    assert "this key is not known" in assess("--quick", code=1).err


def test_a_run_on_ncc_ends_by_pointing_to_it(cli):
    ended = cli("run", "--task", "ncc", "--data", "starter", "--model", "baseline:template").out.splitlines()[-1]
    assert ended.strip() == "harness assess --model MODEL"


def test_the_quoted_runs_on_nci_have_the_figures_of_the_manual():
    table = (ROOT / "docs/results.md").read_text()
    quoted = [entry for entry in manifests()["nci-generations"].runs if "scores" in entry]
    assert quoted and all(f"| {entry['file']} | **{entry['scores']['meaning']}** " in table for entry in quoted)
