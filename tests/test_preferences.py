"""Which paraphrase is better? Every vote here is made up by a test."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

from harness.core.records import Reply
from harness.people.preferences import bradley_terry
from harness.reading.verdicts import read_preference
from tests.helpers import SMOL, write_csv
from tests.scripted import question, reply
from tests.voting import sheet, status, vote


@pytest.fixture
def runs(scored):
    for name in ("best", "middle", "worst"):
        scored(name, lambda item, index, name=name: f"the {name} text on {item.input}", samples=1, metrics="rouge_l")


def better(a, b):
    """The names of the runs happen to sort from the best to the worst."""
    return "A" if a < b else "B"


def truthful(row):
    return better(row["paraphrase_a"], row["paraphrase_b"])


def test_sides_are_shuffled_and_a_win_rate_counts_a_tie_as_half(cli, runs):
    made = cli("annotate", "create", "worst", "best", "--prefer", "--checks", 4, "--json").json
    assert (made["units"], made["checks"]) == (30, 4)
    assert cli("annotate", "create", "best", "worst", "--prefer", "--checks", 4, "--json").json == made
    assert 8 <= sum("best" in row["paraphrase_a"] for row in sheet(cli)) <= 22
    assert status(cli)["preferences"]["pairs"][0]["win_rate"] is None
    vote(cli, lambda row: [truthful(row), "", ""])
    assert "Provisional" in cli("annotate", "status").out
    vote(cli, lambda row: [truthful(row), f"{truthful(row)} is better", "平局"])
    figures = status(cli)["preferences"]
    [pair] = figures["pairs"]
    assert (pair["name"], pair["other_name"], pair["settled"], figures["rankings"]) == ("best", "worst", True, [])
    assert (pair["wins"], pair["ties"], pair["losses"]) == (60, 30, 0)
    assert pair["win_rate"]["low"] < pair["win_rate"]["value"] == pytest.approx(250 / 3)
    assert cli("annotate", "import", "sheet.csv", "--json", code=2).json["error"].endswith("holds no answers")
    sheet(cli, "--format", "votes")
    assert cli("annotate", "import", "sheet.csv", "--json").json["known"] == 102


def test_a_sheet_whose_sides_were_swapped_is_refused(cli, runs):
    cli("annotate", "create", "best", "worst", "--prefer", "--votes", 1)
    sheet(cli)
    text = (
        Path("sheet.csv").read_text(encoding="utf-8").replace("paraphrase_a,paraphrase_b", "paraphrase_b,paraphrase_a")
    )
    Path("sheet.csv").write_text(text.replace(",\n", ",a\n"), encoding="utf-8")
    assert "line 2: the paraphrase_a of" in cli("annotate", "import", "sheet.csv", code=2).err


def test_equal_texts_tie_and_a_blank_loses_without_a_vote(cli, scored):
    scored("one", lambda item, index: "Same" if item.input < "h" else "a text")
    scored("two", lambda item, index: "same" if item.input < "h" else "" if item.input < "p" else "b text")
    units = cli("annotate", "create", "one", "two", "--prefer", "--json").json["units"]
    assert status(cli)["preferences"]["pairs"][0]["win_rate"] is None
    vote(cli, lambda row: [truthful(row)] * 3)
    [pair] = status(cli)["preferences"]["pairs"]
    assert (pair["name"], pair["same"] + pair["empty"] + units, pair["losses"]) == ("one", 30, 0)
    assert min(pair["same"], pair["empty"]) > 0
    assert pair["win_rate"]["value"] == pytest.approx(100 - 50 * pair["same"] / 30)
    assert "no such partner" in cli("annotate", "create", "one", "--prefer", code=2).err


def test_the_ranking_is_the_maximum_of_the_bradley_terry_likelihood(cli, runs):
    from scipy.optimize import minimize

    cli("annotate", "create", "worst", "middle", "best", "--prefer", "--name", "three")
    rng = np.random.default_rng(0)
    vote(cli, lambda row: [truthful(row) if rng.random() < 0.6 else rng.choice(["a", "b", "tie"]) for _ in range(3)])
    figures = status(cli)["preferences"]
    ranked = figures["rankings"][0]["runs"]
    assert [(run["rank"], run["name"]) for run in ranked] == [(1, "best"), (2, "middle"), (3, "worst")]
    assert all(run["low"] < run["strength"] < run["high"] for run in ranked)

    def loss(strengths):
        of = dict(zip(("best", "middle", "worst"), strengths, strict=True))
        total = sum(strengths) ** 2
        for pair in figures["pairs"]:
            won, lead = 0.3 * pair["win_rate"]["value"], of[pair["name"]] - of[pair["other_name"]]
            total += (won + 0.5) * math.log1p(math.exp(-lead)) + (30 - won + 0.5) * math.log1p(math.exp(lead))
        return total

    assert [run["strength"] for run in ranked] == pytest.approx(minimize(loss, [0, 0, 0]).x, abs=1e-3)
    cli("report", "--output", "site")
    page = Path("site/index.html").read_text(encoding="utf-8")
    assert ("Win rates (%), by people" in page, "Bradley-Terry" in page) == (True, True)
    assert "human" not in json.loads(Path("site/leaderboard.json").read_text())["tables"][0]["signatures"]


@pytest.mark.parametrize(
    ("wins", "strengths"),
    [
        ([[0, 20, 25], [10, 0, 17.5], [5, 12.5, 0]], [0.7131002279, -0.1196380859, -0.5934621420]),
        (np.triu(np.full((4, 4), 3000), 1), [11.2583465678, 3.6569437899, -3.6569437899, -11.2583465678]),
    ],
)
def test_the_strengths_are_those_of_choix(wins, strengths):
    """The values are from `ilsr_pairwise_dense` of choix 0.4.1, with one more tie for every two runs."""
    assert bradley_terry(np.array([wins], dtype=float))[0] == pytest.approx(strengths, abs=1e-8)


def test_a_run_that_never_loses_ranks_first_without_an_interval(cli, runs):
    cli("annotate", "create", "worst", "middle", "best", "--prefer", "--compounds", 12)
    vote(cli, lambda row: [truthful(row)] * 3)
    first = status(cli)["preferences"]["rankings"][0]["runs"][0]
    assert (first["name"], first["low"], math.isfinite(first["strength"])) == ("best", None, True)


@pytest.fixture
def judge(cli, runs, server):
    cli("annotate", "create", "best", "worst", "--prefer", "--compounds", 10, "--checks", 2, "--name", "pairs")

    def ask(answer, *more, code=0):
        server.script = lambda body: reply(answer(*re.findall(r"Paraphrase [AB]: (.*)", question(body))))
        command = ("annotate", "judge", "pairs", "--model", "openai:m", "--base-url", server.url, "--json")
        return cli(*command, *more, code=code).json

    return ask


@pytest.mark.parametrize("form", ["{}", "**{}**.", "Paraphrase {} is better.", "<think>A or B?</think>{}"])
def test_a_model_is_asked_in_both_orders_once(cli, judge, server, form):
    assert judge(better, "--dry-run")["to_buy"] == 20
    figures = judge(lambda a, b: form.format(better(a, b)))
    assert (figures["label"], figures["inconsistent"], figures["unclear"]) == ("model-labelled", 0, 0)
    assert (figures["pairs"][0]["name"], figures["pairs"][0]["win_rate"]["value"]) == ("best", 100)
    assert (judge(better)["bought"]["requests"], len(server.requests)) == (0, 20)
    assert (status(cli)["votes"]["cast"], status(cli)["annotators"]) == (0, [])
    vote(cli, lambda row: [truthful(row), "tie", ""])
    assert status(cli)["preference_judges"][0]["agreement"] == 0.5


@pytest.mark.parametrize(("said", "inconsistent"), [("A", 10), ("Tie.", 0)])
def test_a_model_that_always_says_the_same_favours_no_run(judge, said, inconsistent):
    figures = judge(lambda a, b: said)
    assert (figures["pairs"][0]["win_rate"]["value"], figures["inconsistent"]) == (50, inconsistent)


def test_a_pair_without_an_answer_is_left_out_and_is_no_tie(judge):
    seen = []

    def mostly(a, b):
        seen.append({a, b})
        return "Let me see" if {a, b} == seen[0] else better(a, b)

    figures = judge(mostly)
    [pair] = figures["pairs"]
    assert (figures["unclear"], pair["ties"], pair["win_rate"]["value"], pair["settled"]) == (1, 0, 100, True)


def test_a_model_that_chooses_nothing_gives_no_figure(cli, judge):
    assert "no result" in judge(lambda a, b: "Let me see", code=1)["error"]
    assert status(cli)["preference_judges"] == []


@pytest.mark.slow
def test_a_real_model_answers_in_both_orders(cli, runs):
    cli("annotate", "create", "best", "worst", "--prefer", "--compounds", 3, "--name", "pairs")
    Path("prompt.txt").write_text("{input}\nA. {paraphrase_a}\nB. {paraphrase_b}\nReply with the letter A or B.")
    command = ("annotate", "judge", "pairs", "--model", f"hf:{SMOL}", "--prompt", "prompt.txt", "--json")
    figures = cli(*command).json
    assert (figures["units"], figures["bought"]["requests"], cli(*command).json["bought"]["requests"]) == (3, 6, 0)


@pytest.mark.parametrize(
    ("answer", "replies"),
    [
        (
            "a",
            [
                "A",
                "a.",
                "Paraphrase A",
                "A is better than B.",
                "释义 A 更好。",
                "A比B好",
                "Answer: A",
                "A. B is vague.",
            ],
        ),
        ("a", ["B is too vague. A is more precise.", "A, because B is wrong", "The better paraphrase is A."]),
        (
            "b",
            [
                "**B**",
                "B because it is exact",
                "Ｂ",
                "I prefer B.",
                "A is worse, so the answer is B.",
                "B\n\nA is odd.",
            ],
        ),
        (
            "tie",
            ["tie", "A tie.", "It's a tie", "平局。", "Both are equally good.", "Neither is better.", "Answer: tie"],
        ),
        (
            "unclear",
            ["B is worse.", "B is less accurate than A.", "B更差", "释义B不如释义A", "A is not better", "A or B"],
        ),
        ("unclear", ["", "Paraphrase B relates the nouns wrongly.", "The worse one is B.", "Not A."]),
    ],
)
def test_a_judges_reply_is_never_read_as_its_opposite(answer, replies):
    assert {text: read_preference(Reply(text, "stop")) for text in replies} == dict.fromkeys(replies, answer)


def test_a_column_of_answers_under_a_bare_name_gets_a_warning(cli, runs):
    cli("annotate", "create", "best", "worst", "--prefer")
    write_csv("v.csv", [(row["id"], "A", "B", "odd") for row in sheet(cli)], ("id", "annotator ann", "Carol", "note"))
    [warning] = cli("annotate", "import", "v.csv", "--json").json["warnings"]
    assert "call it 'annotator Carol'" in warning
