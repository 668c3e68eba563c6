"""The leaderboard and its files."""

import codecs
import re
from pathlib import Path

import numpy as np
import pytest

from harness import load_compounds
from harness.analysis.ranking import gaps
from harness.core.stats import holm, make_score, tukey
from tests.helpers import perfect, poor, read_csv, resign, write_csv
from tests.reports import NASTY, graded, mixed_runs, saved_figures, unsaved_figures  # noqa: F401
from tests.vectors import BERT


@pytest.mark.usefixtures("saved_figures")
def test_the_leaderboard_does_not_mislead(cli, scored, ask):
    mixed_runs(scored, ask)
    report = cli("report", "--output", "site", "--json").json
    nci, ncc = report["tables"]
    rows = {row["name"]: row for row in nci["rows"]}
    template = next(name for name in rows if name.startswith("baseline:template"))
    assert [(name, row["rank"]) for name, row in rows.items()] == [
        *zip(["good", "nearly", template, NASTY], range(1, 5), strict=True),
        ("odd", None),
    ]
    assert rows["nearly"]["against_best"]["p_value"] > 0.05 > rows[template]["against_best"]["p_value"]
    assert (rows[NASTY]["not_above_baseline"], rows["good"]["not_above_baseline"]) == (["meteor", "rouge_l"], [])
    assert rows[NASTY]["coverage_ranks"]["meteor_coverage"] == 1  # alone at its sample count
    assert {"partial", "limited"} <= {row["name"] for row in nci["unranked"]}
    assert all(row["rank"] is None for row in nci["unranked"] + ncc["rows"])
    assert nci["published"] == []
    assert [row["name"] for row in ncc["rows"]] == ["novel", "baseline:template"]

    [record] = [row for row in read_csv("site/nci-starter-test.csv") if row["rank"] == "4"]
    assert record["name"] == f"'{NASTY}"
    assert float(record["meteor"]) == rows[NASTY]["scores"]["meteor"]["value"]
    latex = Path("site/nci-starter-test.tex").read_text()
    assert r"a\_b \& 5\% \$x\textasciicircum{}\$ \textbackslash{}input\{x\}" in latex
    assert r"\toprule" in latex
    lines = [line for line in Path("site/nci-starter-test.md").read_text().splitlines() if line.startswith("|")]
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in lines}) == 1
    assert Path("site/nci-starter-test-meteor.pdf").read_bytes().startswith(b"%PDF")


def test_published_figures_stand_only_beside_their_data(cli, shared):
    for split in ("test", "dev"):
        cli("run", "--task", "nci", "--model", "baseline:template", "--metrics", "rouge_l", "--split", split)
    test, dev = cli("report", "--output", "site", "--json").json["tables"]
    assert ([paper["system"] for paper in test["published"]], dev["published"]) == (["T5-large", "GPT-3"], [])
    assert "T5-large *(published, not measured here)*" in Path("site/nci-nci-test.md").read_text()


def test_a_new_report_removes_only_its_own_stale_files(cli, scored):
    assert "no runs" in cli("report", "--output", "site", code=2).err
    scored("novel", poor, task="ncc")
    scored("good", perfect, metrics="none")
    cli("report", "--output", "site")
    Path("site/mine.csv").touch()
    assert len(cli("report", "novel", "--output", "site", "--json").json["tables"]) == 1
    assert sorted(path.name for path in Path("site").glob("*.csv")) == ["mine.csv", "ncc-starter-novel-test.csv"]


def test_runs_of_one_name_show_the_settings_in_which_they_differ(ask, cli):
    for temperature in (0.3, 0.9):
        ask("--set", f"temperature={temperature}")
    cli("report", "--output", "site")
    table = Path("site/nci-starter-test.md").read_text(encoding="utf-8")
    assert "temperature 0.3" in table
    assert "temperature 0.9" in table
    assert "seed 0" not in table


def test_a_score_that_one_copy_of_the_baseline_has_is_shown_for_all_its_samples(cli, scored):
    scored("three", poor, samples=3, metrics="rouge_l")
    scored("one", poor, samples=1, metrics="rouge_l")
    [rescored] = cli("rescore", "one", "--metrics", "meteor", "--json").json["runs"]
    rows = {row["name"]: row for row in cli("report", "--output", "site", "--json").json["tables"][0]["rows"]}
    shown = rows["baseline:template"]["scores"]["meteor"]
    assert shown.items() >= rescored["baselines"]["baseline:template"]["scores"]["meteor"].items()
    assert rows["three"]["rank"] is None
    assert "A run without METEOR has no rank" in Path("site/index.html").read_text()


