"""People's votes in the report: several studies, provisional figures, and familiar compounds beside novel ones."""

import re
from pathlib import Path

import pytest

from harness.people.tally import prediction_powered, share_score
from tests.helpers import perfect, poor, read_csv
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import question, reply
from tests.voting import honest, vote


def test_runs_are_paired_across_tasks_by_their_settings(cli, ask, server):
    # Only the prompt "chat" gives acceptable answers. The runs are made in an order that would pair them wrongly.
    server.script = lambda body: reply(f"{'fine' if len(body['messages']) > 1 else 'number'} {question(body)[-12:-4]}")
    order = [("nci", "chat"), ("ncc", "paper"), ("nci", "paper"), ("ncc", "chat")]
    runs = [
        ask("--task", task, "--prompt", prompt, "--samples", 1 + (task == "ncc"), "--name", f"{task} {at}").json["run"]
        for at, (task, prompt) in enumerate(order)
    ]
    made = cli("annotate", "create", *runs, "--compounds", 5, "--json").json
    vote(cli, honest)
    cli("report", "--output", "site")
    rows = read_csv(f"site/human-{made['study']}-by-task.csv")
    assert sorted((row["System note"], row["NCI"], row["NCC"]) for row in rows) == [
        ("prompt “chat”", "100.0", "100.0"),
        ("prompt “paper”", "0.0", "0.0"),
    ]


def test_each_study_has_a_column_and_the_table_has_one_ranking(cli, scored, study):
    vote(cli, honest, "main")
    scored("later", lambda item, index: f"{perfect(item, index)} too")
    second = cli("annotate", "create", "later", "good", "--compounds", 6, "--name", "second", "--json").json["study"]
    vote(cli, lambda row: ["no"] * 3, "second")
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    assert [(row["rank"], row["ranked_by"]) for row in table["rows"]] == [(rank, "meteor") for rank in (1, 2, 3, 4)]
    scores = table["rows"][0]["scores"]
    assert [(scores[key]["value"], scores[key]["items"]) for key in ("human", f"human:{second}")] == [(100, 12), (0, 6)]
    assert "People judged 3 of the 3 systems" in table["finding"]
    text = Path("site/nci-starter-test.md").read_text()
    assert ("Human (main)" in text, "Human (second)" in text, "other settings" in text.partition("\n- ")[0]) == (
        True,
        True,
        False,
    )
    [table] = cli("report", "--output", "site", "--rank-by", "human", "--json").json["tables"]
    assert [(row["name"], row["rank"]) for row in table["rows"]][:3] == [("good", 1), ("bad", 2), ("later", None)]


def test_one_of_three_votes_is_provisional_everywhere(cli, study):
    Path("corpus.txt").write_text("sting from a bee")
    vote(cli, lambda row: [honest(row)[0], "", ""])
    assert "provisional: 12 of 12" in cli("overlap", "good", "--corpus", "corpus.txt", "--workers", 1).out
    report = cli("report", "--output", "site", "--json").json
    [row, _] = read_csv(f"site/human-{study['study']}.csv")
    assert (row["Human note"], row["Human warning"]) == ("n = 12 compounds", "provisional: 24 votes are missing")
    [(name, overlap)] = [pair for pair in report["sections"].items() if pair[0].startswith("overlap")]
    assert overlap["runs"][0]["groups"]["correct"]["provisional"] == 12
    [judged] = [row for row in read_csv(f"site/{name}.csv") if row["System"] == "good, judged correct"]
    assert (judged["Texts"], judged["System warning"][:11]) == ("12", "provisional")
    for stem in (name, f"human-{study['study']}", f"human-{study['study']}-metrics"):
        assert all(
            "provisional" in Path(f"site/{stem}.{suffix}").read_text().lower() for suffix in ("md", "tex", "csv")
        )


def test_a_score_on_the_leaderboard_counts_the_votes_that_it_lacks(cli, study):
    vote(cli, lambda row: [*honest(row)[:2], ""])
    cli("report", "--output", "site")
    row = read_csv("site/nci-starter-test.csv")[0]
    assert (row["human_items"], row["human_warning"]) == ("12", "12 of 36 votes are missing")
    assert "12 of 36 votes are missing" in Path("site/index.html").read_text()


def test_a_provisional_verdict_does_not_override_a_settled_one(cli, scored):
    scored("run", poor, samples=1)
    Path("corpus.txt").write_text("nothing")
    for name, answers in (("first", ["no"] * 3), ("second", ["yes", "", ""])):
        cli("annotate", "create", "run", "--name", name, "--new-panel")
        vote(cli, lambda row, answers=answers: answers, name)
    [run] = cli("overlap", "run", "--corpus", "corpus.txt", "--workers", 1, "--json").json["runs"]
    assert ("correct" in run["groups"], run["groups"]["incorrect"]["provisional"]) == (False, 0)


def test_a_baseline_does_not_decide_which_study_is_the_first(cli, scored):
    scored("good", perfect, samples=3)
    scored("bad", poor)
    baseline = next(run["run"] for run in cli("list", "--json").json["runs"] if run["model"] == "baseline:template")
    for name, runs in (("main", ["good", "bad"]), ("second", ["good", baseline])):
        made = cli("annotate", "create", *runs, "--compounds", 5, "--name", name, "--json").json
        vote(cli, honest, name)
    [table] = cli("report", "--output", "site", "--json").json["tables"]
    assert (table["rows"][0]["ranked_by"], made["study"] in table["signatures"]["human"]) == ("human", False)


def test_a_hidden_run_has_no_win_rate_and_two_runs_have_no_strengths(cli, scored):
    for name, writer in (("good", perfect), ("bad", poor), ("secret", lambda item, index: "thing")):
        scored(name, writer, metrics="none")
    cli("annotate", "create", "good", "bad", "--prefer", "--compounds", 3, "--name", "two")
    vote(cli, lambda row: ["a"] * 3, "two")
    cli("report", "--output", "site")
    assert "Bradley" not in Path("site/methods.md").read_text()
    cli("annotate", "create", "good", "bad", "secret", "--prefer", "--compounds", 3, "--name", "three")
    vote(cli, lambda row: ["a"] * 3, "three")
    cli("hide", "secret")
    cli("report", "--output", "site")
    assert not [path for path in Path("site").iterdir() if b"secret" in path.read_bytes()]
    assert "leaves out 1 of the study&#39;s runs" in Path("site/index.html").read_text()


def test_a_study_of_one_item_is_told_in_the_singular(cli, scored):
    scored("good", perfect, metrics="none")
    cli("annotate", "create", "good", "--compounds", 1, "--votes", 1)
    vote(cli, honest)
    cli("report", "--output", "site")
    [section] = re.findall(r'id="human-.*?</section>', Path("site/index.html").read_text(), re.S)
    for text in (cli("annotate", "status").out, section):
        assert "The study has 1 item and asks for 1 vote" in " ".join(text.split())
        assert not re.search(r"\b1 (items|votes|compounds|pairs|are)\b", text)


def test_a_judge_without_weight_leaves_peoples_own_interval():
    people = [1, 0.5, 0.5, 1, 0.5, 0, 1, 0.5, 1, 0.5]
    corrected = prediction_powered([(each, 1, 1) for each in people], [1] * 10)
    alone = share_score({str(at): [each] for at, each in enumerate(people)}, "")
    assert corrected == pytest.approx({"value": alone.value, "low": alone.low, "high": alone.high})
