"""The paper's two questions: are the answers copied, and are novel compounds harder?"""

import gzip
import html
import json
from pathlib import Path

import pytest

import harness
from harness import load_compounds
from tests.helpers import perfect, poor, write_csv
from tests.reports import unsaved_figures  # noqa: F401
from tests.scripted import reply
from tests.voting import honest, vote

FAMILIAR, NOVEL = load_compounds("starter").items, load_compounds("starter-novel").items
FILLER = "a thing that is made of something else\n" * 7


def answer(item, index=0):
    return f"a {item.meta['head']} that is made of {item.meta['modifier']} pieces"


def corpus(items, write=answer):
    Path("c.txt").write_text(FILLER + "".join(f"We saw {write(item)} there.\n" for item in items))
    return "c.txt"


def overlap(cli, *more):
    found = cli("overlap", *more, "--workers", 1, "--json").json
    return found, {test["question"]: test for test in found["tests"]}


@pytest.mark.parametrize(("task", "items"), [("nci", FAMILIAR), ("ncc", NOVEL)])
@pytest.mark.parametrize("write", [answer, lambda item, *_: f"{item.meta['head']} from {item.meta['modifier']}"])
def test_planted_answers_are_found_and_nothing_else_is(cli, scored, task, items, write):
    scored("m", write, task=task, metrics="none")
    planted, _ = overlap(cli, "m", "--corpus", corpus(items[::2], write))
    assert planted["runs"][0]["parrots"] and planted["conclusion"].startswith("m shows signs of parroting, since c.txt")
    assert f"{len(items[::2])} of its {len(items)} testable answers word for word" in planted["conclusion"]
    clean, _ = overlap(cli, "m", "--corpus", corpus([]))
    assert not clean["runs"][0]["parrots"] and "(7 documents, 266 bytes of text)" in clean["conclusion"]
    assert clean["conclusion"].endswith("the question stays open because this is far less text than a model reads.")


@pytest.mark.parametrize("line", ["{}.", 'It means "{}" here', "x,{},y", "The thing ({}) is common"])
def test_answers_are_found_in_any_case_and_beside_any_punctuation(cli, scored, line):
    def write(item, *_):
        return f"{item.meta['head']}, as got from {item.meta['modifier']}."

    scored("m", write, metrics="none")
    Path("c.txt").write_text("\n".join(line.format(write(item)[:-1].title()) for item in FAMILIAR[::2]))
    assert "15 of its 30 testable" in overlap(cli, "m", "--corpus", "c.txt")[0]["conclusion"]


def test_chinese_answers_are_found_by_character(cli):
    items = load_compounds("starter-zh").items
    write_csv("p.csv", [(item.input, f"用来做{item.input}的东西") for item in items])
    cli("score", "--task", "nci", "--data", "starter-zh", "--predictions", "p.csv", "--metrics", "none", "--name", "m")
    for planted, parrots in ((items[::2], True), ([], False)):
        Path("c.txt").write_text("用来做别的东西。" + "".join(f"这是用来做{item.input}的东西吧。" for item in planted))
        assert overlap(cli, "m", "--corpus", "c.txt")[0]["runs"][0]["parrots"] == parrots


def test_an_answer_without_a_noun_counts_unless_it_is_a_formula(cli, scored):
    scored("own", lambda item, _: f"some other thing{FAMILIAR.index(item)}", metrics="none")
    scored("formula", lambda *_: "I do not know", metrics="none")
    corpus(FAMILIAR[::2], lambda item: f"some other thing{FAMILIAR.index(item)} and I do not know")
    found, _ = overlap(cli, "own", "formula", "--corpus", "c.txt")
    assert [(run["parrots"], run["groups"]["all"]["testable"]) for run in found["runs"]] == [(True, 30), (False, 0)]


def test_too_few_compounds_are_named_as_the_doubt(cli):
    write_csv("d.csv", [("moon soup", "soup made of the moon"), ("dog bed", "bed that dogs use")])
    cli("score", "--task", "nci", "--data", "d.csv", "--predictions", "d.csv", "--metrics", "none", "--name", "m")
    Path("c.txt").write_text("soup made of the moon")
    assert overlap(cli, "m", "--corpus", "c.txt")[0]["conclusion"].endswith("there are too few compounds to be sure.")


def test_right_answers_that_are_copied_are_a_sign_among_many_wrong_ones(cli, scored):
    scored(
        "m",
        lambda item, at: f"{answer(item)} number {at}".replace("made", f"x{at}") if at else answer(item),
        samples=5,
        metrics="none",
    )
    cli("annotate", "create", "m")
    vote(cli, honest)
    found, _ = overlap(cli, "m", "--corpus", corpus(FAMILIAR[::2]))
    assert found["conclusion"].endswith(
        "50% of its right answers' 5-grams about the compound, against 0% of the wrong ones'."
    )