def test_a_score_that_only_the_baseline_has_does_not_decide_the_ranking(cli, scored):
    scored("good", perfect, metrics="rouge_l")
    cli("rescore", "baseline:template", "--metrics", "meteor")
    rows = cli("report", "--output", "site", "--json").json["tables"][0]["rows"]
    assert [(row["name"], row["rank"], row["ranked_by"]) for row in rows] == [
        ("good", 1, "rouge_l"),
        ("baseline:template", 2, "rouge_l"),
    ]


def test_each_row_is_tested_against_the_best_and_the_baseline(cli, scored):
    for wrong in range(0, 30, 4):
        scored(f"wrong {wrong}", graded(wrong), samples=1, metrics="rouge_l")
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    best, *others, baseline = table["rows"]

    def single(a, b):
        return cli("compare", a["run"], b["run"], "--json").json["metrics"]["rouge_l"]["p_value"]

    to_best = np.array([tukey(single(row, best), 9) for row in (*others, baseline)])
    assert [row["against_best"]["p_value"] for row in (*others, baseline)] == pytest.approx(to_best)
    to_baseline = np.array(holm([single(row, baseline) for row in (best, *others)]))
    assert [row["against_baseline"]["rouge_l"]["p_value"] for row in (best, *others)] == pytest.approx(to_baseline)
    assert (others[0]["against_best"]["significant"], baseline["against_best"]["significant"]) == (False, True)
    assert table["finding"].startswith("wrong 0 leads on ROUGE-L with 100.00")
    assert f"The lead over {sum(to_best >= 0.05)} of the 8 other rows is not significant" in table["finding"]
    assert "were tested on 30 compounds" in table["finding"]
    assert f"{sum(to_baseline < 0.05)} of the 8 systems are significantly better than a baseline" in table["finding"]

    lines = {
        line.split(" | ")[1][:8].strip(): line
        for line in Path("site/nci-starter-test.md").read_text().splitlines()
        if " | " in line
    }
    assert others[-1]["scores"]["rouge_l"]["value"] > baseline["scores"]["rouge_l"]["value"]
    assert ("†" in lines["wrong 28"], "†" in lines["wrong 0"], "**100.00**" in lines["wrong 0"]) == (True, False, True)


def test_a_clear_gap_passes_the_correction_for_hundreds_of_rows():
    rng = np.random.default_rng(0)

    def score(lowest):
        return make_score(dict(zip(map(str, range(30)), rng.uniform(lowest, lowest + 40, 30), strict=True)), "s")

    family = {at: (score(60), score(0)) for at in range(600)}
    assert all(gap.significantly_better for ranked in (0, 601) for gap in gaps(family, ranked).values())


