"""Local models that think, played by a real network whose next token depends only on its last one."""

import logging
from itertools import pairwise

import pytest
import torch

import harness
from harness import Item, ModelSpec, Options, Request
from harness.local.chat import Draft, Transcriber
from harness.local.checkpoints import quiet_transformers
from harness.local.model import Local
from tests.helpers import sql
from tests.tiny import tiny_network, tiny_tokenizer

TURNS = "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}assistant:"
OPENS = TURNS + "<think>{{ '\n' }}"
NAMES = "{# <think> and </think> are left out of earlier turns #}" + TURNS
SWITCHES = TURNS + "{% if enable_thinking is false %}<think></think>{{ '\n\n' }}{% endif %}"
OFF = TURNS + "{% if thinking %}<think>{% else %}</think>{{ '\n\n' }}{% endif %}"
TAGS, ANSWER = ("<think>", "</think>"), "oil made from olives\n"
THOUGHT = [f"step {number}\n" for number in range(70)]
QUESTION = [{"role": "user", "content": "What is olive oil?"}]


def thinker(template, script, *, special=(), window=4096):
    """It recites `script`, and skips to its answer after the blank line that follows a closed thought."""
    words = [*script, ANSWER, "and more"]
    plain = [word for word in [*words, *TAGS, "\n\n"] if word not in special]
    tokenizer = tiny_tokenizer(template, plain=plain, special=special)
    ids = [*tokenizer.convert_tokens_to_ids(words), tokenizer.eos_token_id]
    following = dict(pairwise(ids)) | {tokenizer.convert_tokens_to_ids("\n\n"): ids[len(script)]}
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 96, "num_hidden_layers": 1}
    network = tiny_network("llama", max_position_embeddings=window, **sizes)
    with torch.no_grad():
        for weights in network.parameters():
            weights.zero_()
        embeddings, head = network.model.embed_tokens.weight, network.lm_head.weight
        network.model.norm.weight += 1
        embeddings[:, 0], head[ids[0], 0] = 1, 9
        for axis, (token, after) in enumerate(following.items(), 1):
            embeddings[token, 0], embeddings[token, axis], head[after, axis] = 0, 1, 9
    with quiet_transformers():
        network.save_pretrained("model")
        tokenizer.save_pretrained("model")


def local(one_word=False, **options):
    return Local(ModelSpec("model", Options(options), one_word=one_word))


def reply(model, choices=()):
    model.load()
    return model.generate([Request({}, QUESTION, model.request_params(0), 0, Item(""), choices)])[0]


def run(**options):
    result = harness.run(
        "nci", "model", data="starter", limit=1, samples=1, shots=0, metrics="rouge_l", options=options
    )
    return result.outputs[0][1], result.to_json()["counts"]["truncated"]


@pytest.mark.parametrize(
    ("template", "script", "special"),
    [
        (OPENS, [*THOUGHT, "</think>"], ()),
        (OPENS, [*THOUGHT, "</think>"], TAGS),
        (NAMES, ["<think>", *THOUGHT, "</think>"], TAGS),
        (SWITCHES, ["<think>", *THOUGHT, "</think>"], ()),
        (TURNS, ["<think>", *THOUGHT, "</think>"], TAGS),
        ("{# [THINK] #}" + TURNS, ["[THINK]", *THOUGHT, "[/THINK]"], ("[THINK]", "[/THINK]")),
    ],
    ids=["opened", "opened-special", "special", "switch", "unannounced", "other-tags"],
)
@pytest.mark.slow
def test_a_thought_runs_on_to_its_answer_and_can_be_turned_off(template, script, special):
    thinker(template, script, special=special)
    opened = "<think>" if template == OPENS else ""
    for is_judge in (False, True):
        assert reply(local(is_judge)).text == opened + "".join(script) + ANSWER + ("and more" if is_judge else "")
        assert reply(local(is_judge, thinking=False)).text == ANSWER + ("and more" if is_judge else "")
    assert run() == ([ANSWER.strip()], 0)
    assert run(max_tokens=9) == ([""], 1)


