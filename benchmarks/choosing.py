"""python -m benchmarks.choosing [MODEL] [COMPOUNDS]: choosing among the 16 relations of novel-relations by likelihood.

The peer is lm-eval's model class, with the same prompts, options and precision. It neither stores nor scores.
`python -m benchmarks.choosing assess` times `harness assess --quick` instead, with an empty cache.
"""

import json
import sys
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.timing import HARNESS, target, timed

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BATCH_SIZE = 32


def peer(name: str, path: str) -> list[str]:
    """For each question, the option that lm-eval's acc_norm picks."""
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM
    from transformers import AutoModelForSeq2SeqLM

    model = HFLM(name, device="cpu", dtype="float32", batch_size=BATCH_SIZE)
    if model.backend == "seq2seq":  # lm-eval 0.4.13 ties the output layer to the embeddings, which ruins flan-t5.
        model.model.lm_head = AutoModelForSeq2SeqLM.from_pretrained(name, dtype="float32").lm_head
    questions, space = json.loads(Path(path).read_text(encoding="utf-8")), " " * (model.backend == "causal")
    pairs = [(prompt, space + option) for prompt, options in questions for option in options]
    found = iter(model.loglikelihood([Instance("loglikelihood", {}, pair, 0) for pair in pairs], disable_tqdm=True))
    chosen = []
    for _, options in questions:
        totals = zip(options, islice(found, len(options)), strict=True)
        chosen.append(max(totals, key=lambda each: each[1][0] / len(each[0]))[0])
    return chosen


def compare(name: str = MODEL, compounds: str = "408") -> None:
    import harness
    from harness.core.options import Options
    from harness.core.plugins import load_task
    from harness.core.prompts import Template

    task, template = load_task("novel-relations", Options()), Template.load("paper")
    with tempfile.TemporaryDirectory() as scratch:
        command = (HARNESS, "run", "--task", task.name, "--model", f"hf:{name}", "--limit", compounds, "--json")
        mine = timed("harness", *command, "--set", "device=cpu", "--workspace", scratch)
        outputs = harness.load_run(json.loads(mine.stdout)["run"], scratch).outputs
        questions = [(template.render(item, [], chat=False), sorted(task.choices(item))) for item, _ in outputs]
        (path := Path(scratch, "questions.json")).write_text(json.dumps(questions), encoding="utf-8")
        theirs = timed("lm-eval", sys.executable, "-m", "benchmarks.choosing", "peer", name, path)
    equal = sum(texts == [chosen] for (_, texts), chosen in zip(outputs, json.loads(theirs.stdout), strict=True))
    target("equal choices", equal, at_least=len(outputs))
    target(f"{len(outputs)} compounds, speed-up in wall time", theirs.wall / mine.wall, at_least=3)


def assess() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        command = (HARNESS, "assess", "--model", f"hf:{MODEL}", "--quick", "--set", "device=cpu")
        took = timed("assess", *command, "--workspace", Path(scratch, "runs"), env={"HARNESS_CACHE": scratch})
    print(took.stdout)
    target("minutes", took.wall / 60, at_most=6)
    target("gigabytes", took.peak_mb * 2**20 / 1e9, at_most=3)


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:
        print(json.dumps(peer(*sys.argv[2:])))
    elif sys.argv[1:] == ["assess"]:
        assess()
    else:
        compare(*sys.argv[1:])