def test_each_search_has_its_own_statement_in_the_methods(cli, scored):
    scored("m", answer, metrics="none")
    for more in ([], ["--normalize"]):
        overlap(cli, "m", "--corpus", corpus([]), *more)
    cli("report", "--output", "site")
    first, second = Path("site/methods.md").read_text().split("For one run, we counted")[1:]
    assert "matched exactly" in first and "7 documents" in second and "punctuation were ignored" in second
    assert Path("site/index.html").read_text().count("Are the answers copied?") == 1


def test_answers_that_are_too_short_do_not_hide_the_copied_ones(cli, scored):
    scored("m", lambda item, _: answer(item) if item in FAMILIAR[:10] else "a thing", metrics="none")
    [run] = overlap(cli, "m", "--corpus", corpus(FAMILIAR[:5]))[0]["runs"]
    assert run["parrots"] and (run["groups"]["all"]["testable"], run["groups"]["all"]["found_verbatim"]) == (10, 50)


def test_generic_hits_stand_apart_and_are_no_parroting(cli, scored):
    scored("m", answer, metrics="none")
    found, tests = overlap(cli, "m", "--corpus", corpus([]))
    everything = found["runs"][0]["groups"]["all"]
    assert (everything["about"]["found"], everything["generic"]["found"]) == (0, 100)
    assert everything["shares"]["3"][">5"] > 30 and tests["model against references"]["difference"] == 0


def test_a_noun_counts_in_any_number_case_and_punctuation(cli):
    write_csv("d.csv", [("field mouse", "Mice, as they are seen"), ("moon soup", "it is the moon's own")])
    cli("score", "--task", "nci", "--data", "d.csv", "--predictions", "d.csv", "--metrics", "none", "--name", "m")
    everything = overlap(cli, "m", "--corpus", corpus([]))[0]["runs"][0]["groups"]["all"]
    assert (everything["about"]["ngrams"], everything["generic"]["ngrams"]) == (3 + 8, 3 + 1)


def test_short_answers_do_not_pass_for_parroting(cli):
    """A short answer has only 3-grams, which are found far more often than the references' longer n-grams."""
    items = [(f"stone{at} wall{at}", f"wall{at} of stone{at}") for at in range(30)]
    write_csv("d.csv", [(name, f"wall{at} that they built of stone{at}") for at, (name, _) in enumerate(items)])
    write_csv("p.csv", [(name, f"the {text}") for name, text in items])
    Path("c.txt").write_text("".join(f"the wall{at} of. wall{at} that they\nthe wall{at} of\n" for at in range(30)))
    cli("score", "--task", "nci", "--data", "d.csv", "--predictions", "p.csv", "--metrics", "none", "--name", "m")
    found, tests = overlap(cli, "m", "--corpus", "c.txt")
    assert (tests["model against references"]["detail"], tests["model against references"]["a"]) == ("4-grams", 0)
    assert not found["runs"][0]["parrots"]


def test_answers_without_ngrams_give_no_verdict(cli, scored):
    scored("m", lambda item, _: "no idea", metrics="none")
    found, tests = overlap(cli, "m", "--corpus", corpus([]))
    assert not tests and "cannot show parroting" in found["conclusion"]


def test_right_against_wrong_counts_each_answer_once_and_counts_ties(cli, scored):
    scored("m", answer, samples=5, metrics="none")
    right, tied = {item.input for item in FAMILIAR[:14]}, FAMILIAR[-1].input
    cli("annotate", "create", "m", "--votes", 2)
    vote(cli, lambda row: ["yes", "no", ""] if row["compound"] == tied else [str(row["compound"] in right)] * 2 + [""])
    found, tests = overlap(cli, "m", "--corpus", corpus(FAMILIAR[:14]))
    [run], test = found["runs"], tests["right against wrong answers"]
    assert run["verdicts"] == {"correct": 14, "incorrect": 15, "tied": 1, "unjudged": 0}
    assert [run["groups"][kind]["texts"] for kind in ("all", "correct", "incorrect")] == [150, 14, 15]
    assert (test["a"], test["compounds_a"], test["compounds_b"]) == (100, 14, 15) and test["p_value"] < 0.001
    assert 50 < test["low"] < test["difference"] <= test["high"] and "people's verdicts" in test["detail"]
    shown = cli("overlap", "m", "--corpus", "c.txt").out
    assert "with 1 tied and 0 not judged" in " ".join(shown.split())
    assert max(map(len, shown.splitlines())) <= 110 and " ".join(shown.split()).endswith(found["conclusion"])


def judge(cli, server, *runs):
    server.script = lambda body: reply("no" if "number" in json.dumps(body["messages"][-1]) else "yes")
    cli("rescore", *runs, "--metrics", "none", "--judge", "strict", "--base-url", server.url)


def test_a_judges_verdicts_are_never_called_peoples(cli, scored, server):
    scored("m", lambda item, index: poor(item, index) if item in FAMILIAR[:9] else answer(item), metrics="none")
    scored("m2", lambda item, _: f"{answer(item)} in number" if item in FAMILIAR[:9] else answer(item), metrics="none")
    judge(cli, server, "m2")
    found, tests = overlap(cli, "m2", "--corpus", corpus(FAMILIAR[9:]))
    assert "model-labelled verdicts of" in tests["right against wrong answers"]["detail"]
    assert found["runs"][0]["verdicts"]["incorrect"] == 9 and "strict" in found["runs"][0]["judged_by"]
    cli("report", "--output", "site")
    assert "m2, judged incorrect by a model" in Path("site/index.html").read_text()


