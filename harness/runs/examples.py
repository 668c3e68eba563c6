"""Selectors pick the examples for an item's prompt, and --set select=NAME chooses one."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.core.errors import HarnessError, InputError
from harness.core.interfaces import Grammar, Task, Tree
from harness.core.options import Options
from harness.core.plugins import blamed_on, load_method
from harness.core.prompts import Example
from harness.core.records import Dataset, Item, derive_seed, seed_series
from harness.core.runs import DEFAULT_SELECTOR
from harness.core.text import match_key, tidy
from harness.metrics.meaning import EMBEDDER, embedding_network

Numbers = NDArray[np.int64]

_WORD, _STRUCTURE, _DEPTH = 10_000, 100, 1
"""CoFe's weights of 100, 1 and 0.01, as whole numbers."""
_LONGEST_CHAIN = 8
_COSINE = 10_000
"""Cosines are rounded to four places, so that the last digits of a computation seldom change a prompt."""
_REDUNDANCY = 0.5
"""The share of its cosine with the nearest chosen example that a candidate loses."""
_TIE_BITS = 24
_NEVER = -(1 << 62)


class Selector(ABC):
    """It sees an item's input and nothing else of it, so the right answer cannot steer the choice."""

    best_last: bool = True
    """Whether the prompt shows the examples in reverse, so that the best one stands next to the question."""
    pool: Dataset
    """The items that may serve as examples. They all have references, and are sorted by their input."""

    def __init__(self, options: Options) -> None:  # noqa: B027
        """Read the selector's --set options here."""

    def prepare(self, task: Task) -> None:  # noqa: B027
        """Called once, after `pool` has been set."""

    @abstractmethod
    def select(self, text: str, count: int, seed: int) -> Sequence[Example]:
        """Up to `count` items of the pool, the best first, each with the reference that the prompt is to show."""


class ExamplePicker:
    """The selector that --set select names, with its choices held to the rules."""

    def __init__(self, name: str, options: Options) -> None:
        self._selector, self.label = load_method("selector", name, Selector, SELECTORS, options)
        self.best_last = self._selector.best_last
        self._pool: Dataset | None = None

    def prepare(self, pool: Dataset, task: Task) -> None:
        """The runs of a sweep share a picker, which indexes its pool once."""
        if pool is not self._pool:
            if not (usable := sorted((item for item in pool.items if item.references), key=lambda item: item.input)):
                raise InputError(f"{pool.name}: has no references to show as examples")
            self._selector.pool = replace(pool, items=tuple(usable))
            with blamed_on(f"the selector {self.label}"):
                self._selector.prepare(task)
            self._pool = pool

    def pick(self, item: Item, count: int, seed: int) -> list[Example]:
        """The best examples first. An item is never its own example."""
        found, own = self._select(item.input, count, seed), match_key(item.input)
        if itself := sum(match_key(example.input) == own for example, _ in found):
            found = [each for each in self._select(item.input, count + itself, seed) if match_key(each[0].input) != own]
        return found[:count]

    def _select(self, text: str, count: int, seed: int) -> list[Example]:
        with blamed_on(f"the selector {self.label}"):
            found: list[Any] = list(self._selector.select(text, count, seed))
        for each in found:
            is_pair = isinstance(each, tuple | list) and len(each) == 2
            if not (is_pair and isinstance(each[0], Item) and isinstance(each[1], str)):
                raise HarnessError(f"the selector {self.label} must give pairs of an Item and a text, not {each!r:.80}")
        return [(example, tidy(output)) for example, output in found]


class RandomSelector(Selector):
    """Draws by hashing, so that the examples depend on the seed and the input alone, and not on any order."""

    best_last = False

    def prepare(self, task: Task) -> None:
        self._candidates = [(match_key(item.input), item, sorted(item.references)) for item in self.pool.items]

    def select(self, text: str, count: int, seed: int) -> list[Example]:
        """The first steps of a Fisher-Yates shuffle."""
        own, size = match_key(text), len(self._candidates)
        example_seed, reference_seed = (seed_series(kind, seed, text) for kind in ("example", "reference"))
        moved: dict[int, int] = {}
        examples: list[Example] = []
        for step in range(size):
            pick = step + example_seed(step) % (size - step)
            key, example, references = self._candidates[moved.get(pick, pick)]
            moved[pick] = moved.get(step, step)
            if key != own:
                examples.append((example, references[reference_seed(step) % len(references)]))
            if len(examples) == count:
                break
        return examples


