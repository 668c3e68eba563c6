"""The two tasks that score novel compounds against people's own answers: novel-relations and meaningfulness."""

import random
import re
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pytest
import torch
from scipy.stats import rankdata, spearmanr

import harness
from harness import Options
from harness.core.plugins import load_task
from harness.data.manifests import manifests
from tests.helpers import ROOT, loaded, read_csv, write_csv
from tests.scripted import question, reply
from tests.tiny import tiny_folder

STARTER = read_csv(ROOT / "corpora/starter/sense.csv")
RATINGS = {row["compound"]: float(row["rating"]) for row in STARTER}
MINE = [("oak desk", 6.8), ("desk oak", 2), ("fog nail", 1.2), ("tin cup", 7), ("cup tin", 4.5), ("ice sock", 3)]


def items(task, data):
    return load_task(task, Options()).load(data, "test").items


def compound_in(body):
    return re.search(r'"(.+?)"', question(body))[1]


def partial(x, y, given):
    design = np.column_stack([rankdata(given), np.ones(len(given))])
    rest = [rankdata(side) - design @ np.linalg.lstsq(design, rankdata(side))[0] for side in (x, y)]
    return np.corrcoef(rest)[0, 1]


@pytest.fixture
def run(cli, server):
    def start(task, *more, model="m", code=0):
        return cli(
            "run", "--task", task, "--model", f"openai:{model}", "--base-url", server.url, "--json", *more, code=code
        )

    return start


def test_the_lines_of_the_relation_votes(shared):
    result = harness.run("novel-relations", "baseline:is-for")
    lines = {**result.details, **result.details["people"], "baseline": result.scores["vote_share"].value}
    expected = {"chance": 6.25, "baseline": 17.72, "one_person": 20.78, "vote_share": 33.85, "highest": 36.02}
    assert {name: round(lines[name], 2) for name in expected} == expected
    votes = {item.input: item.meta["votes"] for item, _ in result.outputs}
    assert (
        len(votes) == 408 and "snow man" not in votes and {sum(own.values()) for own in votes.values()} == {49, 50, 51}
    )
    assert (votes["body girl"]["girl that has body"], votes["body girl"]["girl that body has"]) == (21, 3)
    assert votes["body girl"]["girl where body is located"] == 1
    assert {key for item, _ in result.outputs for key in item.meta} == {"modifier", "head", "votes", "agreement"}


@pytest.mark.parametrize("form", ["{letter}", "The answer is **{letter}**.", "{letter}. {text}", "{text}"])
def test_each_of_the_sixteen_options_earns_its_share(run, server, form):
    votes, earned = {item.input: item.meta["model_votes"] for item in items("novel-relations", "starter")}, []

    def script(body):
        options, own = re.findall(r"^([A-Z])\. (.*)", question(body), re.MULTILINE), votes[compound_in(body)]
        assert "".join(letter for letter, _ in options) == ascii_uppercase[:16]
        letter, text = options[body["seed"] % 16]
        earned.append(100 * own.get(text, 0) / sum(own.values()))
        return reply(form.format(letter=letter, text=text))

    server.script = script
    found = run("novel-relations", "--data", "starter", "--samples", 10).json
    assert found["scores"]["vote_share"]["value"] == pytest.approx(np.mean(earned)) and found["counts"]["empty"] == 0
    assert len({body["seed"] % 16 for body in server.requests}) == 16


