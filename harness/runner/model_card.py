"""The README of a fine-tuned checkpoint."""

import json
from typing import Any


def model_card(card: dict[str, Any]) -> str:
    base, selected = card["base"], card["selected"]
    recipe = ", ".join(f"{key} {value}" for key, value in card["recipe"].items())
    decoding = ", ".join(f"{key} {value}" for key, value in card["decoding"].items())
    history = "\n".join(f"| {row['epoch']:.2f} | {row['dev_loss']:.4f} |" for row in card["history"])
    notes = "".join(f"- {warning}\n" for warning in card["warnings"])
    return f"""---
library_name: transformers
base_model: {json.dumps(base["name"])}
tags: [nc-harness]
---

# {base["name"]}, fine-tuned for {card["task"]}

Trained by nc-harness {card["versions"]["nc-harness"]} on {card["examples"]["train"]:,} examples of the data \
set `{card["data"]}`, from revision `{base["revision"]}`. The terms of that model and that data apply.

## Use

    harness run --task {card["task"]} --model THIS_FOLDER

`AutoModelForSeq2SeqLM` and `AutoTokenizer` load it too. The input format is:

```
{card["prompt"]}
```

Decoding defaults: {decoding}.

## Training

Recipe: {recipe}.

The weights are those of epoch {selected["epoch"]:.2f}, which had the lowest loss on dev. No test data took \
part in any choice.

| Epoch | Dev loss |
|---|---|
{history}

## Limits

- `harness.json` lists the {len(card["seen"]):,} inputs that it was trained or selected on. Scores on those \
say nothing of generalisation, and `harness run` flags them.
- Colder sampling raises best-match scores and can lower coverage. Report both.
{notes}"""
