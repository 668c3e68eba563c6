"""A plugin that asks for numbers: the manual's example, its reader, and scorers with other aggregators than a mean."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import rankdata, spearmanr
from sklearn.metrics import f1_score

import harness
from harness import Dataset, Item, Options, Reply, Scorer
from harness.metrics.scorer import prepare
from harness.reading.readers import Reader
from tests.helpers import ROOT, write_csv
from tests.scripted import question, reply

EXAMPLE = re.search(r"```python\n# sense.py\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)[1]
GOOD = dict(zip(re.findall(r'"(\w+ \w+)": \d', EXAMPLE), [5, 5, 4, 5, 4, 3, 2, 1, 2, 1], strict=True))
POOR = dict(zip(GOOD, [2, 1, 4, 2, 3, 3, 5, 2, 4, 5], strict=True))


@pytest.fixture
def rate(cli, server):
    Path("sense.py").write_text(EXAMPLE)

    def run(name, answers, *more, task="sense.py", code=0):
        def script(body):
            [answer] = [answer for compound, answer in answers.items() if compound in question(body)]
            return reply(answer if isinstance(answer, str) else f"On a scale of 1 to 5, I'd say **{answer}**.")

        server.script = script
        model = ("--model", f"openai:{name}", "--base-url", server.url, "--name", name)
        return cli("run", "--task", task, *model, "--json", *more, code=code)

    return run


def ratings():
    return list(runpy.run_path("sense.py")["RATINGS"].values())


def test_the_manuals_rating_task_is_scored_compared_and_reported_without_its_file(rate, cli):
    good, poor = (rate(*each).json["scores"]["spearman"] for each in (("good", GOOD), ("poor", POOR)))
    assert good["value"] == pytest.approx(spearmanr(list(GOOD.values()), ratings()).statistic)
    assert poor["value"] == pytest.approx(spearmanr(list(POOR.values()), ratings()).statistic)
    assert 0 < good["low"] < good["value"] < good["high"] <= 1 and good["unanswered"] == 0
    Path("sense.py").unlink()
    gap = cli("compare", "good", "poor", "--json").json["metrics"]["spearman"]
    assert gap["difference"] == pytest.approx(good["value"] - poor["value"]) and gap["p_value"] < 0.05
    cli("report", "--output", "site")
    page = Path("site/index.html").read_text()
    assert "How well the answers order the compounds" in page and f"{good['value']:.3f}" in page
    assert "expected:  " in cli("show", "poor", "--worst", 1).out
    assert "reader number" not in cli("list").out + cli("show", "good").out


def test_a_baseline_is_not_labelled_with_the_reader_that_its_task_names(rate, cli):
    cli("run", "--task", "sense.py", "--model", "baseline:template")
    listing = cli("list").out
    assert "baseline:template" in listing and "reader number" not in listing


def test_a_model_cannot_gain_by_refusing_the_items_that_it_gets_wrong(rate):
    wrong = GOOD | {"olive oil": 1, "idea gravel": 5}
    refusing = rate("refusing", GOOD | dict.fromkeys(("olive oil", "idea gravel"), "I cannot rate that.")).json
    assert refusing["scores"]["spearman"]["unanswered"] == 2
    assert refusing["scores"]["spearman"]["value"] <= rate("wrong", wrong).json["scores"]["spearman"]["value"]


def test_a_model_cannot_gain_by_refusing_its_worse_sample():
    def score(second):
        rows = [
            *GOOD.items(),
            *((compound, second if compound == "olive oil" else own) for compound, own in GOOD.items()),
        ]
        return harness.score("sense.py", write_csv("mine.csv", rows, ("compound", "rating"))).scores["spearman"]

    Path("sense.py").write_text(EXAMPLE)
    assert score("I cannot say.").value < score(1).value < score(5).value
    assert score("I cannot say.").counts == {"unanswered": 1}


def test_a_report_tests_against_the_newest_answers_of_a_tasks_own_baseline(rate, cli):
    for rule in ("len(item.input)", "-len(item.input)"):
        own = f'    baselines, own_baselines = ("baseline:size",), {{"size": lambda item: {rule}}}\n'
        Path("sense.py").write_text(EXAMPLE.replace("    samples = 1\n", f"    samples = 1\n{own}"))
        run = rate("good", GOOD).json
    [board] = cli("report", "--output", "site", "--json").json["tables"]
    gap = run["scores"]["spearman"]["value"] - run["baselines"]["baseline:size"]["scores"]["spearman"]["value"]
    assert board["rows"][0]["against_baseline"]["spearman"]["difference"] == pytest.approx(gap)


def test_ratings_in_a_file_are_read_as_numbers(rate, cli):
    cells = [f"{answer},0" for answer in GOOD.values()]
    rows = zip(GOOD, ["Rating: 5", *cells[1:]], strict=True)
    Path("mine.csv").write_text("compound;rating\n" + "".join(f"{compound};{cell}\n" for compound, cell in rows))
    scores = cli("score", "--task", "sense.py", "--predictions", "mine.csv", "--json").json["scores"]
    assert scores == rate("good", GOOD).json["scores"]


def test_one_text_is_one_reference():
    assert Item("big", "small") == Item("big", ("small",))


def test_no_answer_scores_below_a_blank():
    right, answers = [5, 4.9, 4.5, 4.4, 3.8, 2.9, 2.2, 1.9, 1.5, 1.1], [3, 3, 3, 3, 2, 2, 2, 1, 1, 1]
    for at in range(len(right)):
        blank, *given = (
            scored("spearman", [*answers[:at], own, *answers[at + 1 :]], right) for own in ("", 0, 1, 2, 3, 5)
        )
        assert blank.value <= min(each.value for each in given) + 1e-12


def test_answers_that_never_vary_are_kept_and_give_no_score(rate):
    run = rate("flat", dict.fromkeys(GOOD, 3)).json
    assert run["complete"] and run["scores"] == {} and "spearman is undefined" in " ".join(run["warnings"])


def test_a_tasks_own_scorer_and_reader_serve_a_rescore(rate, cli, server):
    own = '    readers = {"last": lambda reply, item: reply.strip("*.")[-1], "first": lambda reply, item: reply[14]}\n'
    Path("sense.py").write_text(EXAMPLE.replace("    samples = 1\n", f"    samples = 1\n{own}"))
    assert rate("good", GOOD, "--metrics", "none", "--set", "reader=last").json["scores"] == {}
    [run] = cli("rescore", "good", "--json").json["runs"]
    assert run["scores"]["spearman"]["value"] > 0.8 and run["settings"]["reader"] == "last"
    [other] = cli("rescore", "good", "--set", "reader=first", "--json").json["runs"]
    assert other["run"] != run["run"] and other["scores"] == {} and len(server.requests) == len(GOOD)
    assert "number, last, first" in cli("rescore", "good", "--set", "reader=lost", code=2).err


def test_a_task_may_be_a_folder_and_a_co_author_never_runs_it_unasked(rate, cli):
    Path("mine").mkdir()
    Path("mine/method.py").write_text(EXAMPLE)
    Path("mine/__init__.py").write_text("from .method import TASK\n")
    run = rate("good", GOOD, task="mine/").json
    assert run["run"] == rate("good", GOOD).json["run"]
    cli("archive", "--output", "runs.zip")
    cli("import", "runs.zip", "--workspace", "theirs")
    theirs = ("rescore", "good", "--metrics", "spearman", "--workspace", "theirs", "--json")
    assert "never run unasked" in cli(*theirs, code=2).err
    assert "could check nothing" in cli("rescore", "good", "--verify", "--workspace", "theirs", code=2).err
    assert cli(*theirs, "--task", "mine").json["runs"][0]["scores"] == run["scores"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('aggregator = "spearman"', 'aggregator = "pearson"', "choose from mean, spearman"),
        ('aggregator = "spearman"', 'aggregator = "partial_spearman"', "must be a pair of numbers"),
        ("def expected", "def other", "must define `expected(item)`"),
        ('name = "spearman"', 'name = "meteor"', "'meteor' is taken"),
        ('"number", (1, 5)', '"numbers", (1, 5)', "choose from answer-1"),
        ("samples = 1", 'baselines, own_baselines = ("size",), {"size": str}', "as 'baseline:size'"),
        ("samples = 1", 'samples, cluster = 1, "famly"', "no item has that key"),
        ("(Correlation,)", "(Correlation)", "needs a comma"),
        ("(1, 5)", "(5, 1)", "the lowest answer and then"),
        ("return Dataset.of(", "return (", "must return a Dataset"),
        ('AboutScore("Spearman"', "AboutScore(3", "must hold texts"),
    ],
)
def test_a_faulty_plugin_is_refused_before_anything_is_bought(rate, server, old, new, message):
    Path("sense.py").write_text(EXAMPLE.replace(old, new))
    assert message in rate("good", GOOD, code=2).err and not server.requests


def test_a_plugins_bibtex_reaches_the_methods_as_text(rate, cli):
    entry = r"@article{s04, author={Sp{\"e}arman, C.}, title={Proof \input{secret} & more}, year=1904, journal={AJP}}"
    Path("sense.py").write_text(EXAMPLE.replace('from -1 to 1."', f'from -1 to 1.", {entry!r}'))
    rate("good", GOOD)
    cli("report", "--output", "site")
    [bibliography], [methods] = Path("site").rglob("*.bib"), Path("site").rglob("methods.tex")
    assert r"\citep{nch:s04}" in methods.read_text() and "@article{nch:s04," in bibliography.read_text()
    assert r"\input" not in bibliography.read_text()


def test_a_citation_may_be_words_or_bibtex_and_the_methods_explain_the_score(rate, cli):
    task = EXAMPLE.replace('items="compounds"', 'citation="@book{g13, author={Graves, W.}, title={Sense}, year=2013}"')
    Path("sense.py").write_text(task.replace('from -1 to 1."', 'from -1 to 1.", "Spearman 1904, Association (AJP)"'))
    rate("good", GOOD)
    rate("shy", POOR | {"olive oil": "No idea."})
    cli("report", "--output", "site")
    methods = Path("site/methods.md").read_text()
    assert all(part in methods for part in ("Graves 2013", "(Spearman 1904)", "How well the", "the worst answer"))


def scored(aggregator, answers, right):
    class Given(Scorer):
        name, signature = "given", "given"

        def score(self, item, outputs):
            return list(outputs)

        def expected(self, item):
            return item.meta["right"]

    items = [Item(str(at), meta={"right": each}) for at, each in enumerate(right)]
    (scorer := Given(Options())).aggregator = aggregator
    prepare(scorer, Dataset("d", "test", tuple(items)))
    return scorer.score_run([(item, [str(answer)]) for item, answer in zip(items, answers, strict=True)])["given"]


def test_partial_spearman_is_the_correlation_of_the_ranks_residuals():
    rng = np.random.default_rng(0)
    count = rng.integers(0, 9, 200)
    rating = count + rng.normal(size=200) * 3
    answer = np.round(count + 0.3 * rating + rng.normal(size=200) * 2)
    given = rankdata(count)
    residuals = [rankdata(x) - np.polyval(np.polyfit(given, rankdata(x), 1), given) for x in (answer, rating)]
    right = np.column_stack([rating, count]).tolist()
    score = scored("partial_spearman", answer, right)
    assert score.value == pytest.approx(np.corrcoef(*residuals)[0, 1]) and 0 < score.low < score.value < score.high
    assert scored("partial_spearman", count, right).value == 0


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_f1_over_labels_equals_scikit_learns(average):
    answers, right = np.random.default_rng(0).choice(["a", "b", "c"], (2, 60), p=[0.6, 0.3, 0.1]).tolist()
    assert scored(f"{average}_f1", answers, right).value == pytest.approx(f1_score(right, answers, average=average))


class Rating(harness.Task):
    name, scale = "rating", (0, 5)

    def load(self, data, split):
        raise NotImplementedError


NUMBERS = {
    "4": "4",
    " 3.5\n": "3.5",
    "3,5": "3.5",
    "**4**": "4",
    "4.": "4",
    "４": "4",
    "Four.": "4",
    "Rating: 2/5": "2",
    "**Rating: 2**\n\nIt has 3 readings.": "2",
    "I'd rate it a 2 out of 5.": "2",
    "I would give it a four out of five.": "4",
    "On a scale of 0 to 5, I would give “catch 22” a 1.": "1",
    "On a scale from 0 (nonsense) to 5 (complete sense), this is a 3.": "3",
    "On a 5-point scale, where 5 is the best, I'd say 2.": "2",
    "4 - one could picture it at once": "4",
    "0 (it makes no sense)": "0",
    "1. It is grammatical.\n2. It is rare.\n\nFinal answer: 4": "4",
    "0 = nonsense\n5 = perfect\n\nMy choice is 3": "3",
    "No one would say this. Score: 1": "1",
    "It was coined in the 1960s, by 2 writers. I rate it 5.": "5",
    '{"reasoning": "It has 2 senses", "rating": 4}': "4",
    "<think>Maybe 2, or 5.</think>3": "3",
    "<answer>2</answer> since 4 would be too high": "2",
    "3\nQ: brick wall\nA: 5": "3",
    "我给4分（满分5分）。": "4",
    "评分：4": "4",
    "3 or 4": "3.5",
    "1 - two unrelated nouns": "1",
    "2 – five people might guess at it": "2",
    "0,750": "0.75",
    "Sense: 2\nConfidence: 5/5": "2",
    "Confidence: 4/5\nPlausibility: 2": "2",
    "This makes little sense (2). To earn a rating of 5 it would have to be lexicalised.": "2",
    "3 out of 5 speakers would get it, so 4.": "4",
    "Three and a half out of five": "3.5",
    "4½": "4.5",
    "3 1/2": "3.5",
    "I can't give 1 number for this, since it depends on the context.": "",
    "Could you clarify which of the 2 meanings you intend?": "",
    "The phrase has 2 words and is hard to judge.": "",
    '{"rating": null, "reason": "has 2 readings"}': "",
    "Rating: 4 (out of 10)": "",
    "On a scale of 1 to 10, I'd say 4.": "",
    "I'd rate this as **1 out of 5**. A score of 5 would need an established meaning.": "1",
    "I'd rate it a **2**.\n\nIf you mean a game, it would be closer to a **4** or **5**.": "2",
    "It's a 4.\n\nWould you like me to rate 3 more compounds?": "4",
    "**2** (confidence: 4/5)": "2",
    "I'd say 2, though in a poem it might score 4/5.": "2",
    '"Olive oil" would be a 5. "Catch 22" is more like a 2.': "2",
    "Somewhere between 2 and 3, but closer to 3.": "3",
    "4. It is easy.\n\nReasons:\n1. The head is concrete.\n2. The relation is common.": "4",
    "It's not a 5, but it's not a 1 either. I'd say 3.": "3",
    "Rating: 2\n\nWait, it's a real term. Revised rating: 5": "5",
    "Smith (2019) uses it. I'd say 4.": "4",
    "A solid 4 — 1 point off for ambiguity.": "4",
    'Unlike "olive oil", which would be a 5, it is hard to picture. I\'d rate it 1.': "1",
    "Closer to 0 than to 1.": "0",
    "3. Actually, wait, it's a common term. 4.": "4",
    "These two words don't go together. Zero.": "0",
    "I'm Assistant 3, and I'd rather not rate this one.": "",
    "It makes sense.": "",
    "No one says that.": "",
    "Please rate from 0 to 5.": "",
    "8/10": "",
    "4/10": "",
    "-1": "",
    "I'm sorry, but I can't rate this on a 0-5 scale.": "",
}


@pytest.mark.parametrize(("text", "number"), NUMBERS.items())
def test_a_rating_is_read_as_chat_models_write_it(text, number):
    assert Reader("number", Rating(Options())).read(Reply(text), Item("catch 22")).text == number


def test_two_negative_ratings_give_their_mean():
    (task := Rating(Options())).scale = (-3, 3)
    assert Reader("number", task).read(Reply("-2 or -1"), Item("catch 22")).text == "-1.5"


@pytest.mark.parametrize(
    ("text", "outcome"),
    [("3", "truncated"), ("3.", "truncated"), ("3. It is", "ok"), ("It has 2 senses, and", "truncated")],
)
def test_a_number_at_the_end_of_a_cut_reply_may_be_unfinished(text, outcome):
    assert Reader("number", Rating(Options())).read(Reply(text, "length"), Item("a b")).outcome == outcome


def test_a_guess_between_numbers_is_marked():
    read = Reader("number", Rating(Options())).read
    assert read(Reply("It could be 2, though some would put it at 4"), Item("a b")).suspect
    assert read(Reply("3 or 4"), Item("a b")).suspect and not read(Reply("Rating: 2. Not 4."), Item("a b")).suspect
