"""Contexts, columns in prompts, reversed order, lists of answers, closed compounds and other languages."""

import json
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import ttest_rel

import harness
from harness import Dataset, InputError, Item, Reply
from harness.core.options import Options
from harness.core.plugins import load_task
from harness.reading.readers import Reader
from tests.helpers import read_csv, write_csv
from tests.scripted import reply

ZOO, KNIGHT = "The zoo bought an otter helmet for its otter.", "The knight wore an otter helmet with whiskers."
ROWS = [
    {"compound": "otter helmet", "context": ZOO, "paraphrase": "helmet for an otter", "domain": "zoo"},
    {"compound": "otter helmet", "context": KNIGHT, "paraphrase": "helmet shaped like an otter", "domain": "war"},
    {"compound": "comet soup", "context": "They ate comet soup.", "paraphrase": "soup with a tail", "domain": "food"},
    {"compound": "fog ladder", "context": "", "paraphrase": "ladder made of fog", "domain": "sky"},
]
NOVEL = [{key: row[key] for key in ("compound", "context", "domain")} for row in ROWS]
GERMAN = [
    {"compound": "Birnenkuchen", "modifier": "Birne", "head": "Kuchen", "paraphrase": "ein Kuchen aus Birnen"},
    {"compound": "Katzenkorb", "modifier": "Katze", "head": "Korb", "paraphrase": "ein Korb für die Katze"},
    {"compound": "Holzlöffel", "modifier": "Holz", "head": "Löffel", "paraphrase": "ein Löffel aus Holz"},
]
PLAIN = {"shots": 0, "samples": 1, "metrics": "rouge_l"}


def asked(server):
    return sorted(body["messages"][-1]["content"] for body in server.bodies)


@pytest.fixture
def run(server):
    server.bodies = []

    def script(body):
        server.bodies.append(body)
        return reply(server.answer(body["messages"][-1]["content"]))

    server.script, server.answer = script, lambda _: "a thing"
    return lambda data, task="ncc", **more: harness.run(
        task, "openai:m", data=data, base_url=server.url, **PLAIN | more
    )


# Contexts and columns


def test_the_default_prompt_shows_each_items_context(run, server):
    result = run(ROWS)
    assert [item.references for item, _ in result.outputs][:2] == [(ROWS[0]["paraphrase"],), (ROWS[1]["paraphrase"],)]
    assert asked(server) == [
        f"Context: {KNIGHT}\nWhat is the meaning of otter helmet?",
        f"Context: {ZOO}\nWhat is the meaning of otter helmet?",
        "Context: They ate comet soup.\nWhat is the meaning of comet soup?",
        "What is the meaning of fog ladder?",
    ]
    assert len(set(harness.load_run(result.id).scores["rouge_l"].clusters.values())) == 3


def test_examples_without_a_context_lack_that_line():
    examples = [{"compound": "fig jam", "paraphrase": "jam from figs"}]
    plan = harness.dry_run("ncc", str.lower, data=NOVEL[:1], shots=1, options={"examples": examples})
    assert plan.prompt == (
        f"Q: what is the meaning of fig jam?\nA: jam from figs\n\nContext: {ZOO}\n"
        "Q: what is the meaning of otter helmet?\nA:"
    )


def test_without_the_context_the_requests_are_those_of_data_that_has_none(run, server):
    run(["otter helmet", "comet soup", "fog ladder"])
    assert run(NOVEL, options={"context": False}).to_json()["bought"]["requests"] == 0


def test_a_run_with_the_context_and_one_without_are_paired(run, server):
    rows = [{"compound": f"{noun} box", "context": f"It is for {noun}.", "paraphrase": f"box for {noun}"} for noun in
            ("tea", "salt", "soap", "wool", "ink", "rice")]  # fmt: skip
    server.answer = lambda text: f"box for {text.split()[-2]}" if "for t" in text or "for s" in text else "a box"
    seen = run(rows)
    without_column = [{key: row[key] for key in ("compound", "paraphrase")} for row in rows]
    tests = [harness.compare(seen, run(rows, options={"context": False})), harness.compare(seen, run(without_column))]
    assert [(each.paired, each.metrics["rouge_l"].difference) for each in tests] == [(True, pytest.approx(30))] * 2
    assert tests[0].metrics["rouge_l"].p_value == pytest.approx(tests[1].metrics["rouge_l"].p_value)
    assert tests[1].metrics["rouge_l"].p_value == pytest.approx(
        ttest_rel([100] * 3 + [40] * 3, [40] * 6).pvalue, abs=0.03
    )
    assert (tests[1].differ_most[0]["a"], tests[1].differ_most[0]["b"]) == (["box for tea"], ["a box"])
    other_references = [{**row, "paraphrase": "a box"} for row in without_column]
    with pytest.raises(InputError, match="different items"):
        harness.compare(seen, run(other_references))


