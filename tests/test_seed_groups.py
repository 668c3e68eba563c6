import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import harness
from tests.helpers import perfect, poor, read_csv, sql, write_csv
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import error, question, reply
from tests.sweeps import by_seed_and_shots, grid


@pytest.fixture
def swept(cli, server):
    server.script = by_seed_and_shots
    return cli("sweep", grid(server, limit=None, shots=[0, 3], seed=[0, 1], set={"temperature": [0, 1]}), "--json").json


def per_item(runs):
    scores = [harness.load_run(run).scores["rouge_l"].per_item for run in runs]
    return np.mean([[each[item] for item in sorted(each)] for each in scores], axis=0)


def test_the_report_has_one_row_for_all_seeds_and_the_sweeps_effects(cli, swept):
    report = cli("report", "--output", "site", "--json").json
    rows = {row["group"]: row for row in report["tables"][0]["rows"]}
    assert len(rows) == 5
    for group in swept["groups"]:
        row = rows[group["group"]]
        assert (row["runs"], row["scores"], row["counts"]["samples"]) == (group["runs"], group["scores"], 60)
    score = group["scores"]["rouge_l"]
    line = next(each for each in read_csv("site/nci-starter-test.csv") if each["run"] == group["runs"][0])
    assert (line["seeds"], float(line["rouge_l_sd"])) == ("2", score["sd"])
    assert f"SD {score['sd']:.2f}" in Path("site/nci-starter-test.tex").read_text()
    [(stem, section)] = report["sections"].items()
    assert (stem.startswith("effects-nci-starter-test"), section["effects"]) == (True, swept["effects"])
    assert {f"{stem}.svg", f"{stem}.pdf", f"{stem}.tex"} <= set(report["files"])

    shots, temperature = swept["effects"]
    assert [(each["factor"], each["from"], each["to"]) for each in (shots, temperature)] == [
        ("shots", "0", "3"),
        ("temperature", "0.0", "1.0"),
    ]
    without, with_examples = ([run for g in swept["groups"][at : at + 2] for run in g["runs"]] for at in (0, 2))
    gains, change = per_item(with_examples) - per_item(without), shots["scores"]["rouge_l"]
    assert (change["difference"], change["pairs"]) == (pytest.approx(gains.mean()), 2)
    over_items = stats.ttest_1samp(gains, 0).confidence_interval()
    assert change["low"] <= over_items.low < over_items.high <= change["high"]
    assert (change["p_value"] < 0.05, change["one_seed"]) == (change["low"] > 0, False)
    assert (temperature["scores"]["rouge_l"]["difference"], temperature["scores"]["rouge_l"]["p_value"]) == (0, 1)


def test_compare_takes_groups_by_id_name_or_list(cli, swept):
    a, b = swept["groups"][2], swept["groups"][0]
    by_id = cli("compare", a["group"], b["group"], "--json").json
    gap = by_id["metrics"]["rouge_l"]
    assert gap["difference"] == pytest.approx((per_item(a["runs"]) - per_item(b["runs"])).mean())
    assert (gap["sd_a"], by_id["a"]["runs"], by_id["paired"]) == (a["scores"]["rouge_l"]["sd"], a["runs"], True)
    cli("rename", a["group"], "three, cold")
    assert cli("compare", "three, cold", ",".join(b["runs"]), "--json").json["metrics"] == by_id["metrics"]
    assert harness.compare(a["runs"], b["runs"]).to_json()["metrics"] == by_id["metrics"]
    assert f"Name {a['group']} for them all" in cli("compare", a["runs"][0], "baseline:template").err
    assert "fits 6 runs" in cli("compare", "openai:m", "baseline:template", code=2).err

    sql(f"DELETE FROM samples WHERE run = '{a['runs'][1]}' AND item = (SELECT min(item) FROM samples)")
    partial = cli("compare", a["group"], b["group"], "--json")
    assert partial.json["a"]["runs"] == a["runs"][:1]
    assert "is incomplete, and is left out" in partial.err
    [table] = harness.write_report("site", a["group"]).tables
    assert [row["runs"] for row in table["unranked"]] == [a["runs"][1:]]


