"""COGS: turn sentences into logical forms, with words in roles that training never showed (Kim & Linzen 2020).

The test split resembles the training data. --data gen is the generalisation set, which has 21 cases of 1,000 sentences.
"""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, zip_longest
from pathlib import Path
from typing import Any

from harness import About, Dataset, Grammar, InputError, Item, Options, Task, Tree, accuracy_by, data_file, read_table

GEN = "gen"
STRUCTURAL = ("cp_recursion", "obj_pp_to_subj_pp", "pp_recursion")
LEXICAL = re.compile(r"(?!exposure_example).+_(to|as)_.+")
"""The names of the other 18 cases, such as active_to_passive."""
COLUMNS, CASE = ("sentence|input", "form|logical_form|output"), "case|type|category"
DETERMINERS, PREPOSITIONS = ("a", "the"), ("in", "on", "beside")
MOST_WORDS = 200
LONE_WORDS = {
    "name": "{}",
    "noun": "LAMBDA a . {} ( a )",
    "infinitive": "LAMBDA a . LAMBDA e . {} . agent ( e , a )",
}
"""The form of a word that is an example by itself."""


class Sentences(Grammar):
    """It knows COGS's function words, and that a name has a capital. A verb's label says what stands around it."""

    def parse(self, text: str) -> Tree | None:
        words = deque(text.split())
        if len(words) == 1:
            return Tree("name" if text[0].isupper() else "word", word=words[0])
        try:
            tree = self._clause(words) if len(words) <= MOST_WORDS else None
        except IndexError:
            return None
        return tree if list(words) == ["."] else None

    def _clause(self, words: deque[str]) -> Tree:
        subject = self._noun_phrase(words)
        before = [Tree("was", word=words.popleft())] if words[0] == "was" else []
        verb, after = words.popleft(), list[Tree]()
        while words[0] != ".":
            marker = words.popleft() if words[0] in ("that", "to", "by") else ""
            after += [Tree(marker, word=marker)] if marker else []
            if marker == "that":
                after.append(self._clause(words))
            elif marker == "to" and words[0].islower() and words[0] not in DETERMINERS:
                after.append(Tree("infinitive", word=words.popleft()))
            else:
                after.append(self._noun_phrase(words))
        frame = " ".join([*(part.label for part in before), "verb", *(part.label for part in after)])
        return Tree("clause", (subject, Tree("predicate", (*before, Tree(frame, word=verb), *after))))

    def _noun_phrase(self, words: deque[str]) -> Tree:
        if (first := words.popleft()).lower() not in DETERMINERS:
            return Tree("NP", (Tree("name", word=first),))
        parts = [Tree("determiner", word=first.lower()), Tree("noun", word=words.popleft())]
        if words[0] in PREPOSITIONS:
            parts += [Tree("preposition", word=words.popleft()), self._noun_phrase(words)]
        return Tree("NP", tuple(parts))

    def align(self, text: str, output: str) -> Tree | None:
        """A form numbers its variables by the words' positions. A verb means its lemma, followed by its roles."""
        if lone := [label for label, form in LONE_WORDS.items() if form.format(text) == output]:
            return Tree(lone[0], word=text, meaning=(text, "agent") if lone[0] == "infinitive" else (text,))
        nouns = re.findall(r"(\S+) \( x _ (\d+) \)", output)
        meanings: dict[int, tuple[str, ...]] = {int(at): (noun,) for noun, at in nouns}
        for verb, role, at in re.findall(r"(\S+) \. (\w+) \( x _ (\d+) ,", output):
            meanings[int(at)] = (*meanings.get(int(at), (verb,)), role)
        positions = count()

        def filled(tree: Tree) -> Tree:
            if tree.children:
                return Tree(tree.label, tuple(map(filled, tree.children)))
            return Tree(tree.label, word=tree.word, meaning=meanings.get(next(positions), (tree.word,)))

        tree = self.parse(text)
        return filled(tree) if tree and tree.children else None

    def compose(self, tree: Tree) -> tuple[str, str]:
        if not tree.children:
            return tree.word, LONE_WORDS[tree.label].format(tree.meaning[0])
        sentence = " ".join(leaf.word for leaf in tree.leaves())
        return f"{sentence[0].upper()}{sentence[1:]} .", Form(tree).text()