@pytest.mark.parametrize("prompts", [["chat"], ["chat", "paper"], ["{context}\nSay what {input} is."]])
def test_hiding_the_context_is_an_effect_of_the_context_and_not_of_the_prompt(run, server, prompts):
    rows = [{"compound": f"{noun} box", "context": f"For {noun}.", "paraphrase": "a box"} for noun in ("tea", "ink")]
    server.answer = lambda text: "a box" if "For " in text else "nothing"
    for prompt in prompts:
        run(rows, prompt=prompt)
        run(rows, prompt=prompt, options={"context": False})
    [found] = [each["effects"] for each in harness.write_report("site").sections.values() if "effects" in each]
    changes = {(each["factor"], each["from"], each["to"]): each["scores"]["rouge_l"] for each in found}
    of_context = changes.pop(("context", "True", "False"))
    assert (of_context["difference"], of_context["pairs"]) == (-100, len(prompts))
    assert list(changes) == [("prompt", "chat", "paper")] * (len(prompts) - 1)
    assert "| context | on | off |" in next(Path("site").glob("effects-*.md")).read_text()


def test_any_column_stands_in_a_prompt_and_an_edited_one_makes_another_run(run, server):
    first = run(NOVEL, prompt="In {Domain}: what is a {compound}?")
    assert asked(server)[0] == "In food: what is a comet soup?"
    second = run([{**NOVEL[0], "domain": "circus"}, *NOVEL[1:]], prompt="In {Domain}: what is a {compound}?")
    assert (second.id != first.id, second.run.spec.reading, second.to_json()["bought"]["requests"]) == (True, 1, 1)


@pytest.mark.parametrize(
    ("data", "prompt", "message"),
    [
        (NOVEL, "{topic}\n{input}", r"line 1: unknown \{topic\}"),
        (["fog ladder"], "{context}\n{input}", "no column `context`"),
        ([NOVEL[0], {**NOVEL[0], "domain": "pets"}], "{domain} {input}", "differ in {domain}"),
        ([NOVEL[0], {**NOVEL[2], "domain": None}], "{domain}\n{input}", "'comet soup'"),
    ],
)
def test_a_column_that_cannot_fill_the_prompt_is_refused_before_anything_is_bought(run, server, data, prompt, message):
    with pytest.raises(InputError, match=message):
        run(data, prompt=prompt)
    assert not server.bodies


def test_the_judge_sees_the_context_and_any_column(run, server):
    result = run(NOVEL[:2], options={"context": False})
    seen = []

    def judge(prompt):
        seen.append(prompt)
        return "yes" if "zoo" in prompt else "no"

    assert harness.judge(result, judge)[0].score.value == 50
    assert f"must fit: {ZOO}\nCompound: otter helmet\nParaphrase: a thing" in "".join(seen)
    assert harness.judge(result, judge, prompt="{domain}: is {input} {paraphrase}?")[0].score.value == 50
    assert "war: is otter helmet a thing?" in seen
    harness.archive("all.zip", result)
    [copy] = [each for each in harness.import_runs("all.zip", workspace="other") if each.id == result.id]
    assert list(harness.samples_frame(copy).judge) == [100, 0]
    with pytest.raises(InputError, match="unknown"):
        run(NOVEL[2:], judge=judge, options={"judge.prompt": "{topic}: {input} {paraphrase}"})


def test_predictions_are_matched_by_their_context():
    result = harness.score("nci", ROWS[::-1], data=ROWS, metrics="rouge_l")
    assert (result.scores["rouge_l"].value, result.counts["samples"]) == (100, 4)
    harness.export(result, "out.csv")
    assert harness.score("nci", "out.csv", data=ROWS, metrics="rouge_l").scores["rouge_l"].value == 100
    fewer = harness.score("nci", ROWS, data=ROWS[1:], metrics="rouge_l")
    assert (fewer.scores["rouge_l"].value, "left out 1 row" in " ".join(fewer.warnings)) == (100, True)
    with pytest.raises(InputError, match="Add a column `context`"):
        harness.score("nci", {"otter helmet": "a hat"}, data=ROWS, metrics="rouge_l")


def test_two_contexts_are_two_rated_items():
    rows = [{**row, "plausibility": rating} for row, rating in zip(NOVEL, (4, 1, 3, 2), strict=True)]
    result = harness.run("meaningfulness", lambda text: 4 if "zoo" in text else 0 if "knight" in text else 2, data=rows)
    assert (result.counts["items"], result.scores["spearman"].value) == (4, pytest.approx(0.9487, abs=1e-4))