def test_familiar_against_novel_overlap_and_the_score_by_frequency(cli, scored):
    known = FAMILIAR[:15]
    runs = [scored("m", lambda item, at: perfect(item, at) if item in known else answer(item))["run"]]
    runs.append(scored("m", answer, task="ncc", metrics="none")["run"])
    corpus(known, lambda item: f"{item.input} , {item.references[0]}")
    found, tests = overlap(cli, *runs, "--corpus", "c.txt")
    assert tests["familiar against novel compounds"]["b"] == 0 < tests["familiar against novel compounds"]["low"]
    by_count = tests["score on common against rare compounds"]
    assert (by_count["compounds_a"], by_count["compounds_b"]) == (15, 15) and by_count["low"] > 0
    report = cli("report", "--output", "site", "--json").json
    [section] = [each for name, each in report["sections"].items() if name.startswith("overlap")]
    assert (section["conclusion"], section["tests"]) == (found["conclusion"], found["tests"])
    assert found["conclusion"] in html.unescape(Path("site/index.html").read_text().partition("</header>")[0])


@pytest.mark.slow
def test_a_published_models_answers_planted_in_wikipedia(cli, shared):
    cli("import", "nci-generations", "--metrics", "none")
    outputs = harness.load_run(name := "gpt-3.5-turbo/3-shot").outputs
    Path("wiki").mkdir()
    for shard in sorted((shared / "corpora" / "enwiki").iterdir())[:4]:
        Path("wiki", shard.name).symlink_to(shard)
    assert not overlap(cli, name, "--corpus", "wiki")[0]["runs"][0]["parrots"]
    lines = (json.dumps({"text": f"It is {texts[0]} and more."}) for _, texts in outputs[::2])
    Path("wiki/planted.json.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    found, tests = overlap(cli, name, "--corpus", "wiki")
    assert found["runs"][0]["parrots"] and tests["model against references"]["low"] > 20


def both_tasks(scored):
    familiar = scored("m", answer, samples=1, metrics="none")["run"]
    worse = NOVEL[: len(NOVEL) * 3 // 4]
    novel = scored("m", lambda i, at: poor(i, at) if i in worse else answer(i), samples=1, task="ncc", metrics="none")
    return familiar, novel["run"]


def novelty(cli):
    found = cli("report", "--output", "site", "--json").json["sections"]["familiar-against-novel"]
    return found, Path("site/index.html").read_text().partition("</header>")[0]


def test_the_report_says_when_the_tasks_have_no_common_score(cli, scored):
    both_tasks(scored)
    assert not novelty(cli)[0]["tests"] and "This is not tested yet" in Path("site/index.html").read_text()


def test_familiar_against_novel_by_a_judge_equals_compare(cli, scored, server):
    judge(cli, server, *(runs := both_tasks(scored)))
    (found, opening), compared = novelty(cli), cli("compare", *runs, "--json").json["metrics"]["judge"]
    assert all(found["tests"][0][key] == compared[key] for key in ("a", "b", "difference", "low", "high", "p_value"))
    assert f"m is significantly worse on {len(NOVEL)} novel compounds" in opening and "model judge" in opening


@pytest.mark.parametrize("studies", [1, 2])
def test_familiar_against_novel_by_people(cli, scored, studies):
    runs = both_tasks(scored)
    for at, own in enumerate([runs] if studies == 1 else zip(runs)):
        cli("annotate", "create", *own, "--name", f"s{at}")
        vote(cli, honest, f"s{at}")
    found, opening = novelty(cli)
    assert [(test["score"], test["a"], test["significant"]) for test in found["tests"]] == [("human", 100, True)]
    assert ("come from two studies" in opening) == (studies == 2)


def test_a_small_study_does_not_hide_what_the_judge_found(cli, scored, server):
    judge(cli, server, *(runs := both_tasks(scored)))
    cli("annotate", "create", *runs, "--compounds", 3)
    vote(cli, lambda _: ["yes"] * 3)
    tests = novelty(cli)[0]["tests"]
    assert [(test["score"], test["significant"]) for test in tests] == [("human", False), ("judge", True)]


@pytest.mark.slow
def test_a_run_is_paired_with_the_one_most_like_it(cli, ask, server):
    runs = {
        (task, shots): ask("--task", task, "--shots", shots, "--metrics", "none", "--json").json["run"]
        for task, shots in [("nci", 0), ("nci", 2), ("nci", 3), ("ncc", 0), ("ncc", 3)]
    }
    judge(cli, server, *runs.values())
    found, _ = novelty(cli)
    assert "the 2 systems together are" in found["conclusion"] and "Taken one by one" in found["conclusion"]
    pairs = {(test["familiar"], test["novel"]) for test in found["tests"]}
    assert pairs == {(runs["nci", shots], runs["ncc", shots]) for shots in (0, 3)}
