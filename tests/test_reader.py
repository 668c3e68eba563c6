"""The reader answer-1, on replies that a model wrote for these tests, and on real ones where the data is present."""

import json
from collections import Counter
from functools import cache

import openpyxl
import pytest
from hypothesis import given, settings, strategies as st

from harness import Item, Options, Reply, load_compounds
from harness.core.plugins import load_task
from harness.reading.lines import first_line
from harness.reading.paraphrases import is_complete
from harness.reading.readers import Reader, Reading, read_verdict

P = "oil that is pressed from olives"
OPTIONS = ["box for wood", "box made of wood", "box that is not in wood", *(f"box number {n}" for n in range(6))]


@cache
def reader_of(task):
    return Reader("answer-1", load_task(task, Options()))


def read(raw, finish="stop", compound="olive oil", task="nci", choices=()):
    return reader_of(task).read(Reply(raw, finish), Item(compound), choices)


SURE = [
    *(f"```\n{P}\n```", f"```text\n{P}\n```", f"```{P}```", f"`{P}`", f"~~~\n{P}\n~~~", f"    {P}", f"> {P}"),
    *(f"**Paraphrase:**\n{P}", f"**Paraphrase**: {P}", f"**Paraphrase: {P}**", f"Paraphrase\n\n{P}", f"# {P}"),
    *(f"## Olive oil\n\n{P}", f"### Meaning\n{P}.", f"**Olive Oil**\n\n{P}", f"# What it comes to\n\n{P}"),
    *(f'{{\n  "paraphrase": "{P}"\n}}', f'```json\n{{"compound": "olive oil", "meaning": "{P}."}}\n```', f'["{P}"]'),
    *(f'{{"reasoning": "Olives give oil.", "answer": "{P}"}}', f"{{'answer': '{P}',}}", f'{{"olive oil": "{P}"}}'),
    *(f'Here you go: {{"result": {{"text": "{P}"}}}}', f"<answer>{P}</answer>", f"$\\boxed{{\\text{{{P}}}}}$"),
    *(f"Sure! Happy to help.\n\n{P}", f"Sure, {P}.", f"Certainly! {P}", f"Great question!\n\n{P}\n\nHope that helps!"),
    *(f"Here is a short paraphrase:\n\n{P}", f'Of course. Here\'s one: "{P}"', f"That's a fun one.\n{P}"),
    *(f"Answer: {P}", f"A: {P}", f"1. {P}", f"- {P}", f"• {P}", f"(1) {P}", f"Final answer: **{P}**.", f"{P} 🫒"),
    *(f"**{P}**", f"*{P}*", f"_{P}_", f'"{P}"', f"“{P}.”", f"'{P}'.", f'**"{P}"**', f"<b>{P}</b>", f"{P} (6 words)"),
    *(f'An "olive oil" is {P}.', f"Olive oil means {P}", f"**Olive oil** refers to **{P}**.", f"olive oil = {P}"),
    *(f"olive oil: {P}", f"Olive oil – {P}", f'The compound "olive oil" most likely means "{P}."', f"It means {P}."),
    *(f'"Olive oil" can be paraphrased as: {P}', f"The meaning of olive oil is {P}.", f"I'd say {P}."),
    *(f'"Olive oil" is a compound noun that refers to {P}.', f'A natural way to put it would be "{P}".'),
    *(f"**{P}** — the first noun names the source.", f"{P}\n\nExplanation: olives are the source. It is common."),
    *(f"{P}\n\nThis is because olives are its source.", f"The head is oil. Olives are its source.\n\nAnswer: {P}"),
    *(f"Compound: olive oil\nParaphrase: {P}", f"| Compound | Meaning |\n|---|---|\n| olive oil | {P} |"),
    *(f" {P}\n\nQ: what is the meaning of dog bed?\nA: bed", f"{P}\n\nCompound: dog bed\nParaphrase: bed for dogs"),
    *(f"Q: what is the meaning of olive oil?\nA: {P}", f"{P}<|im_end|>\n<|im_start|>user", f"{P}\r\n"),
    *(
        f"[THINK]Answer: no[/THINK]{P}",
        f"<thought>a\nb</thought>\n{P}",
        f"<Thinking>a</Thinking>{P}",
        f"a\n</think>{P}",
    ),
    *(f"analysisWe need a phrase.assistantfinal{P}", f"{P}\n<reasoning>It is the source.</reasoning>"),
    f"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>{P}<|return|>",
    f"Here is my thought process:\nOlives are fruit.\nHere is my response:\n{P}",
    f"Sorry for the confusion! Olive oil is {P}.",
    *(f"{P} (Note: I left out the stop.)", f"{P} [1][2]", f"{P} — let me know if you need more", f"assistant\n\n{P}"),
    *(f"When people say olive oil, they mean {P}.", f"<details><summary>Hm</summary>oil</details>\n{P}"),
    f"| Field | Value |\n|---|---|\n| Head | oil |\n| Meaning | {P} |",
    f"* **Olive:** a fruit\n* **Oil:** a fat\n\nTherefore, olive oil is **{P}**.",
]
GUESSED = [
    f"Olive oil can mean a few things.\n\n1. {P}\n2. oil for olives",
    f"There are two readings:\n- **Source:** {P}\n- **Purpose:** oil for olives",
    f'{{"paraphrases": ["{P}", "oil for olives"]}}',
    f"Olive oil is {P}. It is used in cooking.",
    f"Easy enough.\n\n{P}",
    f"{P}\noil for olives",
    f"oil for olives\n\nWait, that is wrong. Let me correct that:\n\n{P}",
    f"Thinking Process:\n\n1. **Draft:** oil of olive\n2. **Check:** no full stop.\n\n{P}",
]


