"""LexSym (Akyürek & Andreas 2023): exchange two words of one type, and their output tokens, throughout an example."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from harness.core.grammar import Grammar, Pair, aligned
from harness.core.interfaces import Task
from harness.training.augmenting import Augmenter


class Entry(NamedTuple):
    word: str
    part_of_speech: str
    """It is empty where the task has no grammar that says."""


class LexSym(Augmenter):
    def prepare(self, pairs: Sequence[Pair], task: Task) -> None:
        self._lexicon = induce_lexicon(pairs)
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


def induce_lexicon(pairs: Sequence[Pair]) -> dict[str, str]:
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


def _entries(pair: Pair, grammar: Grammar | None) -> list[Entry]:
    tree = aligned(grammar, pair) if isinstance(grammar, Grammar) else None
    labels = [leaf.label for leaf in tree.leaves()] if tree else []
    return [Entry(word, labels[at] if at < len(labels) else "") for at, word in enumerate(pair[0].split())]


def _types(examples: Mapping[Pair, Sequence[Entry]], lexicon: Mapping[str, str]) -> list[list[Entry]]:
    """The groups of two or more entries that are linked by sharing a context."""
    sharing = defaultdict(set)
    for (_, output), entries in examples.items():
        for entry in {entry for entry in entries if entry.word in lexicon}:
            sharing[_context(entry, entries, output, lexicon)].add(entry)
    types: dict[Entry, set[Entry]] = {}
    for group in sharing.values():
        if not group <= types.get(next(iter(group)), set()):
            merged = group.union(*(types.get(entry, ()) for entry in group))
            types |= dict.fromkeys(merged, merged)
    return sorted(sorted(kind) for entry, kind in types.items() if len(kind) > 1 and entry == min(kind))


def _context(entry: Entry, entries: Sequence[Entry], output: str, lexicon: Mapping[str, str]) -> tuple[str, str]:
    """The example with a gap for the entry. Other words of the lexicon count only by their part of speech."""
    blanked = [entry, *(each for each in entries if each.word in lexicon and each.part_of_speech)]
    numbers = {token: at for at, token in enumerate(dict.fromkeys(lexicon[each.word] for each in blanked))}
    shown = {each: f"\0{numbers[lexicon[each.word]]}{each.part_of_speech}" for each in blanked}
    words = (f"\0gap{each.part_of_speech}" if each == entry else shown.get(each, each.word) for each in entries)
    return " ".join(words), " ".join(f"\0{numbers[token]}" if token in numbers else token for token in output.split())