@pytest.mark.slow
def test_the_published_ratings_give_the_published_figures(shared, cli):
    found = cli("import", "two-word-test", "--json")
    runs = {each["name"]: each for each in found.json["runs"]}
    figures = {
        name: [round(each["scores"][key]["value"], 4) for key in ("spearman", "partial_spearman")]
        for name, each in runs.items()
    }
    assert figures == {"GPT-3.5": [0.2404, 0.1306], "Bard": [0.3449, 0.1793], "GPT-4 of 2023": [0.6183, 0.4128]}
    quoted = {entry["model"]: entry["scores"] for entry in manifests()["two-word-test"].runs}
    assert quoted == {name: {"partial_spearman": own[1]} for name, own in figures.items()}
    bard = runs["Bard"]
    assert [each["items"] for each in bard["scores"].values()] == [2157, 155, 2002, 2157]
    baseline = bard["baselines"]["baseline:frequency"]["scores"]
    assert (round(baseline["spearman"]["value"], 3), baseline["partial_spearman"]["value"]) == (0.648, 0)
    assert bard["details"]["people"] == pytest.approx({"spearman": 0.985, "partial_spearman": 0.974}, abs=5e-4)
    assert len(set(harness.load_run("Bard").scores["spearman"].clusters.values())) == 1080
    assert all("long lists" in warning for warning in found.json["warnings"]) and "numbers" not in found.err
    assert [each["run"] for each in cli("import", "two-word-test", "--json").json["runs"]] == [
        each["run"] for each in runs.values()
    ]
    assert "None" not in cli("list").out + cli("show", "Bard").out


def test_ratings_are_correlated_once_the_frequency_is_taken_out(run, server):
    rng = random.Random(0)
    given = {compound: min(4, max(0, round(rating + rng.gauss(0, 1)))) for compound, rating in RATINGS.items()}
    server.script = lambda body: reply(f"On a scale from 0 to 4, I'd give it a **{given[compound_in(body)]}**.")
    scores = run("meaningfulness", "--data", "starter").json["scores"]
    x, y, counts = np.array([(given[row["compound"]], row["rating"], row["frequency"]) for row in STARTER], float).T
    expected = {
        "partial_spearman": partial(x, y, counts),
        "partial_spearman_novel": spearmanr(x[counts == 0], y[counts == 0]).statistic,
        "partial_spearman_attested": partial(x[counts > 0], y[counts > 0], counts[counts > 0]),
        "spearman": spearmanr(x, y).statistic,
    }
    assert {name: score["value"] for name, score in scores.items()} == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_withholding_the_worst_ratings_never_raises_a_score(seed):
    rng = random.Random(seed)
    given = {compound: min(4, max(0, round(rating + rng.gauss(0, 1.5)))) for compound, rating in RATINGS.items()}
    worst = sorted(given, key=lambda compound: -abs(given[compound] - RATINGS[compound]))

    def scores(withheld):
        rows = [(compound, "I cannot say." if compound in withheld else rating) for compound, rating in given.items()]
        result = harness.score("meaningfulness", write_csv("p.csv", rows, ("compound", "rating")), data="starter")
        assert result.scores["spearman"].counts["unanswered"] == len(withheld) and not result.warnings
        return np.array([result.scores[name].value for name in ("partial_spearman", "spearman")])

    whole = scores([])
    assert all((scores(worst[:count]) <= whole).all() for count in (1, 3, 12))


def test_a_users_table_on_its_own_scale_gives_the_plain_correlation(run, server, cli):
    given = dict(zip(dict(MINE), [7, 3, 1, 6, 6, 2], strict=True))
    server.script = lambda body: reply(f"Rating: {given[compound_in(body)]}/7")
    write_csv("mine.csv", MINE, ("Compound", "Rating"))
    assert (
        "mine.csv, line 2: the rating 6.8 is not on the scale from 0 to 4"
        in run("meaningfulness", "--data", "mine.csv", code=2).err
    )
    assert not server.requests
    found = run("meaningfulness", "--data", "mine.csv", "--set", "scale=1-7").json
    assert list(found["scores"]) == ["spearman"] and not found["baselines"] and not found["warnings"]
    assert found["scores"]["spearman"]["value"] == pytest.approx(
        spearmanr([*given.values()], [*dict(MINE).values()])[0]
    )
    assert "from 1 (it makes no sense) to 7" in question(server.requests[0])
    [again] = cli("rescore", found["run"], "--set", "reader=number", "--json").json["runs"]
    assert (again["run"], again["scores"]) == (found["run"], found["scores"])


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        ("compound,rating,frequency\noak desk,4,9\nfog nail,1,\n", (), "line 3: the frequency is missing"),
        ("compound,rating,frequency\noak desk,4,9\noak desk,3,2\n", (), "line 3: 'oak desk' has another frequency"),
        ("compound,rating\noak desk,good\n", (), "line 2: expected a number"),
        ("compound,rating\noak desk,4\nfog nail,4\n", (), "needs compounds with different ratings"),
        ("compound,rating\noak desk,4\nfog nail,1\n", ("--set", "scale=7-1"), "as in scale=1-7"),
        ("compound,rating\noak desk,4\nfog nail,1\n", ("--shots", 2), "has no {output}"),
        ("compound,rating\noak desk,4\nfog nail,1\n", ("--judge", "openai:j"), "whose answers are numbers"),
    ],
)
def test_a_bad_table_is_refused_before_anything_is_bought(run, server, text, more, message):
    Path("mine.csv").write_text(text)
    assert message in run("meaningfulness", "--data", "mine.csv", *more, code=2).err and not server.requests


