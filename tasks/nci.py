"""Noun compound interpretation: paraphrase a familiar compound (Coil & Shwartz 2023).

The model sees examples from the train split, then a compound. Its paraphrases are scored against the
references of the revised SemEval-2013 Task 4 data, or with --data semeval2013, of the original release.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness import About, Dataset, InputError, Item, Options, Task, load_compounds, paraphrase_figures


class Interpretation(Task):
    name = "nci"
    version = 1
    data = "nci"
    about = About(
        title="Paraphrasing familiar compounds (NCI)",
        summary=(
            "A system explains a common noun compound in a short phrase. Such compounds are all over the web, so "
            "a good answer may have been worked out or remembered."
        ),
        example="“Olive oil” is “oil pressed from olives”.",
        citation="Coil & Shwartz 2023, From chocolate bunny to chocolate crocodile (Findings of ACL)",
        items="compounds",
    )
    prompts = {"text": "paper", "chat": "chat", "seq2seq": "bare"}  # noqa: RUF012
    metrics = ("meaning", "meteor", "rouge_l", "bertscore")
    baselines = ("baseline:template",)
    columns = ("compound", "paraphrase")
    paraphrases = True
    detail_labels = {  # noqa: RUF012
        "both_nouns": ("Names both nouns", "names both nouns {}%"),
        "echo": ("Echo", "echoes the compound {}%"),
        "distinct": ("Distinct", "distinct {}%"),
        "words": ("Words", "length {} words"),
    }

    def __init__(self, options: Options) -> None:
        self.examples, self.read = options.get("examples", str), options.read

    def load(self, data: str, split: str) -> Dataset:
        return load_compounds(data, split, read=self.read(data))

    def training_data(self, data: str) -> Dataset:
        if self.examples or data == "starter":
            return self.load(self.examples or data, "train")
        if data == "semeval2013":  # 33 compounds stand in both of its splits
            train, taken = self.load(data, "train"), {item.input for item in self.load(data, "test").items}
            return replace(train, items=tuple(item for item in train.items if item.input not in taken))
        if self.language not in ("en", "zh"):
            raise InputError(
                f"the built-in examples are English, and this data seems to be in another language ({self.language}). "
                "Give examples in its language with --set examples=FILE, or none with --shots 0"
            )
        return load_compounds("starter-zh" if self.language == "zh" or data == "starter-zh" else "nci", "train")

    def describe(self, outputs: Sequence[tuple[Item, Sequence[str]]]) -> dict[str, Any]:
        return paraphrase_figures(outputs, self.language)


TASK = Interpretation