class Similar(Selector):
    """Where a task has a grammar, it follows CoFe (An et al. 2023). Otherwise it compares the inputs' meanings."""

    is_diverse = is_simple = False

    def prepare(self, task: Task) -> None:
        texts, grammar = [item.input for item in self.pool.items], task.grammar
        self._index: _ByStructure | _ByMeaning
        if isinstance(grammar, Grammar) or self.pool.language != "en":  # The model of meaning reads only English.
            self._index = _ByStructure(texts, grammar if isinstance(grammar, Grammar) else None)
        else:
            self._index = _ByMeaning(texts)
        self._hashes = np.array([derive_seed("tie", text) for text in texts], dtype=np.int64)
        self._positions = defaultdict(list)
        for at, text in enumerate(texts):
            self._positions[match_key(text)].append(at)

    def select(self, text: str, count: int, seed: int) -> list[Example]:
        """Picks greedily. The seed settles ties, and chooses among an example's references."""
        ranking = self._index
        ranking.start(text)
        ties = (self._hashes ^ derive_seed("tie", seed, text)) % (1 << _TIE_BITS)
        similarity, barred = ranking.gains.copy(), self._positions.get(match_key(text), [])
        if self.is_simple:
            ranking.prefer_simple()
        chosen: list[int] = []
        for _ in range(min(count, len(ties) - len(barred))):
            scores = (ranking.gains << _TIE_BITS) + ties
            scores[barred + chosen] = _NEVER
            chosen.append(int(scores.argmax()))
            if self.is_diverse:
                ranking.cover(chosen[-1])
        return [self._example(at, text, seed) for at in sorted(chosen, key=lambda at: -similarity[at])]

    def _example(self, at: int, text: str, seed: int) -> Example:
        item = self.pool.items[at]
        references = sorted(item.references)
        if self.is_simple:
            return item, min(references, key=len)
        return item, references[derive_seed("reference", seed, text, item.input) % len(references)]


class Diverse(Similar):
    is_diverse = True


class Simple(Diverse):
    is_simple = True


SELECTORS: dict[str, type[Selector]] = {
    DEFAULT_SELECTOR: RandomSelector,
    "similar": Similar,
    "diverse": Diverse,
    "simple": Simple,
}


class _ByStructure:
    """An index of the pool by its words and its sub-structures. `gains` ranks it for the input that `start` got."""

    def __init__(self, texts: Sequence[str], grammar: Grammar | None) -> None:
        self._texts, self._grammar = texts, grammar
        having, depths = defaultdict(list), []
        for at, tree in enumerate(map(self._tree, texts)):
            depths.append(tree.depth)
            for feature in features(tree):
                having[feature].append(at)
        self._having = {feature: np.array(positions) for feature, positions in having.items()}
        self._depths = np.array(depths)

    def _tree(self, text: str) -> Tree:
        """An input that the grammar cannot read is a row of words, and a Chinese one is a row of characters."""
        tree = self._grammar.parse(text) if self._grammar else None
        return tree or Tree("", tuple(Tree("", word=word) for word in (text.split() if self._grammar else text)))

    def start(self, text: str) -> None:
        self._uncovered = features(self._tree(text)) & self._having.keys()
        self.gains = self._weights(self._uncovered)

    def _weights(self, features: set[Hashable]) -> Numbers:
        """For each candidate, the worth of those among the features that it has."""
        total = np.zeros(len(self._depths), dtype=np.int64)
        for feature in features:
            total[self._having[feature]] += _WORD if isinstance(feature, str) else _STRUCTURE
        return total

    def prefer_simple(self) -> None:
        """A candidate that has nothing in common with the input comes last, however simple it is."""
        self.gains -= _DEPTH * np.where(self.gains > 0, self._depths, self._depths.max() + 1)

    def cover(self, at: int) -> None:
        covered = self._uncovered & features(self._tree(self._texts[at]))
        self._uncovered -= covered
        self.gains -= self._weights(covered)


def features(tree: Tree) -> set[Hashable]:
    """The words as texts, and the sub-structures as tuples.

    A sub-structure is a chain of labels that leads down the tree, or a phrase's label with those of its parts.
    """
    found: set[Hashable] = set()
    waiting: list[tuple[Tree, tuple[str, ...]]] = [(tree, ())]
    while waiting:
        node, above = waiting.pop()
        chain = (*above[1 - _LONGEST_CHAIN :], node.label)
        if node.label:
            found.update([chain[start:] for start in range(len(above[1 - _LONGEST_CHAIN :]))])
        if not node.children:
            found.add(node.word.casefold())
        elif node.label:
            found.add((node.label, tuple([child.label for child in node.children])))
        waiting += [(child, chain) for child in node.children]
    return found


class _ByMeaning:
    """Diversity is maximal marginal relevance (Carbonell & Goldstein 1998)."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._network = embedding_network(EMBEDDER, None)
        self._vectors = self._network.embed(texts)

    def start(self, text: str) -> None:
        self.gains = self._to_input = self._cosines(self._network.embed([text])[0])

    def _cosines(self, vector: NDArray[np.float64], share: float = 1) -> Numbers:
        cosines: Numbers = np.rint(share * _COSINE * (self._vectors @ vector)).astype(np.int64)
        return cosines

    def prefer_simple(self) -> None:
        """Inputs without a grammar have no depth, so only the choice of a reference differs."""

    def cover(self, at: int) -> None:
        self.gains = np.minimum(self.gains, self._to_input - self._cosines(self._vectors[at], _REDUNDANCY))