@pytest.mark.usefixtures("saved_figures")
def test_control_characters_are_shown_and_excel_reads_chinese(cli, scored):
    scored("plain", poor, metrics="none")
    cli("report", "--output", "site")
    assert Path("site/nci-starter-test.csv").read_bytes().startswith(b"rank,name,")
    scored("模型\x1b[31m\u202egpj", lambda item, index: "a\u202eb")
    cli("report", "--output", "site")
    for path in Path("site").iterdir():
        if path.suffix != ".pdf":
            assert not {"\x1b", "\u202e"} & set(path.read_text(encoding="utf-8")), path
    assert Path("site/nci-starter-test.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert r"模型\x1b[31m\u202egpj" in [row["name"] for row in read_csv("site/nci-starter-test.csv")]


def test_a_partial_file_says_how_many_compounds_it_has(cli, scored):
    kept = {item.id for item in load_compounds("starter").items[:12]}
    scored("part", lambda item, index: poor(item, index) if item.id in kept else None, code=1)
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    for name in ("index.html", "nci-starter-test-unranked.md", "nci-starter-test-unranked.tex"):
        assert "12 of 30 compounds" in " ".join(Path("site", name).read_text().split())
    assert [row["n_answered"] for row in read_csv("site/nci-starter-test-unranked.csv") if row["name"] == "part"] == [
        "12"
    ]
    assert "On 12 of the compounds, part scores" in table["finding"]


@pytest.mark.parametrize("name", ["index.html", "leaderboard.json", "nci-starter-test.tex", "references.bib"])
def test_a_file_that_no_report_wrote_is_never_overwritten(cli, scored, name):
    scored("good", poor, metrics="none")
    Path("site").mkdir()
    Path("site", name).write_text('{"files": ["mine"]}')
    Path("site/mine").touch()
    assert f"{name} already exists" in cli("report", "--output", "site", code=2).err
    assert sorted(path.name for path in Path("site").iterdir()) == sorted([name, "mine"])
    assert Path("site", name).read_text() == '{"files": ["mine"]}'


def test_a_page_that_replaced_ours_is_kept(cli, scored):
    scored("good", poor, metrics="none")
    cli("report", "--output", "site")
    Path("site/index.html").write_text("my home page")
    assert "index.html" in cli("report", "--output", "site", code=2).err
    Path("site/index.html").unlink()
    cli("report", "--output", "site")


def test_the_columns_of_the_latex_table_can_be_chosen(cli, scored):
    scored("good", perfect)
    cli("report", "--output", "site", "--columns", "rouge_l, meteor_coverage")
    body = Path("site/nci-starter-test.tex").read_text().partition("\\toprule")[2].partition("\\midrule")[0]
    assert (body.index("ROUGE-L") < body.index("coverage"), body.count("METEOR")) == (True, 1)
    assert "choose from meteor, meteor_coverage" in cli("report", "--output", "site", "--columns", "bleu", code=2).err


def test_a_model_effect_names_the_other_settings_that_differ(cli, ask):
    for prompt in ("chat", "paper"):
        ask("--prompt", prompt, "--samples", 1, "--shots", 3)
        ask("--prompt", prompt, "--samples", 1, "--shots", 0, "--model", "openai:n", "--set", "temperature=0.7")
    [section] = cli("report", "--output", "site", "--json").json["sections"].values()
    assert {each["factor"]: each["also_differ"] for each in section["effects"]} == {
        "prompt": [],
        "model": ["shots", "temperature"],
    }
    for suffix in ("md", "tex"):
        assert (
            "different settings too: examples in the prompt, temperature"
            in Path(f"site/effects-nci-starter-test.{suffix}").read_text()
        )


def test_a_score_from_other_settings_is_shown_but_not_ranked(cli, scored):
    scored("one", perfect)
    scored("two", graded(3))
    resign(odd := scored("odd", poor), "meteor")
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    [line] = [line for line in Path("site/nci-starter-test.md").read_text().splitlines() if "| odd" in line]
    assert line.startswith(f"| – | odd | {odd['scores']['meteor']['value']:.2f} [") and "other settings" in line
    assert "1 of the systems has METEOR from other settings, and so no rank" in table["finding"]


def test_an_incomplete_run_does_not_stand_beside_the_baselines_whole_score(cli):
    write_csv("one.csv", [("bee sting", "sting from a bee")])
    command = ("score", "--task", "nci", "--data", "starter", "--metrics", "rouge_l", "--predictions", "one.csv")
    assert "baseline:template" not in cli(*command, code=1).out


@pytest.mark.slow
def test_compositionality_is_ranked_by_the_cross_validated_score(cli):
    cli("run", "--task", "compositionality", "--data", "starter", "--model", BERT)
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    [row] = table["rows"]
    honest, picked = (row["scores"][name]["value"] for name in ("compound_spearman_cv", "compound_spearman"))
    assert (row["ranked_by"], honest < picked) == ("compound_spearman_cv", True)
    assert (f"{honest:.3f}" in table["finding"], f"{picked:.3f}" in table["finding"]) == (True, False)


@pytest.mark.usefixtures("saved_figures")
def test_a_missing_chinese_font_is_named_on_the_page_and_in_the_terminal(cli, scored, monkeypatch):
    monkeypatch.setattr("harness.report.render.figures._chinese_font", lambda: None)
    scored("模型", poor, metrics="rouge_l")
    assert "nci-starter-test-ranking.pdf: " in (said := cli("report", "--output", "site").err)
    assert all("fonts-noto-cjk" in text for text in (said, Path("site/index.html").read_text(encoding="utf-8")))


def test_a_baseline_that_leads_gives_each_row_one_verdict(cli, scored):
    for name, share in (("a", 2), ("b", 3), ("c", 4)):
        scored(name, lambda item, _, share=share: item.input * (len(item.input) % share == 0), metrics="rouge_l")
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    best, *others = table["rows"]
    assert best["name"] == "baseline:template" and len(others) == 3
    assert [row["against_baseline"]["rouge_l"] for row in others] == [row["against_best"] for row in others]


def test_two_systems_are_both_and_never_all_2(cli, scored):
    scored("good", perfect)
    scored("nearly", graded(5))
    finding = cli("report", "--output", "site", "--json").json["tables"][0]["finding"]
    assert "Both systems are significantly better" in finding and "all 2" not in finding.lower()
