"""Functions, classes, frames and dicts as arguments, and results in a notebook."""

import inspect
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness
from harness import HarnessError, InputError
from harness.core.fingerprints import Fingerprint
from tests.helpers import ROOT

FRAME = pd.DataFrame(
    {"compound": ["fig jam", "slate roof"], "paraphrase": ["jam from figs", "roof of slate"], "age": [3, None]}
).assign(code=["007", "008"])
PLAIN = {"data": FRAME, "shots": 0, "samples": 1, "metrics": "rouge_l"}


def cell(code, **names):
    """Run code as a notebook does, and give its variables."""
    exec(code, space := {"__name__": "__main__", "harness": harness, "np": np, "partial": partial, **names})
    return space


def first_text(model):
    return harness.run("nci", model, **PLAIN).outputs[0][1][0]


@pytest.mark.parametrize(
    "code",
    [
        "def model(prompt): return 'WORD'",
        "model = lambda prompt, word='WORD': word",
        "word = 'WORD'\ndef model(prompt): return word",
        "def helper(): return 'WORD'\ndef model(prompt): return [helper() for _ in 'a'][0]",
        "def make(word): return lambda prompt: word\nmodel = make('WORD')",
        "table = {'a': ['WORD']}\ndef model(prompt): return table['a'][0]",
        "words = np.array(['WORD'] * 5000)\ndef model(prompt): return str(words[2500])",
        "model = partial(lambda word, prompt: word, 'WORD')",
        "import re\nword = re.compile('WORD')\ndef model(prompt): return word.pattern",
        "from random import choice\ndef model(prompt): return choice(['WORD'])",
        "import pydantic\nclass A(pydantic.BaseModel):\n w: str = 'WORD'\ndef model(prompt): return A().w",
        "import functools\n@functools.cache\ndef model(prompt): return 'WORD'",
        "class Own:\n def __init__(self): self.w = 'WORD'\n def ask(self, prompt): return self.w\nmodel = Own().ask",
        "class Own:\n @property\n def w(self): return 'WORD'\nown = Own()\ndef model(prompt): return own.w",
        "import pathlib\npathlib.Path('w.txt').write_text('WORD')\nmodel = lambda _: pathlib.Path('w.txt').read_text()",
        "class model(harness.Model):\n def generate(self, requests): return [harness.Reply('WORD')]",
        "class M(harness.Model):\n def generate(self, _): return [harness.Reply(self.w)]\n"
        "model = M(harness.ModelSpec('m')); model.w = 'WORD'",
        "class M(harness.Model):\n def __init__(self, w): self.w = w\n"
        " def generate(self, _): return [harness.Reply(self.w)]\nmodel = M('WORD')",
    ],
)
def test_an_edited_model_gets_its_own_answers_and_an_unedited_one_the_stored_ones(code):
    results = [harness.run("nci", cell(code.replace("WORD", w))["model"], **PLAIN) for w in ("jam", "roof", "jam")]
    assert [each.outputs[0][1] for each in results] == [["jam"], ["roof"], ["jam"]]
    assert [each.to_json()["bought"]["requests"] for each in results] == [2, 2, 0]


def test_what_cannot_be_read_is_never_taken_for_the_same():
    for code in ("import itertools as i\nwords = (w for w in i.repeat('WORD'))\ndef model(_): return next(words)",
                 "word = 'WORD'\ndef model(_): return globals()['wo' + 'rd'.lower()]"):  # fmt: skip
        assert [first_text(cell(code.replace("WORD", word))["model"]) for word in ("jam", "roof")] == ["jam", "roof"]


@pytest.mark.parametrize(
    "code",
    [
        "log = []\ndef model(prompt): log.append(prompt); return word",
        "usage = {'calls': 0}\ndef model(prompt): usage['calls'] += 1; return word",
        "class M:\n def __init__(self): self.calls = 0\n def __call__(self, _): self.calls += 1; return word\n"
        "model = M()",
    ],
)
def test_a_tally_that_several_runs_share_is_no_edit(code):
    space, bought = cell(code), []
    for word in ("jam", "roof", "jam", "roof"):
        space = cell(code) if len(bought) == 3 else space
        space["word"] = word
        result = harness.run("nci", space["model"], **PLAIN)
        assert result.outputs[0][1] == [word]
        bought.append(result.to_json()["bought"]["requests"])
    assert bought == [2, 2, 0, 0]


@pytest.mark.parametrize(
    "code",
    [
        "import functools\n@functools.cache\ndef model(prompt): return word",
        "kept = None\ndef model(prompt):\n global kept\n kept = kept or word\n return kept",
        "known = {}\ndef model(prompt): return known.setdefault(prompt, word)",
    ],
)
def test_answers_from_a_functions_own_stale_cache_do_not_outlive_it(code):
    space = cell(code, word="jam")
    first_text(space["model"])
    space["word"] = "roof"
    assert (first_text(space["model"]), first_text(cell(code, word="roof")["model"])) == ("jam", "roof")


def test_changed_weights_are_an_edit():
    import torch

    network = torch.nn.Linear(3, 3).to(torch.bfloat16)
    model = cell("def model(prompt): return network", network=network)["model"]
    before = Fingerprint(model).value
    assert Fingerprint(model).value == before
    network.weight.data[1, 1] += 1
    assert Fingerprint(model).value != before