@pytest.mark.parametrize("raw", SURE)
def test_a_wrapped_paraphrase_reads_as_the_bare_one(raw):
    assert read(raw) == Reading(P, "ok")


@pytest.mark.parametrize("raw", GUESSED)
def test_a_guess_says_so(raw):
    found = read(raw)
    assert (found.text, found.outcome, bool(found.suspect)) == (P, "ok", True)


@pytest.mark.parametrize(
    ("compound", "text"),
    [
        *(("olive oil", text) for text in ("An oil of olives", "the oil of olives", "olive oil", "oil from <noun1>")),
        *(("olive oil", text) for text in ("oil from one fruit: the olive", "2*3*4 olives & oil", "oil, fat, etc.")),
        ("olive oil", "'extra' oil from 'olives'"),
        ("olive oil", "oil of olives (from Italy: pressed cold)"),
        ("data analysis", "analysis of data"),
        ("final exam", "final test of a course"),
        ("answer sheet", "sheet for the answer to a question"),
        ("car park", "a place where you can leave a car"),
        ("tin can", "can made of tin"),
        ("army base", "base of the U.S. Army"),
        ("apology letter", "letter that says I can't help it"),
        ("lunch break", "break at 12:30 for lunch"),
        ("咖啡杯", "用来喝咖啡的杯子"),
    ],
)
def test_a_plain_answer_is_left_alone(compound, text):
    assert read(text, compound=compound) == Reading(text, "ok")


def test_a_sentence_whose_subject_is_needed_is_kept_whole():
    assert read("Olive oil is made from olives.").text == "Olive oil is made from olives"


@pytest.mark.parametrize(
    "raw",
    ["**答案：**用来喝咖啡的杯子。", "好的！\n\n“咖啡杯”的意思是用来喝咖啡的杯子。", "咖啡杯是指“用来喝咖啡的杯子”。"],
)
def test_chinese(raw):
    assert read(raw, compound="咖啡杯") == Reading("用来喝咖啡的杯子", "ok")


@pytest.mark.parametrize(
    "raw",
    [
        "I'm sorry, but I can't help with that.",
        "I’m unable to assist with this request. Please ask something else.",
        "**I cannot provide that.**\n\nStay safe.",
        "I apologize, but you have not given me a compound. Could you give one?",
        "As an AI, I must decline.",
        "抱歉，我无法回答这个问题。",
    ],
)
def test_a_refusal_in_words(raw):
    assert read(raw) == Reading("", "refused")


@pytest.mark.parametrize(
    "raw",
    [
        "Okay, the user asks about olive oil.\n\nIt is made",
        "We need to paraphrase. Oil from olives",
        "Olive oil is a kind of oil. But wait, maybe it is for",
        "The compound has two nouns. The second is the head, so it is a kind of",
        "Olive oil. Hmm, that could be\noil",
        "<thinking>Answer: oil\n",
        "analysisThe phrase is",
        "<|channel|>analysis<|message|>oil\n",
        "Sure! Here is",
        "To determine the meaning of olive oil, we first need to",
        "## Olive oil\n\n**Head noun:** oil\n**Modifier:** ol",
        "```json\n{",
    ],
)
def test_a_reply_cut_before_its_answer_is_truncated_and_empty(raw):
    found = read(raw, "length")
    assert (found.text, found.outcome) == ("", "truncated")


