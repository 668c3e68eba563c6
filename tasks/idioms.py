"""Is a compound used literally in a sentence, or as an idiom? (Tayyar Madabushi et al. 2021)

The published train, dev and test splits have no compound in common. The label "literal" there also covers a compound
that is a part of a name.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from harness import About, Dataset, InputError, Item, Options, Task, accuracy_by, data_file, read_split, read_table

LABELS = {
    "literal": ("literal", "non-idiomatic", "1", "1.0"),
    "idiomatic": ("idiomatic", "figurative", "0", "0.0"),
}
HEADERS = ("sentence", "sentence1", "compound", "expression", "mwe")


def items_of(table: Any, keeps_case: bool = False) -> list[Item]:
    """The distinct items. The published files call the sentence `sentence1` and the compound `sentence2`.

    A closed compound always keeps its case.
    """
    sentence = table.column("sentence|sentence1|text|target")
    compound = table.input_column("compound|expression|idiom|mwe|sentence2")
    label = table.column("label|usage", chosen=True)
    items: dict[tuple[str, str, str], Item] = {}
    spellings: dict[str, str] = {}  # A compound's first spelling serves all its rows, so that they stay one cluster.
    for row in table.above_footer():
        text, expression = " ".join(row.text(sentence).split()), row.word(compound)
        if keeps_case or " " not in expression:
            expression = " ".join(row.text(compound).split())
        context = " ".join(row.text("context").split()) if "context" in table.spare else ""
        if len(text) < len(expression):
            raise InputError(f"{row.where}: expected a sentence that holds the compound {expression[:60]!r}")
        if not (answer := next((each for each in LABELS if row.word(label) in LABELS[each]), None)):
            raise InputError(f"{row.where}: expected literal (1) or idiomatic (0), found {row.text(label)[:60]!r}")
        meta = {"compound": spellings.setdefault(row.word(compound), expression), "usage": answer}
        item = Item(text, (answer,), meta | ({"context": context} if context else {}), row.others())
        if items.setdefault((text, meta["compound"], context), item) != item:
            raise InputError(f"{row.where}: an earlier row gives this sentence and compound the other label")
    if repeats := len(table.above_footer()) - len(items):
        table.warn(f"left out {repeats:,} of the rows, which repeat an earlier one")
    return list(items.values())


class Idioms(Task):
    name = "idioms"
    data = "idiom-usage"
    about = About(
        title="Telling literal from idiomatic uses",
        summary=(
            "A system reads a sentence and says whether a compound in it is used literally or as an idiom. A model "
            "that writes chooses between the two answers, and an encoder is fine-tuned to give them."
        ),
        example="A “gold mine” is literal in “the gold mine flooded”, and idiomatic in “her blog is a gold mine”.",
        citation=(
            "Tayyar Madabushi, Gow-Smith, Scarton & Villavicencio 2021, AStitchInLanguageModels (Findings of EMNLP)"
        ),
        items="sentences",
    )
    prompts = dict.fromkeys(("text", "chat", "seq2seq"), "usage-choice") | {"likelihood": "usage"}
    metrics = ("accuracy", "macro_f1")
    columns = ("sentence", "label")
    decoding = {"temperature": 0.0}  # noqa: RUF012
    strata, spellings = "usage", LABELS
    samples, shots = 1, 8
    likelihood_per_character = False
    focus = cluster = "compound"
    detail_labels = {  # noqa: RUF012
        "majority_answer": ("Share of the commoner answer", "always giving the commoner answer would get {}% right"),
    }

    def __init__(self, options: Options) -> None:
        self.examples, self.read = options.get("examples", str), options.read

    def load(self, data: str, split: str) -> Dataset:
        if data == self.data:
            path = data_file(data, split)
            return Dataset.of(data, split, items_of(read_table(path, HEADERS, read={})), path)
        source = data_file("starter-probes", "idioms") if data == "starter" else data
        if not (table := read_split(source, split, HEADERS, read=self.read(source)).table):
            return Dataset.of(data, split, [])
        items = items_of(table)
        if data != "starter" and Dataset("", "", tuple(items)).language not in ("en", "zh"):
            items = items_of(table, keeps_case=True)
        return Dataset.of(data, split, items, table.path, warnings=table.report(len(items)))

    def training_data(self, data: str) -> Dataset:
        """A file that names no splits is all test data, so the published set gives the examples."""
        if self.examples:
            return self.load(self.examples, "train")
        own = self.load(data, "train")
        if own.items and own.hash != self.load(data, "test").hash:
            return own
        if self.language != "en":
            raise InputError(
                f"the published examples are English, and this data seems to be in another language ({self.language}). "
                "Give --set examples=FILE or --shots 0, or add a column split with train and test. "
                "If the data is English, give --set language=en"
            )
        return self.load(self.data, "train")

    def choices(self, item: Item) -> Sequence[str]:
        return list(LABELS)

    def describe(self, outputs: Sequence[tuple[Item, Sequence[str]]]) -> dict[str, Any]:
        answers = Counter(item.references[0] for item, _ in outputs)
        return {
            "majority_answer": 100 * max(answers.values()) / len(outputs),
            "by_usage": accuracy_by("usage", outputs),
        }


TASK = Idioms