def test_an_unbalanced_grid_gives_effects_from_matched_pairs_alone(cli, server):
    server.script = by_seed_and_shots
    models = [{"name": "openai:a", "shots": [0, 3]}, {"name": "openai:b", "shots": 3}]
    found = cli("sweep", grid(server, model=models, split=["test", "dev"]), "--json").json["effects"]
    changes = [(each["factor"], each["paired"], each["scores"]["rouge_l"]["pairs"]) for each in found]
    assert changes == [("shots", True, 1), ("model", True, 1)] * 2 + [("data", False, 3)]
    assert found[1]["scores"]["rouge_l"]["difference"] == 0


def test_runs_on_different_compounds_get_an_unpaired_test(cli, scored):
    items = harness.load_compounds("starter").items
    runs = []
    for name, part, right in (("a", items[:12], 2), ("b", items[12:], 3), ("c", items[9:], 3)):
        data = write_csv(f"{name}.csv", [(item.input, text) for item in part for text in item.references])
        rows = [(item.input, (poor if at % right else perfect)(item, 0)) for at, item in enumerate(part)]
        runs.append(harness.score("nci", write_csv(f"p{name}.csv", rows), data=data, metrics="rouge_l", name=name))
    found = cli("compare", "a", "b", "--json").json
    theirs = stats.ttest_ind(per_item(["a"]), per_item(["b"]), equal_var=False)
    gap = found["metrics"]["rouge_l"]
    assert (found["paired"], gap["items"], gap["items_b"]) == (False, 12, 18)
    assert (gap["low"], gap["high"]) == pytest.approx(theirs.confidence_interval(), abs=5)
    assert gap["p_value"] == pytest.approx(theirs.pvalue, abs=0.08)
    assert "They share 3: --unpaired" in cli("compare", "a", "c", code=2).err
    rest = cli("compare", "a", "c", "--unpaired", "--json").json["metrics"]["rouge_l"]
    assert (rest["items"], rest["b"]) == (9, pytest.approx(gap["b"]))
    assert "needs two items" in cli("compare", "a", "a", "--unpaired", code=2).err


def lucky_seeds(cli, server, **settings):
    """A sweep in which each seed of each model is right on a share of the compounds that is far from the others'."""
    compounds = {item.input: item for item in harness.load_compounds("starter").items}
    right = [6, 15, 24, 12, 21, 30]

    def script(body):
        run, at = divmod(len(server.requests) - 1, 30)
        item = [each for text, each in compounds.items() if text in question(body)][-1]
        return reply((perfect if at < right[run] else poor)(item, 0))

    server.script = script
    file = grid(server, limit=None, seed=[0, 1, 2], samples=1, concurrency=1, **settings)
    return cli("sweep", file, "--json").json


def test_a_gap_that_the_seeds_explain_is_significant_nowhere(cli, server):
    swept = lucky_seeds(cli, server, model=["openai:a", "openai:b"], shots=0)
    a, b = swept["groups"]
    assert stats.ttest_rel(per_item(a["runs"]), per_item(b["runs"])).pvalue < 0.001
    gap = cli("compare", a["group"], b["group"], "--json").json["metrics"]["rouge_l"]
    by_seed = stats.ttest_ind(*([per_item([run]).mean() for run in each["runs"]] for each in (a, b)))
    assert (gap["p_value"], gap["low"] < 0 < gap["high"]) == (pytest.approx(by_seed.pvalue, abs=0.05), True)
    assert a["scores"]["rouge_l"]["high"] > b["scores"]["rouge_l"]["mean"]
    [table] = harness.write_report("site").tables
    assert not next(row for row in table["rows"] if row["group"] == a["group"])["against_best"]["significant"]


def test_seeds_are_paired_where_one_model_saw_the_same_examples(cli, server):
    [effect] = lucky_seeds(cli, server, shots=3, set={"temperature": [0, 1]})["effects"]
    assert effect["scores"]["rouge_l"]["p_value"] < 0.01