def test_a_cut_matters_only_inside_the_answer():
    assert read("oil that is", "length") == Reading("oil that is", "truncated")
    assert read('{"answer": "oil that is', "length") == Reading("oil that is", "truncated")
    assert read(f"{P}\n\nLet me explain why", "length") == Reading(P, "ok")


KNOWN = [(item.input, text) for item in load_compounds("starter").items for text in item.references]
THOUGHTS = ["{}", "<think>\nAnswer: no.\n\nQ: x\n</think>\n\n{}", "[THINK]hm[/THINK]{}", "analysisHm.assistantfinal{}"]
LEAD_INS = ["", "Sure! Happy to help.\n\n", "Here is one paraphrase:\n\n", "## Answer\n\n", "# X\n", "Okay.\n"]
MARKS = ["{}", "{}.", "**{}**", "*{}*.", '"{}"', "“{}.”", "`{}`"]
LABELS = ["{}", "Answer: {}", "**Paraphrase:** {}", 'A "X" is {}', "X means {}", "X: {}", "Meaning:\n{}"]
BLOCKS = ["{}", "1. {}", "- {}", "> {}", "```\n{}\n```", "<answer>{}</answer>", "JSON"]
ENDINGS = ["", "\n", "\n\nLet me know if you need more!", "\n\n*Note: other readings exist.*"]


@settings(max_examples=800)
@given(*map(st.sampled_from, (KNOWN, THOUGHTS, LEAD_INS, MARKS, LABELS, BLOCKS, ENDINGS)))
def test_any_combination_of_wrappings_gives_the_answer_back(known, thought, lead_in, mark, label, block, ending):
    compound, answer = known
    if block == "JSON":
        body = json.dumps({"paraphrase": mark.format(answer)}, indent=2)
    else:
        body = block.format(label.replace("X", compound).format(mark.format(answer)))
    raw = thought.format(lead_in.replace("X", compound) + body + ending)
    assert read(raw, compound=compound) == Reading(answer, "ok")

    # A local model is stopped at the first point at which its text is complete.
    stop = next((end for end in range(len(raw)) if raw[end - 1] in "\n:" and is_complete(raw[:end])), len(raw))
    if "analysis" not in thought:  # A local model's channels keep their tokens.
        assert read(raw[:stop], compound=compound).text == answer
    assert first_line(raw[:stop]).text == first_line(raw).text


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"*_`#>|[]{}\"':.-\n ()B是", "</think>", "olive oil", "Answer", "```", "1."])),
    st.booleans(),
)
def test_no_text_makes_the_reader_fail(pieces, cut):
    raw, finish = "".join(pieces), "length" if cut else "stop"
    assert "\n" not in read(raw, finish).text + read(raw, finish, task="cogs").text
    assert read(raw, finish, choices=OPTIONS).text in ("", *OPTIONS)
    assert read_verdict(Reply(raw, finish)) in ("yes", "no", "unclear")


@pytest.mark.parametrize("loop", ["olive oil is ", "<answer>", "[", "Wait. "])
def test_a_model_that_loops_is_read_as_suspect(loop):
    assert read(loop * 50_000 + "x").suspect


def test_a_plain_line_ends_a_local_reply_at_once():
    assert is_complete(f" {P}\n")
    assert not any(map(is_complete, (P, "Sure!\n", "```\n", "<think>\noil\n", "# Olive oil\n")))
    assert is_complete("Yes\n", may_explain=True)
    assert not is_complete("Yes, both nouns appear\n", may_explain=True)


FORM = "* cake ( x _ 4 ) ; eat . agent ( x _ 1 , Emma ) AND * dog ( x _ 2 )"


