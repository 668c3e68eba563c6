"""python -m benchmarks.local [COMPOUNDS] [MODEL]: a local model on NCI, with 10 examples and 5 samples.

The peer is transformers' batched `generate`. It gets the harness's own prompts, batch size, precision and token
limit, and stops a row at the end of its first line. It neither stores nor scores.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.timing import HARNESS, target, timed

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLES, BATCH_ROWS, MAX_TOKENS = 5, 32, 64


def peer(name: str, path: str) -> dict[str, int]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    network = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    ends = [tokenizer.eos_token_id, *(token for token, piece in enumerate(pieces) if "\n" in piece)]
    prompts, size = json.loads(Path(path).read_text(encoding="utf-8")), BATCH_ROWS // SAMPLES
    answers = tokens = 0
    for first in range(0, len(prompts), size):
        batch, padding = prompts[first : first + size], {"padding": True, "return_tensors": "pt"}
        if isinstance(batch[0], str):
            inputs = tokenizer(batch, **padding)
        else:
            inputs = tokenizer.apply_chat_template(batch, add_generation_prompt=True, return_dict=True, **padding)
        written = network.generate(
            **inputs,
            do_sample=True,
            temperature=1.0,
            top_k=0,
            top_p=1.0,
            num_return_sequences=SAMPLES,
            max_new_tokens=MAX_TOKENS,
            eos_token_id=ends,
            pad_token_id=tokenizer.pad_token_id,
        )[:, inputs["input_ids"].shape[1] :]
        answers += len(tokenizer.batch_decode(written, skip_special_tokens=True))
        tokens += int((written != tokenizer.pad_token_id).sum())
    return {"answers": answers, "tokens": tokens}


def prompts_of(run: str, workspace: Path) -> list[Any]:
    path = workspace / "export.jsonl"
    timed("export of the prompts, not counted", HARNESS, "export", run, "--output", path, "--workspace", workspace)
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    return list({json.dumps(row["prompt"]): row["prompt"] for row in rows}.values())


def compare(compounds: str = "110", name: str = MODEL) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch, "workspace")
        settings = ("--limit", compounds, "--shots", "10", "--samples", str(SAMPLES), "--metrics", "rouge_l")
        command = (HARNESS, "run", "--task", "nci", "--model", f"hf:{name}", *settings, "--set", "device=cpu")
        mine = timed("harness", *command, "--json", "--workspace", workspace)
        result = json.loads(mine.stdout)
        (path := Path(scratch, "prompts.json")).write_text(json.dumps(prompts_of(result["run"], workspace)))
        theirs = timed("transformers' generate", sys.executable, "-m", "benchmarks.local", "peer", name, path)
    written = json.loads(theirs.stdout)
    print(f"harness: {result['bought']['requests']} answers, {result['tokens']['completion']} tokens")
    print(f"transformers' generate: {written['answers']} answers, {written['tokens']} tokens")
    target(f"{compounds} compounds, speed-up in wall time", theirs.wall / mine.wall, at_least=3)


if __name__ == "__main__":
    if sys.argv[1:2] == ["peer"]:
        print(json.dumps(peer(*sys.argv[2:])))
    else:
        compare(*sys.argv[1:])
