"""Noun compound conceptualisation: paraphrase a novel compound (Coil & Shwartz 2023).

Examples come from NCI's train split. Novel compounds have no references, so a run gives reference-free
figures, and people judge the paraphrases. The metrics apply only to a user's file that has references.
"""

from collections.abc import Sequence
from typing import Any

from harness import About, Dataset, InputError, Item, Options, Task, load_compounds, paraphrase_figures


class Conceptualisation(Task):
    name = "ncc"
    version = 1
    data = "ncc"
    about = About(
        title="Paraphrasing novel compounds (NCC)",
        summary=(
            "A system explains a noun compound that it has probably never seen. A good answer is then more likely to "
            "have been worked out than remembered."
        ),
        example="A “chocolate crocodile” is “a crocodile made of chocolate”.",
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
        return load_compounds("starter-novel" if data == "starter" else data, split, read=self.read(data))

    def training_data(self, data: str) -> Dataset:
        if self.examples:
            return load_compounds(self.examples, "train", read=self.read(self.examples))
        if data in ("starter", "starter-novel"):
            return load_compounds("starter", "train")
        if self.language not in ("en", "zh"):
            raise InputError(
                f"the built-in examples are English, and this data seems to be in another language ({self.language}). "
                "Give examples in its language with --set examples=FILE, or none with --shots 0"
            )
        return load_compounds("starter-zh" if self.language == "zh" or data == "starter-zh" else "nci", "train")

    def describe(self, outputs: Sequence[tuple[Item, Sequence[str]]]) -> dict[str, Any]:
        return paraphrase_figures(outputs, self.language)


TASK = Conceptualisation
