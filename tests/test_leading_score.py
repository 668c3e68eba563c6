"""Every command leads with the score that the task declares, whatever the kind of score and the order of --metrics."""

import json
import re
from pathlib import Path

import pytest
from scipy.stats import rankdata

import harness
from harness.analysis.groups import load_scored_runs
from harness.analysis.ranking import make_boards
from harness.cli.terminal import plain_table
from harness.report import build
from harness.report.parts import Cell, ReportTable, Section
from harness.report.sections.leaderboard import board_section
from harness.store.workspace import Workspace
from tests.helpers import perfect, poor, read_csv
from tests.reports import unsaved_figures  # noqa: F401
from tests.sweeps import by_seed_and_shots, grid
from tests.test_rating_task import EXAMPLE, GOOD, POOR, rate, ratings  # noqa: F401


def first_of(text, *names):
    return min(names, key=text.index)


@pytest.mark.parametrize(("value", "shown"), [(73.25, 73.2), (73.149, 73.1), (0.15, 0.1)])
def test_the_explorer_rounds_as_a_table_does(value, shown):
    class Fixed(harness.Metric):
        name, signature = "fixed", "fixed|v:1"

        def pair(self, output, reference):
            return value / 100

    stored = harness.run("nci", str.upper, data="starter", shots=0, samples=1, metrics=[Fixed]).scores["fixed"]
    assert Cell.number(stored.value, 1).text == str(shown)
    page = harness.write_report("site").index.read_text()
    index, answers = (json.loads(each) for each in re.findall(r'id="explorer-\w+(?:-0)?">(.*?)</script>', page))
    [of_item], [[_, _, [[of_answer, _]], *_]] = answers["items"][0]["runs"][0]
    assert (index[0]["scores"][0]["means"][0], of_item / 10, of_answer / 10) == (shown, shown, shown)


def test_the_order_of_metrics_never_matters(cli, server):
    server.script = by_seed_and_shots
    swept = cli("sweep", grid(server, limit=None, shots=[0, 3], metrics="rouge_l,meteor")).out
    a, b = (run["run"] for run in cli("list", "--model", "openai", "--json").json["runs"])
    printed = [swept, swept.partition("What each setting does")[2], cli("list").out]
    printed += [cli(*command).out for command in (("show", a), ("compare", a, b))]
    printed.append(cli("show", a, "--by", "head").out.partition("\nhead ")[2])
    assert {first_of(text, "meteor", "rouge_l") for text in printed} == {"meteor"}
    assert harness.compare(a, b, metrics="rouge_l,meteor").leading_metric == "meteor"
    assert cli("show", a, "--worst", 1, "--json").json["worst"]["metric"] == "meteor"
    report = harness.write_report("site")
    [table], [effects] = report.tables, report.sections.values()
    assert table["rows"][0]["ranked_by"] == "meteor" and " on METEOR with " in table["finding"]
    assert list(effects["effects"][0]["scores"]) == ["meteor", "rouge_l"]


def test_scores_that_the_task_does_not_declare_go_by_their_names(scored):
    scored("one", perfect, metrics="exact_match,accuracy")
    scored("two", poor, metrics="accuracy,exact_match")
    assert {harness.compare(*pair).leading_metric for pair in (("one", "two"), ("two", "one"))} == {"accuracy"}


def test_a_correlation_leads_everywhere_and_items_go_by_their_ranks(rate, cli):  # noqa: F811
    rate("good", GOOD)
    for seed in (0, 1):
        poor_run = rate("poor", POOR | {"olive oil": 1 + seed}, "--seed", seed).json
    distances = abs(rankdata([2, *list(POOR.values())[1:]]) - rankdata(ratings()))
    worst = cli("show", poor_run["run"], "--worst", 10, "--json").json["worst"]
    assert worst["metric"] == "spearman"
    assert [item["score"] for item in worst["items"]] == pytest.approx(sorted(100 - 10 * distances))
    assert "A correlation has no value for one item" in cli("show", "poor", "--worst", 1).out
    compared = harness.compare("good", "poor")
    assert compared.leading_metric == "spearman" and compared.differ_most[0]["difference"] > 0
    assert f"{compared.metrics['spearman'].b:.3f} (SD " in cli("compare", "good", "poor").out

    [table] = harness.write_report("site").tables
    assert f"good leads on Spearman with {compared.metrics['spearman'].a:.3f}" in table["finding"]
    index = re.search(r'id="explorer-index">(.*?)</script>', Path("site/index.html").read_text())[1]
    [score] = json.loads(index)[0]["scores"]
    assert score["heading"] == "Spearman" and "percentile ranks" in score["stand_in"] and None not in score["means"]
    assert harness.export(["good", "poor"], "all.csv") == len(harness.samples_frame()) == 30
    assert harness.runs_frame(["good"]).spearman[0] == compared.metrics["spearman"].a


def test_a_correlation_is_split_by_a_column_and_has_effects(rate, cli):  # noqa: F811
    Path("sense.py").write_text(EXAMPLE.replace('{"rating": ', '{"length": str(len(text) > 10), "rating": '))
    good = rate("m", GOOD).json
    rate("m", POOR, "--set", "temperature=1")
    by = cli("show", good["run"], "--by", "length")
    assert re.search(r"\nTrue +\d +0\.\d{3} \[", by.out)
    [section] = harness.write_report("site").sections
    assert re.search(r"\| Pairs \| Spearman \|.*\| -1\.\d{3}", Path(f"site/{section}.md").read_text(), re.DOTALL)


def test_the_worst_items_of_an_f1_are_the_wrong_ones(rate, cli):  # noqa: F811
    Path("sense.py").write_text(EXAMPLE.replace('aggregator = "spearman"', 'aggregator = "macro_f1"'))
    right = dict(zip(GOOD, [5, 5, 5, 5, 5, 1, 1, 1, 1, 1], strict=True))
    Path("sense.py").write_text(Path("sense.py").read_text() + f"\nRATINGS.update({right})\n")
    rate("nearly", right | {"olive oil": 1})
    items = cli("show", "nearly", "--worst", 2, "--json").json["worst"]["items"]
    assert (items[0]["input"], [item["score"] for item in items]) == ("olive oil", [0, 100])


def test_a_listed_section_reaches_the_page_and_every_format(scored, monkeypatch):
    def sizes(material):
        rows = [[Cell(board.title), Cell.number(len(board.rows), 0)] for board in material.boards]
        return [Section("sizes", "Sizes", tables=[ReportTable("sizes", "Rows", ["Task", "Rows"], rows)], data={"n": 1})]

    scored("good", perfect, metrics="none")
    monkeypatch.setattr(build, "SECTIONS", [*build.SECTIONS, sizes])
    report = harness.write_report("site")
    assert report.sections == {"sizes": {"n": 1}} and {"sizes.md", "sizes.tex"} <= set(report.files)
    assert read_csv("site/sizes.csv")[0]["Rows"] == "2" and '<section id="sizes">' in report.index.read_text()


def test_the_leaderboard_is_one_table_that_a_terminal_can_print_too(scored):
    scored("good", perfect, metrics="rouge_l")
    with Workspace() as store:
        [board] = make_boards(load_scored_runs(store, store.runs()))
    assert re.search(r"\n1 +good .*100\.00 \[.* Best +Better ", plain_table(board_section(board, ()).tables[0]))