def test_a_result_from_one_seed_says_so(cli, server, scored):
    server.script = by_seed_and_shots
    file = grid(server, limit=None, shots=[0, 3], seed=0)
    a, b = (group["group"] for group in cli("sweep", file, "--json").json["groups"])
    cli("report", "--output", "site")
    names = ("index.html", "methods.md", "nci-starter-test.md", "nci-starter-test.tex", "effects-nci-starter-test.md")
    shown = [cli(*command).out for command in (("sweep", file), ("show", a), ("compare", a, b))]
    for text in (*shown, *(Path("site", name).read_text() for name in names)):
        assert "for that seed" in " ".join(text.split())
    scored("file", poor, metrics="rouge_l")
    assert "seed" not in cli("compare", "file", "baseline:template").out


def test_cut_off_replies_are_named_beside_every_comparison_and_effect(cli, server):
    def script(body):
        return reply("a thing of", "length") if body["temperature"] and "bee" in question(body) else reply("a thing")

    server.script = script
    file = grid(server, limit=None, shots=0, seed=0, samples=2, set={"temperature": [0, 1], "max_tokens": 9})
    swept = cli("sweep", file, "--json").json
    change = swept["effects"][0]["scores"]["rouge_l"]
    assert (change["truncated_from"], change["truncated_to"]) == (0, 2)
    a, b = (group["group"] for group in swept["groups"])
    said = "2 replies that were cut off at the token limit"
    assert any(note.startswith(f"B has {said}") for note in cli("compare", a, b, "--json").json["notes"])
    [table] = harness.write_report("site").tables
    assert "cut off at the token limit, which may explain a difference: 2 from" in table["finding"]
    effects = [Path(f"site/effects-nci-starter-test.{suffix}").read_text() for suffix in ("md", "tex")]
    for text in (cli("sweep", file).out, cli("compare", a, b).out, *effects):
        assert said in " ".join(text.split())


def test_a_score_that_only_some_seeds_have_says_so(cli, server):
    [group] = cli("sweep", grid(server, seed=[0, 1, 2]), "--json").json["groups"]
    cli("rescore", *group["runs"][:2], "--metrics", "exact_match")
    cli("report", "--output", "site")
    assert "2 of 3 seeds" in Path("site/nci-starter-test-unranked.md").read_text()
    row = json.loads(Path("site/leaderboard.json").read_text())["tables"][0]["unranked"][0]
    assert (row["scores"]["exact_match"]["seeds"], row["scores"]["rouge_l"]["seeds"]) == (2, 3)


def test_a_groups_id_never_stands_for_only_some_of_its_seeds(cli, server):
    [whole] = cli("sweep", grid(server, seed=[0, 1, 2]), "--json").json["groups"]
    [part] = cli("sweep", grid(server, seed=[0, 1]), "--json").json["groups"]
    assert part["group"] == ",".join(whole["runs"][:2])
    shown = cli("show", part["group"], "--json")
    assert shown.json["scores"] == part["scores"]
    assert f"has 2 of 3 seeds. Name {whole['group']}" in shown.err


def test_a_group_that_lacks_a_seed_has_the_same_effects_in_the_sweep_and_the_report(cli, server):
    server.script = lambda body: error(400) if len(server.requests) == 2 else by_seed_and_shots(body)
    swept = cli("sweep", grid(server, shots=[0, 3], seed=[0, 1]), "--json", code=1).json
    assert swept["effects"]
    assert list(harness.write_report("site").sections.values()) == [{"effects": swept["effects"]}]


def test_a_study_takes_a_group_and_a_baselines_name_means_the_one_on_the_same_items(cli, server):
    first, _ = cli("sweep", grid(server, seed=[0, 1], split=["test", "dev"]), "--json").json["groups"]
    assert cli("annotate", "create", first["group"], "--json").json["samples"] == 12
    assert cli("compare", first["group"], "baseline:template", "--json").json["paired"]