class Form:
    """The logical form of an aligned clause."""

    def __init__(self, clause: Tree) -> None:
        self.positions = count()
        self.definite: list[str] = []
        self.terms: dict[int, list[str]] = defaultdict(list)
        """The terms that each word gives, by the word's position."""
        self._clause(clause)

    def text(self) -> str:
        terms = (term for position in sorted(self.terms) for term in self.terms[position])
        return " ; ".join([*self.definite, " AND ".join(terms)])

    def _clause(self, clause: Tree) -> str:
        """Adds the clause's terms, and returns its verb's variable."""
        arguments, verbs = [self._noun_phrase(clause.children[0])], []
        for part in clause.children[1].children:
            if part.children:
                arguments.append(self._clause(part) if part.label == "clause" else self._noun_phrase(part))
                continue
            at = next(self.positions)
            if part.label == "infinitive":
                arguments.append(f"x _ {at}")
            if part.label not in ("was", "that", "to", "by"):
                verbs.append((at, part.meaning))
        for at, (lemma, *roles) in verbs:  # An infinitive has one role, which falls to the subject.
            filled = zip(roles, arguments, strict=False)
            self.terms[at] = [f"{lemma} . {role} ( x _ {at} , {argument} )" for role, argument in filled]
        return f"x _ {verbs[0][0]}"

    def _noun_phrase(self, phrase: Tree) -> str:
        """Adds the phrase's terms, and returns its name or its variable."""
        first, *rest = phrase.children
        next(self.positions)
        if not rest:
            return first.word
        at, noun = next(self.positions), rest[0].meaning[0]
        if first.word == "the":
            self.definite.append(f"* {noun} ( x _ {at} )")
        else:
            self.terms[at].append(f"{noun} ( x _ {at} )")
        if len(rest) > 1:
            next(self.positions)
            self.terms[at].append(f"{noun} . nmod . {rest[1].word} ( x _ {at} , {self._noun_phrase(rest[2])} )")
        return f"x _ {at}"


def in_turns(items: Sequence[Item]) -> list[Item]:
    """An order in which the cases take turns, so that the first N items are spread evenly over them."""
    cases = defaultdict(list)
    for item in items:
        cases[item.meta["case"]].append(item)
    return [item for turn in zip_longest(*cases.values()) for item in turn if item]


class Cogs(Task):
    name = "cogs"
    data = "cogs"
    about = About(
        title="Turning sentences into logical forms (COGS)",
        summary=(
            "A system translates an English sentence into a logical form, which counts only if it is exactly right. "
            "The test split resembles the training data, while the separate generalisation set puts familiar words "
            "in roles that training never showed."
        ),
        example="“The otter slept” becomes “* otter ( x _ 1 ) ; sleep . agent ( x _ 2 , x _ 1 )”.",
        citation="Kim & Linzen 2020, COGS (EMNLP)",
        items="sentences",
    )
    prompts = {"text": "plain", "chat": "translate", "seq2seq": "bare"}  # noqa: RUF012
    metrics = ("exact_match",)
    decoding = {"temperature": 0.0, "max_tokens": 800}  # noqa: RUF012
    samples = 1
    grammar = Sentences()
    strata = "case"
    test_sets = ("cogs", GEN)

    def __init__(self, options: Options) -> None:
        self.examples, self.read = options.get("examples", str), options.read

    def load(self, data: str, split: str) -> Dataset:
        if data not in self.test_sets and not Path(data).is_file():
            raise InputError(f"{data}: no such file, and not one of {', '.join(self.test_sets)}")
        if data != self.data and Path(data).is_file():
            return self._read(data, split, data)
        if (data, split) != (GEN, "test") and split != GEN:
            return self._read(data, split, data_file(self.data, split))
        whole = self._read(GEN, "test", data_file(self.data, GEN))
        return replace(whole, items=tuple(in_turns(whole.items)))

    def _read(self, data: str, split: str, path: str | Path) -> Dataset:
        items = {}
        table = read_table(path, ["sentence", "form", "case"], headerless=True, or_header=COLUMNS, read=self.read(path))
        columns = [table.column(name) for name in (*COLUMNS, CASE) if name != CASE or table.matching(CASE)]
        for row in table.rows:
            sentence, form, case, *_ = [*(row.text(column).strip() for column in columns), "all"]
            if not (sentence and form and case):
                between = "" if table.has_header else ", between tabs"
                raise InputError(f"{row.where}: expected a sentence, a logical form and a case{between}")
            items[sentence, form, case] = Item(sentence, (form,), {"case": case})
        return Dataset.of(data, split, items.values(), path, warnings=table.report(len(items)))

    def training_data(self, data: str) -> Dataset:
        return self.load(self.examples or self.data, "train")

    def describe(self, outputs: Sequence[tuple[Item, Sequence[str]]]) -> dict[str, Any]:
        by_kind = [
            (replace(item, meta={"kind": "structural" if item.meta["case"] in STRUCTURAL else "lexical"}), texts)
            for item, texts in outputs
            if item.meta["case"] in STRUCTURAL or LEXICAL.fullmatch(item.meta["case"])
        ]
        kinds = {"by_kind": accuracy_by("kind", by_kind, intervals=True)} if by_kind else {}
        return {**kinds, "by_case": accuracy_by("case", outputs)}


TASK = Cogs