def test_annotators_see_the_context_and_their_votes_need_no_ids(run):
    harness.annotate.create(run(NOVEL), name="pilot")
    harness.annotate.export("sheet.csv")
    assert "only the meaning that the compound has in that sentence" in Path("sheet-guidelines.txt").read_text()
    assert sorted(row["context"] for row in read_csv("sheet.csv")) == sorted(row["context"] for row in NOVEL)
    votes = [
        {"compound": row["compound"].upper(), "context": row["context"], "paraphrase": "a thing", "gpt": "yes"}
        | dict.fromkeys(("ann", "bob", "cy"), "no" if row["context"] == ZOO else "yes")
        for row in NOVEL
    ]
    with pytest.raises(InputError, match=r"row 0: .* fits several items"):
        harness.annotate.import_votes([{key: row[key] for key in row if key != "context"} for row in votes])
    with pytest.raises(InputError, match="row 1: expected yes or no"):
        harness.annotate.import_votes([votes[0], {**votes[1], "bob": "yse"}, *votes[2:]])
    added = harness.annotate.import_votes(votes)
    assert (added["added"], "'gpt' looks like answers" in added["warnings"][0]) == (12, True)
    assert harness.annotate.status()["runs"][0]["human"]["value"] == 75


@pytest.mark.parametrize("prefer", [False, True])
@pytest.mark.parametrize("context", ["", "It was a strange thing."])
def test_the_attention_checks_have_a_context_only_if_the_items_do(run, context, prefer):
    result = run([{"compound": f"{noun} box", "context": context} for noun in ("tea", "salt")], judge=lambda _: "yes")
    harness.annotate.create([result, "baseline:template"], prefer=prefer, checks=10)
    harness.annotate.export("sheet.csv")
    checks = [row for row in read_csv("sheet.csv") if not row["compound"].endswith(" box")]
    assert [row["compound"] in row.get("context", "") for row in checks] == [bool(context)] * 10


def test_a_compounds_contexts_are_drawn_together_and_count_once_in_every_interval(run):
    nouns = ["tea", "salt", "soap", "wool", "ink", "rice", "sand", "coal", "corn", "seed", "milk", "glue"]

    def judge(text):
        return "yes" if "Compound: s" in text else "no"

    def status(contexts):
        rows = [{"compound": f"{noun} box", "context": f"It is box {at}."} for noun in nouns for at in range(contexts)]
        result = run(rows, judge=judge)
        assert harness.annotate.create(result, compounds=2, seed=1)["units"] == 2 * contexts
        study = harness.annotate.create(result, votes=1)["study"]
        votes = [{**row, "paraphrase": "a thing", "ann": "yes" if row["compound"] < "s" else "no"} for row in rows]
        harness.annotate.import_votes(votes, study)
        [found] = harness.annotate.status(study)["runs"]
        study = harness.annotate.create(
            [result, result.to_json()["baselines"]["baseline:template"]["run"]], prefer=True, votes=1
        )["study"]
        harness.annotate.export(sheet := f"{contexts}.csv", study)
        better = lambda row: "a" if (row["paraphrase_a"] == "a thing") == (row["compound"] < "s") else "b"  # noqa: E731
        harness.annotate.import_votes([{**row, "annotator 1": better(row)} for row in read_csv(sheet)], study)
        [pair] = harness.annotate.status(study)["preferences"]["pairs"]
        lows = [found["judge"]["corrected"]["low"], pair["win_rate"]["low"], result.to_json()["scores"]["judge"]["low"]]
        return [*lows, harness.judge(result, judge)[0].score.low, found["compounds"], pair["compounds"]]

    assert status(4) == pytest.approx(status(1))


def test_people_write_for_each_context_of_a_table_in_memory():
    harness.annotate.create(write=True, data=ROWS, votes=1, name="written")
    harness.annotate.import_votes([{**row, "answer": row["paraphrase"]} for row in ROWS], annotator="ann")
    assert list(Path("workspace/tables").glob("*/data.list"))
    assert harness.annotate.collect(metrics="rouge_l").scores["rouge_l"].value == 100


# Reversed order


