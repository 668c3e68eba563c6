"""SpanSub (Li et al. 2023): replace a span of an example, and its part of the output, by another of its class."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.core.errors import InputError, listing
from harness.core.grammar import Grammar, Pair, Tree, aligned
from harness.core.interfaces import Task
from harness.training.augmenting import Augmenter

Path = tuple[int, ...]
"""The way down a tree, as the position of the child to take at each level."""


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
    gap: Path | None


class SpanSub(Augmenter):
    def prepare(self, pairs: Sequence[Pair], task: Task) -> None:
        if not isinstance(task.grammar, Grammar):
            has = "none" if task.grammar is None else "one that is no instance of harness.Grammar"
            raise InputError(f"spansub needs a task with a grammar, such as scan or cogs, and {task.name} has {has}")
        self._grammar = task.grammar
        self._trees = {pair: tree for pair in pairs if (tree := aligned(task.grammar, pair))}
        classes = defaultdict[SpanClass, dict[Piece, None]](dict)
        for tree in self._trees.values():
            for _, kind, piece in _spans(tree):
                classes[kind][_emptied(piece)] = None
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


def _spans(tree: Tree, place: Path = ()) -> Iterator[tuple[Path, SpanClass, Piece]]:
    words = [leaf.label for leaf in tree.leaves()]
    yield place, SpanClass(words[0], words[-1], tree.label, None, False), Piece(tree, None)
    for is_first in (True, False):
        inner, gap = tree, Path()
        while inner.children:
            step = 0 if is_first else len(inner.children) - 1
            inner, gap = inner.children[step], (*gap, step)
            size = len(inner.leaves())
            if rest := words[size:] if is_first else words[:-size]:
                yield place, SpanClass(rest[0], rest[-1], tree.label, inner.label, is_first), Piece(tree, gap)
    for step, child in enumerate(tree.children):
        yield from _spans(child, (*place, step))


def _emptied(piece: Piece) -> Piece:
    """Without what stood in its gap, so that equal spans count once."""
    return Piece(_with(piece.phrase, piece.gap, Tree("")), piece.gap) if piece.gap else piece


def _at(tree: Tree, path: Path) -> Tree:
    return _at(tree.children[path[0]], path[1:]) if path else tree


def _with(tree: Tree, path: Path, new: Tree) -> Tree:
    """The tree in which `new` stands at the end of the path."""
    if not path:
        return new
    children = list(tree.children)
    children[path[0]] = _with(children[path[0]], path[1:], new)
    return Tree(tree.label, tuple(children))