def test_a_function_that_fails_keeps_its_answers_and_resumes():
    space = cell("calls = []\ndef model(prompt):\n calls.append(prompt)\n return 1 / (len(calls) - 2) and 'jam'")
    with pytest.raises(HarnessError, match="python:model failed on 'slate roof': ZeroDivisionError"):
        first_text(space["model"])
    assert (first_text(space["model"]), first_text(space["model"]), len(space["calls"])) == ("jam", "jam", 3)


@pytest.mark.slow
def test_a_function_with_a_client_is_the_same_after_a_restart(server):
    Path("ask.py").write_text(
        f"import sys, harness, openai\nclient = openai.OpenAI(base_url={server.url!r}, api_key=sys.argv[1])\n"
        "def ask(prompt):\n"
        "    messages = [{'role': 'user', 'content': prompt}] if prompt not in {'a', 'b', 'c'} else []\n"
        "    return client.chat.completions.create(model='m', messages=messages).choices[0].message.content\n"
        "for _ in 'ab':\n"
        "    harness.run('nci', ask, data='starter', limit=1, samples=1, metrics='none')\n"
    )
    for key in ("first-key", "second-key"):
        subprocess.run([sys.executable, "ask.py", key], check=True, capture_output=True)
    assert len(server.requests) == 1


TASK = """
class Long(harness.Scorer):
    name, signature = "long", "long|v:1"
    def score(self, item, outputs): return [float(len(text) > LEAST) for text in outputs]

class Words(harness.Task):
    name, metrics, samples, shots = "words", (Long,), 1, 0
    prompts = {"text": "Say {input}"}
    def load(self, data, split):
        table = harness.read_table(data, ["word"])
        return harness.Dataset.of(data, split, [harness.Item(row.text("word")) for row in table.rows], data)
"""


def test_a_task_class_and_its_edited_scorer():
    tasks = [cell(TASK.replace("LEAST", least))["Words"] for least in ("1", "8")]
    first, second = (harness.run(task, str.title, data=["a", "window"]) for task in tasks)
    assert (first.id, first.scores["long"].value, second.scores["long"].value) == (second.id, 100, 50)
    assert first.scores["long"].signature != second.scores["long"].signature
    assert harness.rescore(first, task=tasks[0])[0].scores["long"].value == 100
    assert harness.write_report("site").index.is_file()


def test_a_dict_is_a_sweep_with_frames_and_functions():
    grid = {"task": "nci", "model": [lambda _: "jam from figs", lambda _: "roof"], "seed": range(2), **PLAIN}
    swept = harness.sweep(grid)
    assert [(len(each.results), each.scores["rouge_l"].value) for each in swept.groups] == [(2, 50), (2, 25)]
    with pytest.raises(InputError, match="the sweep: `limit` takes a whole number"):
        harness.sweep({**grid, "limit": "2"})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"limit": "2"}, "limit='2': expected a whole number, not a str"),
        ({"seed": "1"}, "expected a whole number"),
        ({"shots": True}, "expected a number"),
        ({"options": ["a=1"]}, "expected a dict"),
        ({"limt": 2}, r"no keyword limt\. Did you mean limit"),
        ({"temperature": 0}, "options="),
        ({"data": FRAME.groupby("compound")}, "expected a path, a frame"),
        ({"model": 3}, "a function"),
        ({"task": int}, "a subclass of harness.Task"),
        ({"data": FRAME.assign(compound=["fig jam", None])}, r"^data\.frame, row 1: the compound is missing"),
    ],
)
def test_a_bad_argument_is_an_input_error(given, message):
    with pytest.raises(InputError, match=message):
        harness.run(**{"task": "nci", "model": "baseline:template", **PLAIN, **given})


def test_the_keywords_stand_in_the_signature():
    assert inspect.signature(harness.run).parameters["limit"].annotation == int | None


def test_a_frame_of_samples_has_numbers_and_tokens(server):
    result = harness.run("nci", "openai:m", base_url=server.url, **PLAIN)
    frame = harness.samples_frame(result)
    assert (frame.age.sum(), frame.age.dtype, list(frame.code)) == (3, float, ["007", "008"])
    assert (frame.tokens_prompt.sum(), frame.tokens_completion.sum()) == (
        result.tokens.prompt,
        result.tokens.completion,
    )


def test_the_manuals_example(capsys):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "own-study.md").read_text(), re.DOTALL)
    cell(code)
    assert float(capsys.readouterr().out) == pytest.approx(87.5 - 100 / 7)


def test_results_show_as_tables_in_which_text_stays_text():
    result = harness.score("nci", FRAME, data=FRAME, metrics="rouge_l", name="<b>mine</b>")
    shown = result._repr_html_()
    assert "<th>rouge_l</th>" in shown and "100.00" in shown and "&lt;b&gt;mine" in shown
    assert "p_value" in harness.compare(result, "baseline:template")._repr_html_()


@pytest.mark.slow
def test_the_example_notebook_runs_in_a_kernel():
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "examples" / "context-study.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900, kernel_name="python3").execute()
    outputs = [output for each in notebook.cells for output in each.get("outputs", ())]
    assert any("p_value" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert any("image/png" in output.get("data", {}) for output in outputs)