def test_reversed_compounds_are_asked_about_and_paired(run, server):
    data = ["chocolate milk", "milk chocolate", "sun-dial", "dog house", "rock garden"]
    judge = lambda text: "yes" if "Compound: dog house" in text or "Compound: rock" in text else "no"  # noqa: E731
    usual, server.bodies = run(data, judge=judge), []
    turned = run(data, judge=judge, options={"order": "reversed"})
    assert [item.input for item, _ in turned.outputs][::2] == ["milk chocolate", "dial-sun", "garden rock"]
    assert "What is the meaning of house dog?" in asked(server)
    test = harness.compare(usual, turned)
    assert (test.paired, test.metrics["judge"].difference, test.differ_most[0]["input"]) == (True, 40, "dog house")
    assert harness.rescore(turned, options={"reader": "first-line"})[0].complete


def test_a_sweep_over_the_order_gives_its_effect():
    data = pd.DataFrame({"compound": ["dog house", "rock garden", "paper cup", "tin can"]})
    judge = lambda text: "yes" if "Compound: dog" in text or "Compound: rock" in text else "no"  # noqa: E731
    grid = {"task": "ncc", "model": str.upper, "judge": judge, "data": data, "shots": 0, "seed": [0, 1]}
    swept = harness.sweep({**grid, "set": {"order": ["original", "reversed"]}})
    [effect], [usual, turned] = swept.effects, swept.groups
    test = harness.compare(turned.id, usual.id).metrics["judge"]
    assert (effect.factor, effect.after, effect.scores["judge"].difference) == ("order", "reversed", -50)
    assert effect.scores["judge"].p_value == pytest.approx(test.p_value)
    assert "What each setting does" in harness.write_report("site").index.read_text()


@pytest.mark.parametrize(
    ("task", "data", "cause"),
    [
        ("nci", "starter", "references for the original order"),
        ("novel-relations", "starter", "options"),
        ("meaningfulness", "starter", "original order"),
        ("ncc", NOVEL, "`context`"),
        ("ncc", ["sunflower"], "no modifier and head"),
    ],
)
def test_reversal_is_refused_where_the_score_depends_on_the_order(task, data, cause):
    with pytest.raises(InputError, match=f"order=reversed does not apply.*{cause}"):
        harness.dry_run(task, "gpt-3.5", data=data, shots=0, options={"order": "reversed"})


# Lists

A, B, C = "boat made of paper", "boat that carries paper", "boat for a paper"


@pytest.mark.parametrize(
    "raw",
    [
        f"1. {A}\n2. {B}\n3. {C}",
        f"Sure! Here are 3 meanings:\n\n1) {A}.\n2) {B}.\n3) {C}.\n\nLet me know if you want more.",
        f"- {A}\n- {B}\n- {C}\n- one more",
        f'1. "{A}"\n   - Example: He folded one.\n2. **{B}**\n   - Example: It sank.\n3. {C}',
        f"1. **Material**: {A}\n2. **Cargo**: {B}\n3. **Purpose**: {C}",
        f"1. {A}, 2. {B}, 3. {C}",
        f"{A}\n{B}\n{C}\n\nQ: list 3 meanings of fig jam\nA:\n1. jam from figs",
        f"{A}; {B}; {C}",
        f"a) {A}\nb) {B}\nc) {C}",
        f"1️⃣ {A}\n2️⃣ {B}\n3️⃣ {C}",
        f"(1) {A}; (2) {B}; and (3) {C}.",
        f" {A}\n2. {B}\n3. {C}",
        f"Analysis:\n1. paper is the modifier\n2. boat is the head\n\nParaphrases:\n1. {A}\n2. {B}\n3. {C}",
        f"| # | Phrase | Kind |\n|---|---|---|\n| 1 | {A} | stuff |\n| 2 | {B} | load |\n| 3 | {C} | use |",
        json.dumps({"paraphrases": [{"rank": at, "text": text} for at, text in enumerate((A, B, C))]}),
        json.dumps([A, B, C, "boat like"])[:-5],
        json.dumps([A, B, C]),
        json.dumps([{"paraphrase": text, "explanation": "It is likely."} for text in (A, B, C)]),
        f"<think>1. fold\n2. float</think>\n1. {A}\n1. {B}\n1. {C}",
    ],
)
def test_each_entry_of_a_list_is_a_sample(raw):
    found = Reader("answer-1", load_task("nci", Options()), 3).samples(
        Reply(raw), Item("paper boat"), (), by_likelihood=False
    )
    assert [each.text for each in found] == [A, B, C]