def test_a_row_for_each_rater_gives_the_mean_rating_and_peoples_line(cli):
    rows = [("oak", "desk", 7), ("fog", "nail", 1), ("Oak", "desk", 6), ("fog", "nail", 2)]
    path = write_csv("mine.csv", rows, ("Modifier", "Head", "Rating"))
    [audit] = cli("data", "audit", path, "--task", "meaningfulness", "--set", "scale=1-7", "--json").json["sets"]
    assert {item["input"]: item["rating"] for item in audit["first_items"]} == {"oak desk": 6.5, "fog nail": 1.5}
    assert "took the mean rating" in audit["warnings"][0]
    answers = write_csv("p.csv", [("oak desk", 5), ("fog nail", 2)], ("compound", "rating"))
    result = harness.score("meaningfulness", answers, data=path, options={"scale": "1-7"})
    assert result.details["people"] == {"spearman": pytest.approx((1 - 0.25 / 12.5) ** 0.5)}


@pytest.mark.parametrize("form", ["{:.3f}", "{:.2e}", "{:.2f}"])
def test_predictions_are_numbers_as_a_spreadsheet_writes_them(form):
    lines = [f"{compound};{form.format(rating).replace('.', ',')}\n" for compound, rating in RATINGS.items()]
    Path("p.csv").write_text("compound;rating\n" + "".join(lines))
    assert harness.score("meaningfulness", "p.csv", data="starter").scores["spearman"].value == pytest.approx(1)


def test_predictions_on_another_scale_are_refused_until_it_is_named(cli):
    write_csv("p.csv", [(compound, 25 * rating) for compound, rating in RATINGS.items()], ("compound", "rating"))
    command = ("score", "--task", "meaningfulness", "--data", "starter", "--predictions", "p.csv")
    assert "p.csv, line 2: 100 for 'garden spade' is not on the scale from 0 to 4" in cli(*command, code=2).err
    assert cli(*command, "--set", "scale=0-100", "--json").json["scores"]["spearman"]["value"] == pytest.approx(1)


@pytest.mark.parametrize(("scale", "stop"), [((0, 4), ""), ((1, 10), ".")])
def test_a_local_model_gives_its_expected_rating(scale, stop):
    folder, options = tiny_folder("llama"), {"scale": "{}-{}".format(*scale)}
    result, model = harness.run("meaningfulness", f"hf:{folder}", data="starter", options=options), loaded(folder)
    prompt, points = load_task("meaningfulness", Options(options)).prompts["likelihood"], range(scale[0], scale[1] + 1)
    for item, [text] in result.outputs[::8]:
        asked, totals = prompt.format(input=item.input), []
        for point in points:
            ids = torch.tensor([model.tokenizer.encode(f"{asked} {point}{stop}")], device=model.network.device)
            start = len(model.encode(asked))
            labels = ids.masked_fill(torch.arange(ids.shape[1], device=ids.device) < start, -100)
            loss = model.network(ids, labels=labels).loss
            totals.append(-loss.item() * (ids.shape[1] - start))
        assert float(text) == pytest.approx(np.average(points, weights=np.exp(totals)), abs=1e-3)
    assert harness.rescore(result, options={"reader": "number"})[0].id == result.id


