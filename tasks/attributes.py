"""Which attribute of a noun does an adjective describe? (Shwartz & Dagan 2019)

A model that writes is asked whether a statement such as "hot refers to the temperature of water" is true. For an
encoder, a classifier learns the same from the vectors of the statement's three words. Both get the same score.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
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
STATEMENT = re.compile(r"(?P<adjective>.+?) refers to the (?P<attribute>.+) of (?P<noun>.+?)\.?")
LABELS = {"yes": ("yes", "y", "true", "1", "1.0"), "no": ("no", "n", "false", "0", "0.0")}
HEADERS = ("paraphrase", "statement", "adjective", "adj")


def items_of(table: Any) -> list[Item]:
    """The distinct items. A row has the three words in three columns, or a statement as in the published files."""
    names = ["adjective|adj", "attribute", "noun"] if table.matching("adjective|adj") else ["paraphrase|statement"]
    columns, label = [table.column(name) for name in names], table.column("label|answer", chosen=True)
    items = []
    for row in table.above_footer():
        words = [row.word(column) for column in columns]
        if len(words) == 1:
            if not (found := STATEMENT.fullmatch(words[0])):
                raise InputError(f"{row.where}: {words[0][:60]!r} is not “ADJECTIVE refers to the ATTRIBUTE of NOUN”")
            words = list(found.groups())
        if not (answer := next((each for each in LABELS if row.word(label) in LABELS[each]), None)):
            raise InputError(f"{row.where}: expected true, false, yes, no, 1 or 0, found {row.text(label)[:60]!r}")
        meta = {**dict(zip(WORDS, words, strict=True)), "answer": answer}
        items.append(Item("{} refers to the {} of {}".format(*words), (answer,), meta, row.others()))
    return list({item.id: item for item in items}.values())


def features(embedder: Embedder, items: Sequence[Item], layers: Sequence[int]) -> Any:
    """The three words' vectors in the statement, and the attribute's product with each of the others.

    Without the products, a linear classifier could not tell whether two words go together.
    """
    spans = []
    for item in items:
        adjective, attribute, noun = (len(item.meta[word]) for word in WORDS)
        middle, end = adjective + len(" refers to the "), len(item.input)
        spans += [Span(item.input, *ends) for ends in ((0, adjective), (middle, middle + attribute), (end - noun, end))]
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
        self.read = options.read

    def load(self, data: str, split: str) -> Dataset:
        if data == self.data:
            path = data_file(data, split)
            return Dataset.of(data, split, items_of(read_table(path, HEADERS, read={})), path)
        source = data_file("starter-probes", "attributes") if data == "starter" else data
        found = read_split(source, split, HEADERS, read=self.read(source))
        if not found.is_stated and split != "test":
            note = f"the data has no column split, so all of it is tested, and {self.data} gives the training items"
            return replace(self.load(self.data, split), warnings=[note])
        if not (table := found.table):
            return Dataset.of(data, split, [])
        items = items_of(table)
        if repeats := len(table.above_footer()) - len(items):
            table.warn(f"left out {repeats:,} of the rows, which repeat a statement and its label")
        return Dataset.of(data, split, items, table.path, warnings=table.report(len(items)))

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
        classifier = TunedClassifier.fit(partial(features, embedder), embedder.layers, train, dev, "accuracy")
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
