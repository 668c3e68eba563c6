"""The interface of a method that makes new training pairs from the given ones, and the two built-in methods."""

import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from harness.core.errors import InputError, listing
from harness.core.interfaces import Grammar, Pair, Task, Tree, aligned
from harness.core.options import Options

Route = tuple[int, ...]
"""The way down a tree, as the position of the child to take at each level."""


class Augmenter(ABC):
    """Makes new pairs of an input and an output. It is shown only the train split."""

    details: Mapping[str, Any] = MappingProxyType({})
    """What it has learnt from the training pairs, as JSON values. They are reported with the new pairs."""
    warnings: Sequence[str] = ()
    """What it could not use."""

    def __init__(self, options: Options) -> None:  # noqa: B027
        """Read the augmenter's --set options here."""

    def prepare(self, pairs: Sequence[Pair], task: Task) -> None:  # noqa: B027
        """Called once, with all the distinct training pairs."""

    @abstractmethod
    def variants(self, pair: Pair, rng: random.Random) -> Iterable[Pair]:
        """Pairs made from this one. Only the first few are read, so there may be no end to them."""


class LexiconEntry(NamedTuple):
    word: str
    part_of_speech: str
    """It is empty where the task has no grammar that says."""


class LexSym(Augmenter):
    """Exchanges two words of one type, and their output tokens, throughout an example (Akyürek & Andreas 2023)."""

    def prepare(self, pairs: Sequence[Pair], task: Task) -> None:
        self._lexicon = _induce_lexicon(pairs)
        self._entries = {pair: _entries(pair, task.grammar) for pair in pairs}
        types = _types(self._entries, self._lexicon)
        self._others = {entry: kind for kind in types for entry in kind}
        self.details = {"lexicon": self._lexicon, "types": [[entry.word for entry in kind] for kind in types]}

    def variants(self, pair: Pair, rng: random.Random) -> Iterator[Pair]:
        entries, tokens = self._entries[pair], pair[1].split()
        swaps = [(first, second) for first in dict.fromkeys(entries) for second in self._others.get(first, ())]
        while swaps:
            first, second = swaps.pop(rng.randrange(len(swaps)))
            one, other = self._lexicon[first.word], self._lexicon[second.word]
            # "ate" and "eaten" share a token, which cannot be exchanged for only one of the two.
            affected = {entry for entry in entries if self._lexicon.get(entry.word) in (one, other)}
            if first != second and affected <= {first, second}:
                yield _swapped(pair[0].split(), first.word, second.word), _swapped(tokens, one, other)


def _swapped(tokens: Sequence[str], one: str, other: str) -> str:
    return " ".join(other if token == one else one if token == other else token for token in tokens)


def _induce_lexicon(pairs: Sequence[Pair]) -> dict[str, str]:
    """Each word's output token, for the words that have one.

    A token belongs to a few words if it is in the output exactly when one of them is in the input. Rare tokens choose
    their words first, since every word goes with the common ones.
    """
    with_word, with_token = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
    for number, (text, output) in enumerate(pairs):
        for word in text.split():
            with_word[word].add(number)
        for token in output.split():
            with_token[token].add(number)
    lexicon: dict[str, str] = {}
    for token in sorted(with_token, key=lambda token: (len(with_token[token]), token)):
        nearby = {word for number in with_token[token] for word in pairs[number][0].split()}
        candidates = [word for word in nearby if word not in lexicon and with_word[word] <= with_token[token]]
        unexplained, words = set(with_token[token]), []
        for word in sorted(candidates, key=lambda word: (-len(with_word[word]), word != token, word)):
            if not unexplained.isdisjoint(with_word[word]):
                words.append(word)
                unexplained -= with_word[word]
        if not unexplained:
            lexicon |= dict.fromkeys(words, token)
    return dict(sorted(lexicon.items()))


def _entries(pair: Pair, grammar: Grammar | None) -> list[LexiconEntry]:
    tree = aligned(grammar, pair) if isinstance(grammar, Grammar) else None
    labels = [leaf.label for leaf in tree.leaves()] if tree else []
    return [LexiconEntry(word, labels[at] if at < len(labels) else "") for at, word in enumerate(pair[0].split())]


def _types(examples: Mapping[Pair, Sequence[LexiconEntry]], lexicon: Mapping[str, str]) -> list[list[LexiconEntry]]:
    """The groups of two or more entries that are linked by sharing a context."""
    sharing = defaultdict(set)
    for (_, output), entries in examples.items():
        for entry in {entry for entry in entries if entry.word in lexicon}:
            sharing[_context(entry, entries, output, lexicon)].add(entry)
    types: dict[LexiconEntry, set[LexiconEntry]] = {}
    for group in sharing.values():
        if not group <= types.get(next(iter(group)), set()):
            merged = group.union(*(types.get(entry, ()) for entry in group))
            types |= dict.fromkeys(merged, merged)
    return sorted(sorted(kind) for entry, kind in types.items() if len(kind) > 1 and entry == min(kind))