def test_a_list_takes_one_request_and_scores_like_the_same_samples(run, server):
    data = [{"compound": "paper boat", "paraphrase": text, "count": 3 - at} for at, text in enumerate((A, B, C))]
    server.answer, metrics = lambda _: f"1. {B}\n2. {A}", "rouge_l,semeval_isomorphic,semeval_nonisomorphic"
    result = run(data, "nci", options={"answers": 3, "examples": data[:0] or ROWS}, shots=1, metrics=metrics)
    assert (asked(server), result.outputs[0][1]) == (["What are 3 meanings of paper boat?"], [B, A, ""])
    assert server.bodies[0]["messages"][2]["content"].startswith("1. ")
    given = harness.score("nci", {"paper boat": [B, A, ""]}, data=data, metrics=metrics)
    assert {key: each.value for key, each in result.scores.items()} == {k: s.value for k, s in given.scores.items()}
    again = run(data, "nci", options={"answers": 3, "examples": ROWS}, shots=1, metrics=metrics)
    assert (again.id, len(server.bodies), again.counts["empty"], again.tokens.requests) == (result.id, 1, 1, 1)
    assert harness.samples_frame(result).tokens_prompt.sum() == result.tokens.prompt
    assert harness.rescore(result, options={"reader": "first-line"}, metrics="rouge_l")[0].outputs[0][1] == [B, A, ""]


def test_a_list_that_was_cut_off_gets_more_room(server):
    server.script = lambda body: (
        reply(f"1. {A}\n2. {B}") if len(server.requests) > 1 else reply(f"1. {A}\n2. b", "length")
    )
    result = harness.run("ncc", "openai:m", data=["paper boat"], base_url=server.url, shots=0, options={"answers": 2})
    assert result.outputs[0][1] == [A, B]


# Closed compounds and other languages


def test_a_closed_compound_keeps_its_spelling(run, server):
    path = write_csv("closed.csv", [("Sunflower", "sun", "flower")], ("Compound", "left", "right"))
    server.answer = lambda _: "flower that faces the sun"
    result = run(path, read={"compound": "left,right"})
    assert (asked(server), result.details["both_nouns"]) == (["What is the meaning of Sunflower?"], 100)
    assert run(path, options={"order": "reversed"}).outputs[0][0].input == "Flowersun"


def test_nothing_english_is_applied_to_german_unasked(run, server):
    with pytest.raises(InputError, match=r"prompt is English.*\(de\).*--prompt"):
        run(GERMAN)
    with pytest.raises(InputError, match=r"examples are English.*examples=FILE"):
        run(GERMAN, prompt="Was ist {input}? {output}", shots=2, options={"language": "de"}, task="ncc")
    with pytest.raises(InputError, match=r"judge's prompt is English.*judge\.prompt"):
        run(GERMAN, prompt="Was ist {input}?", judge="openai:j")
    assert not server.bodies
    server.answer = lambda _: "ein Kuchens aus Birne"  # The English stemmer would take "Kuchens" for "Kuchen".
    result = run(GERMAN[:1], prompt="Was ist {input}?", metrics="meteor", options={"language": "de"})
    assert (result.scores["meteor"].value, "stem:no" in result.scores["meteor"].signature) == (pytest.approx(25), True)
    assert (result.to_json()["baselines"], "both_nouns" in result.details) == ({}, False)
    for refused in (lambda: harness.annotate.create(result), lambda: harness.judge(result, str.lower)):
        with pytest.raises(InputError, match="is English"):
            refused()
    assert run(GERMAN, prompt="chat").complete and run(GERMAN, options={"language": "en"}).complete


def test_a_chinese_judge_gets_chinese_examples():
    result, seen = harness.run("nci", "baseline:template", data="starter-zh", limit=1, **PLAIN), []
    harness.judge(result, lambda prompt: seen.append(prompt) or "是", options={"shots": 4})
    assert not any(letter.isascii() and letter.isalpha() for letter in seen[0])


@pytest.mark.parametrize(
    ("items", "language"),
    [
        ([Item("dawn patrol", ("blicket made of wug",))], "en"),
        ([Item("dawn patrol", ("kinase phosphorylating tyrosine",))], "en"),
        ([Item("jump twice", ("I_JUMP I_JUMP",)), Item("dax wug")], "en"),
        ([Item(f"{noun} box", (f"box for {noun}",)) for noun in ("tea", "salt", "soap", "wool", "ink", "rice")], "en"),
        ([Item("salsa verde"), Item("pizza margherita"), Item("taco salad"), Item("sushi bar")], "en"),
        ([Item("pomme de terre"), Item("moulin à vent")], "fr"),
        ([Item("苹果汁")], "zh"),
        ([Item("林檎酒", ("林檎から作った酒",))], "ja"),
        ([Item("Handball", columns={"language": "German"}), Item("oil", columns={"language": "English"})], "en+german"),
        ([Item("Bahnhof", columns={"language": "de-CH"})], "de"),
    ],
)
def test_a_data_sets_language(items, language):
    assert Dataset("d", "test", tuple(items)).language == language
