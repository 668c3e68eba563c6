"""What the counts say of a run."""

from pathlib import Path

from tests.helpers import read_csv, write_csv


def test_a_runs_shares_spans_compounds_and_verdicts(cli):
    write_csv("data.csv", [("olive oil", "oil of olives"), ("moon soup", "soup of the moon")])
    write_csv("out.csv", [("olive oil", "oil made from ripe olives"), ("moon soup", "soup that moons like")])
    Path("c.txt").write_text("oil made from\n" * 6 + "made from ripe olives\nolive oil of olives\n")
    cli("score", "--task", "nci", "--data", "data.csv", "--predictions", "out.csv", "--metrics", "none", "--name", "m")
    [run] = cli("overlap", "m", "--corpus", "c.txt", "--json").json["runs"]
    assert run["groups"]["all"]["shares"]["3"] == {"ngrams": 5, "0": 40, "1-5": 40, ">5": 20}
    assert run["groups"]["references"]["found_whole"] == 50
    assert [row["longest_span"] for row in run["paraphrases"]] == ["made from ripe olives", ""]
    assert run["compounds"] == {"olive oil": 1, "moon soup": 0}

    cli("annotate", "create", "m", "--votes", 1)
    cli("annotate", "export", "--output", "sheet.csv")
    write_csv("v.csv", [(row["id"], "oil" in row["compound"]) for row in read_csv("sheet.csv")], ("id", "annotator"))
    cli("annotate", "import", "v.csv")
    sections = cli("report", "--output", "site", "--json").json["sections"]
    [run] = next(section for name, section in sections.items() if name.startswith("overlap"))["runs"]
    assert [run["groups"][group]["shares"]["3"]["0"] for group in ("correct", "incorrect")] == [0, 100]
    assert "m, judged incorrect" in Path("site/index.html").read_text()
