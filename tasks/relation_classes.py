"""Can a classifier read the relation between a compound's nouns from their vectors? (Tratz 2011)

The splits are those of Shwartz & Waterson 2018. In the lexical ones, no test compound shares its modifier or its head
with a training compound, so a classifier cannot succeed by memorising words.
"""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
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
    TunedClassifier,
    compound_parts,
    data_file,
    read_split,
    read_table,
)

SETS = ("fine-lexical", "coarse-lexical", "fine-random", "coarse-random")
NAMES = {"modifier": "modifier|w1|word1", "head": "head|w2|word2", "label": "label|relation"}
OTHER_PARTS = (("left", "right"), ("c1", "c2"))
"""These columns hold the two nouns in a table that has none of the usual names for them."""
ANSWERS, MOST_DRAWN = ("predicted", "head_baseline"), 12
LAYOUTS = ({"modifier": ".+", "head": ".+", "label": ".+"},)


def items_of(table: Any) -> list[Item]:
    """A row has the compound, its two nouns, or both. Without the nouns, the head is the compound's last word.

    Capitals are kept in a table of closed compounds, and in a language that may tell words apart by them.
    """
    named = table.named("compound")
    nouns = named if len(named) == 2 else next((p for p in OTHER_PARTS if set(p) <= set(table.columns)), ())
    if len(named) != 2 and table.matching(NAMES["modifier"]):
        nouns = [table.column(NAMES[part]) for part in ("modifier", "head")]
    whole = named[0] if len(named) == 1 else None
    if not whole and (not nouns or "compound" in set(table.columns) - set(nouns)):
        whole = table.input_column("compound") if not nouns else "compound"
    for role, column in zip(("compound", "modifier", "head"), (whole, *nouns), strict=False):
        if column:
            table.take(role, [column])
    label, rows = table.column(NAMES["label"], chosen=True), table.above_footer()
    if "context" in table.spare:
        table.take("context", ["context"])
    typed, lower = ([item_of(row, whole, nouns, label, case) for row in rows] for case in (str, str.lower))
    cased = [item.input for item in typed if item.input != item.input.lower()]
    has_closed = any(compound.isalpha() and not is_chinese(compound) for compound in cased)
    return typed if has_closed or (cased and language_of(lower) not in ("en", "zh")) else lower


def item_of(row: Any, whole: str | None, nouns: Sequence[str], label: str, case: Callable[[str], str]) -> Item:
    def cell(column: str) -> str:
        return " ".join(unicodedata.normalize("NFC", row.text(column)).split())

    compound = " ".join(case(cell(whole)).replace("_", " ").split()) if whole else ""
    if nouns:
        modifier, head = (row.word(noun) and case(cell(noun)) for noun in nouns)
    else:
        modifier, _, head = (row.word(whole) and compound).rpartition(" ")
    if not modifier:
        raise InputError(f"{row.where}: {head!r} has no modifier and head. Add the columns modifier and head")
    meta = {"modifier": modifier, "head": head, "relation": row.word(label)}
    if not compound or not nouns:
        compound = modifier + ("" if is_chinese(head) else " ") + head
    elif not all(compound_parts(Item(compound, meta=meta), written=True)):
        raise InputError(f"{row.where}: {compound!r} is not its modifier followed by its head, nor the reverse")
    if "context" in row.table.roles and cell("context"):
        meta["context"] = cell("context")
    return Item(compound, (meta["relation"],), meta, row.others())


def language_of(items: Sequence[Item]) -> str:
    return Dataset("", "", tuple(replace(item, references=()) for item in items)).language


def is_chinese(word: str) -> bool:
    return "\u3400" <= word[0] <= "\u9fff"


def divided_by_head(items: list[Item], split: str) -> list[Item]:
    """A fifth of the heads are for test and a fifth for dev, whatever the order of the rows."""
    heads = sorted({item.meta["head"].lower() for item in items}, key=lambda h: hashlib.sha256(h.encode()).digest())
    splits = {head: {0: "test", 1: "dev"}.get(at % 5, "train") for at, head in enumerate(heads)}
    return [item for item in items if splits[item.meta["head"].lower()] == split]