def test_channels_are_kept_and_other_special_tokens_are_dropped():
    script = ["<|channel|>", "analysis", "<|message|>", *THOUGHT, "<|end|>", "<|odd|>", "<|channel|>final"]
    thinker("{# <|channel|> #}" + TURNS, script, special=("<|channel|>", "<|message|>", "<|end|>", "<|odd|>"))
    assert reply(local()).text == "".join(script).replace("<|odd|>", "") + ANSWER
    model = local(thinking=False)
    assert model.tokenizer.decode(model.encode(QUESTION)).endswith("assistant:<|channel|>final<|message|>")

    thinker(TURNS, ["<|end|>"], special=("<|end|>",))
    assert reply(local()).text == ANSWER


@pytest.mark.parametrize(
    ("template", "special", "max_tokens", "is_new"),
    [
        (TURNS, TAGS, 64, False),
        (SWITCHES, (), 2048, False),
        (OFF, TAGS, 2048, False),
        (SWITCHES, TAGS, 2048, True),
        (OPENS, (), 2048, True),
    ],
    ids=["only-in-the-tokenizer", "plain-tags", "off-by-default", "special", "opened"],
)
def test_only_thoughts_that_were_cut_get_new_keys(template, special, max_tokens, is_new):
    thinker(template, [], special=special)
    earlier = {"temperature": 1.0, "top_p": 1.0, "max_tokens": max_tokens, "one_line": True}
    assert local().params == earlier | ({"decoding_version": 2} if is_new else {})
    assert local(thinking=False).params == earlier | {"max_tokens": 64, "thinking": False}
    assert local(chat=False).params == earlier | {"max_tokens": 64}


def test_a_small_context_gives_half_of_itself_to_the_thought():
    thinker(OPENS, [*THOUGHT, "</think>"], window=1024)
    assert local().params["max_tokens"] == 512
    assert run() == ([ANSWER.strip()], 0)

    thinker(TURNS, ["<think>", *THOUGHT, "</think>"], window=102)
    found = reply(local())
    assert (found.finish, found.completion_tokens) == ("length", 64)


@pytest.mark.parametrize("template", [OPENS, TURNS], ids=["announced", "unannounced"])
def test_a_thought_that_outgrows_the_default_limit_gets_more_room(monkeypatch, template):
    monkeypatch.setattr("harness.local.model._THINKING_TOKENS", 66)
    thinker(template, [*(["<think>"] if template == TURNS else []), *THOUGHT, "</think>"])
    assert run() == ([ANSWER.strip()], 0)
    assert sql("SELECT finish FROM answers") == [("length",), ("stop",)]
    assert run(max_tokens=66) == ([""], 1)


def test_a_base_model_that_runs_on_is_asked_once():
    thinker(None, [f"word{number} " for number in range(70)])
    assert run()[1] == 1
    assert sql("SELECT completion_tokens FROM answers") == [(64,)]


def test_a_local_judge_that_explains_first_gets_room_for_its_verdict(scored):
    scored("mine", lambda item, index: "thing" if item.input == "acorn flour" else "", samples=1)
    thinker(TURNS, [*(f"reason{number} " for number in range(9)), "\nAnswer: yes\n"])
    [judged] = harness.judge("mine", "model")
    assert (judged.unclear, judged.score.value) == (0, pytest.approx(100 / 30))


def test_the_user_hears_of_an_unannounced_thought_and_of_a_setting_without_effect(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("harness"), "propagate", True)
    thinker(TURNS, ["<think>", "hm", "</think>"], special=TAGS)
    reply(local())
    assert "--set thinking=true" in caplog.text
    assert local(thinking=True).params != local().params
    assert local(chat=False, thinking=False).params == local(chat=False).params
    assert "has no effect" in caplog.text


def test_a_chat_model_may_explain_before_its_letter():
    thinker(TURNS, ["both name the nouns\n", "Answer: B\n"])
    assert reply(local()).text == "both name the nouns\n"
    assert "Answer: B" in reply(local(), ("x", "y")).text


def test_a_long_thought_is_not_decoded_again_at_every_step(monkeypatch):
    tokenizer, decoded = tiny_tokenizer(special=TAGS), []
    decode = tokenizer.decode
    monkeypatch.setattr(tokenizer, "decode", lambda ids, **more: decoded.append(len(ids)) or decode(ids, **more))
    draft = Draft(Transcriber(tokenizer), "<think>", 9999, 9999, lambda text: text.endswith("oil\n"))
    tokens = tokenizer.encode("Is it oil\n" * 300 + "</think>oil\n")
    assert [draft(tokens[:end]) for end in range(1, len(tokens) + 1)] == [None] * (len(tokens) - 1) + ["stop"]
    assert sum(decoded) < 30 * len(tokens)
