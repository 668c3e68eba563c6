"""Which attribute of a noun does an adjective describe? (Shwartz & Dagan 2019)

A model that writes is asked whether a statement such as "hot refers to the temperature of water" is true. For an
encoder, a classifier learns the same from the vectors of the statement's three words. Both get the same score.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from harness import (
    About,
    Dataset,
    Embedder,
    Findings,
    InputError,
    Item,
    Options,
    Probe,
    Span,
    Task,
    TunedClassifier,
    accuracy_by,
    data_file,
    read_split,
    read_table,
)

WORDS = ("adjective", "attribute", "noun")
ENGLISH = "{adjective} refers to the {attribute} of {noun}"
SLOT = re.compile(r"\{(adjective|attribute|noun)\}")
SHAPES = {"adjective": ".+?", "attribute": ".+", "noun": ".+?"}
LABELS = {"yes": ("yes", "y", "true", "1", "1.0"), "no": ("no", "n", "false", "0", "0.0")}
HEADERS = ("paraphrase", "statement", "adjective", "adj")


def items_of(table: Any, statement: str, case: Callable[[str], str] = str.lower) -> list[Item]:
    """The distinct items. A row has the three words in three columns, or a statement as in the published files."""
    names = ["adjective|adj", "attribute", "noun"] if table.matching("adjective|adj") else ["paraphrase|statement"]
    columns, label = [table.column(name) for name in names], table.column("label|answer", chosen=True)
    items, forms = [], [shape_of(statement), shape_of(ENGLISH)]
    for row in table.above_footer():
        cells = [row.word(column) and case(cell(row, column)) for column in columns]
        words = dict(zip(WORDS, cells, strict=False))
        if len(cells) == 1:
            if not (found := forms[0].fullmatch(cells[0]) or forms[1].fullmatch(cells[0])):
                wanted = SLOT.sub(lambda slot: slot[1].upper(), statement)
                raise InputError(
                    f"{row.where}: {cells[0][:60]!r} is not “{wanted}”. --set statement gives another form"
                )
            words = {word: found[word] for word in WORDS}
        if not (answer := next((each for each in LABELS if row.word(label) in LABELS[each]), None)):
            raise InputError(f"{row.where}: expected true, false, yes, no, 1 or 0, found {row.text(label)[:60]!r}")
        context = cell(row, "context") if "context" in table.spare else ""
        meta = {**words, "answer": answer} | ({"context": context} if context else {})
        items.append(Item("".join(pieces(statement, words)), (answer,), meta, row.others()))
    return list({item.id: item for item in items}.values())


def cell(row: Any, column: str) -> str:
    return " ".join(unicodedata.normalize("NFC", row.text(column)).split())


def pieces(statement: str, words: Mapping[str, str]) -> list[str]:
    """The statement with its words filled in. These are every second piece."""
    return [words[piece] if at % 2 else piece for at, piece in enumerate(SLOT.split(statement))]


def shape_of(statement: str) -> re.Pattern[str]:
    """Matches a filled statement, with or without a full stop."""
    split = enumerate(SLOT.split(statement.removesuffix(".")))
    body = "".join(f"(?P<{piece}>{SHAPES[piece]})" if at % 2 else re.escape(piece) for at, piece in split)
    return re.compile(rf"{body}\.?", re.IGNORECASE)


def language_of(items: Sequence[Item]) -> str:
    """The words alone tell it, since the rest of a statement may be English."""
    words = (Item(" ".join([*(i.meta[word] for word in WORDS), i.context]), columns=i.columns) for i in items)
    return Dataset("", "", tuple(words)).language


def features(embedder: Embedder, statement: str, items: Sequence[Item], layers: Sequence[int]) -> Any:
    """The three words' vectors in the statement, and the attribute's product with each of the others.

    Without the products, a linear classifier could not tell whether two words go together. Any context comes first.
    """
    spans, slots = [], SLOT.findall(statement)
    for item in items:
        before = f"{item.context} ".lstrip()
        ends = list(accumulate(map(len, pieces(statement, item.meta)), initial=len(before)))
        spans += [Span(before + item.input, ends[2 * at + 1], ends[2 * at + 2]) for at in map(slots.index, WORDS)]
    vectors = embedder.vectors(spans, layers, or_zeros=True)
    first, second, third = (vectors[at::3] for at in range(3))
    return np.concatenate([first, second, third, first * second, third * second], axis=-1)


def by_attribute(train: Sequence[Item], test: Sequence[Item]) -> list[str]:
    """The commoner answer for each item's attribute in `train`. The commoner answer overall settles the rest."""
    overall, seen = Counter(item.references[0] for item in train), defaultdict[str, Counter[str]](Counter)
    for item in train:
        seen[item.meta["attribute"]][item.references[0]] += 1
    return [max(LABELS, key=lambda answer: (seen[i.meta["attribute"]][answer], overall[answer])) for i in test]