def occurrence(embedder: Embedder, item: Item) -> Span:
    """The compound in its context. If that does not hold it, it stands in a neutral sentence after the context."""
    if found := re.search(rf"(?<![a-z]){re.escape(item.input)}", item.context, re.IGNORECASE):
        return Span(item.context, *found.span())
    span, before = embedder.neutral(item.input), f"{item.context} ".lstrip()
    return Span(before + span.sentence, len(before) + span.start, len(before) + span.end)


def features(embedder: Embedder, uncut: set[str], items: Sequence[Item], layers: Sequence[int]) -> Any:
    """The modifier's vector and then the head's. `uncut` gains the compounds whose tokens do not part the two."""
    spans: list[Span] = []
    for item in items:
        if not embedder.contextual:
            spans += [Span(word, 0, len(word)) for word in compound_parts(item)]
        elif parts := embedder.parts(whole := occurrence(embedder, item), item):
            spans += parts
        else:
            spans += [whole, whole]
            uncut.add(item.input)
    vectors = embedder.vectors(spans, layers, or_zeros=True)
    return np.concatenate([vectors[::2], vectors[1::2]], axis=-1)


def by_head(train: Sequence[Item], test: Sequence[Item]) -> list[str]:
    """The commonest label of each compound's head in `train`, or for an unseen head the commonest of all."""
    overall, of_head = Counter(item.references[0] for item in train), defaultdict[str, Counter[str]](Counter)
    for item in train:
        of_head[item.meta["head"].lower()][item.references[0]] += 1
    counts = [of_head.get(item.meta["head"].lower(), overall) for item in test]
    return [max(sorted(own), key=lambda label: (own[label], overall[label])) for own in counts]