def _context(
    entry: LexiconEntry, entries: Sequence[LexiconEntry], output: str, lexicon: Mapping[str, str]
) -> tuple[str, str]:
    """The example with a gap for the entry. Other words of the lexicon count only by their part of speech."""
    blanked = [entry, *(each for each in entries if each.word in lexicon and each.part_of_speech)]
    numbers = {token: at for at, token in enumerate(dict.fromkeys(lexicon[each.word] for each in blanked))}
    shown = {each: f"\0{numbers[lexicon[each.word]]}{each.part_of_speech}" for each in blanked}
    words = (f"\0gap{each.part_of_speech}" if each == entry else shown.get(each, each.word) for each in entries)
    return " ".join(words), " ".join(f"\0{numbers[token]}" if token in numbers else token for token in output.split())


class SpanClass(NamedTuple):
    """The paper's class is the kinds of the first and the last word. The rest keeps every new pair grammatical."""

    first_word: str
    last_word: str
    phrase: str
    gap: str | None
    gap_is_first: bool


class Piece(NamedTuple):
    """A span: a phrase, less at most one smaller phrase at its left or right edge, which is called the gap."""

    phrase: Tree
    gap: Route | None


class SpanSub(Augmenter):
    """Replaces a span of an example, and its part of the output, by another of its class (Li et al. 2023)."""

    def prepare(self, pairs: Sequence[Pair], task: Task) -> None:
        if not isinstance(task.grammar, Grammar):
            has = "none" if task.grammar is None else "one that is no instance of harness.Grammar"
            raise InputError(f"spansub needs a task with a grammar, such as scan or cogs, and {task.name} has {has}")
        self._grammar = task.grammar
        self._trees = {pair: tree for pair in pairs if (tree := aligned(task.grammar, pair))}
        classes = defaultdict[SpanClass, dict[Piece, None]](dict)
        for tree in self._trees.values():
            for _, kind, (phrase, gap) in _spans(tree):  # The gap is emptied, so that equal spans count once.
                classes[kind][Piece(_with(phrase, gap, Tree("")) if gap else phrase, gap)] = None
        self._pieces = {kind: list(pieces) for kind, pieces in classes.items()}
        self.details = {"spans": sum(map(len, classes.values())), "classes": len(classes)}
        if unused := [text for text, output in pairs if (text, output) not in self._trees]:
            self.warnings = [
                f"no spans were taken from {len(unused):,} of the training pairs, which do not follow the grammar of "
                f"{task.name}: {listing(unused, 3)}"
            ]

    def variants(self, pair: Pair, rng: random.Random) -> Iterator[Pair]:
        tree = self._trees.get(pair)
        spans = [span for span in _spans(tree) if len(self._pieces[span[1]]) > 1] if tree else []
        while tree and spans:
            place, kind, old = rng.choice(spans)
            phrase, gap = rng.choice(self._pieces[kind])
            if gap and old.gap:
                phrase = _with(phrase, gap, _at(old.phrase, old.gap))
            yield self._grammar.compose(_with(tree, place, phrase))


def _spans(tree: Tree, place: Route = ()) -> Iterator[tuple[Route, SpanClass, Piece]]:
    words = [leaf.label for leaf in tree.leaves()]
    yield place, SpanClass(words[0], words[-1], tree.label, None, False), Piece(tree, None)
    for is_first in (True, False):
        inner, gap = tree, Route()
        while inner.children:
            step = 0 if is_first else len(inner.children) - 1
            inner, gap = inner.children[step], (*gap, step)
            size = len(inner.leaves())
            if rest := words[size:] if is_first else words[:-size]:
                yield place, SpanClass(rest[0], rest[-1], tree.label, inner.label, is_first), Piece(tree, gap)
    for step, child in enumerate(tree.children):
        yield from _spans(child, (*place, step))


def _at(tree: Tree, route: Route) -> Tree:
    return _at(tree.children[route[0]], route[1:]) if route else tree


def _with(tree: Tree, route: Route, new: Tree) -> Tree:
    """The tree in which `new` stands at the end of the route."""
    if not route:
        return new
    children = list(tree.children)
    children[route[0]] = _with(children[route[0]], route[1:], new)
    return Tree(tree.label, tuple(children))