class Attributes(Task, Probe):
    name = "attributes"
    data = "an-attributes"
    about = About(
        title="Naming the attribute that an adjective describes",
        summary=(
            "A system says whether an adjective describes a given attribute of its noun. A model that writes answers "
            "yes or no, and for an encoder a classifier learns to answer from the vectors."
        ),
        example="In “hot water”, hot refers to the temperature of water, but in “hot debate” it does not.",
        citation=(
            "Shwartz & Dagan 2019, Still a Pain in the Neck: Evaluating Text Representations on Lexical Composition "
            "(TACL)"
        ),
        items="statements",
        claims={"accuracy": "hold which attribute an adjective describes"},
        control="attribute_baseline_accuracy",
        scores={
            "accuracy": (
                "Accuracy",
                "The percentage of statements that are rightly called true or false. For an encoder, the answers come "
                "from a logistic regression whose layer and regularisation are chosen on the development split.",
            ),
            "attribute_baseline_accuracy": (
                "Attribute baseline",
                "The accuracy of a rule that sees neither the adjective nor the noun. It gives the answer that the "
                "attribute has most often in the training data. Only the rows of encoders show it.",
            ),
        },
    )
    prompts = dict.fromkeys(("text", "chat", "seq2seq"), "yes-no-choice") | {"likelihood": "yes-no"}
    metrics = ("accuracy",)
    columns = ("statement", "answer")
    decoding = {"temperature": 0.0}  # noqa: RUF012
    samples, shots = 1, 8
    strata, spellings = "answer", LABELS
    likelihood_per_character = False
    detail_labels = {  # noqa: RUF012
        "majority_answer": ("Share of the commoner answer", "always giving the commoner answer would get {}% right"),
        "said_yes": ("Share of yes", "{}% of the answers are yes"),
    }
    fitting_splits = ("train", "dev")
    reads_corpus = False
    cluster = "adjective"
    needs_extra = "local"

    def __init__(self, options: Options) -> None:
        self.read, given = options.read, options.get("statement", str)
        self.statement, self.settings = given or ENGLISH, {"statement": given} if given else {}
        if sorted(SLOT.findall(self.statement)) != sorted(WORDS):
            raise InputError(f"--set statement={given}: expected each of the three words once, as in “{ENGLISH}”")

    def load(self, data: str, split: str) -> Dataset:
        if data == self.data:
            path = data_file(data, split)
            return Dataset.of(data, split, items_of(read_table(path, HEADERS, read={}), self.statement), path)
        source = data_file("starter-probes", "attributes") if data == "starter" else data
        found = read_split(source, split, HEADERS, read=self.read(source))
        if not found.is_stated and split != "test":
            if self.language != "en":
                raise InputError(
                    "the published training items are English, and this data seems to be in another language "
                    f"({self.language}). Add a column split with train and test, or give --shots 0 to a model that "
                    "writes. If the data is English, give --set language=en"
                )
            note = f"the data has no column split, so all of it is tested, and {self.data} gives the training items"
            return replace(self.load(self.data, split), warnings=[note])
        if not (table := found.table):
            return Dataset.of(data, split, [])
        items = items_of(table, self.statement)
        if (language := "en" if data == "starter" else language_of(items)) not in ("en", "zh"):
            items = items_of(table, self.statement, str)
        if repeats := len(table.above_footer()) - len(items):
            table.warn(f"left out {repeats:,} of the rows, which repeat a statement and its label")
        dataset = Dataset.of(data, split, items, table.path, warnings=table.report(len(items)))
        return replace(dataset, stated_language=dataset.stated_language or language)

    def choices(self, item: Item) -> Sequence[str]:
        return list(LABELS)

    def describe(self, outputs: Sequence[tuple[Item, Sequence[str]]]) -> dict[str, Any]:
        answers = Counter(item.references[0] for item, _ in outputs)
        return {
            "majority_answer": 100 * max(answers.values()) / len(outputs),
            "said_yes": 100 * float(np.mean([text == "yes" for _, texts in outputs for text in texts])),
            "by_answer": accuracy_by("answer", outputs),
        }

    def measure(self, dataset: Dataset, embedder: Embedder, findings: Findings) -> None:
        train, dev, test = self.fitting_data["train"], self.fitting_data["dev"], dataset.items
        if embedder.contextual and dataset.language != "en" and not self.settings:
            raise InputError(
                f"the statement “{ENGLISH}” is English, and this data seems to be in another language "
                f"({dataset.language}). Translate it in --set statement. If the data is English, give --set language=en"
            )
        read = partial(features, embedder, self.statement)
        classifier = TunedClassifier.fit(read, embedder.layers, train, dev, "accuracy")
        predicted, usual = classifier.predict(test), by_attribute(train, test)
        findings.answers = {item.id: answer for item, answer in zip(test, predicted, strict=True)}
        right = {item.id: 100.0 * (answer in item.references) for item, answer in zip(test, usual, strict=True)}
        findings.score("attribute_baseline_accuracy", right)
        findings.records = [{**item.meta, "predicted": findings.answers[item.id]} for item in test]
        findings.details = {
            **self.describe([(item, [findings.answers[item.id]]) for item in test]),
            "classifier": classifier.details(),
            "lacking_a_vector": sum(not all(embedder.knows(item.meta[word]) for word in WORDS) for item in test),
        }

    def present_findings(self, dataset: Dataset, findings: Findings) -> Findings:
        shown, details = Findings(), findings.details
        TunedClassifier.show(shown, details["classifier"], "Accuracy (%)")
        shown.text.append(f"Always giving the commoner answer would get {details['majority_answer']:.1f}% right.")
        if lacking := details["lacking_a_vector"]:
            shown.text.append(f"In {lacking:,} of the test statements, a word has no vector. Zeros stand in for it.")
        counts = Counter((row["answer"], row["predicted"]) for row in findings.records)
        shown.figure(
            "heatmap",
            "The classifier's answers against the right ones",
            "The classifier's answer",
            "The right answer",
            values=[[counts[right, given] for given in LABELS] for right in LABELS],
            rows=list(LABELS),
            columns=list(LABELS),
            scale="Statements",
            description="Each cell counts test statements. The top left and the bottom right are the right answers.",
        )
        return shown


TASK = Attributes