@pytest.mark.parametrize(
    "wrap",
    [
        *("{}", "```\n{}\n```", "Sure!\n\nOutput: `{}`", "[THINK]x[/THINK]**{}**", '{{"output": "{}"}}'),
        *("The verb has two roles.\n\n**Answer:**\n```prolog\n{}\n```", "{}\nQ: next\nA: other"),
        *("OUT: {}", "The output is `{}`."),
    ],
)
def test_every_character_of_an_exact_answer_stays(wrap):
    assert read(wrap.format(FORM), task="cogs") == Reading(FORM, "ok")


@pytest.mark.parametrize("text", ["I can't go.", "1. e4", '"quoted"', '{"a": 1}', "I_JUMP I_WALK"])
def test_a_task_that_wants_no_paraphrase_keeps_its_punctuation(text):
    assert read(text, task="scan") == Reading(text, "ok")


@pytest.mark.parametrize(
    "raw",
    [
        *("B", "b.", "(B)", "**B**", "Ｂ", "B - box made of wood", "B. box made of wood", "B: box made of wood"),
        *("**Answer:** B", "Final answer: B", "The answer is B because wood is its material, not its content."),
        *("A box can hold things. I think of material.\n\nAnswer: B", "\\boxed{B}", "$\\boxed{\\text{B}}$"),
        *("<answer>B</answer>", '{"answer": "B"}', '```json\n{"reason": "A is odd", "letter": "B"}\n```'),
        *("正确答案是B", "选 B", "答案：B。", "我认为应该选择B，因为A不对。", "(C) does not fit.\nFinal answer: B"),
        *("Box made of wood.", "The answer is box made of wood", "I would go with option B.", "Option B is correct."),
        *("A. box for wood - no\nB. box made of wood - yes\nC. box that is not in wood - no", "Sure! B"),
        *("A is wrong, and so is C. The best choice is (B).", "The correct option is:\n\n**B) box made of wood**"),
        *("<think>A</think>B", "B\n\nWhich phrase gives the meaning of x?\nA. y\nB. z\nAnswer: A"),
        *("B, because it is not a box for wood.", "It is not A. It's B.", "A: B"),
        *("While C is tempting, B captures it.", "Many would answer C, but that is a mistake. B is the one."),
        *("B\n\nIf it held wood, the answer would be A.", "The answer is B. The second-best answer is C."),
        *("A. box for wood ❌\nB. box made of wood ✅", "正确选项为 B，C 不对。", "选项C不正确，应该选 B。"),
    ],
)
def test_a_letter(raw):
    assert read(raw, choices=OPTIONS) == Reading(OPTIONS[1], "ok")


@pytest.mark.parametrize(
    "raw", ["I’m sorry", "I'm unsure", "I think so", "A box is a container", "A or B", "Z", "Not B."]
)
def test_no_choice(raw):
    found = read(raw, choices=OPTIONS)
    assert found.text == ""
    assert found.suspect or found.outcome == "refused"


@pytest.mark.parametrize(
    "raw",
    [
        "B. box made of wood (wood is the material, so it is not a purpose)",
        *("B. box made of wood - it isn't for wood", "B) box made of wood, not box for wood", "B, not A."),
        *("**B. box made of wood** (no other option fits)", "B (wood is the material, so it is not a purpose)"),
        *("B. box made of wood (if it were a purpose, the answer would be A)", "B. box made of wood (C is wrong)"),
        *("B. box made of wood (one might say C, but that is a place)", "B. box made of wood（不是用途）"),
        *("B. box made of wood\n\nOption C is about a place.", "B. box made of wood\nC would mean a place."),
        "A. box for wood (not plausible)\nB. box made of wood (wood is not a purpose)",
    ],
)
def test_a_comment_on_a_choice_does_not_undo_it(raw):
    assert read(raw, choices=OPTIONS) == Reading(OPTIONS[1], "ok")
    ninth = raw.replace("B", "I").replace(OPTIONS[1], OPTIONS[8])
    assert read(ninth, choices=OPTIONS).text == OPTIONS[8]


@pytest.mark.parametrize(
    "raw",
    [
        *("It is like vitamin C for boxes.", "Many people think of option B here.", "Option B is about a material."),
        *("B would mean a material.", "B. box made of wood (incorrect)", "B. box made of wood - this does not fit"),
        *("B. box made of wood is not the answer", "B doesn't make sense"),
    ],
)
def test_a_letter_that_is_only_mentioned_or_is_rejected_is_no_pick(raw):
    assert read(raw, choices=OPTIONS).text == ""


