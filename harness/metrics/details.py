"""Figures that tasks give under `details`."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from harness.core.records import Item
from harness.core.stats import exact_mean, mean_interval
from harness.core.text import tidy
from harness.metrics.phrases import noun_forms
from harness.metrics.rouge_l import words

_FILLERS = frozenset(("a", "an", "the", "is", "are", "it", "means"))


def paraphrase_figures(outputs: Sequence[tuple[Item, Sequence[str]]]) -> dict[str, float]:
    """Form, not correctness: means within a compound, then over compounds. Shares run from 0 to 100.

    both_nouns: names every word of the compound, singular or plural. echo: adds no word to the compound
    but articles, "it", "is", "are" and "means". distinct: different paraphrases for each sample. words: length.
    """
    rows = []
    for item, texts in outputs:
        nouns = [noun_forms(word) for word in words(item.input)]
        allowed = _FILLERS.union(*nouns)
        split = [words(text) for text in texts]
        named = [tokens for tokens in split if all(not forms.isdisjoint(tokens) for forms in nouns)]
        counts = {
            "both_nouns": 100 * len(named),
            "echo": 100 * sum(allowed.issuperset(tokens) for tokens in named),
            "distinct": 100 * len({tuple(tokens) for tokens in split if tokens}),
            "words": sum(map(len, split)),
        }
        rows.append({name: count / len(texts) for name, count in counts.items()})
    return {name: exact_mean([row[name] for row in rows]) for name in rows[0]} if rows else {}


def accuracy_by(
    key: str, outputs: Sequence[tuple[Item, Sequence[str]]], *, intervals: bool = False
) -> dict[str, dict[str, float]]:
    """Exact match for each value of `item.meta[key]`. As a detail named by_KEY, it is shown as a table.

    With `intervals`, each row also has the `low` and `high` ends of its 95% interval.
    """
    groups = defaultdict(list)
    for item, texts in outputs:
        right = set(map(tidy, item.references))
        groups[str(item.meta[key])].append(exact_mean([100.0 * (tidy(text) in right) for text in texts]))
    rows = {name: {"items": len(groups[name]), "accuracy": exact_mean(groups[name])} for name in sorted(groups)}
    if intervals:
        for name, row in rows.items():
            row["low"], row["high"] = mean_interval(np.sort(groups[name]))
    return rows
