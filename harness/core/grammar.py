"""The structure of a task's inputs, which example selectors and augmenters work on."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from harness.core.errors import InputError

Pair = tuple[str, str]
"""An input and its output."""


@dataclass(frozen=True, slots=True)
class Tree:
    """A phrase with its parts, or a word. Two trees that have the same label can take each other's place."""

    label: str
    """The kind of phrase, or the word's part of speech."""
    children: tuple["Tree", ...] = ()
    word: str = ""
    meaning: tuple[str, ...] = ()
    """The tokens that a word gives to the output. Only an aligned tree has them."""

    def __post_init__(self) -> None:
        if not (isinstance(self.children, tuple) and isinstance(self.meaning, tuple)):
            raise InputError(f"the task's grammar made a Tree {self.label!r} whose `children` or `meaning` is no tuple")

    def leaves(self) -> list["Tree"]:
        """The words, from left to right."""
        return [leaf for child in self.children for leaf in child.leaves()] if self.children else [self]

    @property
    def depth(self) -> int:
        return 1 + max(child.depth for child in self.children) if self.children else 0


class Grammar(ABC):
    """What a task knows about the form of its inputs and outputs. It lists no content words."""

    @abstractmethod
    def parse(self, text: str) -> Tree | None:
        """The structure of an input, or None if it does not follow the grammar."""

    @abstractmethod
    def align(self, text: str, output: str) -> Tree | None:
        """The same structure, in which each word has the `meaning` that it has in this output."""

    @abstractmethod
    def compose(self, tree: Tree) -> Pair:
        """The input and the output that an aligned tree stands for."""


def aligned(grammar: Grammar, pair: Pair) -> Tree | None:
    """The pair's aligned tree, if composing that tree gives the pair back."""
    tree = grammar.align(*pair)
    return tree if tree and grammar.compose(tree) == pair else None