def test_letters_that_are_words_and_choices_that_are_guessed():
    assert [read(raw, choices=OPTIONS).text for raw in ("A", "The answer is A because", "Answer: I")] == [
        *[OPTIONS[0]] * 2,
        OPTIONS[8],
    ]
    for raw in (
        "Answer: A\nWait, the answer is B.",
        "C\n\nWait, it should be B.",
        "B. box for wood",
        "Probably B, I guess",
    ):
        found = read(raw, choices=OPTIONS)
        assert (found.text, bool(found.suspect)) == (OPTIONS[1], True)
    assert read("Okay, maybe the answer is B. Or", "length", choices=OPTIONS).text == ""


VERDICTS = {
    "yes": [
        *("Yes", "**YES**.", "No doubt about it: yes.", "Yes, there is no problem with it.", "是", "Yes it is"),
        *('```json\n{"verdict": "yes"}\n```', '{"acceptable": true}', "<think>no</think>Yes", "Acceptable."),
        *("It names both nouns, so yes.", "The paraphrase is acceptable.", "Yes or no? Yes.", "\\boxed{yes}"),
        *("yes\n\nCompound: dog bed\nParaphrase: dog\nAnswer: no", "No errors here.\n\n## Verdict\nYes"),
    ],
    "no": [
        *("no", "No, it is not.", "The nouns are related wrongly. No.", "The nouns are swapped, so no.", "否"),
        *("Yes, both nouns appear, but... Final verdict: no", "Yes, it has both nouns, but the relation is off. No."),
        *(
            '{"reason": "Yes, but odd", "answer": "no"}',
            "[THINK]yes[/THINK]No",
            "This is not an acceptable paraphrase.",
        ),
        *("No. Saying yes would be wrong.", "I would say no, since it is odd.", "No: the nouns are swapped"),
        *("It reverses the roles.\n\n**Answer:** No", "Not acceptable", "I don't think it is acceptable."),
        *('No. If it said "of", the answer would be yes.', "Yes.\n\nActually, on second thought, no.", "Nope."),
        *("Unfortunately, no.", "1. Both nouns: yes\n2. Relation: no\n\n**Overall: no**"),
        "Yes, both nouns appear, but the relation is wrong, so the paraphrase is unacceptable.",
    ],
    "unclear": ["", "yes or no", "Yes and no.", "Hard to say", "It makes no sense to me", "Nobody knows", "Yes/No"],
}


@pytest.mark.parametrize(("raw", "verdict"), [(raw, verdict) for verdict, raws in VERDICTS.items() for raw in raws])
def test_a_verdict(raw, verdict):
    assert read_verdict(Reply(raw)) == verdict


def test_a_verdict_that_was_cut_off():
    raws = (
        "Yes, the paraphrase is",
        "Yes, both nouns appear, but",
        "The nouns are",
        "Okay, so yes. Then",
        "<think>Yes",
    )
    assert [read_verdict(Reply(raw, "length")) for raw in raws] == ["yes", *["unclear"] * 4]


def changes(rows):
    """How often the reader left a text alone, dropped its last full stop, took a part of it, or saw a refusal."""
    reader, counts = Reader("answer-1", load_task("nci", Options())), Counter()
    for compound, raw in rows:
        found, plain = reader.read(Reply(raw), Item(compound)), " ".join(raw.split())
        assert found.text in plain
        change = "same" if found.text == plain else "full stop" if f"{found.text}." == plain else "part"
        counts.update([change if found.outcome == "ok" else found.outcome, *(["suspect"] if found.suspect else [])])
    return counts


def test_real_answers(shared):
    splits = [load_compounds("nci", split) for split in ("train", "dev", "test")]
    references = [(item.input, text) for split in splits for item in split.items for text in item.references]
    assert changes(references) == {"same": 11_730}

    files = (shared / "data/nci-generations").glob("*.json")
    rows = [json.loads(line) for path in files for line in path.read_text().splitlines()]
    found = changes((row["noun_compound"], row["prediction"]) for row in rows)
    assert found == {"same": 4399, "part": 71, "refused": 40, "suspect": 142}

    sheet = openpyxl.load_workbook(shared / "data/li2022/Experiment 2.xlsx").active
    found = changes((row[1], row[4]) for row in sheet.iter_rows(min_row=2, values_only=True) if row[1])
    assert found == {"same": 73, "full stop": 75, "part": 284, "suspect": 113}