class RelationClasses(Probe):
    name = "relation-classes"
    strata = "relation"
    data = "fine-lexical"
    about = About(
        title="Classifying the relation in a compound",
        summary=(
            "A classifier learns to name the relation between a compound's two nouns from their vectors, while the "
            "model stays as it is. It is measured against a baseline that only remembers each head's usual relation."
        ),
        example="“Stone wall” should get the relation of material, and “bread knife” that of purpose.",
        citation="Tratz 2011, Semantically-Enriched Parsing for Natural Language Understanding (PhD thesis)",
        items="compounds",
        claims={"weighted_f1": "hold more of a compound's relation than its head alone gives away"},
        control="head_baseline_f1",
        scores={
            "weighted_f1": (
                "Weighted F1",
                "How well a classifier finds each relation (F1, from 0 to 1), with more weight on common relations. It "
                "is a logistic regression on the two nouns' vectors, with its layer and regularisation chosen on the "
                "development split.",
            ),
            "head_baseline_f1": (
                "Head baseline",
                "The same score for a rule that uses no vectors. It gives a compound the commonest relation that its "
                "head has in the training data, or the commonest of all if the head is new.",
            ),
        },
    )
    cluster = "head"
    fitting_splits = ("train", "dev")
    reads_corpus = False
    needs_extra = "local"

    def __init__(self, options: Options) -> None:
        self.read = options.read

    def load(self, data: str, split: str) -> Dataset:
        if data in (*SETS, "tratz"):
            data = self.data if data == "tratz" else data
            path = data_file("tratz", f"{data}-{split}")
            return Dataset.of(data, split, items_of(read_table(path, list(NAMES), headerless=True, read={})), path)
        source = data_file("starter-probes", "relations") if data == "starter" else data
        found = read_split(source, split, ["compound", *NAMES.values()], layouts=LAYOUTS, read=self.read(source))
        if not (table := found.table):
            return Dataset.of(data, split, [])
        items = items_of(table)
        # The labels are often English, and a fifth of a small table may be too little to tell its language.
        language = "" if data == "starter" else language_of(items)
        if not found.is_stated:
            items = divided_by_head(items, split)
            table.warn("has no column split, so a fifth of its heads are tested, a fifth tune, and the rest train")
        dataset = Dataset.of(data, split, items, table.path, warnings=table.report(len(items)))
        return replace(dataset, stated_language=dataset.stated_language or language)

    def measure(self, dataset: Dataset, embedder: Embedder, findings: Findings) -> None:
        train, dev, test = self.fitting_data["train"], self.fitting_data["dev"], dataset.items
        uncut: set[str] = set()
        classifier = TunedClassifier.fit(partial(features, embedder, uncut), embedder.layers, train, dev, "weighted_f1")
        answers = {"weighted_f1": classifier.predict(test), "head_baseline_f1": by_head(train, test)}
        number = {label: at for at, label in enumerate(sorted({item.references[0] for item in (*train, *test)}))}
        for name, labels in answers.items():
            pairs = {i.id: (number[label], number[i.references[0]]) for i, label in zip(test, labels, strict=True)}
            findings.score(name, pairs, "weighted_f1")
        for item, predicted, usual in zip(test, *answers.values(), strict=True):
            findings.records.append({**item.meta, "predicted": predicted, "head_baseline": usual})
        heads, learnt = ({item.meta[key] for item in train} for key in ("head", "relation"))
        if new := [item for item in test if item.references[0] not in learnt]:
            findings.warnings.append(
                f"{len(new):,} of the test compounds have a relation that no training compound has, such as "
                f"{new[0].references[0]!r}, so they cannot be got right"
            )
        if uncut:
            findings.warnings.append(
                f"the model's tokens do not part the modifier from the head in {len(uncut):,} of the compounds, such "
                f"as {min(uncut)!r}, so the whole word's vector stands for both"
            )
        findings.details = {
            "classifier": classifier.details(),
            "seen_heads": sum(item.meta["head"] in heads for item in test),
            "lacking_a_vector": sum(not all(embedder.knows(i.meta[n]) for n in ("modifier", "head")) for i in test),
        }

    def present_findings(self, dataset: Dataset, findings: Findings) -> Findings:
        shown, details = Findings(), findings.details
        gap = details["against_head_baseline"] = findings.difference("weighted_f1", "head_baseline_f1")
        TunedClassifier.show(shown, details["classifier"], "Weighted F1")
        shown.text += [
            f"Of the {len(dataset.items):,} test compounds, {details['seen_heads']:,} have a head that also occurs in "
            "training. The more there are, the more a classifier can gain by remembering heads.",
            f"The classifier's score minus the head baseline's is {gap['difference']:+.3f} (95% interval "
            f"{gap['low']:+.3f} to {gap['high']:+.3f}; p = {gap['p_value']:.4f} in a paired test).",
        ]
        if lacking := details["lacking_a_vector"]:
            shown.text.append(f"In {lacking:,} of the test compounds, a word has no vector. Zeros stand in for it.")
        sizes = Counter(row["relation"] for row in findings.records)
        relations = sorted(sizes, key=lambda relation: (-sizes[relation], relation))
        rows = [[each, sizes[each], *(f1(findings.records, by, each) for by in ANSWERS)] for each in relations]
        columns = {
            "Relation": "The relations are named as in the data.",
            "Compounds": "This is the number of test compounds that have the relation.",
            "Classifier": "F1 is 1 if all these compounds get the relation, and no others do.",
            "Head baseline": "This is the baseline's F1.",
        }
        shown.table("The F1 of each relation", list(columns), rows, columns)
        shown.figure(
            "heatmap",
            "How well the commonest relations are found",
            "",
            "",
            values=[row[2:] for row in rows[:MOST_DRAWN]],
            rows=relations[:MOST_DRAWN],
            columns=list(columns)[2:],
            scale="F1",
            description="Each row is a relation, and the commonest is at the top. Yellow is high and purple is low.",
        )
        return shown


def f1(records: list[dict[str, Any]], column: str, relation: str) -> float:
    sides = np.array([[row[column] == relation, row["relation"] == relation] for row in records])
    return float(2 * sides.all(axis=1).sum() / sides.sum())


TASK = RelationClasses
