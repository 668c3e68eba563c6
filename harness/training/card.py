"""What a fine-tuned folder says of itself, in harness.json and in its README."""

import json
from dataclasses import asdict, dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class Job:
    """All that decides a training. A folder belongs to one job."""

    task: str
    task_version: int
    base: dict[str, str]
    """The `name` and `revision` of the model that training starts from."""
    data: str
    data_hash: str
    """A hash of the items that are trained and selected on."""
    prompt: str
    recipe: dict[str, Any]


@dataclass(frozen=True)
class Check:
    """One measurement on dev."""

    epoch: float
    dev_loss: float


@dataclass(frozen=True)
class Card:
    job: Job
    decoding: dict[str, float]
    """The `temperature`, `top_p` and `max_tokens` that runs use by default."""
    examples: dict[str, int]
    """The number of `train` and `dev` examples."""
    history: list[Check]
    selected: Check
    """The check whose weights were kept."""
    temperatures: list[dict[str, float]]
    """Each temperature that was tried on dev, with its scores."""
    warnings: list[str]
    versions: dict[str, str]
    seen: list[str]
    """The inputs that the model was trained or selected on."""

    def to_json(self) -> dict[str, Any]:
        values = asdict(self)
        return {**values.pop("job"), **values}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            job=Job(**{field.name: stored[field.name] for field in fields(Job)}),
            decoding=stored["decoding"],
            examples=stored["examples"],
            history=[Check(**check) for check in stored["history"]],
            selected=Check(**stored["selected"]),
            temperatures=stored["temperatures"],
            warnings=stored["warnings"],
            versions=stored["versions"],
            seen=stored["seen"],
        )

    def readme(self) -> str:
        job, base = self.job, self.job.base["name"]
        recipe = ", ".join(f"{key} {value}" for key, value in job.recipe.items())
        decoding = ", ".join(f"{key} {value}" for key, value in self.decoding.items())
        history = "\n".join(f"| {check.epoch:.2f} | {check.dev_loss:.4f} |" for check in self.history)
        notes = "".join(f"- {warning}\n" for warning in self.warnings)
        return f"""---
library_name: transformers
base_model: {json.dumps(base)}
tags: [nc-harness]
---

# {base}, fine-tuned for {job.task}

Trained by nc-harness {self.versions["nc-harness"]} on {self.examples["train"]:,} examples of the data \
set `{job.data}`, from revision `{job.base["revision"]}`. The terms of that model and that data apply.

## Use

    harness run --task {job.task} --model THIS_FOLDER

`AutoModelForSeq2SeqLM` and `AutoTokenizer` load it too. The input format is:

```
{job.prompt}
```

Decoding defaults: {decoding}.

## Training

Recipe: {recipe}.

The weights are those of epoch {self.selected.epoch:.2f}, which had the lowest loss on dev. No test data took \
part in any choice.

| Epoch | Dev loss |
|---|---|
{history}

## Limits

- `harness.json` lists the {len(self.seen):,} inputs that it was trained or selected on. Scores on those \
say nothing of generalisation, and `harness run` flags them.
- Colder sampling raises best-match scores and can lower coverage. Report both.
{notes}"""