def test_ratings_are_in_full_precision_where_a_gpu_would_take_half(monkeypatch):
    monkeypatch.setattr("harness.local.checkpoints.default_dtype", lambda *_: "bfloat16")
    model = f"hf:{tiny_folder('llama')}"
    runs = [harness.run(task, model, data="starter", limit=5).run for task in ("meaningfulness", "novel-relations")]
    assert [run.spec.model["dtype"] for run in runs] == ["float32", "bfloat16"]


def test_the_board_has_the_baseline_and_people_and_the_explorer_their_votes(shared, cli, browser):
    votes = {item.input: item.meta["votes"] for item in items("novel-relations", "relation-votes")}
    rows = [(compound, max(own, key=own.get)) for compound, own in votes.items()]
    cli("score", "--task", "novel-relations", "--predictions", write_csv("p.csv", rows, ("compound", "relation")))
    [board] = cli("report", "--output", "site", "--json").json["tables"]
    lines = read_csv("site/novel-relations-relation-votes-test.csv")
    assert [(row["name"], round(float(row["vote_share"]), 2)) for row in lines] == [
        ("file:p.csv", 36.02),
        ("baseline:is-for", 17.72),
        ("People", 33.85),
    ]
    assert board["people"] == {"vote_share": pytest.approx(33.85, abs=0.01)}
    assert re.search(r"People .* & 33.85", Path("site/novel-relations-relation-votes-test.tex").read_text())
    page = browser.new_page()
    page.goto(Path("site/index.html").resolve().as_uri())
    page.fill("#search", "body girl")
    shown = page.inner_text("#hits")
    assert "21 for “girl that has body”" in shown and "People's votes: 21 of 49." in shown


def test_the_starters_model_written_votes_never_pass_for_peoples(cli):
    cli("run", "--task", "novel-relations", "--data", "starter", "--model", "baseline:is-for")
    cli("run", "--task", "meaningfulness", "--data", "starter", "--model", "baseline:frequency")
    assert [board["people"] for board in cli("report", "--output", "site", "--json").json["tables"]] == [None, None]
    page = Path("site/index.html").read_text()
    assert "Model-written votes: 14 for" in page and "Model-written rating: 4." in page
    assert not re.search(r"People.{1,6}s (votes|mean|vote share|correlation)", page)


@pytest.mark.parametrize(
    ("task", "baseline"), [("novel-relations", "baseline:is-for"), ("meaningfulness", "baseline:frequency")]
)
def test_a_sample_has_about_the_baseline_and_the_line_of_the_whole_set(shared, task, baseline):

    whole, part = (harness.run(task, baseline, limit=limit) for limit in (None, 100))
    name = list(whole.scores)[-1]
    assert part.scores[name].low < whole.scores[name].value < part.scores[name].high
    assert part.details["people"][name] == pytest.approx(whole.details["people"][name], rel=0.03)


def test_a_judge_is_correlated_with_the_vote_shares_within_each_compound(shared, cli, server):
    votes = {item.input: item.meta["votes"] for item in items("novel-relations", "relation-votes")}
    task, said = load_task("novel-relations", Options()), {}
    compounds = {
        option: item.input for item in items("novel-relations", "relation-votes") for option in task.choices(item)
    }

    def script(body):
        [option] = re.findall(r"^Paraphrase: (.*)", question(body), re.MULTILINE)
        compound = compounds[option]
        is_yes = compound > "m" or votes[compound].get(option, 0) > 5
        said.setdefault(compound, []).append((is_yes, votes[compound].get(option, 0)))
        return reply("Yes" if is_yes else "No")

    server.script = script
    command = ("validate", "--labels", "relation-votes", "--judge", "openai:j", "--base-url", server.url, "--no-cheats")
    found = cli(*command, "--limit", 12, "--json").json["scorers"]["judge"]["correlation"]
    decided = [spearmanr(*zip(*own, strict=True)).statistic for compound, own in said.items() if compound < "m"]
    assert (len(server.requests), found["compounds"], found["undecided"]) == (192, 12, 12 - len(decided))
    assert 0 < len(decided) < 12 and found["low"] < found["value"] == pytest.approx(sum(decided) / 12)
    assert f"{found['value']:.3f} [" in cli(*command, "--limit", 12).out and len(server.requests) == 192
